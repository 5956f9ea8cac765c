"""Searching with missing cells, by a stochastic form of structural EM (Friedman, 1997).

The missing cells start as random draws from their own columns. Each round searches on the completed
rows, fits the graph that it finds, and redraws the cells from that network given the rest of their
rows. The early rounds use a quick search, since their rows are still far from the truth.
"""

from dataclasses import replace

from leibler.core.arrays import Scope
from leibler.core.errors import InputError, listing
from leibler.core.memory import Budget
from leibler.core.progress import Clock
from leibler.data.dataset import Dataset
from leibler.learning.fitting import fit
from leibler.learning.incomplete.gibbs import redrawn, require_room_to_draw
from leibler.learning.incomplete.starts import completed_at_random
from leibler.learning.models.registry import NodeModels
from leibler.learning.room import remainder
from leibler.learning.scores.registry import SCORES
from leibler.learning.search.constraints import labelled
from leibler.learning.search.greedy import HillClimbing
from leibler.learning.search.method import FIRST_STAGE, SearchMethod
from leibler.learning.search.redundancy import require_independent_where_complete
from leibler.learning.search.run import Search

_ROUNDS = 5
"""How many times the missing cells are redrawn."""
_ROUNDS_SHARE = 0.6
"""Of the time limit. The rest is for the last search."""


def structural_em(search: Search, dataset: Dataset, budget: Budget, clock: Clock) -> list[Scope]:
    """The parents of each column."""
    budget = _searching_budget(dataset, budget)
    completed = completed_at_random(dataset, search.rng)
    rounds_clock = clock.share(_ROUNDS_SHARE)
    climbing = _preliminary(search, HillClimbing(), dataset)
    parents = climbing.run(completed, budget, clock.share(FIRST_STAGE))
    for number in rounds_clock.over(range(1, _ROUNDS + 1), "Structural EM", _ROUNDS):
        dag = labelled(parents, dataset.names, dataset.names, search.constraints)
        net = fit(dag, completed, memory_limit=budget.limit)
        completed = redrawn(completed, dataset, net, search.rng, rounds_clock)
        if number == _ROUNDS or rounds_clock.expired:
            break
        method = search.options.method
        if number < _ROUNDS - 1 or not method.uses_score:
            method = HillClimbing()  # The user's method finds the graph for the last draw only.
        preliminary = _preliminary(search, method, dataset)
        parents = preliminary.run(completed, budget, rounds_clock, earlier=parents)
    return search.run(completed, budget, clock, earlier=parents)


def _searching_budget(dataset: Dataset, budget: Budget) -> Budget:
    """What is left beside a completed copy of the rows. Rows that EM cannot use are refused."""
    if empty := [name for name, count in dataset.missing().items() if count == dataset.n_rows]:
        raise InputError(f"the column {listing(empty)} has no values; drop it")
    require_room_to_draw(dataset, budget)
    if not dataset.in_memory:
        return budget
    require_independent_where_complete(dataset, budget)
    return remainder(budget, dataset.nbytes, f"filling the gaps in {dataset.n_rows:,} rows")


def _preliminary(search: Search, method: SearchMethod, dataset: Dataset) -> Search:
    """A search for a graph to draw from, in which every node has its classical model."""
    score = search.options.score_for(dataset)
    if score is SCORES["loglik"]:  # With no penalty, climbing would join every pair.
        score = SCORES["bic"]
    options = replace(search.options, method=method, score=score, models=NodeModels())
    return Search(options, search.constraints.among_kinds(dataset.sizes), search.rng)
