"""Avro in both directions, with fastavro as the other side."""

import base64
import io
import json
import random
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import fastavro
import pytest

from devkit import kafka
from devkit.cluster import millrace
from devkit.tables import BOUNDED, changes, failure, file_options, rows, table, topic_options


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def moment(generator, micros):
    return datetime(1900, 1, 1, tzinfo=UTC) + timedelta(microseconds=generator.randrange(2**52) // micros * micros)


def text(generator):
    return "".join(generator.choices('a"\\\n å苔🌿', k=generator.randrange(6)))


# For each column: its SQL type, its Avro type, and how to make a value.
COLUMNS = {
    "b": ("BOOLEAN", "boolean", lambda g: g.random() < 0.5),
    "i": ("INT", "int", lambda g: g.randrange(-(2**31), 2**31)),
    "l": ("BIGINT", "long", lambda g: g.randrange(-(2**63), 2**63) >> g.randrange(64)),
    "f": ("FLOAT", "float", lambda g: g.randrange(-999, 999) / 8),
    "d": ("DOUBLE", "double", lambda g: g.gauss(0, 1e100)),
    "s": ("STRING", "string", text),
    "y": ("BYTES", "bytes", lambda g: g.randbytes(g.randrange(5))),
    "e": ("STRING", {"type": "enum", "name": "e", "symbols": ["A", "B"]}, lambda g: g.choice("AB")),
    "x": ("BYTES", {"type": "fixed", "name": "x", "size": 3}, lambda g: g.randbytes(3)),
    "u": ("STRING", logical("string", "uuid"), lambda g: uuid.UUID(int=g.getrandbits(128))),
    "m": (
        "DECIMAL(28, 4)",
        logical("bytes", "decimal", precision=28, scale=4),
        lambda g: Decimal(g.randrange(-(10**27), 10**27) >> g.randrange(90)).scaleb(-4),
    ),
    "mx": (
        "DECIMAL(9, 2)",
        logical("fixed", "decimal", name="mx", size=20, precision=9, scale=2),
        lambda g: Decimal(g.randrange(-(10**8), 10**8)).scaleb(-2),
    ),
    "dt": ("DATE", logical("int", "date"), lambda g: date(1, 1, 1) + timedelta(g.randrange(3_000_000))),
    "t": ("TIME(3)", logical("int", "time-millis"), lambda g: moment(g, 1000).time()),
    "tu": ("TIME(3)", logical("long", "time-micros"), lambda g: moment(g, 1000).time()),
    "ts": ("TIMESTAMP_LTZ(3)", logical("long", "timestamp-millis"), lambda g: moment(g, 1000)),
    "tl": ("TIMESTAMP(6)", logical("long", "local-timestamp-micros"), lambda g: moment(g, 1).replace(tzinfo=None)),
    "a": ("ARRAY<INT>", {"type": "array", "items": ["int", "null"]}, lambda g: g.choices([1, None], k=g.randrange(4))),
    "p": ("MAP<STRING, STRING>", {"type": "map", "values": "string"}, lambda g: {text(g): text(g) for _ in range(2)}),
    "r": ("ROW<n INT, s STRING>", record("r", n="int", s=["null", "string"]), lambda g: {"n": 1, "s": text(g)}),
}
WITHOUT_LOGICAL_TYPES = ["b", "i", "l", "d", "s", "y", "e", "x", "a", "p", "r"]
DDL = ", ".join(f"`{name}` {column[0]}" for name, column in COLUMNS.items())
SCHEMA = record("all", **{name: [column[1], "null"] for name, column in COLUMNS.items()})


def make_records(count):
    generator = random.Random(count)
    return [
        {name: None if generator.random() < 0.1 else column[2](generator) for name, column in COLUMNS.items()}
        for _ in range(count)
    ]


def write(path, schema, records, **options):
    with path.open("wb") as file:
        fastavro.writer(file, schema, records, **options)
    return path


def read_folder(folder):
    return [each for path in sorted(folder.iterdir()) for each in fastavro.reader(io.BytesIO(path.read_bytes()))]


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "bzip2", "xz", "zstandard"])
def test_every_type_survives_a_copy_between_container_files(tmp_path, codec):
    records = make_records(1500)
    given = write(tmp_path / "given.avro", SCHEMA, records, codec=codec, sync_interval=5000)
    written = {"avro.schema": json.dumps(SCHEMA), "avro.codec": codec}
    ddl = table("given", DDL, file_options(given, "avro")) + table(
        "t", DDL, file_options(tmp_path / "t", "avro"), written
    )
    changes(ddl + "INSERT INTO t SELECT * FROM given;")
    assert read_folder(tmp_path / "t") == records


def test_values_mean_what_they_mean_to_fastavro(tmp_path):
    values = {
        "y": b"\0\xff",
        "m": Decimal("-12.5000"),
        "mx": Decimal("-0.01"),
        "dt": date(1969, 12, 31),
        "tu": time(8, 15, 0, 250_000),
        "ts": datetime(1969, 12, 31, 23, 59, 59, 999_000, UTC),
        "tl": datetime(2024, 2, 29, 1, 2, 3, 4),
    }
    given = write(tmp_path / "given.avro", SCHEMA, [dict.fromkeys(COLUMNS) | values])
    query = "SELECT y, CAST(m AS STRING), CAST(mx AS STRING), dt, tu, ts, tl FROM t;"
    assert rows(table("t", DDL, file_options(given, "avro")) + query) == [
        (
            base64.b64encode(b"\0\xff").decode(),
            "-12.5000",
            "-0.01",
            "1969-12-31",
            "08:15:00.250",
            "1969-12-31 23:59:59.999",
            "2024-02-29 01:02:03.000004",
        )
    ]


@pytest.mark.parametrize("encoding", ["binary", "json"])
def test_messages_are_those_of_fastavro(brokers, encoding):
    kept = [name for name in COLUMNS if encoding == "binary" or name in WITHOUT_LOGICAL_TYPES]
    schema = record("all", **{name: [COLUMNS[name][1], "null"] for name in kept})
    records = [{name: each[name] for name in kept} for each in make_records(200)]

    def encode(each):
        out = io.BytesIO() if encoding == "binary" else io.StringIO()
        fastavro.schemaless_writer(out, schema, each) if encoding == "binary" else fastavro.json_writer(
            out, schema, [each]
        )
        return out.getvalue()

    source, sink = kafka.create_topic(brokers, 1), kafka.create_topic(brokers, 1)
    kafka.produce(brokers, source, ({"value": encode(each)} for each in records))
    options = BOUNDED | {"avro.schema": json.dumps(schema), "avro.encoding": encoding}
    columns = ", ".join(f"`{name}` {COLUMNS[name][0]}" for name in kept)
    ddl = "".join(
        table(n, columns, topic_options(brokers, t, "avro"), options) for n, t in [("a", source), ("b", sink)]
    )
    changes(ddl + "INSERT INTO b SELECT * FROM a;")
    parse = bytes if encoding == "binary" else json.loads
    assert [parse(message.value()) for message in kafka.read_all(brokers, sink)] == [parse(encode(r)) for r in records]


def test_an_old_file_is_resolved_against_a_newer_schema(tmp_path):
    def colours(*symbols, **more):
        return {"type": "enum", "name": "colour", "symbols": symbols, **more}

    tree = record("tree", left=["null", "tree"])
    old = record("r", gone=tree, n="int", f="float", old_name="bytes", c=colours("RED", "MAUVE"), u=["long", "null"])
    new = record("r", u=["null", "double"], c=colours("OTHER", "RED", default="OTHER"), n="long", f="double")
    new["fields"] += [
        {"name": "new_name", "type": "string", "aliases": ["old_name"]},
        {"name": "added", "type": {"type": "array", "items": "int"}, "default": [1, 2]},
    ]
    records = [
        {"gone": {"left": {"left": None}}, "n": -3, "f": 1.5, "old_name": b"ok", "c": colour, "u": number}
        for colour, number in [("RED", 4), ("MAUVE", None)]
    ]
    given = write(tmp_path / "given.avro", old, records)
    columns = "u DOUBLE, c STRING, n BIGINT, f DOUBLE, new_name STRING, added ARRAY<INT>"
    ddl = table("t", columns, file_options(given, "avro"), {"avro.schema": json.dumps(new)})
    expected = fastavro.reader(io.BytesIO(given.read_bytes()), new)
    assert changes(ddl + "SELECT * FROM t;") == [{"op": "+I", **each} for each in expected]
    assert "`f` of type INT is incompatible with float" in failure(
        table("t", "f INT", file_options(given, "avro")) + "SELECT * FROM t;"
    )


def test_a_damaged_file_gives_an_error_or_rows_and_never_a_crash(tmp_path):
    whole = write(tmp_path / "whole.avro", SCHEMA, make_records(20)).read_bytes()
    generator, damaged = random.Random(1), tmp_path / "damaged.avro"
    for _ in range(40):
        at = generator.randrange(len(whole))
        damage = generator.choice([b"\xfe\xff\xff\xff\xff\xff\xff\xff\x7f", b"\x01", generator.randbytes(2)])
        damaged.write_bytes(whole[:at] + generator.choice([b"", damage + whole[at + len(damage) :]]))
        done = millrace("run", "-e", table("t", DDL, file_options(damaged, "avro")) + "SELECT * FROM t;")
        assert done.returncode == 0 or (done.returncode == 1 and str(damaged) in done.stderr), done.stderr
