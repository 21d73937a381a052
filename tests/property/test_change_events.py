"""Random queries over change events as they really come end in the table that SQLite gives for the database's rows."""

import json
import os
from random import Random

import pytest
from oracle import millrace_rows, random_settings, sqlite_rows
from test_changelogs import COLUMNS, random_query

SEEDS = int(os.environ.get("MILLRACE_SEEDS", 40))
FILES = 3


def random_event(random, live, is_tidy, has_placeholders):
    """Changes `live`, which holds the image of each key, and returns the event and the key that it writes."""
    key, luck = random.randrange(8), random.random()
    before = live.get(key)
    if not is_tidy and luck < 0.03:
        live.clear()
        return {"op": "t"}, None
    if not is_tidy and before and luck < 0.15:
        return {"op": random.choice("cr"), "after": before}, key
    if luck < 0.35 and (before or not is_tidy):
        live.pop(key, None)
        return {"op": "d", "before": before if is_tidy else {"id": key}}, None
    after = live[key] = {"id": key} | {name: random.choice([None, *range(-1, 4)]) for name in "kv"}
    if before and has_placeholders and luck > 0.8:
        live[key] = after | {"v": before["v"]}
        after = after | {"v": "__debezium_unavailable_value"}
    return {"op": "u" if before else "c", "before": before if is_tidy or luck < 0.5 else None, "after": after}, key


def random_table(random, name, folder, applies_events):
    """Returns the DDL and the rows. The column w is metadata: the number of the file with the row's last event."""
    has_key = random.random() < 0.75
    is_tidy = not (has_key and applies_events)
    has_placeholders = not is_tidy and random.random() < 0.3
    live, last_file = {}, {}
    folder.mkdir()
    for number in range(FILES):
        events = [random_event(random, live, is_tidy, has_placeholders) for _ in range(random.randint(1, 15))]
        last_file |= {key: number for _, key in events}
        (folder / str(number)).write_text("".join(json.dumps(event) + "\n" for event, _ in events))
    ddl = f"""CREATE TABLE {name}_events (id BIGINT, k BIGINT, v {"STRING" if has_placeholders else "BIGINT"},
        w BIGINT METADATA FROM 'file.name' {", PRIMARY KEY (id) NOT ENFORCED" if has_key else ""})
        WITH ('connector' = 'filesystem', 'path' = '{folder}', 'format' = 'debezium-json');
        CREATE VIEW {name} AS SELECT id, k, CAST(v AS BIGINT) AS v, w FROM {name}_events;\n"""
    return ddl, [(key, row["k"], row["v"], last_file[key]) for key, row in live.items()]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_final_table_is_the_databases(seed, tmp_path):
    random = Random(seed)
    script, tables = random_settings(random), {}
    applies_events = random.random() < 0.8
    if not applies_events:
        script += "SET 'table.exec.source.cdc-events-duplicate' = 'false';\n"
    for name in "abc":
        ddl, tables[name] = random_table(random, name, tmp_path / name, applies_events)
        script += ddl
    query = random_query(random, random.randint(1, 3))
    if random.random() < 0.25:
        join = random.choice(["INNER", "LEFT", "RIGHT", "FULL"])
        query = f"SELECT a.k, b.v, b.w FROM a {join} JOIN b ON a.{random.choice(['id', 'k'])} = b.id"
    # Where no operator matches them, retractions may reach the result with the metadata of their own events.
    query = f"SELECT k, v, w, COUNT(*) AS n FROM ({query}) AS result_rows GROUP BY k, v, w"
    assert millrace_rows(random, script + query, tmp_path) == sqlite_rows(tables, COLUMNS, query), script + query
