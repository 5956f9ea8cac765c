"""The local model "additive": least squares in which each discrete parent shifts the mean.

Every such regression among some columns comes from the one matrix of their terms' products.
"""

import math

import numpy as np

from leibler.core.arrays import Floats
from leibler.data.statistics.terms import Widths
from leibler.learning.models.regression.base import RegressionModel
from leibler.learning.models.regression.response import LEAST_VARIANCE, Response, Solution
from leibler.learning.models.regression.space import TermSpace
from leibler.network import Additive, Node
from leibler.network.nodes.estimation import Estimation

_COLLINEAR = 1e-12
"""Standardised terms are collinear in the directions that have less variance than this."""
_RESOLVED = 1e-11
"""Below this residual variance, rounding and the ridge would decide which parents score best."""


class AdditiveModel(RegressionModel):
    """An analysis of covariance with no interactions, with the residual standard error as sd."""

    name = "additive"

    def response(self, space: TermSpace, node: int) -> Response:
        return _LeastSquares(space, node)


class _LeastSquares(Response):
    """The node is in units of its sd, as are all the terms."""

    def __init__(self, space: TermSpace, node: int) -> None:
        super().__init__(space, node)
        self._count = space.statistics.count
        self._position = space.axis.starts[node]

    @property
    def ridge(self) -> float:
        return 1e-9 * max(self._count, 1.0)

    def solve(self, widths: Widths, near: Solution | None) -> Solution:
        positions = self.space.axis.positions(widths)
        products = self.space.sums.products.take(positions, 0)
        squares = products.take(positions, 1)
        squares.flat[:: len(positions) + 1] += _COLLINEAR * max(self._count, 1.0)
        slopes = np.linalg.solve(squares, products[:, self._position])
        n_terms = self.space.n_node_terms(widths)
        freedom = self._count - n_terms - 1
        left = self._residual_squares(widths, slopes)
        log_likelihood = -math.inf
        if freedom > 0:  # It is taken at the residual standard error, as for separate regressions.
            variance = max(left / max(freedom, 1), _RESOLVED)
            log_likelihood = -0.5 * (self._count * math.log(2 * math.pi * variance) + freedom)
        return Solution(
            widths, slopes, log_likelihood, n_terms + 2, np.array([[left / self._count]])
        )

    def residuals(self, solution: Solution, others: Widths) -> Floats:
        axis = self.space.axis
        products = self.space.sums.products
        explained = solution.coefficients @ products.take(axis.positions(solution.widths), 0)
        residuals = products[self._position] - explained
        if others is not axis.widths:
            residuals = residuals.take(axis.positions(others))
        return np.asarray(residuals / np.sqrt(solution.variance))

    def exact(self, solution: Solution) -> Solution:
        return solution

    def fitted(self, solution: Solution, prior: float) -> Node:
        space = self.space
        statistics = space.statistics
        widths = solution.widths
        positions = space.axis.positions(widths)
        ridge = _COLLINEAR * max(self._count, 1.0)
        inverse = space.inverse(positions, ridge)
        rank = round(len(positions) - ridge * np.trace(inverse))
        freedom = self._count - rank - 1
        variance = 1.0  # With no residual to go by, it is the column's own.
        if freedom >= 1 - 1e-9:
            variance = self._residual_squares(widths, solution.coefficients) / freedom

        unit = statistics.units.sd[self.node] or 1.0
        to_node = space.to_node_terms(widths)
        coefficients = unit * to_node @ solution.coefficients
        coefficients[0] += statistics.units.mean[self.node]
        spreads = (to_node @ inverse * to_node).sum(1)
        spreads[0] += 1 / self._count
        sd = unit * math.sqrt(variance)
        names = statistics.names
        node = Additive(
            names[self.node],
            parents=[names[parent] for parent in widths],
            baseline=coefficients[0],
            slopes=coefficients[1:],
            baseline_sd=sd,
            by_value=[names[parent] for parent in space.by_value(widths)],
        )
        return node.with_estimation(Estimation(self._count, stderr=sd * np.sqrt(np.abs(spreads))))

    def _residual_squares(self, widths: Widths, slopes: Floats) -> float:
        own = self.space.sums.products[self._position]
        explained = slopes @ own.take(self.space.axis.positions(widths))
        from_ridge = _COLLINEAR * max(self._count, 1.0) * (slopes @ slopes)
        return float(
            max(own[self._position] - explained - from_ridge, LEAST_VARIANCE * self._count)
        )
