"""Runs clang-format, clang-tidy, Checkstyle, ruff, mypy, prettier, eslint and tsc.

With --fix, the formatters rewrite the files. If files are named, clang-tidy reads only their folders.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from devkit import maven
from devkit.paths import BUILD, CACHE, ROOT
from devkit.programs import environment, program

TIDY = [program("clang", "clang-tidy"), "--quiet", "--header-filter=.*"]
LIBRARIES = environment("libraries")
CLANG_FLAGS = [
    "-w",  # The compiler's own warnings are g++'s to give.
    "-fdelayed-template-parsing",  # Library templates that nothing uses are not parsed, which saves a third.
    # What the environment's g++ knows without being told.
    f"-idirafter{LIBRARIES}/include",
    f"--gcc-toolchain={LIBRARIES}",
    f"--sysroot={LIBRARIES}/x86_64-conda-linux-gnu/sysroot",
    "--target=x86_64-conda-linux-gnu",
]
CLEAN_VERDICTS = CACHE / "clang-tidy"


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def cpp_files() -> list[Path]:
    folders = [path for path in ROOT.iterdir() if path.is_dir() and not path.name.startswith(("build", "."))]
    return sorted(path for folder in folders for path in folder.rglob("*") if path.suffix in (".c", ".cc", ".h"))


def dependencies() -> dict[Path, list[str]]:
    """The files that the compiler read for each translation unit, itself first."""
    found = {}
    for block in output_of("ninja", "-C", str(BUILD), "-t", "deps").split("\n\n"):
        if names := [line.strip() for line in block.splitlines()[1:]]:
            found[(BUILD / names[0]).resolve()] = names
    return found


@cache
def digest_of(name: str) -> bytes:
    return hashlib.sha256((BUILD / name).read_bytes()).digest()


def compile_flags() -> dict[Path, list[str]]:
    """What g++ is given for each translation unit, but for its own name and those of its input and output."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    return {Path(entry["file"]): shlex.split(entry["command"])[1:-4] for entry in entries}


@cache
def precompiled(header: str, flags: tuple[str, ...]) -> str:
    """clang cannot read g++'s precompiled headers, and without any it takes over twice as long."""
    # Under the name HEADER.pch, ccache would count it as an input of g++, and share no object with another checkout.
    output = f"{header}.for-tidy.pch"
    clang = [program("clang", "clang"), "--driver-mode=g++", "--no-default-config", *flags, *CLANG_FLAGS]
    output_of(*clang, "-fpch-instantiate-templates", "-x", "c++-header", header, "-o", output)
    return output


def clang_flags(source: Path, all_flags: dict[Path, list[str]]) -> list[str]:
    flags = all_flags[source]
    if "-include" not in flags:
        return [*flags, *CLANG_FLAGS]
    header = flags[flags.index("-include") + 1]
    header_flags = all_flags[Path(f"{header}.cxx")]
    pch = precompiled(header, tuple(header_flags[: header_flags.index("-x")]))
    return [*(flag for flag in flags if flag not in ("-include", header)), *CLANG_FLAGS, "-include-pch", pch]


def tidy(sources: list[Path]) -> bool:
    """clang-tidy costs more than the compiler, so a clean verdict is kept under a digest of all that led to it."""
    read = dependencies()
    # The unity build compiles most files as part of their folder's unit.
    unit_of = {(BUILD / name).resolve(): unit for unit, names in read.items() for name in names if name.endswith(".cc")}
    units = sorted({unit_of.get(source, source) for source in sources})
    # The few files that CMake does not build need no flags of their own.
    all_flags = dict.fromkeys(units, ["-std=gnu++20"]) | compile_flags()
    tool = environment("clang").name + LIBRARIES.name + (ROOT / ".clang-tidy").read_text()
    CLEAN_VERDICTS.mkdir(parents=True, exist_ok=True)

    def verdict_of(source: Path) -> Path:
        flags = [flag.replace(str(ROOT), "") for flag in all_flags[source] if flag.startswith(("-D", "-std"))]
        contents = [digest_of(name) for name in read.get(source, [str(source)]) if "cmake_pch" not in name]
        return CLEAN_VERDICTS / hashlib.sha256(" ".join([tool, *flags]).encode() + b"".join(contents)).hexdigest()

    def check(source: Path, flags: list[str]) -> bool:
        done = subprocess.run([*TIDY, str(source), "--", *flags], capture_output=True, text=True)
        if done.returncode != 0:
            print(done.stdout or done.stderr, flush=True)
        else:
            verdict_of(source).touch()
        return done.returncode == 0

    unjudged = {unit: clang_flags(unit, all_flags) for unit in units if not verdict_of(unit).exists()}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(check, unjudged, unjudged.values())))


def console_commands(fix: bool) -> list[list[str]]:
    """The build has installed the console's packages. The tools, and editors, look for them beside the sources."""
    web = ROOT / "jobmanager/web"
    packages = web / "node_modules"
    if packages.is_symlink():
        packages.unlink()
    if not packages.exists():
        packages.symlink_to(BUILD / "jobmanager/web/node_modules")
    tools = packages / ".bin"
    return [
        [f"{tools}/prettier", "--log-level=warn", "--write" if fix else "--check", str(web)],
        [f"{tools}/eslint", "--max-warnings=0", f"--config={web}/eslint.config.mjs", str(web)],
        [f"{tools}/tsc", "--project", str(web)],
    ]


def main() -> int:
    fix, files = "--fix" in sys.argv, cpp_files()
    java = [str(path) for folder in ("java", "tools/java") for path in sorted((ROOT / folder).rglob("*.java"))]
    checkstyle = ["-cp", maven.class_path("checkstyle"), "com.puppycrawl.tools.checkstyle.Main"]
    commands = [
        [program("clang", "clang-format"), *(["-i"] if fix else ["--dry-run", "--Werror"]), *map(str, files), *java],
        [maven.java(), *checkstyle, "-c", "tools/java/checkstyle/rules.xml", *java],
        ["ruff", "check", "--quiet", *(["--fix"] if fix else [])],
        ["ruff", "format", "--quiet", *([] if fix else ["--diff"])],
        ["mypy", "--no-error-summary"],
        *console_commands(fix),
    ]
    failed = [Path(command[0]).name for command in commands if subprocess.run(command, cwd=ROOT).returncode != 0]
    named = [Path(argument).resolve() for argument in sys.argv[1:] if argument != "--fix"]
    if not tidy([path for path in named or files if path.suffix == ".cc"]):
        failed.append("clang-tidy")
    print(f"lint: {', '.join(failed)} failed" if failed else "lint: clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
