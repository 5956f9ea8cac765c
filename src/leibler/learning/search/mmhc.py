"""Max-min hill climbing (Tsamardinos, Brown and Aliferis, 2006).

Tests find each node's parents and children, and hill climbing then chooses among those pairs.
"""

from itertools import combinations

import numpy as np

from leibler.core.arrays import Bools, Scope
from leibler.core.progress import Clock
from leibler.learning.independence.tester import Tester
from leibler.learning.search.greedy import climb
from leibler.learning.search.method import FIRST_STAGE, SearchMethod, SearchProblem

_MOST_CONDITIONS = 3
"""No test is given more columns than this."""

_Weakness = tuple[float, float]
"""A key that sorts the strongest association first: the p-value; and since tiny ones underflow,
minus the statistic for each degree of freedom."""


class MaxMinHillClimbing(SearchMethod):
    """Hill climbing within the skeleton that the max-min heuristic finds."""

    name = "mmhc"
    uses_test = True
    takes_start = True

    def search(self, problem: SearchProblem, clock: Clock) -> list[Scope]:
        skeleton = _skeleton(problem, clock.share(FIRST_STAGE))
        return climb(problem.scorer, problem.constraints.within(skeleton), clock)


def _skeleton(problem: SearchProblem, clock: Clock) -> Bools:
    """The pairs in which each is among the other's parents and children."""
    tester = problem.tester()
    adjacent = problem.constraints.allowed | problem.constraints.allowed.T
    for x in clock.over(range(len(adjacent)), "Finding neighbours", len(adjacent)):
        candidates = np.flatnonzero(adjacent[x]).tolist()
        neighbours = _parents_and_children(tester, x, candidates, problem.alpha, clock)
        adjacent[x] = False
        adjacent[x, neighbours] = True
        adjacent[:, x] &= adjacent[x]
    return adjacent


def _parents_and_children(
    tester: Tester, x: int, candidates: list[int], alpha: float, clock: Clock
) -> list[int]:
    """The candidates that no set of the others separates from x.

    Each step admits the candidate whose weakest association with x is the strongest, and then tests
    everyone given the sets of members that include the newcomer.
    """
    weakest: dict[int, _Weakness] = dict.fromkeys(candidates, (-1.0, 0.0))  # Of those still in.
    members: list[int] = []
    new_sets: list[Scope] = [()]
    for _ in range(len(candidates) + 1):
        for given in new_sets:
            if clock.expired:
                return list(weakest)
            _retest(tester, x, given, weakest, alpha)
        members = [member for member in members if member in weakest]
        if len(members) == len(weakest):
            break
        newcomer = min((y for y in weakest if y not in members), key=weakest.__getitem__)
        new_sets = [
            (*rest, newcomer)
            for size in range(_MOST_CONDITIONS)
            for rest in combinations(members, size)
        ]
        members.append(newcomer)
    return members


def _retest(
    tester: Tester, x: int, given: Scope, weakest: dict[int, _Weakness], alpha: float
) -> None:
    """Update each candidate's weakest association, and drop those that this set separates."""
    others = [y for y in weakest if y not in given]
    if not others or not all(member in weakest for member in given):
        return
    results = tester.test(x, others, given)
    strengths = np.abs(results.statistic) / np.maximum(results.df, 1)
    for y, pvalue, strength in zip(
        others, results.pvalue.tolist(), strengths.tolist(), strict=True
    ):
        if pvalue > alpha:
            del weakest[y]
        else:
            weakest[y] = max(weakest[y], (pvalue, -strength))
