"""The jdbc connector, against PostgreSQL."""

import json
import random
from collections import Counter
from contextlib import closing

import pytest

from devkit import kafka
from devkit.certificates import make_certificate
from devkit.changes import net_changes
from devkit.postgres import PASSWORD, Postgres
from devkit.postgres_pooler import Pooler
from devkit.processes import free_port, wait_for
from devkit.tables import changes, failure, file_options, rows, table, topic_options

TYPES = {
    "BOOLEAN": ("boolean", "TRUE", "t"),
    "SMALLINT": ("smallint", "CAST(-3 AS SMALLINT)", "-3"),
    "BIGINT": ("bigint", "-9223372036854775807", "-9223372036854775807"),
    "FLOAT": ("real", "CAST(1.5 AS FLOAT)", "1.5"),
    "DOUBLE": ("float8", "1.0E-300", "1e-300"),
    "DECIMAL(30, 2)": ("numeric(30, 2)", "100000.50", "100000.50"),
    "STRING": (
        "text",
        "U&'''); DROP TABLE x; -- \\005CN \"{,}\\0009\\000A\\82D4'",
        "'); DROP TABLE x; -- \\N \"{,}\t\n苔",
    ),
    "VARCHAR(99)": ("jsonb", "'{\"a\": 1}'", '{"a": 1}'),
    "BYTES": ("bytea", "x'005cff'", "\\x005cff"),
    "DATE": ("date", "DATE '0001-01-01'", "0001-01-01"),
    "TIME(0)": ("time", "TIME '23:59:59'", "23:59:59"),
    "TIMESTAMP(6)": ("timestamp", "TIMESTAMP '1969-12-31 23:59:59.000001'", "1969-12-31 23:59:59.000001"),
    "TIMESTAMP_LTZ(3)": ("timestamptz", "TO_TIMESTAMP_LTZ(1500, 3)", "1970-01-01 00:00:01.5+00"),
    "ARRAY<STRING>": ("text[]", "ARRAY['a\"b', 'NULL', '', CAST(NULL AS STRING)]", '{"a\\"b","NULL","",NULL}'),
}
LOOKUP = "JOIN users FOR SYSTEM_TIME AS OF v.now AS u"


@pytest.mark.parametrize("key", ["", ", PRIMARY KEY (id)"], ids=["append", "upsert"])
def test_every_type_is_written_and_read(postgres, name, key):
    stored = ", ".join(f"c{i} {each[0]}" for i, each in enumerate(TYPES.values()))
    postgres.query(f"CREATE TABLE {name} (id int, {stored}{key})")
    declared = ", ".join(f"c{i} {each}" for i, each in enumerate(TYPES))
    ddl = table("t", f"id INT, {declared}{key}{key and ' NOT ENFORCED'}", postgres.options(name))
    values = ", ".join(f"CAST({each[1]} AS {sql}) AS c{i}" for i, (sql, each) in enumerate(TYPES.items()))
    read = rows(ddl + f"INSERT INTO t SELECT 1, {values}; INSERT INTO t (id) VALUES (2); SELECT * FROM t;")
    assert postgres.query(f"SELECT * FROM {name} WHERE id = 1") == [["1", *(each[2] for each in TYPES.values())]]
    assert read == [*rows(f"SELECT 1, {values};"), (2, *[None] * len(TYPES))]


def test_names_are_folded_as_in_sql_or_else_quoted(postgres, name):
    postgres.query(f'CREATE SCHEMA {name}; CREATE TABLE {name}."Odd; ""x" (userid int, "Select ""it" text)')
    ddl = table("t", 'userId INT, `Select "it` STRING', postgres.options(f'{name}."Odd; ""x"'))
    assert rows(ddl + "INSERT INTO t VALUES (1, 'a'); SELECT * FROM t;") == [(1, "a")]


@pytest.mark.parametrize("parallelism", [1, 3])
def test_upserts_and_deletes_give_the_batch_answer(postgres, name, tmp_path, parallelism):
    generator = random.Random(parallelism)
    visits = [generator.randrange(300) for _ in range(20_000)]
    for part in range(3):
        (tmp_path / str(part)).write_text("".join(f"{user}\n" for user in visits[part::3]))
    postgres.query(f"CREATE TABLE {name} (visits bigint PRIMARY KEY, users bigint)")
    changes(
        f"SET 'parallelism.default' = '{parallelism}';"
        + table("given", "id INT", file_options(tmp_path, "csv"))
        + table("t", "visits BIGINT, users BIGINT, PRIMARY KEY (visits) NOT ENFORCED", postgres.options(name))
        + "INSERT INTO t SELECT n, COUNT(*) FROM (SELECT COUNT(*) AS n FROM given GROUP BY id) GROUP BY n;"
    )
    found = {int(count): int(users) for count, users in postgres.query(f"SELECT * FROM {name}")}
    assert found == Counter(Counter(visits).values())


def test_a_scan_is_split_into_ranges(postgres, name):
    postgres.query(f"CREATE TABLE {name} AS SELECT n / 2.0 AS n FROM generate_series(-9, 20000) n")
    bounds = {"column": "n", "num": 7, "lower-bound": 0, "upper-bound": 9000}
    ddl = table("t", "n DECIMAL(9, 1)", postgres.options(name), {f"scan.partition.{k}": v for k, v in bounds.items()})
    assert sorted(rows("SET 'parallelism.default' = '3';" + ddl + "SELECT * FROM t;")) == [
        (n / 2,) for n in range(18001)
    ]


@pytest.mark.parametrize(
    ("key", "change", "refusal"),
    [
        ("", "INSERT INTO {} VALUES (999999)", ""),
        ("PRIMARY KEY", "INSERT INTO {} VALUES (999999)", ""),
        ("", "DELETE FROM {} WHERE n = 1", "has changed among the rows that were read"),
        ("PRIMARY KEY", "ALTER TABLE {0} DROP CONSTRAINT {0}_pkey", "its primary key has changed"),
    ],
    ids=["no key", "key", "no key and a lost row", "a lost key"],
)
def test_a_scan_goes_on_from_its_checkpoint(postgres, name, start_cluster, tmp_path, key, change, refusal):
    """A slow sink, whose rows are too wide for buffers to hold, makes the job last until it is killed in mid-scan."""
    count = 150_000
    postgres.query(
        f"CREATE TABLE {name} (n int {key}); INSERT INTO {name} SELECT generate_series(1, {count});"
        f"CREATE TABLE {name}_slow (n int CHECK (pg_sleep(CASE WHEN n % 5000 = 0 THEN 0.05 ELSE 0 END)::text = ''), pad text)"
    )
    cluster = start_cluster(workers=1)
    job = cluster.submit(
        table("given", "n INT", postgres.options(name))
        + table("slow", "n INT, pad STRING", postgres.options(f"{name}_slow"))
        + table("exact", "n INT", file_options(tmp_path / "out", "csv"))
        + "EXECUTE STATEMENT SET BEGIN INSERT INTO slow SELECT n, REPEAT('x', 400) FROM given;"
        + "INSERT INTO exact SELECT * FROM given; END;"
    )
    wait_for("a checkpoint with rows", lambda: list(tmp_path.glob("out/part-*")))
    cluster.workers[0].kill()
    postgres.query(change.format(name))
    cluster.workers[0].start()
    if refusal:
        assert refusal in str(cluster.wait_for_state(job, "FAILED")["millrace"]["failures"])
        return
    assert cluster.wait_for_state(job, "FINISHED")["millrace"]["attempt"] > 1
    read = [int(line) for path in tmp_path.glob("out/part-*") for line in path.read_text().split()]
    assert sorted(read) == [*range(1, count + 1), 999999]


def users(postgres, name, **options):
    postgres.query(f"CREATE TABLE {name} (id int, city text); INSERT INTO {name} VALUES (1, 'a'), (2, 'b'), (2, 'c')")
    return table("users", "id INT, city STRING, known AS 'yes'", postgres.options(name), options)


def visits(tmp_path, lines, format="csv"):
    (tmp_path / "visits").write_text(lines)
    return table("visits", "id BIGINT, now AS PROCTIME()", file_options(tmp_path / "visits", format))


def test_lookup_joins(postgres, name, tmp_path):
    ddl = users(postgres, name) + visits(tmp_path, '{"id":2}\n{"id":5000000000}\n{}\n{"id":1}\n', "json")
    query = f"SELECT v.id, city, known FROM visits v {{}} {LOOKUP} ON u.id = v.id {{}};"
    assert rows(ddl + query.format("", "")) == [(2, "b", "yes"), (2, "c", "yes"), (1, "a", "yes")]
    padded = [(2, "c", "yes"), (5000000000, None, None), (None, None, None), (1, None, None)]
    assert rows(ddl + query.format("LEFT", "AND city > 'b'")) == padded
    assert rows(ddl + query.format("LEFT", "AND city = 'c'")) == padded
    assert "needs an equality" in failure(ddl + f"SELECT * FROM visits v {LOOKUP} ON u.id > v.id;")


@pytest.mark.parametrize("cached", [False, True])
def test_lookups_are_batched_and_cached(postgres, name, tmp_path, cached):
    cache = {"lookup.cache": "PARTIAL", "lookup.partial-cache.max-rows": 100} if cached else {}
    ddl = users(postgres, name, **cache) + visits(tmp_path, "1\n2\n3\n" * 10_000)
    assert len(rows(ddl + f"SELECT city FROM visits v {LOOKUP} ON u.id = v.id;")) == 30_000
    statements = postgres.server.output().count(f"JOIN public.{name} t")
    assert statements == 1 if cached else 1 < statements < 20


RETRIES = """/*+ LOOKUP('table' = 'u', 'async' = 'false', 'retry-predicate' = 'lookup_miss',
    'retry-strategy' = 'fixed_delay', 'fixed-delay' = '{}', 'max-attempts' = '{}') */"""


def test_a_miss_is_looked_up_as_often_as_the_hint_says_and_never_in_the_cache(postgres, name, tmp_path):
    cache = {"lookup.cache": "PARTIAL", "lookup.partial-cache.max-rows": 100}
    ddl = users(postgres, name, **cache) + visits(tmp_path, "1\n7\n")
    query = f"SELECT {RETRIES.format('1 ms', 3)} v.id, city FROM visits v LEFT {LOOKUP} ON u.id = v.id;"
    assert rows(ddl + query) == [(1, "a"), (7, None)]
    assert postgres.server.output().count(f"JOIN public.{name} t") == 1 + 3


def test_a_row_that_comes_late_is_found_by_a_retry_and_a_waiting_job_is_cancelled(postgres, name, tmp_path, cluster):
    ddl = users(postgres, name) + visits(tmp_path, "7\n1\n")
    ddl += table("shown", "id BIGINT, city STRING", {"connector": "print"})
    insert = f"INSERT INTO shown SELECT {{}} v.id, city FROM visits v {LOOKUP} ON u.id = v.id;"
    waiting = cluster.submit(ddl + insert.format(RETRIES.format("PT1H", 1)))
    wait_for("the miss", lambda: f"JOIN public.{name} t" in postgres.server.output())
    assert cluster.command("jobs", "cancel", waiting).returncode == 0
    cluster.wait_for_state(waiting, "CANCELED")

    job = cluster.submit(ddl + insert.format(RETRIES.format("20 ms", 10_000)))
    wait_for("a retry", lambda: postgres.server.output().count(f"JOIN public.{name} t") > 2)
    postgres.query(f"INSERT INTO {name} (id, city) VALUES (7, 'late')")
    cluster.wait_for_state(job, "FINISHED")
    assert net_changes("".join(worker.output() for worker in cluster.workers)) == {"1, a": 1, "7, late": 1}


def test_a_retraction_takes_back_what_was_looked_up_and_the_job_outlasts_a_restart(postgres, name, brokers, cluster):
    topic, sink = kafka.create_topic(brokers, 1), f"{name}_totals"
    postgres.query(f"CREATE TABLE {sink} (city text PRIMARY KEY, n bigint)")
    job = cluster.submit(
        "SET 'parallelism.default' = '2';"
        + users(postgres, name)
        + table("given", "id INT", topic_options(brokers, topic), {"scan.startup.mode": "earliest-offset"})
        + table("totals", "city STRING, n BIGINT, PRIMARY KEY (city) NOT ENFORCED", postgres.options(sink))
        + "CREATE VIEW counts AS SELECT id, COUNT(*) AS n, PROCTIME() AS now FROM given GROUP BY id;"
        + f"INSERT INTO totals SELECT city, SUM(n) FROM counts v {LOOKUP} ON u.id = v.id GROUP BY city;"
    )
    kafka.produce(brokers, topic, [{"value": json.dumps({"id": 1})}])
    wait_for("the first total", lambda: postgres.query(f"TABLE {sink}") == [["a", "1"]])
    postgres.query(f"UPDATE {name} SET city = 'moved' WHERE id = 1")
    postgres.stop()
    kafka.produce(brokers, topic, [{"value": json.dumps({"id": 1})}])
    wait_for("the job to notice", lambda: "connecting again" in cluster.logs())
    postgres.start()
    wait_for("the second total", lambda: postgres.query(f"TABLE {sink}") == [["moved", "2"]])
    assert cluster.job(job)["millrace"]["attempt"] == 1


def test_each_mistake_has_its_own_message(postgres, name):
    postgres.query(f"CREATE TABLE {name} (id int, born date, code varchar(2))")

    def message(columns="id INT", values="1", **options):
        text = failure(table("t", columns, postgres.options(name), options) + f"INSERT INTO t VALUES ({values});")
        assert "guess" not in text and PASSWORD not in text
        return text

    assert "refused the login" in message(password="a guess")
    assert "cannot reach PostgreSQL" in message(url=f"jdbc:postgresql://127.0.0.1:{free_port()}/x?password=guess")
    assert f"did you mean '{name}'" in message(**{"table-name": name + "s"})
    assert "has no column `ids`" in message("ids INT")
    assert "`born` of type INT is incompatible with its type, date" in message("born INT")
    assert "PRIMARY KEY that it has here" in message("id INT PRIMARY KEY NOT ENFORCED")
    assert "too long" in message("code STRING", "'abc'")
    assert "jdbc:oracle URLs are not supported" in message(url="jdbc:oracle://localhost/x")
    assert "'PGHOST' in option 'url' is not supported" in message(url=postgres.url + "?PGHOST=127.0.0.1")
    assert "targetServerType=preferPrimary" in message(url=postgres.url + "?targetServerType=preferPrimary")
    with_password = table("t", "id INT", postgres.options(name), {"url": postgres.url + "?password=guess"})
    assert "guess" not in str(rows(with_password + "SHOW CREATE TABLE t;"))


def test_sslrootcert_system_trusts_the_machines_authorities(tmp_path, monkeypatch):
    certificate, _ = make_certificate(tmp_path, "database")
    tls = {"ssl": "on", "ssl_cert_file": str(certificate), "ssl_key_file": str(tmp_path / "database.key")}
    with closing(Postgres(fsync="off", **tls)) as server:
        server.query("CREATE TABLE t AS SELECT 7 AS n")
        script = table("t", "n INT", server.options("t"), {"url": server.url + "?sslrootcert=system"}) + "TABLE t;"
        # OpenSSL reads the variable by itself too, so what libpq is told shows only in the error.
        monkeypatch.setenv("SSL_CERT_FILE", "/absent")
        assert "/absent" in failure(script)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert rows(script) == [(7,)]


def test_nothing_rests_on_a_session_behind_a_pooler(postgres, name):
    stored = "(id int PRIMARY KEY, at timestamptz, data bytea)"
    postgres.query(f"CREATE SCHEMA {name}; CREATE TABLE {name}.{name} {stored}; CREATE TABLE public.{name} {stored}")
    with closing(Pooler(postgres.port)) as pooler:
        options = postgres.options(name) | {"url": f"{pooler.url}&currentSchema={name}"}
        columns = "id INT, `at` TIMESTAMP(0), data BYTES"
        assert sorted(
            rows(
                "SET 'table.local-time-zone' = 'Asia/Tokyo';"
                + table("appended", columns, options)
                + table("upserted", columns + ", PRIMARY KEY (id) NOT ENFORCED", options)
                + "INSERT INTO appended VALUES (1, TIMESTAMP '2024-01-01 09:00:00', x'00');"
                + "INSERT INTO upserted VALUES (2, TIMESTAMP '2024-01-01 09:00:00', x'00');"
                + "SELECT id, CAST(`at` AS STRING) FROM appended;"
            )
        ) == [(1, "2024-01-01 09:00:00"), (2, "2024-01-01 09:00:00")]
    assert postgres.query(f"SELECT at FROM {name}.{name}") == [["2024-01-01 00:00:00+00"]] * 2
    assert postgres.query(f"TABLE public.{name}") == []


@pytest.mark.parametrize("stored", ["{}_code", "{}_nested", '"char"'], ids=["domain", "domain of a domain", "char"])
def test_a_text_is_never_cut_to_fit(postgres, name, tmp_path, stored):
    short = "U" if stored == '"char"' else "USD"
    postgres.query(
        f"CREATE DOMAIN {name}_code AS varchar(3); CREATE DOMAIN {name}_nested AS {name}_code;"
        f"CREATE TABLE {name} (code {stored.format(name)} PRIMARY KEY, n int, codes {name}_code[]);"
        f"INSERT INTO {name} VALUES ('{short}', 1)"
    )
    ddl = table("users", "code STRING PRIMARY KEY NOT ENFORCED, n INT, codes ARRAY<STRING>", postgres.options(name))
    assert "too long" in failure(ddl + "INSERT INTO users (code, n) VALUES ('USDT', 2);")
    assert "too long" in failure(ddl + "INSERT INTO users VALUES ('E', 2, ARRAY['USDT']);")
    (tmp_path / "codes").write_text(f"USDT\n{short}\n")
    ddl += table("given", "code STRING, now AS PROCTIME()", file_options(tmp_path / "codes", "csv"))
    assert rows(ddl + f"SELECT v.code, n FROM given v {LOOKUP} ON u.code = v.code;") == [(short, 1)]


@pytest.mark.parametrize("key", ["", " PRIMARY KEY"], ids=["append", "upsert"])
@pytest.mark.parametrize(("zone", "utc"), [("Europe/Berlin", "10:00"), ("GMT+05:30", "06:30"), ("GMT-03:00", "15:00")])
def test_times_with_and_without_a_zone_meet_in_the_local_one(postgres, name, key, zone, utc):
    postgres.query(f"CREATE TABLE {name} (id int{key}, a timestamptz, b timestamp, c timestamptz)")
    columns = f"id INT{key}{key and ' NOT ENFORCED'}, a TIMESTAMP(0), b TIMESTAMP_LTZ(0), c TIMESTAMP_LTZ(0)"
    noon = "TIMESTAMP '2024-07-01 12:00:00'"
    read = rows(
        f"SET 'table.local-time-zone' = '{zone}';"
        + table("t", columns, postgres.options(name))
        + f"INSERT INTO t SELECT 1, {noon}, CAST({noon} AS TIMESTAMP_LTZ(0)), CAST({noon} AS TIMESTAMP_LTZ(0));"
        + "SELECT CAST(a AS STRING), CAST(b AS STRING), CAST(c AS STRING) FROM t;"
    )
    instant = f"2024-07-01 {utc}:00+00"
    assert postgres.query(f"SELECT a, b, c FROM {name}") == [[instant, "2024-07-01 12:00:00", instant]]
    assert read == [("2024-07-01 12:00:00",) * 3]


@pytest.mark.parametrize(
    ("stored", "declared", "spellings"),
    [
        ("public.citext", "STRING", ["ab", "AB", "Ab", "cd", "CD", "ef", "EF"]),
        ("text COLLATE blind", "STRING", ["ab", "AB", "Ab", "cd", "CD", "ef", "EF"]),
        ("char(4)", "STRING", ["ab", "ab ", "ab  ", "cd", "cd ", "ef", "ef "]),
        ("numeric(3, 1)", "DECIMAL(4, 2)", [1.01, 1.03, 1.02, 2.01, 2.02, 3.01, 3.02]),
    ],
    ids=["citext", "collation", "padding", "rounding"],
)
def test_keys_that_are_equal_only_in_the_database_apply_in_order(postgres, name, tmp_path, stored, declared, spellings):
    postgres.query(
        f"CREATE EXTENSION IF NOT EXISTS citext; CREATE SCHEMA {name}; SET search_path = {name};"
        "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"
        f"CREATE TABLE t (k {stored} PRIMARY KEY, n int); INSERT INTO t VALUES ('{spellings[3]}', 0)"
    )
    given = [{"k": k, "n": n} for n, k in enumerate(spellings)]
    events = [{"op": "d", "before": row} if row["n"] in (4, 5) else {"op": "c", "after": row} for row in given]
    (tmp_path / "events").write_text("".join(json.dumps(event) + "\n" for event in events))
    options = postgres.options("t") | {"url": f"{postgres.url}?currentSchema={name}"}
    changes(
        "SET 'table.exec.sink.upsert-materialize' = 'NONE';"
        + table("given", f"k {declared}, n INT", file_options(tmp_path / "events", "debezium-json"))
        + table("t", f"k {declared} PRIMARY KEY NOT ENFORCED, n INT", options)
        + "INSERT INTO t SELECT * FROM given;"
    )
    assert postgres.query(f"SELECT n FROM {name}.t ORDER BY n") == [["2"], ["6"]]


def test_a_job_outlasts_a_time_without_a_primary(postgres, name, brokers, cluster):
    topic = kafka.create_topic(brokers, 1)
    postgres.query(f"CREATE ROLE {name} SUPERUSER LOGIN PASSWORD 'x'; CREATE TABLE {name} (id int PRIMARY KEY)")
    login = {"url": postgres.url + "?targetServerType=primary", "username": name, "password": "x"}
    job = cluster.submit(
        table("given", "id INT", topic_options(brokers, topic), {"scan.startup.mode": "earliest-offset"})
        + table("t", "id INT PRIMARY KEY NOT ENFORCED", postgres.options(name), login)
        + "INSERT INTO t SELECT * FROM given;"
    )
    cluster.wait_for_state(job, "RUNNING")
    postgres.query(
        f"ALTER ROLE {name} SET default_transaction_read_only = on;"
        f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{name}'"
    )
    sessions = "SELECT sessions FROM pg_stat_database WHERE datname = 'postgres'"
    before, looks = int(postgres.query(sessions)[0][0]), []
    kafka.produce(brokers, topic, [{"value": json.dumps({"id": 1})}])

    def was_turned_away_twice():
        looks.append(int(postgres.query(sessions)[0][0]))
        return looks[-1] - before - len(looks) >= 3 or cluster.job(job)["state"] == "FAILED"

    wait_for("the job to look for a primary", was_turned_away_twice)
    postgres.query(f"ALTER ROLE {name} RESET default_transaction_read_only")
    wait_for("the row", lambda: postgres.query(f"TABLE {name}") == [["1"]])


def test_a_transaction_that_the_server_ends_for_idling_is_tried_again(postgres, name):
    postgres.query(
        f"CREATE TABLE {name} (id int); CREATE SEQUENCE {name}_tries;"
        f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        f"  IF nextval('{name}_tries') = 1 THEN RAISE SQLSTATE '25P03'; END IF; RETURN NEW; END $$;"
        f"CREATE TRIGGER fails_once BEFORE INSERT ON {name} FOR EACH ROW EXECUTE FUNCTION {name}()"
    )
    assert rows(table("t", "id INT", postgres.options(name)) + "INSERT INTO t VALUES (1); TABLE t;") == [(1,)]
