"""MySQL, on loopback."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import pymysql
from pymysql.constants import CLIENT

from devkit.processes import Server, free_port
from devkit.programs import program

USER, PASSWORD, DATABASE = "millrace", "p4ss 'w\\ord", "shop"
# MySQL's own defaults, which this build of it has changed.
DEFAULTS = ["--character-set-server=utf8mb4", "--collation-server=utf8mb4_0900_ai_ci"]
GTIDS = {"gtid_mode": "ON", "enforce_gtid_consistency": "ON"}
# A process that is killed loses nothing by these. Only a crash of the machine would.
WITHOUT_SYNC = {"sync_binlog": "0", "innodb_flush_log_at_trx_commit": "2"}


class Mysql:
    """`settings` are the server's variables. Its user has every right, and its database is empty."""

    def __init__(self, **settings: str) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="millrace-mysql-"))
        self.port = free_port()
        self.url = f"jdbc:mysql://127.0.0.1:{self.port}/{DATABASE}"
        command = [program("mysql", "mysqld"), "--no-defaults", "--user=root", f"--datadir={self.folder}/data"]
        command += DEFAULTS
        login = f"{USER}@'%' IDENTIFIED BY '{pymysql.converters.escape_string(PASSWORD)}'"
        first = [f"CREATE USER {login}", f"GRANT ALL ON *.* TO {USER}@'%' WITH GRANT OPTION"]
        first.append(f"CREATE DATABASE {DATABASE} CHARSET utf8mb4")
        (self.folder / "first.sql").write_text("".join(f"{statement};\n" for statement in first))
        prepare = [*command, "--initialize-insecure", f"--init-file={self.folder}/first.sql"]
        subprocess.run(prepare, check=True, capture_output=True)
        settings |= {"bind_address": "127.0.0.1", "port": str(self.port), "socket": f"{self.folder}/s", "mysqlx": "OFF"}
        options = [f"--{name}={value}" for name, value in settings.items()]
        self.server = Server([*command, *options], self.folder / "mysql.log")
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        def answers() -> bool:
            try:
                return bool(self.query("SELECT 1"))
            except pymysql.OperationalError:
                return False

        self.server.wait_until("MySQL to answer", answers)

    def start(self) -> None:
        self.server.start()
        self.wait_until_ready()

    def close(self) -> None:
        self.server.kill()
        shutil.rmtree(self.folder)

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        """Runs statements in a session of their own, in UTC, and returns the rows of the last."""
        with (
            pymysql.connect(
                host="127.0.0.1",
                port=self.port,
                user=USER,
                password=PASSWORD,
                database=DATABASE,
                autocommit=True,
                client_flag=CLIENT.MULTI_STATEMENTS,
                init_command="SET time_zone = '+00:00', cte_max_recursion_depth = 100000000",
            ) as connection,
            connection.cursor() as cursor,
        ):
            cursor.execute(sql)
            rows = cursor.fetchall()
            while cursor.nextset():
                rows = cursor.fetchall()
            return list(rows)

    def options(self, table: str) -> dict[str, str]:
        return {"connector": "jdbc", "url": self.url, "table-name": table, "username": USER, "password": PASSWORD}

    def capture_options(self, table: str) -> dict[str, str]:
        where = {"hostname": "127.0.0.1", "port": str(self.port), "database-name": DATABASE, "table-name": table}
        return {"connector": "mysql-cdc", **where, "username": USER, "password": PASSWORD}


def series(count: int) -> str:
    """What a FROM takes for the numbers `n` from 1 to the count, as in PostgreSQL."""
    return f"(WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {count}) SELECT n FROM s) s"
