"""Runs each GoogleTest case of the C++ test programs as a test of its own."""

import subprocess
from pathlib import Path

import pytest

from devkit.paths import BUILD


def listed_tests():
    for layer in sorted(
        {path.relative_to(Path(__file__).parent).parts[0] for path in Path(__file__).parent.rglob("*.cc")}
    ):
        program = BUILD / f"{layer}_tests"
        for line in subprocess.check_output([program, "--gtest_list_tests"], text=True).splitlines():
            name = line.split()[0]
            if name.endswith("."):
                suite = name
            elif line.startswith(" "):
                yield pytest.param(program, suite + name, id=f"{layer}:{suite}{name}")


@pytest.mark.parametrize("program, name", list(listed_tests()))
def test_unit(program, name):
    done = subprocess.run([program, f"--gtest_filter={name}"], capture_output=True, errors="replace", timeout=600)
    if done.returncode != 0 or "[  PASSED  ] 1 test" not in done.stdout:
        pytest.fail(done.stdout[-8000:] + done.stderr[-8000:], pytrace=False)
