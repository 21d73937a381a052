"""Variables, init files and `millrace test`."""

import json
from xml.etree import ElementTree

import pytest

from devkit.cluster import millrace

SCRIPT = """
CREATE TABLE orders (shop STRING, amount INT, ts TIMESTAMP(3), arrival AS PROCTIME(), WATERMARK FOR ts AS ts)
  WITH ('connector' = 'kafka', 'topic' = '${var:env}.orders', 'format' = 'json',
        'properties.bootstrap.servers' = 'kafka.invalid:9092', 'properties.sasl.password' = '${secret:KAFKA}',
        'scan.startup.mode' = 'earliest-offset');
CREATE TABLE shops (shop STRING, city STRING, PRIMARY KEY (shop) NOT ENFORCED)
  WITH ('connector' = 'jdbc', 'url' = 'jdbc:postgresql://db.invalid/shop', 'table-name' = 'shops');
CREATE TABLE totals (city STRING, total INT, PRIMARY KEY (city) NOT ENFORCED)
  WITH ('connector' = 'jdbc', 'url' = 'jdbc:postgresql://db.invalid/shop', 'table-name' = 'totals');
CREATE TABLE hours (ends TIMESTAMP(3), n BIGINT)
  WITH ('connector' = 'kafka', 'topic' = 'hours', 'format' = 'json', 'sink.delivery-guarantee' = 'exactly-once',
        'sink.transactional-id-prefix' = 'hours', 'properties.bootstrap.servers' = 'kafka.invalid:9092');
SET 'execution.checkpointing.interval' = '1 min';
SET 'parallelism.default' = '8';
EXECUTE STATEMENT SET BEGIN
  INSERT INTO totals SELECT city, SUM(amount)
    FROM orders o JOIN shops FOR SYSTEM_TIME AS OF o.arrival s ON o.shop = s.shop GROUP BY city;
  INSERT INTO hours SELECT window_end, COUNT(*) FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' HOUR))
    GROUP BY window_start, window_end;
END;
"""
CASE = {
    "orders.csv": "shop,amount,ts\na,1,2024-01-01 00:10:00\nb,2,2024-01-01 01:10:00\na,4,2024-01-01 00:20:00\n",
    "shops.jsonl": '{"shop": "a", "city": "Malmö"}\n{"shop": "b", "city": "Lima"}\n',
    "totals.expected.csv": "city,total\nLima,2\nMalmö,5\n",
    "hours.expected.jsonl": '{"ends": "2024-01-01 01:00:00", "n": 1}\n{"ends": "2024-01-01 02:00:00", "n": 1}\n',
}


def selected(*arguments):
    done = millrace("run", "-o", "jsonl", *arguments)
    assert done.returncode == 0, done.stderr
    return list(json.loads(done.stdout).values())[1:]


@pytest.mark.parametrize("value", ["it's", "'); DROP TABLE t; --", "${var:v}", "a\nb", "", "苔 `x` \\"])
def test_a_value_stays_text(value):
    query = "SELECT ${var:v} AS a, '<${var:v}>' AS b, '$${var:v}' AS c -- ${var:unset}"
    assert selected("-e", query, "--var", f"v={value}") == [value, f"<{value}>", "${var:v}"]


def test_a_flag_comes_before_a_file_and_init_files_see_both(tmp_path):
    (tmp_path / "prod.env").write_bytes('\ufeff# Production\r\nexport a = "x y" # A name.\r\nb=2\r\n'.encode())
    (tmp_path / "init.sql").write_text("CREATE VIEW v AS SELECT ${var:a} AS a, CAST(${var:b} AS INT) AS b;")
    flags = ["--var", "b=3", "--vars", tmp_path / "prod.env", "-i", tmp_path / "init.sql"]
    assert selected(*flags, "-e", "SELECT * FROM v") == ["x y", 3]


def test_a_variable_that_is_not_set_stops_the_script_before_its_first_statement(tmp_path):
    (tmp_path / "job.sql").write_text("SELECT 1;\nSELECT ${var:topik};")
    done = millrace("run", tmp_path / "job.sql", "--var", "topic=t")
    assert (done.returncode, done.stdout) == (1, "")
    assert "job.sql, line 2: the variable topik is not set" in done.stderr
    assert "topic" in done.stderr
    assert "would name a secret" in millrace("run", "-e", "SELECT '${var:v}'", "--var", "v=${secret:KEY}").stderr


@pytest.fixture
def run_cases(tmp_path):
    """Takes, for each case, the files that differ from CASE."""

    def run(**cases):
        (tmp_path / "job.sql").write_text(SCRIPT)
        for name, changes in cases.items():
            (tmp_path / name).mkdir()
            for file, text in (CASE | changes).items():
                if text is not None:
                    (tmp_path / name / file).write_bytes(text if isinstance(text, bytes) else text.encode())
        folders = [tmp_path / name for name in cases]
        return millrace("test", tmp_path / "job.sql", *folders, "--var", "env=prod", "--junit", tmp_path / "report.xml")

    return run


def test_a_production_script_is_tested_without_its_systems(run_cases):
    as_saved = ("\ufeff" + CASE["totals.expected.csv"].replace("\n", "\r\n") + "\r\n").encode()
    done = run_cases(
        plain={},
        from_a_spreadsheet={"totals.expected.csv": as_saved},
        some_columns={"totals.expected.csv": "total\n5\n2"},
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_row_is_late_by_a_race_between_two_sources(tmp_path):
    tables = "".join(
        f"CREATE TABLE {name} (ts TIMESTAMP(0), WATERMARK FOR ts AS ts) WITH ('connector' = 'datagen');"
        for name in "ab"
    )
    (tmp_path / "job.sql").write_text(f"""{tables} CREATE TABLE counts (n BIGINT) WITH ('connector' = 'print');
        CREATE VIEW v AS TABLE a UNION ALL TABLE b;
        INSERT INTO counts SELECT COUNT(*) FROM v GROUP BY TUMBLE(ts, INTERVAL '1' HOUR);""")
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("ts\n2024-01-01 05:00:00\n2024-01-01 01:00:00\n")
    (tmp_path / "counts.expected.csv").write_text("n\n2\n2\n")
    done = millrace("test", tmp_path / "job.sql", *[tmp_path] * 20)
    assert done.returncode == 0, done.stdout


def test_the_report_tells_rows_that_differ_from_a_case_that_cannot_run(run_cases, tmp_path):
    done = run_cases(
        right={},
        wrong={"totals.expected.csv": "city,total\n<Lima>,2\nMalmö,5\n"},
        bad_row={"orders.csv": CASE["orders.csv"] + "a,many,2024-01-01 03:00:00\n"},
        no_rows={"shops.jsonl": None},
        misnamed={"total.expected.csv": "city,total\n"},
        idle={"totals.expected.csv": None, "hours.expected.jsonl": None},
    )
    assert done.returncode == 1
    suite = ElementTree.parse(tmp_path / "report.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["6", "1", "4"]
    right, wrong, bad_row, no_rows, misnamed, idle = ("".join(case.itertext()) for case in suite)
    assert right == ""
    assert [line.split() for line in wrong.splitlines()[1:]] == [
        ["missing", "(<Lima>,", "2)"],
        ["unexpected", "(Lima,", "2)"],
    ]
    assert "orders.csv, line 5" in bad_row
    assert "no rows for table shops" in no_rows
    assert "total.expected.csv is for no table" in misnamed
    assert "expects nothing" in idle
