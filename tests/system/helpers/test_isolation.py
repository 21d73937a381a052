"""A function in Java or Python that misbehaves fails its own job, and leaves nothing behind."""

import os
import signal
import subprocess

import pytest

from devkit.cluster import millrace
from devkit.paths import MILLRACE
from devkit.processes import wait_for
from devkit.tables import failure, rows

JAVA = """public class Naughty extends ScalarFunction {
  static final List<long[]> KEPT = new ArrayList<>();
  public String eval(String how) throws Exception {
    if (how.equals("throws")) throw new IllegalStateException("on purpose");
    if (how.equals("exits")) System.exit(7);
    while (how.equals("hangs")) Thread.sleep(50);
    while (how.equals("eats")) KEPT.add(new long[1 << 20]);
    if (how.equals("dawdles")) Thread.sleep(400);
    if (how.equals("talks")) System.out.println("hello from " + System.getenv("MILLRACE_TOKEN"));
    return how;
  }
  @Override public void close() { System.out.println("closed"); }
}"""
PYTHON = """import os, time
from pyflink.table import ScalarFunction
from pyflink.table.udf import udf

class Naughty(ScalarFunction):
    kept = []
    def eval(self, how):
        if how == "throws": raise ValueError("on purpose")
        if how == "exits": os._exit(7)
        while how == "hangs": time.sleep(0.05)
        while how == "eats": self.kept.append(b"x" * (1 << 20)); time.sleep(0.001)
        if how == "dawdles": time.sleep(0.4)
        if how == "talks": print("hello from", os.environ.get("MILLRACE_TOKEN", "null"))
        return how
    def close(self):
        print("closed")

naughty = udf(Naughty(), result_type="STRING")
"""
TABLES = """CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '20');
    CREATE TABLE nowhere (how STRING) WITH ('connector' = 'blackhole');"""


@pytest.fixture(params=["java", "python"])
def define(request, jar_of, tmp_path):
    if request.param == "java":
        return f"CREATE FUNCTION f AS 'Naughty' USING JAR '{jar_of(Naughty=JAVA)}';"
    (tmp_path / "mischief.py").write_text(PYTHON)
    return f"SET 'python.files' = '{tmp_path}/mischief.py'; CREATE FUNCTION f AS 'mischief.naughty' LANGUAGE PYTHON;"


def insert(how):
    return TABLES + f"INSERT INTO nowhere SELECT f('{how}') FROM numbers"


def test_a_neighbour_is_untouched_and_no_helper_is_left(define, helpers, start_cluster):
    cluster = start_cluster(workers=1, manager_arguments=["--allow-libraries"])
    neighbour = cluster.submit(define + insert("behaves"))
    cluster.wait_for_checkpoint(neighbour)
    (its_helper,) = helpers()
    for how, causes in {
        "throws": ["the function f failed", "on purpose", "for the input ('throws')", "at "],
        "exits": ["the function f failed", "has exited with status 7"],
        "hangs": ["has not returned for", "eval"],
        "eats": ["has run out of its 192 MiB"],
    }.items():
        timeout = "SET 'millrace.helper.call-timeout' = '8 s';" * (how == "hangs")
        job = cluster.submit(timeout + "SET 'millrace.helper.memory' = '192m';" + define + insert(how))
        failures = str(cluster.wait_for_state(job, "FAILED")["millrace"]["failures"]).replace("\\'", "'")
        assert [cause for cause in causes if cause not in failures] == [], failures
        wait_for("its helper to end", lambda: helpers() == [its_helper])
    cluster.wait_for_checkpoint(neighbour)
    assert cluster.job(neighbour)["millrace"]["attempt"] == 1
    cluster.command("jobs", "cancel", neighbour).check_returncode()
    wait_for("all to be cleared away", lambda: not helpers() and not list(helpers.scratch.iterdir()))
    wait_for("the stored files to go", lambda: not list(cluster.data.glob("code/*")))


def test_a_job_restarts_when_its_helper_is_killed_and_can_be_cancelled_in_a_call(define, helpers, start_cluster):
    cluster = start_cluster(workers=1, manager_arguments=["--allow-libraries"])
    job = cluster.submit(define + insert("hangs"))
    cluster.wait_for_state(job, "RUNNING")
    (first,) = helpers()
    os.kill(first, signal.SIGKILL)
    cluster.wait_for_attempt(job, 2)
    cluster.command("jobs", "cancel", job).check_returncode()
    cluster.wait_for_state(job, "CANCELED")
    wait_for("its helper to end", lambda: not helpers())


def test_a_helper_dies_with_its_engine(define, helpers):
    with subprocess.Popen([MILLRACE, "run", "-e", define + insert("talks")], stderr=subprocess.PIPE, text=True) as run:
        assert "hello" in run.stderr.readline() and len(helpers()) == 1
        os.kill(helpers()[0], signal.SIGSTOP)
        run.kill()
    wait_for("the helper to end", lambda: not helpers())


def test_what_a_function_prints_is_logged_and_it_is_closed(define, monkeypatch):
    monkeypatch.setenv("MILLRACE_TOKEN", "a-long-enough-secret-token")
    done = millrace("run", "-o", "csv", "-Dparallelism.default=1", "-e", define + "SELECT f('talks') AS r")
    assert done.stdout == "op,r\n+I,talks\n"
    assert [line.rpartition(": ")[2] for line in done.stderr.splitlines()] == ["hello from null", "closed"]


def test_the_timeout_is_for_a_row_and_not_for_a_batch(define):
    many = ", ".join(["('dawdles')"] * 36)  # The evaluator's second piece has 32 of them.
    script = f"SET 'millrace.helper.call-timeout' = '8 s'; {define} SELECT f(how) FROM (VALUES {many}) AS t (how)"
    assert len(rows(script)) == 36


def test_a_helper_needs_room_in_the_budget(define):
    done = millrace("run", "-Dmillrace.memory.budget=200m", "-e", define + "SELECT f('behaves')")
    assert done.returncode == 1 and "budget of 200 MiB has no room" in done.stderr


def test_a_missing_language_is_named_only_when_it_is_needed(define, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    monkeypatch.delenv("JAVA_HOME")
    assert rows(define + "SELECT 1") == [(1,)]
    message = failure(define + "SELECT f('behaves')")
    assert "this machine has no" in message and "or later" in message
