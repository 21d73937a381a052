"""Samples of what real databases send from their logs: messages, each after its length in two bytes."""

from collections.abc import Iterable
from contextlib import closing

from devkit.mysql import GTIDS, Mysql
from devkit.postgres import Postgres

# The table has the columns that tests/fuzz/logs.cc reads.
CHANGES = [
    "INSERT INTO t VALUES (1, 'é', -1.5, '2024-05-06 10:00:00.123', '{\"a\": [1, 2.5, \"x\", null]}', 1.5), "
    "(2, NULL, 0, NULL, NULL, 0)",
    "UPDATE t SET id = id + 2, name = 'b'",
    "DELETE FROM t WHERE id = 3",
    "ALTER TABLE t ADD COLUMN added int",
    "TRUNCATE TABLE t",
]
COLUMNS = "id int PRIMARY KEY, name varchar(9), price decimal(10, 2), seen timestamp(3), body json, ratio float"


def framed(messages: Iterable[bytes]) -> bytes:
    return b"".join(len(message).to_bytes(2, "little") + message for message in messages)


def pgoutput_samples() -> list[bytes]:
    samples = []
    with closing(Postgres(wal_level="logical", fsync="off")) as postgres:
        postgres.query(
            "CREATE PUBLICATION p FOR ALL TABLES; SELECT pg_create_logical_replication_slot('s', 'pgoutput')"
        )
        for identity in ["DEFAULT", "FULL"]:
            postgres.query(
                f"DROP TABLE IF EXISTS t; CREATE TABLE t ({COLUMNS}); ALTER TABLE t REPLICA IDENTITY {identity}"
            )
            postgres.query(";".join(CHANGES))
            slot = "pg_logical_slot_get_binary_changes('s', NULL, NULL, 'proto_version', '1', 'publication_names', 'p')"
            rows = postgres.query(f"SELECT encode(data, 'hex') FROM {slot}")
            samples.append(framed(b"w" + bytes(24) + bytes.fromhex(data) for (data,) in rows))
    return samples


def binlog_samples() -> list[bytes]:
    """They have no checksums, which would hide nearly every change of a byte."""
    samples = []
    with closing(Mysql(**GTIDS, binlog_checksum="NONE")) as mysql:
        others = "kind enum('a', 'b') DEFAULT 'b', clock time(2) DEFAULT '-1:2:3', bits bit(9) DEFAULT 5"
        for setting in [
            "binlog_row_metadata = MINIMAL",
            "binlog_row_metadata = FULL",
            "binlog_transaction_compression = ON",
        ]:
            mysql.query(f"DROP TABLE IF EXISTS t; SET GLOBAL {setting}; FLUSH BINARY LOGS")
            changes = ";".join(CHANGES).replace("INTO t", "INTO t (id, name, price, seen, body, ratio)")
            mysql.query(f"CREATE TABLE t ({COLUMNS}, {others}); {changes}")
            file = mysql.query("SHOW BINARY LOG STATUS")[0][0]
            rest = (mysql.folder / "data" / file).read_bytes()[4:]
            events = []
            while rest:
                size = int.from_bytes(rest[9:13], "little")
                events.append(rest[:size])
                rest = rest[size:]
            samples.append(framed(events))
    return samples
