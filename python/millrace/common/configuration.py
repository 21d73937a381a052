"""Settings, before there is an environment."""

from __future__ import annotations


class Configuration:
    def __init__(self, other: Configuration | None = None) -> None:
        self._values: dict[str, str] = other.to_dict() if other else {}

    def set_string(self, key: str, value: str) -> Configuration:
        self._values[key] = str(value)
        return self

    def set_integer(self, key: str, value: int) -> Configuration:
        return self.set_string(key, str(value))

    def set_float(self, key: str, value: float) -> Configuration:
        return self.set_string(key, str(value))

    def set_boolean(self, key: str, value: bool) -> Configuration:
        return self.set_string(key, "true" if value else "false")

    def get_string(self, key: str, default_value: str | None = None) -> str | None:
        return self._values.get(key, default_value)

    def contains_key(self, key: str) -> bool:
        return key in self._values

    def remove_config(self, key: str) -> bool:
        return self._values.pop(key, None) is not None

    def add_all(self, other: Configuration) -> Configuration:
        self._values.update(other.to_dict())
        return self

    def to_dict(self) -> dict[str, str]:
        return dict(self._values)
