"""Makes an installed tree stand alone. `cmake --install` runs it last.

bin/millrace
lib/libmillrace.so
lib/millrace/           the modules, and every library that is not glibc's
lib/millrace/java/      the helper for functions in Java, and the jars of Flink's API
lib/millrace/mariadb/   the plugins that log in to MySQL and MariaDB
lib/millrace/python/    the Python package, which is also the helper for functions in Python
lib/millrace/runtime/   the C++ runtime, apart so that a user's program can link it and none of the others
lib/millrace/sasl2/     the plugin that logs in with Kerberos
lib/millrace/terminfo/  what the shell knows of terminals
lib/debug/              the symbols of our own files, by build id
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from package import notices

GLIBC = re.compile(r"(ld-linux-x86-64|lib(anl|c|dl|m|pthread|resolv|rt|util))\.so\.\d")
CPP_RUNTIME = {"libstdc++.so.6", "libgcc_s.so.1"}
MYSQL_LOGINS = ["caching_sha2_password", "client_ed25519", "sha256_password"]
PLUGINS = ["sasl2/libgssapiv2.so", *(f"mariadb/plugin/{name}.so" for name in MYSQL_LOGINS)]
TERMINALS = ["terminfo/78/xterm", "terminfo/64/dumb"]
# Headers that are compiled into the engine, and so leave no library to trace.
COMPILED_IN = ["cli11", "fast_float", "libboost-headers", "nlohmann_json"]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class Bundle:
    def __init__(self, tree: Path, environment: Path, patchelf: Path) -> None:
        self.tree, self.environment, self.patchelf = tree, environment, patchelf
        self.private = tree / "lib/millrace"
        self.originals: dict[str, Path] = {}  # Of the bundled libraries, by their names below lib/.

    def binutil(self, name: str) -> Path:
        return self.environment / "bin" / f"x86_64-conda-linux-gnu-{name}"

    def add_own(self, path: Path) -> None:
        (build_id,) = re.findall(r"Build ID: (\w+)", output_of(self.binutil("readelf"), "--notes", path))
        symbols = self.tree / "lib/debug/.build-id" / build_id[:2] / f"{build_id[2:]}.debug"
        symbols.parent.mkdir(parents=True, exist_ok=True)
        output_of(self.binutil("objcopy"), "--only-keep-debug", path, symbols)
        self.relocate(path)

    def add_library(self, name: str) -> None:
        if name in self.originals or GLIBC.fullmatch(name):
            return
        folder = "lib/mariadb" if name.startswith("libmariadb") else "lib"
        self.originals[name] = (self.environment / folder / name).resolve(strict=True)
        copy = self.private / ("runtime" if name in CPP_RUNTIME else "") / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)  # A running process may have it mapped.
        shutil.copyfile(self.originals[name], copy)
        self.relocate(copy)

    def relocate(self, path: Path) -> None:
        output_of(self.binutil("strip"), "--strip-unneeded", path)
        needed = output_of(self.patchelf, "--print-needed", path).split()
        folders = [self.tree / "lib"] if "libmillrace.so" in needed else []
        folders += [self.private, self.private / "runtime"]
        search = ":".join(f"$ORIGIN/{os.path.relpath(folder, path.parent)}" for folder in folders)
        # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH, which may hold other versions of these libraries.
        output_of(self.patchelf, "--force-rpath", "--set-rpath", search, path)
        self.forget_environment(path)
        for name in needed:
            if name != "libmillrace.so":
                self.add_library(name)

    def forget_environment(self, path: Path) -> None:
        """OpenSSL, SASL and krb5 read settings and load plugins from the folder in which they were installed.

        On another machine anyone might own that folder, so it becomes /usr, with slashes that keep the text's length.
        """
        folder = bytes(self.environment)
        path.write_bytes(path.read_bytes().replace(folder, b"/usr".rjust(len(folder), b"/")))


def main(tree: Path, environment: Path, patchelf: Path, *own_files: Path) -> None:
    os.umask(0o022)  # Every user may run what is installed.
    bundle = Bundle(tree, environment, patchelf)
    for path in own_files:
        bundle.add_own(tree / path)
    for name in PLUGINS:
        bundle.add_library(name)
    for name in TERMINALS:
        (bundle.private / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(environment / "share" / name, bundle.private / name)
    packages = notices.owners(environment, bundle.originals.values()) | set(COMPILED_IN)
    notices.write(environment, packages, tree / notices.FOLDER)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
