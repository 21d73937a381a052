"""`millrace state edit` and `state new`, and the rows that a watermark has left behind."""

import json
from collections import Counter
from pathlib import Path

from conftest import time_text
from shop_queries import KEYED, TIME, TIMED, script_of, seconds, windows
from state_commands import ask, refusal, stop_when_read, succeed

from devkit import kafka
from devkit.processes import wait_for

COUNTS = {"counts": ("buyer INT, n BIGINT", "buyer", "SELECT buyer, COUNT(*) AS n FROM orders GROUP BY buyer")}


def contents(folder):
    return {each: each.read_bytes() for each in Path(folder).rglob("*") if each.is_file()}


def test_a_key_is_corrected_and_another_deleted_and_the_savepoint_is_left_as_it_was(served, shop, tmp_path):
    shop.trade(60)
    script = script_of(shop, COUNTS, "SET 'parallelism.default' = '2';")
    before = stop_when_read(served, shop, script)
    files = contents(before)
    edit = """INSERT INTO aggregate_1 SELECT buyer, row_count + 1000, n + 1000 FROM aggregate_1 WHERE buyer = 1;
              INSERT INTO aggregate_1 (buyer, row_count) VALUES (2, 0);"""
    after = succeed("state", "edit", before, tmp_path / "after", "-e", edit)
    assert contents(before) == files

    forgotten = sum(each["buyer"] == 2 for each in shop.orders)
    succeed("submit", "-s", after, "-e", script.replace("= '2'", "= '3'"))
    shop.trade(200)
    counts = Counter(each["buyer"] for each in shop.orders)
    counts.update({1: 1000, 2: -forgotten})
    shop.await_table("counts", counts.items())


def test_an_edit_that_fails_writes_nothing(served, shop, tmp_path):
    shop.trade(20)
    before = stop_when_read(served, shop, script_of(shop, COUNTS))
    for edit, cause in [
        ("INSERT INTO aggregate_1 VALUES (1, -5, 3)", "aggregate_1"),
        ("INSERT INTO aggregate_1 SELECT buyer, row_count, n / (buyer - buyer) FROM aggregate_1", "zero"),
        ("INSERT INTO offsets VALUES ('orders', 'elsewhere', 0, 5)", "names no offset"),
        ("INSERT INTO watermarks SELECT * FROM watermarks", "watermarks"),
    ]:
        assert cause in refusal("state", "edit", before, tmp_path / "after", "-e", edit)
        assert not (tmp_path / "after").exists()
    assert "is there already" in refusal("state", "edit", before, before, "--watermark", "none")


def test_moved_offsets_are_read_from(served, shop, tmp_path):
    shop.trade(20)
    script = script_of(shop, {"ids": ("id BIGINT", "", "SELECT id FROM orders")})
    before = stop_when_read(served, shop, script)
    back = "INSERT INTO offsets SELECT source, topic, partition_id, next_offset - 3 FROM offsets WHERE partition_id = 1"
    succeed("submit", "-s", succeed("state", "edit", before, tmp_path / "after", "-e", back), "-e", script)
    shop.await_table("ids", [(each,) for each in [*range(20), 15, 17, 19]])


def test_a_job_seeded_from_the_tables_of_another_goes_on_as_that_one_would(served, open_shop, tmp_path):
    names = ["totals", "kinds", "loyalty", "paid", "priced", "latest", "largest", "dearest", "busiest", "paid_soon"]
    queries = {name: (KEYED | TIMED)[name] for name in names}
    seeded, unbroken = open_shop(3), open_shop(3)
    for shop in (seeded, unbroken):
        shop.trade(150)
    script = tmp_path / "job.sql"
    script.write_text(script_of(seeded, queries))
    old = stop_when_read(served, seeded, script.read_text())
    empty = succeed("state", "new", script, tmp_path / "empty")
    tables = [name for (name,) in ask(old, "SELECT name FROM operators WHERE is_writable")] + ["offsets"]
    copy = f"CREATE CATALOG earlier WITH ('type' = 'state', 'path' = '{old}');"
    copy += "".join(f"INSERT INTO {name} SELECT * FROM earlier.`default`.{name};" for name in tables)
    new = succeed("state", "edit", empty, tmp_path / "seeded", "-e", copy)
    seeded.delete_history()

    jobs = [
        succeed("submit", script, "-s", new, "-Dparallelism.default=2"),
        served.submit(script_of(unbroken, queries)),
    ]
    for job, shop in zip(jobs, (seeded, unbroken), strict=True):
        shop.trade(150)
        shop.close_windows()
        stop_when_read(served, shop, script.read_text(), job)
    for name in queries:
        seeded.await_table(name, wait_for(f"rows in {name}", lambda: unbroken.table(name)))  # noqa: B023


def test_a_row_from_the_future_is_named_its_victims_are_kept_and_the_watermark_is_reset(served, shop, tmp_path):
    late = kafka.create_topic(shop.brokers, 1)
    query = f"SELECT window_end, COUNT(*) FROM {windows('TUMBLE', seconds(10))} GROUP BY window_start, window_end"
    sources = shop.sources(f", 'late-rows.topic' = '{late}'").replace("arrival AS", "odd AS MAP[1, id], arrival AS")
    script = f"""{sources} {shop.sink("tens", f"ends {TIME}, n BIGINT")}
                 INSERT INTO tens {query};"""
    job = served.submit(script)
    shop.trade(10)
    shop.send("orders", [{"id": 1000 + each, "ts": "2099-01-01 00:00:00"} for each in range(2)])
    shop.await_table("tens", [(time_text(10), 10)])
    shown = wait_for(
        "a diagnosis", lambda: (text := succeed("jobs", "show", job)) and "has taken the watermark" in text and text
    )
    assert "2099-01-01" in shown.splitlines()[1]
    assert "offset 5" in shown.splitlines()[1]

    shop.trade(10)
    savepoint = stop_when_read(served, shop, script, job)
    lost = sorted((json.loads(each.value()) for each in kafka.read_all(shop.brokers, late)), key=lambda row: row["id"])
    assert [{name: row[name] for name in shop.orders[0]} for row in lost] == shop.orders[10:]
    assert len(ask(savepoint, "SELECT jumped_by FROM watermarks WHERE jumped_by LIKE '%2099%'")) == 2

    again = "INSERT INTO offsets SELECT source, topic, partition_id, next_offset - 5 FROM offsets"
    cured = succeed("state", "edit", savepoint, tmp_path / "cured", "--watermark", time_text(10), "-e", again)
    job = succeed("submit", "-s", cured, "-e", script)
    shop.trade(15)
    shop.await_table("tens", [(time_text(end), 10) for end in (10, 20, 30)])
    assert "has taken the watermark" not in succeed("jobs", "show", job)
