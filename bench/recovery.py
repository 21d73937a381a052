"""Measures how long exactly-once output pauses when a worker or the leader dies, and when a job is rescaled."""

import argparse
import json
import random
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from itertools import pairwise
from pathlib import Path

from confluent_kafka import Producer

from devkit import kafka, kubernetes, s3
from devkit.failover import FailoverCluster
from devkit.processes import Server, is_listening, wait_for

TEXT_BYTES = 200
BYTES_PER_KEY = TEXT_BYTES + 30
TIMEOUT = 900


def script(brokers: str, pings: str, answers: str, keys: int) -> str:
    """Random text fills the state. Each ping then reads and changes the row of one key, and is answered."""
    cluster = f"'properties.bootstrap.servers' = '{brokers}'"
    return f"""
SET 'parallelism.default' = '2';
SET 'execution.checkpointing.interval' = '1 s';
CREATE TABLE filling (k BIGINT, text STRING) WITH ('connector' = 'datagen', 'rows-per-second' = '400000',
  'fields.k.kind' = 'sequence', 'fields.k.start' = '1', 'fields.k.end' = '{keys}',
  'fields.text.length' = '{TEXT_BYTES}');
CREATE TABLE pings (k BIGINT, sent DOUBLE) WITH ('connector' = 'kafka', 'topic' = '{pings}', {cluster},
  'format' = 'json', 'scan.startup.mode' = 'earliest-offset');
CREATE TABLE answers (k BIGINT PRIMARY KEY NOT ENFORCED, sent DOUBLE, text STRING) WITH (
  'connector' = 'upsert-kafka', 'topic' = '{answers}', {cluster}, 'key.format' = 'json', 'value.format' = 'json',
  'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = '{answers}');
INSERT INTO answers SELECT k, MAX(sent), MAX(text)
FROM (SELECT k, 0e0 AS sent, text FROM filling UNION ALL SELECT k, sent, '' FROM pings) GROUP BY k HAVING MAX(sent) > 0;
"""


class Probe:
    """Sends a ping every 50 ms, and notes when answers can be read."""

    def __init__(self, brokers: str, keys: int) -> None:
        self.brokers, self.keys = brokers, keys
        self.pings, self.answers = kafka.create_topic(brokers, 4), kafka.create_topic(brokers, 1)
        self.arrivals: list[tuple[float, float]] = []  # When an answer came, and when its ping was sent.
        self.is_over = threading.Event()
        self.thread = threading.Thread(target=self._run)
        self.thread.start()

    def close(self) -> None:
        self.is_over.set()
        self.thread.join()

    def _run(self) -> None:
        producer, reader = Producer(kafka.client_settings(self.brokers)), kafka.TopicReader(self.brokers, self.answers)
        while not self.is_over.is_set():
            ping = {"k": random.randint(1, self.keys), "sent": time.time()}
            producer.produce(self.pings, json.dumps(ping).encode())
            values = [message.value() for message in reader.poll()]
            reader.messages.clear()
            self.arrivals += [(time.time(), json.loads(value)["sent"]) for value in values if value]

    def await_answer(self) -> None:
        """To a ping that is sent from now on."""
        now = time.time()
        wait_for("an answer", lambda: self.arrivals and self.arrivals[-1][1] > now, TIMEOUT)

    def pause_around(self, action: Callable[[], object]) -> float:
        """The longest time between two answers. Without any fault that is the checkpoint interval."""
        self.await_answer()
        first = len(self.arrivals) - 1
        action()
        self.await_answer()
        self.await_answer()
        return max(later[0] - earlier[0] for earlier, later in pairwise(self.arrivals[first:]))


def measure(cluster: FailoverCluster, brokers: str, megabytes: int, repeats: int) -> None:
    keys = megabytes * 1_000_000 // BYTES_PER_KEY
    with closing(Probe(brokers, keys)) as probe:
        job = cluster.submit(script(brokers, probe.pings, probe.answers, keys))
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
