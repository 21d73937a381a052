"""Random queries over random inserts, updates and deletes end in the table that SQLite gives for the final input."""

import json
import os
from random import Random

import pytest
from oracle import millrace_rows, random_settings, sqlite_rows

COLUMNS = ["id", "k", "v", "w"]
SEEDS = int(os.environ.get("MILLRACE_SEEDS", 75))


def random_history(random):
    """Returns Debezium events, and the rows that they leave."""
    events, live = [], {}
    for number in range(random.randint(0, 45)):
        key = random.choice(list(live)) if live and random.random() < 0.45 else number
        before = live.pop(key, None)
        if not before or random.random() < 0.6:
            live[key] = (key, *(random.choice([None, *range(-1, limit)]) for limit in (3, 6, 3)))
        rows = {"before": before, "after": live.get(key)}
        event = {side: row and dict(zip(COLUMNS, row, strict=True)) for side, row in rows.items()}
        events.append(json.dumps(event | {"op": "c" if not before else "u" if key in live else "d"}) + "\n")
    return "".join(events), list(live.values())


def random_query(random, depth):
    """SQL that both engines take, with the BIGINT columns k, v and w."""
    if depth == 0:
        return f"SELECT {random.choice(['k, v, w', 'id AS k, v, w', 'w AS k, k AS v, v AS w'])} FROM {random.choice('abc')}"
    pick = random.choice
    left, right = f"({random_query(random, depth - 1)}) AS l", f"({random_query(random, random.randrange(depth))}) AS r"
    key = pick(["l.k = r.k", "l.k = r.k", "l.v = r.k", "l.k = r.k AND l.w = r.w"])
    condition = key + pick(
        ["", "", " AND l.v <= r.v", " AND r.w > 0", " AND l.w <> 1", " AND (l.v > 1 OR r.v IS NULL)"]
    )
    calls = ["COUNT(*)", "COUNT(v)", "SUM(v)", "MIN(v)", "MAX(w)", "COUNT(DISTINCT v)", "SUM(DISTINCT w)"]
    call, other = (pick(calls) + pick(["", "", " FILTER (WHERE w > 0)"]) for _ in range(2))
    rank = pick(["ROW_NUMBER", "ROW_NUMBER", "RANK", "DENSE_RANK"])
    order = f"v {pick(['ASC', 'DESC'])}" + (", w, k" if rank == "ROW_NUMBER" else "")
    ranked = f"(SELECT *, {rank}() OVER ({pick(['PARTITION BY k', ''])} ORDER BY {order}) AS n FROM {left}) AS ranked"
    join = pick(["INNER", "LEFT", "RIGHT", "FULL"])
    return pick(
        [
            f"SELECT k, v + 1 AS v, w FROM {left} WHERE {pick(['v > 1', 'w <> 0', 'k IS NULL OR v < 4'])}",
            f"SELECT {pick(['l.k', 'r.k', 'COALESCE(l.k, r.k)'])} AS k, l.v AS v, r.w AS w FROM {left} {join} JOIN {right} ON {condition}",
            f"SELECT l.k AS k, r.v AS v, l.w AS w FROM {left} {join} JOIN {right} ON {condition}",
            f"SELECT k, v, w FROM {left} WHERE {pick(['', 'NOT '])}EXISTS (SELECT 1 FROM {right} WHERE {condition})",
            f"SELECT k, v, w FROM {left} WHERE v {pick(['', 'NOT '])}IN (SELECT r.v FROM {right} WHERE r.w > 0)",
            f"SELECT k, (SELECT MAX(r.v) FROM {right} WHERE {key}) AS v, w FROM {left}",
            f"SELECT k, {call} AS v, {other} AS w FROM {left} GROUP BY k {pick(['', 'HAVING COUNT(*) > 1'])}",
            f"SELECT k, {call} AS v, w FROM {left} GROUP BY k, w",
            f"SELECT DISTINCT k, v % 2 AS v, w FROM {left}",
            f"SELECT * FROM {left} {pick(['UNION ALL', 'UNION', 'EXCEPT', 'INTERSECT'])} SELECT * FROM {right}",
            f"SELECT k, v, {pick(['w', 'n'])} AS w FROM {ranked} WHERE {pick(['n = 1', 'n <= 3', 'n BETWEEN 2 AND 4'])}",
            f"SELECT k, v, SUM(w) OVER (PARTITION BY k ORDER BY v) AS w FROM {left}",
        ]
    )


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_final_table_is_sqlites(seed, tmp_path):
    random = Random(seed)
    script, tables = random_settings(random, batch_allowed=True), {}
    for name in "abc":
        events, tables[name] = random_history(random)
        form = "debezium-json"
        if "'batch'" in script or random.random() < 0.2:
            form, events = (
                "json",
                "".join(json.dumps(dict(zip(COLUMNS, row, strict=True))) + "\n" for row in tables[name]),
            )
        (tmp_path / name).write_text(events)
        key = ", PRIMARY KEY (id) NOT ENFORCED" if form != "json" and random.random() < 0.5 else ""
        script += f"""CREATE TABLE {name} (id BIGINT, k BIGINT, v BIGINT, w BIGINT{key})
            WITH ('connector' = 'filesystem', 'path' = '{tmp_path / name}', 'format' = '{form}');\n"""
    query = random_query(random, random.randint(1, 3))
    assert millrace_rows(random, script + query, tmp_path) == sqlite_rows(tables, COLUMNS, query), script + query
