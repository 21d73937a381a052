"""The delay from Kafka through a GROUP BY to Kafka, and the cost of a job that has nothing to do."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable

from confluent_kafka import Consumer, Producer, TopicPartition

from devkit import kafka
from devkit.tables import table, topic_options
from engines import cpu_seconds_of_cluster, flink_running, flink_settings, fresh_cluster, set_all
from topics import brokers

PARTITIONS, KEYS = 2, 1000
EVENTS_PER_SECOND, MEASURED_SECONDS, IDLE_SECONDS = 10_000, 15, 30
MILLRACE_WARM_UP_SECONDS, FLINK_WARM_UP_SECONDS = 3, 60
SETTINGS = {"by default": "", "without a buffer timeout": set_all({"execution.buffer-timeout.interval": "0"})}
QUERY = "INSERT INTO answers SELECT k, MAX(sent), COUNT(*) FROM questions GROUP BY k;"


def microseconds() -> int:
    return time.monotonic_ns() // 1000


class Stopwatch:
    """Sends rows to `questions` that hold the time, and reads it back from `answers`."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self.questions, self.answers = (kafka.create_topic(brokers(), PARTITIONS) for _ in range(2))
        self.producer = Producer({**kafka.client_settings(brokers()), "linger.ms": 1})
        settings = {"group.id": "unused", "enable.auto.commit": False}
        self.consumer = Consumer({**kafka.client_settings(brokers()), **settings})
        self.consumer.assign([TopicPartition(self.answers, partition, 0) for partition in range(PARTITIONS)])

    def tables(self) -> str:
        source = topic_options(brokers(), self.questions) | {"scan.startup.mode": "earliest-offset"}
        sink = {"connector": "upsert-kafka", "topic": self.answers, "properties.bootstrap.servers": brokers()}
        sink |= {"key.format": "json", "value.format": "json", "sink.delivery-guarantee": "at-least-once"}
        return table("questions", "k BIGINT, sent BIGINT", source) + table(
            "answers", "k BIGINT PRIMARY KEY NOT ENFORCED, sent BIGINT, n BIGINT", sink
        )

    def run(self, until: Callable[[], bool]) -> list[float]:
        """Returns the delay of each row in milliseconds. `until` is asked every second."""
        began, sent = microseconds(), 0
        delays: list[float] = []
        ended, next_question = 0, began + 10**6
        while not ended or len(delays) < sent:
            now = microseconds()
            while not ended and sent < (now - began) * self.rate // 10**6:
                self.producer.produce(self.questions, b'{"k":%d,"sent":%d}' % (sent % KEYS, now), b"%d" % (sent % KEYS))
                sent += 1
            self.producer.poll(0)
            for message in self.consumer.consume(1000, 0.001):
                if value := message.value():
                    delays.append((microseconds() - json.loads(value)["sent"]) / 1000)
            if not ended and now >= next_question:
                ended, next_question = now if until() else 0, now + 10**6
            if ended and now > ended + 120 * 10**6:
                raise TimeoutError(f"only {len(delays)} of {sent} rows were answered")
        return delays

    def run_for(self, seconds: float) -> list[float]:
        deadline = time.monotonic() + seconds
        return self.run(lambda: time.monotonic() >= deadline)


def script(stopwatch: Stopwatch, folder: object) -> str:
    settings = {"parallelism.default": 2, "execution.checkpointing.interval": "10 s"}
    return set_all({**settings, "execution.checkpointing.dir": f"file://{folder}/checkpoints"}) + stopwatch.tables()


def percentiles_of(stopwatch: Stopwatch, warm_up_seconds: int) -> tuple[float, float]:
    """The 99th and the 50th."""
    stopwatch.run_for(warm_up_seconds)
    percentiles = statistics.quantiles(stopwatch.run_for(MEASURED_SECONDS), n=100)
    return percentiles[98], percentiles[49]


def time_millrace(settings: str) -> tuple[float, float]:
    with fresh_cluster() as cluster:
        stopwatch = Stopwatch(EVENTS_PER_SECOND)
        cluster.submit(settings + script(stopwatch, cluster.folder) + QUERY)
        return percentiles_of(stopwatch, MILLRACE_WARM_UP_SECONDS)


def time_flink(settings: str) -> tuple[float, float]:
    stopwatch = Stopwatch(EVENTS_PER_SECOND)
    with (
        tempfile.TemporaryDirectory() as folder,
        flink_running(flink_settings("rocksdb") + settings + script(stopwatch, folder) + QUERY),
    ):
        return percentiles_of(stopwatch, FLINK_WARM_UP_SECONDS)


def measure_latency(runs: int, with_flink: bool) -> None:
    for name, settings in SETTINGS.items():
        results = {"millrace": sorted(time_millrace(settings) for _ in range(runs))[runs // 2]}
        if with_flink:
            results["flink"] = time_flink(settings)
        for engine, (slow, median) in results.items():
            print(f"{engine}, {name}\tmedian {median:.1f} ms, 99th percentile {slow:.1f} ms", flush=True)


def measure_idling() -> None:
    with fresh_cluster() as cluster:
        stopwatch = Stopwatch(EVENTS_PER_SECOND)
        job = cluster.submit(script(stopwatch, cluster.folder) + QUERY)
        stopwatch.run_for(1)
        cluster.wait_for_checkpoint(job)
        before = cpu_seconds_of_cluster(cluster)
        time.sleep(IDLE_SECONDS)
        share = (cpu_seconds_of_cluster(cluster) - before) / IDLE_SECONDS
    print(f"a job manager and two task managers take {share:.2%} of a core")
