"""Functions from shared libraries: how they are built, loaded and shipped."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from devkit import kafka
from devkit.cluster import millrace
from devkit.paths import BUILD, ROOT
from devkit.processes import wait_for
from devkit.programs import program

EXAMPLES = BUILD / "libexample_functions.so"


def build_plain(path, *flags):
    source = Path(__file__).with_name("plain_functions.c")
    strict = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    subprocess.run(
        [program("libraries", "gcc"), *strict, "-shared", "-fPIC", "-I", ROOT / "include", *flags, source, "-o", path],
        check=True,
    )
    return path


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return build_plain(tmp_path_factory.mktemp("plain") / "libplain.so")


def create(symbol, library):
    return f"CREATE FUNCTION f AS '{symbol}' USING LIBRARY '{library}';"


def failure_of(script):
    done = millrace("run", "-e", script)
    assert done.returncode == 1
    return done.stderr


def test_a_library_may_be_plain_c(plain):
    query = "SELECT f(n) AS r FROM (VALUES (1), (NULL), (-4)) AS t (n)"
    assert millrace("run", "-o", "csv", "-e", create("twice", plain) + query).stdout == "op,r\n+I,2\n+I,\n+I,-8\n"
    assert "f failed: it did not give one result for each row" in failure_of(create("forgetful", plain) + query)


def test_only_a_temporary_system_function_hides_a_built_in_one(plain):
    for scope, result in ("TEMPORARY", 3), ("TEMPORARY SYSTEM", -6):
        script = f"CREATE {scope} FUNCTION abs AS 'twice' LANGUAGE CPP USING LIBRARY '{plain}'; SELECT ABS(-3) AS r"
        assert millrace("run", "-o", "csv", "-e", script).stdout == f"op,r\n+I,{result}\n"


def test_what_is_wrong_with_a_library_is_named(plain, tmp_path):
    (text := tmp_path / "text.so").write_text("hello")
    (short := tmp_path / "short.so").write_bytes(plain.read_bytes()[:5000])
    (large := tmp_path / "large.so").write_bytes(bytes(9 << 20))
    for library, cause in [
        (tmp_path / "absent.so", "there is no file"),
        (tmp_path, "not a shared library"),
        (text, "not a shared library"),
        (short, "cut short"),
        (large, "larger than 8 MiB"),
        (build_plain(tmp_path / "later.so", "-DVERSION=2"), "version 2 of the function ABI"),
        (build_plain(tmp_path / "other.so", "-Dmillrace_library=other"), "MILLRACE_LIBRARY"),
    ]:
        message = failure_of(create("twice", library))
        assert cause in message and str(library) in message
    assert "it has 'forgetful', 'twice'" in failure_of(create("thrice", plain))


def test_a_cluster_refuses_libraries_unless_its_operator_allows_them(start_cluster, plain):
    done = start_cluster(workers=0).command("submit", "-e", create("twice", plain))
    assert done.returncode == 1 and "--allow-libraries" in done.stderr


def test_an_aggregate_from_a_library_survives_the_loss_of_processes(brokers, start_cluster, tmp_path):
    cluster = start_cluster({"parallelism.default": "2"}, manager_arguments=["--allow-libraries"])
    numbers, means = kafka.create_topic(brokers, 2), kafka.create_topic(brokers, 1)
    library = Path(shutil.copy(EXAMPLES, tmp_path))
    job = cluster.submit(f"""{create("Average", library)}
        CREATE TABLE numbers (k INT, n INT) WITH ('connector' = 'kafka', 'topic' = '{numbers}', 'format' = 'csv',
          'properties.bootstrap.servers' = '{brokers}', 'scan.startup.mode' = 'earliest-offset');
        CREATE TABLE means (k INT PRIMARY KEY NOT ENFORCED, mean DOUBLE) WITH ('connector' = 'upsert-kafka',
          'topic' = '{means}', 'properties.bootstrap.servers' = '{brokers}', 'key.format' = 'csv', 'value.format' = 'json');
        INSERT INTO means SELECT k, f(n) FROM numbers GROUP BY k""")
    library.unlink()  # From here on, only the job holds it.
    reader, sent, keys = kafka.TopicReader(brokers, means), [], range(40)

    def send_and_check(number):
        sent.append(number)
        kafka.produce(brokers, numbers, [{"value": f"{key},{number + key}", "partition": key % 2} for key in keys])
        expected = {key: sum(each + key for each in sent) / len(sent) for key in keys}
        wait_for("the means", lambda: dict(json.loads(each.value()).values() for each in reader.poll()) == expected)
        cluster.wait_for_checkpoint(job)

    send_and_check(100)
    assert len({each["taskmanager-id"] for each in cluster.subtasks(job, "f(n)") if each["read-records"] > 0}) == 2
    cluster.workers[0].kill()
    assert cluster.wait_for_attempt(job, 2)["millrace"]["checkpoints"]["latest"]["restored"]["id"] > 0
    send_and_check(7)
    for process in cluster.manager, cluster.workers[1]:
        process.kill()
    cluster.restart_manager()
    cluster.add_worker()
    send_and_check(-20)


NUMBERS = """CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '100',
    'fields.n.min' = '0', 'fields.n.max' = '9'); CREATE TABLE nowhere (n BIGINT) WITH ('connector' = 'blackhole');"""
CALL = "INSERT INTO nowhere SELECT f(n) FROM numbers;"


def mapped_libraries(server):
    maps = Path(f"/proc/{server.process.pid}/maps").read_text().splitlines()
    return {line.split()[4] for line in maps if "millrace-library" in line}


def test_a_library_is_unloaded_once_no_session_and_no_job_uses_it(start_cluster):
    cluster = start_cluster(workers=1, manager_arguments=["--allow-libraries"])
    script = create("Average", EXAMPLES) + NUMBERS + "INSERT INTO nowhere SELECT COUNT(*) FROM numbers HAVING f(1) > 0"
    for _ in range(2):
        jobs = [cluster.submit(script) for _ in range(2)]
        wait_for("the job manager to unload it", lambda: not mapped_libraries(cluster.manager))
        for job in jobs:
            cluster.wait_for_checkpoint(job)
            assert len(mapped_libraries(cluster.workers[0])) == 1
            cluster.command("jobs", "cancel", job).check_returncode()
        wait_for("the task manager to unload it", lambda: not mapped_libraries(cluster.workers[0]))


def test_a_library_that_cannot_be_unloaded_is_kept_once_and_taken_for_no_other(start_cluster, tmp_path):
    cluster = start_cluster(workers=1, manager_arguments=["--allow-libraries"])
    lasting = build_plain(tmp_path / "lasting.so", "-Wl,-z,nodelete")
    for symbol, library, result in [("twice", lasting, "8"), ("Average", EXAMPLES, "4.0")] * 2:
        done = cluster.command("submit", "-o", "csv", "-e", create(symbol, library) + "SELECT f(4) FROM (VALUES (1))")
        assert done.stdout.endswith(f"+I,{result}\n"), done.stderr
        wait_for("only the one to stay", lambda: len(mapped_libraries(cluster.manager)) == 1)


@pytest.mark.parametrize("step", ["load", "open", "close"])
def test_a_library_that_hangs_holds_up_no_other_job(start_cluster, tmp_path, step):
    cluster = start_cluster(workers=1, slots=3, manager_arguments=["--allow-libraries"])
    (worker,) = cluster.workers
    neighbour = cluster.submit(create("twice", build_plain(tmp_path / "plain.so")) + NUMBERS + CALL)
    library = build_plain(tmp_path / "gated.so", f'-DGATES="{tmp_path}"')
    (gate := tmp_path / f"{step}-{worker.process.pid}").touch()
    deadline = "" if step == "close" else "SET 'millrace.task.open-timeout' = '1 s';"
    stuck = cluster.submit(deadline + create("twice", library) + NUMBERS + CALL)
    if step == "close":
        cluster.wait_for_state(stuck, "RUNNING")
        cluster.call("PATCH", f"/jobs/{stuck}")
    else:
        failures = wait_for("the deadline", lambda: cluster.job(stuck)["millrace"]["failures"])
        assert "numbers" in failures[0]["error"]["message"] and "did not open" in failures[0]["error"]["message"]
    worker.wait_until("the library to hang", worker.has_said(f"stuck at {step}"))

    cluster.command("jobs", "rescale", neighbour, "--parallelism", "2").check_returncode()
    cluster.wait_for_checkpoint(neighbour)
    assert cluster.job(neighbour)["millrace"]["failures"] == []
    # Unloading its library is the last step of a job's clean-up.
    assert len(mapped_libraries(worker)) == 2
    cluster.command("jobs", "cancel", neighbour).check_returncode()
    wait_for("the neighbour's clean-up", lambda: len(mapped_libraries(worker)) == 1)
    gate.unlink()
    cluster.wait_for_state(stuck, "CANCELED" if step == "close" else "RUNNING")
