"""Redrawing missing cells from a network: the expectation step of structural and stochastic EM."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leibler.core.arrays import Bools, Floats, Ints, is_missing
from leibler.core.memory import Budget
from leibler.core.progress import Clock
from leibler.data.dataset import Dataset
from leibler.data.partition import Partition
from leibler.network import Conditional, Network
from leibler.network.evidence import Evidence

Columns = dict[int, NDArray[Any]]
_BATCH_CELLS = 2**18


def require_room_to_draw(table: Dataset, budget: Budget, copies: int = 3) -> None:
    """A sweep holds the last completed table and the next, beside its working arrays."""
    if table.in_memory:
        needed = copies * table.nbytes + 48 * table.n_rows
        budget.require(
            needed, f"drawing the missing cells of {table.n_rows:,} rows", "use fewer rows"
        )


def redrawn(
    table: Partition, original: Partition, net: Network, seed: int, clock: Clock, sweeps: int = 5
) -> Partition:
    """Sweeps of a Markov chain over the cells that `original` lacks, until the time is up.

    Their cost does not depend on the graph's width.
    """
    rng = np.random.default_rng(seed)
    gaps = [is_missing(column) for column in original.columns]
    columns = [column.copy() for column in table.columns]
    for node in clock.over(
        [node for node in net.dag.order if gaps[node].any()] * sweeps, "Drawing"
    ):
        missing = np.flatnonzero(gaps[node])
        step = max(_BATCH_CELLS // (16 + net.sizes[node]), 1)
        for rows in np.split(missing, range(step, len(missing), step)):
            _move_with_children(net, node, rows, columns, gaps, rng)
            columns[node][rows] = _given_blanket(net, node, rows, columns, rng)
    return replace(table, columns=columns)


def _members(families: Iterable[Conditional], columns: list[NDArray[Any]], rows: Ints) -> Columns:
    nodes = {
        node for family in families for node in (family.node, *family.discrete, *family.continuous)
    }
    return {node: columns[node][rows] for node in nodes}


def _finite_logs(family: Conditional, rows: Evidence) -> Floats:
    """With large stand-ins for the infinities that an sd of 0 gives, so that they can be added."""
    logs = family.log_prob(rows)
    return logs if np.isfinite(logs).all() else np.nan_to_num(logs, posinf=1e3, neginf=-1e6)


def _given_blanket(
    net: Network, node: int, rows: Ints, columns: list[NDArray[Any]], rng: np.random.Generator
) -> NDArray[Any]:
    """A Gibbs draw of one node, given all the others."""
    own = net.conditionals[node]
    children = [net.conditionals[child] for child in net.dag.child_indices[node]]
    known = _members([own, *children], columns, rows)
    if not (size := net.sizes[node]):
        mean, sd = _conditional(own, children, Evidence(len(rows), known))
        return mean + sd * rng.standard_normal(len(rows))
    logs = rng.gumbel(size=(size, len(rows)))
    for state in range(size):
        assumed = Evidence(len(rows), known | {node: np.full(len(rows), state, np.int32)})
        for family in (own, *children):
            logs[state] += _finite_logs(family, assumed)
    return np.asarray(logs.argmax(0))


def _move_with_children(
    net: Network,
    node: int,
    rows: Ints,
    columns: list[NDArray[Any]],
    gaps: list[Bools],
    rng: np.random.Generator,
) -> None:
    """A Metropolis step that proposes a node and its missing children afresh from their parents.

    One at a time, a node and a child that follows it closely would hold each other in place.
    """
    children = net.dag.child_indices
    moving = [child for child in children[node] if gaps[child][rows].any()]
    if not moving:
        return
    rows = rows[np.logical_or.reduce([gaps[child][rows] for child in moving])]
    moving = [node, *sorted(moving, key=net.dag.ranks.__getitem__)]
    affected = [
        net.conditionals[child]
        for child in sorted({child for each in moving for child in children[each]})
    ]
    current = _members([net.conditionals[node], *affected], columns, rows)
    proposed = dict(current)
    for each in moving:
        values = net.conditionals[each].sample(Evidence(len(rows), proposed), rng)
        proposed[each] = np.where(gaps[each][rows], values, current[each])
    # The terms of the cells that were drawn cancel against the proposal's.
    log_ratio = np.zeros(len(rows))
    for family in affected:
        change = _finite_logs(family, Evidence(len(rows), proposed))
        change -= _finite_logs(family, Evidence(len(rows), current))
        log_ratio += (
            np.where(gaps[family.node][rows], 0.0, change) if family.node in moving else change
        )
    accepted = log_ratio > -rng.exponential(size=len(rows))
    for each in moving:
        columns[each][rows[accepted]] = proposed[each][accepted]


def _conditional(
    own: Conditional, children: list[Conditional], rows: Evidence
) -> tuple[Floats, Floats]:
    """A Gaussian node's mean and sd given its Markov blanket: one Kalman update for each child."""
    assert own.sd is not None
    mean, sd = own.mean(rows), rows.gather(own.sd, own.discrete)
    for child in children:
        assert child.sd is not None
        weight = rows.gather(child.table[..., 1 + child.continuous.index(own.node)], child.discrete)
        noise = rows.gather(child.sd, child.discrete)
        surprise = (
            rows.known[child.node] - child.mean(rows) - weight * (mean - rows.known[own.node])
        )
        spread = np.maximum(np.hypot(noise, weight * sd), 1e-150)
        mean, sd = mean + weight * (sd / spread) ** 2 * surprise, sd * noise / spread
    return mean, sd
