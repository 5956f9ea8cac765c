"""Reading and writing Parquet, so that each column keeps its kind and its states.

Parquet keeps the categories of text only. So the states of every categorical column are also saved
among the frame's `attrs`, where Dask finds them too.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from leibler.core.errors import InputError, shorten
from leibler.core.states import State, as_state, checked_states, match_states
from leibler.data.columns.frames import from_native, typed_column

_STATES = "leibler_states"


def read_parquet(content: bytes) -> tuple[pd.DataFrame, set[str]]:
    """The frame, and its columns of text whose categories nobody declared."""
    from pyarrow.parquet import ParquetFile

    table = ParquetFile(pa.BufferReader(content)).read()
    row_labels = [name for name in table.column_names if name.startswith("__index_level_")]
    frame, undeclared = from_native(table.drop_columns(row_labels))
    if frame.columns.has_duplicates:
        return frame, undeclared
    categorical, attrs = _pandas_metadata(table.schema)
    for name in categorical.keys() & set(frame.columns):
        column = frame[name].astype("category").array
        values = column.categories.tolist()
        if states := saved_states(attrs, name, values):
            recode = np.array([*match_states(values, states), -1])
            column = typed_column(recode[column.codes], states)
        frame[name] = column.as_ordered() if categorical[name] else column
    return frame, undeclared - categorical.keys()


def _pandas_metadata(schema: Any) -> tuple[dict[str, bool], Mapping[str, Any]]:
    """Whether each column written as a categorical was ordered, and the frame's `attrs`."""
    try:
        metadata = schema.pandas_metadata or {"columns": []}
        columns = metadata["columns"]
        categorical = {
            each["field_name"]: bool((each.get("metadata") or {}).get("ordered"))
            for each in columns
            if each["pandas_type"] == "categorical"
        }
        return categorical, dict(metadata.get("attributes") or {})
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError("the file's description of its pandas columns is damaged") from None


def saved_states(
    attrs: Mapping[Any, Any], column: str, values: Collection[Any]
) -> tuple[State, ...] | None:
    """The states that `write_table` saved for a column, if they still cover its values."""
    saved = attrs.get(_STATES)
    if not isinstance(saved, dict) or not saved.get(column):
        return None
    states = checked_states(column, saved[column])
    return None if -1 in match_states(values, states) else states


def parquet_bytes(frame: pd.DataFrame, undeclared: Collection[str] = ()) -> bytes:
    """A frame as a Parquet file. The `undeclared` columns are categoricals only to save memory."""
    frame = frame.astype(dict.fromkeys(undeclared, object))
    saved = {}
    for name in frame.select_dtypes("category").columns:
        states = saved[name] = [as_state(value) for value in frame[name].cat.categories]
        if frame[name].cat.categories.dtype.kind not in "biuf":  # A column has one type.
            texts = checked_states(name, map(str, states)) if states else ()
            frame[name] = frame[name].cat.rename_categories(list(texts))
    frame.attrs = {_STATES: saved}
    sink = pa.BufferOutputStream()
    try:
        frame.to_parquet(sink, index=False)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"cannot write this as Parquet: {shorten(str(error), 200)}") from None
    return bytes(sink.getvalue())
