"""A user's table, turned into typed columns."""

from leibler.tables.frames import typed_column, typed_frame
from leibler.tables.opening import load
from leibler.tables.source import Data, Source

__all__ = ["Data", "Source", "load", "typed_column", "typed_frame"]
