"""Labelled rows, here or spread over Dask's workers. What is drawn from them does not depend on how they are split."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leibler.core.arrays import Floats, Ints
from leibler.core.extras import optional
from leibler.core.parts import Parts
from leibler.gp.encoding import Columns, Encoding
from leibler.gp.solvers.sites import Labels
from leibler.gp.solvers.sparse import Basis, LocalRows, Rows


@dataclass(frozen=True)
class _Part:
    rows: Floats
    codes: Ints

    def __sizeof__(self) -> int:
        return self.rows.nbytes + self.codes.nbytes  # Dask spills to disk by this measure.

    def counts(self, classes: int) -> Ints:
        return np.bincount(self.codes, minlength=classes)

    def pair(self, first: int, second: int) -> "_Part":
        own = (self.codes == first) | (self.codes == second)
        return _Part(
            self.rows if own.all() else self.rows[own], (self.codes[own] == second).astype(np.int8)
        )

    def take(self, ranks: list[Ints]) -> "_Part":
        chosen = np.sort(
            np.concatenate(
                [np.flatnonzero(self.codes == code)[each] for code, each in enumerate(ranks)]
            )
        )
        return _Part(self.rows[chosen], self.codes[chosen])

    def labels(self, basis: Basis) -> Floats:
        return np.array(
            [2.0 * self.codes - 1, basis.kernel.diag(self.rows) if len(self.rows) else []]
        )


class Examples:
    def __init__(self, parts: Parts, classes: int) -> None:
        self._parts = parts
        self._counts = np.array(parts.collect(_Part.counts, classes))
        self.counts: Ints = self._counts.sum(0)

    @classmethod
    def encoded(cls, columns: Parts, encoding: Encoding, classes: int) -> "Examples":
        """Each part is a list of typed columns, with the classes' codes last."""
        return cls(columns.map(_encoded, encoding), classes)

    def pair(self, first: int, second: int) -> "Examples":
        return (
            self
            if len(self.counts) == 2
            else Examples(self._parts.map(_Part.pair, first, second), 2)
        )

    def take(self, ranks: Sequence[Ints]) -> tuple[Floats, Ints]:
        """Gather, in their own order, the rows at these positions within each class."""
        starts = self._counts.cumsum(0) - self._counts
        local = [
            [
                each[(each >= start) & (each < start + count)] - start
                for each, start, count in zip(ranks, first, counts, strict=True)
            ]
            for first, counts in zip(starts, self._counts, strict=True)
        ]
        taken = self._parts.collect(_Part.take, Parts(local))
        return np.concatenate([part.rows for part in taken]), np.concatenate(
            [part.codes for part in taken]
        )

    def sample(self, most: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """About `most` rows, or all, in which a rare class keeps enough of its own to be learned from."""
        counts, total = self.counts, int(self.counts.sum())
        if total <= most:
            return self.take(list(map(np.arange, counts)))
        wanted = np.minimum(
            np.maximum(counts * most // total, max(most // (3 * len(counts)), 2)), counts
        )
        wanted[counts.argmax()] = max(wanted.max() - (wanted.sum() - most), most // len(counts), 1)
        return self.take(
            [
                rng.choice(count, min(n, count), replace=False)
                for count, n in zip(counts, wanted, strict=True)
            ]
        )

    def thinned(self, step: int) -> "Examples":
        taken = self.take([np.arange(0, count, step) for count in self.counts])
        return Examples(Parts([_Part(*taken)]), len(self.counts))

    def on_basis(self, basis: Basis, offset: float, room: float) -> tuple[Rows, Labels]:
        """Two classes, ready for sparse EP that may use `room` bytes for blocks of rows."""
        if self._parts.remote:
            rows: Rows = (remote := _RemoteRows(self._parts, basis, self._counts.sum(1).tolist()))
            sign, variance = remote.vectors(self._parts.map(_Part.labels, basis), 2)
        else:
            (part,) = self._parts.items
            rows = LocalRows(basis, part.rows, room)
            sign, variance = part.labels(basis)
        return rows, Labels(sign, offset, variance)


def _encoded(columns: Columns, encoding: Encoding) -> _Part:
    return _Part(encoding.matrix(columns[:-1]), columns[-1])


class _RemoteRows:
    """The vectors are Dask arrays with a chunk for each part, so the sites never leave the workers.

    Features are computed again on each pass, as Dask could not count or spill them if they were kept.
    """

    def __init__(self, parts: Parts, basis: Basis, lengths: list[int]) -> None:
        filled = [i for i, length in enumerate(lengths) if length]
        self._filled, self._lengths = filled, [lengths[i] for i in filled]
        self._parts, self._basis = (
            Parts([parts.items[i] for i in filled], True),
            optional("dask").delayed(basis, traverse=False).persist(),
        )

    def vectors(self, parts: Parts, count: int) -> Any:
        items = (
            parts.items
            if len(parts.items) == len(self._filled)
            else [parts.items[i] for i in self._filled]
        )
        array = optional("dask.array")
        return array.concatenate(
            [
                array.from_delayed(item, (count, n), float)
                for item, n in zip(items, self._lengths, strict=True)
            ],
            1,
        )

    def _arguments(self, vectors: tuple[Any, ...]) -> list[Parts]:
        return [
            Parts([self._basis] * len(self._lengths)),
            *(Parts(list(vector.to_delayed())) for vector in vectors),
        ]

    def keep(self, *vectors: Any) -> Any:
        return optional("dask").persist(*vectors)

    def total(self, work: Callable[..., Floats], *vectors: Any) -> Floats:
        return self._parts.reduce(
            operator.add, _on_part, "total", (work,), *self._arguments(vectors)
        )

    def each(self, work: Callable[..., Floats], outputs: int, *vectors: Any) -> Any:
        return self.vectors(
            self._parts.map(_on_part, "each", (work, outputs), *self._arguments(vectors)), outputs
        )


def _on_part(
    part: _Part, method: str, leading: tuple[Any, ...], basis: Basis, *vectors: Floats
) -> Floats:
    return np.asarray(
        getattr(LocalRows(basis, part.rows, math.inf, keep=False), method)(*leading, *vectors)
    )
