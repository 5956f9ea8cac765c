"""What one node does given its parents' values: score a value, or draw one."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leibler.arrays import Floats, Ints, code_type
from leibler.inference.contract import log
from leibler.inference.evidence import Evidence, flat_index
from leibler.network import Family

ON_SUPPORT = 1e-9
"""How far, relative to its size, an observed value may be from one that an sd of 0 dictates."""
_CELLS = 256


def regression_mean(family: Family, evidence: Evidence) -> Floats:
    """A Gaussian node's mean from its known continuous parents. The axes are its free switches, then rows."""
    mean = evidence.gather(family.table[..., 0], family.discrete)
    for position, parent in enumerate(family.continuous, 1):
        if parent in evidence.known:
            mean = mean + evidence.gather(family.table[..., position], family.discrete) * evidence.known[parent]
    return mean


def probabilities(family: Family, evidence: Evidence, logs: bool) -> Floats:
    """A discrete node's table, looked up at the known nodes. The axes are the free ones, then the rows."""
    if family.predictor is None:
        if logs and family.table.size > evidence.count:
            return log(evidence.gather(family.table, family.scope))
        return evidence.gather(log(family.table) if logs else family.table, family.scope)
    table = (family.predictor(evidence.known) @ family.table).T
    if family.node in evidence.known:
        table = table[evidence.known[family.node], np.arange(evidence.count)]
    return log(table) if logs else table


def log_probability(family: Family, evidence: Evidence) -> Floats:
    """The log probability or density of a known value. An sd of 0 gives `inf` on its support."""
    if family.sd is None:
        return probabilities(family, evidence, logs=True)
    value, mean = evidence.known[family.node], regression_mean(family, evidence)
    spread = np.where(family.sd > 0, family.sd, 1.0)
    with np.errstate(over="ignore"):
        logs: Floats = value - mean
        logs /= evidence.gather(math.sqrt(2) * spread, family.discrete)
        np.square(logs, out=logs)
    np.subtract(evidence.gather(-np.log(spread) - 0.5 * math.log(2 * math.pi), family.discrete), logs, out=logs)
    if family.sd.all():
        return logs
    terms = {node: np.abs(evidence.known[node]) for node in family.continuous}
    size = regression_mean(family._replace(table=np.abs(family.table)), Evidence(known={**evidence.known, **terms}))
    exact = np.where(np.abs(value - mean) <= ON_SUPPORT * size, np.inf, -np.inf)
    return np.where(evidence.gather(family.sd > 0, family.discrete), logs, exact)


def draw(family: Family, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
    """A value for each row, whose parents are all known."""
    if family.sd is not None:
        noise: Floats = rng.standard_normal(evidence.count) * evidence.gather(family.sd, family.discrete)
        return regression_mean(family, evidence) + noise
    if family.predictor is not None:
        sums = probabilities(family, evidence, logs=False).T.cumsum(1)
        return _search(sums / sums[:, -1:], np.arange(evidence.count), rng.random(evidence.count))
    *sizes, states = family.table.shape
    cumulative = family.table.reshape(-1, states).cumsum(1)
    cumulative /= cumulative[:, -1:]
    parents = [evidence.known[node] for node in family.discrete]
    if len(cumulative) * _CELLS > evidence.count:
        rows = flat_index(parents, tuple(sizes)) if parents else np.zeros(evidence.count, np.intp)
        return _search(cumulative, rows, rng.random(evidence.count))
    # One random byte settles most rows by a table look-up. Only those near a boundary need more digits.
    cells = np.frombuffer(rng.bit_generator.random_raw(evidence.count // 8 + 1), np.uint8)[: evidence.count]
    index = flat_index([*parents, cells], (*sizes, _CELLS))
    codes = _cell_states(cumulative).take(index, mode="clip")
    unsettled = np.flatnonzero(codes < 0)
    fractions = np.minimum((cells[unsettled] + rng.random(len(unsettled))) / _CELLS, 1 - 2**-53)
    codes[unsettled] = _search(cumulative, index[unsettled] // _CELLS, fractions)
    return codes


def _cell_states(cumulative: Floats) -> Ints:
    """The state of each equal cell of (0, 1), row after row; -1 where a cell holds a boundary."""
    rows, states = cumulative.shape
    ends = np.zeros((rows, 2 * states + 1), np.intp)
    ends[:, 1::2], ends[:, 2::2] = np.floor(cumulative * _CELLS), np.ceil(cumulative * _CELLS)
    np.maximum.accumulate(ends, axis=1, out=ends)
    labels = np.full((rows, 2 * states), -1, code_type(states))
    labels[:, ::2] = np.arange(states)
    return np.asarray(labels.repeat((ends[:, 1:] - ends[:, :-1]).ravel()))


def _search(cumulative: Floats, rows: Ints, fractions: Floats) -> Ints:
    """A binary search in each row for the first cumulative probability above its fraction."""
    left = states = cumulative.shape[1]
    start = rows.astype(np.intp) * states
    position = start.copy()
    while left > 1:
        half = left // 2
        position += half * (cumulative.take(position + (half - 1)) <= fractions)
        left -= half
    return np.asarray(position - start, code_type(states))
