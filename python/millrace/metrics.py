"""What a function may count and measure. The cluster's /metrics shows the values."""

from __future__ import annotations

from collections.abc import Callable

MOST_METRICS = 1000


class Counter:
    def __init__(self) -> None:
        self._count = 0

    def inc(self, n: int = 1) -> None:
        self._count += n

    def dec(self, n: int = 1) -> None:
        self._count -= n

    def get_count(self) -> int:
        return self._count

    mark_event = inc  # As a meter.


class Distribution:
    def __init__(self) -> None:
        self.count = self.sum = self.min = self.max = 0.0

    def update(self, value: float) -> None:
        self.min, self.max = (min(self.min, value), max(self.max, value)) if self.count else (value, value)
        self.count += 1
        self.sum += value


class MetricGroup:
    def __init__(self, readers: dict[str, Callable[[], float]], prefix: str = "") -> None:
        self._readers, self._prefix = readers, prefix

    def add_group(self, name: str, extra: str | None = None) -> MetricGroup:
        return MetricGroup(self._readers, f"{self._prefix}{name}." + (f"{extra}." if extra else ""))

    def gauge(self, name: str, obj: Callable[[], float]) -> None:
        if len(self._readers) < MOST_METRICS:
            self._readers.setdefault(self._prefix + name, obj)

    def counter(self, name: str) -> Counter:
        counter = Counter()
        self.gauge(name, counter.get_count)
        return counter

    def meter(self, name: str, time_span_in_seconds: int = 60) -> Counter:
        """It shows the count of its events, of which Prometheus takes the rate."""
        return self.counter(name)

    def distribution(self, name: str) -> Distribution:
        values, group = Distribution(), self.add_group(name)
        group.gauge("count", lambda: values.count)
        group.gauge("sum", lambda: values.sum)
        group.gauge("min", lambda: values.min)
        group.gauge("max", lambda: values.max)
        return values
