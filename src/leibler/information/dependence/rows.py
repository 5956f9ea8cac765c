"""Weighted rows from a posterior, for histograms."""

from contextlib import suppress

import numpy as np

from leibler.core.arrays import Floats, Scope
from leibler.core.errors import (
    ImpossibleEvidenceError,
    TooLargeError,
)
from leibler.core.memory import Budget
from leibler.graph.walks import reachable
from leibler.inference.sampling.forward import (
    blocks,
    forward,
    likelihood_weights,
    require_drawn_defined,
    row_bytes,
)
from leibler.inference.sampling.posterior import posterior_draws
from leibler.network import Evidence, Network

_MOST_ROWS = 2**21
_HELD_BYTES = 2**28


def weighted_rows(
    net: Network,
    coded: Evidence,
    nodes: Scope,
    effective_rows: int,
    rng: np.random.Generator,
    budget: Budget,
) -> tuple[Evidence, Floats]:
    """Rows given the evidence, with weights, until they are worth so many."""
    held = int(min(_HELD_BYTES, budget.limit / 2)) // row_bytes(net)
    parts = []
    logs = np.empty(0)
    for count in blocks(net, max(min(_MOST_ROWS, held), 1000)):
        drawn, log_weights = _draw(net, coded, nodes, count, rng, budget)
        kept = np.flatnonzero(log_weights > -np.inf)
        parts.append(drawn.select(kept))
        logs = np.append(logs, log_weights[kept])
        weights = np.exp(logs - logs.max(initial=-np.inf)).clip(1e-100)
        if len(logs) and weights.sum() ** 2 >= effective_rows * (weights @ weights):
            break
    if not len(logs):
        raise ImpossibleEvidenceError(
            "no sample agrees with the evidence, so it is impossible or very rare"
        )
    columns = {n: np.concatenate([part.known[n] for part in parts]) for n in nodes}
    return Evidence(len(logs), columns), weights


def _draw(
    net: Network,
    coded: Evidence,
    nodes: Scope,
    count: int,
    rng: np.random.Generator,
    budget: Budget,
) -> tuple[Evidence, Floats]:
    """Rows with their log weights, by likelihood weighting if no better proposal fits."""
    if coded.known or coded.soft:
        with suppress(TooLargeError):
            return posterior_draws(net, coded, nodes, count, rng, budget)
    needed = reachable(net.dag.parent_indices, [*nodes, *coded.known, *coded.soft])
    drawn = forward(net, needed, count, rng, coded)
    log_weights, _ = likelihood_weights(net, coded, drawn)
    possible = drawn.select(np.flatnonzero(log_weights > -np.inf))
    require_drawn_defined(net, [net.conditionals[node] for node in needed], possible)
    return drawn, log_weights
