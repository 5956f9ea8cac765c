"""Log weights in which a point mass outweighs any density.

An observation that an sd of 0 explains has an infinite density. So a *ranked* weight is a pair: the
number of such matches, and the log of everything else. Pairs add when weights multiply, and of two
pairs the one with more matches is infinitely larger. NumPy adds and orders complex numbers in just
that way, so the count is held as the real part and the log as the imaginary part.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leibler.core.arrays import Floats

LogWeights = NDArray[Any]
"""Plain logarithms, or ranked ones."""


def is_ranked(weights: LogWeights) -> bool:
    """Whether these weights carry counts of matches."""
    return bool(weights.dtype.kind == "c")


def ranked(logs: Floats, matches: ArrayLike = 0) -> LogWeights:
    """Pair logs with their counts of matches. What is impossible ranks below everything."""
    weights = np.empty(np.shape(logs), complex)
    weights.real = np.where(logs > -np.inf, matches, -np.inf)
    weights.imag = logs
    return weights


def alike(tables: list[LogWeights]) -> list[LogWeights]:
    """The same weights, all ranked if any is, so that they can be added."""
    if not any(map(is_ranked, tables)):
        return tables
    return [table if is_ranked(table) else ranked(table) for table in tables]


def log_part(weights: LogWeights) -> Floats:
    """The logs without the matches, which add nothing to a log probability."""
    return weights.imag if is_ranked(weights) else weights


def relative_to(weights: LogWeights, reference: LogWeights) -> LogWeights:
    """Divide by a reference weight, unless that is zero."""
    return np.asarray(weights - np.where(reference.real > -np.inf, reference, 0.0))


def unless_outweighed(relative: LogWeights) -> Floats:
    """Plain logs of weights relative to their peak or total; `-inf` if they match fewer."""
    return np.where(relative.real == 0, relative.imag, -np.inf) if is_ranked(relative) else relative
