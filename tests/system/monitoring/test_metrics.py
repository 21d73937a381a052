"""What Prometheus, log collectors and tools written for Flink's routes read."""

import json
import re
import subprocess
import urllib.error

import pytest
from prometheus_client.parser import text_string_to_metric_families

from devkit.cluster import DIRECT
from devkit.kafka import create_topic, produce
from devkit.paths import ROOT
from devkit.tables import table, topic_options

MANUAL = (ROOT / "docs/monitoring.md").read_text()
JOB = "flink_jobmanager_job_"
TASK = "flink_taskmanager_job_task_"
OPERATOR = TASK + "operator_"
TEN_O_CLOCK = 1_714_557_600_000


def scrape(cluster):
    with DIRECT.open(cluster.url + "/metrics", timeout=60) as response:
        return response.read().decode()


def values(cluster, name, **labels):
    """Of the series whose labels hold these texts."""
    samples = [sample for family in text_string_to_metric_families(scrape(cluster)) for sample in family.samples]
    return [
        each.value
        for each in samples
        if each.name == name and all(text in each.labels[label] for label, text in labels.items())
    ]


def wait_for_sum(cluster, name, wanted, **labels):
    cluster.manager.wait_until(
        f"{name} to be {wanted}", lambda: (found := values(cluster, name, **labels)) and sum(found) == wanted
    )


@pytest.fixture
def promtool(system_program):
    path = system_program("promtool", "prometheus")

    def run(*arguments, text=None):
        done = subprocess.run([path, *map(str, arguments)], input=text, capture_output=True, text=True, timeout=120)
        return done.returncode, done.stdout + done.stderr

    return run


@pytest.fixture
def job(cluster, brokers):
    """It has read seven messages, of which one was bad and one late, and emitted two windows."""
    topic = create_topic(brokers, 1)
    times = ["10:00:00", "10:00:01", "10:01:00", "10:02:00", "10:00:02", "10:02:30"]
    messages = [{"value": "{"}, *({"value": json.dumps({"k": "a", "ts": f"2024-05-01 {each}"})} for each in times)]
    produce(brokers, topic, messages[:5])
    options = {
        "scan.startup.mode": "earliest-offset",
        "bad-records.mode": "skip",
        "scan.watermark.emit.strategy": "on-event",
    }
    job = cluster.submit(f"""SET 'parallelism.default' = '2'; SET 'pipeline.name' = 'minute "totals" \\ é';
        {table("events", "k STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts", topic_options(brokers, topic), options)}
        {table("sink", "k STRING, n BIGINT", {"connector": "blackhole"})}
        INSERT INTO sink SELECT k, COUNT(*) FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
        GROUP BY k, window_start, window_end""")
    wait_for_sum(cluster, OPERATOR + "numRecordsIn", 2, operator_name="sink")
    produce(brokers, topic, messages[5:])  # A row is surely late only once its window has come out.
    wait_for_sum(cluster, OPERATOR + "numRecordsOut", 6, operator_name="events")
    wait_for_sum(cluster, OPERATOR + "pendingRecords", 0)
    cluster.wait_for_checkpoint(job)
    return job


def test_the_metrics_tell_what_the_job_did(cluster, job):
    wait_for_sum(cluster, OPERATOR + "numRecordsOut", 6, operator_name="events")
    wait_for_sum(cluster, OPERATOR + "numRecordsInErrors", 1)
    wait_for_sum(cluster, OPERATOR + "numLateRecordsDropped", 1)
    wait_for_sum(cluster, OPERATOR + "KafkaSourceReader_topic_partition_currentOffset", 6)
    wait_for_sum(cluster, TASK + "currentInputWatermark", 2 * (TEN_O_CLOCK + 150_000), task_name="sink")
    wait_for_sum(cluster, TASK + "numRecordsOut", 2, task_name="sink")
    assert values(cluster, JOB + "numRestarts", job_id=job, job_name="minute__totals_____") == [0]
    assert values(cluster, JOB + "numberOfCompletedCheckpoints")[0] >= 1
    assert values(cluster, JOB + "lastCheckpointFullSize")[0] > 0
    assert sum(values(cluster, "millrace_operator_state_memory_bytes", operator_name="WindowAggregate")) > 0
    assert min(values(cluster, "millrace_taskmanager_resident_memory_bytes")) > 10 << 20
    assert values(cluster, "flink_jobmanager_taskSlotsAvailable") == [2]

    cluster.workers[0].kill()
    wait_for_sum(cluster, JOB + "numRestarts", 1)
    cluster.call("PATCH", f"/jobs/{job}?mode=cancel")
    cluster.wait_for_state(job, "CANCELED")
    assert job not in scrape(cluster)


def test_promtool_accepts_the_metrics_and_the_manual_lists_each(promtool, cluster, job, tmp_path):
    text = scrape(cluster)
    status, report = promtool("check", "metrics", text=text)
    # Status 3 is for advice on style. Flink's names are in camel case, and are the only ones that it may concern.
    assert (
        status == 3 and [line for line in report.splitlines() if not re.match(r"flink_\w+ .*'camelCase'", line)] == []
    )
    series = [line.rsplit(" ", 1)[0] for line in text.splitlines() if not line.startswith("#")]
    assert len(series) == len(set(series))

    names = set(re.findall(r"^# TYPE (\w+)", text, re.M))
    listed = set()
    for prefix, row in re.findall(r"^\| `(\w+_)` \| (.*)", MANUAL, re.M):
        listed |= {prefix + name for name in re.findall(r"`(\w+)`", row.split(" | ")[0])}
    assert names == listed

    rules = re.search(r"```yaml\n(groups:.*?)```", MANUAL, re.S)[1]
    (tmp_path / "alerts.yml").write_text(rules)
    status, report = promtool("check", "rules", tmp_path / "alerts.yml")
    assert status == 0, report
    assert set(re.findall(r"\b(?:flink|millrace)_\w+", rules)) <= names


def test_rates_and_time(cluster):
    cluster.submit(f"""{table("t", "n INT", {"connector": "datagen", "rows-per-second": 1000})}
        {table("sink", "n INT", {"connector": "blackhole"})} INSERT INTO sink SELECT n FROM t""")

    def is_about(name, low, high):
        return any(low < value < high for value in values(cluster, TASK + name))

    cluster.manager.wait_until("the rate", lambda: is_about("numRecordsInPerSecond", 900, 1100))
    cluster.manager.wait_until("mostly idle time", lambda: is_about("idleTimeMsPerSecond", 500, 1000))
    assert is_about("busyTimeMsPerSecond", 0, 1000) and values(cluster, TASK + "backPressuredTimeMsPerSecond") == [0]


def test_flinks_routes_describe_the_job(cluster, job):
    def get(route):
        return cluster.call("GET", f"/jobs/{job}/{route}")

    assert cluster.call("GET", "/config")["flink-version"].startswith("2.")
    assert get("status") == {"status": "RUNNING"} and get("execution-result")["status"]["id"] == "IN_PROGRESS"
    assert get("metrics?get=numRestarts,unknown") == [{"id": "numRestarts", "value": "0"}]
    assert {"id": "uptime"} in get("metrics")
    checkpoints = get("checkpoints")
    latest = checkpoints["latest"]["completed"]
    assert latest["id"] in [each["id"] for each in checkpoints["history"]] and checkpoints["counts"]["failed"] == 0
    assert get(f"checkpoints/details/{latest['id']}")["state_size"] == latest["state_size"]

    nodes = get("plan")["plan"]["nodes"]
    assert [each["ship_strategy"] for node in nodes for each in node["inputs"]].count("HASH") == 1
    source, sink = f"vertices/{nodes[0]['id']}", f"vertices/{nodes[-1]['id']}"
    assert get(f"{source}/subtasks/metrics?get=numRecordsOut") == [
        {"id": "numRecordsOut", "min": 0, "max": 6, "sum": 6, "avg": 3}
    ]
    assert get(f"{sink}/watermarks")[1] == {"id": "1.currentInputWatermark", "value": str(TEN_O_CLOCK + 150_000)}
    assert get(f"{source}/backpressure")["backpressureLevel"] == "ok"
    for missing in ("vertices/none/watermarks", "checkpoints/details/x"):
        with pytest.raises(urllib.error.HTTPError, match="404"):
            get(missing)

    cluster.call("PATCH", f"/jobs/{job}?mode=cancel")
    cluster.wait_for_state(job, "CANCELED")
    assert get("execution-result")["job-execution-result"]["application-status"] == "CANCELED"


def test_a_server_logs_json_lines(start_cluster):
    cluster = start_cluster(workers=1, manager_arguments=["--log-format", "json"])
    job = cluster.submit(f"""SET 'pipeline.name' = 'a "quoted" name'; {table("sink", "n INT", {"connector": "blackhole"})}
        INSERT INTO sink VALUES (1)""")
    cluster.wait_for_state(job, "FINISHED")
    entries = [json.loads(line) for line in cluster.manager.output().splitlines()]
    assert all(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", entry["time"]) for entry in entries)
    assert any(entry["level"] == "info" and 'a "quoted" name' in entry["message"] for entry in entries)
