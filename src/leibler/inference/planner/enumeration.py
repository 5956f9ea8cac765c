"""Rows with scattered gaps, each answered by listing the ways to fill them.

In one row, missing cells that share a family form a *hole*, and holes are independent given the observed cells.
A *filling* gives states to a hole's discrete cells; its continuous cells are then jointly normal. The fillings of
all holes lie in flat arrays, so the rows need no pattern in common.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leibler.core.arrays import Floats, Ints, Scope, flat_index, is_missing, log
from leibler.inference.planner.questions import Cases, Question
from leibler.network import Conditional, Network
from leibler.network.evidence import Evidence

_FILLING_NS, _MEMBER_NS = 30, 12
_WORST_CONDITION, _LARGEST_IN_SDS = 1e6, 1e10
"""Past these, a precision matrix or a residual would lose too many digits."""


class _View(NamedTuple):
    """Some nodes of one family, in each filling of the holes that touch them."""

    row: Ints
    filling: Ints
    known: dict[int, NDArray[Any]]
    continuous: Scope
    slot: Ints
    """For each continuous node, its place among the hole's continuous cells, or -1 if it is observed."""


def suits(net: Network, nodes: Iterable[int]) -> bool:
    """Whether these nodes have a plain probability or density everywhere."""
    families = map(net.conditionals.__getitem__, nodes)
    return all(
        f.undefined is None and f.predictor is None and (f.sd is None or f.sd.all())
        for f in families
    )


class Holes:
    """The holes of some rows among `nodes`, which include their ancestors and come after them."""

    def __init__(self, net: Network, nodes: Scope, evidence: Evidence) -> None:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        self._net, self._families, self._count = (
            net,
            [net.conditionals[node] for node in nodes],
            evidence.count,
        )
        self._columns, self._cells = evidence.columns, dict[int, Ints]()
        gaps, total = [], 0
        for node in evidence.free(nodes):
            column = self._columns.get(
                node, np.full(self._count, -1 if net.sizes[node] else np.nan)
            )
            gaps.append(rows := np.flatnonzero(is_missing(column)))
            self._columns[node], self._cells[node] = (
                column.copy(),
                np.full(self._count, -1, np.int32),
            )
            self._columns[node][rows], self._cells[node][rows] = (
                0,
                np.arange(total, total := total + len(rows)),
            )
        members = [(f.node, *f.discrete, *f.continuous) for f in self._families]
        self._touches = list(map(self._touched, members))
        first, second = np.concatenate([np.empty((2, 0), np.int32), *self._ties(members)], axis=1)
        count, hole = connected_components(
            coo_array((np.ones(len(first)), (first, second)), (total, total)), False
        )

        sizes = np.repeat(net.shape(self._cells), list(map(len, gaps)))
        widths = np.bincount(hole[sizes == 0], minlength=count)
        by_width = np.argsort(widths, kind="stable")  # Matrices of one size then lie together.
        self._hole, self._widths = np.argsort(by_width)[hole], widths[by_width]
        self._row = np.empty(count, np.intp)
        self._row[self._hole] = np.concatenate(gaps)
        logs = np.log(np.maximum(sizes, 1))
        self._strides, self._slots = _exp(_sums_before(logs, hole)), _sums_before(sizes == 0, hole)
        self._fillings = _exp(np.bincount(self._hole, logs))

    def _touched(self, nodes: Scope) -> tuple[Ints, Ints]:
        """The rows that lack any of these nodes, and one missing cell of each."""
        cells = np.maximum.reduce(
            [self._cells[v] for v in nodes if v in self._cells] or [np.empty(0, np.int32)]
        )
        return (rows := np.flatnonzero(cells >= 0)), cells[rows]

    def _ties(self, families: Sequence[Scope]) -> Iterator[Ints]:
        for nodes, (rows, lead) in zip(families, self._touches, strict=True):
            for cells in (self._cells[node][rows] for node in nodes if node in self._cells):
                tied = np.flatnonzero((cells >= 0) & (cells != lead))
                yield np.array([cells[tied], lead[tied]])

    def costs(self, questions: Sequence[Question]) -> Floats:
        """Nanoseconds, roughly, for each row. The bytes needed are about as many."""
        leads, widths = [lead for _, lead in self._touches], self._widths.astype(float)
        steps = np.repeat(
            [_FILLING_NS + _MEMBER_NS * len(f.continuous) for f in self._families],
            list(map(len, leads)),
        )
        each = np.bincount(self._hole[np.concatenate(leads)], steps) + 50 * widths * (
            10 + widths + widths**2 / 200
        )
        each += _MEMBER_NS * max(
            (len(question.continuous) ** 2 for question in questions), default=0
        )
        return np.bincount(self._row, self._fillings * each, self._count).astype(float)

    def answer(
        self, questions: Sequence[Question], choose: bool = False
    ) -> tuple[Floats, Iterator[Cases]] | None:
        """Each row's log probability, and the cases of each question, whose nodes must share a family.

        With `choose`, only the jointly most probable states of the questions' nodes keep any weight.
        `None` if continuous nodes are tied too tightly for this method to keep its digits.
        """
        fillings = self._fillings
        first = fillings.cumsum() - fillings
        touches = zip(self._families, self._touches, strict=True)
        views = [
            self._view(first, f.scope, () if f.sd is None else (*f.continuous, f.node), *t)
            for f, t in touches
        ]
        normal = _Normals(self._widths.repeat(fillings))
        with np.errstate(all="ignore"):
            for family, view in zip(self._families, views, strict=True):
                normal.add(family, view)
            if (logs := normal.solve()) is None:
                return None
        total, rest = np.zeros(self._count), Evidence(self._count, self._columns)
        for family, view, (rows, _) in zip(self._families, views, self._touches, strict=True):
            filled = normal.filled(view)
            if (
                family.sd is not None
                and _magnitude(family, filled) > _LARGEST_IN_SDS * family.sd.min()
            ):
                return None
            logs[view.filling] += family.log_prob(filled)
            observed = family.log_prob(rest)
            observed[rows] = 0
            total += observed
        peaks = np.maximum(np.maximum.reduceat(logs, first), -np.finfo(float).max)
        weights = np.exp(logs - peaks.repeat(fillings))
        sums = np.add.reduceat(weights, first)
        weights /= np.maximum(sums, 1).repeat(fillings)
        if choose:
            weights = self._only_best(
                first, weights, {node for question in questions for node in question.discrete}
            )

        def cases(discrete: Scope, continuous: Scope) -> Cases:
            view = self._view(first, discrete, continuous, *self._touched(discrete + continuous))
            codes = [view.known[node] for node in discrete] or [np.zeros_like(view.row)]
            cell = flat_index(codes, self._net.shape(discrete))
            return Cases(view.row, weights[view.filling], cell, *normal.moments(view))

        return total + np.bincount(self._row, peaks + log(sums), self._count), (
            cases(*each) for each in questions
        )

    def _only_best(self, first: Ints, weights: Floats, chosen: set[int]) -> Floats:
        """A weight of 1 for one filling of each hole: that with the best states of the chosen nodes."""
        places = np.arange(len(weights))
        pooled_at = (
            places.copy()
        )  # The like filling whose other cells are all in their first state.
        for node in self._cells.keys() - chosen:
            if self._net.sizes[node]:
                rows, cells = self._touched((node,))
                view = self._view(first, (node,), (), rows, cells)
                strides = self._strides[cells].repeat(self._fillings[self._hole[cells]])
                pooled_at[view.filling] -= view.known[node] * strides
        pooled = np.bincount(pooled_at, weights, len(weights))
        is_best = pooled == np.maximum.reduceat(pooled, first).repeat(self._fillings)
        kept = np.zeros(len(weights))
        kept[np.minimum.reduceat(np.where(is_best, places, len(places)), first)] = 1
        return kept

    def _view(
        self, first: Ints, discrete: Scope, continuous: Scope, rows: Ints, lead: Ints
    ) -> _View:
        counts = self._fillings[holes := self._hole[lead]]
        number = (np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)).astype(
            np.int32
        )
        known = {node: self._columns[node][rows].repeat(counts) for node in discrete + continuous}
        slot = np.full((len(continuous), len(number)), -1, np.int32)
        for node in known.keys() & self._cells.keys():
            gap = (cells := self._cells[node][rows]) >= 0
            spread, cells = gap.repeat(counts), cells[gap]
            if size := self._net.sizes[node]:
                known[node][spread] = (
                    number[spread] // self._strides[cells].repeat(counts[gap]) % size
                )
            else:
                slot[continuous.index(node), spread] = self._slots[cells].repeat(counts[gap])
        return _View(
            rows.repeat(counts), first[holes].repeat(counts) + number, known, continuous, slot.T
        )


def _magnitude(family: Conditional, rows: Evidence) -> float:
    """A bound on the terms of a Gaussian node's residual."""
    *parents, own = (
        np.abs(rows.known[node]).max(initial=0) for node in (*family.continuous, family.node)
    )
    return float(own + (np.abs(family.table) @ [1, *parents]).max()) if rows.count else 0.0


def _sums_before(values: NDArray[Any], groups: Ints) -> NDArray[Any]:
    """For each entry, the sum of those before it in its group."""
    order, totals = np.argsort(groups, kind="stable"), np.bincount(groups, values)
    sums = np.empty_like(values, np.result_type(values, int))
    sums[order] = values[order].cumsum() - values[order] - (totals.cumsum() - totals)[groups[order]]
    return sums


def _exp(logs: NDArray[Any]) -> Ints:
    """Whole numbers from their logarithms. Those too large ever to be listed are capped."""
    return np.asarray(np.rint(np.exp(np.minimum(logs, 21))), np.int32)


class _Normals:
    """The continuous cells of every filling: a vector and a matrix for each, flattened and joined."""

    def __init__(self, widths: Ints) -> None:
        self._widths = widths
        self._vectors, self._matrices = (
            np.concatenate([[0], each.cumsum()]) for each in (widths, widths**2)
        )
        self._mean, self._pull = np.zeros((2, self._vectors[-1]))
        self._matrix = np.zeros(self._matrices[-1])
        """The precision, until `solve` inverts it."""

    def filled(self, view: _View) -> Evidence:
        """With each missing number at its mean."""
        for node, slot in zip(view.continuous, view.slot.T, strict=True):
            gaps = np.flatnonzero(slot >= 0)
            view.known[node][gaps] = self._mean[self._vectors[view.filling[gaps]] + slot[gaps]]
        return Evidence(len(view.row), view.known)

    def _pairs(self, view: _View) -> tuple[Ints, Ints, Ints, Ints]:
        """Each case and pair of its missing nodes, and their place in the matrices."""
        case, first = np.nonzero(hidden := view.slot >= 0)
        entry, second = np.nonzero(hidden[case])
        case, first = case[entry], first[entry]
        filling = view.filling[case]
        place = (
            self._matrices[filling]
            + self._widths[filling] * view.slot[case, first]
            + view.slot[case, second]
        )
        return case, first, second, place

    def add(self, family: Conditional, view: _View) -> None:
        """Parents come first. A missing node starts at its regression, so that large means do not cancel."""
        if family.sd is None or not len(view.row):
            return
        rows, own = self.filled(view), view.slot[:, -1] >= 0
        mean = np.broadcast_to(family.mean(rows), own.shape)
        self._mean[self._vectors[view.filling[own]] + view.slot[own, -1]] = mean[own]
        residual = np.where(own, 0.0, rows.known[family.node] - mean) / rows.gather(
            family.sd, family.discrete
        )
        weights = np.concatenate(
            [-family.table[..., 1:], np.ones_like(family.table[..., :1])], axis=-1
        )
        weights = np.broadcast_to(
            rows.gather(weights / family.sd[..., None], family.discrete), view.slot.shape
        )
        case, first, second, place = self._pairs(view)
        self._matrix[place] += weights[case, first] * weights[case, second]
        case, first = case[first == second], first[first == second]
        self._pull[self._vectors[view.filling[case]] + view.slot[case, first]] -= (
            weights[case, first] * residual[case]
        )

    def solve(self) -> Floats | None:
        """Find the means and covariances. Returns the log of each normal's integral over its peak."""
        logs, edges = np.zeros(len(self._widths)), np.flatnonzero(np.diff(self._widths, prepend=0))
        for start, end in pairwise([*edges.tolist(), len(logs)]):
            width, span = self._widths[start], slice(self._vectors[start], self._vectors[end])
            matrix = self._matrix[self._matrices[start] : self._matrices[end]].reshape(
                -1, width, width
            )
            determinants = np.linalg.slogdet(matrix)[1] if width > 1 else np.log(matrix.ravel())
            if not np.isfinite(determinants).all():
                return None
            inverse = np.linalg.inv(matrix) if width > 1 else 1 / matrix
            if not np.abs(np.einsum("cii,cii->ci", matrix, inverse)).max() < _WORST_CONDITION:
                return None
            matrix[:], logs[start:end] = (
                inverse,
                0.5 * (width * math.log(2 * math.pi) - determinants),
            )
            self._mean[span] += np.einsum(
                "cij,cj->ci", inverse, self._pull[span].reshape(-1, width)
            ).ravel()
        return logs if np.isfinite(self._mean).all() else None

    def moments(self, view: _View) -> tuple[Floats, Floats]:
        known, covariance = (
            self.filled(view).known,
            np.zeros((*view.slot.shape, len(view.continuous))),
        )
        case, first, second, place = self._pairs(view)
        covariance[case, first, second] = self._matrix[place]
        return np.array([known[node] for node in view.continuous]).reshape(
            view.slot.T.shape
        ).T, covariance
