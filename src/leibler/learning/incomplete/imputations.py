"""Several imputations of each incomplete row, stacked with fractional weights.

The statistics of such a table approach their expectations as the imputations grow in number (Wei
and Tanner, 1990), and any local model that takes weights can be fitted to it, or score it.
"""

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from leibler.core.arrays import Floats, is_missing
from leibler.core.memory import Budget
from leibler.core.progress import Clock
from leibler.data.dataset import Dataset
from leibler.data.partition import Partition
from leibler.graph import Dag
from leibler.learning.incomplete.gibbs import redrawn
from leibler.learning.incomplete.starts import completed_at_random, with_clusters
from leibler.network import Network

_WORKING_COPIES = 16
"""A stack may take one part in this many of the budget. Sweeps and statistics copy it."""
_ROW_BYTES = 48
"""A row's weight, and its part of the working arrays of a sweep."""
_SPLIT_ROWS = 100_000
"""Heavy rows are split into about so many light ones at most."""
_ROWS_AT_ONCE = 2**12
"""So many rows keep the working copies small."""


class Imputations(NamedTuple):
    """The state of a Markov chain for each row."""

    original: Dataset
    """The rows with their gaps."""
    completed: Dataset
    """The same rows, with the latest draws in the gaps."""
    draw_weight: float = 1.0
    """How many rows a draw stands for, at most. The variance that draws add is in proportion."""

    @classmethod
    def at_random(cls, dataset: Dataset, rng: np.random.Generator, budget: Budget) -> Self:
        """Each missing cell starts as a draw from its own column.

        A row that stands for many is split, as they would not all have the same missing values.
        """
        most_weight = 1
        if dataset.totals.weighted:
            room = min(_SPLIT_ROWS, _most_rows(dataset, budget))
            most_weight = math.ceil(dataset.totals.weight / max(room, dataset.n_rows))
            dataset = dataset.with_parts(dataset.parts.map(_split, most_weight))
        return cls(dataset, completed_at_random(dataset, rng), most_weight)

    def clustered(self, dag: Dag, rng: np.random.Generator) -> Self:
        """With starting values for the hidden nodes that tell their states apart."""
        completed = self.completed
        for name, count in self.original.missing().items():
            if count == self.original.n_rows:
                completed = with_clusters(completed, dag.index(name), dag, rng)
        return self._replace(completed=completed)

    def redrawn(self, net: Network, rng: np.random.Generator, clock: Clock, sweeps: int) -> Self:
        """After so many sweeps of Gibbs sampling, or as many as there is time for."""
        completed = redrawn(self.completed, self.original, net, rng, clock, sweeps)
        return self._replace(completed=completed)

    def stacked(self, copies: int, budget: Budget) -> Self:
        """With up to so many chains for each incomplete row, which share its weight."""
        original = self.original
        copies = int(min(copies, _most_rows(original, budget) / original.n_rows))
        if copies < 2:
            return self
        stack = original.with_parts(original.parts.map(_repeated, original.parts, copies))
        filled = self.completed.parts.map(_repeated, original.parts, copies)
        return type(self)(stack, stack.completed(filled), self.draw_weight / copies)

    def where_observed(self, names: Sequence[str], observed: Sequence[str]) -> Dataset:
        """Some completed columns, in the rows that have real values of the `observed` ones."""
        columns = self.completed.select(names)
        rows = columns.parts.map(_where_complete, self.original.select(observed).parts)
        return columns.with_parts(rows)


def _most_rows(dataset: Dataset, budget: Budget) -> float:
    """How many such rows there is room to draw and to learn from. Workers have their own limits."""
    if not dataset.in_memory:
        return math.inf
    return budget.limit / _WORKING_COPIES / (dataset.nbytes / dataset.n_rows + _ROW_BYTES)


def _split(partition: Partition, most_weight: int) -> Partition:
    """Split the incomplete rows that weigh more than this. Whole weights stay whole."""
    if partition.weights is None:
        return partition
    heavy = partition.incomplete() & (partition.weights > most_weight)
    pieces = np.where(heavy, np.ceil(partition.weights / most_weight), 1).astype(int)
    weights = np.full(pieces.sum(), float(most_weight))
    weights[pieces.cumsum() - 1] = partition.weights - (pieces - 1) * most_weight
    return partition.rows(np.arange(partition.n_rows).repeat(pieces)).with_weights(weights)


def _repeated(partition: Partition, original: Partition, copies: int) -> Partition:
    """Complete rows need no copies, but get them if they are few: equal weights count faster."""
    incomplete = original.incomplete()
    repeats = np.where(incomplete | (2 * incomplete.sum() > len(incomplete)), copies, 1)
    weights = 1 / repeats if partition.weights is None else partition.weights / repeats
    return partition.with_weights(weights).rows(np.arange(partition.n_rows).repeat(repeats))


def _where_complete(partition: Partition, original: Partition) -> Partition:
    return partition.rows(np.flatnonzero(~original.incomplete()))


def discounted(dataset: Dataset, share: float) -> Dataset:
    """The same rows, each with this share of its weight."""
    return dataset.with_parts(dataset.parts.map(_discounted, share))


def _discounted(partition: Partition, share: float) -> Partition:
    weights = np.ones(partition.n_rows) if partition.weights is None else partition.weights
    return partition.with_weights(share * weights)


def observed_shares(dataset: Dataset) -> Floats:
    """(columns, columns): the share of the rows, by weight, that have values in both."""
    together: Floats = dataset.parts.reduce(operator.add, _observed_together)
    return together / dataset.totals.weight


def _observed_together(partition: Partition) -> Floats:
    total = np.zeros((len(partition.columns), len(partition.columns)))
    for start in range(0, partition.n_rows, _ROWS_AT_ONCE):
        run = partition.rows(slice(start, start + _ROWS_AT_ONCE))
        observed = np.array([~is_missing(column) for column in run.columns], float)
        weighted = observed if run.weights is None else observed * run.weights
        total += weighted @ observed.T
    return total
