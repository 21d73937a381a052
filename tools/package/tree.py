"""The installed tree from which every package is made."""

import re
import subprocess
import tarfile
from pathlib import Path

from devkit.paths import BUILD, ROOT
from devkit.programs import program

(VERSION,) = re.findall(r"project\(Millrace VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
NAME = f"millrace-{VERSION}-linux-x86_64"
SUMMARY = "streaming SQL engine that runs Apache Flink SQL on Kafka"


def install(folder: Path) -> tuple[Path, Path]:
    """Returns the tree, and another with the debug symbols that belong in it."""
    tree, symbols = folder / "tree", folder / "symbols"
    command = [program("tools", "cmake"), "--install", str(BUILD), "--prefix", str(tree)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    (symbols / "lib").mkdir(parents=True)
    (tree / "lib/debug").rename(symbols / "lib/debug")
    return tree, symbols


def owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(uid=0, gid=0, uname="root", gname="root", mode=entry.mode & 0o755, deep=False)


def write_tarball(tree: Path, output: Path) -> Path:
    path = output / f"{NAME}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(tree, NAME, filter=owned_by_root)
    return path


def write_symbols(symbols: Path, output: Path) -> Path:
    """Unpacks into the same folder as the tarball."""
    path = output / f"{NAME}.debug.tar.xz"
    with tarfile.open(path, "w:xz", preset=0) as archive:
        archive.add(symbols, NAME, filter=owned_by_root)
    return path
