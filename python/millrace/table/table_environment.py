"""Where a program runs SQL."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

from millrace._engine import TableException
from millrace._frames import type_of_arrow, values_of
from millrace._literals import infer_row_type, query_of, quote_text
from millrace._session import Session
from millrace._types import DataType, DataTypes, RowField, quote_name
from millrace.common.configuration import Configuration
from millrace.datastream import StreamExecutionEnvironment
from millrace.table.environment_settings import EnvironmentSettings, TableConfig
from millrace.table.table import StatementSet, Table, quote_path
from millrace.table.table_result import TableResult
from millrace.table.udf import as_declared

# The names of the columns, their types, or a ROW with both.
GivenSchema = DataType | Sequence[str] | Sequence[DataType] | None


def _combine(row_type: DataType, schema: Sequence[str | DataType] | None) -> DataType:
    if schema is None:
        return row_type
    if len(schema) != len(row_type.fields):
        raise ValueError(f"the schema has {len(schema)} columns, and the rows have {len(row_type.fields)}")
    return DataTypes.ROW(
        [
            RowField(given, field.data_type) if isinstance(given, str) else RowField(field.name, given)
            for field, given in zip(row_type.fields, schema, strict=True)
        ]
    )


class TableEnvironment:
    def __init__(self, configuration: Configuration) -> None:
        self._config = TableConfig(configuration)
        self._session = Session(configuration)
        self._view_numbers = count()

    @staticmethod
    def create(environment_settings: Any) -> TableEnvironment:
        """Takes EnvironmentSettings or a Configuration."""
        given = environment_settings
        return TableEnvironment(Configuration(given if isinstance(given, Configuration) else given.get_configuration()))

    def get_config(self) -> TableConfig:
        return self._config

    def execute_sql(self, stmt: str) -> TableResult:
        """Takes one statement. An INSERT has started when it returns."""
        return self._session.execute(stmt)

    def sql_query(self, query: str) -> Table:
        return Table(self, self._session, query)

    def explain_sql(self, stmt: str) -> str:
        (plan,) = self._list(stmt if stmt.lstrip().upper().startswith("EXPLAIN") else f"EXPLAIN {stmt}")
        return plan

    def create_statement_set(self) -> StatementSet:
        return StatementSet(self)

    # Tables and views

    def from_path(self, path: str) -> Table:
        return Table(self, self._session, f"SELECT * FROM {quote_path(path)}")

    def from_elements(self, elements: Iterable[Any], schema: GivenSchema = None, verify_schema: bool = True) -> Table:
        """Takes tuples, lists, dicts or Rows. They become part of a statement, which may have 16 MiB."""
        rows = list(elements)
        if not rows and not isinstance(schema, DataType):
            raise ValueError("a table without rows needs a ROW as its schema")
        row_type = schema if isinstance(schema, DataType) else _combine(infer_row_type(rows), schema)
        if not isinstance(schema, DataType) and isinstance(rows[0], dict):
            rows = [[row.get(key) for key in rows[0]] for row in rows]  # The schema may have renamed them.
        return Table(self, self._session, query_of(rows, row_type), has_names=False)

    def from_pandas(self, pdf: Any, schema: GivenSchema = None, splits_num: int = 1) -> Table:
        if isinstance(schema, DataType):
            return self.from_elements(values_of(pdf, schema), schema)
        import pyarrow

        found = type_of_arrow(pyarrow.struct(pyarrow.Schema.from_pandas(pdf, preserve_index=False)))
        return self.from_pandas(pdf.set_axis(_combine(found, schema).field_names(), axis=1), _combine(found, schema))

    def create_temporary_view(self, view_path: str, table: Table) -> None:
        self.execute_sql(f"CREATE TEMPORARY VIEW {quote_path(view_path)} AS {table.query}")

    def create_unnamed_view(self, table: Table) -> str:
        path = f"default_catalog.default_database.`UnnamedTable${next(self._view_numbers)}`"
        self.create_temporary_view(path, table)
        return path

    def drop_temporary_view(self, view_path: str) -> bool:
        return self._drop("VIEW", view_path)

    def drop_temporary_table(self, table_path: str) -> bool:
        return self._drop("TABLE", table_path)

    def _drop(self, what: str, path: str) -> bool:
        """Returns whether there was one."""
        try:
            self.execute_sql(f"DROP TEMPORARY {what} {quote_path(path)}")
        except TableException:
            self.execute_sql(f"DROP TEMPORARY {what} IF EXISTS {quote_path(path)}")  # It raises for any other cause.
            return False
        return True

    # Functions

    def create_temporary_function(self, path: str, function: object) -> None:
        self._create_function("TEMPORARY", path, self._session.ship(as_declared(function)), "PYTHON")

    def create_temporary_system_function(self, name: str, function: object) -> None:
        self._create_function("TEMPORARY SYSTEM", name, self._session.ship(as_declared(function)), "PYTHON")

    def create_java_temporary_function(self, path: str, function_class_name: str) -> None:
        self._create_function("TEMPORARY", path, function_class_name, "JAVA")

    def create_java_temporary_system_function(self, name: str, function_class_name: str) -> None:
        self._create_function("TEMPORARY SYSTEM", name, function_class_name, "JAVA")

    def _create_function(self, scope: str, path: str, symbol: str, language: str) -> None:
        self.execute_sql(f"CREATE {scope} FUNCTION {quote_path(path)} AS {quote_text(symbol)} LANGUAGE {language}")

    def drop_temporary_function(self, path: str) -> bool:
        return self._drop("FUNCTION", path)

    def drop_temporary_system_function(self, name: str) -> bool:
        return self._drop("SYSTEM FUNCTION", name)

    def add_python_file(self, file_path: str) -> None:
        StreamExecutionEnvironment(self._config.get_configuration()).add_python_file(file_path)

    # The catalog

    def _list(self, statement: str) -> list[str]:
        return [row[0] for row in self.execute_sql(statement).collect()]

    def list_catalogs(self) -> list[str]:
        return self._list("SHOW CATALOGS")

    def list_databases(self) -> list[str]:
        return self._list("SHOW DATABASES")

    def list_tables(self) -> list[str]:
        return self._list("SHOW TABLES")

    def list_views(self) -> list[str]:
        return self._list("SHOW VIEWS")

    def list_functions(self) -> list[str]:
        return self._list("SHOW FUNCTIONS")

    def list_user_defined_functions(self) -> list[str]:
        return self._list("SHOW USER FUNCTIONS")

    def get_current_catalog(self) -> str:
        return self._list("SHOW CURRENT CATALOG")[0]

    def get_current_database(self) -> str:
        return self._list("SHOW CURRENT DATABASE")[0]

    def use_catalog(self, catalog_name: str) -> None:
        self.execute_sql(f"USE CATALOG {quote_name(catalog_name)}")

    def use_database(self, database_name: str) -> None:
        self.execute_sql(f"USE {quote_name(database_name)}")


class StreamTableEnvironment(TableEnvironment):
    @staticmethod
    def create(  # type: ignore[override]  # PyFlink has both signatures.
        stream_execution_environment: StreamExecutionEnvironment | None = None,
        environment_settings: EnvironmentSettings | None = None,
    ) -> StreamTableEnvironment:
        configuration = stream_execution_environment.configuration if stream_execution_environment else Configuration()
        if environment_settings:
            configuration.add_all(environment_settings.get_configuration())
        return StreamTableEnvironment(configuration)
