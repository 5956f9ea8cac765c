"""Where most of a continuous column's values lie, if a few far ones inflate its sd."""

import math
import operator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leibler.core.arrays import Floats
from leibler.data.partition import Partition

if TYPE_CHECKING:
    from leibler.data.statistics.sufficient import Statistics

_REACH = 2.5
"""Values are pulled in to this many sds from the mean."""
_HEAVY = 0.8
"""A column has far values if that leaves less than this share of its sd."""
_SETTLED = 0.95
"""The sd is settled once a further pass leaves this share of it."""
_NOTHING = 1e-10
"""Of the column's whole sd."""
_MOST_PASSES = 25


class Bulk(NamedTuple):
    """The mean and the sd of a column whose far values have been pulled in."""

    mean: float
    sd: float


def heavy_tailed(statistics: "Statistics", columns: list[int]) -> dict[int, Bulk]:
    """The bulk of those columns that have far values, by repeated winsorising (Huber, 1964).

    A column that is nearly all one value has no bulk: its sd never settles.
    """
    if not columns:
        return {}
    units = statistics.units
    whole = {i: Bulk(units.mean[i], units.sd[i]) for i in columns if units.sd[i]}
    pulled_in = _winsorised(statistics, whole)
    unsettled = {i: bulk for i, bulk in pulled_in.items() if bulk.sd < _HEAVY * whole[i].sd}
    settled: dict[int, Bulk] = {}
    for _ in range(_MOST_PASSES):
        pulled_in = _winsorised(statistics, unsettled)
        settled |= {
            i: bulk for i, bulk in pulled_in.items() if bulk.sd > _SETTLED * unsettled[i].sd
        }
        unsettled = {i: bulk for i, bulk in pulled_in.items() if i not in settled}
    return settled


def _winsorised(statistics: "Statistics", bulks: dict[int, Bulk]) -> dict[int, Bulk]:
    """The bulks after one more pass, without those that shrink to nothing."""
    if not bulks:
        return {}
    sums = statistics.dataset.parts.reduce(operator.add, _winsorised_sums, bulks)
    found = {}
    for (column, bulk), (shift, square) in zip(bulks.items(), sums / statistics.count, strict=True):
        sd = bulk.sd * math.sqrt(max(square - shift**2, 0))
        if sd > _NOTHING * statistics.units.sd[column]:
            found[column] = Bulk(bulk.mean + shift * bulk.sd, sd)
    return found


def _winsorised_sums(partition: Partition, bulks: dict[int, Bulk]) -> Floats:
    """(columns, 2): the sums of the standardised values, once pulled in, and of their squares."""
    sums = []
    for column, bulk in bulks.items():
        values = ((partition.columns[column] - bulk.mean) / bulk.sd).clip(-_REACH, _REACH)
        weighted = values if partition.weights is None else values * partition.weights
        sums.append([weighted.sum(), weighted @ values])
    return np.array(sums)
