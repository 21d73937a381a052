"""One key's value spills, or is refused, within the memory budget."""

import os
import subprocess

import pytest

from devkit.paths import MILLRACE

BUDGET_MIB = 128
ROWS = 100_000  # Of 2 KB each.


def run(query, folder, rows=ROWS, width=2000):
    script = f"""SET 'parallelism.default' = '1';
        CREATE TABLE t (n BIGINT, pad STRING, ts AS TO_TIMESTAMP_LTZ(n, 3), WATERMARK FOR ts AS ts) WITH (
          'connector' = 'datagen', 'rows-per-second' = '100000000', 'fields.pad.length' = '20',
          'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{rows}');
        CREATE VIEW wide AS SELECT n, ts, REPEAT(pad, {width // 20}) AS pad FROM t;
        CREATE TABLE shown (n BIGINT) WITH ('connector' = 'print');
        INSERT INTO shown {query}"""
    with (folder / "output").open("w+") as output:
        command = [MILLRACE, "run", f"-Dmillrace.memory.budget={BUDGET_MIB} mb", "-e", script]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output, stderr=output).pid, 0)
        output.seek(0)
        printed = output.read()
    assert usage.ru_maxrss / 1024 < BUDGET_MIB * 1.2, printed
    return os.waitstatus_to_exitcode(status), printed


QUERIES = {
    "frame": f"""SELECT n FROM (SELECT n, FIRST_VALUE(pad) OVER (ORDER BY ts ROWS {ROWS - 2} PRECEDING) AS head,
        FIRST_VALUE(n) OVER (ORDER BY ts ROWS {ROWS - 2} PRECEDING) AS since FROM wide) WHERE since > 1 AND head <> ''""",
    "leaders": f"SELECT n FROM (SELECT * FROM wide QUALIFY RANK() OVER (ORDER BY n / {ROWS} DESC) = 1) WHERE n + CHAR_LENGTH(pad) = {ROWS + 2000}",
    "match": f"""SELECT * FROM wide MATCH_RECOGNIZE (ORDER BY ts MEASURES C.n AS n
        PATTERN (A B+ C) DEFINE A AS n = 1, B AS n < {ROWS} AND B.pad <> A.pad)""",
}


@pytest.mark.parametrize("name", QUERIES)
def test_a_value_that_is_larger_than_the_budget_spills(name, tmp_path):
    status, printed = run(QUERIES[name], tmp_path)
    assert status == 0 and f"+I[{ROWS}]" in printed


def test_each_row_of_a_streaming_listagg_and_collect_gets_its_result(tmp_path):
    query = "SELECT * FROM (SELECT CHAR_LENGTH(LISTAGG(pad, '')) + CARDINALITY(COLLECT(pad)) AS n FROM wide) WHERE n > 402999"
    status, printed = run(query, tmp_path, rows=1005, width=400)
    assert status == 0 and "[403005]" in printed


def test_a_result_that_cannot_fit_is_refused(tmp_path):
    query = """SELECT CHAR_LENGTH(LISTAGG(pad)) FROM TUMBLE(TABLE wide, DESCRIPTOR(ts), INTERVAL '1' DAY)
        GROUP BY window_start, window_end"""
    status, printed = run(query, tmp_path)
    assert status == 1 and "LISTAGG" in printed and "has passed 8 MiB" in printed
