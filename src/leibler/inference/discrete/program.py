"""Variable elimination as a straight line of contractions, each of which multiplies two tables.

A program holds no numbers. Its tables are in numbered slots: slot 0 holds the number 1, then come
the factors, and then the result of each contraction in turn.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from string import ascii_letters
from typing import NamedTuple

from leibler.core.arrays import ROWS, Scope

BLOCK_ENTRIES = 2**16
"""How much of a clique is held at a time, where it cannot be summed by a matrix product."""


class Contraction(NamedTuple):
    """Multiply the tables in two slots, and sum out some of their variables."""

    left: int
    right: int
    subscripts: str
    """As in `einsum`."""


class Program(NamedTuple):
    """Contractions over numbered slots."""

    steps: list[Contraction]
    scopes: list[Scope]
    """The axes of each slot."""
    results: list[int]
    """The slot of each wanted marginal."""

    def last_uses(self) -> dict[int, Contraction]:
        """For each slot that can be dropped, the step that is the last to read it."""
        last = {slot: step for step in self.steps for slot in (step.left, step.right)}
        for slot in (0, *self.results):
            last.pop(slot, None)
        return last

    def peak_entries(self, sizes: Sequence[int], traced: bool) -> int:
        """The most that messages and scratch tables hold at once. If `traced`, none is dropped."""
        entries = [table_entries(scope, sizes) for scope in self.scopes]
        first_message = len(self.scopes) - len(self.steps)
        last_use = {} if traced else self.last_uses()
        held = peak = 0
        for slot, step in enumerate(self.steps, first_message):
            clique = table_entries({*self.scopes[step.left], *self.scopes[step.right]}, sizes)
            summed = clique // entries[slot]
            # A matrix product copies its operands, and a sum of logarithms works on blocks.
            copies = entries[step.left] + entries[step.right] if summed > 1 else 0
            block = min(clique, max(BLOCK_ENTRIES, summed))
            held += entries[slot]
            peak = max(peak, held + max(copies, 3 * block))
            for operand in (step.left, step.right):
                if operand >= first_message and last_use.get(operand) is step:
                    held -= entries[operand]
        return peak


def table_entries(variables: Iterable[int], sizes: Sequence[int]) -> int:
    """The size of a table over these variables, for one row of data."""
    return math.prod(sizes[variable] for variable in variables if variable != ROWS)


class Message(NamedTuple):
    """A product of factors, with some of their variables summed out."""

    slot: int
    variables: frozenset[int]
    heads: frozenset[int]
    """The factors' heads (see `Factor`) that have not been summed out."""


UNIT = Message(0, frozenset(), frozenset())
"""The message that is 1 everywhere."""


class ProgramWriter:
    """Collects the contractions that messages need.

    Args:
        factor_scopes: The axes of slots 1, 2 and so on.
        neighbours: The elimination order, as in `EliminationOrder`.
    """

    def __init__(
        self, factor_scopes: Iterable[Scope], neighbours: Mapping[int, Collection[int]]
    ) -> None:
        self._letter = _letters(neighbours).__getitem__
        self._scopes: list[Scope] = [(), *factor_scopes]
        self._subscripts = ["".join(map(self._letter, scope)) for scope in self._scopes]
        self._steps: list[Contraction] = []

    def combine(self, left: Message, right: Message, separator: frozenset[int]) -> Message:
        """The product of two messages, summed over the variables outside `separator`."""
        separator |= {ROWS}
        heads = (left.heads | right.heads) & separator
        if not heads:  # Conditional distributions summed over all their heads give 1.
            return UNIT
        if left is UNIT and right.variables <= separator:
            return right
        if right is UNIT and left.variables <= separator:
            return left
        kept = (left.variables | right.variables) & separator
        slot = self._contract(left.slot, right.slot, tuple(sorted(kept)))
        return Message(slot, kept, heads)

    def _contract(self, left: int, right: int, scope: Scope) -> int:
        """Add a step, and return the slot of its result."""
        result = "".join(map(self._letter, scope))
        subscripts = f"{self._subscripts[left]},{self._subscripts[right]}->{result}"
        self._steps.append(Contraction(left, right, subscripts))
        self._scopes.append(scope)
        self._subscripts.append(result)
        return len(self._scopes) - 1

    def finish(self, results: Iterable[Message]) -> Program:
        """The program that gives these messages."""
        return Program(self._steps, self._scopes, [message.slot for message in results])


def _letters(neighbours: Mapping[int, Collection[int]]) -> dict[int, str]:
    """A subscript for each variable. There are only 52, so those in no common clique share one."""
    letters = {ROWS: ascii_letters[-1]}
    for variable in reversed(list(neighbours)):
        taken = [letters[other] for other in neighbours[variable]]
        letters[variable] = next(letter for letter in ascii_letters if letter not in taken)
    return letters
