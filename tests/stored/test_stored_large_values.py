"""Savepoints of large_values.sql in mid-job resume to the figures of a run without a break.

In large-values-2/ each value lies whole in its entry, and in large-values-3/ it has pages. They are never rewritten.
"""

import re
from pathlib import Path

import pytest

from devkit.cluster import millrace

HERE = Path(__file__).parent
SCRIPT = (HERE / "large_values.sql").read_text()
VALUES = [n * 37 % 1009 for n in range(1, 3001)]
NEWEST = {v: n for n, v in enumerate(VALUES, 1)}
MEDIAN = sorted(NEWEST.values())[504]
SMALL = [v for v in VALUES if v < 300]
FIGURES = {
    "top": sum(sorted(VALUES)[:700]),
    "ties": sum(v + n for v, n in NEWEST.items()),
    "frame": sum(VALUES[max(i - 1500, 0)] for i in range(3000)),
    "running": sum(max(SMALL[: i + 1]) for i in range(len(SMALL))),
    "ends": VALUES[-1] * 10000 + 3000 + MEDIAN,
    "collected": 1009,
    "sessions": sum(VALUES.count(v) ** 2 for v in NEWEST),
    "match": sum(VALUES[1:2990]),
}


def resume(fixture, script, folder, *flags):
    done = millrace("run", "--from-savepoint", HERE / fixture, "--data-dir", folder, *flags, "-e", script)
    assert done.returncode == 0, done.stderr
    return {name: int(n) for name, n in re.findall(r"\+[IU]\[(\w+), (\d+)\]", done.stdout)}


@pytest.mark.parametrize("fixture", ["large-values-2", "large-values-3"])
def test_large_values_resume(fixture, tmp_path):
    assert resume(fixture, SCRIPT, tmp_path) == FIGURES


def test_pages_resume_at_another_parallelism(tmp_path):
    script = SCRIPT.replace("'parallelism.default' = '1'", "'parallelism.default' = '2'")
    figures = resume("large-values-3", script, tmp_path)
    # Two subtasks feed LAST_VALUE now, and either may send the last update.
    v, newest = divmod(figures["ends"] - MEDIAN, 10000)
    assert NEWEST[v] == newest
    assert figures | {"ends": FIGURES["ends"]} == FIGURES


@pytest.mark.parametrize("fixture", ["large-values-2", "large-values-3"])
def test_the_rows_of_large_values_lose_a_column_and_get_a_ttl(fixture, tmp_path):
    script = "SET 'table.exec.state.ttl' = '1 d';" + SCRIPT.replace("'ties', v + newest", "'ties', v")
    figures = resume(fixture, script, tmp_path, "--drop-state", "--trust-edits")
    del figures["ties"]
    assert figures.items() <= FIGURES.items() and len(figures) == len(FIGURES) - 1
