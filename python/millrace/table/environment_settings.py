"""The settings of a TableEnvironment."""

from __future__ import annotations

from datetime import timedelta

from millrace.common.configuration import Configuration


class EnvironmentSettings:
    class Builder:
        def __init__(self) -> None:
            self._configuration = Configuration()

        def in_streaming_mode(self) -> EnvironmentSettings.Builder:
            self._configuration.set_string("execution.runtime-mode", "streaming")
            return self

        def in_batch_mode(self) -> EnvironmentSettings.Builder:
            self._configuration.set_string("execution.runtime-mode", "batch")
            return self

        def with_configuration(self, config: Configuration) -> EnvironmentSettings.Builder:
            self._configuration.add_all(config)
            return self

        def build(self) -> EnvironmentSettings:
            return EnvironmentSettings(Configuration(self._configuration))

    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration

    @staticmethod
    def new_instance() -> EnvironmentSettings.Builder:
        return EnvironmentSettings.Builder()

    @staticmethod
    def in_streaming_mode() -> EnvironmentSettings:
        return EnvironmentSettings.Builder().in_streaming_mode().build()

    @staticmethod
    def in_batch_mode() -> EnvironmentSettings:
        return EnvironmentSettings.Builder().in_batch_mode().build()

    def get_configuration(self) -> Configuration:
        return self._configuration

    def is_streaming_mode(self) -> bool:
        return str(self._configuration.get_string("execution.runtime-mode")).lower() != "batch"


class TableConfig:
    """A change holds from the next statement on, which fails if the value is not valid."""

    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration

    def get_configuration(self) -> Configuration:
        return self._configuration

    def add_configuration(self, configuration: Configuration) -> None:
        self._configuration.add_all(configuration)

    def set(self, key: str, value: str) -> TableConfig:
        self._configuration.set_string(key, value)
        return self

    def get(self, key: str, default_value: str | None = None) -> str | None:
        return self._configuration.get_string(key, default_value)

    def set_local_timezone(self, timezone_id: str) -> None:
        self.set("table.local-time-zone", timezone_id)

    def set_idle_state_retention(self, duration: timedelta) -> None:
        self.set("table.exec.state.ttl", f"{duration // timedelta(milliseconds=1)} ms")

    def set_python_executable(self, python_exec: str) -> None:
        self.set("python.executable", python_exec)
