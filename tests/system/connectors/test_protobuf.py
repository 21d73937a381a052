"""The protobuf format, with protoc as the other side."""

import subprocess

import pytest

from devkit import kafka
from devkit.programs import program
from devkit.tables import BOUNDED, changes, failure, rows, table, topic_options

SOURCE = """
syntax = "proto3";
package shop;
import "google/protobuf/timestamp.proto";
option java_package = "com.example";
message Order {
  enum State { NEW = 0; PAID = 1; }
  message Line { string item = 1; uint32 pieces = 2; }
  sint64 id = 1;
  optional string note = 2;
  State state = 3;
  repeated Line lines = 4;
  map<string, double> fees = 5;
  bytes token = 6;
  google.protobuf.Timestamp placed = 7;
  bool gift = 8;
}
"""
COLUMNS = """id BIGINT, note STRING, state STRING, lines ARRAY<ROW<item STRING, pieces INT>>, fees MAP<STRING, DOUBLE>,
    token BYTES, placed TIMESTAMP_LTZ(3), gift BOOLEAN"""
FULL = """id: -7 note: "" state: PAID lines { item: "å" pieces: 2 } lines {} fees { key: "post" value: 1.5 }
    token: "\\000" placed { seconds: 60 nanos: 5000000 } gift: true"""


class Orders:
    def __init__(self, brokers, folder):
        self.brokers, self.folder = brokers, folder
        (folder / "shop.proto").write_text(SOURCE)
        self.protoc("--include_imports", "--descriptor_set_out=shop.desc")
        self.messages = [self.protoc("--encode=shop.Order", text=text) for text in (FULL, "")]
        self.topic = kafka.create_topic(brokers, 1)
        kafka.produce(brokers, self.topic, ({"value": message} for message in self.messages))

    def protoc(self, *arguments, text=""):
        command = [program("libraries", "protoc"), *arguments, "shop.proto"]
        return subprocess.run(command, cwd=self.folder, input=text.encode(), capture_output=True, check=True).stdout

    def ddl(self, name="t", columns=COLUMNS, topic=None, file="shop.proto", **more):
        options = {"message-class-name": "com.example.Shop$Order", "schema-file": self.folder / file} | more
        prefixed = {f"protobuf.{key}": value for key, value in options.items()}
        return table(name, columns, topic_options(self.brokers, topic or self.topic, "protobuf"), BOUNDED, prefixed)


@pytest.fixture
def orders(brokers, tmp_path):
    return Orders(brokers, tmp_path)


@pytest.mark.parametrize("file", ["shop.proto", "shop.desc"])
def test_messages_are_read_and_written_again_byte_for_byte(orders, file):
    lines = [{"item": "å", "pieces": 2}, {"item": "", "pieces": 0}]
    assert rows(orders.ddl(file=file) + "SELECT * FROM t;") == [
        (-7, "", "PAID", lines, {"post": 1.5}, "AA==", "1970-01-01 00:01:00.005", True),
        (0, None, "NEW", None, None, "", None, False),
    ]
    sink = kafka.create_topic(orders.brokers, 1)
    changes(orders.ddl(file=file) + orders.ddl("u", topic=sink, file=file) + "INSERT INTO u SELECT * FROM t;")
    assert [message.value() for message in kafka.read_all(orders.brokers, sink)] == orders.messages


def test_defaults_bad_records_and_columns_that_do_not_fit(orders):
    kafka.produce(orders.brokers, orders.topic, [{"value": b"\x12\x7f"}])
    assert "offset 2: the record is not a protobuf message shop.Order" in failure(orders.ddl() + "SELECT * FROM t;")
    lenient = orders.ddl(**{"read-default-values": "true", "ignore-parse-errors": "true"})
    assert rows(lenient + "SELECT note, CARDINALITY(lines) FROM t;") == [("", 2), ("", 0)]
    assert "incompatible with the protobuf field shop.Order.id" in failure(
        orders.ddl(columns="id INT") + "SELECT * FROM t;"
    )
    assert "did you mean 'gift'" in failure(orders.ddl(columns="gifts BOOLEAN") + "SELECT * FROM t;")
