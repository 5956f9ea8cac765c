"""Exact means and covariances of continuous nodes, without enumerating the discrete ones.

Moments up to the second pass linearly through a Gaussian node, so a discrete node can be summed out as
soon as its last child is added. Covariances are carried as square roots, a row of loadings on independent
noise for each node, so that a small difference of large variables keeps its digits.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from leibler.core.arrays import Floats, Scope, expand, log
from leibler.core.errors import listing
from leibler.core.memory import Budget
from leibler.core.moments import Moments, mixture, triangular
from leibler.graph.walks import components, reachable
from leibler.inference.cover import REMEDY, cover
from leibler.inference.discrete.contraction import log_sum
from leibler.inference.discrete.marginals import marginal_tables
from leibler.inference.gaussian.schedule import Probe, Sweep, plan_sweep
from leibler.inference.masses import relative_to
from leibler.network import Conditional, Network


def measure(
    net: Network, probes: Sequence[Probe], budget: Budget, logs: bool = False
) -> list[Moments]:
    """The moments of each probe. With `logs` the weights are logarithms, which never underflow."""
    results = sum(
        math.prod(net.shape(probe.discrete)) * (1 + probe.forms.shape[-2]) ** 2 for probe in probes
    )
    budget = budget.less(8 * results, "keeping the moments", REMEDY)
    regressors = [family.continuous for family in net.conditionals]
    needed = reachable(regressors, (node for probe in probes for node in probe.continuous))
    ties = [(node, *regressors[node]) for node in needed] + [probe.continuous for probe in probes]
    component = components(ties)
    related = defaultdict(list)
    for i, probe in enumerate(probes):
        related[component[probe.continuous[0]] if probe.continuous else ~i].append(i)
    rank = net.dag.ranks.__getitem__
    sweeps = [
        sweep
        for group in related.values()
        for sweep in cover(
            sorted(group, key=lambda i: max(map(rank, probes[i].continuous), default=0)),
            lambda part: plan_sweep(net, {i: probes[i] for i in part}, budget),
            budget,
            lambda i: listing(net.dag.names(probes[i].discrete + probes[i].continuous)),
        )
    ]
    found: dict[int, Moments] = {}
    with np.errstate(over="ignore", invalid="ignore"):  # Callers check the results that they use.
        joints = marginal_tables(net, [sweep.given for sweep in sweeps], budget, logs)
        for sweep, joint in zip(sweeps, joints, strict=True):
            frontier = _Frontier(sweep, joint, logs)
            for task, released in sweep.steps:
                if task < 0:
                    found[~task] = frontier.measure(probes[~task])
                elif net.sizes[task]:
                    frontier.add_discrete(net.conditionals[task])
                else:
                    frontier.add_gaussian(net.conditionals[task])
                frontier.release(released)
            del frontier
    return [found[i] for i in range(len(probes))]


def identity_probe(discrete: Scope, continuous: Scope) -> Probe:
    """A probe of the continuous nodes themselves."""
    forms = np.eye(len(continuous), len(continuous) + 1, 1)
    return Probe(discrete, continuous, forms.reshape((1,) * len(discrete) + forms.shape))


class _Frontier:
    """The live variables. `rows` has an axis for each discrete one, then a row for each continuous one.

    Column 0 of a row is the mean, and the others are loadings. Row 0 is the constant 1.
    """

    def __init__(self, sweep: Sweep, joint: Floats, logs: bool) -> None:
        self.logs = logs
        self.discrete = sweep.given
        self.weight = joint
        self.rows = np.zeros((*joint.shape, sweep.width, sweep.columns))
        self.rows[..., 0, 0] = 1
        self.used = 1
        self.slots: dict[int, int] = {}
        self.free = list(range(sweep.width - 1, 0, -1))
        self.columns = sweep.columns

    def add_discrete(self, family: Conditional) -> None:
        self.discrete = (family.node, *self.discrete)
        table = expand(family.table, family.scope, self.discrete)
        self.weight = self.weight + log(table) if self.logs else self.weight * table
        self.rows = np.repeat(self.rows[None], family.table.shape[-1], axis=0)

    def add_gaussian(self, family: Conditional) -> None:
        assert family.sd is not None
        if self.used == self.columns:
            self._store(self.rows, fold=True)
        row = self._apply(family.table[..., None, :], family.discrete, family.continuous)
        slot = self.slots[family.node] = self.free.pop()
        self.rows[..., slot : slot + 1, : self.used] = row
        self.rows[..., slot, self.used] = expand(family.sd, family.discrete, self.discrete)
        self.used += 1

    def measure(self, probe: Probe) -> Moments:
        rows = self._apply(probe.forms, probe.discrete, probe.continuous)
        weight, rows = self._mixed(rows, probe.discrete)
        return Moments(weight, rows[..., 0].copy(), triangular(rows[..., 1:]))

    def release(self, nodes: list[int]) -> None:
        summed = []
        for node in nodes:
            if node in self.slots:
                self.free.append(self.slots.pop(node))
            else:
                summed.append(node)
        if summed:
            kept = tuple(node for node in self.discrete if node not in summed)
            self.weight, rows = self._mixed(self.rows[..., : self.used], kept)
            self.discrete = kept
            self._store(rows, fold=rows.shape[-1] >= self.columns)

    def _apply(self, forms: Floats, discrete: Scope, continuous: Scope) -> Floats:
        slots = [0, *map(self.slots.__getitem__, continuous)]
        rows: Floats = expand(forms, discrete, self.discrete) @ self.rows[..., slots, : self.used]
        return rows

    def _mixed(self, rows: Floats, kept: Scope) -> tuple[Floats, Floats]:
        """Sum out all discrete nodes but `kept`."""
        if kept == self.discrete:
            return self.weight, rows
        order = kept + tuple(node for node in self.discrete if node not in kept)
        weights = expand(self.weight, self.discrete, order)
        shape = weights.shape[: len(kept)]
        weights = weights.reshape(*shape, -1)
        rows = expand(rows, self.discrete, order).reshape(*weights.shape, *rows.shape[-2:])
        if not self.logs:
            return mixture(weights, rows)
        total = log_sum(weights, (-1,))
        return total, mixture(np.exp(relative_to(weights, total[..., None])), rows)[1]

    def _store(self, rows: Floats, fold: bool) -> None:
        """Keep these rows. Folding rotates the loadings into as many columns as there are rows."""
        loadings = triangular(rows[..., 1:]) if fold else rows[..., 1:]
        self.used = 1 + loadings.shape[-1]
        self.columns = max(self.columns, self.used + 1)
        self.rows = np.zeros((*rows.shape[:-1], self.columns))
        self.rows[..., 0] = rows[..., 0]
        self.rows[..., 1 : self.used] = loadings
