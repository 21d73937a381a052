"""Programs that were written for PyFlink, with their imports changed."""

import os
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress

import pytest

from devkit.paths import BUILD

START = """
import datetime, decimal, pandas
from millrace.common import Configuration, Row
from millrace.datastream import StreamExecutionEnvironment
from millrace.table import *
from millrace.table.udf import udf, udtf
env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
env.get_config().set("parallelism.default", "1")
def rows(table): return [list(row) for row in table.execute().collect()]
"""
ENDLESS = (
    """env.execute_sql("CREATE TABLE endless (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '50')")\n"""
)
SINK = """env.execute_sql("CREATE TABLE sink (n INT) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv')")\n"""


@pytest.fixture
def start(tmp_path):
    def start(program, before="", **variables):
        (tmp_path / "program.py").write_text(START + before + textwrap.dedent(program))
        environment = os.environ | {"PYTHONPATH": str(BUILD / "lib/millrace/python"), **variables}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, "-u", "program.py"], cwd=tmp_path, env=environment, **pipes)

    return start


@pytest.fixture
def run(start):
    def run(*arguments, **variables):
        process = start(*arguments, **variables)
        printed, errors = process.communicate(timeout=120)
        assert process.returncode == 0, errors
        return printed

    return run


def written(folder):
    return sorted(line for path in (folder / "out").glob("part*") for line in path.read_text().splitlines())


def test_elements_of_every_type_come_back(run):
    run(r"""
        given = [(1, "it's `a`\n; -- ü", 1e-300, True, b"\0", decimal.Decimal("-1.5"), datetime.date(1960, 1, 2), datetime.time(1, 2, 3),
                  datetime.datetime(2024, 1, 2, 3, 4, 5, 678901), [1, None], {"k": [2.5]}, Row(x=1)),
                 (-2**63, "", float("-inf"), None, None, None, None, None, None, [], {}, None)]
        table = env.from_elements(given)
        assert rows(table) == [list(row) for row in given], rows(table)
        assert table.get_schema().get_field_names()[:2] == ["_1", "_2"]
        assert table.to_arrow().to_pylist()[0]["_11"] == [("k", [2.5])]
        assert rows(env.from_elements([], DataTypes.ROW([DataTypes.FIELD("a b", DataTypes.INT())]))) == []
    """)


def test_a_query_prints_collects_and_gives_its_final_frame(run):
    printed = run("""
        orders = env.from_pandas(pandas.DataFrame({"product": ["a", "b", "a", None], "n": [1, 2, 3, 4], "w": [0.5, None, 1, 2]}))
        env.create_temporary_view("orders", orders)
        totals = env.sql_query("SELECT product, SUM(n) AS total, COUNT(w) AS weighed FROM orders GROUP BY product; ")
        totals.execute().print()
        with totals.execute().collect() as changes:
            assert [(str(row.get_row_kind()), row.total) for row in changes] == [("+I", 1), ("+I", 2), ("-U", 1), ("+U", 4), ("+I", 4)]
        frame = env.sql_query(f"SELECT * FROM {totals} WHERE product IS NOT NULL").to_pandas()
        assert frame.values.tolist() == [["b", 2, 0], ["a", 4, 2]] and str(frame.total.dtype) == "int64"
        assert "orders" in env.list_views() and "Aggregate" in totals.explain()
        assert env.drop_temporary_view("orders") and not env.drop_temporary_view("orders")
    """)
    assert "| +U |" in printed and "5 rows" in printed


FUNCTIONS = """
    offset = 100
    env.create_temporary_function("shift", udf(lambda n: n + offset, result_type=DataTypes.BIGINT()))
    assert rows(env.sql_query("SELECT shift(1)")) == [[101]]
    class Count(AggregateFunction):
        def create_accumulator(self): return Tally()
        def accumulate(self, tally, n): tally.n += 1
        def get_value(self, tally): return tally.n
        def get_result_type(self): return DataTypes.BIGINT()
    class Tally: n = 0
    env.create_temporary_system_function("tally", Count())
    assert rows(env.sql_query("SELECT tally(shift(n)) FROM (VALUES (1), (2)) AS t (n)"))[-1] == [2]
"""


def test_a_programs_own_functions_run_here(run):
    run(FUNCTIONS)


def test_a_programs_own_functions_run_on_a_cluster(run, start_cluster):
    cluster = start_cluster(workers=1, manager_arguments=["--allow-libraries"])
    run(FUNCTIONS, MILLRACE_JOBMANAGER=cluster.url)
    assert len(cluster.call("GET", "/jobs/overview")["jobs"]) == 2


def test_a_program_waits_at_its_end_for_the_jobs_that_it_has_started(run, tmp_path):
    run(
        """
        env.execute_sql("CREATE TABLE few (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '4', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '3')")
        inserts = env.create_statement_set().add_insert_sql("INSERT INTO sink VALUES (7) -- a comment")
        inserts.add_insert("sink", env.from_path("few")).execute()
        """,
        SINK,
    )
    assert written(tmp_path) == ["1", "2", "3", "7"]


def test_a_failure_is_raised_or_else_ends_the_program(start):
    process = start(
        """
        for statement in "SELECT nothing", "INSERT INTO sink SELECT n / 0 FROM endless":
            try: env.execute_sql(statement).wait()
            except TableException as error: print(str(error).splitlines()[0])
        env.execute_sql("INSERT INTO sink SELECT CAST('x' || CAST(n AS STRING) AS INT) FROM endless")
        """,
        SINK + ENDLESS,
    )
    printed, errors = process.communicate(timeout=120)
    assert "unknown column" in printed and "by zero" in printed
    assert process.returncode == 1 and "error: " in errors


def test_closing_the_rows_cancels_the_query_and_an_interrupt_publishes_the_output(start, tmp_path):
    process = start(
        """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A test in the background inherits SIG_IGN.
        env.execute_sql("INSERT INTO sink SELECT 5 FROM endless")
        result = env.execute_sql("SELECT * FROM endless")
        with result.collect() as changes: [next(changes) for _ in range(60)]
        while result.get_job_client().get_job_status().result() != "CANCELED": pass
        print("cancelled")
        """,
        SINK + ENDLESS,
    )
    assert process.stdout.readline() == "cancelled\n", process.stderr.read()
    # Python drops an interrupt that falls in another's exit handler or in a finalizer.
    for _ in range(12):
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            print(*process.communicate(timeout=5))
            break
    assert process.returncode is not None
    assert set(written(tmp_path)) == {"5"}


def test_a_stream_environment_holds_settings_and_refuses_the_rest(run):
    run("""
        streams = StreamExecutionEnvironment.get_execution_environment()
        streams.set_parallelism(3).enable_checkpointing(500)
        streams.add_jars("file:///absent/flink-sql-connector-kafka.jar")
        tables = StreamTableEnvironment.create(streams)
        settings = dict(map(tuple, tables.execute_sql("SET").collect()))
        assert settings["parallelism.default"] == "3" and settings["execution.checkpointing.interval"] == "500 ms"
        try: streams.from_collection([1])
        except AttributeError as error: assert "no DataStream API" in str(error)
        else: raise SystemExit(1)
    """)


def test_a_table_never_reads_another_than_it_was_made_of(run):
    printed = run("""
        for statement in "CREATE DATABASE other", "CREATE VIEW v AS SELECT 1", "CREATE VIEW other.v AS SELECT 2":
            env.execute_sql(statement)
        first = env.from_path("v")
        env.use_database("other")
        second = env.from_path("v")
        print(rows(first), rows(second), env.get_current_database())
        env.execute_sql("/* anew */ ALTER VIEW `other`.`v` AS SELECT 3")
        try: rows(second)
        except TableException as error: print(error)
        """)
    assert "[[1]] [[2]] other" in printed and "has been dropped or changed" in printed
