"""The best graph in which each node has at most one parent beyond some fixed ones."""

from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Floats, Ints, Scope
from leibler.core.errors import InputError, listing
from leibler.core.progress import Clock
from leibler.learning.scores.scorer import Scorer
from leibler.learning.search.constraints import Constraints
from leibler.learning.search.method import SearchMethod, SearchProblem


class ChowLiu(SearchMethod):
    """The best tree, or forest (Chow and Liu, 1968)."""

    name = "chow-liu"
    default_score = "loglik"
    most_parents = 1

    def search(self, problem: SearchProblem, clock: Clock) -> list[Scope]:
        return best_tree(problem.scorer, problem.constraints, clock)


def best_tree(
    scorer: Scorer, constraints: Constraints, clock: Clock, hub: int | None = None
) -> list[Scope]:
    """The parents of each node in the best tree.

    A `hub` is a further parent of all other nodes, which gives the tree-augmented naive Bayes graph
    (Friedman, Geiger and Goldszmidt, 1997).
    """
    required = constraints.least_parents()
    crowded = [scorer.data.names[node] for node, parents in enumerate(required) if len(parents) > 1]
    if crowded:
        raise InputError(
            f"in a tree a node has one parent, but {listing(crowded)} has several required ones"
        )
    count = len(required)
    root = count  # An extra node, which is the parent of those that have none.
    fixed = [() if hub in (None, node) else (hub,) for node in range(count)]
    gains = np.full((count + 1, count + 1), -np.inf)  # By child, then parent.
    for node in clock.over(range(count), "Scoring pairs", count):
        if node != hub and not required[node] and constraints.max_parents:
            possible = constraints.allowed[:, node] & (np.arange(count) != hub)
            found = scorer.neighbourhood(node, fixed[node]).gains.round(6)
            gains[node, :count] = np.where(possible, found, -np.inf)
    for node, parents in enumerate(required):
        gains[node, parents[0] if parents else root] = 0
    return [
        fixed[node] if parent == root else (*fixed[node], parent)
        for node, parent in enumerate(_arborescence(gains))
    ]


class _CycleArc(NamedTuple):
    """The arc by which a group of nodes was entered, in a cycle of groups."""

    members: Ints
    parent: int
    child: int


def _arborescence(gains: Floats) -> list[int]:
    """Each node's parent in the heaviest tree whose root is the last node (Edmonds, 1967).

    Each group of nodes, at first a single node, takes its best arc from outside. Groups that then
    form a cycle are contracted into one, which chooses again. `gains` is indexed by child and then
    parent, and is overwritten.
    """
    root = len(gains) - 1
    group_of = np.arange(root + 1)  # A group is named after one of its members.
    # For each group and each possible parent, the member that such an arc would enter.
    entered = np.repeat(group_of[:, None], root + 1, axis=1)
    parent_of: dict[int, int] = {}  # By group.
    contracted: list[list[_CycleArc]] = []
    pending = list(range(root))
    while pending:
        group = pending.pop()
        parent_of[group] = int(np.argmax(np.where(group_of == group, -np.inf, gains[group])))
        if cycle := _cycle_through(group, parent_of, group_of):
            contracted.append(_contract(cycle, parent_of, group_of, gains, entered))
            pending.append(group)

    parents = np.full(root, -1)
    for group, parent in parent_of.items():
        parents[entered[group, parent]] = parent
    for arcs in reversed(contracted):
        for arc in arcs:  # Each group keeps its arc, unless one enters it from outside the cycle.
            if (parents[arc.members] < 0).all():
                parents[arc.child] = arc.parent
    return [int(parent) for parent in parents]


def _cycle_through(group: int, parent_of: dict[int, int], group_of: Ints) -> list[int]:
    """The groups met in going from parent to parent, if that leads back to the start."""
    path = []
    above = group
    while above in parent_of:
        path.append(above)
        above = int(group_of[parent_of[above]])
        if above == group:
            return path
    return []


def _contract(
    cycle: list[int], parent_of: dict[int, int], group_of: Ints, gains: Floats, entered: Ints
) -> list[_CycleArc]:
    """Merge a cycle of groups into the first of them, in place. Returns the cycle's arcs."""
    arcs = []
    net_gains = np.empty((len(cycle), len(gains)))  # An arc from outside displaces the cycle's own.
    for row, group in enumerate(cycle):
        parent = parent_of.pop(group)
        members = np.flatnonzero(group_of == group)
        arcs.append(_CycleArc(members, parent, int(entered[group, parent])))
        net_gains[row] = gains[group] - gains[group, parent]
    merged = cycle[0]
    gains[merged] = net_gains.max(0)
    entered[merged] = entered[cycle][net_gains.argmax(0), np.arange(len(gains))]
    group_of[np.isin(group_of, cycle)] = merged
    return arcs
