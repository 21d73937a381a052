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


def test_the_sources_of_a_join_keep_in_step_through_checkpoints_a_rescale_and_a_drain(cluster):
    script = "SET 'parallelism.default' = '2';" + numbers("fast", "n * 1000") + numbers("slow", "n") + SINK + JOIN
    job = cluster.submit(script)
    wait_for_rows(cluster, job, "slow", 2_000_000)
    cluster.wait_for_checkpoint(job)
    fast = rows_read(cluster, job, "fast")
    assert 0 < max(fast) < MOST_ROWS_AHEAD + sum(rows_read(cluster, job, "slow")) / 1000

    rescaled = cluster.command("jobs", "rescale", job, "--parallelism", "1")
    assert rescaled.returncode == 0, rescaled.stderr
    cluster.wait_for_attempt(job, 2)
    wait_for_rows(cluster, job, "slow", 2_000_000)
    assert sum(rows_read(cluster, job, "fast")) < 2 * MOST_ROWS_AHEAD
    stopped = cluster.command("jobs", "stop", "--drain", job)
    assert stopped.returncode == 0, stopped.stderr


def test_the_subtasks_of_one_source_keep_in_step(cluster):
    job = cluster.submit(f"""SET 'parallelism.default' = '2'; {numbers("t", "IF(n % 2 = 0, n * 1000, n)")} {SINK}
        CREATE VIEW some_rows AS SELECT * FROM t WHERE n % 10001 = 0;
        INSERT INTO sink SELECT COUNT(*) FROM TUMBLE(TABLE some_rows, DESCRIPTOR(ts), INTERVAL '1' MINUTE)
        GROUP BY window_start, window_end""")
    wait_for_rows(cluster, job, "t", 4_000_000)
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


def test_no_source_waits_for_one_that_is_finished_or_empty_or_trickles(cluster, tmp_path):
    (tmp_path / "empty").mkdir()
    columns = "n BIGINT, ts TIMESTAMP_LTZ(3), WATERMARK FOR ts AS ts"
    job = cluster.submit(f"""SET 'parallelism.default' = '2'; {numbers("fast", "n * 1000")}
        {numbers("finished", "n", rows=1)} {numbers("trickling", "n", rate=10)}
        {table("unwritten", columns, file_options(tmp_path / "empty"), {"source.monitor-interval": "1 s"})}
        CREATE VIEW slow AS SELECT * FROM finished UNION ALL SELECT * FROM trickling UNION ALL SELECT * FROM unwritten;
        {SINK} {JOIN}""")
    wait_for_rows(cluster, job, "fast", 4 * MOST_ROWS_AHEAD)
