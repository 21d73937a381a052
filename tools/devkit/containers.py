"""Runs an image's containers with runc, each as the image's user on a read-only root."""

import json
import os
import subprocess
import uuid
from pathlib import Path

from devkit.processes import Server
from devkit.programs import program
from package.image import buildah


class Containers:
    """They share this machine's network, unless told otherwise, and one volume at /var/lib/millrace."""

    def __init__(self, archive: Path, folder: Path) -> None:
        self.folder, storage = folder, folder / "storage"
        name = buildah(storage, "from", "--quiet", f"docker-archive:{archive}")
        self.root = Path(buildah(storage, "mount", name))
        self.config = json.loads(buildah(storage, "inspect", name))["OCIv1"]["config"]
        self.user, self.group = map(int, self.config["User"].split(":"))
        (folder / "volume").mkdir()
        os.chown(folder / "volume", self.user, self.group)
        self.runc = [program("containers", "runc"), f"--root={folder}/runc"]
        self.servers: dict[str, Server] = {}

    def _prepare(self, arguments: tuple[str, ...], has_own_network: bool) -> list[str]:
        """Returns the command that runs a new container. Its last word is the container's name."""
        (bundle := self.folder / f"millrace-{uuid.uuid4().hex[:12]}").mkdir()
        subprocess.run([*self.runc, "spec", f"--bundle={bundle}"], check=True)
        spec = json.loads((bundle / "config.json").read_text())
        spec["root"] = {"path": str(self.root), "readonly": True}
        spec["process"] |= {
            "terminal": False,
            "user": {"uid": self.user, "gid": self.group},
            "args": [*self.config["Entrypoint"], *arguments],
            "env": self.config["Env"],
            "cwd": self.config["WorkingDir"],
        }
        spec["mounts"] += [
            {"destination": "/var/lib/millrace", "source": str(self.folder / "volume"), "options": ["rbind"]},
            {"destination": "/tmp", "source": "tmpfs", "type": "tmpfs"},
        ]
        if not has_own_network:
            spec["linux"]["namespaces"].remove({"type": "network"})
        (bundle / "config.json").write_text(json.dumps(spec))
        return [*self.runc, "run", f"--bundle={bundle}", bundle.name]

    def start(self, *arguments: str, has_own_network: bool = False) -> Server:
        command = self._prepare(arguments, has_own_network)
        name = command[-1]
        self.servers[name] = Server(command, self.folder / f"{name}.log")
        return self.servers[name]

    def run(self, *arguments: str) -> str:
        return subprocess.check_output(
            self._prepare(arguments, False), stdin=subprocess.DEVNULL, text=True, timeout=120
        )

    def succeeds_in(self, server: Server, *command: str) -> bool:
        """Runs a command in a container that has started, as `kubectl exec` does."""
        done = subprocess.run([*self.runc, "exec", server.command[-1], *command], input=b"", capture_output=True)
        return done.returncode == 0

    def close(self) -> None:
        for name, server in self.servers.items():
            subprocess.run([*self.runc, "delete", "--force", name])
            server.kill()
