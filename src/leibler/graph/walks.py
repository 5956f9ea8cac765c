"""Traversals of a graph given as each node's neighbours, by index. None of them recurses."""

from collections.abc import Iterable, Mapping, Sequence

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
    stack = [(-1, iter(starts))]
    while stack:
        for parent in stack[-1][1]:
            if parent not in seen:
                seen.add(parent)
                stack.append((parent, iter(parents[parent])))
                break
        else:
            order.append(stack.pop()[0])
    return order[:-1]


def components(groups: Iterable[Sequence[int]]) -> dict[int, int]:
    """Label each node with one member of its component, where a group ties its members together."""
    leader: dict[int, int] = {}

    def find(node: int) -> int:
        while (above := leader.setdefault(node, node)) != node:
            leader[node] = node = leader[above]
        return node

    for group in groups:
        if group:
            root = find(group[-1])
            for node in group[:-1]:
                leader[find(node)] = root
    return {node: find(node) for node in leader}


def open_walks(
    parents: Neighbours, children: Neighbours, starts: set[int], given: set[int]
) -> set[tuple[int, bool]]:
    """Where walks from `starts` that `given` does not block can end, and whether all their arcs point onwards."""
    seen: set[tuple[int, bool, bool]] = set()
    pending = [(node, False, True) for node in starts]
    for node, from_parent, causal in pending:
        onward = [] if node in given else [(child, True, causal) for child in children[node]]
        if from_parent == (
            node in given
        ):  # A collider passes only if it is given; any other node only if not.
            onward += [(parent, False, False) for parent in parents[node]]
        fresh = [state for state in onward if state not in seen and state[0] not in starts]
        seen.update(fresh)
        pending += fresh
    return {(node, causal) for node, _, causal in seen}
