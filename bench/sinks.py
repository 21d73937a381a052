"""Times the sinks. docs/performance.md has the figures.

kafka [--flink]   Nexmark's bids from Kafka to Kafka, exactly once: events for each CPU-second
postgres          rows a second from a CSV file into PostgreSQL, beside psql's \\copy of the same file
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from confluent_kafka.admin import AdminClient

from devkit import kafka, tables
from devkit.postgres import Postgres
from engines import flink_settings, run_millrace, time_flink
from nexmark import workload

ROUNDS = 3


def time_kafka(events: int, with_flink: bool) -> None:
    brokers = os.environ["KAFKA_BROKERS"]
    topic = kafka.create_topic(brokers, 4)
    options = {
        "sink.delivery-guarantee": "exactly-once",
        "sink.transactional-id-prefix": topic,
        "properties.transaction.timeout.ms": 60_000,
    }
    columns = "auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP(3), extra STRING"
    statement = tables.table("copied", columns, tables.topic_options(brokers, topic), options)
    statement += "INSERT INTO copied SELECT auction, bidder, price, ts, extra FROM bids;"

    def script(count: int, settings: str = "") -> str:
        return workload.tables(workload.topic_with(count)) + settings + statement

    try:
        ours = run_millrace(script(events))
        print(f"millrace {events / ours.cpu_seconds / 1000:.0f}k/CPU-s in {ours.resident_mib} MiB", flush=True)
        if with_flink:
            theirs = time_flink(lambda count: script(count, flink_settings("rocksdb")), events)
            print(f"flink {events / theirs / 1000:.0f}k/CPU-s ({theirs / ours.cpu_seconds:.1f}x)")
    finally:
        admin = AdminClient(kafka.client_settings(brokers))
        admin.delete_topics([topic])[topic].result()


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

    def rate(key: str, load: Callable[[], object], prefill: bool = False) -> float:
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
        copy = rate("", lambda: postgres.query(f"\\copy t FROM '{file}' CSV"))
        append = rate("", lambda: insert(""))
        new, known = (rate(key, lambda: insert(key + " NOT ENFORCED"), prefill) for prefill in (False, True))
        print(
            f"\\copy {copy:.0f}k/s\tappend {append:.0f}k/s ({append / copy:.2f}x)"
            f"\tupsert of new keys {new:.0f}k/s\tof known keys {known:.0f}k/s",
            flush=True,
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sink", choices=["kafka", "postgres"])
    parser.add_argument("--events", type=int, default=5_000_000, help="for kafka")
    parser.add_argument("--rows", type=int, default=1_000_000, help="for postgres")
    parser.add_argument("--flink", action="store_true")
    options = parser.parse_args()
    if options.sink == "kafka":
        with kafka.broker():
            time_kafka(options.events, options.flink)
    else:
        with closing(Postgres()) as postgres, tempfile.TemporaryDirectory() as folder:
            time_postgres(options.rows, postgres, Path(folder, "rows.csv"))
    return 0


if __name__ == "__main__":
    sys.exit(main())
