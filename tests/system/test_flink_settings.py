"""Each of Flink's settings and hints is implemented, refused, or known to change no result."""

from pathlib import Path

import pytest

from devkit.cluster import millrace
from devkit.tables import failure

LINES = (Path(__file__).parent / "flink-settings.txt").read_text().splitlines()
DEFAULTS = dict(line.split("=", 1) for line in LINES if not line.startswith("#"))
GROUPS = "n, COUNT(*) FROM (VALUES (1)) AS t (n) GROUP BY n"
RETRY = "'retry-predicate' = 'lookup_miss', 'retry-strategy' = 'fixed_delay', 'fixed-delay' = '1 s'"


def test_every_setting_is_taken_with_flinks_default():
    done = millrace("run", "-e", "".join(f"SET '{key}' = '{value}';" for key, value in DEFAULTS.items()))
    assert done.returncode == 0, done.stderr
    assert "'table.exec.rank.topn-cache-size' has no effect" in done.stderr
    for key in ("table.exec.sort.default-limit", "table.exec.sink.nested-constraint-enforcer", "table.sql-dialect"):
        assert key not in done.stderr


@pytest.mark.parametrize(
    "key, value",
    [
        ("fs.default-scheme", "hdfs://name:9000"),
        ("table.builtin-catalog-name", "mine"),
        ("table.builtin-database-name", "mine"),
        ("table.catalog-store.kind", "file"),
        ("table.legacy-nested-row-nullability", "true"),
        ("table.sql-dialect", "hive"),
    ],
)
def test_a_value_that_would_change_results_is_refused(key, value):
    assert f"does not support the setting '{key}'" in failure(f"SET '{key}' = '{value}'")


def test_an_unknown_table_setting_is_refused():
    assert "is not known" in failure("SET 'table.exec.something-new' = 'true'")
    assert "table.exec.state.ttl" in failure("SET 'table.exec.state.tll' = '1 h'")


@pytest.mark.parametrize(
    "text, seconds", [("PT1H", "3600"), ("p1dt1h30m0.5s", "91800.5"), ("P2D", "172800"), ("PT1,25S", "1.25")]
)
def test_a_duration_may_be_written_as_in_iso_8601(text, seconds):
    for script in (
        f"SET 'table.exec.state.ttl' = '{text}'; EXPLAIN SELECT {GROUPS}",
        f"EXPLAIN SELECT /*+ STATE_TTL('t' = '{text}') */ {GROUPS}",
    ):
        assert f"kept for {seconds} s" in millrace("run", "-e", script).stdout


@pytest.mark.parametrize("text", ["P", "PT", "P1DT", "P1H", "P1M", "PT1.5H", "PT1S1M", "-PT1S", "PT.5S", "PT1.2.3S"])
def test_other_text_is_no_duration(text):
    assert "not a valid value" in failure(f"SET 'table.exec.state.ttl' = '{text}'")


@pytest.mark.parametrize(
    "options, message",
    [
        (f"'table' = 't', {RETRY}", "needs the option 'max-attempts'"),
        (f"'table' = 't', {RETRY}, 'max-attempts' = '0'", "not a valid value for 'max-attempts'"),
        (f"'table' = 'other', {RETRY}, 'max-attempts' = '1'", "'other', which is not in FROM"),
        ("'table' = 't', 'retry-predicate' = 'always'", "use 'lookup_miss'"),
        ("'table' = 't', 'max-attempt' = '1'", "has no option 'max-attempt'"),
    ],
)
def test_a_wrong_lookup_hint_is_rejected(options, message):
    assert message in failure(f"SELECT /*+ LOOKUP({options}) */ {GROUPS}")


@pytest.mark.parametrize(
    "hint, warning",
    [("STATE_TLL('t' = '1 s')", "it is not known"), ("OPTIONS('a' = 'b')", "it belongs after a table's name")],
)
def test_a_hint_that_does_nothing_gets_a_warning(hint, warning):
    done = millrace("run", "-e", f"SELECT /*+ {hint}, BROADCAST(t) */ {GROUPS}")
    assert (done.returncode, done.stderr.count("has no effect")) == (0, 1)
    assert warning in done.stderr


def test_options_for_a_query_of_a_with_clause_are_rejected():
    assert "has no options" in failure("WITH t AS (SELECT 1) SELECT * FROM t /*+ OPTIONS('a' = 'b') */")
