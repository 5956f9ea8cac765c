"""Checks on a kernel that the user gave, or that a file holds."""

import warnings

import numpy as np
from sklearn.gaussian_process import kernels as sk

from leibler.core.arrays import Floats
from leibler.core.errors import InputError, LeiblerWarning, shorten
from leibler.gp.kernels.gradients import JOINS, LEAVES, Kernel, covariance


def require_kernel(kernel: Kernel, tuned: bool = False) -> None:
    """Refuse what is not one covariance function with usable values, and if `tuned` bounds."""
    if not isinstance(kernel, sk.Kernel):
        raise InputError(
            f"kernel must be one of sklearn.gaussian_process.kernels, such as RBF(1.0), not {shorten(repr(kernel))}"
        )
    if isinstance(kernel, sk.CompoundKernel):
        raise InputError(
            "a CompoundKernel is a list of kernels; pass one of its .kernels, which all classes share"
        )
    if type(kernel) in JOINS:
        require_kernel(kernel.k1, tuned)
        require_kernel(kernel.k2, tuned)
    elif type(kernel) is sk.Exponentiation:
        require_kernel(kernel.kernel, tuned)
        _require_positive(kernel, "exponent", or_zero=True)
    elif type(kernel) in LEAVES:
        for name in kernel.get_params():
            if not name.endswith("_bounds"):
                _require_positive(
                    kernel, name, or_zero=name in ("constant_value", "noise_level", "sigma_0")
                )
            elif tuned:
                _require_bounds(kernel, name)


def _require_positive(kernel: Kernel, name: str, or_zero: bool) -> None:
    values = np.asarray(getattr(kernel, name))
    by_feature = name == "length_scale" and type(kernel) in (sk.RBF, sk.Matern)
    numbers = values.dtype.kind in "iuf" and (
        values.size == 1 or (by_feature and values.squeeze().ndim == 1)
    )
    if not (numbers and values.size and np.all(values >= 0 if or_zero else values > 0)):
        raise InputError(
            f"{type(kernel).__name__} has the {name} {shorten(repr(values.tolist()))}; "
            f"expected a number {'of 0 or more' if or_zero else 'above 0'}"
        )


def _require_bounds(kernel: Kernel, name: str) -> None:
    bounds = np.atleast_2d(getattr(kernel, name))
    if bounds.tolist() == [["fixed"]]:
        return
    elements = np.size(getattr(kernel, name.removesuffix("_bounds")))
    pairs = bounds.dtype.kind in "iuf" and bounds.shape in ((1, 2), (elements, 2))
    if not (pairs and bounds.min() >= 0 and np.all(bounds[:, 0] <= bounds[:, 1])):
        raise InputError(
            f"{type(kernel).__name__} has the {name} {shorten(repr(getattr(kernel, name)))}; "
            "expected 'fixed', or (low, high) with 0 <= low <= high"
        )


def warn_if_unrelated(kernel: Kernel, rows: Floats) -> None:
    """Warn if the kernel sees most rows as unrelated to every other, since it then learns nothing."""
    chosen = rows[:: max(len(rows) // 24, 1)]
    matrix = covariance(kernel, chosen, rows)
    shared, own = matrix.min(), matrix.max(1)
    for related, row in zip(matrix, chosen, strict=True):
        likest = np.flatnonzero(related >= related.max() - 1e-6 * abs(related.max() - shared))
        related[likest[(rows[likest] == row).all(1)]] = shared  # The row itself, and its copies.
    if len(rows) > 2 and (matrix.max(1) - shared < 1e-6 * (own - shared)).mean() > 0.9:
        warnings.warn(
            "the kernel sees every row as unrelated to the others: the scale of the features is far above its "
            "length scale. Standardise the features, raise the length scale, or use the default kernel",
            LeiblerWarning,
            stacklevel=3,
        )
