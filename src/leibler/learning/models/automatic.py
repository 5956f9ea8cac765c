"""The rule of `"auto"` that a regression competes only where some parent calls for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leibler.graph.family import Family
from leibler.learning.models.base import LocalModel, NeighbourScores, no_scores
from leibler.learning.scores.scoring import Scoring


@dataclass(frozen=True)
class GivenSome(LocalModel):
    """For a search: a model that scores minus infinity unless some parent is among `columns`."""

    model: LocalModel
    columns: frozenset[int]
    adds_up = True

    def accepts(self, family: Family) -> bool:
        return self.model.accepts(family)

    def score(self, families: Sequence[Family], scoring: Scoring) -> list[float]:
        wanted = [family for family in families if self.competes(family)]
        scores = dict(zip(wanted, self.model.score(wanted, scoring), strict=True))
        return [scores.get(family, -math.inf) for family in families]

    def quick_score(self, family: Family, scoring: Scoring) -> float:
        return self.model.quick_score(family, scoring) if self.competes(family) else -math.inf

    def neighbourhood(self, family: Family, scoring: Scoring) -> NeighbourScores:
        return self.rival_neighbourhood(family, scoring, no_scores(scoring))

    def rival_neighbourhood(
        self, family: Family, scoring: Scoring, to_beat: NeighbourScores
    ) -> NeighbourScores:
        present = self.columns.intersection(family.parents)
        competing = np.full(len(to_beat.neighbours), bool(present))
        competing[list(self.columns)] = True
        if len(present) == 1:  # Without that parent, none is left.
            competing[list(present)] = False
        needed = np.where(competing, to_beat.neighbours, np.inf)
        if not present and (needed == np.inf).all():
            return no_scores(scoring)
        found = self.model.rival_neighbourhood(family, scoring, to_beat._replace(neighbours=needed))
        own = found.own if present else -math.inf
        return NeighbourScores(own, np.where(competing, found.neighbours, -np.inf))

    def competes(self, family: Family) -> bool:
        """Whether the model is a candidate for this family."""
        return not self.columns.isdisjoint(family.parents)
