"""Other libraries' frames into pandas, and coded columns back out."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leibler.errors import InputError
from leibler.parts import is_dask
from leibler.states import Levels, State


def from_native(data: Any) -> tuple[pd.DataFrame, set[str]]:
    """A polars or Arrow frame in pandas, and the columns whose categories nobody declared."""
    import pyarrow as pa

    if not hasattr(data, "__arrow_c_stream__") or is_dask(data):
        lazy = hasattr(data, "collect") or hasattr(data, "compute")
        hint = "this function needs it in memory" if lazy else "pandas.DataFrame(data) may make one"
        raise InputError(
            f"data must be a pandas, polars (1.3 or newer) or Arrow frame, or a path, "
            f"not a {type(data).__name__}; {hint}"
        )
    polars = type(data).__module__.startswith("polars")
    table = pa.table(data.to_arrow() if polars else data)
    columns, undeclared = [], set()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type) and polars and not column.type.ordered:
            column = column.cast(pa.large_string())  # Only a polars Enum has levels of its own.
        if column.type in (pa.string(), pa.large_string(), pa.string_view()):
            undeclared.add(name)
        labelled = name in undeclared or pa.types.is_dictionary(column.type)
        columns.append(from_arrow(column) if labelled else column.to_pandas())
    return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(table.column_names, axis=1), undeclared


def from_arrow(array: Any) -> pd.Categorical:
    """Arrow text or a dictionary as a categorical, without a Python object for each cell."""
    encoded = array.dictionary_encode()
    encoded = encoded.combine_chunks() if hasattr(encoded, "chunks") else encoded
    codes = encoded.indices.cast("int32").fill_null(-1).to_numpy()
    labels = encoded.dictionary.to_pylist()
    return pd.Categorical.from_codes(
        codes, dtype=_categories(*labels) if len(labels) < 100 else pd.CategoricalDtype(labels)
    )


def typed_column(values: NDArray[Any], states: Levels) -> Any:
    """Codes as a categorical that has every state; numbers as they are."""
    if states is None:
        return values
    return pd.Categorical.from_codes(values, dtype=_categories(*states), validate=False)


def typed_frame(columns: Mapping[str, NDArray[Any]], states: Mapping[str, Levels], index: Any = None) -> pd.DataFrame:
    typed = {name: typed_column(values, states[name]) for name, values in columns.items()}
    return pd.DataFrame(typed, index, copy=False)


@lru_cache(maxsize=1024, typed=True)
def _categories(*states: State) -> pd.CategoricalDtype:
    mixed = len(set(map(type, states))) > 1
    return pd.CategoricalDtype(pd.Index(np.array(states, dtype=object) if mixed else states))
