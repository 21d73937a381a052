"""The file sink's committer: overwriting, merging, files on S3 that stay open, and what a job leaves behind."""

import io
import itertools
import json
import re
import shutil
import threading
from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition
from pyarrow import orc, parquet

from devkit import kafka
from devkit.cluster import millrace
from devkit.paths import MILLRACE
from devkit.processes import Server, wait_for
from devkit.s3_proxy import S3Proxy
from devkit.tables import BOUNDED, failure, file_options, rows, table, topic_options

BATCH = "SET 'execution.runtime-mode' = 'batch';"
COUNTER = {"connector": "datagen", "rows-per-second": 100, "fields.n.kind": "sequence", "fields.n.start": 1}
NUMBERS = table("numbers", "n INT", COUNTER, {"fields.n.end": 1_000_000})
THREE_SUBTASKS = "SET 'parallelism.default' = '3';"
COMPACTION = {"auto-compaction": "true"}
AN_HOUR = {"sink.rolling-policy.rollover-interval": "1 h"}


def numbers_up_to(last, rows_per_second=1_000_000):
    return table("numbers", "n INT", COUNTER | {"fields.n.end": last, "rows-per-second": rows_per_second})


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


def test_a_job_that_is_restored_after_a_kill_removes_the_drafts_of_the_old_one(tmp_path):
    out, checkpoints = tmp_path / "out", tmp_path / "checkpoints"
    sink = table("t", "n INT", file_options(out, "csv")) + "INSERT INTO t TABLE numbers;"
    settings = ["-Dparallelism.default=1", "-Dexecution.checkpointing.interval=1h"]
    settings.append(f"-Dexecution.checkpointing.dir={checkpoints}")
    killed = Server([MILLRACE, "run", *settings, "-e", numbers_up_to(1000, 10) + sink], tmp_path / "log")
    killed.wait_until("a draft of the first attempt", lambda: list(out.glob(".part-*-1-0-*")))
    killed.kill()
    (saved,) = checkpoints.iterdir()
    millrace("run", *settings, "-e", restoring(saved) + numbers_up_to(1000) + sink).check_returncode()
    assert published(out) == list(range(1, 1001)) and not list(out.glob(".part-*"))


@pytest.mark.parametrize("format", ["csv", "json", "avro", "parquet", "orc"])
def test_the_files_of_all_subtasks_are_merged_in_each_partition(tmp_path, format):
    columns = "n INT, tags ARRAY<STRING>, seen TIMESTAMP(3), p INT"
    sink = table("t", columns, file_options(tmp_path, format), COMPACTION, clause="PARTITIONED BY (p)")
    values = "n, ARRAY['a', CAST(n AS STRING)], TIMESTAMP '2024-02-29 01:02:03.456', MOD(n, 2)"
    insert = f"INSERT INTO t SELECT {values} FROM numbers;"
    read = rows(THREE_SUBTASKS + numbers_up_to(30_000) + sink + insert + "SELECT * FROM t")
    assert sorted(read) == [(n, ["a", str(n)], "2024-02-29 01:02:03.456", n % 2) for n in range(1, 30_001)]
    assert sorted(path.parent.name for path in tmp_path.rglob("*") if path.is_file()) == ["p=0", "p=1"]


def test_files_are_merged_up_to_the_target_size(tmp_path):
    # Each of the four subtasks writes 100 lines of 5 bytes.
    def sizes(target):
        sink = table("t", "n INT", file_options(tmp_path / target, "csv"), COMPACTION, {"compaction.file-size": target})
        insert = "SET 'parallelism.default' = '4'; INSERT INTO t SELECT n + 1000 FROM numbers"
        rows(numbers_up_to(400) + sink + insert)
        assert published(tmp_path / target) == list(range(1001, 1401))
        return sorted(path.stat().st_size for path in (tmp_path / target).iterdir())

    assert [sizes(target) for target in ["499", "1000", "1999"]] == [[500] * 4, [1000, 1000], [500, 1500]]


def test_an_overwrite_merges_the_files_of_all_its_checkpoints(tmp_path):
    (tmp_path / "part-old").write_text("0\n")
    sink = table("t", "n INT", file_options(tmp_path, "csv"), COMPACTION)
    settings = f"{BATCH} {THREE_SUBTASKS} SET 'execution.checkpointing.interval' = '50 ms';"
    rows(settings + numbers_up_to(600, 1000) + sink + "INSERT OVERWRITE t TABLE numbers")
    assert published(tmp_path) == list(range(1, 601)) and len(list(tmp_path.iterdir())) == 1


def test_merging_keeps_the_order_of_each_keys_changes(tmp_path):
    sink = table("t", "k INT, total BIGINT", file_options(tmp_path, "debezium-json"), COMPACTION)
    # The keys take turns, so a checkpoint has the files of only some subtasks.
    counts = "INSERT INTO t SELECT MOD(n / 20, 7), COUNT(*) FROM numbers GROUP BY MOD(n / 20, 7)"
    rows(
        THREE_SUBTASKS + "SET 'execution.checkpointing.interval' = '30 ms';" + numbers_up_to(1400, 1000) + sink + counts
    )
    paths = sorted(tmp_path.iterdir(), key=lambda path: [int(number) for number in path.name.split("-")[2:6]])
    totals = {}
    for event in (json.loads(line) for path in paths for line in path.read_text().splitlines()):
        if event["op"] == "d":
            assert totals.pop(event["before"]["k"]) == event["before"]["total"]
        else:
            assert event["after"]["k"] not in totals
            totals[event["after"]["k"]] = event["after"]["total"]
    assert totals == dict.fromkeys(range(7), 200) and len(list(tmp_path.glob("*-merged"))) > 1


class Tripwire:
    """For an S3Proxy. Holds the next request that matches a pattern, and refuses it once its sender is dead."""

    def __init__(self, pattern=None):
        self.pattern, self.is_tripped, self.is_dead = pattern, threading.Event(), threading.Event()

    def __call__(self, method, path):
        if not self.pattern or not re.fullmatch(self.pattern, f"{method} {path.partition('?')[0].rpartition('/')[2]}"):
            return None
        self.pattern = None
        self.is_tripped.set()
        self.is_dead.wait(120)
        return 500

    def kill(self, server, next_pattern=None):
        server.wait_until(f"a request like {self.pattern}", self.is_tripped.is_set)
        server.kill()
        is_dead, self.is_dead = self.is_dead, threading.Event()
        self.is_tripped.clear()
        self.pattern = next_pattern
        is_dead.set()


def objects(store, folder):
    """The paths of the visible objects, and those of the hidden ones."""
    paths = store.list(folder)
    return [path for path in paths if "/." not in path], [path for path in paths if "/." in path]


def published_objects(store, folder):
    return sorted(int(line) for path in objects(store, folder)[0] for line in store.read(path).split())


def test_a_crash_at_any_step_of_a_merge_loses_and_repeats_nothing(start_cluster, store):
    # A rename is a PUT and a DELETE. The drafts of the three subtasks have the numbers 1-0-SUBTASK-0.
    steps = [r"PUT \..*-merged\.inprogress", r"DELETE \..*-1-0-0-0-\w+\.inprogress"]
    steps += [r"DELETE \..*-1-0-2-0-\w+\.inprogress", r"PUT part-.*-merged", r"DELETE \..*-merged\.inprogress"]
    folder, tripwire = store.new_folder(), Tripwire(steps[0])
    with closing(S3Proxy(store, tripwire)) as proxy:
        cluster = start_cluster(store.settings(proxy.url) | {"execution.checkpointing.interval": "1 h"})
        sink = table("t", "n INT", file_options(folder, "csv"), COMPACTION)
        job = cluster.submit(THREE_SUBTASKS + numbers_up_to(900) + sink + "INSERT INTO t TABLE numbers")
        for step, next_step in itertools.pairwise([*steps, None]):
            tripwire.kill(cluster.manager, next_step)
            assert published_objects(store, folder) == ([] if next_step else list(range(1, 901))), step
            cluster.restart_manager()
        cluster.wait_for_state(job, "FINISHED")
    assert published_objects(store, folder) == list(range(1, 901)) and len(store.list(folder)) == 1


def test_drafts_are_published_unmerged_by_a_table_that_has_been_edited(store, tmp_path):
    folder, tripwire = store.new_folder(), Tripwire(r"PUT \..*-merged\.inprogress")
    checkpoints = [f"-Dexecution.checkpointing.dir={tmp_path}/saved", "-Dexecution.checkpointing.interval=1h"]

    def arguments(url, format, prefix=""):
        sink = table("t", "n INT", file_options(folder, format), COMPACTION)
        script = prefix + THREE_SUBTASKS + numbers_up_to(900) + sink + "INSERT INTO t TABLE numbers"
        return ["run", *checkpoints, *(f"-D{key}={value}" for key, value in store.settings(url).items()), "-e", script]

    with closing(S3Proxy(store, tripwire)) as proxy:
        tripwire.kill(Server([MILLRACE, *arguments(proxy.url, "csv")], tmp_path / "log"))
    (saved,) = (tmp_path / "saved").iterdir()
    done = millrace(*arguments(store.url, "parquet", restoring(saved)))
    assert done.returncode == 0, done.stderr
    assert published_objects(store, folder) == list(range(1, 901)) and len(store.list(folder)) == 3


@pytest.mark.parametrize("format, read", [("parquet", parquet.read_table), ("orc", orc.read_table)])
def test_columnar_files_on_s3_are_written_merged_and_read(start_cluster, store, format, read):
    cluster = start_cluster(store.settings())
    for options in [AN_HOUR, COMPACTION]:
        folder = store.new_folder()
        sink = table("t", "n INT, word STRING", file_options(folder, format), options)
        insert = "INSERT INTO t SELECT n, CONCAT('w', CAST(n AS STRING)) FROM numbers"
        cluster.wait_for_state(cluster.submit(THREE_SUBTASKS + numbers_up_to(600, 1000) + sink + insert), "FINISHED")
        visible, hidden = objects(store, folder)
        found = [row for path in visible for row in read(io.BytesIO(store.read(path))).to_pylist()]
        assert sorted(found, key=lambda row: row["n"]) == [{"n": n, "word": f"w{n}"} for n in range(1, 601)]
        assert not hidden and any(path.endswith("-merged") for path in visible) == (options == COMPACTION)
        settings = [f"-D{key}={value}" for key, value in store.settings().items()]
        query = BATCH + sink + "SELECT SUM(n), MAX(word) FROM t WHERE n > 100"
        assert f"{sum(range(101, 601))},w600" in millrace("run", "-o", "csv", *settings, "-e", query).stdout


@pytest.mark.parametrize("format", ["csv", "avro"])
def test_a_file_on_s3_spans_checkpoints(store, format):
    folder, pieces = store.new_folder(), set()

    def note_pieces(method, path):
        if method == "PUT" and ".pieces" in path:
            pieces.add(path)

    sink = table("t", "n INT", file_options(folder, format), AN_HOUR)
    script = numbers_up_to(600, 500) + sink + f"INSERT INTO t TABLE numbers; {BATCH} SELECT COUNT(*), SUM(n) FROM t"
    with closing(S3Proxy(store, note_pieces)) as proxy:
        settings = store.settings(proxy.url) | {"execution.checkpointing.interval": "100 ms", "parallelism.default": 1}
        done = millrace("run", "-o", "csv", *(f"-D{key}={value}" for key, value in settings.items()), "-e", script)
    assert f"600,{sum(range(601))}" in done.stdout, done.stderr
    assert len(pieces) > 1 and len(store.list(folder)) == 1


def test_an_open_file_on_s3_is_published_as_far_as_the_checkpoint_covers_it(start_cluster, store):
    folder, tripwire = store.new_folder(), Tripwire()

    def wait_for_pieces():
        wait_for("three pieces", lambda: len(objects(store, folder)[1]) >= 3)

    with closing(S3Proxy(store, tripwire)) as proxy:
        cluster = start_cluster(store.settings(proxy.url), workers=1)
        sink = table("t", "n INT", file_options(folder, "csv"), AN_HOUR)
        job = cluster.submit("SET 'parallelism.default' = '1';" + NUMBERS + sink + "INSERT INTO t TABLE numbers")
        wait_for_pieces()
        assert published_objects(store, folder) == []

        # The worker dies while it writes a piece, and the job manager while it removes those that it has joined.
        tripwire.pattern = r"PUT \d+"
        tripwire.kill(cluster.workers[0], r"DELETE [1-9]\d*")
        cluster.workers[0].start()
        tripwire.kill(cluster.manager)
        (first,) = objects(store, folder)[0]
        cluster.restart_manager()
        wait_for(
            "the first file's pieces to go", lambda: first.rpartition("/")[2] not in str(objects(store, folder)[1])
        )
        cluster.wait_for_checkpoint(job)
        wait_for_pieces()
        cluster.command("jobs", "cancel", job).check_returncode()
        cluster.wait_for_state(job, "CANCELED")
    found, (visible, hidden) = published_objects(store, folder), objects(store, folder)
    assert found == list(range(1, len(found) + 1)) and len(visible) == 2 and not hidden
