"""What a statement gives."""

from __future__ import annotations

import sys
import time
import warnings
from collections.abc import Callable, Generator
from dataclasses import dataclass
from enum import Enum
from typing import Generic, TypeVar

from millrace._columns import read_column
from millrace._engine import Engine, Request, TableException
from millrace._types import DataType
from millrace._wire import zone_named
from millrace.common.types import Row, RowKind

# The numbers of the engine's PlannedStatement::Kind.
DONE, INSERT = 0, 4
ENDED = ("FINISHED", "FAILED", "CANCELED")

Value = TypeVar("Value")


class ResultKind(Enum):
    SUCCESS = 0
    SUCCESS_WITH_CONTENT = 1


@dataclass(frozen=True)
class Schema:
    row_type: DataType

    def get_column_names(self) -> list[str]:
        return self.row_type.field_names()

    def get_column_data_types(self) -> list[DataType]:
        return self.row_type.field_types()

    get_field_names, get_field_data_types = get_column_names, get_column_data_types


@dataclass(frozen=True)
class Answer(Generic[Value]):
    """Stands for PyFlink's CompletableFuture."""

    result: Callable[[], Value]


class JobClient:
    def __init__(self, engine: Engine, job_id: str) -> None:
        self._engine, self._job_id = engine, job_id
        self.has_ended = False  # As far as the program has been told.
        self.status, self._failure = "CREATED", ""

    def get_job_id(self) -> str:
        return self._job_id

    def get_job_status(self) -> Answer[str]:
        return Answer(self.poll)

    def poll(self) -> str:
        """Waits a moment for the job to end, and returns its status."""
        if self.status not in ENDED:
            reply = self._engine.call(Request.AWAIT_JOB, self._job_id)
            self.status, self._failure = reply.text(), reply.text()
        return self.status

    def get_job_execution_result(self) -> Answer[None]:
        return Answer(self.wait)

    def cancel(self) -> Answer[None]:
        self._engine.call(Request.CANCEL_JOB, self._job_id)
        self.has_ended = True
        return Answer(self._await_cancellation)

    def _await_cancellation(self) -> None:
        while self.poll() not in ENDED:
            pass

    def wait(self, timeout_ms: int | None = None) -> None:
        deadline = time.monotonic() + timeout_ms / 1000 if timeout_ms is not None else None
        while deadline is None or time.monotonic() < deadline:
            if self.poll() in ENDED:
                self.has_ended = True
                if self.status != "FINISHED":
                    raise TableException(self._failure or f"job {self._job_id} has been cancelled")
                return
        raise TimeoutError(f"job {self._job_id} has not ended within {timeout_ms} ms")


class CloseableIterator:
    """Closing it cancels the query."""

    def __init__(self, rows: Generator[Row, None, None], result: TableResult) -> None:
        self._rows, self._result = rows, result

    def __iter__(self) -> CloseableIterator:
        return self

    def __next__(self) -> Row:
        return next(self._rows)

    next = __next__

    def close(self) -> None:
        self._rows.close()
        self._result.close()

    def __enter__(self) -> CloseableIterator:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class TableResult:
    """The rows of a query can be read once, by `collect` or by `print`."""

    def __init__(self, engine: Engine, statement: str) -> None:
        self._engine = engine
        self._number: int | None = engine.call(Request.EXECUTE, statement).varint()
        try:
            while not (header := engine.call(Request.HEADER, self._number)).byte():
                pass
        except BaseException:
            self.close()
            raise
        self._kind, job_id, self.time_zone, self._row_type = header.byte(), header.text(), header.text(), header.type()
        self._job = JobClient(engine, job_id) if job_id else None
        for _ in range(header.varint()):
            warnings.warn(header.text(), stacklevel=4)
        # The one row of such a statement is known, so nothing stays open for it.
        self._only_value = {DONE: "OK", INSERT: job_id}.get(self._kind)
        if self._only_value:
            self.close()

    def is_insert(self) -> bool:
        return self._kind == INSERT

    def get_result_kind(self) -> ResultKind:
        return ResultKind.SUCCESS if self._kind == DONE else ResultKind.SUCCESS_WITH_CONTENT

    def get_resolved_schema(self) -> Schema:
        return Schema(self._row_type)

    get_table_schema = get_resolved_schema

    def get_job_client(self) -> JobClient | None:
        return self._job

    def wait(self, timeout_ms: int | None = None) -> None:
        """Waits for an INSERT to end. Raises what it has failed with."""
        if self._job and self.is_insert():
            self._job.wait(timeout_ms)

    def collect(self) -> CloseableIterator:
        return CloseableIterator(self._rows(), self)

    def _open_number(self) -> int:
        if self._number is None:
            raise TableException("the result has been read or closed already")
        return self._number

    def _rows(self) -> Generator[Row, None, None]:
        names, zone, is_last = self._row_type.field_names(), zone_named(self.time_zone), False
        if self._only_value:
            yield Row.of([self._only_value], names)
            return
        try:
            while not is_last:
                page = self._engine.call(Request.ROWS, self._open_number())
                is_last, kinds = bool(page.byte()), page.raw(page.varint())
                columns = [read_column(page, each, zone) for each in self._row_type.field_types() if len(kinds)]
                for kind, *values in zip(kinds, *columns, strict=True):
                    yield Row.of(values, names, RowKind(kind))
        finally:
            self.close()

    def print(self) -> None:
        """As a table. For an INSERT it waits, and prints the job's id."""
        if self._only_value:
            self.wait()
            print(self._only_value)
            return
        try:
            is_last = False
            while not is_last:
                page = self._engine.call(Request.TEXT, self._open_number())
                is_last = bool(page.byte())
                sys.stdout.write(page.text())
                sys.stdout.flush()
        finally:
            self.close()

    def close(self) -> None:
        number, self._number = self._number, None
        if number is not None:
            self._engine.discard(number)
