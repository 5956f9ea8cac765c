"""Moments of continuous columns by configuration, which merge across sets of rows, and regressions on them."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from leibler.arrays import Floats, Ints
from leibler.inference.moments import mixture
from leibler.inference.regression import triangular


class Spread(NamedTuple):
    """For each configuration, its weight and some variables' rows: the mean, then a root of the covariance."""

    weight: Floats
    rows: Floats

    def merged(self, other: "Spread") -> "Spread":
        return Spread(np.stack([self.weight, other.weight], -1), np.stack([self.rows, other.rows], -3)).pooled()

    def pooled(self) -> "Spread":
        """Pool over the last axis of configurations."""
        weight, rows = mixture(self.weight, self.rows)
        return Spread(weight, np.concatenate([rows[..., :1], triangular(rows[..., 1:])], -1))


class Scatter(NamedTuple):
    """For each configuration, centred sums of products of a few standardised variables with some more."""

    weight: Floats
    mean: Floats
    products: Floats
    """Axes: configurations, the few, and all. The few come first among all."""
    squares: Floats

    def select(self, few: Sequence[int], more: Sequence[int]) -> "Scatter":
        """Some of the variables, by position."""
        columns = [*few, *more]
        products = self.products.take(few, 1).take(columns, 2)
        return Scatter(self.weight, self.mean.take(columns, 1), products, self.squares.take(columns, 1))

    def merged(self, other: "Scatter") -> "Scatter":
        count, gap = self.weight + other.weight, other.mean - self.mean
        share = (other.weight / np.maximum(count, 1))[:, None]
        pull = self.weight[:, None] * share * gap
        products = self.products + other.products + gap[:, : self.products.shape[1], None] * pull[:, None]
        return Scatter(count, self.mean + share * gap, products, self.squares + other.squares + gap * pull)


def merged(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    """Lists of counts or moments from two sets of rows, as one."""
    return [a + b if isinstance(a, np.ndarray) else a.merged(b) for a, b in zip(first, second, strict=True)]


def rows_by_cell(cells: Ints, count: int) -> Iterator[tuple[int, Ints]]:
    """The rows of each cell that has any."""
    order, sizes = np.argsort(cells, kind="stable"), np.bincount(cells, minlength=count)
    ends = sizes.cumsum()
    return ((cell, order[ends[cell] - sizes[cell] : ends[cell]]) for cell in np.flatnonzero(sizes).tolist())


def spread_by_cell(cells: Ints, shape: tuple[int, ...], values: Floats, weights: Floats | None) -> Spread:
    """Weighted moments of the rows of `values` in each cell, by QR, which keeps a small residual's digits."""
    total, rows = np.zeros(math.prod(shape)), np.zeros((math.prod(shape), len(values), 1 + len(values)))
    groups: Any = rows_by_cell(cells, len(total)) if shape or not len(cells) else [(0, slice(None))]
    for cell, members in groups:
        part = values[:, members]
        shares = np.ones(part.shape[1]) if weights is None else weights[members]
        if (weight := shares.sum()) > 0:
            shares, origin = shares / weight, part[:, shares.argmax(), None]
            part = part - origin  # Exact for a constant, and for large values that lie close together.
            shift = np.einsum("ij,j->i", part, shares)[:, None]
            total[cell], rows[cell] = weight, np.hstack([origin + shift, triangular((part - shift) * np.sqrt(shares))])
    return Spread(total.reshape(shape), rows.reshape(*shape, *rows.shape[1:]))


def toggled_residuals(scatter: Scatter, ridge: Floats, exact: bool = False) -> tuple[Floats, Floats, Floats]:
    """Residual sums of squares of the last of the few: on the others, without each, and with each of the rest.

    Also the number of regressors, and with `exact` their log determinant. `ridge` joins the diagonal, and keeps
    collinear regressors harmless; unless `exact`, the response gets none.
    """
    size = scatter.products.shape[1] - 1
    products, squares = scatter.products, scatter.squares + ridge
    block = products[:, :size, :size].copy()
    np.einsum("cii->ci", block)[...] = squares[:, :size]
    inverse = np.linalg.inv(block)
    crossed = products[:, :size, size:]
    slopes = inverse @ crossed
    left = np.maximum(squares[:, size:] - (slopes * crossed).sum(1), np.broadcast_to(ridge, squares.shape)[:, size:])
    shared = products[:, size, size + 1 :] - (slopes[:, None, :, 0] @ crossed[..., 1:])[:, 0]
    own = left[:, :1] if exact else np.maximum(left[:, :1] - ridge, 0)
    pivots = np.einsum("cii->ci", inverse)
    residuals = np.concatenate([own, own + slopes[..., 0] ** 2 / pivots, own - shared**2 / left[:, 1:]], axis=1)
    regressors = np.full(residuals.shape[1], size + 1.0)
    regressors[: size + 1], regressors[0] = size - 1, size
    if not exact:
        return residuals, regressors, np.empty(0)
    changes = np.log(np.concatenate([np.ones((len(block), 1)), pivots, left[:, 1:]], axis=1))
    return np.maximum(residuals, 1e-300), regressors, np.linalg.slogdet(block)[1][:, None] + changes
