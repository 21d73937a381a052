"""One step of a task may be very long. It can be cancelled, and a checkpoint waits for it."""

import time
from pathlib import Path

from devkit.processes import wait_for
from devkit.tables import failure, table

SINK = table("sink", "n BIGINT", {"connector": "blackhole"})


def numbers(name, rows):
    columns = "n BIGINT, ts AS TO_TIMESTAMP_LTZ(n, 3), WATERMARK FOR ts AS ts - INTERVAL '1' DAY"
    sequence = {"fields.n.kind": "sequence", "fields.n.start": 1, "fields.n.end": rows}
    return table(name, columns, {"connector": "datagen", "rows-per-second": 10**9}, sequence)


def cancel(cluster, job):
    """A job shows as cancelled in the end even if a task is stuck, so this waits for the tasks' threads too."""

    def has_tasks():
        threads = Path(f"/proc/{cluster.workers[0].process.pid}/task").iterdir()
        try:
            return any((thread / "comm").read_text().endswith("task\n") for thread in threads)
        except (FileNotFoundError, ProcessLookupError):  # A thread has just ended.
            return True

    assert has_tasks()
    cluster.call("PATCH", f"/jobs/{job}")
    wait_for("the tasks to end", lambda: not has_tasks())
    cluster.wait_for_state(job, "CANCELED")


def test_a_burst_of_timers_outlasts_the_checkpoint_timeout_and_is_then_cancelled(start_cluster):
    cluster = start_cluster({"execution.checkpointing.timeout": "1 s"}, workers=1)
    # At the end of the input, each of the keys closes 864,000 windows.
    job = cluster.submit(f"""SET 'parallelism.default' = '1'; {numbers("t", 5000)} {SINK} INSERT INTO sink
        SELECT COUNT(*) FROM HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '10' DAY)
        GROUP BY n, window_start, window_end""")
    wait_for("the burst", lambda: cluster.subtasks(job, "WindowAggregate")[0]["write-records"] > 0)
    began = time.monotonic()
    wait_for("two timeouts to pass", lambda: time.monotonic() > began + 2.5)
    assert cluster.job(job)["millrace"]["failures"] == []
    cancel(cluster, job)


def test_a_join_that_emits_nothing_is_cancelled(start_cluster):
    cluster = start_cluster(workers=1)
    job = cluster.submit(f"""SET 'parallelism.default' = '1'; {numbers("a", 10**6)} {numbers("b", 10**6)} {SINK}
        INSERT INTO sink SELECT a.n FROM a JOIN b ON SHA512(REPEAT(CAST(a.n + b.n AS STRING), 5000)) = ''""")
    wait_for("rows on both sides", lambda: all(cluster.subtasks(job, f"Scan {t}")[0]["write-records"] for t in "ab"))
    cancel(cluster, job)


def test_a_window_that_multiplies_rows_past_the_limit_is_refused():
    for window, length in [("HOP", "SLIDE"), ("CUMULATE", "STEP")]:
        query = f"SELECT * FROM {window}(TABLE t, DESCRIPTOR(ts), INTERVAL '0.001' SECOND, INTERVAL '30' DAY)"
        message = failure(numbers("t", 1) + query)
        assert f"{window} would put a row into 2592000000 windows, and the limit is 1000000" in message
        assert f"make its {length} longer" in message
