"""The training rows, here or on Dask's workers.

What is drawn from them does not depend on how they are split into parts: a row is asked for by its
*rank*, which is its position among all rows of its class.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leibler.core.arrays import Floats, Ints
from leibler.core.parts import Parts
from leibler.gp.encoding import Columns, Encoding
from leibler.gp.likelihoods import Likelihood
from leibler.gp.marginal_likelihood import signs
from leibler.gp.solvers.inducing import FeatureBlocks, InducingBasis, LocalBlocks
from leibler.gp.solvers.sites import LikelihoodTerms
from leibler.gp.training.remote import RemoteBlocks


@dataclass(frozen=True)
class LabelledRows:
    """Encoded rows in memory, with their classes."""

    rows: Floats
    """(rows, columns)."""
    codes: Ints

    def __sizeof__(self) -> int:
        return self.rows.nbytes + self.codes.nbytes  # Dask spills to disk by this measure.

    def counts(self, classes: int) -> Ints:
        return np.bincount(self.codes, minlength=classes)

    def pair(self, first: int, second: int) -> "LabelledRows":
        """The rows of two classes, which become 0 and 1."""
        own = (self.codes == first) | (self.codes == second)
        rows = self.rows if own.all() else self.rows[own]
        return LabelledRows(rows, (self.codes[own] == second).astype(np.int8))

    def take(self, ranks: list[Ints]) -> "LabelledRows":
        """The rows of these ranks in each class, in their own order."""
        by_class = [np.flatnonzero(self.codes == code)[each] for code, each in enumerate(ranks)]
        chosen = np.sort(np.concatenate(by_class))
        return LabelledRows(self.rows[chosen], self.codes[chosen])

    def labels_and_variances(self, basis: InducingBasis) -> Floats:
        """(2, rows): the labels of a pair as a likelihood takes them, and the prior variances."""
        variances = basis.kernel.diag(self.rows) if len(self.rows) else []
        return np.array([signs(self.codes == 1), variances])


class TrainingRows:
    """Parts that are each `LabelledRows`."""

    def __init__(self, parts: Parts, classes: int) -> None:
        self._parts = parts
        self._part_counts = np.array(parts.collect(LabelledRows.counts, classes))
        """(parts, classes)."""
        self.counts: Ints = self._part_counts.sum(0)
        """The rows of each class."""
        self.total = int(self.counts.sum())

    @classmethod
    def encoded(cls, columns: Parts, encoding: Encoding, classes: int) -> "TrainingRows":
        """Each part of `columns` is a list of typed features, with the classes' codes last."""
        return cls(columns.map(_encoded, encoding), classes)

    def pair(self, first: int, second: int) -> "TrainingRows":
        """The rows of two classes, which become 0 and 1."""
        if len(self.counts) == 2:
            return self
        return TrainingRows(self._parts.map(LabelledRows.pair, first, second), 2)

    def gathered(self) -> LabelledRows:
        """All rows, in memory."""
        return self._take([np.arange(count) for count in self.counts])

    def sample(self, most: int, rng: np.random.Generator) -> LabelledRows:
        """About `most` rows, or all, in which a rare class keeps enough to be learned from."""
        if self.total <= most:
            return self.gathered()
        counts = self.counts
        fewest = max(most // (3 * len(counts)), 2)
        wanted = np.minimum(np.maximum(counts * most // self.total, fewest), counts)
        surplus = wanted.sum() - most  # The largest class gives it up.
        wanted[counts.argmax()] = max(wanted.max() - surplus, most // len(counts), 1)
        ranks = [
            rng.choice(count, min(size, count), replace=False)
            for count, size in zip(counts, wanted, strict=True)
        ]
        return self._take(ranks)

    def thinned(self, step: int) -> "TrainingRows":
        """One in every `step` rows of each class, in memory."""
        taken = self._take([np.arange(0, count, step) for count in self.counts])
        return TrainingRows(Parts([taken]), len(self.counts))

    def on_basis(
        self, basis: InducingBasis, likelihood: Likelihood, prior_mean: float, room: float
    ) -> tuple[FeatureBlocks, LikelihoodTerms]:
        """Two classes, ready for sparse EP that may use `room` bytes for blocks of rows."""
        if self._parts.remote:
            remote = RemoteBlocks(self._parts, basis, self._part_counts.sum(1).tolist())
            y, variances = remote.vectors(LabelledRows.labels_and_variances, 2, basis)
            return remote, LikelihoodTerms(likelihood, y, prior_mean, variances)
        (part,) = self._parts.items
        y, variances = part.labels_and_variances(basis)
        terms = LikelihoodTerms(likelihood, y, prior_mean, variances)
        return LocalBlocks(basis, part.rows, room), terms

    def _take(self, ranks: Sequence[Ints]) -> LabelledRows:
        """Gather the rows of these ranks in each class, in their own order."""
        ends = self._part_counts.cumsum(0)
        starts = ends - self._part_counts
        within_parts = [_within(ranks, start, end) for start, end in zip(starts, ends, strict=True)]
        taken = self._parts.collect(LabelledRows.take, Parts(within_parts))
        rows = np.concatenate([part.rows for part in taken])
        return LabelledRows(rows, np.concatenate([part.codes for part in taken]))


def _within(ranks: Sequence[Ints], starts: Ints, ends: Ints) -> list[Ints]:
    """For each class, those of its ranks that fall in one part, counted from that part's start."""
    return [
        each[(start <= each) & (each < end)] - start
        for each, start, end in zip(ranks, starts, ends, strict=True)
    ]


def _encoded(columns: Columns, encoding: Encoding) -> LabelledRows:
    return LabelledRows(encoding.matrix(columns[:-1]), columns[-1])
