"""One fitted latent function, and predictions from it in blocks of rows."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dpotrs, dtrtri

from leibler.core.arrays import Floats
from leibler.gp.kernels.gradients import Kernel, covariance
from leibler.gp.solvers.dense import cholesky
from leibler.gp.solvers.footprint import block_row_bytes, block_rows
from leibler.gp.solvers.sites import Sites

_BLOCK_ENTRIES = 2**17


@dataclass(frozen=True, eq=False)
class Latent:
    """With k the covariances to `points`: mean = offset + k . weights, variance = prior - |reduction k|^2."""

    kernel: Kernel
    points: Floats
    offset: float
    weights: Floats
    reduction: Floats
    """Lower triangular."""
    sites: Sites | None = None
    """For a dense fit, the sites of `points`, from which all else follows."""

    @classmethod
    def from_sites(cls, kernel: Kernel, rows: Floats, offset: float, sites: Sites) -> "Latent":
        """Rasmussen and Williams, algorithm 3.6."""
        factor = cholesky(covariance(kernel, rows), sites.tau)
        weights = dpotrs(factor, sites.nu / sites.tau, lower=True)[0]
        return cls(
            kernel, rows, offset, weights, dtrtri(factor, lower=True, overwrite_c=True)[0], sites
        )

    def moments(self, rows: Floats, room: float = math.inf) -> tuple[Floats, Floats]:
        """The posterior mean and variance at each row, in blocks that fit in `room` bytes."""
        mean, variance = np.empty((2, len(rows)))
        per_row = block_row_bytes(self.kernel, *self.points.shape)
        step = block_rows(max(_BLOCK_ENTRIES // len(self.points), 512), per_row, room)
        for block in (slice(start, start + step) for start in range(0, len(rows), step)):
            mean[block], reduced = self.project(rows[block])
            variance[block] = self.kernel.diag(rows[block]) - np.einsum(
                "ji,ji->i", reduced, reduced
            )
        return mean, np.maximum(variance, 0.0)

    def joint(self, rows: Floats) -> tuple[Floats, Floats]:
        """The posterior mean and covariance of all rows together."""
        mean, reduced = self.project(rows)
        matrix = covariance(self.kernel, rows) - reduced.T @ reduced
        return mean, (matrix + matrix.T) / 2

    def project(self, rows: Floats) -> tuple[Floats, Floats]:
        """The posterior mean, and reduction k with a column for each row."""
        cross = np.require(covariance(self.kernel, rows, self.points), requirements="W")
        mean = self.offset + np.einsum("ij,j->i", cross, self.weights)
        return mean, dtrmm(1.0, self.reduction, cross.T, lower=True, overwrite_b=True)
