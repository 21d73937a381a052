"""A job runs on Apache Flink, is stopped with a savepoint, and goes on in Millrace without the records that it has read."""

import re
from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition

from devkit import kafka, maven
from devkit.cluster import millrace
from devkit.flink import Flink
from devkit.paths import ROOT
from devkit.processes import wait_for

TIME = "TIMESTAMP(3)"
MONEY = "DECIMAL(38, 2)"


def windows(function, bounds):
    return f"TABLE({function}(TABLE orders, DESCRIPTOR(ts), {bounds}))"


def seconds(count):
    return f"INTERVAL '{count}' SECOND"


def ranked(table, partition, order):
    return f"(SELECT *, ROW_NUMBER() OVER (PARTITION BY {partition} ORDER BY {order}) AS place_in_rank FROM {table})"


# By the name of its sink: the sink's columns and key, and the query.
KEYED = {
    "totals": (
        f"shop STRING, n BIGINT, total {MONEY}, mean INT, low DECIMAL(8, 2), buyers BIGINT, big BIGINT, items INT",
        "shop",
        """SELECT COALESCE(shop, '?'), COUNT(*), SUM(amount), AVG(item), MIN(amount), COUNT(DISTINCT buyer),
                  COUNT(DISTINCT buyer) FILTER (WHERE amount > 500), SUM(DISTINCT item)
           FROM orders GROUP BY COALESCE(shop, '?')""",
    ),
    "days": (
        "d STRING, doubled BIGINT, cheap INT",
        "d",
        """SELECT DATE_FORMAT(ts, 'yyyy-MM-dd'), SUM(id * 2), SUM(CASE WHEN amount < 10 THEN 1 ELSE 0 END)
           FROM orders GROUP BY DATE_FORMAT(ts, 'yyyy-MM-dd')""",
    ),
    "kinds": (
        "kind STRING, total INT, high INT, low INT, tens BIGINT, mean INT",
        "kind",
        "SELECT kind, SUM(price), MAX(price), MIN(price), COUNT(DISTINCT price / 100000), AVG(price) FROM prices GROUP BY kind",
    ),
    "loyalty": (
        "n BIGINT, buyers BIGINT",
        "n",
        "SELECT n, COUNT(*) FROM (SELECT buyer, COUNT(*) AS n FROM orders GROUP BY buyer) GROUP BY n",
    ),
    "paid": (
        "id BIGINT, city STRING, tag STRING, paid DOUBLE",
        "",
        "SELECT id, place.city, tags[1], paid FROM orders JOIN payments ON id = order_id WHERE buyer <> 3",
    ),
    "priced": (
        "id BIGINT, kind STRING, price INT",
        "id",
        "SELECT id, kind, price FROM orders LEFT JOIN prices ON orders.item = prices.item",
    ),
    "latest": (
        f"buyer INT, id BIGINT, ts {TIME}",
        "buyer",
        f"SELECT buyer, id, ts FROM {ranked('orders', 'buyer', 'ts DESC')} WHERE place_in_rank = 1",
    ),
    "first_paid": (
        "order_id BIGINT, paid DOUBLE",
        "order_id",
        f"""SELECT order_id, paid FROM {ranked("(SELECT *, PROCTIME() AS arrival FROM payments)", "order_id", "arrival")}
            WHERE place_in_rank = 1""",
    ),
    "earliest": (
        "item INT, id BIGINT",
        "item",
        f"SELECT item, id FROM {ranked('orders', 'item', 'ts')} WHERE place_in_rank = 1 AND item IS NOT NULL",
    ),
    "largest": (
        "buyer INT, place BIGINT, id BIGINT",
        "buyer, place",
        f"SELECT buyer, place_in_rank, id FROM {ranked('orders', 'buyer', 'amount DESC, id')} WHERE place_in_rank <= 3",
    ),
    "dearest": (
        "kind STRING, place BIGINT, item INT",
        "kind, place",
        f"SELECT kind, place_in_rank, item FROM {ranked('prices', 'kind', 'price DESC')} WHERE place_in_rank <= 2",
    ),
    "busiest": (
        "place BIGINT, item INT, n BIGINT",
        "place",
        """SELECT place, item, n FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY n DESC, item) AS place
           FROM (SELECT item, COUNT(*) AS n FROM orders GROUP BY item)) WHERE place <= 3""",
    ),
}
TIMED = {
    "tumbled": (
        f"shop STRING, ends {TIME}, n BIGINT, total {MONEY}, buyers BIGINT",
        "",
        f"""SELECT shop, window_end, COUNT(*), SUM(amount), COUNT(DISTINCT buyer) FROM {windows("TUMBLE", seconds(45))}
            GROUP BY shop, window_start, window_end""",
    ),
    "hopped": (
        f"shop STRING, ends {TIME}, mean INT, high DECIMAL(8, 2)",
        "",
        f"""SELECT shop, window_end, AVG(item), MAX(amount) FROM {windows("HOP", f"{seconds(15)}, {seconds(60)}")}
            GROUP BY shop, window_start, window_end""",
    ),
    "cumulated": (
        f"ends {TIME}, n BIGINT, items BIGINT",
        "",
        f"""SELECT window_end, COUNT(*), COUNT(DISTINCT item) FROM {windows("CUMULATE", f"{seconds(15)}, {seconds(90)}")}
            GROUP BY window_start, window_end""",
    ),
    "visits": (
        f"buyer INT, starts {TIME}, ends {TIME}, n BIGINT",
        "",
        f"""SELECT buyer, window_start, window_end, COUNT(*)
            FROM TABLE(SESSION(TABLE orders PARTITION BY buyer, DESCRIPTOR(ts), {seconds(20)}))
            GROUP BY buyer, window_start, window_end""",
    ),
    "grouped_hops": (
        f"shop STRING, ends {TIME}, n BIGINT",
        "",
        f"""SELECT shop, HOP_END(ts, {seconds(20)}, {seconds(60)}), COUNT(*) FROM orders
            GROUP BY shop, HOP(ts, {seconds(20)}, {seconds(60)})""",
    ),
    "best_of_window": (
        f"ends {TIME}, id BIGINT",
        "",
        f"""SELECT window_end, id FROM {ranked(windows("TUMBLE", seconds(45)), "window_start, window_end", "amount DESC, id")}
            WHERE place_in_rank <= 2""",
    ),
    "paid_soon": (
        "id BIGINT, paid DOUBLE",
        "",
        f"""SELECT id, paid FROM orders o LEFT JOIN payments p
            ON id = order_id AND p.ts BETWEEN o.ts AND o.ts + {seconds(8)}""",
    ),
}


@pytest.fixture(scope="module")
def flink():
    with closing(Flink()) as running:
        yield running


@pytest.fixture(autouse=True)
def java(monkeypatch):
    monkeypatch.setenv("JAVA_HOME", maven.java_home())
    monkeypatch.setenv("FLINK_HOME", str(maven.jars_of(ROOT / "tools/java/flink/pom.xml")))


def script_of(shop, queries, settings=""):
    sinks = "\n".join(shop.sink(name, columns, key) for name, (columns, key, _) in queries.items())
    inserts = "\n".join(f"INSERT INTO {name} {query};" for name, (_, _, query) in queries.items())
    return f"{settings}\n{shop.sources()}\n{sinks}\nEXECUTE STATEMENT SET BEGIN\n{inserts}\nEND;\n"


def await_committed_offsets(shop, script):
    for name in ("orders", "payments", "prices"):
        if not re.search(rf"(FROM|JOIN|TABLE) {name}\b(?! \()", script):
            continue
        topic = shop.topics[name]
        with closing(Consumer({**kafka.client_settings(shop.brokers), "group.id": topic})) as group:
            parts = [TopicPartition(topic, each) for each in range(2)]
            ends = [group.get_watermark_offsets(part, 30)[1] for part in parts]
            wait_for(f"Flink to read {name}", lambda: [each.offset for each in group.committed(parts, 30)] == ends)  # noqa: B023


def stop_in_flink(flink, shop, script, folder):
    settings = "SET 'parallelism.default' = '2'; SET 'execution.checkpointing.interval' = '1 s';"
    flink.start(settings + script)
    await_committed_offsets(shop, script)
    return flink.stop(folder)


@pytest.mark.parametrize(
    ("queries", "settings"),
    [
        pytest.param(KEYED | TIMED, "", id="plain"),
        pytest.param(
            KEYED,
            """SET 'table.exec.state.ttl' = '1 h'; SET 'table.exec.mini-batch.enabled' = 'true';
               SET 'table.exec.mini-batch.allow-latency' = '100 ms'; SET 'table.exec.mini-batch.size' = '50';
               SET 'state.backend.type' = 'rocksdb';""",
            id="ttl, mini-batch and RocksDB",
        ),
    ],
)
def test_the_output_is_that_of_an_unbroken_run(flink, open_shop, start_cluster, tmp_path, queries, settings):
    moved, unbroken = open_shop(7), open_shop(7)
    script = tmp_path / "job.sql"
    script.write_text(script_of(moved, queries, settings))
    for shop in (moved, unbroken):
        shop.trade(200)
    theirs = stop_in_flink(flink, moved, script.read_text(), tmp_path / "flink")
    moved.delete_history()

    taken = millrace("state", "from-flink", script, theirs, tmp_path / "ours")
    assert taken.returncode == 0, taken.stderr
    assert re.search(r"aggregate_\d+ +from +(Global)?GroupAggregate\[\d+\]", taken.stderr)
    cluster = start_cluster({"execution.checkpointing.interval": "1 s"})
    resumed = cluster.command("submit", script, "-s", taken.stdout.strip(), "-Dparallelism.default=3")
    assert resumed.returncode == 0, resumed.stderr
    reference = cluster.submit(script_of(unbroken, queries, settings))
    for shop in (moved, unbroken):
        shop.trade(200)
        shop.close_windows()

    for job, shop in ((reference, unbroken), (resumed.stdout.strip(), moved)):
        await_committed_offsets(shop, script.read_text())
        cluster.wait_for_checkpoint(job)
        assert cluster.command("jobs", "stop", job).returncode == 0
    for name in queries:
        expected = wait_for(f"rows in {name}", lambda: unbroken.table(name))  # noqa: B023
        moved.await_table(name, expected)


def test_what_cannot_be_matched_is_refused_by_name(flink, shop, tmp_path):
    running = "SELECT id, SUM(item) OVER (PARTITION BY buyer ORDER BY ts) FROM orders"
    queries = {"days": KEYED["days"], "running": ("id BIGINT, total INT", "", running)}
    script = tmp_path / "job.sql"
    script.write_text(script_of(shop, queries))
    shop.trade(50)
    theirs = stop_in_flink(flink, shop, script.read_text(), tmp_path / "flink")

    refused = millrace("state", "from-flink", script, theirs, tmp_path / "ours")
    assert refused.returncode == 1
    assert re.search(r"OverAggregate\[\d+\]", refused.stderr)
    assert not (tmp_path / "ours").exists()

    script.write_text(script_of(shop, {"totals": KEYED["totals"]}))
    of_another = millrace("state", "from-flink", script, theirs, "--dry-run")
    assert of_another.returncode == 1
    assert "is not of this script" in of_another.stderr

    no_savepoint = millrace("state", "from-flink", script, tmp_path, "--dry-run")
    assert "cannot read the savepoint" in no_savepoint.stderr


def test_the_guide_takes_a_job_across(flink, shop, start_cluster, tmp_path, monkeypatch):
    guide = (ROOT / "docs/moving-from-flink.md").read_text()
    commands = re.findall(r"^millrace (.*)", guide.split("## Take a running job across")[1].split("\n## ")[0], re.M)
    queries = {"days": KEYED["days"]}
    monkeypatch.chdir(tmp_path)
    (tmp_path / "totals.sql").write_text(script_of(shop, queries, "SET 'pipeline.name' = 'totals';"))
    shop.trade(40)
    theirs = stop_in_flink(flink, shop, (tmp_path / "totals.sql").read_text(), tmp_path / "flink")
    shop.delete_history()
    monkeypatch.setenv("MILLRACE_JOBMANAGER", start_cluster().url)

    assert len(commands) >= 4
    for command in commands:
        words = re.findall(r'"([^"]*)"|(\S+)', command.replace("$FLINK_SAVEPOINT", theirs))
        done = millrace(*(quoted or plain for quoted, plain in words))
        assert done.returncode == 0, done.stderr
    shop.trade(10)
    cheap = sum(order["amount"] is not None and order["amount"] < 10 for order in shop.orders)
    shop.await_table("days", [("2024-01-01", 2 * sum(range(50)), cheap)])
