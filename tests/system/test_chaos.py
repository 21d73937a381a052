"""A short run of ./dev chaos, and proof that its comparison can fail."""

import os
import subprocess
import sys

from chaos import lake
from chaos.faults import QUICK
from chaos.workload import differences
from devkit.paths import ROOT


def test_one_fault_of_each_quick_kind_leaves_the_output_exact(brokers):
    command = [sys.executable, "-m", "chaos", f"--faults={len(QUICK)}"]
    assert subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT / "tools")}).returncode == 0


def test_the_manuals_job_keeps_the_lake_equal_to_the_databases_under_one_fault_of_each_kind():
    command = [sys.executable, "-m", "chaos", "--lake", f"--faults={len(lake.FAULTS)}"]
    assert subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT / "tools")}).returncode == 0


def test_the_comparison_tells_each_kind_of_difference():
    one, two, three = ({"customer": 1, "orders": count} for count in (1, 2, 3))
    assert not differences("totals", [one, two], [one, two])
    assert differences("totals", [one, two], [two]) == {"lost": 1}
    assert differences("totals", [one, two], [one, one, two]) == {"repeated": 1}
    assert differences("totals", [one, two], [one, two, three]) == {"wrong": 1}
    assert differences("totals", [one, two], [two, one]) == {"out of order": 1}
