"""The parent sets that a search over orders may choose from, scored as they become relevant."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leibler.core.arrays import Floats, Ints, Scope
from leibler.graph.family import toggled
from leibler.learning.scores.scorer import Scorer
from leibler.learning.search.constraints import Constraints
from leibler.learning.search.greedy import TIE, descending
from leibler.learning.search.orders.links import ENTRY, HEAD, NONE, PARENT_SET, Links, link_sets

UNEXPLORED = 0
"""The depth of a set whose neighbours have not been scored."""
EXPANDED = 1
"""Of a set once those one parent away from it have been scored."""
DEEPENED = 2
"""Of a set once the promising ones two parents away have been scored too."""

_BEST_ADDITIONS = 24
"""How many of a set's better supersets join the pool."""
_EARLIER_ADDITIONS = 4
"""How many more do if the order already permits their new parent."""
_PAIR_STARTS = 3
"""How many additions are tried as the first of a pair."""
_MOST_WORK = 1e9
"""In steps along the lists. It bounds the time on very wide tables, and repeats exactly."""
_SET_BYTES = 300
"""For one parent set, beside a bit for each node."""
_LOWEST_SCORE = -1e300
"""In place of minus infinity, so that scores can be subtracted."""


class ParentSetPool:
    """Scored parent sets, each known by its index.

    A *toggle* is a node to add to a set, or to remove if it is a member.

    Attributes:
        links: The sets, as compiled code reads them.
        depth: For each set, how far around it the search has scored.
        work: The steps taken so far, in scoring and in moving nodes.
    """

    def __init__(self, scorer: Scorer, constraints: Constraints) -> None:
        count = len(constraints.allowed)
        heads = np.full(count, NONE, HEAD)
        self.links = Links(np.zeros(64, PARENT_SET), np.zeros(64, ENTRY), heads)
        self.depth = np.zeros(64, np.int8)
        self.work = 0
        self._scorer = scorer
        self._max_parents = constraints.max_parents
        self._optional = constraints.optional.T.copy()  # By child, then parent.
        self._size = 0
        self._most_sets = scorer.data.budget.limit / 4 / (_SET_BYTES + count / 7)
        # For each node, the indices of its sets, by an integer that has a bit for each member.
        self._indices: list[dict[int, int]] = [{} for _ in range(count)]
        self._members: dict[int, Scope] = {}  # Of the few sets that have been chosen.

    @property
    def exhausted(self) -> bool:
        """Whether the search has used up its work, or its share of the memory."""
        return self.work > _MOST_WORK or self._size > self._most_sets

    def members(self, index: int) -> Scope:
        """The parents in one set, sorted."""
        if index not in self._members:
            record = self.links.sets[index]
            parents = self.links.entries["parent"][record["start"] : record["stop"]]
            self._members[index] = tuple(sorted(parents.tolist()))
        return self._members[index]

    def total_score(self, indices: Ints) -> float:
        """The score of the graph that these sets make."""
        return float(self.links.sets["score"][indices].sum())

    def expand(self, node: int, parents: Scope, position: Ints) -> int:
        """Add a set, its subsets that lack one parent, and its best supersets. Returns its index.

        `position` is that of each node in the present order.
        """
        self.work += 10_000 + 20 * len(self._indices)
        score = self._scorer.neighbourhood(node, parents).score
        gains = self._gains(node, parents)
        toggles = [NONE, *(parent for parent in parents if gains[parent] > -np.inf)]
        if len(parents) < self._max_parents:
            toggles += _best_toggles(gains, position, node)

        indices = self._indices[node]
        bits = sum(1 << parent for parent in parents)
        new: list[int] = []
        for toggle in toggles:
            key = bits if toggle == NONE else bits ^ (1 << toggle)
            if key not in indices:
                indices[key] = self._size + len(new)
                new.append(toggle)
        if new:
            self._append(node, parents, np.array(new, np.int32), score, gains)
        index = indices[bits]
        self.depth[index] = max(self.depth[index], EXPANDED)
        return index

    def deepen(self, node: int, index: int, position: Ints) -> None:
        """Look two parents away: at swaps, and at pairs whose first does not pay by itself."""
        parents = self.members(index)
        self.depth[index] = DEEPENED
        if self.adds_up(node, parents):
            return
        gains = self._gains(node, parents)
        possible = gains > -np.inf
        toggles = [parent for parent in parents if possible[parent]]
        if len(parents) + 1 < self._max_parents:
            addable = possible & (position < position[node])
            addable[list(parents)] = False
            toggles += descending(np.flatnonzero(addable), gains)[:_PAIR_STARTS].tolist()
        for toggle in toggles:
            self.expand(node, toggled(parents, toggle), position)

    def prepare_reversal(self, parent: int, child: int, chosen: Ints, position: Ints) -> None:
        """Add the sets that the two ends of an arc would need if it pointed the other way.

        Each end may then need any of the other's parents (Shachter, 1986). Such sets can be several
        toggles away from the `chosen` ones, where expanding those does not reach.
        """
        of_parent = self.members(chosen[parent])
        of_child = self.members(chosen[child])
        if self.adds_up(child, of_child) or self._gains(child, of_child)[parent] == -np.inf:
            return
        if self._gains(parent, of_parent)[child] == -np.inf:
            return
        shared = np.array(sorted({*of_parent, *of_child} - {parent}), int)
        self.expand(parent, self._settled(parent, toggled(of_parent, child), shared), position)
        self.expand(child, self._settled(child, toggled(of_child, parent), shared), position)

    def _settled(self, node: int, parents: Scope, toggles: Ints) -> Scope:
        """The parents after taking the best of these toggles until none gains."""
        for _ in range(2 * len(toggles)):
            gains = self._gains(node, parents)
            best = int(descending(toggles, gains)[0])
            if gains[best] <= TIE:
                break
            parents = toggled(parents, best)
        return parents

    def adds_up(self, node: int, parents: Scope) -> bool:
        """Such a family is slow to score, and its parents tend to pay one at a time."""
        return self._scorer.neighbourhood(node, parents).adds_up

    def _gains(self, node: int, parents: Scope) -> Floats:
        """The gain of each toggle; `-inf` where the constraints rule it out."""
        gains = self._scorer.neighbourhood(node, parents).gains
        possible = self._optional[node]
        if len(parents) >= self._max_parents:
            possible = possible & np.isin(np.arange(len(gains)), parents)
        return np.where(possible, gains, -np.inf)

    def _append(
        self, node: int, parents: Scope, toggles: Ints, score: float, gains: Floats
    ) -> None:
        """Store the sets that each toggle makes of `parents`, whose score is given."""
        first = self._size
        self._size += len(toggles)
        used_entries = self.links.sets["stop"][max(first - 1, 0)]
        self._make_room(used_entries + len(toggles) * (len(parents) + 1))
        changes = np.where(toggles == NONE, 0.0, gains[toggles])
        self.links.sets["score"][first : self._size] = max(score, _LOWEST_SCORE) + changes
        link_sets(*self.links, first, node, np.array(parents, np.int32), toggles)

    def _make_room(self, entries: int) -> None:
        if self._size > len(self.depth):
            self.depth = _extended(self.depth, self._size)
            self.links = self.links._replace(sets=_extended(self.links.sets, self._size))
        if entries > len(self.links.entries):
            self.links = self.links._replace(entries=_extended(self.links.entries, entries))


def _best_toggles(gains: Floats, position: Ints, node: int) -> list[int]:
    """Those that raise the score; or if they are many, the best of them."""
    better = np.flatnonzero(gains > TIE)
    if len(better) > _BEST_ADDITIONS:
        ranked = descending(better, gains)
        earlier = ranked[position[ranked] < position[node]]
        better = np.union1d(ranked[:_BEST_ADDITIONS], earlier[:_EARLIER_ADDITIONS])
    toggles: list[int] = better.tolist()
    return toggles


def _extended(array: NDArray[Any], extra: int) -> NDArray[Any]:
    return np.concatenate([array, np.zeros(extra, array.dtype)])
