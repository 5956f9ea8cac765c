"""Means over rows drawn from a network, with as many rows as the accuracy needs."""

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Floats
from leibler.core.errors import LeiblerWarning
from leibler.core.numerical import NATS_ERROR, Numerical
from leibler.inference.sampling.forward import blocks, forward
from leibler.network import Evidence, Network

AIM = NATS_ERROR / 3
"""The standard error at which to stop, so that an error of `NATS_ERROR` is three of them."""
_FIRST_ROWS = 20_000
_MOST_ROWS = 2_000_000
_MOST_CELLS = 50_000_000
"""Rows times nodes, which bounds the time in a large network."""


class Average(NamedTuple):
    """The means of some terms."""

    means: Floats
    """(terms,)."""
    stderrs: Floats
    """(terms,)."""
    total: Numerical
    """Their sum."""


def draw(net: Network, count: int, rng: np.random.Generator) -> Evidence:
    """Complete rows."""
    return forward(net, range(len(net)), count, rng, Evidence())


def average(
    net: Network,
    terms: Callable[[Evidence], Floats],
    rng: np.random.Generator,
    samples: int | None = None,
) -> Average:
    """The means of `terms`, which gives (terms, rows), over so many rows or else over enough.

    A term that is infinite in any row has an infinite mean.
    """
    sums = _Sums()
    most = samples or max(min(_MOST_ROWS, _MOST_CELLS // len(net)), _FIRST_ROWS)
    wanted = samples or _FIRST_ROWS
    while sums.count < wanted:
        for count in blocks(net, wanted - sums.count):
            sums.add(terms(draw(net, count, rng)))
        stderr = sums.average().total.stderr
        if stderr > AIM:  # A fifth more than seems enough, so that this seldom repeats.
            wanted = math.ceil(min(most, 1.2 * sums.count * (stderr / AIM) ** 2))
    return sums.average()


class _Sums:
    """The mean and the variance in each block of rows, for each term and then for their sum."""

    def __init__(self) -> None:
        self.count = 0
        self._counts: list[int] = []
        self._means: list[Floats] = []
        self._variances: list[Floats] = []

    def add(self, terms: Floats) -> None:
        values = np.vstack([terms, terms.sum(0)])
        self.count += values.shape[1]
        self._counts.append(values.shape[1])
        self._means.append(values.mean(1))
        with np.errstate(invalid="ignore", over="ignore"):
            self._variances.append(values.var(1))

    def average(self) -> Average:
        means = np.average(self._means, axis=0, weights=self._counts)
        with np.errstate(invalid="ignore", over="ignore"):
            spreads = np.array(self._variances) + (np.array(self._means) - means) ** 2
        variances = np.average(spreads, axis=0, weights=self._counts)
        stderrs = np.where(np.isfinite(means), np.sqrt(variances / (self.count - 1)), 0.0)
        return Average(means[:-1], stderrs[:-1], Numerical(means[-1], stderrs[-1]))


def in_unit(nats: float, unit: float) -> float:
    """An amount in another unit. A numerical one keeps its standard error."""
    if isinstance(nats, Numerical):
        return Numerical(nats / unit, nats.stderr / unit)
    return nats / unit


def stderr_of(value: float) -> float:
    """A number's standard error, which is 0 if it is exact."""
    return value.stderr if isinstance(value, Numerical) else 0.0


def warn_if_rough(stderr: float, what: str) -> None:
    """Tell the caller of a public function that this error, in nats, misses the accuracy."""
    if stderr > NATS_ERROR:
        warning = LeiblerWarning(
            f"{what} has no closed form, and the budget of samples leaves an error of about "
            f"{stderr:.2g} nats, where the aim is {NATS_ERROR}"
        )
        warnings.warn(warning, stacklevel=3)
