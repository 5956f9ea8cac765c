"""Tests of continuous columns by their partial correlation, which assume a normal distribution."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import combinations, islice

import numpy as np
from scipy.special import ndtr, stdtr

from leibler.core.arrays import Floats, Ints, Scope
from leibler.data.statistics import Statistics
from leibler.learning.independence.tester import (
    IndependenceMethod,
    Results,
    Separations,
    Tester,
    chi_squared_results,
)

_BATCH_TESTS = 2**14
"""About this many partial correlations are computed at once."""
_RIDGE = 1e-14
"""Added to the variances of the standardised conditions, which may be collinear."""


class CorrelationTest(IndependenceMethod):
    """A test whose statistic is a function of the partial correlation."""

    takes_discrete = False

    @abstractmethod
    def results(self, correlation: Floats, rows: float, conditions: int) -> Results:
        """The tests of some partial correlations, each given this number of conditions."""

    def tester(self, statistics: Statistics, searching: bool) -> Tester:
        return _CorrelationTester(self, statistics)


class StudentT(CorrelationTest):
    """The exact t test (Fisher, 1924). The statistic that it reports is the correlation itself."""

    name = "cor"

    def results(self, correlation: Floats, rows: float, conditions: int) -> Results:
        df = np.full(len(correlation), max(rows - conditions - 2.0, 0))
        t = np.abs(correlation) * np.sqrt(df / (1 - correlation**2))
        return Results(correlation, df, 2 * stdtr(np.maximum(df, 1), -t))


class FisherZ(CorrelationTest):
    """The inverse hyperbolic tangent of the correlation, taken as normal (Fisher, 1921)."""

    name = "fisher-z"
    aliases = ("zf",)

    def results(self, correlation: Floats, rows: float, conditions: int) -> Results:
        df = np.full(len(correlation), max(rows - conditions - 3.0, 0))
        z = np.arctanh(correlation) * np.sqrt(df)
        return Results(z, df, 2 * ndtr(-np.abs(z)))


class GaussianInformation(CorrelationTest):
    """The likelihood ratio, which is twice the rows times the information (Kullback, 1959)."""

    name = "mi-g"

    def results(self, correlation: Floats, rows: float, conditions: int) -> Results:
        ratio = -rows * np.log1p(-(correlation**2))
        df = 1.0 if rows > conditions + 2 else 0.0
        return chi_squared_results(ratio, np.full(len(ratio), df))


class _CorrelationTester(Tester):
    def __init__(self, method: CorrelationTest, statistics: Statistics) -> None:
        self._method = method
        self._statistics = statistics

    def test(self, x: int, others: Sequence[int], given: Scope) -> Results:
        correlations = self._partial_correlations(x, others, np.array([given], int))[0]
        return self._method.results(correlations, self._statistics.count, len(given))

    def separations(self, x: int, neighbours: list[int], size: int) -> Iterator[Separations]:
        """Many sets at once. The weakest correlation has the highest p-value."""
        sets = combinations(neighbours, size)
        while batch := list(islice(sets, _BATCH_TESTS // len(neighbours) + 1)):
            given = np.array(batch, int)
            strength = np.abs(self._partial_correlations(x, neighbours, given))
            # A set is no test of its own members.
            strength[np.arange(len(batch))[:, None], np.searchsorted(neighbours, given)] = np.inf
            weakest = strength.min(0)
            was_tested = weakest < 1
            correlations = np.where(was_tested, weakest, 0)
            pvalues = self._method.results(correlations, self._statistics.count, size).pvalue
            best_sets = [batch[row] for row in strength.round(12).argmin(0).tolist()]
            yield Separations(neighbours, np.where(was_tested, pvalues, 0).tolist(), best_sets)

    def _partial_correlations(self, x: int, others: Sequence[int], sets: Ints) -> Floats:
        """Of x with each of the others, given each row of `sets`. The shape is (sets, others).

        They are the correlations of the residuals from regressions on a set. In the subscripts, `s`
        is a set, `g` one of its members, and `c` is x or one of the others.
        """
        products = self._statistics.products
        columns = np.array([x, *others])
        ridge = _RIDGE * self._statistics.count
        within = products[sets[..., None], sets[:, None]] + ridge * np.eye(sets.shape[1])
        between = products[sets[..., None], columns]
        slopes = np.linalg.solve(within, between)
        squares = products.diagonal().take(columns) - np.einsum("sgc,sgc->sc", slopes, between)
        explained = np.einsum("sg,sgc->sc", slopes[..., 0], between[..., 1:])
        with_x = products[x].take(columns[1:]) - explained
        squares[squares <= 100 * ridge] = np.inf  # What a set determines is independent of all.
        correlations = with_x / np.sqrt(squares[:, :1] * squares[:, 1:])
        return np.asarray(correlations.clip(-1 + 1e-16, 1 - 1e-16))
