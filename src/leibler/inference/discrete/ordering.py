"""Choosing an elimination order by weighted minimum fill (Koller and Friedman 2009, section 9.4.3).

Two variables are adjacent if they share a table. Eliminating a variable multiplies its tables into
one over its *clique*, which is itself and its neighbours, and sums it out. That leaves a *message*
over the neighbours, so they all become adjacent. The new edges are the *fill*.
"""

import heapq
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from leibler.core.arrays import Scope
from leibler.core.memory import Budget


class EliminationOrder(NamedTuple):
    """An order, with the sizes of its tables in entries."""

    neighbours: dict[int, set[int]]
    """The variables in order of elimination, each with its neighbours at that moment."""
    entries: int
    """Of all cliques together."""
    largest_clique: int
    largest_message: int
    """If this passes the budget, the order was abandoned there."""


def min_fill(
    scopes: Iterable[Scope],
    sizes: Sequence[int],
    weights: Sequence[int],
    budget: Budget,
    last: Collection[int] = (),
) -> EliminationOrder:
    """Repeatedly eliminate the variable with the lightest fill.

    Args:
        scopes: The variables of each table.
        sizes: Each variable's number of states.
        weights: An edge weighs the product of its ends' weights.
        budget: Every message must fit. A clique need not, since it is never held whole.
        last: Variables that wait for all the others.
    """
    graph = _InteractionGraph(list(scopes), weights)
    fill = graph.fill
    degree = graph.degree
    queue = [(each in last, fill[each], degree[each], each) for each in graph.adjacent]
    heapq.heapify(queue)
    order: dict[int, set[int]] = {}
    entries = largest_clique = largest_message = 1
    while graph.adjacent:
        _, queued_fill, _, variable = heapq.heappop(queue)
        if variable in order or queued_fill != fill[variable]:  # The entry is out of date.
            continue
        neighbours = graph.adjacent[variable]
        message = 1
        for other in neighbours:
            message *= sizes[other]
        clique = message * sizes[variable]
        entries += clique
        if clique > largest_clique:
            largest_clique = clique
        if message > largest_message:
            largest_message = message
            if not budget.allows(8 * message):
                break
        order[variable] = neighbours
        for other in graph.eliminate(variable):
            heapq.heappush(queue, (other in last, fill[other], degree[other], other))
    return EliminationOrder(order, entries, largest_clique, largest_message)


class _InteractionGraph:
    """The variables that remain.

    Their fill is kept up to date edge by edge, so that a hub with thousands of neighbours is never
    rescanned.

    Attributes:
        adjacent: Each variable's neighbours.
        fill: The weight of the edges that are missing among them.
        degree: The sum of their weights.
    """

    def __init__(self, scopes: list[Scope], weights: Sequence[int]) -> None:
        self.weights = weights
        self.adjacent: dict[int, set[int]] = {each: set() for scope in scopes for each in scope}
        self.fill = dict.fromkeys(self.adjacent, 0)
        self.degree = dict.fromkeys(self.adjacent, 0)
        for scope in scopes:
            for position, a in enumerate(scope):
                for b in scope[:position]:
                    if b not in self.adjacent[a]:
                        self._link(a, b)

    def _link(self, a: int, b: int) -> set[int]:
        """Add an edge. Returns the common neighbours, from whose fill it is now taken."""
        weights = self.weights
        fill = self.fill
        degree = self.degree
        common = self.adjacent[a] & self.adjacent[b]
        edge_weight = weights[a] * weights[b]
        common_weight = 0
        for other in common:
            fill[other] -= edge_weight
            common_weight += weights[other]
        # Each end gains a neighbour that lacks edges to all but the common ones.
        fill[a] += weights[b] * (degree[a] - common_weight)
        fill[b] += weights[a] * (degree[b] - common_weight)
        degree[a] += weights[b]
        degree[b] += weights[a]
        self.adjacent[a].add(b)
        self.adjacent[b].add(a)
        return common

    def eliminate(self, variable: int) -> set[int]:
        """Join a variable's neighbours and remove it. Returns those whose fill may have changed."""
        adjacent = self.adjacent
        degree = self.degree
        changed = neighbours = adjacent[variable]
        if self.fill[variable]:
            changed = set(neighbours)
            for a in neighbours:
                for b in neighbours - adjacent[a] - {a}:
                    changed |= self._link(a, b)
            changed.discard(variable)
        weight = self.weights[variable]
        for other in neighbours:
            degree[other] -= weight
            # The edges from the variable to those outside its clique are no longer missing.
            outside_clique = degree[other] - (degree[variable] - self.weights[other])
            self.fill[other] -= weight * outside_clique
            adjacent[other].remove(variable)
        del adjacent[variable]
        return changed
