"""Installs the environments of environments.ini from their locks, or writes those locks.

    install.py NAME...          prints the folder of each, after installing it if need be
    install.py --lock [NAME]... solves the ranges again

This runs on the machine's own Python, before anything else is installed, so it imports nothing of ours.
"""

import asyncio
import configparser
import fcntl
import hashlib
import os
import shutil
import sys
from pathlib import Path

import rattler
from rattler.exceptions import InstallerError

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "millrace"
CHANNEL = "conda-forge"
# Solving for the oldest supported system, and not for this one, gives builds that run on all of them.
OLDEST_SYSTEM = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"}


def ranges() -> configparser.ConfigParser:
    parser = configparser.ConfigParser(delimiters="=")
    parser.read_string((HERE / "environments.ini").read_text())
    return parser


def lock_path(name: str) -> Path:
    return HERE / f"{name}.lock"


def solve(name: str) -> list[rattler.RepoDataRecord]:
    build = rattler.BuildString("0")
    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(package), rattler.Version(version), build)
        for package, version in OLDEST_SYSTEM.items()
    ]
    specs = [f"{package} {versions}" for package, versions in ranges()[name].items()]
    return asyncio.run(rattler.solve([CHANNEL], specs, platforms=["linux-64", "noarch"], virtual_packages=system))


def lock_line(record: rattler.RepoDataRecord) -> str:
    assert record.sha256 is not None
    return f"{record.subdir}/{record.file_name} {record.sha256.hex()}\n"


def locked_record(line: str) -> rattler.RepoDataRecord:
    path, digest = line.split()
    subdir, file_name = path.split("/")
    name, version, build = file_name.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    package = rattler.PackageRecord(name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(digest))
    channel = rattler.Channel(CHANNEL).base_url
    return rattler.RepoDataRecord(package, file_name, channel + path, channel)


def link(records: list[rattler.RepoDataRecord], prefix: Path, used_at: str | None) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    client = rattler.Client.default_client()  # It retries.
    asyncio.run(
        rattler.install(
            records,
            prefix,
            CACHE / "packages",
            show_progress=sys.stderr.isatty(),
            client=client,
            alternative_target_prefix=used_at,
        )
    )


def install_into(name: str, prefix: Path, used_at: str | None = None) -> None:
    """`used_at` is where the folder will lie when its programs run, if that is elsewhere."""
    try:
        link([locked_record(line) for line in lock_path(name).read_text().splitlines()], prefix, used_at)
    except InstallerError as error:
        print(f"dev: a build in {name}.lock cannot be had: {error}", file=sys.stderr)
        print("dev: solving within the ranges of environments.ini instead", file=sys.stderr)
        link(solve(name), prefix, used_at)


def install(name: str) -> Path:
    """The folder is named after the lock, so that a new lock rebuilds all that was built with the old one."""
    locked = lock_path(name).read_text()
    prefix = CACHE / f"{name}-{hashlib.sha256(locked.encode()).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.installing").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not (prefix / "ready").exists():
            print(f"dev: installing the environment '{name}' into {prefix}", file=sys.stderr)
            install_into(name, prefix)
            (prefix / "ready").touch()
    return prefix


def main(arguments: list[str]) -> None:
    if arguments[0] == "--lock":
        for name in arguments[1:] or ranges().sections():
            lock_path(name).write_text("".join(sorted(map(lock_line, solve(name)))))
    else:
        for name in arguments:
            print(install(name))


if __name__ == "__main__":
    main(sys.argv[1:])
