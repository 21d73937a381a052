"""The Java programs under tools/java, and the jars of tests, fetched and compiled on first use."""

import fcntl
import hashlib
import subprocess
from collections.abc import Mapping
from pathlib import Path

from devkit.maven_central import fetch_jars
from devkit.paths import CACHE, ROOT
from devkit.programs import environment, program


def java() -> str:
    return program("java", "java")


def java_home() -> str:
    return str(environment("java") / "lib/jvm")


def jars_of(pom: Path) -> Path:
    return fetch_jars(pom, environment("java"))


def compile_jar(sources: Mapping[str, str], pom: Path = ROOT / "java/pom.xml") -> Path:
    """Takes the files' texts by their names. By default they are compiled against the API that functions have."""
    libraries = jars_of(pom)
    folder = CACHE / "compiled-jars" / hashlib.sha256(repr((libraries, sorted(sources.items()))).encode()).hexdigest()
    (folder / "classes").mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            for name, text in sources.items():
                (folder / name).write_text(text, encoding="utf-8")
            options = [
                "-g",
                "-parameters",
                "-proc:none",
                "-encoding",
                "UTF-8",
                "-cp",
                f"{libraries}/*",
                "-d",
                "classes",
            ]
            if sources:
                subprocess.run([program("java", "javac"), *options, *sources], cwd=folder, check=True)
            subprocess.run([program("java", "jar"), "cf", "all.jar", "-C", "classes", "."], cwd=folder, check=True)
            (folder / "ready").touch()
    return folder / "all.jar"


def class_path(name: str) -> str:
    """Raises CalledProcessError if the artifacts are not to be had."""
    source = ROOT / "tools/java" / name
    programs = compile_jar({path.name: path.read_text() for path in source.glob("*.java")}, source / "pom.xml")
    return f"{programs}:{jars_of(source / 'pom.xml')}/*"
