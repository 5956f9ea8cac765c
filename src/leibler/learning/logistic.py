"""The likelihood of a multinomial logistic regression, which tests two discrete columns given continuous ones."""

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import log_softmax

from leibler.arrays import Floats, Ints, Scope
from leibler.learning.moments import rows_by_cell

if TYPE_CHECKING:
    from leibler.learning.statistics import Statistics

_MAX_STEPS, _LEAST_GAIN = 100, 1e-7


def newton_sums(cells: Ints, design: Floats, labels: Ints, coefficients: Floats) -> list[Floats]:
    """For each cell, the log likelihood, its gradient, and the negative of its Hessian.

    The axes of `coefficients` are the cells, the states but the last, and the rows of `design`.
    """
    count, states, width = coefficients.shape
    value, gradient = np.zeros(count), np.zeros(coefficients.shape)
    hessian = np.zeros((count, states, width, states, width))
    for cell, rows in rows_by_cell(cells, count):
        x, seen = design.take(rows, 1), labels[rows] == np.arange(states + 1)[:, None]
        logs = log_softmax(np.vstack([coefficients[cell] @ x, np.zeros(len(rows))]), axis=0)
        chances = np.exp(logs[:-1])
        value[cell], gradient[cell] = (logs * seen).sum(), (seen[:-1] - chances) @ x.T
        weighted = (chances[:, None] * x).reshape(-1, len(rows))
        hessian[cell] = -(weighted @ weighted.T).reshape(hessian.shape[1:])
        hessian[cell, range(states), :, range(states)] += (weighted @ x.T).reshape(states, width, width)
    return [value, gradient.reshape(count, -1, 1), hessian.reshape(count, states * width, -1)]


def logistic_likelihood(data: "Statistics", node: int, scope: Scope, continuous: Scope, factor: int | None) -> float:
    """The highest log likelihood of `node` on some continuous columns and a factor, apart in each configuration."""
    width = len(continuous) + (1 if factor is None else data.sizes[factor])
    shape = (math.prod(data.shape(scope)), data.sizes[node] - 1, width)
    if not (size := shape[1] * width):
        return 0.0
    data.budget.require(32 * size * (shape[0] * size + data.count // 2), f"a logistic test of {data.names[node]!r}")
    best, step, highest = np.zeros(shape), np.zeros(shape), np.full(shape[0], -np.inf)
    for _ in range(_MAX_STEPS):
        value, gradient, hessian = data.newton_sums(node, scope, continuous, factor, best + step)
        # The ridge keeps empty levels, and levels that the columns separate perfectly, solvable.
        newton = np.linalg.solve(hessian + 1e-9 * np.eye(size), gradient)
        gained = value >= highest
        best[gained], highest[gained] = (best + step)[gained], value[gained]
        step = np.where(gained[:, None, None], newton.reshape(shape), step / 4)
        if np.where(gained, (newton * gradient).sum((1, 2)), np.abs(step).max((1, 2))).max() < _LEAST_GAIN:
            break
    return float(highest.sum())
