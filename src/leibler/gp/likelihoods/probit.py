"""The probit likelihood, in closed form (Rasmussen and Williams, 2006, section 3.6)."""

import math
from typing import ClassVar

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr, ndtri

from leibler.core.arrays import Floats
from leibler.gp.likelihoods.base import Likelihood, TiltedMoments

_HERMITE_NODES = 32
"""For the expected entropy of a label."""
_CERTAIN = 30
"""A latent value that leaves no entropy, and whose square can still be exponentiated."""


class Probit(Likelihood):
    """A label is the sign of its latent value plus standard normal noise."""

    largest_precision: ClassVar[float] = 10.0
    """A site's precision is below 1 once EP has converged."""

    def log_density(self, y: Floats, latent: Floats) -> Floats:
        return np.asarray(log_ndtr(y * latent))

    def log_normaliser(self, y: Floats, mean: Floats, variance: Floats) -> Floats:
        return np.asarray(log_ndtr(y * mean / np.sqrt(1 + variance)))

    def tilted_moments(self, y: Floats, mean: Floats, variance: Floats) -> TiltedMoments:
        """Equations 3.58 and 3.59, arranged so that nothing cancels in the tails."""
        sd = np.sqrt(1 + variance)
        z = y * mean / sd
        inverse_mills = math.sqrt(2 / math.pi) / erfcx(z * -math.sqrt(0.5))
        # The share of a standard normal's variance that is lost by truncating it at -z.
        shrinkage = np.minimum(inverse_mills * (z + inverse_mills), 1.0)
        precision = shrinkage / (1 + variance * (1 - shrinkage))
        return TiltedMoments(y * inverse_mills / sd, precision)

    def probabilities(self, mean: Floats, variance: Floats) -> Floats:
        z = mean / np.sqrt(1 + variance)
        return np.stack([ndtr(-z), ndtr(z)], axis=-1)

    def information(self, mean: Floats, variance: Floats) -> Floats:
        """The label's entropy less its expected entropy given f (Houlsby and others, 2011).

        The entropy given f is close to exp(-f^2 / 2). Moving this factor into the normal keeps
        Gauss-Hermite quadrature accurate at any variance.
        """
        z = mean / np.sqrt(1 + variance)
        nodes, weights = np.polynomial.hermite_e.hermegauss(_HERMITE_NODES)
        total = np.zeros_like(mean)
        for node, weight in zip(nodes, weights, strict=True):
            latent = (mean + node * np.sqrt(variance * (1 + variance))) / (1 + variance)
            latent = np.clip(latent, -_CERTAIN, _CERTAIN)
            total += weight * _entropy(latent) * np.exp((latent**2 - z**2) / 2)
        expected = total / np.sqrt(2 * math.pi * (1 + variance))
        return np.maximum(_entropy(z) - expected, 0.0)

    def prior_mean(self, rate: float, variance: float) -> float:
        return float(ndtri(rate) * np.sqrt(1 + variance))

    def through_prior_mean(self, derivative: float, mean: float, variance: float) -> float:
        return derivative * mean / (2 + 2 * variance)

    def noise_variance(self) -> float:
        return 1.0


def _entropy(z: Floats) -> Floats:
    """Of a label whose probability has the probit z."""
    return np.asarray(-ndtr(z) * log_ndtr(z) - ndtr(-z) * log_ndtr(-z))
