"""The benchmarks' broker and its topics."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from confluent_kafka.admin import AdminClient

from devkit import kafka


def brokers() -> str:
    return os.environ["KAFKA_BROKERS"]


def filled_once(topic: str, partitions: int, fill: Callable[[str], None]) -> str:
    """A broker that outlives the benchmark keeps its topics for the next run."""
    if topic + "-filled" not in AdminClient(kafka.client_settings(brokers())).list_topics(timeout=20).topics:
        fill(kafka.create_topic(brokers(), partitions, topic))
        kafka.create_topic(brokers(), 1, topic + "-filled")
    return topic


@contextmanager
def passing_topic(partitions: int) -> Iterator[str]:
    topic = kafka.create_topic(brokers(), partitions)
    try:
        yield topic
    finally:
        admin = AdminClient(kafka.client_settings(brokers()))
        admin.delete_topics([topic])[topic].result()
