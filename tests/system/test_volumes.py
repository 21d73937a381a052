"""Jobs outlast a volume that goes away for a while, whichever of their folders lies on it."""

import urllib.error

import pytest

from devkit.orders import Orders
from devkit.processes import wait_for
from devkit.tables import file_options, table
from devkit.volume import Volume

PERSISTENT = {"millrace.catalog.persistent": "true", "restart-strategy.exponential-delay.max-backoff": "200 ms"}


@pytest.fixture
def orders(brokers):
    orders = Orders(brokers, [f"product-{number}" for number in range(100)])
    orders.send(1_000)
    return orders


@pytest.fixture
def volume(tmp_path):
    return Volume(tmp_path / "volume")


def start(cluster, orders, settings=""):
    job = cluster.submit("SET 'pipeline.name' = 'totals';" + settings + orders.job(exactly_once=True))
    wait_for("exact totals", orders.is_settled)
    cluster.wait_for_checkpoint(job)
    return job


def checkpoints_in(folder):
    return f"SET 'execution.checkpointing.dir' = '{folder}';"


def await_failures(cluster, job, count):
    def failures():
        found = cluster.job(job)
        assert found["state"] in ("RUNNING", "RESTARTING"), found["millrace"]["failures"]
        return found["millrace"]["failures"]

    wait_for("the job to miss its folder", lambda: len(failures()) >= count)
    assert "is not there" in failures()[-1]["error"]["message"]


def assert_goes_on(cluster, job, orders):
    orders.send(500)
    cluster.wait_for_checkpoint(job)
    wait_for("exact totals", orders.is_settled)
    assert orders.has_each_update_once()


@pytest.mark.parametrize("what", ["checkpoints", "data directory"])
def test_a_job_waits_for_its_volume_and_writes_nothing_below_it(start_cluster, orders, volume, what):
    cluster = start_cluster(PERSISTENT, data=str(volume.path) if what == "data directory" else "")
    job = start(cluster, orders, checkpoints_in(volume.path) if what == "checkpoints" else "")
    with volume.unmounted():
        orders.send(500)
        await_failures(cluster, job, 3)
        if what == "data directory":
            sink = "CREATE {} TABLE t (n INT) WITH ('connector' = 'blackhole'); INSERT INTO t VALUES (1)"
            for kind in ("", "TEMPORARY"):
                assert "is not there" in cluster.command("submit", "-e", sink.format(kind)).stderr
    assert_goes_on(cluster, job, orders)


def test_a_job_goes_on_once_its_folder_is_moved_back(cluster, orders, tmp_path):
    job = start(cluster, orders)
    folder = cluster.data / "checkpoints"
    # Between checkpoints of a job that has no input, nothing is about to make the folder anew.
    cluster.wait_for_checkpoint(job)
    folder.rename(tmp_path / "away")
    await_failures(cluster, job, 2)
    orders.send(500)
    (tmp_path / "away").rename(folder)
    assert_goes_on(cluster, job, orders)


def test_a_job_manager_that_takes_over_waits_for_the_checkpoints(cluster, orders, volume):
    job = start(cluster, orders, checkpoints_in(volume.path))
    cluster.command("jobs", "rescale", job, "--parallelism", "2").check_returncode()
    cluster.manager.kill()
    with volume.unmounted():
        cluster.restart_manager()
        await_failures(cluster, job, 1)
        script = "SET 'pipeline.name' = 'totals';" + checkpoints_in(volume.path) + orders.job(exactly_once=True)
        assert cluster.submit(script) == job
    assert_goes_on(cluster, job, orders)
    assert len(cluster.subtasks(job, "Aggregate")) == 2 and cluster.job(job)["millrace"]["attempt"] > 2
    assert not list(volume.mount_point.iterdir())


def test_a_job_manager_that_has_started_without_its_volume_makes_way(start_cluster, orders, volume):
    cluster = start_cluster(data=str(volume.path))
    job = start(cluster, orders)
    cluster.manager.kill()
    with volume.unmounted():
        cluster.restart_manager()
        with pytest.raises(urllib.error.HTTPError):
            cluster.job(job)
    assert cluster.manager.process.wait(60) == 1
    cluster.restart_manager()
    assert_goes_on(cluster, job, orders)


@pytest.mark.parametrize("what", ["checkpoints", "data directory"])
def test_a_cancellation_is_carried_out_once_the_volume_is_back(start_cluster, orders, volume, what):
    cluster = start_cluster(data=str(volume.path) if what == "data directory" else "")
    job = start(cluster, orders, checkpoints_in(volume.path) if what == "checkpoints" else "")
    with volume.unmounted():
        cluster.call("PATCH", f"/jobs/{job}")
        cluster.manager.wait_until("the cancellation", cluster.manager.has_said(f"the end of job {job} was not"))
    kept = cluster.wait_for_state(job, "CANCELED")["millrace"]["retained-checkpoint"]["location"]
    cluster.manager.kill()
    cluster.restart_manager()
    assert cluster.job(job)["state"] == "CANCELED"
    assert_goes_on(cluster, start(cluster, orders, f"SET 'execution.state-recovery.path' = '{kept}';"), orders)


def test_a_job_outlasts_the_volume_of_its_task_manager(start_cluster, orders):
    cluster = start_cluster(workers=0)
    volume = Volume(cluster.folder / "taskmanager-1")
    cluster.add_worker()
    job = start(cluster, orders)
    with volume.unmounted():
        orders.send(500)
        cluster.wait_for_attempt(job, 2)
    assert_goes_on(cluster, job, orders)


@pytest.mark.parametrize("rollover", ["0 s", "1 s"], ids=["closed at checkpoints", "open across checkpoints"])
@pytest.mark.parametrize("is_restored", [False, True], ids=["new job", "from a savepoint"])
def test_a_file_sink_waits_for_its_volume_and_loses_no_row(start_cluster, volume, tmp_path, rollover, is_restored):
    cluster = start_cluster({"restart-strategy.exponential-delay.max-backoff": "200 ms"})
    given, out = tmp_path / "given", volume.path / "out"
    given.mkdir()
    script = (
        "SET 'parallelism.default' = '2';"
        + table("given", "n INT", file_options(given, "csv"), {"source.monitor-interval": "20 ms"})
        + table("t", "n INT", file_options(out, "csv"), {"sink.rolling-policy.rollover-interval": rollover})
        + "INSERT INTO t SELECT * FROM given;"
    )

    def feed(number):
        (given / ".next").write_text(f"{number}\n")
        (given / ".next").rename(given / str(number))

    def published():
        return sorted(int(line) for path in out.glob("part-*") for line in path.read_text().split())

    job = cluster.submit(script)
    cluster.wait_for_checkpoint(job)
    if is_restored:
        saved = cluster.command("jobs", "stop", job).stdout.strip()
        job = cluster.submit(f"SET 'execution.state-recovery.path' = '{saved}';" + script)
    feed(1)
    wait_for("the first row", lambda: list(out.glob("*part-*")))
    with volume.unmounted():
        feed(2)
        await_failures(cluster, job, 2)
    feed(3)
    wait_for("every row once", lambda: published() == [1, 2, 3])
    cluster.command("jobs", "stop", job).check_returncode()
    assert not list(volume.mount_point.iterdir()) and not list(out.glob(".*"))
