"""Runs the conformance cases that have no result yet on Apache Flink, and writes its results into their files."""

import argparse
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from devkit import kafka
from devkit.cases import Case, read_cases, write_cases
from devkit.changes import final_rows, is_append_only, to_csv
from devkit.flink import Flink, FlinkError


def record(flink: Flink, case: Case, brokers: str) -> bool:
    """Returns whether Flink agrees that the case has a result, or that it has none."""
    expected = case.expected
    try:
        with tempfile.TemporaryDirectory() as folder:
            result = flink.run(case.prepare(Path(folder), brokers))
    except FlinkError as error:
        print(f"{case.name}: Flink says {str(error)[:400]!r}")
        return expected.kind == "error"
    if expected.kind == "error":
        print(f"{case.name}: Flink accepts it")
        return False
    if not is_append_only(result):
        expected.argument = ""
    expected.lines = to_csv(final_rows(result) if expected.kind == "rows" else result)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    disagreements = 0
    for path in parser.parse_args().files:
        cases = read_cases(path)
        new = [case for case in cases if not case.expected.text]
        with ExitStack() as stack:
            brokers = stack.enter_context(kafka.broker()) if any(case.needs_kafka for case in new) else ""
            flink = stack.enter_context(closing(Flink()))
            disagreements += sum(not record(flink, case, brokers) for case in new)
        write_cases(path, cases)
    return 1 if disagreements else 0


if __name__ == "__main__":
    sys.exit(main())
