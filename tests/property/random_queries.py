"""Random queries, each written once for Millrace and once for SQLite.

Every table has the INT columns a, b and c. Every stream has a, b and an event time ts, which SQLite sees as seconds.
"""

from typing import NamedTuple

EPOCH = "TIMESTAMP '2024-01-01 00:00:00'"
JOINS = ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]


class Query(NamedTuple):
    millrace: str
    sqlite: str


def fill(template, *inputs, sqlite=None):
    """Puts the inputs in place of {0} and {1}. `sqlite` is that engine's template, if it differs."""
    return Query(
        template.format(*(f"({query.millrace})" for query in inputs)),
        (sqlite or template).format(*(f"({query.sqlite})" for query in inputs)),
    )


def seconds(count):
    return f"INTERVAL '{count}' SECOND(3)"


def number_of(time):
    return f"TIMESTAMPDIFF(SECOND, {EPOCH}, {time})"


class Generator:
    def __init__(self, random, batch):
        self.random = random
        self.batch = batch

    def pick(self, *choices):
        return self.random.choice(choices)

    def value(self, *tables, columns="abc"):
        x, y = (f"{self.pick(*tables)}.{self.pick(*columns)}" for _ in range(2))
        return self.pick(x, x, x, x, f"({x} + {y}) % 4", f"COALESCE({x}, {y}, 1)", f"NULLIF({x}, 2)")

    def condition(self, left, right, columns="abc"):
        x, y = self.value(left, columns=columns), self.value(right, columns=columns)
        return self.pick(f"{x} = {y}", f"{x} < {y}", f"{x} <> {y}", f"({x} IS NULL OR {y} > 1)", f"{y} >= 1")

    def link(self, left, right, columns="abc"):
        """A condition between two tables, which mostly has a key."""
        key = f"{self.value(left, columns=columns)} {self.pick('=', '=', 'IS NOT DISTINCT FROM')} {right}.a"
        other = self.condition(left, right, columns)
        return self.pick(key, key, f"{key} AND {other}", other)

    def aggregate(self, table, columns="abc"):
        value = self.value(table, columns=columns)
        call = self.pick("COUNT(*)", "COUNT({})", "SUM({})", "MIN({})", "MAX({})", "COUNT(DISTINCT {})")
        only = self.pick("", "", f" FILTER (WHERE {self.condition(table, table, columns)})")
        return f"CAST({call.format(value)}{only} AS INT)"

    def items(self, *tables, columns="abc"):
        return ", ".join(f"{self.value(*tables, columns=columns)} AS {name}" for name in columns)

    def table(self, depth):
        if depth == 0:
            return fill(f"SELECT a, b, c FROM {self.pick('inserts', 'inserts' if self.batch else 'changes')}")
        shape = self.pick(
            self.filter, self.group, self.join, self.set_operation, self.subquery, self.rank, self.rollup,
            self.window_aggregate, self.window_join, self.interval_join, self.temporal_join,
        )  # fmt: skip
        return shape(depth - 1)

    def some_table(self, depth):
        return self.table(self.random.randint(0, depth))

    def filter(self, depth):
        return fill(f"SELECT {self.items('t')} FROM {{0}} t WHERE {self.condition('t', 't')}", self.table(depth))

    def group(self, depth):
        key = self.value("t")
        having = self.pick("", f" HAVING {self.aggregate('t')} > 1")
        calls = f"{self.aggregate('t')} AS b, {self.aggregate('t')} AS c"
        return fill(f"SELECT {key} AS a, {calls} FROM {{0}} t GROUP BY {key}{having}", self.table(depth))

    def rollup(self, depth):
        call = self.aggregate("t")
        return fill(
            f"SELECT a, b, {call} AS c FROM {{0}} t GROUP BY a, ROLLUP (b)",
            self.table(depth),
            sqlite=f"SELECT a, b, {call} AS c FROM {{0}} t GROUP BY a, b"
            f" UNION ALL SELECT a, NULL, {call} FROM {{0}} t GROUP BY a",
        )

    def join(self, depth):
        where = self.pick("", f" WHERE {self.condition('l', 'r')}")
        return fill(
            f"SELECT {self.items('l', 'r')} FROM {{0}} l {self.pick(*JOINS)} {{1}} r ON {self.link('l', 'r')}{where}",
            self.table(depth),
            self.table(0) if depth else self.some_table(depth),
        )

    def set_operation(self, depth):
        name = self.pick("UNION", "UNION ALL", "INTERSECT", "EXCEPT", "INTERSECT ALL", "EXCEPT ALL")
        numbered = "SELECT a, b, c, ROW_NUMBER() OVER (PARTITION BY a, b, c) FROM"
        by_copy = f"SELECT a, b, c FROM ({numbered} {{0}} {name.split()[0]} {numbered} {{1}})"
        return fill(
            f"SELECT * FROM {{0}} {name} SELECT * FROM {{1}}",
            self.table(depth),
            self.some_table(depth),
            sqlite=by_copy if name in ("INTERSECT ALL", "EXCEPT ALL") else None,
        )

    def subquery(self, depth):
        rows = f"FROM {{1}} s WHERE {self.link('t', 's')}"
        maybe_not = self.pick("", "NOT ")
        test = self.pick(
            f"{maybe_not}EXISTS (SELECT 1 {rows})",
            f"{self.value('t')} {maybe_not}IN (SELECT {self.value('s')} {self.pick(rows, 'FROM {1} s')})",
            f"(t.a, t.b) {maybe_not}IN (SELECT s.b, s.c {rows})",
            f"t.c <= (SELECT {self.aggregate('s')} {rows})",
        )
        verdict = f"CASE WHEN {test} THEN 1 WHEN NOT ({test}) THEN 0 END"
        template = self.pick(f"SELECT * FROM {{0}} t WHERE {test}", f"SELECT a, b, {verdict} AS c FROM {{0}} t")
        return fill(template, self.table(depth), self.some_table(depth))

    def rank(self, depth):
        order = self.pick("b NULLS FIRST, c NULLS FIRST", "c DESC NULLS LAST, b NULLS LAST")
        call = f"{self.pick('ROW_NUMBER', 'RANK', 'DENSE_RANK')}() OVER (PARTITION BY a ORDER BY {order})"
        last = self.pick("c", "CAST(place AS INT)")
        return fill(
            f"SELECT a, b, {last} AS c FROM (SELECT *, {call} AS place FROM {{0}} t) u"
            f" WHERE place <= {self.pick(1, 2, 5)}",
            self.table(depth),
        )

    def stream(self, depth):
        if depth == 0 or self.pick(True, False):
            return fill(
                f"SELECT a, b, ts FROM {self.pick('events', 'others')} t WHERE {self.condition('t', 't', 'ab')}"
            )
        if self.pick(True, False):
            return fill("SELECT * FROM {0} UNION ALL SELECT * FROM {1}", self.stream(depth - 1), self.stream(0))
        return self.join_streams(depth - 1, "JOIN", f"l.a, r.b, {self.pick('l', 'r')}.ts")

    def join_streams(self, depth, kind, items):
        low = self.random.randint(-6, 3)
        high = low + self.random.randint(0, 6)
        head = f"SELECT {items} FROM {{0}} l {kind} {{1}} r ON {self.link('l', 'r', 'ab')} AND r.ts BETWEEN"
        return fill(
            f"{head} l.ts + {seconds(low)} AND l.ts + {seconds(high)}",
            self.stream(depth),
            self.stream(0),
            sqlite=f"{head} l.ts + {low} AND l.ts + {high}",
        )

    def interval_join(self, depth):
        return self.join_streams(depth, self.pick(*JOINS), "l.a, r.b, l.b AS c")

    def temporal_join(self, depth):
        if self.batch:
            return self.interval_join(depth)
        head = f"SELECT l.a, l.b, r.b AS c FROM {{0}} l {self.pick('JOIN', 'LEFT JOIN')} versions"
        on = f"r ON l.a = r.a AND {self.condition('l', 'r', 'ab')}"
        return fill(
            f"{head} FOR SYSTEM_TIME AS OF l.ts {on}",
            self.stream(depth),
            sqlite=f"{head} {on} AND r.ts = (SELECT MAX(ts) FROM versions WHERE a = l.a AND ts <= l.ts)",
        )

    def windows(self):
        """The templates of a stream with window_start and window_end."""
        step, offset = self.pick(1, 2, 5), self.pick(0, 0, 1, -3)
        kind = self.pick("TUMBLE", "HOP", "CUMULATE", "SESSION")
        if kind == "SESSION":
            order = "PARTITION BY a ORDER BY ts"
            opens = f"SELECT *, COALESCE(ts - LAG(ts) OVER ({order}) > {step}, 0) AS opens FROM {{0}}"
            numbered = f"SELECT *, SUM(opens) OVER ({order}) AS session FROM ({opens})"
            return (
                f"SESSION({{0}} PARTITION BY a, DESCRIPTOR(ts), {seconds(step)})",
                f"(SELECT *, MIN(ts) OVER w AS window_start, MAX(ts) OVER w + {step} AS window_end"
                f" FROM ({numbered}) WINDOW w AS (PARTITION BY a, session))",
            )
        size = {"TUMBLE": step, "HOP": self.pick(3, 4, 10), "CUMULATE": step * self.pick(1, 3)}[kind]
        lengths = ", ".join(map(seconds, ([] if kind == "TUMBLE" else [step]) + [size, offset]))
        cumulates = kind == "CUMULATE"
        sizes = " UNION ALL ".join(f"SELECT {n} AS size" for n in range(step if cumulates else size, size + 1, step))
        return (
            f"{kind}({{0}}, DESCRIPTOR(ts), {lengths})",
            f"(SELECT s.*, n AS window_start, n + size AS window_end FROM {{0}} s, (SELECT ts AS n FROM numbers), ({sizes})"
            f" WHERE (n - {offset}) % {size if cumulates else step} = 0 AND ts >= n AND ts < n + size)",
        )

    def window_aggregate(self, depth):
        ours, theirs = self.windows()
        key = self.pick("a", "a", "b", None)
        calls = f"{self.aggregate('t', 'ab')} + 50 * COALESCE({self.aggregate('t', 'ab')}, 0)"
        tail = f"t GROUP BY window_start, window_end{f', {key}' if key else ''}"
        return fill(
            f"SELECT {key or 0} AS a, {number_of('window_start')} * 1000 + {number_of('window_end')} AS b,"
            f" {calls} AS c FROM {ours} {tail}",
            self.stream(depth),
            sqlite=f"SELECT {key or 0} AS a, window_start * 1000 + window_end AS b, {calls} AS c FROM {theirs} {tail}",
        )

    def window_join(self, depth):
        on = f"l.window_start = r.window_start AND l.window_end = r.window_end AND {self.link('l', 'r', 'ab')}"
        template = self.pick(
            f"SELECT l.a, r.b, l.b AS c FROM LEFT_SIDE l {self.pick(*JOINS)} RIGHT_SIDE r ON {on}",
            f"SELECT a, b, a AS c FROM LEFT_SIDE l WHERE {self.pick('', 'NOT')}"
            f" EXISTS (SELECT 1 FROM RIGHT_SIDE r WHERE {on})",
        )
        ours, theirs = (
            template.replace("LEFT_SIDE", side).replace("RIGHT_SIDE", side.replace("{0}", "{1}"))
            for side in self.windows()
        )
        return fill(ours, self.stream(depth), self.stream(0), sqlite=theirs)
