"""Squared distances between scaled rows, and their derivatives by the length scales."""

import numpy as np
from scipy.spatial.distance import cdist

from leibler.core.arrays import Floats
from leibler.gp.solvers.blas import inner_products

# A matrix product gives each distance to within rounding of the rows' squared norms.
_LARGEST_NORM = 1e5


class Distances:
    """The squared distances from each of `rows` to each of `others`, or among `rows` if there are none."""

    def __init__(
        self, rows: Floats, others: Floats | None, scales: Floats | float, exact: bool
    ) -> None:
        centre = (rows if others is None else others).mean(0)
        self._rows = left = (rows - centre) / scales
        right = left if others is None else (others - centre) / scales
        left_norms, right_norms = (
            np.einsum("ij,ij->i", left, left),
            np.einsum("ij,ij->i", right, right),
        )
        self._exact = exact or right_norms.max() > _LARGEST_NORM or not left_norms.max() < 1e200
        if self._exact:
            self.squared: Floats = cdist(left, right, "sqeuclidean")
            return
        self.squared = inner_products(
            np.column_stack([left, left_norms, np.ones(len(left))]),
            np.column_stack([-2 * right, np.ones(len(right)), right_norms]),
        )
        np.maximum(self.squared, 0.0, out=self.squared)
        if others is None:
            np.fill_diagonal(self.squared, 0.0)

    def by_feature(self, weights: Floats) -> Floats:
        """The weighted sum of squared differences in each feature. Overwrites the diagonal of `weights`."""
        rows = self._rows
        if self._exact:
            return np.array(
                [total(weights, np.subtract.outer(column, column) ** 2) for column in rows.T]
            )
        np.fill_diagonal(weights, 0.0)
        margins = weights.sum(0) + weights.sum(1)
        crossed = inner_products(weights, np.ascontiguousarray(rows.T))
        return np.einsum("ij,ij->j", rows, margins[:, None] * rows - 2 * crossed)  # type: ignore[no-any-return]


def total(first: Floats, second: Floats) -> float:
    """The sum of the entrywise product."""
    return float(np.einsum("ij,ij->", first, second))
