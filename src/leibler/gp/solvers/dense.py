"""The EP posterior over all rows, from one inverse: R = (K + diag(1 / tau))^-1."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_blas_funcs, get_lapack_funcs
from scipy.linalg.blas import dsyr

from leibler.core.arrays import Floats
from leibler.core.errors import InputError
from leibler.gp.solvers.sites import Cavities, Labels, Outcome, Sites, converge

_ROUNDING = 1e-12


class InvalidKernelError(InputError):
    """The kernel gives no covariance on these rows, or none that floating point can hold."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"the kernel is not a valid covariance on these features: {reason}. ExpSineSquared is valid for "
            "one feature only, and a power should be a whole number; otherwise, check the features' scale"
        )


def cholesky(covariance: Floats, tau: Floats, dtype: Any = np.float64) -> NDArray[Any]:
    """The lower factor of K + diag(1 / tau)."""
    matrix = covariance.T.astype(dtype, order="F")
    matrix.T.flat[:: len(tau) + 1] += 1 / tau
    factor, failed = get_lapack_funcs("potrf", dtype=dtype)(matrix, lower=True, overwrite_a=True)
    if failed:
        raise InvalidKernelError("its matrix is not positive semi-definite")
    return factor  # type: ignore[no-any-return]


def _nonnegative(variance: Floats, covariance: Floats) -> Floats:
    """Variances without the rounding that can take one of 0 just below it."""
    if not variance.min() >= -_ROUNDING * covariance.diagonal().max():
        raise InvalidKernelError("it gives a negative variance")
    return np.maximum(variance, 0.0)


class DensePosterior:
    """Cavities by the leave-one-out identities (Rasmussen and Williams, 5.12), arranged not to cancel."""

    def __init__(self, covariance: Floats, sites: Sites, dtype: Any) -> None:
        tau = sites.tau
        self.sites = sites
        self.rounding = 0.0 if dtype is np.float64 else 1e-6
        factor = cholesky(covariance, tau, dtype)
        self.log_determinant = float(np.log(factor.diagonal() ** 2 * tau).sum())
        potrs, potri = get_lapack_funcs(("potrs", "potri"), dtype=dtype)
        self._symv = get_blas_funcs("symv", dtype=dtype)
        alpha = potrs(factor, sites.nu / tau, lower=True)[0].astype(np.float64)
        self._inverse = inverse = potri(factor, lower=True, overwrite_c=True)[0]
        self._diagonal = inverse.diagonal().astype(np.float64)
        # Row i of R * K sums to 1 - R[i, i] / tau[i], without the subtraction that ruins a weak site.
        self._scratch = np.multiply(inverse, covariance.T, dtype=dtype)
        explained = self._times(self._scratch, np.ones(len(tau)))
        self._squared = False
        variance = np.where(explained < 0.01, explained, 1 - self._diagonal / tau) / self._diagonal
        variance = _nonnegative(variance, covariance)
        np.fill_diagonal(inverse, 0)
        self.cavities = Cavities(sites.nu / tau - alpha / self._diagonal, variance, alpha)

    def _times(self, triangle: NDArray[Any], vector: Floats) -> Floats:
        return self._symv(1.0, triangle, vector, lower=True).astype(np.float64, copy=False)  # type: ignore[no-any-return]

    def predict_cavities(self, sites: Sites) -> Cavities:
        if not self._squared:
            np.square(self._inverse, out=self._scratch)
            self._squared = True
        tau, diagonal = self.sites.tau, self._diagonal
        mean, variance, alpha = self.cavities
        shift = (sites.nu - self.sites.nu) / tau
        from_others = self._times(self._inverse, shift)
        alpha = alpha + from_others + diagonal * shift
        # A cavity's precision is concave in the other sites', so its tangent stays positive.
        gain = self._times(self._scratch, (sites.tau - tau) / tau**2) / diagonal**2
        moved = variance**2 / np.maximum(variance + gain, 1e-3 * variance + 1e-300)
        return Cavities(mean - from_others / diagonal + (variance - moved) * alpha, moved, alpha)

    def gradient_weights(self) -> Floats:
        """W such that the evidence's gradient is the sum of W * dK (5.27), folded into one triangle."""
        alpha = self.cavities.alpha
        weights = dsyr(1.0, alpha, a=-self._inverse, lower=True, overwrite_a=True)
        np.fill_diagonal(weights, 0.5 * (alpha**2 - self._diagonal))
        return weights.T  # type: ignore[no-any-return]


def dense_ep(
    covariance: Floats,
    sign: Floats,
    prior_mean: Floats | float,
    start: Sites | None,
    tol: float,
    max_sweeps: int,
) -> Outcome[DensePosterior]:
    """Run EP on a full covariance matrix."""
    if not np.isfinite(covariance.sum()):
        raise InvalidKernelError("some of its values are not finite")
    labels = Labels(sign, prior_mean, _nonnegative(covariance.diagonal(), covariance))

    def factorise(sites: Sites, residual: float) -> DensePosterior:
        # Single precision takes half the time, and serves while the sites are far from their fixed point.
        if residual > 0.15 and len(sign) >= 200 and (sites.tau * labels.prior_variance).max() < 1e3:
            with suppress(InvalidKernelError):  # Double precision decides that.
                return DensePosterior(covariance, labels.floored(sites, 1e-6), np.float32)
        return DensePosterior(covariance, labels.floored(sites), np.float64)

    return converge(factorise, labels, start, tol, max_sweeps)


def require_semidefinite(covariance: Floats) -> None:
    """Refuse a matrix with a negative eigenvalue beyond rounding. Weak sites can hide one from EP."""
    slack = 1e-9 * len(covariance) * covariance.diagonal().max() + 1e-300
    cholesky(covariance, np.full(len(covariance), 1 / slack))
