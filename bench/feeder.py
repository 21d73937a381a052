"""Writes topics at a steady rate while a job reads them."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from confluent_kafka import Producer


@dataclass
class Stream:
    topic: str
    producer: Producer
    messages: Iterator[tuple[str | None, bytes | None]]  # Keys and values.
    per_second: float
    sent: int = 0


class Feeder:
    def __init__(self, streams: Sequence[Stream]) -> None:
        self.streams = streams
        self.began = time.monotonic()

    def seconds(self) -> float:
        return time.monotonic() - self.began

    def feed_until(self, second: float) -> None:
        while (now := self.seconds()) < second:
            for stream in self.streams:
                # After a pause it catches up a little at a time, or the producer's queue would overflow.
                due = min(int(now * stream.per_second) - stream.sent, 10_000) if len(stream.producer) < 50_000 else 0
                for key, value in islice(stream.messages, due):
                    stream.producer.produce(stream.topic, value, key)
                    stream.sent += 1
                stream.producer.poll(0)
            time.sleep(0.001)

    def flush(self) -> None:
        for stream in self.streams:
            stream.producer.flush()
