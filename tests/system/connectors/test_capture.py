"""What postgres-cdc and mysql-cdc have in common."""

import random
import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from devkit.memory import result_within
from devkit.mysql import WITHOUT_SYNC, Mysql, series
from devkit.processes import wait_for
from devkit.tables import checked, failure, rows, table

KEYED = "id INT, n INT, PRIMARY KEY (id) NOT ENFORCED"
CHECKPOINTS = {"execution.checkpointing.interval": "100 ms"}


@pytest.fixture(scope="module")
def mysql_without_gtids():
    with closing(Mysql(**WITHOUT_SYNC)) as server:
        yield server


@pytest.fixture(params=["postgres", "mysql"])
def database(request, name):
    server = request.getfixturevalue(request.param)
    is_postgres = request.param == "postgres"
    return SimpleNamespace(
        query=server.query,
        numbers=lambda sql: [tuple(map(int, row)) for row in server.query(sql)],
        options=lambda pattern=name: server.capture_options(pattern, *[name] * is_postgres),
        series=(lambda count: f"generate_series(1, {count}) n") if is_postgres else series,
        log_old_rows=lambda: is_postgres and server.query(f"ALTER TABLE {name} REPLICA IDENTITY FULL"),
    )


def test_each_kind_of_change_gives_the_right_table(database, name, follow):
    database.query(f"CREATE TABLE {name} (id int PRIMARY KEY, n int); INSERT INTO {name} VALUES (1, 1), (2, 2)")
    query = follow(table("t", KEYED, database.options()) + "SELECT * FROM t")
    query.wait_for([(1, 1), (2, 2)])
    for change in [
        "INSERT INTO {} VALUES (3, 3)",
        "UPDATE {} SET n = n + 10 WHERE id < 3",
        "UPDATE {} SET id = 4 WHERE id = 1",
        "DELETE FROM {} WHERE id = 2",
        "BEGIN; DELETE FROM {0}; ROLLBACK; INSERT INTO {0} VALUES (5, 5)",
        "ALTER TABLE {0} ADD COLUMN added int; UPDATE {0} SET n = 0, added = 1 WHERE id = 3",
        "TRUNCATE TABLE {0}; INSERT INTO {0} VALUES (3, 9, 9)",
    ]:
        database.query(change.format(name))
        query.wait_for(database.numbers(f"SELECT id, n FROM {name}"))
    database.query(f"ALTER TABLE {name} DROP COLUMN n; INSERT INTO {name} VALUES (7, 7)")
    assert "column `n`" in query.failure()


@contextmanager
def random_writes(database, name, most_id):
    """Its updates also move rows from one chunk to another."""
    is_over = threading.Event()
    generator = random.Random(1)
    faults = []

    def write():
        fresh = iter(range(1, 10**9, 2))
        while not is_over.is_set():
            statements = []
            for _ in range(20):
                id = generator.randrange(0, most_id, 2)
                moved = f"UPDATE {name} SET id = {next(fresh)} WHERE id = {id}"
                added = f"INSERT INTO {name} VALUES ({next(fresh)}, {id})"
                changed = f"UPDATE {name} SET n = n + 1 WHERE id BETWEEN {id} AND {id + 9}"
                statements.append(generator.choice([moved, added, changed, f"DELETE FROM {name} WHERE id = {id}"]))
            try:
                database.query(";".join(statements))
            except Exception as error:
                faults.append(error)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        is_over.set()
        writer.join()
    assert not faults


@pytest.mark.parametrize("database", ["postgres", "mysql", "mysql_without_gtids"], indirect=True)
def test_a_snapshot_under_writes_and_a_crash_has_each_change_once(database, name, postgres, start_cluster):
    """The table declares no key, so the job takes each change as it comes, and one too many or few spoils the sums."""
    database.query(
        f"CREATE TABLE {name} (id int PRIMARY KEY, n int); INSERT INTO {name} SELECT 2 * n, n FROM {database.series(30_000)}"
    )
    database.log_old_rows()
    postgres.query(f"CREATE TABLE {name}_sums (k int PRIMARY KEY, ids bigint, total bigint)")
    sums = "SELECT MOD(id, 7), SUM(id), SUM(n) FROM {} GROUP BY MOD(id, 7)"
    cluster = start_cluster()
    with random_writes(database, name, 60_000):
        job = cluster.submit(
            "SET 'parallelism.default' = '3'; SET 'table.exec.source.cdc-events-duplicate' = 'false';"
            + table("t", "id BIGINT, n BIGINT", database.options(), {"scan.incremental.snapshot.chunk.size": 500})
            + table(
                "sums", "k BIGINT PRIMARY KEY NOT ENFORCED, ids BIGINT, total BIGINT", postgres.options(f"{name}_sums")
            )
            + f"INSERT INTO sums {sums.format('t')}"
        )
        wait_for("the first rows", lambda: postgres.query(f"TABLE {name}_sums"))
        cluster.workers[0].kill()
        cluster.workers[0].start()
        cluster.wait_for_attempt(job, 2)
        cluster.wait_for_checkpoint(job)
        cluster.call("PATCH", f"/jobs/{job}/rescaling?parallelism=2")
        cluster.wait_for_attempt(job, 3)
    expected = sorted(database.numbers(sums.format(name)))

    def found():
        cluster.wait_for_state(job, "RUNNING")
        return [tuple(map(int, row)) for row in postgres.query(f"TABLE {name}_sums ORDER BY 1")]

    wait_for("the sums", lambda: found() == expected)


def test_a_pattern_reads_several_tables_with_their_metadata(database, name, follow):
    for part in "ab":
        database.query(f"CREATE TABLE {name}_{part} (id int PRIMARY KEY); INSERT INTO {name}_{part} VALUES (1)")
    columns = "id INT PRIMARY KEY NOT ENFORCED, table_name STRING METADATA, op_ts TIMESTAMP_LTZ(3) METADATA"
    appended = {"scan.read-changelog-as-append-only.enabled": "true"}
    ddl = table("t", columns + ", row_kind STRING METADATA", database.options(f"{name}_.*"), appended)
    query = follow(ddl + "SELECT id, RIGHT(table_name, 1), row_kind, YEAR(op_ts) > 1970 FROM t")
    snapshot = [(1, "a", "+I", False), (1, "b", "+I", False)]
    if "schema-name" in database.options():
        assert "REPLICA IDENTITY FULL" in query.failure()
        database.query(";".join(f"ALTER TABLE {name}_{part} REPLICA IDENTITY FULL" for part in "ab"))
        query = follow(ddl + "SELECT id, RIGHT(table_name, 1), row_kind, YEAR(op_ts) > 1970 FROM t")
    query.wait_for(snapshot)
    database.query(f"DELETE FROM {name}_b")
    query.wait_for([*snapshot, (1, "b", "-D", True)])


def test_two_tables_of_a_job_share_one_reader_of_the_log(database, name, follow):
    ddl = ""
    for part in "ab":
        database.query(
            f"CREATE TABLE {name}_{part} (id int PRIMARY KEY, n int); INSERT INTO {name}_{part} VALUES (1, 1)"
        )
        ddl += table(part, KEYED, database.options(f"{name}_{part}"))
    readers = (
        "SELECT count(*) FROM pg_stat_replication"
        if "schema-name" in database.options()
        else "SELECT count(*) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'"
    )
    wait_for("the readers of other tests to end", lambda: database.numbers(readers) == [(0,)])
    query = follow(ddl + "SELECT a.n, b.n FROM a JOIN b ON a.id = b.id", **CHECKPOINTS, **{"parallelism.default": 2})
    query.wait_for([(1, 1)])
    database.query(f"UPDATE {name}_a SET n = 2; UPDATE {name}_b SET n = 3")
    query.wait_for([(2, 3)])
    wait_for("one reader", lambda: database.numbers(readers) == [(1,)])


def test_a_job_may_read_only_the_snapshot_or_only_the_log(database, name, follow):
    database.query(
        f"CREATE TABLE {name} (id int PRIMARY KEY, n int); INSERT INTO {name} SELECT n, 0 FROM {database.series(999)}"
    )
    once = {"scan.startup.mode": "snapshot", "scan.incremental.snapshot.chunk.size": 100}
    script = "SET 'execution.runtime-mode' = 'batch'; SET 'parallelism.default' = '3';"
    assert rows(script + table("t", KEYED, database.options(), once) + "SELECT COUNT(*), SUM(id) FROM t") == [
        (999, 499500)
    ]
    query = follow(table("t", KEYED, database.options(), {"scan.startup.mode": "latest-offset"}) + "SELECT n FROM t")
    ids = iter(range(1000, 10**6))
    query.server.wait_until(
        "a change", lambda: database.query(f"INSERT INTO {name} VALUES ({next(ids)}, 1)") or query.changes()
    )
    assert set(query.changes()) == {("+I", 1)}


def test_a_table_that_cannot_be_read_is_refused_at_submission(database, name):
    database.query(f"CREATE TABLE {name} (id int PRIMARY KEY, n date)")

    def message(columns="id INT PRIMARY KEY NOT ENFORCED", **options):
        text = failure(table("t", columns, database.options(), options) + "SELECT * FROM t")
        assert "guess" not in text
        return text

    assert "refused the login" in message(password="a guess")
    assert f"did you mean '{name}'" in message(**{"table-name": name + "s"})
    assert "has no column `ids`" in message("ids INT")
    assert "`n` of type INT is incompatible with its type, date" in message(KEYED)
    assert "choose tables with 'table-name'" in message(**{"debezium.column.exclude.list": "n"})


@pytest.mark.parametrize("connector", ["postgres-cdc", "mysql-cdc"])
def test_check_needs_no_database(connector):
    where = {
        "hostname": "127.0.0.1",
        "port": 1,
        "username": "u",
        "password": "p",
        "database-name": "d",
        "table-name": "t",
    }
    ddl = table(
        "t", KEYED, {"connector": connector, **where}, {"schema-name": "s"} if connector == "postgres-cdc" else {}
    )
    assert "1 of 1 script passed" in checked(ddl + "SELECT n, COUNT(*) FROM t GROUP BY n")


def test_time_moves_on_while_one_subtask_of_several_reads_the_log(database, name, follow):
    database.query(f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (0)")
    columns = "id INT PRIMARY KEY NOT ENFORCED, op_ts TIMESTAMP_LTZ(3) METADATA, WATERMARK FOR op_ts AS op_ts"
    ddl = table("t", columns, database.options())
    query = follow(ddl + "SELECT YEAR(CURRENT_WATERMARK(op_ts)) > 1970 FROM t", **{"parallelism.default": 3})
    ids = iter(range(1, 10**6))
    query.server.wait_until(
        "a watermark",
        lambda: database.query(f"INSERT INTO {name} VALUES ({next(ids)})") or ("+I", True) in query.changes(),
    )


@pytest.mark.parametrize(
    "change",
    ["ALTER TABLE {0} DROP n; ALTER TABLE {0} ADD n int DEFAULT 7", "ALTER TABLE {0} RENAME TO {0}_other", "narrow"],
)
def test_a_change_of_rows_that_the_log_does_not_show_stops_the_job(database, name, follow, change):
    database.query(f"CREATE TABLE {name} (id int PRIMARY KEY, n decimal(9, 2)); INSERT INTO {name} VALUES (1, 1.26)")
    query = follow(table("t", "id INT PRIMARY KEY NOT ENFORCED, n DOUBLE", database.options()) + "TABLE t")
    query.wait_for([(1, 1.26)])
    retype = "ALTER TABLE {} " + ("ALTER n TYPE" if "schema-name" in database.options() else "MODIFY n")
    database.query((retype + " decimal(19, 2); UPDATE {} SET id = 2").format(name, name))
    query.wait_for([(2, 1.26)])
    database.query((retype + " decimal(19, 1)" if change == "narrow" else change).format(name))
    assert ("renamed" if "RENAME" in change else "`n`") in query.failure()


def test_a_snapshot_keeps_the_budget_when_its_rows_grow_wide(database, name):
    wide = f"SELECT n, REPEAT('x', CASE WHEN n > 3000 THEN 100000 ELSE 1 END) FROM {database.series(4200)}"
    text = "text" if "schema-name" in database.options() else "mediumtext"
    database.query(f"CREATE TABLE {name} (id int PRIMARY KEY, body {text}); INSERT INTO {name} {wide}")
    ddl = table("t", "body STRING", database.options(), {"scan.startup.mode": "snapshot"})
    assert result_within(128, ddl + "SELECT SUM(CHAR_LENGTH(body)) FROM t") == [3000 + 1200 * 100_000]
    database.query(f"DROP TABLE {name}")
