"""Other libraries' frames into pandas, and coded columns back out."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leibler.core.errors import InputError
from leibler.core.parts import is_dask
from leibler.core.states import Levels, State


def from_native(data: Any) -> tuple[pd.DataFrame, set[str]]:
    """A polars or Arrow frame or a NumPy array in pandas, and the columns whose categories nobody
    declared.
    """
    import pyarrow as pa

    if isinstance(data, np.ndarray):
        return _from_array(data), set()
    if not hasattr(data, "__arrow_c_stream__") or is_dask(data):
        lazy = hasattr(data, "collect") or hasattr(data, "compute")
        hint = "this function needs it in memory" if lazy else "pandas.DataFrame(data) may make one"
        raise InputError(
            f"data must be a pandas, polars (1.3 or newer) or Arrow frame, a NumPy array or a "
            f"path, "
            f"not a {type(data).__name__}; {hint}"
        )
    if type(data).__module__.startswith("polars") and hasattr(data, "get_columns"):
        named = [(series.name, _from_polars(series)) for series in data.get_columns()]
    else:
        try:
            table = pa.table(data)
        except (pa.ArrowException, TypeError):
            raise InputError(
                f"data must be a frame of named columns, not a {type(data).__name__}"
            ) from None
        named = list(zip(table.column_names, table.columns, strict=True))
    frame = pd.DataFrame({i: _in_pandas(column) for i, (_, column) in enumerate(named)}, copy=False)
    undeclared = {name for name, column in named if _is_text(column)}
    return frame.set_axis([name for name, _ in named], axis=1), undeclared


def _from_array(array: NDArray[Any]) -> pd.DataFrame:
    """The columns are named by their fields, or else "0", "1" and so on."""
    if array.ndim != (1 if array.dtype.names else 2):
        raise InputError(
            f"an array of data needs rows and columns, and this one has the shape {array.shape}"
        )
    return pd.DataFrame(array, copy=False).infer_objects()


def _from_polars(series: Any) -> Any:
    """A polars column in Arrow."""
    kind = type(series.dtype).__name__
    if kind in ("Int128", "UInt128", "Object"):  # Arrow has no such types.
        return np.fromiter(series.to_list(), object)
    if kind == "Categorical":  # Only an Enum has levels of its own.
        series = series.cast(str)
    return series.to_arrow()


def _is_text(column: Any) -> bool:
    import pyarrow as pa

    return getattr(column, "type", None) in (pa.string(), pa.large_string(), pa.string_view())


def _in_pandas(column: Any) -> Any:
    """An Arrow column in pandas, with no two values merged."""
    import pyarrow as pa

    if isinstance(column, np.ndarray):
        return column
    if pa.types.is_dictionary(column.type):
        labels = from_arrow(column)
        return labels.as_ordered() if column.type.ordered else labels
    if _is_text(column):
        return from_arrow(column)
    if pa.types.is_decimal(column.type):
        if column.type.scale <= 0:
            return column.to_pandas()
        # The direct cast can be off in the last digit.
        column = column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_integer(column.type) and column.null_count:  # Floats would merge large ones.
        absent = column.is_null().to_numpy(zero_copy_only=False)
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), absent)
    return column.to_pandas()


def from_arrow(array: Any) -> pd.Categorical:
    """Arrow text or a dictionary as a categorical, without a Python object for each cell."""
    encoded = array.dictionary_encode()
    chunks = getattr(encoded, "chunks", [encoded])
    positions: dict[Any, int] = {}
    codes = [np.empty(0, np.int32)]
    dictionary = None
    for chunk in chunks:
        if dictionary is None or not chunk.dictionary.equals(dictionary):
            dictionary = chunk.dictionary
            recode = _positions(dictionary.to_pylist(), positions)
        codes.append(recode.take(chunk.indices.cast("int32").fill_null(-1).to_numpy()))
    labels = list(positions)
    dtype = _categories(*labels) if len(labels) < 100 else pd.CategoricalDtype(labels)
    return pd.Categorical.from_codes(np.concatenate(codes), dtype=dtype, validate=False)


def _positions(labels: list[Any], positions: dict[Any, int]) -> NDArray[np.int32]:
    """Each label's position among those so far, which it joins; -1 for a null or NaN, and last."""
    found = [
        -1 if label is None or label != label else positions.setdefault(label, len(positions))
        for label in labels
    ]
    return np.array([*found, -1], np.int32)


def typed_column(values: NDArray[Any], states: Levels, ordered: bool = False) -> Any:
    """Codes as a categorical that has every state; numbers as they are."""
    if states is None:
        return values
    dtype = _categories(*states, ordered=ordered)
    return pd.Categorical.from_codes(values, dtype=dtype, validate=False)


def typed_frame(
    columns: Mapping[str, NDArray[Any]],
    states: Mapping[str, Levels],
    index: Any = None,
    ordered: Collection[str] = (),
) -> pd.DataFrame:
    typed = {
        name: typed_column(values, states[name], name in ordered)
        for name, values in columns.items()
    }
    return pd.DataFrame(typed, index, copy=False)


@lru_cache(maxsize=1024, typed=True)
def _categories(*states: State, ordered: bool = False) -> pd.CategoricalDtype:
    mixed = len(set(map(type, states))) > 1
    return pd.CategoricalDtype(
        pd.Index(np.array(states, dtype=object) if mixed else states), ordered
    )
