"""What is particular to postgres-cdc."""

import urllib.request

import pytest

from devkit.cluster import DIRECT
from devkit.processes import wait_for
from devkit.tables import failure, rows, table

KEYED = "id INT PRIMARY KEY NOT ENFORCED"
# Each type with the SQL type that it is read as, a value, and what that is as a string.
TYPES = {
    "boolean": ("BOOLEAN", "true", "TRUE"),
    "smallint": ("SMALLINT", "-32768", "-32768"),
    "bigint": ("BIGINT", "-9223372036854775807", "-9223372036854775807"),
    "real": ("FLOAT", "1.1", "1.1"),
    "float8": ("DOUBLE", "-Infinity", "-Infinity"),
    "numeric(30, 2)": ("DECIMAL(30, 2)", "-100000.5", "-100000.50"),
    "numeric": ("STRING", "NaN", "NaN"),
    "money": ("STRING", "12.5", "$12.50"),
    "char(3)": ("STRING", "a", "a  "),
    "text": ("STRING", "苔\\N\t", "苔\\N\t"),
    "bytea": ("BYTES", "\\x616263", "abc"),
    "date": ("DATE", "0001-01-01", "0001-01-01"),
    "time": ("TIME(3)", "23:59:59.125", "23:59:59.125"),
    "timetz": ("STRING", "01:02:03+04", "01:02:03+04"),
    "timestamp": ("TIMESTAMP(6)", "1969-12-31 23:59:59.000001", "1969-12-31 23:59:59.000001"),
    "timestamptz": ("TIMESTAMP_LTZ(3)", "2024-01-01 09:00:00.5+09", "2024-01-01 00:00:00.500"),
    "interval": ("STRING", "1 day 2 hours", "1 day 02:00:00"),
    "uuid": ("STRING", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    "json": ("STRING", '{"a":1}', '{"a":1}'),
    "jsonb": ("STRING", '{"a":1}', '{"a": 1}'),
    "xml": ("STRING", "<a/>", "<a/>"),
    "inet": ("STRING", "10.0.0.1/8", "10.0.0.1/8"),
    "macaddr": ("STRING", "08002b010203", "08:00:2b:01:02:03"),
    "bit(3)": ("STRING", "101", "101"),
    "point": ("STRING", "(1,2)", "(1,2)"),
    "int4range": ("STRING", "[1,3]", "[1,4)"),
    "tsvector": ("STRING", "b a", "'a' 'b'"),
    "int[]": ("ARRAY<INT>", "{1,NULL}", "[1, NULL]"),
    "text[]": ("ARRAY<STRING>", '{"a,b",""}', "[a,b, ]"),
}


def test_every_type_is_the_same_from_the_snapshot_and_from_the_log(postgres, name, follow):
    postgres.query(
        f"CREATE TABLE {name} (id int PRIMARY KEY, {', '.join(f'c{i} {each}' for i, each in enumerate(TYPES))})"
    )
    values = ", ".join(f"'{value}'" for _, value, _ in TYPES.values())
    texts = [text for _, _, text in TYPES.values()]
    postgres.query(f"INSERT INTO {name} VALUES (1, {values})")
    columns = ", ".join(f"c{i} {each[0]}" for i, each in enumerate(TYPES.values()))
    shown = ", ".join(
        f"DECODE(c{i}, 'UTF-8')" if each == "bytea" else f"CAST(c{i} AS STRING)" for i, each in enumerate(TYPES)
    )
    query = follow(
        table("t", f"{KEYED}, {columns}", postgres.capture_options(name, name)) + f"SELECT id, {shown} FROM t"
    )
    query.wait_for([(1, *texts)])
    postgres.query(
        f"INSERT INTO {name} VALUES (2, {values}); INSERT INTO {name} VALUES (3); DELETE FROM {name} WHERE id = 1"
    )
    query.wait_for([(2, *texts), (3, *[None] * len(TYPES))])


def test_a_large_value_that_has_not_changed_is_kept(postgres, name, follow):
    postgres.query(
        f"CREATE TABLE {name} (id int PRIMARY KEY, n int, body text, numbers int[]);"
        f"ALTER TABLE {name} ALTER body SET STORAGE EXTERNAL, ALTER numbers SET STORAGE EXTERNAL;"
        f"INSERT INTO {name} VALUES (1, 0, repeat('x', 9000), array_fill(7, ARRAY[5000]))"
    )
    ddl = table("t", f"{KEYED}, n INT, body STRING, numbers ARRAY<INT>", postgres.capture_options(name, name))
    query = follow(ddl + "SELECT id, n, CHAR_LENGTH(body), CARDINALITY(numbers) FROM t")
    query.wait_for([(1, 0, 9000, 5000)])
    postgres.query(f"UPDATE {name} SET n = 1")
    query.wait_for([(1, 1, 9000, 5000)])
    postgres.query(f"UPDATE {name} SET id = 2")
    query.wait_for([(2, 1, 9000, 5000)])


def test_the_partitions_of_a_table_are_read_as_one(postgres, name, follow):
    postgres.query(
        f"CREATE TABLE {name} (id int PRIMARY KEY) PARTITION BY RANGE (id);"
        f"CREATE TABLE {name}_low PARTITION OF {name} FOR VALUES FROM (0) TO (10);"
        f"CREATE TABLE {name}_high PARTITION OF {name} DEFAULT; INSERT INTO {name} VALUES (1), (11)"
    )
    query = follow(table("t", KEYED, postgres.capture_options(name, name)) + "SELECT * FROM t")
    query.wait_for([(1,), (11,)])
    postgres.query(f"UPDATE {name} SET id = 12 WHERE id = 1")
    query.wait_for([(11,), (12,)])


def test_the_slot_follows_the_checkpoints_and_its_loss_stops_the_job(postgres, name, start_cluster):
    postgres.query(f"CREATE TABLE {name} (id int PRIMARY KEY); CREATE TABLE {name}_other (id int)")
    cluster = start_cluster(workers=1)
    ddl = table("t", KEYED, postgres.capture_options(name, name)) + table("hole", "id INT", {"connector": "blackhole"})

    def is_confirmed(place):
        slot = f"FROM pg_replication_slots WHERE slot_name = '{name}'"
        return postgres.query(f"SELECT confirmed_flush_lsn >= '{place}' {slot}") == [["t"]]

    def write(to):
        return postgres.query(f"INSERT INTO {to} VALUES (1); SELECT pg_current_wal_lsn()")[0][0]

    job = cluster.submit("SET 'execution.checkpointing.interval' = '1 h';" + ddl + "INSERT INTO hole SELECT * FROM t")
    cluster.wait_for_state(job, "RUNNING")
    place = write(name)
    wait_for(
        "the job to be sent the row",
        lambda: postgres.query(f"SELECT 1 FROM pg_stat_replication WHERE sent_lsn >= '{place}'"),
    )
    assert not is_confirmed(place)
    metrics = urllib.request.Request(cluster.url + "/metrics")
    wait_for("the metric", lambda: b"millrace_source_retained_log_bytes{" in DIRECT.open(metrics).read())
    saved = cluster.command("jobs", "stop", job, cluster.folder / "saved").stdout.split()[-1]

    job = cluster.submit(f"SET 'execution.state-recovery.path' = '{saved}';" + ddl + "INSERT INTO hole SELECT * FROM t")
    place = write(f"{name}_other")
    wait_for("the slot to advance while its table is quiet", lambda: is_confirmed(place))
    cluster.workers[0].kill()
    wait_for(
        "the slot to be free",
        lambda: postgres.query(f"SELECT 1 FROM pg_replication_slots WHERE slot_name = '{name}' AND NOT active"),
    )
    postgres.query(f"SELECT pg_drop_replication_slot('{name}')")
    cluster.workers[0].start()
    wait_for(
        "the failure",
        lambda: f"slot {name} of PostgreSQL at 127.0.0.1:{postgres.port}/postgres is gone" in str(cluster.job(job)),
    )


def test_a_query_without_checkpoints_drops_its_slot(postgres, name, follow):
    postgres.query(f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (1)")
    query = follow(table("t", KEYED, postgres.capture_options(name, name)) + "TABLE t")
    query.wait_for([(1,)])
    slots = f"SELECT 1 FROM pg_replication_slots WHERE slot_name = '{name}'"
    assert postgres.query(slots)
    query.close()
    assert not postgres.query(slots)


def test_each_missing_right_comes_with_the_statement_that_mends_it(postgres, name, follow):
    postgres.query(
        f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (1); CREATE USER {name} PASSWORD 'word'"
    )
    script = (
        table("t", "id INT", postgres.capture_options(name, name), {"username": name, "password": "word"}) + "TABLE t"
    )
    for expected in ["ALTER ROLE", "GRANT USAGE", "ALTER TABLE", "PUBLICATION"]:
        statement = failure(script).split("run ", 1)[1].splitlines()[0].split(", or ")[0]
        assert expected in statement
        postgres.query(statement)
    follow(script).wait_for([(1,)])


@pytest.mark.parametrize("key", ['text COLLATE "und-x-icu"', "uuid", "numeric"])
def test_any_primary_key_can_be_cut_into_chunks(postgres, name, key):
    value = {"uuid": "md5(n::text)::uuid", "numeric": "n / 7.0"}.get(key, "translate(md5(n::text), 'abc', 'A''é')")
    postgres.query(
        f"CREATE TABLE {name} (a int, b {key}, PRIMARY KEY (a, b)); INSERT INTO {name} SELECT n % 3, {value} FROM generate_series(1, 500) n"
    )
    once = {"scan.startup.mode": "snapshot", "scan.incremental.snapshot.chunk.size": 30}
    read = rows(table("t", "b STRING", postgres.capture_options(name), once) + "TABLE t")
    assert sorted(read) == sorted(map(tuple, postgres.query(f"SELECT b FROM {name}")))


def test_a_large_value_follows_a_row_through_many_keys(postgres, name, follow):
    postgres.query(
        f"CREATE TABLE {name} (id int PRIMARY KEY, n int, body text); ALTER TABLE {name} ALTER body SET STORAGE EXTERNAL;"
        f"INSERT INTO {name} SELECT n, 0, repeat('x', 6000) FROM generate_series(1, 200) n"
    )
    ddl = table("t", f"{KEYED}, n INT, body STRING", postgres.capture_options(name, name))
    query = follow(ddl + "SELECT id, n, CHAR_LENGTH(body) FROM t")
    query.wait_for((id, 0, 6000) for id in range(1, 201))
    moved = f"UPDATE {name} SET id = id + 1000"
    postgres.query("".join(f"{moved} WHERE id = {id};" for id in range(1, 201)))
    postgres.query(f"BEGIN; {moved}; UPDATE {name} SET n = 1; {moved}; COMMIT")
    query.wait_for((id, 1, 6000) for id in range(3001, 3201))
    assert all(length == 6000 for *_, length in query.changes())


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("DROP TABLE {0}; CREATE TABLE {0} (id int PRIMARY KEY)", "dropped, renamed or replaced"),
        ("ALTER PUBLICATION dbz_publication DROP TABLE {0}", "is not in the publication"),
        ("CREATE TABLE {0}_new (id int PRIMARY KEY)", "_new is not in the publication"),
    ],
)
def test_a_table_whose_changes_are_not_published_stops_the_job(postgres, name, follow, change, complaint):
    postgres.query(f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (1)")
    query = follow(table("t", KEYED, postgres.capture_options(f"{name}.*", name)) + "TABLE t")
    query.wait_for([(1,)])
    postgres.query(change.format(name))
    assert complaint in query.failure()


def test_a_deferrable_key_is_refused(postgres, name):
    postgres.query(f"CREATE TABLE {name} (id int PRIMARY KEY DEFERRABLE); ALTER TABLE {name} REPLICA IDENTITY FULL")
    assert "DEFERRABLE" in failure(table("t", KEYED, postgres.capture_options(name, name)) + "TABLE t")


def test_a_query_leaves_the_slot_of_a_stopped_job_where_it_is(postgres, name, follow):
    postgres.query(
        f"CREATE TABLE {name} (id int PRIMARY KEY); SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')"
    )
    place = f"SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = '{name}'"
    before = postgres.query(place)
    postgres.query(f"INSERT INTO {name} VALUES (1)")
    query = follow(table("t", KEYED, postgres.capture_options(name, name)) + "TABLE t")
    query.wait_for([(1,)])
    wait_for(
        "the reader's answer", lambda: postgres.query("SELECT 1 FROM pg_stat_replication WHERE write_lsn IS NOT NULL")
    )
    assert postgres.query(place) == before
