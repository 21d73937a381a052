"""What checkpoints cost: their size and pause, their time under backpressure, and the speed after a restore."""

import json
import random
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from devkit import kafka
from devkit.cluster import Cluster
from devkit.paths import MILLRACE
from devkit.processes import wait_for
from devkit.tables import table, topic_options
from engines import DISCARDING, cpu_seconds_of_cluster, fresh_cluster, set_all
from latency import Stopwatch
from nexmark.workload import PARTITIONS, send_events, tables, topic_with
from topics import brokers

STATE_KEYS, PAYLOAD_BYTES = 2_000_000, 1000
SINK_ROWS_PER_SECOND = 20_000
HOUR = 3600


def last_checkpoint(cluster: Cluster, job: str) -> Any:
    return cluster.call("GET", f"/jobs/{job}/checkpoints")["latest"]["completed"]


def wait_until_read(cluster: Cluster, job: str, source: str, rows: int) -> None:
    cluster.wait_for_state(job, "RUNNING")
    wait_for("the input", lambda: sum(each["write-records"] for each in cluster.subtasks(job, source)) >= rows, HOUR)


def measure_increment() -> None:
    """The pause is the longest delay of rows that pass through the aggregate all the while."""
    stopwatch = Stopwatch(rate=200)
    first = {"connector": "datagen", "rows-per-second": 10**9, "fields.payload.length": PAYLOAD_BYTES}
    first |= {"fields.k.kind": "sequence", "fields.k.start": 1, "fields.k.end": STATE_KEYS}
    changes = kafka.create_topic(brokers(), PARTITIONS)
    script = set_all({"parallelism.default": 2, "execution.checkpointing.interval": "10 s"}) + stopwatch.tables()
    script += table("first_rows", "k BIGINT, payload STRING", first)
    script += table("changes", "k BIGINT", topic_options(brokers(), changes), {"scan.startup.mode": "earliest-offset"})
    script += """INSERT INTO answers SELECT k, MAX(sent), COUNT(*) + COALESCE(CHAR_LENGTH(MAX(payload)), 0) FROM (
          SELECT k, 0 AS sent, payload FROM first_rows UNION ALL SELECT k, 0, '' FROM changes
          UNION ALL SELECT -k - 1, sent, '' FROM questions)
        GROUP BY k HAVING k < 0"""
    # A condition on the key alone would be applied before the aggregate.
    script += " OR COUNT(*) < 0"
    with fresh_cluster() as cluster:
        job = cluster.submit(script)
        wait_until_read(cluster, job, "Scan first_rows", STATE_KEYS)
        cluster.wait_for_checkpoint(job)
        before = last_checkpoint(cluster, job)["id"]
        keys = random.Random(1).sample(range(1, STATE_KEYS + 1), STATE_KEYS // 100)
        kafka.produce(brokers(), changes, ({"value": json.dumps({"k": key})} for key in keys))
        wait_until_read(cluster, job, "Scan changes", len(keys))
        if last_checkpoint(cluster, job)["id"] != before:
            raise RuntimeError("the changes were spread over two checkpoints")
        delays = stopwatch.run(until=lambda: last_checkpoint(cluster, job)["id"] != before)
        taken = last_checkpoint(cluster, job)
    uploaded, size = taken["checkpointed_size"], taken["state_size"]
    print(f"uploaded {uploaded / 1e6:.0f} of {size / 1e6:.0f} MB ({uploaded / size:.1%})", end=", ")
    print(f"and no row was delayed by over {max(delays):.0f} ms")


def read_slowly(lines: IO[bytes]) -> None:
    due = 0.0
    for number, _ in enumerate(lines):
        if number % 200 == 0:
            time.sleep(max(0.0, due - time.monotonic()))
            due = max(due, time.monotonic() - 0.01) + 200 / SINK_ROWS_PER_SECOND


def measure_backpressure(events: int, checkpoints: int = 10) -> None:
    """The sink prints the changes of a GROUP BY to a pipe that is read slowly."""
    script = tables(topic_with(events)) + set_all({"table.exec.mini-batch.enabled": "false"})
    script += "CREATE TABLE shown WITH ('connector' = 'print') AS "
    script += "SELECT auction, COUNT(*) AS n FROM bids GROUP BY auction"
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), workers=0) as cluster:
        command = [str(MILLRACE), "taskmanager", "--slots", "2", "--jobmanager", f"127.0.0.1:{cluster.rpc_port}"]
        command += ["--data-dir", f"{folder}/worker"]
        worker = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        try:
            threading.Thread(target=read_slowly, args=[worker.stdout], daemon=True).start()
            job = cluster.submit(script.replace("${DIR}", folder))
            durations: dict[int, int] = {}
            while len(durations) < checkpoints:
                taken = wait_for("a checkpoint", lambda: last_checkpoint(cluster, job))
                durations[taken["id"]] = taken["end_to_end_duration"]
                time.sleep(0.2)
        finally:
            worker.kill()
    print("checkpoints took", *durations.values(), "ms")


def measure_resuming(queries: Mapping[str, str], events: int) -> None:
    for name, query in queries.items():
        straight, resumed = time_second_half(DISCARDING + query, events)
        print(
            f"{name}\t{straight:.2f} CPU-s straight on, {resumed:.2f} resumed ({straight / resumed:.0%} of the speed)"
        )


def time_second_half(insert: str, events: int) -> tuple[float, float]:
    topic = kafka.create_topic(brokers(), PARTITIONS)
    send_events(topic, events // 2)
    with fresh_cluster(workers=1, settings={"heartbeat.timeout": "1 h"}) as cluster:
        script = tables(topic, bounded=False).replace("${DIR}", str(cluster.folder)) + insert

        def cpu_until_done(job: str, rows: int, started: float) -> float:
            wait_until_read(cluster, job, "Scan events", rows)
            cluster.wait_for_checkpoint(job)
            return cpu_seconds_of_cluster(cluster) - started

        job = cluster.submit(script)
        cpu_until_done(job, events // 2, 0)
        savepoint = cluster.command("jobs", "savepoint", job).stdout.strip()
        # The job must meet the second half as a backlog, as the resumed one will.
        cluster.workers[0].process.send_signal(signal.SIGSTOP)
        send_events(topic, events, skipped=events // 2)
        started = cpu_seconds_of_cluster(cluster)
        cluster.workers[0].process.send_signal(signal.SIGCONT)
        straight = cpu_until_done(job, events, started)
        cluster.command("jobs", "cancel", job).check_returncode()

        started = cpu_seconds_of_cluster(cluster)
        job = cluster.submit(set_all({"execution.state-recovery.path": savepoint}) + script)
        return straight, cpu_until_done(job, events - events // 2, started)
