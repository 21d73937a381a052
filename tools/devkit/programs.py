"""Other people's programs, installed on first use."""

import fcntl
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from devkit.paths import CACHE
from toolchain.install import install


@cache
def environment(name: str) -> Path:
    """The folder of an environment of tools/toolchain/environments.ini."""
    return install(name)


def program(environment_name: str, name: str) -> str:
    return str(environment(environment_name) / "bin" / name)


def system_program(name: str, *packages: str) -> str | None:
    """A program of the machine's own. Root, or a user whose sudo asks for no password, gets it from apt's packages."""
    search = "/usr/local/bin:/usr/bin:/bin:/usr/sbin"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "apt.installing").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        as_root = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
        if not shutil.which(name, path=search) and all(map(shutil.which, ["apt-get", *as_root[:1]])):
            apt = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
            if subprocess.run([*apt, "update"]).returncode == 0:
                subprocess.run([*apt, "install", "-y", "--no-install-recommends", *packages])
    return shutil.which(name, path=search)
