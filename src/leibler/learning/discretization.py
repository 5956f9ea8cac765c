"""Cutting continuous columns into intervals."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations_with_replacement, pairwise, takewhile

import numpy as np
import pandas as pd

from leibler.core.arguments import Names, choice, whole_number
from leibler.core.arrays import Floats, Ints, code_type
from leibler.core.errors import InputError, shorten
from leibler.core.memory import Budget
from leibler.data import Data, load, typed_column
from leibler.data.columns.typed import as_dataset, column_names
from leibler.data.dataset import Dataset

_FINE_BINS = 20


def discretize(
    data: Data,
    method: str = "quantile",
    bins: int = 3,
    *,
    columns: Names | None = None,
    cuts: Mapping[str, Sequence[float]] | None = None,
    memory_limit: float | None = None,
) -> pd.DataFrame:
    """Replace continuous columns by intervals. The result keeps its cut points in `.attrs["cuts"]`.

    Args:
        data: A frame or a path.
        method: `"quantile"` for equal counts, `"interval"` for equal widths, or `"hartemink"`, which merges
            fine intervals so as to keep the most mutual information with the other columns.
        bins: The number of intervals. Tied values can leave fewer.
        columns: Those to cut; by default all that are continuous.
        cuts: The cut points of an earlier result, to treat new data alike. The outer intervals are unbounded.
        memory_limit: Bytes; by default half of what is available.
    """
    source = load(data)
    if cuts is None:
        method, bins = (
            choice(method, "method", ("quantile", "interval", "hartemink")),
            whole_number(bins, "bins", 2),
        )
        chosen = None if columns is None else column_names(columns)
        table = as_dataset(
            source, None if method == "hartemink" else chosen, continuous=chosen or ()
        )
        values = {
            n: v for n, v in zip(table.names, table.columns, strict=True) if table.states[n] is None
        }
        count = max(_FINE_BINS, 2 * bins) if method == "hartemink" else bins
        found = {
            name: _even_cuts(name, each, count, method == "interval")
            for name, each in values.items()
        }
        found = (
            _merged(table, found, bins, Budget(memory_limit))
            if found and method == "hartemink"
            else found
        )
        cuts = {
            name: sorted({_rounded(point, values[name]) for point in found[name]})
            for name in chosen or found
        }
    elif not isinstance(cuts, Mapping):
        raise InputError(
            f"cuts must be a dict from columns to their cut points, not {shorten(repr(cuts))}"
        )
    frame = source.frame.copy()
    for name, column in source.match(cuts).items() if cuts else ():
        points = _checked_cuts(name, cuts[name])
        frame[column] = typed_column(_codes(source.numbers(column), points), _labels(points))
    frame.attrs["cuts"] = {name: list(points) for name, points in cuts.items()}
    return frame


def _checked_cuts(name: str, cuts: Sequence[float]) -> Floats:
    with suppress(TypeError, ValueError):
        points = np.asarray(cuts, dtype=float)
        if points.ndim == 1 and np.isfinite(points).all() and (np.diff(points) > 0).all():
            return points
    raise InputError(f"the cuts of {name!r} must be increasing numbers, not {shorten(repr(cuts))}")


def _even_cuts(name: str, values: Floats, bins: int, by_width: bool) -> Floats:
    if not len(seen := values[~np.isnan(values)]):
        raise InputError(f"the column {name!r} has no values to cut")
    shares = np.arange(1, bins) / bins
    points = np.quantile([seen.min(), seen.max()] if by_width else seen, shares)
    points[points >= seen.max()] = seen[seen < seen.max()].max(
        initial=-np.inf
    )  # Ties at the top stay apart.
    return np.unique(points[np.isfinite(points)])


def _rounded(point: float, values: Floats) -> float:
    """The cut with as few digits as split the values in the same way, so that its label is short and true."""
    below, above = values[values <= point].max(), values[values > point].min()
    return next(
        short for digits in range(4, 18) if below <= (short := float(f"{point:.{digits}g}")) < above
    )


def _codes(values: Floats, points: Floats) -> Ints:
    return np.where(np.isnan(values), -1, np.searchsorted(points, values)).astype(
        code_type(len(points) + 1)
    )


def _labels(points: Floats) -> tuple[str, ...]:
    ends = [str(point).removesuffix(".0") for point in points]
    return tuple(
        f"({low}, {high}{')' if high == 'inf' else ']'}"
        for low, high in pairwise(["-inf", *ends, "inf"])
    )


def _merged(
    table: Dataset, cuts: dict[str, Floats], bins: int, budget: Budget
) -> dict[str, Floats]:
    """Hartemink (2001): column after column, drop the cut that carries the least information about the others."""
    table = table.select([*cuts, *(name for name in table.names if name not in cuts)])
    columns = [
        _codes(v, cuts[n]) if n in cuts else v
        for n, v in zip(table.names, table.columns, strict=True)
    ]
    sizes = [
        size or len(cuts[name]) + 1 for name, size in zip(table.names, table.sizes, strict=True)
    ]
    counts = _pair_counts(columns, sizes, len(cuts), budget)
    owner, live = np.repeat(range(len(sizes)), sizes), np.ones(sum(sizes), bool)
    for _ in range(max(map(len, cuts.values()), default=0)):
        for i, name in [(i, name) for i, name in enumerate(cuts) if len(cuts[name]) >= bins]:
            own, others = np.flatnonzero(live & (owner == i)), np.flatnonzero(live & (owner != i))
            rows, edges = counts[own].take(others, 1), np.unique(owner[others], True)[1]
            apart = _log_likelihood(rows, edges)
            loss, held = (
                apart[:-1] + apart[1:] - _log_likelihood(rows[:-1] + rows[1:], edges),
                counts[own, own],
            )
            weakest = int(np.lexsort((held[:-1] + held[1:], loss.round(7)))[0])
            kept, gone = own[weakest : weakest + 2]
            counts[kept] += counts[gone]
            counts[:, kept] += counts[:, gone]
            cuts[name], live[gone] = np.delete(cuts[name], weakest), False
    return cuts


def _pair_counts(columns: list[Ints], sizes: list[int], cut: int, budget: Budget) -> Ints:
    """For each state of the first `cut` columns, the rows that have it together with each state of any column."""
    budget.require(
        4 * sum(sizes[:cut]) * sum(sizes), "merging the intervals", "use the method 'quantile'"
    )
    starts, counts = np.cumsum([0, *sizes]), np.zeros((sum(sizes[:cut]), sum(sizes)), np.int32)
    shifted = [
        (column + 1).astype(np.int32) for column in columns
    ]  # A missing cell gets a place, to be cut off.
    for i, j in takewhile(
        lambda pair: pair[0] < cut, combinations_with_replacement(range(len(sizes)), 2)
    ):
        shape, first, second = (
            (sizes[i] + 1, sizes[j] + 1),
            slice(*starts[i : i + 2]),
            slice(*starts[j : j + 2]),
        )
        pair = np.bincount(shifted[i] * shape[1] + shifted[j], minlength=math.prod(shape)).reshape(
            shape
        )[1:, 1:]
        counts[first, second] = pair
        if j < cut:
            counts[second, first] = pair.T
    return counts


def _log_likelihood(counts: Ints, edges: Ints) -> Floats:
    """For each row of counts, summed over the columns of the table, whose states begin at `edges`."""
    cells, totals = (
        np.maximum(each, 1.0) for each in (counts, np.add.reduceat(counts, edges, axis=1))
    )
    return np.asarray((cells * np.log(cells)).sum(1) - (totals * np.log(totals)).sum(1))
