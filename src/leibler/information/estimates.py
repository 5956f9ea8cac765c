"""Entropy and divergence by sampling, for networks too large for exact work."""

import math
from collections.abc import Callable

import numpy as np

from leibler.core.arguments import Seed, generator, whole_number
from leibler.core.arrays import Floats
from leibler.core.memory import Budget
from leibler.inference.sampling.forward import blocks, forward, log_densities, require_drawn_defined
from leibler.information.align import align
from leibler.information.measures import nats_per_unit
from leibler.network import Network
from leibler.network.evidence import Evidence
from leibler.network.network import require_network
from leibler.queries.results import Estimate


def estimate_entropy(
    p: Network, *, samples: int = 100_000, seed: Seed = None, base: float = math.e
) -> Estimate:
    """The entropy as the mean of -log P over samples, with its standard error."""
    require_network(p)
    return _average(p, lambda drawn: -log_densities(p, p.conditionals, drawn), samples, seed, base)


def estimate_kl(
    p: Network, q: Network, *, samples: int = 100_000, seed: Seed = None, base: float = math.e
) -> Estimate:
    """KL(P || Q) as the mean of log P - log Q over samples from P, with its standard error.

    It is `inf` if a sample is impossible in Q. A zero of Q that no sample meets goes unnoticed.
    """
    families = align(p, q, Budget())[0].conditionals

    def log_ratios(drawn: Evidence) -> Floats:
        theirs = log_densities(p, families, drawn)
        if theirs.min() > -np.inf:
            require_drawn_defined(p, families, drawn, "Q")
        return log_densities(p, p.conditionals, drawn) - theirs

    value, stderr = _average(p, log_ratios, samples, seed, base)
    return Estimate(max(value, 0.0), stderr)


def _average(
    p: Network, score: Callable[[Evidence], Floats], samples: int, seed: Seed, base: float
) -> Estimate:
    unit, rng, summaries = nats_per_unit(base), generator(seed), []
    for count in blocks(p, whole_number(samples, "samples", 2)):
        drawn = forward(p, range(len(p)), count, rng, Evidence())
        require_drawn_defined(p, p.conditionals, drawn)
        values = score(drawn)
        if values.max() == np.inf:
            return Estimate(math.inf, 0.0)
        summaries.append((count, values.mean(), values.var()))
    counts, means, variances = np.array(summaries).T
    mean = np.average(means, weights=counts)
    variance = np.average(variances + (means - mean) ** 2, weights=counts)
    return Estimate(float(mean) / unit, math.sqrt(variance / (samples - 1)) / unit)
