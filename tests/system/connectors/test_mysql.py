"""The jdbc connector against MySQL, and what its two dialects share: pushed filters and the catalog."""

import random
from collections import Counter

import pytest

from devkit.mysql import PASSWORD, series
from devkit.processes import free_port, wait_for
from devkit.tables import changes, checked, failure, file_options, option_list, rows, table

TYPES = {
    "BOOLEAN": ("boolean", "TRUE", "1"),
    "BIGINT": ("bigint", "-9223372036854775807", "-9223372036854775807"),
    "FLOAT": ("float", "CAST(1.5 AS FLOAT)", "1.5"),
    "DOUBLE": ("double", "1.0E-300", "1e-300"),
    "DECIMAL(30, 2)": ("decimal(30, 2)", "100000.50", "100000.50"),
    "STRING": ("text", "U&'''); DROP TABLE x; -- \\005C''\\0000\\+01F986'", "'); DROP TABLE x; -- \\'\0🦆"),
    "VARCHAR(99)": ("json", "'{\"a\": 1}'", '{"a": 1}'),
    "BYTES": ("blob", "x'005c27'", "\0\\'"),
    "DATE": ("date", "DATE '1000-01-01'", "1000-01-01"),
    "TIME(0)": ("time", "TIME '23:59:59'", "23:59:59"),
    "TIMESTAMP(6)": ("datetime(6)", "TIMESTAMP '1969-12-31 23:59:59.000001'", "1969-12-31 23:59:59.000001"),
    "TIMESTAMP_LTZ(3)": ("timestamp(3)", "TO_TIMESTAMP_LTZ(1500, 3)", "1970-01-01 00:00:01.500"),
}
both_dialects = pytest.mark.parametrize("dialect", ["postgres", "mysql"])


@pytest.mark.parametrize("key", ["", ", PRIMARY KEY (id)"], ids=["append", "upsert"])
def test_every_type_is_written_and_read(mysql, name, key):
    stored = ", ".join(f"c{i} {each[0]}" for i, each in enumerate(TYPES.values()))
    mysql.query(f"CREATE TABLE {name} (id int, {stored}{key})")
    declared = ", ".join(f"c{i} {each}" for i, each in enumerate(TYPES))
    ddl = table("t", f"id INT, {declared}{key}{key and ' NOT ENFORCED'}", mysql.options(name))
    values = ", ".join(f"CAST({each[1]} AS {sql}) AS c{i}" for i, (sql, each) in enumerate(TYPES.items()))
    read = rows(ddl + f"INSERT INTO t SELECT 1, {values}; INSERT INTO t (id) VALUES (2); SELECT * FROM t;")
    texts = ", ".join(f"CAST(c{i} AS CHAR)" for i in range(len(TYPES)))
    assert mysql.query(f"SELECT {texts} FROM {name} WHERE id = 1") == [tuple(each[2] for each in TYPES.values())]
    assert sorted(read) == [*rows(f"SELECT 1, {values};"), (2, *[None] * len(TYPES))]


def test_upserts_and_deletes_give_the_batch_answer(mysql, name, tmp_path):
    generator = random.Random(1)
    visits = [generator.randrange(300) for _ in range(20_000)]
    for part in range(3):
        (tmp_path / str(part)).write_text("".join(f"{user}\n" for user in visits[part::3]))
    mysql.query(f"CREATE TABLE {name} (visits varchar(9) PRIMARY KEY, users bigint)")
    changes(
        "SET 'parallelism.default' = '3';"
        + table("given", "id INT", file_options(tmp_path, "csv"))
        + table("t", "visits STRING, users BIGINT, PRIMARY KEY (visits) NOT ENFORCED", mysql.options(name))
        + "INSERT INTO t SELECT n, COUNT(*) FROM (SELECT CAST(COUNT(*) AS STRING) AS n FROM given GROUP BY id) GROUP BY n;"
    )
    assert {int(count): users for count, users in mysql.query(f"TABLE {name}")} == Counter(Counter(visits).values())


def test_a_lookup_finds_the_rows_that_the_database_takes_for_its_key(mysql, name, tmp_path):
    mysql.query(f"CREATE TABLE {name} (code varchar(9), n int); INSERT INTO {name} VALUES ('a', 1), ('a', 2), ('A', 3)")
    (tmp_path / "codes").write_text("a\nb\n")
    ddl = table("given", "code STRING, now AS PROCTIME()", file_options(tmp_path / "codes", "csv"))
    ddl += table("users", "code STRING, n INT", mysql.options(name), {"url": mysql.url.replace("mysql", "mariadb")})
    query = "SELECT v.code, n FROM given v LEFT JOIN users FOR SYSTEM_TIME AS OF v.now AS u ON u.code = v.code"
    assert Counter(rows(ddl + query)) == Counter([("a", 1), ("a", 2), ("a", 3), ("b", None)])


@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_a_scan_goes_on_from_its_checkpoint(mysql, name, start_cluster, tmp_path, key):
    count = 60_000
    mysql.query(f"CREATE TABLE {name} (n int {key}); INSERT INTO {name} SELECT n FROM {series(count)}")
    cluster = start_cluster({"execution.checkpointing.interval": "50 ms"}, workers=1)
    job = cluster.submit(
        table("given", "n INT", mysql.options(name))
        + table("exact", "n INT", file_options(tmp_path / "out", "csv"))
        + "INSERT INTO exact SELECT * FROM given WHERE SHA256(REPEAT(CAST(n AS STRING), 4000)) <> ''"
    )
    wait_for("a checkpoint with rows", lambda: list(tmp_path.glob("out/part-*")))
    cluster.workers[0].kill()
    cluster.workers[0].start()
    assert cluster.wait_for_state(job, "FINISHED")["millrace"]["attempt"] > 1
    read = [int(line) for path in tmp_path.glob("out/part-*") for line in path.read_text().split()]
    assert sorted(read) == [*range(1, count + 1)]


def test_errors_name_their_cause_and_no_password(mysql, name):
    mysql.query(f"CREATE TABLE {name} (id int, born date, code varchar(2))")

    def message(columns="id INT", values="1", **options):
        text = failure(table("t", columns, mysql.options(name), options) + f"INSERT INTO t VALUES ({values});")
        assert "guess" not in text and PASSWORD not in text
        return text

    assert "refused the login" in message(password="a guess")
    assert "cannot reach MySQL" in message(url=f"jdbc:mysql://127.0.0.1:{free_port()}/x?password=guess")
    assert f"did you mean '{name}'" in message(**{"table-name": name + "s"})
    assert "has no column `ids`" in message("ids INT")
    assert "`born` of type INT is incompatible with its type, date" in message("born INT")
    assert "PRIMARY KEY that it has here" in message("id INT PRIMARY KEY NOT ENFORCED")
    assert "too long" in message("code STRING", "'abc'")
    assert "certificate" in message(url=mysql.url + "?sslMode=VERIFY_IDENTITY")


@both_dialects
def test_a_pushed_filter_keeps_the_rows_that_sql_keeps(request, dialect, name):
    server = request.getfixturevalue(dialect)
    server.query(
        f"CREATE TABLE {name} (id int, word varchar(9), price decimal(9, 3), born date);"
        f"INSERT INTO {name} VALUES (1, 'a', 1.004, '2024-01-01'), (2, 'A', 1.006, NULL), (3, 'b''', NULL, '2025-01-01')"
    )
    ddl = table("t", "id INT, word STRING, price DECIMAL(9, 2), born DATE", server.options(name))
    kept = {
        "id > 1 AND id <> 3": [2],
        "2 > id OR born IS NULL": [1, 2],
        "word = 'a'": [1],
        "word < 'a'": [2],
        "word IN ('b''', 'x')": [3],
        "price = 1.00": [1],
        "price > 1.007": [2],
        "born >= DATE '2024-06-01'": [3],
        "id = 1 OR UPPER(word) = 'A'": [1, 2],
    }
    script = " UNION ALL ".join(
        f"SELECT {i}, id FROM t /*+ OPTIONS('scan.fetch-size' = '{i + 1}') */ WHERE {each}"
        for i, each in enumerate(kept)
    )
    assert sorted(rows(ddl + script)) == [(i, id) for i, ids in enumerate(kept.values()) for id in ids]
    # The second row cannot be read as a TINYINT, so it must stay in the database.
    server.query(f"CREATE TABLE {name}_wide (id int, n int); INSERT INTO {name}_wide VALUES (1, 1), (2, 999)")
    ddl = table("t", "id INT, n TINYINT", server.options(f"{name}_wide"))
    assert rows(ddl + "SELECT n FROM t WHERE id = 1") == [(1,)]
    assert "999" in failure(ddl + "SELECT n FROM t WHERE id + 0 = 1")


@both_dialects
def test_the_catalog_needs_no_ddl(request, dialect, name):
    server = request.getfixturevalue(dialect)
    server.query(f"CREATE TABLE {name} (id int PRIMARY KEY, price decimal(9, 2), word varchar(9) NOT NULL)")
    base, _, database = server.url.rpartition("/")
    login = {key: server.options(name)[key] for key in ("username", "password")}
    script = f"CREATE CATALOG c WITH ({option_list({'type': 'jdbc', 'base-url': base, 'default-database': database}, login)});"
    script += "USE CATALOG c;"
    assert any(each.endswith(name) for (each,) in rows(script + "SHOW TABLES"))
    described = [(column, type, is_nullable) for column, type, is_nullable, *_ in rows(script + f"DESCRIBE {name}")]
    assert described == [("id", "INT", False), ("price", "DECIMAL(9, 2)", True), ("word", "VARCHAR(9)", False)]
    script += f"INSERT INTO {name} VALUES (1, 1, 'a'); INSERT INTO {name} VALUES (1, 2, 'b');"
    assert rows(script + f"SELECT id, word FROM {name}") == [(1, "b")]
    assert PASSWORD[:4] not in str(rows(script + f"SHOW CREATE TABLE {name}"))
    said = checked(script.replace(base, f"jdbc:mysql://127.0.0.1:{free_port()}"))
    assert "cannot be seen without a connection" in said


def test_a_filter_at_the_end_of_time_or_on_a_year_loses_no_row(mysql, name):
    mysql.query(
        f"CREATE TABLE {name} (until datetime, y year); INSERT INTO {name} VALUES ('9999-12-31 23:59:59', 2005)"
    )
    ddl = table("t", "`until` TIMESTAMP(0), y INT", mysql.options(name))
    assert rows(ddl + "SELECT y FROM t WHERE `until` <= TIMESTAMP '9999-12-31 23:59:59' AND y > 10") == [(2005,)]
