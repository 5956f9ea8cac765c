"""Running a planned program, on probabilities or on their logarithms."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import ROWS, Floats, Ints, Scope, expand, log
from leibler.inference.discrete.join_tree import BLOCK_ENTRIES, Program
from leibler.inference.masses import LogWeights, is_ranked, ranked

# Below this many entries, arranging a matrix product costs more than it saves.
_SMALL = 1024
_Reduction = Callable[[LogWeights, tuple[int, ...]], LogWeights]


class Arithmetic(NamedTuple):
    one: float
    contract: Callable[[str, Floats, Floats], Floats]


def run(program: Program, tables: Sequence[Floats], arithmetic: Arithmetic) -> list[Floats]:
    """The value of each slot. All but the results are dropped after use."""
    one, contract = arithmetic
    slots = [np.array(one), *tables]
    last_use = {slot: step for step in program.steps for slot in step[:2]}
    last_use |= dict.fromkeys([0, *program.results], (0, 0, ""))
    for step in program.steps:
        left, right, subscripts = step
        slots.append(contract(subscripts, slots[left], slots[right]))
        if last_use.get(left) is step:
            slots[left] = slots[0]
        if last_use.get(right) is step:
            slots[right] = slots[0]
    return slots


def _sum_product(subscripts: str, left: Floats, right: Floats) -> Floats:
    # A long last axis that both share, as rows of data are, already makes einsum's inner loop efficient.
    if left.size + right.size < _SMALL or (
        subscripts.count(subscripts[-1]) == 3 and left.shape[-1] >= 256
    ):
        return np.einsum(subscripts, left, right)  # type: ignore[no-any-return]
    first, second, result = subscripts.replace("->", ",").split(",")
    left, first = _sum_out(left, first, second + result)
    right, second = _sum_out(right, second, first + result)
    size = dict(zip(first + second, left.shape + right.shape, strict=True))
    batch = [axis for axis in result if axis in first and axis in second]
    summed = [axis for axis in first if axis not in result]
    own_left = [axis for axis in first if axis not in second]
    own_right = [axis for axis in second if axis not in first]
    count, inner, rows, columns = (
        math.prod(size[axis] for axis in axes) for axes in (batch, summed, own_left, own_right)
    )
    if inner == 1 or inner * rows * columns < 64:
        return np.einsum(f"{first},{second}->{result}", left, right)  # type: ignore[no-any-return]
    left = expand(left, list(first), batch + own_left + summed).reshape(count, rows, inner)
    right = expand(right, list(second), batch + summed + own_right).reshape(count, inner, columns)
    axes = batch + own_left + own_right
    return expand((left @ right).reshape([size[axis] for axis in axes]), axes, list(result))


def _sum_out(table: Floats, axes: str, needed: str) -> tuple[Floats, str]:
    kept = "".join(axis for axis in axes if axis in needed)
    return (table if kept == axes else np.einsum(f"{axes}->{kept}", table)), kept


def _log_contract(
    subscripts: str, left: LogWeights, right: LogWeights, reduce: _Reduction
) -> LogWeights:
    """Multiply two tables of logs, and remove by `reduce` the axes that the result lacks."""
    first, second, result = subscripts.replace("->", ",").split(",")
    removed = "".join(axis for axis in dict.fromkeys(first + second) if axis not in result)
    left = expand(left, first, removed + result)
    right = expand(right, second, removed + result)
    if not removed:
        return np.asarray(left + right)
    axes = tuple(range(len(removed)))
    if left.size * right.size <= BLOCK_ENTRIES:
        return reduce(left + right, axes)
    left, right = np.broadcast_arrays(left, right)
    reduced = np.empty(left.shape[len(axes) :], np.result_type(left, right))
    for block in _blocks(reduced.shape, BLOCK_ENTRIES * reduced.size // left.size):
        whole = (slice(None),) * len(axes) + block
        reduced[block] = reduce(left[whole] + right[whole], axes)
    return reduced


def _blocks(shape: tuple[int, ...], entries: int) -> Iterator[tuple[slice, ...]]:
    """Slices that cut an array into parts of at most this many entries, or else of one."""
    cuts = []
    for size in reversed(shape):
        step = max(min(size, entries), 1)
        cuts.append([slice(start, start + step) for start in range(0, size, step)])
        entries //= size
    return product(*reversed(cuts))


def _log_sum_product(subscripts: str, left: LogWeights, right: LogWeights) -> LogWeights:
    return _log_contract(subscripts, left, right, log_sum)


def _log_max_product(subscripts: str, left: LogWeights, right: LogWeights) -> LogWeights:
    return _log_contract(subscripts, left, right, lambda logs, axes: np.asarray(logs.max(axes)))


def maximise(
    program: Program, tables: Sequence[Floats], chosen: Collection[int], rows: int
) -> tuple[Floats, dict[int, Ints]]:
    """Each row's largest log weight over the `chosen` variables, and their states there.

    This is max-product elimination with a traceback (Koller and Friedman 2009, chapter 13). The
    program must sum the other variables out first.
    """
    slots = [np.zeros(()), *tables]
    decisions = []
    for left, right, subscripts in program.steps:
        kept = program.scopes[len(slots)]
        variables = dict.fromkeys(program.scopes[left] + program.scopes[right])
        decided = tuple(
            variable for variable in variables if variable in chosen and variable not in kept
        )
        contract = _log_max_product if decided else _log_sum_product
        slots.append(contract(subscripts, slots[left], slots[right]))
        if decided:
            decisions.append((left, right, decided))
    states: dict[int, Ints] = {ROWS: np.arange(rows)}
    for left, right, decided in reversed(decisions):
        first = _given(slots[left], program.scopes[left], states, decided)
        second = _given(slots[right], program.scopes[right], states, decided)
        logs = first + second
        best = logs.reshape(len(logs), -1).argmax(1)
        for variable, codes in zip(decided, np.unravel_index(best, logs.shape[1:]), strict=True):
            states[variable] = np.broadcast_to(codes, rows)
    del states[ROWS]
    return slots[program.results[0]], states


def _given(table: Floats, scope: Scope, states: dict[int, Ints], free: Scope) -> Floats:
    """A table looked up at each row's states. The axes are the rows, then `free`."""
    fixed = tuple(variable for variable in scope if variable not in free)
    table = expand(table, scope, fixed + free)
    return table[tuple(states[variable] for variable in fixed)] if fixed else table[None]


def log_sum(logs: LogWeights, axes: tuple[int, ...]) -> LogWeights:
    """The logarithm of a sum, from the logarithms of its terms."""
    if is_ranked(logs):  # Only the terms with the most matches count.
        most = logs.real.max(axes, keepdims=True)
        return ranked(
            log_sum(np.where(logs.real == most, logs.imag, -np.inf), axes), most.squeeze(axes)
        )
    peak = np.maximum(logs.max(axes, keepdims=True), -np.finfo(np.float64).max)
    shifted = np.asarray(logs - peak)
    return np.asarray(log(np.exp(shifted, out=shifted).sum(axes)) + peak.squeeze(axes))


LINEAR = Arithmetic(1.0, _sum_product)
LOGARITHMIC = Arithmetic(0.0, _log_sum_product)
