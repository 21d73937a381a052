"""The `millrace` process through which a TableEnvironment runs SQL, there or on a cluster."""

import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import threading
from collections.abc import Mapping
from enum import IntEnum
from pathlib import Path

from millrace._wire import Reader, Writer

# These hold for a whole process, so they must be set before the first statement.
PROCESS_SETTINGS = ("millrace.memory.", "millrace.java.", "millrace.security.", "s3.", "security.")
# Anyone may read a command line.
VARIABLES_OF_SECRETS = {"s3.access-key": "AWS_ACCESS_KEY_ID", "s3.secret-key": "AWS_SECRET_ACCESS_KEY"}
VARIABLES_OF_SECRETS |= {"s3.access.key": "AWS_ACCESS_KEY_ID", "s3.secret.key": "AWS_SECRET_ACCESS_KEY"}
ADDRESS_SETTINGS = ("execution.target", "rest.address", "rest.port")


class TableException(Exception):
    """A statement or a job has failed."""


class Request(IntEnum):
    EXECUTE = 0
    HEADER = 1
    ROWS = 2
    TEXT = 3
    CLOSE = 4
    AWAIT_JOB = 5
    CANCEL_JOB = 6


def is_of_process(key: str) -> bool:
    return key.startswith(PROCESS_SETTINGS) or key in ADDRESS_SETTINGS


def find_program() -> str:
    """The one that was installed with this package: beside its lib/millrace/python, or by its wheel."""
    prefix = Path(__file__).resolve().parent.joinpath("../../../..").resolve()
    scripts = [sysconfig.get_path("scripts", scheme) for scheme in (sysconfig.get_default_scheme(), "posix_user")]
    folders = [str(prefix / "bin"), str(prefix), *scripts, os.environ.get("PATH", "")]
    if program := shutil.which("millrace", path=os.pathsep.join(folders)):
        return program
    raise TableException("the program `millrace` is neither beside this package nor on the PATH")


def cluster_of(settings: Mapping[str, str]) -> str | None:
    if settings.get("execution.target") == "remote":
        return f"{settings.get('rest.address', '127.0.0.1')}:{settings.get('rest.port', '8081')}"
    return os.environ.get("MILLRACE_JOBMANAGER") or None


class Engine:
    """Safe from any thread."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        cluster = cluster_of(settings)
        self.is_local = cluster is None
        options = [f"--jobmanager={cluster}"] if cluster else []
        # A function may import whatever its program can.
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(os.path.abspath(path) for path in sys.path)}
        for key, value in settings.items():
            if key in VARIABLES_OF_SECRETS:
                variables[VARIABLES_OF_SECRETS[key]] = value
            elif key.startswith(PROCESS_SETTINGS):
                options.append(f"-D{key}={value}")
        self._socket, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, so that Ctrl-C reaches only the program.
            self._process = subprocess.Popen(
                [find_program(), "drive", str(theirs.fileno()), *options],
                stdin=subprocess.DEVNULL,
                env=variables,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._lock = threading.Lock()
        self._discarded: list[int] = []
        self._received = bytearray()
        self._replies_owed = 0  # A call that was interrupted has left its reply.

    def discard(self, statement: int) -> None:
        """Closes a statement, which cancels its query. The garbage collector may call it in the middle of a call."""
        self._discarded.append(statement)
        if not self._lock.locked() and self._socket.fileno() >= 0:
            self._close_discarded()

    def _close_discarded(self) -> None:
        discarded, self._discarded = self._discarded, []
        for statement in discarded:
            self.call(Request.CLOSE, statement)

    def call(self, request: Request, subject: int | str) -> Reader:
        """The subject is a statement's text or number, or a job's id."""
        self._close_discarded()
        message = Writer([request])
        if isinstance(subject, str):
            message.text(subject)
        else:
            message.varint(subject)
        with self._lock:
            try:
                while self._replies_owed:
                    self._receive()
                self._socket.sendall(message.framed())
                self._replies_owed += 1
                reply = self._receive()
            except (EOFError, OSError):
                raise TableException(f"the millrace process has ended with status {self._process.wait()}") from None
        if reply.byte():
            raise TableException(reply.text())
        return reply

    def _receive(self) -> Reader:
        while len(self._received) < (end := 4 + int.from_bytes(self._received[:4], "little")):
            if not (piece := self._socket.recv(1 << 20)):
                raise EOFError
            self._received += piece
        reply = Reader(self._received[4:end])
        del self._received[:end]
        self._replies_owed -= 1
        return reply

    def close(self) -> None:
        """Ends the jobs that run in the process."""
        self._socket.close()
        self._process.wait()
