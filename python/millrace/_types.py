"""SQL's types."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

LONGEST = 2**31 - 1
# Their places are the numbers of the engine's TypeKind.
KINDS = (
    *("NULL", "BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL", "CHAR", "VARCHAR"),
    *("BINARY", "VARBINARY", "DATE", "TIME", "TIMESTAMP", "TIMESTAMP_LTZ", "INTERVAL MONTH", "INTERVAL SECOND(3)"),
    *("ARRAY", "MAP", "MULTISET", "ROW", "VARIANT", "BITMAP"),
)
USUAL_PRECISIONS = {"DECIMAL": 10, "CHAR": 1, "VARCHAR": 1, "BINARY": 1, "VARBINARY": 1}
USUAL_PRECISIONS |= {"TIME": 0, "TIMESTAMP": 6, "TIMESTAMP_LTZ": 6}


def quote_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


@dataclass(frozen=True)
class RowField:
    name: str
    data_type: DataType


@dataclass(frozen=True)
class DataType:
    kind: str
    is_nullable: bool = True
    precision: int = 0  # Or the length.
    scale: int = 0
    fields: tuple[RowField, ...] = ()  # Of a collection too: its element, or its key and its value.

    def not_null(self) -> DataType:
        return replace(self, is_nullable=False)

    def nullable(self) -> DataType:
        return replace(self, is_nullable=True)

    def bridged_to(self, conversion_class: str) -> DataType:
        return self

    def field_names(self) -> list[str]:
        return [field.name for field in self.fields]

    def field_types(self) -> list[DataType]:
        return [field.data_type for field in self.fields]

    def __str__(self) -> str:
        text = self.kind
        if self.kind == "ROW":
            text += f"<{', '.join(f'{quote_name(field.name)} {field.data_type}' for field in self.fields)}>"
        elif self.fields:
            text += f"<{', '.join(map(str, self.field_types()))}>"
        elif self.precision == LONGEST:
            text = "STRING" if self.kind == "VARCHAR" else "BYTES"
        elif self.kind in USUAL_PRECISIONS:
            text += f"({self.precision}, {self.scale})" if self.kind == "DECIMAL" else f"({self.precision})"
        return text if self.is_nullable else f"{text} NOT NULL"


def _collection(kind: str, nullable: bool, *children: DataType) -> DataType:
    return DataType(kind, nullable, fields=tuple(RowField("", child) for child in children))


class DataTypes:
    @staticmethod
    def BOOLEAN(nullable: bool = True) -> DataType:
        return DataType("BOOLEAN", nullable)

    @staticmethod
    def TINYINT(nullable: bool = True) -> DataType:
        return DataType("TINYINT", nullable)

    @staticmethod
    def SMALLINT(nullable: bool = True) -> DataType:
        return DataType("SMALLINT", nullable)

    @staticmethod
    def INT(nullable: bool = True) -> DataType:
        return DataType("INT", nullable)

    @staticmethod
    def BIGINT(nullable: bool = True) -> DataType:
        return DataType("BIGINT", nullable)

    @staticmethod
    def FLOAT(nullable: bool = True) -> DataType:
        return DataType("FLOAT", nullable)

    @staticmethod
    def DOUBLE(nullable: bool = True) -> DataType:
        return DataType("DOUBLE", nullable)

    @staticmethod
    def DECIMAL(precision: int, scale: int, nullable: bool = True) -> DataType:
        return DataType("DECIMAL", nullable, precision, scale)

    @staticmethod
    def CHAR(length: int, nullable: bool = True) -> DataType:
        return DataType("CHAR", nullable, length)

    @staticmethod
    def VARCHAR(length: int, nullable: bool = True) -> DataType:
        return DataType("VARCHAR", nullable, length)

    @staticmethod
    def STRING(nullable: bool = True) -> DataType:
        return DataType("VARCHAR", nullable, LONGEST)

    @staticmethod
    def BINARY(length: int, nullable: bool = True) -> DataType:
        return DataType("BINARY", nullable, length)

    @staticmethod
    def VARBINARY(length: int, nullable: bool = True) -> DataType:
        return DataType("VARBINARY", nullable, length)

    @staticmethod
    def BYTES(nullable: bool = True) -> DataType:
        return DataType("VARBINARY", nullable, LONGEST)

    @staticmethod
    def DATE(nullable: bool = True) -> DataType:
        return DataType("DATE", nullable)

    @staticmethod
    def TIME(precision: int = 0, nullable: bool = True) -> DataType:
        return DataType("TIME", nullable, precision)

    @staticmethod
    def TIMESTAMP(precision: int = 6, nullable: bool = True) -> DataType:
        return DataType("TIMESTAMP", nullable, precision)

    @staticmethod
    def TIMESTAMP_LTZ(precision: int = 6, nullable: bool = True) -> DataType:
        return DataType("TIMESTAMP_LTZ", nullable, precision)

    TIMESTAMP_WITH_LOCAL_TIME_ZONE = TIMESTAMP_LTZ

    @staticmethod
    def ARRAY(element_type: DataType, nullable: bool = True) -> DataType:
        return _collection("ARRAY", nullable, element_type)

    @staticmethod
    def MAP(key_type: DataType, value_type: DataType, nullable: bool = True) -> DataType:
        return _collection("MAP", nullable, key_type, value_type)

    @staticmethod
    def MULTISET(element_type: DataType, nullable: bool = True) -> DataType:
        return _collection("MULTISET", nullable, element_type)

    LIST_VIEW = ARRAY
    MAP_VIEW = MAP

    @staticmethod
    def FIELD(name: str, data_type: DataType, description: str | None = None) -> RowField:
        return RowField(name, data_type)

    @staticmethod
    def ROW(row_fields: Sequence[RowField] = (), nullable: bool = True) -> DataType:
        return DataType("ROW", nullable, fields=tuple(row_fields))


class _TypeParser:
    SYNONYMS = {"INTEGER": "INT", "DEC": "DECIMAL", "NUMERIC": "DECIMAL", "REAL": "FLOAT"}

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = re.findall(r"`(?:[^`]|``)*`|'(?:[^']|'')*'|[\w$]+|\S", text)[::-1]

    def failure(self) -> ValueError:
        return ValueError(f"{self.text!r} is not a type of SQL")

    def take(self) -> str:
        if not self.tokens:
            raise self.failure()
        return str(self.tokens.pop())

    def accept(self, phrase: str) -> bool:
        words = phrase.split()
        if [token.upper() for token in self.tokens[: -len(words) - 1 : -1]] != words:
            return False
        del self.tokens[-len(words) :]
        return True

    def parse_type(self) -> DataType:
        word = self.take().upper()
        word = self.SYNONYMS.get(word, word)
        if word in ("ARRAY", "MAP", "MULTISET", "ROW"):
            result = self.parse_children(word)
        elif word in ("STRING", "BYTES"):
            result = DataTypes.STRING() if word == "STRING" else DataTypes.BYTES()
        elif word in KINDS:
            result = self.parse_sizes(word)
        else:
            raise self.failure()
        return result.not_null() if self.accept("NOT NULL") else result

    def parse_sizes(self, kind: str) -> DataType:
        precision, scale = USUAL_PRECISIONS.get(kind, 0), 0
        if kind in USUAL_PRECISIONS and self.accept("("):
            precision = int(self.take())
            scale = int(self.take()) if self.accept(",") else 0
            if not self.accept(")"):
                raise self.failure()
        is_instant = kind == "TIMESTAMP" and self.accept("WITH LOCAL TIME ZONE")
        return DataType("TIMESTAMP_LTZ" if is_instant else kind, True, precision, scale)

    def parse_children(self, kind: str) -> DataType:
        closer = {"<": ">", "(": ")"}.get(self.take())
        fields: list[RowField] = []
        while not fields or self.accept(","):
            name = self.take() if kind == "ROW" else ""
            fields.append(RowField(name[1:-1].replace("``", "`") if name.startswith("`") else name, self.parse_type()))
        if self.take() != closer or (kind != "ROW" and len(fields) != (2 if kind == "MAP" else 1)):
            raise self.failure()
        return DataType(kind, fields=tuple(fields))


def as_type(given: DataType | str) -> DataType:
    """Takes a type, or its text in SQL."""
    if isinstance(given, DataType):
        return given
    parser = _TypeParser(given)
    result = parser.parse_type()
    if parser.tokens:
        raise parser.failure()
    return result
