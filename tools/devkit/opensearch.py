"""OpenSearch, on loopback."""

import json
import shutil
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

from devkit.cluster import DIRECT
from devkit.processes import Server, free_port, without_root
from devkit.programs import environment

LOGGING = """\
appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d %p %c{1} %m%n
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
"""


class OpenSearch:
    """One node without a login. It refuses to run as root, and then runs as `nobody`."""

    def __init__(self) -> None:
        programs = environment("opensearch")
        home = programs / "libexec/opensearch"
        (home / "plugins").mkdir(exist_ok=True)  # The package lacks it, and the server does not start without it.
        self.folder = Path(tempfile.mkdtemp(prefix="millrace-opensearch-"))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        settings = {
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": free_port(),
            "discovery.type": "single-node",
            "path.data": self.folder / "data",
            "path.logs": self.folder / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        (config := self.folder / "config").mkdir()
        (config / "opensearch.yml").write_text("".join(f"{name}: {value}\n" for name, value in settings.items()))
        (config / "log4j2.properties").write_text(LOGGING)
        as_owner = without_root(self.folder, config)
        # The server's own script starts four more JVMs to work out such options.
        java = [str(programs / "lib/jvm/bin/java"), "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        java += [f"-javaagent:{home}/agent/opensearch-agent.jar", f"-Djava.io.tmpdir={self.folder}"]
        java += [f"-Dopensearch.path.home={home}", f"-Dopensearch.path.conf={config}", "-Dlog4j2.disable.jmx=true"]
        command = [*as_owner, *java, "-cp", f"{home}/lib/*", "org.opensearch.bootstrap.OpenSearch"]
        self.server = Server(command, self.folder / "opensearch.log")
        self.server.wait_until("OpenSearch to answer", self._is_ready)

    def _is_ready(self) -> bool:
        try:
            return bool(self.call("GET", "/_cluster/health")["status"] == "green")
        except OSError:
            return False

    def call(self, method: str, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Content-Type": "application/json"}, method=method)
        with DIRECT.open(request, timeout=60) as response:
            return json.load(response)

    def documents(self, indexes: str) -> dict[tuple[str, str], Any]:
        """Up to 10,000 documents by index and id. `indexes` may hold a wildcard, and need match none."""
        self.call("POST", f"/{indexes}/_refresh?ignore_unavailable=true")
        hits = self.call("GET", f"/{indexes}/_search?size=10000&ignore_unavailable=true")["hits"]["hits"]
        return {(hit["_index"], hit["_id"]): hit["_source"] for hit in hits}

    def close(self) -> None:
        self.server.kill()
        shutil.rmtree(self.folder)
