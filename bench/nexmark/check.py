"""Compares each query's final table with Flink's, in digests.json."""

import hashlib
import json
from collections.abc import Sequence

from devkit.changes import Table, final_rows, from_csv
from engines import run_millrace
from nexmark.workload import HERE, tables, topic_with

EVENTS = 300_000
# Ties leave the other columns open.
CHECKED_COLUMNS = {
    "q9": ["id", "price", "bid_time"],
    "q18": ["auction", "bidder", "ts"],
    "q19": ["auction", "price", "place"],
}


def digest(name: str, changes: Table) -> str:
    header, *rows = final_rows(changes)
    columns = [header.index(column) for column in CHECKED_COLUMNS.get(name, header)]
    lines = sorted(json.dumps([row[column] for column in columns]) for row in rows)
    return f"{len(lines)} rows, {hashlib.sha256(''.join(lines).encode()).hexdigest()[:16]}"


def check_all(queries: dict[str, str], definitions: Sequence[str]) -> int:
    expected, failed = json.loads((HERE / "digests.json").read_text()), 0
    names = [name for name in queries if name in expected]
    for name in names:
        try:
            actual = digest(
                name, from_csv(run_millrace(tables(topic_with(EVENTS)) + queries[name], definitions).output)
            )
        except (RuntimeError, ValueError) as error:
            actual = str(error)
        if actual != expected[name]:
            print(f"FAIL {name}: expected {expected[name]}, got {actual}", flush=True)
            failed += 1
    print(f"{len(names) - failed} passed, {failed} failed")
    return 1 if failed else 0
