"""Serves one task, or the planner, until the engine closes the pipes."""

import copy
import importlib
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from millrace._columns import read_column
from millrace._helper.calls import AggregateCall, OpenCall, Signature
from millrace._helper.failure import QUERY, Failure, failure_of
from millrace._helper.setup import Setup
from millrace._wire import Reader, Writer
from millrace.metrics import MetricGroup
from millrace.table.udf import DeclaredFunction, FunctionContext, FunctionKind, UserDefinedFunction, as_declared

# The numbers of the engine's Request.
DESCRIBE, RESOLVE, OPEN = 0, 1, 2


def find_function(symbol: str) -> DeclaredFunction:
    module_name, _, name = symbol.rpartition(".")
    if not module_name:
        raise Failure(QUERY, f"'{symbol}' does not name its module", "write 'module.function'")
    module = importlib.import_module(module_name)
    try:
        return as_declared(getattr(module, name))
    except (AttributeError, TypeError) as wrong:
        raise Failure(QUERY, str(wrong)) from None


class Channel(threading.Thread):
    """The thread has the channel's number as its name."""

    def __init__(self, number: str, setup: Setup) -> None:
        super().__init__(name=number, daemon=True)
        self.setup = setup
        self.metrics: dict[str, dict[str, Callable[[], float]]] = {}  # By function and name.
        self.calls: dict[int, OpenCall] = {}
        self.instances: dict[str, Any] = {}  # By their symbols.
        self.requests_seen = 0
        self.is_busy = False
        self.current: OpenCall | None = None

    def progress(self) -> tuple[int, int]:
        return self.requests_seen, len(self.current.finished) if self.current else 0

    def run(self) -> None:
        pipes = self.setup.folder / self.name
        with suppress(OSError), open(f"{pipes}.requests", "rb") as requests, open(f"{pipes}.replies", "wb") as replies:
            while size := int.from_bytes(requests.read(4), "little"):
                replies.write(self.reply_to(Reader(requests.read(size))).framed())
                replies.flush()
        for symbol, instance in self.instances.items():
            try:
                instance.close()
            except Exception as raised:
                print(f"{symbol} has failed to close: {failure_of(raised)}", file=sys.stderr)

    def reply_to(self, request: Reader) -> Writer:
        self.requests_seen += 1
        self.is_busy = True
        try:
            reply = Writer([False])
            self.answer(request, reply)
        except BaseException as raised:
            failure = failure_of(raised)
            reply = Writer([True, failure.fault])
            reply.text(str(failure))
            reply.text(failure.hint)
        self.is_busy = False
        return reply

    def answer(self, request: Reader, reply: Writer) -> None:
        kind = request.byte()
        if kind == DESCRIBE:
            reply.append(find_function(request.text()).kind)
        elif kind == RESOLVE:
            self.read_question(request)[2].write_to(reply)
        elif kind == OPEN:
            number, _subtask, _parallelism = request.varint(), request.varint(), request.varint()
            symbol, name, signature = self.read_question(request)
            call = AggregateCall if signature.declared.kind == FunctionKind.AGGREGATE else OpenCall
            self.calls[number] = call(signature, self.open(symbol, name, signature.declared.code), self.setup.zone)
            signature.write_to(reply)
        else:
            self.current = self.calls[request.varint()]
            self.current.answer(request, reply)

    def read_question(self, request: Reader) -> tuple[str, str, Signature]:
        """Returns the function's symbol, its name in SQL, and what it makes of the arguments."""
        symbol, _jars, name = request.text(), request.varint(), request.text()
        declared, types = find_function(symbol), []
        for _ in range(request.varint()):
            if request.text():
                raise Failure(QUERY, "a function in Python takes no named argument", "give the arguments in order")
            types.append(request.type())
            if request.byte():
                read_column(request, types[-1], self.setup.zone)  # The value of a literal.
        wanted = types if declared.input_types is None else declared.input_types
        if len(wanted) != len(types):
            raise Failure(QUERY, f"{name} takes ({', '.join(map(str, wanted))}), and is given {len(types)} arguments")
        return symbol, name, Signature(declared, [each.nullable() for each in wanted])

    def open(self, symbol: str, name: str, code: Any) -> Any:
        """Each task has its own copy of an instance."""
        if not isinstance(code, UserDefinedFunction):
            return code
        if symbol not in self.instances:
            instance = copy.deepcopy(code)
            instance.open(FunctionContext(MetricGroup(self.metrics.setdefault(name, {})), self.setup.job_parameters()))
            self.instances[symbol] = instance
        return self.instances[symbol]
