"""GP nodes: fitting one, and scoring its parents by the EP evidence."""

import math
import operator
import warnings
from collections.abc import Sequence

import numpy as np

from leibler.core.arrays import Floats, Ints, Scope
from leibler.core.errors import InputError, LeiblerWarning, TooLargeError
from leibler.core.memory import Budget
from leibler.core.parts import Parts
from leibler.core.progress import Clock
from leibler.data.dataset import Dataset
from leibler.data.partition import Partition
from leibler.data.statistics import Statistics
from leibler.gp.encoding import Columns
from leibler.gp.pooling import ROWS_PER_POINT, without_rows
from leibler.gp.training import TrainingOptions, TrainingResult, train
from leibler.learning.scores.scorer import Neighbourhood, Scorer
from leibler.learning.search.constraints import Constraints
from leibler.learning.search.greedy import climb
from leibler.network import GPNode

_MOST_CANDIDATES, _TUNING_ROWS, _INDUCING = 8, 400, 100
_SECONDS_FOR_A_FULL_FIT = 60
"""With less time left, a node is fitted as its parents were scored."""
_OUTCOMES_SHARE = 0.6
"""Of a time limit. The rest is for the other nodes' parents, and for fitting."""


def fit_gp_node(
    table: Dataset, prior: float, rng: np.random.Generator, budget: Budget, clock: Clock
) -> GPNode:
    """The last column given the others, from the rows that have them all."""
    *parents, name = table.names
    states, complete = table.states[name] or (), table.parts.map(Partition.complete_rows)
    counts = complete.reduce(operator.add, _state_counts)
    if len(seen := np.flatnonzero(counts)) < 2:
        raise InputError(
            f"the GP node {name!r} needs complete rows of two states or more, and has {len(seen)}"
        )
    count = int(counts.sum())
    if count < ROWS_PER_POINT:
        raise InputError(
            f"the GP node {name!r} needs {ROWS_PER_POINT} complete rows or more, so that it gives none away, and has {count}"
        )
    columns = complete.map(_with_classes, np.cumsum(counts > 0) - 1)
    hurried = clock.left is not None and clock.left < _SECONDS_FOR_A_FULL_FIT
    settings = (
        _quick(count, budget, clock) if hurried else TrainingOptions(budget=budget, clock=clock)
    )
    model = without_rows(
        train(table.sizes[:-1], columns, len(seen), settings, rng).model, count, budget
    )
    if clock.expired:
        message = f"time_limit was reached in fitting the GP node {name!r}, so its kernel may not be fully tuned"
        warnings.warn(message, LeiblerWarning, stacklevel=3)
    # A state that never occurred gets what a Dirichlet prior would give it.
    unseen = (counts == 0) * prior / len(states) / (counts.sum() + prior)
    mixing = np.eye(len(states))[seen] * (1 - unseen.sum()) + unseen
    return GPNode(
        name, states, parents, [table.states[parent] for parent in parents], model, mixing
    )


def _quick(count: int, budget: Budget, clock: Clock) -> TrainingOptions:
    """TrainingOptions whose time is linear in the rows."""
    inducing = _INDUCING if count > _TUNING_ROWS else "auto"
    return TrainingOptions(
        n_inducing=inducing, tuning_rows=_TUNING_ROWS, budget=budget, clock=clock
    )


def _state_counts(table: Partition) -> Floats:
    return np.bincount(table.columns[-1], minlength=table.sizes[-1]).astype(float)


def _with_classes(table: Partition, classes: Ints) -> Columns:
    return [*table.columns[:-1], classes[table.columns[-1]]]


class OutcomeScorer(Scorer):
    """Scores the outcomes' families by the EP evidence, less BIC's charge for each length scale."""

    def __init__(
        self,
        statistics: Statistics,
        name: str,
        prior: float,
        outcomes: Sequence[int],
        seed: int,
        clock: Clock,
    ) -> None:
        super().__init__(statistics, name, prior)
        self._seed = seed
        self._clock = clock.share(_OUTCOMES_SHARE)
        self._evidences: dict[tuple[int, Scope], float] = {}
        self.candidates: dict[int, Scope] = dict.fromkeys(outcomes, ())
        self.cut_short: dict[int, str] = {}
        """For each outcome with a family that could not be scored, the limit that was in the way."""

    def _fit(self, node: int, parents: Scope, rows: Ints, codes: Ints) -> TrainingResult | None:
        """None if a limit leaves no room for it."""
        if self._clock.expired:
            self.cut_short[node] = "time_limit"
            return None
        settings = _quick(len(codes), self.data.budget, Clock(time_limit=self._clock.left))
        columns = Parts([[*(self.data.dataset.columns[parent][rows] for parent in parents), codes]])
        rng = np.random.default_rng(self._seed)
        try:
            return train(self.data.shape(parents), columns, int(codes.max()) + 1, settings, rng)
        except TooLargeError:
            self.cut_short[node] = "memory_limit"
            return None

    def _evidence(self, node: int, parents: Scope) -> float:
        if (node, parents) not in self._evidences:
            self._evidences[node, parents] = self._family_evidence(node, parents)
        return self._evidences[node, parents]

    def _family_evidence(self, node: int, parents: Scope) -> float:
        """With more than two states, each in turn against those after it, which makes one joint probability.

        It is minus infinity for a family that a limit leaves unscored.
        """
        column = self.data.dataset.columns[node]
        states = np.unique(column)
        if not parents or len(states) < 2:
            return self.family(node, ())
        charge = 0.5 * math.log(self.data.count) * len(parents)
        total = 0.0
        for state in states[:-1]:
            rows = np.flatnonzero(column >= state)
            if (fitted := self._fit(node, parents, rows, 1 * (column[rows] == state))) is None:
                return -math.inf
            total += fitted.evidence - charge
        return total

    def shortlist(self, node: int, possible: Scope) -> None:
        """Keep the few most relevant in one fit to all, since each family costs a GP fit."""
        codes = np.unique(self.data.dataset.columns[node], return_inverse=True)[1]
        if len(possible) > _MOST_CANDIDATES and codes.any():
            fitted = self._fit(node, possible, np.arange(len(codes)), codes)
            if fitted is not None:
                ranking = np.argsort(-fitted.model.relevance(fitted.room), kind="stable")
                possible = tuple(np.array(possible)[ranking].tolist())
        self.candidates[node] = possible[:_MOST_CANDIDATES]

    def neighbourhood(self, node: int, parents: Scope) -> Neighbourhood:
        if node not in self.candidates:
            return super().neighbourhood(node, parents)
        gains = np.full(len(self.data.sizes), -np.inf)
        if (score := self._evidence(node, parents)) == -math.inf:
            return Neighbourhood(self.family(node, ()), gains)
        label = f"Parents of {self.data.names[node]!r}"
        for other in self._clock.unlimited().over(self.candidates[node], label):
            gains[other] = (
                self._evidence(node, tuple(sorted({other}.symmetric_difference(parents)))) - score
            )
        return Neighbourhood(score, gains)


def settle_outcomes(scorer: OutcomeScorer, constraints: Constraints, clock: Clock) -> Constraints:
    """Choose the outcomes' parents by hill climbing, and return constraints that fix them for a wider search.

    One climb starts from nothing, and another from a graph in which outcomes have no children. Once the
    scorer's time is up it fits no more, and the climbs go on with the families that it has scored.
    """
    outcomes = list(scorer.candidates)
    for node in outcomes:
        scorer.shortlist(
            node,
            tuple(
                np.flatnonzero(
                    constraints.allowed[:, node] & ~constraints.required[:, node]
                ).tolist()
            ),
        )
    childless = np.ones_like(constraints.allowed)
    childless[outcomes] = False
    starts = (climb(scorer, constraints.within(childless), clock), None)
    graphs = [climb(scorer, constraints, clock, start=start) for start in starts]
    best = max(
        graphs,
        key=lambda graph: sum(scorer.neighbourhood(*family).score for family in enumerate(graph)),
    )
    for node, limit in scorer.cut_short.items():
        message = f"{limit} cut short the search for the parents of {scorer.data.names[node]!r}; raise it to try all"
        warnings.warn(message, LeiblerWarning, stacklevel=4)
    required, allowed = constraints.required.copy(), constraints.allowed.copy()
    for node in outcomes:
        required[list(best[node]), node] = True
        allowed[:, node], scorer.candidates[node] = required[:, node], ()
    return constraints._replace(required=required, allowed=allowed)
