"""What every independence test provides.

An `IndependenceMethod` holds no data: it has names, and says which columns it takes. For one table
it makes a `Tester`, which keeps whatever its tests can share.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from leibler.core.arrays import Floats, Scope
from leibler.data.statistics import Statistics


class Results(NamedTuple):
    """The tests of one column against several others. Each array has an item for each of those."""

    statistic: Floats
    df: Floats
    pvalue: Floats


class Separations(NamedTuple):
    """For each of some columns, a p-value against one other, and the set that it was given."""

    columns: Sequence[int]
    pvalues: Sequence[float]
    given: Iterable[Scope]


class Tester(ABC):
    """One kind of test, on one table. Columns are known by their positions."""

    @abstractmethod
    def test(self, x: int, others: Sequence[int], given: Scope) -> Results:
        """Test x against each of the others, given some more columns."""

    def separations(self, x: int, neighbours: list[int], size: int) -> Iterator[Separations]:
        """Test x against its neighbours, which are sorted, given each set of `size` of the rest.

        The results come in batches, so that a search can stop between them. A batch that covers
        several sets need only report each neighbour's highest p-value.
        """
        for given in combinations(neighbours, size):
            others = [y for y in neighbours if y not in given]
            pvalues = self.test(x, others, given).pvalue.tolist()
            yield Separations(others, pvalues, [given] * len(others))


class IndependenceMethod(ABC):
    """A kind of test, as `test=` selects it."""

    name: str
    aliases: tuple[str, ...] = ()
    """Other names for it, such as bnlearn's."""
    takes_discrete = True
    takes_continuous = True

    @abstractmethod
    def tester(self, statistics: Statistics, searching: bool) -> Tester:
        """Prepare to test the columns of one table.

        If `searching`, many tests will follow, so work is shared between them.
        """


def chi_squared_results(statistic: Floats, df: Floats) -> Results:
    """Refer statistics to the chi-squared distribution. With no degrees of freedom, p is 1."""
    statistic = np.maximum(statistic, 0)
    return Results(statistic, df, np.where(df > 0, chdtrc(df, statistic), 1.0))


def cache_bytes(statistics: Statistics, searching: bool) -> float:
    """The memory that each of a tester's caches may take."""
    return min(statistics.budget.limit / 16, 2**26) if searching else 2**20
