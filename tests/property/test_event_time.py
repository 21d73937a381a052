"""Windows, ranking and interval joins over rows that are out of order, but never late, agree with SQLite."""

import os
from random import Random

import pytest
from oracle import millrace_rows, random_settings, sqlite_rows

COLUMNS = ["s", "k", "v"]  # s is the event time in seconds, and unique within a table.
DISORDER = 6
SEEDS = int(os.environ.get("MILLRACE_SEEDS", 50))
CALLS = ["COUNT(*)", "SUM(v)", "MIN(v)", "MAX(v)", "COUNT(v)"]


def random_rows(random):
    times = random.sample(range(100, 220), random.randint(0, 50))
    times.sort(key=lambda time: time + random.randrange(DISORDER))
    return [(time, random.choice([None, 0, 1, 2]), random.choice([None, *range(5)])) for time in times]


def seconds(count):
    return f"INTERVAL '{count}' SECOND"


def windowed(random, table):
    """The rows of a table with their window's bounds in seconds, `lo` and `hi`: for Millrace, and for SQLite."""
    step, steps, offset = random.choice([2, 5, 10]), random.randint(1, 4), random.randint(0, 1)
    size, shifted = step * steps, f", {seconds(offset)}" if offset else ""
    each = "(" + " UNION ALL ".join(f"SELECT {i} AS i" for i in range(steps)) + ")"
    start, slide = f"s - (s - {offset}) % {size}", f"s - (s - {offset}) % {step} - i * {step}"
    time = f"TABLE {table}, DESCRIPTOR(ts)"
    return random.choice(
        [
            (
                f"TUMBLE({time}, {seconds(size)}{shifted})",
                f"(SELECT *, {start} AS lo, {start} + {size} AS hi FROM {table})",
            ),
            (
                f"HOP({time}, {seconds(step)}, {seconds(size)}{shifted})",
                f"(SELECT *, {slide} AS lo, {slide} + {size} AS hi FROM {table}, {each})",
            ),
            (
                f"CUMULATE({time}, {seconds(step)}, {seconds(size)}{shifted})",
                f"(SELECT *, {start} AS lo, {start} + (i + 1) * {step} AS hi FROM {table}, {each} WHERE s < hi)",
            ),
        ]
    )


def bound(column):
    return f"TIMESTAMPDIFF(SECOND, TIMESTAMP '1970-01-01 00:00:00', {column})"


BOUNDS = f"{bound('window_start')}, {bound('window_end')}"


def window_aggregate(random):
    ours, theirs = windowed(random, "a")
    calls = ", ".join(random.sample([*CALLS, "COUNT(DISTINCT v)"], 2))
    return (
        f"SELECT {BOUNDS}, k, {calls} FROM TABLE({ours}) GROUP BY window_start, window_end, k",
        f"SELECT lo, hi, k, {calls} FROM {theirs} GROUP BY lo, hi, k",
    )


def session_aggregate(random):
    gap, call = random.randint(2, 12), random.choice([*CALLS, "COUNT(DISTINCT v)"])
    opens = f"SELECT *, COALESCE(s - LAG(s) OVER (PARTITION BY k ORDER BY s) > {gap}, 1) AS opens FROM a"
    sessions = f"SELECT *, SUM(opens) OVER (PARTITION BY k ORDER BY s) AS session FROM ({opens})"
    ours = f"SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), {seconds(gap)})"
    return (
        f"SELECT {BOUNDS}, k, {call} FROM TABLE({ours}) GROUP BY window_start, window_end, k",
        f"SELECT MIN(s), MAX(s) + {gap}, k, {call} FROM ({sessions}) GROUP BY k, session",
    )


def window_top_n(random):
    (ours, theirs), limit = windowed(random, "a"), random.randint(1, 3)
    query = "SELECT {}, s, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY {} ORDER BY v DESC, s) AS n FROM {}) WHERE n <= {}"
    return query.format(BOUNDS, "window_start, window_end", f"TABLE({ours})", limit), query.format(
        "lo, hi", "lo, hi", theirs, limit
    )


def deduplication(random):
    query = (
        "SELECT k, s, v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k, v ORDER BY {} {}) AS n FROM a) WHERE n = 1"
    )
    direction = random.choice(["ASC", "DESC"])
    return query.format("ts", direction), query.format("s", direction)


def over(random):
    reach, calls = random.randint(0, 9), random.sample([*CALLS, "LAG(v, 2)", "LEAD(v)", "ROW_NUMBER()"], 2)
    frames = [
        ("", ""),
        (f"ROWS {reach} PRECEDING",) * 2,
        (f"RANGE {seconds(reach)} PRECEDING", f"RANGE {reach} PRECEDING"),
    ]
    ours, theirs = random.choice(frames)
    query = f"SELECT s, {calls[0]} OVER w, {calls[1]} OVER w FROM a WINDOW w AS (PARTITION BY k ORDER BY "
    return f"{query}ts {ours})", f"{query}s {theirs})"


def interval_join(random):
    kind, before, after = random.choice(["INNER", "LEFT", "RIGHT", "FULL"]), random.randint(0, 9), random.randint(0, 9)
    query = f"SELECT a.s, b.s, a.v FROM a {kind} JOIN b ON a.k = b.k {random.choice(['', 'AND a.v <= b.v'])} AND "
    return (
        f"{query}a.ts BETWEEN b.ts - {seconds(before)} AND b.ts + {seconds(after)}",
        f"{query}a.s BETWEEN b.s - {before} AND b.s + {after}",
    )


KINDS = [window_aggregate, window_aggregate, session_aggregate, window_top_n, deduplication, over, interval_join]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_final_table_is_sqlites(seed, tmp_path):
    random = Random(seed)
    script, tables = random_settings(random) + "SET 'table.local-time-zone' = 'UTC';\n", {}
    for name in "ab":
        tables[name] = random_rows(random)
        lines = (",".join("" if value is None else str(value) for value in row) + "\n" for row in tables[name])
        (tmp_path / name).write_text("".join(lines))
        script += f"""CREATE TABLE {name} (s INT, k INT, v INT, ts AS CAST(TO_TIMESTAMP_LTZ(s, 0) AS TIMESTAMP(3)),
            WATERMARK FOR ts AS ts - {seconds(DISORDER)})
            WITH ('connector' = 'filesystem', 'path' = '{tmp_path / name}', 'format' = 'csv');\n"""
    ours, theirs = KINDS[seed % len(KINDS)](random)
    assert millrace_rows(random, script + ours, tmp_path) == sqlite_rows(tables, COLUMNS, theirs), script + ours
