"""The first stage of a search in which some nodes have costly models, such as GP nodes."""

import warnings

import numpy as np

from leibler.core.arrays import Scope
from leibler.core.errors import LeiblerWarning, Remedy
from leibler.core.progress import Clock
from leibler.learning.scores.scorer import Scorer
from leibler.learning.search.constraints import Constraints
from leibler.learning.search.greedy import climb


def settle_costly(scorer: Scorer, constraints: Constraints, clock: Clock) -> Constraints:
    """Choose the costly nodes' parents by hill climbing, and give constraints that fix them.

    One climb starts from nothing, and another from a graph in which those nodes have no children.
    Once their models' time is up, the climbs go on with the families that have been scored.
    """
    nodes = _shortlist(scorer, constraints)
    childless = np.ones_like(constraints.allowed)
    childless[nodes] = False
    starts = (climb(scorer, constraints.within(childless), clock), None)
    graphs = [climb(scorer, constraints, clock, start=start) for start in starts]
    best = max(graphs, key=lambda graph: _total(scorer, graph))
    _warn_if_cut_short(scorer)

    required = constraints.required.copy()
    allowed = constraints.allowed.copy()
    for node in nodes:
        required[list(best[node]), node] = True
        allowed[:, node] = required[:, node]
        scorer.scoring.shortlists[node] = ()
    return constraints._replace(required=required, allowed=allowed)


def _shortlist(scorer: Scorer, constraints: Constraints) -> list[int]:
    """Let each costly model say which parents to try. Returns the nodes that have one."""
    scoring = scorer.scoring
    optional = constraints.optional
    for node, models in enumerate(scorer.candidates):
        costly = [model for model in models if model.costly]
        if costly:
            possible = tuple(np.flatnonzero(optional[:, node]).tolist())
            scoring.shortlists[node] = costly[0].shortlist(node, possible, scoring.for_child(node))
    return list(scoring.shortlists)


def _total(scorer: Scorer, graph: list[Scope]) -> float:
    return sum(scorer.neighbourhood(node, parents).score for node, parents in enumerate(graph))


def _warn_if_cut_short(scorer: Scorer) -> None:
    for node, limit in scorer.scoring.cut_short.items():
        name = scorer.data.names[node]
        warning = LeiblerWarning(
            Remedy(limit, wording=limit),
            f" cut short the search for the parents of {name!r}; raise it to try all",
        )
        warnings.warn(warning, stacklevel=7)
