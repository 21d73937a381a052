"""Between lists of values and pandas or Arrow. Neither is imported until it is used."""

from collections.abc import Sequence
from typing import Any

from millrace._types import DataType, DataTypes, RowField
from millrace.common.types import Row

INTEGERS = {"TINYINT": "int8", "SMALLINT": "int16", "INT": "int32", "BIGINT": "int64"}
NUMBERS = INTEGERS | {"FLOAT": "float32", "DOUBLE": "float64"}


def series_of(values: Sequence[Any], data_type: DataType) -> Any:
    """As Arrow converts them: a ROW is a DataFrame, and integers among which there is a NULL are floats."""
    import pandas

    if data_type.kind == "ROW":
        return pandas.DataFrame(
            {
                field.name: series_of([None if row is None else row[place] for row in values], field.data_type)
                for place, field in enumerate(data_type.fields)
            }
        )
    has_gaps = data_type.kind in INTEGERS and None in values
    is_inferred = data_type.kind in ("BOOLEAN", "TIMESTAMP", "TIMESTAMP_LTZ")
    return pandas.Series(
        values, dtype="float64" if has_gaps else NUMBERS.get(data_type.kind, None if is_inferred else object)
    )


def values_of(series: Any, data_type: DataType) -> list[Any]:
    """Takes a Series, a DataFrame, or what either can be made of."""
    import pandas

    if isinstance(series, pandas.DataFrame):
        names = data_type.field_names()
        if len(series.columns) != len(names):
            raise ValueError(f"the DataFrame has {len(series.columns)} columns, and its type is {data_type}")
        ordered = series[names] if set(series.columns) == set(names) else series
        columns = [values_of(ordered.iloc[:, place], each) for place, each in enumerate(data_type.field_types())]
        return list(zip(*columns, strict=True))
    series = pandas.Series(series)
    values = [
        None if is_missing else value for value, is_missing in zip(series.tolist(), series.isna().tolist(), strict=True)
    ]
    if data_type.kind in INTEGERS:
        return [int(value) if isinstance(value, float) and value.is_integer() else value for value in values]
    return values


def arrow_type_of(data_type: DataType, zone: str) -> Any:
    import pyarrow

    children = [arrow_type_of(child, zone) for child in data_type.field_types()]
    match data_type.kind:
        case "ROW":
            return pyarrow.struct(list(zip(data_type.field_names(), children, strict=True)))
        case "ARRAY":
            return pyarrow.list_(children[0])
        case "MAP" | "MULTISET":
            return pyarrow.map_(children[0], [*children, pyarrow.int32()][1])
        case "DECIMAL":
            return pyarrow.decimal128(data_type.precision, data_type.scale)
        case "TIMESTAMP" | "TIMESTAMP_LTZ":
            return pyarrow.timestamp("us", zone if data_type.kind == "TIMESTAMP_LTZ" else None)
    aliases = NUMBERS | {"NULL": "null", "BOOLEAN": "bool", "DATE": "date32", "TIME": "time32[ms]"}
    aliases |= {"INTERVAL MONTH": "int32", "INTERVAL SECOND(3)": "duration[ms]"}
    aliases |= dict.fromkeys(["BINARY", "VARBINARY", "BITMAP"], "binary")
    return pyarrow.type_for_alias(aliases.get(data_type.kind, "string"))


def _for_arrow(value: Any) -> Any:
    if isinstance(value, Row):
        return tuple(map(_for_arrow, value))
    if isinstance(value, dict):
        return [(_for_arrow(key), _for_arrow(item)) for key, item in value.items()]
    return [_for_arrow(element) for element in value] if isinstance(value, list) else value


def arrow_table_of(rows: Sequence[Row], row_type: DataType, zone: str) -> Any:
    import pyarrow

    columns = [
        pyarrow.array([_for_arrow(row[place]) for row in rows], arrow_type_of(data_type, zone))
        for place, data_type in enumerate(row_type.field_types())
    ]
    return pyarrow.table(columns, names=row_type.field_names())


def type_of_arrow(arrow_type: Any) -> DataType:
    from pyarrow import types

    if types.is_struct(arrow_type):
        return DataTypes.ROW([RowField(field.name, type_of_arrow(field.type)) for field in arrow_type])
    if types.is_map(arrow_type):
        return DataTypes.MAP(type_of_arrow(arrow_type.key_type), type_of_arrow(arrow_type.item_type))
    if types.is_list(arrow_type) or types.is_large_list(arrow_type):
        return DataTypes.ARRAY(type_of_arrow(arrow_type.value_type))
    if types.is_dictionary(arrow_type):
        return type_of_arrow(arrow_type.value_type)
    if types.is_decimal(arrow_type):
        return DataTypes.DECIMAL(arrow_type.precision, arrow_type.scale)
    if types.is_timestamp(arrow_type):
        return DataTypes.TIMESTAMP_LTZ() if arrow_type.tz else DataTypes.TIMESTAMP()
    known = {name: DataType(kind) for kind, name in INTEGERS.items()}
    known |= {"float": DataTypes.FLOAT(), "double": DataTypes.DOUBLE(), "bool": DataTypes.BOOLEAN()}
    known |= {"uint8": DataTypes.SMALLINT(), "uint16": DataTypes.INT(), "uint32": DataTypes.BIGINT()}
    known |= {"date32[day]": DataTypes.DATE(), "time64[us]": DataTypes.TIME(3), "binary": DataTypes.BYTES()}
    known |= dict.fromkeys(["string", "large_string", "null"], DataTypes.STRING())
    if str(arrow_type) not in known:
        raise TypeError(f"SQL has no type for Arrow's {arrow_type}: give a schema")
    return known[str(arrow_type)]
