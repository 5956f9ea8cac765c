"""The model used when no kernel is given, on standardised features.

Each feature has its own length scale, under a heavy-tailed prior around their common value. Most therefore
stay together, as in a model with one length scale, while the few that the data singles out can leave.
"""

import math

import numpy as np
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from leibler.core.arrays import Floats
from leibler.gp.encoding import Encoding
from leibler.gp.kernels.gradients import BaseRateKernel, Kernel

# Chosen by held-out log loss over the data sets of benchmarks/gp_data.py. The prior is Student's t.
_SPREAD, _TAILS = 0.5, 3.0
_VARIANCE, _VARIANCE_SD, _SCALE_SD = 4.0, 3.0, 2.0
_SCALE_BOUNDS = (1e-3, 1e4)
_IGNORED = 1e100
"""The length scale of a feature that was constant in training."""


def default_kernel(rows: Floats) -> Kernel:
    typical = math.sqrt(rows.var(0).sum()) or 1.0
    scales = np.full(rows.shape[1], typical)
    return BaseRateKernel(
        ConstantKernel(_VARIANCE, (1e-3, 1e5)), Matern(scales, _SCALE_BOUNDS, nu=2.5)
    )


def in_own_units(kernel: Kernel, encoding: Encoding) -> Kernel:
    """The kernel that gives, on the features as they are, what this one gives on encoded ones."""
    stretches = encoding.stretches()
    if (stretches == 1).all():
        return kernel
    kept = np.flatnonzero(stretches)
    units = np.full(len(stretches), _IGNORED)
    units[kept] = 1 / stretches[kept]
    scales = units.copy()
    scales[kept] *= np.atleast_1d(kernel.k2.length_scale)[: len(kept)]
    return BaseRateKernel(
        kernel.k1, Matern(scales, np.outer(units, _SCALE_BOUNDS), nu=kernel.k2.nu)
    )


def standardised_theta(kernel: Kernel, encoding: Encoding, usual: Floats) -> Floats:
    """The log hyperparameters, for encoded features, of a default kernel in the features' units.

    A feature that the kernel ignores gets its value in `usual`.
    """
    stretches = encoding.stretches()
    kept = np.flatnonzero(stretches)
    scales = np.atleast_1d(kernel.k2.length_scale)[kept]
    known = np.flatnonzero(scales != _IGNORED)
    theta = usual.copy()
    theta[0] = kernel.theta[0]
    theta[1 + known] = np.log(scales * stretches[kept])[known]
    return theta


def log_prior(theta: Floats, origin: Floats) -> tuple[float, Floats]:
    """The log prior of the default kernel's hyperparameters, up to a constant, and its gradient.

    `origin` holds their starting values, around which the variance and the common scale have wide normal priors.
    """
    scales, centre = theta[1:], float(np.median(theta[1:]))
    for _ in range(100):  # The most probable common value, by reweighted means.
        pulls = (_TAILS + 1) / (_TAILS * _SPREAD**2 + (scales - centre) ** 2)
        last, centre = (
            centre,
            float((pulls @ scales + origin[1] / _SCALE_SD**2) / (pulls.sum() + 1 / _SCALE_SD**2)),
        )
        if abs(centre - last) < 1e-9:
            break
    excess = (theta[0] - origin[0]) / _VARIANCE_SD
    apart = (_TAILS + 1) * np.log1p((scales - centre) ** 2 / (_TAILS * _SPREAD**2)).sum()
    value = -0.5 * (excess**2 + ((centre - origin[1]) / _SCALE_SD) ** 2 + apart)
    return float(value), np.append(-excess / _VARIANCE_SD, pulls * (centre - scales))
