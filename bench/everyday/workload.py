"""The everyday jobs, and the topics that they read."""

import multiprocessing
import random
import re
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import Producer

from everyday.events import TOPICS, Message
from feeder import Stream
from topics import brokers, filled_once, passing_topic

HERE = Path(__file__).resolve().parent
PARTITIONS = 6
JAVA_LINGER_MS = 5


@dataclass
class Job:
    name: str
    inputs: list[str]
    statements: str

    @property
    def query(self) -> str:
        """The statements, with the rows shown and not written."""
        return self.statements.replace("INSERT INTO output\n", "")

    def input_size(self, events: int) -> int:
        """The messages in all its topics when the main one has so many."""
        return sum(int(events * TOPICS[name][1]) for name in self.inputs)


def read_jobs() -> dict[str, Job]:
    found = re.findall(r"^-- (\w+): ([\w ]+)\n(.*?)(?=^-- |\Z)", (HERE / "jobs.sql").read_text(), re.S | re.M)
    return {name: Job(name, inputs.split(), statements) for name, inputs, statements in found}


def messages_of(name: str, events: int) -> Iterator[Message]:
    generate, share, _ = TOPICS[name]
    return generate(random.Random(name), int(events * share))


def producer_of(name: str, linger_ms: int) -> Producer:
    """It has the Java client's batch size and partitioner."""
    return Producer(
        {
            "bootstrap.servers": brokers(),
            "enable.idempotence": True,
            "compression.type": TOPICS[name][2],
            "batch.size": 16384,
            "linger.ms": linger_ms,
            "partitioner": "murmur2_random",
        }
    )


def send_all(topic: str, name: str, events: int) -> None:
    producer = producer_of(name, linger_ms=500)
    for number, (key, value) in enumerate(messages_of(name, events)):
        producer.produce(topic, value, key)
        if number % 50_000 == 0:
            producer.flush()
    producer.flush()


def topic_with(name: str, events: int) -> str:
    # A child's peak memory starts from its parent's, so this process must stay small.
    def fill(topic: str) -> None:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as helper:
            helper.submit(send_all, topic, name, events).result()

    return filled_once(f"everyday-{name}-{events}", PARTITIONS, fill)


def backlog_of(job: Job, events: int) -> dict[str, str]:
    return {name: topic_with(name, events) for name in job.inputs}


@contextmanager
def live_topics(job: Job) -> Iterator[tuple[dict[str, str], str]]:
    """Empty topics for its tables, and one for its output."""
    with ExitStack() as stack:
        output, *inputs = (stack.enter_context(passing_topic(PARTITIONS)) for _ in range(1 + len(job.inputs)))
        yield dict(zip(job.inputs, inputs, strict=True)), output


def streams_of(topics: Mapping[str, str], events_per_second: int, seconds: int) -> list[Stream]:
    """The rate is that of all the topics together."""
    main_rate = events_per_second / sum(TOPICS[name][1] for name in topics)
    events = int(main_rate * seconds)
    return [
        Stream(topic, producer_of(name, JAVA_LINGER_MS), messages_of(name, events), main_rate * TOPICS[name][1])
        for name, topic in topics.items()
    ]


def script(statements: str, inputs: Mapping[str, str], output: str, bounded: bool = True) -> str:
    """`inputs` are the topics of the tables that are read. ${DIR} is left for whoever runs the script."""
    servers = f"'properties.bootstrap.servers' = '{brokers()}'"
    source = f"{servers}, 'properties.group.id' = 'everyday', 'scan.startup.mode' = 'earliest-offset'"
    if bounded:
        source += ", 'scan.bounded.mode' = 'latest-offset'"
    sink = f"'topic' = '{output}', {servers}, 'properties.compression.type' = 'lz4'"
    text = re.sub(
        r"\$\{FROM:(\w+)}",
        lambda found: f"'connector' = 'kafka', 'topic' = '{inputs.get(found[1], 'unread')}', {source}",
        (HERE / "tables.sql").read_text() + statements,
    )
    text = text.replace("${APPEND}", f"'connector' = 'kafka', {sink}, 'format' = 'json'")
    return text.replace(
        "${UPSERT}", f"'connector' = 'upsert-kafka', {sink}, 'key.format' = 'json', 'value.format' = 'json'"
    )
