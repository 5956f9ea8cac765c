"""Sparse EP's passes over rows that are on Dask's workers."""

import math
import operator
from collections.abc import Callable
from typing import Any

from leibler.core.arrays import Floats
from leibler.core.extras import optional
from leibler.core.parts import Parts
from leibler.gp.solvers.inducing import InducingBasis, LocalBlocks


class RemoteBlocks:
    """`FeatureBlocks` whose vectors are Dask arrays, so that the sites never leave the workers.

    Each part of the rows has a chunk. Features are computed again on each pass, as Dask could not
    count or spill them if they were kept.
    """

    def __init__(self, parts: Parts, basis: InducingBasis, lengths: list[int]) -> None:
        filled = [item for item, length in zip(parts.items, lengths, strict=True) if length]
        self._parts = Parts(filled, remote=True)
        self._lengths = [length for length in lengths if length]
        self._basis = optional("dask").delayed(basis, traverse=False).persist()

    def vectors(self, work: Callable[..., Floats], outputs: int, *arguments: Any) -> Any:
        """`work(part, *arguments)` for every part, as one Dask array of shape (outputs, rows)."""
        array = optional("dask.array")
        results = self._parts.map(work, *arguments).items
        chunks = [
            array.from_delayed(result, (outputs, length), float)
            for result, length in zip(results, self._lengths, strict=True)
        ]
        return array.concatenate(chunks, 1)

    def keep(self, *vectors: Any) -> Any:
        return optional("dask").persist(*vectors)

    def total(self, work: Callable[..., Floats], *vectors: Any) -> Floats:
        return self._parts.reduce(operator.add, _total, work, *self._by_part(vectors))

    def joined(self, work: Callable[..., Floats], outputs: int, *vectors: Any) -> Any:
        return self.vectors(_joined, outputs, work, outputs, *self._by_part(vectors))

    def _by_part(self, vectors: tuple[Any, ...]) -> list[Parts]:
        """The basis, and then each vector, with an item for each part."""
        bases = Parts([self._basis] * len(self._lengths))
        return [bases, *(Parts(list(vector.to_delayed())) for vector in vectors)]


def _total(
    part: Any, work: Callable[..., Floats], basis: InducingBasis, *vectors: Floats
) -> Floats:
    return LocalBlocks(basis, part.rows, math.inf, keep=False).total(work, *vectors)


def _joined(
    part: Any, work: Callable[..., Floats], outputs: int, basis: InducingBasis, *vectors: Floats
) -> Floats:
    return LocalBlocks(basis, part.rows, math.inf, keep=False).joined(work, outputs, *vectors)
