"""Runs the Nexmark queries from Kafka on Millrace and on Apache Flink. docs/performance.md has the method.

time [--flink rocksdb|hashmap]...   events for each CPU-second, side by side
check                               compare the final tables with Flink's, in digests.json
"""

import argparse
import hashlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka.admin import AdminClient

from devkit import kafka
from devkit.changes import Table, final_rows, from_csv
from devkit.flink import Flink
from devkit.paths import MILLRACE

HERE = Path(__file__).resolve().parent
PARTITIONS, WARM_UP_EVENTS, CHECK_EVENTS, FEW_EVENTS = 4, 1_000_000, 300_000, 100
WARM_UP_CPU_SECONDS = 60
JAVA_OPTIONS = ("-XX:+UseParallelGC", "-Xms8g", "-Xmx8g")
FLINK_MEMORY = """
SET 'taskmanager.memory.managed.size' = '2g';
SET 'taskmanager.memory.network.min' = '128m';
SET 'taskmanager.memory.network.max' = '128m';
"""
DISCARDING = "CREATE TABLE discard WITH ('connector' = 'blackhole') AS "
# Ties leave the other columns open.
CHECKED_COLUMNS = {
    "q9": ["id", "price", "bid_time"],
    "q18": ["auction", "bidder", "ts"],
    "q19": ["auction", "price", "place"],
}


@dataclass
class Run:
    output: str
    cpu_seconds: float
    resident_mib: int


def read_queries() -> dict[str, str]:
    return dict(re.findall(r"^-- (q\d+):[^\n]*\n(.*?;)$", (HERE / "queries.sql").read_text(), re.S | re.M))


def topic_with(events: int) -> str:
    """Returns a topic that holds so many events, and fills it if it is new."""
    brokers, topic = os.environ["KAFKA_BROKERS"], f"nexmark-{events}"
    if topic + "-filled" in AdminClient(kafka.client_settings(brokers)).list_topics(timeout=20).topics:
        return topic
    kafka.create_topic(brokers, PARTITIONS, topic)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["g++", "-std=c++20", "-O2", HERE / "generate.cc", "-o", f"{folder}/generate"], check=True)
        for partition in map(str, range(PARTITIONS)):
            generate = [f"{folder}/generate", str(events), str(PARTITIONS), partition]
            options = ["-X", "enable.idempotence=true", "-X", "linger.ms=50"]
            with subprocess.Popen(generate, stdout=subprocess.PIPE) as lines:
                produce = ["kcat", "-P", "-b", brokers, "-t", topic, "-p", partition, *options]
                subprocess.run(produce, stdin=lines.stdout, check=True)
    kafka.create_topic(brokers, 1, topic + "-filled")
    return topic


def script(statement: str, events: int, folder: str) -> str:
    tables = (HERE / "tables.sql").read_text()
    for name, value in {"DIR": folder, "TOPIC": topic_with(events), "BROKERS": os.environ["KAFKA_BROKERS"]}.items():
        tables = tables.replace("${" + name + "}", value)
    return tables + statement


def time_flink(insert: str, events: int, backend: str) -> float:
    """CPU-seconds in a warm JVM, less those of planning and starting the job."""
    statement = f"{FLINK_MEMORY}SET 'state.backend.type' = '{backend}';\n{insert}"
    with closing(Flink(JAVA_OPTIONS, timeout=3600)) as flink:

        def cpu_after(count: int) -> float:
            with tempfile.TemporaryDirectory() as folder:
                flink.run(script(statement, count, folder))
            fields = Path(f"/proc/{flink.process.pid}/stat").read_text().rpartition(")")[2].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

        while (warm := cpu_after(WARM_UP_EVENTS)) < WARM_UP_CPU_SECONDS:
            pass
        measured, overhead = cpu_after(events), cpu_after(FEW_EVENTS)
    return (measured - warm) - (overhead - measured)


def run_millrace(statement: str, events: int, definitions: list[str]) -> Run:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        path = Path(folder, "script.sql")
        path.write_text(script(statement, events, folder))
        command = [str(MILLRACE), "run", "--output", "csv", *(f"-D{each}" for each in definitions), str(path)]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)
        if status:
            raise RuntimeError(f"exit status {os.waitstatus_to_exitcode(status)}")
        output.seek(0)
        return Run(output.read(), usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024)


def digest(name: str, changes: Table) -> str:
    header, *rows = final_rows(changes)
    columns = [header.index(column) for column in CHECKED_COLUMNS.get(name, header)]
    lines = sorted(json.dumps([row[column] for column in columns]) for row in rows)
    return f"{len(lines)} rows, {hashlib.sha256(''.join(lines).encode()).hexdigest()[:16]}"


def time_all(queries: dict[str, str], events: int, backends: list[str], definitions: list[str]) -> None:
    ratios: dict[str, list[float]] = {backend: [] for backend in backends}
    for name, query in queries.items():
        ours = run_millrace(DISCARDING + query, events, definitions)
        line = [name, f"millrace {events / ours.cpu_seconds / 1000:.0f}k/CPU-s in {ours.resident_mib} MiB"]
        for backend in backends:
            theirs = time_flink(DISCARDING + query, events, backend)
            ratios[backend].append(theirs / ours.cpu_seconds)
            line.append(f"flink-{backend} {events / theirs / 1000:.0f}k/CPU-s ({ratios[backend][-1]:.1f}x)")
        print(*line, sep="\t", flush=True)
    for backend, each in ratios.items():
        print(f"flink-{backend}: geometric mean {statistics.geometric_mean(each):.2f}x, least {min(each):.2f}x")


def check_all(queries: dict[str, str], definitions: list[str]) -> int:
    expected, failed = json.loads((HERE / "digests.json").read_text()), 0
    names = [name for name in queries if name in expected]
    for name in names:
        try:
            actual = digest(name, from_csv(run_millrace(queries[name], CHECK_EVENTS, definitions).output))
        except (RuntimeError, ValueError) as error:
            actual = str(error)
        if actual != expected[name]:
            print(f"FAIL {name}: expected {expected[name]}, got {actual}", flush=True)
            failed += 1
    print(f"{len(names) - failed} passed, {failed} failed")
    return 1 if failed else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["time", "check"])
    parser.add_argument("--only", help="query names, separated by commas")
    parser.add_argument("--events", type=int, default=5_000_000)
    parser.add_argument("--flink", action="append", default=[], choices=["rocksdb", "hashmap"])
    parser.add_argument("-D", action="append", default=[], metavar="KEY=VALUE", help="a setting for Millrace")
    options, queries = parser.parse_args(), read_queries()
    if options.only:
        queries = {name: queries[name] for name in options.only.split(",")}
    with kafka.broker():
        if options.action == "check":
            return check_all(queries, options.D)
        time_all(queries, options.events, options.flink, options.D)
    return 0


if __name__ == "__main__":
    sys.exit(main())
