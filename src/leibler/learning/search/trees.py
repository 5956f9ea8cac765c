"""The best graph in which each node has at most one parent beyond some fixed ones."""

import numpy as np

from leibler.core.arrays import Floats, Scope
from leibler.core.errors import InputError, listing
from leibler.core.progress import Clock
from leibler.learning.scores.scorer import Scorer
from leibler.learning.search.constraints import Constraints


def best_tree(
    scorer: Scorer, constraints: Constraints, clock: Clock, hub: int | None = None
) -> list[Scope]:
    """Chow and Liu's tree; or with a `hub` that is a parent of all, the tree-augmented naive Bayes graph."""
    count, least = len(constraints.allowed), constraints.least_parents()
    if crowded := [
        scorer.data.names[node] for node, parents in enumerate(least) if len(parents) > 1
    ]:
        raise InputError(
            f"in a tree a node has one parent, but {listing(crowded)} has several required ones"
        )
    fixed = [() if hub in (None, node) else (hub,) for node in range(count)]
    gains = np.full(
        (count + 1, count + 1), -np.inf
    )  # By child, then parent. The last stands for no parent.
    for node in clock.over(range(count), "Scoring pairs", count):
        if node != hub and not least[node] and constraints.max_parents:
            found = scorer.neighbourhood(node, fixed[node]).gains.round(6)
            gains[node, :count] = np.where(
                constraints.allowed[:, node] & (np.arange(count) != hub), found, -np.inf
            )
    for node, parents in enumerate(least):
        gains[node, parents[0] if parents else count] = 0
    chosen = _arborescence(gains)
    return [
        (*fixed[node], parent) if parent < count else fixed[node]
        for node, parent in enumerate(chosen)
    ]


def _arborescence(gains: Floats) -> list[int]:
    """Each node's parent in the heaviest tree that hangs from the last node (Chu, Liu and Edmonds)."""
    root = len(gains) - 1
    group = np.arange(root + 1)
    # For each group and each possible parent: the member that such an arc would enter.
    entered = np.repeat(group[:, None], root + 1, axis=1)
    taken: dict[int, int] = {}
    history = []
    pending = list(range(root))
    while pending:
        head = pending.pop()
        taken[head] = int(np.argmax(np.where(group == head, -np.inf, gains[head])))
        cycle = [head]
        while (above := int(group[taken[cycle[-1]]])) != head and above in taken:
            cycle.append(above)
        if above == head:
            history.append(
                [(np.flatnonzero(group == g), int(entered[g, taken[g]]), taken[g]) for g in cycle]
            )
            relative = np.array([gains[g] - gains[g, taken.pop(g)] for g in cycle])
            gains[head], entered[head] = (
                relative.max(0),
                entered[cycle][relative.argmax(0), np.arange(root + 1)],
            )
            group[np.isin(group, cycle)] = head
            pending.append(head)
    parents = np.full(root, -1)
    for head, parent in taken.items():
        parents[entered[head, parent]] = parent
    for cycle_arcs in reversed(
        history
    ):  # Each part of a cycle keeps its arc, unless one enters it from outside.
        for members, child, parent in cycle_arcs:
            if (parents[members] < 0).all():
                parents[child] = parent
    return [int(parent) for parent in parents]
