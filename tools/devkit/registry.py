"""Apicurio Registry, which speaks the API of Confluent's schema registry, and a gate in front of it."""

import http.server
import ssl
import tarfile
import threading
import urllib.error
import urllib.request
from collections.abc import Callable
from email.message import Message
from pathlib import Path

from devkit import maven
from devkit.cluster import DIRECT
from devkit.kafka import QUICK_JVM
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
        self.server = Server([maven.java(), *QUICK_JVM, *where, "-jar", program], folder / "registry.log")
        self.server.wait_until("the registry to listen", lambda: is_listening(port))


class Gate:
    """Passes requests on to a registry if they have the right Authorization header, and unless it plays dead.

    `authorization` is that header, or a judge of all the headers.
    With `identity`, a PEM file that holds a certificate and its key, it speaks https.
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
        gate = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
                status, answer = self.answer(body)
                self.send_response(status)
                self.send_header("Content-Length", str(len(answer)))
                self.end_headers()
                self.wfile.write(answer)

            do_POST = do_GET

            def answer(self, body: bytes | None) -> tuple[int, bytes]:
                if gate.is_down:
                    gate.refused_while_down += 1
                    return 503, b""
                given = self.headers.get("Authorization")
                if not (authorization(self.headers) if callable(authorization) else given == authorization):
                    return 401, b'{"error_code":401,"message":"Unauthorized"}'
                gate.passed.append(self.path)
                headers = {"Content-Type": self.headers.get("Content-Type", "application/json")}
                try:
                    with DIRECT.open(urllib.request.Request(registry_url + self.path, body, headers)) as response:
                        return response.status, response.read()
                except urllib.error.HTTPError as error:
                    return error.code, error.read()

            def log_message(self, format: str, *arguments: object) -> None:
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"{'https' if identity else 'http'}://127.0.0.1:{self.server.server_port}"
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(identity)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self.server.shutdown()
        self.server.server_close()
