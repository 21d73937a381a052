"""A stored job with users' code resumes with that code and all its state.

helpers-1/ is a data directory that is never rewritten. Its job reads Workshop.java's source, as a Source and as a
SourceFunction, each with three splits of 100 rows and as far as the file `gate` says. It stands at 40, with a split still to begin. For each style
it prints the distinct values by an aggregate in Java with a MapView, their sum by one in Python, and the rows' count.
"""

import re
import shutil
from pathlib import Path

from devkit.cluster import Cluster

FIXTURE = Path(__file__).parent / "helpers-1"


def test_a_stored_job_resumes_its_functions_and_connectors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gate").write_text("100")
    (job,) = shutil.copytree(FIXTURE, tmp_path / "jobmanager").glob("jobs/*.job")
    with Cluster(tmp_path, workers=1, manager_arguments=["--allow-libraries"]) as cluster:
        cluster.wait_for_state(job.stem, "FINISHED")
        printed = cluster.workers[0].output()
    assert "+I[" not in printed, "the job has started afresh"
    assert dict(re.findall(r"\+U\[(\w+), (.*)\]", printed)) == dict.fromkeys(["new", "function"], "100, 14850, 300")
