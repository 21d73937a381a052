"""The names of pyflink.common."""

from millrace.common.configuration import Configuration
from millrace.common.types import Row, RowKind

__all__ = ["Configuration", "Row", "RowKind"]
