"""Drawing states by inverting their cumulative probabilities.

For many draws, a guide table (Chen and Asau, 1974) settles most by one random byte.
"""

import numpy as np

from leibler.core.arrays import Floats, Ints, code_type, flat_index

_CELLS = 256
"""The guide table cuts (0, 1) into this many equal cells, one for each value of a byte."""
_BELOW_ONE = 1 - 2**-53


def draw_from_rows(probs: Floats, rng: np.random.Generator) -> Ints:
    """One state's code for each row of `probs`, which is (rows, states)."""
    return _invert(_cumulative(probs), np.arange(len(probs)), rng.random(len(probs)))


def draw_from_table(
    probs: Floats, parents: list[Ints], count: int, rng: np.random.Generator
) -> Ints:
    """`count` codes from a table of (parents..., states), given each parent's codes."""
    sizes = probs.shape[:-1]
    cumulative = _cumulative(probs.reshape(-1, probs.shape[-1]))
    if len(cumulative) * _CELLS > count:  # Too few draws to repay a guide table.
        configurations = flat_index(parents, sizes) if parents else np.zeros(count, np.intp)
        return _invert(cumulative, configurations, rng.random(count))
    cells = np.frombuffer(rng.bit_generator.random_raw(count // 8 + 1), np.uint8)[:count]
    entries = flat_index([*parents, cells], (*sizes, _CELLS))
    codes = _guide_table(cumulative).take(entries, mode="clip")
    # A cell that holds a boundary between two states needs more random digits.
    unsettled = np.flatnonzero(codes < 0)
    uniforms = (cells[unsettled] + rng.random(len(unsettled))) / _CELLS
    configurations = entries[unsettled] // _CELLS
    codes[unsettled] = _invert(cumulative, configurations, np.minimum(uniforms, _BELOW_ONE))
    return codes


def _cumulative(probs: Floats) -> Floats:
    """Running sums along each row, which end at exactly 1."""
    sums = probs.cumsum(1)
    return np.asarray(sums / sums[:, -1:])


def _guide_table(cumulative: Floats) -> Ints:
    """The state of each cell, or -1 if it holds a boundary: (configurations x cells,)."""
    configurations, states = cumulative.shape
    # Runs of cells take turns: those wholly in a state, then the one on its upper boundary, if any.
    ends = np.zeros((configurations, 2 * states + 1), np.intp)
    ends[:, 1::2] = np.floor(cumulative * _CELLS)
    ends[:, 2::2] = np.ceil(cumulative * _CELLS)
    np.maximum.accumulate(ends, axis=1, out=ends)
    codes = np.full((configurations, 2 * states), -1, code_type(states))
    codes[:, ::2] = np.arange(states)
    return np.asarray(codes.repeat((ends[:, 1:] - ends[:, :-1]).ravel()))


def _invert(cumulative: Floats, rows: Ints, uniforms: Floats) -> Ints:
    """By binary search in these rows, the first state whose running sum is above each uniform."""
    states = cumulative.shape[1]
    start = rows.astype(np.intp) * states
    position = start.copy()
    candidates = states
    while candidates > 1:
        half = candidates // 2
        position += half * (cumulative.take(position + (half - 1)) <= uniforms)
        candidates -= half
    return np.asarray(position - start, code_type(states))
