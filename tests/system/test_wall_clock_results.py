"""Results that a job over unbounded input gives as the wall clock moves, with no watermark or end to prompt them."""

import json

import pytest

from devkit.paths import MILLRACE
from devkit.processes import Server, wait_for
from devkit.tables import file_options, table

EVENTS = "n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts"


class WatchingJob:
    """A job that reads the table `given` from a folder, to which the test adds files."""

    def __init__(self, folder, columns, file_format, script):
        self.folder, self.files = folder / "given", 0
        self.folder.mkdir()
        source = table("given", columns, file_options(self.folder, file_format), {"source.monitor-interval": "20 ms"})
        command = [MILLRACE, "run", "--output", "jsonl", "-Dparallelism.default=1", "-e", source + script]
        self.server = Server(command, folder / "job.log")

    def give(self, *lines):
        self.files += 1
        (self.folder / ".new").write_text("".join(f"{line}\n" for line in lines))
        (self.folder / ".new").rename(self.folder / str(self.files))

    def changes(self):
        lines = self.server.output().splitlines()
        return [tuple(json.loads(line).values()) for line in lines if line.startswith("{") and line.endswith("}")]

    def wait_for_changes(self, count):
        self.server.wait_until(f"{count} changes", lambda: len(self.changes()) >= count)
        return self.changes()


@pytest.fixture
def watch(tmp_path):
    jobs = []

    def start(columns, file_format, script):
        jobs.append(WatchingJob(tmp_path, columns, file_format, script))
        return jobs[-1]

    yield start
    for job in jobs:
        job.server.kill()


def event(op, before, after):
    return json.dumps({"op": op, "before": before, "after": after})


def test_a_window_fires_early_and_late_after_its_delays(watch):
    job = watch(
        EVENTS,
        "csv",
        """SET 'table.exec.emit.early-fire.enabled' = 'true'; SET 'table.exec.emit.early-fire.delay' = '100 ms';
        SET 'table.exec.emit.late-fire.enabled' = 'true'; SET 'table.exec.emit.late-fire.delay' = '100 ms';
        SET 'table.exec.emit.allow-lateness' = '1 h';
        SELECT SUM(n) AS total FROM given GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE)""",
    )
    job.give("1,2031-01-01 10:00:01", "2,2031-01-01 10:00:02")
    assert job.wait_for_changes(1) == [("+I", 3)]
    job.give("4,2031-01-01 10:05:00")
    assert job.wait_for_changes(2)[1:] == [("+I", 4)]
    job.give("8,2031-01-01 10:00:03")
    assert job.wait_for_changes(4)[2:] == [("-U", 3), ("+U", 11)]


def test_a_retraction_does_not_count_against_a_later_window_of_processing_time(watch):
    query = "SELECT COUNT(*) AS n FROM given GROUP BY TUMBLE(seen, INTERVAL '0.2' SECOND)"
    job = watch("id INT, fare INT, seen AS PROCTIME()", "debezium-json", query)
    job.give(event("c", None, {"id": 1, "fare": 10}))
    assert job.wait_for_changes(1) == [("+I", 1)]
    job.give(event("c", None, {"id": 2, "fare": 5}), event("u", {"id": 1, "fare": 10}, {"id": 1, "fare": 20}))
    assert job.wait_for_changes(2) == [("+I", 1), ("+I", 2)]
    assert "too late" not in job.server.output()


def test_do_error_finds_a_conflict_among_updates_that_never_end(watch):
    sink = table("items", "item STRING, id INT, PRIMARY KEY (item) NOT ENFORCED", {"connector": "blackhole"})
    script = f"""SET 'execution.checkpointing.interval' = '100 ms'; {sink}
        INSERT INTO items SELECT item, id FROM given ON CONFLICT DO ERROR"""
    job = watch("id INT, item STRING", "debezium-json", script)
    job.give(event("c", None, {"id": 1, "item": "lamp"}), event("c", None, {"id": 2, "item": "lamp"}))
    wait_for("the job to fail", lambda: job.server.process.poll() == 1)
    assert "have the primary key (item = lamp)" in job.server.output()
