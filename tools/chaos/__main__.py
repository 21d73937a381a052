"""Runs a job under faults, and compares its output with the answer computed from its input."""

import argparse
import itertools
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from chaos import lake
from chaos.faults import FAULTS, schedule
from chaos.queries import grouped
from chaos.workload import Workload, differences
from chaos.world import World
from devkit import kubernetes, s3
from devkit.failover import ELECTION, QUICK_ELECTION, FailoverCluster
from devkit.kafka import ApacheKafka
from devkit.network import Link
from devkit.processes import free_port
from devkit.volume import Volume

# Short enough that some of the pauses and partitions outlast them.
SETTINGS = QUICK_ELECTION | {
    f"{ELECTION}.lease-duration": "2 s",
    f"{ELECTION}.renew-deadline": "2 s",
    "heartbeat.interval": "200 ms",
    "heartbeat.timeout": "1500 ms",
    "execution.checkpointing.interval": "300 ms",
    "execution.checkpointing.min-pause": "300 ms",
    "restart-strategy.exponential-delay.initial-backoff": "50 ms",
    "restart-strategy.exponential-delay.max-backoff": "200 ms",
    "s3.retry.timeout": "3 s",
}


def start(folder: Path, seed: int, stack: ExitStack) -> World:
    api = stack.enter_context(closing(kubernetes.ApiServer(folder)))
    store = stack.enter_context(closing(s3.ObjectStore(folder)))
    inner, outer = free_port(), free_port()
    protocols = {"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,LINKED:PLAINTEXT"}
    broker = ApacheKafka(folder, protocols, {"LINKED": inner}, {"LINKED": outer})
    stack.callback(broker.server.kill)
    link = stack.enter_context(closing(Link(inner, outer)))
    cluster = stack.enter_context(FailoverCluster(folder, api, store, workers=3, settings=SETTINGS, has_links=True))
    workload = Workload(broker.address, seed, folder / "output")
    stack.callback(workload.is_over.set)
    return World(cluster, broker, link, store, Volume(folder / "volume"), workload)


def inflict(world: World, count: int, seed: int) -> None:
    chance = random.Random(seed)
    world.submit(chance)
    world.await_checkpoint()
    for number, name in enumerate(itertools.islice(schedule(random.Random(seed)), count), 1):
        with FAULTS[name](world, random.Random(chance.random())) as detail:
            print(f"{time.strftime('%T')} {number:3}: {name} ({detail})", flush=True)
        # Otherwise the next fault meets a job that is still recovering.
        if chance.random() < 0.5:
            world.await_checkpoint()
        time.sleep(chance.uniform(0, 0.3))
        world.revive()


def compare(world: World) -> bool:
    workload = world.workload
    with workload.paused():
        workload.is_over.set()
        world.await_input_checkpointed()
        # That closes the last windows, and brings out whatever would be repeated.
        world.stop("--drain")
    print(f"{world.jobs} jobs have needed {world.earlier_attempts} attempts")
    faults = Counter[str]()
    for name, answer in workload.answer().items():
        expected = grouped(answer, lambda row: row.get("kind"))
        found = grouped(workload.read(name), lambda row: row.get("kind"))
        for kind in expected | found:
            wrong = differences(name, expected[kind], found[kind])
            label = f"{name}, {kind}" if kind else name
            print(f"{label}: {len(expected[kind])} rows expected; {dict(wrong) or 'none lost, repeated or wrong'}")
            faults += wrong
    return not faults


def is_exact_after(count: int, seed: int, folder: Path, stack: ExitStack) -> bool:
    world = start(folder, seed, stack)
    inflict(world, count, seed)
    return compare(world)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lake", action="store_true", help="run the job from two databases to Iceberg instead")
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="millrace-chaos-"))
    print(f"the logs are in {folder}, which is kept if the run fails", flush=True)
    with ExitStack() as stack:
        if not (lake.is_exact_after if arguments.lake else is_exact_after)(
            arguments.faults, arguments.seed, folder, stack
        ):
            return 1
    shutil.rmtree(folder)
    print(f"the output is exact after {arguments.faults} faults")
    return 0


if __name__ == "__main__":
    sys.exit(main())
