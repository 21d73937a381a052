"""User-defined functions, as PyFlink's decorators and classes declare them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Generic, TypeVar

from millrace._types import DataType, DataTypes, RowField, as_type
from millrace.metrics import MetricGroup

Types = Sequence[DataType | str] | DataType | str
T = TypeVar("T")  # An aggregate's result.
ACC = TypeVar("ACC")


class FunctionContext:
    def __init__(self, metrics: MetricGroup, job_parameters: Mapping[str, str]) -> None:
        self._metrics, self._job_parameters = metrics, job_parameters

    def get_metric_group(self) -> MetricGroup:
        return self._metrics

    def get_job_parameter(self, key: str, default_value: str | None) -> str | None:
        return self._job_parameters.get(key, default_value)


class UserDefinedFunction:
    def open(self, function_context: FunctionContext) -> None:
        """Comes before the first call in each subtask."""

    def close(self) -> None:
        """Comes when the job ends."""

    def is_deterministic(self) -> bool:
        return True


class ScalarFunction(UserDefinedFunction):
    """A subclass defines `eval(self, *arguments)`."""

    eval: Callable[..., Any]


class TableFunction(UserDefinedFunction):
    """A subclass defines `eval(self, *arguments)`, which yields or returns rows."""

    eval: Callable[..., Any]


class AggregateFunction(UserDefinedFunction, Generic[T, ACC]):
    """A subclass defines these. It needs `retract` for input with updates, and `merge` is optional."""

    create_accumulator: Callable[..., Any]
    accumulate: Callable[..., None]
    retract: Callable[..., None]
    merge: Callable[..., None]
    get_value: Callable[..., Any]

    def get_result_type(self) -> DataType | str:
        raise TypeError(f"{type(self).__name__} needs get_result_type, or a result_type in udaf")


class FunctionKind(IntEnum):
    """The numbers are the engine's."""

    SCALAR = 0
    TABLE = 1
    AGGREGATE = 2


@dataclass(frozen=True)
class DeclaredFunction:
    """What the decorators give."""

    kind: FunctionKind
    code: Any  # A callable, or an instance of the kind's class.
    input_types: list[DataType] | None
    result_type: DataType
    is_deterministic: bool
    uses_pandas: bool


Decorator = Callable[[Any], DeclaredFunction]


def _as_list(types: Types) -> list[DataType]:
    return [as_type(types)] if isinstance(types, DataType | str) else [as_type(each) for each in types]


def _declare(
    kind: FunctionKind,
    code: Any,
    input_types: Types | None,
    result_type: DataType | str | None,
    deterministic: bool | None,
    func_type: str,
) -> DeclaredFunction | Decorator:
    if code is None:
        return lambda code: _declared(kind, code, input_types, result_type, deterministic, func_type)
    return _declared(kind, code, input_types, result_type, deterministic, func_type)


def _declared(
    kind: FunctionKind,
    code: Any,
    input_types: Types | None,
    result_type: DataType | str | None,
    deterministic: bool | None,
    func_type: str,
) -> DeclaredFunction:
    if func_type not in ("general", "pandas"):
        raise ValueError(f"func_type is 'general' or 'pandas', and not {func_type!r}")
    bases: tuple[type, ...] = (ScalarFunction, TableFunction, AggregateFunction)
    takes_callable = kind != FunctionKind.AGGREGATE or func_type == "pandas"
    if isinstance(code, type) or not (isinstance(code, bases[kind]) or (takes_callable and callable(code))):
        raise TypeError(f"{code!r} is not {'a function or ' * takes_callable}an instance of {bases[kind].__name__}")
    if result_type is None and not isinstance(code, AggregateFunction):
        raise TypeError("a function needs its result_type")
    if deterministic is None:
        deterministic = code.is_deterministic() if isinstance(code, UserDefinedFunction) else True
    inputs = None if input_types is None else _as_list(input_types)
    result = as_type(result_type or code.get_result_type())
    return DeclaredFunction(kind, code, inputs, result, deterministic, func_type == "pandas")


def udf(
    f: Any = None,
    input_types: Types | None = None,
    result_type: DataType | str | None = None,
    deterministic: bool | None = None,
    name: str | None = None,
    func_type: str = "general",
) -> Any:
    """Declares a scalar function. Without `f` it is a decorator."""
    return _declare(FunctionKind.SCALAR, f, input_types, result_type, deterministic, func_type)


def udtf(
    f: Any = None,
    input_types: Types | None = None,
    result_types: Types | None = None,
    deterministic: bool | None = None,
    name: str | None = None,
) -> Any:
    """Declares a table function, whose columns have those types, or those of the fields of one ROW."""
    row = None
    if result_types is not None:
        columns = _as_list(result_types)
        is_row = isinstance(result_types, DataType | str) and columns[0].kind == "ROW"
        row = (
            columns[0] if is_row else DataTypes.ROW([RowField(f"f{place}", each) for place, each in enumerate(columns)])
        )
    return _declare(FunctionKind.TABLE, f, input_types, row, deterministic, "general")


def udaf(
    f: Any = None,
    input_types: Types | None = None,
    result_type: DataType | str | None = None,
    accumulator_type: DataType | str | None = None,
    deterministic: bool | None = None,
    name: str | None = None,
    func_type: str = "general",
) -> Any:
    """Declares an aggregate function. Its accumulator is pickled, whatever its type."""
    return _declare(FunctionKind.AGGREGATE, f, input_types, result_type, deterministic, func_type)


def as_declared(function: object) -> DeclaredFunction:
    """An aggregate that knows its types needs no decorator."""
    if isinstance(function, AggregateFunction):
        return _declared(FunctionKind.AGGREGATE, function, None, None, None, "general")
    if not isinstance(function, DeclaredFunction):
        raise TypeError(f"{function!r} has not been declared with udf, udtf or udaf")
    return function
