"""Times the sinks. docs/performance.md has the figures.

kafka [--flink]   Nexmark's bids from Kafka to Kafka, exactly once: events for each CPU-second
parquet [--flink] the same bids from Kafka to Parquet files
iceberg [--flink] the same bids from Kafka to an Iceberg table in a folder
postgres          rows a second from a CSV file into PostgreSQL, beside psql's \\copy of the same file
"""

import argparse
import random
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from devkit import kafka, tables
from devkit.postgres import Postgres
from engines import flink_settings, median_run, rate, run_millrace, time_flink
from nexmark import workload
from topics import brokers, passing_topic

ROUNDS = 3


def time_copy(options: Mapping[str, object], events: int, with_flink: bool, flink_extras: Sequence[str] = ()) -> None:
    """Of the bids, to a table with these options."""
    columns = "auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP(3), extra STRING"
    statement = tables.table("copied", columns, options)
    statement += "INSERT INTO copied SELECT auction, bidder, price, ts, extra FROM bids;"

    def script(count: int, settings: str = "") -> str:
        return workload.tables(workload.topic_with(count)) + settings + statement

    ours = median_run([run_millrace(script(events)) for _ in range(ROUNDS)])
    print(f"millrace {rate(events, ours.cpu_seconds)} in {ours.resident_mib} MiB", flush=True)
    if with_flink:
        theirs = time_flink(lambda count: script(count, flink_settings("rocksdb")), events, extras=flink_extras)
        print(f"flink {rate(events, theirs)} ({theirs / ours.cpu_seconds:.1f}x)")


def time_kafka(events: int, with_flink: bool) -> None:
    with passing_topic(4) as topic:
        options = {
            "sink.delivery-guarantee": "exactly-once",
            "sink.transactional-id-prefix": topic,
            "properties.transaction.timeout.ms": 60_000,
        }
        time_copy({**tables.topic_options(brokers(), topic), **options}, events, with_flink)


def time_parquet(events: int, with_flink: bool) -> None:
    time_copy(tables.file_options(Path("${DIR}/copied"), "parquet"), events, with_flink, ["flink-columnar"])


def time_iceberg(events: int, with_flink: bool) -> None:
    options = {
        "connector": "iceberg",
        "catalog-name": "lake",
        "catalog-type": "hadoop",
        "warehouse": "file://${DIR}/lake",
    }
    time_copy(options, events, with_flink, ["flink-iceberg"])


def time_postgres(rows: int, postgres: Postgres, file: Path) -> None:
    generator = random.Random(1)
    with file.open("w") as lines:
        for number in range(rows):
            price, extra = generator.randrange(10**6) / 100, generator.randbytes(20).hex()
            lines.write(
                f"{number},{generator.randrange(10**4)},{price},2026-01-01 00:00:{number % 60:02}.125,{extra}\n"
            )
    columns = "id BIGINT, bidder INT, price DECIMAL(10, 2), ts TIMESTAMP(3), extra VARCHAR(100)"
    source = tables.table("given", columns, tables.file_options(file, "csv"))

    def insert(key: str) -> None:
        tables.changes(source + tables.table("t", columns + key, postgres.options("t")) + "INSERT INTO t TABLE given;")

    def kilorows(key: str, load: Callable[[], object], prefill: bool = False) -> float:
        postgres.query(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({columns}{key}); CHECKPOINT")
        if prefill:
            load()
        start = time.monotonic()
        load()
        seconds = time.monotonic() - start
        if postgres.query("SELECT count(*) FROM t") != [[str(rows)]]:
            raise RuntimeError("the table does not hold every row once")
        return rows / seconds / 1000

    key = ", PRIMARY KEY (id)"
    for _ in range(ROUNDS):
        copy = kilorows("", lambda: postgres.query(f"\\copy t FROM '{file}' CSV"))
        append = kilorows("", lambda: insert(""))
        new, known = (kilorows(key, lambda: insert(key + " NOT ENFORCED"), prefill) for prefill in (False, True))
        print(
            f"\\copy {copy:.0f}k/s\tappend {append:.0f}k/s ({append / copy:.2f}x)"
            f"\tupsert of new keys {new:.0f}k/s\tof known keys {known:.0f}k/s",
            flush=True,
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sink", choices=["kafka", "parquet", "iceberg", "postgres"])
    parser.add_argument("--events", type=int, default=5_000_000, help="for all but postgres")
    parser.add_argument("--rows", type=int, default=1_000_000, help="for postgres")
    parser.add_argument("--flink", action="store_true")
    options = parser.parse_args()
    if options.sink == "postgres":
        with closing(Postgres()) as postgres, tempfile.TemporaryDirectory() as folder:
            time_postgres(options.rows, postgres, Path(folder, "rows.csv"))
    else:
        with kafka.broker():
            {"kafka": time_kafka, "parquet": time_parquet, "iceberg": time_iceberg}[options.sink](
                options.events, options.flink
            )
    return 0


if __name__ == "__main__":
    sys.exit(main())
