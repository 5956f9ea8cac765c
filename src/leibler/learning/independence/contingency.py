"""Tests of discrete columns on their contingency tables (Agresti, Categorical Data Analysis)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leibler.core.arrays import Ints, Scope
from leibler.data.statistics import Statistics
from leibler.learning.independence.tester import (
    IndependenceMethod,
    Results,
    Tester,
    cache_bytes,
    chi_squared_results,
)
from leibler.learning.room import Cache
from leibler.learning.scores.scoring import MAX_CELLS

_MOST_CACHED_CELLS = 2**14
"""A larger table of counts is not kept."""


@dataclass(frozen=True)
class ContingencyTest(IndependenceMethod):
    """The likelihood ratio G² (Wilks, 1935) or Pearson's X² (1900), summed over the conditions."""

    name: str
    aliases: tuple[str, ...]
    pearson: bool = False
    adjusted_df: bool = False
    """Whether only the states that occur in a configuration count towards its degrees of freedom
    (Tsamardinos, Brown and Aliferis, 2006)."""

    takes_continuous = False

    def tester(self, statistics: Statistics, searching: bool) -> Tester:
        return _ContingencyTester(self, statistics, searching)


class _Tables(NamedTuple):
    """The contingency tables of some columns against each of several others, side by side."""

    counts: NDArray[Any]
    """An axis for each of the columns, and a last one for the states of all the others."""
    starts: Ints
    """Where each of the others begins on that axis, and where the last ends."""
    tested: Ints
    """Those of them to test, as indices into `starts`."""


class _ContingencyTester(Tester):
    def __init__(self, method: ContingencyTest, statistics: Statistics, searching: bool) -> None:
        self._method = method
        self._statistics = statistics
        self._searching = searching
        self._cross_counts = Cache[Scope, NDArray[Any]](cache_bytes(statistics, searching))

    def test(self, x: int, others: Sequence[int], given: Scope) -> Results:
        from leibler.data.statistics.counting import contingency  # It loads numba.

        scope = tuple(sorted((*given, x)))
        shape = self._statistics.shape(scope)
        cells = math.prod(shape) * (int(self._statistics.starts[-1]) + 32)
        if self._searching and cells <= MAX_CELLS and self._statistics.budget.allows(16 * cells):
            tables = self._against_all_columns(scope, others)
        else:
            tables = self._against_only(scope, others)
        axis = scope.index(x)
        width = tables.counts.shape[-1]
        counts = tables.counts.reshape(math.prod(shape[:axis]), shape[axis], -1, width)
        found = np.zeros((2, len(others)))
        method = self._method
        contingency(counts, tables.starts, tables.tested, method.pearson, method.adjusted_df, found)
        return chi_squared_results(statistic=found[0], df=found[1])

    def _against_all_columns(self, scope: Scope, others: Sequence[int]) -> _Tables:
        """One pass over the rows serves every test with this scope."""
        counts = self._cross_counts.get(scope)
        if counts is None:
            counts = self._statistics.cross_counts(scope)
            if counts.size <= _MOST_CACHED_CELLS:
                self._cross_counts.keep(scope, counts, counts.nbytes)
        return _Tables(counts, self._statistics.starts, np.array(others))

    def _against_only(self, scope: Scope, others: Sequence[int]) -> _Tables:
        statistics = self._statistics
        starts = np.cumsum([0, *statistics.shape(tuple(others))])
        cells = math.prod(statistics.shape(scope)) * int(starts[-1])
        statistics.budget.require(24 * cells, f"a test given {len(scope) - 1} columns")
        counts = np.concatenate(statistics.counts([(*scope, y) for y in others]), axis=-1)
        if not statistics.weighted:  # The loop is then compiled for one type of count only.
            counts = counts.astype(np.int32)
        return _Tables(counts, starts, np.arange(len(others)))
