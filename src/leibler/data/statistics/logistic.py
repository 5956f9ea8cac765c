"""The likelihood of a multinomial logistic regression, which tests two discrete columns given continuous ones."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leibler.core.arrays import Floats, Scope

if TYPE_CHECKING:
    from leibler.data.statistics.local import Statistics

_MAX_STEPS, _SMALL_GAIN, _NO_GAIN = 100, 1e-3, 1e-8


class Regression(NamedTuple):
    """Of a node on continuous columns, with an intercept for each level, apart in each configuration of `scope`."""

    node: int
    scope: Scope
    continuous: Scope
    levels: Scope = ()


class Block(NamedTuple):
    """Some rows of one configuration. `observed` holds the sums of the design in each state but the last."""

    cell: int
    design: Floats
    observed: Floats


def newton_sums(blocks: Iterable[Block], coefficients: Floats) -> list[Floats]:
    """For each cell, the log likelihood, its gradient, and the negative of its Hessian.

    The axes of `coefficients` are the cells, the states but the last, and the rows of the design.
    """
    count, states, width = coefficients.shape
    value, gradient = np.zeros(count), np.zeros(coefficients.shape)
    outer, inner = (
        np.zeros((count, states * width, states * width)),
        np.zeros((count, states * width, width)),
    )
    for cell, design, observed in blocks:
        odds = coefficients[cell] @ design
        top = odds.max(0, initial=0)
        np.exp(odds - top, out=odds)
        total = odds.sum(0) + np.exp(-top)
        weighted = ((odds / total)[:, None] * design).reshape(states * width, -1)
        value[cell] += np.vdot(coefficients[cell], observed) - (np.log(total) + top).sum()
        gradient[cell] += observed - weighted.sum(1).reshape(states, width)
        outer[cell] -= weighted @ weighted.T
        inner[cell] += weighted @ design.T
    diagonal = np.einsum("cihij->cihj", outer.reshape(count, states, width, states, width))
    diagonal += inner.reshape(diagonal.shape)
    return [value, gradient.reshape(count, -1, 1), outer]


def logistic_fit(
    data: "Statistics", model: Regression, start: Floats | None = None
) -> tuple[float, Floats]:
    """The highest log likelihood, and coefficients near it. `start` has those of the model without levels."""
    levels = math.prod(data.shape(model.levels))
    shape = (
        math.prod(data.shape(model.scope)),
        data.sizes[model.node] - 1,
        levels + len(model.continuous),
    )
    if not (size := shape[1] * shape[2]):
        return 0.0, np.zeros(shape)
    width = 1 + len(model.continuous)
    need = 32 * shape[0] * (size**2 + levels * (shape[1] * width) ** 2) + 16 * width * data.count
    data.budget.require(need, f"a logistic test of {data.names[model.node]!r}")
    best = (
        np.zeros(shape)
        if start is None
        else start.repeat([levels] + [1] * len(model.continuous), -1)
    )
    # Each level is summed as a configuration of its own, which has one of the intercepts and all the slopes.
    columns = np.array([[level, *range(levels, shape[2])] for level in range(levels)])
    places = np.arange(size).reshape(shape[1:])[:, columns].swapaxes(0, 1).reshape(levels, -1)
    step, highest, foreseen = np.zeros(shape), np.full(shape[0], -np.inf), np.zeros(shape[0])
    for _ in range(_MAX_STEPS):
        parts = data.newton_sums(
            model, (best + step).reshape(-1, size)[:, places].reshape(-1, shape[1], width)
        )
        value, gradient = parts[0].reshape(-1, levels).sum(1), np.zeros((shape[0], size, 1))
        hessian = np.zeros((shape[0], size, size))
        for level, own in enumerate(places):
            gradient[:, own] += parts[1][level::levels]
            hessian[:, own[:, None], own] += parts[2][level::levels]
        # The ridge keeps empty levels, and levels that the columns separate perfectly, solvable.
        newton = np.linalg.solve(hessian + 1e-11 * np.eye(size), gradient)
        gained = value >= highest
        best[gained], highest[gained] = (best + step)[gained], value[gained]
        step = np.where(gained[:, None, None], newton.reshape(shape), step / 4)
        # Gains that shrink only steadily, as an outlier's do, can grow again. Near the top they fall far faster.
        enough = (foreseen / 50).clip(_NO_GAIN, _SMALL_GAIN)
        foreseen = gained * (newton * gradient).sum((1, 2)) / 2
        if (
            np.where(
                gained, foreseen, np.abs((step.reshape(gradient.shape) * gradient).sum((1, 2)))
            )
            < enough
        ).all():
            highest += foreseen  # So near the top, the last step's gain is known without taking it.
            break
    return float(highest.sum()), best
