"""The names of pyflink.table.types."""

from millrace._types import DataType, DataTypes, RowField
from millrace.common.types import Row

__all__ = ["DataType", "DataTypes", "Row", "RowField"]
