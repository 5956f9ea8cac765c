"""Parameters from incomplete rows, by expectation-maximisation: exact, or else by sampling."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from leibler.core.arguments import Seed, generator
from leibler.core.arrays import Ints, Scope, is_missing
from leibler.core.errors import InputError, LeiblerWarning, TooLargeError
from leibler.core.memory import Budget
from leibler.core.moments import Moments
from leibler.core.parts import Parts
from leibler.core.progress import Clock
from leibler.data.dataset import Dataset
from leibler.data.partition import Partition
from leibler.data.statistics.moments import merged
from leibler.graph import Dag
from leibler.learning.incomplete.expectation import Expectation, IncompleteRows
from leibler.learning.incomplete.gibbs import redrawn, require_room_to_draw
from leibler.learning.models.sufficient import (
    Estimator,
    Summary,
    exact_fits,
    fitting_bytes,
    summarise,
)
from leibler.learning.room import remainder
from leibler.network import Network, Node

_MAX_STEPS = 500
_TRIALS = 5
_TRIAL_STEPS = 10
_TOLERANCE = 2e-5
"""The change in a family's expected counts, for each incomplete row, that counts as none."""
_FIRST_STEP_SHARE = 0.25
"""If one exact step takes more than this share of a time limit, sampling will get further."""
_ROWS_PER_PARAMETER = 5
_BURN_IN = 10
_SAMPLED_STEPS = 100


class _Progress(NamedTuple):
    summaries: list[Summary]
    steps: int = 0
    log_likelihood: float = -math.inf
    converged: bool = False


def fit_incomplete(
    dag: Dag,
    estimator: Estimator,
    table: Dataset,
    prior: float,
    rng: np.random.Generator,
    budget: Budget,
    clock: Clock,
) -> list[Node]:
    """The families at a maximum of the likelihood, or as near as the time allows."""
    em = _EM(dag, estimator, table, prior, rng, budget, clock)
    reached = em.run()
    if not reached.converged:
        if reached.steps >= _MAX_STEPS:
            message = f"EM was still improving after {_MAX_STEPS} steps; the data may say little about some parameters"
        else:
            basis = (
                f"after {reached.steps} steps"
                if reached.steps
                else "at its start, the complete rows of each node"
            )
            message = f"EM stopped early, {basis}, because time_limit was reached; raise it for a better fit"
        warnings.warn(message, LeiblerWarning, stacklevel=3)
    return estimator.estimate(reached.summaries, prior, em.tied)


class _EM:
    """One fit's fixed inputs, and the steps that work on them."""

    def __init__(
        self,
        dag: Dag,
        estimator: Estimator,
        table: Dataset,
        prior: float,
        rng: np.random.Generator,
        budget: Budget,
        clock: Clock,
    ) -> None:
        self._dag = dag
        self._estimator = estimator
        self._families = estimator.families
        self._table = table
        self._prior = prior or 1e-9  # A trace keeps every row defined and possible along the way.
        self._rng = rng
        self._clock = clock
        sizes = table.sizes
        held = 2 * sum(
            fitting_bytes(node, parents, sizes) for node, parents in enumerate(dag.parent_indices)
        )
        held += 16 * table.n_rows * table.in_memory
        self._budget = remainder(budget, held, f"EM on {table.n_rows:,} rows")
        self._parts = table.parts.map(IncompleteRows, self._families, self._budget)
        self._complete = self._parts.reduce(merged, attrgetter("complete"))
        self._hidden = [
            table.names.index(name)
            for name, count in table.missing().items()
            if count == table.n_rows
        ]
        self.tied = list(map(exact_fits, self._complete))
        """Where the complete rows fit exactly. EM would shrink the sd there towards 0."""

    def run(self) -> _Progress:
        reached = self._climb(self._start(), 1, self._clock.share(_FIRST_STEP_SHARE))
        if reached.steps:
            if self._hidden:
                reached = self._best_trial(reached)
            reached = self._climb(reached, _MAX_STEPS, self._clock)
        if not (reached.converged or reached.steps >= _MAX_STEPS or self._clock.expired):
            reached = self._sample(reached)
        if reached.steps:
            return reached
        pairs = zip(self._complete, reached.summaries, strict=True)
        return _Progress([complete if _usable(complete) else start for complete, start in pairs])

    def _start(self) -> _Progress:
        """The complete rows of each family, made vaguer where they are few.

        EM is slow to leave a probability near 0 or a small sd, which few rows can show by accident.
        So counts are smoothed, and scarce configurations take all their rows, filled at random.
        """
        filled = cache(lambda: self._filled().statistics(self._budget))
        summaries: list[Summary] = []
        for family, summary in zip(self._families, self._complete, strict=True):
            if not isinstance(summary, Moments):
                summaries.append(
                    (summary if summary.any() else filled().counts([family.scope])[0]) + 0.5
                )
                continue
            scarce = summary.weight < _ROWS_PER_PARAMETER * (len(family.continuous) + 2)
            if scarce.any():
                vague = filled().moments([(family.scope, family.continuous_scope)])[0]
                weight = np.where(scarce, vague.weight, summary.weight)
                mean = np.where(scarce[..., None], vague.mean, summary.mean)
                summary = Moments(
                    weight, mean, np.where(scarce[..., None, None], vague.root, summary.root)
                )
            summaries.append(summary)
        return _Progress(summaries)

    def _filled(self) -> Dataset:
        table = self._table
        require_room_to_draw(table, self._budget, copies=1)
        filled = table.completed(table.parts.map(filled_at_random, seeds(table, self._rng)))
        for node in self._hidden:
            name = self._dag.nodes[node]
            if not filled.in_memory:
                raise InputError(
                    f"the hidden node {name!r} cannot be fitted on Dask; use a local sample"
                )
            around = self._dag.indices(self._dag.markov_blanket(name))
            filled.columns[node] = _clustered(filled, around, table.sizes[node], self._rng)
        return filled

    def _network(self, reached: _Progress) -> Network:
        fitted = self._estimator.estimate(reached.summaries, self._prior, self.tied)
        return Network(fitted)

    def _climb(self, reached: _Progress, most_steps: int, clock: Clock) -> _Progress:
        """Exact steps, until they converge, the time is up, or one is too large."""
        for step in clock.over(range(reached.steps + 1, most_steps + 1), "EM"):
            net = self._network(reached)
            try:
                found = self._parts.reduce(
                    Expectation.merged, IncompleteRows.expect, net, clock.silent()
                )
            except TooLargeError:
                break
            if not found.whole:
                break
            change = max(map(_change, reached.summaries, found.summaries))
            reached = _Progress(
                found.summaries, step, found.log_likelihood, change <= _TOLERANCE * found.weight
            )
            if reached.converged:
                break
        return reached

    def _best_trial(self, first: _Progress) -> _Progress:
        """With hidden nodes the likelihood has many maxima, so a few starts compete."""
        clock = self._clock.share(0.5)
        trials = [self._climb(first, _TRIAL_STEPS, clock)]
        for _ in clock.silent().over(range(_TRIALS - 1), "Starts"):
            trials.append(self._climb(self._start(), _TRIAL_STEPS, clock))
        return max(trials, key=attrgetter("log_likelihood"))

    def _sample(self, reached: _Progress) -> _Progress:
        """Stochastic approximation EM (Delyon, Lavielle and Moulines, 1999) on a Markov chain.

        Each step redraws the missing cells once, and moves the summaries part of the way to those
        of the completed rows. The parts shrink, so that the noise of the draws averages out.
        """
        table = self._table
        require_room_to_draw(table, self._budget)
        drawn = self._filled()
        for step in self._clock.over(range(_SAMPLED_STEPS), "Stochastic EM", _SAMPLED_STEPS):
            sweeps = 1 if step else _BURN_IN
            arguments = (
                self._network(reached),
                seeds(table, self._rng),
                self._clock.silent(),
                sweeps,
            )
            drawn = table.completed(drawn.parts.map(redrawn, table.parts, *arguments))
            if self._clock.expired:
                return reached
            fresh = summarise(self._families, drawn.statistics(self._budget))
            gain = 10 / (10 + step)
            reached = _Progress(
                merged(_scaled(reached.summaries, 1 - gain), _scaled(fresh, gain)), step + 1
            )
        return reached._replace(converged=reached.steps == _SAMPLED_STEPS)


def _usable(summary: Summary) -> bool:
    """Whether these rows give a family's parameters, if only roughly."""
    if isinstance(summary, Moments):
        return bool(summary.weight.max() >= summary.mean.shape[-1] + 2)
    return bool(summary.any())


def _scaled(summaries: Sequence[Summary], factor: float) -> list[Summary]:
    """As if each row weighed `factor` times as much."""
    return [
        each._replace(weight=each.weight * factor) if isinstance(each, Moments) else each * factor
        for each in summaries
    ]


def _change(old: Summary, new: Summary) -> float:
    """In rows: how much weight moved, or for moments the weight times the change in sds."""
    if not (isinstance(old, Moments) and isinstance(new, Moments)):
        return float(np.abs(np.subtract(old, new)).sum())
    scale = new.sd[..., None] + 1e-12 * np.abs(new.mean[..., None]) + 1e-150
    first, second = (
        np.concatenate([each.mean[..., None], np.abs(each.root)], -1) for each in (old, new)
    )
    return float((np.minimum(np.abs(second - first) / scale, 1).max((-2, -1)) * new.weight).sum())


def seeds(table: Dataset, rng: np.random.Generator) -> Parts:
    """One for each part, so that a part that is lost and remade comes out the same."""
    return Parts(rng.integers(2**62, size=len(table.parts.items)).tolist())


def filled_at_random(table: Partition, seed: Seed) -> Partition:
    """Fill each missing cell with another cell of its column."""
    rng, columns = generator(seed), []
    for column, size in zip(table.columns, table.sizes, strict=True):
        gaps, column = is_missing(column), column.copy()
        column[gaps] = rng.choice(
            max(size, 1) if gaps.all() else column[~gaps], np.count_nonzero(gaps)
        )
        columns.append(column)
    return replace(table, columns=columns)


def _clustered(table: Dataset, around: Scope, size: int, rng: np.random.Generator) -> Ints:
    """Codes for a hidden node by the nearest of a few random rows, which breaks the symmetry of its states."""
    distances, centres = rng.random((size, table.n_rows)), rng.integers(table.n_rows, size=size)
    for node in around:
        column = table.columns[node]
        gaps = column - column[centres, None]
        distances += gaps != 0 if column.dtype.kind != "f" else np.abs(gaps) / (column.std() or 1.0)
    return np.asarray(distances.argmin(0), np.int16)
