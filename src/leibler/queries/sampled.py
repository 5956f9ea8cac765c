"""Samples, and posteriors estimated from them."""

import math
import warnings
from typing import TYPE_CHECKING

import numpy as np

from leibler.core.arguments import Names, Seed, generator, whole_number
from leibler.core.arrays import Floats
from leibler.core.errors import ImpossibleEvidenceError, LeiblerWarning
from leibler.core.memory import Budget
from leibler.graph.walks import reachable
from leibler.inference.sampling.forward import (
    blocks,
    forward,
    likelihood_weights,
    require_drawn_defined,
    row_bytes,
)
from leibler.network import Labelled, Network
from leibler.network.evidence import Evidence
from leibler.network.network import require_network
from leibler.queries.labels import Observed, encode_evidence, target_indices
from leibler.queries.results import MeanAndSd, Posterior, Probabilities

if TYPE_CHECKING:
    import pandas as pd


def sample(
    net: Network, n: int, *, seed: Seed = None, memory_limit: float | None = None
) -> "pd.DataFrame":
    """Independent rows from a network. Discrete columns are categoricals that have every state.

    Args:
        net: The network.
        n: The number of rows.
        seed: A seed or a NumPy generator.
        memory_limit: Bytes; by default half of what is available.
    """
    from leibler.data import typed_frame

    require_network(net)
    count = whole_number(n, "n", 0)
    Budget(memory_limit).require(
        count * row_bytes(net), f"a sample of {count:,} rows", "draw it in parts"
    )
    drawn = forward(net, range(len(net)), count, generator(seed), Evidence())
    require_drawn_defined(net, net.conditionals, drawn)
    return typed_frame({name: drawn.known[node] for node, name in enumerate(net.nodes)}, net.states)


def estimate_marginals(
    net: Network,
    evidence: Observed = None,
    targets: Names | None = None,
    *,
    samples: int = 100_000,
    seed: Seed = None,
) -> Posterior:
    """Estimate what `marginals` gives, by likelihood weighting.

    Each result has a `.stderr`, and the whole has `.effective_sample_size`. Below 100, that brings a warning,
    as the standard errors are then unreliable too.
    """
    coded, rng = encode_evidence(net, evidence), generator(seed)
    nodes, samples = target_indices(net, targets), whole_number(samples, "samples", 2)
    needed = reachable(net.dag.parent_indices, [*nodes, *coded.known, *coded.soft])
    tally = _Tally(net, nodes)
    most_matches = 0
    for count in blocks(net, samples):
        drawn = forward(net, needed, count, rng, coded)
        logs, matches = likelihood_weights(net, coded, drawn)
        possible = logs > -np.inf
        if (most := int(matches.max(where=possible, initial=0))) > most_matches:
            most_matches = most
            tally = _Tally(net, nodes)  # A point mass outweighs all the samples so far.
        if len(kept := np.flatnonzero(possible & (matches == most_matches))):
            drawn = drawn if len(kept) == count else drawn.select(kept)
            require_drawn_defined(net, [net.conditionals[node] for node in needed], drawn)
            tally.add(drawn, logs[kept])
    if tally.peak == -math.inf:
        raise ImpossibleEvidenceError(
            f"none of {samples:,} samples agrees with the evidence, so it is impossible or very rare; "
            "use marginals, or more samples"
        )
    posterior = tally.posterior(samples)
    if (size := posterior.effective_sample_size or 0) < min(100, samples / 2):
        message = f"the effective sample size is only {size:.0f}, so these estimates are unreliable; use more samples"
        warnings.warn(message, LeiblerWarning, stacklevel=2)
    return posterior


class _Tally:
    """Sums weighted by w and by w^2, over blocks of samples. Weights are kept relative to the largest so far."""

    def __init__(self, net: Network, nodes: tuple[int, ...]) -> None:
        self._net, self.peak = net, -math.inf
        self._totals = np.zeros((2, 1))
        self._sums = {node: np.zeros((2, net.sizes[node] or 2)) for node in nodes}
        self._centres: dict[int, float] = {}

    def add(self, drawn: Evidence, logs: Floats) -> None:
        peak = max(self.peak, logs.max())
        for sums in (self._totals, *self._sums.values()):
            sums *= np.exp([[self.peak - peak], [2 * (self.peak - peak)]])
        self.peak = peak
        weights = np.exp(logs - peak)
        both = np.array([weights, weights**2])
        self._totals += both.sum(1, keepdims=True)
        for node, sums in self._sums.items():
            values = drawn.known[node]
            if size := self._net.sizes[node]:
                sums += [np.bincount(values, each, size) for each in both]
            else:
                centred = values - self._centres.setdefault(node, values[logs.argmax()])
                sums += both @ np.array([centred, centred**2]).T

    def posterior(self, samples: int) -> Posterior:
        """Ratio estimates, with standard errors by the delta method."""
        total, squares = self._totals[:, 0].tolist()
        posterior = Posterior()
        posterior.log_evidence = float(self.peak) + math.log(total / samples)
        posterior.log_evidence_stderr = math.sqrt(max(squares / total**2 - 1 / samples, 0))
        posterior.effective_sample_size = total**2 / squares
        for node, (first, second) in self._sums.items():
            member, means = self._net.members[node], first / total
            if isinstance(member, Labelled):
                errors = (
                    np.sqrt(np.maximum(second * (1 - 2 * means) + squares * means**2, 0)) / total
                )
                posterior[member.name] = Probabilities(
                    member.states, means.tolist(), errors.tolist()
                )
            else:
                shift, square = means.tolist()
                error = (
                    math.sqrt(max(second[1] - 2 * shift * second[0] + squares * shift**2, 0))
                    / total
                )
                sd = math.sqrt(max(square - shift**2, 0))
                posterior[member.name] = MeanAndSd(float(self._centres[node]) + shift, sd, error)
        return posterior
