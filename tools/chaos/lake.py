"""The job of docs/database-to-lake.md under faults, while both of its databases are written to."""

import contextlib
import itertools
import random
import re
import signal
import threading
import time
import urllib.error
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pymysql

from chaos.faults import last_a_while
from chaos.world import LONGEST_RECOVERY, PARALLELISMS
from devkit import s3
from devkit.cluster import BRISK, ENDED, Cluster
from devkit.iceberg import RestServer, rows_of
from devkit.mysql import GTIDS, PASSWORD, WITHOUT_SYNC, Mysql, series
from devkit.paths import ROOT
from devkit.postgres import Postgres
from devkit.processes import Server, wait_for

ORDERS, CUSTOMERS = 20_000, 2000
SETTINGS = BRISK | {
    "heartbeat.timeout": "1500 ms",
    "execution.checkpointing.interval": "400 ms",
    "restart-strategy.exponential-delay.max-backoff": "200 ms",
}
# A job is replaced after so many faults, so that many of them meet a snapshot.
FAULTS_PER_JOB = 25


def change_orders(chance: random.Random) -> str:
    """Some notes are long enough for the log to leave them out."""
    id, other = chance.randrange(2 * ORDERS), chance.randrange(2 * ORDERS)
    note = f"repeat('{chance.random()}', {chance.choice([1, 1, 1, 200])})"
    placed = f"DATE '2026-01-01' + {chance.randrange(90)}"
    return chance.choice(
        [
            f"INSERT INTO orders VALUES ({id}, {other % CUSTOMERS}, 0.01, {placed}, {note}) ON CONFLICT DO NOTHING",
            f"UPDATE orders SET total = total + 1 WHERE id BETWEEN {id} AND {id + 9}",
            f"UPDATE orders SET customer = {other % CUSTOMERS}, placed = {placed} WHERE id = {id}",
            f"UPDATE orders SET note = {note} WHERE id = {id}",
            f"UPDATE orders SET id = {other} WHERE id = {id} AND NOT EXISTS (SELECT FROM orders WHERE id = {other})",
            f"DELETE FROM orders WHERE id = {id}",
        ]
    )


def change_customers(chance: random.Random) -> str:
    id, other = chance.randrange(CUSTOMERS), chance.randrange(CUSTOMERS)
    return chance.choice(
        [
            f"REPLACE INTO customers VALUES ({id}, 'new {other}')",
            f"UPDATE customers SET name = 'é {other}' WHERE id = {id}",
            f"UPDATE IGNORE customers SET id = {other} WHERE id = {id}",
            f"DELETE FROM customers WHERE id = {id}",
            f"SET binlog_transaction_compression = {chance.choice(['ON', 'OFF'])}",
        ]
    )


class Lake:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.store = stack.enter_context(closing(s3.ObjectStore(folder)))
        self.catalog = stack.enter_context(closing(RestServer(folder, self.store)))
        self.postgres = stack.enter_context(closing(Postgres(wal_level="logical", fsync="off")))
        self.mysql = stack.enter_context(closing(Mysql(**GTIDS, **WITHOUT_SYNC)))
        self.cluster = stack.enter_context(Cluster(folder, 3, settings=SETTINGS | self.store.settings()))
        self.job = ""
        self.postgres.query(
            "CREATE TABLE orders "
            "(id bigint PRIMARY KEY, customer int, total numeric(12, 2), placed timestamp, note text);"
            "ALTER TABLE orders ALTER note SET STORAGE EXTERNAL;"
            f"INSERT INTO orders SELECT 2 * n, n % {CUSTOMERS}, n, DATE '2026-01-01' + n % 90, 'first' "
            f"FROM generate_series(1, {ORDERS}) n"
        )
        self.mysql.query(
            "CREATE TABLE customers (id int PRIMARY KEY, name text);"
            f"INSERT INTO customers SELECT n, CONCAT('first ', n) FROM {series(CUSTOMERS)}"
        )

    def start_afresh(self, chance: random.Random) -> None:
        if self.job:
            self.cluster.command("jobs", "cancel", self.job)
            self.cluster.wait_for_state(self.job, "CANCELED")
            self.catalog.client.drop_table("shop.sales")
            wait_for("the slot to be free", lambda: not self.postgres.query("SELECT 1 FROM pg_stat_replication"))
        script = (ROOT / "docs/database-to-lake.md").read_text().split("```sql")[1].split("```")[0]
        small_chunks = "'scan.incremental.snapshot.chunk.size' = '100'"
        for host, port in {"orders-db": self.postgres.port, "customers-db": self.mysql.port}.items():
            script = re.sub(f"'{host}', 'port' = '\\d+'", f"'127.0.0.1', 'port' = '{port}', {small_chunks}", script)
            script = script.replace(f"${{secret:{host}}}", PASSWORD.replace("'", "''"))
        script = script.replace("http://catalog:8181", self.catalog.url).replace("'86400000'", "'20000'")
        self.job = self.cluster.submit(f"SET 'parallelism.default' = '{chance.choice(PARALLELISMS)}';{script}")

    @contextlib.contextmanager
    def writing(self, seed: int) -> Iterator[None]:
        is_over = threading.Event()

        def write(query: Callable[[str], object], change: Callable[[random.Random], str], count: int) -> None:
            chance = random.Random(seed)
            while not is_over.wait(0.03):
                with contextlib.suppress(RuntimeError, pymysql.OperationalError):  # The database is away.
                    query(";".join(change(chance) for _ in range(count)))

        work = [(self.postgres.query, change_orders, 20), (self.mysql.query, change_customers, 4)]
        writers = [threading.Thread(target=write, args=each) for each in work]
        for writer in writers:
            writer.start()
        try:
            yield
        finally:
            is_over.set()
            for writer in writers:
                writer.join()

    def describe_job(self) -> Any:
        for server in [self.cluster.manager, *self.cluster.workers]:
            if server.process.poll() is not None:
                raise RuntimeError(f"{server.log.stem} has exited with status {server.process.returncode}")
        job = self.cluster.job(self.job)
        if job["state"] in ENDED:
            raise RuntimeError(f"the job is {job['state']}: {job['millrace']['failures'][-1:]}")
        return job["millrace"]

    def await_checkpoint(self) -> None:
        def latest() -> int:
            return int((self.describe_job()["checkpoints"]["latest"]["completed"] or {"id": 0})["id"])

        first = latest()
        wait_for("a new checkpoint", lambda: latest() > first, LONGEST_RECOVERY)

    def compare(self) -> bool:
        """Requires that nothing is written. A last change in each database shows when the job has caught up."""
        mark = f"mark {time.time()}"
        self.mysql.query(f"REPLACE INTO customers VALUES (-1, '{mark}')")
        self.postgres.query(
            f"DELETE FROM orders WHERE id = -1; INSERT INTO orders VALUES (-1, -1, 0, 'epoch', '{mark}')"
        )

        def has_caught_up() -> bool:
            self.await_checkpoint()
            marked = self.catalog.client.load_table("shop.sales").scan(f"customer = '{mark}' AND note = '{mark}'")
            return bool(marked.to_arrow().num_rows)

        wait_for("the table to catch up", has_caught_up, LONGEST_RECOVERY)
        names = {str(id): name for id, name in self.mysql.query("TABLE customers")}
        orders = self.postgres.query("TABLE orders")
        expected = Counter((id, names[customer], *rest) for id, customer, *rest in orders if customer in names)
        found = Counter(tuple(map(str, row)) for row in rows_of(self.catalog.client.load_table("shop.sales")))
        lost, wrong = expected - found, found - expected
        attempts = self.describe_job()["attempt"]
        print(
            f"{expected.total()} rows after {attempts} attempts: {lost.total()} lost, {wrong.total()} repeated or wrong"
        )
        for row in [*lost][:5] + [*wrong][:5]:
            print(f"    {'lost' if row in lost else 'wrong'}: {str(row)[:150]}")
        return found == expected


def restarting(server: Server, start: Callable[[], None], chance: random.Random) -> None:
    server.kill()
    last_a_while(chance)
    start()


def kill_worker(lake: Lake, chance: random.Random) -> None:
    worker = chance.choice(lake.cluster.workers)
    restarting(worker, worker.start, chance)


def pausing(server: Server, chance: random.Random) -> None:
    server.process.send_signal(signal.SIGSTOP)
    last_a_while(chance)
    server.process.send_signal(signal.SIGCONT)


def restart_postgres(lake: Lake, chance: random.Random) -> None:
    """SIGQUIT makes it stop as in a crash, with all its processes."""
    lake.postgres.server.process.send_signal(chance.choice([signal.SIGINT, signal.SIGQUIT]))
    lake.postgres.server.process.wait(60)
    last_a_while(chance)
    lake.postgres.start()


def rescale(lake: Lake, chance: random.Random) -> None:
    with contextlib.suppress(urllib.error.HTTPError):  # The job is restarting.
        lake.cluster.call("PATCH", f"/jobs/{lake.job}/rescaling?parallelism={chance.choice(PARALLELISMS)}")


FAULTS: dict[str, Callable[[Lake, random.Random], None]] = {
    "kill a worker": kill_worker,
    "kill the job manager": lambda lake, chance: restarting(lake.cluster.manager, lake.cluster.restart_manager, chance),
    "pause a worker": lambda lake, chance: pausing(chance.choice(lake.cluster.workers), chance),
    "pause the job manager": lambda lake, chance: pausing(lake.cluster.manager, chance),
    "pause the catalog": lambda lake, chance: pausing(lake.catalog.server, chance),
    "rescale": rescale,
    "restart PostgreSQL": restart_postgres,
    "kill MySQL": lambda lake, chance: restarting(lake.mysql.server, lake.mysql.start, chance),
    "kill the catalog": lambda lake, chance: restarting(lake.catalog.server, lake.catalog.start, chance),
}


def is_exact_after(count: int, seed: int, folder: Path, stack: ExitStack) -> bool:
    lake = Lake(folder, stack)
    chance = random.Random(seed)
    names = itertools.chain.from_iterable(chance.sample(list(FAULTS), len(FAULTS)) for _ in itertools.count())
    for faults in itertools.batched(zip(range(1, count + 1), names, strict=False), FAULTS_PER_JOB):
        with lake.writing(chance.getrandbits(32)):
            lake.start_afresh(chance)
            for number, name in faults:
                time.sleep(chance.uniform(0, 0.6))
                print(f"{time.strftime('%T')} {number:3}: {name}", flush=True)
                FAULTS[name](lake, chance)
                # Otherwise the next fault meets a job that is still recovering.
                if chance.random() < 0.6:
                    lake.await_checkpoint()
        if not lake.compare():
            return False
    return True
