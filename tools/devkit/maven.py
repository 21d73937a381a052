"""The Java programs under tools/java, fetched and compiled on first use."""

import fcntl
import hashlib
import os
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

from devkit.paths import CACHE, ROOT
from devkit.programs import environment, program

COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def java() -> str:
    return program("java", "java")


def maven_environment(folder: Path) -> dict[str, str]:
    """The JDK has a list of authorities of its own. Maven gets the machine's, which a company's proxy may need."""
    store, password = folder / "authorities.p12", "public"
    authorities = ssl.get_default_verify_paths().cafile or ""
    export = ["pkcs12", "-export", "-nokeys", "-jdktrust", "anyExtendedKeyUsage", "-passout", f"pass:{password}"]
    subprocess.run([program("tools", "openssl"), *export, "-in", authorities, "-out", store], check=True)
    return os.environ | {
        "JAVA_HOME": str(environment("java") / "lib/jvm"),
        "MAVEN_OPTS": f"-Djavax.net.ssl.trustStore={store.name} -Djavax.net.ssl.trustStorePassword={password}",
    }


def class_path(name: str) -> str:
    """Raises CalledProcessError if the artifacts are not to be had."""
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
            fetch = [program("java", "mvn"), "-q", "-B", COPY_DEPENDENCIES, *options]
            subprocess.run(fetch, cwd=folder, env=maven_environment(folder), check=True)
            if programs := [str(path) for path in source.glob("*.java")]:
                javac = [program("java", "javac"), "-proc:none", "-cp", "lib/*", "-d", "classes"]
                subprocess.run([*javac, *programs], cwd=folder, check=True)
            (folder / "ready").touch()
    return f"{folder}/classes:{folder}/lib/*"
