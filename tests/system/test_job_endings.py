"""What a job leaves when it is cancelled or stopped, and what its name allows while it runs."""

import signal
import time
import urllib.error

import pytest

from devkit import kafka
from devkit.processes import wait_for
from devkit.tables import file_options, table, topic_options

ENDLESS = """CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100');
    CREATE TABLE nowhere (n INT, times BIGINT) WITH ('connector' = 'blackhole');"""
COUNT = "INSERT INTO nowhere SELECT n, COUNT(*) FROM numbers GROUP BY n;"
NAMED = "SET 'pipeline.name' = 'counting';"
RETENTION = "millrace.checkpoint.retention-after-cancel"
FLINKS_RETENTION = "execution.checkpointing.externalized-checkpoint-retention"


def setting(key, value):
    return f"SET '{key}' = '{value}';"


def start(cluster, script):
    job = cluster.submit(script)
    cluster.wait_for_checkpoint(job)
    return job


def retained(cluster, job):
    return cluster.job(job)["millrace"]["retained-checkpoint"]


def test_a_cancelled_job_keeps_its_checkpoint_for_a_day_and_resumes_under_its_name(cluster):
    job = start(cluster, NAMED + ENDLESS + COUNT)
    done = cluster.command("jobs", "cancel", job)
    kept = cluster.data / "checkpoints" / job
    assert f"kept in {kept} until 20" in done.stderr and f"--from-savepoint {kept}\n" in done.stderr
    promised = retained(cluster, job)
    assert promised["expires"] / 1000 == pytest.approx(time.time() + 24 * 3600, abs=120)

    cluster.manager.kill()
    cluster.restart_manager()
    assert retained(cluster, job) == promised
    assert f"{kept} until" in cluster.command("jobs", "show", job).stdout
    resumed = start(cluster, setting("execution.state-recovery.path", kept) + NAMED + ENDLESS + COUNT)
    assert resumed != job and cluster.job(resumed)["millrace"]["checkpoints"]["latest"]["restored"]["id"] > 0


@pytest.mark.parametrize("restarts", [False, True])
def test_a_retained_checkpoint_is_deleted_in_time_wherever_it_is(cluster, tmp_path, restarts):
    folder = tmp_path / "elsewhere"
    job = start(cluster, setting(RETENTION, "3 s") + setting("execution.checkpointing.dir", folder) + ENDLESS + COUNT)
    cluster.command("jobs", "cancel", job)
    expires = retained(cluster, job)["expires"]
    if restarts:
        cluster.manager.kill()
        # Only so many outcomes are remembered.
        (cluster.data / "jobs" / f"{job}.outcome").unlink()
        cluster.restart_manager()
    wait_for("the folder to go", lambda: not (folder / job).exists())
    assert time.time() >= expires / 1000
    wait_for("its record to go", lambda: not list(cluster.data.glob("jobs/*.retained")))
    assert restarts or wait_for("the job to say so", lambda: retained(cluster, job) is None)


def test_flinks_setting_decides_once_it_is_set(cluster):
    for choice in ("RETAIN_ON_CANCELLATION", "DELETE_ON_CANCELLATION", "NO_EXTERNALIZED_CHECKPOINTS"):
        job = start(cluster, setting(FLINKS_RETENTION, choice) + setting(RETENTION, "1 ms") + ENDLESS + COUNT)
        said, keeps = cluster.command("jobs", "cancel", job).stderr, choice.startswith("RETAIN")
        assert ("until you delete it" in said, (cluster.data / "checkpoints" / job).exists()) == (keeps, keeps)
    assert not list(cluster.data.glob("jobs/*.retained"))


def test_a_cancelled_query_keeps_nothing(cluster):
    session = open_session(cluster)
    for statement in ENDLESS.split(";")[:-1]:
        execute(cluster, session, statement)
    job = execute(cluster, session, "SELECT n, COUNT(*) FROM numbers GROUP BY n")["jobID"]
    wait_for("its checkpoints", (cluster.data / "checkpoints" / job).exists)
    assert cluster.command("jobs", "cancel", job).stderr == ""
    assert not (cluster.data / "checkpoints" / job).exists()


@pytest.mark.parametrize("ending", ["stop", "cancel", "cancel, and the job manager dies"])
def test_open_files_are_published_at_the_end_and_not_again_after_a_restore(cluster, brokers, tmp_path, ending):
    topic, out = kafka.create_topic(brokers, 2), tmp_path / "out"
    rolling = {"sink.rolling-policy.rollover-interval": "1 h"}
    script = (
        table("given", "n INT", topic_options(brokers, topic, "csv"), {"scan.startup.mode": "earliest-offset"})
        + table("t", "n INT, p INT", file_options(out, "csv"), rolling, clause="PARTITIONED BY (p)")
        + "INSERT INTO t SELECT n, MOD(n, 3) FROM given;"
    )
    restoring = ""
    for parallelism, sent in [(2, 500), (3, 1000)]:
        kafka.produce(brokers, topic, ({"value": str(n), "partition": n % 2} for n in range(sent - 500, sent)))
        job = cluster.submit(setting("parallelism.default", parallelism) + restoring + script)
        wait_for("the rows", lambda job=job: sum(each["read-records"] for each in cluster.subtasks(job, "")) == 500)
        cluster.wait_for_checkpoint(job)
        if ending == "stop":
            saved = cluster.command("jobs", "stop", job).stdout.strip()
        else:
            cancel(cluster, job, kills_manager="dies" in ending)
            saved = retained(cluster, job)["location"]
        published = sorted(int(line) for path in out.glob("*/part-*") for line in path.read_text().split())
        assert published == list(range(sent)) and not list(out.glob("*/.part-*"))
        restoring = setting("execution.state-recovery.path", saved)


def test_a_job_that_is_cancelled_before_its_first_checkpoint_leaves_no_file_of_a_dead_worker(start_cluster, tmp_path):
    cluster = start_cluster({"execution.checkpointing.interval": "1 h"}, workers=1)
    ddl = table("given", "word STRING", {"connector": "datagen"}) + table(
        "t", "word STRING", file_options(tmp_path / "out")
    )
    job = cluster.submit(ddl + "INSERT INTO t TABLE given")
    wait_for("an open file", lambda: list(tmp_path.glob("out/.part-*")))
    cluster.workers[0].kill()
    cancel(cluster, job, kills_manager=False)
    assert not list(tmp_path.glob("out/*part-*"))


def test_a_savepoint_closes_the_open_files_so_that_a_job_from_it_touches_none(cluster, tmp_path):
    (given := tmp_path / "given").mkdir()

    def script(out):
        rolling = {"sink.rolling-policy.rollover-interval": "1 h"}
        return (
            setting("parallelism.default", 1)
            + table("given", "n INT", file_options(given, "csv"), {"source.monitor-interval": "50 ms"})
            + table("t", "n INT", file_options(tmp_path / out, "csv"), rolling)
            + "INSERT INTO t SELECT * FROM given;"
        )

    def feed(job, number):
        (tmp_path / "next").write_text(f"{number}\n")
        (tmp_path / "next").rename(given / str(number))
        wait_for("the row", lambda: sum(each["read-records"] for each in cluster.subtasks(job, "")) == number)

    blue = start(cluster, script("blue"))
    feed(blue, 1)
    saved = cluster.command("jobs", "savepoint", blue).stdout.strip()
    (closed,) = (tmp_path / "blue").glob("part-*")
    feed(blue, 2)
    start(cluster, setting("execution.state-recovery.path", saved) + script("green"))
    feed(blue, 3)
    cluster.command("jobs", "stop", blue).check_returncode()
    assert closed.read_text() == "1\n"
    assert sorted(path.read_text() for path in (tmp_path / "blue").iterdir()) == ["1\n", "2\n3\n"]


def test_a_savepoint_closes_the_files_of_sinks_on_other_task_managers(cluster, tmp_path):
    (given := tmp_path / "given").mkdir()
    (given / "numbers").write_text("".join(f"{n}\n" for n in range(100)))
    options = {"sink.rolling-policy.rollover-interval": "1 h", "sink.shuffle-by-partition.enable": "true"}
    job = start(
        cluster,
        setting("parallelism.default", 4)
        + table("given", "n INT", file_options(given, "csv"), {"source.monitor-interval": "1 h"})
        + table("t", "n INT, p INT", file_options(tmp_path / "out", "csv"), options, clause="PARTITIONED BY (p)")
        + "INSERT INTO t SELECT n, MOD(n, 20) FROM given;",
    )
    wait_for("every partition's draft", lambda: len(list(tmp_path.glob("out/*/.part-*"))) == 20)
    cluster.command("jobs", "savepoint", job).check_returncode()
    published = [int(line) for path in tmp_path.glob("out/*/part-*") for line in path.read_text().split()]
    assert sorted(published) == list(range(100))


def test_a_savepoint_is_refused_in_the_folder_that_is_deleted_after_the_job(cluster):
    job = start(cluster, ENDLESS + COUNT)
    assert "checkpoint folder" in cluster.command("jobs", "stop", job, cluster.data / "checkpoints" / job).stderr
    cluster.wait_for_checkpoint(job)


def test_a_rescaled_job_stands_for_a_script_that_leaves_the_parallelism_to_the_server(start_cluster):
    cluster = start_cluster({"parallelism.default": "1"})
    job = start(cluster, NAMED + ENDLESS + COUNT)
    cluster.command("jobs", "rescale", job, "--parallelism", "2").check_returncode()
    assert cluster.submit(NAMED + ENDLESS + COUNT) == job


def cancel(cluster, job, kills_manager):
    """Paused workers keep the first job manager from cleaning up."""
    for worker in cluster.workers if kills_manager else []:
        worker.process.send_signal(signal.SIGSTOP)
    cluster.call("PATCH", f"/jobs/{job}")
    if kills_manager:
        wait_for("the outcome", (cluster.data / "jobs" / f"{job}.outcome").exists)
        cluster.manager.kill()
        cluster.restart_manager()
        for worker in cluster.workers:
            worker.process.send_signal(signal.SIGCONT)
    cluster.wait_for_state(job, "CANCELED")


def test_a_stop_whose_savepoint_fails_costs_no_restart_of_the_strategy(cluster, tmp_path):
    job = start(cluster, setting("restart-strategy.type", "none") + ENDLESS + COUNT)
    (tmp_path / "file").touch()
    assert cluster.command("jobs", "stop", job, tmp_path / "file").returncode == 1
    cluster.wait_for_checkpoint(job)
    assert cluster.job(job)["millrace"]["failures"] == []


def test_a_running_named_job_is_refused_with_any_setting_that_it_does_not_have(cluster):
    def submit(*settings):
        return cluster.command("submit", "-e", "".join(settings) + NAMED + ENDLESS + COUNT)

    job = start(cluster, NAMED + ENDLESS + COUNT)
    saved = cluster.command("jobs", "savepoint", job).stdout.strip()
    for key, value in [
        ("parallelism.default", "2"),
        ("execution.state-recovery.path", saved),
        ("execution.checkpointing.interval", "1 min"),
        ("restart-strategy.type", "none"),
    ]:
        done = submit(setting(key, value))
        assert done.returncode == 1 and f"job {job} " in done.stderr and f"'{key}' is " in done.stderr, done.stderr
    alike = [("execution.checkpointing.interval", "200ms"), ("parallelism.default", "1"), ("no.such.key", "x")]
    assert submit(
        *(setting(*each) for each in alike), setting("sql-client.execution.result-mode", "tableau")
    ).stdout == (job + "\n")

    cluster.command("jobs", "rescale", job, "--parallelism", "2").check_returncode()
    assert submit().stdout == submit(setting("parallelism.default", "2")).stdout == job + "\n"
    assert "is '2', and not '1'" in submit(setting("parallelism.default", "1")).stderr

    restoring = setting("execution.state-recovery.path", cluster.command("jobs", "stop", job).stdout.strip())
    assert submit(restoring).stdout == submit(restoring).stdout == submit().stdout != job + "\n"
    assert submit(setting("execution.state-recovery.path", saved)).returncode == 1


def open_session(cluster):
    return "/v2/sessions/" + cluster.call("POST", "/v2/sessions", {})["sessionHandle"]


def execute(cluster, session, statement):
    operation = cluster.call("POST", session + "/statements", {"statement": statement})["operationHandle"]

    def first_page():
        page = cluster.call("GET", f"{session}/operations/{operation}/result/0")
        return page if page["resultType"] != "NOT_READY" else None

    return wait_for("the statement", first_page)


def test_an_insert_that_is_edited_in_a_session_starts_no_second_job(cluster):
    session = open_session(cluster)
    for statement in (NAMED + ENDLESS + "CREATE TABLE other LIKE nowhere").split(";"):
        execute(cluster, session, statement)
    job = execute(cluster, session, COUNT)["jobID"]
    with pytest.raises(urllib.error.HTTPError) as refusal:
        execute(cluster, session, COUNT.replace("numbers", "numbers WHERE n > 0"))
    assert f"job {job} has the name 'counting'" in refusal.value.read().decode()
    assert execute(cluster, session, COUNT)["jobID"] == job
    assert execute(cluster, session, COUNT.replace("nowhere", "other"))["jobID"] != job
    assert len(cluster.call("GET", "/jobs")["jobs"]) == 2


def test_a_failed_insert_stays_listed_and_counted_until_it_is_dismissed(cluster):
    def failed_jobs():
        with cluster.opener.open(cluster.url + "/metrics") as page:
            return [line for line in page.read().decode().splitlines() if line.startswith("millrace_failed_jobs")]

    numbers = "CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'number-of-rows' = '1');"
    hole = "CREATE TABLE hole (n INT) WITH ('connector' = 'blackhole');"
    job = cluster.submit(
        f"SET 'pipeline.name' = 'halves'; {numbers} {hole} INSERT INTO hole SELECT n / (n - n) FROM numbers"
    )
    cluster.wait_for_state(job, "FAILED")
    assert (
        cluster.command("submit", "-e", "SELECT 1;" * 205 + f"{numbers} SELECT n / (n - n) FROM numbers").returncode
        == 1
    )
    cluster.manager.kill()
    cluster.restart_manager()

    assert cluster.command("jobs", "show", "halves").stdout.startswith("halves is FAILED")
    assert failed_jobs() == [f'millrace_failed_jobs{{job_id="{job}",job_name="halves"}} 1']
    assert cluster.command("jobs", "dismiss", job[:6]).returncode == 0
    assert failed_jobs() == []
    assert "there is no job 'halves'" in cluster.command("jobs", "show", "halves").stderr
