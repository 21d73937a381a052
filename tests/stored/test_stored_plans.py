"""Savepoints of queries that are planned differently today resume to the right rows.

late-top-n-1/, retracting-top-n-1/ and rollups-1/ hold the state of their scripts in mid-job, in format version 1. They
are never rewritten.
"""

import re
from pathlib import Path

import pytest

from devkit.cluster import Cluster, millrace

HERE = Path(__file__).parent
TOP_N_WARNING = "the job keeps a Top-N"


def resume(fixture, script, folder, parallelism=1):
    text = script.replace("'parallelism.default' = '1'", f"'parallelism.default' = '{parallelism}'")
    return millrace("run", "--from-savepoint", HERE / fixture, "--data-dir", folder, "-e", text)


def last_figures(done):
    assert done.returncode == 0, done.stderr
    return {name: int(n) for name, n in re.findall(r"\+[IU]\[(\w+), (\d+)\]", done.stdout)}


@pytest.mark.parametrize("parallelism", [1, 2])
def test_a_top_n_below_what_takes_only_inserts_is_kept(parallelism, tmp_path):
    done = resume("late-top-n-1", (HERE / "late_top_n.sql").read_text(), tmp_path, parallelism)
    assert last_figures(done) == {"limit": 35, "window": 38, "join": 38}
    assert TOP_N_WARNING in done.stderr


def test_a_kept_top_n_stops_the_job_before_it_retracts(tmp_path):
    done = resume("retracting-top-n-1", (HERE / "retracting_top_n.sql").read_text(), tmp_path)
    assert done.returncode == 1 and "a Top-N must change a row" in done.stderr and "-D[" not in done.stdout


def test_a_named_job_that_keeps_such_a_top_n_stands_for_its_script(tmp_path):
    script = "SET 'pipeline.name' = 'firsts';" + (HERE / "late_top_n.sql").read_text()
    with Cluster(tmp_path, workers=0) as cluster:
        job = cluster.submit(f"SET 'execution.state-recovery.path' = '{HERE / 'late-top-n-1'}';" + script)
        assert cluster.submit(script) == job


def test_an_edited_query_does_not_get_that_top_n(tmp_path):
    done = resume("late-top-n-1", (HERE / "late_top_n.sql").read_text().replace("'1' MINUTE", "'2' MINUTE"), tmp_path)
    assert done.returncode != 0 and "TopN" in done.stderr and TOP_N_WARNING not in done.stderr


@pytest.mark.parametrize("parallelism", [1, 3])
def test_each_rollup_has_one_total(parallelism, tmp_path):
    done = resume("rollups-1", (HERE / "rollups.sql").read_text(), tmp_path, parallelism)
    assert last_figures(done) == {"early": 3090, "late": 5008, "never": 1000}
