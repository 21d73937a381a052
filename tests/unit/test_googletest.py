"""Runs each GoogleTest suite of the C++ test programs as one test, since a process costs more than most cases."""

import subprocess
from collections import Counter
from pathlib import Path

import pytest

from devkit.paths import BUILD


def listed_suites():
    for layer in sorted(
        {path.relative_to(Path(__file__).parent).parts[0] for path in Path(__file__).parent.rglob("*.cc")}
    ):
        program, cases = BUILD / f"{layer}_tests", Counter()
        for line in subprocess.check_output([program, "--gtest_list_tests"], text=True).splitlines():
            name = line.split()[0]
            if name.endswith("."):
                suite = name.removesuffix(".")
            elif line.startswith(" "):
                cases[suite] += 1
        for suite, count in cases.items():
            yield pytest.param(program, suite, count, id=f"{layer}:{suite}")


@pytest.mark.parametrize("program, suite, count", list(listed_suites()))
def test_unit(program, suite, count):
    command = [program, f"--gtest_filter={suite}.*", "--gtest_brief=1"]
    done = subprocess.run(command, capture_output=True, errors="replace", timeout=900)
    if done.returncode != 0 or f"[  PASSED  ] {count} test" not in done.stdout:
        pytest.fail(done.stdout[-8000:] + done.stderr[-8000:], pytrace=False)
