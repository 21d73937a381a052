"""What is particular to mysql-cdc."""

import json
import time

import pytest

from devkit.mysql import series
from devkit.processes import wait_for
from devkit.tables import failure, table

KEYED = "id INT PRIMARY KEY NOT ENFORCED"
DOCUMENT = {"a": [1, -2.5, None, True, 'é\n"', {"": []}], "big": 2**63, "long": "x" * 70_000, "tiny": 1e-300}
# Each type with the SQL type that it is read as, a value, and what that is as a string.
TYPES = {
    "boolean": ("BOOLEAN", "TRUE", "TRUE"),
    "tinyint": ("TINYINT", "-128", "-128"),
    "tinyint unsigned": ("SMALLINT", "255", "255"),
    "smallint": ("SMALLINT", "-32768", "-32768"),
    "mediumint": ("INT", "-8388608", "-8388608"),
    "mediumint unsigned": ("INT", "16777215", "16777215"),
    "int unsigned": ("BIGINT", "4294967295", "4294967295"),
    "int(5) zerofill": ("STRING", "42", "42"),
    "bigint": ("BIGINT", "-9223372036854775808", "-9223372036854775808"),
    "bigint unsigned": ("DECIMAL(20, 0)", "18446744073709551615", "18446744073709551615"),
    "float": ("FLOAT", "1.2345678", "1.2345678"),
    "double": ("DOUBLE", "-1e-300", "-1.0E-300"),
    "decimal(30, 11)": ("DECIMAL(30, 11)", "-1000000000.00000000001", "-1000000000.00000000001"),
    "decimal(65, 0)": ("STRING", "9" * 65, "9" * 65),
    "decimal(3, 3)": ("STRING", "-0.05", "-0.050"),
    "bit(1)": ("BOOLEAN", "1", "TRUE"),
    "bit(12)": ("BYTES", "x'0ABC'", "0ABC"),
    "year": ("INT", "2155", "2155"),
    "date": ("DATE", "'1000-01-01'", "1000-01-01"),
    "time(3)": ("TIME(3)", "'23:59:59.125'", "23:59:59.125"),
    "time(6)": ("STRING", "'-838:59:58.000001'", "-838:59:58.000001"),
    "time(1)": ("STRING", "'-00:00:00.5'", "-00:00:00.5"),
    "datetime": ("TIMESTAMP(0)", "'9999-12-31 23:59:59'", "9999-12-31 23:59:59"),
    "datetime(6)": ("TIMESTAMP(6)", "'1969-12-31 23:59:59.000001'", "1969-12-31 23:59:59.000001"),
    "timestamp(3)": ("TIMESTAMP_LTZ(3)", "'2038-01-19 03:14:07.5'", "2038-01-19 03:14:07.500"),
    "char(100)": ("STRING", "'苔 '", "苔"),
    "varchar(9) charset latin1": ("STRING", "'é€'", "é€"),
    "varchar(9) charset utf16": ("STRING", "'🦆'", "🦆"),
    "varchar(9) charset gbk": ("STRING", "'苔'", "苔"),
    "varchar(300)": ("STRING", "'a\\\\''\\0'", "a\\'\0"),
    "longtext": ("STRING", "'🦆'", "🦆"),
    "binary(3)": ("BYTES", "x'FF'", "FF0000"),
    "varbinary(3)": ("BYTES", "x'00'", "00"),
    "tinyblob": ("BYTES", "x'5C'", "5C"),
    "enum('a', 'it''s')": ("STRING", "'it''s'", "it's"),
    "set('a', 'b', 'c')": ("ARRAY<STRING>", "'c,a'", "[a, c]"),
    "json": ("STRING", "JSON_ARRAY(1.50, DATE '2024-01-01', 1e0)", '[1.50, "2024-01-01", 1.0]'),
    "point": ("BYTES", "POINT(0, 0)", "000000000101000000" + "00" * 16),
}


@pytest.mark.parametrize("session", ["binlog_transaction_compression = OFF", "binlog_transaction_compression = ON"])
def test_every_type_is_the_same_from_the_snapshot_and_from_the_log(mysql, name, follow, session):
    mysql.query(
        f"CREATE TABLE {name} (id int PRIMARY KEY, {', '.join(f'c{i} {each}' for i, each in enumerate(TYPES))})"
    )
    values = ", ".join(value for _, value, _ in TYPES.values())
    texts = [text for _, _, text in TYPES.values()]
    mysql.query(f"INSERT INTO {name} VALUES (1, {values})")
    declared = [each[0] for each in TYPES.values()]
    columns = ", ".join(f"c{i} {each}" for i, each in enumerate(declared))
    shown = ", ".join(
        f"HEX(DECODE(c{i}, 'ISO-8859-1'))" if each == "BYTES" else f"CAST(c{i} AS STRING)"
        for i, each in enumerate(declared)
    )
    texts = [
        bytes.fromhex(text).decode("latin1").encode().hex().upper() if each == "BYTES" else text
        for each, text in zip(declared, texts, strict=True)
    ]
    query = follow(table("t", f"{KEYED}, {columns}", mysql.capture_options(name)) + f"SELECT id, {shown} FROM t")
    query.wait_for([(1, *texts)])
    mysql.query(
        f"SET {session}; INSERT INTO {name} VALUES (2, {values}); INSERT INTO {name} (id) VALUES (3); DELETE FROM {name} WHERE id = 1"
    )
    query.wait_for([(2, *texts), (3, *[None] * len(TYPES))])


def test_json_from_the_log_is_what_the_server_prints(mysql, name, follow):
    mysql.query(
        f"CREATE TABLE {name} (id int PRIMARY KEY, body json, later int); INSERT INTO {name} VALUES (0, 'null', 0)"
    )
    query = follow(table("t", f"{KEYED}, body STRING, later INT", mysql.capture_options(name)) + "TABLE t")
    query.wait_for([(0, "null", 0)])
    documents = [DOCUMENT, *DOCUMENT["a"], {}, 1e21, 123456789012345.6, -0.0, 1e15, 1.5e-7, -(2**63), 65535, "\x01"]
    for id, document in enumerate(documents, 1):
        mysql.query(
            f"INSERT INTO {name} VALUES ({id}, CONVERT(x'{json.dumps(document).encode().hex()}' USING utf8mb4), 7)"
        )
    mysql.query(f"UPDATE {name} SET body = JSON_SET(body, '$.long', 'y') WHERE id = 1")
    query.wait_for(mysql.query(f"TABLE {name}"))


def test_a_large_compressed_transaction_is_read_whole(mysql, name, follow):
    mysql.query(f"CREATE TABLE {name} (id int PRIMARY KEY, body text); INSERT INTO {name} VALUES (0, '')")
    query = follow(
        table("t", f"{KEYED}, body STRING", mysql.capture_options(name)) + "SELECT SUM(CHAR_LENGTH(body)) FROM t"
    )
    query.wait_for([(0,)])
    mysql.query(
        f"SET binlog_transaction_compression = ON; INSERT INTO {name} SELECT n, REPEAT('x', 999) FROM {series(3000)}"
    )
    query.wait_for([(3000 * 999,)])


def test_columns_are_found_by_name_after_the_table_is_altered(mysql, name, follow):
    mysql.query(
        f"CREATE TABLE {name} (id int PRIMARY KEY, a int, kind enum('x')); INSERT INTO {name} VALUES (0, 0, 'x')"
    )
    query = follow(table("t", f"{KEYED}, kind STRING", mysql.capture_options(name)) + "TABLE t")
    query.wait_for([(0, "x")])
    changes = [
        "ADD COLUMN `first, of all` varchar(9) DEFAULT 'a, b)' COMMENT 'DROP kind' FIRST",
        "/* a comment */ DROP a, ADD (b int, c decimal(9, 2)), ADD INDEX (b)",
        "MODIFY kind enum('y', 'x') AFTER c",
        "CHANGE b d bigint unsigned AFTER id, RENAME COLUMN c TO e",
        "CONVERT TO CHARACTER SET latin1",
    ]
    for id, change in enumerate(changes, 1):
        mysql.query(f"ALTER TABLE shop.{name} {change}; INSERT INTO {name} (id, kind) VALUES ({id}, 'x')")
    query.wait_for([(id, "x") for id in range(len(changes) + 1)])


def test_a_job_starts_at_a_place_or_a_time_and_stops_if_that_is_purged(mysql, name, follow):
    mysql.query(f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (1)")
    ((file, offset, _, _, gtids),) = mysql.query("SHOW BINARY LOG STATUS")
    millis = int(time.time() * 1000) + 1
    wait_for("the next millisecond", lambda: time.time() * 1000 > millis)
    mysql.query(f"INSERT INTO {name} VALUES (2); FLUSH BINARY LOGS; INSERT INTO {name} VALUES (3)")
    specific = {"scan.startup.mode": "specific-offset"}
    starts = [
        specific | {"scan.startup.specific-offset.file": file, "scan.startup.specific-offset.pos": offset},
        specific | {"scan.startup.specific-offset.gtid-set": gtids},
        {"scan.startup.mode": "timestamp", "scan.startup.timestamp-millis": millis},
    ]
    scripts = [table("t", KEYED, mysql.capture_options(name), start) + "TABLE t" for start in starts]
    for script in scripts:
        follow(script).wait_for([(2,), (3,)])
    follow(
        table("t", KEYED, mysql.capture_options(name), {"scan.startup.mode": "earliest-offset"}) + "TABLE t"
    ).wait_for([(1,), (2,), (3,)])
    mysql.query(f"PURGE BINARY LOGS TO '{mysql.query('SHOW BINARY LOG STATUS')[0][0]}'")
    for script in scripts[:2]:
        assert "the binlog that the job needs is gone" in failure(script)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("XA START 'x'; INSERT INTO {} VALUES (2); XA END 'x'; XA PREPARE 'x'; XA ROLLBACK 'x'", "an XA transaction"),
        ("SET binlog_format = STATEMENT; DELETE FROM {}", "statement"),
        ("RENAME TABLE {0} TO {0}_old", "renamed"),
    ],
)
def test_a_change_that_the_log_does_not_show_stops_the_job(mysql, name, follow, change, complaint):
    mysql.query(f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (1)")
    query = follow(table("t", KEYED, mysql.capture_options(name)) + "TABLE t")
    query.wait_for([(1,)])
    mysql.query(change.format(name))
    assert complaint in query.failure()


def test_each_missing_right_or_setting_comes_with_the_statement_that_mends_it(mysql, name, follow):
    user = name[:20]
    mysql.query(
        f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (1);"
        f"CREATE USER {user} IDENTIFIED BY 'word'; SET GLOBAL binlog_row_image = MINIMAL"
    )
    script = table("t", KEYED, mysql.capture_options(name), {"username": user, "password": "word"}) + "TABLE t"
    for expected in ["binlog_row_image", "GRANT REPLICATION", "GRANT SELECT"]:
        statement = failure(script).split("run ", 1)[1].splitlines()[0].split(", and ")[0]
        assert expected in statement
        mysql.query(statement)
    follow(script).wait_for([(1,)])


def test_a_table_whose_rows_change_by_a_cascade_is_refused(mysql, name):
    mysql.query(
        f"CREATE TABLE {name}_parent (id int PRIMARY KEY);"
        f"CREATE TABLE {name} (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES {name}_parent (id) ON DELETE CASCADE)"
    )
    assert "scan.ignore-cascades" in failure(table("t", KEYED, mysql.capture_options(name)) + "TABLE t")


def test_a_statement_is_read_as_its_session_meant_it(mysql, name, follow):
    mysql.query(f"CREATE TABLE {name} (id int PRIMARY KEY, kind enum('x')); INSERT INTO {name} VALUES (0, 'x')")
    query = follow(table("t", f"{KEYED}, kind STRING", mysql.capture_options(name)) + "TABLE t")
    query.wait_for([(0, "x")])
    mysql.query(f"SET NAMES latin1; ALTER TABLE {name} MODIFY kind enum('x', 'ü')")  # Whose two bytes are two letters.
    mysql.query(f"SET sql_mode = 'NO_BACKSLASH_ESCAPES'; ALTER TABLE {name} ADD w varchar(9) DEFAULT 'c:\\' FIRST")
    mysql.query(f"INSERT INTO {name} (id, kind) VALUES (1, 2)")
    query.wait_for([(0, "x"), (1, "Ã¼")])


def test_a_start_before_a_column_was_moved_stops_the_job(mysql, name):
    mysql.query(f"CREATE TABLE {name} (id int PRIMARY KEY, a int, b int)")
    gtids = mysql.query("SHOW BINARY LOG STATUS")[0][4]
    mysql.query(f"INSERT INTO {name} VALUES (1, 10, 20); ALTER TABLE {name} MODIFY b int AFTER id")
    start = {"scan.startup.mode": "specific-offset", "scan.startup.specific-offset.gtid-set": gtids}
    assert "may have been misread" in failure(
        table("t", f"{KEYED}, a INT", mysql.capture_options(name), start) + "TABLE t"
    )


def test_a_table_may_be_altered_through_a_copy_that_its_pattern_matches(mysql, name, follow):
    mysql.query(f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (1)")
    query = follow(table("t", KEYED, mysql.capture_options(f".*{name}.*")) + "TABLE t")
    query.wait_for([(1,)])
    copy = f"_{name}_gho"
    mysql.query(
        f"CREATE TABLE {copy} LIKE {name}; ALTER TABLE {copy} ADD n int FIRST; INSERT INTO {copy} SELECT 0, id FROM {name};"
        f"RENAME TABLE {name} TO _{name}_del, {copy} TO {name}; DROP TABLE _{name}_del; INSERT INTO {name} VALUES (0, 2)"
    )
    query.wait_for([(1,), (2,)])
