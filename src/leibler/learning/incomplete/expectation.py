"""The exact expectation step of EM: expected counts and moments, from the inference engine."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Floats, Ints, distinct_rows, is_missing
from leibler.core.memory import Budget
from leibler.core.moments import Moments
from leibler.core.parts import Parts
from leibler.core.progress import Clock
from leibler.data.dataset import Dataset
from leibler.data.partition import Partition
from leibler.data.statistics.moments import merged, moments_by_cell
from leibler.inference.planner.kept import KeptPlans
from leibler.inference.planner.questions import Cases, Question
from leibler.learning.models.sufficient import Summary
from leibler.network import Family, Network
from leibler.network.evidence import Evidence

_MOST_ENGINE_BYTES = 2**27
"""Rows that need more than this each would take too long, step after step, however much is free."""
_CASES_AT_ONCE = 2**16


class Expectation(NamedTuple):
    summaries: list[Summary]
    log_likelihood: float
    weight: float
    """This and the log likelihood are of the incomplete rows alone."""
    whole: bool = True
    """False if the time ran out before the last row."""

    def merged(self, other: "Expectation") -> "Expectation":
        return Expectation(
            merged(self.summaries, other.summaries),
            self.log_likelihood + other.log_likelihood,
            self.weight + other.weight,
            self.whole and other.whole,
        )


class _Batch(NamedTuple):
    """Distinct incomplete rows: where an example of each lies, and the weight of its copies."""

    rows: Ints
    weights: Floats


class IncompleteRows:
    """One part of a table: the complete rows of each family, summarised once, and the others.

    It keeps positions rather than copies, and works in batches that suit the budget.
    """

    def __init__(self, table: Partition, families: Sequence[Family], budget: Budget) -> None:
        self._table = table
        self._budget = budget
        self._batches: list[_Batch] = []
        self.complete: list[Summary] = []
        row_bytes = 64 + sum(column.itemsize for column in table.columns)
        step = int(min(max(budget.limit / 16 / row_bytes, 256), 2**31))
        for start in range(0, max(table.n_rows, 1), step):
            batch = table.rows(slice(start, start + step))
            complete = [_where_complete(batch, family, budget) for family in families]
            self.complete = merged(self.complete, complete) if start else complete
            self._batches.append(_distinct_incomplete(batch, start))
        questions = [Question(family.scope, family.continuous_scope) for family in families]
        engine = Budget(min(budget.limit / 3, _MOST_ENGINE_BYTES))
        room = engine.limit / 2 / len(self._batches)
        self._plans = [KeptPlans(questions, engine, room) for _ in self._batches]

    def __sizeof__(self) -> int:
        return self._table.__sizeof__()

    def expect(self, net: Network, clock: Clock) -> Expectation:
        totals = list(self.complete)
        log_likelihood = 0.0
        for batch, plans in zip(self._batches, self._plans, strict=True):
            evidence = Evidence.of(
                len(batch.rows), dict(enumerate(self._table.rows(batch.rows).columns))
            )
            for rows, logs, answers in plans.run(net, evidence):
                weights = batch.weights[rows]
                log_likelihood += float(weights @ np.where(np.isfinite(logs), logs, 0.0))
                totals = [
                    _added(total, cases, weights)
                    for total, cases in zip(totals, answers, strict=True)
                ]
                if clock.expired:
                    return Expectation(totals, log_likelihood, 0.0, whole=False)
        return Expectation(
            totals, log_likelihood, sum(float(batch.weights.sum()) for batch in self._batches)
        )


def _distinct_incomplete(table: Partition, offset: int) -> _Batch:
    rows = np.flatnonzero(np.logical_or.reduce([is_missing(column) for column in table.columns]))
    rest = table.rows(rows)
    examples, copies = distinct_rows(rest.columns, rest.n_rows)
    return _Batch(offset + rows[examples], np.bincount(copies, rest.weights).astype(float))


def _where_complete(table: Partition, family: Family, budget: Budget) -> Summary:
    discrete = family.scope
    continuous = family.continuous_scope
    names = list(table.states)
    rows = table.select(names[node] for node in discrete + continuous).complete_rows()
    statistics = Dataset.of_parts(rows.states, Parts([rows])).statistics(budget)
    if family.size:
        return statistics.counts([statistics.discrete])[0]
    return statistics.moments([(statistics.discrete, statistics.continuous)])[0]


def _added(total: Summary, cases: Cases, weights: Floats) -> Summary:
    """A family's summary with these cases as well. `weights` has one for each row."""
    shares = cases.weight * weights[cases.row]
    if not isinstance(total, Moments):
        return total + np.bincount(cases.cell, shares, total.size).reshape(total.shape)
    for start in range(0, len(shares), _CASES_AT_ONCE):  # The working copies stay small.
        span = slice(start, start + _CASES_AT_ONCE)
        some = Cases._make(field[span] for field in cases)
        total = total.merged(_expected_spread(some, shares[span], total.weight.shape))
    return total


def _expected_spread(cases: Cases, shares: Floats, shape: tuple[int, ...]) -> Moments:
    """The spread of the cases' means, with their own covariances as further loadings."""
    weight, mean, root = moments_by_cell(cases.cell, shape, cases.mean.T, shares)
    entries = cases.covariance.reshape(len(shares), -1).T
    summed = np.array([np.bincount(cases.cell, shares * each, weight.size) for each in entries]).T
    summed = (
        summed.reshape(*shape, *cases.covariance.shape[1:])
        / np.maximum(weight, 1e-300)[..., None, None]
    )
    scale = np.sqrt(np.diagonal(summed, axis1=-2, axis2=-1))[..., None] + 1e-150
    variances, axes = np.linalg.eigh(summed / scale / scale.mT)
    root = np.concatenate(
        [root, scale * axes * np.sqrt(np.maximum(variances, 0))[..., None, :]], -1
    )
    return Moments(weight, mean, root).compact()
