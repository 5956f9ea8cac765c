"""Multinomial logistic regression, which tests two discrete columns given continuous ones.

It has no sufficient statistics of a fixed size. But its log likelihood and the derivatives add up
over rows, so each step of Newton's method is one pass over the partitions (Agresti, 2013, chapter
8). The last state is the baseline. Each cell of the discrete conditions has its own regression, and
all are solved together.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leibler.core.arrays import Floats, Ints, Scope
from leibler.data.statistics.moments import SimilarCells, similar_cells

if TYPE_CHECKING:
    from leibler.data.statistics.sufficient import Statistics

_MAX_STEPS = 100
_SMALL_GAIN = 1e-3
"""A gain in log likelihood that ends the climb, if it is also far below the one before."""
_NO_GAIN = 1e-8
"""A gain that ends the climb in any case."""
_RIDGE = 1e-11
"""It keeps empty levels, and states that the regressors separate perfectly, solvable."""
_CACHED_VALUES = 2**15
"""Rows are taken in runs of about this many values, so that they stay in the cache."""


class LogisticDesign(NamedTuple):
    """Which columns a logistic regression uses, and how."""

    node: int
    """The discrete response."""
    scope: Scope
    """Discrete columns. Each of their configurations has a regression of its own."""
    continuous: Scope
    """The regressors."""
    levels: Scope = ()
    """Discrete columns whose configurations share the slopes, and have an intercept each."""


class LogisticFit(NamedTuple):
    """The highest log likelihood of a design, and coefficients that come near it."""

    log_likelihood: float
    coefficients: Floats
    """(cells, states - 1, levels + regressors): the intercepts, then the slopes."""


class Derivatives(NamedTuple):
    """A log likelihood in each cell, and its derivatives by that cell's flattened coefficients."""

    log_likelihood: Floats
    """(cells,)."""
    gradient: Floats
    """(cells, coefficients)."""
    information: Floats
    """(cells, coefficients, coefficients): the negative of the Hessian."""

    def merged(self, other: "Derivatives") -> "Derivatives":
        """Those of two sets of rows together."""
        return Derivatives(
            self.log_likelihood + other.log_likelihood,
            self.gradient + other.gradient,
            self.information + other.information,
        )


class _Run(NamedTuple):
    """Some rows of each of some cells. Those with fewer are padded with rows of no weight."""

    cells: Ints
    terms: Floats
    """(cells, terms, rows): a constant 1, then the regressors."""
    weights: Floats | None
    """(cells, 1, rows)."""
    observed: Floats
    """(cells, states - 1, terms): the weighted sums of the terms in each state."""


class DesignMatrix:
    """One partition's rows, sorted by cell, for coefficients of (cells, states - 1, terms)."""

    def __init__(
        self,
        regressors: Sequence[Floats],
        response: Ints,
        cells: Ints,
        weights: Floats | None,
        shape: tuple[int, ...],
    ) -> None:
        n_cells, n_logits, n_terms = shape
        all_terms = np.vstack([np.ones(len(response)), *regressors])
        step = max(_CACHED_VALUES // (n_logits * n_terms), 256)
        self._runs = []
        for members, rows, present in _runs(cells, n_cells, step):
            terms = np.ascontiguousarray(all_terms.take(rows, 1).swapaxes(0, 1))
            in_state = (response[rows][:, None] == np.arange(n_logits)[:, None]).astype(float)
            run_weights: Floats | None = None
            if weights is not None or not present.all():
                padded = np.where(present, 1.0 if weights is None else weights[rows], 0.0)
                run_weights = padded[:, None]
                in_state *= run_weights
            self._runs.append(_Run(members, terms, run_weights, in_state @ terms.mT))

    def derivatives(self, coefficients: Floats) -> Derivatives:
        """A row with terms x and probabilities p has the information (diag(p) - p p') ⊗ x x'."""
        n_cells, n_logits, n_terms = coefficients.shape
        size = n_logits * n_terms
        log_likelihood = np.zeros(n_cells)
        gradient = np.zeros((n_cells, size))
        information = np.zeros((n_cells, size, size))
        diagonal_blocks = np.zeros((n_cells, size, n_terms))
        for cells, terms, weights, observed in self._runs:
            own = coefficients[cells]
            probabilities, log_normalisers = _softmax(own @ terms)
            expected = (probabilities[:, :, None] * terms[:, None]).reshape(len(cells), size, -1)
            weighted = expected
            if weights is not None:
                weighted = expected * weights
                log_normalisers *= weights
            log_likelihood[cells] += (own * observed).sum((1, 2)) - log_normalisers.sum((1, 2))
            gradient[cells] += observed.reshape(-1, size) - weighted.sum(2)
            information[cells] -= weighted @ expected.mT
            diagonal_blocks[cells] += weighted @ terms.mT
        by_state = information.reshape(n_cells, n_logits, n_terms, n_logits, n_terms)
        diagonal = np.einsum("cihij->cihj", by_state)  # A view.
        diagonal += diagonal_blocks.reshape(diagonal.shape)
        return Derivatives(log_likelihood, gradient, information)


def _runs(cells: Ints, n_cells: int, step: int) -> Iterator[SimilarCells]:
    """About `step` rows at a time: several small cells together, or a part of a large one."""
    for members, rows, present in similar_cells(cells, n_cells):
        at_once = max(step // rows.shape[1], 1)
        for first in range(0, len(members), at_once):
            some = slice(first, first + at_once)
            for start in range(0, rows.shape[1], step):
                span = slice(start, start + step)
                yield SimilarCells(members[some], rows[some, span], present[some, span])


def _softmax(logits: Floats) -> tuple[Floats, Floats]:
    """The probabilities for logits of (cells, states - 1, rows), and each row's log normaliser."""
    largest = logits.max(1, initial=0, keepdims=True)
    odds = np.exp(logits - largest, out=logits)
    total = odds.sum(1, keepdims=True) + np.exp(-largest)
    return odds / total, np.log(total) + largest


def fit_logistic(
    statistics: "Statistics", design: LogisticDesign, start: Floats | None = None
) -> LogisticFit:
    """Maximise the likelihood. `start` has the coefficients of the same design without levels."""
    n_cells = math.prod(statistics.shape(design.scope))
    n_levels = math.prod(statistics.shape(design.levels))
    n_logits = statistics.sizes[design.node] - 1
    n_slopes = len(design.continuous)
    shape = (n_cells, n_logits, n_levels + n_slopes)
    if not n_logits:
        return LogisticFit(0.0, np.zeros(shape))
    in_cell = (n_logits * (n_levels + n_slopes)) ** 2 + n_levels * (n_logits * (1 + n_slopes)) ** 2
    needed = 32 * n_cells * in_cell + 16 * (1 + n_slopes) * statistics.dataset.n_rows
    statistics.budget.require(needed, f"a logistic test of {statistics.names[design.node]!r}")
    initial = np.zeros(shape) if start is None else start.repeat([n_levels] + [1] * n_slopes, -1)
    likelihood = _SharedSlopes(statistics, design, n_levels)
    top = newton(likelihood.derivatives, initial.reshape(n_cells, -1))
    return LogisticFit(float(top.height.sum()), top.coefficients.reshape(shape))


class _SharedSlopes:
    """The likelihood of a design whose levels have an intercept each.

    Each level is summed as a cell of its own, which has one of the intercepts and all the slopes.
    So a pass over the rows costs the same however many levels there are.
    """

    def __init__(self, statistics: "Statistics", design: LogisticDesign, n_levels: int) -> None:
        self._statistics = statistics
        self._design = design
        n_logits = statistics.sizes[design.node] - 1
        width = n_levels + len(design.continuous)
        self._level_shape = (n_logits, 1 + len(design.continuous))
        positions = np.arange(n_logits * width).reshape(n_logits, width)
        terms = np.array([[level, *range(n_levels, width)] for level in range(n_levels)])
        self._positions = positions[:, terms].swapaxes(0, 1).reshape(n_levels, -1)
        """(levels, coefficients of one level): where these lie among a cell's coefficients."""

    def derivatives(self, coefficients: Floats) -> Derivatives:
        """At `coefficients`, which are (cells, coefficients)."""
        n_cells, size = coefficients.shape
        n_levels = len(self._positions)
        of_levels = coefficients[:, self._positions].reshape(-1, *self._level_shape)
        found = self._statistics.logistic_derivatives(self._design, of_levels)
        gradient = np.zeros((n_cells, size))
        information = np.zeros((n_cells, size, size))
        for level, own in enumerate(self._positions):
            gradient[:, own] += found.gradient[level::n_levels]
            information[:, own[:, None], own] += found.information[level::n_levels]
        return Derivatives(found.log_likelihood.reshape(-1, n_levels).sum(1), gradient, information)


class Maximum(NamedTuple):
    """Where Newton's method ended in each cell."""

    height: Floats
    """(cells,): the highest log likelihood."""
    coefficients: Floats
    """(cells, coefficients): the last at which it was evaluated."""
    step: Floats
    """(cells, coefficients): from those to the top."""


def newton(
    derivatives: Callable[[Floats], Derivatives], best: Floats, small_gain: float = _SMALL_GAIN
) -> Maximum:
    """Each cell's highest log likelihood, climbing from `best`, which is overwritten.

    A step that loses is tried again at a quarter of its length. The climb ends with a step that
    promises less than `small_gain`, and far less than the one before.
    """
    ridge = _RIDGE * np.eye(best.shape[1])
    step = np.zeros(best.shape)
    highest = np.full(len(best), -np.inf)
    predicted_gain = np.zeros(len(best))
    for _ in range(_MAX_STEPS):
        trial = best + step
        found = derivatives(trial)
        full_step = np.linalg.solve(found.information + ridge, found.gradient[..., None])[..., 0]
        gained = found.log_likelihood >= highest
        best[gained] = trial[gained]
        highest[gained] = found.log_likelihood[gained]
        step = np.where(gained[:, None], full_step, step / 4)
        # Gains that shrink only steadily, as an outlier's do, can grow again. Near the top they
        # fall far faster.
        negligible = (predicted_gain / 50).clip(_NO_GAIN, small_gain)
        slope = (step * found.gradient).sum(1)
        predicted_gain = np.where(gained, slope / 2, 0.0)
        if (np.where(gained, predicted_gain, np.abs(slope)) < negligible).all():
            # So near the top, the last step's gain is known without taking it.
            return Maximum(highest + predicted_gain, best, step * gained[:, None])
    return Maximum(highest, best, np.zeros(best.shape))
