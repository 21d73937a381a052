"""What the conformance cases cannot show of file and socket tables."""

import bz2
import gzip
import json
import lzma
import signal
import socket
import threading
import zlib

import pytest

from devkit import kafka
from devkit.cluster import millrace
from devkit.paths import MILLRACE
from devkit.processes import Server, wait_for
from devkit.tables import changes, failure, file_options, rows, table, topic_options

EARLIEST = {"scan.startup.mode": "earliest-offset"}


def published(folder):
    return sorted(int(line) for path in folder.glob("**/part-*") for line in path.read_text().split())


def drafts(folder):
    return set(folder.glob("**/.part-*"))


@pytest.mark.parametrize("rollover", [None, "1 s"], ids=["closed at checkpoints", "open across checkpoints"])
def test_crashes_lose_and_repeat_nothing(brokers, start_cluster, tmp_path, rollover):
    topic, out, sent = kafka.create_topic(brokers, 2), tmp_path / "out", []
    rolling = {"sink.rolling-policy.rollover-interval": rollover} if rollover else {}
    cluster = start_cluster(slots=1, settings={"heartbeat.timeout": "2 s"})
    job = cluster.submit(
        "SET 'parallelism.default' = '2';"
        + table("given", "n INT", topic_options(brokers, topic, "csv"), EARLIEST)
        + table("t", "n INT, p INT", file_options(out, "csv"), rolling, clause="PARTITIONED BY (p)")
        + "INSERT INTO t SELECT n, MOD(n, 3) FROM given;"
    )

    def send():
        numbers = range(len(sent), len(sent) + 500)
        sent.extend(numbers)
        kafka.produce(brokers, topic, ({"value": str(n), "partition": n % 2} for n in numbers))

    def assert_exact(when):
        send()
        wait_for("the last rows", lambda: set(sent[-500:]) <= set(published(out)))
        assert published(out) == sent, when

    def restart(workers):
        for worker in workers:
            worker.kill()
            worker.start()

    assert_exact("at first")
    cluster.manager.process.send_signal(signal.SIGSTOP)
    send()
    wait_for("drafts", lambda: drafts(out))
    restart(cluster.workers)
    cluster.manager.process.send_signal(signal.SIGCONT)
    assert_exact("after a crash before the manifest")

    send()
    cluster.wait_for_checkpoint(job)
    restart(cluster.workers)
    assert_exact("after a crash after the manifest")

    sleeper = cluster.workers[0]
    send()
    sleeper.process.send_signal(signal.SIGSTOP)
    cluster.add_worker()
    assert_exact("while a worker is paused")
    sleeper.process.send_signal(signal.SIGCONT)
    assert_exact("after it woke")


def test_a_partition_gets_its_success_file_when_the_watermark_has_passed_it(brokers, cluster, tmp_path):
    topic, out = kafka.create_topic(brokers, 1), tmp_path / "out"
    commit = {
        "sink.partition-commit.policy.kind": "success-file",
        "sink.partition-commit.trigger": "partition-time",
        "sink.partition-commit.delay": "1 h",
        "partition.time-extractor.timestamp-pattern": "$d $h:00:00",
        "sink.rolling-policy.rollover-interval": "1 h",
    }
    job = cluster.submit(
        "SET 'parallelism.default' = '2';"
        + table("given", "n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts", topic_options(brokers, topic), EARLIEST)
        + table("t", "n INT, d STRING, h STRING", file_options(out, "csv"), commit, clause="PARTITIONED BY (d, h)")
        + "INSERT INTO t SELECT n, DATE_FORMAT(ts, 'yyyy-MM-dd'), DATE_FORMAT(ts, 'HH') FROM given;"
    )
    times = ["08:10:00", "08:50:00", "09:30:00"]
    kafka.produce(
        brokers, topic, ({"value": json.dumps({"n": n, "ts": f"2024-02-29 {t}"})} for n, t in enumerate(times))
    )
    wait_for("the success file", (out / "d=2024-02-29/h=08/_SUCCESS").exists)
    cluster.wait_for_checkpoint(job)
    assert published(out) == [0, 1] and len(list(out.glob("**/_SUCCESS"))) == 1


def test_new_files_are_read_once_also_after_a_restart(start_cluster, tmp_path):
    given, out = tmp_path / "given", tmp_path / "out"
    given.mkdir()

    def add(name, content):
        (given / ".new").write_bytes(content)
        (given / ".new").rename(given / name)

    add("a.csv", b"n\n1\n")
    cluster = start_cluster(workers=1)
    watched = {"source.monitor-interval": "50 ms", "csv.ignore-first-line": "true"}
    ddl = table("given", "n INT", file_options(given, "csv"), watched) + table("t", "n INT", file_options(out, "csv"))
    cluster.submit("SET 'parallelism.default' = '2';" + ddl + "INSERT INTO t SELECT * FROM given;")
    add("b.csv.gz", gzip.compress(b"n\n2\n"))
    wait_for("both files", lambda: published(out) == [1, 2])
    cluster.workers[0].kill()
    cluster.workers[0].start()
    add("c.csv", b"n\n3\n")
    wait_for("the third file", lambda: 3 in published(out))
    assert published(out) == [1, 2, 3]


@pytest.mark.parametrize("suffix, module", [("gz", gzip), ("deflate", zlib), ("bz2", bz2), ("xz", lzma)])
def test_a_compressed_file_may_hold_several_streams_but_must_end_with_one(tmp_path, suffix, module):
    packed = module.compress(b"1\n" * 300_000) + module.compress(b"") + module.compress(b"2\n")
    (path := tmp_path / f"given.{suffix}").write_bytes(packed)
    query = table("t", "n INT", file_options(path, "csv")) + "SELECT n FROM t WHERE n > 1"
    assert len(changes(query)) == 1
    path.write_bytes(packed + bytes(512) + packed + bytes(1 << 20))
    assert len(changes(query)) == 2
    path.write_bytes(packed[:-3])
    assert "ends too early" in failure(query)


def test_partition_values_stay_inside_the_folder_and_overwriting_replaces_only_theirs(tmp_path):
    out, values = tmp_path / "deep/out", ["..", "../../x", "/", "a=b%41", "."]
    ddl = table("t", "n INT, p STRING", file_options(out, "csv"), clause="PARTITIONED BY (p)")
    changes(ddl + "INSERT INTO t VALUES " + ", ".join(f"(1, '{value}')" for value in values))
    assert {path.parent.parent for path in tmp_path.rglob("part-*")} == {out}
    replaced = "SET 'execution.runtime-mode' = 'batch'; INSERT OVERWRITE t VALUES (2, '..');"
    read = changes(ddl + replaced + "SELECT * FROM t;")
    assert {each["p"]: each["n"] for each in read} == dict.fromkeys(values, 1) | {"..": 2} and len(read) == len(values)


def test_hives_name_for_the_partition_of_null_gets_a_hint(tmp_path):
    for name in ["__HIVE_DEFAULT_PARTITION__", "other"]:
        (folder := tmp_path / name.lower() / f"p={name}").mkdir(parents=True)
        (folder / "given").write_text("1\n")

    def query(name, options):
        ddl = table("t", "n INT, p INT", file_options(tmp_path / name, "csv"), options, clause="PARTITIONED BY (p)")
        return ddl + "SELECT * FROM t"

    hive = "__HIVE_DEFAULT_PARTITION__"
    assert f"set 'partition.default-name' = '{hive}'" in failure(query(hive.lower(), {}))
    assert rows(query(hive.lower(), {"partition.default-name": hive})) == [(1, None)]
    assert "partition.default-name" not in failure(query("other", {}))


def test_a_messy_csv_file_gets_a_warning_and_a_hint(tmp_path):
    (tmp_path / "given.csv").write_text("b,a\n1,2\n3,n/a\n")
    ddl = table("t", "a INT, b INT", file_options(tmp_path / "given.csv", "csv"), {"csv.ignore-first-line": "true"})
    message = millrace("run", "-e", ddl + "SELECT * FROM t;").stderr
    assert "the header has `b` as field 1, but it is column 2" in message
    assert "given.csv: line 3: column `b`: 'n/a'" in message and "'csv.null-literal' = 'n/a'" in message


def test_change_events_from_a_socket_are_applied_by_their_key():
    events = [{"op": "c", "after": {"n": 1}}, {"op": "u", "before": {"n": 1}, "after": {"n": 2}}, {"op": "t"}]
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            with server.accept()[0] as connection:
                connection.sendall("\n".join(map(json.dumps, events)).encode())

        threading.Thread(target=serve, daemon=True).start()
        options = {"connector": "socket", "hostname": "127.0.0.1", "port": server.getsockname()[1]}
        script = table("t", "n INT PRIMARY KEY NOT ENFORCED", options, {"format": "debezium-json"}) + "SELECT * FROM t;"
        assert [(each["op"], each["n"]) for each in changes(script)] == [("+I", 1), ("-D", 1), ("+I", 2), ("-D", 2)]


def test_a_socket_is_read_until_it_closes():
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            with server.accept()[0] as connection:
                connection.sendall(b"1,a|2,")
                connection.sendall(b"b|3,c")

        threading.Thread(target=serve, daemon=True).start()
        options = {"connector": "socket", "hostname": "127.0.0.1", "port": server.getsockname()[1], "format": "csv"}
        script = table("t", "n INT, s STRING", options, {"byte-delimiter": ord("|")}) + "SELECT * FROM t;"
        assert rows(script) == [(1, "a"), (2, "b"), (3, "c")]
    assert "cannot connect" in failure(script)


def test_a_signal_publishes_the_files_that_a_rolling_interval_holds_open(tmp_path):
    out = tmp_path / "out"
    given = tmp_path / "given"
    given.mkdir()
    (given / "numbers").write_text("".join(f"{n}\n" for n in range(100)))
    script = (
        table("given", "n INT", file_options(given, "csv"), {"source.monitor-interval": "1 h"})
        + table("t", "n INT", file_options(out, "csv"), {"sink.rolling-policy.rollover-interval": "1 h"})
        + "INSERT INTO t SELECT n FROM given;"
    )
    job = Server([MILLRACE, "run", "-Dexecution.checkpointing.interval=100ms", "-e", script], tmp_path / "log")
    job.wait_until("a draft with rows", lambda: any(draft.stat().st_size for draft in drafts(out)))
    assert job.terminate() == 0, job.output()
    assert published(out) == list(range(100)) and not drafts(out)
