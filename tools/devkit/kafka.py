"""The one place from which the tests, the demo and the benchmarks get a broker."""

import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from devkit import maven
from devkit.processes import Server, free_port, is_listening, wait_for

# Set, for child processes too, while KAFKA_BROKERS names librdkafka's built-in broker.
MOCK_VARIABLE = "MILLRACE_KAFKA_IS_MOCK"
CLUSTER_ID = "bWlsbHJhY2UtdGVzdHMtMQ"
# As Kafka's own start script has it. It is slower to start, and then takes less CPU and pauses less.
USUAL_JVM = ["-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35"]
QUICK_JVM = ["-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
QUIET_LOG = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"


class ApacheKafka:
    """One real broker on loopback. `listeners` maps further listeners' names to their ports."""

    def __init__(
        self,
        folder: Path,
        properties: Mapping[str, str] | None = None,
        listeners: Mapping[str, int] | None = None,
        advertised_ports: Mapping[str, int] | None = None,
        java_options: Iterable[str] = (),
        tuning: Iterable[str] = QUICK_JVM,
    ) -> None:
        java = [maven.java(), *tuning, QUIET_LOG, *java_options, "-cp", maven.class_path("kafka")]
        self.port, controller = free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        ports = {"PLAINTEXT": self.port, **(listeners or {})}
        bound, advertised = (
            ",".join(f"{name}://127.0.0.1:{port}" for name, port in some.items())
            for some in (ports, {**ports, **(advertised_ports or {})})
        )
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{bound},CONTROLLER://127.0.0.1:{controller}",
            "advertised.listeners": advertised,
            "log.dirs": folder / "data",
            "log.retention.ms": -1,
            "log.message.timestamp.after.max.ms": 2**63 - 1,
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            **(properties or {}),
        }
        file = folder / "server.properties"
        file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        prepare = ["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", str(file)]
        subprocess.run([*java, *prepare], check=True, stdout=subprocess.DEVNULL)
        self.server = Server([*java, "kafka.Kafka", file], folder / "kafka.log")
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        self.server.wait_until("Kafka to listen", lambda: is_listening(self.port))
        AdminClient(client_settings(self.address)).list_topics(timeout=120)


@contextmanager
def _environment(**values: str) -> Iterator[None]:
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]


@contextmanager
def broker(tuning: Iterable[str] = QUICK_JVM) -> Iterator[str]:
    """Gives KAFKA_BROKERS if it is set, else Apache Kafka, else librdkafka's built-in broker, which CI refuses."""
    if given := os.environ.get("KAFKA_BROKERS"):
        yield given
        return
    try:
        maven.class_path("kafka")
    except subprocess.CalledProcessError as error:
        if os.environ.get("CI") == "true":
            raise RuntimeError("with CI=true only Apache Kafka will do, and its jars cannot be fetched") from error
        print(f"Apache Kafka is not to be had ({error}): using librdkafka's built-in broker", file=sys.stderr)
        host = Producer({"test.mock.num.brokers": 1, "log_level": 3})
        (mock,) = host.list_topics(timeout=30).brokers.values()
        with _environment(KAFKA_BROKERS=f"{mock.host}:{mock.port}", **{MOCK_VARIABLE: "1"}):
            yield os.environ["KAFKA_BROKERS"]
        return
    with tempfile.TemporaryDirectory(prefix="millrace-kafka-") as folder:
        print("starting Apache Kafka on loopback", file=sys.stderr)
        kafka = ApacheKafka(Path(folder), tuning=tuning)
        try:
            with _environment(KAFKA_BROKERS=kafka.address):
                yield kafka.address
        finally:
            kafka.server.kill()


def is_mock() -> bool:
    return MOCK_VARIABLE in os.environ


def client_settings(brokers: str) -> dict[str, Any]:
    return {"bootstrap.servers": brokers, "log_level": 2, "socket.nagle.disable": True, "retry.backoff.ms": 20}


def create_topic(brokers: str, partitions: int, name: str = "", config: Mapping[str, str] | None = None) -> str:
    """Returns the name, which is a fresh one by default. The built-in broker gives every topic four partitions."""
    name = name or f"topic-{uuid.uuid4().hex[:12]}"
    admin = AdminClient(client_settings(brokers))
    if not is_mock():
        admin.create_topics([NewTopic(name, partitions, 1, config=dict(config or {}))])[name].result()
    wait_for(f"the topic {name}", lambda: admin.list_topics(name, timeout=30).topics[name].partitions)
    return name


def produce(brokers: str, topic: str, records: Iterable[Mapping[str, Any]]) -> None:
    """Each record holds arguments of Producer.produce, such as value, key and partition."""
    errors: list[KafkaError] = []
    reporting = {"delivery.report.only.error": True, "on_delivery": lambda error, _: errors.append(error)}
    producer = Producer({**client_settings(brokers), "enable.idempotence": True, **reporting})
    producer.list_topics(topic, timeout=30)  # Or the first send waits for a second.
    for number, record in enumerate(records, 1):
        producer.produce(topic, **record)
        if number % 50_000 == 0:
            producer.flush(120)
    if producer.flush(120) or any(errors):
        raise RuntimeError(f"could not write to {topic} at {brokers}: {errors[:1]}")


class TopicReader:
    """Follows every partition of a topic from its start, and sees committed records only."""

    def __init__(self, brokers: str, topic: str) -> None:
        settings = {"group.id": "unused", "enable.auto.commit": False, "enable.partition.eof": True}
        self.consumer = Consumer({**client_settings(brokers), **settings, "fetch.wait.max.ms": 50})
        self.partitions = set(self.consumer.list_topics(topic, timeout=30).topics[topic].partitions)
        self.consumer.assign([TopicPartition(topic, partition, 0) for partition in self.partitions])
        self.messages: list[Message] = []
        self.at_end: set[int | None] = set()

    def poll(self) -> list[Message]:
        """Takes what has arrived, and returns all the messages so far."""
        while batch := self.consumer.consume(10_000, 0.05):
            for message in batch:
                if (error := message.error()) is None:
                    self.messages.append(message)
                elif error.code() == KafkaError._PARTITION_EOF:
                    self.at_end.add(message.partition())
                elif error.fatal():
                    raise KafkaException(error)
            if len(batch) < 10_000:
                break
        return self.messages


def read_all(brokers: str, topic: str) -> list[Message]:
    """The committed records that a topic holds now."""
    reader, deadline = TopicReader(brokers, topic), time.monotonic() + 120
    while not reader.at_end >= reader.partitions:
        if time.monotonic() > deadline:
            raise TimeoutError(f"could not read {topic} to its end")
        reader.poll()
    reader.consumer.close()
    return reader.messages
