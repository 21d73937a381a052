"""A real Kubernetes API server, with its etcd, on loopback. Nothing runs the pods."""

import shutil
import ssl
import subprocess
import urllib.error
import urllib.request
import uuid
from pathlib import Path

from devkit.processes import Server, free_port
from devkit.programs import program


class ApiServer:
    def __init__(self, folder: Path) -> None:
        self.folder, self.token = folder, uuid.uuid4().hex
        port, store, peer = free_port(), f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
        self.port = port
        self.url, self.certificate, key = f"https://127.0.0.1:{port}", folder / "apiserver.crt", folder / "accounts.key"
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        (folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        etcd = {
            "data-dir": folder / "etcd",
            "listen-client-urls": store,
            "advertise-client-urls": store,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "unsafe-no-fsync": "true",
        }
        api = {
            "etcd-servers": store,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "cert-dir": folder,
            "token-auth-file": folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": self.url,
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-cluster-ip-range": "10.96.0.0/24",
        }
        self.servers = [
            Server(
                [program("kubernetes", name), *(f"--{flag}={value}" for flag, value in flags.items())],
                folder / f"{name}.log",
            )
            for name, flags in {"etcd": etcd, "kube-apiserver": api}.items()
        ]
        self.servers[1].wait_until("the API server", lambda: self.kubectl("get", "--raw=/readyz").returncode == 0)

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        access = [f"--server={self.url}", f"--token={self.token}", f"--certificate-authority={self.certificate}"]
        command = [program("kubernetes", "kubectl"), "--kubeconfig=/dev/null", *access, *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, env={"HOME": str(self.folder)})

    def get(self, path: str) -> bytes | None:
        """Cheaper than kubectl. None if there is no such object."""
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.certificate))
        request = urllib.request.Request(self.url + path, headers={"Authorization": f"Bearer {self.token}"})
        try:
            with urllib.request.build_opener(tls, urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
                return bytes(answer.read())
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
            return None

    def write_account(self, folder: Path, namespace: str, token: str) -> Path:
        """Fills a folder as Kubernetes fills that of a pod's service account."""
        folder.mkdir(parents=True)
        (folder / "token").write_text(token)
        (folder / "namespace").write_text(namespace)
        shutil.copy(self.certificate, folder / "ca.crt")
        return folder

    def close(self) -> None:
        for server in self.servers:
            server.kill()
