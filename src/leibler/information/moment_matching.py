"""The M-projection of tables and regressions, in closed form (Koller and Friedman 2009, 8.5.2).

It matches moments. A discrete node takes P's conditional probabilities given its new parents, and
a continuous one takes P's least-squares regression on them.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Floats, expand, log
from leibler.core.memory import Budget
from leibler.core.moments import Moments
from leibler.graph import Dag
from leibler.inference.discrete.contraction import log_sum
from leibler.inference.discrete.marginals import marginal_tables, may_underflow
from leibler.inference.discrete.posterior import SAFE_PROBABILITY
from leibler.inference.gaussian.schedule import MixedScope
from leibler.inference.gaussian.sweep import moment_bytes, prior_moments
from leibler.inference.masses import relative_to
from leibler.inference.sums import sum_in_parts
from leibler.information.align import Aligned, ClosedForm, parameter_bytes
from leibler.network import (
    ConditionalTable,
    Discrete,
    Family,
    Gaussian,
    LinearGaussian,
    LogNormal,
    Network,
    Node,
)

_LEAST_LOG = math.log(np.finfo(float).smallest_subnormal)
"""The logarithm of the least probability that a float can hold."""


class Projected(NamedTuple):
    """P's distribution of a node given some others."""

    conditional: ClosedForm
    entropy: float
    """Of the node given those, up to a constant; for a Gaussian node, of its regression."""


def exact_nodes(p: Network, families: list[Family], budget: Budget) -> dict[int, Node]:
    """By position, the projection's node for each of these families."""
    # The network copies each table as it comes, and each regression twice.
    held = sum(parameter_bytes(p, family) * (1 if family.size else 2) for family in families)
    conditionals = _conditionals(p, families, budget.less(held, "the projected network"))
    return {each.node: as_node(p, each) for each in conditionals}


def as_node(p: Network, form: ClosedForm) -> Node:
    """The node that has this conditional, with P's names, states and scale."""
    name = p.nodes[form.node]
    parents = p.dag.names(form.family.parents)
    if isinstance(form, ConditionalTable):
        return Discrete(name, p.states[name] or (), form.probs, parents)
    kind = LogNormal if form.node in p.logged else Gaussian
    return kind(name, parents, form.coefficients[..., 0], form.coefficients[..., 1:], form.sd)


def aligned_projection(p: Network, graph: Dag, budget: Budget) -> tuple[Aligned, Budget]:
    """The conditionals of `project`, and what those that are not P's own leave of the budget."""
    families = families_on(p, graph)
    held = sum(parameter_bytes(p, family) for family in families if not _is_own(p, family))
    budget = budget.less(held, "the best network on Q's graph")
    conditionals = sorted(_conditionals(p, families, budget), key=lambda each: each.node)
    return Aligned.of(conditionals, {}), budget


def families_on(p: Network, graph: Dag) -> list[Family]:
    """Each node's family in the graph, in P's positions."""
    return [
        Family.of(node, p.dag.indices(graph.parents(name)), p.sizes)
        for node, name in enumerate(p.nodes)
    ]


def _conditionals(p: Network, families: list[Family], budget: Budget) -> Iterator[ClosedForm]:
    """P's conditional for each family, in any order."""
    new_families = []
    for family in families:
        if _is_own(p, family):
            yield _with_parents_reordered(p, family)
        else:
            new_families.append(family)
    for _, projected in projections(p, new_families, budget):
        yield projected.conditional


def _is_own(p: Network, family: Family) -> bool:
    """Whether P's own parameters serve, which keeps them to the last digit."""
    own = p.conditionals[family.node]
    return own.undefined is None and set(family.parents) == set(own.family.parents)


def _with_parents_reordered(p: Network, family: Family) -> ClosedForm:
    if family.size:
        table = p.tables[family.node]
        return ConditionalTable(family, expand(table.probs, table.discrete, family.discrete))
    own = p.gaussians[family.node]
    coefficients = expand(own.coefficients, own.discrete, family.discrete)
    if own.continuous != family.continuous:
        columns = [0, *(1 + own.continuous.index(parent) for parent in family.continuous)]
        coefficients = coefficients[..., columns]
    return LinearGaussian(family, coefficients, expand(own.sd, own.discrete, family.discrete))


def projections(
    p: Network, families: Sequence[Family], budget: Budget
) -> Iterator[tuple[Family, Projected]]:
    """P's distribution of each family's node given its parents. They come in any order."""
    largest = max((parameter_bytes(p, family) for family in families), default=0)
    budget = budget.less(2 * largest, "the largest conditional table")
    risky = bool(families) and may_underflow(p)
    underflowed = []
    for family, weight, moments in _joints(p, families, budget, logs=False):
        if risky and weight.min() < SAFE_PROBABILITY:
            underflowed.append(family)
        else:
            yield family, _conditioned(family, log(weight), moments)
    for family, log_weight, moments in _joints(p, underflowed, budget, logs=True):
        yield family, _conditioned(family, log_weight, moments)


def _joints(
    p: Network, families: Sequence[Family], budget: Budget, logs: bool
) -> Iterator[tuple[Family, Floats, Moments | None]]:
    """Each family, the probabilities of its discrete members, and the moments of any others."""
    discrete = [family for family in families if family.size]
    tables = marginal_tables(p, [family.scope for family in discrete], budget, logs)
    for family, table in zip(discrete, tables, strict=True):
        yield family, table, None

    def size(family: Family) -> int:
        return moment_bytes(p.structure, _members(family))

    continuous = [family for family in families if not family.size]
    for batch in budget.batches(continuous, size):
        rest = budget.less(2 * max(map(size, batch)), "the largest regression")
        scopes = list(map(_members, batch))
        for family, moments in zip(batch, prior_moments(p, scopes, rest, logs), strict=True):
            yield family, moments.weight, moments


def _members(family: Family) -> MixedScope:
    return MixedScope(family.discrete, family.continuous_scope)


def _conditioned(family: Family, log_joint: Floats, moments: Moments | None) -> Projected:
    if moments is None:
        return _table(family, log_joint)
    return _regression(family, log_joint, moments)


def _table(family: Family, log_joint: Floats) -> Projected:
    """A conditional table from the log probabilities of (parents..., node)."""
    log_parents = log_sum(log_joint, (-1,))
    logs = relative_to(log_joint, log_parents[..., None])
    entropy = -sum_in_parts(_weighted_log, log_joint, logs)
    unreached = log_parents == -np.inf
    if unreached.any():
        logs[unreached] = log_sum(log_joint, tuple(range(len(family.discrete))))
    # What is possible in P stays possible, even if its probability is too small for a float.
    np.maximum(logs, _LEAST_LOG, out=logs, where=logs > -np.inf)
    probs = np.exp(logs, out=logs)
    probs /= probs.sum(-1, keepdims=True)
    return Projected(ConditionalTable(family, probs), entropy)


def _weighted_log(log_joint: Floats, log_conditional: Floats) -> Floats:
    return np.exp(log_joint) * np.where(log_joint > -np.inf, log_conditional, 0.0)


def _regression(family: Family, log_parents: Floats, moments: Moments) -> Projected:
    """A regression for each configuration, from its log probability and its moments."""
    coefficients, sd = moments.regression()
    reached = log_parents > -np.inf
    weight = np.exp(log_parents)[reached]
    if not reached.all():
        pooled = moments.at(reached)._replace(weight=weight).pooled().regression()
        coefficients[~reached] = pooled.coefficients
        sd[~reached] = pooled.sd
    entropy = math.fsum(weight * log(sd[reached])) if sd[reached].all() else -math.inf
    return Projected(LinearGaussian(family, coefficients, sd), entropy)
