"""A client that sends a job rows, and sees how long its output pauses."""

import json
import random
import threading
import time
from collections.abc import Callable
from itertools import pairwise

from confluent_kafka import Producer

from devkit import kafka
from devkit.processes import wait_for

TEXT_BYTES = 200
BYTES_PER_KEY = TEXT_BYTES + 30
TIMEOUT = 900


def filling_table(keys: int) -> str:
    """A row of random text for each key."""
    return f"""
CREATE TABLE filling (k BIGINT, text STRING) WITH ('connector' = 'datagen', 'rows-per-second' = '400000',
  'fields.k.kind' = 'sequence', 'fields.k.start' = '1', 'fields.k.end' = '{keys}',
  'fields.text.length' = '{TEXT_BYTES}');"""


class Probe:
    """Sends a ping every 50 ms, and notes when answers can be read."""

    def __init__(self, brokers: str, keys: int) -> None:
        self.brokers, self.keys = brokers, keys
        self.pings, self.answers = kafka.create_topic(brokers, 4), kafka.create_topic(brokers, 1)
        self.arrivals: list[tuple[float, float]] = []  # When an answer came, and when its ping was sent.
        self.is_over = threading.Event()
        self.thread = threading.Thread(target=self._run)
        self.thread.start()

    def close(self) -> None:
        self.is_over.set()
        self.thread.join()

    def tables(self) -> str:
        cluster = f"'properties.bootstrap.servers' = '{self.brokers}'"
        return f"""
CREATE TABLE pings (k BIGINT, sent DOUBLE, text STRING) WITH ('connector' = 'kafka', 'topic' = '{self.pings}',
  {cluster}, 'format' = 'json', 'scan.startup.mode' = 'earliest-offset');
CREATE TABLE answers (k BIGINT PRIMARY KEY NOT ENFORCED, sent DOUBLE, text STRING) WITH (
  'connector' = 'upsert-kafka', 'topic' = '{self.answers}', {cluster}, 'key.format' = 'json', 'value.format' = 'json',
  'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = '{self.answers}');"""

    def _run(self) -> None:
        producer, reader = Producer(kafka.client_settings(self.brokers)), kafka.TopicReader(self.brokers, self.answers)
        while not self.is_over.is_set():
            ping = {"k": random.randint(1, self.keys), "sent": time.time()}
            producer.produce(self.pings, json.dumps(ping).encode())
            values = [message.value() for message in reader.poll()]
            reader.messages.clear()
            self.arrivals += [(time.time(), json.loads(value)["sent"]) for value in values if value]

    def await_answer(self) -> None:
        """To a ping that is sent from now on."""
        now = time.time()
        wait_for("an answer", lambda: self.arrivals and self.arrivals[-1][1] > now, TIMEOUT)

    def pause_around(self, action: Callable[[], object]) -> float:
        """The longest time between two answers. Without any fault that is the checkpoint interval."""
        self.await_answer()
        first = len(self.arrivals) - 1
        action()
        self.await_answer()
        self.await_answer()
        return max(later[0] - earlier[0] for earlier, later in pairwise(self.arrivals[first:]))
