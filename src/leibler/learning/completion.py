"""Redrawing missing cells from a network, which is the expectation step of structural EM."""

from dataclasses import replace

import numpy as np

from leibler.arrays import Floats, is_missing
from leibler.inference.evidence import Evidence
from leibler.inference.local import log_probability, regression_mean
from leibler.network import Family, Network
from leibler.tables.table import Table


def redrawn(table: Table, original: Table, net: Network, seed: int, sweeps: int = 5) -> Table:
    """Gibbs sweeps over the cells that `original` lacks. Their cost does not depend on the graph's width."""
    rng, gaps = np.random.default_rng(seed), [np.flatnonzero(is_missing(column)) for column in original.columns]
    columns = [column.copy() for column in table.columns]
    for node in [node for node, rows in enumerate(gaps) if len(rows)] * sweeps:
        rows, children = gaps[node], [net.families[child] for child in net.dag.child_indices[node]]
        blanket = {v for f in (net.families[node], *children) for v in (f.node, *f.discrete, *f.continuous)}
        known = {other: columns[other][rows] for other in blanket}
        if size := net.sizes[node]:
            logs = rng.gumbel(size=(size, len(rows)))
            for state, family in ((state, f) for state in range(size) for f in (net.families[node], *children)):
                assumed = Evidence(len(rows), known | {node: np.full(len(rows), state, np.int16)})
                logs[state] += np.nan_to_num(log_probability(family, assumed), posinf=1e3, neginf=-1e6)
            columns[node][rows] = logs.argmax(0)
        else:
            mean, sd = _conditional(net.families[node], children, Evidence(len(rows), known))
            columns[node][rows] = mean + sd * rng.standard_normal(len(rows))
    return replace(table, columns=columns)


def _conditional(own: Family, children: list[Family], rows: Evidence) -> tuple[Floats, Floats]:
    """A Gaussian node's mean and sd given its Markov blanket: one Kalman update for each child."""
    assert own.sd is not None
    mean, sd = regression_mean(own, rows), rows.gather(own.sd, own.discrete)
    for child in children:
        assert child.sd is not None
        weight = rows.gather(child.table[..., 1 + child.continuous.index(own.node)], child.discrete)
        noise = rows.gather(child.sd, child.discrete)
        surprise = rows.known[child.node] - regression_mean(child, rows) - weight * (mean - rows.known[own.node])
        spread = np.maximum(np.hypot(noise, weight * sd), 1e-150)
        mean, sd = mean + weight * (sd / spread) ** 2 * surprise, sd * noise / spread
    return mean, sd
