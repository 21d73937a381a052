"""The calls that a task has opened. Each takes a batch of rows at a time."""

import pickle
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from datetime import tzinfo
from itertools import repeat
from typing import Any

from millrace._columns import WrongValue, read_column, write_column
from millrace._frames import series_of, values_of
from millrace._helper.failure import DATA, Failure, failure_of
from millrace._types import DataType, DataTypes
from millrace._wire import Reader, Writer
from millrace.common.types import Row
from millrace.table.udf import AggregateFunction, DeclaredFunction, FunctionKind, ScalarFunction, TableFunction

# The numbers of the engine's Work, and of its Step.
UPDATE_WITH_RESULTS, MERGE, RESULTS = 1, 2, 3
ADD, RETRACT, RESET = 1, 2, 3
# Checkpoints hold the pickles, and every later Python reads this protocol.
PICKLE_PROTOCOL = 4


@dataclass
class Signature:
    declared: DeclaredFunction
    parameters: list[DataType]

    @property
    def result_type(self) -> DataType:
        """The value of a table function is the array of its rows."""
        given = self.declared.result_type
        return DataTypes.ARRAY(given.not_null(), False) if self.declared.kind == FunctionKind.TABLE else given

    def write_to(self, reply: Writer) -> None:
        reply.varint(len(self.parameters))
        for place, parameter in enumerate(self.parameters):
            reply.varint(place + 1)
            reply.type(parameter)
        reply.type(self.result_type)
        code, uses_pandas = self.declared.code, self.declared.uses_pandas
        is_aggregate = self.declared.kind == FunctionKind.AGGREGATE
        reply.append(self.declared.is_deterministic)
        reply.extend(is_aggregate and (uses_pandas or hasattr(code, method)) for method in ("retract", "merge"))
        reply.text("rows" if is_aggregate and uses_pandas else "")


class OpenCall:
    def __init__(self, signature: Signature, code: Any, zone: tzinfo) -> None:
        self.signature, self.code, self.zone = signature, code, zone
        self.finished: list[Any] = []  # It grows with each row of a batch, which tells that the call is not stuck.
        # A function may change what it has returned, and the results of a batch are written only at its end.
        given = signature.declared.result_type
        values = given.field_types() if signature.declared.kind == FunctionKind.TABLE else [given]
        is_mutable = any(each.fields or "BINARY" in each.kind for each in values)
        self.keep: Callable[[Any], Any] | None = deepcopy if is_mutable else None

    def answer(self, request: Reader, reply: Writer) -> None:
        rows = request.varint()
        columns = self.read_arguments(request)
        evaluate = self.code.eval if isinstance(self.code, ScalarFunction | TableFunction) else self.code
        self.finished = []
        if self.signature.declared.uses_pandas:
            results = evaluate(*map(series_of, columns, self.signature.parameters))
            if not hasattr(results, "iloc") or len(results) != rows:
                raise Failure(DATA, f"it has not returned a Series or a DataFrame of {rows} rows")
            self.finished = values_of(results, self.signature.result_type)
        else:
            self.evaluate_rows(evaluate, columns, rows)
        self.write_results(self.finished, self.signature.result_type, reply)

    def evaluate_rows(self, evaluate: Callable[..., Any], columns: list[list[Any]], rows: int) -> None:
        arguments = zip(*columns, strict=True) if columns else repeat((), rows)
        is_table = self.signature.declared.kind == FunctionKind.TABLE
        add, keep = self.finished.append, self.keep
        for row in arguments:
            try:
                value = evaluate(*row)
                add(self.rows_of(value) if is_table else keep(value) if keep else value)
            except BaseException as raised:
                raise failure_of(raised, row) from None

    def rows_of(self, returned: Any) -> list[Any]:
        """A table function yields its rows, or returns a list of them, one of them, or None."""
        if returned is None:
            return []
        rows = returned if isinstance(returned, Iterator | list | set | range) else [returned]
        names = self.signature.declared.result_type.field_names()
        fields = (
            tuple(row.get_fields_by_names(names)) if isinstance(row, Row) else row if isinstance(row, tuple) else (row,)
            for row in rows
        )
        return list(map(self.keep, fields) if self.keep else fields)

    def read_arguments(self, request: Reader) -> list[list[Any]]:
        return [read_column(request, parameter, self.zone) for parameter in self.signature.parameters]

    def write_results(self, values: Sequence[Any], result_type: DataType, reply: Writer) -> None:
        try:
            write_column(values, result_type, self.zone, reply)
        except WrongValue as wrong:
            raise Failure(DATA, f"its result {wrong}") from None


class PandasAggregate(AggregateFunction[Any, Any]):
    """Keeps a group's rows, since the function takes them all at once."""

    def __init__(self, code: Any, signature: Signature) -> None:
        self.code, self.signature = code, signature

    def create_accumulator(self) -> list[Any]:
        return []

    def accumulate(self, rows: list[Any], *row: Any) -> None:
        rows.append((ADD, row))

    def retract(self, rows: list[Any], *row: Any) -> None:
        rows.append((RETRACT, row))  # Its row may be in another partial.

    def merge(self, rows: list[Any], others: list[list[Any]]) -> None:
        rows.extend(row for other in others for row in other)

    def get_value(self, changes: list[Any]) -> Any:
        retracted = Counter(repr(row) for step, row in changes if step == RETRACT)
        rows = []
        for step, row in changes:
            if step == ADD and retracted and retracted[repr(row)] > 0:
                retracted[repr(row)] -= 1
            elif step == ADD:
                rows.append(row)
        if not rows:
            return None
        changes[:] = [(ADD, row) for row in rows] if retracted.total() == 0 else changes
        columns = list(map(series_of, zip(*rows, strict=True), self.signature.parameters))
        if isinstance(self.code, AggregateFunction):
            accumulator = self.code.create_accumulator()
            self.code.accumulate(accumulator, *columns)
            result = self.code.get_value(accumulator)
        else:
            result = self.code(*columns)
        return values_of([result], self.signature.result_type)[0]


class AggregateCall(OpenCall):
    """The engine owns the accumulators, as pickles, and has the large ones held here between batches."""

    def __init__(self, signature: Signature, code: Any, zone: tzinfo) -> None:
        super().__init__(signature, PandasAggregate(code, signature) if signature.declared.uses_pandas else code, zone)
        self.held: dict[int, Any] = {}

    def answer(self, request: Reader, reply: Writer) -> None:
        work = request.byte()
        for _ in range(request.varint()):
            del self.held[request.varint()]
        accumulators, hold_as = [], []
        for _ in range(request.varint()):
            held_as, saved = request.varint(), request.sized()
            accumulators.append(self.held.pop(held_as) if held_as else self.load(saved))
            hold_as.append(request.varint())
        self.apply_rows(work, accumulators, request)
        if work in (UPDATE_WITH_RESULTS, RESULTS):
            self.write_results(self.finished, self.signature.result_type.nullable(), reply)
        for accumulator, number in zip(accumulators, hold_as, strict=True):
            if number:
                self.held[number] = accumulator
            elif work != RESULTS:
                reply.sized(self.save(accumulator))

    @staticmethod
    def save(accumulator: Any) -> bytes:
        try:
            return pickle.dumps(accumulator, PICKLE_PROTOCOL)
        except (pickle.PicklingError, AttributeError):
            # Its class is a program's own, which came with the pickled function and is in no module.
            if "cloudpickle" not in sys.modules:
                raise
            return bytes(sys.modules["cloudpickle"].dumps(accumulator, PICKLE_PROTOCOL))

    def load(self, saved: bytes | memoryview) -> Any:
        return pickle.loads(saved) if len(saved) else self.code.create_accumulator()

    def apply_rows(self, work: int, accumulators: list[Any], request: Reader) -> None:
        rows = request.varint()
        groups, steps, wants_results = request.raw(4 * rows).cast("i"), request.raw(rows), request.raw(rows)
        columns = []
        if rows and work != RESULTS:
            columns = (
                [read_column(request, DataTypes.BYTES(), self.zone)] if work == MERGE else self.read_arguments(request)
            )
        self.finished = []
        for group, step, wants_result, *row in zip(groups, steps, wants_results, *columns, strict=True):
            try:
                if step == RESET:
                    accumulators[group] = self.code.create_accumulator()
                elif step == ADD and work == MERGE:
                    self.code.merge(accumulators[group], [self.load(row[0])])
                elif step in (ADD, RETRACT):
                    (self.code.accumulate if step == ADD else self.code.retract)(accumulators[group], *row)
                value = self.code.get_value(accumulators[group]) if wants_result else None
            except BaseException as raised:
                raise failure_of(raised, row if row and work != MERGE else None) from None
            if wants_result and value is None and not self.signature.result_type.is_nullable:
                raise Failure(DATA, f"its result None is no value of {self.signature.result_type}")
            self.finished.append(self.keep(value) if self.keep else value)
