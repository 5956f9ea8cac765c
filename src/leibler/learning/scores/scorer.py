"""Decomposable scores of a family, and of all families one parent away from it, from one pass over the data."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from leibler.core.arguments import choice
from leibler.core.arrays import Floats, Ints, Scope
from leibler.core.errors import InputError, listing
from leibler.core.moments import Moments
from leibler.data.statistics import Statistics
from leibler.data.statistics.cross_products import CrossProducts, stepwise_residuals
from leibler.graph.family import by_kind
from leibler.learning.models.parameters import solved, summarise
from leibler.learning.room import Cache
from leibler.learning.scores.regret import regret
from leibler.network import Family

_ANY, _DISCRETE, _GAUSSIAN = (
    ("loglik", "aic", "bic", "ebic"),
    ("bdeu", "bds", "k2", "qnml"),
    ("bge",),
)
_ALIASES = {"bde": "bdeu", "log-likelihood": "loglik"}
MAX_CELLS = 2**24
"""A search does not grow a family once its table, times the states of all columns, passes this."""
_CELL_BYTES = 96
"""For each such cell, its working copies. They may take half of the budget."""
_SHARED_COLUMNS, _SHARED_CELLS = 40, 32
"""Up to these sizes, the moments of all continuous columns by some discrete ones are taken once, and kept."""
_LEAST_VARIANCE = 1e-14
"""Of a standardised column: less than this is lost in rounding."""


class Neighbourhood(NamedTuple):
    score: float
    gains: Floats
    """For each column, the change from adding it as a parent or removing it; `-inf` where that cannot be."""


class Scorer:
    """Scores in which a continuous column is measured in its sd, so no search depends on units.

    BGe's prior then expects each column to have about the spread that it has. With `raw_prior` it
    expects a spread of about 1 in the column's own units, as bnlearn's does.
    """

    def __init__(
        self, statistics: Statistics, name: str = "bic", prior: float = 1.0, raw_prior: bool = False
    ) -> None:
        name = str(name).lower().removesuffix("-g").removesuffix("-cg")
        self.name = choice(_ALIASES.get(name, name), "score", _ANY + _DISCRETE + _GAUSSIAN)
        self.data = statistics
        self.prior = prior
        self._raw_prior = raw_prior
        misfits = (
            statistics.continuous
            if self.name in _DISCRETE
            else statistics.discrete * (self.name in _GAUSSIAN)
        )
        if misfits:
            raise InputError(
                f"the score {self.name!r} cannot take the {'continuous' if self.name in _DISCRETE else 'discrete'} "
                f"columns {listing(statistics.names[i] for i in misfits)}; use one of {listing(_ANY)}"
            )
        if self.name in ("bdeu", "bds", "bge") and not prior > 0:
            raise InputError(f"the score {self.name!r} needs a prior above 0")
        self.penalty = (
            0.5 * math.log(statistics.count)
            if self.name.endswith("bic")
            else float(self.name == "aic")
        )
        self._arc_cost = math.log(len(statistics.sizes)) if self.name == "ebic" else 0.0
        self._discrete, self._continuous = (
            np.array(each, int) for each in (statistics.discrete, statistics.continuous)
        )
        self._sizes = np.array(statistics.sizes, float)[self._discrete]
        self._starts = statistics.starts[self._discrete]
        self.cramped: set[int] = set()
        """The nodes for which the memory limit ruled out further parents."""

    @cached_property
    def _known(self) -> Cache[tuple[int, Scope], Neighbourhood]:
        return Cache(self.data.budget.limit / 8)

    @cached_property
    def _by_switches(self) -> Cache[Scope, CrossProducts]:
        return Cache(min(self.data.budget.limit / 16, 2**28))

    def _may_grow(self, node: int, cells: int) -> bool:
        """Whether all additions to a family can be scored, if that takes this many cells."""
        if cells > MAX_CELLS:
            return False
        if not (allowed := self.data.budget.allows(_CELL_BYTES * cells)):
            self.cramped.add(node)
        return allowed

    def family(self, node: int, parents: Scope, exact: bool = True) -> float:
        """The score of one family. If `exact`, regressions are solved as in fitting, which keeps more digits."""
        return self._alone(node, parents, exact) - self._arc_cost * len(parents)

    def graph(self, families: Sequence[Family]) -> float:
        """The score of all these families, in the columns' own units. They share their passes over the rows."""
        arcs = sum(len(family.discrete + family.continuous) for family in families)
        if self.name == "bge":
            scores = [self._alone(family.node, family.continuous) for family in families]
        else:
            scores = self._summarised(families)
        return math.fsum(
            [*scores, *(self.units(family.node) for family in families), -self._arc_cost * arcs]
        )

    def _alone(self, node: int, parents: Scope, exact: bool = True) -> float:
        if self.data.sizes[node] or (exact and self.name != "bge"):
            return self._summarised([Family.of(node, parents, self.data.sizes)])[0]
        discrete, continuous = by_kind(parents, self.data.sizes)
        few = (*continuous, node)
        return float(self._gaussian(self.scatter(discrete, few, ()), few)[:, 0].sum())

    def _summarised(self, families: Sequence[Family]) -> list[float]:
        summaries, scores = summarise(families, self.data), []
        fits = solved(summaries)
        for i, (family, summary) in enumerate(zip(families, summaries, strict=True)):
            if isinstance(summary, Moments):
                _, sd, freedom = fits[i]
                residuals = freedom * (sd / (self.data.units.sd[family.node] or 1.0)) ** 2
                each = self._normal(summary.weight, residuals, np.array(len(family.continuous)))
            else:
                table = summary.reshape(-1, summary.shape[-1], 1).astype(np.intp)
                each = self._multinomial(table, np.zeros(1, int), np.array([len(table)]))
            scores.append(float(each.sum()))
        return scores

    def units(self, node: int) -> float:
        """What a family's score gains when the node is measured in its own units."""
        return (
            -self.data.count * math.log(self.data.units.sd[node] or 1.0)
            if not self.data.sizes[node]
            else 0.0
        )

    def neighbourhood(self, node: int, parents: Scope) -> Neighbourhood:
        """The score of a family, whose parents are sorted, and of each that differs from it in one parent."""
        if (known := self._known.get((node, parents))) is None:
            scores = np.full(len(self.data.sizes), -np.inf)
            score = (self._discrete_toggles if self.data.sizes[node] else self._gaussian_toggles)(
                node, parents, scores
            )
            scores[node] = -np.inf
            gains = scores - (max(score, -1e300) + self._arc_cost)
            gains[list(parents)] += 2 * self._arc_cost
            known = Neighbourhood(score - self._arc_cost * len(parents), gains)
            self._known.keep((node, parents), known, gains.nbytes)
        return known

    def _discrete_toggles(self, node: int, parents: Scope, scores: Floats) -> float:
        shape = self.data.shape((*parents, node))
        configurations, width = math.prod(shape[:-1]), int(self.data.starts[-1])
        if not self._may_grow(node, configurations * shape[-1] * width):
            scores[list(parents)] = [
                self._alone(node, tuple(v for v in parents if v != gone)) for gone in parents
            ]
            return self._alone(node, parents)
        # The family itself, and each with one parent less, join the additions as further columns.
        counts = np.zeros((configurations, shape[-1], width + 1 + len(parents)), np.intp)
        counts[..., :width] = self.data.cross_counts((*parents, node))[:, :width].reshape(
            configurations, -1, width
        )
        own = counts[..., width] = counts[
            ..., self.data.starts[node] : self.data.starts[node + 1]
        ].sum(-1)
        for axis, size in enumerate(shape[:-1]):
            counts[: configurations // size, :, width + 1 + axis] = (
                own.reshape(shape).sum(axis).reshape(-1, shape[-1])
            )
        starts = np.concatenate([self._starts, np.arange(width, counts.shape[-1])])
        factors = np.concatenate([self._sizes, [1.0, *(1 / size for size in shape[:-1])]])
        found = self._multinomial(counts, starts, configurations * factors)
        scores[self._discrete] = found[: len(self._discrete)]
        scores[list(parents)] = found[len(self._discrete) + 1 :]
        return float(found[len(self._discrete)])

    @cached_property
    def _n_log_n_table(self) -> Floats:
        values = np.arange(min(self.data.count, 2**21) + 1.0)
        return np.asarray(xlogy(values, values))

    def _n_log_n(self, counts: Ints) -> Floats:
        if self.data.count > 2**21 or not self.data.budget.allows(64 * self.data.count):
            return np.asarray(xlogy(counts, counts))
        return np.asarray(self._n_log_n_table.take(counts, mode="clip"))

    def _multinomial(self, counts: Ints, starts: Ints, configurations: Floats) -> Floats:
        """Score several families of one node. Axes: configurations, its states, and runs that begin at `starts`."""
        states, totals = counts.shape[1], counts.sum(1)
        if len(counts) > 32:
            counts, totals = (each[totals.any(1)] for each in (counts, totals))
        if self.name in ("bdeu", "bds", "k2"):
            if self.name == "bds":
                configurations = np.add.reduceat(np.count_nonzero(totals, axis=0), starts)
            each = (
                np.ones(len(starts))
                if self.name == "k2"
                else self.prior / (states * configurations)
            )
            alpha = each.repeat(np.diff(starts, append=counts.shape[-1]))
            terms = (gammaln(counts + alpha) - gammaln(alpha)).sum(1) - (
                gammaln(totals + states * alpha) - gammaln(states * alpha)
            )
            return np.asarray(np.add.reduceat(terms.sum(0), starts))
        likelihood = np.add.reduceat(
            self._n_log_n(counts).sum((0, 1)) - self._n_log_n(totals).sum(0), starts
        )
        if self.name == "qnml":
            cost = regret(self.data.count, states * configurations) - regret(
                self.data.count, configurations
            )
        else:
            cost = self.penalty * (states - 1) * configurations
        return np.asarray(likelihood - cost)

    def scatter(self, discrete: Scope, few: Scope, more: Scope) -> CrossProducts:
        data = self.data
        if not discrete:
            return self._overall.select(few, more)
        if (
            len(data.continuous) > _SHARED_COLUMNS
            or math.prod(data.shape(discrete)) > _SHARED_CELLS
        ):
            return data.cross_products(discrete, few, more)
        if (whole := self._by_switches.get(discrete)) is None:
            whole = data.cross_products(discrete, data.continuous, ())
            self._by_switches.keep(discrete, whole, sum(array.nbytes + 200 for array in whole))
        return whole.select(*([data.continuous.index(v) for v in each] for each in (few, more)))

    @cached_property
    def _overall(self) -> CrossProducts:
        products = self.data.products
        squares = products.diagonal()[None].copy()
        return CrossProducts(
            np.array([float(self.data.count)]), np.zeros_like(squares), products[None], squares
        )

    def _gaussian_toggles(self, node: int, parents: Scope, scores: Floats) -> float:
        (discrete, continuous), data = by_kind(parents, self.data.sizes), self.data
        few = (*continuous, node)
        scatter = self.scatter(discrete, few, data.continuous)
        found = self._gaussian(scatter, few + data.continuous).sum(0)
        scores[self._continuous] = found[len(few) :]
        scores[list(continuous)] = found[1 : len(few)]
        singly = list(discrete)
        if data.discrete and self._may_grow(
            node, len(scatter.weight) * int(data.starts[-1]) * (len(few) + 1) ** 2
        ):
            split = data.split_cross_products(discrete, few, centres := scatter.mean[:, : len(few)])
            scores[self._discrete] = self._by_column(self._gaussian(split, few)[:, 0])
            # Where a column all but determines one of the few, the sums around the old centres have cancelled.
            moved = (split.weight[:, None] - 1) * (
                split.mean - centres.repeat(data.starts[-1], 0)
            ) ** 2
            cancelled = self._by_column((split.squares < 1e-6 * moved).sum(1, dtype=float)) > 0
            crowded = self._sizes > data.count / (len(few) + 1) / len(
                centres
            )  # No more rows than coefficients.
            scores[self._discrete[crowded]] = -np.inf
            singly += self._discrete[cancelled & ~crowded].tolist()
        for other in singly:
            scores[other] = self._alone(node, tuple(sorted({other} ^ set(parents))), exact=False)
        return float(found[0])

    def _by_column(self, cells: Floats) -> Floats:
        """Sums over the cells of `split_cross_products` that belong to each discrete column."""
        return np.add.reduceat(cells.reshape(-1, self.data.starts[-1]).sum(0), self._starts)

    def _gaussian(self, scatter: CrossProducts, columns: Scope) -> Floats:
        """By configuration, the last of the few on the others; without each of those; with each of the rest."""
        if self.name == "bge":
            return self._bge(scatter, columns)[None]
        residuals, regressors, _ = stepwise_residuals(
            scatter, np.maximum(scatter.weight[:, None], 1) * _LEAST_VARIANCE
        )
        return self._normal(scatter.weight[:, None], residuals, regressors)

    def _normal(self, count: Floats, residuals: Floats, regressors: Floats) -> Floats:
        """Each configuration's part of several scores, on the last axis, from its residual sums of squares."""
        freedom = count - regressors - 1
        variance = np.maximum(residuals / np.maximum(freedom, 1), _LEAST_VARIANCE)
        # The sd is the residual standard error, as in bnlearn.
        each = np.where(
            freedom > 0, -0.5 * (count * np.log(2 * math.pi * variance) + freedom), -np.inf
        )
        return np.asarray(np.where(count > 0, each, 0.0) - self.penalty * (regressors + 2))

    def _bge(self, scatter: CrossProducts, columns: Scope) -> Floats:
        """Kuipers, Moffa and Heckerman (2014), with the prior mean at the data's and p + 2 degrees of freedom."""
        count, ridge = self.data.count, self.prior / (self.prior + 1)
        scale = self.data.units.sd[list(columns)]
        scale = np.where(self._raw_prior & (scale > 0), scale, 1.0)
        few = scatter.products.shape[1]
        residuals, regressors, volumes = stepwise_residuals(
            scatter, ridge / scale**2, bayesian=True
        )
        logs = 2 * np.log(scale)
        volumes = (
            volumes[0] + logs[: few - 1].sum() + np.concatenate([[0], -logs[: few - 1], logs[few:]])
        )
        shape = (3 + regressors) / 2
        return np.asarray(
            0.5
            * (math.log(self.prior / (self.prior + count)) - count * math.log(math.pi) - volumes)
            + gammaln(count / 2 + shape)
            - gammaln(shape)
            + (shape + regressors / 2) * math.log(ridge)
            - (count / 2 + shape) * np.log(residuals[0])
            - shape * logs[few - 1]
        )
