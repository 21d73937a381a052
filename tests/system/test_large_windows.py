"""Windows whose groups are too many, or too large, to merge in memory give the results of a model in Python."""

import hashlib
import random
from collections import defaultdict, namedtuple

import pytest

from devkit.cluster import millrace
from devkit.tables import file_options, table

Event = namedtuple("Event", "n k v millis")
CALLS = """COUNT(*), SUM(n), MAX(v), COUNT(DISTINCT v), COUNT(DISTINCT v) FILTER (WHERE n % 2 = 0), SUM(DISTINCT n % 97),
    FIRST_VALUE(n), LAST_VALUE(v), MD5(LISTAGG(v))"""


def results_of(events):
    """The model of CALLS."""
    values = [event.v for event in events]
    return [
        len(events),
        sum(event.n for event in events),
        max(values),
        len(set(values)),
        len({event.v for event in events if event.n % 2 == 0}),
        sum({event.n % 97 for event in events}),
        events[0].n,
        values[-1],
        hashlib.md5(",".join(values).encode()).hexdigest(),
    ]


@pytest.fixture(scope="module")
def events():
    """Half of them have one of three hot keys. The window of a hot key alone is too large for memory."""
    draw = random.Random(16)
    keys = (draw.randrange(3 if draw.random() < 0.5 else 3000) for _ in range(24_000))
    return [Event(n, k, f"{draw.randrange(9000):0100}", n) for n, k in enumerate(keys)]


@pytest.fixture(scope="module")
def run(events, tmp_path_factory):
    path = tmp_path_factory.mktemp("events") / "events.csv"
    path.write_text("".join(",".join(map(str, event)) + "\n" for event in events))
    columns = """n BIGINT, k INT, v STRING, millis BIGINT, ts AS TO_TIMESTAMP_LTZ(millis, 3),
        WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND"""
    source = table("t", columns, file_options(path, "csv"))

    def run(query):
        settings = ["-Dmillrace.memory.budget=1 mb", "-Dpipeline.max-parallelism=1", "-Dparallelism.default=1"]
        done = millrace("run", "-o", "csv", "-Dtable.local-time-zone=UTC", *settings, "-e", source + query)
        assert done.returncode == 0, done.stderr
        return sorted(line.split(",")[1:] for line in done.stdout.splitlines()[1:])

    return run


def expected(groups, results=results_of):
    return sorted([str(value) for value in (events[0].k, *results(events))] for events in groups)


def grouped(events, ends_of):
    groups = defaultdict(list)
    for event in events:
        for end in ends_of(event.millis // 1000):
            groups[event.k, end].append(event)
    return groups.values()


def by_window(window):
    return f"SELECT k, {CALLS} FROM {window} GROUP BY k, window_start, window_end"


# Each query, and the windows that hold a second.
SLICED = {
    "tumble": (by_window("TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '20' SECOND)"), lambda second: [second // 20]),
    "hop": (
        by_window("HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '20' SECOND)"),
        lambda second: [second // 10, second // 10 + 1],
    ),
    "cumulate": (
        by_window("CUMULATE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '30' SECOND)"),
        lambda second: range(second // 10, 3),
    ),
    "firing": (
        f"""SET 'table.exec.emit.early-fire.enabled' = 'true'; SET 'table.exec.emit.early-fire.delay' = '100000 d';
        SELECT k, {CALLS} FROM t GROUP BY k, TUMBLE(ts, INTERVAL '1' MINUTE)""",
        lambda second: [0],
    ),
}


@pytest.mark.parametrize("window", SLICED)
def test_windows_of_fixed_times(run, events, window):
    query, ends_of = SLICED[window]
    assert run(query) == expected(grouped(events, ends_of))


def test_sessions_that_are_compacted_while_others_close(run, events):
    sessions = []
    last_of = {}
    for event in events:
        if event.k not in last_of or event.millis - last_of[event.k][-1].millis > 500:
            last_of[event.k] = []
            sessions.append(last_of[event.k])
        last_of[event.k].append(event)
    assert run(by_window("SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), INTERVAL '0.5' SECOND)")) == expected(
        sessions
    )


def test_a_window_with_retractions(run, events):
    def results(events):
        values = [event.v for event in events]
        return len(events), max(values), min(event.n for event in events), len(set(values))

    last_rows = {event.n % 18_000: event for event in events}.values()
    query = """CREATE VIEW last_rows AS SELECT * FROM (
        SELECT *, ROW_NUMBER() OVER (PARTITION BY n % 18000 ORDER BY ts DESC) AS place FROM t) WHERE place = 1;
        SELECT k, COUNT(*), MAX(v), MIN(n), COUNT(DISTINCT v) FROM last_rows GROUP BY k, TUMBLE(ts, INTERVAL '1' MINUTE)"""
    assert run(query) == expected(grouped(last_rows, lambda second: [0]), results)
