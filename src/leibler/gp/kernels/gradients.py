"""scikit-learn's kernels, with gradients that need no array of n x n x p.

A kernel is compiled once into a function of its log hyperparameters. That returns the covariance, and a
pullback: given W, the sum of W * dK/dtheta for every hyperparameter. Dispatch is on the exact class, since
a subclass may compute something else; any other kernel supplies its own gradient.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln, kve
from sklearn.gaussian_process import kernels as sk

from leibler.core.arrays import Floats
from leibler.core.errors import InputError
from leibler.gp.kernels.distances import Distances, total
from leibler.gp.solvers.blas import inner_products

Kernel = Any
Pullback = Callable[[Floats], list[float]]
Value = tuple[Any, Pullback]
"""A covariance, which is a number where it is constant, and its pullback."""


class BaseRateKernel(sk.Product):  # type: ignore[misc]
    """A variance times a stationary kernel, whose GP has the prior mean that gives the base rate.

    The default model's `kernel_` is of this class, so that passing it on gives the same model.
    """


JOINS = (sk.Sum, sk.Product, BaseRateKernel)


class Compiled(NamedTuple):
    size: int
    evaluate: Callable[[Floats | None], Value]
    """From log hyperparameters, or from `None` for the kernel's own."""


def compile_kernel(kernel: Kernel, rows: Floats, others: Floats | None = None) -> Compiled:
    """The covariance among `rows`, or between them and `others`; that has no white noise and no pullback."""
    if type(kernel) in JOINS:
        left, right = (
            compile_kernel(kernel.k1, rows, others),
            compile_kernel(kernel.k2, rows, others),
        )
        join = _add if type(kernel) is sk.Sum else _multiply

        def joined(theta: Floats | None) -> Value:
            parts = (None, None) if theta is None else (theta[: left.size], theta[left.size :])
            return join(left.evaluate(parts[0]), right.evaluate(parts[1]))

        return Compiled(left.size + right.size, joined)
    if type(kernel) is sk.Exponentiation:
        base = compile_kernel(kernel.kernel, rows, others)
        return Compiled(base.size, lambda theta: _power(base.evaluate(theta), kernel.exponent))
    if type(kernel) in LEAVES:
        return _leaf(kernel, rows, others)
    return Compiled(kernel.n_dims, lambda theta: _custom(kernel, theta, rows, others))


def surely_valid(kernel: Kernel, features: int) -> bool:
    """Whether the kernel is known to give a covariance on any rows."""
    if type(kernel) in JOINS:
        return surely_valid(kernel.k1, features) and surely_valid(kernel.k2, features)
    return type(kernel) in LEAVES and (type(kernel) is not sk.ExpSineSquared or features == 1)


def as_matrix(value: Any, rows: int, columns: int) -> Floats:
    """A compiled kernel's value in full."""
    return (
        np.full((rows, columns), value)
        if np.ndim(value) == 0
        else np.ascontiguousarray(value, np.float64)
    )


def covariance(kernel: Kernel, rows: Floats, others: Floats | None = None) -> Floats:
    """What `kernel(rows, others)` gives, faster."""
    value = compile_kernel(kernel, rows, others).evaluate(None)[0]
    return as_matrix(value, len(rows), len(rows if others is None else others))


def _add(left: Value, right: Value) -> Value:
    pull_left, pull_right = left[1], right[1]
    return left[0] + right[0], lambda weights: pull_left(weights) + pull_right(weights)


def _multiply(left: Value, right: Value) -> Value:
    def through(pullback: Pullback, factor: Any, weights: Floats) -> list[float]:
        return (
            pullback(weights * factor)
            if np.ndim(factor)
            else [factor * g for g in pullback(weights)]
        )

    return left[0] * right[
        0
    ], lambda w: through(left[1], right[0], w) + through(right[1], left[0], w)


def _power(base: Value, exponent: float) -> Value:
    def pullback(weights: Floats) -> list[float]:
        # Where the base is 0 it stays 0 as its hyperparameters change, so the slope there does not count.
        slope = np.where(base[0] != 0, base[0], 1.0) ** (exponent - 1)
        return base[1](weights * (exponent * slope))

    with np.errstate(
        invalid="ignore", divide="ignore"
    ):  # The caller refuses a value that is not finite.
        return np.power(base[0], float(exponent)), pullback


def _custom(kernel: Kernel, theta: Floats | None, rows: Floats, others: Floats | None) -> Value:
    if theta is not None and theta.size:
        kernel = kernel.clone_with_theta(theta)

    def pullback(weights: Floats) -> list[float]:
        if not kernel.n_dims:
            return []
        return list(np.einsum("ij,ijk->k", weights, kernel(rows, eval_gradient=True)[1]))

    return kernel(rows, others), pullback


class _Pairs:
    """The rows that a leaf is evaluated on. What does not depend on its hyperparameters is kept."""

    def __init__(self, rows: Floats, others: Floats | None) -> None:
        self.rows, self.others = rows, others
        self._in_units: dict[bool, Floats] = {}

    @cached_property
    def products(self) -> Floats:
        return inner_products(self.rows, self.rows if self.others is None else self.others)

    @cached_property
    def _unit(self) -> float:
        return float(np.abs(self.rows - self.rows.mean(0)).max()) or 1.0

    def squared(self, scale: float, exact: bool = False) -> Floats:
        """The squared distances in units of one length scale."""
        if self.others is not None:
            return self.distances(scale, exact).squared
        stretch = self._unit / scale
        exact = bool(exact or stretch > 300)
        if exact not in self._in_units:
            self._in_units = {exact: Distances(self.rows, None, self._unit, exact).squared}
        return self._in_units[exact] * stretch**2

    def distances(self, scales: Floats | float, exact: bool = False) -> Distances:
        if np.size(scales) not in (1, self.rows.shape[1]):
            raise InputError(
                f"the kernel has {np.size(scales)} length scales and the data has {self.rows.shape[1]} "
                "features; give one length scale, or one for each feature"
            )
        return Distances(self.rows, self.others, scales, exact)


_Slopes = dict[str, Callable[[Floats], Any]]


def _leaf(kernel: Kernel, rows: Floats, others: Floats | None) -> Compiled:
    specifications = kernel.hyperparameters
    own = {
        each.name: np.asarray(getattr(kernel, each.name), np.float64).squeeze()
        for each in specifications
    }
    free = [each for each in specifications if not each.fixed]
    ends = np.cumsum([each.n_elements for each in free], dtype=int)
    pairs, formula = _Pairs(rows, others), LEAVES[type(kernel)]

    def evaluate(theta: Floats | None) -> Value:
        values = dict(own)
        if theta is not None:
            for each, end in zip(free, ends, strict=True):
                values[each.name] = np.exp(theta[end - each.n_elements : end]).squeeze()
        matrix, slopes = formula(kernel, pairs, **values)
        return matrix, lambda weights: [
            g for each in free for g in np.ravel(slopes[each.name](weights))
        ]

    return Compiled(int(ends[-1]) if free else 0, evaluate)


def _constant(kernel: Kernel, pairs: _Pairs, constant_value: float) -> tuple[Any, _Slopes]:
    return constant_value, {"constant_value": lambda weights: constant_value * weights.sum()}


def _white(kernel: Kernel, pairs: _Pairs, noise_level: float) -> tuple[Any, _Slopes]:
    matrix = noise_level * np.eye(len(pairs.rows)) if pairs.others is None else 0.0
    return matrix, {"noise_level": lambda weights: noise_level * weights.trace()}


def _dot_product(kernel: Kernel, pairs: _Pairs, sigma_0: float) -> tuple[Any, _Slopes]:
    return pairs.products + sigma_0**2, {"sigma_0": lambda weights: 2 * sigma_0**2 * weights.sum()}


def _matern(kernel: Kernel, pairs: _Pairs, length_scale: Floats) -> tuple[Any, _Slopes]:
    nu = getattr(kernel, "nu", math.inf)
    rough = nu <= 1  # Such a kernel magnifies errors in small distances.
    if length_scale.ndim:
        distances = pairs.distances(length_scale, rough)
        matrix, decay = _radial(nu, distances.squared)
        return matrix, {"length_scale": lambda weights: distances.by_feature(weights * decay())}
    squared = pairs.squared(float(length_scale), rough)
    matrix, decay = _radial(nu, squared)
    return matrix, {"length_scale": lambda weights: total(weights * decay(), squared)}


def _radial(nu: float, squared: Floats) -> tuple[Floats, Callable[[], Floats]]:
    """The Matern function of squared distance s (Rasmussen and Williams, 4.14), and -2 times its slope in s."""
    if nu == math.inf:
        matrix = _decayed(squared, 0.5)
        return matrix, lambda: matrix
    reach = np.sqrt(2 * nu * squared)
    if nu not in (0.5, 1.5, 2.5):
        apart = reach > 1e-100 ** (1 / max(nu, 1))
        safe = np.where(apart, np.minimum(reach, 1e6), 1.0)
        front = np.exp((1 - nu) * math.log(2) - gammaln(nu) + nu * np.log(safe) - safe)
        return np.where(
            apart, front * kve(nu, safe), 1.0
        ), lambda: apart * 2 * nu * front * kve(nu - 1, safe) / safe
    tail = _decayed(reach, 1.0)
    if nu == 0.5:
        return tail, lambda: np.divide(tail, reach, out=np.zeros_like(tail), where=reach > 0)
    if nu == 1.5:
        return (1 + reach) * tail, lambda: 3 * tail
    return (1 + reach * (1 + reach / 3)) * tail, lambda: 5 / 3 * (1 + reach) * tail


def _decayed(values: Floats, rate: float) -> Floats:
    """exp(-rate * values), kept above the subnormal numbers, which slow the processor."""
    exponents = np.multiply(values, -rate)
    return np.exp(np.maximum(exponents, -300.0, out=exponents), out=exponents)


def _rational_quadratic(
    kernel: Kernel, pairs: _Pairs, alpha: float, length_scale: float
) -> tuple[Any, _Slopes]:
    excess = pairs.squared(length_scale) / (2 * alpha)
    logs = np.log1p(excess)
    matrix = _decayed(logs, alpha)
    return matrix, {
        "alpha": lambda weights: alpha * total(weights * matrix, excess / (1 + excess) - logs),
        "length_scale": lambda weights: 2 * alpha * total(weights * matrix, excess / (1 + excess)),
    }


def _periodic(
    kernel: Kernel, pairs: _Pairs, length_scale: float, periodicity: float
) -> tuple[Any, _Slopes]:
    phase = np.pi * np.sqrt(pairs.squared(periodicity, exact=True))
    gap = (np.sin(phase) / length_scale) ** 2
    matrix = _decayed(gap, 2.0)
    return matrix, {
        "length_scale": lambda weights: 4 * total(weights * matrix, gap),
        "periodicity": lambda weights: (
            2 / length_scale**2 * total(weights * matrix, phase * np.sin(2 * phase))
        ),
    }


LEAVES: dict[type, Callable[..., tuple[Any, _Slopes]]] = {
    sk.ConstantKernel: _constant,
    sk.WhiteKernel: _white,
    sk.DotProduct: _dot_product,
    sk.RBF: _matern,
    sk.Matern: _matern,
    sk.RationalQuadratic: _rational_quadratic,
    sk.ExpSineSquared: _periodic,
}
