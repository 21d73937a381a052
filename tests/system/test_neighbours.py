"""What one job does leaves the other jobs of its task manager alone."""

import resource
import subprocess
from itertools import islice

from devkit.paths import MILLRACE
from devkit.processes import Server, free_port, is_listening

ENDLESS = """CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100');
    CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole'); INSERT INTO nowhere SELECT n FROM numbers;"""


def test_a_result_that_is_larger_than_any_message_arrives_and_restarts_no_job(start_cluster):
    cluster = start_cluster(workers=1)
    cluster.wait_for_checkpoint(neighbour := cluster.submit(ENDLESS))
    query = """CREATE TABLE wide (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000',
        'fields.n.kind' = 'sequence', 'fields.n.start' = '1000', 'fields.n.end' = '4999');
        SELECT REPEAT(CAST(n AS STRING), 17500) AS text FROM wide"""
    command = [MILLRACE, "submit", "--jobmanager", cluster.url, "-o", "csv", "-e", query]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
        rows = ((int(line[3:7]), len(line)) for line in client.stdout if line.startswith(b"+I,"))
        # The source makes all rows at once, so the first to arrive show that they were not sent as one message.
        first_rows = list(islice(rows, 200))
        client.kill()
    assert first_rows == [(n, 70_004) for n in range(1000, 1200)]
    assert cluster.job(neighbour)["millrace"]["attempt"] == 1


def test_a_process_raises_its_limit_on_descriptors(tmp_path):
    port = free_port()
    ports = ["--rest-port", str(port), "--rpc-port", str(free_port())]
    limited = ["sh", "-c", 'ulimit -S -n 256 && ulimit -H -n 1000 && exec "$@"', "sh"]
    server = Server([*limited, MILLRACE, "jobmanager", *ports, "--data-dir", tmp_path / "data"], tmp_path / "log")
    try:
        server.wait_until("it to listen", lambda: is_listening(port))
        assert resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE) == (1000, 1000)
    finally:
        server.kill()
