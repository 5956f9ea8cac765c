"""Squared distances between scaled rows, and their derivatives by the length scales.

They come from one matrix product, as |a|^2 + |b|^2 - 2 a . b. That is right only to within
rounding of the squared norms, so where it matters they are summed *exactly*, from differences.
"""

from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from leibler.core.arrays import Floats
from leibler.core.errors import InputError
from leibler.gp.solvers.blas import inner_products

_LARGEST_NORM = 1e5
"""Beyond this squared norm, in length scales, the matrix product loses too many digits."""
_LARGEST_STRETCH = 300
"""About its square root: the most by which kept distances from that product are magnified."""


class Distances:
    """The squared distances from each of `rows` to each of `others`, or else among `rows`."""

    squared: Floats
    """(rows, others)."""

    def __init__(
        self, rows: Floats, others: Floats | None, scales: Floats | float, exact: bool
    ) -> None:
        centre = (rows if others is None else others).mean(0)
        left = (rows - centre) / scales
        right = left if others is None else (others - centre) / scales
        left_norms = np.einsum("ij,ij->i", left, left)
        right_norms = np.einsum("ij,ij->i", right, right)
        self._rows = left
        self._exact = exact or right_norms.max() > _LARGEST_NORM or not left_norms.max() < 1e200
        if self._exact:
            self.squared = cdist(left, right, "sqeuclidean")
            return
        self.squared = inner_products(
            np.column_stack([left, left_norms, np.ones(len(left))]),
            np.column_stack([-2 * right, np.ones(len(right)), right_norms]),
        )
        np.maximum(self.squared, 0.0, out=self.squared)
        if others is None:
            np.fill_diagonal(self.squared, 0.0)

    def by_feature(self, weights: Floats) -> Floats:
        """Each feature's weighted sum of squared differences. It overwrites `weights`' diagonal."""
        rows = self._rows
        if self._exact:
            return np.array(
                [sum_of_products(weights, np.subtract.outer(each, each) ** 2) for each in rows.T]
            )
        np.fill_diagonal(weights, 0.0)
        margins = weights.sum(0) + weights.sum(1)
        crossed = inner_products(weights, np.ascontiguousarray(rows.T))
        sums: Floats = np.einsum("ij,ij->j", rows, margins[:, None] * rows - 2 * crossed)
        return sums


class RowPairs:
    """The rows that a kernel is evaluated on. What no hyperparameter changes is kept."""

    def __init__(self, rows: Floats, others: Floats | None) -> None:
        self.rows = rows
        self.others = others
        self._kept: dict[bool, Floats] = {}
        """The last squared distances in units of `_extent`, by whether they are exact."""

    @cached_property
    def products(self) -> Floats:
        """The inner product of each pair."""
        return inner_products(self.rows, self.rows if self.others is None else self.others)

    @cached_property
    def _extent(self) -> float:
        return float(np.abs(self.rows - self.rows.mean(0)).max()) or 1.0

    def squared(self, scale: float, exact: bool = False) -> Floats:
        """The squared distances in units of one length scale."""
        if self.others is not None:
            return self.distances(scale, exact).squared
        stretch = self._extent / scale
        exact = bool(exact or stretch > _LARGEST_STRETCH)
        if exact not in self._kept:
            self._kept = {exact: Distances(self.rows, None, self._extent, exact).squared}
        return self._kept[exact] * stretch**2

    def distances(self, scales: Floats | float, exact: bool = False) -> Distances:
        """In units of one length scale, or of one for each feature."""
        features = self.rows.shape[1]
        if np.size(scales) not in (1, features):
            raise InputError(
                f"the kernel has {np.size(scales)} length scales and the data has {features} "
                "features; give one length scale, or one for each feature"
            )
        return Distances(self.rows, self.others, scales, exact)


def sum_of_products(first: Floats, second: Floats) -> float:
    """The sum of the entrywise product of two matrices."""
    return float(np.einsum("ij,ij->", first, second))
