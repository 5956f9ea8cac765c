"""Typed columns as the matrix that a kernel sees."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leibler.core.arrays import Floats
from leibler.core.parts import Parts

Columns = Sequence[NDArray[Any]]


class Encoding(NamedTuple):
    """A number becomes (x - centre) * factor. A discrete column becomes an indicator for each state."""

    sizes: tuple[int, ...]
    centres: Floats
    factors: Floats

    @classmethod
    def unscaled(cls, sizes: Sequence[int]) -> "Encoding":
        return cls(tuple(sizes), np.zeros(len(sizes)), np.ones(len(sizes)))

    @classmethod
    def standardising(cls, sizes: Sequence[int], columns: Parts) -> "Encoding":
        """Mean 0 and sd 1. A constant column is left out."""
        count, low, high, means, sds = np.stack(columns.collect(_extent, sizes), axis=1)
        varying = high.max(0) > low.min(0)
        reach, centres = (
            np.where(varying, high.max(0) - low.min(0), 1.0),
            np.average(means, 0, count),
        )
        spread = reach * np.sqrt(
            np.average((sds / reach) ** 2 + ((means - centres) / reach) ** 2, 0, count)
        )
        return cls(tuple(sizes), centres, 1 / np.where(varying, spread, np.inf))

    def spans(self) -> list[slice]:
        """The matrix's columns that stand for each of the table's."""
        widths = [
            size or int(factor != 0) for size, factor in zip(self.sizes, self.factors, strict=True)
        ]
        widths[-1] += not any(widths)  # A kernel needs one column, if only of zeros.
        return [
            slice(end - width, end) for end, width in zip(accumulate(widths), widths, strict=True)
        ]

    def stretches(self) -> Floats:
        """The factor of each column of the unscaled matrix: 1 for an indicator, 0 if left out."""
        factors = np.where(self.sizes, 1.0, self.factors)
        return np.repeat(factors, np.maximum(self.sizes, 1))

    def unstretched(self, rows: Floats) -> Floats:
        """Rows of the matrix in the features' own units, still centred. A column left out is 0."""
        stretches = self.stretches()
        kept = np.flatnonzero(stretches)
        unscaled = np.zeros((len(rows), len(stretches)))
        unscaled[:, kept] = rows[:, : len(kept)] / stretches[kept]
        return unscaled

    def matrix(self, columns: Columns) -> Floats:
        """An unknown state, with the code -1, has no indicator."""
        spans = self.spans()
        rows = np.empty((len(columns[0]), spans[-1].stop))
        for column, span, size, centre, factor in zip(columns, spans, *self, strict=True):
            rows[:, span] = (
                column[:, None] == np.arange(size)
                if size
                else ((column - centre) * factor)[:, None]
            )
        return rows


def _extent(columns: Columns, sizes: Sequence[int]) -> Floats:
    """The count, least, most, mean and sd of each column, where it holds numbers."""
    found: Floats = np.repeat(
        [[len(columns[0])], [np.inf], [-np.inf], [0.0], [0.0]], len(sizes), axis=1
    )
    for i, (size, column) in enumerate(zip(sizes, columns, strict=False)):
        if len(column) and not size:
            low, high = column.min(), column.max()
            shares = (column - low) / (high - low or 1.0)
            found[1:, i] = (
                low,
                high,
                low + (high - low) * shares.mean(),
                (high - low) * shares.std(),
            )
    return found
