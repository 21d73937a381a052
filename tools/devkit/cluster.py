"""A job manager and task managers, as processes on loopback."""

import json
import secrets
import ssl
import subprocess
import urllib.request
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from devkit.paths import MILLRACE
from devkit.processes import Server, free_port, is_listening

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
ENDED = ("FINISHED", "CANCELED", "FAILED")
# So that a test waits for little but its own work.
BRISK = {
    "heartbeat.interval": "100 ms",
    "execution.checkpointing.interval": "200 ms",
    "restart-strategy.exponential-delay.initial-backoff": "100 ms",
}


def millrace(*arguments: str | Path, timeout: float = 120) -> subprocess.CompletedProcess[str]:
    command = [str(word) for word in (MILLRACE, *arguments)]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout)


class Cluster:
    """`settings` go to every process, and `manager_arguments` to the job manager alone, as does a `data` URI."""

    def __init__(
        self,
        folder: Path,
        workers: int = 2,
        slots: int = 2,
        settings: Mapping[str, str] | None = None,
        manager_arguments: Sequence[str] = (),
        data: str = "",
    ) -> None:
        self.rest_port, self.rpc_port = free_port(), free_port()
        self._configure(folder, slots, settings)
        self.data = folder / "jobmanager"
        ports = ["--rest-port", str(self.rest_port), "--rpc-port", str(self.rpc_port)]
        self.manager = Server(
            [MILLRACE, "jobmanager", *ports, "--data-dir", data or self.data, *self.settings, *manager_arguments],
            folder / "jobmanager.log",
        )
        self.workers: list[Server] = []
        self.manager.wait_until("the job manager to listen", lambda: is_listening(self.rest_port))
        for _ in range(workers):
            self.add_worker()

    def _configure(self, folder: Path, slots: int, settings: Mapping[str, str] | None) -> None:
        self.folder, self.slots = folder, slots
        self.settings = [f"-D{key}={value}" for key, value in (settings or {}).items()]
        self.url = f"http://127.0.0.1:{self.rest_port}"
        self.opener, self.headers, self.credentials = DIRECT, dict[str, str](), list[str]()
        if token_file := (settings or {}).get("millrace.security.token-file"):
            self.headers["Authorization"] = f"Bearer {Path(token_file).read_text().strip()}"
            self.credentials += ["--token-file", token_file]
            if "millrace.security.rpc-token-file" not in (settings or {}):
                (folder / "rpc-token").write_text(secrets.token_hex(16))
                self.settings.append(f"-Dmillrace.security.rpc-token-file={folder / 'rpc-token'}")
        if authority := (settings or {}).get("millrace.security.tls.ca"):
            self.url = self.url.replace("http:", "https:")
            https = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=authority))
            self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), https)
            self.credentials += ["--ca-file", authority]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for server in [*self.workers, self.manager]:
            server.kill()

    def add_worker(self, *arguments: str) -> Server:
        """Returns once it has registered."""
        name = f"taskmanager-{len(self.workers) + 1}"
        where = ["--jobmanager", f"127.0.0.1:{self.rpc_port}", "--data-dir", str(self.folder / name)]
        worker = Server(
            [MILLRACE, "taskmanager", *where, "--slots", str(self.slots), *self.settings, *arguments],
            self.folder / f"{name}.log",
        )
        self.workers.append(worker)
        worker.wait_until(f"{name} to register", lambda: "registered with" in worker.output())
        return worker

    def restart_manager(self) -> None:
        """Starts the job manager again, after it was killed or stopped."""
        self.manager.start()
        self.manager.wait_until("the job manager to listen", lambda: is_listening(self.rest_port))

    def logs(self) -> str:
        return "".join(f"--- {each.log.name}\n{each.output()[-4000:]}" for each in [self.manager, *self.workers])

    def call(self, method: str, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, self.headers, method=method)
        with self.opener.open(request, timeout=60) as response:
            return json.load(response)

    def command(self, name: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        """Runs `millrace submit` or `millrace jobs` against this cluster."""
        return millrace(name, "--jobmanager", self.url, *self.credentials, *arguments)

    def submit(self, sql: str) -> str:
        """Returns the id of the script's last INSERT."""
        done = self.command("submit", "-e", sql)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return done.stdout.split()[-1]

    def job(self, job_id: str) -> Any:
        return self.call("GET", f"/jobs/{job_id}")

    def wait_for_state(self, job_id: str, state: str) -> Any:
        def probe() -> Any:
            job = self.job(job_id)
            if job["state"] != state and job["state"] in ENDED:
                raise RuntimeError(f"the job is {job['state']}: {job['millrace']['failures']}")
            return job if job["state"] == state else None

        return self.manager.wait_until(f"the job to be {state}", probe)

    def wait_for_attempt(self, job_id: str, attempt: int) -> Any:
        """Waits until this attempt, or a later one, is running."""

        def probe() -> Any:
            job = self.wait_for_state(job_id, "RUNNING")
            return job if job["millrace"]["attempt"] >= attempt else None

        return self.manager.wait_until(f"attempt {attempt}", probe)

    def wait_for_checkpoint(self, job_id: str) -> int:
        """Waits for a checkpoint that began after this call, and returns its id."""

        def latest() -> int:
            completed = self.wait_for_state(job_id, "RUNNING")["millrace"]["checkpoints"]["latest"]["completed"]
            return int(completed["id"]) if completed else 0

        under_way = latest() + 1
        return self.manager.wait_until("a checkpoint", lambda: found if (found := latest()) > under_way else None)

    def subtasks(self, job_id: str, label: str) -> list[dict[str, Any]]:
        """The counters of the last node whose label holds this text, since the attempt began."""
        vertex = [each for each in self.job(job_id)["vertices"] if label in each["name"]][-1]
        return list(vertex["millrace"]["subtasks"])
