"""Measures a lookup in the state of a running job, and how long output pauses when `millrace apply` replaces a job."""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from devkit import kafka
from devkit.cluster import Cluster, millrace
from devkit.processes import wait_for
from probe import BYTES_PER_KEY, TIMEOUT, Probe, filling_table

LOOKUPS = 100


def milliseconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def measure_lookups(cluster: Cluster, megabytes: int) -> None:
    """Each lookup is a whole `millrace state query`: a process, a session, a plan and a job."""
    keys = megabytes * 1_000_000 // BYTES_PER_KEY
    job = cluster.submit(f"""
        SET 'parallelism.default' = '2'; SET 'execution.checkpointing.interval' = '1 s'; {filling_table(keys)}
        CREATE TABLE trickle (k BIGINT, text STRING) WITH ('connector' = 'datagen', 'rows-per-second' = '1000',
          'fields.k.min' = '1', 'fields.k.max' = '{keys}');
        CREATE TABLE nowhere (k BIGINT, text STRING) WITH ('connector' = 'blackhole');
        INSERT INTO nowhere SELECT k, MAX(text) FROM (TABLE filling UNION ALL TABLE trickle) GROUP BY k;""")
    cluster.wait_for_state(job, "RUNNING")

    def is_filled() -> bool:
        time.sleep(0.5)
        return bool(sum(each["write-records"] for each in cluster.subtasks(job, "filling")) >= keys)

    def look_up(key: int) -> None:
        query = f"SELECT * FROM aggregate_1 WHERE k = {key}"
        done = millrace("state", "query", job, "--jobmanager", cluster.url, "-o", "csv", "-e", query)
        if f"+I,{key}," not in done.stdout:
            raise RuntimeError(f"key {key} was not found: {done.stderr}")

    wait_for("the state to fill", is_filled, TIMEOUT)
    cluster.wait_for_checkpoint(job)
    size = cluster.job(job)["millrace"]["checkpoints"]["latest"]["completed"]["state_size"]
    times = sorted(milliseconds(partial(look_up, random.randint(1, keys))) for _ in range(LOOKUPS))
    print(f"{keys} keys, in a checkpoint of {size / 1e6:.0f} MB")
    median, slow = statistics.median(times), times[LOOKUPS * 95 // 100]
    print(f"  a lookup: median {median:.0f} ms, 95% {slow:.0f} ms, worst {times[-1]:.0f} ms")
    cluster.command("jobs", "cancel", job).check_returncode()


def measure_upgrades(cluster: Cluster, brokers: str, megabytes: int, repeats: int) -> None:
    keys = megabytes * 1_000_000 // BYTES_PER_KEY
    with closing(Probe(brokers, keys)) as probe:
        history = f"{filling_table(keys)} {probe.tables()} INSERT INTO pings SELECT k, 0e0, text FROM filling;"
        millrace("run", "-e", history, timeout=TIMEOUT).check_returncode()

        def apply(action: str, text: str, timeout_hours: int) -> None:
            script = cluster.folder / "job.sql"
            script.write_text(f"""
                SET 'pipeline.name' = 'pings'; SET 'parallelism.default' = '2';
                SET 'execution.checkpointing.timeout' = '{timeout_hours} h';
                SET 'execution.checkpointing.interval' = '1 s'; {probe.tables()}
                INSERT INTO answers SELECT k, MAX(sent), MAX({text}) FROM pings GROUP BY k HAVING MAX(sent) > 0;""")
            done = millrace("apply", script, "--rebuild", "--jobmanager", cluster.url, timeout=TIMEOUT)
            if done.stdout.split()[1:2] != [action]:
                raise RuntimeError(f"expected {action}: {done.stdout}{done.stderr}")

        apply("start", "text", 1)
        print(f"{keys} keys, from a topic")
        for number in range(repeats):
            text = f"text || '{number}'"
            for action, hours in (("rebuild", number + 1), ("upgrade", number + 2)):
                began = time.perf_counter()
                pause = probe.pause_around(partial(apply, action, text, hours))
                print(
                    f"  {action}: output paused for {pause:.1f} s, of {time.perf_counter() - began:.0f} s", flush=True
                )


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench-state", description=__doc__)
    parser.add_argument("action", choices=["lookup", "apply"])
    parser.add_argument("--megabytes", type=int, help="of state; 2200 for a lookup and 500 for an apply by default")
    parser.add_argument("--repeats", type=int, default=3, help="of an apply")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="millrace-state-") as folder,
        Cluster(Path(folder), settings={"millrace.memory.budget": "1 gb"}) as cluster,
    ):
        if arguments.action == "lookup":
            measure_lookups(cluster, arguments.megabytes or 2200)
            return 0
        with kafka.broker() as brokers:
            measure_upgrades(cluster, brokers, arguments.megabytes or 500, arguments.repeats)
    return 0


if __name__ == "__main__":
    sys.exit(main())
