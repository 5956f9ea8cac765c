"""The moments of continuous columns in each cell, which is a configuration of discrete ones.

There are two routes. `moments_by_cell` takes a QR decomposition of the centred rows, which keeps
the digits of a small residual (Golub, 1965). `overall_moments` takes sums of products, and reads a
column once for all the families that it is in; it declines wherever it would lose digits.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from leibler.core.arrays import Bools, Floats, Ints, Scope
from leibler.core.moments import Moments, triangular

_BATCHED_ROWS = 2000
"""Cells with up to this many rows are padded to a common size, and decomposed in one call."""
_SHARED_COLUMNS = 40
"""Groups share one matrix of products while they have no more columns than this between them."""
_CACHED_VALUES = 2**17
"""Rows are multiplied in runs of about this many values, so that they stay in the cache."""
_LEAST_EIGENVALUE = 1e-4
"""Sums of products are trusted if their scaled matrix is no nearer than this to singular."""


def merged(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    """Lists of counts or moments from two sets of rows, as one."""
    return [
        ours + theirs if isinstance(ours, np.ndarray | np.number) else ours.merged(theirs)
        for ours, theirs in zip(first, second, strict=True)
    ]


def rows_by_cell(cells: Ints, n_cells: int) -> Iterator[tuple[int, Ints]]:
    """Each cell that has any rows, with their positions. `cells` gives the cell of each row."""
    order = np.argsort(cells, kind="stable")
    sizes = np.bincount(cells, minlength=n_cells)
    ends = sizes.cumsum()
    for cell in np.flatnonzero(sizes).tolist():
        yield cell, order[ends[cell] - sizes[cell] : ends[cell]]


class SimilarCells(NamedTuple):
    """Cells that have about the same number of rows."""

    cells: Ints
    """(cells,)."""
    rows: Ints
    """(cells, most rows): the positions of their rows, padded with any others."""
    present: Bools
    """(cells, most rows): false for the padding."""


def moments_by_cell(
    cells: Ints, shape: tuple[int, ...], values: Floats, weights: Floats | None
) -> Moments:
    """The moments of `values`, (variables, rows), in each cell of a table of this `shape`.

    `cells` gives each row's position in the flattened table.
    """
    n_cells = math.prod(shape)
    weight = np.zeros(n_cells)
    mean = np.zeros((n_cells, len(values)))
    root = np.zeros((n_cells, len(values), len(values)))
    for batch in similar_cells(cells, n_cells):
        shares = batch.present * (1.0 if weights is None else weights.take(batch.rows))
        total = shares.sum(1)
        shares /= np.where(total > 0, total, 1.0)[:, None]
        # Taking off one row first is exact for a constant, and for large values that lie close.
        heaviest = batch.rows[np.arange(len(total)), shares.argmax(1)]
        origin = values.take(heaviest, 1) * (total > 0)
        centred = values.take(batch.rows, 1)  # (variables, cells, most rows)
        centred -= origin[..., None]
        shift = np.einsum("icj,cj->ic", centred, shares)
        centred -= shift[..., None]
        centred *= np.sqrt(shares)
        weight[batch.cells] = total
        mean[batch.cells] = (origin + shift).T
        root[batch.cells] = triangular(centred.swapaxes(0, 1))
    return Moments(weight, mean, root).reshaped(*shape)


def similar_cells(cells: Ints, n_cells: int) -> Iterator[SimilarCells]:
    """Small cells go together if their sizes are within a power of two, and large ones if equal."""
    order = np.argsort(cells, kind="stable")
    sizes = np.bincount(cells, minlength=n_cells)
    starts = sizes.cumsum() - sizes
    _, binary_digits = np.frexp(sizes)
    size_classes = np.where(sizes > _BATCHED_ROWS, sizes, binary_digits)
    for size_class in np.unique(size_classes[size_classes > 0]):
        similar = np.flatnonzero(size_classes == size_class)
        steps = np.arange(sizes[similar].max())
        rows = order.take(starts[similar, None] + steps, mode="clip")
        yield SimilarCells(similar, rows, present=steps < sizes[similar, None])


def overall_moments(columns: Sequence[Floats], groups: Sequence[Scope]) -> dict[Scope, Moments]:
    """The moments of groups of columns over all rows, unweighted, from sums of products.

    A group is left out if its columns are nearly collinear, or their squares could overflow.
    """
    if not groups or not len(columns[0]):
        return {}
    found: dict[Scope, Moments] = {}
    run: list[Scope] = []
    used: set[int] = set()
    for group in groups:
        used.update(group)
        if run and len(used) > _SHARED_COLUMNS:
            found |= _from_shared_products(columns, run)
            run = []
            used = set(group)
        run.append(group)
    return found | _from_shared_products(columns, run)


def _from_shared_products(columns: Sequence[Floats], groups: list[Scope]) -> dict[Scope, Moments]:
    """One pass gives the covariance of all the groups' columns, and each group takes its part."""
    used = list(dict.fromkeys(chain(*groups)))
    position = {column: i for i, column in enumerate(used)}
    mean, scale, scaled = _scaled_covariance([columns[column] for column in used])
    n_rows = float(len(columns[0]))
    found = {}
    for width in set(map(len, groups)):
        alike = [group for group in groups if len(group) == width]
        positions = np.array([[position[column] for column in group] for group in alike])
        covariances = np.nan_to_num(scaled[positions[..., None], positions[:, None]])
        safe = np.linalg.eigvalsh(covariances)[:, 0] > _LEAST_EIGENVALUE
        means = mean[positions[safe]]
        roots = scale[positions[safe], None] * np.linalg.cholesky(covariances[safe])
        for i, group in enumerate(compress(alike, safe)):
            found[group] = Moments(np.array(n_rows), means[i], roots[i])
    return found


def _scaled_covariance(columns: list[Floats]) -> tuple[Floats, Floats, Floats]:
    """The columns' means, a scale for each, and their covariance in those scales.

    A column's scale is its root mean square around one of its values, so that cancellation shows
    as a small eigenvalue. The row of a column whose squares leave the range of floats is zeros.
    """
    n_rows = len(columns[0])
    origin = np.array([column[n_rows // 2] for column in columns])
    n_terms = 1 + len(columns)  # A first term that is always 1 gives the plain sums.
    step = min(max(_CACHED_VALUES // n_terms, 256), n_rows)
    sums = np.zeros((n_terms, n_terms))
    terms = np.ones((n_terms, step))
    with np.errstate(all="ignore"):
        for start in range(0, n_rows, step):
            terms = terms[:, : n_rows - start]
            for i, column in enumerate(columns):
                np.subtract(column[start : start + step], origin[i], out=terms[1 + i])
            sums += terms @ terms.T
        shift = sums[0, 1:] / n_rows
        mean_products = sums[1:, 1:] / n_rows
        scale = np.sqrt(mean_products.diagonal())
        scaled = (mean_products - np.outer(shift, shift)) / np.outer(scale, scale)
    scaled[~((scale > 1e-100) & (scale < 1e100))] = 0
    return origin + shift, scale, scaled
