"""The `millrace` command, as a person or a script uses it."""

import json
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from devkit.cluster import millrace
from devkit.paths import MILLRACE, ROOT
from devkit.processes import Server, free_port, wait_for

ENDLESS = "CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '200');"
NOWHERE = "CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole');"


def test_the_default_output_is_flinks_tableau():
    assert millrace("run", "-e", "SELECT 1 AS one, CAST(NULL AS BOOLEAN) AS unknown_truth").stdout == (
        "+----+-------------+---------------+\n"
        "| op |         one | unknown_truth |\n"
        "+----+-------------+---------------+\n"
        "| +I |           1 |        <NULL> |\n"
        "+----+-------------+---------------+\n"
        "1 row in set\n"
    )


def test_csv_and_json_lines_tell_null_from_the_empty_string():
    query = "SELECT '' AS a, CAST(NULL AS STRING) AS b, 'x,\"y' AS c, 1.50 AS d, ARRAY[1, 2] AS e"
    assert millrace("run", "-o", "csv", "-e", query).stdout == 'op,a,b,c,d,e\n+I,"",,"x,""y",1.50,"[1, 2]"\n'
    line = millrace("run", "-o", "jsonl", "-e", query).stdout
    assert json.loads(line) == {"op": "+I", "a": "", "b": None, "c": 'x,"y', "d": 1.5, "e": [1, 2]}


@pytest.mark.parametrize(
    "arguments", [[], ["frob"], ["run"], ["run", "--output", "xml"], ["run", "-Dparallelism.default=0", "-eSELECT 1"]]
)
def test_wrong_usage_exits_with_2(arguments):
    done = millrace(*arguments)
    assert (done.returncode, done.stdout) == (2, "") and done.stderr


def test_an_error_shows_its_line_in_the_script_and_stops_it(tmp_path):
    (tmp_path / "job.sql").write_text(
        f"{ENDLESS}\n\nSELECT n,\n  numbr FROM (SELECT n, n AS number FROM numbers);\nSELECT 1"
    )
    done = millrace("run", tmp_path / "job.sql")
    assert (done.returncode, done.stdout) == (1, "")
    assert "line 4" in done.stderr and "^" in done.stderr and "did you mean 'number'" in done.stderr


@pytest.mark.parametrize("encoding, newline", [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_a_script_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "job.sql").write_text("-- Grüße\nSELECT 'Grüße' AS text;\n", encoding=encoding, newline=newline)
    assert millrace("run", "-o", "csv", tmp_path / "job.sql").stdout == "op,text\n+I,Grüße\n"


@pytest.mark.parametrize(
    "query",
    [
        "SELECT " + "(" * 50_000 + "1" + ")" * 50_000,
        "SELECT " + "NOT " * 50_000 + "TRUE",
        "SELECT 1" + " + 1" * 50_000,
        "SELECT * FROM (" * 20_000 + "SELECT 1" + ")" * 20_000,
        "SELECT CAST(NULL AS " + "ARRAY<" * 20_000 + "INT" + ">" * 20_000 + ")",
    ],
    ids=["parentheses", "negations", "sums", "subqueries", "types"],
)
def test_deep_nesting_is_refused(tmp_path, query):
    (tmp_path / "job.sql").write_text(query)
    done = millrace("run", tmp_path / "job.sql")
    assert done.returncode == 1 and "deep" in done.stderr and len(done.stderr) < 2000


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_an_endless_insert_with_its_output_published(tmp_path, stop):
    (out := tmp_path / "out").mkdir()
    sink = f"CREATE TABLE out_files (n INT) WITH ('connector' = 'filesystem', 'path' = '{out}', 'format' = 'csv');"
    run = Server(
        [MILLRACE, "run", "-e", ENDLESS + sink + "INSERT INTO out_files SELECT * FROM numbers"], tmp_path / "log"
    )
    # The name has the attempt, the subtask and the file's number. The submission tries the folder out as attempt 0.
    run.wait_until("a file in progress", lambda: list(out.glob(".part-*-1-0-0-*")))
    run.process.send_signal(stop)
    assert run.process.wait(60) == 0, run.output()
    assert [file.name.startswith("part-") and file.stat().st_size > 0 for file in out.iterdir()] == [True]


def test_a_query_ends_quietly_when_its_reader_goes_away():
    command = [MILLRACE, "run", "-o", "csv", "-e", ENDLESS + "SELECT * FROM numbers"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"op,n\n"
        run.stdout.close()
        assert (run.wait(60), run.stderr.read()) == (0, b"")


def test_a_file_that_cannot_grow_is_named(tmp_path):
    sql = f"""CREATE TABLE words (w STRING) WITH ('connector' = 'datagen', 'number-of-rows' = '100000');
        CREATE TABLE copy WITH ('connector' = 'filesystem', 'path' = '{tmp_path}/out', 'format' = 'csv') AS TABLE words"""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = subprocess.run([MILLRACE, "run", "-e", sql], capture_output=True, text=True, preexec_fn=limit)
    assert done.returncode == 1 and f"{tmp_path}/out/" in done.stderr and "too large" in done.stderr
    assert list(tmp_path.glob("out/part-*")) == []


@pytest.mark.parametrize("script", ["examples/running_totals.sql", "examples/batch_report.sql"])
def test_an_example_runs_from_the_checkout(script):
    done = subprocess.run([MILLRACE, "run", script], cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "") and "rows in set" in done.stdout


def test_jobs_are_listed_shown_and_cancelled(cluster):
    job = cluster.submit(f"SET 'pipeline.name' = 'idle, busy'; {ENDLESS}{NOWHERE}INSERT INTO nowhere TABLE numbers")
    cluster.wait_for_checkpoint(job)
    assert f'{job},"idle, busy",RUNNING' in cluster.command("jobs", "list", "-o", "csv").stdout
    assert "rows in" in cluster.command("jobs", "show", job).stdout
    assert cluster.command("jobs", "cancel", job).stdout == f"job {job} is CANCELED\n"
    assert cluster.call("GET", "/overview")["slots-available"] == 4

    cluster.manager.kill()
    cluster.restart_manager()
    assert cluster.job(job)["state"] == "CANCELED"
    unknown = cluster.command("jobs", "show", "0" * 32)
    assert unknown.returncode == 1 and "there is no job" in unknown.stderr


def test_a_fault_that_no_restart_cures_fails_the_job_at_once(cluster):
    done = cluster.command(
        "submit", "--wait", "-e", ENDLESS + NOWHERE + "INSERT INTO nowhere SELECT 1 / (n - n) FROM numbers"
    )
    assert done.returncode == 1 and "division by zero" in done.stderr.lower()
    assert cluster.job(done.stdout.strip())["millrace"]["attempt"] == 1


def test_a_job_says_that_it_waits_for_slots_and_starts_when_they_come(start_cluster):
    cluster = start_cluster(workers=1)
    job = cluster.submit(f"SET 'parallelism.default' = '3'; {ENDLESS}{NOWHERE}INSERT INTO nowhere TABLE numbers")
    wait_for("the reason", lambda: "it needs 3" in cluster.command("jobs", "show", job).stdout)
    cluster.add_worker()
    cluster.wait_for_state(job, "RUNNING")


def test_a_missing_job_manager_is_explained():
    done = millrace("submit", "--jobmanager", f"127.0.0.1:{free_port()}", "-e", "SELECT 1")
    assert done.returncode == 1 and "millrace jobmanager" in done.stderr


def test_a_data_directory_takes_one_job_manager(start_cluster):
    done = millrace("jobmanager", "--data-dir", start_cluster(workers=0).data, "--rest-port", "0", "--rpc-port", "0")
    assert done.returncode == 1 and "another job manager" in done.stderr


def test_servers_listen_on_loopback_only(cluster):
    for server in [cluster.manager, *cluster.workers]:
        process = Path(f"/proc/{server.process.pid}")
        sockets = {link.readlink().name for link in process.glob("fd/*")}
        rows = [line.split() for table in process.glob("net/tcp*") for line in table.read_text().splitlines()[1:]]
        listening = [row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
        assert listening and all(address.endswith("0100007F") for address in listening)


def test_a_setting_leaves_a_dry_run_dry_and_a_savepoint_wanted(tmp_path):
    script = f"""CREATE TABLE t (n INT) WITH ('connector' = 'filesystem', 'path' = '{tmp_path}/t', 'format' = 'csv');
        INSERT INTO t VALUES (1)"""
    assert millrace("run", "--dry-run", "-Dparallelism.default=2", "-e", script).returncode == 0
    done = millrace("run", "--from-savepoint", tmp_path / "absent", "-Dparallelism.default=2", "-e", script)
    assert done.returncode == 1 and "there is no savepoint" in done.stderr
    assert not (tmp_path / "t").exists()


def test_scripts_of_i_run_first_and_in_order(tmp_path):
    scripts = {"a": "CREATE VIEW a AS SELECT 1 AS n", "b": "CREATE VIEW b AS TABLE a", "job": "TABLE b"}
    for name, text in scripts.items():
        (tmp_path / name).write_text(text)
    done = millrace("run", "-o", "csv", "-i", tmp_path / "a", "-i", tmp_path / "b", tmp_path / "job")
    assert done.stdout == "op,n\n+I,1\n"


def test_a_job_is_known_by_its_name_or_the_start_of_its_id(cluster):
    insert = ENDLESS + NOWHERE + "INSERT INTO nowhere TABLE numbers"
    for _ in range(2):
        job = cluster.submit("SET 'pipeline.name' = 'totals';" + insert)
        assert job in cluster.command("jobs", "show", job[:8]).stdout
        assert cluster.command("jobs", "cancel", "totals").returncode == 0
        assert cluster.job(job)["state"] == "CANCELED"
    assert job in cluster.command("jobs", "show", "totals").stdout
    assert "did you mean 'totals'" in cluster.command("jobs", "show", "total").stderr
    twins = [cluster.submit(insert) for _ in range(2)]
    refusal = cluster.command("jobs", "cancel", cluster.job(twins[0])["name"]).stderr
    assert "could mean 2 jobs" in refusal and all(twin in refusal for twin in twins)
