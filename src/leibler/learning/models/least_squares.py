"""A regression in each configuration, and what stands in where one has too few rows."""

import math
import operator
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Bools, Floats
from leibler.core.moments import Moments, Regression, norms

_LEAST_FREEDOM = 1 - 1e-9
"""A regression needs one degree of freedom. Weights may sum to just below that by rounding."""
_COLLINEAR = 1e-12
"""A regressor with less than this share of its sd to itself has no weight of its own."""
_CONVINCING_FREEDOM = 5
"""An exact fit with fewer degrees of freedom than this may be an accident."""


class LeastSquares(NamedTuple):
    """A regression for each configuration, which the leading axes stand for."""

    coefficients: Floats
    """(..., 1 + regressors): the intercept, then the weights."""
    sd: Floats
    """(...): the residual standard error."""
    freedom: Floats
    """(...): its degrees of freedom."""


def least_squares(moments: Moments, intercepts: int = 1) -> LeastSquares:
    """The last variable on the others. `intercepts` is the number of means that were estimated."""
    regression = moments.regression()
    regressors = moments.mean.shape[-1] - 1
    freedom = moments.weight - intercepts - regressors
    correction = np.sqrt(moments.weight / np.where(freedom > 0, freedom, np.inf))
    return LeastSquares(regression.coefficients, regression.sd * correction, freedom)


def least_squares_of_each(summaries: Sequence[Moments]) -> list[LeastSquares]:
    """The least squares of many families. All those with as many variables take one call."""
    fits: dict[int, LeastSquares] = {}
    for width, positions in _by_width(summaries).items():
        alike = [summaries[position] for position in positions]
        fits.update(zip(positions, _solved_together(alike, width), strict=True))
    return [fits[position] for position in range(len(summaries))]


def _by_width(summaries: Sequence[Moments]) -> dict[int, list[int]]:
    """The positions of the families that have each number of variables."""
    positions: dict[int, list[int]] = defaultdict(list)
    for position, moments in enumerate(summaries):
        positions[moments.mean.shape[-1]].append(position)
    return positions


def _stacked(summaries: Sequence[Moments], width: int) -> Moments:
    """The configurations of these families, all on one axis."""
    return Moments(
        weight=np.concatenate([each.weight.ravel() for each in summaries]),
        mean=np.concatenate([each.mean.reshape(-1, width) for each in summaries]),
        root=np.concatenate([each.root.reshape(-1, width, width) for each in summaries]),
    )


def _solved_together(summaries: Sequence[Moments], width: int) -> list[LeastSquares]:
    """Stack the configurations of these families, solve them all, and take them apart again."""
    solved = least_squares(_stacked(summaries, width))
    fits = []
    start = 0
    for moments in summaries:
        shape = moments.weight.shape
        own = slice(start, start + moments.weight.size)
        fit = LeastSquares(
            coefficients=solved.coefficients[own].reshape(*shape, -1),
            sd=solved.sd[own].reshape(shape),
            freedom=solved.freedom[own].reshape(shape),
        )
        fits.append(fit)
        start = own.stop
    return fits


def standard_errors_of_each(summaries: Sequence[Moments]) -> list[Floats]:
    """For each family, those of its coefficients in one configuration after another."""
    found: dict[int, Floats] = {}
    for width, positions in _by_width(summaries).items():
        alike = [summaries[position] for position in positions]
        errors = _standard_errors(_stacked(alike, width)).ravel()
        start = 0
        for position, moments in zip(positions, alike, strict=True):
            found[position] = errors[start : start + moments.mean.size]
            start += moments.mean.size
    return [found[position] for position in range(len(summaries))]


def _standard_errors(moments: Moments) -> Floats:
    """(configurations, 1 + regressors). NaN where rows are too few, or regressors collinear.

    With L the regressors' triangular root, the weights have the covariance s^2 (L L')^-1 / n.
    """
    root = moments.root[:, :-1, :-1]
    regressors = root.shape[-1]
    freedom = moments.weight - 1 - regressors
    independent = np.abs(root.diagonal(axis1=1, axis2=2)) > _COLLINEAR * norms(root)
    known = (freedom >= _LEAST_FREEDOM) & independent.all(1)
    inverse = np.linalg.inv(np.where(known[:, None, None], root, np.eye(regressors)))
    distance = norms((inverse @ moments.mean[:, :-1, None])[..., 0])
    factors = np.column_stack([np.hypot(1, distance), norms(inverse.mT)])
    of_mean = np.abs(moments.root[:, -1, -1]) / np.sqrt(np.where(known, freedom, np.nan))
    return np.asarray(factors * of_mean[:, None])


def mean_and_sd(moments: Moments) -> tuple[float, float]:
    """The last variable's mean and sample sd, over all configurations."""
    weights = moments.weight.ravel().tolist()
    means = moments.mean[..., -1].ravel().tolist()
    roots = moments.root[..., -1, :].reshape(len(weights), -1).tolist()
    total = sum(weights)
    mean = sum(map(operator.mul, weights, means)) / (total or 1.0)
    spreads = [
        math.sqrt(weight) * math.hypot(own - mean, *root)
        for weight, own, root in zip(weights, means, roots, strict=True)
    ]
    return mean, math.hypot(*spreads) / math.sqrt(max(total - 1, 1))


def regularised(
    moments: Moments, fit: LeastSquares, prior: float, tied: Bools | bool
) -> Regression:
    """Least squares, but for the configurations that have too few rows or no residual.

    With a `prior` of 0, those with too few rows are undefined, which is NaN. Otherwise they borrow
    the weights and the sd of a regression that all configurations share. An sd of 0, or a small one
    in a `tied` configuration, is raised as if `prior` more rows had had that shared sd.
    """
    scarce = fit.freedom < _LEAST_FREEDOM
    if not prior:
        coefficients = np.where(scarce[..., None], np.nan, fit.coefficients)
        return Regression(coefficients, np.where(scarce, np.nan, fit.sd))
    tied = tied | (fit.sd == 0)
    if not (scarce | tied).any():
        return Regression(fit.coefficients, fit.sd)

    overall = moments.reshaped(-1).pooled().compact()
    shared = _shared_regression(moments, overall)
    borrowed = _borrowed(moments, overall, shared)
    least_sd = tied * shared.sd * np.sqrt(prior / (prior + np.maximum(fit.freedom, 0)))
    return Regression(
        coefficients=np.where(scarce[..., None], borrowed.coefficients, fit.coefficients),
        sd=np.where(scarce, borrowed.sd, np.maximum(fit.sd, least_sd)),
    )


def _shared_regression(moments: Moments, overall: Moments) -> Regression:
    """One set of weights for all configurations, each of which keeps its own mean.

    This is the analysis of covariance. If there are too few rows even for it, the weights are 0.
    """
    flat = moments.reshaped(-1)
    within = flat._replace(mean=np.zeros_like(flat.mean)).pooled().compact()
    fit = least_squares(within, intercepts=int(np.count_nonzero(moments.weight)))
    accidental = fit.sd == 0 and fit.freedom < _CONVINCING_FREEDOM
    if fit.freedom >= 1 and not accidental:
        return Regression(fit.coefficients, fit.sd)
    correction = np.sqrt(overall.weight / np.maximum(overall.weight - 1, 1))
    return Regression(np.zeros_like(fit.coefficients), norms(overall.root[-1]) * correction)


def _borrowed(moments: Moments, overall: Moments, shared: Regression) -> Regression:
    """For each configuration, the shared regression through its own mean, if it has rows."""
    seen = moments.weight > 0
    weights = shared.coefficients[1:]
    means = np.where(seen[..., None], moments.mean, overall.mean)
    coefficients = np.broadcast_to(shared.coefficients, means.shape).copy()
    coefficients[..., 0] = means[..., -1] - means[..., :-1] @ weights
    # A configuration with no rows could lie anywhere that the others do.
    overall_sd = norms(overall.root[-1] - weights @ overall.root[:-1])
    unseen_sd = np.maximum(overall_sd, shared.sd)
    return Regression(coefficients, np.where(seen, shared.sd, unseen_sd))
