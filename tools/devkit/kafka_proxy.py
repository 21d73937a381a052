"""A proxy in front of a broker's listener, by which a test acts at an exact step of Kafka's protocol."""

import contextlib
import socket
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum

from devkit.network import Listener


class Request(IntEnum):
    PRODUCE = 0
    OFFSET_FETCH = 9
    SASL_HANDSHAKE = 17
    INIT_PRODUCER_ID = 22
    ADD_PARTITIONS_TO_TXN = 24
    ADD_OFFSETS_TO_TXN = 25
    END_TXN = 26
    TXN_OFFSET_COMMIT = 28
    SASL_AUTHENTICATE = 36


@dataclass
class Trap:
    """Springs at the next such request: before the broker gets it, or with `answered` before the client hears back.

    With `cuts`, the connection is then closed, and the frame is lost.
    """

    request: Request
    answered: bool
    action: Callable[[], object]
    cuts: bool = True
    sprung: threading.Event = field(default_factory=threading.Event)


def _read_frame(connection: socket.socket) -> bytes:
    size = connection.recv(4, socket.MSG_WAITALL)
    if len(size) < 4:
        raise ConnectionError
    return size + connection.recv(int.from_bytes(size), socket.MSG_WAITALL)


class KafkaProxy:
    """The broker's listener at `broker_port` must advertise `port`."""

    def __init__(self, port: int, broker_port: int) -> None:
        self.address, self.broker_port = f"127.0.0.1:{port}", broker_port
        self.is_down = False
        self._trap: Trap | None = None
        self._lock = threading.Lock()
        self._listener = Listener("127.0.0.1", port, self._serve)

    def set_trap(self, trap: Trap) -> Trap:
        self._trap = trap
        return trap

    def close(self) -> None:
        self._listener.close()

    def _serve(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", self.broker_port)) as broker:
            for end in (client, broker):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # A broker takes a connection's requests one at a time, too.
            while not self.is_down:
                request = _read_frame(client)
                (kind,) = struct.unpack_from(">h", request, 4)
                if self._cuts(kind, answered=False):
                    return
                broker.sendall(request)
                answer = _read_frame(broker)
                if self._cuts(kind, answered=True):
                    return
                client.sendall(answer)

    def _cuts(self, kind: int, answered: bool) -> bool:
        with self._lock:
            trap = self._trap
            if trap is None or (trap.request, trap.answered) != (kind, answered):
                return self.is_down
            self._trap = None
        trap.action()
        trap.sprung.set()
        return trap.cuts
