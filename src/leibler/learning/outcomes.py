"""GP nodes: fitting one, and scoring its parents by the EP evidence."""

import math
import operator
from collections.abc import Sequence
from functools import cache

import numpy as np

from leibler.arrays import Floats, Ints, Scope
from leibler.errors import InputError
from leibler.gp.encoding import Columns
from leibler.gp.training import Fitted, Settings, train
from leibler.learning.constraints import Constraints
from leibler.learning.greedy import climb
from leibler.learning.scores import Neighbourhood, Scorer
from leibler.learning.statistics import Statistics
from leibler.memory import Budget
from leibler.network import GPNode
from leibler.parts import Parts
from leibler.progress import Watch
from leibler.tables.partitioned import AnyTable
from leibler.tables.table import Table

_MOST_CANDIDATES, _TUNING_ROWS, _INDUCING = 8, 400, 100


def fit_gp_node(table: AnyTable, prior: float, rng: np.random.Generator, budget: Budget, watch: Watch) -> GPNode:
    """The last column given the others, from the rows that have them all."""
    *parents, name = table.names
    states, complete = table.states[name] or (), table.parts.map(Table.complete_rows)
    counts = complete.reduce(operator.add, _state_counts)
    if len(seen := np.flatnonzero(counts)) < 2:
        raise InputError(f"the GP node {name!r} needs complete rows of two states or more, and has {len(seen)}")
    columns = complete.map(_with_classes, np.cumsum(counts > 0) - 1)
    model = train(table.sizes[:-1], columns, len(seen), Settings(budget=budget, watch=watch.unlimited()), rng).model
    # A state that never occurred gets what a Dirichlet prior would give it.
    unseen = (counts == 0) * prior / len(states) / (counts.sum() + prior)
    mixing = np.eye(len(states))[seen] * (1 - unseen.sum()) + unseen
    return GPNode(name, states, parents, [table.states[parent] for parent in parents], model, mixing)


def _state_counts(table: Table) -> Floats:
    return np.bincount(table.columns[-1], minlength=table.sizes[-1]).astype(float)


def _with_classes(table: Table, classes: Ints) -> Columns:
    return [*table.columns[:-1], classes[table.columns[-1]]]


class OutcomeScorer(Scorer):
    """Scores the outcomes' families by the EP evidence, less BIC's charge for each length scale."""

    def __init__(
        self, statistics: Statistics, name: str, prior: float, outcomes: Sequence[int], seed: int, watch: Watch
    ) -> None:
        super().__init__(statistics, name, prior)
        self._seed, self._watch = seed, watch
        self.candidates: dict[int, Scope] = dict.fromkeys(outcomes, ())
        self._evidence = cache(self._family_evidence)

    def _fit(self, parents: Scope, rows: Ints, codes: Ints) -> Fitted:
        table, many = self.data.table, len(codes) > _TUNING_ROWS
        settings = Settings(n_inducing=_INDUCING if many else None, tuning_rows=_TUNING_ROWS, budget=self.data.budget)
        columns = Parts([[*(table.columns[parent][rows] for parent in parents), codes]])
        return train(
            self.data.shape(parents), columns, int(codes.max()) + 1, settings, np.random.default_rng(self._seed)
        )

    def _family_evidence(self, node: int, parents: Scope) -> float:
        """With more than two states, each in turn against those after it, which makes one joint probability."""
        column = self.data.table.columns[node]
        states = np.unique(column)
        if not parents or len(states) < 2:
            return self.family(node, ())
        splits = (
            (rows, 1 * (column[rows] == state)) for state in states[:-1] for rows in [np.flatnonzero(column >= state)]
        )
        charge = 0.5 * math.log(self.data.count) * len(parents)
        return sum(self._fit(parents, *split).evidence - charge for split in splits)

    def shortlist(self, node: int, possible: Scope) -> None:
        """Keep the few most relevant in one fit to all, since each family costs a GP fit."""
        if len(possible) > _MOST_CANDIDATES:
            codes = np.unique(self.data.table.columns[node], return_inverse=True)[1]
            relevance = self._fit(possible, np.arange(len(codes)), codes).model.relevance()
            possible = tuple(np.array(possible)[np.argsort(-relevance, kind="stable")[:_MOST_CANDIDATES]].tolist())
        self.candidates[node] = possible

    def neighbourhood(self, node: int, parents: Scope) -> Neighbourhood:
        if node not in self.candidates:
            return super().neighbourhood(node, parents)
        score, gains = self._evidence(node, parents), np.full(len(self.data.sizes), -np.inf)
        for other in self._watch.over(self.candidates[node], f"Parents of {self.data.names[node]!r}"):
            gains[other] = self._evidence(node, tuple(sorted({other}.symmetric_difference(parents)))) - score
        return Neighbourhood(score, gains)


def settle_outcomes(scorer: OutcomeScorer, constraints: Constraints, watch: Watch) -> Constraints:
    """Choose the outcomes' parents by hill climbing, and return constraints that fix them for a wider search.

    One climb starts from nothing, and another from a graph in which outcomes have no children.
    """
    outcomes = list(scorer.candidates)
    for node in outcomes:
        scorer.shortlist(
            node, tuple(np.flatnonzero(constraints.allowed[:, node] & ~constraints.required[:, node]).tolist())
        )
    childless = np.ones_like(constraints.allowed)
    childless[outcomes] = False
    starts = (climb(scorer, constraints.within(childless), watch), None)
    graphs = [climb(scorer, constraints, watch, start=start) for start in starts]
    best = max(graphs, key=lambda graph: sum(scorer.neighbourhood(*family).score for family in enumerate(graph)))
    required, allowed = constraints.required.copy(), constraints.allowed.copy()
    for node in outcomes:
        required[list(best[node]), node] = True
        allowed[:, node], scorer.candidates[node] = required[:, node], ()
    return constraints._replace(required=required, allowed=allowed)
