"""A running job moves to other slots: for another parallelism, or away from a task manager that is stopping."""

import re

from devkit.changes import net_changes
from devkit.cluster import millrace
from devkit.orders import Orders
from devkit.paths import ROOT
from devkit.processes import wait_for

COUNTING = """SET 'parallelism.default' = '2'; SET 'execution.checkpointing.interval' = '1 h';
    CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '200', 'scan.parallelism' = '1',
      'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '1000000');
    CREATE TABLE shown WITH ('connector' = 'print') AS SELECT n, COUNT(*) AS times FROM numbers GROUP BY n;"""


def rescale(cluster, job, parallelism):
    done = cluster.command("jobs", "rescale", job, "--parallelism", str(parallelism))
    assert done.returncode == 0, done.stderr


def printed(cluster):
    return "".join(worker.output() for worker in cluster.workers)


def test_output_stays_exactly_once_up_and_down_and_the_parallelism_is_stored(cluster, brokers):
    orders = Orders(brokers, [f"product-{number}" for number in range(200)])
    job = cluster.submit(orders.job(exactly_once=True))
    cluster.wait_for_state(job, "RUNNING")
    for parallelism in (4, 3, 1, 2):
        orders.send(2_000)
        rescale(cluster, job, parallelism)
        assert len(cluster.subtasks(job, "orders")) == len(cluster.subtasks(job, "totals")) == parallelism
    assert cluster.job(job)["millrace"]["failures"] == []
    cluster.manager.kill()
    cluster.restart_manager()
    orders.send(2_000)
    wait_for("exact totals", orders.is_settled)
    assert orders.has_each_update_once() and len(cluster.subtasks(job, "totals")) == 2


def test_every_kind_of_operator_state_moves(start_cluster, tmp_path):
    def rows_read_by_attempt():
        return sum(each["write-records"] for each in cluster.job(job)["vertices"][0]["millrace"]["subtasks"])

    cluster = start_cluster(workers=1, slots=4)
    (folder := tmp_path / "events").mkdir()
    script = (ROOT / "tests/stored/every_operator.sql").read_text().replace("default' = '2'", "default' = '1'")
    files = f"'filesystem', 'path' = '{folder}', 'format' = 'csv', 'source.monitor-interval' = '50 ms', 'scan.parallelism' = '1'"
    job = cluster.submit(re.sub(r"'datagen'[^)]*", files, script))
    for first, parallelism in [(1, 1), (51, 4), (101, 3), (151, 1)]:
        rescale(cluster, job, parallelism)
        (tmp_path / "next").write_text("".join(f"{n}\n" for n in range(first, first + 50)))
        (tmp_path / "next").rename(folder / str(first))
        wait_for("its rows", lambda: rows_read_by_attempt() == 50)
    cluster.command("jobs", "stop", "--drain", job).check_returncode()
    whole = millrace("run", "-e", script.replace("second' = '100'", "second' = '100000'")).stdout
    assert net_changes(printed(cluster)) == net_changes(whole) != {}


def test_a_parallelism_that_cannot_be_had_is_refused_and_the_job_runs_on(cluster):
    job = cluster.submit("SET 'pipeline.max-parallelism' = '8';" + COUNTING)
    cluster.wait_for_state(job, "RUNNING")
    for parallelism, status, reason in [(9, 1, "8 key groups"), (5, 1, "5 slots, and can have 4"), (0, 2, "range")]:
        done = cluster.command("jobs", "rescale", job, "-p", str(parallelism))
        assert done.returncode == status and reason in done.stderr
    rescale(cluster, job, 2)
    assert cluster.job(job)["millrace"]["attempt"] == 1


def test_a_job_that_has_lost_its_slots_can_be_scaled_down_to_fit(start_cluster):
    cluster = start_cluster(slots=1)
    job = cluster.submit(COUNTING)
    cluster.wait_for_state(job, "RUNNING")
    cluster.workers[0].kill()
    cluster.wait_for_state(job, "RESTARTING")
    rescale(cluster, job, 1)
    assert cluster.job(job)["state"] == "RUNNING"


def test_a_worker_hands_over_on_sigterm_and_nothing_is_done_twice(cluster):
    def shown():
        return sorted(map(int, re.findall(r"\+I\[(\d+), 1\]", printed(cluster))))

    job = cluster.submit(COUNTING)
    wait_for("some rows", shown)
    assert cluster.workers[0].terminate() == 0
    before = len(shown())
    wait_for("more rows", lambda: len(shown()) > before + 20)
    assert cluster.job(job)["millrace"]["failures"] == []
    cluster.command("jobs", "stop", job)
    assert shown() == list(range(1, len(shown()) + 1))
