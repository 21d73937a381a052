"""Jars: how they are found, shipped and stored. The conformance cases have what functions compute."""

import json
import os
import re
import shutil
import urllib.error
import zipfile
from pathlib import Path

import pytest

from devkit import kafka
from devkit.cluster import DIRECT, millrace
from devkit.processes import wait_for
from devkit.tables import failure, rows

KINDS = """public class Kinds extends AggregateFunction<Long, Kinds.Seen> {
  public static class Seen { public MapView<Long, Boolean> values = new MapView<>(); public long kinds; %s }
  private transient org.apache.flink.metrics.Counter calls;
  @Override public void open(FunctionContext context) { calls = context.getMetricGroup().addGroup("kinds").counter("calls"); }
  @Override public Seen createAccumulator() { return new Seen(); }
  @Override public Long getValue(Seen seen) { return seen.kinds; }
  public void accumulate(Seen seen, Long value) throws Exception {
    calls.inc();
    if (!seen.values.contains(value)) { seen.values.put(value, true); seen.kinds++; }
  }
}"""
LATE = "public class Late extends TableFunction<Integer> { public void eval() {} public void finish() { collect(1); } }"


def constant(value):
    return f"public class Version extends ScalarFunction {{ public Integer eval() {{ return {value}; }} }}"


def test_jars_are_added_shown_and_removed(jar_of, tmp_path):
    jar = shutil.copy(jar_of(Version=constant(1)), tmp_path / "größe 1.jar")
    assert rows(f"ADD JAR 'file://{jar}'; ADD JAR '{jar}'; SHOW JARS") == [(str(jar),)]
    assert rows(f"CREATE FUNCTION v AS 'Version'; ADD JAR '{jar}'; SELECT v()") == [(1,)]
    assert rows(f"SET 'pipeline.jars' = 'file://{jar};'; CREATE FUNCTION v AS 'Version'; SELECT v()") == [(1,)]
    assert "no jar has the class Version" in failure(
        f"ADD JAR '{jar}'; CREATE FUNCTION v AS 'Version'; CREATE VIEW w AS SELECT v(); REMOVE JAR '{jar}'; SELECT * FROM w"
    )
    assert "the session has no jar" in failure(f"REMOVE JAR '{jar}'")


def test_a_jar_in_a_setting_is_not_read_unless_a_function_is_called():
    assert rows("SET 'pipeline.jars' = 'file:///absent/flink-sql-connector-kafka.jar'; SELECT 1") == [(1,)]


def test_each_function_finds_its_own_version_of_a_class(jar_of):
    first, second = (jar_of(Version=constant(value)) for value in (1, 2))
    script = f"CREATE FUNCTION a AS 'Version' USING JAR '{first}'; CREATE FUNCTION b AS 'Version' USING JAR '{second}';"
    assert rows(script + "SELECT a(), b()") == [(1, 2)]


def test_what_is_wrong_with_a_jar_is_named(jar_of, tmp_path):
    whole = jar_of(Version=constant(1), Plain="public class Plain {}", Late=LATE)
    (short := tmp_path / "short.jar").write_bytes(whole.read_bytes()[:300])
    with (large := tmp_path / "large.jar").open("wb") as file:
        file.truncate((1 << 30) + 1)
    for jar, name, cause in [
        (tmp_path / "absent.jar", "Version", "there is no file"),
        (tmp_path / "text.txt", "Version", "does not end in .jar"),
        (large, "Version", "larger than 1 GiB"),
        (short, "Version", "short.jar is not a whole jar"),
        (whole, "Late", "a table function with a finish() is not supported"),
        (whole, "Plain", "Plain is not one of Flink's user-defined functions"),
    ]:
        assert cause in failure(f"CREATE FUNCTION v AS '{name}' USING JAR '{jar}'; SELECT v()")


def test_check_runs_no_code_unless_it_may(jar_of, tmp_path):
    (script := tmp_path / "job.sql").write_text(f"""ADD JAR '{jar_of(Version=constant(1))}';
        CREATE FUNCTION v AS 'Version';
        CREATE FUNCTION unused AS 'Absent';
        SELECT v(1)""")
    unloaded, loaded = (millrace("check", script, *flags).stdout for flags in ([], ["--allow-libraries"]))
    assert re.findall(r":(\d):\d+: (\w+)", unloaded) == [("2", "warning"), ("3", "warning"), ("4", "note")]
    assert re.findall(r":(\d):\d+: (\w+)", loaded) == [("3", "warning"), ("4", "error")]
    assert "no jar has the class Absent" in loaded and "Expected signatures" in loaded


def test_a_cluster_takes_only_its_operators_jars_unless_it_allows_others(jar_of, start_cluster, tmp_path):
    (lib := tmp_path / "lib").mkdir()
    shutil.copy(jar_of(Version=constant(1)), lib / "version.jar")
    other = jar_of(Version=constant(2))
    cluster = start_cluster(workers=1, manager_arguments=[f"-Dmillrace.java.lib-dir={lib}"])
    script = f"""ADD JAR '{other}'; SET 'pipeline.jars' = '{other}'; SET 'millrace.java.lib-dir' = '{other.parent}';
        CREATE FUNCTION v AS 'Version'; SELECT v() AS r"""
    done = cluster.command("submit", "-o", "csv", "-e", script)
    assert done.stdout == "op,r\n+I,1\n" and "loads no jars from scripts" in done.stderr
    for refused in f"'Version' USING JAR '{other}'", "'os.system' LANGUAGE PYTHON":
        assert "--allow-libraries" in cluster.command("submit", "-e", f"CREATE FUNCTION v AS {refused}").stderr


def test_an_upload_must_have_its_digest_and_a_plain_name(start_cluster):
    cluster = start_cluster(workers=0, manager_arguments=["--allow-libraries"])
    session = "/v2/sessions/" + cluster.call("POST", "/v2/sessions", {})["sessionHandle"]
    with pytest.raises(urllib.error.HTTPError) as refusal:
        cluster.call("POST", f"{session}/code/{'0' * 64}?size=2&offset=0", {})
    assert "does not have the SHA-256" in refusal.value.read().decode()
    digest = "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"  # Of {}.
    assert cluster.call("POST", f"{session}/code/{digest}?size=2&offset=0", {}) == {"received": "2"}
    with pytest.raises(urllib.error.HTTPError) as refusal:
        body = {"statement": "RESET", "millraceCode": {"f.py": f"{digest} ../f.py"}}
        cluster.call("POST", f"{session}/configure-session", body)
    assert "cannot name a file" in refusal.value.read().decode()


def test_accumulators_and_the_jar_survive_the_loss_of_processes_and_a_rescale(brokers, jar_of, start_cluster, tmp_path):
    cluster = start_cluster({"parallelism.default": "2"}, manager_arguments=["--allow-libraries"])
    numbers, kinds = kafka.create_topic(brokers, 2), kafka.create_topic(brokers, 1)
    jar = Path(shutil.copy(jar_of(Kinds=KINDS % ""), tmp_path / "kinds.jar"))
    with zipfile.ZipFile(jar, "a") as archive:
        archive.writestr("ballast", os.urandom(20 << 20))  # More than a request, a job graph or a piece may have.
    script = f"""CREATE FUNCTION f AS 'Kinds' USING JAR '%s';
        CREATE TABLE numbers (k INT, n BIGINT) WITH ('connector' = 'kafka', 'topic' = '{numbers}', 'format' = 'csv',
          'properties.bootstrap.servers' = '{brokers}', 'scan.startup.mode' = 'earliest-offset');
        CREATE TABLE kinds (k INT PRIMARY KEY NOT ENFORCED, kinds BIGINT) WITH ('connector' = 'upsert-kafka',
          'topic' = '{kinds}', 'properties.bootstrap.servers' = '{brokers}', 'key.format' = 'csv', 'value.format' = 'json');
        INSERT INTO kinds SELECT k, f(n) FROM numbers GROUP BY k"""
    job = cluster.submit(script % jar)
    jar.unlink()  # From here on, only the job holds it.
    assert len(list(cluster.data.glob("code/*"))) == 1 and (cluster.data / f"jobs/{job}.job").stat().st_size < 1 << 20
    reader, keys = kafka.TopicReader(brokers, kinds), range(8)

    # Each round repeats the values before it. The accumulators of the later keys are large enough to be held.
    def send_and_check(turn):
        sizes = {key: turn * (1 + 60 * key) for key in keys}
        records = [{"value": f"{key},{n}", "partition": n % 2} for key in keys for n in range(sizes[key])]
        kafka.produce(brokers, numbers, records[::-1])
        wait_for("the counts", lambda: dict(json.loads(each.value()).values() for each in reader.poll()) == sizes)
        cluster.wait_for_checkpoint(job)

    send_and_check(1)
    counter = r'^flink_taskmanager_job_task_operator_kinds_calls{.*function="f"} (\d+)'
    wait_for(
        "the metric",
        lambda: sum(map(int, re.findall(counter, DIRECT.open(f"{cluster.url}/metrics").read().decode(), re.M))) == 1688,
    )
    send_and_check(2)
    for process in cluster.manager, *cluster.workers:
        process.kill()
    cluster.restart_manager()
    cluster.add_worker()
    cluster.add_worker()
    send_and_check(3)
    cluster.command("jobs", "rescale", job, "-p", "3").check_returncode()
    send_and_check(4)

    savepoint = cluster.command("jobs", "stop", job).stdout.strip()
    changed = cluster.command("submit", "-s", savepoint, "-e", script % jar_of(Kinds=KINDS % "public int more;"))
    assert changed.returncode == 1 and "f(n)" in changed.stderr
    job = cluster.command(
        "submit", "-s", savepoint, "-e", script % jar_of(Kinds=KINDS % "void mended() {}")
    ).stdout.strip()
    send_and_check(5)


def test_accumulators_are_evicted_under_a_small_budget(jar_of):
    script = f"""SET 'execution.runtime-mode' = 'batch'; CREATE FUNCTION f AS 'Kinds' USING JAR '{jar_of(Kinds=KINDS % "")}';
        CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence',
          'fields.n.start' = '0', 'fields.n.end' = '599999');
        SELECT COUNT(*) AS n, SUM(kinds) AS total, MAX(kinds) AS most FROM (
          SELECT f(n) AS kinds FROM numbers GROUP BY CASE WHEN MOD(n, 3) = 0 THEN -1 ELSE MOD(n, 300000) END)"""
    done = millrace("run", "-o", "csv", "-Dmillrace.memory.budget=256m", "-Dparallelism.default=2", "-e", script)
    assert done.stdout == "op,n,total,most\n+I,200001,600000,200000\n", done.stderr
