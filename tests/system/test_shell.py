"""`millrace sql`, through a pseudo-terminal."""

import os
import socket
import subprocess

import pytest

from devkit.paths import MILLRACE
from devkit.processes import wait_for
from devkit.terminal import PROMPT, Terminal

CONTROL_C, CONTROL_D, UP, LEFT = "\x03", "\x04", "\x1b[A", "\x1b[D"
TICKS = "CREATE TABLE ticks (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '20');"


@pytest.fixture
def start_shell(tmp_path):
    started = []

    def start(*arguments, rows=40):
        environment = os.environ | {"XDG_STATE_HOME": str(tmp_path), "LC_ALL": "C"}
        started.append(Terminal([MILLRACE, "sql", *arguments], environment, tmp_path, rows))
        started[-1].wait_for(PROMPT)
        return started[-1]

    yield start
    for terminal in started:
        terminal.close()


@pytest.fixture(params=["in its own process", "on a cluster"])
def where(request, start_cluster):
    if request.param != "on a cluster":
        return []
    return ["--jobmanager", start_cluster({"execution.checkpointing.interval": "0"}, workers=1).url]


def test_an_updating_query_changes_in_place_until_control_c(start_shell, where):
    shell = start_shell(*where, rows=12)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        address = f"'hostname' = '127.0.0.1', 'port' = '{server.getsockname()[1]}'"
        shell.run(f"CREATE TABLE words (word STRING) WITH ('connector' = 'socket', {address}, 'format' = 'raw');")
        shell.type("SELECT word, COUNT(*) AS n FROM words GROUP BY word;\r")
        with server.accept()[0] as feed:
            feed.sendall("水車\nmill\n".encode())
            shell.wait_for("| 水車 | 1 |", "| mill | 1 |", "+------+---+", "2 rows in set; Ctrl-C stops the query")
            feed.sendall("水車\n\x1b[2J\n".encode())
            border = "+---------+---+"
            table = [
                border,
                "|    word | n |",
                border,
                "|    水車 | 2 |",
                "|    mill | 1 |",
                "| \\x1b[2J | 1 |",
                border,
            ]
            screen = shell.wait_for(*table, "3 rows in set; Ctrl-C stops the query")
            assert sum("| n |" in line for line in screen) == 1
            feed.sendall(b"".join(b"%d\n" % n for n in range(20)))
            shell.wait_for("6 of 23 rows in set; Ctrl-C stops the query")
            shell.type(CONTROL_C)
            shell.wait_for("|      19 | 1 |", border, "23 rows in set", "Cancelled.", PROMPT)
    assert any("CANCEL" in line for line in shell.run("SHOW JOBS;"))
    shell.type(CONTROL_D)
    assert shell.exit_status() == 0


def test_keywords_tables_and_columns_are_completed(start_shell, where, tmp_path):
    (tmp_path / "init.sql").write_text("CREATE VIEW `größen` AS SELECT 42 AS height, 1 AS heavy")
    shell = start_shell(*where, "-i", "init.sql")
    for keys, line in [("sel\t", "select"), (" * FROM gr\t", "select * FROM `größen`")]:
        shell.type(keys)
        shell.wait_for(f"{PROMPT} {line}")
    shell.type("\rWHERE hea\t")
    shell.wait_for("       -> WHERE heavy")
    shell.type(" < H\t")
    shell.wait_until(lambda lines: "height" in "".join(lines) and "HAVING" in "".join(lines))
    shell.type("ei\t")
    shell.wait_for("       -> WHERE heavy < height")
    shell.type(";\r")
    assert any(" 42 |" in line for line in shell.wait_for("1 row in set", PROMPT))


def test_statements_span_lines_and_an_error_or_control_c_keeps_the_shell(start_shell):
    shell = start_shell()
    shell.type("SELECT 'a;\r")
    shell.wait_for("       ->")
    shell.type(CONTROL_C)
    shell.wait_for(PROMPT)
    assert shell.run("SELECT 1; -- one;")[-2] == "1 row in set"
    assert shell.run("SELECT\tnothing;")[1].startswith("error: unknown column")
    assert shell.run("SELECT CHR(27) || '[2J';")[4].endswith(" \\x1b[2J |")
    assert shell.run("SELECT # ;")[1].startswith("error: ")
    shell.run("CREATE TABLE b (n INT) WITH ('connector' = 'blackhole');")
    assert shell.run("BEGIN STATEMENT SET;\rINSERT INTO b VALUES (1);\rEND;")[-2].endswith("is FINISHED.")
    shell.run("SET 'sql-client.execution.result-mode' = 'changelog';")
    counted = "SELECT COUNT(*) FROM (VALUES (1), (2));"
    assert [line[2:4] for line in shell.run(counted)[4:7]] == ["+I", "-U", "+U"]
    shell.run("RESET;")
    assert shell.run(counted)[4:7] == ["|      2 |", "+--------+", "1 row in set"]
    shell.type("quit;\r")
    assert shell.exit_status() == 0


def test_a_statement_may_stand_before_quit(start_shell):
    shell = start_shell()
    shell.type("SELECT 1; EXIT;\r")
    assert shell.exit_status() == 0


def test_history_outlives_the_shell_without_its_passwords(start_shell, tmp_path):
    shell = start_shell()
    shell.run("CREATE TABLE t (n INT) WITH ('password' = 'hunter2');")
    shell.run("SELECT\r'水' AS x;")
    shell.type(CONTROL_D)
    assert shell.exit_status() == 0
    history = tmp_path / "millrace/history"
    assert "password" in history.read_text() and "hunter2" not in history.read_text()
    assert history.stat().st_mode & 0o077 == 0
    assert any("水車 |" in line for line in start_shell().run(UP + LEFT * 7 + "車"))


def test_a_job_in_the_background_publishes_its_output_when_the_shell_ends(start_shell, tmp_path):
    shell = start_shell()
    shell.run(TICKS + "CREATE TABLE f (n INT) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv');")
    assert shell.run("INSERT INTO f VALUES (1);")[1].endswith("is FINISHED.")
    assert shell.run("INSERT INTO f SELECT * FROM ticks;")[1].endswith("has started.")
    wait_for("the job to run", lambda: any("RUNNING" in line for line in shell.run("SHOW JOBS;")))
    wait_for("a draft", lambda: list(tmp_path.glob("out/.part-*")))
    shell.type(CONTROL_D)
    assert shell.exit_status() == 0
    assert len(list((tmp_path / "out").glob("part-*"))) >= 2


def test_it_says_why_a_query_gives_nothing(start_shell, start_cluster):
    shell = start_shell("--jobmanager", start_cluster({"millrace.diagnosis.delay": "200 ms"}, workers=0).url)
    shell.type(TICKS + "SELECT * FROM ticks;\r")
    shell.wait_until(lambda lines: any(line.startswith("warning: ") and "slot" in line for line in lines))
    shell.type(CONTROL_C)
    shell.wait_for("Cancelled.", PROMPT)


def test_a_shell_goes_on_after_its_job_manager_restarts(start_shell, start_cluster):
    cluster = start_cluster(workers=0)
    shell = start_shell("--jobmanager", cluster.url)
    cluster.manager.kill()
    assert "cannot reach" in shell.run("SHOW TABLES;")[1]
    cluster.restart_manager()
    assert "the session has ended" in shell.run("SHOW TABLES;")[1]
    assert shell.run("SHOW TABLES;")[1] == "Empty set"


def test_without_a_terminal_it_runs_a_script(tmp_path):
    (tmp_path / "init.sql").write_text("CREATE VIEW v AS SELECT 42")
    command = [MILLRACE, "sql", "-i", tmp_path / "init.sql"]
    done = subprocess.run(command, input="SELECT * FROM v; wrong", capture_output=True, text=True, timeout=60)
    assert (done.returncode, " 42 |" in done.stdout) == (1, True)
