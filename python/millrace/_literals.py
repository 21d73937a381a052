"""Python's values as SQL."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from millrace._columns import MILLISECOND, UTC_EPOCH, fields_of
from millrace._frames import INTEGERS
from millrace._types import DataType, DataTypes, RowField, quote_name
from millrace.common.types import Row

# A subclass comes before its base.
INFERRED = {
    bool: DataTypes.BOOLEAN(),
    int: DataTypes.BIGINT(),
    float: DataTypes.DOUBLE(),
    str: DataTypes.STRING(),
    bytes: DataTypes.BYTES(),
    bytearray: DataTypes.BYTES(),
    Decimal: DataTypes.DECIMAL(38, 18),
    datetime: DataTypes.TIMESTAMP(),
    date: DataTypes.DATE(),
    time: DataTypes.TIME(3),
}


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def infer_row_type(rows: Sequence[Any]) -> DataType:
    first = rows[0]
    named = list(first) if isinstance(first, Mapping) else getattr(first, "_fields", None)
    names = named or [f"_{place + 1}" for place in range(len(first))]
    columns = zip(*(fields_of(row, names) for row in rows), strict=True)
    return DataTypes.ROW([RowField(name, infer_type(column)) for name, column in zip(names, columns, strict=True)])


def infer_type(values: Iterable[Any]) -> DataType:
    present = [value for value in values if value is not None]
    if not present:
        raise ValueError("the type of a column without values cannot be inferred: give a schema")
    if all(isinstance(value, Row | tuple) for value in present):
        return infer_row_type(present)
    if all(isinstance(value, list) for value in present):
        return DataTypes.ARRAY(infer_type(element for value in present for element in value))
    if all(isinstance(value, dict) for value in present):
        keys = infer_type(key for value in present for key in value)
        return DataTypes.MAP(keys, infer_type(item for value in present for item in value.values()))
    found = {next((each for base, each in INFERRED.items() if isinstance(value, base)), None) for value in present}
    if len(found) > 1 or (only := found.pop()) is None:
        classes = ", ".join(sorted({type(value).__name__ for value in present}))
        raise TypeError(f"no type of SQL can be inferred for a column of {classes}: give a schema")
    return only


def _array(elements: Iterable[Any], data_type: DataType) -> str:
    if literals := [literal(element, data_type) for element in elements]:
        return f"ARRAY[{', '.join(literals)}]"
    return f"ARRAY_REMOVE(ARRAY[{literal(None, data_type)}], NULL)"  # SQL has no empty array.


def _uncast(value: Any, data_type: DataType) -> str:
    kind, children = data_type.kind, data_type.field_types()
    if kind == "ROW":
        return f"ROW({', '.join(map(literal, fields_of(value, data_type.field_names()), children))})"
    if kind == "ARRAY":
        return _array(value, children[0])
    if kind == "MAP":
        entries = dict(value)
        return f"MAP_FROM_ARRAYS({_array(entries.keys(), children[0])}, {_array(entries.values(), children[1])})"
    if kind in ("BINARY", "VARBINARY"):
        return f"x'{memoryview(value).hex()}'"
    if kind in INTEGERS:
        return quote_text(str(operator.index(value)))
    if kind in ("FLOAT", "DOUBLE"):
        return quote_text(repr(float(value)).replace("nan", "NaN").replace("inf", "Infinity"))
    if kind == "TIMESTAMP_LTZ" and value.tzinfo:
        millis, rest = divmod(value - UTC_EPOCH, MILLISECOND)
        if rest:
            raise ValueError(f"{value} has a zone, and so must be whole in milliseconds")
        return f"TO_TIMESTAMP_LTZ({millis}, 3)"
    return quote_text(format(value, "f") if isinstance(value, Decimal) else str(value))


def literal(value: Any, data_type: DataType) -> str:
    return f"CAST({'NULL' if value is None else _uncast(value, data_type)} AS {data_type.nullable()})"


def query_of(rows: Sequence[Any], row_type: DataType) -> str:
    names, types = row_type.field_names(), row_type.field_types()
    values = ",\n".join(
        f"({', '.join(map(literal, fields_of(row, names), types))})" for row in rows or [[None] * len(names)]
    )
    columns = ", ".join(map(quote_name, names))
    return f"SELECT * FROM (VALUES {values}) AS elements ({columns}){'' if rows else ' WHERE FALSE'}"
