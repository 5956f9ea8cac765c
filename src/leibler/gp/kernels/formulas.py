"""scikit-learn's elementary kernels and their derivatives (Rasmussen and Williams, 2006, 4.2).

Each formula returns the covariance K and, for each hyperparameter by name, a function that takes a
matrix W to the sum of W * dK / dlog(hyperparameter).
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaln, kve
from sklearn.gaussian_process import kernels as sk

from leibler.core.arrays import Floats
from leibler.gp.kernels.base import Kernel
from leibler.gp.kernels.distances import RowPairs, sum_of_products

ELEMENTARY_NU = (0.5, 1.5, 2.5, math.inf)
"""The smoothnesses at which the Matern kernel needs no Bessel function."""

_Formula = tuple[Any, dict[str, Callable[[Floats], Any]]]
_Radial = tuple[Floats, Callable[[], Floats]]
"""A function of the squared distance, and on demand -2 times its derivative in that."""


def _constant(kernel: Kernel, pairs: RowPairs, constant_value: float) -> _Formula:
    return constant_value, {"constant_value": lambda weights: constant_value * weights.sum()}


def _white(kernel: Kernel, pairs: RowPairs, noise_level: float) -> _Formula:
    matrix = noise_level * np.eye(len(pairs.rows)) if pairs.others is None else 0.0
    return matrix, {"noise_level": lambda weights: noise_level * weights.trace()}


def _dot_product(kernel: Kernel, pairs: RowPairs, sigma_0: float) -> _Formula:
    return pairs.products + sigma_0**2, {"sigma_0": lambda weights: 2 * sigma_0**2 * weights.sum()}


def _matern(kernel: Kernel, pairs: RowPairs, length_scale: Floats) -> _Formula:
    """With one length scale, or one for each feature. RBF is the limit of infinite `nu`."""
    nu = getattr(kernel, "nu", math.inf)
    rough = nu <= 1  # Such a kernel magnifies errors in small distances.
    if length_scale.ndim:
        distances = pairs.distances(length_scale, exact=rough)
        matrix, decay = _matern_function(nu, distances.squared)
        return matrix, {"length_scale": lambda weights: distances.by_feature(weights * decay())}
    squared = pairs.squared(float(length_scale), exact=rough)
    matrix, decay = _matern_function(nu, squared)
    return matrix, {"length_scale": lambda weights: sum_of_products(weights * decay(), squared)}


def _matern_function(nu: float, squared: Floats) -> _Radial:
    """Equations 4.9, 4.17 and 4.18, where they apply."""
    if nu == math.inf:
        matrix = _decayed(squared, 0.5)
        return matrix, lambda: matrix
    r = np.sqrt(2 * nu * squared)
    if nu not in ELEMENTARY_NU:
        return _bessel_matern(nu, r)
    tail = _decayed(r, 1.0)
    if nu == 0.5:
        return tail, lambda: np.divide(tail, r, out=np.zeros_like(tail), where=r > 0)
    if nu == 1.5:
        return (1 + r) * tail, lambda: 3 * tail
    return (1 + r * (1 + r / 3)) * tail, lambda: 5 / 3 * (1 + r) * tail


def _bessel_matern(nu: float, r: Floats) -> _Radial:
    """Equation 4.14, where r is the distance times sqrt(2 nu)."""
    apart = r > 1e-100 ** (1 / max(nu, 1))  # Nearer to 0, the Bessel function overflows.
    safe = np.where(apart, np.minimum(r, 1e6), 1.0)
    factor = np.exp((1 - nu) * math.log(2) - gammaln(nu) + nu * np.log(safe) - safe)
    matrix = np.where(apart, factor * kve(nu, safe), 1.0)
    return matrix, lambda: apart * 2 * nu * factor * kve(nu - 1, safe) / safe


def _decayed(values: Floats, rate: float) -> Floats:
    """exp(-rate * values), kept above the subnormal numbers, which slow the processor."""
    exponents = np.multiply(values, -rate)
    np.maximum(exponents, -300.0, out=exponents)
    return np.exp(exponents, out=exponents)


def _rational_quadratic(
    kernel: Kernel, pairs: RowPairs, alpha: float, length_scale: float
) -> _Formula:
    """Equation 4.19: (1 + excess)^-alpha."""
    excess = pairs.squared(length_scale) / (2 * alpha)
    logs = np.log1p(excess)
    matrix = _decayed(logs, alpha)

    def by_alpha(weights: Floats) -> float:
        return alpha * sum_of_products(weights * matrix, excess / (1 + excess) - logs)

    def by_length_scale(weights: Floats) -> float:
        return 2 * alpha * sum_of_products(weights * matrix, excess / (1 + excess))

    return matrix, {"alpha": by_alpha, "length_scale": by_length_scale}


def _periodic(kernel: Kernel, pairs: RowPairs, length_scale: float, periodicity: float) -> _Formula:
    """Equation 4.31: exp(-2 sin(phase)^2 / length_scale^2)."""
    phase = np.pi * np.sqrt(pairs.squared(periodicity, exact=True))
    squared_sine = (np.sin(phase) / length_scale) ** 2
    matrix = _decayed(squared_sine, 2.0)

    def by_length_scale(weights: Floats) -> float:
        return 4 * sum_of_products(weights * matrix, squared_sine)

    def by_periodicity(weights: Floats) -> float:
        return 2 / length_scale**2 * sum_of_products(weights * matrix, phase * np.sin(2 * phase))

    return matrix, {"length_scale": by_length_scale, "periodicity": by_periodicity}


FORMULAS: dict[type, Callable[..., _Formula]] = {
    sk.ConstantKernel: _constant,
    sk.WhiteKernel: _white,
    sk.DotProduct: _dot_product,
    sk.RBF: _matern,
    sk.Matern: _matern,
    sk.RationalQuadratic: _rational_quadratic,
    sk.ExpSineSquared: _periodic,
}
"""The elementary kernels. Each has a fast gradient, and can be saved."""
