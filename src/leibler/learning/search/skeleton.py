"""Structure from independence tests: the stable PC algorithm, and the skeleton that MMHC searches within."""

from collections.abc import Callable, Iterable, Sequence
from itertools import combinations

import numpy as np

from leibler.core.arrays import Bools, Floats, Scope
from leibler.core.progress import Clock
from leibler.graph.orient import Orientation
from leibler.learning.search.constraints import Constraints

Test = Callable[[int, Sequence[int], Scope], tuple[Floats, Floats, Floats]]
"""The statistics, degrees of freedom and p-values of one column against others, given some more."""
Separator = Callable[[int, list[int], int], Iterable[Iterable[tuple[int, float, Scope]]]]
"""Batches of a column's neighbours, each with a p-value given a set of so many others, and that set."""
_MAX_CONDITIONS = 3


def pc(
    test: Separator, constraints: Constraints, alpha: float, clock: Clock
) -> list[Scope] | Bools:
    """The parents of each node; or if the time runs out, the pairs that are still joined.

    Each edge falls to the separating set with the highest p-value at its level, whatever the order
    of the columns.
    """
    allowed, kept = constraints.allowed, constraints.required | constraints.required.T
    adjacent, count = allowed | allowed.T, len(allowed)
    separations: dict[tuple[int, int], tuple[float, Scope]] = {}
    for level in range(count - 1):
        neighbours = [np.flatnonzero(row).tolist() for row in adjacent]
        if max(map(len, neighbours)) <= level or clock.expired:
            break
        work = (
            (x, found)
            for x, around in enumerate(neighbours)
            if len(around) > level
            for found in test(x, around, level)
        )
        for x, found in clock.over(work, f"Testing given {level}"):
            for y, pvalue, given in (each for each in found if each[1] > alpha):
                pair = (x, y) if x < y else (y, x)
                if pvalue > separations.get(pair, (alpha,))[0] + 1e-12 and not kept[pair]:
                    separations[pair] = pvalue, given
                    adjacent[x, y] = adjacent[y, x] = False
    if clock.expired:
        return adjacent
    return _oriented(adjacent, separations, constraints)


def _oriented(
    adjacent: Bools,
    separations: dict[tuple[int, int], tuple[float, Scope]],
    constraints: Constraints,
) -> list[Scope]:
    allowed = constraints.allowed
    graph = Orientation(len(adjacent), np.argwhere(np.triu(adjacent)).tolist())

    def open_to(parent: int, child: int) -> bool:
        return bool(allowed[parent, child]) and not graph.closes_cycle(parent, child)

    # Required arcs go first, so that no cycle costs one of them.
    for parent, child in np.argwhere(constraints.required).tolist():
        graph.direct(parent, child)
    for parent, child in np.argwhere(adjacent & ~allowed.T).tolist():
        if open_to(parent, child):
            graph.direct(parent, child)
        else:
            graph.remove(parent, child)
    colliders = [
        (-separations[a, b][0], a, b, middle)
        for middle, around in enumerate(graph.adjacent)
        for a, b in combinations(sorted(around), 2)
        if (a, b) in separations and middle not in separations[a, b][1]
    ]
    for _, a, b, middle in sorted(colliders):  # Where two conflict, the clearer independence wins.
        if open_to(a, middle) and open_to(b, middle):
            graph.direct(a, middle)
            graph.direct(b, middle)
    graph.propagate(open_to)
    parents: list[list[int]] = [[] for _ in adjacent]
    for parent, child in filter(None, graph.extension(force=True)):
        parents[child].append(parent)
    return [tuple(family) for family in parents]


def max_min_skeleton(test: Test, constraints: Constraints, alpha: float, clock: Clock) -> Bools:
    """The pairs in which each is among the other's parents and children (Tsamardinos and others, 2006)."""
    possible = constraints.allowed | constraints.allowed.T
    for x in clock.over(range(len(possible)), "Finding neighbours", len(possible)):
        found = _parents_and_children(test, x, np.flatnonzero(possible[x]).tolist(), alpha, clock)
        possible[x] = False
        possible[x, found] = True
        possible[:, x] &= possible[x]
    return possible


def _parents_and_children(
    test: Test, x: int, candidates: list[int], alpha: float, clock: Clock
) -> list[int]:
    """Admit the candidate whose weakest association is strongest, and retest everyone given the newcomer."""
    weakest = dict.fromkeys(candidates, (-1.0, 0.0))
    members: list[int] = []
    conditions: list[Scope] = [()]
    for _ in range(len(candidates) + 1):
        for given in conditions:
            if clock.expired:
                return list(weakest)
            others = [y for y in weakest if y not in given]
            if others and all(member in weakest for member in given):
                statistic, df, pvalues = test(x, others, given)
                # Tiny p-values underflow, so the statistic breaks their ties.
                for y, pvalue, strength in zip(
                    others,
                    pvalues.tolist(),
                    (np.abs(statistic) / np.maximum(df, 1)).tolist(),
                    strict=True,
                ):
                    weakest[y] = max(weakest[y], (pvalue, -strength))
                    if pvalue > alpha:
                        del weakest[y]
        members = [member for member in members if member in weakest]
        if len(members) == len(weakest):
            break
        newcomer = min((y for y in weakest if y not in members), key=weakest.__getitem__)
        conditions = [
            (*rest, newcomer)
            for size in range(_MAX_CONDITIONS)
            for rest in combinations(members, size)
        ]
        members.append(newcomer)
    return members
