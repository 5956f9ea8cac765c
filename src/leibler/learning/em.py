"""Parameters from incomplete rows, by expectation-maximisation on the inference engine."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from leibler.arguments import Seed, generator
from leibler.arrays import Floats, Ints, Scope, distinct_rows, is_missing
from leibler.errors import InputError, LeiblerWarning
from leibler.graph import Dag
from leibler.inference.evidence import Evidence
from leibler.inference.gaps import Cases
from leibler.inference.query import Question
from leibler.inference.regression import norms
from leibler.inference.rows import answer_rows
from leibler.learning.moments import Spread, merged, spread_by_cell
from leibler.learning.parameters import Summary, estimate, exact_fits, summarise, variables
from leibler.learning.partitioned import statistics_of
from leibler.learning.statistics import Statistics
from leibler.memory import Budget
from leibler.network import Family, Network
from leibler.parts import Parts
from leibler.progress import Watch
from leibler.tables.partitioned import AnyTable
from leibler.tables.table import Table

_MAX_STEPS, _TRIAL_STEPS, _TRIALS = 500, 10, 5
_TOLERANCE = 2e-5
"""The change in a family's expected counts, for each incomplete row, that counts as none."""


class _Step(NamedTuple):
    log_likelihood: float
    weight: float
    """Both are of the incomplete rows alone."""
    summaries: list[Summary]

    def merged(self, other: "_Step") -> "_Step":
        summaries = merged(self.summaries, other.summaries)
        return _Step(self.log_likelihood + other.log_likelihood, self.weight + other.weight, summaries)


class _Rows:
    """One part of the table: what is complete in each family, summarised once, and its distinct incomplete rows."""

    def __init__(self, table: Table, families: Sequence[Family], budget: Budget) -> None:
        self._budget = budget
        self.complete = [_where_complete(table, family, budget) for family in families]
        rest = table.rows(np.flatnonzero(np.logical_or.reduce([is_missing(column) for column in table.columns])))
        examples, copies = distinct_rows(rest.columns, rest.count)
        self._weights = np.bincount(copies, rest.weights).astype(float)
        self._evidence = Evidence.of(len(examples), dict(enumerate(rest.rows(examples).columns)))

    def __sizeof__(self) -> int:
        return sum(column.nbytes for column in self._evidence.columns.values())

    def expect(self, net: Network) -> _Step:
        questions = [Question(*variables(family)) for family in net.families]
        totals, log_likelihood = list(self.complete), 0.0
        for rows, logs, answers in answer_rows(net, self._evidence, questions, self._budget):
            weights = self._weights[rows]
            log_likelihood += float(weights @ np.where(np.isfinite(logs), logs, 0.0))
            for node, (cases, total) in enumerate(zip(answers, totals, strict=True)):
                shares = cases.weight * weights[cases.row]
                if not isinstance(total, Spread):
                    totals[node] = total + np.bincount(cases.cell, shares, total.size).reshape(total.shape)
                elif len(shares):
                    totals[node] = total.merged(_expected_spread(cases, shares, total.weight.shape))
        return _Step(log_likelihood, float(self._weights.sum()), totals)


def _where_complete(table: Table, family: Family, budget: Budget) -> Summary:
    discrete, continuous = variables(family)
    statistics = Statistics(table.select(map(table.names.__getitem__, discrete + continuous)).complete_rows(), budget)
    if family.sd is None:
        return statistics.counts([statistics.discrete])[0]
    return statistics.spreads([(statistics.discrete, statistics.continuous)])[0]


def _change(old: Summary, new: Summary) -> float:
    """In rows: how much weight moved, or for moments the weight times the change in units of the sd."""
    if not (isinstance(old, Spread) and isinstance(new, Spread)):
        return float(np.abs(np.subtract(old, new)).sum())
    scale = norms(new.rows[..., 1:])[..., None] + 1e-12 * np.abs(new.rows[..., :1]) + 1e-150
    first, second = (np.concatenate([rows[..., :1], np.abs(rows[..., 1:])], -1) for rows in (old.rows, new.rows))
    return float((np.minimum(np.abs(second - first) / scale, 1).max((-2, -1)) * new.weight).sum())


def fit_incomplete(
    dag: Dag,
    families: Sequence[Family],
    table: AnyTable,
    prior: float,
    rng: np.random.Generator,
    budget: Budget,
    watch: Watch,
) -> list[Family]:
    """The families at a maximum of the likelihood."""
    parts = table.parts.map(_Rows, families, budget)
    # EM would shrink the sd towards 0 wherever the complete rows fit exactly, as the others then fit it too.
    tied = list(map(exact_fits, parts.reduce(merged, attrgetter("complete"))))

    hidden = [table.names.index(name) for name, count in table.missing().items() if count == table.count]

    def start() -> list[Summary]:
        filled = table.completed(table.parts.map(filled_at_random, seeds(table, rng)))
        for node in hidden:
            if not isinstance(filled, Table):
                raise InputError(f"the hidden node {dag.nodes[node]!r} cannot be fitted on Dask; use a local sample")
            around = dag.indices(dag.markov_blanket(dag.nodes[node]))
            filled.columns[node] = _clustered(filled, around, table.sizes[node], rng)
        return summarise(families, statistics_of(filled, budget))

    def climb(summaries: list[Summary], steps: int) -> tuple[_Step, bool]:
        """The last step, and whether it was the end: converged, or out of time."""
        last = _Step(-math.inf, 0.0, summaries)
        for _ in watch.over(range(steps), "EM"):
            # A trace of a prior keeps every row defined and possible along the way.
            net = Network.from_families(estimate(families, last.summaries, prior or 1e-9, tied), table.states, dag)
            before, last = last, parts.reduce(_Step.merged, _Rows.expect, net)
            if max(map(_change, before.summaries, last.summaries)) <= _TOLERANCE * last.weight:
                return last, True
        return last, watch.expired

    if hidden:  # The likelihood then has many maxima, so a few starts compete.
        trials = [climb(start(), _TRIAL_STEPS)[0] for _ in range(_TRIALS)]
        last, ended = climb(max(trials, key=lambda trial: trial.log_likelihood).summaries, _MAX_STEPS)
    else:
        last, ended = climb(start(), _MAX_STEPS)
    if not ended:
        message = f"EM was still improving after {_MAX_STEPS} steps; the data may say little about some parameters"
        warnings.warn(message, LeiblerWarning, stacklevel=3)
    return estimate(families, last.summaries, prior, tied)


def seeds(table: AnyTable, rng: np.random.Generator) -> Parts:
    """One for each part, so that a part that is lost and remade comes out the same."""
    return Parts(rng.integers(2**62, size=len(table.parts.items)).tolist())


def filled_at_random(table: Table, seed: Seed) -> Table:
    """Fill each missing cell with another cell of its column."""
    rng, columns = generator(seed), []
    for column, size in zip(table.columns, table.sizes, strict=True):
        gaps, column = is_missing(column), column.copy()
        column[gaps] = rng.choice(max(size, 1) if gaps.all() else column[~gaps], np.count_nonzero(gaps))
        columns.append(column)
    return replace(table, columns=columns)


def _clustered(table: Table, around: Scope, size: int, rng: np.random.Generator) -> Ints:
    """Codes for a hidden node by the nearest of a few random rows, which breaks the symmetry of its states."""
    distances, centres = rng.random((size, table.count)), rng.integers(table.count, size=size)
    for node in around:
        column = table.columns[node]
        gaps = column - column[centres, None]
        distances += gaps != 0 if column.dtype.kind != "f" else np.abs(gaps) / (column.std() or 1.0)
    return np.asarray(distances.argmin(0), np.int16)


def _expected_spread(cases: Cases, shares: Floats, shape: tuple[int, ...]) -> Spread:
    """The spread of the cases' means, with their own covariances as further loadings."""
    weight, rows = spread_by_cell(cases.cell, shape, cases.mean.T, shares)
    entries = cases.covariance.reshape(len(shares), -1).T
    summed = np.array([np.bincount(cases.cell, shares * each, weight.size) for each in entries]).T
    summed = summed.reshape(*shape, *cases.covariance.shape[1:]) / np.maximum(weight, 1e-300)[..., None, None]
    scale = np.sqrt(np.diagonal(summed, axis1=-2, axis2=-1))[..., None] + 1e-150
    variances, axes = np.linalg.eigh(summed / scale / scale.mT)
    rows = np.concatenate([rows, scale * axes * np.sqrt(np.maximum(variances, 0))[..., None, :]], -1)
    return Spread(weight[..., None], rows[..., None, :, :]).pooled()
