"""Every kind of operator, and input that expands, stays within the memory budget and a fifth, under a hard cap.

With FULL_SIZE, each operator has state of five times the budget. Otherwise a few have a little more than the cap.
"""

import gzip
import json

import pytest

from devkit.memory import FULL_SIZE, refusal_within, result_within
from devkit.tables import file_options, table

BUDGET_MIB = 64
WIDTH = 16_384
STATE_MIB = 5 * BUDGET_MIB if FULL_SIZE else 80
ROWS = STATE_MIB * 2**20 // WIDTH
HALF = ROWS // 2
BATCH = "SET 'execution.runtime-mode' = 'batch';"
MINI_BATCH = """SET 'table.exec.mini-batch.enabled' = 'true'; SET 'table.exec.mini-batch.size' = '100000';
    SET 'table.exec.mini-batch.allow-latency' = '1 h';"""


def events(name, rows, width=WIDTH, millis="n * 10"):
    """The even rows share the key 0. The watermark lags by a day, and so jumps over all rows when the input ends."""
    columns = f"""n BIGINT, k AS IF(n % 2 = 0, 0, n), pad AS REPEAT(LPAD(CAST(n AS STRING), 8, '0'), {width // 8}),
        ts AS TO_TIMESTAMP_LTZ({millis}, 3), WATERMARK FOR ts AS ts - INTERVAL '1' DAY"""
    sequence = {"fields.n.kind": "sequence", "fields.n.start": 1, "fields.n.end": rows}
    return table(name, columns, {"connector": "datagen", "rows-per-second": 10**9}, sequence)


def totals(query):
    """The number of the query's rows, and the length of their `pad` in all."""
    return f"SELECT COUNT(*), SUM(CAST(CHAR_LENGTH(pad) AS BIGINT)) FROM ({query})"


def by_window(window, keys, pad="MAX(pad)"):
    return f"SELECT {pad} AS pad FROM {window} GROUP BY {keys} window_start, window_end"


def ranked(source, partition, order, limit):
    return f"""SELECT n, pad FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY {partition} ORDER BY {order}) AS place
        FROM {source}) WHERE place <= {limit}"""


TUMBLE = "TUMBLE(TABLE wide, DESCRIPTOR(ts), INTERVAL '1' HOUR)"
HOP = "HOP(TABLE wide, DESCRIPTOR(ts), INTERVAL '1' HOUR, INTERVAL '2' HOUR)"
CUMULATE = "CUMULATE(TABLE wide, DESCRIPTOR(ts), INTERVAL '1' HOUR, INTERVAL '2' HOUR)"
ONE_KEY_GROUP = "SET 'pipeline.max-parallelism' = '1';"
VERSIONS = """CREATE VIEW versions AS SELECT k, pad, ts FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS place FROM wide) WHERE place = 1;"""
UPSERTS = """CREATE VIEW latest AS SELECT n, k, pad FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY n ORDER BY ts DESC) AS place FROM wide) WHERE place = 1;"""

# The statements before the query, the query, and how many wide rows it gives. `few` has the keys 1 and 0.
OPERATORS = {
    "aggregate": ("", "SELECT MAX(pad) AS pad FROM wide GROUP BY n", ROWS),
    "mini-batch aggregate": (MINI_BATCH, "SELECT MAX(pad) AS pad FROM wide GROUP BY n", ROWS),
    "batch aggregate": (BATCH, "SELECT MAX(pad) AS pad FROM wide GROUP BY n", ROWS),
    "distinct aggregate": (
        BATCH,
        f"SELECT REPEAT('x', CAST(COUNT(DISTINCT pad) * {WIDTH} / {HALF} AS INT)) AS pad FROM wide GROUP BY k = 0",
        2,
    ),
    "join": ("", "SELECT wide.pad FROM wide JOIN few ON wide.k = few.k", HALF + 1),
    "outer join": (BATCH, "SELECT wide.pad FROM wide LEFT JOIN few ON wide.k = few.k", ROWS),
    "join of updates": (UPSERTS, "SELECT latest.pad FROM latest JOIN few ON latest.k = few.k", HALF + 1),
    "interval join": (
        "",
        """SELECT wide.pad FROM wide LEFT JOIN few
        ON wide.k = few.k AND few.ts BETWEEN wide.ts - INTERVAL '1' SECOND AND wide.ts""",
        ROWS,
    ),
    "window join": (
        "",
        f"""SELECT l.pad FROM (SELECT * FROM {TUMBLE}) l LEFT JOIN (SELECT * FROM {TUMBLE.replace("wide", "few")}) r
        ON l.k = r.k AND l.window_start = r.window_start AND l.window_end = r.window_end""",
        ROWS,
    ),
    "temporal join": (
        VERSIONS,
        "SELECT v.pad FROM narrow JOIN versions FOR SYSTEM_TIME AS OF narrow.ts v ON narrow.k = v.k",
        ROWS,
    ),
    "tumble": ("", by_window(TUMBLE, "n,"), ROWS),
    "tumble in one key group": (ONE_KEY_GROUP, by_window(TUMBLE, "n,"), ROWS),
    "hop": ("", by_window(HOP, "k,"), 2 * (HALF + 1)),
    "cumulate": ("", by_window(CUMULATE, "n,"), 2 * ROWS),
    "distinct values of one window": (
        "",
        by_window(TUMBLE, "", f"REPEAT('x', CAST(COUNT(DISTINCT pad) * {WIDTH} / {ROWS} AS INT))"),
        1,
    ),
    "sessions": (
        "",
        by_window("SESSION(TABLE wide PARTITION BY k, DESCRIPTOR(ts), INTERVAL '0.005' SECOND)", "k,"),
        ROWS,
    ),
    "early firing": (
        "SET 'table.exec.emit.early-fire.enabled' = 'true'; SET 'table.exec.emit.early-fire.delay' = '1 h';",
        "SELECT MAX(pad) AS pad FROM wide GROUP BY n, TUMBLE(ts, INTERVAL '1' HOUR)",
        ROWS,
    ),
    "top-n": ("", ranked("wide", "n", "k", 2), ROWS),
    "window top-n": ("", ranked(TUMBLE, "n, window_start, window_end", "k", 2), ROWS),
    "over": (
        "",
        "SELECT MAX(pad) OVER (PARTITION BY k ORDER BY ts ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) AS pad FROM wide",
        ROWS,
    ),
    "over with ties": (
        events("tied", ROWS, millis="0"),
        "SELECT MAX(pad) OVER (PARTITION BY n ORDER BY ts) AS pad FROM tied",
        ROWS,
    ),
    "lead": ("", "SELECT LEAD(pad, 1, pad) OVER (PARTITION BY n ORDER BY ts) AS pad FROM wide", ROWS),
    "over in no time order": ("", "SELECT LAG(pad, 1, pad) OVER (PARTITION BY k ORDER BY n) AS pad FROM wide", ROWS),
    "pattern": (
        "",
        """SELECT pad FROM wide MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES A.pad AS pad
        AFTER MATCH SKIP PAST LAST ROW PATTERN (A B) WITHIN INTERVAL '1' HOUR DEFINE B AS B.n > A.n)""",
        HALF // 2,
    ),
    "sort": (BATCH, f"SELECT pad FROM wide ORDER BY k, n DESC LIMIT {ROWS} OFFSET 1", ROWS - 1),
}
# One for each way in which state is kept and read back.
SOME_OPERATORS = [
    "aggregate",
    "distinct aggregate",
    "join",
    "interval join",
    "temporal join",
    "tumble in one key group",
    "sessions",
    "window top-n",
    "over with ties",
    "sort",
]


@pytest.mark.parametrize("operator", OPERATORS if FULL_SIZE else SOME_OPERATORS)
def test_state_that_is_larger_than_the_budget(operator):
    before, query, rows = OPERATORS[operator]
    tables = events("wide", ROWS) + events("narrow", ROWS, width=8) + events("few", 2, width=8)
    assert result_within(BUDGET_MIB, tables + before + totals(query)) == [rows, rows * WIDTH]


@pytest.mark.parametrize(
    "query",
    [
        by_window("SESSION(TABLE many PARTITION BY n, DESCRIPTOR(ts), INTERVAL '1' MINUTE)", "n,"),
        """SELECT many.pad FROM many LEFT JOIN few
        ON many.n = few.n AND few.ts BETWEEN many.ts - INTERVAL '1' SECOND AND many.ts""",
    ],
    ids=["sessions", "interval join"],
)
def test_many_timers_fire_at_once(query):
    rows, budget_mib = (600_000, 128) if FULL_SIZE else (30_000, 32)
    script = MINI_BATCH + events("many", rows, width=8) + events("few", 2, width=8) + totals(query)
    assert result_within(budget_mib, script) == [rows, rows * 8]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT pad FROM one CROSS JOIN UNNEST(numbers) AS u (number)",
        "SELECT one.pad FROM one JOIN many ON one.k = many.n * 0",
        "SELECT one.pad FROM many JOIN one ON one.k = many.n * 0 AND one.pad <> many.pad",
        "SELECT pad FROM HOP(TABLE one, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '5000' SECOND(4))",
        "SELECT REPEAT(pad, 75000) AS pad FROM many",
    ],
    ids=["unnest", "join", "join with a condition", "hop", "calc"],
)
def test_600_kb_are_repeated_5000_times(tmp_path, query):
    message = {"k": 0, "pad": "x" * 600_000, "numbers": list(range(5000)), "ts": "2024-05-01 10:00:00"}
    (tmp_path / "one").write_text(json.dumps(message))
    columns = "k BIGINT, pad STRING, numbers ARRAY<INT>, ts TIMESTAMP(3), WATERMARK FOR ts AS ts"
    tables = table("one", columns, file_options(tmp_path / "one")) + events("many", 5000, width=8)
    assert result_within(128, tables + totals(query)) == [5000, 5000 * 600_000]


def hundred_columns(path):
    names = [f"c{i}" for i in range(100)]
    columns = ", ".join(f"{name} BIGINT" for name in names)
    query = f"SELECT COUNT(*), COUNT(COALESCE({', '.join(names)})) FROM t"
    return BATCH + table("t", columns, file_options(path)) + query


def test_an_array_whose_rows_would_not_fit_is_refused(tmp_path):
    (tmp_path / "array").write_text("{}\n[" + "{}," * (8_000_000 // 3) + "{}]")
    message = refusal_within(256, hundred_columns(tmp_path / "array"))
    assert "line 2: the rows of the record take more than 32 MiB" in message
    assert "millrace.memory.budget" in message


def test_many_small_arrays_are_decoded_a_few_at_a_time(tmp_path):
    (tmp_path / "arrays").write_text(("[" + "{}," * 99 + '{"c7":1}]\n') * 4000)
    assert result_within(BUDGET_MIB, hundred_columns(tmp_path / "arrays")) == [400_000, 4000]


def test_a_compressed_line_of_a_gigabyte_is_refused(tmp_path):
    (tmp_path / "line.gz").write_bytes(gzip.compress(b"x" * 2**20) * 1024)
    script = table("t", "line STRING", file_options(tmp_path / "line.gz", "raw")) + "SELECT CHAR_LENGTH(line) FROM t"
    assert "line 1: the record is longer than 16 MiB" in refusal_within(256, script)
