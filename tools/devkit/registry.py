"""Apicurio Registry, which speaks the API of Confluent's schema registry, and a gate in front of it."""

import tarfile
import urllib.error
import urllib.request
from collections.abc import Callable
from email.message import Message
from pathlib import Path

from devkit import maven
from devkit.cluster import DIRECT
from devkit.kafka import QUICK_JVM, QUIET_LOG
from devkit.loopback_http import LoopbackServer, Request
from devkit.processes import Server, free_port, is_listening


class Apicurio:
    """Keeps its schemas in memory."""

    def __init__(self, folder: Path) -> None:
        (archive,) = Path(maven.class_path("registry").split(":")[-1]).parent.glob("*.tar.gz")
        with tarfile.open(archive) as files:
            files.extractall(folder, filter="data")
        (program,) = folder.glob("*-runner.jar")
        port = free_port()
        where = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
        self.url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
        self.server = Server([maven.java(), *QUICK_JVM, QUIET_LOG, *where, "-jar", program], folder / "registry.log")
        self.server.wait_until("the registry to listen", lambda: is_listening(port))


class Gate(LoopbackServer):
    """Passes requests on to a registry if they have the right Authorization header, and unless it plays dead.

    `authorization` is that header, or a judge of all the headers.
    """

    def __init__(
        self,
        registry_url: str,
        authorization: str | Callable[[Message], bool] | None = None,
        identity: Path | None = None,
    ) -> None:
        self.is_down = False
        self.refused_while_down = 0
        self.passed: list[str] = []
        self._registry_url, self._authorization = registry_url, authorization
        super().__init__(self._answer, identity)

    def _answer(self, request: Request) -> tuple[int, bytes]:
        if self.is_down:
            self.refused_while_down += 1
            return 503, b""
        wanted = self._authorization
        if not (wanted(request.headers) if callable(wanted) else request.headers.get("Authorization") == wanted):
            return 401, b'{"error_code":401,"message":"Unauthorized"}'
        self.passed.append(request.path)
        headers = {"Content-Type": request.headers.get("Content-Type", "application/json")}
        passed_on = urllib.request.Request(self._registry_url + request.path, request.body or None, headers)
        try:
            with DIRECT.open(passed_on) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()
