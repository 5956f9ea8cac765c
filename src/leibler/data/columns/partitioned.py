"""Finding the states of a Dask DataFrame's columns, without gathering its rows.

Each partition counts its values. The merged counts are then typed by the rules for a table in
memory, so both kinds of table get the same states.
"""

from collections import Counter
from collections.abc import Collection
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from leibler.core.errors import InputError
from leibler.core.parts import Parts
from leibler.core.states import Levels
from leibler.data.columns.kinds import MOST_STATES, infer
from leibler.data.columns.source import Source
from leibler.data.io.opening import load
from leibler.data.io.parquet import saved_states
from leibler.data.weights import RowOptions

_ValueCounts = dict[str, Counter[Any]]
"""For each column, how often its values occur. A categorical counts its tuple of categories."""
_SAMPLED_ROWS = 4 * MOST_STATES
"""So many rows are usually enough to show that a column of floats is continuous."""


def infer_on_partitions(
    outline: Source, frames: Parts, columns: list[str], discrete: Collection[str], rows: RowOptions
) -> dict[str, Levels]:
    """The states of each of these columns, or `None` if it is continuous.

    Args:
        outline: The table's columns, with their dtypes but no rows.
        frames: Its partitions.
        columns: The columns to type.
        discrete: Those that were declared discrete.
        rows: Where to find the weights.
    """
    if not columns:
        return {}
    counts = frames.reduce(_merged_counts, _value_counts, columns, rows)
    return {
        column: _states(outline, column, counts[column], column in discrete) for column in columns
    }


def _value_counts(frame: pd.DataFrame, columns: list[str], rows: RowOptions) -> _ValueCounts:
    """Enough of each column's values to type it."""
    source = rows.read(load(frame)).source
    counts: _ValueCounts = {}
    for column in columns:
        series = source.frame[column]
        if isinstance(series.dtype, pd.CategoricalDtype):
            counts[column] = Counter([tuple(series.dtype.categories.tolist())])
            continue
        if series.dtype.kind == "f" and series[:_SAMPLED_ROWS].nunique() > MOST_STATES:
            series = series[:_SAMPLED_ROWS]
        found = _frequencies(series, source)
        counts[column] = Counter(found[found > 0].iloc[: MOST_STATES + 1].to_dict())
    return counts


def _frequencies(series: "pd.Series[Any]", source: Source) -> "pd.Series[Any]":
    """How many rows have each value, in the first rows of `source`. See `Source.count`."""
    if source.frequencies is None:
        return series.value_counts()
    weights = pd.Series(np.maximum(source.frequencies[: len(series)], 1))
    return weights.groupby(series.array, sort=False).sum()


def _merged_counts(first: _ValueCounts, second: _ValueCounts) -> _ValueCounts:
    """One value more than a discrete column may have is enough to keep."""
    merged = {}
    for column, counts in first.items():
        both = counts + second[column]
        categorical = isinstance(next(iter(both), None), tuple)
        merged[column] = both if categorical else Counter(dict(both.most_common(MOST_STATES + 1)))
    return merged


def _states(outline: Source, column: str, counts: Counter[Any], discrete: bool) -> Levels:
    """Type a stand-in for the column, whose values recur as often as the rules can tell."""
    dtype = outline.frame[column].dtype
    if isinstance(dtype, pd.CategoricalDtype):
        if "__UNKNOWN_CATEGORIES__" in dtype.categories:  # Dask's mark for ones it has not read.
            return _categories(outline, column, [each for each in counts if each])
        return infer(outline, column, discrete)[0]
    if discrete and len(counts) > MOST_STATES:
        raise InputError(
            f"the column {column!r} has more than {MOST_STATES:,} values; give its states"
        )
    repeats = [min(int(count), 2 * MOST_STATES) for count in counts.values()]
    values = pd.Series(list(counts)).repeat(repeats)
    shuffled = values.sample(frac=1, random_state=0, ignore_index=True)
    return infer(Source(shuffled.to_frame(column)), column, discrete)[0]


def _categories(outline: Source, column: str, lists: list[tuple[Any, ...]]) -> Levels:
    """The states of a categorical, from the different lists of categories in its partitions."""
    values = list(dict.fromkeys(chain.from_iterable(lists)))
    saved = saved_states(outline.frame.attrs, column, values)
    if saved:
        return saved
    # Only partitions that agree have declared an order.
    stand_in = pd.Series(values, dtype=pd.CategoricalDtype(values) if len(lists) == 1 else object)
    return infer(Source(stand_in.to_frame(column)), column, discrete=True)[0]
