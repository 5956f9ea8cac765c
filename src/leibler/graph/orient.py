"""Orienting edges, on indices: Meek's rules, and the extension of a partly directed graph to a DAG."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations

from leibler.graph.walks import reachable

Pair = tuple[int, int]


class Orientation:
    """A skeleton whose edges are being directed."""

    def __init__(self, count: int, edges: Iterable[Sequence[int]]) -> None:
        self.adjacent: list[set[int]] = [set() for _ in range(count)]
        for a, b in edges:
            self.adjacent[a].add(b)
            self.adjacent[b].add(a)
        self.loose = [set(neighbours) for neighbours in self.adjacent]
        self.parents: list[set[int]] = [set() for _ in range(count)]
        self.children: list[set[int]] = [set() for _ in range(count)]

    @classmethod
    def of_class(
        cls, parents: Sequence[Sequence[int]], fixed: Iterable[Pair] = ()
    ) -> "Orientation":
        """The arcs shared by all DAGs that are equivalent to this one and have the `fixed` arcs."""
        graph = cls(
            len(parents),
            ((parent, child) for child, family in enumerate(parents) for parent in family),
        )
        for child, family in enumerate(parents):
            for parent in family:
                if len(graph.adjacent[parent].intersection(family)) < len(family) - 1:
                    graph.direct(parent, child)
        for arc in fixed:
            graph.direct(*arc)
        graph.propagate()
        return graph

    def propagate(self, permitted: Callable[[int, int], bool] = lambda parent, child: True) -> None:
        """Direct every edge that the arcs so far imply."""
        pending = {a for a, _ in self.edges()}
        while pending:
            node = pending.pop()
            for other in sorted(self.loose[node]):
                for a, b in ((node, other), (other, node)):
                    if b in self.loose[a] and self.implied(a, b) and permitted(a, b):
                        self.direct(a, b)
                        pending |= {a, b} | self.loose[a] | self.loose[b]

    def remove(self, a: int, b: int) -> None:
        for links in (self.adjacent, self.loose, self.parents, self.children):
            links[a].discard(b)
            links[b].discard(a)

    def direct(self, parent: int, child: int) -> None:
        self.loose[parent].discard(child)
        self.loose[child].discard(parent)
        self.parents[child].add(parent)
        self.children[parent].add(child)

    def arcs(self) -> list[Pair]:
        return [
            (parent, child)
            for child, family in enumerate(self.parents)
            for parent in sorted(family)
        ]

    def edges(self) -> list[Pair]:
        return [(a, b) for a, others in enumerate(self.loose) for b in sorted(others) if a < b]

    def implied(self, a: int, b: int) -> bool:
        """Whether one of the four rules of Meek (1995) directs the edge from a to b."""
        if not self.parents[a] <= self.adjacent[b] or self.children[a] & self.parents[b]:
            return True
        between = self.parents[b] & self.adjacent[a]
        return any(
            d not in self.adjacent[c] for c, d in combinations(between & self.loose[a], 2)
        ) or any(self.parents[c] & self.loose[a] - self.adjacent[b] - {b} for c in between)

    def closes_cycle(self, parent: int, child: int) -> bool:
        return parent in reachable(self.children, [child])

    def extension(self, force: bool) -> Iterator[Pair | None]:
        """Direct every edge with no cycle and no new collider (Dor and Tarsi, 1992), using up the graph.

        Where that is impossible this yields `None`; or with `force` it accepts a collider and goes on.
        """
        left = set(range(len(self.adjacent)))
        queue = [-node for node in reversed(range(len(left)))]
        while left:
            if queue:
                node = -heapq.heappop(queue)
                if node not in left or self.children[node] or self._new_colliders(node):
                    continue
            elif force:
                node = min(
                    (node for node in left if not self.children[node]), key=self._new_colliders
                )
            else:
                yield None
                return
            left.remove(node)
            for other in sorted(self.adjacent[node]):
                yield other, node
                self.remove(other, node)
                heapq.heappush(queue, -other)

    def _new_colliders(self, node: int) -> int:
        around = self.adjacent[node]
        return sum(
            len(around) - 1 - len(around & self.adjacent[other]) for other in self.loose[node]
        )
