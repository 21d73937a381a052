"""Prints Millrace's rate for each of several jobs, beside that of other engines."""

import statistics
from collections import defaultdict
from collections.abc import Mapping

from engines import Run, rate


class Comparison:
    def __init__(self) -> None:
        self.rates: list[float] = []
        self.ratios: dict[str, list[float]] = defaultdict(list)

    def add(self, name: str, events: int, ours: Run, others: Mapping[str, float]) -> None:
        """`others` has the CPU-seconds of Flink on each of its state backends, and of the "cluster"."""
        self.rates.append(events / ours.cpu_seconds)
        line = f"{name}\tmillrace {rate(events, ours.cpu_seconds)} in {ours.resident_mib} MiB"
        for other, theirs in others.items():
            self.ratios[other].append(theirs / ours.cpu_seconds)
            line += f"\t{other} {rate(events, theirs)} ({self.ratios[other][-1]:.2f}x the CPU)"
        print(line, flush=True)

    def print_means(self) -> None:
        print(f"millrace: geometric mean {rate(statistics.geometric_mean(self.rates), 1)}")
        for other, each in self.ratios.items():
            mean = statistics.geometric_mean(each)
            print(f"{other}: geometric mean {mean:.2f}x, {min(each):.2f}x to {max(each):.2f}x")
