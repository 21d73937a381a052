"""How far a job with one input is from the cost of its fetching, decompression and producing alone."""

import os
import statistics
import subprocess
from contextlib import closing
from dataclasses import dataclass

from confluent_kafka import Consumer, TopicPartition

from devkit import kafka
from devkit.paths import BUILD
from engines import rate, run_millrace
from everyday.workload import PARTITIONS, Job, backlog_of, script
from topics import brokers, passing_topic


@dataclass
class Results:
    count: int
    mean_bytes: int
    are_keyed: bool


def results_in(topic: str) -> Results:
    """Their size is that of a sample."""
    with closing(Consumer({**kafka.client_settings(brokers()), "group.id": "unused"})) as consumer:
        partitions = [TopicPartition(topic, partition, 0) for partition in range(PARTITIONS)]
        count = sum(consumer.get_watermark_offsets(partition, timeout=30)[1] for partition in partitions)
        consumer.assign(partitions)
        sample = consumer.consume(min(count, 20_000), 30)
    mean_bytes = statistics.mean(len(message.value() or b"") for message in sample)
    return Results(count, round(mean_bytes), sample[0].key() is not None)


def time_floor(topic: str, events: int, results: Results) -> float:
    with passing_topic(PARTITIONS) as output:
        shape = [results.count / events, results.mean_bytes, str(results.are_keyed).lower()]
        words = [BUILD / "kafka_floor", brokers(), topic, PARTITIONS, output, *shape]
        process = subprocess.Popen([str(word) for word in words])
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError("kafka_floor has failed")
    return usage.ru_utime + usage.ru_stime


def compare(job: Job, events: int, runs: int) -> None:
    inputs = backlog_of(job, events)
    (topic,) = inputs.values()
    ours, floors = [], []
    for _ in range(runs):
        with passing_topic(PARTITIONS) as output:
            ours.append(run_millrace(script(job.statements, inputs, output)).cpu_seconds)
            results = results_in(output)
        floors.append(time_floor(topic, events, results))
    cost, floor = statistics.median(ours), statistics.median(floors)
    print(f"{job.name}\tmillrace {rate(events, cost)} ({cost / floor:.2f}x the CPU)\tfloor {rate(events, floor)}")
