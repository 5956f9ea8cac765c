"""Randomly shifted lattice rules: points that fill the unit cube far more evenly than random ones.

Each shift of a lattice gives an unbiased estimate of an integral, so several give a standard error
(Cranley and Patterson 1976). In one dimension this is the trapezoid rule.
"""

from functools import lru_cache

import numpy as np

from leibler.core.arrays import Floats, Ints

_CANDIDATES = 24
"""How many multipliers are tried for each dimension."""
_SEARCHED_DIMENSIONS = 40
"""Later dimensions take the first that is tried."""
_DIMENSION_WEIGHT = 0.05
"""The smaller it is, the more the search cares for pairs of dimensions over larger sets."""


def random_shifts(dimensions: int, shifts: int, points: int, rng: np.random.Generator) -> Floats:
    """(dimensions, shifts), stratified so that they cannot all fall on one side of a jump."""
    strata = rng.permuted(np.tile(np.arange(shifts), (dimensions, 1)), axis=1)
    offsets = (strata + rng.random(strata.shape)) / shifts
    offsets[:1] /= points  # A larger shift of the first dimension only renumbers the points.
    return np.asarray(offsets)


def shifted_lattice(points: int, shifts: Floats) -> Floats:
    """(dimensions, shifts * points): each shift's points in turn. `points` is a power of 2."""
    dimensions, count = shifts.shape
    lattice = np.outer(_multipliers(dimensions, points), np.arange(points)) % points / points
    shifted = lattice[:, None, :] + shifts[:, :, None]
    shifted -= shifted >= 1
    return np.asarray(shifted.reshape(dimensions, count * points))


@lru_cache(maxsize=256)
def _multipliers(dimensions: int, points: int) -> Ints:
    """A generating vector, chosen a component at a time (Sloan and Reztsov 2002)."""
    rng = np.random.default_rng(0)
    steps = np.arange(points)
    x = steps / points
    kernel = 1 + _DIMENSION_WEIGHT * 2 * np.pi**2 * (x**2 - x + 1 / 6)
    chosen = np.ones(dimensions, int)
    product = kernel
    for dimension in range(1, dimensions):
        candidates = 2 * rng.integers(max(points // 2, 1), size=_CANDIDATES) + 1
        best = 0
        if dimension < _SEARCHED_DIMENSIONS:
            factors = kernel[np.outer(candidates, steps) & (points - 1)]
            best = int((factors @ product).argmin())  # The least worst-case error.
            product = product * factors[best]
        chosen[dimension] = candidates[best]
    return chosen
