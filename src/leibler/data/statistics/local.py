"""Counts and moments of complete rows: the one source for fitting, scores and tests.

Every result adds up over parts of a table, so a table that is spread over machines can stand in.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np

from leibler.core.arrays import Floats, Ints, Scope, expand, flat_index, union
from leibler.core.memory import Budget
from leibler.core.moments import Moments
from leibler.data.dataset import Table
from leibler.data.statistics.logistic import Block, Regression, newton_sums
from leibler.data.statistics.moments import (
    Scatter,
    merged,
    moments_by_cell,
    moments_by_products,
    rows_by_cell,
)

_SHARED_CELLS, _SHARED_COLUMNS = 4096, 40
_LEAST_BATCH = 1024


class Statistics:
    """A table with no missing cells."""

    def __init__(self, table: Table, budget: Budget) -> None:
        self.table, self.budget = table, budget
        self.states, self.names, self.sizes, self.count = (
            table.states,
            table.names,
            table.sizes,
            table.count,
        )
        self.discrete = tuple(column for column, size in enumerate(self.sizes) if size)
        self.continuous = tuple(column for column, size in enumerate(self.sizes) if not size)
        self.starts = np.cumsum([0, *self.sizes])
        """Where each discrete column's states begin on the last axis of `cross_counts`."""
        self._design: tuple[Regression, list[Block]] | None = None

    def __getstate__(self) -> tuple[Table, Budget]:
        return self.table, self.budget  # What is cached is cheaper to remake than to move or spill.

    def __setstate__(self, state: tuple[Table, Budget]) -> None:
        Statistics.__init__(self, *state)

    def __sizeof__(self) -> int:
        return self.count * (
            int(self.starts[-1]) + 32 + 8 * len(self.sizes) * bool(self.continuous)
        )

    def search_bytes(self) -> int:
        """What a search keeps of the rows, and the copies that it makes in one pass over them."""
        each = 48
        if self.discrete:
            each += int(self.starts[-1]) + 32
        if self.continuous:
            each += 8 * len(self.sizes)
        if self.discrete and self.continuous:
            each += 8 * len(self.discrete) + 24 * len(self.continuous)
        return self.count * each

    def _batches(self, row_bytes: int) -> list["Statistics"]:
        """Runs of the rows whose working copies fit the budget, or nothing if all do at once."""
        if self.count <= _LEAST_BATCH or self.budget.allows(4 * self.count * row_bytes):
            return []
        step = max(int(self.budget.limit / 4 / row_bytes), _LEAST_BATCH)
        spans = (slice(start, start + step) for start in range(0, self.count, step))
        return [Statistics(self.table.rows(span), self.budget) for span in spans]

    def shape(self, scope: Scope) -> tuple[int, ...]:
        return tuple([self.sizes[column] for column in scope])

    def _cells(self, scope: Scope) -> Ints:
        codes = [self.table.columns[column] for column in scope]
        return flat_index(codes, self.shape(scope)) if scope else np.zeros(self.count, np.int16)

    def counts(self, scopes: Sequence[Scope]) -> list[Floats]:
        """The weight of each configuration of each scope. Neighbours with small tables share one pass."""
        if batches := self._batches(16):
            return reduce(merged, (batch.counts(scopes) for batch in batches))
        packs: list[tuple[Scope, list[Scope]]] = []
        for scope in scopes:
            if (
                packs
                and math.prod(self.shape(joint := union(packs[-1][0], scope)))
                <= min(_SHARED_CELLS, self.count / 16)
                and len(joint) < 30
            ):
                packs[-1] = joint, [*packs[-1][1], scope]
            else:
                packs.append((scope, [scope]))
        tables = []
        for joint, members in packs:
            shape = self.shape(joint)
            table = np.bincount(self._cells(joint), self.table.weights, math.prod(shape)).reshape(
                shape
            )
            for scope in members:
                rows = expand(table, joint, union(scope, joint)).reshape(*self.shape(scope), -1)
                tables.append(rows.sum(-1))
        return tables

    def moments(self, families: Sequence[tuple[Scope, Scope]]) -> list[Moments]:
        """For each pair of discrete and continuous columns, the moments of the second given the first."""
        widest = max((len(values) for _, values in families), default=0)
        if batches := self._batches(48 + 48 * widest):
            return reduce(merged, (batch.moments(families) for batch in batches))
        columns, weights = self.table.columns, self.table.weights
        packs, used = [list[Scope]()], set[int]()
        for values in (
            values for scope, values in families if not scope and weights is None and self.count
        ):
            if len(used := used.union(values)) > _SHARED_COLUMNS:
                packs, used = [*packs, []], set(values)
            packs[-1].append(values)
        quick = {
            values: spread
            for pack in filter(None, packs)
            for values, spread in zip(pack, moments_by_products(columns, pack), strict=True)
        }
        return [
            (not scope and quick.get(values))
            or moments_by_cell(
                self._cells(scope),
                self.shape(scope),
                np.array([columns[i] for i in values]),
                weights,
            )
            for scope, values in families
        ]

    def cross_counts(self, scope: Scope) -> Ints:
        """The counts of each configuration of `scope`, flattened, with each state of every discrete column.

        Zeros pad the last axis to a width that suits the processor.
        """
        from leibler.data.statistics.counting import sum_by_cell

        (words, totals), (index, scratch), cells = (
            self._indicators,
            self._scratch,
            math.prod(self.shape(scope)),
        )
        sums, waiting = np.zeros((cells, len(totals)), np.int32), np.zeros((cells, 9), np.uint32)
        pending, index[:] = np.zeros((cells, words.shape[1]), np.uint64), self._cells(scope)
        if self.count:
            sum_by_cell(
                index, words, totals.copy(), scratch, waiting, pending, pending.view(np.uint8), sums
            )
        return sums

    @cached_property
    def _scratch(self) -> Ints:
        """Kept between calls, as Dask's workers hand freed memory back to the system, and pay to get it again."""
        return np.empty((2, self.count), np.uint32)

    @cached_property
    def _indicators(self) -> tuple[Any, Any]:
        from leibler.data.statistics.counting import mark_states

        width = -(-int(self.starts[-1]) // 32) * 32
        self.budget.require(
            self.count * width, f"counting {self.starts[-1]:,} states in {self.count:,} rows"
        )
        indicators, totals = np.zeros((self.count, width), np.uint8), np.zeros(width, np.int32)
        step = max(2**19 // width, 2048)  # Rows that stay in the cache while each column is marked.
        for block in (slice(start, start + step) for start in range(0, self.count, step)):
            for column in self.discrete:
                codes = self.table.columns[column][block].astype(np.int32)
                mark_states(codes, int(self.starts[column]), indicators[block], totals)
        return indicators.view(np.uint64), totals

    @cached_property
    def units(self) -> tuple[Floats, Floats]:
        """The mean and the sd of each column. The sd is 0 for a discrete column or a constant one."""
        centre, scale = np.zeros((2, len(self.sizes)))
        for column, spread in zip(
            self.continuous, self.moments([((), (i,)) for i in self.continuous]), strict=True
        ):
            centre[column], scale[column] = spread.mean[0], abs(spread.root[0, 0])
        return centre, np.where(scale > 1e-15 * np.abs(centre), scale, 0.0)

    @cached_property
    def _standard(self) -> Floats:
        """A row for each column, standardised; zeros for the discrete ones, which are never read."""
        values = np.zeros((len(self.sizes), self.count))
        for column in self.continuous:
            centre, scale = (each[column] for each in self.units)
            np.divide(self.table.columns[column] - centre, scale or np.inf, out=values[column])
        return values

    @cached_property
    def products(self) -> Floats:
        """The centred sums of products of all standardised columns."""
        self.budget.require(
            8 * len(self.sizes) * (self.count + 3 * len(self.sizes)),
            "the covariance of the columns",
        )
        return self._standard @ self._standard.T

    def scatter(self, scope: Scope, few: Scope, more: Scope) -> Scatter:
        """The moments, by configuration of `scope`, of the `few` columns with themselves and `more`."""
        cells, values = math.prod(self.shape(scope)), self._standard[[*few, *more]]
        count, (mean, squares) = np.zeros(cells), np.zeros((2, cells, len(values)))
        products = np.zeros((cells, len(few), len(values)))
        for cell, rows in rows_by_cell(self._cells(scope), cells):
            part = values.take(rows, 1)
            count[cell], mean[cell] = len(rows), part.mean(1)
            part -= mean[cell, :, None]
            products[cell], squares[cell] = (
                part[: len(few)] @ part.T,
                np.einsum("ij,ij->i", part, part),
            )
        return Scatter(count, mean, products, squares)

    def cross_scatter(self, scope: Scope, few: Scope, centres: Floats) -> Scatter:
        """The moments of the `few` columns in each cell of `cross_counts`. They are summed around `centres`."""
        from scipy.sparse import csc_array

        (first, second), width, cells = (
            np.tril_indices(1 + len(few)),
            int(self.starts[-1]),
            self._cells(scope),
        )
        sums = np.zeros((len(centres) * width, len(first)))
        step = max(2**18 // len(first), len(centres))
        if not self.budget.allows(4 * step * (row_bytes := 24 * (len(first) + len(self.discrete)))):
            step = max(int(self.budget.limit / 4 / row_bytes), 1)
        for block in (slice(start, start + step) for start in range(0, self.count, step)):
            values = np.ones((len(cells[block]), 1 + len(few)))
            values[:, 1:] = self._standard[list(few), block].T - centres.take(cells[block], 0)
            places = self._places[block] + width * cells[block, None].astype(np.int32)
            ends = np.arange(0, places.size + 1, places.shape[1], dtype=np.int32)
            marks = csc_array(
                (np.ones(places.size), places.ravel(), ends), (len(sums), len(places))
            )
            sums += marks @ (values.take(first, 1) * values.take(second, 1))
        raw = np.empty((len(sums), 1 + len(few), 1 + len(few)))
        raw[:, first, second] = raw[:, second, first] = sums
        shift = raw[:, 0, 1:] / np.maximum(raw[:, 0, :1], 1)
        products = raw[:, 1:, 1:] - shift[:, :, None] * raw[:, :1, 1:]
        squares = np.maximum(np.einsum("cii->ci", products), 0)
        return Scatter(raw[:, 0, 0], shift + centres.repeat(width, 0), products, squares)

    def newton_sums(self, model: Regression, coefficients: Floats) -> list[Floats]:
        if (held := self._design) is None or held[0] != model:
            held = self._design = model, list(self._blocks(model, *coefficients.shape))
        return newton_sums(held[1], coefficients)

    def _blocks(self, model: Regression, cells: int, states: int, width: int) -> Iterator[Block]:
        """The design, in pieces whose products stay in the cache."""
        design = np.vstack(
            [np.ones(self.count), *(self._standard[column] for column in model.continuous)]
        )
        step = max(2**15 // (states * width), 256)
        for cell, members in rows_by_cell(self._cells(model.scope + model.levels), cells):
            for rows in (members[start : start + step] for start in range(0, len(members), step)):
                part, seen = (
                    design.take(rows, 1),
                    self.table.columns[model.node][rows] == np.arange(states)[:, None],
                )
                yield Block(cell, part, seen.astype(float) @ part.T)

    @cached_property
    def _places(self) -> Ints:
        return np.stack(
            [self.table.columns[v] + np.int32(self.starts[v]) for v in self.discrete], axis=1
        )
