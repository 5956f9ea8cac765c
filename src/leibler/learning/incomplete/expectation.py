"""The exact expectation step of EM: each family's expected counts or moments, by inference.

A row in which a family is complete adds the same to its summary at every step, so those rows are
summarised once. For the others, each step asks for the posterior of every family, given the row's
observed cells. Identical rows are asked about once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Floats, Ints, distinct_rows
from leibler.core.memory import Budget
from leibler.core.parts import Parts
from leibler.core.progress import Clock
from leibler.data.dataset import Dataset
from leibler.data.partition import Partition
from leibler.data.statistics.moments import merged
from leibler.inference.planner.kept import KeptPlans
from leibler.inference.planner.questions import Question
from leibler.learning.incomplete.summaries import with_cases
from leibler.learning.models.sufficient import Summary, summarise
from leibler.network import Family, Network
from leibler.network.evidence import Evidence

_MOST_ENGINE_BYTES = 2**27
"""Rows that need more than this each would take too long, step after step, however much is free."""
_LEAST_BATCH = 256
"""Fewer rows than this are never split to save memory."""


class Expectation(NamedTuple):
    """The result of one expectation step."""

    summaries: list[Summary]
    """For each family, over all the rows."""
    log_likelihood: float
    """Of the incomplete rows alone."""
    weight: float
    """Of the incomplete rows alone."""
    finished: bool = True
    """False if the time ran out before the last row."""

    def merged(self, other: "Expectation") -> "Expectation":
        """That of two sets of rows together."""
        return Expectation(
            summaries=merged(self.summaries, other.summaries),
            log_likelihood=self.log_likelihood + other.log_likelihood,
            weight=self.weight + other.weight,
            finished=self.finished and other.finished,
        )


class _Batch(NamedTuple):
    """The distinct incomplete rows in a run of a partition's rows."""

    rows: Ints
    """Where an example of each lies in the partition."""
    weights: Floats
    """The total weight of its copies."""
    plans: KeptPlans


class IncompleteRows:
    """One partition, ready for expectation steps.

    It keeps positions rather than copies of rows, and works in batches that suit the budget.
    """

    def __init__(self, partition: Partition, families: Sequence[Family], budget: Budget) -> None:
        self._partition = partition
        self._batches: list[_Batch] = []
        self.complete: list[Summary] = []
        """For each family, the summary of the rows in which it is complete."""
        row_bytes = 64 + sum(column.itemsize for column in partition.columns)
        step = int(min(max(budget.limit / 16 / row_bytes, _LEAST_BATCH), 2**31))
        starts = range(0, max(partition.n_rows, 1), step)
        questions = [Question(family.scope, family.continuous_scope) for family in families]
        engine = Budget(min(budget.limit / 3, _MOST_ENGINE_BYTES))
        for start in starts:
            run = partition.rows(slice(start, start + step))
            complete = [_summary_where_complete(run, family, budget) for family in families]
            self.complete = merged(self.complete, complete) if start else complete
            rows, weights = _distinct_incomplete(run)
            plans = KeptPlans(questions, engine, room=engine.limit / 2 / len(starts))
            self._batches.append(_Batch(start + rows, weights, plans))

    def __sizeof__(self) -> int:
        return self._partition.__sizeof__()

    def expect(self, net: Network, clock: Clock) -> Expectation:
        """The expected summaries under this network."""
        summaries = list(self.complete)
        log_likelihood = 0.0
        for batch in self._batches:
            columns = self._partition.rows(batch.rows).columns
            evidence = Evidence.of(len(batch.rows), dict(enumerate(columns)))
            for chunk in batch.plans.run(net, evidence):
                weights = batch.weights[chunk.rows]
                logs = np.where(np.isfinite(chunk.log_evidence), chunk.log_evidence, 0.0)
                log_likelihood += float(weights @ logs)
                summaries = [
                    with_cases(summary, cases, weights)
                    for summary, cases in zip(summaries, chunk.cases, strict=True)
                ]
                if clock.expired:
                    return Expectation(summaries, log_likelihood, weight=0.0, finished=False)
        weight = sum(float(batch.weights.sum()) for batch in self._batches)
        return Expectation(summaries, log_likelihood, weight)


def _distinct_incomplete(partition: Partition) -> tuple[Ints, Floats]:
    """The position of one example of each incomplete row, and the total weight of its copies."""
    positions = np.flatnonzero(partition.incomplete())
    incomplete = partition.rows(positions)
    examples, copies = distinct_rows(incomplete.columns, incomplete.n_rows)
    return positions[examples], np.bincount(copies, incomplete.weights).astype(float)


def _summary_where_complete(partition: Partition, family: Family, budget: Budget) -> Summary:
    """A family's summary, over the rows that have all its members."""
    names = list(partition.states)
    members = partition.select(names[node] for node in (*family.parents, family.node))
    complete = members.complete_rows()
    statistics = Dataset.of_parts(complete.states, Parts([complete])).statistics(budget)
    child = len(family.parents)
    (summary,) = summarise([Family.of(child, tuple(range(child)), complete.sizes)], statistics)
    return summary
