"""A query without an end, whose result a test waits for."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from devkit.paths import MILLRACE
from devkit.processes import Server

Row = tuple[Any, ...]


class FollowedQuery:
    def __init__(self, script: str, log: Path, settings: Mapping[str, object]) -> None:
        settings = {"parallelism.default": 1, "table.local-time-zone": "UTC", **settings}
        options = [f"-D{key}={value}" for key, value in settings.items()]
        self.server = Server([MILLRACE, "run", "--output", "jsonl", *options, "-e", script], log)

    def changes(self) -> list[Row]:
        """Each has its kind first."""
        whole_lines = self.server.output().split("\n")[:-1]
        return [tuple(json.loads(line).values()) for line in whole_lines if line.startswith("{")]

    def result(self) -> Counter[str]:
        """A row that was retracted too often has a negative count."""
        counts = Counter[str]()
        for kind, *values in self.changes():
            counts[json.dumps(values)] += 1 if kind[0] == "+" else -1
        return counts

    def wait_for(self, rows: Iterable[Row]) -> None:
        """Until these are all of the result."""
        wanted = Counter(json.dumps(row) for row in rows)
        try:
            self.server.wait_until("the result", lambda: self.result() == wanted)
        except TimeoutError as error:
            wanted.subtract(self.result())
            raise TimeoutError(
                f"these rows are lacking, or too many: {[*(+wanted)][:9]}, {[*(-wanted)][:9]}"
            ) from error

    def failure(self) -> str:
        """Waits for the query to fail, and returns all that it has printed."""
        if self.server.process.wait(120) != 1:
            raise RuntimeError(f"exit status {self.server.process.returncode}: {self.server.output()}")
        return self.server.output()

    def close(self) -> None:
        self.server.terminate()
