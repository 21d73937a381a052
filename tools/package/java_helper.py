"""Builds lib/millrace/java: the helper that runs functions in Java, and the jars that it needs. CMake runs it."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from devkit.maven_central import fetch_jars
from devkit.paths import ROOT


def build(java: Path, output: Path) -> None:
    shutil.rmtree(output, ignore_errors=True)
    shutil.copytree(fetch_jars(ROOT / "java/pom.xml", java), output)
    jars = sorted(path.name for path in output.iterdir())
    with tempfile.TemporaryDirectory() as folder:
        options = ["--release", "11", "-proc:none", "-Xlint:all,-path,-classfile", "-Werror", "-cp", f"{output}/*"]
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
