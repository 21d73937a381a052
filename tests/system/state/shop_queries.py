"""Queries on the shop's tables, with every kind of state that can be written."""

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
    "names": (
        "buyer INT, commas STRING, bars STRING, cheap INT, dear INT",
        "buyer",
        """SELECT buyer, LISTAGG(CAST(buyer AS STRING)), LISTAGG(CAST(buyer AS STRING), '|'),
                  SUM(IF(item < 5, item, 0)), SUM(IF(item >= 5, item, 0)) FROM orders GROUP BY buyer""",
    ),
    "costly": ("item INT, price INT", "item", "SELECT item, price FROM prices WHERE price > 500000"),
    "first_orders": (
        "id BIGINT, buyer INT",
        "id",
        f"SELECT id, buyer FROM {ranked('orders', 'id', 'ts')} WHERE place_in_rank = 1 AND MOD(id, 3) > 0",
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
    "best_of_some": (
        "id BIGINT, buyer INT",
        "",
        f"""SELECT id, buyer FROM {ranked(windows("TUMBLE", seconds(45)), "window_start, window_end, buyer", "id DESC")}
            WHERE place_in_rank <= 2 AND buyer > 3""",
    ),
    "last_of_window": (
        "id BIGINT, item INT",
        "",
        f"""SELECT id, item FROM {ranked(windows("TUMBLE", seconds(45)), "window_start, window_end, item", "ts DESC")}
            WHERE place_in_rank = 1 AND item < 9""",
    ),
    "paid_soon": (
        "id BIGINT, paid DOUBLE",
        "",
        f"""SELECT id, paid FROM orders o LEFT JOIN payments p
            ON id = order_id AND p.ts BETWEEN o.ts AND o.ts + {seconds(8)}""",
    ),
}


def script_of(shop, queries, settings=""):
    sinks = "\n".join(shop.sink(name, columns, key) for name, (columns, key, _) in queries.items())
    inserts = "\n".join(f"INSERT INTO {name} {query};" for name, (_, _, query) in queries.items())
    return f"{settings}\n{shop.sources()}\n{sinks}\nEXECUTE STATEMENT SET BEGIN\n{inserts}\nEND;\n"
