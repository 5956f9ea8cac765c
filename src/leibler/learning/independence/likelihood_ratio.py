"""The likelihood ratio test for any mix of columns (Edwards, 2000; Tsagris and others, 2018).

It compares a regression of one of the two columns on the conditions with another that also has the
second column, apart in each configuration of the discrete conditions. The regression is normal if
either column is continuous. If both are discrete it is logistic; or with no continuous condition,
a table, which gives the G² test.
"""

import math
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from leibler.core.arrays import Scope
from leibler.data.statistics import Statistics
from leibler.data.statistics.logistic import LogisticDesign, LogisticFit, fit_logistic
from leibler.graph.family import by_kind
from leibler.learning.independence.tester import (
    IndependenceMethod,
    Results,
    Tester,
    cache_bytes,
    chi_squared_results,
)
from leibler.learning.room import Cache
from leibler.learning.scores.scorer import Scorer

_CACHED_SCORE_BYTES = 400
"""What it takes to remember one family's log likelihood."""
_MOST_DF = 1e300
"""Degrees of freedom are cut to this, so that they fit a float."""


class LikelihoodRatio(IndependenceMethod):
    """Twice the log likelihood gained by letting two columns depend on each other."""

    name = "lr"
    aliases = ("mi-cg",)

    def tester(self, statistics: Statistics, searching: bool) -> Tester:
        return _RatioTester(statistics, searching)


class _RatioTester(Tester):
    def __init__(self, statistics: Statistics, searching: bool) -> None:
        self._statistics = statistics
        self._searching = searching
        self._scorer = Scorer(statistics, "loglik")
        room = cache_bytes(statistics, searching)
        remembered = lru_cache(int(room / _CACHED_SCORE_BYTES))
        self._log_likelihood = remembered(partial(self._scorer.family, exact=not searching))
        self._logistic_fits = Cache[LogisticDesign, LogisticFit](room)

    def test(self, x: int, others: Sequence[int], given: Scope) -> Results:
        statistic, df = np.array([self._ratio_and_df(x, y, given) for y in others]).T
        return chi_squared_results(statistic, df)

    def _ratio_and_df(self, x: int, y: int, given: Scope) -> tuple[float, float]:
        statistics = self._statistics
        sizes = statistics.sizes
        response, predictor = (y, x) if sizes[x] and not sizes[y] else (x, y)
        discrete, continuous = by_kind(given, sizes)
        configurations = math.prod(statistics.shape(discrete))
        df = configurations * _added_parameters(sizes[response], sizes[predictor], len(continuous))
        is_logistic = bool(sizes[response] and continuous)
        rows_needed = df if is_logistic else configurations
        if self._searching and rows_needed > statistics.count:
            return 0.0, min(df, _MOST_DF)  # With too few rows there is no evidence.

        groups = configurations * (sizes[predictor] or 1)
        sums_in_each = sizes[response] or (len(continuous) + 3) ** 2
        statistics.budget.require(64 * groups * sums_in_each, f"a test given {len(given)} columns")
        if is_logistic:
            return 2 * self._logistic_gain(x, y, discrete, continuous), df
        return 2 * self._closed_form_gain(response, predictor, given), df

    def _closed_form_gain(self, response: int, predictor: int, given: Scope) -> float:
        """The log likelihood that one more parent gains, in a table or a normal regression."""
        if self._searching and not given:  # A search tests every pair, so it scores them together.
            gain = float(self._scorer.neighbourhood(response, ()).gains[predictor])
            if gain > -math.inf:
                return gain
        larger = self._log_likelihood(response, tuple(sorted((*given, predictor))))
        gain = larger - self._log_likelihood(response, tuple(sorted(given)))
        return gain if math.isfinite(gain) else 0.0  # With too few rows there is no evidence.

    def _logistic_gain(self, x: int, y: int, discrete: Scope, continuous: Scope) -> float:
        """The same for two discrete columns. It does not depend on which is called x."""
        sizes = self._statistics.sizes
        names = self._statistics.names
        response, predictor = sorted((x, y), key=lambda column: (sizes[column], names[column]))
        smaller = self._logistic_fit(LogisticDesign(response, discrete, continuous, ()), None)
        design = LogisticDesign(response, discrete, continuous, (predictor,))
        return self._logistic_fit(design, smaller).log_likelihood - smaller.log_likelihood

    def _logistic_fit(self, design: LogisticDesign, start: LogisticFit | None) -> LogisticFit:
        fitted = self._logistic_fits.get(design)
        if fitted is None:
            coefficients = None if start is None else start.coefficients
            fitted = fit_logistic(self._statistics, design, coefficients)
            self._logistic_fits.keep(design, fitted, fitted.coefficients.nbytes)
        return fitted


def _added_parameters(response_states: int, predictor_states: int, slopes: int) -> int:
    """What the predictor adds in one configuration. A continuous column has 0 states."""
    if not predictor_states:
        return 1
    if response_states:
        return (predictor_states - 1) * (response_states - 1)
    return (predictor_states - 1) * (slopes + 2)  # Each state has its own intercept and variance.
