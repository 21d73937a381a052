"""SeaweedFS as an S3 service on loopback, and a client that shares no code with Millrace."""

import io
import json
import shutil
import uuid
from pathlib import Path

from minio import Minio
from minio.error import MinioException
from urllib3 import PoolManager
from urllib3.exceptions import HTTPError

from devkit.processes import Server, free_port, is_listening
from devkit.programs import program

ACCESS_KEY, SECRET_KEY = "millrace-tests", "not/a+real=secret"


class ObjectStore:
    def __init__(self, folder: Path) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        identity = {
            "name": "tests",
            "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
            "actions": ["Admin", "Read", "List", "Write"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        (folder / "s3").mkdir()
        ports = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        flags = {name: free_port() for name in ports} | {
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": folder / "s3",
            "master.telemetry": "false",
            "master.electionTimeout": "200ms",
            "master.heartbeatInterval": "50ms",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 1000,
            "volume.minFreeSpace": 0,
            "filer.localSocket": folder / "f.sock",
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.localSocket": folder / "s.sock",
            "s3.domainName": "storage.test",
            "s3.port": self.port,
            "s3.port.iceberg": 0,
        }
        self.elections = folder / "s3" / f"m{flags['master.port']}"
        self.sockets = [f"/tmp/seaweedfs-{name.split('.')[0]}-grpc-{flags[name]}.sock" for name in ports[1::2]]
        command: list[str | Path] = [
            program("s3", "weed"),
            "server",
            *(f"-{flag}={value}" for flag, value in flags.items()),
        ]
        env = {"HOME": str(folder), "TMPDIR": str(folder), "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        self.server = Server(command, folder / "seaweedfs.log", env)
        http = PoolManager(retries=False, timeout=60)
        self.client = Minio(
            f"127.0.0.1:{self.port}", ACCESS_KEY, SECRET_KEY, secure=False, region="us-east-1", http_client=http
        )
        self.wait_until_ready()
        # It takes one write at once, and holds up the next until it has run for about 20 s.
        self.wait_until_ready()

    def start_again(self) -> None:
        """After it was killed. With the record of its elections, which holds no data, it would wait longer."""
        shutil.rmtree(self.elections)
        self.server.start()
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        def takes_writes() -> bool:
            try:
                if not self.client.bucket_exists("tests"):
                    self.client.make_bucket("tests")
                self.write("s3://tests/probe", b"?" * 4096)
            except (MinioException, HTTPError):
                return False
            return True

        self.server.wait_until("S3", lambda: is_listening(self.port) and takes_writes())

    def settings(self, url: str = "") -> dict[str, str]:
        """With which Millrace reaches it, or a proxy in front of it."""
        return {"s3.endpoint": url or self.url, "s3.access-key": ACCESS_KEY, "s3.secret-key": SECRET_KEY}

    def new_folder(self) -> str:
        return f"s3://tests/{uuid.uuid4().hex[:12]}"

    def list(self, folder: str) -> list[str]:
        """The paths of all objects below it."""
        bucket, key = _split(folder)
        found = self.client.list_objects(bucket, key + "/", recursive=True)
        return [f"s3://{bucket}/{each.object_name}" for each in found if not each.is_dir]

    def read(self, path: str) -> bytes:
        return self.client.get_object(*_split(path)).read()

    def write(self, path: str, content: bytes) -> None:
        self.client.put_object(*_split(path), io.BytesIO(content), len(content))

    def remove(self, path: str) -> None:
        self.client.remove_object(*_split(path))

    def close(self) -> None:
        self.server.kill()
        for socket in self.sockets:
            Path(socket).unlink(missing_ok=True)


def _split(path: str) -> tuple[str, str]:
    bucket, _, key = path.removeprefix("s3://").partition("/")
    return bucket, key
