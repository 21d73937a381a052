"""Flink's own JDBC driver against a cluster with a token."""

import os
import subprocess

import pytest

from devkit import flink, maven

TOKEN = "a-token-for-the-driver"


@pytest.fixture
def driver(start_cluster, tmp_path):
    """Takes statements, and gives the lines that each has printed."""
    try:
        class_path = maven.class_path("jdbc")
    except (OSError, subprocess.CalledProcessError):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("the driver comes through Java and Maven")
    (tmp_path / "token").write_text(TOKEN)
    cluster = start_cluster({"millrace.security.token-file": str(tmp_path / "token")}, workers=1)
    url = f"jdbc:flink://127.0.0.1:{cluster.rest_port}?execution.runtime-mode=batch&table.local-time-zone=UTC"

    def run(*statements):
        done = subprocess.run(
            [maven.java(), *flink.QUICK_START, *flink.ALWAYS, "-cp", class_path, "JdbcClient", url],
            input="\n".join(statements),
            env=os.environ | {"FLINK_REST_CLIENT_HEADERS": f"Authorization:Bearer {TOKEN}"},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return dict(zip(statements, (each.splitlines() for each in done.stdout.split("--\n")), strict=False))

    return run


VALUES = {
    "TRUE": "Boolean:true",
    "CAST(-1 AS TINYINT)": "Byte:-1",
    "CAST(300 AS SMALLINT)": "Short:300",
    "7": "Integer:7",
    "9223372036854775807": "Long:9223372036854775807",
    "CAST(1.5 AS FLOAT)": "Float:1.5",
    "CAST('NaN' AS DOUBLE)": "Double:NaN",
    "CAST(12.5 AS DECIMAL(6, 2))": "BigDecimal:12.50",
    "CAST('Mühle 水車 \"\\' AS STRING)": 'String:Mühle 水車 "\\',
    "x'00ff'": "[0, -1]",
    "DATE '2024-02-29'": "Date:2024-02-29",
    "TIME '23:59:58'": "Time:23:59:58",
    "TIMESTAMP '2024-02-29 12:00:00.123456'": "Timestamp:2024-02-29 12:00:00.123456",
    "CAST(NULL AS INT)": "null",
}


def test_the_driver_creates_tables_and_reads_typed_results_and_errors(driver, tmp_path):
    options = f"'connector' = 'filesystem', 'path' = '{tmp_path}/words', 'format' = 'csv'"
    many = "'connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '10000'"
    printed = driver(
        f"CREATE TABLE words (word STRING, n INT) WITH ({options})",
        "SET 'table.dml-sync' = 'true'",
        insert := "INSERT INTO words VALUES ('mill', 1), ('race', 2), ('mill', 4)",
        totals := "SELECT word, SUM(n) AS total FROM words GROUP BY word ORDER BY word",
        typed := "SELECT " + ", ".join(VALUES),
        nested := "SELECT MAP['k', 1] AS m",
        misspelt := "SELECT wrod FROM words",
        failing := "SELECT CAST(word AS INT) FROM words",
        f"CREATE TABLE numbers (n INT) WITH ({many})",
        pages := "SELECT n FROM numbers",
        nothing := "SELECT n FROM words WHERE n < 0",
        "SHOW TABLES",
        "schemas",
        "where",
    )
    assert printed[insert][0].startswith("job id ")
    assert printed[totals] == ["word STRING | total INT", "String:mill | Integer:5", "String:race | Integer:2"]
    assert printed[typed][1].split(" | ") == list(VALUES.values())
    assert printed[nested][1].endswith("{k=1}")
    assert "did you mean 'word'?" in "".join(printed[misspelt]) and "neither" not in "".join(printed[misspelt])
    assert "'mill'" in "".join(printed[failing])
    assert printed[pages][1:] == [f"Integer:{n}" for n in range(1, 10001)]
    assert printed[nothing] == ["n INT"]
    assert printed["SHOW TABLES"][1:] == ["String:numbers", "String:words"]
    assert printed["schemas"][1:] == ["String:default_database | String:default_catalog"]
    assert printed["where"] == ["default_catalog.default_database"]
