"""Planning marginals of a product of tables, as a straight line of pairwise contractions.

An elimination order joins the tables two at a time into a binary tree. Each wanted scope is one
more leaf, which holds no numbers but keeps its variables from being summed out. Messages go up the
tree and back down, and the one that arrives at a wanted leaf is its marginal. Nothing is divided.

A *scope* is the variables of a table. A *clique* is all those of a product, before any is summed
out, so its number of entries measures the arithmetic.

This is the binary join tree of Shenoy (1997), with the messages of Shenoy and Shafer (1990).
"""

import heapq
import math
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from leibler.core.arrays import ROWS, Scope
from leibler.core.memory import Budget
from leibler.inference.discrete.ordering import EliminationOrder, min_fill
from leibler.inference.discrete.program import (
    BLOCK_ENTRIES,
    UNIT,
    Message,
    Program,
    ProgramWriter,
    table_entries,
)

_ENTRY_NS = 4
"""Nanoseconds, roughly, for each entry of a clique."""
_PARTNERS = 32
"""How many tables are considered for joining with a large one."""
_WORTH_ANOTHER_ORDER = 4
"""A second order is tried when the arithmetic takes this many times as long as the overhead."""
_LIKELY_TO_BE_SPLIT = 400
"""But not past this many times if several scopes are wanted: they will be planned in parts."""


class Factor(NamedTuple):
    """What the planner knows of a table."""

    scope: Scope
    """Its axes. If the table differs between rows of data, the last is the marker `ROWS`."""
    head: int = ROWS
    """The variable over which the table sums to 1. `ROWS` stands for none.

    A product that is summed over all its heads is 1, so it need not be computed.
    """


class Elimination:
    """A plan for some marginals of a product of tables, with its cost known up front.

    Args:
        factors: The tables.
        wanted: The scope of each marginal.
        sizes: Each variable's number of states.
        budget: The memory limit.
        rows: The number of rows of data, for the cost.
        last: Variables to eliminate after all the others, as a maximum of sums needs.

    Attributes:
        overhead: Nanoseconds, roughly, spent in the interpreter.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        wanted: Sequence[Scope],
        sizes: Sequence[int],
        budget: Budget,
        rows: int = 1,
        last: Collection[int] = (),
    ) -> None:
        self._factors = factors
        self._wanted = wanted
        self._sizes = sizes
        self._budget = budget
        self._rows = rows
        self._last = last
        self._leaves = [each.scope[:-1] if ROWS in each.scope else each.scope for each in factors]
        self._leaves += wanted
        self.overhead = budget.overheads.join_tree_leaf * len(self._leaves)
        self._order = min_fill(self._leaves, sizes, weights=sizes, budget=budget, last=last)
        if self._deserves_another_order():
            unweighted = min_fill(self._leaves, sizes, [1] * len(sizes), budget, last)
            self._order = min(self._order, unweighted, key=lambda order: order.entries)

    def _deserves_another_order(self) -> bool:
        if self.work <= _WORTH_ANOTHER_ORDER * self.overhead:
            return False
        return len(self._wanted) == 1 or self.work < _LIKELY_TO_BE_SPLIT * self.overhead

    @property
    def _order_is_complete(self) -> bool:
        """`min_fill` gives up at the first message that does not fit, at 8 bytes an entry."""
        return self._budget.allows(8 * self._order.largest_message)

    @property
    def work(self) -> float:
        """Nanoseconds, roughly, of arithmetic; infinite if the plan cannot run."""
        if not self._order_is_complete:
            return math.inf
        return _ENTRY_NS * self._rows * self._order.entries

    def memory_for(self, entry_bytes: int, logs: bool, traced: bool) -> float:
        """Bytes for one row.

        Args:
            entry_bytes: The size of a number.
            logs: Whether every factor is a new table, and not only those that differ by row.
            traced: Whether the messages are kept, to trace back the most probable states.
        """
        if not self._order_is_complete:
            return 8 * self._order.largest_message
        # A message each way on every edge, and room to work. This bound is quick, but can be loose.
        messages = self._tree.entries
        # The room is three blocks, or a step's copies of its operands (`Program.peak_entries`).
        scratch = 3 * min(self._order.largest_clique, max(BLOCK_ENTRIES, *messages))
        bound = entry_bytes * (2 * sum(messages) + scratch)
        if self._budget.allows(bound):
            return bound
        copied = (factor for factor in self._factors if logs or ROWS in factor.scope)
        tables = sum(table_entries(factor.scope, self._sizes) for factor in copied)
        return entry_bytes * (tables + self.program.peak_entries(self._sizes, traced))

    @cached_property
    def _tree(self) -> "_JoinTree":
        return _JoinTree(self._leaves, self._order, self._sizes, self._last)

    @cached_property
    def program(self) -> Program:
        """The contractions that carry the messages which some wanted leaf needs."""
        tree = self._tree
        writer = ProgramWriter((factor.scope for factor in self._factors), self._order.neighbours)
        wanted_leaves = range(len(self._factors), len(self._leaves))
        wanted_below = tree.counts_below(wanted_leaves)

        # Each vertex's message to its parent, if that leads to a wanted leaf.
        # A message names a slot of the program. Slot 0 is `UNIT`, the number 1; factors follow.
        up = [UNIT] * len(tree.separators)
        for leaf, factor in enumerate(self._factors):
            up[leaf] = Message(1 + leaf, frozenset(factor.scope), frozenset([factor.head]))
        for vertex, (left, right) in tree.children.items():
            if wanted_below[vertex] < len(wanted_leaves):
                up[vertex] = writer.combine(up[left], up[right], tree.separators[vertex])

        # Each vertex's message from its parent, likewise.
        down = [UNIT] * len(tree.separators)
        for vertex, (left, right) in reversed(tree.children.items()):
            if wanted_below[left]:
                down[left] = writer.combine(down[vertex], up[right], tree.separators[left])
            if wanted_below[right]:
                down[right] = writer.combine(down[vertex], up[left], tree.separators[right])
        return writer.finish(down[leaf] for leaf in wanted_leaves)


_Bucket = list[tuple[int, int]]
"""The subtrees that wait for one variable's turn, as a heap of (entries, root vertex)."""


class _JoinTree:
    """A binary tree over the leaves, built by bucket elimination (Dechter 1999).

    Vertices are numbered from the leaves up, so the root is last.

    Attributes:
        children: Of each inner vertex.
        separators: The variables that each vertex's subtree shares with the rest of the tree.
        entries: The size of a table over each separator.
    """

    def __init__(
        self,
        leaves: list[Scope],
        order: EliminationOrder,
        sizes: Sequence[int],
        last: Collection[int],
    ) -> None:
        self._sizes = sizes
        # `_holders` counts, for each variable, the subtrees not yet joined that hold it. It is
        # summed out where the last two meet. So it gets an empty leaf of its own if it has a
        # single holder, or if it must wait for its turn.
        self._holders = Counter(chain.from_iterable(leaves))
        padded = [each for each, count in self._holders.items() if count == 1 or each in last]
        self._holders.update(padded)
        self.separators = [frozenset(scope) for scope in leaves]
        self.separators += [frozenset([variable]) for variable in padded]
        self.entries = [math.prod(map(sizes.__getitem__, each)) for each in self.separators]
        self.children: dict[int, tuple[int, int]] = {}
        self._eliminate(list(order.neighbours))  # Its keys are in order of elimination.

    def _eliminate(self, order: list[int]) -> None:
        """Join each variable's bucket in turn, and pass the result to its next variable's."""
        turn_of = {variable: turn for turn, variable in enumerate(order)}.__getitem__
        end = len(order)  # One more bucket joins the subtrees that have no variable left.
        buckets: list[_Bucket] = [[] for _ in range(end + 1)]
        for leaf, separator in enumerate(self.separators):
            first_turn = min(map(turn_of, separator), default=end)
            buckets[first_turn].append((self.entries[leaf], leaf))
        for now, bucket in enumerate(buckets):
            if not bucket:
                continue
            root = self._join_all(bucket)
            if now < end:
                later = [turn for turn in map(turn_of, self.separators[root]) if turn > now]
                buckets[min(later, default=end)].append((self.entries[root], root))

    def _join_all(self, bucket: _Bucket) -> int:
        """Join a bucket's subtrees, the smallest first, and return the root."""
        heapq.heapify(bucket)
        while len(bucket) > 1:
            _, left = heapq.heappop(bucket)
            vertex = self._join(left, self._pop_partner(bucket, left))
            heapq.heappush(bucket, (self.entries[vertex], vertex))
        _, root = bucket[0]
        return root

    def _pop_partner(self, bucket: _Bucket, vertex: int) -> int:
        """Take the next smallest subtree or, if tables are large, that with the least product."""
        next_entries, partner = bucket[0]
        if self.entries[vertex] * next_entries <= BLOCK_ENTRIES:
            heapq.heappop(bucket)
            return partner
        separator = self.separators[vertex]
        _, entries, partner = min(
            (table_entries(separator | self.separators[other], self._sizes), entries, other)
            for entries, other in bucket[:_PARTNERS]
        )
        bucket.remove((entries, partner))
        heapq.heapify(bucket)
        return partner

    def _join(self, left: int, right: int) -> int:
        """Give two subtrees a parent, and return it."""
        holders = self._holders
        first = self.separators[left]
        second = self.separators[right]
        for variable in first & second:
            holders[variable] -= 1
        separator = frozenset([variable for variable in first | second if holders[variable] > 1])
        vertex = len(self.separators)
        self.children[vertex] = (left, right)
        self.separators.append(separator)
        self.entries.append(math.prod(map(self._sizes.__getitem__, separator)))
        return vertex

    def counts_below(self, leaves: range) -> list[int]:
        """For each vertex, how many of these leaves are in its subtree."""
        counts = [0] * len(self.separators)
        for leaf in leaves:
            counts[leaf] = 1
        for vertex, (left, right) in self.children.items():
            counts[vertex] = counts[left] + counts[right]
        return counts
