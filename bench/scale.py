"""Measures what jobs cost each other, and what limits a cluster. docs/performance.md has the method.

neighbours   the pause in a job's output while another job is cancelled, fails, saves or returns a huge result
many-jobs    the memory and the idle CPU of a task manager with 200 small Kafka jobs
wide         the checkpoints of a job at parallelism 128 on 16 task managers
slow-s3      checkpoints with a second added to each request
costs        what a channel, a heartbeat and a manifest cost
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import recovery
from devkit import kafka, s3
from devkit.cluster import Cluster
from devkit.paths import MILLRACE
from devkit.processes import Server, wait_for
from devkit.s3_proxy import S3Proxy
from engines import cpu_seconds_of, status_of
from probe import BYTES_PER_KEY, TEXT_BYTES, TIMEOUT, Probe

SECONDS_UNTIL_IDLE = 25  # After 20 seconds without a row, a source wakes as seldom as it ever will.
NOWHERE = "CREATE TABLE nowhere (k BIGINT, n BIGINT) WITH ('connector' = 'blackhole');"


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="millrace-scale-") as folder:
        yield Path(folder)


@contextmanager
def new_cluster(**arguments: Any) -> Iterator[Cluster]:
    with scratch() as folder, Cluster(folder, **arguments) as cluster:
        yield cluster


@dataclass
class Usage:
    """Of some processes together."""

    cores: float
    resident_mib: float
    peak_mib: float
    threads: int
    descriptors: int


def cpu_seconds(server: Server) -> float:
    return cpu_seconds_of(server.process.pid)


def watch(seconds: float, *groups: Sequence[Server]) -> list[Usage]:
    before = [sum(map(cpu_seconds, group)) for group in groups]
    time.sleep(seconds)
    usages = []
    for group, earlier in zip(groups, before, strict=True):
        cores = (sum(map(cpu_seconds, group)) - earlier) / seconds
        pids = [server.process.pid for server in group]
        resident_kib, peak_kib, threads = (
            sum(status_of(pid, field) for pid in pids) for field in ("VmRSS", "VmHWM", "Threads")
        )
        descriptors = sum(len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in pids)
        usages.append(Usage(cores, resident_kib / 1024, peak_kib / 1024, threads, descriptors))
    return usages


def counting(parallelism: int, rows_per_second: int, sink: str = "") -> str:
    """A GROUP BY on random keys, so that its subtasks have new state at every checkpoint. `sink` creates `counts`."""
    return f"""SET 'parallelism.default' = '{parallelism}'; {sink or NOWHERE}
        CREATE TABLE numbers (k BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '{rows_per_second}',
          'fields.k.min' = '0', 'fields.k.max' = '1000000');
        INSERT INTO {"counts" if sink else "nowhere"} SELECT k, COUNT(*) FROM numbers GROUP BY k;"""


def checkpoint_seconds(cluster: Cluster, job: str, count: int) -> list[float]:
    """The durations of the checkpoints after the first, in which the job still connects and opens its databases."""

    def completed() -> list[float] | None:
        time.sleep(1)
        history = cluster.call("GET", f"/jobs/{job}/checkpoints")["history"]
        seconds = [each["end_to_end_duration"] / 1000 for each in reversed(history) if each["status"] == "COMPLETED"]
        return seconds[1 : count + 1] if len(seconds) > count else None

    seconds = wait_for("the checkpoints", completed, TIMEOUT)
    if failures := cluster.job(job)["millrace"]["failures"]:
        raise RuntimeError(f"the job has failed: {failures}")
    return seconds


def summary(seconds: Sequence[float]) -> str:
    return f"median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s"


def measure_neighbours(megabytes: int) -> None:
    keys = megabytes * 1_000_000 // BYTES_PER_KEY
    heavy = f"""{NOWHERE} SET 'execution.checkpointing.interval' = '1 s';
        CREATE TABLE filling (k BIGINT, text STRING) WITH ('connector' = 'datagen', 'rows-per-second' = '100000',
          'fields.k.kind' = 'sequence', 'fields.k.start' = '1', 'fields.k.end' = '{keys}',
          'fields.text.length' = '{TEXT_BYTES}');
        CREATE TABLE trickle (k BIGINT, text STRING) WITH ('connector' = 'datagen', 'rows-per-second' = '10');
        INSERT INTO nowhere SELECT k, CHAR_LENGTH(MAX(text))
        FROM (SELECT * FROM filling UNION ALL SELECT * FROM trickle) GROUP BY k;"""
    sequence = """CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '{}',
        'fields.n.kind' = 'sequence', 'fields.n.start' = '1000', 'fields.n.end' = '4999');"""
    failing = (
        NOWHERE + sequence.format(2000) + "INSERT INTO nowhere SELECT n, SUM(1 / (4999 - n)) FROM numbers GROUP BY n"
    )
    huge = sequence.format(1_000_000) + "SELECT REPEAT(CAST(n AS STRING), 17500) FROM numbers"

    with ExitStack() as stack:
        brokers = stack.enter_context(kafka.broker())
        cluster = stack.enter_context(new_cluster(workers=1, slots=6))
        probe = stack.enter_context(closing(Probe(brokers, 1000)))
        job = cluster.submit(recovery.script(probe))
        neighbour = cluster.submit(heavy)

        def is_filled() -> bool:
            time.sleep(0.5)
            return bool(sum(each["write-records"] for each in cluster.subtasks(neighbour, "filling")) >= keys)

        wait_for("the neighbour's state", is_filled, TIMEOUT)
        cluster.wait_for_checkpoint(neighbour)

        def jobs(*arguments: str) -> None:
            cluster.command("jobs", *arguments).check_returncode()

        def select() -> None:
            command = [str(MILLRACE), "submit", "--jobmanager", cluster.url, "-o", "csv", "-e", huge]
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)

        events: dict[str, Callable[[], object]] = {
            "nothing happens": lambda: time.sleep(3),
            "a neighbour fails": lambda: cluster.wait_for_state(cluster.submit(failing), "FAILED"),
            "a neighbour returns 280 MB": select,
            f"a neighbour saves {megabytes} MB": lambda: jobs("savepoint", neighbour),
            "that neighbour is cancelled": lambda: jobs("cancel", neighbour),
            "the job itself saves": lambda: jobs("savepoint", job),
        }
        for name, event in events.items():
            print(f"{name:32} {probe.pause_around(event):4.1f} s", flush=True)
        print("restarts:", cluster.job(job)["millrace"]["attempt"] - 1)


def measure_many_jobs(count: int, seconds: float) -> None:
    settings = {"millrace.memory.budget": "512 mb"}
    with kafka.broker() as brokers, new_cluster(workers=1, slots=count, settings=settings) as cluster:
        source, sink = kafka.create_topic(brokers, 1), kafka.create_topic(brokers, 1)
        kafka.produce(brokers, source, [{"value": f'{{"k": {number % 10}}}'} for number in range(100)])
        reach = f"'properties.bootstrap.servers' = '{brokers}'"
        tables = f"""CREATE TABLE events (k BIGINT) WITH ('connector' = 'kafka', 'topic' = '{source}', {reach},
              'format' = 'json', 'scan.startup.mode' = 'earliest-offset');
            CREATE TABLE counts (k BIGINT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ('connector' = 'upsert-kafka',
              'topic' = '{sink}', {reach}, 'key.format' = 'json', 'value.format' = 'json');"""
        insert, at_once = "INSERT INTO counts SELECT k, COUNT(*) FROM events GROUP BY k;", 20
        for submitted in range(0, count, at_once):
            last = cluster.submit(tables + insert * min(at_once, count - submitted))
        reader = kafka.TopicReader(brokers, sink)
        wait_for("every job's output", lambda: len(reader.poll()) >= 100 * count, TIMEOUT)
        reader.consumer.close()
        wait_for("a checkpoint", lambda: cluster.job(last)["millrace"]["checkpoints"]["latest"]["completed"])
        time.sleep(SECONDS_UNTIL_IDLE)
        usages = watch(seconds, cluster.workers, [cluster.manager])
        for name, usage in zip(["task manager", "job manager"], usages, strict=True):
            print(
                f"{name}: {usage.resident_mib:.0f} MiB ({usage.peak_mib:.0f} at its peak),",
                f"{usage.cores:.1%} of a core, {usage.threads} threads, {usage.descriptors} descriptors",
            )
        states = [job["status"] for job in cluster.call("GET", "/jobs")["jobs"]]
        print(f"{states.count('RUNNING')} of {count} jobs are running")


def measure_wide(workers: int, parallelism: int, count: int) -> None:
    settings = {"millrace.memory.budget": "512 mb", "execution.checkpointing.interval": "5 s"}
    with new_cluster(workers=workers, slots=-(-parallelism // workers), settings=settings) as cluster:
        job = cluster.submit(counting(parallelism, rows_per_second=1000))
        cluster.wait_for_state(job, "RUNNING")
        print(
            f"parallelism {parallelism} on {workers} task managers: {summary(checkpoint_seconds(cluster, job, count))}"
        )


def measure_slow_s3(parallelisms: Sequence[int], count: int) -> None:
    delay = 0.0
    with ExitStack() as stack:
        brokers = stack.enter_context(kafka.broker())
        store = stack.enter_context(closing(s3.ObjectStore(stack.enter_context(scratch()))))
        proxy = stack.enter_context(closing(S3Proxy(store, lambda *_: time.sleep(delay))))
        settings = {"execution.checkpointing.dir": store.new_folder(), "execution.checkpointing.interval": "1 s"}
        cluster = stack.enter_context(
            new_cluster(workers=1, slots=max(parallelisms), settings=store.settings(proxy.url) | settings)
        )
        for parallelism in parallelisms:
            topic = kafka.create_topic(brokers, 1)
            sink = f"""CREATE TABLE counts (k BIGINT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH (
                'connector' = 'upsert-kafka', 'topic' = '{topic}', 'properties.bootstrap.servers' = '{brokers}',
                'key.format' = 'json', 'value.format' = 'json', 'sink.delivery-guarantee' = 'exactly-once',
                'sink.transactional-id-prefix' = '{topic}');"""
            job = cluster.submit(counting(parallelism, rows_per_second=1000, sink=sink))
            cluster.wait_for_state(job, "RUNNING")
            delay = 1.0
            print(f"parallelism {parallelism:2}: {summary(checkpoint_seconds(cluster, job, count))}", flush=True)
            delay = 0.0
            cluster.command("jobs", "cancel", job).check_returncode()


def measure_channels(seconds: float) -> None:
    """The two jobs have equally many tasks, and neither has rows. One has no channels, and the other all."""
    workers, parallelism, interval = 4, 128, 2
    with scratch() as empty:
        quiet = f"""SET 'parallelism.default' = '{parallelism}'; {NOWHERE}
            CREATE TABLE quiet (k BIGINT) WITH ('connector' = 'filesystem', 'path' = '{empty}', 'format' = 'csv',
              'source.monitor-interval' = '1 h');"""
        unconnected = "EXECUTE STATEMENT SET BEGIN {} {} END;".format(
            *(
                f"INSERT INTO nowhere SELECT k, k FROM quiet /*+ OPTIONS('source.monitor-interval' = '{hours} h') */;"
                for hours in (1, 2)
            )
        )
        usages = []
        for query in unconnected, "INSERT INTO nowhere SELECT k, COUNT(*) FROM quiet GROUP BY k;":
            settings = {"execution.checkpointing.interval": f"{interval} s"}
            with new_cluster(workers=workers, slots=parallelism // workers, settings=settings) as cluster:
                cluster.wait_for_checkpoint(cluster.submit(quiet + query))
                usages += watch(seconds, cluster.workers)
    without, connected = usages
    channels = parallelism**2
    print(
        f"a channel: {(connected.resident_mib - without.resident_mib) * 1024 / channels:.1f} KiB for its two ends, and",
        f"{(connected.cores - without.cores) * interval / channels * 1e6:.0f} µs of CPU for each checkpoint",
    )


def measure_heartbeats(seconds: float) -> None:
    workers, parallelism, beats = 4, 128, 10
    settings = {"heartbeat.interval": f"{1000 // beats} ms", "execution.checkpointing.interval": "1 h"}
    with new_cluster(workers=workers, slots=parallelism // workers, settings=settings) as cluster:
        (bare,) = watch(seconds, [cluster.manager])
        job = cluster.submit(counting(parallelism, rows_per_second=1))
        operators = len(cluster.wait_for_state(job, "RUNNING")["vertices"]) * parallelism
        (loaded,) = watch(seconds, [cluster.manager])
    print(
        f"a heartbeat: {bare.cores / beats / workers * 1e6:.0f} µs of the job manager's CPU, and",
        f"{(loaded.cores - bare.cores) / beats / operators * 1e6:.1f} µs for each subtask of each operator",
    )


def measure_manifests(count: int) -> None:
    """Without heartbeats to speak of, all that the job manager does is for checkpoints."""
    parallelism = 32
    settings = {
        "heartbeat.interval": "1 min",
        "heartbeat.timeout": "4 min",
        "execution.checkpointing.interval": "200 ms",
    }
    with new_cluster(workers=1, slots=parallelism, settings=settings) as cluster:
        job = cluster.submit(counting(parallelism, rows_per_second=5000))
        cluster.wait_for_state(job, "RUNNING")
        folder, sizes, began = cluster.data / "checkpoints" / job, dict[str, int](), cpu_seconds(cluster.manager)

        def has_seen_enough() -> bool:
            for manifest in sorted(folder.glob("manifest-*"))[-1:]:
                with suppress(FileNotFoundError):
                    sizes[manifest.name] = manifest.stat().st_size
            return len(sizes) >= count

        wait_for("the manifests", has_seen_enough, TIMEOUT)
        cpu = (cpu_seconds(cluster.manager) - began) / count
    print(
        f"a manifest, for each stateful subtask: {max(sizes.values()) / parallelism / 1024:.1f} KiB after {count}",
        f"checkpoints, and {cpu / parallelism * 1e6:.0f} µs of the job manager's CPU for each checkpoint",
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./dev bench-cluster", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("action", choices=["neighbours", "many-jobs", "wide", "slow-s3", "costs"], metavar="ACTION")
    parser.add_argument("--megabytes", type=int, default=500, help="for neighbours: of the neighbour's state")
    parser.add_argument("--jobs", type=int, default=200, help="for many-jobs")
    parser.add_argument("--workers", type=int, default=16, help="for wide")
    parser.add_argument("--parallelism", type=int, nargs="+", help="for wide and slow-s3")
    parser.add_argument("--checkpoints", type=int, default=5, help="for wide and slow-s3: how many are timed")
    parser.add_argument("--seconds", type=float, default=20, help="for many-jobs and costs: how long CPU is counted")
    options = parser.parse_args()
    match options.action:
        case "neighbours":
            measure_neighbours(options.megabytes)
        case "many-jobs":
            measure_many_jobs(options.jobs, options.seconds)
        case "wide":
            for parallelism in options.parallelism or [128]:
                measure_wide(options.workers, parallelism, options.checkpoints)
        case "slow-s3":
            measure_slow_s3(options.parallelism or [1, 4, 16], options.checkpoints)
        case "costs":
            measure_channels(options.seconds)
            measure_heartbeats(options.seconds)
            measure_manifests(50)
    return 0


if __name__ == "__main__":
    sys.exit(main())
