"""Counts and moments reduced over the partitions of a table."""

import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from leibler.core.arrays import Floats, Ints, Scope
from leibler.core.memory import Budget
from leibler.core.moments import Moments
from leibler.data.columns.partitioned import AnyTable, Partitioned
from leibler.data.dataset import Table
from leibler.data.statistics.local import Statistics
from leibler.data.statistics.moments import Scatter, merged


class _Reduced(Statistics):
    def __init__(self, table: Partitioned, budget: Budget) -> None:
        super().__init__(
            Table(table.states, [np.empty(0)] * len(table.states)), budget
        )  # The rows stay away.
        self.count, self._parts = table.count, table.parts.map(Statistics, Budget())

    def search_bytes(self) -> int:
        return 0  # The workers have limits of their own.

    def counts(self, scopes: Sequence[Scope]) -> list[Floats]:
        return self._parts.reduce(merged, Statistics.counts, scopes) if scopes else []

    def moments(self, families: Sequence[tuple[Scope, Scope]]) -> list[Moments]:
        return self._parts.reduce(merged, Statistics.moments, families) if families else []

    def cross_counts(self, scope: Scope) -> Ints:
        return self._parts.reduce(operator.add, _wide_counts, scope)

    @cached_property
    def products(self) -> Floats:
        return np.asarray(
            self._parts.reduce(operator.add, _in_units, self.units, operator.attrgetter("products"))
        )

    def scatter(self, scope: Scope, few: Scope, more: Scope) -> Scatter:
        return self._parts.reduce(
            Scatter.merged, _in_units, self.units, Statistics.scatter, scope, few, more
        )

    def cross_scatter(self, scope: Scope, few: Scope, centres: Floats) -> Scatter:
        return self._parts.reduce(
            Scatter.merged, _in_units, self.units, Statistics.cross_scatter, scope, few, centres
        )

    def newton_sums(self, *arguments: Any) -> list[Floats]:
        return self._parts.reduce(merged, _in_units, self.units, Statistics.newton_sums, *arguments)


def statistics_of(table: AnyTable, budget: Budget) -> Statistics:
    return _Reduced(table, budget) if isinstance(table, Partitioned) else Statistics(table, budget)


def _wide_counts(part: Statistics, scope: Scope) -> Ints:
    return part.cross_counts(scope).astype("int64")  # The total may pass two billion.


def _in_units(part: Statistics, units: Any, work: Callable[..., Any], *arguments: Any) -> Any:
    """Every part is standardised alike, so that their moments add up."""
    part.units = units
    return work(part, *arguments)
