"""Where most of a continuous column's values lie, if a few far ones inflate its sd."""

import operator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leibler.core.arrays import Floats
from leibler.data.partition import Partition

if TYPE_CHECKING:
    from leibler.data.statistics.sufficient import Statistics

_REACH = 3.0
"""Values are pulled in to this many sds from the mean."""
_SETTLED = 0.8
"""The sd is settled once that leaves this share of it."""
_MOST_PASSES = 8


class Bulk(NamedTuple):
    """The mean and the sd of a column whose far values have been pulled in."""

    mean: float
    sd: float


def heavy_tailed(statistics: "Statistics", columns: list[int]) -> dict[int, Bulk]:
    """The bulk of those columns that have far values, by repeated winsorising (Huber, 1964)."""
    if not columns:
        return {}
    units = statistics.units
    unsettled = {i: Bulk(units.mean[i], units.sd[i]) for i in columns if units.sd[i]}
    found: dict[int, Bulk] = {}
    for _ in range(_MOST_PASSES):
        if not unsettled:
            break
        sums = statistics.dataset.parts.reduce(operator.add, _winsorised_sums, unsettled)
        shifts, squares = sums.T / statistics.count
        shares = np.sqrt(np.maximum(squares - shifts**2, 0))
        unsettled = {
            column: Bulk(bulk.mean + shift * bulk.sd, share * bulk.sd)
            for (column, bulk), shift, share in zip(unsettled.items(), shifts, shares, strict=True)
            if 0 < share < _SETTLED
        }
        found |= unsettled
    return found


def _winsorised_sums(partition: Partition, bulks: dict[int, Bulk]) -> Floats:
    """(columns, 2): the sums of the standardised values, once pulled in, and of their squares."""
    sums = []
    for column, bulk in bulks.items():
        values = ((partition.columns[column] - bulk.mean) / bulk.sd).clip(-_REACH, _REACH)
        weighted = values if partition.weights is None else values * partition.weights
        sums.append([weighted.sum(), weighted @ values])
    return np.array(sums)
