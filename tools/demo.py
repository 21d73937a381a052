"""Runs a GROUP BY from Kafka on a job manager and two task managers, kills one of those, and checks the totals."""

import sys
import tempfile
import time
from pathlib import Path

from devkit import kafka
from devkit.cluster import Cluster
from devkit.orders import Orders
from devkit.processes import wait_for

PRODUCTS = ["anvil", "barrow", "chisel", "flour", "grain", "sluice"]
SETTINGS = {"parallelism.default": "2", "execution.checkpointing.interval": "1 s"}


def say(text: str) -> None:
    print(f"\n== {text}", flush=True)


def show_totals(orders: Orders) -> None:
    totals = orders.published()
    cells = (f"{product} {totals.get(product, (0, 0))[1]:>7}" for product in PRODUCTS)
    print(f"{orders.count:>6} orders sent |", " | ".join(cells), flush=True)


def trade(orders: Orders, rounds: int) -> None:
    for _ in range(rounds):
        orders.send(500)
        time.sleep(0.4)  # A pace that the eye can follow.
        show_totals(orders)


def run(brokers: str, folder: Path) -> None:
    orders = Orders(brokers, PRODUCTS)
    say("Starting a job manager and two task managers")
    with Cluster(folder, settings=SETTINGS) as cluster:
        say(f"Submitting to {cluster.url}")
        print(orders.job())
        job = cluster.submit(orders.job())
        cluster.wait_for_state(job, "RUNNING")
        say(f"Job {job} is running. The amount of each product, as read from its output topic:")
        trade(orders, 6)
        cluster.wait_for_checkpoint(job)

        say(f"kill -9 {cluster.workers[0].process.pid}, a task manager that holds half of the partitions and keys")
        cluster.workers[0].kill()
        trade(orders, 6)
        cluster.wait_for_attempt(job, 2)
        say("millrace jobs show")
        print(cluster.command("jobs", "show", job).stdout, end="")

        wait_for("the totals to match the input", orders.is_settled, timeout=60)
        say("The final totals")
        show_totals(orders)
        print(f"They match the {orders.count} orders that were sent: none was lost, and none was counted twice.")


def main() -> int:
    try:
        with kafka.broker() as brokers, tempfile.TemporaryDirectory(prefix="millrace-demo-") as folder:
            run(brokers, Path(folder))
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
