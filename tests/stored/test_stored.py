"""A data directory that an earlier release left in mid-job resumes, and finishes the job.

For a new format version, `PYTHONPATH=tools python tests/stored/test_stored.py version-N` writes its fixture.
"""

import json
import re
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from devkit.cluster import Cluster, millrace

HERE = Path(__file__).parent
SCRIPT = HERE / "every_operator.sql"


def net_changes(printed):
    counts = Counter()
    for op, line in re.findall(r"^(?:\d+> )?([-+])[IUD]\[(.*)\]$", printed, re.M):
        counts[line] += 1 if op == "+" else -1
    return {line: count for line, count in sorted(counts.items()) if count}


def resume(fixture, folder):
    """Returns what the job goes on to print, and how the jobs have ended."""
    shutil.copytree(fixture / "data", folder / "jobmanager")
    with Cluster(folder, workers=1) as cluster:
        states = [cluster.wait_for_state(job.stem, "FINISHED")["state"] for job in fixture.glob("data/jobs/*.job")]
        states += [cluster.job(job.stem)["state"] for job in fixture.glob("data/jobs/*.outcome")]
        return net_changes(cluster.workers[0].output()), states


@pytest.mark.parametrize("fixture", sorted(HERE.glob("version-*")), ids=lambda path: path.name)
def test_a_stored_job_resumes_with_all_its_state(fixture, tmp_path):
    assert resume(fixture, tmp_path) == (json.loads((fixture / "changes.json").read_text()), ["FINISHED", "CANCELED"])


def write_fixture(fixture, folder):
    with Cluster(folder, workers=1, settings={"execution.checkpointing.interval": "1 s"}) as cluster:
        cluster.command("jobs", "cancel", cluster.submit(SCRIPT.read_text())).check_returncode()
        job = cluster.submit(SCRIPT.read_text())
        cluster.manager.wait_until(
            "a checkpoint", lambda: cluster.job(job)["millrace"]["checkpoints"]["counts"]["completed"]
        )
    shutil.copytree(cluster.data, fixture / "data", ignore=shutil.ignore_patterns("*lock"))
    (again := folder / "again").mkdir()
    changes, whole = resume(fixture, again)[0], net_changes(millrace("run", SCRIPT).stdout)
    added = {line for line, count in changes.items() if count > 0}
    assert added < whole.keys() and not any(line in whole for line in changes.keys() - added), (
        "it is not half of the job"
    )
    assert {line.split(" (")[0] for line in added} == {line.split(" (")[0] for line in whole}
    (fixture / "changes.json").write_text(json.dumps(changes, indent=0) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_fixture(HERE / sys.argv[1], Path(scratch))
