"""Runs clang-format, clang-tidy, ruff, mypy, prettier, eslint and tsc.

With --fix, the formatters rewrite the files. If files are named, clang-tidy reads only those.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from devkit.paths import BUILD, CACHE, ROOT
from devkit.programs import environment, program

# The compiler's own warnings are g++'s to give.
TIDY = [program("clang", "clang-tidy"), "--quiet", f"-p={BUILD}/lint", "--extra-arg=-w", "--header-filter=.*"]
# Library templates that nothing uses are then not parsed, which saves a third of the time.
TIDY += ["--extra-arg=-fdelayed-template-parsing"]
# What the environment's g++ knows without being told.
LIBRARIES = environment("libraries")
TIDY += [f"--extra-arg=-idirafter{LIBRARIES}/include", "--extra-arg=--target=x86_64-conda-linux-gnu"]
TIDY += [f"--extra-arg=--sysroot={LIBRARIES}/x86_64-conda-linux-gnu/sysroot"]
CLEAN_VERDICTS = CACHE / "clang-tidy"


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def cpp_files() -> list[Path]:
    folders = [path for path in ROOT.iterdir() if path.is_dir() and not path.name.startswith(("build", "."))]
    return sorted(path for folder in folders for path in folder.rglob("*") if path.suffix in (".c", ".cc", ".h"))


def dependencies() -> dict[Path, list[str]]:
    """The files that the compiler read for each source file, itself first."""
    found = {}
    for block in output_of("ninja", "-C", str(BUILD), "-t", "deps").split("\n\n"):
        if names := [line.strip() for line in block.splitlines()[1:]]:
            found[(BUILD / names[0]).resolve()] = names
    return found


@cache
def digest_of(name: str) -> bytes:
    return hashlib.sha256((BUILD / name).read_bytes()).digest()


def write_commands() -> dict[Path, str]:
    """Leaves out the precompiled headers, which clang cannot read, and which would hide a missing include."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    for entry in entries:
        entry["command"] = re.sub(r" -include \S+cmake_pch\S+", "", entry["command"])
    (BUILD / "lint").mkdir(exist_ok=True)
    (BUILD / "lint/compile_commands.json").write_text(json.dumps(entries))
    return {Path(entry["file"]): entry["command"] for entry in entries}


def tidy(sources: list[Path]) -> bool:
    """clang-tidy costs more than the compiler, so a clean verdict is kept under a digest of all that led to it."""
    commands = write_commands()
    read = dependencies()
    tool = output_of(TIDY[0], "--version").splitlines()[0] + (ROOT / ".clang-tidy").read_text()
    CLEAN_VERDICTS.mkdir(parents=True, exist_ok=True)

    def check(source: Path) -> bool:
        verdict = None
        if source in read and source in commands:
            flags = [
                word for word in commands[source].replace(str(ROOT), "").split() if word.startswith(("-D", "-std"))
            ]
            digest = hashlib.sha256(
                " ".join([tool, *flags]).encode()
                + b"".join(digest_of(name) for name in read[source] if "cmake_pch" not in name)
            )
            verdict = CLEAN_VERDICTS / digest.hexdigest()
            if verdict.exists():
                return True
        done = subprocess.run([*TIDY, str(source)], capture_output=True, text=True)
        if done.returncode != 0:
            print(done.stdout or done.stderr, flush=True)
        elif verdict:
            verdict.touch()
        return done.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(check, sources)))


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
    commands = [
        [program("clang", "clang-format"), *(["-i"] if fix else ["--dry-run", "--Werror"]), *map(str, files)],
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
