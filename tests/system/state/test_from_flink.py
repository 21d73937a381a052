"""A job runs on Apache Flink, is stopped with a savepoint, and goes on in Millrace without the records that it has read."""

import re
from contextlib import closing

import pytest
from shop_queries import KEYED, TIMED, script_of

from devkit import maven
from devkit.cluster import millrace
from devkit.flink import Flink
from devkit.paths import ROOT
from devkit.processes import wait_for


@pytest.fixture(scope="module")
def flink():
    with closing(Flink()) as running:
        yield running


@pytest.fixture(autouse=True)
def java(monkeypatch):
    monkeypatch.setenv("JAVA_HOME", maven.java_home())
    monkeypatch.setenv("FLINK_HOME", str(maven.jars_of(ROOT / "tools/java/flink/pom.xml")))


def stop_in_flink(flink, shop, script, folder):
    settings = "SET 'parallelism.default' = '2'; SET 'execution.checkpointing.interval' = '1 s';"
    flink.start(settings + script)
    shop.await_read(script)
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
        shop.await_read(script.read_text())
        cluster.wait_for_checkpoint(job)
        assert cluster.command("jobs", "stop", job).returncode == 0
    for name in queries:
        expected = wait_for(f"rows in {name}", lambda: unbroken.table(name))  # noqa: B023
        moved.await_table(name, expected)


def test_what_cannot_be_matched_is_refused_by_name(flink, shop, tmp_path):
    running = "SELECT id, SUM(item) OVER (PARTITION BY buyer ORDER BY ts) FROM orders"
    queries = {"days": KEYED["days"], "so_far": ("id BIGINT, total INT", "", running)}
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
    commands = re.findall(r"^millrace (.*)", guide.split("## 3. Take a running job across")[1].split("\n## ")[0], re.M)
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
