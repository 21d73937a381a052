"""Of pyflink.datastream, what a program needs to make its StreamTableEnvironment."""

from __future__ import annotations

from enum import Enum
from typing import NoReturn

from millrace.common.configuration import Configuration


class RuntimeExecutionMode(Enum):
    STREAMING = 0
    BATCH = 1


class CheckpointingMode(Enum):
    EXACTLY_ONCE = 0
    AT_LEAST_ONCE = 1


class StreamExecutionEnvironment:
    """It only holds settings, which it shares with the table environments that are made of it."""

    def __init__(self, configuration: Configuration) -> None:
        self.configuration = configuration

    @staticmethod
    def get_execution_environment(configuration: Configuration | None = None) -> StreamExecutionEnvironment:
        return StreamExecutionEnvironment(Configuration(configuration))

    def _set(self, key: str, value: object) -> StreamExecutionEnvironment:
        self.configuration.set_string(key, str(value))
        return self

    def _extend(self, key: str, separator: str, *paths: str) -> None:
        self._set(key, separator.join(filter(None, [self.configuration.get_string(key), *paths])))

    def set_parallelism(self, parallelism: int) -> StreamExecutionEnvironment:
        return self._set("parallelism.default", parallelism)

    def set_max_parallelism(self, max_parallelism: int) -> StreamExecutionEnvironment:
        return self._set("pipeline.max-parallelism", max_parallelism)

    def set_runtime_mode(self, execution_mode: RuntimeExecutionMode) -> StreamExecutionEnvironment:
        return self._set("execution.runtime-mode", execution_mode.name)

    def enable_checkpointing(self, interval: int, mode: CheckpointingMode | None = None) -> StreamExecutionEnvironment:
        if mode:
            self._set("execution.checkpointing.mode", mode.name)
        return self._set("execution.checkpointing.interval", f"{interval} ms")

    def add_jars(self, *jars_path: str) -> None:
        self._extend("pipeline.jars", ";", *jars_path)

    def add_python_file(self, file_path: str) -> None:
        self._extend("python.files", ",", file_path)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"Millrace runs SQL, and has no DataStream API such as `{name}`: see docs/python.md")
