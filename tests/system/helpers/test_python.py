"""Functions that are written for PyFlink."""

import subprocess
import zipfile

import pytest

from devkit.changes import final_rows, from_csv
from devkit.cluster import millrace
from devkit.paths import BUILD
from devkit.tables import failure, rows

MODULE = """
import pandas as pd
from pyflink.common import Types
from pyflink.table.expressions import col
from pyflink.common import Row
from pyflink.table import AggregateFunction, DataTypes, ScalarFunction, TableFunction
from pyflink.table.data_view import MapView
from pyflink.table.udf import udaf, udf, udtf

def same(of): return udf(lambda value: value, result_type=of)
same_types = "ROW<a BOOLEAN, b TINYINT, c FLOAT, d DECIMAL(38, 10), e STRING, f BYTES, g DATE, h TIME(3), i TIMESTAMP(3), j TIMESTAMP(9), k TIMESTAMP_LTZ(3), l ARRAY<INT>, m MAP<STRING, ARRAY<DOUBLE>>, n ROW<x BIGINT>>"
same_row = same(same_types)
shown = udf(lambda *values: repr(values), result_type=DataTypes.STRING())
as_int = same(DataTypes.INT())
widened = udf(lambda value: type(value).__name__, input_types=[DataTypes.DOUBLE()], result_type=DataTypes.STRING())

class Greet(ScalarFunction):
    def open(self, context): self.greeting = context.get_job_parameter("greeting", "?") + context.get_job_parameter("absent", "!")
    def eval(self): return self.greeting
greet = udf(Greet(), result_type="STRING")

@udtf(result_types=[DataTypes.STRING(), DataTypes.INT()])
def words(text):
    for word in (text or "").split():
        yield word, len(word)

class Upto(TableFunction):
    def eval(self, n): return list(range(n)) if n > 1 else Row(-1) if n else None
upto = udtf(Upto(), result_types="INT")

recent = []
@udf(result_type="ARRAY<INT>")
def last_two(n):
    recent[:] = [*recent[-1:], n]
    return recent
@udtf(result_types=["INT", "INT"])
def pairs(n):
    row = Row(0, n)
    for row[0] in range(n): yield row
column = udf(lambda: col("a"), result_type="INT")

class Kinds(AggregateFunction[list, Row]):
    def create_accumulator(self): return Row(MapView(), [])
    def accumulate(self, acc, value, sign=1):
        acc[0][value] = (acc[0][value] or 0) + sign
        acc[1][:] = sorted(key for key, count in acc[0].items() if count > 0)
    def retract(self, acc, value): self.accumulate(acc, value, -1)
    def merge(self, acc, others):
        for other in others:
            for value, count in other[0].items(): self.accumulate(acc, value, count)
    def get_value(self, acc): return acc[1]
kinds = udaf(Kinds(), result_type="ARRAY<BIGINT>", accumulator_type="ROW<a MAP<BIGINT, INT>, b ARRAY<BIGINT>>")

@udf(result_type=DataTypes.BIGINT(), func_type="pandas")
def plus(a, b): return a + b
@udf(result_type="ROW<size INT, upper STRING>", func_type="pandas")
def frame(row): return pd.DataFrame({"upper": row.text.str.upper(), "size": row.text.str.len()})
@udaf(result_type=DataTypes.DOUBLE(), func_type="pandas")
def median(values): return values.median()
"""
NUMBERS = """CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence',
    'fields.n.start' = '1', 'fields.n.end' = '40');"""


@pytest.fixture
def define(tmp_path):
    (tmp_path / "mine.py").write_text(MODULE)
    return lambda *names: (
        f"SET 'python.files' = '{tmp_path}/mine.py';"
        + "".join(f"CREATE TEMPORARY SYSTEM FUNCTION {name} AS 'mine.{name}' LANGUAGE PYTHON;" for name in names)
    )


def test_every_type_goes_there_and_back(define):
    row = """ROW(TRUE, CAST(-5 AS TINYINT), CAST(1.5 AS FLOAT), CAST(-12345678901234567890.0123456789 AS DECIMAL(38, 10)),
        'größe 🧶', x'00FF', DATE '1969-12-31', TIME '23:59:58.125', TIMESTAMP '1950-01-02 03:04:05.678',
        CAST(TIMESTAMP '2024-01-02 03:04:05.123456' AS TIMESTAMP(9)), TO_TIMESTAMP_LTZ(-1500, 3), ARRAY[1, NULL],
        MAP['k', ARRAY[0.25e0]], ROW(CAST(NULL AS BIGINT)))"""
    source = f"FROM (SELECT CASE WHEN MOD(n, 3) = 0 THEN {row} END AS r FROM numbers)"
    zone = "SET 'table.local-time-zone' = 'Asia/Kolkata';" + NUMBERS
    assert rows(zone + define("same_row") + f"SELECT CAST(same_row(r) AS STRING) {source}") == rows(
        zone + f"SELECT CAST(r AS STRING) {source}"
    )


def test_values_come_as_pythons_own(define):
    ((shown, widened),) = rows(
        define("shown", "widened")
        + "SELECT shown(1.50, DATE '2024-02-29', ROW(1, 'a'), MAP[1, x'01'], INTERVAL '2' SECOND), widened(1)"
    )
    assert widened == "float"
    assert (
        shown
        == r"(Decimal('1.50'), datetime.date(2024, 2, 29), Row(EXPR$0=1, EXPR$1='a'), {1: b'\x01'}, datetime.timedelta(seconds=2))"
    )


def test_a_result_of_the_wrong_type_is_named(define):
    assert "as_int failed: its result 'one' is no value of INT" in failure(define("as_int") + "SELECT as_int('one')")
    assert "its result 3000000000 is no value of INT" in failure(define("as_int") + "SELECT as_int(3000000000)")


def test_a_function_may_change_what_it_has_returned(define):
    assert rows(define("last_two") + "SELECT last_two(n) FROM (VALUES (1), (2), (3)) AS t (n)") == [
        ([1],),
        ([1, 2],),
        ([2, 3],),
    ]
    assert rows(define("pairs") + "SELECT * FROM LATERAL TABLE(pairs(2))") == [(0, 2), (1, 2)]


def test_a_name_of_pyflinks_that_is_not_there_fails_when_it_is_used(define):
    assert "pyflink.table.expressions.col is a part of PyFlink" in failure(
        define("column").replace("FUNCTION column", "FUNCTION c") + "SELECT c()"
    )


def test_no_code_is_loaded_from_where_a_script_may_write(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/mine.py").write_text(MODULE)
    lists = [f"-Dmillrace.security.readable-paths={tmp_path}", f"-Dmillrace.security.writable-paths={tmp_path}/out"]
    script = f"SET 'python.files' = '{tmp_path}'; CREATE FUNCTION f AS 'out.mine.as_int' LANGUAGE PYTHON; SELECT f(1)"
    assert f"scripts may not load {tmp_path}/out/mine.py" in millrace("run", *lists, "-e", script).stderr


def test_open_reads_job_parameters(define):
    parameters = """SET 'pipeline.global-job-parameters' = 'a:1, "greeting:''hi, you: all''"';"""
    assert rows(parameters + define("greet") + "SELECT greet()") == [("hi, you: all!",)]


def test_table_functions_yield_or_return_their_rows(define):
    texts = "(VALUES ('to be'), (NULL)) AS t (text)"
    assert rows(
        define("words") + f"SELECT w, n FROM {texts} LEFT JOIN LATERAL TABLE(words(text)) AS u (w, n) ON TRUE"
    ) == [
        ("to", 2),
        ("be", 2),
        (None, None),
    ]
    script = define("upto") + "SELECT n, f0 FROM (VALUES (0), (1), (2)) AS t (n), LATERAL TABLE(upto(n))"
    assert rows(script) == [(1, -1), (2, 0), (2, 1)]


@pytest.mark.parametrize("way", ["restored", "parallel", "mini-batch", "batch"])
def test_aggregates_follow_updates(define, way, tmp_path):
    settings = {
        "mini-batch": "SET 'table.exec.mini-batch.enabled' = 'true'; SET 'table.exec.mini-batch.size' = '7';"
        "SET 'table.exec.mini-batch.allow-latency' = '1 s';",
        "batch": "SET 'execution.runtime-mode' = 'batch';",
    }
    (script := tmp_path / "script.sql").write_text(
        settings.get(way, "")
        + define("kinds", "median")
        + NUMBERS
        + """SELECT c, kinds(highest) AS kinds, median(highest) AS median FROM (
            SELECT COUNT(*) AS c, MAX(n) AS highest FROM numbers GROUP BY MOD(n, 7)) GROUP BY c"""
    )
    if way == "restored":
        done = subprocess.run([BUILD / "restore_drill", script, "9", "9"], capture_output=True, text=True)
    else:
        done = millrace("run", "-o", "csv", "-Dparallelism.default=3", script)
    expected = [["5", "[34, 35]", "34.5"], ["6", "[36, 37, 38, 39, 40]", "38.0"]]
    assert [list(row) for row in final_rows(from_csv(done.stdout))[1:]] == expected, done.stderr


def test_pandas_functions_take_series_and_frames(define):
    query = """SELECT plus(n, 1), frame(CAST(ROW(text) AS ROW<text STRING>))
        FROM (VALUES (1, 'ab'), (NULL, NULL)) AS t (n, text)"""
    assert rows(define("plus", "frame") + query) == [
        (2, {"size": 2, "upper": "AB"}),
        (None, {"size": None, "upper": None}),
    ]


def test_folders_and_archives_reach_a_cluster(start_cluster, tmp_path):
    (package := tmp_path / "code/tools").mkdir(parents=True)
    (package / "__init__.py").write_text("")
    (package / "maths.py").write_text(
        "import factor\nfrom pyflink.table.udf import udf\ntimes = udf(lambda n: n * factor.FACTOR, result_type='INT')"
    )
    with zipfile.ZipFile(tmp_path / "more.zip", "w") as archive:
        archive.writestr("factor.py", "FACTOR = 6")
    cluster = start_cluster(workers=1, manager_arguments=["--allow-libraries"])
    script = "CREATE FUNCTION times AS 'tools.maths.times' LANGUAGE PYTHON; SELECT times(7) AS r"
    done = cluster.command("submit", "-o", "csv", f"-Dpython.files={tmp_path}/code, {tmp_path}/more.zip", "-e", script)
    assert done.stdout == "op,r\n+I,42\n", done.stderr
    missing = cluster.command("submit", f"-Dpython.files={tmp_path}/code", "-e", script).stderr
    assert "No module named 'factor'" in missing and "python.files" in missing
