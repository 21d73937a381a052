"""What the engine is told instead of a reply."""

import socket
import traceback
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

# The numbers of the engine's Fault.
QUERY, DATA, TRANSIENT = 1, 3, 5
# A restart may get past these, where any other exception would come again with the same row.
OUTAGES = (ConnectionError, TimeoutError, socket.gaierror)
MOST_CAUSES, MOST_FRAMES = 8, 12
OWN_CODE = str(Path(__file__).parents[1])


def user_frames(frames: Iterable[traceback.FrameSummary]) -> list[str]:
    """The innermost first."""
    own = (OWN_CODE + "/", "<frozen ")
    theirs = [
        frame for frame in frames if not frame.filename.startswith(own) and Path(frame.filename).name != "threading.py"
    ]
    return [
        f"at {frame.name} ({Path(frame.filename).name}:{frame.lineno})" for frame in theirs[: -MOST_FRAMES - 1 : -1]
    ]


class Failure(Exception):
    def __init__(self, fault: int, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.fault, self.hint = fault, hint


def failure_of(raised: BaseException, arguments: Sequence[Any] | None = None) -> Failure:
    if isinstance(raised, Failure):
        return raised
    lines: list[str] = []
    fault = DATA
    cause: BaseException | None = raised
    for depth in range(MOST_CAUSES):
        if cause is None:
            break
        lines.append(f"{'caused by ' if depth else ''}{type(cause).__name__}: {cause!s:.2000}")
        if depth == 0 and arguments is not None:
            lines.append(f"for the input ({', '.join(f'{value!r:.200}' for value in arguments)})")
        lines += user_frames(traceback.extract_tb(cause.__traceback__))
        fault = TRANSIENT if isinstance(cause, OUTAGES) else fault
        cause = cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)
    is_missing = isinstance(raised, ModuleNotFoundError)
    hint = "add the module to 'python.files', or install it for 'python.executable'" if is_missing else ""
    return Failure(fault, "\n  ".join(lines), hint)
