"""The Java programs under tools/java, fetched and compiled on first use."""

import fcntl
import hashlib
import shutil
import subprocess
import sys

from devkit.paths import CACHE, ROOT

COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def class_path(name: str) -> str:
    """Raises OSError or CalledProcessError if Java, Maven or the artifacts are not to be had."""
    source = ROOT / "tools/java" / name
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(source.iterdir()))).hexdigest()
    folder = CACHE / f"{name}-{digest[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            print(f"fetching the jars of {name}", file=sys.stderr)
            shutil.copy(source / "pom.xml", folder)
            options = ["-DincludeScope=runtime", f"-DoutputDirectory={folder}/lib"]
            subprocess.run(["mvn", "-q", "-B", COPY_DEPENDENCIES, *options], cwd=folder, check=True)
            if programs := [str(path) for path in source.glob("*.java")]:
                subprocess.run(
                    ["javac", "-proc:none", "-cp", "lib/*", "-d", "classes", *programs], cwd=folder, check=True
                )
            (folder / "ready").touch()
    return f"{folder}/classes:{folder}/lib/*"
