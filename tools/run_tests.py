"""Runs pytest on every core, with one broker for all its processes, and ends with the totals."""

import os
import sys

import pytest

from devkit import kafka, maven
from devkit.processes import NO_AWS_ACCOUNT


class Totals:
    passed = failed = 0

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        counts = {outcome: len(reports) for outcome, reports in terminalreporter.stats.items()}
        self.passed, self.failed = counts.get("passed", 0), counts.get("failed", 0) + counts.get("error", 0)


def run(arguments: list[str]) -> int:
    totals = Totals()
    os.environ.update(NO_AWS_ACCOUNT, JAVA_HOME=maven.java_home())
    # More than the cores, because system tests mostly wait.
    processes = len(os.sched_getaffinity(0)) + 2
    with kafka.broker():
        status = pytest.main([f"--numprocesses={processes}", "--dist=worksteal", *arguments], plugins=[totals])
    print(f"{totals.passed} passed, {totals.failed} failed")
    return status


if __name__ == "__main__":
    sys.exit(run(sys.argv[1:]))
