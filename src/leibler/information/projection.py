"""The closest network to P on another graph."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Floats, Scope, expand, log
from leibler.core.errors import InputError
from leibler.core.memory import Budget
from leibler.core.moments import Moments, mixture, regress
from leibler.graph import Dag
from leibler.graph.distance import HasDag, as_dag, require_same_nodes
from leibler.inference.discrete.contraction import log_sum
from leibler.inference.discrete.marginals import (
    SAFE_PROBABILITY,
    marginal_tables,
    may_underflow,
    require_defined,
)
from leibler.inference.gaussian.schedule import MixedScope
from leibler.inference.gaussian.sweep import prior_moments
from leibler.inference.masses import relative_to
from leibler.information.measures import require_classical
from leibler.information.terms import sum_in_parts
from leibler.network import Conditional, ConditionalTable, Family, LinearGaussian, Network
from leibler.network.network import require_network

_LEAST_LOG = math.log(np.finfo(float).smallest_subnormal)


class Projected(NamedTuple):
    family: Conditional
    entropy: float
    """Of the node given these parents, up to a constant; for a Gaussian node, of its regression."""


def project(p: Network, dag: Dag | HasDag | str, *, memory_limit: float | None = None) -> Network:
    """The network on `dag` that has P's conditionals, by least squares for continuous nodes.

    No network on that graph is closer to P. A configuration of parents that P never reaches gets the
    parameters of all configurations pooled.
    """
    require_network(p)
    graph, budget = as_dag(dag), Budget(memory_limit)
    require_same_nodes(p.nodes, graph.nodes, ("the network", "the graph"))
    require_classical("fit on a sample", p)
    require_defined(p, p.conditionals, budget)
    parents = [p.dag.indices(graph.parents(name)) for name in p.nodes]
    sizes = [_table_bytes(p, node, scope) for node, scope in enumerate(parents)]
    # The network copies each family as it comes, and a Gaussian one twice.
    held = sum(
        size if discrete else 2 * size for size, discrete in zip(sizes, p.sizes, strict=True)
    )
    families = _projected(p, parents, budget.less(held, "the projected network"))
    return Network.from_conditionals(families, p.states, graph)


def projected_families(p: Network, graph: Dag, budget: Budget) -> tuple[list[Conditional], Budget]:
    """The families of `project`, and what those that are not P's own leave of the budget."""
    parents = [p.dag.indices(graph.parents(name)) for name in p.nodes]
    held = sum(
        _table_bytes(p, node, scope)
        for node, scope in enumerate(parents)
        if not _is_own(p, node, scope)
    )
    budget = budget.less(held, "the best network on Q's graph")
    return sorted(_projected(p, parents, budget), key=lambda family: family.node), budget


def _projected(p: Network, parents: list[Scope], budget: Budget) -> Iterator[Conditional]:
    wanted = []
    for node, scope in enumerate(parents):
        if _is_own(p, node, scope):
            yield _reordered(p.conditionals[node], _split(p, node, scope))
        else:
            wanted.append((node, scope))
    for _, conditional in projections(p, wanted, budget):
        yield conditional.family


def _split(p: Network, node: int, parents: Scope) -> Family:
    continuous = tuple(parent for parent in parents if not p.sizes[parent])
    if continuous and p.sizes[node]:
        raise InputError(
            f"the discrete node {p.nodes[node]!r} cannot take the continuous parent {p.nodes[continuous[0]]!r}"
        )
    return Family.of(node, parents, p.sizes)


def _table_bytes(p: Network, node: int, parents: Scope) -> int:
    shape = _split(p, node, parents)
    return 8 * math.prod(p.shape(shape.discrete)) * (p.sizes[node] or 2 + len(shape.continuous))


def projections(
    p: Network, wanted: Sequence[tuple[int, Scope]], budget: Budget
) -> Iterator[tuple[int, Projected]]:
    """P's distribution of each node given some others, with its place in `wanted`, in any order."""
    shapes = dict(enumerate(_split(p, node, parents) for node, parents in wanted))
    largest = max((_table_bytes(p, *each) for each in wanted), default=0)
    budget = budget.less(2 * largest, "the largest conditional table")
    risky = bool(wanted) and may_underflow(p)
    tiny = {}
    for place, weight, moments in _joints(p, shapes, budget, logs=False):
        if risky and weight.min() < SAFE_PROBABILITY:
            tiny[place] = shapes[place]
        else:
            yield place, _conditional(shapes[place], log(weight), moments)
    for place, logs, moments in _joints(p, tiny, budget, logs=True):
        yield place, _conditional(shapes[place], logs, moments)


def _joints(
    p: Network, shapes: dict[int, Family], budget: Budget, logs: bool
) -> Iterator[tuple[int, Floats, Moments | None]]:
    """For each family: its place, the probabilities of its discrete nodes, and the others' moments."""
    scopes = {
        place: (*shape.discrete, shape.node)
        for place, shape in shapes.items()
        if p.sizes[shape.node]
    }
    for place, table in zip(
        scopes, marginal_tables(p, list(scopes.values()), budget, logs), strict=True
    ):
        yield place, table, None

    def moment_bytes(place: int) -> int:
        return (
            8
            * math.prod(p.shape(shapes[place].discrete))
            * (2 + len(shapes[place].continuous)) ** 2
        )

    for batch in budget.batches([place for place in shapes if place not in scopes], moment_bytes):
        probes = [
            MixedScope(shapes[i].discrete, (*shapes[i].continuous, shapes[i].node)) for i in batch
        ]
        rest = budget.less(2 * max(map(moment_bytes, batch)), "the largest regression")
        for place, moments in zip(batch, prior_moments(p, probes, rest, logs), strict=True):
            yield place, moments.weight, moments


def _conditional(shape: Family, logs: Floats, moments: Moments | None) -> Projected:
    return _from_table(shape, logs) if moments is None else _from_moments(shape, logs, moments)


def _from_table(shape: Family, logs: Floats) -> Projected:
    totals = log_sum(logs, (-1,))
    table = relative_to(logs, totals[..., None])
    entropy = -sum_in_parts(
        lambda joint, given: np.exp(joint) * np.where(joint > -np.inf, given, 0.0), logs, table
    )
    if (unreached := totals == -np.inf).any():
        table[unreached] = log_sum(logs, tuple(range(len(shape.discrete))))
    # What is possible in P stays possible, even if its probability is too small for a float.
    np.maximum(table, _LEAST_LOG, out=table, where=table > -np.inf)
    np.exp(table, out=table)
    table /= table.sum(-1, keepdims=True)
    return Projected(ConditionalTable(shape, table), entropy)


def _from_moments(shape: Family, logs: Floats, moments: Moments) -> Projected:
    table, sd = regress(moments.mean, moments.root)
    weight = np.exp(logs)
    if not (reached := logs > -np.inf).all():
        rows = np.concatenate([moments.mean[..., None], moments.root], axis=-1)
        pooled = mixture(weight[reached], rows[reached])[1]
        table[~reached], sd[~reached] = regress(pooled[:, 0], pooled[:, 1:])
    entropy = math.fsum(weight[reached] * log(sd[reached])) if sd[reached].all() else -math.inf
    return Projected(LinearGaussian(shape, table, sd), entropy)


def _is_own(p: Network, node: int, parents: Scope) -> bool:
    """Whether P's own parameters serve, which keeps them to the last digit."""
    return p.conditionals[node].undefined is None and set(parents) == set(
        p.dag.parent_indices[node]
    )


def _reordered(own: Conditional, shape: Family) -> Conditional:
    table = expand(own.table, own.discrete, shape.discrete)
    if own.sd is None:
        return ConditionalTable(shape, table)
    if own.continuous != shape.continuous:
        table = table[..., [0, *(1 + own.continuous.index(parent) for parent in shape.continuous)]]
    return LinearGaussian(shape, table, expand(own.sd, own.discrete, shape.discrete))
