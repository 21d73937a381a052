"""Servers that a program starts, waits for and stops."""

import ctypes
import os
import random
import shutil
import signal
import socket
import subprocess
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
PR_SET_PDEATHSIG = 1
LIBC = ctypes.CDLL(None)
PORT_SETS = 8
NOBODY = 65534
# With these, the AWS SDK reads no profile of this user, and does not ask a real instance for its role.
NO_AWS_ACCOUNT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
recent_ports: deque[int] = deque(maxlen=1000)


def wait_for(what: str, probe: Callable[[], T | None], timeout: float = 120) -> T:
    """Returns the first true value that the probe gives."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what} after {timeout:.0f} s")
        time.sleep(0.05)
    return value


def free_port() -> int:
    """A port below the range from which outgoing connections take theirs, so that it stays free over a restart.

    It may be bound only later, so it is not given out again, and pytest's processes draw from different sets.
    """
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw-1").removeprefix("gw")) + 1
    while True:
        port = random.SystemRandom().randrange(10_000 + worker % PORT_SETS, 32_000, PORT_SETS)
        if port in recent_ports:
            continue
        recent_ports.append(port)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def is_listening(port: int, host: str = "127.0.0.1") -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def without_root(*folders: Path) -> list[str]:
    """What precedes the command of a server that refuses to run as root. It then runs as `nobody`, in these folders."""
    if os.geteuid() != 0:
        return []
    for folder in folders:
        shutil.chown(folder, NOBODY)
    as_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--pdeathsig=KILL"]
    # Its programs lie in root's home, which others may not enter.
    return [*as_nobody, "--securebits=+no_setuid_fixup", "--inh-caps=+dac_override", "--ambient-caps=+dac_override"]


class Server:
    """A process whose output is appended to a file. It dies with the thread that started it."""

    def __init__(self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None) -> None:
        self.command, self.log, self.env = [str(word) for word in command], log, env
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**(os.environ if self.env is None else self.env), **NO_AWS_ACCOUNT},
                preexec_fn=lambda: LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
            )

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def has_said(self, text: str) -> Callable[[], bool]:
        """A probe of its output."""
        return lambda: text in self.output()

    def wait_until(self, what: str, probe: Callable[[], T | None]) -> T:
        """As wait_for, but fails at once, with the server's last words, if it exits."""

        def checked() -> T | None:
            if self.process.poll() is not None:
                raise RuntimeError(f"{self.log.stem} exited with {self.process.returncode}:\n{self.output()[-3000:]}")
            return probe()

        return wait_for(what, checked)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def terminate(self) -> int:
        """Sends SIGTERM, and returns the exit status."""
        self.process.terminate()
        return self.process.wait(60)


def output(*command: str | Path, **more: Any) -> str:
    """Runs a command that must succeed, and returns what it prints."""
    printed: str = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=300, **more).stdout
    return printed
