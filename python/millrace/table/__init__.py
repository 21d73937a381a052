"""The names of pyflink.table, for work in SQL. docs/python.md has the manual."""

from millrace._engine import TableException
from millrace._types import DataType, DataTypes
from millrace.common.types import Row
from millrace.table.data_view import DataView, ListView, MapView
from millrace.table.environment_settings import EnvironmentSettings, TableConfig
from millrace.table.table import StatementSet, Table
from millrace.table.table_environment import StreamTableEnvironment, TableEnvironment
from millrace.table.table_result import ResultKind, TableResult
from millrace.table.udf import AggregateFunction, FunctionContext, ScalarFunction, TableFunction

__all__ = [
    "AggregateFunction",
    "DataType",
    "DataTypes",
    "DataView",
    "EnvironmentSettings",
    "FunctionContext",
    "ListView",
    "MapView",
    "ResultKind",
    "Row",
    "ScalarFunction",
    "StatementSet",
    "StreamTableEnvironment",
    "Table",
    "TableConfig",
    "TableEnvironment",
    "TableException",
    "TableFunction",
    "TableResult",
]
