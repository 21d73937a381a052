"""Storage that is slow or fails for a while stalls no output that does not need it, and restarts no job."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from devkit.orders import Orders
from devkit.processes import wait_for
from devkit.s3_proxy import S3Proxy

COUNTING = """CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000');
    CREATE TABLE nowhere (n INT, times BIGINT) WITH ('connector' = 'blackhole');
    INSERT INTO nowhere SELECT n, COUNT(*) FROM numbers GROUP BY n;"""


class Gate:
    """Holds the requests that `chooses` picks, from `close` until `open`."""

    def __init__(self, chooses):
        self.chooses, self.held, self.is_open = chooses, [], threading.Event()
        self.open = self.is_open.set
        self.close = self.is_open.clear
        self.open()

    def __call__(self, method, path):
        if not self.is_open.is_set() and self.chooses(method, path):
            self.held.append(path)
            self.is_open.wait()


@pytest.fixture
def behind(store):
    """Takes what interferes with requests, and gives the URL of a proxy."""
    started = []

    def start(interfere):
        started.append((S3Proxy(store, interfere), interfere))
        return started[-1][0].url

    yield start
    for proxy, interfere in started:
        if isinstance(interfere, Gate):
            interfere.open()
        proxy.close()


@pytest.fixture
def orders(brokers):
    orders = Orders(brokers, [f"product-{number}" for number in range(100)])
    orders.send(1_000)
    return orders


def assert_output_flows(orders):
    orders.send(300)
    wait_for("exact totals", orders.is_settled)


def test_a_job_goes_on_and_even_moves_while_its_workers_copy_a_savepoint(start_cluster, store, behind, orders):
    gate = Gate(lambda method, path: method == "GET" and path.endswith(".sst"))
    cluster = start_cluster(store.settings() | {"execution.checkpointing.dir": store.new_folder()}, workers=0)
    cluster.add_worker(f"-Ds3.endpoint={behind(gate)}")
    script = orders.job(exactly_once=True)
    job = cluster.submit(script)
    wait_for("exact totals", orders.is_settled)

    gate.close()
    with ThreadPoolExecutor() as pool:
        try:
            saving = pool.submit(cluster.command, "jobs", "savepoint", job, store.new_folder())
            wait_for("the worker to copy", lambda: gate.held)
            assert_output_flows(orders)
            # Scaling down rewrites half of the state, so only the savepoint needs some of its files.
            for parallelism in "2", "1":
                cluster.command("jobs", "rescale", job, "--parallelism", parallelism).check_returncode()
                assert_output_flows(orders)
            assert not saving.done()
        finally:
            gate.open()
    assert saving.result().returncode == 0, saving.result().stderr
    assert cluster.job(job)["millrace"]["failures"] == [] and orders.has_each_update_once()
    assert "the job manager copies" not in cluster.manager.output()

    cluster.command("jobs", "cancel", job).check_returncode()
    written = len(orders.reader.poll())
    cluster.submit(f"SET 'execution.state-recovery.path' = '{saving.result().stdout.strip()}';" + script)
    wait_for("the orders since the savepoint again", lambda: len(orders.reader.poll()) == written + 900)
    assert orders.is_settled()


@pytest.mark.parametrize("mishap", ["dies", "is refused"])
def test_the_job_manager_copies_what_a_worker_does_not(start_cluster, store, behind, mishap):
    gate = Gate(lambda _, path: "/savepoint-" in path)
    cluster = start_cluster(store.settings(), workers=0)
    worker = cluster.add_worker(f"-Ds3.endpoint={behind(gate if mishap == 'dies' else lambda *_: 403)}")
    cluster.wait_for_checkpoint(job := cluster.submit(COUNTING))
    gate.close()
    with ThreadPoolExecutor() as pool:
        stopping = pool.submit(cluster.command, "jobs", "stop", job, store.new_folder())
        if mishap == "dies":
            wait_for("the worker to copy", lambda: gate.held)
            worker.kill()
            cluster.add_worker()
    assert stopping.result().returncode == 0, stopping.result().stderr
    assert "the job manager copies" in cluster.manager.output()
    restoring = f"SET 'execution.state-recovery.path' = '{stopping.result().stdout.strip()}';"
    cluster.wait_for_checkpoint(cluster.submit(restoring + COUNTING))


def test_subtasks_upload_side_by_side_and_no_checkpoint_waits_for_a_deletion(start_cluster, store, behind):
    uploads = Gate(lambda method, path: method == "PUT" and path.endswith(".sst"))
    deletions = Gate(lambda method, _: method == "DELETE")
    home = store.new_folder()
    cluster = start_cluster(
        store.settings(behind(deletions)) | {"execution.checkpointing.dir": home}, workers=0, slots=4
    )
    cluster.add_worker(f"-Ds3.endpoint={behind(uploads)}")
    job = cluster.submit("SET 'parallelism.default' = '4';" + COUNTING)
    cluster.wait_for_checkpoint(job)
    uploads.close()
    wait_for("four uploads at once", lambda: len(set(uploads.held)) >= 4)
    uploads.open()

    def manifests():
        return sum("/manifest-" in path for path in store.list(home))

    deletions.close()
    wait_for("checkpoints to pile up", lambda: manifests() >= 6)
    deletions.open()
    cluster.command("jobs", "cancel", job).check_returncode()
    assert manifests() == 1


@pytest.mark.parametrize("what", [".sst", "/manifest-"])
def test_a_failed_write_is_tried_again_without_a_restart(start_cluster, store, behind, orders, what):
    refusals = []

    def refuse(method, path):
        if method == "PUT" and what in path and refusals:
            return refusals.pop()
        return None

    settings = {"execution.checkpointing.dir": store.new_folder(), "s3.retry.timeout": "0"}
    cluster = start_cluster(store.settings(behind(refuse)) | settings, workers=1)
    job = cluster.submit(orders.job(exactly_once=True))
    wait_for("exact totals", orders.is_settled)
    for failures, attempt in (3, 1), (4, 2):
        refusals.extend([503] * failures)
        assert_output_flows(orders)
        wait_for("every refusal", lambda: not refusals)
        cluster.wait_for_checkpoint(job)
        assert cluster.job(job)["millrace"]["attempt"] == attempt
    assert cluster.call("GET", f"/jobs/{job}/checkpoints")["counts"]["failed"] == 7
    assert orders.has_each_update_once()


def test_a_named_restore_holds_up_only_submissions_of_its_name(start_cluster, store, behind):
    gate = Gate(lambda method, path: method == "GET" and path.endswith(".sst"))
    cluster = start_cluster(store.settings(behind(gate)), workers=1)
    cluster.wait_for_checkpoint(first := cluster.submit(COUNTING))
    saved = cluster.command("jobs", "stop", first, store.new_folder()).stdout.strip()
    restoring = f"SET 'pipeline.name' = 'slow'; SET 'execution.state-recovery.path' = '{saved}';" + COUNTING
    gate.close()
    with ThreadPoolExecutor() as pool:
        try:
            restores = [pool.submit(cluster.submit, restoring) for _ in range(2)]
            wait_for("the restore", lambda: gate.held)
            cluster.wait_for_checkpoint(cluster.submit("SET 'pipeline.name' = 'quick';" + COUNTING))
            assert not any(restore.done() for restore in restores)
        finally:
            gate.open()
    assert restores[0].result() == restores[1].result()
