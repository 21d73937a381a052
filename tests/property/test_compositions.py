"""Queries that nest correlated subqueries, set operations, windows and joins in time agree with SQLite."""

import os
from datetime import datetime, timedelta
from random import Random

import pytest
from oracle import millrace_rows, random_settings, sqlite_rows, write_records
from random_queries import Generator

COLUMNS = ["a", "b", "c", "ts"]
SEEDS = int(os.environ.get("MILLRACE_SEEDS", 75))
DISORDER = 3  # Seconds. The watermark waits one more, so that no row is late.
SCHEMA = "a INT, b INT, c INT, ts TIMESTAMP(3)"
STREAM = f"{SCHEMA}, WATERMARK FOR ts AS ts - INTERVAL '{DISORDER + 1}' SECOND"


def random_rows(random):
    rows, now = [], 0
    for _ in range(30):
        now += random.choice([0, 0, 1, 1, 2, 7])
        rows.append((*(random.choice([None, 0, 1, 1, 2, 3]) for _ in "abc"), now - random.randint(0, DISORDER)))
    return rows


def record(row):
    return row and dict(zip(COLUMNS, [*row[:3], str(datetime(2024, 1, 1) + timedelta(seconds=row[3]))], strict=True))


def random_changes(random):
    """Returns Debezium events, and the rows that they leave."""
    events, live = [], []
    for row in random_rows(random):
        op = random.choice("cccud") if live else "c"
        before = live.pop(random.randrange(len(live))) if op != "c" else None
        live += [row] if op != "d" else []
        events.append({"op": op, "before": record(before), "after": record(row) if op != "d" else None})
    return events, live


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_final_table_is_sqlites(seed, tmp_path):
    random = Random(seed)
    script = random_settings(random, batch_allowed=True)
    tables = {name: random_rows(random) for name in ("inserts", "events", "others")}
    tables["versions"] = list({(row[0], row[3]): row for row in random_rows(random) if row[0] is not None}.values())
    events, tables["changes"] = random_changes(random)
    for name, rows in tables.items():
        form, records = ("debezium-json", events) if name == "changes" else ("json", map(record, rows))
        write_records(tmp_path / name, records)
        schema = {"changes": SCHEMA, "versions": f"{STREAM}, PRIMARY KEY (a) NOT ENFORCED"}.get(name, STREAM)
        script += f"""CREATE TABLE {name} ({schema})
            WITH ('connector' = 'filesystem', 'path' = '{tmp_path / name}', 'format' = '{form}');\n"""
    tables["numbers"] = [(None, None, None, second) for second in range(-30, 250)]
    query = Generator(random, batch="'batch'" in script).table(random.choice([1, 2, 2, 3]))
    script += query.millrace
    assert millrace_rows(random, script, tmp_path) == sqlite_rows(tables, COLUMNS, query.sqlite), script
