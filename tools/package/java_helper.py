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


def build_jar(java: Path, sources: str, manifest: str, jar: Path) -> None:
    """Compiles a folder of java/ against the jars that lie beside the new one."""
    options = ["--release", "11", "-proc:none", "-Xlint:all,-path,-classfile,-deprecation,-try", "-Werror"]
    files = map(str, sorted((ROOT / "java" / sources).rglob("*.java")))
    with tempfile.TemporaryDirectory() as folder:
        classes = f"{folder}/classes"
        subprocess.run([str(java / "bin/javac"), *options, "-cp", f"{jar.parent}/*", "-d", classes, *files], check=True)
        Path(folder, "manifest").write_text(manifest)
        subprocess.run([java / "bin/jar", "cfm", jar, f"{folder}/manifest", "-C", classes, "."], check=True)


def build(java: Path, output: Path) -> None:
    shutil.rmtree(output, ignore_errors=True)
    shutil.copytree(fetch_jars(ROOT / "java/pom.xml", java), output)
    # The reader of savepoints runs on the user's own Flink, whose engine it needs whole.
    build_jar(java, "takeover", "", output / "millrace-takeover.jar")
    keep_connector_api(*output.glob("flink-runtime-*.jar"))
    jars = sorted(path.name for path in output.iterdir() if not path.name.startswith("millrace-"))
    # A line of a manifest is short, and goes on after a space. Flink's serializers reach into the two packages.
    manifest = "Main-Class: millrace.helper.Main\nAdd-Opens: java.base/java.lang java.base/java.util\n"
    build_jar(java, "src", manifest + "Class-Path: " + "\n  ".join(jars) + "\n", output / "millrace-helper.jar")


if __name__ == "__main__":
    build(*map(Path, sys.argv[1:]))
