"""Scripts over tables whose options are a dict."""

import json
import tempfile
from collections.abc import Mapping
from typing import Any

from devkit.cluster import millrace

BOUNDED = {"scan.startup.mode": "earliest-offset", "scan.bounded.mode": "latest-offset"}


def option_list(*options: Mapping[str, object]) -> str:
    merged = {key: str(value).replace("'", "''") for some in options for key, value in some.items()}
    return ", ".join(f"'{key}' = '{value}'" for key, value in merged.items())


def table(name: str, columns: str, *options: Mapping[str, object], clause: str = "") -> str:
    return f"CREATE TABLE {name} ({columns}) {clause} WITH ({option_list(*options)});\n"


def topic_options(brokers: str, topic: str, format: str = "json") -> dict[str, str]:
    return {"connector": "kafka", "properties.bootstrap.servers": brokers, "topic": topic, "format": format}


def file_options(path: object, format: str = "json") -> dict[str, str]:
    return {"connector": "filesystem", "path": str(path), "format": format}


def changes(sql: str) -> list[dict[str, Any]]:
    """Runs a script that must succeed, and returns the rows of its query, each with its `op`."""
    done = millrace("run", "--output", "jsonl", "-Dtable.local-time-zone=UTC", "-Dparallelism.default=1", "-e", sql)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return [json.loads(line) for line in done.stdout.splitlines()]


def rows(sql: str) -> list[tuple[Any, ...]]:
    """The same without the names and the `op`."""
    return [tuple(change.values())[1:] for change in changes(sql)]


def failure(sql: str) -> str:
    """Runs a script that must fail, and returns its message."""
    done = millrace("run", "-Dparallelism.default=1", "-e", sql)
    if done.returncode != 1:
        raise RuntimeError(f"exit status {done.returncode}: {done.stdout}{done.stderr}")
    return done.stderr


def checked(sql: str) -> str:
    """What `millrace check` says of a script."""
    with tempfile.NamedTemporaryFile("w", suffix=".sql") as file:
        print(sql, file=file, flush=True)
        done = millrace("check", file.name)
    return done.stdout + done.stderr
