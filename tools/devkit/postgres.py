"""PostgreSQL, on loopback."""

import csv
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from devkit.processes import Server, free_port, without_root
from devkit.programs import environment

USER, PASSWORD = "millrace", "p4ss 'w\\ord"


class Postgres:
    """`settings` are those of postgresql.conf. The server refuses to run as root, and then runs as `nobody`."""

    def __init__(self, **settings: str) -> None:
        self.programs = environment("postgres") / "bin"
        self.folder = Path(tempfile.mkdtemp(prefix="millrace-postgres-"))
        self.port = free_port()
        self.url = f"jdbc:postgresql://127.0.0.1:{self.port}/postgres"
        as_owner = without_root(self.folder)
        (self.folder / "password").write_text(PASSWORD)
        data = f"--pgdata={self.folder}/data"
        login = [f"--username={USER}", f"--pwfile={self.folder}/password", "--auth=scram-sha-256"]
        prepare = [*as_owner, str(self.programs / "initdb"), data, *login, "--encoding=UTF8", "--locale=C", "--no-sync"]
        subprocess.run(prepare, check=True, capture_output=True, cwd=self.folder)
        settings |= {"listen_addresses": "127.0.0.1", "port": str(self.port), "unix_socket_directories": ""}
        options = [f"--{name}={value}" for name, value in settings.items()]
        command = [*as_owner, str(self.programs / "postgres"), "-D", str(self.folder / "data"), *options]
        self.server = Server(command, self.folder / "postgres.log")
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        probe = [str(self.programs / "pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        self.server.wait_until("PostgreSQL to answer", lambda: subprocess.run(probe).returncode == 0)

    def stop(self) -> None:
        self.server.process.send_signal(signal.SIGINT)  # Which does not wait for clients to leave.
        self.server.process.wait(60)

    def start(self) -> None:
        self.server.start()
        self.wait_until_ready()

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def query(self, sql: str) -> list[list[str]]:
        """Runs statements with psql, and returns the rows that they give. NULL is an empty text."""
        where = ["-h", "127.0.0.1", "-p", str(self.port), "-U", USER, "-d", "postgres"]
        done = subprocess.run(
            [str(self.programs / "psql"), *where, "-X", "-q", "-t", "--csv", "-v", "ON_ERROR_STOP=1"],
            input=sql,
            env={"PGPASSWORD": PASSWORD, "PGTZ": "UTC", "PGCLIENTENCODING": "UTF8"},
            capture_output=True,
            text=True,
        )
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return list(csv.reader(done.stdout.splitlines(keepends=True)))

    def options(self, table: str) -> dict[str, str]:
        return {"connector": "jdbc", "url": self.url, "table-name": table, "username": USER, "password": PASSWORD}

    def capture_options(self, table: str, slot: str = "flink") -> dict[str, str]:
        """The server needs `wal_level` to be logical."""
        where = {"hostname": "127.0.0.1", "port": str(self.port), "database-name": "postgres", "schema-name": "public"}
        login = {"username": USER, "password": PASSWORD}
        return {"connector": "postgres-cdc", **where, "table-name": table, **login, "slot.name": slot}
