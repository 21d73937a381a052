"""The file sink's committer: when OVERWRITE replaces files, and what becomes of a job's mark."""

import shutil

import pytest
from confluent_kafka import Consumer, TopicPartition

from devkit import kafka
from devkit.processes import wait_for
from devkit.tables import BOUNDED, failure, file_options, rows, table, topic_options

BATCH = "SET 'execution.runtime-mode' = 'batch';"
COUNTER = {"connector": "datagen", "rows-per-second": 100, "fields.n.kind": "sequence", "fields.n.start": 1}
NUMBERS = table("numbers", "n INT", COUNTER, {"fields.n.end": 1_000_000})


def published(folder):
    return sorted(int(line) for path in folder.glob("part-*") for line in path.read_text().split())


def restoring(path):
    return f"SET 'execution.state-recovery.path' = '{path}';"


@pytest.fixture
def uneven(tmp_path):
    """The table `t`. Its first reader is done at once, while the second is still far from opening the last file."""
    folder = tmp_path / "t"
    folder.mkdir()
    for name, text in enumerate(["1\n", "0\n" * 3_000_000, "2\n", "3\n"]):
        (folder / str(name)).write_text(text)
    settings = f"{BATCH} SET 'parallelism.default' = '2'; SET 'execution.checkpointing.interval' = '10 ms';"
    return settings + table("t", "n INT", file_options(folder, "csv"))


def test_a_table_is_overwritten_only_once_every_subtask_has_ended(uneven):
    script = uneven + "INSERT OVERWRITE t SELECT n * 10 FROM t WHERE n > 0; SELECT * FROM t"
    assert sorted(rows(script)) == [(10,), (20,), (30,)]


def test_a_table_is_overwritten_only_once_the_other_inserts_of_its_job_have_ended(uneven, tmp_path):
    script = (
        uneven
        + table("backup", "n INT", file_options(tmp_path / "backup", "csv"))
        + """EXECUTE STATEMENT SET BEGIN
            INSERT INTO backup SELECT n FROM t WHERE n > 0; INSERT OVERWRITE t VALUES (9); END; SELECT * FROM t"""
    )
    assert rows(script) == [(9,)] and published(tmp_path / "backup") == [1, 2, 3]


@pytest.mark.parametrize("interruption", ["savepoint", "stop", "cancel", "rescale"])
def test_an_overwrite_that_has_ended_waits_for_the_other_inserts_through(cluster, tmp_path, interruption):
    (out := tmp_path / "out").mkdir()
    (out / "part-old").write_text("1\n")

    def script(rows_per_second):
        return (
            BATCH
            + table("numbers", "n INT", COUNTER | {"fields.n.end": 10_000, "rows-per-second": rows_per_second})
            + table("nowhere", "n INT", {"connector": "blackhole"})
            + table("t", "n INT", file_options(out, "csv"))
            + "EXECUTE STATEMENT SET BEGIN INSERT INTO nowhere TABLE numbers; INSERT OVERWRITE t VALUES (9); END;"
        )

    def command(*arguments):
        done = cluster.command("jobs", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    job = cluster.submit(script(10))
    cluster.wait_for_state(job, "RUNNING")
    wait_for("a draft", lambda: list(out.glob(".part-*")))
    saved = command("savepoint", job)
    if interruption == "rescale":
        command("rescale", job, "--parallelism", "2")
    if interruption in ("stop", "rescale"):
        saved = command("stop", job)
    else:
        command("cancel", job)
    if interruption == "cancel":
        saved = cluster.job(job)["millrace"]["retained-checkpoint"]["location"]
    assert published(out) == [1]

    cluster.wait_for_state(cluster.submit(restoring(saved) + script(1_000_000)), "FINISHED")
    assert published(out) == [9] and not list(out.glob(".*"))


def test_a_restored_overwrite_keeps_what_its_set_has_appended(cluster, tmp_path):
    out = tmp_path / "out"

    def script(rows_per_second):
        return (
            BATCH
            + table("numbers", "n INT", COUNTER | {"fields.n.end": 10_000, "rows-per-second": rows_per_second})
            + table("t", "n INT", file_options(out, "csv"))
            + "EXECUTE STATEMENT SET BEGIN INSERT OVERWRITE t VALUES (0); INSERT INTO t TABLE numbers; END;"
        )

    job = cluster.submit(script(10))
    wait_for("an appended row", lambda: published(out))
    saved = cluster.command("jobs", "stop", job).stdout.strip()
    cluster.wait_for_state(cluster.submit(restoring(saved) + script(1_000_000)), "FINISHED")
    assert published(out) == list(range(10_001))


def test_a_groups_offsets_wait_for_an_overwrite(cluster, brokers, tmp_path):
    topic = kafka.create_topic(brokers, 1)
    kafka.produce(brokers, topic, [{"value": str(n)} for n in range(5)])
    member = Consumer(kafka.client_settings(brokers) | {"group.id": topic})

    def script(last_number):
        return (
            BATCH
            + table("given", "n INT", topic_options(brokers, topic, "csv"), BOUNDED, {"properties.group.id": topic})
            + table("numbers", "n INT", COUNTER | {"fields.n.end": last_number})
            + table("nowhere", "n INT", {"connector": "blackhole"})
            + table("t", "n INT", file_options(tmp_path / "out", "csv"))
            + "EXECUTE STATEMENT SET BEGIN INSERT OVERWRITE t TABLE given; INSERT INTO nowhere TABLE numbers; END;"
        )

    def committed():
        return member.committed([TopicPartition(topic, 0)], 30)[0].offset

    job = cluster.submit(script(1_000_000))
    wait_for("a draft", lambda: list(tmp_path.glob("out/.part-*")))
    cluster.wait_for_checkpoint(job)
    cluster.command("jobs", "savepoint", job).check_returncode()
    cluster.command("jobs", "cancel", job).check_returncode()
    cluster.wait_for_state(job, "CANCELED")
    assert committed() < 0 and published(tmp_path / "out") == []

    cluster.wait_for_state(cluster.submit(script(2)), "FINISHED")
    wait_for("the offset", lambda: committed() == 5)
    assert published(tmp_path / "out") == [0, 1, 2, 3, 4]
    member.close()


def test_an_overwrite_is_not_drained(cluster, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "part-old").write_text("1\n")
    job = cluster.submit(
        BATCH + NUMBERS + table("t", "n INT", file_options(out, "csv")) + "INSERT OVERWRITE t TABLE numbers;"
    )
    cluster.wait_for_state(job, "RUNNING")
    done = cluster.command("jobs", "stop", "--drain", job)
    assert done.returncode == 1 and "cannot be drained" in done.stderr
    assert cluster.job(job)["state"] == "RUNNING" and published(out) == [1]
    cluster.command("jobs", "cancel", job).check_returncode()


def test_an_overwrite_whose_drafts_are_gone_is_not_resumed(cluster, tmp_path):
    out = tmp_path / "out"
    script = BATCH + NUMBERS + table("t", "n INT", file_options(out, "csv")) + "INSERT OVERWRITE t TABLE numbers;"
    job = cluster.submit(script)
    cluster.wait_for_state(job, "RUNNING")
    wait_for("a draft", lambda: list(out.glob(".part-*")))
    saved = cluster.command("jobs", "stop", job).stdout.strip()
    shutil.rmtree(out)
    failures = cluster.wait_for_state(cluster.submit(restoring(saved) + script), "FAILED")["millrace"]["failures"]
    assert "has not been published, and is gone" in str(failures)


@pytest.mark.parametrize("ending", ["stop", "cancel"])
def test_the_output_of_a_job_that_has_ended_may_be_moved_before_a_restore(cluster, tmp_path, ending):
    out, archive = tmp_path / "out", tmp_path / "archive"
    sink = table("t", "n INT", file_options(out, "csv"), {"sink.rolling-policy.rollover-interval": "1 h"})
    script = NUMBERS + sink + "INSERT INTO t TABLE numbers;"

    def run(script):
        job = cluster.submit(script)
        wait_for("a draft", lambda: list(out.glob(".part-*")))
        cluster.wait_for_checkpoint(job)
        said = cluster.command("jobs", ending, job).stdout.strip()
        assert not list(out.glob(".millrace-*"))
        return said if ending == "stop" else cluster.job(job)["millrace"]["retained-checkpoint"]["location"]

    saved = run(script)
    out.rename(archive)
    run(restoring(saved) + script)
    both = published(archive) + published(out)
    assert published(archive) and published(out) and both == list(range(1, len(both) + 1))


def test_a_job_that_is_refused_leaves_no_mark(tmp_path):
    (tmp_path / "file").touch()
    script = (
        table("good", "n INT", file_options(tmp_path / "good", "csv"))
        + table("bad", "n INT", file_options(tmp_path / "file", "csv"))
        + "EXECUTE STATEMENT SET BEGIN INSERT INTO good VALUES (1); INSERT INTO bad VALUES (2); END;"
    )
    assert "is a file" in failure(script)
    assert not list(tmp_path.glob("good/.*"))
