"""Fetches what a pom.xml depends on. The build runs it too, so it imports nothing that must be installed."""

import fcntl
import hashlib
import os
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

from devkit.paths import CACHE

COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def maven_variables(java: Path, folder: Path) -> dict[str, str]:
    """The JDK has a list of authorities of its own. Maven gets the machine's, which a company's proxy may need."""
    store, password = folder / "authorities.p12", "public"
    authorities = ssl.get_default_verify_paths().cafile or ""
    export = ["pkcs12", "-export", "-nokeys", "-jdktrust", "anyExtendedKeyUsage", "-passout", f"pass:{password}"]
    subprocess.run([Path(sys.base_prefix, "bin/openssl"), *export, "-in", authorities, "-out", store], check=True)
    return os.environ | {
        "JAVA_HOME": str(java / "lib/jvm"),
        "MAVEN_OPTS": f"-Djavax.net.ssl.trustStore={store.name} -Djavax.net.ssl.trustStorePassword={password}",
    }


def fetch_jars(pom: Path, java: Path) -> Path:
    """Returns their folder. `java` is the environment with Maven. Raises CalledProcessError if one is not to be had."""
    folder = CACHE / f"jars-{pom.parent.name}-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            print(f"fetching the jars of {pom.parent.name}", file=sys.stderr)
            shutil.copy(pom, folder)
            options = ["-DincludeScope=runtime", f"-DoutputDirectory={folder}/lib"]
            fetch = [str(java / "bin/mvn"), "-q", "-B", COPY_DEPENDENCIES, *options]
            subprocess.run(fetch, cwd=folder, env=maven_variables(java, folder), check=True)
            (folder / "ready").touch()
    return folder / "lib"
