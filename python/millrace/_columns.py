"""Between columns in Arrow's layout and lists of Python's values."""

from array import array
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import ROUND_HALF_UP, Context, Decimal
from itertools import accumulate, chain, pairwise
from typing import Any

from millrace._types import DataType, DataTypes
from millrace._wire import Reader, Writer
from millrace.common.types import Row

# The array module's code for each kind of a fixed width.
CODES = {"NULL": "B", "BOOLEAN": "B", "TINYINT": "b", "SMALLINT": "h", "INT": "i", "BIGINT": "q", "FLOAT": "f"}
CODES |= {"DOUBLE": "d", "DATE": "i", "TIME": "i", "INTERVAL MONTH": "i", "INTERVAL SECOND(3)": "q"}
TEXTS, BINARIES = ("CHAR", "VARCHAR", "VARIANT"), ("BINARY", "VARBINARY", "BITMAP")
LISTS, TIMESTAMPS = ("ARRAY", "MAP", "MULTISET"), ("TIMESTAMP", "TIMESTAMP_LTZ")
EPOCH, MICROSECOND, MILLISECOND = datetime(1970, 1, 1), timedelta(microseconds=1), timedelta(milliseconds=1)
UTC_EPOCH = EPOCH.replace(tzinfo=timezone.utc)
EXACT = Context(prec=100, rounding=ROUND_HALF_UP)


class WrongValue(Exception):
    """A value does not fit its column."""


def _is_wide(data_type: DataType) -> bool:
    return data_type.kind == "DECIMAL" or (data_type.kind in TIMESTAMPS and data_type.precision > 6)


def _children_of(data_type: DataType) -> list[DataType]:
    return data_type.field_types() + [DataTypes.INT(False)] * (data_type.kind == "MULTISET")


def _from_number(data_type: DataType, zone: tzinfo) -> Callable[[Any], Any] | None:
    """None if the number is the value."""
    per_micro = 1000 if _is_wide(data_type) else 1
    readers: dict[str, Callable[[Any], Any]] = {
        "BOOLEAN": bool,
        "DECIMAL": lambda unscaled: Decimal(unscaled).scaleb(-data_type.scale, EXACT),
        "DATE": lambda days: EPOCH.date() + timedelta(days),
        "TIME": lambda millis: (EPOCH + millis * MILLISECOND).time(),
        "TIMESTAMP": lambda count: EPOCH + count // per_micro * MICROSECOND,
        "TIMESTAMP_LTZ": lambda count: (UTC_EPOCH + count // per_micro * MICROSECOND).astimezone(zone),
        "INTERVAL SECOND(3)": lambda millis: millis * MILLISECOND,
    }
    return readers.get(data_type.kind)


def read_column(source: Reader, data_type: DataType, zone: tzinfo) -> list[Any]:
    kind, rows, validity = data_type.kind, source.varint(), source.sized()
    offsets = source.raw(4 * (rows + 1)).cast("I").tolist() if kind in TEXTS + BINARIES + LISTS else []
    data = source.sized()
    children = [read_column(source, child, zone) for child in _children_of(data_type)]
    values: list[Any]
    if kind in TEXTS + BINARIES:
        content = bytes(data)
        is_ascii_text = kind in TEXTS and content.isascii()
        whole = content.decode() if is_ascii_text else content
        values = [whole[begin:end] for begin, end in pairwise(offsets)]
        if kind in TEXTS and not is_ascii_text:
            values = [value.decode(errors="replace") for value in values]
    elif kind == "ARRAY":
        values = [children[0][begin:end] for begin, end in pairwise(offsets)]
    elif kind in LISTS:
        keys, items = children
        values = [dict(zip(keys[begin:end], items[begin:end], strict=True)) for begin, end in pairwise(offsets)]
    elif kind == "ROW":
        names = data_type.field_names()
        values = [Row.of([child[row] for child in children], names) for row in range(rows)]
    elif _is_wide(data_type):
        values = [int.from_bytes(data[at : at + 16], "little", signed=True) for at in range(0, len(data), 16)]
    else:
        numbers = array(CODES.get(kind, "q"))
        numbers.frombytes(data)
        values = list[Any](numbers.tolist())
    bits = f"{int.from_bytes(validity, 'little') | 1 << 8 * len(validity):b}"[:0:-1]
    row = -1
    while 0 <= (row := bits.find("0", row + 1)) < rows:
        values[row] = None
    convert = _from_number(data_type, zone)
    return [None if value is None else convert(value) for value in values] if convert else values


def _to_number(data_type: DataType, zone: tzinfo) -> Callable[[Any], int] | None:
    def unscaled(value: Decimal | float) -> int:
        number = int(Decimal(str(value)).scaleb(data_type.scale, EXACT).to_integral_value(context=EXACT))
        if abs(number) >= 10**data_type.precision:
            raise OverflowError
        return number

    def since_epoch(value: datetime) -> int:
        if data_type.kind == "TIMESTAMP":
            micros = (value.replace(tzinfo=None) - EPOCH) // MICROSECOND
        else:
            micros = ((value if value.tzinfo else value.replace(tzinfo=zone)) - UTC_EPOCH) // MICROSECOND
        return micros * 1000 if _is_wide(data_type) else micros - micros % int(10 ** (6 - data_type.precision))

    def of_day(value: time) -> int:
        return (datetime.combine(EPOCH, value, None) - EPOCH) // MILLISECOND

    writers: dict[str, Callable[[Any], int]] = {
        "BOOLEAN": lambda value: (False, True).index(value),
        "DECIMAL": unscaled,
        "DATE": lambda value: date.toordinal(value) - EPOCH.toordinal(),
        "TIME": of_day,
        "TIMESTAMP": since_epoch,
        "TIMESTAMP_LTZ": since_epoch,
        "INTERVAL SECOND(3)": lambda value: value // MILLISECOND,
    }
    return writers.get(data_type.kind)


def fields_of(value: Any, names: Sequence[str]) -> Sequence[Any]:
    """Takes a Row, a dict, a tuple or a list."""
    if isinstance(value, Mapping):
        return [value.get(name) for name in names]
    fields = value.get_fields_by_names(names) if isinstance(value, Row) else value
    if not isinstance(fields, list | tuple) or len(fields) != len(names):
        raise WrongValue(f"{value!r:.200} is not a row of {len(names)} fields")
    return fields


def _elements_of(value: Any) -> Sequence[Any]:
    if isinstance(value, str | bytes | Mapping):
        raise TypeError
    return list(value)


def _write_values(values: Sequence[Any], data_type: DataType, zone: tzinfo, out: Writer) -> None:
    """All but the count and the validity."""
    kind, child_types = data_type.kind, _children_of(data_type)
    if kind in TEXTS + BINARIES:
        encode: Callable[[Any], bytes] = str.encode if kind in TEXTS else lambda value: bytes(memoryview(value))
        pieces = [b"" if value is None else encode(value) for value in values]
        out.extend(array("I", accumulate(map(len, pieces), initial=0)).tobytes())
        out.sized(b"".join(pieces))
    elif kind in LISTS:
        if kind == "ARRAY":
            parts = [[() if value is None else _elements_of(value) for value in values]]
        else:
            maps: list[dict[Any, Any]] = [{} if value is None else value for value in values]
            parts = [[list(each.keys()) for each in maps], [list(each.values()) for each in maps]]
        out.extend(array("I", accumulate(map(len, parts[0]), initial=0)).tobytes())
        out.sized(b"")
        for part, child in zip(parts, child_types, strict=True):
            write_column(list(chain.from_iterable(part)), child, zone, out)
    elif kind == "ROW":
        names = data_type.field_names()
        rows = [None if value is None else fields_of(value, names) for value in values]
        out.sized(b"")
        for place, child in enumerate(child_types):
            if not child.is_nullable and any(row is not None and row[place] is None for row in rows):
                raise WrongValue(f"None is no value of {child}")
            write_column([None if row is None else row[place] for row in rows], child.nullable(), zone, out)
    else:
        convert = _to_number(data_type, zone)
        numbers = [0 if value is None else convert(value) if convert else value for value in values]
        if _is_wide(data_type):
            out.sized(b"".join(number.to_bytes(16, "little", signed=True) for number in numbers))
        else:
            out.sized(array(CODES.get(kind, "q"), numbers).tobytes())


def write_column(values: Sequence[Any], data_type: DataType, zone: tzinfo, out: Writer) -> None:
    """Raises WrongValue."""
    nulls = [row for row, value in enumerate(values) if value is None]
    if nulls and not data_type.is_nullable:
        raise WrongValue(f"None is no value of {data_type}")
    validity = bytearray(b"\xff" * 8 * (nulls[-1] // 64 + 1 if nulls else 0))
    for row in nulls:
        validity[row >> 3] &= ~(1 << (row & 7))
    out.varint(len(values))
    out.sized(bytes(validity))
    try:
        _write_values(values, data_type, zone, out)
    except (ArithmeticError, AttributeError, TypeError, ValueError):
        if len(values) == 1:
            raise WrongValue(f"{values[0]!r:.200} is no value of {data_type}") from None
        for value in values:
            write_column([value], data_type, zone, Writer())
        raise
