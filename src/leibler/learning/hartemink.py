"""Hartemink's (2001) discretization, which keeps the most mutual information between columns.

Each continuous column starts with many fine intervals. The columns then take turns to merge the two
neighbouring intervals whose merging loses the least mutual information with all other columns. The
rows are counted once, for every pair of states, and a merge adds up two rows of that matrix.
"""

import math

import numpy as np

from leibler.core.arrays import Floats, Ints, code_type
from leibler.core.errors import Remedy
from leibler.core.memory import Budget
from leibler.data.dataset import Dataset

_TIE_DECIMALS = 7
"""Losses that agree to this many decimals are equal. The pair with fewer rows is then merged."""


def interval_codes(values: Floats, cuts: Floats) -> Ints:
    """The interval of each value, which includes its upper end, or -1 if the value is missing."""
    codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    return codes.astype(code_type(len(cuts) + 1))


def merge_intervals(
    dataset: Dataset, cuts: dict[str, Floats], bins: int, budget: Budget
) -> dict[str, Floats]:
    """Of these cut points of the continuous columns, those that are left for `bins` intervals."""
    columns = dict(zip(dataset.names, dataset.columns, strict=True))
    codes = [interval_codes(columns[name], points) for name, points in cuts.items()]
    sizes = [len(points) + 1 for points in cuts.values()]
    for name, states in dataset.states.items():
        if states is not None:
            codes.append(columns[name])
            sizes.append(len(states))
    pairs = _PairCounts(codes, sizes, len(cuts), dataset.weights, budget)
    left = dict(cuts)
    for _ in range(max(map(len, cuts.values()))):
        for column, name in enumerate(cuts):
            if len(left[name]) >= bins:
                left[name] = np.delete(left[name], pairs.merge_weakest(column))
    return left


class _PairCounts:
    """The number of rows that have each interval together with each state of any column.

    Args:
        codes: Each column's intervals or states, with -1 for missing.
        sizes: How many of those each column has.
        n_cut: How many columns are being cut. They come first.
        weights: How many rows each row stands for, if not one.
    """

    def __init__(
        self,
        codes: list[Ints],
        sizes: list[int],
        n_cut: int,
        weights: Floats | None,
        budget: Budget,
    ) -> None:
        shape = (sum(sizes[:n_cut]), sum(sizes))
        instead = Remedy("method", "quantile", wording="use the method 'quantile'")
        dtype = np.dtype(np.int32 if weights is None else np.float64)
        budget.require(dtype.itemsize * math.prod(shape), "merging the intervals", instead)
        self._counts = np.zeros(shape, dtype)
        self._column_of = np.repeat(range(len(sizes)), sizes)
        self._unmerged = np.ones(sum(sizes), bool)

        starts = np.cumsum([0, *sizes])
        spans = [slice(starts[i], starts[i + 1]) for i in range(len(sizes))]
        # A missing cell gets the code 0, and its counts are then cut off.
        shifted = [(column + 1).astype(np.int32) for column in codes]
        for i in range(n_cut):
            for j in range(i, len(sizes)):
                width = sizes[j] + 1
                flat = np.bincount(shifted[i] * width + shifted[j], weights, (sizes[i] + 1) * width)
                table = flat.reshape(-1, width)[1:, 1:]
                self._counts[spans[i], spans[j]] = table
                if j < n_cut:
                    self._counts[spans[j], spans[i]] = table.T

    def merge_weakest(self, column: int) -> int:
        """Merge the two intervals that differ least. Returns the position of the cut between."""
        counts = self._counts
        own = np.flatnonzero(self._unmerged & (self._column_of == column))
        others = np.flatnonzero(self._unmerged & (self._column_of != column))
        starts = np.unique(self._column_of[others], return_index=True)[1]
        crossed = counts[own].take(others, 1)
        apart = _log_likelihood(crossed, starts)
        together = _log_likelihood(crossed[:-1] + crossed[1:], starts)
        loss = apart[:-1] + apart[1:] - together
        rows = counts[own, own]
        weakest = int(np.lexsort((rows[:-1] + rows[1:], loss.round(_TIE_DECIMALS)))[0])

        lower = own[weakest]
        upper = own[weakest + 1]
        counts[lower] += counts[upper]
        counts[:, lower] += counts[:, upper]
        self._unmerged[upper] = False
        return weakest


def _log_likelihood(counts: Ints, starts: Ints) -> Floats:
    """For each interval, the log likelihood of its rows in each other column, summed over those.

    Args:
        counts: (intervals, the states of all other columns).
        starts: Where each column's states begin.
    """
    cells = np.where(counts > 0, counts, 1.0)  # As 0 log 0 is 0, and so is 1 log 1.
    sums = np.add.reduceat(counts, starts, axis=1)
    totals = np.where(sums > 0, sums, 1.0)
    return np.asarray((cells * np.log(cells)).sum(1) - (totals * np.log(totals)).sum(1))
