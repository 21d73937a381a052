"""Parquet and ORC files, with pyarrow and Flink as the judges."""

import json
import random
import uuid
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import orc, parquet

from devkit.cluster import millrace
from devkit.flink import QUICK_START, Flink
from devkit.memory import refusal_within, result_within
from devkit.processes import wait_for
from devkit.tables import failure, file_options, rows, table, topic_options

both_formats = pytest.mark.parametrize("format", ["parquet", "orc"])
BATCH = "SET 'execution.runtime-mode' = 'batch';"
POINT = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])
# Each column with its types and some values.
COLUMNS = {
    "yes": ("BOOLEAN", pa.bool_(), [True, False]),
    "tiny": ("TINYINT", pa.int8(), [-128, 127]),
    "small": ("SMALLINT", pa.int16(), [-32768, 32767]),
    "n": ("INT", pa.int32(), [-(2**31), 0, 2**31 - 1]),
    "big": ("BIGINT", pa.int64(), [-(2**63), 2**63 - 1]),
    "single": ("FLOAT", pa.float32(), [1.5, float("-inf")]),
    "wide": ("DOUBLE", pa.float64(), [0.1, 1e308]),
    "price": ("DECIMAL(9, 2)", pa.decimal128(9, 2), [Decimal("-9999999.99"), Decimal("0.05")]),
    "total": ("DECIMAL(38, 6)", pa.decimal128(38, 6), [Decimal(f"-{'9' * 32}.999999"), Decimal("128.000001")]),
    "word": ("STRING", pa.string(), ["", "Zoë 🦆", "x" * 300]),
    "blob": ("BYTES", pa.binary(), [b"", b"\0\xff"]),
    "born": ("DATE", pa.date32(), [date(1, 1, 1), date(2024, 2, 29), date(9999, 12, 31)]),
    "seen": ("TIMESTAMP(6)", pa.timestamp("us"), [datetime(1901, 2, 3, 4, 5, 6, 7), datetime(2024, 3, 31, 2, 30)]),
    "numbers": ("ARRAY<INT>", pa.list_(pa.int32()), [[], [None], [1, None, 3]]),
    "grid": ("ARRAY<ARRAY<INT>>", pa.list_(pa.list_(pa.int32())), [[[]], [None, [1, 2], [], [None]]]),
    "point": ("ROW<x INT, tags ARRAY<STRING>>", POINT, [{"x": None, "tags": None}, {"x": 1, "tags": ["a", "b"]}]),
    "points": (
        "MAP<STRING, ROW<x INT, tags ARRAY<STRING>>>",
        pa.map_(pa.string(), POINT),
        [[], [("a", None), ("b", {"x": 2, "tags": [None, "c"]})]],
    ),
}
ALL_COLUMNS = ", ".join(f"{name} {types[0]}" for name, types in COLUMNS.items())


def store(content, path, format, group_rows=None, **options):
    """An Arrow table, or a dict of its columns."""
    content = pa.table(content)
    path.parent.mkdir(parents=True, exist_ok=True)
    if format == "parquet":
        parquet.write_table(content, path, row_group_size=group_rows, **options)
    elif group_rows:
        orc.write_table(content, path, batch_size=group_rows, stripe_size=1, **options)
    else:
        orc.write_table(content, path, **options)
    return path


def load(folder, format):
    read = orc.read_table if format == "orc" else parquet.ParquetFile
    parts = [read(path) for path in sorted(folder.rglob("part-*"))]
    return pa.concat_tables([part if format == "orc" else part.read() for part in parts])


def succeed(script, *flags):
    done = millrace("run", "-Dtable.local-time-zone=UTC", *flags, "-e", script)
    assert done.returncode == 0, done.stderr


def numbers_up_to(count):
    options = {"connector": "datagen", "rows-per-second": 10**9, "fields.n.kind": "sequence", "fields.n.start": 1}
    return table("s", "n BIGINT", options, {"fields.n.end": count})


def of_every_type(count):
    rng = random.Random(1)
    return pa.table(
        {name: pa.array(rng.choices([*values, None], k=count), type) for name, (_, type, values) in COLUMNS.items()}
    )


@pytest.mark.parametrize(
    "given, written, options",
    [
        ("parquet", "parquet", {}),
        ("parquet", "parquet", {"parquet.write.int64.timestamp": "true", "parquet.compression": "zstd"}),
        ("parquet", "parquet", {"parquet.block.size": 20_000, "parquet.page.size": 100, "parquet.compression": "GZIP"}),
        ("parquet", "orc", {"orc.compress": "SNAPPY"}),
        ("orc", "parquet", {"parquet.enable.dictionary": "false", "parquet.compression": "LZ4_RAW"}),
        ("orc", "orc", {"orc.stripe.size": 20_000}),
    ],
)
def test_every_type_makes_the_trip(tmp_path, given, written, options):
    content = of_every_type(7000)
    source = table("s", ALL_COLUMNS, file_options(store(content, tmp_path / "in", given, 3000), given))
    sink = table("t", ALL_COLUMNS, file_options(tmp_path / "out", written), options)
    succeed(source + sink + "INSERT INTO t TABLE s", "-Dparallelism.default=1")
    assert load(tmp_path / "out", written).cast(content.schema).to_pylist() == content.to_pylist()


def test_a_timestamp_of_64_bits_keeps_its_digits(tmp_path):
    files = table("t", "v TIMESTAMP(9)", file_options(tmp_path, "parquet"), {"parquet.write.int64.timestamp": "true"})
    succeed(files + "INSERT INTO t SELECT TIMESTAMP '2024-01-01 00:00:00.123456789'")
    assert rows(files + "TABLE t") == [("2024-01-01 00:00:00.123456789",)]


@both_formats
def test_the_types_that_arrow_spells_otherwise_come_back(tmp_path, format):
    columns = "a TIME(3), b TIMESTAMP(9), c TIMESTAMP_LTZ(3), d MULTISET<STRING>, e CHAR(3)"
    query = """SELECT TIME '23:59:59', TIMESTAMP '9999-12-31 23:59:59.123456789', TO_TIMESTAMP_LTZ(1234, 3),
      COLLECT(w), 'abc' FROM (VALUES ('x'), ('x')) AS v (w)"""
    files = table("t", columns, file_options(tmp_path, format))
    succeed(f"{BATCH} {files} INSERT INTO t {query}")
    [(at, *others)] = rows(f"{files} TABLE t")
    assert at.startswith("23:59:59") and others == list(rows(BATCH + query)[0][1:])


@pytest.mark.parametrize(
    "options",
    [
        {"data_page_version": "2.0", "compression": "zstd", "write_page_checksum": True, "data_page_size": 64},
        {"use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False, "compression": "brotli"},
        {"store_decimal_as_integer": True, "use_dictionary": False, "column_encoding": {"word": "DELTA_BYTE_ARRAY"}},
    ],
)
def test_parquet_reads_the_same_however_it_was_encoded(tmp_path, options):
    def read(name, **options):
        path = store(of_every_type(2500), tmp_path / name, "parquet", **options)
        return rows(table("t", ALL_COLUMNS, file_options(path, "parquet")) + "TABLE t")

    assert read("other", **options) == read("plain")


def test_parquet_types_without_a_like_in_sql_are_read_as_the_nearest(tmp_path):
    identity = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff")
    content = {
        "a": pa.array([255], pa.uint8()),
        "b": pa.array([2**32 - 1], pa.uint32()),
        "c": pa.array([2**64 - 1], pa.uint64()),
        "d": pa.array([identity.bytes], pa.uuid()),
        "e": pa.array([None]),
        "f": pa.array([time(1, 2, 3)], pa.time64("ns")),
        "g": pa.array(["red"]).dictionary_encode(),
        "h": pa.array([datetime(2024, 1, 2, tzinfo=UTC)], pa.timestamp("ms", "UTC")),
        "i": pa.array([[]]),
    }
    inferred = millrace("infer", "--name", "t", store(content, tmp_path / "a.parquet", "parquet")).stdout
    query = "SELECT a, b, CAST(c AS STRING), d, e, f = TIME '01:02:03', g, CAST(h AS STRING), i FROM t"
    assert rows(inferred + query) == [
        (255, 2**32 - 1, str(2**64 - 1), str(identity), None, True, "red", "2024-01-02 00:00:00.000", [])
    ]


@both_formats
def test_an_inferred_table_reads_what_the_declared_one_does(tmp_path, format):
    store(of_every_type(50), tmp_path / "lake/day=mon/a", format)
    inferred = millrace("infer", "--name", "t", tmp_path / "lake").stdout
    declared = table(
        "t", f"{ALL_COLUMNS}, `day` STRING", file_options(tmp_path / "lake", format), clause="PARTITIONED BY (`day`)"
    )
    query = "SELECT total, word, points, grid, YEAR(seen), `day` FROM t"
    assert rows(inferred + query) == rows(declared + query)


@both_formats
def test_columns_are_matched_by_name_and_widened(tmp_path, format):
    points = pa.array([{"x": 1, "tags": ["a", "b"]}, None, {"x": None, "tags": []}], POINT)
    lists = pa.array([[{"tags": ["a", "b"]}, None], None, []], pa.list_(pa.struct([("tags", pa.list_(pa.string()))])))
    content = {"Amount": pa.array([1, 2, None], pa.int16()), "p": points, "q": lists, "unused": [1.5] * 3}
    columns = "p ROW<added INT, x BIGINT>, absent STRING, amount DECIMAL(7, 2), q ARRAY<ROW<other INT>>"
    files = table("t", columns, file_options(store(content, tmp_path / "a", format), format))
    assert rows(files + "SELECT p IS NULL, p.added, p.x, absent, CAST(amount AS STRING), q FROM t") == [
        (False, None, 1, None, "1.00", [{"other": None}, None]),
        (True, None, None, None, "2.00", None),
        (False, None, None, None, None, []),
    ]
    assert rows(files + "SELECT p IS NULL, p.added FROM t") == [(False, None), (True, None), (False, None)]
    assert rows(files + "SELECT COUNT(*) FROM t")[-1] == (3,)


@both_formats
@pytest.mark.parametrize(
    "column, complaint",
    [
        ("word INT", "column `word` is INT in the table, but STRING in the file"),
        ("n TINYINT", "column `n` of type TINYINT cannot hold the stored value 300"),
        ("n DECIMAL(3, 1)", "cannot hold the stored value 300"),
        ("p ROW<x DATE, tags ARRAY<INT>>", "`p.tags`"),
    ],
)
def test_a_column_that_does_not_fit_is_named_with_its_file(tmp_path, format, column, complaint):
    path = store({"word": ["a"], "n": [300], "p": pa.array([{"x": 1, "tags": []}], POINT)}, tmp_path / "a", format)
    message = failure(table("t", column, file_options(path, format)) + "TABLE t")
    assert complaint in message and str(path) in message


@both_formats
def test_a_row_group_that_the_filter_rules_out_is_not_read(tmp_path, format):
    """The groups from 2000 on fail when they are read, because their `trap` is too large for its column."""
    numbers = range(4000)
    content = {
        "n": pa.array(numbers, pa.int32()),
        "word": [f"w{n:04}" for n in numbers],
        "maybe": [None if n < 1000 else n for n in numbers],
        "trap": [0 if n < 2000 else 1000 for n in numbers],
    }
    path = store(content, tmp_path / "n=7/a", format, 1000)
    files = table("t", "n INT, word STRING, maybe BIGINT, trap TINYINT", file_options(path, format))
    for condition, expected in [
        ("n < 2000", range(2000)),
        ("1999 >= n AND n > 998", range(999, 2000)),
        ("n = 1000 OR word = 'w0999'", [999, 1000]),
        ("n IN (0, 5, 1999, 1998, 9000)", [0, 5, 1998, 1999]),
        ("n BETWEEN 1.5 AND 3.5 AND MOD(n, 2) = 0", [2]),
        ("maybe IS NULL", range(1000)),
    ]:
        assert rows(files + f"SELECT n + trap FROM t WHERE {condition}") == [(n,) for n in expected], condition
    for condition in ["n <= 2000", "n < 5 OR MOD(n, 2) = 0", "CAST(n AS TINYINT) = 1", "NOT n < 2000"]:
        assert "`trap`" in failure(files + f"SELECT n + trap FROM t WHERE {condition}"), condition


@both_formats
def test_strings_whose_statistics_mislead_are_found(tmp_path, format):
    store({"s": ["a\0m", "a\0a"]}, tmp_path / "a", format)
    store({"s": [b"\xff"]}, tmp_path / "b", format)
    files = table("t", "s STRING", file_options(tmp_path, format))
    assert rows(files + r"SELECT s FROM t WHERE s = U&'a\0000a'") == [("a\0a",)]
    assert rows(files + r"SELECT s FROM t WHERE s = U&'\FFFD'") == [("\ufffd",)]


@both_formats
def test_what_pandas_makes_of_nulls_and_of_no_rows_is_read(tmp_path, format):
    store({"n": [1.0, None], "x": [1.5, 2.0]}, tmp_path / "a", format)
    store({"x": pa.array([], pa.string())}, tmp_path / "b", format)
    store({}, tmp_path / "c", format)
    assert rows(table("t", "n INT, x FLOAT", file_options(tmp_path, format)) + "TABLE t") == [(1, 1.5), (None, 2)]
    assert "the stored value 1.5" in failure(table("t", "x INT", file_options(tmp_path, format)) + "TABLE t")


@both_formats
@pytest.mark.parametrize(
    "count, values",
    [
        (3000, ["REPEAT(MD5(CAST(n AS STRING)), 300)"]),
        (400, ["REPEAT(MD5(CAST(n AS STRING)), IF(n > 100, 3000, 0))"]),
        (100_000, [f"n * {factor}" for factor in range(20)]),
        (10, [f"n * {factor}" for factor in range(300)]),
    ],
    ids=["long", "growing", "many", "wide"],
)
def test_what_is_written_under_a_small_budget_is_read_under_it(tmp_path, format, count, values):
    names = [f"c{number}" for number in range(len(values))]
    columns = ", ".join(f"{name} {'STRING' if len(names) == 1 else 'BIGINT'}" for name in names)
    script = numbers_up_to(count) + table("t", columns, file_options(tmp_path, format))
    script += f"INSERT INTO t SELECT {', '.join(values)} FROM s;"
    succeed(script, "-Dmillrace.memory.budget=64m", "-Dparallelism.default=1")
    query = f"SELECT COUNT(*), SUM(CAST(HASH_CODE(CONCAT({', '.join(f'CAST({name} AS STRING)' for name in names)})) AS BIGINT))"
    read = result_within(64, BATCH + table("t", columns, file_options(tmp_path, format)) + f"{query} FROM t")
    given = f"(SELECT {', '.join(values)} FROM s) AS v ({', '.join(names)})"
    assert [tuple(read)] == rows(BATCH + numbers_up_to(count) + f"{query} FROM {given}")


@both_formats
def test_a_file_rolls_at_its_size(tmp_path, format):
    sink = table("t", "s STRING", file_options(tmp_path, format), {"sink.rolling-policy.file-size": "200 kb"})
    succeed(numbers_up_to(100_000) + sink + "INSERT INTO t SELECT MD5(CAST(n AS STRING)) FROM s")
    assert load(tmp_path, format).num_rows == 100_000
    assert max(path.stat().st_size for path in tmp_path.glob("part-*")) < 600_000


@both_formats
def test_the_parts_of_a_file_are_read_once_through_restarts_and_a_rescale(cluster, tmp_path, format):
    count = 400_000
    rng = random.Random(2)
    store({"n": range(count), "noise": [rng.random() for _ in range(count)]}, tmp_path / "in/a", format, 30_000)
    options = {"source.split-size": "500 kb", "source.monitor-interval": "1 s"}
    job = cluster.submit(
        "SET 'execution.checkpointing.interval' = '20 ms'; SET 'parallelism.default' = '3';"
        + table("s", "n BIGINT", file_options(tmp_path / "in", format), options)
        + table("t", "n BIGINT", file_options(tmp_path / "out", format))
        + "INSERT INTO t SELECT n FROM s WHERE SHA512(REPEAT(CAST(n AS STRING), 300)) <> ''"
    )

    def published():
        return load(tmp_path / "out", format)["n"].to_pylist() if any((tmp_path / "out").glob("part-*")) else []

    wait_for("the first file", published)
    cluster.workers[0].kill()
    cluster.add_worker()
    cluster.wait_for_attempt(job, 2)
    assert cluster.command("jobs", "rescale", job, "--parallelism", "2").returncode == 0
    wait_for("every row", lambda: len(published()) >= count)
    cluster.wait_for_checkpoint(job)
    assert sorted(published()) == list(range(count))
    assert len({path.name.split("-")[3] for path in (tmp_path / "out").glob("part-*")}) > 1


@both_formats
def test_a_damaged_file_is_named_and_never_crashes_or_fills_the_memory(tmp_path, format):
    whole = store(
        of_every_type(300), tmp_path / "whole", format, compression={"parquet": "none", "orc": "uncompressed"}[format]
    ).read_bytes()
    path = tmp_path / "damaged"
    script = table("t", ALL_COLUMNS, file_options(path, format)) + "TABLE t"
    absurd_footer = whole[:-8] + b"\xff\xff\xff\x7f" + whole[-4:]
    for content in [b"", whole[:4], whole[: len(whole) // 2], whole[:-1], whole[100:], absurd_footer, b"n\n1\n" * 9]:
        path.write_bytes(content)
        assert str(path) in refusal_within(64, script)
    rng = random.Random(3)
    for _ in range(40):
        damaged = bytearray(whole)
        place = rng.randrange(len(whole) - 5)
        damaged[place : place + 5] = rng.choice([b"\xfe\xff\xff\xff\x07", rng.randbytes(5)])
        path.write_bytes(damaged)
        done = millrace("run", "-Dmillrace.memory.budget=64m", "-Dparallelism.default=1", "-o", "csv", "-e", script)
        assert done.returncode == 0 or (done.returncode == 1 and str(path) in done.stderr), (place, done.stderr)


@both_formats
def test_a_small_file_of_huge_rows_is_read_or_refused_within_the_budget(tmp_path, format):
    repeated = pa.DictionaryArray.from_arrays([0] * 400 + [1] * 400, ["", "x" * 500_000]).dictionary_decode()
    options = {"dictionary_key_size_threshold": 1} if format == "orc" else {}
    files = table("t", "s STRING", file_options(store({"s": repeated}, tmp_path / "a", format, **options), format))
    assert result_within(64, files + "SELECT SUM(CHAR_LENGTH(s)) FROM t") == [200_000_000]
    endless = pa.ListArray.from_arrays([0, 20_000_000], pa.repeat(pa.scalar(0, pa.int8()), 20_000_000))
    files = table("t", "l ARRAY<BIGINT>", file_options(store({"l": endless}, tmp_path / "b", format), format))
    assert "more than" in refusal_within(64, files + "SELECT CARDINALITY(l) FROM t")


@pytest.mark.parametrize("format", ["parquet", "orc", "json"])
def test_a_sink_with_a_thousand_open_partitions_keeps_the_budget(tmp_path, format):
    sink = table("t", "n BIGINT, noise STRING, p BIGINT", file_options(tmp_path, format), clause="PARTITIONED BY (p)")
    script = BATCH + numbers_up_to(250_000) + sink
    script += "INSERT INTO t SELECT n, SHA384(CAST(n AS STRING)), MOD(n, 1000) FROM s;"
    script += "SELECT COUNT(*), SUM(n), COUNT(DISTINCT p) FROM t"
    assert result_within(128, script) == [250_000, sum(range(250_001)), 1000]
    assert len(list(tmp_path.glob("*/part-*"))) < 5000


@pytest.mark.parametrize(
    "format, column, value, complaint",
    [
        ("parquet", "MAP<STRING, INT>", "MAP[CAST(NULL AS STRING), 1]", "column `v`: a map has a NULL key"),
        ("parquet", "TIMESTAMP(3)", "TIMESTAMP '2024-03-31 02:30:00'", "does not exist in this machine's time zone"),
        ("orc", "TIMESTAMP(3)", "TIMESTAMP '1969-12-31 23:59:59.5'", "the last second of 1969"),
        ("orc", "INTERVAL DAY", "INTERVAL '1' DAY", "cannot hold column `v`"),
    ],
)
def test_a_value_that_would_come_back_changed_is_refused(tmp_path, monkeypatch, format, column, value, complaint):
    monkeypatch.setenv("TZ", "Europe/Berlin")
    assert complaint in failure(
        table("t", f"v {column}", file_options(tmp_path, format)) + f"INSERT INTO t SELECT {value}"
    )
    assert not list(tmp_path.glob("part-*"))


def test_parquet_keeps_a_local_time_on_a_machine_in_another_zone(tmp_path, monkeypatch):
    files = table("t", "v TIMESTAMP(0)", file_options(tmp_path, "parquet"))
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    succeed(files + "INSERT INTO t SELECT TIMESTAMP '2024-01-01 09:00:00'")
    assert load(tmp_path, "parquet")["v"].to_pylist() == [datetime(2024, 1, 1)]
    monkeypatch.setenv("TZ", "America/Lima")
    assert rows(files + "SELECT HOUR(v) FROM t") == [(9,)]


@both_formats
def test_the_wrong_connector_or_format_is_told_the_right_one(tmp_path, format):
    assert "filesystem" in failure(table("t", "n INT", topic_options("127.0.0.1:1", "t", format)) + "TABLE t")
    path = store({"n": [1]}, tmp_path / "a", format)
    assert f"set 'format' = '{format}'" in failure(table("t", "n INT", file_options(path, "csv")) + "TABLE t")


def test_flink_reads_our_files_and_we_read_its_own(tmp_path, monkeypatch):
    zone = "America/New_York"
    monkeypatch.setenv("TZ", zone)
    columns = """a BOOLEAN, b TINYINT, c BIGINT, d DOUBLE, e DECIMAL(20, 3), f STRING, g DATE, h TIMESTAMP(6),
      i ARRAY<INT>, j MAP<STRING, INT>, k ROW<x INT, y STRING>"""
    first = {"a": True, "b": -1, "c": 2**62, "d": 0.25, "e": -12.345, "f": "Zoë", "g": "2024-02-29"}
    first |= {"h": "2024-07-01 12:00:00.123456", "i": [1, None], "j": {"a": 1}, "k": {"x": 1, "y": None}}
    (tmp_path / "given").write_text("\n".join(map(json.dumps, [first, {}, {"h": "1950-01-01 01:02:03.5", "i": []}])))
    given = table("given", columns, file_options(tmp_path / "given"))
    in_64_bits = {"parquet.write.int64.timestamp": "true"}
    kinds = [("parquet", {}), ("parquet", in_64_bits), ("parquet", {"parquet.utc-timezone": "true"}), ("orc", {})]
    with closing(Flink([*QUICK_START, f"-Duser.timezone={zone}"], extras=["flink-columnar"])) as flink:
        alone = "SET 'parallelism.default' = '1';"
        for number, (format, options) in enumerate(kinds):
            ours, theirs = (
                table("t", columns, file_options(tmp_path / f"{who}{number}", format), options) for who in "ot"
            )
            # Flink fails on a fraction before 1970 in 64 bits, also in its own files.
            query = "SELECT * FROM given" + " WHERE h IS NULL OR YEAR(h) > 1970" * (options == in_64_bits)
            succeed(f"{alone} {given}{ours} INSERT INTO t {query}")
            assert flink.run(f"{alone} {ours} TABLE t") == flink.run(f"{alone} {given} {query}"), (format, options)
            flink.run(f"{alone} {given}{theirs} INSERT INTO t TABLE given")
            assert rows(theirs + "TABLE t") == rows(given + "TABLE given"), (format, options)
        times = table("t", "a TIMESTAMP(3), b TIMESTAMP_LTZ(3)", file_options(tmp_path / "times", "parquet"))
        flink.run(f"{times} INSERT INTO t SELECT TIMESTAMP '0001-01-01 12:00:00', TO_TIMESTAMP_LTZ(1700000000000, 3)")
    assert rows(times + "SELECT CAST(CAST(a AS DATE) AS STRING), CAST(b AS STRING) FROM t") == [
        ("0001-01-01", "2023-11-14 22:13:20.000")
    ]
