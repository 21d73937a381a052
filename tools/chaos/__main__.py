"""Runs a job under faults, and compares its output with the answer computed from its input."""

import argparse
import itertools
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from chaos.faults import FAULTS, World, schedule
from chaos.workload import OUTPUTS, Row, Workload, differences
from devkit import kubernetes, s3
from devkit.cluster import ENDED
from devkit.failover import QUICK_ELECTION, FailoverCluster
from devkit.kafka import ApacheKafka
from devkit.network import Link
from devkit.processes import free_port, wait_for

# Short enough that about half of the pauses and partitions outlast them.
SETTINGS = QUICK_ELECTION | {
    "heartbeat.interval": "200 ms",
    "heartbeat.timeout": "2 s",
    "execution.checkpointing.interval": "500 ms",
    "restart-strategy.exponential-delay.initial-backoff": "100 ms",
    "restart-strategy.exponential-delay.max-backoff": "1 s",
    "s3.retry.timeout": "3 s",
}
LONGEST_FAULT = 5.0
LONGEST_RECOVERY = 180


def start(folder: Path, seed: int, stack: ExitStack) -> tuple[World, Workload]:
    api = stack.enter_context(closing(kubernetes.ApiServer(folder)))
    store = stack.enter_context(closing(s3.ObjectStore(folder)))
    inner, outer = free_port(), free_port()
    protocols = {"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,LINKED:PLAINTEXT"}
    broker = ApacheKafka(folder, protocols, {"LINKED": inner}, {"LINKED": outer})
    stack.callback(broker.server.kill)
    link = stack.enter_context(closing(Link(inner, outer)))
    cluster = stack.enter_context(FailoverCluster(folder, api, store, workers=3, settings=SETTINGS, has_links=True))
    workload = Workload(broker.address, seed)
    stack.callback(workload.is_over.set)
    return World(cluster, broker, link, store, cluster.submit(workload.script(f"127.0.0.1:{outer}"))), workload


def revive(cluster: FailoverCluster) -> None:
    """Starts what has exited, as Kubernetes would. A crash is a finding."""
    for machine in [*cluster.managers, *cluster.machines]:
        status = machine.server.process.poll()
        if status not in (None, 0, 1, -signal.SIGKILL, -signal.SIGTERM, 128 + signal.SIGTERM):
            raise RuntimeError(f"{machine.server.log.stem} has crashed with status {status}")
        if status is not None:
            machine.server.start()


def latest_checkpoint(world: World) -> int:
    """0 while the job is not running."""
    revive(world.cluster)
    time.sleep(0.1)
    try:
        job = world.cluster.job(world.job)
    except OSError as error:
        if getattr(error, "code", None) == 404:
            raise RuntimeError("the cluster has forgotten the job") from error
        return 0
    if job["state"] in ENDED:
        raise RuntimeError(f"the job is {job['state']}: {job['millrace']['failures'][-1:]}")
    completed = job["millrace"]["checkpoints"]["latest"]["completed"]
    return int(completed["id"]) if completed and job["state"] == "RUNNING" else 0


def await_recovery(world: World) -> None:
    first = wait_for("the job to run", lambda: latest_checkpoint(world), LONGEST_RECOVERY)
    wait_for("a new checkpoint", lambda: latest_checkpoint(world) > first, LONGEST_RECOVERY)


def inflict(world: World, count: int, seed: int) -> None:
    chance = random.Random(seed)
    await_recovery(world)
    for number, name in enumerate(itertools.islice(schedule(random.Random(seed)), count), 1):
        duration, overlaps = chance.uniform(0, LONGEST_FAULT), chance.random() < 0.4
        with FAULTS[name](world, random.Random(chance.random())) as detail:
            print(f"{time.strftime('%T')} {number:3}: {name} ({detail}) for {duration:.1f} s", flush=True)
            time.sleep(duration)
        revive(world.cluster)
        # The next fault then meets a job that is still recovering.
        if not overlaps:
            await_recovery(world)


def compare(world: World, workload: Workload) -> bool:
    answer: dict[str, list[Row]] = workload.finish()

    def has_caught_up() -> bool:
        await_recovery(world)
        return all(len(workload.read(name)) >= len(answer[name]) for name in OUTPUTS)

    try:
        wait_for("all output", has_caught_up, LONGEST_RECOVERY)
    except TimeoutError as error:
        print(error)
    print(f"the job has needed {world.cluster.job(world.job)['millrace']['attempt']} attempts")
    # Whatever would be repeated is out once a savepoint has stopped the job.
    world.cluster.command("jobs", "stop", world.job).check_returncode()
    faults = Counter[str]()
    for name in OUTPUTS:
        found = differences(name, answer[name], workload.read(name))
        print(f"{name}: {len(answer[name])} rows expected; {dict(found) or 'none lost, repeated or wrong'}")
        faults += found
    return not faults


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="millrace-chaos-"))
    print(f"the logs are in {folder}, which is kept if the run fails", flush=True)
    with ExitStack() as stack:
        world, workload = start(folder, arguments.seed, stack)
        inflict(world, arguments.faults, arguments.seed)
        if not compare(world, workload):
            return 1
    shutil.rmtree(folder)
    print(f"the output is exact after {arguments.faults} faults")
    return 0


if __name__ == "__main__":
    sys.exit(main())
