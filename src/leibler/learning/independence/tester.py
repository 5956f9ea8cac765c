"""Tests of conditional independence, of one column against many at once."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import combinations, islice, repeat
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr, stdtr

from leibler.core.arguments import choice
from leibler.core.arrays import Floats, Ints, Scope
from leibler.core.errors import InputError, listing
from leibler.data.statistics import Statistics
from leibler.data.statistics.logistic import LogisticDesign, fit_logistic
from leibler.graph.family import by_kind
from leibler.learning.room import Cache
from leibler.learning.scores.scorer import Scorer
from leibler.learning.scores.scoring import MAX_CELLS

_COUNTING, _CORRELATING = ("g2", "chi2", "g2-adf", "chi2-adf"), ("cor", "fisher-z", "mi-g")
_ALIASES = {
    "mi": "g2",
    "x2": "chi2",
    "mi-adf": "g2-adf",
    "x2-adf": "chi2-adf",
    "zf": "fisher-z",
    "mi-cg": "lr",
}
_BATCH_CELLS = 2**14
_KEPT_CELLS = 2**14


class Outcomes(NamedTuple):
    statistic: Floats
    df: Floats
    pvalue: Floats


class Tester:
    """Call with a column, others to test it against, and the columns to condition on."""

    def __init__(self, statistics: Statistics, name: str | None, searching: bool = True) -> None:
        self.data, self._scorer, self._searching = (
            statistics,
            Scorer(statistics, "loglik"),
            searching,
        )
        if name is None:
            name = (
                "lr"
                if statistics.discrete and statistics.continuous
                else "g2"
                if statistics.discrete
                else "cor"
            )
        self.name = choice(
            _ALIASES.get(str(name).lower(), name), "test", (*_COUNTING, *_CORRELATING, "lr")
        )
        misfits = (
            statistics.continuous
            if self.name in _COUNTING
            else statistics.discrete * (self.name != "lr")
        )
        if misfits:
            raise InputError(
                f"the test {self.name!r} cannot take the {'continuous' if self.name in _COUNTING else 'discrete'} "
                f"columns {listing(statistics.names[i] for i in misfits)}; 'lr' takes both kinds"
            )
        room = min(statistics.budget.limit / 16, 2**26) if searching else 2**20
        self._family = lru_cache(int(room / 400))(partial(self._scorer.family, exact=not searching))
        self._regressions = Cache[LogisticDesign, tuple[float, Floats]](room)
        self._counts = Cache[Scope, Ints](room)

    def _cross_counts(self, scope: Scope) -> Ints:
        if (counts := self._counts.get(scope)) is None:
            counts = self.data.cross_counts(scope)
            if counts.size <= _KEPT_CELLS:
                self._counts.keep(scope, counts, counts.nbytes)
        return counts

    def __call__(self, x: int, others: Sequence[int], given: Scope) -> Outcomes:
        if self.name in _CORRELATING:
            return self._of_correlations(
                self._correlations(x, others, np.array([given], int))[0], len(given)
            )
        if self.name == "lr":
            statistic, df = np.array([self._likelihood_ratio(x, y, given) for y in others]).T
        else:
            statistic, df = self._contingency(x, others, given)
        statistic = np.maximum(statistic, 0)
        return Outcomes(statistic, df, np.where(df > 0, chdtrc(df, statistic), 1.0))

    def weakest(
        self, x: int, neighbours: list[int], level: int
    ) -> Iterator[Iterable[tuple[int, float, Scope]]]:
        """For batches of the sets of `level` neighbours: each other one, its highest p-value, and the set with it."""
        sets = combinations(neighbours, level)
        if self.name not in _CORRELATING:
            for given in sets:
                others = [y for y in neighbours if y not in given]
                yield zip(others, self(x, others, given).pvalue.tolist(), repeat(given))
            return
        while batch := list(islice(sets, _BATCH_CELLS // len(neighbours) + 1)):
            sizes = np.abs(self._correlations(x, neighbours, conditions := np.array(batch, int)))
            sizes[np.arange(len(batch))[:, None], np.searchsorted(neighbours, conditions)] = np.inf
            best, least = sizes.round(12).argmin(0), sizes.min(0)
            pvalues = self._of_correlations(np.where(least < 1, least, 0), level).pvalue * (
                least < 1
            )
            yield zip(neighbours, pvalues.tolist(), map(batch.__getitem__, best), strict=True)

    def _contingency(self, x: int, others: Sequence[int], given: Scope) -> Floats:
        from leibler.data.statistics.counting import contingency

        data, scope = self.data, tuple(sorted((*given, x)))
        shape, axis, found = data.shape(scope), scope.index(x), np.zeros((2, len(others)))
        size = math.prod(shape) * (int(data.starts[-1]) + 32)
        if self._searching and size <= MAX_CELLS and data.budget.allows(16 * size):
            counts = self._cross_counts(scope)
            starts, tested = data.starts, np.array(others)
        else:
            starts, tested = np.cumsum([0, *data.shape(tuple(others))]), np.arange(len(others))
            data.budget.require(
                24 * math.prod(shape) * int(starts[-1]), f"a test given {len(given)} columns"
            )
            counts = np.concatenate(data.counts([(*scope, y) for y in others]), axis=-1).astype(
                np.int32
            )
        counts = counts.reshape(math.prod(shape[:axis]), shape[axis], -1, counts.shape[-1])
        contingency(
            counts, starts, tested, self.name.startswith("chi2"), self.name.endswith("adf"), found
        )
        return found

    def _correlations(self, x: int, others: Sequence[int], sets: Ints) -> Floats:
        """The partial correlations of x with the others, given each row of `sets`."""
        products, columns, floor = (
            self.data.products,
            np.array([x, *others]),
            1e-14 * self.data.count,
        )
        rows = products[sets[..., None], columns]
        slopes = np.linalg.solve(
            products[sets[..., None], sets[:, None]] + floor * np.eye(sets.shape[1]), rows
        )
        left = products.diagonal().take(columns) - np.einsum("sgc,sgc->sc", slopes, rows)
        shared = products[x].take(columns[1:]) - np.einsum(
            "sg,sgc->sc", slopes[..., 0], rows[..., 1:]
        )
        left[left <= 100 * floor] = np.inf  # What the conditions determine is independent of all.
        return np.asarray((shared / np.sqrt(left[:, :1] * left[:, 1:])).clip(-1 + 1e-16, 1 - 1e-16))

    def _of_correlations(self, correlation: Floats, size: int) -> Outcomes:
        if self.name == "mi-g":
            ratio = -self.data.count * np.log1p(-(correlation**2))
            df = np.full(len(ratio), float(self.data.count > size + 2))
            return Outcomes(ratio, df, np.where(df > 0, chdtrc(1, ratio), 1.0))
        df = np.full(
            len(correlation), max(self.data.count - size - (2.0 if self.name == "cor" else 3.0), 0)
        )
        if self.name == "cor":
            t = np.abs(correlation) * np.sqrt(df / (1 - correlation**2))
            return Outcomes(correlation, df, 2 * stdtr(np.maximum(df, 1), -t))
        z = np.arctanh(correlation) * np.sqrt(df)
        return Outcomes(z, df, 2 * ndtr(-np.abs(z)))

    def _likelihood_ratio(self, x: int, y: int, given: Scope) -> tuple[float, float]:
        """Twice the gain from letting x and y depend on each other in a linear or a logistic regression."""
        sizes = self.data.sizes
        discrete, continuous = by_kind(given, sizes)
        cells = math.prod(self.data.shape(discrete))
        x, y = (y, x) if sizes[x] and not sizes[y] else (x, y)
        df = cells * (
            (sizes[y] - 1) * (sizes[x] - 1 if sizes[x] else len(continuous) + 2) if sizes[y] else 1
        )
        logistic = bool(sizes[x] and continuous)
        if self._searching and (df if logistic else cells) > self.data.count:
            return 0.0, min(df, 1e300)  # With too few rows there is no evidence.
        need = 64 * cells * (sizes[y] or 1) * (sizes[x] or (len(continuous) + 3) ** 2)
        self.data.budget.require(need, f"a test given {len(given)} columns")
        if not logistic:
            return self._gain(x, y, given), df
        node, other = sorted((x, y), key=lambda column: (sizes[column], self.data.names[column]))
        without, within = (
            self._logistic(LogisticDesign(node, discrete, continuous, each))[0]
            for each in ((), (other,))
        )
        return 2 * (within - without), df

    def _logistic(self, model: LogisticDesign) -> tuple[float, Floats]:
        if (fitted := self._regressions.get(model)) is None:
            start = self._logistic(model._replace(levels=()))[1] if model.levels else None
            fitted = fit_logistic(self.data, model, start)
            self._regressions.keep(model, fitted, fitted[1].nbytes)
        return fitted

    def _gain(self, node: int, other: int, given: Scope) -> float:
        if (
            self._searching
            and not given
            and (gain := self._scorer.neighbourhood(node, ()).gains[other]) > -np.inf
        ):
            return float(2 * gain)  # A search tests every pair.
        gain = self._family(node, tuple(sorted((*given, other)))) - self._family(
            node, tuple(sorted(given))
        )
        return 2 * gain if math.isfinite(gain) else 0.0  # With too few rows there is no evidence.
