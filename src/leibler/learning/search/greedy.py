"""Hill climbing and tabu search over single additions, removals and reversals of arcs."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from leibler.core.arrays import Scope
from leibler.core.progress import Clock
from leibler.learning.scores.scorer import Scorer
from leibler.learning.search.constraints import Constraints

TIE = 1e-6
"""Gains this close are equal, so that rounding never decides between equivalent graphs."""
Move = tuple[tuple[int, int], ...]
"""The arcs to switch on or off: one, or two for a reversal."""


class _Graph:
    """A DAG with the gain of switching each arc. Matrices are indexed by child and then parent."""

    def __init__(self, scorer: Scorer, constraints: Constraints, start: list[Scope]) -> None:
        self._scorer, self._limit, count = scorer, constraints.max_parents, len(start)
        self._barred = np.where(constraints.allowed & ~constraints.required, 0.0, -np.inf).T.copy()
        self.parents: list[Scope] = [()] * count
        self._arcs, self._reaches = np.zeros((count, count), bool), np.eye(count, dtype=bool)
        self._gains, self._legal = np.full((2, count, count), -np.inf)
        self._best, self._stale = np.full(count, -np.inf), np.ones(count, bool)
        for child, parents in enumerate(start):
            for parent in parents:
                self._switch(parent, child)

    def rescore(self, node: int) -> None:
        gains = self._scorer.neighbourhood(node, self.parents[node]).gains + self._barred[node]
        self._gains[node] = (
            np.where(self._arcs[node], gains, -np.inf)
            if len(self.parents[node]) >= self._limit
            else gains
        )
        self._stale[node] = True

    def apply(self, move: Move) -> None:
        for arc in move:
            self._switch(*arc)
        for _, child in move:
            self.rescore(child)

    def _switch(self, parent: int, child: int) -> None:
        self.parents[child] = tuple(sorted({parent}.symmetric_difference(self.parents[child])))
        self._arcs[child, parent] ^= True
        above = np.flatnonzero(self._reaches[:, parent])
        self._stale[above] = True
        if self._arcs[child, parent]:
            self._reaches[above] |= self._reaches[child]
            return
        for node in above[np.argsort(self._reaches[above].sum(1))]:  # Descendants come first.
            self._reaches[node] = self._reaches[self._arcs[:, node]].any(0)
            self._reaches[node, node] = True

    def add_known_parents(self) -> None:
        """Give each node its best further parent, from known gains: no pass over the rows."""
        for child in np.argsort(-self._gains.max(1), kind="stable").tolist():
            gains = np.where(self._reaches[child] | self._arcs[child], -np.inf, self._gains[child])
            if gains.max() > TIE:
                self._switch(int(gains.argmax()), child)

    def best_move(self, taboo: set[tuple[int, int]]) -> tuple[float, Move]:
        """The legal move that gains most, among those that touch no taboo arc."""
        stale = np.flatnonzero(self._stale)
        self._legal[stale] = rows = np.where(self._reaches[stale], -np.inf, self._gains[stale])
        self._best[stale], self._stale[:] = rows.max(1), False
        for parent, child in taboo:
            self._legal[child, parent], self._stale[child] = -np.inf, True
            self._best[child] = self._legal[child].max()
        gain = float(self._best.max())
        child = int(np.argmax(self._best >= gain - TIE))
        move: Move = ((int(np.argmax(self._legal[child] >= gain - TIE)), child),)
        for reversal_gain, parent, child in self._reversals(gain + TIE):
            # A reversal closes a cycle if another path joins the two ends.
            if (parent, child) not in taboo and np.count_nonzero(
                self._reaches[parent] & self._arcs[child]
            ) == 1:
                return reversal_gain, ((parent, child), (child, parent))
        return gain, move

    def _reversals(self, least: float) -> Iterator[tuple[float, int, int]]:
        children, parents = np.divmod(np.flatnonzero(self._arcs), len(self._arcs))
        gains = self._gains[children, parents] + self._gains[parents, children]
        better = np.flatnonzero(gains > least)
        for i in better[np.argsort(-gains[better].round(5), kind="stable")]:
            yield float(gains[i]), int(parents[i]), int(children[i])


def climb(
    scorer: Scorer,
    constraints: Constraints,
    clock: Clock,
    patience: int = 0,
    start: list[Scope] | None = None,
) -> list[Scope]:
    """Take the best move until none gains. With `patience`, go on for that many moves without a new best.

    Pairs of nodes that changed in the last few moves are then taboo.
    """
    graph = _Graph(scorer, constraints, start or constraints.least_parents())
    best, count = list(graph.parents), len(graph.parents)
    for node in clock.over(range(count), "Scoring pairs", count):
        graph.rescore(node)
    recent: deque[tuple[int, int]] = deque(maxlen=max(patience // 2, 1))
    behind, idle = 0.0, 0
    for _ in clock.over(range(4 * count**2 + 50 * patience), "Climbing"):
        gain, move = graph.best_move(
            {arc for pair in recent for arc in (pair, (pair[1], pair[0]))} if idle else set()
        )
        if gain == -np.inf or (gain - behind <= TIE and idle >= patience):
            break
        graph.apply(move)
        behind, idle = behind - gain, idle + 1
        recent.append(move[0])
        if behind < -TIE:
            best, behind, idle = list(graph.parents), 0.0, 0
            recent.clear()
    if clock.expired and not idle:
        graph.add_known_parents()
        return graph.parents
    return best
