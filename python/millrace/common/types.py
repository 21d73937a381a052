"""Rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import Any


class RowKind(Enum):
    INSERT = 0
    UPDATE_BEFORE = 1
    UPDATE_AFTER = 2
    DELETE = 3

    def __str__(self) -> str:
        return ("+I", "-U", "+U", "-D")[self.value]


class Row:
    """Values by position, and by name if it has names: `Row(1, "a")` or `Row(id=1, name="a")`."""

    __slots__ = ("_fields", "_row_kind", "_values")
    _values: list[Any]
    _fields: Sequence[str]
    _row_kind: RowKind

    def __init__(self, *values: Any, **named: Any) -> None:
        if values and named:
            raise ValueError("a Row takes its values by position or by name, and not both")
        self._fill(list(values or named.values()), list(named), RowKind.INSERT)

    def _fill(self, values: list[Any], names: Sequence[str], kind: RowKind) -> None:
        object.__setattr__(self, "_values", values)
        object.__setattr__(self, "_fields", names)
        object.__setattr__(self, "_row_kind", kind)

    @staticmethod
    def of(values: Sequence[Any], names: Sequence[str], kind: RowKind = RowKind.INSERT) -> Row:
        row = Row.__new__(Row)
        row._fill(list(values), names, kind)
        return row

    @staticmethod
    def of_kind(row_kind: RowKind, *values: Any, **named: Any) -> Row:
        row = Row(*values, **named)
        row.set_row_kind(row_kind)
        return row

    def __call__(self, *values: Any) -> Row:
        """A row of names makes rows with those names."""
        return Row.of(values, self._values)

    def get_row_kind(self) -> RowKind:
        return self._row_kind

    def set_row_kind(self, row_kind: RowKind) -> None:
        self._row_kind = row_kind

    def set_field_names(self, field_names: Sequence[str]) -> None:
        self._fields = list(field_names)

    def get_fields_by_names(self, names: Sequence[str]) -> list[Any]:
        """By position, unless the row has just these names."""
        return [self[name] for name in names] if set(names) == set(self._fields) else self._values

    def as_dict(self, recursive: bool = False) -> dict[str, Any]:
        def plain(value: Any) -> Any:
            if isinstance(value, list):
                return [plain(element) for element in value]
            if isinstance(value, dict):
                return {key: plain(element) for key, element in value.items()}
            return value.as_dict(True) if isinstance(value, Row) else value

        if not self._fields and self._values:
            raise TypeError("the Row has no names")
        return dict(zip(self._fields, map(plain, self._values) if recursive else self._values, strict=True))

    def _place_of(self, key: int | slice | str) -> Any:
        if isinstance(key, str) and key not in self._fields:
            raise KeyError(key)
        return self._fields.index(key) if isinstance(key, str) else key

    def __getitem__(self, key: int | slice | str) -> Any:
        return self._values[self._place_of(key)]

    def __setitem__(self, key: int | str, value: Any) -> None:
        self._values[self._place_of(key)] = value

    def __getattr__(self, name: str) -> Any:
        if name in Row.__slots__ or name not in self._fields:
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in Row.__slots__:
            object.__setattr__(self, name, value)
        else:
            self[name] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return Row.of, (self._values, self._fields, self._row_kind)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, item: object) -> bool:
        return item in self._values

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Row) and (self._values, self._row_kind) == (other._values, other._row_kind)

    def __lt__(self, other: Row) -> bool:
        return self._values < other._values

    def __hash__(self) -> int:
        return hash(tuple(self._values))

    def __repr__(self) -> str:
        if self._fields:
            return f"Row({', '.join(f'{name}={value!r}' for name, value in self.as_dict().items())})"
        return f"<Row({', '.join(map(repr, self._values))})>"
