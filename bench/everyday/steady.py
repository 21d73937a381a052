"""The everyday jobs on topics that are written as they read, so that batches are small and waking up counts."""

import re
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from devkit.flink import Flink
from devkit.paths import MILLRACE
from engines import JAVA_OPTIONS, cpu_seconds_of, flink_settings
from everyday.events import TOPICS
from everyday.workload import PARTITIONS, Job, messages_of, producer_of, script
from topics import passing_topic

EVENTS_PER_SECOND, MEASURED_SECONDS = 5000, 30
# The Java producer's default.
LINGER_MS = 5

Engine = Callable[[str], AbstractContextManager[int]]  # Runs a script, and gives the id of its process.


@dataclass
class Usage:
    cores: float
    resident_mib: float

    def __str__(self) -> str:
        return f"{self.cores:.1%} of a core in {self.resident_mib:.0f} MiB"


class Feeder:
    def __init__(self, job: Job, topics: Mapping[str, str], seconds: int) -> None:
        shares = {name: TOPICS[name][1] for name in job.inputs}
        main_rate = EVENTS_PER_SECOND / sum(shares.values())
        self.topics = topics
        self.rates = {name: main_rate * share for name, share in shares.items()}
        self.messages = {name: messages_of(name, int(main_rate * seconds)) for name in shares}
        self.producers = {name: producer_of(name, LINGER_MS) for name in shares}
        self.sent = dict.fromkeys(shares, 0)
        self.began = time.monotonic()

    def feed_until(self, second: float) -> None:
        while (now := time.monotonic() - self.began) < second:
            for name, producer in self.producers.items():
                due = int(now * self.rates[name])
                for key, value in islice(self.messages[name], due - self.sent[name]):
                    producer.produce(self.topics[name], value, key)
                self.sent[name] = due
                producer.poll(0)
            time.sleep(0.001)


@contextmanager
def millrace_running(text: str) -> Iterator[int]:
    with subprocess.Popen([MILLRACE, "run", "-e", text], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            yield process.pid
            if process.poll() is not None:
                raise RuntimeError(process.communicate()[1].decode())
        finally:
            process.kill()


@contextmanager
def flink_running(text: str) -> Iterator[int]:
    with closing(Flink(JAVA_OPTIONS, timeout=3600)) as flink:

        def run_until_closed() -> None:
            with suppress(TimeoutError):
                flink.run(flink_settings("rocksdb") + text)

        runner = threading.Thread(target=run_until_closed, daemon=True)
        runner.start()
        yield flink.process.pid
        if not runner.is_alive():
            raise RuntimeError("Flink's job has ended")


def resident_mib_of(pid: int) -> float:
    (kib,) = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kib) / 1024


def measure(job: Job, engine: Engine, warm_up_seconds: int) -> Usage:
    with ExitStack() as stack:
        output, *inputs = (stack.enter_context(passing_topic(PARTITIONS)) for _ in range(1 + len(job.inputs)))
        topics = dict(zip(job.inputs, inputs, strict=True))
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        pid = stack.enter_context(engine(script(job.statements, topics, output, False).replace("${DIR}", folder)))
        feeder = Feeder(job, topics, warm_up_seconds + MEASURED_SECONDS)
        feeder.feed_until(warm_up_seconds)
        before = cpu_seconds_of(pid)
        feeder.feed_until(warm_up_seconds + MEASURED_SECONDS)
        return Usage((cpu_seconds_of(pid) - before) / MEASURED_SECONDS, resident_mib_of(pid))


def measure_all(jobs: Iterable[Job], runs: int, with_flink: bool) -> None:
    cpu_ratios, memory_ratios = [], []
    for job in jobs:
        ours = sorted((measure(job, millrace_running, 5) for _ in range(runs)), key=lambda run: run.cores)[runs // 2]
        line = f"{job.name}\tmillrace {ours}"
        if with_flink:
            theirs = measure(job, flink_running, 90)
            cpu_ratios.append(theirs.cores / ours.cores)
            memory_ratios.append(theirs.resident_mib / ours.resident_mib)
            line += f"\trocksdb {theirs} ({cpu_ratios[-1]:.1f}x and {memory_ratios[-1]:.1f}x)"
        print(line, flush=True)
    if with_flink:
        cpu, memory = map(statistics.geometric_mean, [cpu_ratios, memory_ratios])
        print(f"rocksdb: geometric mean {cpu:.1f}x the CPU, and {memory:.1f}x the memory")
