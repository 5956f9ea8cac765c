"""The built-in scores by name, and the check that a score suits the data."""

from leibler.core.arguments import choice
from leibler.core.errors import InputError, listing
from leibler.data.statistics import Statistics
from leibler.learning.scores.base import Score
from leibler.learning.scores.bge import BGe
from leibler.learning.scores.dirichlet import K2, BDeu, BDs
from leibler.learning.scores.penalised import AIC, BIC, ExtendedBIC, LogLikelihood, SparseBIC
from leibler.learning.scores.qnml import QNML

SCORES: dict[str, Score] = {
    score.name: score
    for score in (
        LogLikelihood(),
        AIC(),
        BIC(),
        ExtendedBIC(),
        SparseBIC(),
        BDeu(),
        BDs(),
        K2(),
        QNML(),
        BGe(),
    )
}
_ALIASES = {alias: score.name for score in SCORES.values() for alias in score.aliases}


def as_score(score: str | Score) -> Score:
    """The score of this name, or the user's own. bnlearn's endings "-g" and "-cg" are ignored."""
    if isinstance(score, Score):
        return score
    if isinstance(score, type) and issubclass(score, Score):
        raise InputError(f"score takes an instance, not a class; pass {score.__name__}()")
    name = str(score).lower().removesuffix("-g").removesuffix("-cg")
    return SCORES[choice(_ALIASES.get(name, name), "score", SCORES)]


def check_score(score: Score, statistics: Statistics, prior: float) -> None:
    """Refuse a score that cannot take these columns, or this prior."""
    by_kind = {"continuous": statistics.continuous, "discrete": statistics.discrete}
    for kind, columns in by_kind.items():
        if columns and score.takes not in ("any", kind):
            names = listing(statistics.names[column] for column in columns)
            general = listing(name for name, each in SCORES.items() if each.takes == "any")
            raise InputError(
                f"the score {score.name!r} cannot take the {kind} columns {names}; "
                f"use one of {general}"
            )
    if score.needs_prior and not prior > 0:
        raise InputError(f"the score {score.name!r} needs a prior above 0")
