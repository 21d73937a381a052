"""Compares the final table of random queries over random changes with what SQLite gives for the final input.

Set PROPERTY_SEEDS to run more of them.
"""

import json
import os
import sqlite3
import subprocess
from collections import Counter
from datetime import datetime, timedelta
from random import Random

import pytest
from random_queries import Generator

from devkit.changes import final_rows, from_csv
from devkit.paths import BUILD, MILLRACE

DISORDER = 3  # Seconds. The watermark waits one more, so that no row is late.
STREAM = f"a INT, b INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '{DISORDER + 1}' SECOND"


def cell(random):
    return random.choice([None, 0, 1, 1, 2, 3])


def random_changes(random):
    """Debezium records, and the rows that they leave."""
    records, live = [], []
    for _ in range(40):
        op = random.choice("cccud") if live else "c"
        before = live.pop(random.randrange(len(live))) if op != "c" else None
        after = {name: cell(random) for name in "abc"} if op != "d" else None
        live += [after] if after else []
        records.append({"op": op, "before": before, "after": after})
    return records, live


def random_stream(random):
    rows, now = [], 0
    for _ in range(30):
        now += random.choice([0, 0, 1, 1, 2, 7])
        rows.append({"a": cell(random), "b": cell(random), "ts": now - random.randint(0, DISORDER)})
    return rows


class Tables:
    """The same tables, as files with their DDL and in SQLite."""

    def __init__(self, random, folder):
        self.folder, self.ddl, self.database = folder, [], sqlite3.connect(":memory:")
        self.add("inserts", "a INT, b INT, c INT", random_changes(random)[1])
        records, live = random_changes(random)
        self.add("changes", "a INT, b INT, c INT", live, records)
        self.add("events", STREAM, random_stream(random))
        self.add("others", STREAM, random_stream(random))
        versions = {(row["a"], row["ts"]): row for row in random_stream(random) if row["a"] is not None}
        self.add("versions", f"{STREAM}, PRIMARY KEY (a) NOT ENFORCED", list(versions.values()))
        self.database.execute("CREATE TABLE numbers (n)")
        self.database.executemany("INSERT INTO numbers VALUES (?)", [(n,) for n in range(-30, 250)])

    def add(self, name, columns, rows, changes=None):
        def dated(row):
            return {**row, "ts": str(datetime(2024, 1, 1) + timedelta(seconds=row["ts"]))} if "ts" in row else row

        path = self.folder / f"{name}.json"
        path.write_text("".join(json.dumps(dated(record)) + "\n" for record in changes or rows))
        options = f"'path' = '{path}', 'format' = '{'debezium-json' if changes else 'json'}'"
        self.ddl.append(f"CREATE TABLE {name} ({columns}) WITH ('connector' = 'filesystem', {options});")
        self.database.execute(f"CREATE TABLE {name} (a, b, {'ts' if 'ts' in columns else 'c'})")
        self.database.executemany(f"INSERT INTO {name} VALUES (?, ?, ?)", [tuple(row.values()) for row in rows])


def random_settings(random, batch):
    settings = {"parallelism.default": random.choice([1, 2, 3]), "table.local-time-zone": "UTC"}
    if batch:
        settings["execution.runtime-mode"] = "batch"
    elif random.random() < 0.4:
        settings["table.exec.mini-batch.enabled"] = "true"
        settings["table.exec.mini-batch.size"] = random.choice([2, 7, 1000])
        settings["table.exec.mini-batch.allow-latency"] = "1 s"
    return [f"SET '{key}' = '{value}';" for key, value in settings.items()]


@pytest.mark.parametrize("seed", range(int(os.environ.get("PROPERTY_SEEDS", 150))))
def test_final_table_matches_sqlite(seed, tmp_path):
    random = Random(seed)
    batch = random.random() < 0.2
    tables = Tables(random, tmp_path)
    query = Generator(random, batch).table(random.choice([1, 2, 2, 3]))
    script = tmp_path / "script.sql"
    script.write_text("\n".join([*random_settings(random, batch), *tables.ddl, query.millrace]))
    command = [BUILD / "restore_drill"] if random.random() < 0.3 else [MILLRACE, "run", "--output", "csv"]

    done = subprocess.run([*command, script], capture_output=True, text=True, timeout=120)

    assert done.returncode == 0 and "late" not in done.stderr, f"{done.stderr}\n{script}"
    actual = [tuple(value and int(value) for value in row) for row in final_rows(from_csv(done.stdout))[1:]]
    assert Counter(actual) == Counter(tables.database.execute(query.sqlite)), f"{query.millrace}\n{script}"
