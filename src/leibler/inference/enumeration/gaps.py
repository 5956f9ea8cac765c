"""The missing cells of some rows, their connected components, and the completions of those.

A *cell* is one node in one row, and a *family* is a node with its parents. Missing cells of a row
that share a family are in one *component*. Components are independent given the observed cells, so
each is enumerated alone. A *completion* gives a state to each of a component's discrete cells.

Missing cells are numbered column by column, and completions component by component. Within a
component, a completion's number holds the states of the discrete cells as its digits.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leibler.core.arrays import Floats, Ints, Scope, is_missing
from leibler.network.evidence import Evidence
from leibler.network.structure import Structure

_LOG_MOST_COMPLETIONS = 21
"""More than exp(this) completions could never be listed, so counts are capped to fit 32 bits."""
_COMPLETION_NS = 30
"""The time for one family in one completion."""
_TERM_NS = 12
"""The further time for each continuous parent, and for each entry of a covariance."""


class Lacking(NamedTuple):
    """The rows that lack any of some nodes, which share a family."""

    rows: Ints
    cells: Ints
    """One missing cell of each. The row's others are in the same component."""


class Completed(NamedTuple):
    """Some nodes of one family, with a case for each completion of each row that lacks any."""

    row: Ints
    """(cases,)."""
    completion: Ints
    """(cases,)."""
    values: dict[int, NDArray[Any]]
    """Each node's state or real value in each case. A missing real is 0 until it is filled in."""
    continuous: Scope
    """The continuous ones among the nodes."""
    position: Ints
    """(cases, continuous): its place among the component's continuous cells; -1 if observed."""


class Gaps:
    """Where some rows lack these nodes. It is found from their evidence, but holds no value of it.

    Args:
        structure: The network's structure.
        nodes: In topological order, with all their ancestors.
        evidence: The rows.

    Attributes:
        count: The number of rows.
        by_family: For each of `nodes`, the rows that lack a member of its family.
        row: (components,): the row that each is in.
        continuous_cells: (components,): how many each has. Components are sorted by this.
        completions: (components,): how many each has.
        first: (components,): the number of its first completion.
    """

    def __init__(self, structure: Structure, nodes: Scope, evidence: Evidence) -> None:
        self.nodes = nodes
        self.count = evidence.count
        self._structure = structure
        row_of_cell, size_of_cell = self._number_cells(evidence)
        members = [(node, *structure.families[node].parents) for node in nodes]
        self.by_family = [self.lacking(each) for each in members]
        label = self._connect(members, len(row_of_cell))

        # Components are renumbered so that their precision matrices of one size lie together.
        is_continuous = size_of_cell == 0  # A continuous node has no states.
        continuous_cells = np.bincount(label[is_continuous], minlength=label.max(initial=-1) + 1)
        order = np.argsort(continuous_cells, kind="stable")
        self.continuous_cells = continuous_cells[order]
        self._component = np.argsort(order)[label]  # (cells,).
        self.row = np.empty(len(order), np.intp)
        self.row[self._component] = row_of_cell

        # Products of sizes are taken as sums of logs, which NumPy can group and cannot overflow.
        log_sizes = np.log(np.maximum(size_of_cell, 1))
        self.completions = _whole_numbers(np.bincount(self._component, log_sizes))
        self.first = self.completions.cumsum() - self.completions
        # (cells,): the value of a discrete cell's digit, and a continuous cell's index among
        # those of its component.
        self._place_value = _whole_numbers(_sums_before(log_sizes, label))
        self._position = _sums_before(is_continuous, label)

    def _number_cells(self, evidence: Evidence) -> tuple[Ints, Ints]:
        """Number the missing cells. Returns each one's row, and its node's number of states."""
        self._cells: dict[int, Ints] = {}  # For each node and row, the cell's number or -1.
        rows_by_node = []
        total = 0
        for node in evidence.free(self.nodes):
            if node in evidence.partial:
                rows = np.flatnonzero(is_missing(evidence.partial[node]))
            else:
                rows = np.arange(self.count)
            self._cells[node] = np.full(self.count, -1, np.int32)
            self._cells[node][rows] = np.arange(total, total + len(rows))
            total += len(rows)
            rows_by_node.append(rows)
        sizes = np.repeat(self._structure.shape(self._cells), [len(each) for each in rows_by_node])
        return np.concatenate(rows_by_node), sizes

    def lacking(self, nodes: Scope) -> Lacking:
        """The rows that lack any of these nodes."""
        columns = [self._cells[node] for node in nodes if node in self._cells]
        cells = np.maximum.reduce(columns) if columns else np.empty(0, np.int32)
        rows = np.flatnonzero(cells >= 0)
        return Lacking(rows, cells[rows])

    def _connect(self, families: Sequence[Scope], cells: int) -> Ints:
        """Label each missing cell with its connected component."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        edges = np.concatenate([np.empty((2, 0), np.int32), *self._edges(families)], axis=1)
        graph = coo_array((np.ones(edges.shape[1]), tuple(edges)), (cells, cells))
        return np.asarray(connected_components(graph, directed=False)[1])

    def _edges(self, families: Sequence[Scope]) -> Iterator[Ints]:
        """(2, edges): pairs of missing cells that share a row and a family."""
        for members, lacking in zip(families, self.by_family, strict=True):
            for node in members:
                if node in self._cells:
                    cells = self._cells[node][lacking.rows]
                    others = np.flatnonzero((cells >= 0) & (cells != lacking.cells))
                    yield np.array([cells[others], lacking.cells[others]])

    @property
    def nbytes(self) -> int:
        """The size of its arrays, with an allowance for the header of each."""
        arrays = [each for each in vars(self).values() if isinstance(each, np.ndarray)]
        arrays += self._cells.values()
        arrays += [array for lacking in self.by_family for array in lacking]
        return sum(array.nbytes + 128 for array in arrays)

    def costs(self, most_continuous: int) -> Floats:
        """Nanoseconds, roughly, for each row. The bytes that it needs are about as many.

        `most_continuous` is the largest number of continuous nodes whose joint posterior is wanted.
        """
        families = (self._structure.families[node] for node in self.nodes)
        family_costs = [_COMPLETION_NS + _TERM_NS * len(family.continuous) for family in families]
        cells = [lacking.cells for lacking in self.by_family]
        visit_costs = np.repeat(family_costs, [len(each) for each in cells])
        weighing = np.bincount(self._component[np.concatenate(cells)], visit_costs)
        size = self.continuous_cells.astype(float)
        inverting = 50 * size * (10 + size + size**2 / 200)  # The cells' precision matrix.
        per_completion = weighing + inverting + _TERM_NS * most_continuous**2
        return np.bincount(self.row, self.completions * per_completion, self.count).astype(float)

    def zero_filled(self, evidence: Evidence) -> dict[int, NDArray[Any]]:
        """A column for each node, with 0 in its missing cells."""
        columns = evidence.columns
        for node, cells in self._cells.items():
            if node in columns:
                columns[node] = np.where(cells >= 0, 0, columns[node])
            else:
                columns[node] = np.zeros(self.count, int if self._structure.sizes[node] else float)
        return columns

    def completed(
        self,
        columns: Mapping[int, NDArray[Any]],
        discrete: Scope,
        continuous: Scope,
        lacking: Lacking,
    ) -> Completed:
        """These nodes in each completion of the rows that lack any. `columns` are zero-filled."""
        components = self._component[lacking.cells]
        repeats = self.completions[components]
        starts = repeats.cumsum() - repeats
        # Each case's completion, counted from 0 within its component.
        number = (np.arange(repeats.sum()) - starts.repeat(repeats)).astype(np.int32)
        values = {
            node: columns[node][lacking.rows].repeat(repeats) for node in discrete + continuous
        }
        position = np.full((len(continuous), len(number)), -1, np.int32)
        for node in values.keys() & self._cells.keys():
            cells = self._cells[node][lacking.rows]
            missing = cells >= 0
            cases = missing.repeat(repeats)
            size = self._structure.sizes[node]
            if size:
                place_value = self._place_value[cells[missing]].repeat(repeats[missing])
                values[node][cases] = number[cases] // place_value % size
            else:
                places = self._position[cells[missing]].repeat(repeats[missing])
                position[continuous.index(node), cases] = places
        completion = self.first[components].repeat(repeats) + number
        return Completed(lacking.rows.repeat(repeats), completion, values, continuous, position.T)

    def ignoring_all_but(self, nodes: set[int], columns: Mapping[int, NDArray[Any]]) -> Ints:
        """For each completion, the one that agrees on these nodes, and has state 0 for the rest.

        Adding up the weights of completions that share a result sums out the other nodes.
        """
        numbers = np.arange(self.completions.sum())
        for node in self._cells.keys() - nodes:
            if self._structure.sizes[node]:
                lacking = self.lacking((node,))
                completed = self.completed(columns, (node,), (), lacking)
                repeats = self.completions[self._component[lacking.cells]]
                place_value = self._place_value[lacking.cells].repeat(repeats)
                numbers[completed.completion] -= completed.values[node] * place_value
        return numbers


def _sums_before(values: NDArray[Any], groups: Ints) -> NDArray[Any]:
    """For each entry, the sum of those before it in its group."""
    order = np.argsort(groups, kind="stable")
    totals = np.bincount(groups, values)
    in_earlier_groups = totals.cumsum() - totals
    in_order = values[order]
    sums = np.empty_like(values, np.result_type(values, int))
    sums[order] = in_order.cumsum() - in_order - in_earlier_groups[groups[order]]
    return sums


def _whole_numbers(logs: NDArray[Any]) -> Ints:
    """Whole numbers from their logarithms."""
    return np.asarray(np.rint(np.exp(np.minimum(logs, _LOG_MOST_COMPLETIONS))), np.int32)
