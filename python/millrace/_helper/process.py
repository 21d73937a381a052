"""Starts a channel for each number on standard input, and reports on standard output."""

import os
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from millrace._helper.channel import Channel
from millrace._helper.failure import user_frames
from millrace._helper.setup import Setup

SECONDS_TO_CLOSE = 4


class Reporter(threading.Thread):
    """Tells the engine each second that the process is alive, what the metrics are, and which call is stuck."""

    def __init__(self, out: TextIO, channels: list[Channel], timeout_seconds: float) -> None:
        super().__init__(daemon=True)
        self.out, self.channels, self.timeout_seconds = out, channels, timeout_seconds
        self.stalls: dict[Channel, tuple[object, int]] = {}  # Where each was, and for how many seconds.

    def run(self) -> None:
        while True:
            self.report("alive")
            for channel in list(self.channels):
                self.report_if_stuck(channel)
                for function, readers in list(channel.metrics.items()):
                    for name, read in list(readers.items()):
                        with suppress(Exception):  # A gauge may meet its function in the middle of a change.
                            self.report("metric", channel.name, function, name, str(float(read())))
            time.sleep(1)

    def report_if_stuck(self, channel: Channel) -> None:
        seen, seconds = self.stalls.get(channel, (None, 0))
        progress = channel.progress()
        seconds = seconds + 1 if channel.is_busy and progress == seen else 0
        self.stalls[channel] = (progress, seconds)
        if 0 < self.timeout_seconds <= seconds:
            frames = user_frames(traceback.extract_stack(sys._current_frames()[channel.ident or 0]))
            self.report(
                "stuck", f"a call in Python has not returned for {seconds} s", *(f"  {each}" for each in frames)
            )

    def report(self, *parts: str) -> None:
        print(*(part.replace("\t", " ").replace("\n", " ") for part in parts), sep="\t", file=self.out, flush=True)


def serve(folder: Path) -> None:
    # Functions read nothing, and what they print goes to the engine's log.
    numbers, reports = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", errors="replace")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    setup = Setup(folder)
    setup.make_importable()
    channels: list[Channel] = []
    Reporter(reports, channels, int(setup.values["call-timeout"]) / 1000).start()
    for number in numbers:
        channels.append(Channel(number.strip(), setup))
        channels[-1].start()
    deadline = time.monotonic() + SECONDS_TO_CLOSE
    for channel in channels:
        if not channel.is_busy:
            channel.join(max(deadline - time.monotonic(), 0))
    os._exit(0)  # A function may have left threads.
