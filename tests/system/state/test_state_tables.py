"""SQL on the state of a running job, or of a savepoint."""

from collections import Counter, defaultdict

import pytest
from conftest import time_text
from shop_queries import KEYED, TIME, TIMED, ranked, script_of, seconds, windows
from state_commands import ask, in_order, refusal, stop_when_read, succeed

from devkit.cluster import millrace

MINI_BATCH = """SET 'table.exec.mini-batch.enabled' = 'true'; SET 'table.exec.mini-batch.allow-latency' = '50 ms';
                SET 'table.exec.mini-batch.size' = '50'; SET 'table.exec.state.ttl' = '1 h';"""
COUNT = 100
# The watermark: the least of the partitions' last rows, less the delay.
PASSED = COUNT - 2 - 2


def grouped(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups.items()


def totals(shop):
    def of(orders):
        amounts = [each["amount"] for each in orders if each["amount"] is not None]
        return len(orders), float(sum(amounts)), float(min(amounts)), len({each["buyer"] for each in orders})

    return {
        "shop, n, CAST(total AS DOUBLE), CAST(low AS DOUBLE), buyers FROM aggregate_1": [
            (name or "?", *of(orders)) for name, orders in grouped(shop.orders, "shop")
        ],
        "shop, buyer FROM aggregate_1_buyers": {(each["shop"] or "?", each["buyer"]) for each in shop.orders},
    }


def kinds(shop):
    prices = shop.prices.values()
    return {
        "item, kind, price FROM upserts_1": [tuple(each.values()) for each in prices],
        "kind, row_count, total, high FROM aggregate_1": [
            (kind, len(own), sum(each["price"] for each in own), max(each["price"] for each in own))
            for kind, own in grouped(prices, "kind")
        ],
        "kind, price, copies FROM aggregate_1_high": [(each["kind"], each["price"], 1) for each in prices],
    }


def priced(shop):
    return {
        "id, item, matches FROM join_1_left": [
            (each["id"], each["item"], int(each["item"] in shop.prices)) for each in shop.orders
        ],
        "item, price FROM join_1_right": [(each["item"], each["price"]) for each in shop.prices.values()],
        "id, price FROM materialize_1": [
            (each["id"], shop.prices.get(each["item"], {}).get("price")) for each in shop.orders
        ],
    }


def largest(shop):
    def rank(order):
        return order["amount"] is None, -(order["amount"] or 0), order["id"]

    leaders = [each for _, own in grouped(shop.orders, "buyer") for each in sorted(own, key=rank)[:3]]
    return {"buyer, id FROM top_n_1": [(each["buyer"], each["id"]) for each in leaders]}


def latest(shop):
    return {"buyer, id FROM top_n_1": [(buyer, own[-1]["id"]) for buyer, own in grouped(shop.orders, "buyer")]}


def earliest(shop):
    return {
        "item, row_count FROM first_rows_1": {(each["item"], 1) for each in shop.orders[: PASSED + 1]},
        "id FROM first_rows_1_waiting": waiting(shop),
    }


def waiting(shop):
    return [(each["id"],) for each in shop.orders[PASSED + 1 :]]


def hopped(shop):
    ends = [end for end in range(15, COUNT + 60, 15) if end > PASSED]
    return {
        "shop, DATE_FORMAT(window_end, 'yyyy-MM-dd HH:mm:ss'), mean FROM window_1": [
            (name, time_text(end), sum(each["item"] for each in own) // len(own))
            for end in ends
            for name, own in grouped(shop.orders[end - 60 : end], "shop")
        ]
    }


def visits(shop):
    sessions = []
    for buyer, own in grouped(shop.orders, "buyer"):
        times = [each["id"] for each in own]
        breaks = [i for i in range(1, len(times)) if times[i] - times[i - 1] > 20]
        sessions += [
            (buyer, b - a)
            for a, b in zip([0, *breaks], [*breaks, len(times)], strict=True)
            if times[b - 1] + 20 > PASSED
        ]
    return {"buyer, n FROM window_1": sessions}


def paid_soon(shop):
    paid = {each["order_id"] for each in shop.payments if each["paid"] * 8 - each["order_id"] <= 8}
    return {
        "id, is_matched FROM interval_join_1_left WHERE id >= 95": [(each, each in paid) for each in range(95, COUNT)]
    }


def so_far(shop):
    return {
        "buyer, total FROM over_1_frames": [
            (buyer, sum(each["item"] for each in own)) for buyer, own in grouped(shop.orders[: PASSED + 1], "buyer")
        ],
        "id FROM over_1_waiting": waiting(shop),
    }


def in_time(shop):
    return {"id FROM sort_1_waiting": waiting(shop)}


def followed(shop):
    return {
        "buyer, id FROM match_1": [(buyer, own[-1]["id"]) for buyer, own in grouped(shop.orders[: PASSED + 1], "buyer")]
    }


def same_window(shop):
    return {"id FROM window_join_1_left": [(each["id"],) for each in shop.orders[60:]]}


TUMBLING = windows("TUMBLE", seconds(60))
QUERIES = (
    KEYED
    | TIMED
    | {
        "so_far": (
            "id BIGINT, total INT",
            "",
            "SELECT id, SUM(item) OVER (PARTITION BY buyer ORDER BY ts) FROM orders",
        ),
        "in_time": (f"id BIGINT, ts {TIME}", "", "SELECT id, ts FROM orders ORDER BY ts"),
        "followed": (
            "buyer INT, id BIGINT",
            "",
            """SELECT * FROM orders MATCH_RECOGNIZE (PARTITION BY buyer ORDER BY ts MEASURES B.id AS id
           PATTERN (A B) DEFINE B AS B.item > 100)""",
        ),
        "same_window": (
            "id BIGINT, paid DOUBLE",
            "",
            f"""SELECT id, paid FROM (SELECT * FROM {TUMBLING}) o JOIN (SELECT * FROM {TUMBLING.replace("orders", "payments")}) p
            ON id = order_id AND o.window_start = p.window_start AND o.window_end = p.window_end""",
        ),
    }
)
ANSWERS = [
    totals,
    kinds,
    priced,
    largest,
    latest,
    earliest,
    hopped,
    visits,
    paid_soon,
    so_far,
    in_time,
    followed,
    same_window,
]


@pytest.mark.parametrize(
    ("answer", "settings"),
    [pytest.param(each, "", id=each.__name__) for each in ANSWERS]
    + [pytest.param(each, MINI_BATCH, id=f"{each.__name__} in mini-batches") for each in (totals, kinds, priced)],
)
def test_a_table_holds_what_follows_from_the_input(served, shop, answer, settings):
    shop.trade(COUNT)
    script = script_of(
        shop, {answer.__name__: QUERIES[answer.__name__]}, f"SET 'parallelism.default' = '2'; {settings}"
    )
    savepoint = stop_when_read(served, shop, script)
    for query, expected in answer(shop).items():
        assert expected
        assert ask(savepoint, f"SELECT {query}") == in_order(expected)


def test_a_running_job_is_asked_by_name_and_by_key_as_of_its_last_checkpoint(served, shop):
    query = ("buyer INT, n BIGINT", "buyer", "SELECT buyer, COUNT(*) AS n FROM orders GROUP BY buyer")
    script = script_of(shop, {"counts": query}, "SET 'pipeline.name' = 'counts'; SET 'parallelism.default' = '3';")
    job = served.submit(script)
    for _ in range(2):
        shop.trade(50)
        shop.await_read(script)
        counts = Counter(each["buyer"] for each in shop.orders)
        assert ask("counts", "SELECT buyer, n FROM aggregate_1") == in_order(counts.items())
    for buyer in (0, 7, 11):
        assert ask(job[:8], f"SELECT n FROM aggregate_1 WHERE buyer = {buyer}") == [(counts[buyer],)]
    assert ask("counts", "SELECT n FROM aggregate_1 WHERE buyer = 99") == []
    assert ask("counts", "SELECT n FROM aggregate_1 WHERE buyer = 7.5") == []
    assert ask("counts", "SELECT SUM(n) FROM aggregate_1 WHERE buyer = 1 OR buyer = 2") == [(counts[1] + counts[2],)]
    assert ask("counts", "SELECT source, partition_id, next_offset FROM offsets") == [
        ("orders", 0, 50),
        ("orders", 1, 50),
    ]
    assert ask("counts", "SELECT name, lookup_key FROM operators") == [("aggregate_1", "buyer")]
    assert served.job(job)["millrace"]["attempt"] == 1

    assert "aggregate_1" in refusal("state", "query", "counts", "-e", "SELECT * FROM aggregate_2")
    assert "state edit" in refusal(
        "state", "query", "counts", "-e", "INSERT INTO aggregate_1 SELECT * FROM aggregate_1"
    )
    assert "nobody" in refusal("state", "query", "nobody")


def test_state_is_joined_with_other_tables_in_any_session(served, shop):
    shop.trade(30)
    top = (
        "buyer INT, id BIGINT",
        "buyer",
        f"SELECT buyer, id FROM {ranked('orders', 'buyer', 'id DESC')} WHERE place_in_rank = 1",
    )
    savepoint = stop_when_read(served, shop, script_of(shop, {"top": top}))
    script = f"""SET 'execution.runtime-mode' = 'batch'; CREATE CATALOG saved WITH ('type' = 'state', 'path' = '{savepoint}');
                 SELECT COUNT(*) AS n FROM saved.`default`.top_n_1 JOIN (VALUES (29), (-1)) AS v (id) USING (id);"""
    for command in ("run", "submit"):
        assert succeed(command, "-o", "csv", "-e", script).split()[-1].endswith("1")


def test_a_job_shows_its_sql_without_its_secrets(served, shop):
    sources = shop.sources(", 'properties.ssl.key.password' = 'hunter-2'")
    job = served.submit(f"{sources} {shop.sink('ids', 'id BIGINT')} INSERT INTO ids SELECT id * 7 FROM orders;")
    shown = succeed("jobs", "show", job, "--sql")
    assert "SELECT id * 7 FROM orders" in shown
    assert "CREATE TABLE" in shown
    assert "hunter-2" not in shown + str(served.job(job)) + millrace("jobs", "show", job).stdout
