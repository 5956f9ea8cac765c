"""Mutual information by nested sampling, for any number of nodes (Rainforth and others 2018).

The density of some nodes in a row is the mean of their likelihood over draws of their other
ancestors. The row's own ancestors count as one such draw, so that the mean is never 0. The bias
falls as one over the number of draws, so two numbers of draws extrapolate to none.
"""

import math

import numpy as np

from leibler.core.arrays import Floats, Scope
from leibler.core.numerical import Numerical
from leibler.graph.walks import reachable
from leibler.inference.sampling.forward import log_densities
from leibler.information.dependence.sides import Sides
from leibler.information.numerical.averages import AIM, average
from leibler.network import Evidence, Network

_INNER_DRAWS = (16, 64, 256, 1024)
_MOST_BIAS = 2 * AIM
"""Before extrapolation, in nats."""
_PILOT_ROWS = 2_000
_MOST_WORK = 3 * 10**8
"""Rows times inner draws times the nodes that each evaluates."""
_MOST_ROWS = 1_000_000
_ROWS_AT_ONCE = 2**16


def nested_information(net: Network, sides: Sides, rng: np.random.Generator) -> Numerical:
    """In nats. Its error includes the bias that may be left."""
    margins = [(sign, _Margin(net, nodes)) for sign, nodes in sides.margins() if nodes]

    def estimate(draws: int, rows: int) -> tuple[Numerical, float]:
        """The extrapolated mean, and how much extrapolating changed it."""

        def terms(drawn: Evidence) -> Floats:
            signed = [sign * margin.log_densities(drawn, draws, rng) for sign, margin in margins]
            from_half, from_all = np.sum(signed, axis=0)
            return np.array([from_all, from_all - from_half])

        found = average(net, terms, rng, rows)
        return found.total, abs(found.means[1])

    for draws in _INNER_DRAWS:
        pilot, bias = estimate(draws, _PILOT_ROWS)
        if bias > _MOST_BIAS and draws < _INNER_DRAWS[-1]:
            continue
        work = len(net) + draws * sum(margin.work for _, margin in margins)
        enough = 1.2 * _PILOT_ROWS * (pilot.stderr / AIM) ** 2
        rows = max(min(enough, _MOST_WORK / work, _MOST_ROWS), _PILOT_ROWS)
        value, bias = estimate(draws, int(rows))
        if bias <= _MOST_BIAS:  # So few rows as the pilot's can understate it.
            break
    return Numerical(max(value, 0.0), math.hypot(value.stderr, bias))


class _Margin:
    """The joint density of some nodes."""

    def __init__(self, net: Network, nodes: Scope) -> None:
        self._net = net
        parents = net.dag.parent_indices
        hidden = reachable(parents, nodes).difference(nodes)
        self._hidden = sorted(hidden, key=net.dag.ranks.__getitem__)
        self._nodes = nodes
        self._fixed = [net.conditionals[n] for n in nodes if hidden.isdisjoint(parents[n])]
        self._varying = [net.conditionals[n] for n in nodes if hidden.intersection(parents[n])]
        self.work = len(hidden) + len(self._varying)

    def log_densities(self, drawn: Evidence, draws: int, rng: np.random.Generator) -> Floats:
        """(2, rows): from half of the draws, and from all."""
        fixed = log_densities(self._net, self._fixed, drawn)
        if not self._hidden:
            return np.array([fixed, fixed])
        step = _ROWS_AT_ONCE // draws
        parts = (drawn.select(slice(at, at + step)) for at in range(0, drawn.count, step))
        return fixed + np.hstack([self._log_means(part, draws, rng) for part in parts])

    def _log_means(self, drawn: Evidence, draws: int, rng: np.random.Generator) -> Floats:
        columns = {node: np.tile(drawn.known[node], draws) for node in self._nodes}
        inner = Evidence(draws * drawn.count, columns)
        for node in self._hidden:
            columns[node] = self._net.conditionals[node].sample(inner, rng)
        logs = log_densities(self._net, self._varying, inner).reshape(draws, -1)
        logs[0] = log_densities(self._net, self._varying, drawn)
        return np.array([_log_mean(logs[: draws // 2]), _log_mean(logs)])


def _log_mean(logs: Floats) -> Floats:
    highest = logs.max(0)
    return np.asarray(highest + np.log(np.exp(logs - highest).mean(0)))
