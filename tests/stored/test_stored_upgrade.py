"""A data directory that a job manager left in the middle of an upgrade, with a checkpoint whose state has tables.

For a new format version, `PYTHONPATH=tools python tests/stored/test_stored_upgrade.py upgrade-N` writes its fixture.
"""

import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from devkit.cluster import Cluster, millrace
from devkit.paths import MILLRACE

HERE = Path(__file__).parent
FIXTURES = sorted(HERE.glob("upgrade-*"))
# The first source gives all of its rows at once, and the second keeps the job running.
SCRIPT = """
SET 'pipeline.name' = 'sums'; SET 'parallelism.default' = '{}'; SET 'execution.checkpointing.interval' = '200 ms';
CREATE TABLE ticks (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1', 'fields.n.min' = '0', 'fields.n.max' = '0');
CREATE TABLE hole (k INT, total INT) WITH ('connector' = 'blackhole');
INSERT INTO hole SELECT n % 2, SUM(n) AS total FROM (TABLE ticks UNION ALL VALUES 1, 2, 3, 4, 5) GROUP BY n % 2;
"""
SUMS = ["-o", "csv", "-e", "SELECT k, total FROM aggregate_1 ORDER BY k"]


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_stored_checkpoint_has_its_tables(fixture):
    (checkpoint,) = fixture.glob("checkpoints/*")
    assert millrace("state", "query", checkpoint, *SUMS).stdout == "op,k,total\n+I,0,6\n+I,1,9\n"


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_stored_upgrade_is_carried_out(fixture, tmp_path):
    shutil.copytree(fixture, tmp_path / "jobmanager")
    (new,) = (path.stem for path in fixture.glob("jobs/*.upgrade"))
    with Cluster(tmp_path, workers=2) as cluster:
        cluster.manager.wait_until("the upgrade", lambda: not list(cluster.data.glob("jobs/*.upgrade")))
        assert max(vertex["parallelism"] for vertex in cluster.wait_for_state(new, "RUNNING")["vertices"]) == 2
        assert (
            millrace("state", "query", "sums", "--jobmanager", cluster.url, *SUMS).stdout
            == "op,k,total\n+I,0,6\n+I,1,9\n"
        )


def write_fixture(fixture, folder):
    with Cluster(folder, workers=2) as cluster:
        cluster.wait_for_checkpoint(cluster.submit(SCRIPT.format(1)))
        for worker in cluster.workers:
            worker.process.send_signal(signal.SIGSTOP)
        (folder / "job.sql").write_text(SCRIPT.format(2))
        with subprocess.Popen([MILLRACE, "apply", "--jobmanager", cluster.url, folder / "job.sql"]) as client:
            cluster.manager.wait_until("the upgrade", lambda: list(cluster.data.glob("jobs/*.upgrade")))
            client.kill()
            cluster.manager.kill()
    shutil.copytree(cluster.data, fixture, ignore=shutil.ignore_patterns("*lock"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_fixture(HERE / sys.argv[1], Path(scratch))
