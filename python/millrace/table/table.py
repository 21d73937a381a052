"""Queries and statement sets that have not been run yet."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

from millrace._engine import TableException
from millrace._frames import arrow_table_of
from millrace._types import DataTypes, RowField, as_type
from millrace.common.types import Row, RowKind
from millrace.table.table_result import Schema, TableResult

if TYPE_CHECKING:
    from millrace._session import Session
    from millrace.table.table_environment import TableEnvironment


def _without_semicolon(statement: str) -> str:
    """It ends with a new line, which ends any comment."""
    return statement.strip().rstrip(";") + "\n"


def quote_path(path: str) -> str:
    """Takes names between dots, of which any may be in backticks."""
    name = r"`(?:[^`]|``)+`|[^.`]+"
    if not re.fullmatch(rf"(?:{name})(?:\.(?:{name}))*", path):
        raise ValueError(f"{path!r} is not a name")
    return ".".join(part if part.startswith("`") else f"`{part}`" for part in re.findall(name, path))


class Table:
    """A query. `str(table)` is a name for it in other queries."""

    def __init__(self, environment: TableEnvironment, session: Session, query: str, has_names: bool = True) -> None:
        self._environment, self._session, self._query = environment, session, _without_semicolon(query)
        self._has_names = has_names
        self._home, self._earlier_changes = session.database, len(session.changed_tables)

    @property
    def query(self) -> str:
        """The engine looks its names up only when it is used, so they must still mean what they did at first."""
        if not self._has_names:
            return self._query
        for name in self._session.changed_tables[self._earlier_changes :]:
            if re.search(rf"(?<![\w$]){re.escape(name)}(?![\w$])", self._query):
                raise TableException(
                    f"'{name}' has been dropped or changed since a Table was made of it: "
                    "make the Table again, or give the new one another name"
                )
        if (current := self._session.database) == self._home:
            return self._query
        self._session.execute(f"USE {self._home}")
        try:
            return f"SELECT * FROM {self}\n"
        finally:
            self._session.execute(f"USE {current}")

    @cached_property
    def _view(self) -> str:
        return self._environment.create_unnamed_view(self)

    def __str__(self) -> str:
        return self._view

    def execute(self) -> TableResult:
        return self._environment.execute_sql(self.query)

    def insert_statement(self, table_path: str, overwrite: bool) -> str:
        return f"INSERT {'OVERWRITE' if overwrite else 'INTO'} {quote_path(table_path)} {self.query}"

    def execute_insert(self, table_path: str, overwrite: bool = False) -> TableResult:
        return self._environment.execute_sql(self.insert_statement(table_path, overwrite))

    def explain(self) -> str:
        return self._environment.explain_sql(self.query)

    def get_resolved_schema(self) -> Schema:
        fields = []
        for name, text, is_nullable, *_ in self._environment.execute_sql(f"DESCRIBE {self}").collect():
            data_type = as_type(re.sub(r" \*\w+\*$", "", text))  # A time attribute has a mark.
            fields.append(RowField(name, data_type if is_nullable else data_type.not_null()))
        return Schema(DataTypes.ROW(fields))

    get_schema = get_resolved_schema

    def print_schema(self) -> None:
        fields = self.get_resolved_schema().row_type.fields
        print("(\n" + ",\n".join(f"  `{field.name}` {field.data_type}" for field in fields) + "\n)")

    def to_arrow(self) -> Any:
        """Runs the query to its end, and gives the final rows as a pyarrow.Table."""
        result = self.execute()
        rows: dict[int, Row] = {}
        places: dict[str, list[int]] = defaultdict(list)
        for place, row in enumerate(result.collect()):
            if row.get_row_kind() in (RowKind.INSERT, RowKind.UPDATE_AFTER):
                rows[place] = row
                places[repr(row)].append(place)
            else:
                del rows[places[repr(row)].pop()]
        return arrow_table_of(list(rows.values()), result.get_resolved_schema().row_type, result.time_zone)

    def to_pandas(self) -> Any:
        return self.to_arrow().to_pandas()

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"a Table has no `{name}` here: write that step in SQL, as sql_query(f'... FROM {{table}}')"
        )


class StatementSet:
    """INSERTs that run as one job."""

    def __init__(self, environment: TableEnvironment) -> None:
        self._environment = environment
        self._inserts: list[str] = []

    def add_insert_sql(self, stmt: str) -> StatementSet:
        self._inserts.append(_without_semicolon(stmt))
        return self

    def add_insert(self, target_path: str, table: Table, overwrite: bool = False) -> StatementSet:
        return self.add_insert_sql(table.insert_statement(target_path, overwrite))

    def _statement(self) -> str:
        return f"STATEMENT SET BEGIN\n{''.join(f'{insert};' for insert in self._inserts)}\nEND"

    def explain(self) -> str:
        return self._environment.explain_sql(self._statement())

    def execute(self) -> TableResult:
        """Leaves the set empty."""
        statement, self._inserts = self._statement(), []
        return self._environment.execute_sql(f"EXECUTE {statement}")
