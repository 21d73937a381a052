"""Runs a script under a hard cap on its memory.

The cap is on anonymous memory, which is what a container's limit kills a process for. Resident memory also has the
pages of the program's files, some 40 MiB, which the kernel shares between processes and drops when memory is short.
"""

import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from devkit.paths import MILLRACE

MARGIN = 1.2
# With this set, the tests run every case at the size that docs/performance.md states, which takes minutes.
FULL_SIZE = "FULL_SIZE" in os.environ
SECONDS_BETWEEN_SAMPLES = 0.02
TIMEOUT_SECONDS = 900


@dataclass
class Peaks:
    """In MiB. The kernel records the peak of resident memory, so a spike between two samples counts too."""

    resident: float = 0
    files: float = 0

    @property
    def anonymous(self) -> float:
        return self.resident - self.files

    def sample(self, pid: int) -> None:
        sizes = dict(re.findall(r"(VmHWM|RssFile):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
        self.resident = max(self.resident, int(sizes.get("VmHWM", 0)) / 1024)
        self.files = max(self.files, int(sizes.get("RssFile", 0)) / 1024)


def run_capped(budget_mib: int, script: str, status: int) -> str:
    """The output of a script that must end with that status. It is killed if it passes the budget and its margin."""
    settings = [f"-Dmillrace.memory.budget={budget_mib} mb", "-Dparallelism.default=1", "-Dtable.local-time-zone=UTC"]
    command = [str(MILLRACE), "run", "-o", "csv", *settings, "-e", script]
    deadline = time.monotonic() + TIMEOUT_SECONDS
    peaks = Peaks()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors) as process:
            while process.poll() is None:
                peaks.sample(process.pid)
                if peaks.anonymous > budget_mib * MARGIN or time.monotonic() > deadline:
                    process.kill()
                time.sleep(SECONDS_BETWEEN_SAMPLES)
        output.seek(0)
        errors.seek(0)
        report = f"budget {budget_mib} MiB, anonymous {peaks.anonymous:.0f} MiB, resident {peaks.resident:.0f} MiB"
        print(report)
        if process.returncode != status or peaks.anonymous > budget_mib * MARGIN:
            raise RuntimeError(f"exit status {process.returncode}, {report}: {errors.read()}")
        return (output if status == 0 else errors).read()


def result_within(budget_mib: int, script: str) -> list[int]:
    """The last row of a script that must succeed, without its kind. Its columns must be integers."""
    return [int(value) for value in run_capped(budget_mib, script, 0).splitlines()[-1].split(",")[1:]]


def refusal_within(budget_mib: int, script: str) -> str:
    """The message of a script that must fail."""
    return run_capped(budget_mib, script, 1)
