"""Searching with missing cells, by a Monte Carlo form of structural EM (Friedman, 1997).

The missing cells start as random draws from their own columns. Each round finds a graph for the
completed rows, fits it, and redraws the cells from that network, until the score stops rising.
These graphs serve only to draw from. They may well have too many arcs, but should lack none.

Drawn cells repeat whatever the real ones show by chance, so a search that took them as real would
invent arcs. Therefore the evidence for an arc counts only as much as the rows that observe both its
ends. Where gaps are common, the last search sees several imputations of each row, discounted to
that share. An arc between columns that are seen together still less often must then earn its place
on those rows alone (compare Bodewes and Scutari, 2021).
"""

import math
from dataclasses import replace

import numpy as np

from leibler.core.arrays import Bools, Scope
from leibler.core.errors import InputError, listing
from leibler.core.memory import Budget
from leibler.core.progress import Clock
from leibler.data.dataset import Dataset
from leibler.data.statistics import Statistics
from leibler.data.weights import repeated_if_few
from leibler.graph.family import Family, toggled
from leibler.learning.choice import best_models
from leibler.learning.incomplete.gibbs import require_room_to_draw, require_set_values
from leibler.learning.incomplete.imputations import (
    Imputations,
    discounted,
    observed_shares,
)
from leibler.learning.independence.custom import CITest
from leibler.learning.models.base import Fitting, fit_families
from leibler.learning.models.registry import NodeModels, modelled_family
from leibler.learning.room import remainder
from leibler.learning.scores.base import BatchScore
from leibler.learning.scores.penalised import PenalisedLikelihood
from leibler.learning.scores.registry import SCORES
from leibler.learning.scores.scorer import Scorer
from leibler.learning.search.constraints import constraints_for
from leibler.learning.search.greedy import HillClimbing
from leibler.learning.search.redundancy import require_independent_where_complete
from leibler.learning.search.run import Search
from leibler.network import Network

_MOST_ROUNDS = 30
"""Of one chain for each row, with a quick search."""
_STACKED_ROUNDS = 2
"""Of several chains for each row, with the user's search."""
_STEPS = 3
"""In a round, the graph is fitted and the cells are redrawn so many times."""
_COPIES = 5
"""The imputations of each row. They leave a fifth of the noise of one."""
_PRIOR = 1.0
"""The sample size of the prior under which the cells are drawn."""
_NEARLY_ALL = 0.9
"""A share of the rows that is not worth a discount."""
_LEAST_ROWS = 2
"""Fewer rows than this cannot be scored."""
_QUICK_SHARE = 0.7
"""Of the time limit, for the quick rounds. Until they converge, the draws are biased."""
_QUICK_SHARE_FOR_TREES = 0.4
"""The graph of those rounds cannot stand in for a tree, so the last search needs more time."""
_STACKED_SHARE = 0.5
"""Of the time that is left, for the other rounds."""
_SEARCH_SHARE = 0.9
"""Of the time that is left after those. The rest is for checking arcs."""


def structural_em(search: Search, dataset: Dataset, budget: Budget, clock: Clock) -> list[Scope]:
    """The parents of each column."""
    dataset = repeated_if_few(dataset, budget)
    _check_rows(dataset, budget)
    shares = observed_shares(dataset)
    pairs = shares[~np.eye(len(shares), dtype=bool)]
    usual_share = float(np.quantile(pairs, 0.75)) if pairs.size else 1.0
    chains = _Rounds(dataset, search.rng, budget)
    is_tree = search.options.method.most_parents is not None
    quick_clock = clock.share(_QUICK_SHARE_FOR_TREES if is_tree else _QUICK_SHARE)
    chains.run(_quick_search(search, dataset), _MOST_ROUNDS, quick_clock)
    needs_discount = _LEAST_ROWS / dataset.totals.weight <= usual_share < _NEARLY_ALL
    if needs_discount and _takes_weights(search, dataset) and not quick_clock.expired:
        chains.stack()
        chains.run(_generous_search(search, dataset), _STACKED_ROUNDS, clock.share(_STACKED_SHARE))
        rows = discounted(chains.imputations.completed, usual_share)
    else:
        usual_share = 1.0
        rows = chains.imputations.completed
    earlier = _within_constraints(chains.parents, search)
    parents = search.run(rows, chains.budget, clock.share(_SEARCH_SHARE), earlier)
    doubtful = (shares < _NEARLY_ALL * usual_share) & search.constraints.optional
    return _pruned(parents, doubtful, search, chains, clock)


def _check_rows(dataset: Dataset, budget: Budget) -> None:
    """Refuse rows that EM cannot use."""
    if empty := [name for name, count in dataset.missing().items() if count == dataset.n_rows]:
        raise InputError(f"the column {listing(empty)} has no values; drop it")
    require_set_values(dataset)
    require_room_to_draw(dataset, budget)
    if dataset.in_memory:
        require_independent_where_complete(dataset, budget)


class _Rounds:
    """The imputations, and the graph from which they were last drawn."""

    def __init__(self, dataset: Dataset, rng: np.random.Generator, budget: Budget) -> None:
        self.imputations = Imputations.at_random(dataset, rng, budget)
        self.parents: list[Scope] = [()] * len(dataset.names)
        self.budget = remainder(
            budget, dataset.nbytes, f"filling the gaps in {dataset.n_rows:,} rows"
        )
        """What is left beside the imputations."""
        self._rng = rng

    def stack(self) -> None:
        """Go on with several chains for each row."""
        single = self.imputations
        self.imputations = single.stacked(_COPIES, self.budget)
        added = 2 * (self.imputations.completed.nbytes - single.completed.nbytes)
        self.budget = remainder(self.budget, added, "several imputations of each row")

    def run(self, search: Search, most_rounds: int, clock: Clock) -> None:
        """Search and redraw in turn, until the noise of the draws outweighs what a round gains."""
        last_score = -math.inf
        for _ in clock.over(range(most_rounds), "Structural EM"):
            self.parents = search.run(self.imputations.completed, self.budget, clock, self.parents)
            score = self._redraw(search.options.models, clock.silent())
            if score <= last_score:
                return
            last_score = score

    def _redraw(self, models: NodeModels, clock: Clock) -> float:
        """Some steps of stochastic EM on the present graph. Returns its score before those."""
        fitting = Fitting(self.imputations.completed, _PRIOR, self._rng, self.budget, clock)
        sizes = fitting.dataset.sizes
        families = [Family.of(node, parents, sizes) for node, parents in enumerate(self.parents)]
        score = Scorer(fitting.dataset.statistics(self.budget), models=models).graph(families)
        modelled = [
            modelled_family(family, candidates, sizes, self.budget)
            for family, candidates in zip(families, models.of_columns(fitting.dataset), strict=True)
        ]
        chosen = best_models(modelled, fitting, SCORES["bic"])
        for _ in clock.over(range(_STEPS), "Drawing"):
            nodes = fit_families(families, chosen, fitting)
            net = Network([nodes[node] for node in range(len(nodes))])
            self.imputations = self.imputations.redrawn(net, self._rng, clock, sweeps=1)
            fitting = replace(fitting, dataset=self.imputations.completed)
        return score


class _HannanQuinn(PenalisedLikelihood):
    """The least penalty that is consistent (Hannan and Quinn, 1979).

    Cells that are drawn without an arc dilute the evidence for it, which BIC might never admit.
    """

    def penalty(self, statistics: Statistics) -> float:
        return math.log(max(math.log(statistics.count), math.e))


def _quick_search(search: Search, dataset: Dataset) -> Search:
    """Hill climbing among classical models, which may need arcs that the user has ruled out."""
    options = replace(search.options, method=HillClimbing(), score="bic", models=NodeModels())
    constraints = search.constraints.among_kinds(dataset.sizes)
    any_arcs = constraints_for(dataset.names, dataset.sizes).allowed
    return Search(options, constraints._replace(allowed=any_arcs), search.rng)


def _generous_search(search: Search, dataset: Dataset) -> Search:
    """The user's search with a low penalty, if it is one that can find any graph by score."""
    method = search.options.method
    if not method.uses_score or method.most_parents is not None:
        return _quick_search(search, dataset)
    return replace(search, options=replace(search.options, score=_HannanQuinn()))


def _takes_weights(search: Search, dataset: Dataset) -> bool:
    """GP nodes do not, and the user's own models, scores and tests may not."""
    options = search.options
    return (
        not (options.models.costly or options.models.own)
        and isinstance(options.score_for(dataset), BatchScore)
        and not isinstance(options.test, CITest)
    )


def _within_constraints(parents: list[Scope], search: Search) -> list[Scope]:
    """The graph without the arcs that the search may not return."""
    allowed = search.constraints.allowed
    most = search.constraints.max_parents
    return [
        tuple([parent for parent in family if allowed[parent, child]][:most])
        for child, family in enumerate(parents)
    ]


def _pruned(
    parents: list[Scope], doubtful: Bools, search: Search, chains: _Rounds, clock: Clock
) -> list[Scope]:
    """The graph without those `doubtful` arcs that lose on the rows that observe their ends."""
    options = search.options
    if not options.method.uses_score:
        return parents
    names = chains.imputations.original.names
    pruned = list(parents)
    arcs = [(parent, child) for child, family in enumerate(parents) for parent in family]
    for parent, child in clock.over(arcs, "Checking arcs", len(arcs)):
        if not doubtful[parent, child] or names[child] in options.models.costly:
            continue
        gain = _gain_where_observed(parent, child, pruned[child], search, chains)
        if not gain > 0:  # It is NaN where the rows are too few for either family.
            pruned[child] = toggled(pruned[child], parent)
    return pruned


def _gain_where_observed(
    parent: int, child: int, parents: Scope, search: Search, chains: _Rounds
) -> float:
    """What one of a child's `parents` adds to its score, in the rows that have both of them."""
    completed = chains.imputations.completed
    names = completed.names
    members = [names[node] for node in (*toggled(parents, parent), parent, child)]
    rows = chains.imputations.where_observed(members, observed=members[-2:])
    if rows.not_intervened_on(names[child]).totals.weight < _LEAST_ROWS:
        return -math.inf
    options = search.options
    score = options.score_for(completed)
    statistics = rows.statistics(chains.budget)
    scorer = Scorer(statistics, score, options.prior, models=options.models)
    count = len(parents)
    gain = scorer.family(count, tuple(range(count))) - scorer.family(count, tuple(range(count - 1)))
    # The charge for an arc is that among all the columns, not these few.
    all_columns = discounted(completed, statistics.count / completed.totals.weight)
    return gain + score.arc_cost(statistics) - score.arc_cost(all_columns.statistics(chains.budget))
