"""The parts of the engine's messages. docs/contributing/helper-protocol.md has them."""

import re
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from millrace._types import KINDS, DataType, RowField


class Reader:
    def __init__(self, message: bytes | bytearray) -> None:
        self.message = memoryview(message)
        self.position = 0

    def raw(self, size: int) -> memoryview:
        self.position += size
        return self.message[self.position - size : self.position]

    def byte(self) -> int:
        return self.raw(1)[0]

    def varint(self) -> int:
        value = shift = 0
        while (byte := self.byte()) >= 0x80:
            value |= (byte & 0x7F) << shift
            shift += 7
        return value | byte << shift

    def sized(self) -> memoryview:
        return self.raw(self.varint())

    def text(self) -> str:
        return str(self.sized(), "utf-8", "replace")

    def type(self) -> DataType:
        kind, is_nullable, precision, scale = KINDS[self.byte()], bool(self.byte()), self.varint(), self.varint()
        self.text()  # The class of a structured type, which is a Row here.
        fields = tuple(RowField(self.text(), self.type()) for _ in range(self.varint()))
        return DataType(kind, is_nullable, precision, scale, fields)


class Writer(bytearray):
    def varint(self, value: int) -> None:
        while value >= 0x80:
            self.append(value & 0x7F | 0x80)
            value >>= 7
        self.append(value)

    def sized(self, content: bytes) -> None:
        self.varint(len(content))
        self.extend(content)

    def text(self, value: str) -> None:
        self.sized(value.encode(errors="replace"))

    def type(self, data_type: DataType) -> None:
        self.extend([KINDS.index(data_type.kind), data_type.is_nullable])
        self.varint(data_type.precision)
        self.varint(data_type.scale)
        self.text("")
        self.varint(len(data_type.fields))
        for field in data_type.fields:
            self.text(field.name)
            self.type(field.data_type)

    def framed(self) -> bytes:
        return len(self).to_bytes(4, "little") + self


def zone_named(name: str) -> tzinfo:
    """Takes what the engine takes: a region, or an offset such as GMT+08:00."""
    if offset := re.fullmatch(r"(?:GMT|UTC|UT)?([+-])(\d\d?):?(\d\d)?", name):
        return timezone(timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)) * int(f"{offset[1]}1"))
    return timezone.utc if name in ("UTC", "GMT", "UT", "Z") else ZoneInfo(name)
