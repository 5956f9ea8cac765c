"""Tests on tables in which some cells were set.

Setting a column cuts the arcs into it, so such rows may hide an arc. Two columns are tested on the
rows in which neither was set. Whatever else was set there, the parents of one still separate it
from the other unless they are joined, which is all that a search needs.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from leibler.core.arrays import Scope
from leibler.data.dataset import Dataset
from leibler.data.statistics import Statistics
from leibler.learning.independence.tester import IndependenceMethod, Results, Tester
from leibler.learning.room import Cache

_CACHE_SHARE = 1 / 4
"""Of the memory limit, for copies of the rows."""


def rows_to_test(dataset: Dataset, names: Iterable[str]) -> Dataset:
    """The complete rows in which none of these columns was set."""
    for name in names:
        dataset = dataset.not_intervened_on(name)
    return dataset.complete_rows()


class InterventionalTester(Tester):
    """Hands each pair of columns to a tester of the rows in which neither was set."""

    def __init__(self, method: IndependenceMethod, statistics: Statistics) -> None:
        self._method = method
        self._statistics = statistics
        self._testers = Cache[frozenset[str], Tester](statistics.budget.limit * _CACHE_SHARE)

    def test(self, x: int, others: Sequence[int], given: Scope) -> Results:
        names = self._statistics.names
        intervened = self._statistics.dataset.totals.intervened
        batches: dict[frozenset[str], list[int]] = defaultdict(list)
        for position, y in enumerate(others):
            batches[intervened & {names[x], names[y]}].append(position)
        found = np.empty((len(Results._fields), len(others)))
        for were_set, positions in batches.items():
            batch = [others[position] for position in positions]
            found[:, positions] = self._tester(were_set).test(x, batch, given)
        return Results(*found)

    def _tester(self, were_set: frozenset[str]) -> Tester:
        tester = self._testers.get(were_set)
        if tester is None:
            everything = self._statistics.dataset
            rows = rows_to_test(everything, were_set)
            if not rows.n_rows:  # One or the other is always set. All rows can still show an arc.
                rows = everything
            statistics = rows.statistics(self._statistics.budget)
            tester = self._method.tester(statistics, searching=True)
            self._testers.keep(were_set, tester, rows.nbytes + statistics.search_bytes())
        return tester
