"""A fitted model without its training rows, on inducing points that each pool five rows or more.

The rows are grouped as in microaggregation (Domingo-Ferrer and Mateo-Sanz, 2002), without regard to
their labels. Each latent function keeps its posterior covariance at the pooled points, and gets the
mean that best restores its probabilities.
"""

import hashlib
import math
from dataclasses import replace

import numpy as np
from scipy.linalg import solve
from scipy.spatial.distance import cdist

from leibler.core.arrays import Floats, Ints
from leibler.core.errors import InputError
from leibler.core.memory import Budget
from leibler.gp.kernels.gradients import BaseRateKernel
from leibler.gp.latent import Latent
from leibler.gp.model import GPModel, margins
from leibler.gp.solvers.blas import inner_products, threads_for
from leibler.gp.solvers.footprint import block_row_bytes
from leibler.gp.solvers.sparse import Basis

ROWS_PER_POINT = 5
_MOST_POINTS = 500
_FEWEST_POINTS = 20
_MOST_ROWS = 10_000
_BLOCK = 128
_RIDGE = 1e-4
_UNEXPLAINED = 1e-6
"""No more points are taken once they leave this share of the prior variance."""


def without_rows(model: GPModel, count: int, budget: Budget) -> GPModel:
    """Nearly the same model, on at most one point for every five of the `count` rows it was fitted to."""
    if count < ROWS_PER_POINT:
        raise InputError(
            f"it needs {ROWS_PER_POINT} rows or more, so that it gives none away, and has {count}"
        )
    rows = np.unique(np.concatenate([latent.points for latent in model.latents]), axis=0)
    # Whoever knew the noise could take it out again, so the rows themselves are the seed.
    digest = hashlib.sha256((rows.round(4) + 0.0).tobytes()).digest()
    rng = np.random.default_rng(list(digest))
    rows = rows[rng.permutation(len(rows))[:_MOST_ROWS]]
    most = min(count // ROWS_PER_POINT, _most_points(model))
    while most > _FEWEST_POINTS and not budget.allows(_bytes(model, rows, most)):
        most = most * 9 // 10
    with threads_for(most):
        basis = Basis.choose(
            model.kernel, _pooled(rows, _units(model, rows), most, rng), most, rng, _UNEXPLAINED
        )
        return GPModel(
            model.encoding, tuple(_imitation(latent, basis, rows) for latent in model.latents)
        )


def _most_points(model: GPModel) -> int:
    """A saved model grows with the square of this, for each pair of classes."""
    inducing = max(0 if latent.sites else len(latent.points) for latent in model.latents)
    return max(_MOST_POINTS // math.isqrt(len(model.latents)), inducing, 100)


def _bytes(model: GPModel, rows: Floats, most: int) -> int:
    """The peak in pooling on `most` points, with both models."""
    width = rows.shape[1]
    points = [len(latent.points) for latent in model.latents]
    models = sum(count**2 + most**2 for count in points)
    candidates = (len(rows) // 2 + 5 * most) * (most + 5 * width)
    block = max(most, _BLOCK) * block_row_bytes(model.kernel, max(*points, most), width)
    return int(8 * (models + candidates + 10 * most**2 + 4 * rows.size) + block)


def _units(model: GPModel, rows: Floats) -> Floats:
    """The distance along each feature that matters to the model."""
    if isinstance(model.kernel, BaseRateKernel):
        return np.asarray(model.kernel.k2.length_scale)
    spread = rows.std(0)
    return np.where(spread > 0, spread, 1.0)


def groups(rows: Floats) -> list[Ints]:
    """Sets of five to nine close rows: each time, the most outlying row with its four nearest."""
    left = np.arange(len(rows))
    remoteness = ((rows - rows.mean(0)) ** 2).sum(1)
    found: list[Ints] = []
    while len(left) >= 2 * ROWS_PER_POINT:
        outlier = left[remoteness[left].argmax()]
        distances = cdist(rows[outlier, None], rows[left], "sqeuclidean")[0]
        nearest = np.argpartition(distances, ROWS_PER_POINT - 1)[:ROWS_PER_POINT]
        found.append(left[np.sort(nearest)])
        left = np.delete(left, nearest)
    return [*found, left]


def _pooled(rows: Floats, units: Floats, most: int, rng: np.random.Generator) -> Floats:
    """Candidates for `most` points, each drawn around the mean of a group of distinct rows.

    The first is close to the mean, which itself could be a row, as among evenly spaced values.
    Where there are too few groups, each gives further candidates, as widely spread as its rows.
    Features are drawn apart, since mixtures of whole rows would reveal the plane through them.
    """
    members = groups(rows / units)
    further = 0 if len(members) >= most else math.ceil(4 * most / len(members))
    spreads = np.array([0.1, *[1.0] * further])[:, None]
    candidates = []
    for group in members:
        noise = spreads * rng.normal(size=(len(spreads), rows.shape[1]))
        spread = rows[group].std(0) if len(group) > 1 else units
        candidates.append(rows[group].mean(0) + spread * noise)
    return np.concatenate(candidates)


def _imitation(latent: Latent, basis: Basis, rows: Floats) -> Latent:
    """The latent function on the basis that is closest to this one.

    It starts with the same posterior at the basis's points. Those say little about the rows where
    length scales are short, so a ridge regression then restores the rows' probabilities.
    """
    mean, reduced = latent.project(basis.points)
    whitened = inner_products(basis.whitening, reduced)
    start = basis.whitening @ (mean - latent.offset)
    projected = basis.latent(latent.offset, start, inner_products(whitened, whitened))
    precision = _RIDGE * np.eye(len(start))
    pull = np.zeros(len(start))
    for block in np.array_split(rows, len(rows) // _BLOCK + 1):
        mean, variance = projected.moments(block)
        shortfall = margins(*latent.moments(block)) - margins(mean, variance)
        slopes = basis.block(block).features / np.sqrt(1 + variance)
        precision += inner_products(slopes, slopes)
        pull += slopes @ shortfall
    correction = basis.whitening.T @ solve(precision, pull, assume_a="pos")
    return replace(projected, weights=projected.weights + correction)
