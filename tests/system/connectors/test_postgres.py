"""The jdbc connector, against PostgreSQL."""

import json
import random
import uuid
from collections import Counter
from contextlib import closing

import pytest

from devkit import kafka
from devkit.certificates import make_certificate
from devkit.postgres import PASSWORD, Postgres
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


@pytest.fixture(scope="session")
def postgres():
    server = Postgres(fsync="off", log_statement="all")
    yield server
    server.close()


@pytest.fixture
def name():
    return f"t{uuid.uuid4().hex}"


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


@pytest.mark.parametrize("key", ["", "PRIMARY KEY"], ids=["no key", "key"])
def test_a_scan_goes_on_from_its_checkpoint(postgres, name, start_cluster, tmp_path, key):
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
    cluster.workers[0].start()
    assert cluster.wait_for_state(job, "FINISHED")["millrace"]["attempt"] > 1
    read = [int(line) for path in tmp_path.glob("out/part-*") for line in path.read_text().split()]
    assert sorted(read) == list(range(1, count + 1))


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
    statements = postgres.server.output().count(f"JOIN {name} t")
    assert statements == 1 if cached else 1 < statements < 20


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
    assert "jdbc:mysql URLs are not supported" in message(url="jdbc:mysql://localhost/x")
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
