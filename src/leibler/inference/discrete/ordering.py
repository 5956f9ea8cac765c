"""Choosing an elimination order by weighted minimum fill."""

import heapq
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from leibler.core.arrays import Scope
from leibler.core.memory import Budget


class Order(NamedTuple):
    """Variables in order of elimination, each with its neighbours at that moment."""

    cliques: dict[int, set[int]]
    entries: int
    """The sizes of all cliques together."""
    largest: int
    """The size of the largest."""
    widest: int
    """The size of the largest message. If it passes the budget, the order was abandoned there."""


def min_fill(
    scopes: Iterable[Scope],
    sizes: Sequence[int],
    weights: Sequence[int],
    budget: Budget,
    last: Collection[int] = (),
) -> Order:
    """Repeatedly eliminate the variable whose neighbours need the lightest new edges.

    An edge weighs the product of its ends' `weights`. Each variable's fill is kept up to date edge by
    edge, so that a hub with thousands of neighbours is never rescanned. The variables in `last` wait
    for all the others.
    """
    scopes = list(scopes)
    adjacent: dict[int, set[int]] = {variable: set() for scope in scopes for variable in scope}
    fill = dict.fromkeys(adjacent, 0)
    around = dict.fromkeys(adjacent, 0)  # The summed weight of the neighbours.

    def link(a: int, b: int) -> set[int]:
        common = adjacent[a] & adjacent[b]
        edge, shared = weights[a] * weights[b], 0
        for other in common:
            fill[other] -= edge
            shared += weights[other]
        fill[a] += weights[b] * (around[a] - shared)
        fill[b] += weights[a] * (around[b] - shared)
        around[a] += weights[b]
        around[b] += weights[a]
        adjacent[a].add(b)
        adjacent[b].add(a)
        return common

    for scope in scopes:
        for position, a in enumerate(scope):
            for b in scope[:position]:
                if b not in adjacent[a]:
                    link(a, b)

    queue = [
        (variable in last, fill[variable], around[variable], variable) for variable in adjacent
    ]
    heapq.heapify(queue)
    cliques: dict[int, set[int]] = {}
    entries = largest = widest = 1
    while adjacent:
        _, missing, _, variable = heapq.heappop(queue)
        if variable in cliques or missing != fill[variable]:
            continue
        changed = neighbours = adjacent[variable]
        message = 1
        for other in neighbours:
            message *= sizes[other]
        size = message * sizes[variable]
        entries += size
        if size > largest:
            largest = size
        if message > widest:  # A matrix product forms the message without ever holding the clique.
            widest = message
            if not budget.allows(8 * message):
                break
        if missing:
            changed = set(neighbours)
            for a in neighbours:
                for b in neighbours - adjacent[a] - {a}:
                    changed |= link(a, b)
            changed.discard(variable)
        weight = weights[variable]
        for other in neighbours:
            around[other] -= weight
            fill[other] -= weight * (around[other] - around[variable] + weights[other])
            adjacent[other].remove(variable)
        cliques[variable] = adjacent.pop(variable)
        for other in changed:
            heapq.heappush(queue, (other in last, fill[other], around[other], other))
    return Order(cliques, entries, largest, widest)
