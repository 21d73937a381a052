"""Builds lib/millrace/java: the helper that runs functions in Java, and the jars that it needs. CMake runs it."""

import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from devkit.maven_central import fetch_jars
from devkit.paths import ROOT

# Flink 2 keeps these in the jar of its engine.
CONNECTOR_API = re.compile(
    r"META-INF/(LICENSE|NOTICE)"
    r"|org/apache/flink/streaming/api/(checkpoint|connector|functions/sink|functions/source|lineage|watermark)/.*class"
    r"|org/apache/flink/streaming/api/CheckpointingMode.*class"
    r"|org/apache/flink/runtime/state/(Function|Managed)(Initialization|Snapshot)Context.class"
    r"|org/apache/flink/runtime/memory/AbstractPaged(In|Out)putView.class"
)


def keep_connector_api(engine: Path) -> None:
    with (
        zipfile.ZipFile(engine) as whole,
        zipfile.ZipFile(engine.with_name(engine.name.replace("runtime", "connector-api")), "w") as part,
    ):
        for entry in whole.infolist():
            if CONNECTOR_API.fullmatch(entry.filename):
                part.writestr(entry, whole.read(entry))
    engine.unlink()


def build(java: Path, output: Path) -> None:
    shutil.rmtree(output, ignore_errors=True)
    shutil.copytree(fetch_jars(ROOT / "java/pom.xml", java), output)
    keep_connector_api(*output.glob("flink-runtime-*.jar"))
    jars = sorted(path.name for path in output.iterdir())
    with tempfile.TemporaryDirectory() as folder:
        options = [
            "--release",
            "11",
            "-proc:none",
            "-Xlint:all,-path,-classfile,-deprecation,-try",
            "-Werror",
            "-cp",
            f"{output}/*",
        ]
        sources = map(str, sorted((ROOT / "java/src").rglob("*.java")))
        subprocess.run([str(java / "bin/javac"), *options, "-d", f"{folder}/classes", *sources], check=True)
        # A line of a manifest is short, and goes on after a space. Flink's serializers reach into the two packages.
        manifest = Path(folder, "manifest")
        manifest.write_text(
            "Main-Class: millrace.helper.Main\nAdd-Opens: java.base/java.lang java.base/java.util\n"
            + "Class-Path: "
            + "\n  ".join(jars)
            + "\n"
        )
        jar = output / "millrace-helper.jar"
        subprocess.run([java / "bin/jar", "cfm", jar, manifest, "-C", f"{folder}/classes", "."], check=True)


if __name__ == "__main__":
    build(*map(Path, sys.argv[1:]))
