"""Runs a script under a hard cap on its memory."""

import os
import subprocess
import sys
from dataclasses import dataclass

from devkit.paths import MILLRACE

MARGIN = 1.2

# A process's peak counts that of the process which started it, so a small one stands between the test and the engine.
# The kernel's cap is on what is mapped, so stacks must be small, and the allocator must unmap what it frees.
LAUNCHER = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_STACK, (1 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
print(usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class CappedRun:
    status: int
    last_row: list[str]  # Without its kind.
    errors: str
    peak_mib: float


def run_capped(script: str, budget_mib: int, cap_mib: float | None = None) -> CappedRun:
    """The cap is by default the budget and its margin."""
    cap = int((cap_mib or budget_mib * MARGIN) * 2**20)
    settings = [f"-Dmillrace.memory.budget={budget_mib} mb", "-Dparallelism.default=1", "-Dtable.local-time-zone=UTC"]
    engine = [str(MILLRACE), "run", "-o", "csv", *settings, "-e", script]
    done = subprocess.run(
        [sys.executable, "-S", "-c", LAUNCHER, str(cap), *engine],
        env=os.environ | {"MALLOC_CONF": "retain:false"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    errors, _, peak_kib = done.stderr.rstrip("\n").rpartition("\n")
    last_line = done.stdout.rstrip("\n").rpartition("\n")[2]
    return CappedRun(done.returncode, last_line.split(",")[1:], errors, int(peak_kib) / 1024)


def result_within(budget_mib: int, script: str) -> list[int]:
    """The last row of a script that must succeed within the budget and its margin. Its columns must be integers."""
    run = run_capped(script, budget_mib)
    if run.status != 0 or run.peak_mib > budget_mib * MARGIN:
        raise RuntimeError(f"exit status {run.status}, at a peak of {run.peak_mib:.0f} MiB: {run.errors}")
    return [int(value) for value in run.last_row]


def refusal_within(budget_mib: int, script: str) -> str:
    """The message of a script that must fail within the budget and its margin."""
    run = run_capped(script, budget_mib)
    if run.status != 1 or run.peak_mib > budget_mib * MARGIN:
        raise RuntimeError(f"exit status {run.status}, at a peak of {run.peak_mib:.0f} MiB: {run.errors}")
    return run.errors
