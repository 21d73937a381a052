"""`millrace apply`: a cluster runs what the scripts say."""

import json
import random
import subprocess
import threading
from collections import Counter, defaultdict
from contextlib import closing, contextmanager

import pytest
from conftest import time_text
from shop_queries import TIME, seconds, windows
from state_commands import refusal, succeed

from devkit.cluster import ENDED, millrace
from devkit.paths import MILLRACE
from devkit.postgres import Postgres
from devkit.processes import wait_for
from devkit.tables import table


class Version:
    """One version of a job with an upsert sink and an append sink, and its answers."""

    def __init__(self, key="buyer", least=0, factor=1, parallelism=1):
        self.key, self.least, self.factor, self.parallelism = key, least, factor, parallelism

    def script(self, shop, name="shop"):
        return f"""
            SET 'pipeline.name' = '{name}'; SET 'parallelism.default' = '{self.parallelism}';
            {shop.sources()} {shop.sink(f"{name}_sums", "k INT, total BIGINT", "k")} {shop.sink(f"{name}_ids", "id BIGINT")}
            EXECUTE STATEMENT SET BEGIN
              INSERT INTO {name}_sums SELECT k, total * {self.factor}
                FROM (SELECT {self.key} AS k, SUM(id) AS total FROM orders WHERE item >= {self.least} GROUP BY {self.key});
              INSERT INTO {name}_ids SELECT id FROM orders;
            END;"""

    def write(self, shop, folder, name="shop"):
        (folder / f"{name}.sql").write_text(self.script(shop, name))
        return folder / f"{name}.sql"

    def await_answers(self, shop, name="shop"):
        sums = defaultdict(int)
        for order in shop.orders:
            if order["item"] >= self.least:
                sums[order[self.key]] += order["id"] * self.factor
        shop.await_table(f"{name}_sums", sums.items())
        shop.await_table(f"{name}_ids", [(order["id"],) for order in shop.orders])


def apply(*arguments):
    """Returns the action for each name."""
    rows = [json.loads(line) for line in succeed("apply", "-o", "jsonl", *arguments).splitlines()]
    return {row["name"]: row["action"] for row in rows}


def live_jobs(cluster):
    return sorted(
        (job["name"], job["jid"]) for job in cluster.call("GET", "/jobs/overview")["jobs"] if job["state"] not in ENDED
    )


@contextmanager
def trading(shop):
    ended = threading.Event()

    def trade():
        while not ended.wait(0.02):
            shop.trade(3)

    thread = threading.Thread(target=trade)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def test_jobs_are_started_left_upgraded_pruned_and_resumed(served, shop, tmp_path):
    shop.trade(40)
    first, second = (Version().write(shop, tmp_path, name) for name in ("first", "second"))
    assert apply(first, second, "--dry-run") == {"first": "start", "second": "start"}
    assert live_jobs(served) == []
    assert apply(first, second) == {"first": "start", "second": "start"}
    started = live_jobs(served)
    assert apply(first, second) == {"first": "unchanged", "second": "unchanged"}

    wider = Version(parallelism=2)
    wider.write(shop, tmp_path, "first")
    assert apply(first, "--prune", "--dry-run") == {"first": "upgrade", "second": "stop"}
    assert live_jobs(served) == started
    for name in ("first", "second"):
        Version().await_answers(shop, name)
    shop.delete_history()
    assert apply(first, "--prune") == {"first": "upgrade", "second": "stop"}
    assert [name for name, _ in live_jobs(served)] == ["first"]

    shop.trade(40)
    assert apply(first, second) == {"first": "unchanged", "second": "resume"}
    for name in ("first", "second"):
        wider.await_answers(shop, name)


def test_a_dismissed_job_takes_its_earlier_versions_with_it_and_a_drained_one_is_not_resumed(served, shop, tmp_path):
    for parallelism in (1, 2):
        apply(script := Version(parallelism=parallelism).write(shop, tmp_path))
    succeed("jobs", "stop", "shop", "--drain")
    assert "has been drained" in refusal("apply", script)
    succeed("jobs", "dismiss", "shop")
    assert apply(script) == {"shop": "start"}


def test_a_job_that_fails_before_its_first_checkpoint_goes_on_from_where_it_began(served, shop, tmp_path):
    def script(value):
        sources = shop.sources().replace("earliest-offset", "latest-offset")
        (
            tmp_path / "ids.sql"
        ).write_text(f"""SET 'pipeline.name' = 'ids'; SET 'execution.checkpointing.interval' = '1 h';
            {sources} {shop.sink("ids", "id BIGINT", exactly_once=False)} INSERT INTO ids SELECT {value} FROM orders;""")
        return tmp_path / "ids.sql"

    with trading(shop):
        assert "zero" in refusal("apply", script("id / (id - id)"))
    failed_at = len(shop.orders)
    assert apply(script("id")) == {"ids": "resume"}
    wait_for("the row that failed", lambda: shop.table("ids")[(failed_at - 1,)])


def test_no_script_changes_a_catalog_in_a_dry_run_or_drops_a_table_when_applied(served, shop, tmp_path):
    def script(ddl):
        (tmp_path / "lake.sql").write_text(f"""SET 'pipeline.name' = 'lake'; {shop.sources()}
            CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = '{tmp_path}/lake');
            CREATE DATABASE IF NOT EXISTS lake.d; {ddl} CREATE TABLE IF NOT EXISTS lake.d.t (id BIGINT);
            INSERT INTO lake.d.t SELECT id FROM orders;""")
        return tmp_path / "lake.sql"

    assert apply(script(""), "--dry-run") == {"lake": "start"}
    assert not (tmp_path / "lake/d").exists()
    assert [apply(script("")) for _ in range(2)] == [{"lake": "start"}, {"lake": "unchanged"}]
    assert "would delete the table's rows" in refusal("apply", script("DROP TABLE lake.d.t;"))
    assert "the script cannot" in refusal("apply", script("SET 'millrace.dry-run' = 'false';"), "--dry-run")
    succeed("submit", script("DROP TABLE lake.d.t; SET 'pipeline.name' = 'other';"), "--dry-run")
    assert list((tmp_path / "lake/d/t/metadata").glob("v1.*"))


def test_an_edit_that_would_leave_a_sink_wrong_is_refused(served, shop, tmp_path):
    shop.trade(10)
    apply(script := Version().write(shop, tmp_path))
    rebuilt = Version(least=5).script(shop)
    for text, cause in [
        (rebuilt.replace("k INT", "buyer INT").replace("KEY (k)", "KEY (buyer)"), "their key is (json, k INT)"),
        (rebuilt.replace("total BIGINT", "all_ids BIGINT"), "has no column total"),
        (rebuilt.replace("SELECT id FROM orders", "SELECT order_id FROM payments"), "does not read table payments"),
    ]:
        script.write_text(text)
        assert cause in refusal("apply", script, "--rebuild")


def test_a_mistake_in_any_file_changes_nothing(served, shop, tmp_path):
    good = Version().write(shop, tmp_path)
    other = tmp_path / "other.sql"
    for text, cause in [
        (Version().script(shop, "other").replace("SUM(id)", "SUM(idd)"), "other.sql"),
        (Version().script(shop).replace("SET 'pipeline.name' = 'shop';", ""), "needs a name"),
        (Version().script(shop), "two INSERTs have the pipeline.name 'shop'"),
    ]:
        other.write_text(text)
        assert cause in refusal("apply", good, other, "--prune")
        assert live_jobs(served) == []


def test_the_old_version_runs_again_if_the_new_one_cannot_start(served, shop, tmp_path):
    shop.trade(40)
    script = Version().write(shop, tmp_path)
    apply(script)
    script.write_text(script.read_text().replace("SELECT id FROM", "SELECT id / (id - id) FROM"))
    with trading(shop):
        message = refusal("apply", script)
    assert "the old one runs again" in message
    assert "zero" in message
    assert len(live_jobs(served)) == 1
    Version().await_answers(shop)
    assert apply(Version().write(shop, tmp_path)) == {"shop": "unchanged"}


def test_a_rebuild_is_asked_for_and_writes_only_the_differences(served, shop, tmp_path):
    shop.trade(30)
    apply(Version(key="item").write(shop, tmp_path))
    Version(key="item").await_answers(shop)
    written = len(shop.messages("shop_sums"))

    edited = Version(key="item", least=5)
    assert "--rebuild" in refusal("apply", edited.write(shop, tmp_path))
    assert apply(edited.write(shop, tmp_path), "--rebuild") == {"shop": "rebuild"}
    edited.await_answers(shop)
    differences = [(json.loads(each.key())["k"], each.value()) for each in shop.messages("shop_sums")[written:]]
    assert sorted(differences) == sorted({(each["item"], None) for each in shop.orders if each["item"] < 5})
    assert [name for name, _ in live_jobs(served)] == ["shop"]


def test_a_rebuild_is_refused_when_the_topic_has_lost_its_history(served, shop, tmp_path):
    shop.trade(30)
    apply(Version().write(shop, tmp_path))
    Version().await_answers(shop)
    shop.delete_history()
    running = live_jobs(served)
    assert "Kafka has deleted all before offset 15" in refusal(
        "apply", Version(least=5).write(shop, tmp_path), "--rebuild"
    )
    assert live_jobs(served) == running


def test_a_rebuilt_window_is_written_once_by_one_version_or_the_other(served, shop, tmp_path):
    def script(counted):
        query = f"SELECT window_end, {counted} FROM {windows('TUMBLE', seconds(10))} GROUP BY window_start, window_end"
        sink = shop.sink("tens", f"ends {TIME}, n BIGINT")
        (tmp_path / "tens.sql").write_text(
            f"SET 'pipeline.name' = 'tens'; {shop.sources()} {sink} INSERT INTO tens {query};"
        )
        return tmp_path / "tens.sql"

    shop.trade(35)
    apply(script("COUNT(*)"))
    with trading(shop):
        assert apply(script("SUM(id)"), "--rebuild") == {"tens": "rebuild"}
    shop.trade(30 - len(shop.orders) % 10)
    starts = range(0, len(shop.orders), 10)
    shop.close_windows()
    rows = sorted(
        wait_for("every window", lambda: (found := shop.table("tens")).total() >= len(starts) and found).elements()
    )
    of_old = sum(n == 10 for _, n in rows)
    assert 3 <= of_old < len(starts)
    assert rows == [(time_text(start + 10), 10 if start < of_old * 10 else start * 10 + 45) for start in starts]


def test_a_rebuild_corrects_a_table_of_a_database(served, shop, tmp_path):
    with closing(Postgres()) as postgres:
        postgres.wait_until_ready()
        postgres.query("CREATE TABLE counts (k int PRIMARY KEY, n bigint)")
        sink = table("counts", "k INT, n BIGINT, PRIMARY KEY (k) NOT ENFORCED", postgres.options("counts"))
        for key in ("item", "buyer"):
            shop.trade(100)
            insert = f"INSERT INTO counts SELECT {key}, COUNT(*) FROM orders GROUP BY {key};"
            (tmp_path / "job.sql").write_text(f"SET 'pipeline.name' = 'counts'; {shop.sources()} {sink} {insert}")
            apply(tmp_path / "job.sql", "--rebuild")
            shop.trade(10)
            expected = sorted([str(k), str(n)] for k, n in Counter(order[key] for order in shop.orders).items())
            wait_for("the counts", lambda: sorted(postgres.query("SELECT * FROM counts")) == expected)  # noqa: B023

        # A rebuild fails after its deletes, and the script is put back.
        good = (tmp_path / "job.sql").read_text()
        postgres.query("ALTER TABLE counts ADD CHECK (n < 1000)")
        (tmp_path / "job.sql").write_text(
            good.replace("COUNT(*) FROM orders", "COUNT(*) * 1000 FROM orders WHERE buyer < 3")
        )
        assert "no version runs" in refusal("apply", tmp_path / "job.sql", "--rebuild")
        (tmp_path / "job.sql").write_text(good)
        assert "has changed its sinks" in refusal("apply", tmp_path / "job.sql")
        assert apply(tmp_path / "job.sql", "--rebuild") == {"counts": "rebuild"}
        assert sorted(postgres.query("SELECT * FROM counts")) == expected


def random_version(pick, before):
    """Its state differs from that of the version before, or only its parallelism does."""
    if pick.random() < 0.3:
        return Version(before.key, before.least, before.factor, before.parallelism % 2 + 1)
    least = pick.choice([each for each in (0, 4, 9, 15) if each != before.least])
    return Version(pick.choice(["buyer", "item"]), least, pick.randrange(1, 3), pick.randrange(1, 3))


def test_random_edits_give_the_new_querys_own_answer(served, shop, tmp_path):
    pick, version = random.Random(5), Version()
    shop.trade(30)
    for _ in range(5):
        with trading(shop):
            apply(version.write(shop, tmp_path), "--rebuild")
        version.await_answers(shop)
        version = random_version(pick, version)


# The job manager's log tells how far an upgrade has come: each step ends with one of these lines.
REBUILD_STEPS = [
    "(rebuilding)) is submitted",
    "has a savepoint",
    "is FINISHED",
    "has a savepoint",
    "(shop) is submitted",
]
UPGRADE_STEPS = ["has a savepoint", "is FINISHED", "(shop) is submitted"]


def await_lines(server, since, lines):
    def has_said_all():
        rest = server.output()[since:]
        for line in lines:
            if line not in rest:
                return False
            rest = rest.split(line, 1)[1]
        return True

    server.wait_until(f"the step {lines[-1]}", has_said_all)


@pytest.mark.parametrize("victim", ["client", "worker", "job manager"])
def test_one_version_runs_and_is_right_whoever_is_killed_at_each_step(
    start_cluster, shop, tmp_path, monkeypatch, victim
):
    cluster = start_cluster({"heartbeat.timeout": "2 s"}, workers=1, slots=4)
    monkeypatch.setenv("MILLRACE_JOBMANAGER", cluster.url)
    pick, version = random.Random(victim), Version()
    shop.trade(30)
    apply(version.write(shop, tmp_path))
    for steps in (REBUILD_STEPS, UPGRADE_STEPS):
        for reached in range(1, len(steps) + 1):
            before = version
            while version is before or (version.least == before.least) != (steps is UPGRADE_STEPS):
                version = random_version(pick, before)
            command = ["apply", version.write(shop, tmp_path), "--rebuild"]
            since = len(cluster.manager.output())
            with trading(shop), subprocess.Popen([MILLRACE, *command], stdout=subprocess.DEVNULL) as client:
                await_lines(cluster.manager, since, steps[:reached])
                if victim == "client":
                    client.kill()
                elif victim == "worker":
                    cluster.workers[-1].kill()
                    cluster.add_worker()
                else:
                    cluster.manager.kill()
                    cluster.restart_manager()
            wait_for("one version", lambda: [name for name, _ in live_jobs(cluster)] == ["shop"])
            # The upgrade has gone on without its client, and that has outlasted the job manager.
            again = millrace(*command)
            assert again.returncode == 0, again.stderr
            assert victim == "worker" or "unchanged" in again.stdout
            version.await_answers(shop)
            assert len(live_jobs(cluster)) == 1
