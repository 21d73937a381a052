"""A job's state outlives the job, and carries over to another."""

import json
import shutil
from pathlib import Path

import pytest

from devkit import kafka
from devkit.cluster import millrace
from devkit.orders import Orders
from devkit.processes import wait_for

COUNTING = """CREATE TABLE numbers (n INT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts)
    WITH ('connector' = 'datagen', 'rows-per-second' = '200', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '1000000');"""


@pytest.fixture
def orders(brokers):
    orders = Orders(brokers, [f"product-{number}" for number in range(100)])
    orders.send(3_000)
    return orders


def start(cluster, script):
    job = cluster.submit(script)
    cluster.wait_for_checkpoint(job)
    return job


def save(cluster, *arguments):
    done = cluster.command("jobs", *arguments)
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.strip())


def restoring(path, parallelism=1):
    return f"SET 'execution.state-recovery.path' = '{path}'; SET 'parallelism.default' = '{parallelism}';"


def test_a_moved_savepoint_resumes_an_edited_job_at_another_parallelism(cluster, orders, tmp_path):
    job = start(cluster, orders.job())
    for parallelism, edit in [(3, "FROM orders WHERE amount > 0"), (2, "FROM orders")]:
        wait_for("exact totals", orders.is_settled)
        moved = shutil.move(save(cluster, "stop", job), tmp_path / f"moved-{parallelism}")
        assert cluster.job(job)["state"] == "FINISHED"
        orders.send(1_000)
        job = start(cluster, restoring(moved, parallelism) + orders.job().replace("FROM orders", edit))
        shutil.rmtree(moved)
        wait_for(
            "the new orders alone",
            lambda job=job: sum(each["write-records"] for each in cluster.subtasks(job, "orders")) == 1_000,
        )
    wait_for("exact totals", orders.is_settled)


@pytest.mark.parametrize("guarantee", ["exactly-once", "at-least-once"])
def test_stopping_and_resuming_neither_loses_nor_repeats_output(cluster, brokers, guarantee):
    topic = kafka.create_topic(brokers, 1)
    script = f"""{COUNTING} CREATE TABLE copy (n INT) WITH ('connector' = 'kafka', 'topic' = '{topic}', 'format' = 'json',
        'properties.bootstrap.servers' = '{brokers}', 'sink.delivery-guarantee' = '{guarantee}', 'sink.transactional-id-prefix' = '{topic}');
        INSERT INTO copy SELECT n FROM numbers"""
    saved = save(cluster, "stop", start(cluster, script))
    before = len(kafka.read_all(brokers, topic))
    save(cluster, "stop", start(cluster, restoring(saved) + script))
    numbers = [json.loads(message.value())["n"] for message in kafka.read_all(brokers, topic)]
    assert 0 < before < len(numbers) and numbers == list(range(1, len(numbers) + 1))


@pytest.mark.parametrize("drain", ["", "WITH DRAIN"])
def test_only_draining_emits_the_open_windows(cluster, drain):
    job = start(
        cluster,
        f"""{COUNTING} CREATE TABLE shown WITH ('connector' = 'print') AS
        SELECT 'open window', COUNT(*) FROM numbers GROUP BY TUMBLE(ts, INTERVAL '30' DAY)""",
    )
    done = cluster.command(
        "submit", "-o", "csv", "-e", f"STOP JOB '{job}' WITH SAVEPOINT {drain}; DESCRIBE JOB '{job}'; SHOW JOBS"
    )
    assert "savepoint path" in done.stdout and done.stdout.count(",FINISHED,") == 2, done.stderr
    assert any("+I[open window" in worker.output() for worker in cluster.workers) == bool(drain)


def test_a_savepoint_that_fails_leaves_the_job_running(cluster, orders, tmp_path):
    job = start(cluster, orders.job())
    (tmp_path / "file").touch()
    for command in (["savepoint"], ["stop", "--drain"], ["stop"]):
        done = cluster.command("jobs", *command, job, tmp_path / "file")
        assert done.returncode == 1 and str(tmp_path / "file") in done.stderr
    orders.send(500)
    wait_for("exact totals", orders.is_settled)


@pytest.mark.parametrize("fails", [False, True])
def test_a_drained_job_keeps_its_checkpoint_only_if_its_savepoint_fails(cluster, tmp_path, fails):
    script = f"""{COUNTING} CREATE TABLE counted WITH ('connector' = 'blackhole') AS
        SELECT COUNT(*) AS c FROM numbers WHERE n = 1"""
    job = start(cluster, script)
    kept = cluster.data / "checkpoints" / job
    # The state no longer changes, so later checkpoints name this file, and only the savepoint reads it.
    (file,) = wait_for("the state's file", lambda: list(kept.glob("files/*.sst")))
    cluster.wait_for_checkpoint(job)
    if fails:
        file.rename(tmp_path / "away")
    done = cluster.command("jobs", "stop", "--drain", job)
    cluster.wait_for_state(job, "FINISHED")
    assert (done.returncode, f"kept in {kept}" in done.stderr, kept.exists()) == (fails, fails, fails), done.stderr
    if fails:
        (tmp_path / "away").rename(file)
    start(cluster, restoring(kept if fails else done.stdout.strip()) + script)


def test_a_savepoint_that_does_not_fit_is_refused_with_the_reason(cluster, orders):
    job = start(cluster, orders.job())
    wait_for("exact totals", orders.is_settled)
    request = cluster.call("POST", f"/jobs/{job}/savepoints", {"cancel-job": False})["request-id"]
    saved = Path(
        wait_for("it", lambda: cluster.call("GET", f"/jobs/{job}/savepoints/{request}")["operation"])["location"]
    )
    assert cluster.job(job)["state"] == "RUNNING"

    def refusal(script, path=saved):
        done = cluster.command("submit", "--wait", "-e", restoring(path) + script)
        assert done.returncode == 1
        return done.stderr

    assert "ignore-unclaimed-state" in refusal(orders.job().replace("GROUP BY product", "GROUP BY product, amount"))
    assert "there is no savepoint" in refusal(orders.job(), saved.parent)
    file = next(saved.glob("files/*"))
    file.write_bytes(b"?" + file.read_bytes()[1:])
    assert f"{file} is damaged" in refusal(orders.job())
    file.unlink()
    assert f"{file} is missing" in refusal(orders.job())


def test_a_checkpoint_links_the_workers_files_and_a_savepoint_shares_none(cluster, orders):
    job = start(cluster, orders.job())
    wait_for("exact totals", orders.is_settled)
    saved = save(cluster, "savepoint", job)
    working = {file.stat().st_ino for file in cluster.folder.glob("taskmanager-*/state/*/*/db/*.sst")}
    assert working & {file.stat().st_ino for file in cluster.data.glob(f"checkpoints/{job}/files/*.sst")}
    assert {file.stat().st_nlink for file in saved.glob("files/*")} == {1}


def test_a_job_goes_back_to_an_earlier_checkpoint_that_was_retained(cluster, brokers):
    topic = kafka.create_topic(brokers, 1)
    script = f"""SET 'state.checkpoints.num-retained' = '3'; {COUNTING}
        CREATE TABLE counts (k INT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ('connector' = 'upsert-kafka', 'topic' = '{topic}',
        'key.format' = 'csv', 'value.format' = 'json', 'properties.bootstrap.servers' = '{brokers}',
        'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = '{topic}');
        INSERT INTO counts SELECT n / 1000000, COUNT(*) FROM numbers GROUP BY n / 1000000"""

    def counts():
        return [json.loads(message.value())["n"] for message in kafka.read_all(brokers, topic)]

    job = start(cluster, script)
    for _ in range(2):
        cluster.wait_for_checkpoint(job)
    cluster.command("jobs", "cancel", job).check_returncode()
    manifests = sorted(cluster.data.glob(f"checkpoints/{job}/manifest-*"))
    assert len(manifests) == 3
    before = len(counts())
    save(cluster, "stop", start(cluster, restoring(manifests[0]) + script))
    repeated = counts()[before:]
    assert 1 < repeated[0] <= before and repeated == list(range(repeated[0], repeated[0] + len(repeated)))
    gone = cluster.command("submit", "-e", restoring(manifests[0].with_name("manifest-000000000001")) + script)
    assert "there is no checkpoint" in gone.stderr


def test_an_empty_savepoint_path_does_not_start_the_job_afresh():
    done = millrace("run", "--from-savepoint", "", "-e", "SELECT 1")
    assert (done.returncode, done.stdout) == (2, "") and "--from-savepoint: the path is empty" in done.stderr
