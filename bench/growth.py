"""The CPU of each kind of operator for ten times the rows, with ties, hot keys and disorder.

Every query here has an output that grows no faster than its input.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from engines import DISCARDING, run_millrace, set_all

MOST_GROWTH = 15
# The short run is given more rows until it takes so many CPU-seconds, beside which the noise of starting is small.
LEAST_CPU_SECONDS = 0.2
# A query that has used this many times the CPU of its short run is stopped.
MOST_TIMES_THE_CPU = 40

# `n` counts the rows, `shuffled` has as many different numbers out of order, and `hot` is one key that the planner
# cannot see through. The rows of `sorted` come in the order of their time, those of `jittered` up to a second late, and
# those of `backfill` in any order, before the watermark has moved. `updates` and `counts` change each row ten times.
TABLES = """
CREATE TABLE sorted (n BIGINT, shuffled AS n * 611953 % {rows}, hot AS n / {rows} / 2, ts AS TO_TIMESTAMP_LTZ(n, 3),
  WATERMARK FOR ts AS ts) WITH ({numbers});
CREATE TABLE jittered (n BIGINT, hot AS n / {rows} / 2, ts AS TO_TIMESTAMP_LTZ(n - n * 7919 % 1000, 3),
  WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) WITH ({numbers});
CREATE TABLE backfill (n BIGINT, hot AS n / {rows} / 2, ts AS TO_TIMESTAMP_LTZ(n * 611953 % {rows} * 10, 3),
  WATERMARK FOR ts AS ts - INTERVAL '99' DAY) WITH ({numbers});
CREATE VIEW updates AS SELECT shuffled % ({rows} / 10) AS id, hot, MAX(n) AS v
  FROM sorted GROUP BY shuffled % ({rows} / 10), hot;
CREATE VIEW counts AS SELECT shuffled / 10 AS id, COUNT(*) AS c FROM sorted GROUP BY shuffled / 10;
CREATE VIEW latest AS SELECT * FROM sorted QUALIFY ROW_NUMBER() OVER (PARTITION BY hot ORDER BY ts DESC) = 1;
CREATE TABLE keyed (k BIGINT, v BIGINT, PRIMARY KEY (k) NOT ENFORCED) WITH ('connector' = 'blackhole');
"""
NUMBERS = """'connector' = 'datagen', 'rows-per-second' = '1000000000',
  'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{rows}'"""
SETTINGS = {"parallelism.default": "1", "table.local-time-zone": "UTC"}
# Checkpoints put erased rows in the way of later scans. They are so frequent that the short run has some too.
CHECKPOINTS = {"execution.checkpointing.interval": "100 ms", "execution.checkpointing.dir": "file://${DIR}/checkpoints"}
BATCH = {"execution.runtime-mode": "batch"}
MINI_BATCH = {
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "1 s",
    "table.exec.mini-batch.size": "5000",
}


@dataclass
class Case:
    statement: str  # {rows} stands for the number of rows, and {tenth} for a tenth of it.
    rows: int = 100_000  # The fewest of the short run.
    settings: dict[str, str] = field(default_factory=dict)

    def script(self, rows: int) -> str:
        statement = self.statement.format(rows=rows, tenth=rows // 10)
        tables = TABLES.format(rows=rows, numbers=NUMBERS.format(rows=rows))
        return set_all(SETTINGS | self.settings) + tables + DISCARDING * statement.startswith("SELECT") + statement


def top(function: str, order: str, limit: str, table: str = "sorted") -> str:
    return f"SELECT * FROM {table} QUALIFY {function}() OVER (ORDER BY {order}) <= {limit}"


def over(calls: str, window: str, table: str = "sorted") -> str:
    return f"SELECT {calls} FROM {table} WINDOW w AS (PARTITION BY hot {window})"


def windows(calls: str, function: str, sizes: str, table: str = "jittered") -> str:
    source = f"{function}(TABLE {table}, DESCRIPTOR(ts), {sizes})"
    return f"SELECT window_end, {calls} FROM {source} GROUP BY hot, window_start, window_end"


def pattern(measures: str, variables: str, definitions: str) -> str:
    return f"""SELECT * FROM sorted MATCH_RECOGNIZE (PARTITION BY hot ORDER BY ts MEASURES {measures}
        AFTER MATCH SKIP PAST LAST ROW PATTERN ({variables}) DEFINE {definitions})"""


SECOND, MILLISECOND = "INTERVAL '1' SECOND", "INTERVAL '0.001' SECOND(1, 3)"
WINDOWED = "(SELECT * FROM TUMBLE(TABLE sorted, DESCRIPTOR(ts), INTERVAL '1' DAY))"
CASES = {
    "group-by": Case("SELECT shuffled / 2, COUNT(*), MAX(n) FROM sorted GROUP BY shuffled / 2"),
    "distinct-count": Case("SELECT COUNT(DISTINCT shuffled) FROM sorted"),
    "approximate-count": Case("SELECT APPROX_COUNT_DISTINCT(shuffled) AS c FROM sorted", settings=BATCH),
    "percentile": Case("SELECT PERCENTILE(shuffled, 0.5) FROM sorted", 30_000),
    "extremes-of-updates": Case("SELECT MIN(v), MAX(v) FROM updates"),
    "extremes-with-checkpoints": Case("SELECT MIN(v), MAX(v) FROM updates", settings=CHECKPOINTS),
    "ends-of-updates": Case("SELECT FIRST_VALUE(v), LAST_VALUE(v) FROM updates"),
    "ends-of-counts": Case("SELECT FIRST_VALUE(id * c), LAST_VALUE(id * c) FROM counts", 50_000),
    "ends-of-counts-mini-batch": Case("SELECT LAST_VALUE(id * c) FROM counts", 50_000, MINI_BATCH),
    "collect": Case("SELECT COLLECT(shuffled), LISTAGG(CAST(n AS STRING)) FROM sorted", settings=BATCH),
    "top-ten-of-counts": Case("SELECT * FROM counts ORDER BY c DESC LIMIT 10", 50_000),
    "top-ten-of-counts-mini-batch": Case("SELECT * FROM counts ORDER BY c DESC LIMIT 10", 50_000, MINI_BATCH),
    "top-tenth": Case(top("ROW_NUMBER", "shuffled", "{tenth}")),
    "top-of-updates": Case(top("ROW_NUMBER", "v", "10", "updates")),
    "rank-with-ties": Case(top("RANK", "n % 3", "5")),
    "dense-rank-with-ties": Case(top("DENSE_RANK", "n % 3", "2")),
    "rank-of-updates": Case(top("RANK", "hot", "5", "updates"), 50_000),
    "deduplication": Case("SELECT * FROM jittered QUALIFY ROW_NUMBER() OVER (PARTITION BY hot ORDER BY ts DESC) = 1"),
    "window-top-n": Case(
        f"SELECT n FROM {WINDOWED} QUALIFY RANK() OVER (PARTITION BY window_start, window_end ORDER BY n % 3) <= 5"
    ),
    "sort": Case("SELECT n FROM (SELECT * FROM sorted ORDER BY shuffled LIMIT {rows} OFFSET 1)", settings=BATCH),
    "sort-by-time": Case("SELECT n, ts FROM backfill ORDER BY ts"),
    "over-sliding-ends": Case(
        over("FIRST_VALUE(n) OVER w, LAST_VALUE(n) OVER w", "ORDER BY ts ROWS {tenth} PRECEDING")
    ),
    "over-sliding-range": Case(
        over("MAX(n) OVER w, COUNT(DISTINCT n) OVER w", "ORDER BY ts RANGE INTERVAL '1' DAY PRECEDING", "jittered")
    ),
    "over-peers": Case(over("SUM(n) OVER w, RANK() OVER w", "ORDER BY n % 3"), settings=BATCH),
    "over-running-sum": Case(over("SUM(n) OVER w", "ORDER BY n - n * 7919 % 4"), 10_000),
    "over-running-max": Case(over("MAX(n * 7919 % 100) OVER w", "ORDER BY shuffled"), 10_000),
    "over-lag": Case(over("LAG(n) OVER w", "ORDER BY shuffled"), 10_000),
    "over-moving-sum": Case(over("SUM(v) OVER w", "ORDER BY id ROWS 3 PRECEDING", "updates"), 10_000),
    "over-whole-partition": Case("SELECT MIN(v / {rows}) OVER (PARTITION BY hot) FROM updates", 10_000),
    "pattern-aggregate": Case(
        pattern("SUM(B.n) AS total", "A B+ C", "A AS n = 1, B AS n < {rows} AND SUM(B.n) > 0"), 30_000
    ),
    "pattern-long-streak": Case(pattern("COUNT(A.n) AS steps", "A+ B", "A AS n % {tenth} > 0"), 30_000),
    "tumble": Case(windows("COUNT(DISTINCT n), LAST_VALUE(n)", "TUMBLE", "INTERVAL '1' DAY")),
    "hop": Case(windows("SUM(n)", "HOP", f"{SECOND}, INTERVAL '5' SECOND", "backfill")),
    "cumulate": Case(windows("SUM(n)", "CUMULATE", f"{SECOND}, INTERVAL '1' HOUR")),
    "open-sessions": Case(windows("COUNT(*)", "SESSION", MILLISECOND, "backfill PARTITION BY hot")),
    "long-session": Case(windows("COUNT(DISTINCT n)", "SESSION", SECOND, "jittered PARTITION BY hot")),
    "join": Case("SELECT a.n FROM sorted a JOIN (SELECT * FROM jittered WHERE n <= 3) b ON a.hot = b.hot"),
    "outer-join-of-updates": Case("SELECT v FROM updates u LEFT JOIN (SELECT * FROM jittered WHERE n = 1) USING (hot)"),
    "semi-join": Case("SELECT n FROM sorted WHERE hot IN (SELECT hot FROM jittered)"),
    "anti-join-of-updates": Case(
        "SELECT n FROM jittered j WHERE NOT EXISTS (SELECT * FROM updates u WHERE u.v / {rows} / 2 = j.hot)"
    ),
    "interval-join": Case(
        f"""SELECT a.n FROM sorted a LEFT JOIN jittered b
            ON a.hot = b.hot AND b.ts BETWEEN a.ts AND a.ts + {MILLISECOND}"""
    ),
    "window-semi-join": Case(
        f"""SELECT n FROM {WINDOWED} a WHERE EXISTS (SELECT * FROM {WINDOWED} b
            WHERE a.hot = b.hot AND a.window_start = b.window_start AND a.window_end = b.window_end)"""
    ),
    "temporal-join": Case(
        "SELECT j.n, l.n AS m FROM jittered j JOIN latest FOR SYSTEM_TIME AS OF j.ts l ON j.hot = l.hot"
    ),
    "materializer": Case("INSERT INTO keyed SELECT hot, v FROM updates ON CONFLICT DO DEDUPLICATE", 50_000),
    "materializer-with-checkpoints": Case(
        "INSERT INTO keyed SELECT hot, v FROM updates ON CONFLICT DO DEDUPLICATE", 50_000, CHECKPOINTS
    ),
    "first-of-conflicts": Case("INSERT INTO keyed SELECT hot, v FROM updates ON CONFLICT DO NOTHING", 50_000),
    "set-operations": Case("SELECT n % 3 AS k FROM sorted INTERSECT ALL SELECT n % 5 FROM jittered WHERE n < 10"),
    "unnest": Case("SELECT n, x FROM sorted CROSS JOIN UNNEST(ARRAY[n, shuffled, hot]) AS t (x)", 1_000_000),
}


def time_growth(names: Sequence[str] | None, definitions: Sequence[str]) -> int:
    """Prints each case's CPU, less that of starting it. Returns how many have grown faster than they may."""
    too_fast = 0
    for name in names or CASES:
        case = CASES[name]
        start = min(run_millrace(case.script(100), definitions).cpu_seconds for _ in range(2))
        rows = case.rows
        while (few := run_millrace(case.script(rows), definitions).cpu_seconds - start) < LEAST_CPU_SECONDS:
            rows *= 2 if few > LEAST_CPU_SECONDS / 3 else 4
        line = f"{name}\t{rows} rows\t{few:.2f} CPU-s"
        try:
            many = run_millrace(case.script(10 * rows), definitions, most_cpu_seconds=start + MOST_TIMES_THE_CPU * few)
            growth = (many.cpu_seconds - start) / few
            line += f"\tten times the rows {many.cpu_seconds - start:.2f}\t{growth:.1f}x"
        except TimeoutError:
            growth = MOST_TIMES_THE_CPU
            line += f"\tstopped at {MOST_TIMES_THE_CPU}x"
        print(line + "\tTOO MUCH" * (growth > MOST_GROWTH), flush=True)
        too_fast += growth > MOST_GROWTH
    return too_fast
