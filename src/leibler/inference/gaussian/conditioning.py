"""Continuous evidence: Gaussian conditioning, for each configuration of the switches that it involves.

Unobserved continuous nodes tie their families into blocks. A block is solved densely, as a whole; that is
the strong elimination order of Lauritzen and Jensen (2001).
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Bools, Floats, Scope, distinct_rows, expand
from leibler.core.moments import norms, triangular
from leibler.graph.walks import components
from leibler.inference.masses import LogWeights, ranked
from leibler.network import Network
from leibler.network.evidence import Evidence
from leibler.network.nodes.gaussian import ON_SUPPORT
from leibler.network.structure import Structure


class Solution(NamedTuple):
    """Leading axes: the block's switches, then the rows of data."""

    log_likelihood: LogWeights
    mean: Floats
    root: Floats
    """Of the targets' covariance."""


class Block:
    """Continuous nodes that are solved together, and the `targets` among them whose moments are wanted."""

    def __init__(
        self, net: Network, nodes: Iterable[int], evidence: Evidence, targets: Collection[int] = ()
    ) -> None:
        self.net = net
        self.nodes = sorted(nodes, key=net.dag.ranks.__getitem__)
        self.targets = [node for node in self.nodes if node in targets]
        self.seen = [
            node for node in self.nodes if node in evidence.known or node in evidence.partial
        ]
        self._parents = tuple(
            {parent: None for node in self.nodes for parent in net.conditionals[node].discrete}
        )
        self.switches = evidence.free(self._parents)
        entries = math.prod(net.shape(self.switches)) * (len(self.nodes) + len(self.seen)) ** 2
        self.kept = min(
            8
            * math.prod(net.shape(self.switches))
            * (4 + len(self.targets) * (1 + len(self.targets))),
            1e300,
        )
        """Bytes of one row's solution."""
        self.overhead = 60_000 * (len(self.nodes) + 2)
        self.memory = min(8 * 4 * entries, 1e300)
        self.work = min(evidence.count * entries * (4 + len(self.nodes) // 10), 1e300)

    def solve(self, evidence: Evidence) -> Solution:
        shape = (*self.net.shape(self.switches), evidence.count)
        if len(self.nodes) == 1 and self.nodes[0] in evidence.known:
            logs = np.broadcast_to(self.net.conditionals[self.nodes[0]].log_prob(evidence), shape)
            matches = logs == np.inf
            weights = ranked(np.where(matches, 0.0, logs), matches) if matches.any() else logs
            return Solution(weights, np.empty(0), np.empty(0))
        values = np.array([evidence.columns[node] for node in self.seen]).reshape(
            -1, evidence.count
        )
        missing = np.isnan(values)
        # Rows that agree in what they observe, and in their known switches, share one factorisation.
        keys = [
            *missing,
            *(evidence.known[node] for node in self._parents if node in evidence.known),
        ]
        examples, case = distinct_rows(keys, evidence.count)
        root, redundant = self._factorise(evidence.select(examples), missing.T[examples])
        if len(examples) == 1:
            case = case[:1]

        means, sizes = self._prior_means(evidence, shape)
        gaps = -means
        gaps[..., : len(values)] = np.where(missing.T, 0.0, values.T + gaps[..., : len(values)])
        logs = np.zeros(shape)
        for i, absent in enumerate(missing):
            column, exact = root[..., i:, i].take(case, -2), redundant[..., i].take(case, -1)
            surprise = gaps[..., i] / column[..., 0]
            with np.errstate(over="ignore"):
                density = -0.5 * (surprise**2 + math.log(2 * math.pi)) - np.log(
                    np.abs(column[..., 0])
                )
            if exact.any():
                size = sizes[..., i] + np.abs(values[i])
                density = np.where(
                    exact, np.where(np.abs(surprise) <= ON_SUPPORT * size, 0.0, -np.inf), density
                )
            logs += np.where(absent, 0.0, density)
            gaps[..., i + 1 :] -= column[..., 1:] * np.where(exact, 0.0, surprise)[..., None]
        rest = slice(len(values), None)
        weights = ranked(logs, redundant.sum(-1)[..., case]) if redundant.any() else logs
        return Solution(weights, -gaps[..., rest], root[..., case, rest, rest])

    def _spread(self, table: Floats, scope: Scope, evidence: Evidence) -> Floats:
        return expand(table, evidence.free(scope), self.switches)

    def _prior_means(self, evidence: Evidence, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        """The means of the observed nodes and then the targets, and the size of the terms that make them."""
        place = {node: i for i, node in enumerate(self.nodes)}
        means, sizes = moments = np.zeros((2, len(place), *shape))
        for i, family in enumerate(map(self.net.conditionals.__getitem__, self.nodes)):
            means[i] = self._spread(family.mean(evidence), family.discrete, evidence)
            sizes[i] = np.abs(means[i])
            for position, parent in enumerate(family.continuous, 1):
                if parent not in evidence.known:
                    weight = evidence.gather(family.table[..., position], family.discrete)
                    weight = self._spread(weight, family.discrete, evidence)
                    means[i] += weight * means[place[parent]]
                    sizes[i] += np.abs(weight) * sizes[place[parent]]
        picked = np.moveaxis(moments[:, [place[node] for node in self.seen + self.targets]], 1, -1)
        return picked[0], picked[1]

    def _factorise(self, cases: Evidence, missing: Bools) -> tuple[Floats, Bools]:
        """A triangular root of the covariance of the observed nodes and then the targets.

        An observation that is missing, or that those before it determine, is swapped for independent noise.
        """
        place, seen = {node: i for i, node in enumerate(self.nodes)}, len(self.seen)
        loadings = np.zeros(
            (*self.net.shape(self.switches), cases.count, len(place), len(place) + seen)
        )
        for i, family in enumerate(map(self.net.conditionals.__getitem__, self.nodes)):
            assert family.sd is not None
            table = self._spread(
                cases.gather(family.table, family.discrete), family.discrete, cases
            )
            for position, parent in enumerate(family.continuous, 1):
                if parent not in cases.known:
                    loadings[..., i, :i] += (
                        table[..., position, None] * loadings[..., place[parent], :i]
                    )
            loadings[..., i, i] = self._spread(
                cases.gather(family.sd, family.discrete), family.discrete, cases
            )
        deterministic = not np.diagonal(loadings, axis1=-2, axis2=-1).all()
        loadings = loadings[..., [place[node] for node in self.seen + self.targets], :]
        observed, own = (
            loadings[..., :seen, :],
            (..., np.arange(seen), len(place) + np.arange(seen)),
        )
        observed *= ~missing[..., None]
        observed[own] = missing
        redundant = np.zeros(observed.shape[:-1], bool)
        for _ in range(seen + 1):
            root = triangular(loadings)
            flat = np.abs(np.diagonal(root, axis1=-2, axis2=-1)[..., :seen]) <= 1e-13 * norms(
                observed
            )
            if not (deterministic and flat.any()):
                break
            flat &= (
                flat.cumsum(-1) == 1
            )  # What follows the first flat row is not to be trusted yet.
            redundant |= flat
            observed[own] += flat
        return root, redundant


def connected_blocks(
    net: Structure, nodes: Collection[int], known: Collection[int]
) -> list[list[int]]:
    """Split the continuous ones among these nodes, which include their own ancestors, into blocks."""
    continuous = [node for node in nodes if not net.sizes[node]]
    label = components(
        (node, *(v for v in net.families[node].continuous if v not in known)) for node in continuous
    )
    groups = defaultdict(list)
    for node in continuous:
        groups[label[node]].append(node)
    return list(groups.values())
