"""One search for a graph on complete rows, by any of the methods."""

import warnings
from dataclasses import dataclass

import numpy as np

from leibler.core.arrays import Scope
from leibler.core.errors import LeiblerWarning, listing
from leibler.core.memory import Budget
from leibler.core.progress import Clock
from leibler.data.dataset import Dataset
from leibler.data.statistics import Statistics
from leibler.learning.independence.tester import Tester
from leibler.learning.models.registry import NodeModels
from leibler.learning.room import remainder
from leibler.learning.scores.scorer import Scorer
from leibler.learning.search.constraints import Constraints
from leibler.learning.search.costly import settle_costly
from leibler.learning.search.greedy import climb
from leibler.learning.search.redundancy import constant_columns, require_independent
from leibler.learning.search.skeleton import max_min_skeleton, pc
from leibler.learning.search.trees import best_tree
from leibler.network import Family

FIRST_STAGE = 0.75
"""The share of a time limit that goes to the first of two stages."""
_TABU_PATIENCE = 40


@dataclass(frozen=True)
class Search:
    """The checked options of `learn_structure`."""

    method: str
    score: str
    test: str | None
    alpha: float
    prior: float
    constraints: Constraints
    models: NodeModels
    rng: np.random.Generator

    def run(
        self, table: Dataset, budget: Budget, clock: Clock, earlier: list[Scope] | None = None
    ) -> list[Scope]:
        """The parents of each column. If the time runs out, an `earlier` graph may win."""
        if earlier is not None and not self._could_return(earlier):
            earlier = None
        if earlier is not None and clock.expired:
            return earlier
        statistics = table.statistics(budget)
        statistics.budget = remainder(
            budget, statistics.search_bytes(), f"a search on {table.n_rows:,} rows"
        )
        require_independent(statistics)
        scorer = Scorer(
            statistics, self.score, self.prior, models=self.models, rng=self.rng, clock=clock
        )
        parents = self._parents(statistics, scorer, clock)
        if scorer.cramped:
            nodes = listing(statistics.names[node] for node in sorted(scorer.cramped))
            message = f"the memory limit kept the search from trying more parents for {nodes}; raise memory_limit"
            warnings.warn(message, LeiblerWarning, stacklevel=3)
        if earlier is not None and clock.expired and not self.models.costly:
            return max(parents, earlier, key=lambda graph: _total(scorer, graph))
        return parents

    def _could_return(self, graph: list[Scope]) -> bool:
        """Whether a graph from another method has the form that this search promises."""
        least = self.constraints.least_parents()
        obeys = all(
            set(required) <= set(parents) for required, parents in zip(least, graph, strict=True)
        )
        return obeys and (self.method != "chow-liu" or max(map(len, graph)) <= 1)

    def _parents(self, statistics: Statistics, scorer: Scorer, clock: Clock) -> list[Scope]:
        varying = ~constant_columns(statistics)
        within = self.constraints.within(varying[:, None] & varying)
        if self.method == "pc":
            found = pc(
                Tester(statistics, self.test).weakest, within, self.alpha, clock.share(FIRST_STAGE)
            )
            if isinstance(found, list):
                return found
            within = within.within(found)  # Climbing chooses among the edges that no test removed.
        elif self.method == "mmhc":
            tester = Tester(statistics, self.test)
            within = within.within(
                max_min_skeleton(tester, within, self.alpha, clock.share(FIRST_STAGE))
            )
            del tester  # Its caches would stay through the climb.
        elif self.models.costly:
            within = settle_costly(scorer, within, clock.share(FIRST_STAGE))
        if self.method == "order":
            from leibler.learning.search.orders import search_orders

            return search_orders(scorer, within, self.rng, clock)
        if self.method == "chow-liu":
            return best_tree(scorer, within, clock)
        return climb(scorer, within, clock, _TABU_PATIENCE if self.method == "tabu" else 0)


def _total(scorer: Scorer, graph: list[Scope]) -> float:
    return scorer.graph(
        [Family.of(node, parents, scorer.data.sizes) for node, parents in enumerate(graph)]
    )
