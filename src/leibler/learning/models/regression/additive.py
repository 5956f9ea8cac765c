"""The local model "additive": least squares in which each discrete parent shifts the mean.

Every such regression among some columns comes from the one matrix of their terms' products.
"""

import math

import numpy as np

from leibler.core.arrays import Floats
from leibler.core.moments import norms
from leibler.data.statistics.terms import Widths
from leibler.learning.models.regression.base import RegressionModel
from leibler.learning.models.regression.response import LEAST_VARIANCE, Response, Solution
from leibler.learning.models.regression.space import TermSpace
from leibler.network import Additive, Node
from leibler.network.nodes.estimation import Estimation

_COLLINEAR = 1e-12
"""A variance that a score adds to each standardised term, which keeps collinear ones harmless."""
_RESOLVED = 1e-11
"""Below this residual variance, rounding and the ridge would decide which parents score best."""
_ALIASED = 1e-6
"""A slope is not identified if this share of it lies along a direction in which no term varies."""
_LEAST_FREEDOM = 1 - 1e-9
"""An sd needs one degree of freedom. Weights may sum to just below that by rounding."""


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
        products = self.space.products.take(positions, 0)
        squares = products.take(positions, 1)
        ridge = _COLLINEAR * max(self._count, 1.0)
        squares.flat[:: len(positions) + 1] += ridge
        slopes = np.linalg.solve(squares, products[:, self._position]).astype(float)
        n_terms = self.space.n_node_terms(widths)
        freedom = self._count - n_terms - 1
        explained = slopes @ products[:, self._position] + ridge * (slopes @ slopes)
        total = self.space.products[self._position, self._position]
        left = max(total - explained, LEAST_VARIANCE * self._count)
        log_likelihood = -math.inf
        if freedom > 0:  # It is taken at the residual standard error, as for separate regressions.
            variance = max(left / max(freedom, 1), _RESOLVED)
            log_likelihood = -0.5 * (self._count * math.log(2 * math.pi * variance) + freedom)
        return Solution(
            widths, slopes, log_likelihood, n_terms + 2, np.array([[left / self._count]])
        )

    def residuals(self, solution: Solution, others: Widths) -> Floats:
        axis = self.space.axis
        products = self.space.products
        explained = solution.coefficients @ products.take(axis.positions(solution.widths), 0)
        residuals = products[self._position] - explained
        if others is not axis.widths:
            residuals = residuals.take(axis.positions(others))
        return np.asarray(residuals / np.sqrt(solution.variance))

    def exact(self, solution: Solution) -> Solution:
        return solution

    def fitted(self, solution: Solution, prior: float) -> Node:
        """Collinear terms share their slope, which then has no standard error."""
        space = self.space
        widths = solution.widths
        positions = space.axis.positions(widths)
        products = space.products[positions]
        squares, directions = np.linalg.eigh(products[:, positions])
        independent = squares > LEAST_VARIANCE * squares.max(initial=self._count)
        root = directions[:, independent] / np.sqrt(squares[independent])  # Of the inverse.
        projections = products[:, self._position] @ root
        freedom = self._count - len(projections) - 1
        variance = 1.0  # With no residual to go by, it is the column's own.
        if freedom >= _LEAST_FREEDOM:
            left = space.products[self._position, self._position] - projections @ projections
            variance = max(left / freedom, LEAST_VARIANCE)

        units = space.statistics.units
        unit = units.sd[self.node] or 1.0
        sd = unit * math.sqrt(variance)
        to_node = space.to_node_terms(widths)
        coefficients = unit * (to_node @ root @ projections)
        coefficients[0] += units.mean[self.node]
        stderr = sd * norms(to_node @ root)
        stderr[0] = math.hypot(stderr[0], sd / math.sqrt(self._count))
        aliased = norms(to_node @ directions[:, ~independent]) >= _ALIASED * norms(to_node)
        stderr[1:][aliased[1:]] = np.nan
        parents, by_value = space.parent_names(widths)
        name = space.statistics.names[self.node]
        node = Additive(name, parents, coefficients[0], coefficients[1:], sd, by_value=by_value)
        return node.with_estimation(Estimation(self._count, stderr=stderr))
