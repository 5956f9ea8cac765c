"""The EP evidence of some labelled rows, as a function of the kernel's hyperparameters."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from sklearn.exceptions import ConvergenceWarning

from leibler.core.arrays import Bools, Floats
from leibler.core.memory import Budget
from leibler.gp.kernels.checks import require_kernel
from leibler.gp.kernels.gradients import (
    BaseRateKernel,
    Kernel,
    as_matrix,
    compile_kernel,
    surely_valid,
)
from leibler.gp.solvers.blas import threads_for
from leibler.gp.solvers.dense import dense_ep, require_semidefinite
from leibler.gp.solvers.footprint import dense_ep_bytes
from leibler.gp.solvers.sites import MAX_SWEEPS, TOLERANCE, Sites


class EPResult(NamedTuple):
    """The outcome of EP. Site i is proportional to `exp(-tau[i] * f**2 / 2 + nu[i] * f)`."""

    tau: Floats
    nu: Floats
    log_marginal_likelihood: float
    gradient: Floats
    """Of the log marginal likelihood, with respect to `kernel.theta`."""
    cavity_mean: Floats
    cavity_variance: Floats
    """With `cavity_mean`, each latent value's distribution given the other rows' labels."""
    converged: bool
    residual: float
    """The most that a further update would change a site, relative to the largest."""
    n_sweeps: int

    def checked(self) -> "EPResult":
        """The result, with a warning if it did not converge."""
        warn_unless_converged(self.converged, self.residual, self.n_sweeps)
        return self


def warn_unless_converged(converged: bool, residual: float, sweeps: int) -> None:
    if not converged:
        warnings.warn(
            f"EP did not converge in {sweeps} sweeps (residual {residual:.2g}), so its results are unreliable; "
            "allow more sweeps, or lower the kernel's variance",
            ConvergenceWarning,
            stacklevel=4,
        )


def prior_rate(kernel: Kernel, positives: int, count: int) -> float:
    """The probability of a positive label far from the data. Only the default kernel moves it."""
    return (
        positives / count if isinstance(kernel, BaseRateKernel) and 0 < positives < count else 0.5
    )


def base_rate_offset(rate: float, variance: float) -> float:
    """The prior mean at which a latent value of this variance gives a positive label at this rate."""
    return float(ndtri(rate) * np.sqrt(1 + variance))


class Evidence:
    """Call with log hyperparameters, or with `None` for the kernel's own, to run EP there."""

    def __init__(self, kernel: Kernel, rows: Floats, positive: Bools, budget: Budget) -> None:
        require_kernel(kernel)
        needed = dense_ep_bytes(kernel, *rows.shape)
        budget.require(needed, f"EP on {len(rows):,} rows", "use GPClassifier with n_inducing")
        self._kernel = compile_kernel(kernel, rows)
        self._sign = np.where(positive, 1.0, -1.0)
        self._rate = prior_rate(kernel, int(positive.sum()), len(positive))
        self._valid = surely_valid(kernel, rows.shape[1])

    def __call__(
        self,
        theta: Floats | None,
        start: Sites | None = None,
        tol: float = TOLERANCE,
        max_sweeps: int = MAX_SWEEPS,
    ) -> EPResult:
        count = len(self._sign)
        with threads_for(count):
            value, pullback = self._kernel.evaluate(theta)
            matrix = as_matrix(value, count, count)
            if not self._valid:
                require_semidefinite(matrix)
            offset = base_rate_offset(self._rate, abs(matrix[0, 0]))
            outcome = dense_ep(matrix, self._sign, offset, start, tol, max_sweeps)
            posterior = outcome.posterior
            weights = posterior.gradient_weights()
            weights[0, 0] += posterior.cavities.alpha.sum() * offset / (2 + 2 * matrix[0, 0])
            gradient = np.array(pullback(weights), dtype=np.float64)
        (tau, nu), (mean, variance, _) = posterior.sites, posterior.cavities
        return EPResult(tau, nu, outcome.log_evidence(), gradient, mean, variance, *outcome[2:])
