"""The Nexmark queries, and the topics that they read."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import Producer

from devkit.programs import program
from topics import brokers, filled_once

HERE = Path(__file__).resolve().parent
PARTITIONS = 4


def read_queries() -> dict[str, str]:
    return dict(re.findall(r"^-- (q\d+):[^\n]*\n(.*?;)$", (HERE / "queries.sql").read_text(), re.S | re.M))


def produce_lines(topic: str, partition: int) -> list[str]:
    """A command that sends each line of its input as a record."""
    options = ["-X", "enable.idempotence=true", "-X", "linger.ms=50"]
    return [program("readers", "kcat"), "-P", "-b", brokers(), "-t", topic, "-p", str(partition), *options]


def producer() -> Producer:
    return Producer({"bootstrap.servers": brokers(), "enable.idempotence": True})


@contextmanager
def generator() -> Iterator[str]:
    """Builds the program that prints the events."""
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/generate"
        subprocess.run([program("libraries", "g++"), "-std=c++20", "-O2", HERE / "generate.cc", "-o", path], check=True)
        yield path


def send_events(topic: str, events: int, skipped: int = 0) -> None:
    """Sends a stream of so many events, but for its first ones."""
    with generator() as path:
        for partition in range(PARTITIONS):
            generate = [path, str(events), str(PARTITIONS), str(partition)]
            with (
                subprocess.Popen(generate, stdout=subprocess.PIPE) as lines,
                subprocess.Popen(
                    ["tail", "-n", f"+{skipped // PARTITIONS + 1}"], stdin=lines.stdout, stdout=subprocess.PIPE
                ) as rest,
            ):
                subprocess.run(produce_lines(topic, partition), stdin=rest.stdout, check=True)


def topic_with(events: int) -> str:
    return filled_once(f"nexmark-{events}", PARTITIONS, lambda topic: send_events(topic, events))


def tables(topic: str, bounded: bool = True) -> str:
    """The settings and the tables. ${DIR} is left for whoever runs the script."""
    text = (HERE / "tables.sql").read_text().replace("${TOPIC}", topic).replace("${BROKERS}", brokers())
    return text if bounded else text.replace("'scan.bounded.mode' = 'latest-offset',", "")
