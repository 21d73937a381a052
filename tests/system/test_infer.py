"""`millrace infer`: each table that it prints is run, and must give the input's values."""

import gzip
import json
import re

import fastavro
import pytest

from devkit import kafka
from devkit.cluster import millrace


def infer(*arguments):
    done = millrace("infer", "--name", "t", *arguments)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def columns_of(ddl):
    return re.findall(r"^  (.*?),?(?:  --.*)?$", ddl.split("\n)")[0], re.M)


def rows_of(ddl, columns="*"):
    done = millrace("run", "-Dtable.local-time-zone=UTC", "-o", "csv", "-e", f"{ddl} SELECT {columns} FROM t")
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[1:]


@pytest.fixture
def file(tmp_path):
    def write(content, name="data"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_json_gives_nested_types_that_hold_every_record(file):
    first = {"id": 1, "user": {"name": "Ada"}, "tags": [], "mixed": 1, "big": 10**20, "none": None, "x`y": 1}
    second = {"id": 2.5, "user": {"born": "1815-12-10"}, "tags": [{"on": True}], "mixed": {"a": 1}, "zip": "007"}
    ddl = infer(file(lines(first, second | {"counts": {f"k{n}": n for n in range(300)}})))
    assert columns_of(ddl) == [
        "id DOUBLE",
        "`user` ROW<name STRING, born DATE>",
        "tags ARRAY<ROW<`on` BOOLEAN>>",
        "mixed STRING",
        "big DECIMAL(38, 0)",
        "`none` STRING",
        "`x``y` BIGINT",
        "zip STRING",
        "counts MAP<STRING, BIGINT>",
    ]
    assert rows_of(ddl, "big, `user`.born, zip, counts['k299']") == [f"+I,{10**20},,,", "+I,,1815-12-10,007,299"]


@pytest.mark.parametrize(
    "times, watermark, first",
    [
        (["2026-03-02T09:15:30Z", "2026-03-02T10:15:00+01:00"], "ts AS ts - INTERVAL '60' SECOND", "09:15:30.000"),
        (["2026-03-02 09:15:30.123456"], "event_time AS event_time - INTERVAL '5' SECOND", "09:15:30.123"),
        ([1772442930, 1772442330], "event_time AS event_time - INTERVAL '20' MINUTE", "09:15:30.000"),
        ([1772442930123456], "event_time AS event_time - INTERVAL '5' SECOND", "09:15:30.123"),
        (["2026-03-02 09:15:30", None], None, None),
        (["2026-03-02 09:15:30", "1990-01-01 00:00:00"], None, None),
    ],
)
def test_a_watermark_is_suggested_for_a_time_that_is_always_there_and_nearly_in_order(file, times, watermark, first):
    ddl = infer(file(lines(*({"id": 1772442930, "ts": time} for time in times))))
    assert re.findall("WATERMARK FOR (.*)", ddl) == ([watermark] if watermark else [])
    if watermark:
        assert rows_of(ddl, watermark.split()[0])[0] == f"+I,2026-03-02 {first}"


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
@pytest.mark.parametrize("header", [True, False])
def test_csv_gives_its_delimiter_its_header_and_its_nulls(file, delimiter, header):
    table = [["id", "unit price", "code", "note"], ["1", "3.20", "007", '"a,b;c|\nd"'], ["\\N", "1.05", "8", "e"]]
    ddl = infer(file("\ufeff" + "\r\n".join(delimiter.join(row) for row in table[not header :])))
    names = ["id", "`unit price`", "code", "note"] if header else [f"column_{n}" for n in range(1, 5)]
    assert columns_of(ddl) == [
        f"{name} {kind}" for name, kind in zip(names, ["BIGINT", "DECIMAL(18, 2)", "STRING", "STRING"], strict=True)
    ]
    assert rows_of(ddl) == ['+I,1,3.20,007,"a,b;c|', 'd"', "+I,,1.05,8,e"]


@pytest.mark.parametrize("content", ["n, word\n1, mill\n", "n,word,\n1,mill,\n"])
def test_padding_and_a_last_delimiter_are_not_data(file, content):
    assert rows_of(infer(file(content))) == ["+I,1,mill"]


def test_what_is_ambiguous_is_said(file):
    words = file("name,city\nAda,London\n")
    assert "only guessed" in infer(words) and len(rows_of(infer(words, "--no-header"))) == 2
    ddl = infer(file("n;amount;day\n1;1.234,50;01/02/2026\n"))
    assert "REPLACE" in ddl and "TO_DATE" in ddl and rows_of(ddl) == ['+I,1,"1.234,50",01/02/2026']
    late = millrace("infer", "--sample", "2", file("n\n1\n2\n3\nfour\n"))
    assert late.returncode == 0 and "'four'" in late.stderr


@pytest.mark.parametrize(
    "content, complaint",
    [
        ("", "is empty"),
        ("Sales\na,b\n1,2\n3,4\n", "line 1 has 1 fields"),
        ("Sales,\na,b\n1,2\n3,4\n", "begin on line 3"),
        ("a,b\nkg,m\n1,2\n3,4\n", "line 2 is neither"),
        ('[\n  {\n    "a": 1\n  }\n]\n', "jq -c"),
        (b"\x89PNG\0\1\2", "neither text"),
        (b"PAR1\0\1\2", "is not Parquet"),
    ],
)
def test_a_file_that_no_table_can_read_is_refused_with_the_cause(file, content, complaint):
    done = millrace("infer", file(content))
    assert (done.returncode, done.stdout) == (1, "") and complaint in done.stderr


def test_folders_compressed_files_and_avro_containers(file, tmp_path):
    file(gzip.compress(lines({"n": 1}).encode()), "lake/day=mon/part.json.gz")
    assert rows_of(infer(tmp_path / "lake")) == ["+I,1,mon"]
    schema = {"type": "record", "name": "r", "fields": [{"name": "n", "type": ["null", "int"]}]}
    with (tmp_path / "r.avro").open("wb") as container:
        fastavro.writer(container, schema, [{"n": 7}])
    assert columns_of(ddl := infer(tmp_path / "r.avro")) == ["n INT"] and rows_of(ddl) == ["+I,7"]


EVENT = {"before": {"id": 1}, "after": {"id": 2}, "op": "u"}
SOURCE = {"database": "d", "table": "t", "ts": 1}


@pytest.mark.parametrize(
    "values, expected",
    [
        ([{"id": 1}, None], ["+I,1"]),
        ([EVENT, None], ["-U,1", "+U,2"]),
        ([{"schema": {}, "payload": EVENT}], ["-U,1", "+U,2"]),
        ([SOURCE | {"type": "delete", "data": {"id": 1}}], ["-D,1"]),
        ([SOURCE | {"type": "INSERT", "isDdl": False, "data": [{"id": "1"}]}], ["+I,1"]),
    ],
    ids=["json", "debezium", "debezium with schema", "maxwell", "canal"],
)
def test_a_topic_is_sampled(any_brokers, values, expected):
    topic = kafka.create_topic(any_brokers, 1)
    kafka.produce(
        any_brokers, topic, ({"key": "k", "value": value and json.dumps(value), "partition": 0} for value in values)
    )
    ddl = infer("--topic", topic, "--brokers", any_brokers, "--with", "scan.bounded.mode=latest-offset")
    assert rows_of(ddl, "id") == expected
    assert ("METADATA FROM 'timestamp'" in ddl) == ("'json'" in ddl)


def test_a_password_is_not_printed(any_brokers):
    topic = kafka.create_topic(any_brokers, 1)
    kafka.produce(any_brokers, topic, [{"value": b"\xff\x01"}])
    ddl = infer("--topic", topic, "--brokers", any_brokers, "--with", "properties.sasl.password=hunter2")
    assert "hunter2" not in ddl and "'${secret:properties_sasl_password}'" in ddl and "message BYTES" in ddl


def test_debeziums_schema_gives_the_types_and_its_key_the_primary_key(any_brokers):
    decimal = {"scale": "2", "connect.decimal.precision": "12"}
    fields = [
        {"field": "id", "type": "int32"},
        {"field": "due", "type": "int32", "name": "io.debezium.time.Date"},
        {"field": "made", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
        {"field": "price", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": decimal},
    ]
    row = {"id": 1, "due": 20514, "made": 1772442900123456, "price": "DIU="}
    event = {"schema": {"fields": [{"field": "after", "fields": fields}]}, "payload": {"after": row, "op": "r"}}
    message = {"key": json.dumps({"schema": {}, "payload": {"id": 1}}), "value": json.dumps(event)}
    kafka.produce(any_brokers, topic := kafka.create_topic(any_brokers, 1), [message, message])
    ddl = infer("--topic", topic, "--brokers", any_brokers, "--with", "scan.bounded.mode=latest-offset")
    assert columns_of(ddl) == [
        "id INT",
        "due DATE",
        "made TIMESTAMP(6)",
        "price DECIMAL(12, 2)",
        "PRIMARY KEY (id) NOT ENFORCED",
    ]
    assert rows_of(ddl) == ["+I,1,2026-03-02,2026-03-02 09:15:00.123456,32.05"]
