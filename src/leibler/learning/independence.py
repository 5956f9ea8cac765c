"""Tests of conditional independence, of one column against many at once."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr, stdtr

from leibler.arguments import choice
from leibler.arrays import Floats, Scope
from leibler.errors import InputError, listing
from leibler.learning.logistic import Regression, logistic_fit
from leibler.learning.scores import MAX_CELLS, Scorer
from leibler.learning.statistics import Statistics

_COUNTING, _CORRELATING = ("g2", "chi2", "g2-adf", "chi2-adf"), ("cor", "fisher-z")
_ALIASES = {"mi": "g2", "x2": "chi2", "mi-adf": "g2-adf", "x2-adf": "chi2-adf", "zf": "fisher-z", "mi-cg": "lr"}


class Outcomes(NamedTuple):
    statistic: Floats
    df: Floats
    pvalue: Floats


class Tester:
    """Call with a column, others to test it against, and the columns to condition on."""

    def __init__(self, statistics: Statistics, name: str | None, searching: bool = True) -> None:
        self.data, self._scorer, self._searching = statistics, Scorer(statistics, "loglik"), searching
        if name is None:
            name = "lr" if statistics.discrete and statistics.continuous else "g2" if statistics.discrete else "cor"
        self.name = choice(_ALIASES.get(str(name).lower(), name), "test", (*_COUNTING, *_CORRELATING, "lr"))
        misfits = statistics.continuous if self.name in _COUNTING else statistics.discrete * (self.name != "lr")
        if misfits:
            raise InputError(
                f"the test {self.name!r} cannot take the {'continuous' if self.name in _COUNTING else 'discrete'} "
                f"columns {listing(statistics.names[i] for i in misfits)}; 'lr' takes both kinds"
            )
        self._family = lru_cache(2**16)(partial(self._scorer.family, exact=not searching))
        self._logistic = lru_cache(2**12)(self._fit_logistic)
        self._cross_counts = lru_cache(2048)(statistics.cross_counts)

    def __call__(self, x: int, others: Sequence[int], given: Scope) -> Outcomes:
        if self.name in _CORRELATING:
            return self._correlation(x, others, given)
        if self.name == "lr":
            statistic, df = np.array([self._likelihood_ratio(x, y, given) for y in others]).T
        else:
            statistic, df = self._contingency(x, others, given)
        statistic = np.maximum(statistic, 0)
        return Outcomes(statistic, df, np.where(df > 0, chdtrc(df, statistic), 1.0))

    def _contingency(self, x: int, others: Sequence[int], given: Scope) -> Floats:
        from leibler.learning.counting import contingency

        data, scope = self.data, tuple(sorted((*given, x)))
        shape, axis, found = data.shape(scope), scope.index(x), np.zeros((2, len(others)))
        if self._searching and (size := math.prod(shape) * int(data.starts[-1])) <= MAX_CELLS:
            counts = (self._cross_counts if size <= 2**13 else data.cross_counts)(scope)
            starts, tested = data.starts, np.array(others)
        else:
            starts, tested = np.cumsum([0, *data.shape(tuple(others))]), np.arange(len(others))
            data.budget.require(24 * math.prod(shape) * int(starts[-1]), f"a test given {len(given)} columns")
            counts = np.concatenate(data.counts([(*scope, y) for y in others]), axis=-1).astype(np.int32)
        counts = counts.reshape(math.prod(shape[:axis]), shape[axis], -1, counts.shape[-1])
        contingency(counts, starts, tested, self.name.startswith("chi2"), self.name.endswith("adf"), found)
        return found

    def _correlation(self, x: int, others: Sequence[int], given: Scope) -> Outcomes:
        products, size, columns = self.data.products, len(given), [*given, x, *others]
        rows = products.take(columns[: size + 1], 0).take(columns, 1)
        floor = 1e-14 * self.data.count
        slopes = np.linalg.solve(rows[:size, :size] + floor * np.eye(size), rows[:size, size:])
        left = products.diagonal().take(columns[size:]) - (slopes * rows[:size, size:]).sum(0)
        shared = rows[size, size + 1 :] - slopes[:, 0] @ rows[:size, size + 1 :]
        left = np.where(left > 100 * floor, left, np.inf)  # What the conditions determine is independent of all.
        correlation = np.clip(shared / np.sqrt(left[0] * left[1:]), -1 + 1e-16, 1 - 1e-16)
        df = np.full(len(others), max(self.data.count - size - (2.0 if self.name == "cor" else 3.0), 0))
        if self.name == "cor":
            t = np.abs(correlation) * np.sqrt(df / (1 - correlation**2))
            return Outcomes(correlation, df, 2 * stdtr(np.maximum(df, 1), -t))
        z = np.arctanh(correlation) * np.sqrt(df)
        return Outcomes(z, df, 2 * ndtr(-np.abs(z)))

    def _likelihood_ratio(self, x: int, y: int, given: Scope) -> tuple[float, float]:
        """Twice the gain from letting x and y depend on each other in a linear or a logistic regression."""
        sizes = self.data.sizes
        discrete, continuous = self._scorer.split(given)
        cells = math.prod(self.data.shape(discrete))
        x, y = (y, x) if sizes[x] and not sizes[y] else (x, y)
        if not sizes[x]:
            return self._gain(x, y, given), cells * ((sizes[y] - 1) * (len(continuous) + 2) if sizes[y] else 1)
        df = cells * (sizes[x] - 1) * (sizes[y] - 1)
        if not continuous:
            return self._gain(x, y, discrete), df
        node, other = sorted((x, y), key=lambda column: (sizes[column], self.data.names[column]))
        without, within = (self._logistic(Regression(node, discrete, continuous, each))[0] for each in ((), (other,)))
        return 2 * (within - without), df

    def _fit_logistic(self, model: Regression) -> tuple[float, Floats]:
        return logistic_fit(self.data, model, self._logistic(model._replace(levels=()))[1] if model.levels else None)

    def _gain(self, node: int, other: int, given: Scope) -> float:
        if self._searching and not given and (gain := self._scorer.neighbourhood(node, ()).gains[other]) > -np.inf:
            return float(2 * gain)  # A search tests every pair.
        gain = self._family(node, tuple(sorted((*given, other)))) - self._family(node, tuple(sorted(given)))
        return 2 * gain if math.isfinite(gain) else 0.0  # With too few rows there is no evidence.
