"""Moments of continuous columns by configuration, which merge across sets of rows, and regressions on them."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from leibler.core.arrays import Bools, Floats, Ints, Scope
from leibler.core.moments import Moments, triangular

_BATCHED_ROWS, _LEAST_EIGENVALUE = 2000, 1e-4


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
        return Scatter(
            self.weight, self.mean.take(columns, 1), products, self.squares.take(columns, 1)
        )

    def merged(self, other: "Scatter") -> "Scatter":
        count, gap = self.weight + other.weight, other.mean - self.mean
        share = (other.weight / np.maximum(count, 1))[:, None]
        pull = self.weight[:, None] * share * gap
        products = (
            self.products + other.products + gap[:, : self.products.shape[1], None] * pull[:, None]
        )
        return Scatter(
            count, self.mean + share * gap, products, self.squares + other.squares + gap * pull
        )


def merged(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    """Lists of counts or moments from two sets of rows, as one."""
    return [
        a + b if isinstance(a, np.ndarray) else a.merged(b)
        for a, b in zip(first, second, strict=True)
    ]


def rows_by_cell(cells: Ints, count: int) -> Iterator[tuple[int, Ints]]:
    """The rows of each cell that has any."""
    order, sizes = np.argsort(cells, kind="stable"), np.bincount(cells, minlength=count)
    ends = sizes.cumsum()
    return (
        (cell, order[ends[cell] - sizes[cell] : ends[cell]])
        for cell in np.flatnonzero(sizes).tolist()
    )


def moments_by_cell(
    cells: Ints, shape: tuple[int, ...], values: Floats, weights: Floats | None
) -> Moments:
    """Weighted moments of the rows of `values` in each cell, by QR, which keeps a small residual's digits."""
    total, rows = (
        np.zeros(math.prod(shape)),
        np.zeros((math.prod(shape), len(values), 1 + len(values))),
    )
    for batch, members, real in _batches(cells, len(total)):
        shares = real * (1.0 if weights is None else weights.take(members))
        total[batch] = weight = shares.sum(1)
        shares /= np.where(weight > 0, weight, 1.0)[:, None]
        origin = values.take(members[np.arange(len(batch)), shares.argmax(1)], 1) * (weight > 0)
        part = values.take(members, 1)
        part -= origin[
            ..., None
        ]  # Exact for a constant, and for large values that lie close together.
        shift = np.einsum("icj,cj->ic", part, shares)
        part -= shift[..., None]
        part *= np.sqrt(shares)
        rows[batch, :, 0], rows[batch, :, 1:] = (origin + shift).T, triangular(part.swapaxes(0, 1))
    return Moments(total, rows[..., 0], rows[..., 1:]).reshaped(*shape)


def _batches(cells: Ints, count: int) -> Iterator[tuple[Ints, Ints, Bools]]:
    """Cells of about one size, their rows padded to a rectangle, and which of those are not padding."""
    order, sizes = np.argsort(cells, kind="stable"), np.bincount(cells, minlength=count)
    starts, ranks = (
        sizes.cumsum() - sizes,
        np.where(sizes > _BATCHED_ROWS, sizes, np.frexp(sizes)[1]),
    )
    for rank in np.unique(ranks[ranks > 0]):
        batch = np.flatnonzero(ranks == rank)
        steps = np.arange(sizes[batch].max())
        yield (
            batch,
            order.take(starts[batch, None] + steps, mode="clip"),
            steps < sizes[batch, None],
        )


def moments_by_products(columns: Sequence[Floats], groups: Sequence[Scope]) -> list[Moments | None]:
    """The moments of groups of a few columns, in one pass. `None` where sums of products would lose digits."""
    count, used = (
        len(columns[0]),
        {column: i for i, column in enumerate(dict.fromkeys(chain(*groups)), 1)},
    )
    origin = np.array([0.0, *(columns[column][count // 2] for column in used)])
    step = min(max(2**17 // len(origin), 256), count)
    sums, block = np.zeros((len(origin), len(origin))), np.ones((len(origin), step))
    with np.errstate(all="ignore"):
        for start in range(0, count, step):
            block = block[:, : count - start]
            for column, i in used.items():
                np.subtract(columns[column][start : start + step], origin[i], out=block[i])
            sums += block @ block.T
        shift, scale = sums[0] / count, np.sqrt(sums.diagonal() / count)
        scaled = (sums / count - np.outer(shift, shift)) / np.outer(scale, scale)
    scaled[~((scale > 1e-100) & (scale < 1e100))] = 0
    found: list[Moments | None] = [None] * len(groups)
    for width in set(map(len, groups)):
        alike = [i for i, group in enumerate(groups) if len(group) == width]
        places = np.array([[used[column] for column in groups[i]] for i in alike])
        parts = np.nan_to_num(scaled[places[..., None], places[:, None]])
        safe = np.linalg.eigvalsh(parts)[:, 0] > _LEAST_EIGENVALUE
        roots = scale[places[safe], None] * np.linalg.cholesky(parts[safe])
        rows = np.concatenate([(origin + shift)[places[safe], None], roots], -1)
        for i, each in zip(compress(alike, safe), rows, strict=True):
            found[i] = Moments(np.array(float(count)), each[:, 0], each[:, 1:])
    return found


def toggled_residuals(
    scatter: Scatter, ridge: Floats, exact: bool = False
) -> tuple[Floats, Floats, Floats]:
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
    left = np.maximum(
        squares[:, size:] - (slopes * crossed).sum(1),
        np.broadcast_to(ridge, squares.shape)[:, size:],
    )
    shared = products[:, size, size + 1 :] - (slopes[:, None, :, 0] @ crossed[..., 1:])[:, 0]
    own = left[:, :1] if exact else np.maximum(left[:, :1] - ridge, 0)
    pivots = np.einsum("cii->ci", inverse)
    residuals = np.concatenate(
        [own, own + slopes[..., 0] ** 2 / pivots, own - shared**2 / left[:, 1:]], axis=1
    )
    regressors = np.full(residuals.shape[1], size + 1.0)
    regressors[: size + 1], regressors[0] = size - 1, size
    if not exact:
        return residuals, regressors, np.empty(0)
    changes = np.log(np.concatenate([np.ones((len(block), 1)), pivots, left[:, 1:]], axis=1))
    return np.maximum(residuals, 1e-300), regressors, np.linalg.slogdet(block)[1][:, None] + changes
