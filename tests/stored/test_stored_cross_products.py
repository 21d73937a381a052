"""A job whose savepoint holds a cross product goes on with it, and any other job is planned without.

cross-products-2/ is a savepoint of cross_products.sql in mid-job, by a release that left the products in the plan.
cross-products-named-1/ is a data directory in which that release has stored the job under a name. Neither is ever
rewritten.
"""

import re
import shutil
from pathlib import Path

import pytest

from devkit.cluster import Cluster, millrace

SCRIPT = Path(__file__).parent / "cross_products.sql"
FIXTURE = Path(__file__).parent / "cross-products-2"
NAMED_FIXTURE = Path(__file__).parent / "cross-products-named-1"
WARNING = "the job keeps a cross product"


def finish(savepoint, folder, parallelism):
    """Checks the counts of a job that starts from the savepoint, and returns what it said."""
    script = SCRIPT.read_text().replace("'parallelism.default' = '1'", f"'parallelism.default' = '{parallelism}'")
    done = millrace("run", "--from-savepoint", savepoint, "--data-dir", folder, "-e", script)
    assert done.returncode == 0, done.stderr
    assert dict(re.findall(r"\+[IU]\[(\w+), (\d+)\]", done.stdout)) == {"or": "35", "subquery": "40"}
    return done.stderr


@pytest.mark.parametrize("parallelism", [1, 2])
def test_a_savepoint_of_cross_products_restores_all_its_state(parallelism, tmp_path):
    assert WARNING in finish(FIXTURE, tmp_path, parallelism)


def test_a_savepoint_of_the_same_job_without_them_restores_without_them(tmp_path):
    with Cluster(tmp_path, workers=1) as cluster:
        job = cluster.submit(SCRIPT.read_text().replace("'rows-per-second' = '20'", "'rows-per-second' = '1'"))
        cluster.wait_for_state(job, "RUNNING")
        saved = cluster.command("jobs", "stop", job).stdout.strip()
    assert WARNING not in finish(saved, tmp_path / "restored", 1)


def test_a_named_job_that_runs_the_cross_products_stands_for_its_script(tmp_path):
    settings = "SET 'pipeline.name' = 'pairs'; SET 'table.local-time-zone' = 'UTC'; SET 'slot.request.timeout' = '1 h';"
    script = settings + SCRIPT.read_text()
    (job,) = shutil.copytree(NAMED_FIXTURE, tmp_path / "jobmanager").glob("jobs/*.job")
    with Cluster(tmp_path, workers=0) as cluster:
        assert cluster.submit(script) == job.stem
        assert "has the name 'pairs'" in cluster.command("submit", "-e", script.replace("n <= 10", "n <= 11")).stderr
