"""A user's table, turned into typed columns."""

from leibler.data.columns.frames import typed_column, typed_frame
from leibler.data.columns.source import Data, Source
from leibler.data.io.opening import load

__all__ = ["Data", "Source", "load", "typed_column", "typed_frame"]
