"""The PC algorithm (Spirtes, Glymour and Scheines, 2000), in the stable form of Colombo and
Maathuis (2014).

It starts from the complete graph, and removes each edge whose ends are independent given some of
their neighbours: given none, then one, then two, and so on. What is left is the skeleton. Where two
nodes were separated without their common neighbour, that neighbour is a collider. Meek's rules then
direct the edges that they can, and any others take directions that make a DAG.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Bools, Scope
from leibler.core.progress import Clock
from leibler.graph.orient import Orientation
from leibler.learning.independence.tester import Separations
from leibler.learning.search.constraints import Constraints
from leibler.learning.search.greedy import climb
from leibler.learning.search.method import FIRST_STAGE, SearchMethod, SearchProblem
from leibler.learning.search.orders import OrderSearch

Separator = Callable[[int, list[int], int], Iterable[Separations]]
"""See `Tester.separations`."""
_TIE = 1e-12
"""P-values this close are equal."""


class StablePC(SearchMethod):
    """The graph from tests alone. If the time runs out, climbing chooses among the edges left."""

    name = "pc"
    uses_score = False
    uses_test = True

    def search(self, problem: SearchProblem, clock: Clock) -> list[Scope]:
        constraints = problem.constraints
        testing = clock.share(FIRST_STAGE)
        skeleton = pc_skeleton(problem.tester().separations, constraints, problem.alpha, testing)
        if testing.expired:
            return climb(problem.scorer, constraints.within(skeleton.adjacent), clock)
        return oriented(skeleton, _with_settled_arcs(problem, skeleton.adjacent, clock))


def _with_settled_arcs(problem: SearchProblem, adjacent: Bools, clock: Clock) -> Constraints:
    """The constraints, which now require the directions that interventions settle.

    A test within the rows where a node was set sees nothing if it was always set to one value. The
    score also compares those rows with the others, so the best graph on the edges decides.
    """
    constraints = problem.constraints
    if constraints.settled is None:
        return constraints
    on_edges = replace(problem, constraints=constraints.within(adjacent))
    required = constraints.required.copy()
    for child, parents in enumerate(OrderSearch().search(on_edges, clock)):
        required[list(parents), child] |= constraints.settled[list(parents), child]
    return constraints._replace(required=required, allowed=constraints.allowed & ~required.T)


class Skeleton(NamedTuple):
    """An undirected graph, and why it lacks each edge. A pair has its lower node first."""

    adjacent: Bools
    separating_sets: dict[tuple[int, int], Scope]
    pvalues: dict[tuple[int, int], float]


def pc_skeleton(
    separator: Separator, constraints: Constraints, alpha: float, clock: Clock
) -> Skeleton:
    """The edges that no test removes in the time.

    Each edge falls to the separating set with the highest p-value among those of the smallest size,
    whatever the order of the columns.
    """
    skeleton = Skeleton(constraints.allowed | constraints.allowed.T, {}, {})
    required = constraints.required | constraints.required.T
    for size in range(len(required) - 1):
        # Neighbours are fixed for all sets of one size, which is what makes the algorithm stable.
        neighbours = [np.flatnonzero(row).tolist() for row in skeleton.adjacent]
        if max(map(len, neighbours)) <= size or clock.expired:
            break
        batches = (
            (x, batch)
            for x, around in enumerate(neighbours)
            if len(around) > size
            for batch in separator(x, around, size)
        )
        for x, batch in clock.over(batches, f"Testing given {size}"):
            _remove_edges(skeleton, x, batch, alpha, required)
    return skeleton


def _remove_edges(
    skeleton: Skeleton, x: int, batch: Separations, alpha: float, required: Bools
) -> None:
    """Part x from each column that the batch finds independent, and keep the clearest reason."""
    adjacent = skeleton.adjacent
    for y, pvalue, given in zip(batch.columns, batch.pvalues, batch.given, strict=True):
        if pvalue <= alpha:
            continue
        pair = (x, y) if x < y else (y, x)
        if pvalue > skeleton.pvalues.get(pair, alpha) + _TIE and not required[pair]:
            skeleton.pvalues[pair] = pvalue
            skeleton.separating_sets[pair] = given
            adjacent[x, y] = adjacent[y, x] = False


def oriented(skeleton: Skeleton, constraints: Constraints) -> list[Scope]:
    """The parents of each node, once the skeleton's edges have directions."""
    adjacent = skeleton.adjacent
    graph = Orientation(len(adjacent), np.argwhere(np.triu(adjacent)).tolist())

    def is_possible(parent: int, child: int) -> bool:
        return bool(constraints.allowed[parent, child]) and not graph.closes_cycle(parent, child)

    # Required arcs go first, so that no cycle costs one of them.
    for parent, child in np.argwhere(constraints.required).tolist():
        graph.direct(parent, child)
    for parent, child in np.argwhere(adjacent & ~constraints.allowed.T).tolist():
        if is_possible(parent, child):
            graph.direct(parent, child)
        else:
            graph.remove(parent, child)
    for a, b, collider in _colliders(graph, skeleton):
        if is_possible(a, collider) and is_possible(b, collider):
            graph.direct(a, collider)
            graph.direct(b, collider)
    graph.propagate(is_possible)

    parents: list[list[int]] = [[] for _ in adjacent]
    for parent, child in filter(None, graph.extension(force=True)):
        parents[child].append(parent)
    return [tuple(each) for each in parents]


def _colliders(graph: Orientation, skeleton: Skeleton) -> list[tuple[int, int, int]]:
    """Each `(a, b, collider)`. The clearest independence is first, so that it wins a conflict."""
    separating_sets = skeleton.separating_sets
    triples = [
        (a, b, middle)
        for middle, around in enumerate(graph.adjacent)
        for a, b in combinations(sorted(around), 2)
        if (a, b) in separating_sets and middle not in separating_sets[a, b]
    ]
    return sorted(triples, key=lambda triple: (-skeleton.pvalues[triple[:2]], triple))
