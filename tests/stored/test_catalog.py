"""The catalog that a cluster's sessions share, and that outlives its job manager.

For a new format version, `PYTHONPATH=tools python tests/stored/test_catalog.py catalog-N` writes its fixture.
"""

import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from devkit.cluster import Cluster, millrace

HERE = Path(__file__).parent
SCRIPT = HERE / "catalog.sql"
LASTING = {"millrace.catalog.persistent": "true"}
LOOK = """USE default_database; SHOW DATABASES; SHOW TABLES FROM shop; SHOW CREATE TABLE shop.`the orders`;
    DESCRIBE shop.`the orders`; SHOW CREATE VIEW doubled; SELECT * FROM doubled"""


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path, workers=1, settings=LASTING) as started:
        yield started


def run(cluster, sql, *more):
    return cluster.command("submit", "-o", "csv", *more, "-e", sql)


def as_first_defined():
    return millrace("run", "-o", "csv", SCRIPT, "-e", LOOK).stdout


@pytest.mark.parametrize("fixture", sorted(HERE.glob("catalog-*")), ids=lambda path: path.name)
def test_a_stored_catalog_opens(fixture, tmp_path):
    shutil.copytree(fixture, tmp_path / "jobmanager/catalog")
    with Cluster(tmp_path, workers=1, settings=LASTING) as cluster:
        assert run(cluster, LOOK).stdout == as_first_defined() != ""


def test_what_is_permanent_survives_a_kill_and_a_damaged_file_is_named(cluster):
    run(cluster, SCRIPT.read_text() + "CREATE TEMPORARY TABLE mine (n INT)").check_returncode()
    run(cluster, "DROP TABLE shop.numbers; CREATE TABLE shop.numbers (n INT)", "--dry-run").check_returncode()
    assert "cannot be dropped" in run(cluster, "USE shop; DROP DATABASE default_database CASCADE").stderr
    cluster.manager.kill()
    cluster.restart_manager()
    assert run(cluster, LOOK).stdout == as_first_defined() != ""
    assert "unknown table or view 'gone'" in run(cluster, "SELECT * FROM shop.orphan").stderr

    cluster.manager.kill()
    (stored,) = (cluster.data / "catalog").iterdir()
    stored.write_bytes(stored.read_bytes().replace(b"shop", b"shoq"))
    with pytest.raises(RuntimeError, match=stored.name):
        cluster.restart_manager()


def test_sessions_that_define_at_once_lose_nothing(cluster):
    def define(session):
        return run(
            cluster, "".join(f"CREATE TABLE t{session}{n} (n INT);" for n in range(5)) + "CREATE TABLE one (n INT)"
        )

    with ThreadPoolExecutor(4) as pool:
        assert sorted(done.returncode for done in pool.map(define, range(4))) == [0, 1, 1, 1]
    assert run(cluster, "SHOW TABLES").stdout.count("+I") == 21


def test_a_secret_is_neither_stored_nor_shared(cluster):
    run(
        cluster, "CREATE TABLE t (n INT) WITH ('password' = '${secret:db}', 'fields.token.length' = '3')"
    ).check_returncode()
    jaas = 'Module required username="${secret:user}" password="hunter2";'
    for statement in [
        "CREATE TABLE u (n INT) WITH ('password' = 'hunter2')",
        "CREATE TABLE u (n INT) WITH ('url' = 'jdbc:postgresql://db/shop?password=hunter2')",
        "CREATE TABLE u (n INT) WITH ('avro-confluent.url' = 'https://me:hunter2@registry')",
        f"CREATE TABLE u (n INT) WITH ('properties.sasl.jaas.config' = '{jaas}')",
        "CREATE TABLE u (n INT) WITH ('properties.sasl.jaas.config' = 'M required awsRoleSecretAccessKey=hunter2;')",
        "CREATE TABLE u (n INT) WITH ('avro-confluent.properties' = 'bearer.auth.client.secret:hunter2')",
        "CREATE TEMPORARY TABLE base (n INT) WITH ('password' = 'hunter2'); CREATE TABLE u LIKE base",
        "CREATE VIEW u AS SELECT * FROM t /*+ OPTIONS('password' = 'hunter2') */",
        "ALTER TABLE t SET ('password' = 'hunter2')",
    ]:
        assert "holds a secret" in run(cluster, statement).stderr, statement
    assert run(cluster, "SHOW TABLES").stdout == "op,table name\n+I,t\n"
    assert not any(b"hunter2" in path.read_bytes() for path in cluster.folder.rglob("*") if path.is_file())


def test_a_login_without_a_secret_is_stored(cluster):
    for number, option in enumerate(
        [
            """'properties.sasl.jaas.config' = 'Krb5LoginModule required keyTab="/etc/ada.keytab" principal="ada";'""",
            """'properties.sasl.jaas.config' = 'Module required clientId="a" clientSecret="${secret:oauth}";'""",
            "'properties.sasl.oauthbearer.token.endpoint.url' = 'https://login.example.com/token'",
        ]
    ):
        run(cluster, f"CREATE TABLE t{number} (n INT) WITH ({option})").check_returncode()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Cluster(Path(scratch), workers=0, settings=LASTING) as writer:
        writer.command("submit", SCRIPT).check_returncode()
        shutil.copytree(writer.data / "catalog", HERE / sys.argv[1])
