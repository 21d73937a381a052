"""A window whose groups are merged by an external sort gives what it gives when they are merged in memory."""

import pytest

from devkit.cluster import millrace
from devkit.tables import table

EVENTS = table(
    "t",
    """n BIGINT, k AS IF(n % 3 = 0, 0, n % 5000), v AS LPAD(CAST(n * 7919 % 9001 AS STRING), 40, '0'),
    ts AS TO_TIMESTAMP_LTZ(n, 3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND""",
    {"connector": "datagen", "rows-per-second": 10**9},
    {"fields.n.kind": "sequence", "fields.n.start": 1, "fields.n.end": 40_000},
)
CALLS = """COUNT(*), SUM(n), MAX(v), COUNT(DISTINCT v), COUNT(DISTINCT v) FILTER (WHERE n % 2 = 0), SUM(DISTINCT n % 97),
    FIRST_VALUE(n), LAST_VALUE(v), MD5(LISTAGG(v))"""
LAST_ROWS = """CREATE VIEW last_rows AS SELECT * FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY n % 30000 ORDER BY ts DESC) AS place FROM t) WHERE place = 1;"""


def by_window(window):
    return f"SELECT k, window_start, window_end, {CALLS} FROM {window} GROUP BY k, window_start, window_end"


QUERIES = {
    "tumble": by_window("TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '20' SECOND)"),
    "hop": by_window("HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '20' SECOND)"),
    "cumulate": by_window("CUMULATE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '30' SECOND)"),
    "session": by_window("SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), INTERVAL '6' SECOND)"),
    "retractions": f"""{LAST_ROWS} SELECT k, COUNT(*), MAX(v), MIN(n), COUNT(DISTINCT v) FROM last_rows
        GROUP BY k, TUMBLE(ts, INTERVAL '1' MINUTE)""",
    "firing": f"""SET 'table.exec.emit.early-fire.enabled' = 'true'; SET 'table.exec.emit.early-fire.delay' = '1000 d';
        SELECT k, {CALLS} FROM t GROUP BY k, TUMBLE(ts, INTERVAL '1' MINUTE)""",
}


@pytest.mark.parametrize("window", QUERIES)
def test_the_result_does_not_depend_on_the_budget(window):
    def result(budget):
        settings = [f"-Dmillrace.memory.budget={budget}", "-Dpipeline.max-parallelism=1", "-Dparallelism.default=1"]
        done = millrace("run", "-o", "csv", *settings, "-e", EVENTS + QUERIES[window])
        assert done.returncode == 0, done.stderr
        return sorted(done.stdout.splitlines())

    in_memory = result("4 gb")
    assert len(in_memory) > 5000
    assert result("8 mb") == in_memory
