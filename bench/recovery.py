"""Measures how long exactly-once output pauses when a worker or the leader dies, and when a job is rescaled."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from devkit import kafka, kubernetes, s3
from devkit.failover import FailoverCluster
from devkit.processes import Server, is_listening, wait_for
from probe import BYTES_PER_KEY, TIMEOUT, Probe, filling_table


def script(probe: Probe) -> str:
    """Random text fills the state. Each ping then reads and changes the row of one key, and is answered."""
    return f"""
SET 'parallelism.default' = '2';
SET 'execution.checkpointing.interval' = '1 s';
{filling_table(probe.keys)} {probe.tables()}
INSERT INTO answers SELECT k, MAX(sent), MAX(text)
FROM (SELECT k, 0e0 AS sent, text FROM filling UNION ALL SELECT k, sent, '' FROM pings) GROUP BY k HAVING MAX(sent) > 0;
"""


def measure(cluster: FailoverCluster, brokers: str, megabytes: int, repeats: int) -> None:
    keys = megabytes * 1_000_000 // BYTES_PER_KEY
    with closing(Probe(brokers, keys)) as probe:
        job = cluster.submit(script(probe))
        cluster.wait_for_state(job, "RUNNING")

        def filled() -> int:
            time.sleep(0.5)
            return sum(each["write-records"] for each in cluster.subtasks(job, "filling"))

        wait_for("the state to fill", lambda: filled() >= keys, TIMEOUT)
        probe.await_answer()
        size = cluster.job(job)["millrace"]["checkpoints"]["latest"]["completed"]["state_size"]
        print(f"{keys} keys, in a checkpoint of {size / 1e6:.0f} MB", flush=True)

        def death_of(server: Server) -> float:
            pause = probe.pause_around(server.kill)
            server.start()
            return pause

        def busy_worker() -> Server:
            name = cluster.subtasks(job, "answers")[0]["taskmanager-id"]
            return next(worker for worker in cluster.workers if name in worker.output())

        def leader() -> Server:
            leading, standby = cluster.leader_and_standby()
            standby.server.wait_until("the standby", partial(is_listening, standby.rest_port))
            cluster.use(standby)
            return leading.server

        def rescale(parallelism: int) -> float:
            return probe.pause_around(
                lambda: cluster.command("jobs", "rescale", job, "-p", str(parallelism)).check_returncode()
            )

        steps: dict[str, Callable[[], float]] = {
            "nothing happens": lambda: probe.pause_around(lambda: None),
            "a worker dies": lambda: death_of(busy_worker()),
            "the leader dies": lambda: death_of(leader()),
            "from 2 to 4": lambda: rescale(4),
            "from 4 to 2": lambda: rescale(2),
        }
        rounds = [[step() for step in steps.values()] for _ in range(repeats)]
        for name, pauses in zip(steps, zip(*rounds, strict=True), strict=True):
            print(f"  {name:16}", *(f"{pause:5.1f} s" for pause in pauses), flush=True)
        cluster.command("jobs", "cancel", job).check_returncode()


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench-recovery", description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[10, 1000], help="of state")
    parser.add_argument("--storage", choices=["s3", "disk"], default="s3")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="millrace-recovery-")))
        brokers = stack.enter_context(kafka.broker())
        api = stack.enter_context(closing(kubernetes.ApiServer(folder)))
        store = None
        if arguments.storage == "s3":
            store = stack.enter_context(closing(s3.ObjectStore(folder)))
        settings = {"millrace.memory.budget": "2 gb"}
        cluster = stack.enter_context(FailoverCluster(folder, api, store, workers=3, settings=settings))
        for megabytes in arguments.megabytes:
            measure(cluster, brokers, megabytes, arguments.repeats)
    return 0


if __name__ == "__main__":
    sys.exit(main())
