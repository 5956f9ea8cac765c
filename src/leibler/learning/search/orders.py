"""The default search: iterated local search over node orders, with parent sets scored as they become relevant.

Given an order, each node takes its best known parent set among the nodes before it. Moving one node can
reverse many arcs at once, which is what hill climbing cannot do. Whenever a set is chosen for the first
time, all sets one parent away from it are scored, and the better ones join the pool.
"""

from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leibler.core.arrays import Floats, Ints, Scope
from leibler.core.progress import Clock
from leibler.graph.walks import postorder
from leibler.learning.scores.scorer import Scorer
from leibler.learning.search.constraints import Constraints
from leibler.learning.search.greedy import TIE, climb
from leibler.learning.search.order_moves import (
    CHOSEN,
    END,
    FIRST,
    MEMBER,
    OWNER,
    POSITION,
    descend,
    link,
)

_KEPT_ADDITIONS, _PAIRS, _MOST_KICKS = 24, 3, 14
_MOST_WORK = 1e9
"""In steps along the pool's lists. It bounds time and memory on very wide tables, and repeats exactly."""
_SET_BYTES = 300
"""For one parent set in the pool, beside a bit for each node."""
_TEMPERATURE = 3.0
"""A round that loses this many nats is kept with probability 1 / e."""


class _Pool:
    """The parent sets that the search may choose from."""

    def __init__(self, scorer: Scorer, constraints: Constraints) -> None:
        count = len(constraints.allowed)
        self._scorer, self._limit = scorer, constraints.max_parents
        self._free = (constraints.allowed & ~constraints.required).T.copy()
        self._ids: list[dict[int, int]] = [{} for _ in range(count)]  # By a set's members, as bits.
        self._size = self.work = 0
        self._most_sets = scorer.data.budget.limit / 4 / (_SET_BYTES + count / 7)
        self.sets, self.entries = np.zeros((64, 4), np.int32), np.zeros((64, 3), np.int32)
        self.heads = np.full((2, count), -1, np.int32)
        self.scores = np.zeros(64)
        self.depth = np.zeros(64, np.int8)
        """How far around each set has been scored: 0 not at all, 1 one parent away, 2 swaps and pairs too."""

    @property
    def full(self) -> bool:
        """Whether the search has used up its work, or its share of the memory."""
        return self.work > _MOST_WORK or self._size > self._most_sets

    def members(self, chosen: int) -> Scope:
        return tuple(
            sorted(self.entries[self.sets[chosen, FIRST] : self.sets[chosen, END], MEMBER].tolist())
        )

    def expand(self, node: int, parents: Scope, earlier: Ints) -> int:
        """Add a set, its subsets that lack one parent, and its best supersets. Returns its number."""
        self.work += 10_000 + 20 * len(self._ids)
        score, gains = self._scorer.neighbourhood(node, parents)
        gains = np.where(self._free[node], gains, -np.inf)
        toggles = [-1, *(parent for parent in parents if gains[parent] > -np.inf)]
        if len(parents) < self._limit:
            better = np.flatnonzero(gains > TIE)
            if len(better) > _KEPT_ADDITIONS:
                better = better[np.argsort(-gains[better].round(5), kind="stable")]
                better = np.union1d(
                    better[:_KEPT_ADDITIONS], better[earlier[better] < earlier[node]][:4]
                )
            toggles += better.tolist()
        ids, bits, fresh = self._ids[node], sum(1 << parent for parent in parents), list[int]()
        for toggle in toggles:
            if (key := bits ^ (1 << toggle) if toggle >= 0 else bits) not in ids:
                ids[key] = self._size + len(fresh)
                fresh.append(toggle)
        if fresh:
            self._append(node, parents, np.array(fresh, np.int32), max(score, -1e300), gains)
        self.depth[ids[bits]] = max(self.depth[ids[bits]], 1)
        return ids[bits]

    def deepen(self, chosen: int, position: Ints) -> None:
        """Look two parents away: swaps, and pairs whose first member does not pay by itself."""
        node, parents = int(self.sets[chosen, OWNER]), self.members(chosen)
        gains = self._scorer.neighbourhood(node, parents).gains
        toggles = [
            parent for parent in parents if self._free[node, parent] and gains[parent] > -np.inf
        ]
        if len(parents) + 1 < self._limit:
            open_ = self._free[node] & (position < position[node]) & (gains > -np.inf)
            open_[list(parents)] = False
            candidates = np.flatnonzero(open_)
            toggles += candidates[
                np.argsort(-gains[candidates].round(5), kind="stable")[:_PAIRS]
            ].tolist()
        for toggle in toggles:
            self.expand(node, tuple(sorted({toggle}.symmetric_difference(parents))), position)
        self.depth[chosen] = 2

    def _append(
        self, node: int, parents: Scope, toggles: Ints, score: float, gains: Floats
    ) -> None:
        first, self._size = self._size, self._size + len(toggles)
        if self._size > len(self.sets):
            self.sets, self.scores, self.depth = (
                _grown(a, self._size) for a in (self.sets, self.scores, self.depth)
            )
        if (needed := self.sets[max(first - 1, 0), END] + len(toggles) * (len(parents) + 1)) > len(
            self.entries
        ):
            self.entries = _grown(self.entries, needed)
        self.scores[first : self._size] = score + np.where(toggles < 0, 0.0, gains[toggles])
        link(self.sets, self.entries, self.heads, first, node, np.array(parents, np.int32), toggles)


def _grown(array: NDArray[Any], needed: int) -> NDArray[Any]:
    return np.concatenate([array, np.zeros((needed, *array.shape[1:]), array.dtype)])


def search_orders(
    scorer: Scorer, constraints: Constraints, rng: np.random.Generator, clock: Clock
) -> list[Scope]:
    """Start from hill climbing; then kick a few related nodes, settle, and keep what is not much worse."""
    start = climb(scorer, constraints, clock)
    if clock.expired or not any(start):
        return start
    count, pool = len(start), _Pool(scorer, constraints)
    order = postorder(start, range(count))
    state = np.array([order, np.argsort(order), order], np.int32)
    for node, least in enumerate(constraints.least_parents()):
        if clock.expired or pool.full:
            return start
        last = (np.arange(count) == node).astype(np.int32)  # Any other node may be a parent.
        pool.deepen(pool.expand(node, least, state[POSITION]), last)
        state[CHOSEN, node] = pool.expand(node, start[node], state[POSITION])

    space = np.empty((4, count), np.int32), np.empty(count)

    def going(_: int) -> bool:
        return not (clock.expired or pool.full)

    def settle(state: Ints, awake: list[int], kicks: int, worth: float) -> float:
        for _ in range(4 * count):
            seed = int(rng.integers(2**62))
            pool.work += descend(
                pool.sets,
                pool.entries,
                pool.heads,
                pool.scores,
                state,
                np.array(awake, np.int32),
                kicks,
                seed,
                *space,
            )
            total, kicks = float(pool.scores[state[CHOSEN]].sum()), 0
            depths = pool.depth[state[CHOSEN]]
            awake = np.flatnonzero(depths == 0).tolist()
            for node in takewhile(going, awake):
                pool.expand(node, pool.members(state[CHOSEN, node]), state[POSITION])
            if not awake and total > worth + TIE:
                awake = np.flatnonzero(depths == 1).tolist()
                for node in takewhile(going, awake):
                    pool.deepen(state[CHOSEN, node], state[POSITION])
            if not awake or clock.expired or pool.full:
                break
        return total

    current = highest = settle(state, list(range(count)), 0, -np.inf)
    best, rounds = state[CHOSEN].copy(), min(max(count // 3, 18), 40) * count
    for _ in clock.over(range(rounds), "Searching orders", rounds):
        if pool.full:
            break
        trial = state.copy()
        kicked = _related(pool, state[CHOSEN], rng)
        total = settle(trial, kicked, len(kicked), current)
        if total > current - _TEMPERATURE * rng.exponential():
            state, current = trial, total
        if total > highest + TIE:
            best, highest = trial[CHOSEN].copy(), total
    return [pool.members(chosen) for chosen in best]


def _related(pool: _Pool, chosen: Ints, rng: np.random.Generator) -> list[int]:
    """A node and a few of its ancestors, in random order."""
    draws = rng.random(_MOST_KICKS + 2).tolist()
    nodes = [int(draws.pop() * len(chosen))]
    near = list(pool.members(chosen[nodes[0]]))
    for _ in range(int(draws.pop() * _MOST_KICKS)):
        if near:
            nodes.insert(
                int(draws[0] * len(nodes) + 0.5), node := near.pop(int(draws.pop() * len(near)))
            )
            near += pool.members(chosen[node])
    return nodes
