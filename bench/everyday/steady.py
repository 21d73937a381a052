"""The everyday jobs on topics that are written as they read, so that batches are small and waking up counts."""

import statistics
import tempfile
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from engines import USUAL_JAVA_OPTIONS, cpu_seconds_of, flink_running, flink_settings, millrace_running, resident_mib_of
from everyday.workload import Job, live_topics, script, streams_of
from feeder import Feeder

EVENTS_PER_SECOND, MEASURED_SECONDS = 5000, 10  # One checkpoint falls in that time.
MILLRACE_WARM_UP_SECONDS, FLINK_WARM_UP_SECONDS = 2, 70

Engine = Callable[[str], AbstractContextManager[int]]  # Runs a script, and gives the id of its process.


@dataclass
class Usage:
    cores: float
    resident_mib: float

    def __str__(self) -> str:
        return f"{self.cores:.1%} of a core in {self.resident_mib:.0f} MiB"


def on_flink(text: str) -> AbstractContextManager[int]:
    return flink_running(flink_settings("rocksdb", "512m") + text, USUAL_JAVA_OPTIONS)


def measure(job: Job, engine: Engine, warm_up_seconds: int) -> Usage:
    seconds = warm_up_seconds + MEASURED_SECONDS
    with (
        live_topics(job) as (inputs, output),
        tempfile.TemporaryDirectory() as folder,
        engine(script(job.statements, inputs, output, False).replace("${DIR}", folder)) as pid,
    ):
        feeder = Feeder(streams_of(inputs, EVENTS_PER_SECOND, seconds))
        feeder.feed_until(warm_up_seconds)
        before = cpu_seconds_of(pid)
        feeder.feed_until(seconds)
        usage = Usage((cpu_seconds_of(pid) - before) / MEASURED_SECONDS, resident_mib_of(pid))
        feeder.flush()
        return usage


def measure_all(jobs: Iterable[Job], runs: int, with_flink: bool) -> None:
    cpu_ratios, memory_ratios = [], []
    for job in jobs:
        usages = [measure(job, millrace_running, MILLRACE_WARM_UP_SECONDS) for _ in range(runs)]
        ours = sorted(usages, key=lambda usage: usage.cores)[runs // 2]
        line = f"{job.name}\tmillrace {ours}"
        if with_flink:
            theirs = measure(job, on_flink, FLINK_WARM_UP_SECONDS)
            cpu_ratios.append(theirs.cores / ours.cores)
            memory_ratios.append(theirs.resident_mib / ours.resident_mib)
            line += f"\trocksdb {theirs} ({cpu_ratios[-1]:.1f}x and {memory_ratios[-1]:.1f}x)"
        print(line, flush=True)
    if with_flink:
        cpu, memory = map(statistics.geometric_mean, [cpu_ratios, memory_ratios])
        print(f"rocksdb: geometric mean {cpu:.1f}x the CPU, and {memory:.1f}x the memory")
