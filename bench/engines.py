"""Runs a script on each engine, and measures what it cost."""

import math
import os
import re
import resource
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from devkit.cluster import Cluster
from devkit.flink import Flink
from devkit.paths import MILLRACE

WARM_UP_EVENTS, FEW_EVENTS, WARM_UP_CPU_SECONDS = 1_000_000, 100, 60
DISCARDING = "CREATE TABLE discard WITH ('connector' = 'blackhole') AS "
JAVA_OPTIONS = ("-XX:+UseParallelGC", "-Xms8g", "-Xmx8g")
# Where memory is compared, Flink gets about the heaps that its job manager and a task manager have by default.
USUAL_JAVA_OPTIONS = ("-XX:+UseParallelGC", "-Xmx1536m")


@dataclass
class Run:
    output: str
    cpu_seconds: float
    resident_mib: int


def median_run(runs: Sequence[Run]) -> Run:
    """The run with the median CPU time, and the greatest memory of all."""
    middle = sorted(runs, key=lambda run: run.cpu_seconds)[len(runs) // 2]
    return Run(middle.output, middle.cpu_seconds, max(run.resident_mib for run in runs))


def rate(events: float, cpu_seconds: float) -> str:
    return f"{events / cpu_seconds / 1000:.0f}k/CPU-s"


def set_all(settings: Mapping[str, object]) -> str:
    return "".join(f"SET '{key}' = '{value}';\n" for key, value in settings.items())


def cpu_seconds_of(pid: int) -> float:
    """Of all its threads, also those that have ended."""
    process_cpu_clock = (~pid << 3) | 2  # As clock_getcpuclockid(3) gives it.
    return time.clock_gettime(process_cpu_clock)


def status_of(pid: int, field: str) -> int:
    (number,) = re.findall(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)
    return int(number)


def resident_mib_of(pid: int) -> float:
    return status_of(pid, "VmRSS") / 1024


def cpu_seconds_of_cluster(cluster: Cluster) -> float:
    return sum(cpu_seconds_of(server.process.pid) for server in [cluster.manager, *cluster.workers])


@contextmanager
def fresh_cluster(workers: int = 2, settings: Mapping[str, str] | None = None) -> Iterator[Cluster]:
    """It has two slots in all."""
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), workers, 2 // workers, settings) as cluster:
        yield cluster


def run_millrace(
    script: str,
    definitions: Sequence[str] = (),
    command: Sequence[str] = ("run",),
    most_cpu_seconds: float | None = None,
) -> Run:
    """Beyond the most CPU-seconds, raises TimeoutError."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        path = Path(folder, "script.sql")
        path.write_text(script.replace("${DIR}", folder))
        words = [str(MILLRACE), *command, "--output", "csv", *(f"-D{each}" for each in definitions), str(path)]
        with Path(folder, "log").open("w+") as log:
            process = subprocess.Popen(words, stdout=output, stderr=log)
            if most_cpu_seconds is not None:
                resource.prlimit(process.pid, resource.RLIMIT_CPU, (math.ceil(most_cpu_seconds),) * 2)
            _, status, usage = os.wait4(process.pid, 0)
        if most_cpu_seconds is not None and os.waitstatus_to_exitcode(status) == -signal.SIGKILL:
            raise TimeoutError
        if status:
            raise RuntimeError(f"exit status {os.waitstatus_to_exitcode(status)}: {Path(log.name).read_text()}")
        output.seek(0)
        return Run(output.read(), usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024)


def time_cluster(script: str) -> float:
    """CPU-seconds of a job manager, two task managers and the client, from their start."""
    with fresh_cluster() as cluster:
        client = run_millrace(script, command=["submit", "--wait", "--jobmanager", cluster.url])
        return client.cpu_seconds + cpu_seconds_of_cluster(cluster)


def flink_settings(backend: str, managed_memory: str = "2g") -> str:
    network = {"taskmanager.memory.network.min": "128m", "taskmanager.memory.network.max": "128m"}
    return set_all({"state.backend.type": backend, "taskmanager.memory.managed.size": managed_memory, **network})


@contextmanager
def millrace_running(script: str, definitions: Sequence[str] = ()) -> Iterator[int]:
    """For a script that does not end. Gives the id of its process."""
    command = [str(MILLRACE), "run", *(f"-D{each}" for each in definitions), "-e", script]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log) as process,
    ):
        try:
            yield process.pid
        finally:
            if process.poll() is not None:
                log.seek(0)
                raise RuntimeError(log.read())
            process.terminate()


@contextmanager
def flink_running(script: str, java_options: Sequence[str] = JAVA_OPTIONS) -> Iterator[int]:
    """As millrace_running."""
    with closing(Flink(java_options, timeout=3600)) as flink:

        def run_until_closed() -> None:
            with suppress(TimeoutError):
                flink.run(script)

        runner = threading.Thread(target=run_until_closed, daemon=True)
        runner.start()
        yield flink.process.pid
        if not runner.is_alive():
            raise RuntimeError("Flink's job has ended")


def kill_at(process: subprocess.Popen[str], cpu_seconds: float) -> None:
    with suppress(OSError):  # It has ended.
        while cpu_seconds_of(process.pid) < cpu_seconds:
            time.sleep(1)
        process.kill()


def time_flink(
    script_for: Callable[[int], str],
    events: int,
    most_cpu_seconds: float = math.inf,
    warm_up_events: int = WARM_UP_EVENTS,
    extras: Sequence[str] = (),
) -> float:
    """CPU-seconds in a warm JVM, less those of planning and starting the job. Beyond the most, raises TimeoutError."""
    with closing(Flink(JAVA_OPTIONS, timeout=3 * 3600, extras=extras)) as flink:

        def cpu_after(count: int) -> float:
            with tempfile.TemporaryDirectory() as folder:
                flink.run(script_for(count).replace("${DIR}", folder))
            return cpu_seconds_of(flink.process.pid)

        while (warm := cpu_after(warm_up_events)) < WARM_UP_CPU_SECONDS:
            pass
        threading.Thread(target=kill_at, args=[flink.process, warm + most_cpu_seconds], daemon=True).start()
        measured, overhead = cpu_after(events), cpu_after(FEW_EVENTS)
    return (measured - warm) - (overhead - measured)
