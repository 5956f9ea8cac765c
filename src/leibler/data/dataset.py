"""A table as the algorithms see it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leibler.core.arrays import Floats, Ints, is_missing
from leibler.core.parts import Parts
from leibler.core.states import Levels
from leibler.data.columns.frames import typed_frame


@dataclass(frozen=True, eq=False)
class Heading:
    """The names, kinds and states of a table's columns."""

    states: dict[str, Levels]

    @property
    def names(self) -> list[str]:
        return list(self.states)

    @property
    def sizes(self) -> list[int]:
        return [len(levels or ()) for levels in self.states.values()]


@dataclass(frozen=True, eq=False)
class Table(Heading):
    """Typed columns: state codes with -1 for missing, or numbers with NaN."""

    columns: list[NDArray[Any]]
    weights: Floats | None = None
    ranks: Mapping[str, int] | None = None
    """The order in which a search takes the columns, if not by name."""

    @property
    def count(self) -> int:
        return len(self.columns[0])

    @property
    def parts(self) -> Parts:
        return Parts([self])

    def completed(self, parts: Parts) -> "Table":
        """The table that these parts make, with its missing cells filled in."""
        table: Table = parts.items[0]
        return table

    def missing(self) -> dict[str, int]:
        """The number of missing cells in each column that has any."""
        gappy = [
            (name, each)
            for name, each in zip(self.states, self.columns, strict=True)
            if _has_gaps(each)
        ]
        return {name: int(is_missing(column).sum()) for name, column in gappy}

    def rows(self, rows: Ints | slice) -> "Table":
        weights = None if self.weights is None else self.weights[rows]
        return Table(self.states, [column[rows] for column in self.columns], weights)

    def complete_rows(self) -> "Table":
        return self.rows(
            np.flatnonzero(~np.logical_or.reduce([is_missing(column) for column in self.columns]))
        )

    def select(self, names: Iterable[str]) -> "Table":
        columns, states = (
            dict(zip(self.states, self.columns, strict=True)),
            {n: self.states[n] for n in names},
        )
        return replace(self, states=states, columns=[columns[name] for name in states])

    def to_frame(self, index: Any = None) -> pd.DataFrame:
        return typed_frame(dict(zip(self.states, self.columns, strict=True)), self.states, index)

    def __sizeof__(self) -> int:
        return sum(column.nbytes for column in self.columns)  # Dask spills to disk by this measure.


def _has_gaps(column: NDArray[Any]) -> bool:
    return bool(
        np.isnan(lowest := column.min(initial=0)) or (column.dtype.kind != "f" and lowest < 0)
    )
