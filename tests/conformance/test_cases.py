"""Runs each conformance case as it stands, at parallelism 3, and with crashes in mid-input."""

import subprocess
import tempfile
import zlib
from pathlib import Path

import pytest

from devkit.cases import read_cases
from devkit.changes import final_rows, from_csv, is_append_only, to_csv
from devkit.paths import BUILD, MILLRACE

HERE = Path(__file__).parent
COMMANDS = {
    "plain": [MILLRACE, "run", "--output", "csv", "-Dparallelism.default=1"],
    "parallel": [MILLRACE, "run", "--output", "csv", "-Dparallelism.default=3"],
    "restored": [BUILD / "restore_drill"],
}


def listed(path):
    lines = path.read_text().splitlines() if path.exists() else []
    return {line for line in lines if line and not line.startswith("#")}


CASES = {f"{path.stem}: {case.name}": case for path in sorted(HERE.glob("cases/*.cases")) for case in read_cases(path)}
PENDING = {f"{path.stem}: {name}" for path in HERE.glob("pending/*.txt") for name in listed(path)}
# The cases that a way of running leaves out. Each file says why.
EXEMPT = {way: listed(HERE / f"not-{way}.txt") for way in ("parallel", "restored")}
# A Kafka sink that is at least once may repeat records after a crash, which a case that reads them back would see.
EXEMPT["restored"] |= {
    name
    for name, case in CASES.items()
    if case.needs_kafka and "INSERT INTO" in case.script and "exactly-once" not in case.script
}


def runs():
    for name, case in CASES.items():
        pending = [pytest.mark.xfail(reason="pending", raises=AssertionError)] if name in PENDING else []
        others = {"rows": ["parallel", "restored"], "changelog": ["restored"], "error": []}[case.expected.kind]
        ways = ["plain", *(way for way in others if not pending and name not in EXEMPT[way])]
        # The sanitizers have time for one run of each case, so the case's name picks the way.
        picked = ways[zlib.crc32(name.encode()) % len(ways)]
        for way in ways:
            repeat = [] if way == picked else [pytest.mark.repeated_case]
            yield pytest.param(case, way, id=f"{name} ({way})", marks=pending + repeat)


@pytest.fixture
def folder():
    # pytest's own lists all its earlier folders to number the next, which is slow for thousands.
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.mark.parametrize("case, way", list(runs()))
def test_case(case, way, folder, request):
    brokers = request.getfixturevalue("brokers") if case.needs_kafka else ""
    (folder / "script.sql").write_text(case.prepare(folder, brokers), encoding="utf-8")
    done = subprocess.run([*COMMANDS[way], folder / "script.sql"], capture_output=True, timeout=120)
    stderr, expected = done.stderr.decode(errors="replace"), case.expected

    assert "Sanitizer" not in stderr and "runtime error:" not in stderr, stderr
    assert done.returncode == (1 if expected.kind == "error" else 0), stderr
    if expected.kind == "error":
        assert [words for words in expected.text.splitlines() if words.lower() not in stderr.lower()] == [], stderr
        return
    actual = from_csv(done.stdout.decode(errors="replace"))
    assert actual, "no output"
    assert expected.argument != "append-only" or is_append_only(actual)
    assert "\n".join(to_csv(final_rows(actual) if expected.kind == "rows" else actual)) + "\n" == expected.text


def test_the_lists_name_only_cases_that_exist():
    assert PENDING.union(*EXEMPT.values()) - CASES.keys() == set()


def test_each_error_case_names_words_of_its_message():
    assert [name for name, case in CASES.items() if case.expected.kind == "error" and not case.expected.text] == []
