"""A GROUP BY from Kafka keeps exact totals whatever happens to the processes of its cluster."""

import signal

import pytest

from devkit.orders import Orders
from devkit.processes import wait_for

PRODUCTS = [f"product-{number}" for number in range(300)]
PARALLEL = "SET 'parallelism.default' = '2';"
MINI_BATCH = """
SET 'table.exec.mini-batch.enabled' = 'true';
SET 'table.exec.mini-batch.allow-latency' = '50 ms';
SET 'table.exec.mini-batch.size' = '1000';
"""
SOURCE, AGGREGATE = "orders", "Aggregate"


@pytest.fixture
def orders(brokers):
    return Orders(brokers, PRODUCTS)


def rows_read(cluster, job):
    return sum(subtask["write-records"] for subtask in cluster.subtasks(job, SOURCE))


def start_and_checkpoint(cluster, orders, settings=""):
    """Returns a job that works on both task managers, and whose checkpoint holds all that was sent."""
    orders.send(10_000)
    job = cluster.submit(PARALLEL + settings + orders.job())
    wait_for("the first totals", orders.is_settled)
    wait_for("the counters", lambda: rows_read(cluster, job) == orders.count)
    cluster.wait_for_checkpoint(job)

    readers = {each["taskmanager-id"] for each in cluster.subtasks(job, SOURCE) if each["write-records"] > 0}
    holders = {each["taskmanager-id"] for each in cluster.subtasks(job, AGGREGATE) if each["cached-state-bytes"] > 0}
    assert len(readers) == 2 and holders == readers
    return job


def assert_recovers(cluster, job, orders, attempt, checkpointed):
    """`checkpointed` orders were in a checkpoint before the failure, so they must not be read again."""
    status = cluster.wait_for_attempt(job, attempt)
    assert status["millrace"]["checkpoints"]["latest"]["restored"]["id"] > 0
    orders.send(2_000)
    wait_for("exact totals", orders.is_settled)
    cluster.wait_for_checkpoint(job)
    assert orders.published() == orders.expected
    wait_for("the counters", lambda: rows_read(cluster, job) >= 2_000)
    assert rows_read(cluster, job) <= orders.count - checkpointed


@pytest.mark.parametrize("settings", ["", MINI_BATCH], ids=["each row", "mini-batch"])
def test_totals_are_exact_after_each_task_manager_is_killed(cluster, orders, settings):
    job = start_and_checkpoint(cluster, orders, settings)
    for victim in (0, 1):
        checkpointed = orders.count
        orders.send(8_000)
        cluster.workers[victim].kill()
        if victim == 1:
            cluster.add_worker()
        assert_recovers(cluster, job, orders, victim + 2, checkpointed)


def test_totals_are_exact_after_the_job_manager_is_killed(cluster, orders):
    job = start_and_checkpoint(cluster, orders)
    checkpointed = orders.count
    orders.send(8_000)
    cluster.manager.kill()
    orders.send(1_000)
    cluster.restart_manager()
    assert_recovers(cluster, job, orders, 2, checkpointed)
    assert len({subtask["taskmanager-id"] for subtask in cluster.subtasks(job, SOURCE)}) == 2


def test_a_cluster_that_is_stopped_and_started_goes_on_with_its_jobs(cluster, orders):
    job = start_and_checkpoint(cluster, orders)
    assert [server.terminate() for server in [cluster.manager, *cluster.workers]] == [0, 0, 0]
    cluster.restart_manager()
    cluster.add_worker()
    assert_recovers(cluster, job, orders, 2, orders.count)


def test_a_task_manager_that_falls_silent_is_replaced_and_rejoins(start_cluster, orders):
    cluster = start_cluster({"heartbeat.timeout": "3 s"})
    job = start_and_checkpoint(cluster, orders)
    checkpointed = orders.count
    cluster.workers[0].process.send_signal(signal.SIGSTOP)
    assert_recovers(cluster, job, orders, 2, checkpointed)
    assert "no heartbeat" in cluster.command("jobs", "show", job).stdout

    cluster.workers[0].process.send_signal(signal.SIGCONT)
    wait_for("it to rejoin", lambda: cluster.call("GET", "/overview")["taskmanagers"] == 2)
    orders.send(5_000)
    wait_for("exact totals", orders.is_settled)


def test_a_damaged_checkpoint_is_named_and_the_job_resumes_once_it_is_put_back(cluster, orders):
    job = start_and_checkpoint(cluster, orders)
    cluster.manager.kill()
    manifest = max(cluster.data.glob(f"checkpoints/{job}/manifest-????????????"))
    whole = manifest.read_bytes()
    manifest.write_bytes(whole[:40] + bytes([whole[40] ^ 1]) + whole[41:])
    cluster.restart_manager()
    cluster.wait_for_state(job, "FAILED")
    assert f"{manifest} is damaged" in cluster.command("jobs", "show", job).stdout

    cluster.manager.kill()
    manifest.write_bytes(whole)
    cluster.restart_manager()
    assert_recovers(cluster, job, orders, 2, orders.count)


def test_a_damaged_state_file_fails_the_job_by_name_and_its_checkpoint_is_kept(cluster, orders):
    job = start_and_checkpoint(cluster, orders)
    cluster.manager.kill()
    files = sorted(cluster.data.glob(f"checkpoints/{job}/files/*.sst"))
    for file in files:
        file.write_bytes(file.read_bytes()[:-1])
    cluster.restart_manager()
    failure = cluster.wait_for_state(job, "FAILED")["millrace"]["failures"][-1]["error"]["message"]
    assert any(f"{file} is damaged" in failure for file in files)
    assert all(file.exists() for file in files)
