"""`millrace check`."""

import re

import pytest

from devkit.cluster import millrace
from devkit.paths import ROOT

KAFKA = """CREATE TABLE t (k STRING, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH (
  'connector' = 'kafka', 'topic' = 't', 'properties.bootstrap.servers' = 'localhost:1',
  'scan.startup.mode' = 'earliest-offset', 'format' = 'json');
"""


@pytest.fixture
def check(tmp_path):
    """Gives the exit status, and the line, severity and message of each finding."""

    def run(script, *more):
        (tmp_path / "job.sql").write_text(script)
        done = millrace("check", tmp_path / "job.sql", *more)
        found = re.findall(r"^\S+:(\d+):\d+: (\w+): (.*)", done.stdout, re.M)
        return done.returncode, [f"{line} {severity} {message}" for line, severity, message in found]

    return run


def assert_matches(findings, *patterns):
    assert len(findings) == len(patterns) and all(map(re.match, patterns, findings)), findings


def test_every_fault_is_reported_at_its_line_and_only_once(check):
    status, findings = check("""SET 'parallelism.default' = '2';
        CREATE FUNCTION f AS 'a.F' LANGUAGE JAVA;
        CREATE TABLE t (n INT) WITH ('connector' = 'datagen',
          'rows-per-secnd' = '1',
          'number-of-rows' = 'many',
          'colour' = 'red');
        CREATE TABLE lake (n INT) WITH (
          'connector' = 'hudi', 'catalog-name' = 'c');
        CREATE TABLE broken (n INT,, m INT);
        SELECT nothing FROM t;
        SELECT f(n) FROM t;
        INSERT INTO lake SELECT n FROM t;
        SELECT * FROM broken;
        SELECT n FROM t""")
    assert status == 1
    assert_matches(
        findings,
        "2 warning the function is not loaded",
        "4 error .*unknown option 'rows-per-secnd'",
        "5 error .*'many'",
        "6 error .*unknown option 'colour'",
        "8 error .*'hudi' is not supported",
        "9 error",
        "10 error unknown column",
        "11 note .* f could not be defined",
        "12 note .* lake",
        "13 note .* broken",
    )


def test_what_follows_from_a_refused_catalog_is_only_noted(check):
    status, findings = check("""CREATE TABLE t (n INT) WITH ('connector' = 'datagen');
        CREATE CATALOG lake WITH ('type' = 'paimon');
        SELECT * FROM lake.sales.orders;
        USE CATALOG lake;
        CREATE TABLE t (n INT);
        INSERT INTO t SELECT n FROM default_catalog.default_database.t;
        CREATE TABLE copied AS SELECT 1 AS n;
        USE sales;
        SELECT * FROM orders;
        SELECT nothing(1);
        SELECT * FROM default_catalog.default_database.orders;
        USE CATALOG default_catalog;
        CREATE TABLE bare (n INT);
        SELECT * FROM bare""")
    assert status == 1
    assert_matches(
        findings,
        "2 error .*'paimon' is not supported",
        *[f"{line} note .* the catalog lake could not be defined" for line in (3, 6, 7, 8, 9)],
        "10 error unknown function",
        "11 error unknown table",
        "14 error .*'connector' is required",
    )


def test_what_follows_from_a_wrong_option_or_a_failed_change_is_only_noted(check):
    status, findings = check(
        KAFKA.replace("earliest-offset", "earliest")
        + """SELECT k FROM t;
        CREATE TABLE u (n INT) WITH ('connector' = 'datagen');
        ALTER TABLE u ADD m INTT;
        SELECT m FROM u;
        CREATE FUNCTION f AS 'a.F' LANGUAGE JAVA;
        DROP FUNCTION f;
        CREATE VIEW v AS SELECT nothing;
        DROP VIEW v;
        SELECT FROM u"""
    )
    assert status == 1
    assert_matches(
        findings,
        "3 error .*'earliest'",
        "4 note .* options of t",
        "6 error",
        "7 note .* u could not be altered",
        "8 warning the function is not loaded",
        "9 note .* f could not be defined",
        "10 error",
        "11 note .* v could not be defined",
        "12 error",
    )


def test_what_follows_from_a_failed_set_use_or_drop_is_only_noted(check):
    status, findings = check("""SET 'execution.runtime-mode' = 'bach';
        CREATE TABLE t (n INT) WITH ('connector' = 'datagen', 'number-of-rows' = '3');
        SELECT * FROM t ORDER BY n;
        SELECT nothing FROM t;
        CREATE TABLE t (k INT) WITH ('connector' = 'datagen');
        SELECT k FROM t;
        CREATE VIEW v AS SELECT 1 AS n;
        DROP VIEW v oops;
        CREATE VIEW v AS SELECT 2 AS n;
        USE salse;
        SELECT * FROM orders;
        USE default_database;
        SELECT * FROM orders""")
    assert status == 1
    assert_matches(
        findings,
        "1 error .*'bach'",
        "3 note .* runtime mode",
        "4 error unknown column",
        "5 error .*exists already",
        "6 note .* t could not be defined anew",
        "8 error",
        "9 note .* v could not be dropped",
        "10 error unknown database",
        "11 note .* salse could not be used",
        "13 error unknown table",
    )


def test_an_error_of_its_own_is_not_blamed_on_an_earlier_one(check):
    status, findings = check("""CREATE TABLE t (n INT) WITH ('connector' = 'datagen');
        CREATE TABLE t (n INT) WITH ('connector' = 'datagen');
        SELECT typo FROM t;
        ALTER TABLE n ADD k INT;
        SELECT n, typo FROM t;
        SET 'execution.runtime-mode' = 'bach';
        RESET;
        SELECT * FROM (VALUES (2), (1)) AS v(k) ORDER BY k;
        CREATE CATALOG `` WITH (x);
        ALTER TABLE t ADD k INTT;
        SELECT no_function(n) FROM t""")
    assert status == 1
    assert_matches(findings, *(f"{line} error" for line in (2, 3, 4, 5, 6, 8, 9, 10, 11)))


def test_a_fault_is_not_repeated_after_a_rename_nor_blamed_once_it_is_mended(check):
    status, findings = check("""CREATE TABLE t (n INT) WITH ('connector' = 'datagen', 'colour' = 'red');
        ALTER TABLE t RENAME TO u;
        SELECT * FROM u;
        SELECT n FROM u;
        CREATE VIEW v AS SELECT nothing;
        CREATE VIEW v AS SELECT 1 AS n;
        DROP VIEW v;
        SELECT * FROM v""")
    assert status == 1
    assert_matches(findings, "3 error .*'colour'", "4 note .* options of u", "5 error", "8 error unknown table")


def test_a_table_that_nothing_uses_gets_only_warnings(check):
    status, findings = check("CREATE TABLE t (n INT) WITH (\n'connector' = 'print',\n'a' = '', 'b' = '')")
    assert status == 0
    assert_matches(findings, "3 warning .*'a'", "3 warning .*'b'")


def test_a_warning_is_placed_at_the_option_of_its_own_table(check):
    kafka = "'connector' = 'kafka', 'topic' = 't', 'format' = 'json', 'scan.startup.mode' = 'earliest-offset'"
    kafka += ", 'properties.bootstrap.servers' = 'broker.invalid:9092'"
    status, findings = check(f"""CREATE TABLE a (n INT) WITH ({kafka},
          'properties.max.poll.records' = '1');
        CREATE TABLE b (n INT) WITH ({kafka},
          'properties.max.poll.records' = '1');
        CREATE TABLE c (n INT) WITH ('connector' = 'jdbc', 'table-name' = 'c',
          'url' = 'jdbc:postgresql://database.invalid/shop?colour=red');
        SELECT * FROM b;
        SELECT * FROM a UNION ALL SELECT * FROM b UNION ALL SELECT * FROM c;
        SELECT * FROM a /*+ OPTIONS('properties.session.timeout.ms' = '1') */;
        SET
          'no.such.setting' = '1';
        SELECT
          /*+ QUICKLY */ 1""")
    assert status == 0
    assert_matches(
        findings,
        "2 warning .*max.poll.records",
        "4 warning .*max.poll.records",
        "6 warning .*'colour'",
        "9 warning .*session.timeout.ms",
        "11 warning .*no.such.setting",
        "13 warning .*QUICKLY",
    )


@pytest.mark.parametrize(
    "statement, warnings",
    [
        ("SELECT k, COUNT(*) FROM t GROUP BY k", 1),
        ("SELECT * FROM t AS a JOIN t AS b ON a.k = b.k", 1),
        ("SELECT COUNT(DISTINCT k) FROM t", 1),
        ("CREATE TABLE o WITH ('connector' = 'blackhole') AS SELECT DISTINCT k FROM t", 1),
        ("SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts) AS r FROM t) WHERE r = 1", 1),
        ("SELECT COLLECT(k) FROM t", 1),
        ("SELECT SUM(n) OVER (PARTITION BY k ORDER BY ts) FROM t", 1),
        ("SELECT SUM(n) OVER (PARTITION BY k ORDER BY ts RANGE INTERVAL '1' HOUR PRECEDING) FROM t", 0),
        ("SELECT * FROM t AS a JOIN t AS b ON a.k = b.k AND a.ts = b.ts", 0),
        ("SELECT * FROM t ORDER BY ts", 0),
        ("SELECT COUNT(*) FROM t", 0),
        ("SELECT * FROM t ORDER BY n LIMIT 3", 0),
        ("SET 'table.exec.state.ttl' = '1 d'; SELECT k, COUNT(*) FROM t GROUP BY k", 0),
        ("SELECT k, COUNT(*) FROM t GROUP BY k, TUMBLE(ts, INTERVAL '1' MINUTE)", 0),
        ("SELECT k, COUNT(*) FROM t /*+ OPTIONS('scan.bounded.mode' = 'latest-offset') */ GROUP BY k", 0),
    ],
)
def test_state_that_grows_for_ever_is_warned_of(check, statement, warnings):
    status, findings = check(KAFKA + statement)
    assert status == 0
    assert_matches(findings, *["4 warning state grows"] * warnings)


def test_it_writes_nothing_loads_no_code_and_shows_no_password(check, tmp_path):
    status, findings = check(f"""CREATE FUNCTION f AS 'f' USING LIBRARY '{tmp_path}/none.so'; SELECT f(1);
        CREATE TABLE o WITH ('connector' = 'filesystem', 'path' = '{tmp_path}/out', 'format' = 'csv') AS SELECT 1 AS n""")
    assert status == 0 and not (tmp_path / "out").exists()
    assert_matches(findings, "1 warning the library is not loaded", "1 note")
    (tmp_path / "job.sql").write_text("CREATE TABLE t (n INT) WITH ('password' = 'hunter2' 'user')")
    assert "hunter2" not in millrace("check", tmp_path / "job.sql").stdout


def test_many_files_share_an_init_file_and_are_counted(tmp_path):
    for name, text in {"init": KAFKA, "good": "SELECT k FROM t", "bad": "\n\nSELECT x FROM t"}.items():
        (tmp_path / name).write_text(text)
    files = [tmp_path / "good", tmp_path / "bad", tmp_path / "missing", ROOT / "examples/running_totals.sql"]
    done = millrace("check", "-i", tmp_path / "init", *files)
    assert done.returncode == 1 and done.stdout.endswith("2 of 4 scripts passed\n")
    assert f"{tmp_path}/bad:3:8: error" in done.stdout and f"{tmp_path}/missing: error" in done.stdout
