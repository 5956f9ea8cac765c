"""Planning marginals of a product of tables, as a straight line of pairwise contractions.

An elimination order joins the tables two at a time into a binary tree. Each wanted scope is one more
leaf, which holds no numbers but keeps its variables from being summed out. Messages go up the tree and
back down, and the one that arrives at a wanted leaf is its marginal. Nothing is divided.
"""

import heapq
import math
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import chain
from string import ascii_letters
from typing import NamedTuple

from leibler.core.arrays import ROWS, Scope
from leibler.core.memory import Budget
from leibler.inference.discrete.ordering import min_fill

BLOCK_ENTRIES = 2**16
"""How much of a clique is held at a time, where it cannot be summed by a matrix product."""

_ENTRY_NS = 4
_PARTNERS = 32


class Factor(NamedTuple):
    """What the planner knows of a table."""

    scope: Scope
    head: int = ROWS
    """The variable over which the table sums to 1. `ROWS` stands for none."""


class Program(NamedTuple):
    """Contractions over numbered slots. Slot 0 holds the number 1, then come the factors, then each result."""

    steps: list[tuple[int, int, str]]
    """Two slots and their `einsum` subscripts."""
    scopes: list[Scope]
    """The axes of each slot."""
    results: list[int]
    """The slot of each wanted marginal."""


class _Message(NamedTuple):
    slot: int
    variables: frozenset[int]
    heads: frozenset[int]


_UNIT = _Message(0, frozenset(), frozenset())


class _Tree(NamedTuple):
    joins: list[tuple[int, int]]
    """The two children of each inner vertex. The leaves are numbered first, and the root is last."""
    edges: list[frozenset[int]]
    """The variables that each vertex shares with the rest of the tree."""
    entries: int
    widest: int
    """The sizes of all edges together, and of the largest."""


class Elimination:
    """A plan for the marginals on `wanted` of the product of `factors`, with its cost known up front.

    The variables in `last` are eliminated after all the others, as a maximum of sums needs.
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
        self._factors, self._wanted, self._sizes, self._budget = factors, wanted, sizes, budget
        self._leaves = [f.scope[:-1] if ROWS in f.scope else f.scope for f in factors] + list(
            wanted
        )
        self._rows = rows
        self._last = last
        self.overhead = budget.overheads.join_tree_leaf * len(self._leaves)
        self._order = min_fill(self._leaves, sizes, sizes, budget, last)
        if 4 * self.overhead < self.work and (len(wanted) == 1 or self.work < 400 * self.overhead):
            unweighted = min_fill(self._leaves, sizes, [1] * len(sizes), budget, last)
            self._order = min(self._order, unweighted, key=lambda order: order.entries)

    @property
    def work(self) -> float:
        return _ENTRY_NS * self._rows * self._order.entries if self._complete else math.inf

    def memory_for(self, entry_bytes: int, logs: bool, traced: bool) -> float:
        """Bytes for one row.

        Args:
            entry_bytes: The size of a number.
            logs: Whether every factor is a new table, and not only those that differ from row to row.
            traced: Whether the messages are kept, for a traceback.
        """
        if not self._complete:
            return 8 * self._order.widest
        # A message each way on every edge, and room to work. This bound is quick, but can be loose.
        scratch = 3 * min(self._order.largest, max(BLOCK_ENTRIES, self._tree.widest))
        bound = entry_bytes * (2 * self._tree.entries + scratch)
        if self._budget.allows(bound):
            return bound
        tables = sum(
            self._size(factor.scope) for factor in self._factors if logs or ROWS in factor.scope
        )
        return entry_bytes * (tables + self._peak_entries(traced))

    def _peak_entries(self, traced: bool) -> int:
        """The most that the program's messages and scratch tables hold at one time."""
        steps, scopes, results = self.program
        sizes = list(map(self._size, scopes))
        first_message = 1 + len(self._factors)
        last_use = {slot: step for step in steps for slot in step[:2] if slot >= first_message}
        for slot in results:
            last_use.pop(slot, None)
        alive = peak = 0
        for slot, step in enumerate(steps, first_message):
            left, right, _ = step
            clique = self._size({*scopes[left], *scopes[right]})
            block = min(clique, max(BLOCK_ENTRIES, clique // sizes[slot]))
            copies = sizes[left] + sizes[right] if clique > sizes[slot] else 0
            alive += sizes[slot]
            peak = max(peak, alive + max(copies, 3 * block))
            if not traced:
                alive -= sum(sizes[used] for used in (left, right) if last_use.get(used) is step)
        return peak

    def _size(self, variables: Collection[int]) -> int:
        return math.prod(self._sizes[variable] for variable in variables if variable != ROWS)

    @property
    def _complete(self) -> bool:
        return self._budget.allows(8 * self._order.widest)

    @cached_property
    def _tree(self) -> _Tree:
        size_of = self._sizes.__getitem__
        turn = {variable: turn for turn, variable in enumerate(self._order.cliques)}.__getitem__
        buckets: list[list[tuple[int, int]]] = [[] for _ in range(len(self._order.cliques) + 1)]
        holders = Counter(chain.from_iterable(self._leaves))
        # A variable is eliminated where its last two holders meet. So it gets an empty leaf if it has a
        # single holder, or if it must wait for its turn.
        lonely = [
            (variable,)
            for variable, count in holders.items()
            if count == 1 or variable in self._last
        ]
        holders.update(chain.from_iterable(lonely))
        edges = [frozenset(scope) for scope in self._leaves + lonely]
        joins: list[tuple[int, int]] = []
        sizes = [math.prod(map(size_of, edge)) for edge in edges]
        for vertex, edge in enumerate(edges):
            buckets[min(map(turn, edge), default=-1)].append((sizes[vertex], vertex))
        for now, bucket in enumerate(buckets):
            heapq.heapify(bucket)
            while len(bucket) > 1:
                left = heapq.heappop(bucket)[1]
                large = sizes[left] * bucket[0][0] > BLOCK_ENTRIES
                right = (
                    self._pop_partner(bucket, edges[left], edges)
                    if large
                    else heapq.heappop(bucket)[1]
                )
                for variable in edges[left] & edges[right]:
                    holders[variable] -= 1
                edge = frozenset(
                    [variable for variable in edges[left] | edges[right] if holders[variable] > 1]
                )
                sizes.append(math.prod(map(size_of, edge)))
                heapq.heappush(bucket, (sizes[-1], len(edges)))
                joins.append((left, right))
                edges.append(edge)
            if bucket and bucket is not buckets[-1]:
                later = [due for due in map(turn, edges[bucket[0][1]]) if due > now]
                buckets[min(later, default=-1)].append(bucket[0])
        return _Tree(joins, edges, sum(sizes), max(sizes))

    def _pop_partner(
        self, bucket: list[tuple[int, int]], edge: frozenset[int], edges: list[frozenset[int]]
    ) -> int:
        """Take from a heap the vertex whose product with `edge` is the smallest."""
        best = min(
            bucket[:_PARTNERS], key=lambda entry: (self._size(edge | edges[entry[1]]), entry)
        )
        bucket.remove(best)
        heapq.heapify(bucket)
        return best[1]

    def _letters(self) -> dict[int, str]:
        """A letter for each variable that no other member of its cliques has."""
        letters = {ROWS: ascii_letters[-1]}
        for variable, neighbours in reversed(self._order.cliques.items()):
            taken = [letters[other] for other in neighbours]
            letters[variable] = next(letter for letter in ascii_letters if letter not in taken)
        return letters

    @cached_property
    def program(self) -> Program:
        joins, edges, *_ = self._tree
        letter = self._letters().__getitem__
        scopes: list[Scope] = [(), *(factor.scope for factor in self._factors)]
        subscripts = ["".join(map(letter, scope)) for scope in scopes]
        steps: list[tuple[int, int, str]] = []

        def emit(left: int, right: int, scope: Scope) -> int:
            scopes.append(scope)
            subscripts.append("".join(map(letter, scope)))
            steps.append((left, right, f"{subscripts[left]},{subscripts[right]}->{subscripts[-1]}"))
            return len(scopes) - 1

        def combine(left: _Message, right: _Message, edge: frozenset[int]) -> _Message:
            edge |= {ROWS}
            heads = (left.heads | right.heads) & edge
            if not heads:  # Conditional distributions summed over all their heads give 1.
                return _UNIT
            if left is _UNIT and right.variables <= edge:
                return right
            if right is _UNIT and left.variables <= edge:
                return left
            kept = (left.variables | right.variables) & edge
            return _Message(emit(left.slot, right.slot, tuple(sorted(kept))), kept, heads)

        inner = list(enumerate(joins, leaves := len(edges) - len(joins)))
        questions = (
            [0] * len(self._factors) + [1] * len(self._wanted) + [0] * (leaves - len(self._leaves))
        )
        for left, right in joins:
            questions.append(questions[left] + questions[right])
        up = [
            _Message(slot, frozenset(f.scope), frozenset([f.head]))
            for slot, f in enumerate(self._factors, 1)
        ]
        up += [_UNIT] * (leaves - len(self._factors))
        for vertex, (left, right) in inner:
            heard = questions[vertex] < len(self._wanted)  # Some question lies outside this branch.
            up.append(combine(up[left], up[right], edges[vertex]) if heard else _UNIT)
        down = [_UNIT] * len(edges)
        for vertex, (left, right) in reversed(inner):
            if questions[left]:
                down[left] = combine(down[vertex], up[right], edges[left])
            if questions[right]:
                down[right] = combine(down[vertex], up[left], edges[right])
        results = [message.slot for message in down[len(self._factors) : len(self._leaves)]]
        return Program(steps, scopes, results)
