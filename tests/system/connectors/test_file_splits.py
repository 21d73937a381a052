"""The file source's coordinator: partition pruning, limits, and files that are dealt out anew after a restart."""

import pytest

from devkit.processes import wait_for
from devkit.tables import changes, failure, file_options, rows, table

BY_DAY = "PARTITIONED BY (dt)"
WATCHED = {"source.monitor-interval": "20 ms"}
COLUMNS = "n INT, dt INT"


def add(path, numbers):
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(".next")
    draft.write_text("".join(f"{n}\n" for n in numbers))
    draft.rename(path)


def published(folder):
    return sorted(int(line) for path in folder.glob("part-*") for line in path.read_text().split())


@pytest.fixture
def days(tmp_path):
    """The table `t`, whose partition 2 cannot be read."""
    for folder, number in [("dt=1/hr=7", 17), ("dt=1/hr=9", 19), ("dt=2/hr=9", "bad"), ("dt=3/hr=9", 39)]:
        add(tmp_path / "t" / folder / "a", [number])
    add(tmp_path / "t/dt=__DEFAULT_PARTITION__/hr=1/a", [1])
    options = file_options(tmp_path / "t", "csv")
    return table("t", "n INT, dt INT, hr INT, tomorrow AS dt + 1", options, clause="PARTITIONED BY (dt, hr)")


@pytest.mark.parametrize(
    "condition, expected",
    [
        ("dt = 1", [17, 19]),
        ("dt <> 2 AND hr > 8 AND n > 20", [39]),
        ("dt IN (1, 3) AND dt * 10 + hr < 18", [17]),
        ("dt IS NULL OR dt > 2", [1, 39]),
        ("tomorrow = 4", [39]),
        ("dt = 4", []),
    ],
)
def test_a_partition_that_the_filter_rules_out_is_not_read(days, condition, expected):
    assert sorted(n for (n,) in rows(days + f"SELECT n FROM t WHERE {condition}")) == expected


@pytest.mark.parametrize("condition", ["dt = 2", "dt = 1 OR n = 39", "dt = 1 + RAND_INTEGER(1)"])
def test_a_filter_that_the_folders_cannot_decide_prunes_nothing(days, condition):
    assert "dt=2" in failure(days + f"SELECT n FROM t WHERE {condition}")


def test_a_scan_that_two_filters_share_reads_the_partitions_of_both(days):
    query = "SELECT n FROM t WHERE dt = 1 UNION ALL SELECT n FROM t WHERE dt = 3"
    assert sorted(rows(days + query)) == [(17,), (19,), (39,)]
    assert "dt=2" in failure(days + "SELECT n FROM t WHERE dt = 1 UNION ALL SELECT n FROM t")


def test_a_pruned_folder_is_not_listed_and_a_bad_name_is_not_pruned(days, tmp_path):
    (tmp_path / "t/dt=2/loop").symlink_to(tmp_path / "t/dt=2")
    assert rows(days + "SELECT n FROM t WHERE dt = 3") == [(39,)]
    add(tmp_path / "t/dt=three/hr=1/a", [31])
    assert "'three'" in failure(days + "SELECT n FROM t WHERE dt = 3")


def test_a_file_whose_folders_disagree_has_no_value_that_pruning_would_contradict(days, tmp_path):
    add(tmp_path / "t/dt=3/hr=9/dt=3/a", [40])
    assert sorted(rows(days + "SELECT n FROM t WHERE dt = 3")) == [(39,), (40,)]
    add(tmp_path / "t/dt=3/hr=9/dt=1/a", [41])
    assert "dt=3/hr=9/dt=1/a: its folders give column" in failure(days + "SELECT * FROM t WHERE dt <> 2")


def test_a_limit_ends_the_reading(tmp_path):
    add(tmp_path / "t/a", [1, 2, 3, 4, "bad"])
    ddl = table("t", "n INT", file_options(tmp_path / "t", "csv"))
    assert rows(ddl + "SELECT n + 1 FROM t LIMIT 3") == [(2,), (3,), (4,)]
    add(tmp_path / "t/a", range(10))
    assert rows(ddl + "SELECT n FROM t WHERE n > 6 LIMIT 2") == [(7,), (8,)]
    assert rows(ddl + "SELECT COUNT(*) FROM t LIMIT 1")[-1] == (10,)


def test_a_changelog_is_read_in_order_over_many_assignments(tmp_path):
    (tmp_path / "t").mkdir()
    for n in range(700):
        (tmp_path / f"t/{n}").write_text(f'{{"op": "c", "after": {{"n": {n}}}}}')
    script = "SET 'parallelism.default' = '3';" + table("t", "n INT", file_options(tmp_path / "t", "debezium-json"))
    assert [each["n"] for each in changes(script + "SELECT * FROM t")] == list(range(700))


@pytest.mark.parametrize("options", [{}, WATCHED], ids=["read once", "monitored"])
def test_a_restore_with_another_filter_reads_each_partition_once(cluster, tmp_path, options):
    given, out = tmp_path / "given", tmp_path / "out"
    for day in (1, 2, 3):
        add(given / f"dt={day}/a", [day])
    add(tmp_path / "endless/a", [0])
    restoring = ""
    for parallelism, condition, expected in [(2, "dt = 1", [1]), (3, "dt = 2", [1, 2]), (1, "dt > 0", [1, 2, 3])]:
        job = cluster.submit(
            f"SET 'parallelism.default' = '{parallelism}';{restoring}"
            + table("given", COLUMNS, file_options(given, "csv"), options, clause=BY_DAY)
            + table("endless", "n INT", file_options(tmp_path / "endless", "csv"), WATCHED)
            + table("t", "n INT", file_options(out, "csv"))
            + f"INSERT INTO t SELECT n FROM given WHERE {condition} UNION ALL SELECT n FROM endless;"
        )
        wait_for("the new partition", lambda expected=expected: {0, expected[-1]} <= set(published(out)))
        saved = cluster.command("jobs", "stop", job).stdout.strip()
        assert published(out) == [0, *expected]
        restoring = f"SET 'execution.state-recovery.path' = '{saved}';"


def test_files_are_read_once_through_crashes_rescaling_and_a_new_job_manager(start_cluster, tmp_path):
    given, out, sent = tmp_path / "given", tmp_path / "out", []
    cluster = start_cluster({"heartbeat.timeout": "3 s"})

    def send():
        # More than one assignment for each reader, so that the coordinator holds some at a checkpoint.
        for _ in range(600):
            add(given / f"dt=1/{len(sent)}", range(len(sent), len(sent) + 5))
            sent.extend(range(len(sent), len(sent) + 5))

    def crash_worker():
        cluster.workers[0].kill()
        cluster.workers[0].start()

    def crash_manager():
        cluster.manager.kill()
        cluster.restart_manager()

    def rescale():
        cluster.command("jobs", "rescale", job, "--parallelism", "3").check_returncode()

    add(given / "dt=2/a", ["bad"])
    job = cluster.submit(
        "SET 'parallelism.default' = '2'; SET 'execution.checkpointing.interval' = '20 ms';"
        + table("given", COLUMNS, file_options(given, "csv"), {"source.monitor-interval": "300 ms"}, clause=BY_DAY)
        + table("t", "n INT", file_options(out, "csv"))
        + "INSERT INTO t SELECT n FROM given WHERE dt = 1;"
    )
    for disturb in (crash_worker, rescale, crash_manager):
        before = len(sent)
        send()
        wait_for("the first new rows", lambda before=before: len(published(out)) > before)
        disturb()
        wait_for("all rows", lambda: set(published(out)) == set(sent))
        assert published(out) == sent, disturb.__name__
