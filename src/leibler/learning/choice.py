"""Choosing each family's local model, by its score on the rows in which the family is complete."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from leibler.data.dataset import Dataset
from leibler.data.statistics import Statistics
from leibler.graph.family import Family
from leibler.learning.models.base import Fitting, LocalModel
from leibler.learning.models.registry import ModelledFamily, classical_model
from leibler.learning.scores.base import Score
from leibler.learning.scores.scoring import Scoring

_TIE = 0.1
"""Nats. Two forms of one distribution differ by less, through their penalties and rounding."""
_EXACT = 12.0
"""Nats a row, at about a millionth of the sd. Exact fits tie there, so an sd of 0 stays one."""
_COSTLY_SHARE = 0.6
"""Of a time limit, for scoring costly models. The rest is for fitting."""


def best_models(
    modelled: Sequence[ModelledFamily], fitting: Fitting, score: Score
) -> list[LocalModel]:
    """For each family, the model that scores best. On a tie, the earlier candidate stays."""
    contested = [each for each in modelled if len(each.models) > 1]
    chosen = {each.family.node: each.models[0] for each in modelled}
    for each, scores in zip(contested, FamilyScores(fitting, score).of(contested), strict=True):
        least = max(scores) - _TIE
        chosen[each.family.node] = next(
            each.models[i] for i, value in enumerate(scores) if value >= least
        )
    return list(chosen.values())


class FamilyScores:
    """Scores families in the units of their columns, in which cells may be missing."""

    def __init__(self, fitting: Fitting, score: Score) -> None:
        self._fitting = fitting
        self._score = score
        self._names = fitting.dataset.names
        self._incomplete = fitting.dataset.missing().keys()
        self._clock = fitting.clock.share(_COSTLY_SHARE)

    def of(self, modelled: Sequence[ModelledFamily]) -> list[list[float]]:
        """Each family's score under each of its models; minus infinity if it has no rows."""
        scores = [[-math.inf] * len(each.models) for each in modelled]
        batches: dict[tuple[LocalModel, Scoring], dict[int, Family]] = defaultdict(dict)
        for position, (family, models) in enumerate(modelled):
            if self._has_gaps(family):
                scores[position] = self._on_complete_rows(modelled[position])
                continue
            family = _among(family, self._names, self._complete_positions, self._complete_sizes)
            scoring = self._complete.for_child(family.node)
            for model in models:
                batches[model, scoring][position] = family
        for (model, scoring), batch in batches.items():
            found = _scores(model, list(batch.values()), scoring)
            for position, value in zip(batch, found, strict=True):
                scores[position][modelled[position].models.index(model)] = value
        return scores

    def _has_gaps(self, family: Family) -> bool:
        return any(self._names[each] in self._incomplete for each in (*family.parents, family.node))

    def _on_complete_rows(self, modelled: ModelledFamily) -> list[float]:
        members = [self._names[each] for each in (*modelled.family.parents, modelled.family.node)]
        rows = self._fitting.dataset.select(members).not_intervened_on(members[-1]).complete_rows()
        if not rows.n_rows:
            return [-math.inf] * len(modelled.models)
        node = len(members) - 1
        family = Family.of(node, tuple(range(node)), rows.sizes)
        scoring = self._scoring(rows)
        return [_scores(model, [family], scoring)[0] for model in modelled.models]

    @cached_property
    def _complete_positions(self) -> dict[str, int]:
        """The position of each column that has no gap, among those."""
        names = [name for name in self._names if name not in self._incomplete]
        return {name: position for position, name in enumerate(names)}

    @cached_property
    def _complete(self) -> Scoring:
        """Of the columns that have no gap. Their families share its passes over the rows."""
        return self._scoring(self._fitting.dataset.select(self._complete_positions))

    @property
    def _complete_sizes(self) -> list[int]:
        return self._complete.statistics.sizes

    def _scoring(self, rows: Dataset) -> Scoring:
        statistics = rows.statistics(self._fitting.budget)
        return Scoring(statistics, self._score, 1.0, raw_prior=False, seed=0, clock=self._clock)


def _among(
    family: Family, names: Sequence[str], positions: dict[str, int], sizes: Sequence[int]
) -> Family:
    """The same family, by its positions among other columns."""
    parents = tuple([positions[names[parent]] for parent in family.parents])
    return Family.of(positions[names[family.node]], parents, sizes)


def _scores(model: LocalModel, families: Sequence[Family], scoring: Scoring) -> list[float]:
    """In the columns' units."""
    statistics = scoring.statistics
    wanted = [family for family in families if _is_worth_scoring(model, family, statistics)]
    if not wanted:
        return [-math.inf] * len(families)
    found = dict(zip(wanted, model.score(wanted, scoring), strict=True))
    most = _EXACT * statistics.count
    return [min(found.get(each, -math.inf), most) + scoring.units(each.node) for each in families]


def _is_worth_scoring(model: LocalModel, family: Family, statistics: Statistics) -> bool:
    """Not for a constant, nor for a classical model with more configurations than rows."""
    if statistics.count <= 1 or not (family.size or statistics.units.sd[family.node]):
        return False
    if model is not classical_model(family.size):
        return True
    return math.prod(statistics.shape(family.discrete)) <= statistics.count
