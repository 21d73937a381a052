"""Savepoints of joins over change events, by a release that passed events on as they were, resume to the right rows.

change-events-1/ holds a savepoint for each value of the setting, taken once BEFORE had been read. It is never rewritten.
"""

import json
from pathlib import Path

import pytest

from devkit import kafka
from devkit.changes import net_changes
from devkit.cluster import BRISK, Cluster
from devkit.processes import wait_for

FIXTURE = Path(__file__).parent / "change-events-1"
SETTINGS = {"default": "", "duplicates": "SET 'table.exec.source.cdc-events-duplicate' = 'true';"}


def event(op, before, after):
    images = [row and dict(zip(("id", "yard", "kilos"), row, strict=True)) for row in (before, after)]
    return {"op": op, "before": images[0], "after": images[1]}


# A yard is the row of the same shape whose id a crate names.
BEFORE = {
    "crates": [event("c", None, (1, 1, 10)), event("c", None, (2, 1, 20)), event("c", None, (3, 2, 30))],
    "yards": [event("c", None, (1, 0, 100)), event("c", None, (2, 0, 200))],
}
AFTER = {
    "crates": [
        event("u", (1, 1, 10), (1, 2, 11)),
        event("u", (1, 1, 10), (1, 2, 11)),
        event("d", (2, 1, 20), None),
        event("d", (2, 1, 20), None),
        event("c", None, (4, 1, 40)),
        event("u", None, (4, 1, 41)),
    ],
    "yards": [event("u", (2, 0, 200), (2, 0, 201))],
}
ROWS_BEFORE = ["crate 1 10 100 0", "crate 2 20 100 1", "crate 3 30 200 2", "yard 1 30", "yard 2 30"]
ROWS_AFTER = ["crate 1 11 201 1", "crate 3 30 201 2", "crate 4 41 100 5", "yard 1 41", "yard 2 41"]


def send(brokers, name, events):
    for table, each in events.items():
        values = ({"value": json.dumps(one | {"source": {"ts_ms": number}})} for number, one in enumerate(each))
        kafka.produce(brokers, f"stored-{name}-{table}", values)


def script(brokers, name):
    def table(table, metadata):
        return f"""CREATE TABLE {table} (id INT, yard INT, kilos INT, {metadata} PRIMARY KEY (id) NOT ENFORCED) WITH (
            'connector' = 'kafka', 'topic' = 'stored-{name}-{table}', 'properties.bootstrap.servers' = '{brokers}',
            'scan.startup.mode' = 'earliest-offset', 'format' = 'debezium-json');"""

    return f"""SET 'parallelism.default' = '2'; {SETTINGS[name]}
        {table("crates", "source MAP<STRING, STRING> METADATA FROM 'value.source.properties',")} {table("yards", "")}
        CREATE TABLE shown (line STRING) WITH ('connector' = 'print');
        INSERT INTO shown
        SELECT PRINTF('crate %d %d %d %s', c.id, c.kilos, y.kilos, c.source['ts_ms'])
        FROM crates c JOIN yards y ON c.yard = y.id
        UNION ALL SELECT PRINTF('yard %d %d', yard, SUM(kilos)) FROM crates GROUP BY yard"""


def begin(brokers, name):
    for table in BEFORE:
        kafka.create_topic(brokers, 1, f"stored-{name}-{table}")
    send(brokers, name, BEFORE)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_join_over_change_events_resumes_to_the_right_rows(name, brokers, tmp_path):
    begin(brokers, name)
    send(brokers, name, AFTER)
    expected = dict.fromkeys(set(ROWS_AFTER) - set(ROWS_BEFORE), 1)
    expected |= dict.fromkeys(set(ROWS_BEFORE) - set(ROWS_AFTER), -1)
    with Cluster(tmp_path, workers=1, settings=BRISK) as cluster:
        job = cluster.submit(f"SET 'execution.state-recovery.path' = '{FIXTURE / name}';" + script(brokers, name))
        cluster.wait_for_state(job, "RUNNING")
        for table, events in AFTER.items():
            wait_for(
                f"the events of {table}",
                lambda table=table, events=events: (
                    sum(each["write-records"] for each in cluster.subtasks(job, f"Scan {table}")) >= len(events)
                ),
            )
        cluster.wait_for_checkpoint(job)
        assert net_changes(cluster.workers[0].output()) == expected
