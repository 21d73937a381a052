"""Joins with a TTL for ten minutes under a small budget, so that compactions and many checkpoints count.

Millrace reads topics as they are written. Flink then has as long for the same topics, at whatever rate it manages.
It could not keep up with the writer. The slower engine has fewer rows within the TTL, and so the smaller state.
"""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition

from devkit import kafka
from engines import (
    DISCARDING,
    cpu_seconds_of,
    flink_running,
    flink_settings,
    millrace_running,
    rate,
    resident_mib_of,
    set_all,
)
from everyday import workload as everyday
from feeder import Feeder, Stream
from nexmark import workload as nexmark
from topics import brokers, passing_topic

BUDGET = "512m"
SETTINGS = set_all({"table.exec.state.ttl": "2 min"})
ENRICH_PER_SECOND, Q20_PER_SECOND = 15_000, 60_000


@dataclass
class Work:
    script: str
    streams: Sequence[Stream]
    partitions: int
    group: str  # The consumer group that the script names.


@contextmanager
def enrich(seconds: int) -> Iterator[Work]:
    job = everyday.read_jobs()["enrich"]
    with everyday.live_topics(job) as (inputs, output):
        streams = everyday.streams_of(inputs, ENRICH_PER_SECOND, seconds)
        yield Work(everyday.script(job.statements, inputs, output, False), streams, everyday.PARTITIONS, "everyday")


@contextmanager
def q20(seconds: int) -> Iterator[Work]:
    with ExitStack() as stack:
        topic = stack.enter_context(passing_topic(nexmark.PARTITIONS))
        command = [stack.enter_context(nexmark.generator()), str(Q20_PER_SECOND * seconds), "1", "0"]
        lines = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE)).stdout
        assert lines
        stream = Stream(topic, nexmark.producer(), ((None, line[:-1]) for line in lines), Q20_PER_SECOND)
        script = nexmark.tables(topic, bounded=False) + DISCARDING + nexmark.read_queries()["q20"]
        yield Work(script, [stream], nexmark.PARTITIONS, "nexmark")


WORKS = {"enrich": enrich, "q20": q20}


def megabytes_in(folder: str) -> float:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # A later checkpoint has replaced it.
                total += Path(parent, name).stat().st_size
    return total / 1e6


def watch(engine: str, work: Work, pid: int, folder: str, minutes: int, pass_until: Callable[[float], None]) -> float:
    """Prints a line for each minute, and returns the events for each CPU-second from the end of the first."""
    began = time.monotonic()
    partitions = [TopicPartition(each.topic, index) for each in work.streams for index in range(work.partitions)]
    samples: list[tuple[int, float]] = []
    with closing(Consumer({**kafka.client_settings(brokers()), "group.id": f"{work.group}-{engine}"})) as group:

        def committed() -> int:
            return sum(max(partition.offset, 0) for partition in group.committed(partitions, timeout=60))

        for minute in range(1, minutes + 1):
            # Offsets are committed with each checkpoint, so the count is right just after it has moved.
            pass_until(60 * minute - 10)
            before = committed()
            if before == sum(stream.sent for stream in work.streams):
                break
            while (events := committed()) == before and time.monotonic() - began < 60 * minute + 40:
                pass_until(time.monotonic() - began + 0.2)
            cpu = cpu_seconds_of(pid)
            earlier_events, earlier_cpu = samples[-1] if samples else (0, 0)
            samples.append((events, cpu))
            behind = sum(stream.sent for stream in work.streams) - events
            print(
                f"  {engine}, minute {minute}: {rate(events - earlier_events, cpu - earlier_cpu)}",
                f"in {resident_mib_of(pid):.0f} MiB, checkpoints of {megabytes_in(folder):.0f} MB, {behind} behind",
                flush=True,
            )
    if len(samples) < 2:
        raise RuntimeError("the input has not lasted for two minutes")
    return (samples[-1][0] - samples[0][0]) / (samples[-1][1] - samples[0][1])


def script_of(engine: str, work: Work, folder: str) -> str:
    """Each engine has a consumer group of its own."""
    return SETTINGS + work.script.replace("${DIR}", folder).replace(f"'{work.group}'", f"'{work.group}-{engine}'")


def measure(name: str, minutes: int, with_flink: bool) -> None:
    print(name)
    with WORKS[name](60 * minutes + 60) as work:
        with (
            tempfile.TemporaryDirectory() as folder,
            millrace_running(script_of("millrace", work, folder), [f"millrace.memory.budget={BUDGET}"]) as pid,
        ):
            feeder = Feeder(work.streams)
            ours = watch("millrace", work, pid, folder, minutes, feeder.feed_until)
            feeder.flush()
        line = f"{name}\tmillrace {rate(ours, 1)}"
        if with_flink:
            with (
                tempfile.TemporaryDirectory() as folder,
                flink_running(flink_settings("rocksdb", BUDGET) + script_of("flink", work, folder)) as pid,
            ):
                began = time.monotonic()
                theirs = watch(
                    "flink", work, pid, folder, minutes, lambda end: time.sleep(max(began + end - time.monotonic(), 0))
                )
            line += f"\trocksdb {rate(theirs, 1)} ({ours / theirs:.2f}x the CPU)"
    print(line, flush=True)
