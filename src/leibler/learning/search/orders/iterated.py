"""Iterated local search over node orders (Lee and van Beek, 2017).

It starts from the graph that hill climbing finds. Each round moves a few related nodes to random
places, descends to a local optimum, and keeps that if it is not much worse. Whenever a parent set
is chosen for the first time, the sets one parent away from it are scored, and the better ones join
the pool. A graph that improves on the last also gets the sets that reversing its arcs would need.
"""

import numpy as np

from leibler.core.arrays import Ints, Scope
from leibler.core.progress import Clock
from leibler.graph.walks import postorder
from leibler.learning.scores.scorer import Scorer
from leibler.learning.search.constraints import Constraints
from leibler.learning.search.greedy import TIE, climb
from leibler.learning.search.orders.moves import Ordering, Workspace, descend
from leibler.learning.search.orders.pool import EXPANDED, UNEXPLORED, ParentSetPool

_MOST_PERTURBED = 14
"""The most nodes that one round moves at random."""
_TEMPERATURE = 3.0
"""A round that loses this many nats is kept with probability 1 / e."""


def search_orders(
    scorer: Scorer, constraints: Constraints, rng: np.random.Generator, clock: Clock
) -> list[Scope]:
    """The parents of each node in the best graph found."""
    start = climb(scorer, constraints, clock)
    if clock.expired or not any(start):
        return start
    search = _IteratedSearch(ParentSetPool(scorer, constraints), len(start), rng, clock)
    ordering = search.ordering_of(start, constraints.least_parents())
    return start if ordering is None else search.best_graph(ordering)


class _IteratedSearch:
    """What the rounds of one search over `count` nodes share."""

    def __init__(
        self, pool: ParentSetPool, count: int, rng: np.random.Generator, clock: Clock
    ) -> None:
        self._pool = pool
        self._count = count
        self._rng = rng
        self._clock = clock
        self._workspace = Workspace.for_nodes(count)

    @property
    def _must_stop(self) -> bool:
        return self._clock.expired or self._pool.exhausted

    def ordering_of(self, graph: list[Scope], required: list[Scope]) -> Ordering | None:
        """Fill the pool around a graph and around the required parents. None if a limit ends it."""
        order = np.array(postorder(graph, range(self._count)), np.int32)
        position = np.argsort(order).astype(np.int32)
        chosen = np.zeros(self._count, np.int32)
        for node in range(self._count):
            if self._must_stop:
                return None
            as_if_last = np.zeros(self._count, np.int32)  # Any other node may then be a parent.
            as_if_last[node] = 1
            smallest = self._pool.expand(node, required[node], position)
            if not self._pool.adds_up(node, graph[node]):
                self._pool.deepen(node, smallest, as_if_last)
            chosen[node] = self._pool.expand(node, graph[node], position)
        return Ordering(order, position, chosen)

    def best_graph(self, current: Ordering) -> list[Scope]:
        """Run the rounds, and return the parents of each node in the best graph reached."""
        current_score = self._optimise(current, list(range(self._count)), 0, -np.inf)
        best = current
        best_score = current_score
        rounds_per_node = min(max(self._count // 3, 18), 40)
        rounds = rounds_per_node * self._count
        for _ in self._clock.over(range(rounds), "Searching orders", rounds):
            if self._pool.exhausted:
                break
            trial = current.copy()
            perturbed = self._related_nodes(current.chosen)
            score = self._optimise(trial, perturbed, len(perturbed), current_score)
            if score > current_score - _TEMPERATURE * self._rng.exponential():
                current = trial
                current_score = score
            if score > best_score + TIE:
                best = trial
                best_score = score
        return [self._pool.members(index) for index in best.chosen]

    def _optimise(
        self, ordering: Ordering, nodes: list[int], random_moves: int, to_beat: float
    ) -> float:
        """Descend and extend the pool in turn, until neither changes anything. Returns the score.

        `nodes` move first, and the first `random_moves` of them at random. The costly look further
        away is kept for a graph that scores more than `to_beat`.
        """
        for _ in range(4 * self._count):
            starters = np.array(nodes, np.int32)
            seed = int(self._rng.integers(2**62))
            self._pool.work += descend(
                *self._pool.links, *ordering, *self._workspace, starters, random_moves, seed
            )
            random_moves = 0
            score = self._pool.total_score(ordering.chosen)
            nodes = self._expand_chosen(ordering)
            if not nodes and score > to_beat + TIE:
                nodes = self._deepen_chosen(ordering)
            if not nodes or self._must_stop:
                break
        return score

    def _expand_chosen(self, ordering: Ordering) -> list[int]:
        """Score the neighbours of the sets that are newly chosen. Returns their nodes."""
        pool = self._pool
        nodes: list[int] = np.flatnonzero(pool.depth[ordering.chosen] == UNEXPLORED).tolist()
        for node in nodes:
            if self._must_stop:
                break
            pool.expand(node, pool.members(ordering.chosen[node]), ordering.position)
        return nodes

    def _deepen_chosen(self, ordering: Ordering) -> list[int]:
        """Look further around the chosen sets, once each. Returns the nodes that may now gain."""
        pool = self._pool
        nodes = []
        for node in np.flatnonzero(pool.depth[ordering.chosen] == EXPANDED).tolist():
            if self._must_stop:
                break
            pool.deepen(node, ordering.chosen[node], ordering.position)
            nodes.append(node)
            for parent in pool.members(ordering.chosen[node]):
                pool.prepare_reversal(parent, node, ordering.chosen, ordering.position)
                nodes.append(parent)
        return list(dict.fromkeys(nodes))

    def _related_nodes(self, chosen: Ints) -> list[int]:
        """A random node and a few of its ancestors, to perturb together."""
        uniforms = self._rng.random(_MOST_PERTURBED + 2).tolist()
        first = int(uniforms.pop() * self._count)
        ancestors = int(uniforms.pop() * _MOST_PERTURBED)
        nodes = [first]
        frontier = list(self._pool.members(chosen[first]))
        for _ in range(ancestors):
            if not frontier:
                break
            node = frontier.pop(int(uniforms.pop() * len(frontier)))
            nodes.insert(int(uniforms[0] * len(nodes) + 0.5), node)
            frontier += self._pool.members(chosen[node])
        return nodes
