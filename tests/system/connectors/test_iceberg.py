"""Iceberg tables, with Iceberg's own REST catalog, pyiceberg and Flink as the judges."""

import random
from collections import Counter
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg.table import StaticTable
from pyiceberg.types import LongType, StringType

from devkit import kafka
from devkit.flink import Flink
from devkit.iceberg import RestServer, create_catalog, rows_of
from devkit.memory import refusal_within, result_within
from devkit.processes import wait_for
from devkit.tables import changes, failure, file_options, rows, table, topic_options

BATCH = "SET 'execution.runtime-mode' = 'batch';"
# Each column with its type, a value, and what pyiceberg makes of that.
COLUMNS = {
    "id": ("INT", "1", 1),
    "yes": ("BOOLEAN", "TRUE", True),
    "big": ("BIGINT", "-9000000000000000001", -9 * 10**18 - 1),
    "single": ("FLOAT", "1.5", 1.5),
    "wide": ("DOUBLE", "1E308", 1e308),
    "price": ("DECIMAL(9, 2)", "-0.05", Decimal("-0.05")),
    "total": ("DECIMAL(38, 6)", "128.000001", Decimal("128.000001")),
    "word": ("STRING", "'Zoë/🦆 is longer than a bound'", "Zoë/🦆 is longer than a bound"),
    "data": ("BYTES", "x'00ff'", b"\0\xff"),
    "born": ("DATE", "DATE '1969-12-31'", date(1969, 12, 31)),
    "clock": ("TIME(0)", "TIME '23:59:59'", time(23, 59, 59)),
    "seen": ("TIMESTAMP(6)", "TIMESTAMP '1901-02-03 04:05:06.000007'", datetime(1901, 2, 3, 4, 5, 6, 7)),
    "sent": ("TIMESTAMP_LTZ(6)", "TO_TIMESTAMP_LTZ(1500, 3)", datetime(1970, 1, 1, 0, 0, 1, 500000, UTC)),
    "numbers": ("ARRAY<INT>", "ARRAY[1, NULL]", [1, None]),
    "point": ("ROW<x INT, tags ARRAY<STRING>>", "ROW(1, ARRAY['a'])", {"x": 1, "tags": ["a"]}),
    "counts": ("MAP<STRING, BIGINT>", "MAP['a', 2]", [("a", 2)]),
}
DECLARED = ", ".join(f"`{name}` {type}" for name, (type, _, _) in COLUMNS.items())
VALUES = ", ".join(f"CAST({value} AS {type}) AS `{name}`" for name, (type, value, _) in COLUMNS.items())


@pytest.fixture(scope="session")
def catalog(tmp_path_factory):
    with closing(RestServer(tmp_path_factory.mktemp("iceberg"))) as server:
        yield server


@pytest.fixture
def lake(catalog, name):
    """The start of a script, which uses a database of the test's own in the REST catalog."""
    catalog.client.create_namespace(name)
    return create_catalog("lake", catalog.options()) + f"USE lake.{name};"


@pytest.fixture
def folder_lake(tmp_path):
    """The same in a hadoop catalog."""
    return (
        create_catalog("lake", {"catalog-type": "hadoop", "warehouse": f"file://{tmp_path}/lake"})
        + "USE lake.`default`;"
    )


def in_folder(tmp_path, name="t"):
    metadata = tmp_path / "lake/default" / name / "metadata"
    return StaticTable.from_metadata(f"{metadata}/v{(metadata / 'version-hint.text').read_text()}.metadata.json")


def temporary(name, columns, *options):
    return table(name, columns, *options).replace("CREATE", "CREATE TEMPORARY", 1)


def numbers(count):
    sequence = {"fields.n.kind": "sequence", "fields.n.start": 1, "fields.n.end": count, "rows-per-second": 10**9}
    return temporary("numbers", "n BIGINT", {"connector": "datagen", **sequence})


def test_every_type_makes_the_trip_to_pyiceberg_and_back(catalog, lake, name):
    changes(lake + f"CREATE TABLE t ({DECLARED}); INSERT INTO t SELECT {VALUES}; INSERT INTO t (id) VALUES (2);")
    ours = catalog.client.load_table((name, "t"))
    assert rows_of(ours) == [tuple(each[2] for each in COLUMNS.values()), (2, *[None] * (len(COLUMNS) - 1))]
    catalog.client.create_table((name, "theirs"), ours.schema()).append(ours.scan().to_arrow())
    assert rows(lake + "SELECT * FROM theirs WHERE id = 1") == rows(f"SELECT {VALUES}")


@pytest.mark.parametrize(
    "partitioning",
    [
        "yes, big, price, word, data, born, clock, seen, sent",
        "bucket(7, id), bucket(7, big), bucket(7, total), bucket(7, word), bucket(7, born), bucket(7, seen)",
        "truncate(10, big), truncate(3, word), truncate(10, price), year(born), month(seen), hour(sent)",
        "day(seen), day(born)",
    ],
    ids=["identity", "bucket", "truncate and times", "day"],
)
def test_rows_lie_in_the_partitions_that_pyiceberg_puts_them_in(catalog, lake, name, partitioning):
    create = f"CREATE TABLE t ({DECLARED}) WITH ('partitioning' = '{partitioning}');"
    changes(lake + create + f"INSERT INTO t SELECT {VALUES}; INSERT INTO t (id) VALUES (2);")
    ours = catalog.client.load_table((name, "t"))
    schema = ours.schema()
    values = {column: each[2] for column, each in COLUMNS.items()}
    micros = {"born": -1, "clock": 86_399_000_000, "seen": -2_174_586_893_999_993, "sent": 1_500_000}
    sources = [(field, schema.find_field(field.source_id)) for field in ours.spec().fields]
    expected = [
        field.transform.transform(source.field_type)((values | micros)[source.name]) for field, source in sources
    ]
    (first,) = ours.scan("id = 1").plan_files()
    assert [first.file.partition[i] for i in range(len(expected))] == expected
    assert rows(lake + "SELECT * FROM t WHERE id = 1") == rows(f"SELECT {VALUES}")


def test_a_scan_opens_only_the_files_that_its_filter_needs(catalog, lake, name):
    changes(
        lake
        + "CREATE TABLE t (n INT, word STRING, seen TIMESTAMP(6)) WITH ('partitioning' = 'day(seen), bucket(16, word)');"
        + "INSERT INTO t VALUES (1, 'a', TIMESTAMP '2024-01-01 23:00:00'), (2, 'b', TIMESTAMP '2024-01-02 00:00:00');"
    )
    (second,) = catalog.client.load_table((name, "t")).scan("n = 2").plan_files()
    Path(second.file.file_path.removeprefix("file://")).unlink()
    for condition in ["n < 2", "word = 'a'", "seen < TIMESTAMP '2024-01-02 00:00:00'", "n IN (0, 1) OR word IS NULL"]:
        assert rows(lake + f"SELECT n FROM t WHERE {condition}") == [(1,)]
    assert Path(second.file.file_path).name in failure(lake + "SELECT n FROM t WHERE n <= 2")


def test_columns_are_followed_by_their_ids_and_old_snapshots_can_be_read(catalog, lake, name):
    changes(lake + "CREATE TABLE t (id INT, old STRING, gone STRING); INSERT INTO t VALUES (1, 'a', 'x');")
    theirs = catalog.client.load_table((name, "t"))
    first = theirs.current_snapshot()
    theirs.manage_snapshots().create_tag(first.snapshot_id, "first").commit()
    with theirs.update_schema() as update:
        update.rename_column("old", "word").delete_column("gone").update_column("id", LongType())
    with theirs.update_schema() as update:
        update.add_column("gone", StringType())
    changes(
        lake
        + "ALTER TABLE t ADD n INT FIRST; ALTER TABLE t RENAME word TO label; ALTER TABLE t SET ('partitioning' = 'bucket(2, id)');"
        + "INSERT INTO t VALUES (7, 2, 'b', 'y');"
    )
    expected = [(None, 1, "a", None), (7, 2, "b", "y")]
    assert Counter(rows(lake + "TABLE t")) == Counter(expected)
    assert Counter(tuple(row.values()) for row in theirs.refresh().scan().to_arrow().to_pylist()) == Counter(expected)
    for option, value in {
        "snapshot-id": first.snapshot_id,
        "as-of-timestamp": first.timestamp_ms,
        "tag": "first",
    }.items():
        assert rows(lake + f"SELECT label FROM t /*+ OPTIONS('{option}' = '{value}') */") == [("a",)]
    assert rows(lake + f"SELECT label FROM t /*+ OPTIONS('start-snapshot-id' = '{first.snapshot_id}') */") == [("b",)]
    assert len(rows(lake + "ALTER TABLE t ADD z INT; ALTER TABLE t DROP z; DESCRIBE t")) == 4
    assert "does not widen" in failure(lake + "ALTER TABLE t MODIFY id INT")


def test_a_stream_reads_each_append_and_stops_at_an_overwrite(catalog, lake, name, follow):
    changes(lake + "CREATE TABLE t (n BIGINT); INSERT INTO t VALUES (1);")
    stream = "SELECT * FROM t /*+ OPTIONS('streaming' = 'true', 'monitor-interval' = '50 ms') */"
    query = follow(lake + stream, **{"parallelism.default": 2})
    query.wait_for([(1,)])
    theirs = catalog.client.load_table((name, "t"))
    for n in (2, 3):
        theirs.append(pa.table({"n": [n]}))
    query.wait_for([(1,), (2,), (3,)])
    theirs.delete("n = 2")
    assert "this source gives only appended rows" in query.failure()


def test_an_overwrite_replaces_the_partitions_that_it_has_rows_for(catalog, lake, name):
    changes(
        lake
        + BATCH
        + "CREATE TABLE t (n INT, p STRING) PARTITIONED BY (p); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c');"
        + "INSERT OVERWRITE t VALUES (4, 'a'); INSERT OVERWRITE t PARTITION (p = 'b') SELECT 5;"
    )
    assert rows_of(catalog.client.load_table((name, "t"))) == [(3, "c"), (4, "a"), (5, "b")]


def test_upserts_are_exact_through_crashes_compaction_expiry_and_another_writer(
    catalog, lake, name, brokers, start_cluster
):
    upkeep = "'compaction.min-input-files' = '3', 'history.expire.max-snapshot-age-ms' = '1500'"
    changes(
        lake
        + "CREATE TABLE t (id BIGINT PRIMARY KEY NOT ENFORCED, n BIGINT, parity BIGINT) "
        + f"PARTITIONED BY (parity) WITH ({upkeep}); INSERT INTO t VALUES (0, 0, 0), (-1, 0, 0);"
    )
    theirs = catalog.client.load_table((name, "t"))
    theirs.manage_snapshots().create_tag(theirs.current_snapshot().snapshot_id, "kept").commit()
    topic = kafka.create_topic(brokers, 2)
    cluster = start_cluster()
    job = cluster.submit(
        "SET 'parallelism.default' = '2';"
        + lake
        + temporary(
            "visits", "id BIGINT", topic_options(brokers, topic, "csv"), {"scan.startup.mode": "earliest-offset"}
        )
        + "INSERT INTO t SELECT id, COUNT(*), MOD(COUNT(*), 2) FROM visits GROUP BY id HAVING MOD(COUNT(*), 5) > 0;"
    )
    generator = random.Random(1)
    counts = Counter()
    foreign = [(-1, 0, 0)]
    for step in range(12):
        ids = [0, *(generator.randrange(300) for _ in range(400))]
        counts.update(ids)
        kafka.produce(brokers, topic, [{"value": str(id)} for id in ids])
        cluster.wait_for_checkpoint(job)
        if step == 3:
            cluster.workers[0].kill()
            cluster.workers[0].start()
        if step == 5:
            cluster.manager.kill()
            cluster.restart_manager()
        if step == 7:
            cluster.call("PATCH", f"/jobs/{job}/rescaling?parallelism=3")
        if step % 4 == 0:
            foreign.append((-2 - step, 0, 0))
            changes(lake + f"INSERT INTO t VALUES {foreign[-1]};")
    expected = sorted([*foreign, *((id, n, n % 2) for id, n in counts.items() if n % 5)])
    wait_for("the table to be right", lambda: rows_of(theirs.refresh()) == expected)
    cluster.command("jobs", "cancel", job)
    assert sorted(rows(lake + "TABLE t")) == expected
    snapshots = theirs.refresh().snapshots()
    assert len(snapshots) < snapshots[-1].sequence_number
    assert any(task.file.file_path.count("merged") for task in theirs.scan().plan_files())
    for snapshot in snapshots:
        assert theirs.scan(snapshot_id=snapshot.snapshot_id).to_arrow().num_rows >= 2


def test_a_scan_goes_on_from_its_checkpoint_at_another_parallelism(folder_lake, start_cluster, tmp_path):
    count = 60_000
    create = "CREATE TABLE t (n BIGINT, p BIGINT) PARTITIONED BY (p);"
    changes(folder_lake + create + numbers(count) + "INSERT INTO t SELECT n, MOD(n, 5) FROM numbers;")
    cluster = start_cluster({"execution.checkpointing.interval": "50 ms"})
    job = cluster.submit(
        "SET 'parallelism.default' = '2';"
        + folder_lake
        + "CREATE TABLE copied (n BIGINT);"
        + "INSERT INTO copied SELECT n FROM t WHERE SHA256(REPEAT(CAST(n AS STRING), 8000)) <> '';"
    )
    wait_for("a commit", lambda: in_folder(tmp_path, "copied").snapshots())
    cluster.call("PATCH", f"/jobs/{job}/rescaling?parallelism=3")
    assert cluster.wait_for_state(job, "FINISHED")["millrace"]["attempt"] > 1
    assert rows_of(in_folder(tmp_path, "copied")) == [(n,) for n in range(1, count + 1)]


def test_flink_and_millrace_read_and_upsert_each_others_tables(folder_lake, tmp_path):
    keyed = "(id INT PRIMARY KEY NOT ENFORCED, word STRING) WITH ('write.upsert.enabled' = 'true'{})"
    wait = "SET 'table.dml-sync' = 'true';"
    first = "INSERT INTO {0} VALUES (1, 'a'), (2, 'a'), (2, 'b'), (3, 'a'); INSERT INTO {0} VALUES (1, 'c');"
    expected = [(1, "c"), (2, "b"), (3, "a")]
    changes(folder_lake + f"CREATE TABLE ours {keyed.format('')};" + first.format("ours"))
    changes(folder_lake + f"CREATE TABLE our_types ({DECLARED}); INSERT INTO our_types SELECT {VALUES};")
    with closing(Flink(extras=["flink-iceberg"])) as flink:

        def flink_rows(script):
            return sorted((int(id), word) for _, id, word in flink.run(folder_lake + wait + script)[1:])

        theirs = f"CREATE TABLE theirs {keyed.format('')};" + first.format("theirs")
        vectors = (
            f"CREATE TABLE vectors {keyed.format(', ' + repr('format-version') + ' = ' + repr('3'))};"
            + first.format("vectors")
        )
        types = f"CREATE TABLE their_types ({DECLARED}); INSERT INTO their_types SELECT * FROM our_types;"
        assert flink_rows(theirs + vectors + types + "SELECT * FROM ours;") == expected
        assert sorted(rows(folder_lake + "TABLE theirs")) == sorted(rows(folder_lake + "TABLE vectors")) == expected
        assert any(file.read_bytes().startswith(b"PFA1") for file in tmp_path.glob("lake/default/vectors/data/*"))
        assert rows(folder_lake + "TABLE their_types") == rows(f"SELECT {VALUES}")
        changes(folder_lake + "INSERT INTO theirs VALUES (1, 'd'), (4, 'd');")
        assert flink_rows("SELECT * FROM theirs;") == [(1, "d"), *expected[1:], (4, "d")]


def test_a_sink_with_a_thousand_open_partitions_keeps_the_budget(folder_lake):
    script = (
        folder_lake + BATCH + numbers(250_000) + "CREATE TABLE t (n BIGINT, noise STRING, p BIGINT) PARTITIONED BY (p);"
    )
    script += "INSERT INTO t SELECT n, SHA384(CAST(n AS STRING)), MOD(n, 1000) FROM numbers;"
    script += "SELECT COUNT(*), SUM(n), COUNT(DISTINCT p) FROM t"
    assert result_within(128, script) == [250_000, sum(range(250_001)), 1000]


@pytest.mark.parametrize("pattern", ["metadata/v2*.json", "metadata/snap-*", "metadata/*-m0.avro", "data/*.parquet"])
def test_a_damaged_file_is_named(folder_lake, tmp_path, pattern):
    changes(folder_lake + "CREATE TABLE t (word STRING); INSERT INTO t VALUES ('a');")
    (file,) = (tmp_path / "lake/default/t").glob(pattern)
    whole = file.read_bytes()
    absurd = b"\xfe\xff\xff\xff\xff\xff\xff\x7f"
    header_end = whole.find(whole[-16:]) + 16 if file.suffix == ".avro" else 0
    for damaged in [
        whole[:-9],
        whole[: len(whole) // 2],
        b"",
        whole[:header_end] + 2 * absurd + whole[header_end + 16 : -8] + absurd,
    ]:
        file.write_bytes(damaged)
        assert file.name in refusal_within(128, folder_lake + "TABLE t")
    if header_end:
        file.write_bytes(whole[:header_end])  # Which is an Avro file without records.
        assert file.name in refusal_within(128, folder_lake + "TABLE t")


def test_the_connector_makes_a_table_that_is_declared_outside_its_catalog(tmp_path):
    where = {"connector": "iceberg", "catalog-name": "c", "catalog-type": "hadoop", "warehouse": tmp_path / "lake"}
    (tmp_path / "given").write_text("1\n")
    ddl = table("t", "n INT", where, {"catalog-database": "default"}) + table(
        "given", "n INT", file_options(tmp_path / "given", "csv")
    )
    assert rows(ddl + "INSERT INTO t TABLE given; TABLE t") == rows_of(in_folder(tmp_path)) == [(1,)]
    assert "column `n` is STRING here, and INT in the Iceberg table" in failure(
        ddl.replace("n INT", "n STRING") + "INSERT INTO t TABLE given"
    )


def test_two_sinks_of_one_table_leave_one_row_for_a_key(folder_lake, tmp_path):
    both = "EXECUTE STATEMENT SET BEGIN INSERT INTO t VALUES (1, 'a'), (2, 'a'); INSERT INTO t VALUES (1, 'b'); END"
    changes(folder_lake + "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, word STRING);" + both)
    assert [id for id, _ in rows_of(in_folder(tmp_path))] == [1, 2]


def test_a_sink_goes_on_after_its_last_commit_is_rolled_back(catalog, lake, name, start_cluster, tmp_path):
    (given := tmp_path / "given").mkdir()
    cluster = start_cluster(workers=1)
    job = cluster.submit(
        lake
        + temporary("given", "id INT, word STRING", file_options(given, "csv"), {"source.monitor-interval": "50 ms"})
        + "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, word STRING); INSERT INTO t TABLE given;"
    )
    theirs = catalog.client.load_table((name, "t"))
    for word in ["good", "bad", "new"]:
        if word == "new":
            theirs.manage_snapshots().rollback_to_snapshot(theirs.snapshots()[0].snapshot_id).commit()
            cluster.wait_for_checkpoint(job)
        (tmp_path / word).write_text(f"1,{word}\n")
        (tmp_path / word).rename(given / word)
        wait_for(word, lambda word=word: (1, word) in rows_of(theirs.refresh()))
    assert rows_of(theirs) == [(1, "new")]


def test_no_row_is_late_because_of_the_order_of_files(folder_lake, follow):
    def minutes(first, count):
        values = ", ".join(f"({n}, '{p}')" for n in range(first, first + count) for p in "ab")
        return f"INSERT INTO t VALUES {values};"

    changes(folder_lake + "CREATE TABLE t (n INT, p STRING) PARTITIONED BY (p);" + minutes(0, 5))
    timed = "CREATE TEMPORARY TABLE timed (ts AS TO_TIMESTAMP_LTZ(n * 60, 0), WATERMARK FOR ts AS ts) WITH "
    timed += "('streaming' = 'true', 'monitor-interval' = '50 ms') LIKE t;"
    counts = "SELECT MIN(n), COUNT(*) FROM TUMBLE(TABLE timed, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end"
    query = follow(folder_lake + timed + counts, **{"parallelism.default": 2})
    query.wait_for((n, 2) for n in range(4))
    changes(folder_lake + minutes(5, 3) + minutes(8, 3))
    query.wait_for((n, 2) for n in range(10))


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("CREATE TABLE u (n INT) WITH ('gcs.oauth2.token' = 'x')", "is a secret"),
        ("CREATE TABLE u (r ROW<a INT>, `r.a` INT)", "two fields as `r.a`"),
        ("ALTER TABLE t ADD seen_day STRING", "one of the table's partition fields"),
        ("ALTER TABLE t SET ('partitioning' = 'id'); ALTER TABLE t DROP seen", "was partitioned by"),
        ("CREATE TEMPORARY TABLE u LIKE t (EXCLUDING CONSTRAINTS); INSERT INTO u TABLE t", "has a primary key"),
        (
            "CREATE TABLE u (n INT) WITH ('write.upsert.enabled' = 'true'); INSERT INTO u VALUES (1)",
            "needs a PRIMARY KEY",
        ),
        ("DROP DATABASE raw", "holds files that belong to no table"),
    ],
)
def test_what_would_spoil_a_table_is_refused(folder_lake, tmp_path, statement, complaint):
    (tmp_path / "lake/raw").mkdir(parents=True)
    (tmp_path / "lake/raw/other.csv").touch()
    create = "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, seen TIMESTAMP(6)) WITH ('partitioning' = 'day(seen)');"
    assert complaint in failure(folder_lake + create + statement)


def test_a_sink_restarts_after_a_struct_has_gained_a_field(folder_lake, start_cluster, tmp_path):
    cluster = start_cluster(workers=1)
    endless = temporary("given", "n INT", {"connector": "datagen", "rows-per-second": 50})
    job = cluster.submit(
        folder_lake + endless + "CREATE TABLE t (r ROW<a INT>); INSERT INTO t SELECT ROW(n) FROM given"
    )
    cluster.wait_for_checkpoint(job)
    changes(folder_lake + "ALTER TABLE t MODIFY r ROW<a INT, b INT>")
    cluster.call("PATCH", f"/jobs/{job}/rescaling?parallelism=2")
    cluster.wait_for_attempt(job, 2)
    cluster.wait_for_checkpoint(job)
    assert {r["b"] for r in in_folder(tmp_path).scan().to_arrow()["r"].to_pylist()} == {None}
