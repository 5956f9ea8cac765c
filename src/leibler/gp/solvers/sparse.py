"""Sparse EP on inducing points (FITC; Naish-Guzman and Holden, 2007).

A latent value is features . w plus independent noise, with w standard normal. So each site is of rank one
in w, and a sweep is a sum over blocks of rows.
"""

import math
from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.linalg import qr
from scipy.linalg.blas import dgemv, dsyrk, dtrmm
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from leibler.core.arrays import Floats
from leibler.core.progress import Clock
from leibler.gp.kernels.gradients import Kernel, covariance
from leibler.gp.latent import Latent
from leibler.gp.solvers.dense import InvalidKernelError
from leibler.gp.solvers.footprint import block_row_bytes, block_rows
from leibler.gp.solvers.sites import MAX_SWEEPS, Cavities, Labels, Outcome, Sites, converge

_BLOCK_ENTRIES = 2**19
_MOST_KEPT_BYTES = 2.1e9


class Basis(NamedTuple):
    """Inducing points, and the inverse of the lower factor of their covariance."""

    kernel: Kernel
    points: Floats
    whitening: Floats

    @classmethod
    def choose(
        cls,
        kernel: Kernel,
        candidates: Floats,
        most: int,
        rng: np.random.Generator,
        enough: float = 1e-11,
    ) -> "Basis":
        """Draw each point in proportion to the variance that those before it leave (randomly pivoted Cholesky).

        Fewer come back if they leave no more than the share `enough` of every candidate's variance.
        """
        blocks = (candidates[start : start + 64] for start in range(0, len(candidates), 64))
        left = np.concatenate([covariance(kernel, block, block).diagonal() for block in blocks])
        rounding = 1e-14 * left.max()  # What a variance of 0 may come out as.
        floor = np.maximum(enough * left, rounding)
        chosen: list[int] = []
        factor = np.zeros((len(candidates), min(most, len(candidates))), order="F")
        for step in range(factor.shape[1]):
            if not (left.min() >= -1e-6 * left.max() - 1e8 * rounding and np.isfinite(left.sum())):
                raise InvalidKernelError("its matrix is not positive semi-definite")
            weights = np.where(left > floor, left, 0.0).cumsum()
            if not weights[-1]:
                break
            chosen.append(pivot := int(weights.searchsorted(rng.random() * weights[-1], "right")))
            column = covariance(kernel, candidates[pivot, None], candidates)[0]
            column -= dgemv(1.0, factor[:, : step + 1], factor[pivot, : step + 1])
            factor[:, step] = column / math.sqrt(left[pivot])
            left -= factor[:, step] ** 2
            left[pivot] = 0
        if not chosen:
            raise InvalidKernelError("it relates no rows at all")
        return cls(
            kernel,
            candidates[chosen],
            dtrtri(np.tril(factor[chosen, : len(chosen)]), lower=True)[0],
        )

    def block(self, rows: Floats) -> "Block":
        features = dtrmm(
            1.0,
            self.whitening,
            covariance(self.kernel, rows, self.points).T,
            lower=True,
            overwrite_b=True,
        )
        return Block(
            features,
            np.maximum(self.kernel.diag(rows) - np.einsum("ji,ji->i", features, features), 0.0),
        )

    def latent(self, offset: float, mean: Floats, explained: Floats) -> Latent:
        """The latent function whose w has this mean, and the covariance I - `explained`."""
        gains, axes = np.linalg.eigh(explained)
        reduction = (axes * np.sqrt(np.clip(gains, 0, 1))).T @ self.whitening
        lower = qr(reduction[:, ::-1], mode="r")[0][::-1, ::-1]
        return Latent(
            self.kernel, self.points, offset, self.whitening.T @ mean, np.asfortranarray(lower)
        )


class Block(NamedTuple):
    features: Floats
    """A column for each row."""
    noise: Floats
    """The variance that the inducing points leave."""


class Rows(Protocol):
    """Training rows in blocks. The vectors that go with them have an entry for each row."""

    def keep(self, *vectors: Any) -> Any:
        """The vectors, computed once and for all."""

    def total(self, work: Callable[..., Floats], *vectors: Any) -> Floats:
        """The sum of `work(block, *parts of the vectors)`."""

    def each(self, work: Callable[..., Floats], outputs: int, *vectors: Any) -> Any:
        """The vectors that `work` gives, block by block, joined."""


class LocalRows:
    """Rows in memory. Their features are kept between passes in what is left of `room` bytes."""

    def __init__(self, basis: Basis, rows: Floats, room: float, keep: bool = True) -> None:
        self._basis = basis
        self._rows = rows
        per_row = block_row_bytes(basis.kernel, *basis.points.shape)
        self._step = block_rows(max(_BLOCK_ENTRIES // len(basis.points), 512), per_row, room)
        self._spare = min(room - self._step * per_row, _MOST_KEPT_BYTES) if keep else 0.0
        self._kept: dict[int, Block] = {}

    def _apply(
        self, work: Callable[..., Floats], start: int, vectors: tuple[Floats, ...]
    ) -> Floats:
        span = slice(start, start + self._step)
        if (block := self._kept.get(start)) is None:
            block = self._basis.block(self._rows[span])
            if (block.features.nbytes + block.noise.nbytes) * (len(self._kept) + 1) <= self._spare:
                self._kept[start] = block
        return work(block, *(vector[span] for vector in vectors))

    def keep(self, *vectors: Floats) -> tuple[Floats, ...]:
        return vectors

    def total(self, work: Callable[..., Floats], *vectors: Floats) -> Floats:
        return np.asarray(
            sum(
                self._apply(work, start, vectors) for start in range(0, len(self._rows), self._step)
            )
        )

    def each(self, work: Callable[..., Floats], outputs: int, *vectors: Floats) -> Floats:
        parts = [
            self._apply(work, start, vectors) for start in range(0, len(self._rows), self._step)
        ]
        return np.concatenate([np.empty((outputs, 0)), *parts], axis=1)


def _site_sums(block: Block, tau: Floats, nu: Floats) -> Floats:
    """The sites' precision on w; then a last column with their pull on w, and the noise's log determinant."""
    size, loosening = len(block.features), 1 + tau * block.noise
    sums = np.zeros((size + 1, size + 1))
    sums[:size, :size] = dsyrk(1.0, block.features * np.sqrt(tau / loosening), lower=True)
    sums[:size, size], sums[size, size] = (
        dgemv(1.0, block.features, nu / loosening),
        np.log(loosening).sum(),
    )
    return sums


class _Weights(NamedTuple):
    """The posterior of w: its mean, and the inverse of the lower factor of its precision."""

    mean: Floats
    root: Floats

    def cavities(self, block: Block, tau: Floats, nu: Floats) -> Floats:
        loosening = 1 + tau * block.noise
        mean, loadings = (
            dgemv(1.0, block.features, self.mean, trans=True),
            dtrmm(1.0, self.root, block.features, lower=True),
        )
        variance = np.einsum("ji,ji->i", loadings, loadings)
        variance /= np.maximum(1 - variance * tau / loosening, 1e-16)
        alpha = (nu - tau * mean) / loosening
        return np.array([mean - variance * alpha, variance + block.noise, alpha])


class SparsePosterior:
    rounding = 0.0
    predict_cavities = None  # A prediction would pass over the rows twice, as a whole sweep does.

    def __init__(self, rows: Rows, sites: Sites) -> None:
        self.sites = sites = Sites(*rows.keep(*sites))
        sums = rows.total(_site_sums, *sites)
        factor, failed = dpotrf(sums[:-1, :-1] + np.eye(len(sums) - 1), lower=True)
        if failed:
            raise InvalidKernelError("its variance is too large for floating point")
        self.log_determinant = float(2 * np.log(factor.diagonal()).sum() + sums[-1, -1])
        self._weights = _Weights(
            dpotrs(factor, sums[:-1, -1], lower=True)[0], dtrtri(factor, lower=True)[0]
        )
        self.cavities = Cavities(*rows.each(self._weights.cavities, 3, *sites))

    def sites_for(self, rows: Rows, labels: Labels) -> Sites:
        """A start for EP on other rows."""
        mean, variance, _ = rows.each(self._weights.cavities, 3, *[0.0 * labels.sign] * 2)
        return labels.matched(mean, variance)

    def latent(self, basis: Basis, offset: float) -> Latent:
        mean, root = self._weights
        return basis.latent(offset, mean, np.eye(len(mean)) - root.T @ root)


def sparse_ep(
    rows: Rows, labels: Labels, start: Sites | None, tol: float, clock: Clock
) -> Outcome[SparsePosterior]:
    ticks = clock.unlimited().over(count(), "Sparse EP")

    def factorise(sites: Sites, _: float) -> SparsePosterior:
        next(ticks)
        return SparsePosterior(rows, sites)

    return converge(factorise, labels, start, tol, MAX_SWEEPS)
