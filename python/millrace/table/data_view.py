"""Collections for accumulators, with which they are saved."""

from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class DataView:
    """PyFlink's base of the two."""


class ListView(DataView, Generic[Value]):
    def __init__(self) -> None:
        self._list: list[Value] = []

    def get(self) -> list[Value]:
        return self._list

    def add(self, value: Value) -> None:
        self._list.append(value)

    def add_all(self, values: Iterable[Value]) -> None:
        self._list.extend(values)

    def clear(self) -> None:
        self._list.clear()

    def __iter__(self) -> Iterator[Value]:
        return iter(self._list)


class MapView(DataView, Generic[Key, Value]):
    def __init__(self) -> None:
        self._dict: dict[Key, Value] = {}

    def get(self, key: Key) -> Value | None:
        return self._dict.get(key)

    def put(self, key: Key, value: Value) -> None:
        self._dict[key] = value

    def put_all(self, dict_value: Mapping[Key, Value]) -> None:
        self._dict.update(dict_value)

    def remove(self, key: Key) -> None:
        self._dict.pop(key, None)

    def contains(self, key: object) -> bool:
        return key in self._dict

    def items(self) -> ItemsView[Key, Value]:
        return self._dict.items()

    def keys(self) -> KeysView[Key]:
        return self._dict.keys()

    def values(self) -> ValuesView[Value]:
        return self._dict.values()

    def is_empty(self) -> bool:
        return not self._dict

    def clear(self) -> None:
        self._dict.clear()

    def __iter__(self) -> Iterator[Key]:
        return iter(self._dict)

    __getitem__, __setitem__, __delitem__, __contains__ = get, put, remove, contains
