"""The three example programs, and their twins in SQL."""

import io
import re
import signal
import socket
import struct
import subprocess

import fastavro
import pytest

from devkit import kafka
from devkit.changes import from_csv
from devkit.cluster import millrace
from devkit.paths import BUILD, MILLRACE, ROOT
from devkit.processes import Server

STREAMING_AVERAGES = """\
+----+--------------------------------+--------------------------------+
| op |                             f0 |                            rbm |
+----+--------------------------------+--------------------------------+
| +I |                             aa |                            1.0 |
| -U |                             aa |                            1.0 |
| +U |                             aa |                            1.5 |
| -U |                             aa |                            1.5 |
| +U |                             aa |                            2.0 |
| +I |                             bb |                            2.0 |
| -U |                             bb |                            2.0 |
| +U |                             bb |                            2.5 |
| -U |                             bb |                            2.5 |
| +U |                             bb |                            3.0 |
+----+--------------------------------+--------------------------------+
10 rows in set
"""
USER = {
    "type": "record",
    "name": "record",
    "fields": [
        {"name": name, "type": ["null", kind]} for name, kind in [("id", "int"), ("name", "string"), ("age", "int")]
    ],
}


def run(program, *arguments):
    return subprocess.run([BUILD / program, *map(str, arguments)], capture_output=True, text=True, timeout=120)


def twin(name, replacements=()):
    script = (ROOT / "examples" / f"{name}.sql").read_text().replace("'build/", f"'{BUILD}/")
    for old, new in replacements:
        assert old in script
        script = script.replace(old, new)
    return script


def cells(tableau):
    """The header and the rows."""
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in re.findall(r"^\|.*\|\n", tableau, re.M)]


@pytest.fixture
def start(tmp_path):
    started = []

    def start_program(*command):
        started.append(Server(command, tmp_path / f"program-{len(started)}.log"))
        return started[-1]

    yield start_program
    for program in started:
        program.kill()
        print(program.output()[-4000:])


def test_custom_aggregate_prints_ten_changes(start_cluster):
    assert run("custom_aggregate").stdout == STREAMING_AVERAGES
    assert millrace("run", "-e", twin("custom_aggregate")).stdout == STREAMING_AVERAGES
    cluster = start_cluster(workers=1, manager_arguments=["--allow-libraries"])
    assert cluster.command("submit", "-e", twin("custom_aggregate")).stdout == STREAMING_AVERAGES


def test_custom_aggregate_prints_two_rows_in_batch_mode():
    in_sql = millrace("run", "-D", "execution.runtime-mode=batch", "-e", twin("custom_aggregate"))
    for done in run("custom_aggregate", "batch"), in_sql:
        header, *rows = cells(done.stdout)
        assert (header, sorted(rows)) == (["f0", "rbm"], [["aa", "2.0"], ["bb", "3.0"]])


def test_custom_aggregate_cuts_bytes_off_at_30_columns():
    in_sql = millrace("run", "-e", twin("custom_aggregate", [("AS 'Average'", "AS 'SerializedAverage'")]))
    for done in run("custom_aggregate", "bytes"), in_sql:
        assert cells(done.stdout)[-1] == ["+U", "bb", "x'0900000000000000030000000..."]


class Topics:
    """They hold a user and a contact from before the start, which must not be read."""

    def __init__(self, brokers):
        self.brokers = brokers
        self.user, self.contact = kafka.create_topic(brokers, 2), kafka.create_topic(brokers, 2)
        self.send_users([0, 1])
        self.send_contacts([0, 2])

    def send_users(self, ids):
        def encode(number):
            fastavro.schemaless_writer(out := io.BytesIO(), USER, {"id": number, "name": f"user {number}", "age": 30})
            return out.getvalue()

        kafka.produce(self.brokers, self.user, [{"value": encode(n), "partition": n % 2} for n in ids])

    def send_contacts(self, ids):
        kafka.produce(self.brokers, self.contact, [{"value": f"{n},road {n},555-{n}", "partition": n % 2} for n in ids])

    def script(self):
        topics = [("= 'user'", f"= '{self.user}'"), ("= 'contact'", f"= '{self.contact}'")]
        return twin("kafka_join", [*topics, ("127.0.0.1:9092", self.brokers)])


def expect_joined(program, ids):
    program.wait_until("the joined rows", lambda: len(cells(program.output())) > len(ids))
    header, *rows = cells(program.output())
    assert header == ["op", "id", "name", "address", "phone"]
    assert sorted(rows) == sorted(["+I", str(n), f"user {n}", f"road {n}", f"555-{n}"] for n in ids)


def start_join(start, topics, *url):
    program = start(BUILD / "kafka_join", topics.brokers, topics.user, topics.contact, *url)
    return program, program.wait_until("the job", lambda: re.search(r"job (\w+) joins", program.output()))[1]


def test_kafka_join_takes_either_side_first(brokers, start):
    topics = Topics(brokers)
    program, _ = start_join(start, topics)
    topics.send_users([1, 3, 4])
    topics.send_contacts([2, 4, 5])
    expect_joined(program, [4])
    topics.send_contacts([3])
    topics.send_users([5])
    expect_joined(program, [3, 4, 5])


@pytest.mark.parametrize("command", ["run", "submit"])
def test_kafka_join_in_sql(brokers, start, start_cluster, command):
    topics = Topics(brokers)
    where = ["--jobmanager", start_cluster(workers=1).url] if command == "submit" else []
    program = start(MILLRACE, command, *where, "-e", topics.script())
    ids = iter(range(10, 10_000))

    # The command does not say when it has started, so pairs are sent until one comes out.
    def send_and_look():
        topics.send_users(pair := [next(ids)])
        topics.send_contacts(pair)
        return cells(program.output())[1:]

    number = program.wait_until("a joined row", send_and_look)[0][1]
    assert int(number) >= 10
    assert cells(program.output())[1] == ["+I", number, f"user {number}", f"road {number}", f"555-{number}"]


def test_kafka_join_survives_the_loss_of_a_worker(brokers, start, start_cluster):
    cluster, topics = start_cluster({"parallelism.default": "2"}), Topics(brokers)
    program, job = start_join(start, topics, cluster.url)
    topics.send_users(range(10, 110))
    topics.send_contacts(range(60, 160))
    expect_joined(program, range(60, 110))
    cluster.wait_for_checkpoint(job)
    assert len({each["taskmanager-id"] for each in cluster.subtasks(job, "Join") if each["read-records"] > 0}) == 2

    cluster.workers[0].kill()
    topics.send_contacts(range(10, 60))
    topics.send_users(range(110, 160))
    expect_joined(program, range(10, 160))
    assert cluster.wait_for_attempt(job, 2)["millrace"]["checkpoints"]["latest"]["restored"]["id"] > 0


def test_kafka_join_skips_nothing_after_a_failure_before_the_first_checkpoint(brokers, start, start_cluster):
    cluster, topics = start_cluster({"heartbeat.timeout": "2 min"}, workers=1), Topics(brokers)
    cluster.workers[0].process.send_signal(signal.SIGSTOP)  # It is given the job, and completes no checkpoint.
    program, job = start_join(start, topics, cluster.url)
    topics.send_users([7])
    topics.send_contacts([7])
    cluster.workers[0].kill()
    cluster.add_worker()
    expect_joined(program, [7])
    assert cluster.job(job)["millrace"]["attempt"] == 2


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        yield server


LINES = b"ann,f,math,90.5\n\nnot a score\nbo,m,art,x\nbo,m,art,1,2\nbo,m,art,70\nann,f,art,9\n"


def test_socket_scores_writes_while_the_socket_is_open(tmp_path, start, listener):
    (out := tmp_path / "scores.txt").write_text("from an earlier run\n" * 20)
    program = start(BUILD / "socket_scores", *listener.getsockname(), out)
    with listener.accept()[0] as connection:
        connection.sendall(LINES)
        expected = "(true,(ann,90.5))\n(true,(bo,70.0))\n(false,(ann,90.5))\n(true,(ann,99.5))\n"
        program.wait_until("the lines", lambda: out.read_text() == expected)
    assert program.process.wait(60) == 0


def test_socket_scores_leaves_a_file_alone_without_overwrite(tmp_path, listener):
    (out := tmp_path / "scores.txt").write_text("precious")
    done = run("socket_scores", *listener.getsockname(), out, "keep")
    assert done.returncode == 1 and "exists already" in done.stderr
    assert out.read_text() == "precious"


@pytest.mark.parametrize("command", ["run", "submit"])
def test_socket_scores_in_sql(start, start_cluster, listener, command):
    script = twin("socket_scores", [("'9999'", f"'{listener.getsockname()[1]}'")])
    arguments = {"workers": 1, "manager_arguments": ["--allow-libraries"]}
    where = ["--jobmanager", start_cluster(**arguments).url] if command == "submit" else []
    program = start(MILLRACE, command, *where, "--output", "csv", "-e", script)
    with listener.accept()[0] as connection:
        connection.sendall(LINES)
        program.wait_until("the changes", lambda: "99.5\n" in program.output())
    assert program.process.wait(60) == 0
    changes = [["+I", "ann", "90.5"], ["+I", "bo", "70.0"], ["-U", "ann", "90.5"], ["+U", "ann", "99.5"]]
    assert from_csv(program.output())[1:] == changes


def test_socket_scores_warns_of_lost_lines_after_a_restart(start, listener):
    script = twin("socket_scores", [("'9999'", f"'{listener.getsockname()[1]}'")])
    settings = ["-Dexecution.checkpointing.interval=50ms", "-Drestart-strategy.exponential-delay.initial-backoff=10ms"]
    program = start(MILLRACE, "run", *settings, "--output", "csv", "-e", script)
    with listener.accept()[0] as connection:
        connection.sendall(b"ann,f,math,1\n")
        program.wait_until("the first row", lambda: "+I,ann,1.0" in program.output())
        assert "may be lost" not in program.output()
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # Closes with a reset.
    with listener.accept()[0] as connection:
        connection.sendall(b"ann,f,art,2\n")
    assert program.process.wait(60) == 0
    assert "may be lost" in program.output() and "+U,ann,3.0" in program.output()
