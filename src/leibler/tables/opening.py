"""Opening whatever a user passes as data: a frame of any library, or a path."""

import os
from collections.abc import Mapping

import pandas as pd

from leibler.errors import InputError
from leibler.states import Levels
from leibler.tables.frames import from_native
from leibler.tables.source import Data, Source


def load(data: Data, states: Mapping[str, Levels] | None = None, verbatim: bool = False) -> Source:
    """Open any kind of table. In a file, the `states` of known nodes decide what their cells mean.

    With `verbatim`, a file's other columns stay as they were typed, to be written out again.
    """
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike):
        from leibler.tables.reader import read_file

        frame, undeclared = read_file(data, states or {}, verbatim)
        path = os.fspath(data)
    else:
        frame, undeclared = (data, set()) if isinstance(data, pd.DataFrame) else from_native(data)
        path = ""
    if not all(isinstance(name, str) for name in frame.columns):
        frame = frame.set_axis(list(map(str, frame.columns)), axis=1)
    if frame.columns.has_duplicates:
        raise InputError(
            f"{path or 'the table'} has two columns named {frame.columns[frame.columns.duplicated()][0]!r}"
        )
    return Source(frame, undeclared, path)
