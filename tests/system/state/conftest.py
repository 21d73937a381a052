"""A shop's topics, and the tables that jobs write of them."""

import json
import random
import re
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient

from devkit import kafka
from devkit.processes import wait_for

START = datetime(2024, 1, 1)
PARTITIONS = 2


def time_text(seconds):
    return (START + timedelta(seconds=seconds)).isoformat(" ")


class Shop:
    """Orders and payments come one a second. Prices are upserts."""

    def __init__(self, brokers, seed=1):
        self.brokers, self.random = brokers, random.Random(seed)
        self.topics = {name: kafka.create_topic(brokers, PARTITIONS) for name in ("orders", "payments", "prices")}
        self.orders, self.payments, self.prices = [], [], {}
        self.readers = {}

    def kafka_options(self, topic):
        return f"'topic' = '{topic}', 'properties.bootstrap.servers' = '{self.brokers}'"

    def sources(self, more=""):
        def options(name):
            return f"{self.kafka_options(self.topics[name])}, 'properties.group.id' = '{self.topics[name]}' {more}"

        appended = "'connector' = 'kafka', 'format' = 'json', 'scan.startup.mode' = 'earliest-offset'"
        return f"""
            CREATE TABLE orders (id BIGINT, shop STRING, buyer INT, item INT, amount DECIMAL(8, 2), tags ARRAY<STRING>,
                                 place ROW<city STRING, zip INT>, ts TIMESTAMP(3), arrival AS PROCTIME(),
                                 WATERMARK FOR ts AS ts - INTERVAL '2' SECOND) WITH ({appended}, {options("orders")});
            CREATE TABLE payments (order_id BIGINT, paid DOUBLE, ts TIMESTAMP(3),
                                   WATERMARK FOR ts AS ts - INTERVAL '2' SECOND) WITH ({appended}, {options("payments")});
            CREATE TABLE prices (item INT, kind STRING, price INT, PRIMARY KEY (item) NOT ENFORCED)
              WITH ('connector' = 'upsert-kafka', 'key.format' = 'json', 'value.format' = 'json', {options("prices")});
        """

    def sink(self, name, columns, key="", exactly_once=True):
        """Makes a topic for it, the first time."""
        if name not in self.topics:
            self.topics[name] = kafka.create_topic(self.brokers, 1)
        options = self.kafka_options(self.topics[name])
        if exactly_once:
            options += f""", 'sink.delivery-guarantee' = 'exactly-once', 'properties.transaction.timeout.ms' = '600000',
                           'sink.transactional-id-prefix' = '{self.topics[name]}'"""
        if not key:
            return f"CREATE TABLE {name} ({columns}) WITH ('connector' = 'kafka', 'format' = 'json', {options});"
        return f"""CREATE TABLE {name} ({columns}, PRIMARY KEY ({key}) NOT ENFORCED)
                   WITH ('connector' = 'upsert-kafka', 'key.format' = 'json', 'value.format' = 'json', {options});"""

    def send(self, name, rows, key=None):
        def record(row):
            if key is None:
                return {"value": json.dumps(row), "partition": (row.get("id") or row.get("order_id") or 0) % PARTITIONS}
            return {"key": json.dumps({key: row[key]}), "value": json.dumps(row) if len(row) > 1 else None}

        kafka.produce(self.brokers, self.topics[name], map(record, rows))

    def trade(self, count):
        """Adds so many orders, payments for most of them, and a change of price for every other."""
        pick = self.random
        orders, payments, prices = [], [], []
        for number in range(len(self.orders), len(self.orders) + count):
            orders.append(
                {
                    "id": number,
                    "shop": pick.choice(["north", "south", "éast", None]),
                    "buyer": pick.randrange(12),
                    "item": pick.randrange(20),
                    "amount": pick.choice([None, number + pick.randrange(4) / 4, 1000 - number, 7]),
                    "tags": pick.sample(["a", "b", "c"], pick.randrange(3)),
                    "place": {"city": pick.choice(["Oslo", "Lima"]), "zip": number},
                    "ts": time_text(number),
                }
            )
            if pick.random() < 0.7:
                payments.append({"order_id": number - pick.randrange(12), "paid": number / 8, "ts": time_text(number)})
            if number % 2:
                price = {
                    "item": pick.randrange(20),
                    "kind": pick.choice("xyz"),
                    "price": pick.randrange(1000) * 1000 + number,
                }
                prices.append(price if pick.random() < 0.8 else {"item": price["item"]})
                self.prices[price["item"]] = prices[-1]
        self.prices = {item: price for item, price in self.prices.items() if len(price) > 1}
        self.orders += orders
        self.payments += payments
        self.send("orders", orders)
        self.send("payments", payments)
        self.send("prices", prices, key="item")

    def close_windows(self, seconds=100_000):
        """Takes the watermark of every partition far ahead, with rows that belong to no shop or order."""
        last = [{"id": -1 - each, "buyer": -1 - each, "ts": time_text(seconds)} for each in range(PARTITIONS)]
        self.orders += [dict.fromkeys(self.orders[0]) | row for row in last]
        self.send("orders", last)
        self.send("payments", [{"order_id": -100 - each, "ts": time_text(seconds)} for each in range(PARTITIONS)])

    def await_read(self, script):
        """Waits until a checkpoint of the script's job has all that its topics hold."""
        for name in ("orders", "payments", "prices"):
            if not re.search(rf"(FROM|JOIN|TABLE) {name}\b(?! \()", script):
                continue
            topic = self.topics[name]
            with closing(Consumer({**kafka.client_settings(self.brokers), "group.id": topic})) as group:
                parts = [TopicPartition(topic, each) for each in range(PARTITIONS)]
                ends = [group.get_watermark_offsets(part, 30)[1] for part in parts]
                wait_for(f"{name} to be read", lambda: [each.offset for each in group.committed(parts, 30)] == ends)  # noqa: B023

    def delete_history(self, names=("orders", "payments", "prices")):
        admin = AdminClient(kafka.client_settings(self.brokers))
        ends = [TopicPartition(self.topics[name], each, -1) for name in names for each in range(PARTITIONS)]
        for deleted in admin.delete_records(ends).values():
            deleted.result()

    def messages(self, name):
        if name not in self.readers:
            self.readers[name] = kafka.TopicReader(self.brokers, self.topics[name])
        return self.readers[name].poll()

    def table(self, name):
        """What the topic of a sink holds now: its last row for each key, or else all its rows."""
        messages = self.messages(name)
        values = {each.key(): each.value() for each in messages}.values() if messages and messages[0].key() else None
        rows = values if values is not None else [each.value() for each in messages]
        return Counter(tuple(json.loads(row, parse_float=float).values()) for row in rows if row)

    def await_table(self, name, expected):
        expected = Counter(expected)
        try:
            wait_for(f"the rows of {name}", lambda: self.table(name) == expected, timeout=40)
        except TimeoutError:
            found = self.table(name)
            pytest.fail(
                f"{name} lacks {list((expected - found).items())[:8]}, and has {list((found - expected).items())[:8]}"
            )


@pytest.fixture
def served(start_cluster, monkeypatch):
    """A cluster that commands find by themselves."""
    cluster = start_cluster(workers=2, slots=3)
    monkeypatch.setenv("MILLRACE_JOBMANAGER", cluster.url)
    return cluster


@pytest.fixture
def shop(brokers):
    return Shop(brokers)


@pytest.fixture
def open_shop(brokers):
    return lambda seed: Shop(brokers, seed)
