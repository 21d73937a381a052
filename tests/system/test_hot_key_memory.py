"""What one key holds spills, or is refused, within the memory budget and a fifth."""

import pytest

from devkit.memory import FULL_SIZE, refusal_within, result_within
from devkit.tables import table

BUDGET_MIB = 64
WIDTH = 4000
ROWS = 2 * BUDGET_MIB * 2**20 // WIDTH
BATCH = "SET 'execution.runtime-mode' = 'batch';"


def events(rows=ROWS, width=WIDTH):
    """Each `pad` is different. The last row comes a year after the others."""
    columns = f"""n BIGINT, pad AS REPEAT(LPAD(CAST(n AS STRING), 8, '0'), {width // 8}),
        ts AS TO_TIMESTAMP_LTZ(n + n / {rows} * 31536000000, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND"""
    sequence = {"fields.n.kind": "sequence", "fields.n.start": 1, "fields.n.end": rows}
    return table("t", columns, {"connector": "datagen", "rows-per-second": 10**9}, sequence)


def number(pad):
    return f"CAST(SUBSTRING({pad}, {WIDTH - 7}) AS BIGINT)"


# A setting, a query with the one column `x`, and the sum of that.
QUERIES = {
    "frame": (
        "",
        f"SELECT {number(f'FIRST_VALUE(pad) OVER (ORDER BY ts ROWS {ROWS - 2} PRECEDING)')} AS x FROM t",
        ROWS + 1,
    ),
    "frame that empties at once": (
        "",
        f"SELECT {number('MIN(pad) OVER w')} AS x FROM t WINDOW w AS (ORDER BY ts RANGE INTERVAL '1' DAY PRECEDING)",
        2 * ROWS - 1,
    ),
    "frame that fills at once": (BATCH, "SELECT COUNT(DISTINCT pad) OVER (PARTITION BY n / n) AS x FROM t", ROWS**2),
    "frame without a time order": (
        "",
        f"SELECT {number('pad')} * MAX(n / {ROWS}) OVER (PARTITION BY n / n) AS x FROM t",
        ROWS * (ROWS + 1) // 2,
    ),
    "leaders that go at once": (
        "",
        f"SELECT {number('pad')} AS x FROM (SELECT * FROM t QUALIFY RANK() OVER (ORDER BY n / {ROWS} DESC) = 1)",
        ROWS,
    ),
    "match": (
        "",
        f"""SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts MEASURES COUNT(B.pad) AS x
            PATTERN (A B+ C) DEFINE A AS n = 1, B AS n < {ROWS} AND B.pad <> A.pad)""",
        ROWS - 2,
    ),
}
QUICKER_QUERIES = ["frame", "frame without a time order", "leaders that go at once", "match"]


@pytest.mark.parametrize("name", QUERIES if FULL_SIZE else QUICKER_QUERIES)
def test_a_value_of_twice_the_budget_spills(name):
    setting, query, total = QUERIES[name]
    assert result_within(BUDGET_MIB, f"{setting} {events()} SELECT SUM(x) FROM ({query})") == [total]


def test_each_row_of_a_streaming_listagg_and_collect_gets_its_result():
    query = "SELECT CHAR_LENGTH(LISTAGG(pad, '')), CARDINALITY(COLLECT(pad)) FROM t"
    assert result_within(BUDGET_MIB, events(rows=800, width=400) + query) == [800 * 400, 800]


def test_the_limit_on_a_result_counts_only_its_own_bytes():
    query = "SELECT CHAR_LENGTH(LISTAGG(CAST(n % 10 AS STRING))) FROM t"
    assert result_within(BUDGET_MIB, BATCH + events(rows=10**6) + query) == [2 * 10**6 - 1]


def test_a_result_that_cannot_fit_is_refused():
    query = """SELECT CHAR_LENGTH(LISTAGG(pad)) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY)
        GROUP BY window_start, window_end"""
    message = refusal_within(BUDGET_MIB, events() + query)
    assert "LISTAGG" in message and "has passed 4 MiB" in message


def test_a_windows_percentile_that_cannot_fit_is_refused():
    query = """SELECT PERCENTILE(n, 0.5) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY)
        GROUP BY window_start, window_end"""
    message = refusal_within(BUDGET_MIB, events(rows=10**7) + query)
    assert "PERCENTILE" in message and "have passed 8 MiB" in message
