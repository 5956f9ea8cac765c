"""Traversals of a graph given as each node's neighbours, by position. None of them recurses."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

Neighbours = Sequence[Iterable[int]] | Mapping[int, Iterable[int]]


def reachable(neighbours: Neighbours, starts: Iterable[int]) -> set[int]:
    """The starting nodes and all that they lead to: with parents as neighbours, the ancestors."""
    found = set(starts)
    pending = list(found)
    for node in pending:
        for other in neighbours[node]:
            if other not in found:
                found.add(other)
                pending.append(other)
    return found


def postorder(parents: Neighbours, starts: Iterable[int]) -> list[int]:
    """Each starting node in turn, after those of its ancestors that have not come yet."""
    order: list[int] = []
    seen: set[int] = set()
    path: list[int] = []
    # The starts, then for each node on the path the parents that are still to be visited.
    unvisited = [iter(starts)]
    while unvisited:
        for parent in unvisited[-1]:
            if parent not in seen:
                seen.add(parent)
                path.append(parent)
                unvisited.append(iter(parents[parent]))
                break
        else:
            unvisited.pop()
            if path:
                order.append(path.pop())
    return order


def components(groups: Iterable[Sequence[int]]) -> dict[int, int]:
    """Label each node with one member of its component, where a group joins all its members.

    This is union-find with path halving (Tarjan and van Leeuwen, 1984).
    """
    above: dict[int, int] = {}

    def find(node: int) -> int:
        while above.setdefault(node, node) != node:
            above[node] = above[above[node]]
            node = above[node]
        return node

    for group in groups:
        if group:
            root = find(group[-1])
            for node in group[:-1]:
                above[find(node)] = root
    return {node: find(node) for node in above}


class Arrival(NamedTuple):
    """The end of a walk."""

    node: int
    from_parent: bool
    causal: bool
    """Whether every arc on the walk points onwards."""


def open_walks(
    parents: Neighbours, children: Neighbours, starts: set[int], given: set[int]
) -> set[Arrival]:
    """The ends of the walks from `starts` that `given` does not block (Shachter, 1998)."""
    seen: set[Arrival] = set()
    pending = [Arrival(node, from_parent=False, causal=True) for node in starts]
    for node, from_parent, causal in pending:
        onward = []
        if node not in given:
            onward += [Arrival(child, True, causal) for child in children[node]]
        # A collider lets a walk pass only if it is given, and any other node only if it is not.
        if from_parent == (node in given):
            onward += [Arrival(parent, False, False) for parent in parents[node]]
        fresh = [each for each in onward if each not in seen and each.node not in starts]
        seen.update(fresh)
        pending += fresh
    return seen
