"""Source subtasks keep in step by event time, and never wait for one that has nothing to read."""

import pytest

from devkit.tables import file_options, table

SINK = table("sink", "n BIGINT", {"connector": "blackhole"})
# Few rows pass, so that the sources have nothing but each other to wait for.
JOIN = """INSERT INTO sink SELECT fast.n FROM fast JOIN slow
    ON fast.n = slow.n AND slow.ts BETWEEN fast.ts - INTERVAL '1' SECOND AND fast.ts
    WHERE fast.n % 10000 = 0 AND slow.n % 10000 = 0"""
# Under this budget a subtask is at most 5 MiB ahead, and a row of `n` has 9 bytes.
MOST_ROWS_AHEAD = 600_000


@pytest.fixture
def cluster(start_cluster):
    return start_cluster({"millrace.memory.budget": "64 mb"}, workers=2, slots=1)


def numbers(name, millis, *options, rows=10**12, rate=10**9):
    columns = f"n BIGINT, ts AS TO_TIMESTAMP_LTZ({millis}, 3), WATERMARK FOR ts AS ts"
    sequence = {"fields.n.kind": "sequence", "fields.n.start": 1, "fields.n.end": rows}
    return table(name, columns, {"connector": "datagen", "rows-per-second": rate}, sequence, *options)


def rows_read(cluster, job, source):
    return [subtask["write-records"] for subtask in cluster.subtasks(job, f"Scan {source}")]


def wait_for_rows(cluster, job, source, rows):
    cluster.manager.wait_until(f"rows of {source}", lambda: sum(rows_read(cluster, job, source)) >= rows)


def test_the_sources_of_a_join_keep_in_step_through_checkpoints_and_a_drain(cluster):
    script = "SET 'parallelism.default' = '2';" + numbers("fast", "n * 1000") + numbers("slow", "n") + SINK + JOIN
    job = cluster.submit(script)
    wait_for_rows(cluster, job, "slow", 10_000_000)
    cluster.wait_for_checkpoint(job)
    fast = rows_read(cluster, job, "fast")
    assert 0 < max(fast) < MOST_ROWS_AHEAD + sum(rows_read(cluster, job, "slow")) / 1000
    stopped = cluster.command("jobs", "stop", "--drain", job)
    assert stopped.returncode == 0, stopped.stderr


def test_the_subtasks_of_one_source_keep_in_step(cluster):
    job = cluster.submit(f"""SET 'parallelism.default' = '2'; {numbers("t", "IF(n % 2 = 0, n * 1000, n)")} {SINK}
        CREATE VIEW some_rows AS SELECT * FROM t WHERE n % 10001 = 0;
        INSERT INTO sink SELECT COUNT(*) FROM TUMBLE(TABLE some_rows, DESCRIPTOR(ts), INTERVAL '1' MINUTE)
        GROUP BY window_start, window_end""")
    wait_for_rows(cluster, job, "t", 10_000_000)
    slow, fast = rows_read(cluster, job, "t")
    assert fast < 2 * MOST_ROWS_AHEAD + slow / 1000


def test_a_named_group_keeps_unrelated_sources_within_the_drift(cluster):
    aligned = {"scan.watermark.alignment.group": "g", "scan.watermark.alignment.max-drift": "5 s"}
    inserts = "".join(
        f"""INSERT INTO sink SELECT COUNT(*) FROM TUMBLE(TABLE {name}, DESCRIPTOR(ts), INTERVAL '1' SECOND)
        GROUP BY window_start, window_end;"""
        for name in ("fast", "slow")
    )
    tables = numbers("fast", "n", aligned) + numbers("slow", "n", aligned, rate=20_000) + SINK
    job = cluster.submit(f"SET 'parallelism.default' = '1'; {tables} EXECUTE STATEMENT SET BEGIN {inserts} END")
    wait_for_rows(cluster, job, "fast", 30_000)
    (fast,) = rows_read(cluster, job, "fast")
    (slow,) = rows_read(cluster, job, "slow")
    # Beyond the drift come the rest of a batch, and the time between two readings of the counters.
    assert fast - slow < 5000 + 2 * 4096


@pytest.mark.parametrize("slow", ["finished", "empty", "trickling"])
def test_no_source_waits_for_one_that_has_nothing_to_read(cluster, tmp_path, slow):
    (tmp_path / "empty").mkdir()
    columns = "n BIGINT, ts TIMESTAMP_LTZ(3), WATERMARK FOR ts AS ts"
    tables = {
        "finished": numbers("slow", "n", rows=1),
        "empty": table("slow", columns, file_options(tmp_path / "empty"), {"source.monitor-interval": "1 s"}),
        "trickling": numbers("slow", "n", rate=10),
    }
    job = cluster.submit("SET 'parallelism.default' = '2';" + numbers("fast", "n * 1000") + tables[slow] + SINK + JOIN)
    wait_for_rows(cluster, job, "fast", 10 * MOST_ROWS_AHEAD)
