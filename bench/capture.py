"""Times postgres-cdc and mysql-cdc: changes for each CPU-second of Millrace. docs/performance.md has the figures."""

import argparse
import sys
import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from devkit.followed_query import FollowedQuery
from devkit.mysql import GTIDS, WITHOUT_SYNC, Mysql, series
from devkit.postgres import Postgres
from devkit.tables import table
from engines import rate

COLUMNS = "id BIGINT, customer INT, total DECIMAL(12, 2), placed TIMESTAMP(6), note VARCHAR(99)"
ROWS_PER_TRANSACTION = 10


def statements(rows: int) -> str:
    """Inserts each row, updates it, and deletes every other, a few in each transaction. The last row is the marker."""
    groups = [(first, first + ROWS_PER_TRANSACTION - 1) for first in range(1, rows, ROWS_PER_TRANSACTION)]
    row = "n, n % 1000, n / 100.0, TIMESTAMP '2026-01-01 12:00:00.123456', md5(CONCAT(n))"
    patterns = [
        f"INSERT INTO orders SELECT {row} FROM numbers WHERE n BETWEEN {{}} AND {{}};",
        "UPDATE orders SET total = total + 1 WHERE id BETWEEN {} AND {};",
        "DELETE FROM orders WHERE id BETWEEN {} AND {} AND id % 2 = 0;",
    ]
    changes = "".join(pattern.format(*group) for pattern in patterns for group in groups)
    return changes + "INSERT INTO orders VALUES (0, 0, 0, TIMESTAMP '2026-01-01 00:00:00', '')"


def cpu_seconds(options: Mapping[str, object], folder: Path, last_id: int) -> float:
    """Of a query that decodes all the columns, and shows only the last row."""
    everything = "customer IS NOT NULL AND total IS NOT NULL AND placed IS NOT NULL AND note IS NOT NULL"
    script = table("orders", COLUMNS + ", PRIMARY KEY (id) NOT ENFORCED", options)
    script += f"SELECT id FROM orders WHERE id = {last_id} AND {everything}"
    with closing(FollowedQuery(script, Path(tempfile.mkstemp(dir=folder)[1]), {})) as query:
        query.wait_for([(last_id,)])
        user, system = Path(f"/proc/{query.server.process.pid}/stat").read_text().split()[13:15]
        return (int(user) + int(system)) / 100


def report(name: str, rows: int, snapshot: Mapping[str, object], log: Mapping[str, object]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        changes = rate(rows * 5 // 2, cpu_seconds({**snapshot, **log}, Path(folder), 0))
        print(
            f"{name}\tlog {changes}\tsnapshot {rate(rows // 2, cpu_seconds(snapshot, Path(folder), rows - 1))}",
            flush=True,
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000, help="each gives two and a half changes")
    rows = parser.parse_args().rows
    tables = f"CREATE TABLE orders ({COLUMNS}, PRIMARY KEY (id)); CREATE TABLE numbers (n int PRIMARY KEY);"
    with closing(Postgres(wal_level="logical", fsync="off")) as postgres:
        postgres.query(
            f"{tables} INSERT INTO numbers SELECT generate_series(1, {rows});"
            "CREATE PUBLICATION dbz_publication FOR TABLE orders;"
            f"SELECT pg_create_logical_replication_slot('flink', 'pgoutput'); {statements(rows)}"
        )
        report("postgres-cdc", rows, postgres.capture_options("orders"), {"scan.startup.mode": "committed-offset"})
    with closing(Mysql(**GTIDS, **WITHOUT_SYNC)) as mysql:
        mysql.query(f"{tables} INSERT INTO numbers SELECT n FROM {series(rows)}; RESET BINARY LOGS AND GTIDS")
        script = statements(rows).split(";")
        for first in range(0, len(script), 1000):
            mysql.query(";".join(script[first : first + 1000]))
        report("mysql-cdc", rows, mysql.capture_options("orders"), {"scan.startup.mode": "earliest-offset"})
    return 0


if __name__ == "__main__":
    sys.exit(main())
