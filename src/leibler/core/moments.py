"""Gaussian moments: the one record of a weight, a mean and a covariance, and least squares from it.

A covariance is held as a square root: a row of loadings on independent standard normal noise for
each variable. Then a small difference between large variables keeps its digits.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from leibler.core.arrays import Bools, Floats

_ROUNDING = 1e-15
"""A spread below this share of a variable's mean is rounding."""


class Regression(NamedTuple):
    """A linear regression for each configuration, which the leading axes stand for."""

    coefficients: Floats
    """(..., 1 + regressors): the intercept, then the weights."""
    sd: Floats
    """(...): of the residual."""


class Moments(NamedTuple):
    """The moments of some continuous variables in each configuration of some discrete ones."""

    weight: Floats
    """(...): each configuration's probability, or its number of rows."""
    mean: Floats
    """(..., variables)."""
    root: Floats
    """(..., variables, sources of noise): the covariance is `root @ root.mT`."""

    @property
    def covariance(self) -> Floats:
        """(..., variables, variables)."""
        return self.root @ self.root.mT

    @property
    def sd(self) -> Floats:
        """(..., variables)."""
        return norms(self.root)

    def at(self, configurations: Any) -> "Moments":
        """Some of the configurations, by a NumPy index into the leading axes."""
        return Moments(
            self.weight[configurations], self.mean[configurations], self.root[configurations]
        )

    def of(self, variables: Sequence[int] | slice) -> "Moments":
        """Some of the variables, by position."""
        return Moments(self.weight, self.mean[..., variables], self.root[..., variables, :])

    def reshaped(self, *shape: int) -> "Moments":
        """The same configurations on other leading axes."""
        weight = self.weight.reshape(shape)
        mean = self.mean.reshape(*weight.shape, self.mean.shape[-1])
        return Moments(weight, mean, self.root.reshape(*weight.shape, *self.root.shape[-2:]))

    def pooled(self) -> "Moments":
        """The moments of the mixture over the last leading axis, by the law of total variance.

        The root gains sources of noise, which `compact` takes off again.
        """
        weight = self.weight.sum(-1)
        shares = self.weight / np.where(weight > 0, weight, 1.0)[..., None]
        mean = (shares[..., None] * self.mean).sum(-2)
        between = self.mean - mean[..., None, :]
        loadings = np.concatenate([between[..., None], self.root], axis=-1)
        loadings *= np.sqrt(shares)[..., None, None]
        by_variable = loadings.swapaxes(-3, -2)
        sources = math.prod(by_variable.shape[-2:])
        return Moments(weight, mean, by_variable.reshape(*mean.shape, sources))

    def compact(self) -> "Moments":
        """The same moments, with a square and lower triangular root."""
        return Moments(self.weight, self.mean, triangular(self.root))

    def merged(self, other: "Moments") -> "Moments":
        """The moments of two sets of rows together. Both must be compact."""
        both = Moments(
            weight=np.stack([self.weight, other.weight], axis=-1),
            mean=np.stack([self.mean, other.mean], axis=-2),
            root=np.stack([self.root, other.root], axis=-3),
        )
        return both.pooled().compact()

    def regression(self, noise: float = 1e-12) -> Regression:
        """Least squares of the last variable on the others.

        The variables are scaled first, so their units do not matter. Collinear ones share their
        weight, and whatever is below `noise` of a variable's own sd counts as exactly 0.
        """
        sd = self.sd
        rounding = _ROUNDING * np.abs(self.mean)
        regressors = self.root[..., :-1, :]
        response = self.root[..., -1:, :]
        # A constant regressor is scaled to nothing, so that it gets no weight.
        scale = np.where(sd > rounding, sd, np.inf)[..., :-1, None]
        weights = response @ np.linalg.pinv(regressors / scale, rcond=noise) / scale.mT
        residual = norms(response - weights @ regressors)[..., 0]
        weights = weights[..., 0, :]
        intercept = self.mean[..., -1] - (weights * self.mean[..., :-1]).sum(-1)
        exact = residual <= np.maximum(0.01 * noise * sd[..., -1], rounding[..., -1])
        return Regression(
            coefficients=np.concatenate([intercept[..., None], weights], axis=-1),
            sd=np.where(exact, 0.0, residual),
        )


def triangular(loadings: Floats) -> Floats:
    """A square, lower triangular root with the same covariance as these rows of loadings."""
    variables, sources = loadings.shape[-2:]
    if sources < variables:
        padding = np.zeros((*loadings.shape[:-1], variables - sources))
        loadings = np.concatenate([loadings, padding], axis=-1)
    # LAPACK's raw form has the root below its diagonal, and spares NumPy a new mask at each call.
    packed, _ = np.linalg.qr(loadings.mT, mode="raw")
    return np.where(_lower_triangle(variables), packed[..., :variables], 0.0)


@lru_cache(maxsize=16)
def _lower_triangle(size: int) -> Bools:
    return np.tri(size, dtype=bool)


def norms(loadings: Floats) -> Floats:
    """The sd of each row of loadings, without overflow."""
    return np.asarray(np.hypot.reduce(loadings, axis=-1, initial=0.0))
