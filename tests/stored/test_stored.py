"""A data directory that an earlier release left in mid-job, and a savepoint of the same job, resume and finish it.

`./dev stored-fixture version-N` writes both for a new version.
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from devkit.changes import net_changes
from devkit.cluster import Cluster, millrace
from devkit.processes import wait_for

HERE = Path(__file__).parent
SCRIPT = HERE / "every_operator.sql"
FIXTURES = sorted(HERE.glob("version-*"))


def resume(fixture, folder):
    """Returns what the job goes on to print, and how the jobs have ended."""
    shutil.copytree(fixture / "data", folder / "jobmanager")
    with Cluster(folder, workers=1) as cluster:
        states = [cluster.wait_for_state(job.stem, "FINISHED")["state"] for job in fixture.glob("data/jobs/*.job")]
        states += [cluster.job(job.stem)["state"] for job in fixture.glob("data/jobs/*.outcome")]
        return net_changes(cluster.workers[0].output()), states


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_stored_job_resumes_with_all_its_state(fixture, tmp_path):
    assert resume(fixture, tmp_path) == (json.loads((fixture / "changes.json").read_text()), ["FINISHED", "CANCELED"])


def restore(fixture, folder, parallelism):
    """Returns what a job that starts from the savepoint goes on to print."""
    script = SCRIPT.read_text().replace("'parallelism.default' = '2'", f"'parallelism.default' = '{parallelism}'")
    done = millrace(
        "run", f"-Dexecution.state-recovery.path={fixture / 'savepoint'}", "--data-dir", folder, "-e", script
    )
    assert done.returncode == 0, done.stderr
    return net_changes(done.stdout)


@pytest.mark.parametrize("parallelism", [1, 2, 3])
@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_stored_savepoint_restores_all_its_state(fixture, parallelism, tmp_path):
    assert restore(fixture, tmp_path, parallelism) == json.loads((fixture / "changes.json").read_text())


def stop(fixture, folder):
    """Resumes the job and stops it. Returns its savepoint and what it has printed, or None if it ended first.

    The stored job has a second or two left to run, and nothing can slow it down.
    """
    shutil.copytree(fixture / "data", folder / "jobmanager")
    (job,) = (path.stem for path in fixture.glob("data/jobs/*.job"))
    with Cluster(folder, workers=1) as cluster:
        wait_for("the job to start", lambda: cluster.job(job)["state"] not in ("CREATED", "RESTARTING"))
        done = cluster.command("jobs", "stop", job)
        cluster.wait_for_state(job, "FINISHED")
        if done.returncode != 0:
            assert re.search("is FINISHED|no job .* is running|stopped running before", done.stderr), done.stderr
            return None
        return done.stdout.strip(), cluster.workers[0].output()


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_savepoint_of_a_stored_job_fits_its_script(fixture, tmp_path):
    """The job runs as the earlier release planned it, and the script is planned anew."""
    saved, printed = wait_for("a savepoint in mid-job", lambda: stop(fixture, Path(tempfile.mkdtemp(dir=tmp_path))))
    done = millrace("run", "--from-savepoint", saved, "--data-dir", tmp_path / "restored", SCRIPT)
    assert done.returncode == 0, done.stderr
    assert net_changes(printed + done.stdout) == json.loads((fixture / "changes.json").read_text())


def test_every_damaged_or_missing_file_of_a_savepoint_is_named(tmp_path):
    saved = shutil.copytree(FIXTURES[-1] / "savepoint", tmp_path / "moved")
    tables = sorted(saved.glob("files/*"))
    for file in [*saved.glob("manifest-*"), tables[0], tables[-1]]:
        whole = file.read_bytes()
        middle = len(whole) // 2
        for content, state in [
            (whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], "damaged"),
            (None, "missing"),
        ]:
            file.write_bytes(content) if content else file.unlink()
            done = millrace("run", f"-Dexecution.state-recovery.path={saved}", SCRIPT)
            assert (done.returncode, done.stdout) == (1, "") and f"{file} is {state}" in done.stderr
        file.write_bytes(whole)


def write_changes(path, changes, whole):
    added = {line for line, count in changes.items() if count > 0}
    assert added < whole.keys() and not any(line in whole for line in changes.keys() - added), (
        "it is not half of the job"
    )
    assert {line.split(" (")[0] for line in added} == {line.split(" (")[0] for line in whole}
    path.write_text(json.dumps(changes, indent=0) + "\n")


def write_fixture(fixture, folder):
    shutil.rmtree(fixture, ignore_errors=True)
    with Cluster(folder, workers=1, settings={"execution.checkpointing.interval": "1 h"}) as cluster:
        cluster.command("jobs", "cancel", cluster.submit(SCRIPT.read_text())).check_returncode()
        job = cluster.submit(SCRIPT.read_text())
        cluster.workers[0].wait_until("the first window", cluster.workers[0].has_said("+I[hop ("))
        saved = cluster.command("jobs", "savepoint", job, folder).stdout.strip()
    shutil.copytree(saved, fixture / "savepoint")
    shutil.copytree(cluster.data, fixture / "data", ignore=shutil.ignore_patterns("*lock"))
    (again := folder / "again").mkdir()
    whole = net_changes(millrace("run", SCRIPT).stdout)
    write_changes(fixture / "changes.json", resume(fixture, again)[0], whole)
    assert restore(fixture, folder / "restored", 2) == json.loads((fixture / "changes.json").read_text())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_fixture(HERE / sys.argv[1], Path(scratch))
