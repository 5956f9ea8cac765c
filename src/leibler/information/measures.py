"""Exact entropy, cross-entropy and Kullback-Leibler divergence."""

import math
from collections.abc import Sequence

from leibler.core.arrays import Floats
from leibler.core.errors import InputError
from leibler.core.memory import Budget
from leibler.inference.discrete.marginals import require_defined, require_exact
from leibler.information.align import Aligned, align
from leibler.information.support import Fault, compare_constraints, reached_zeros
from leibler.information.terms import cross_entropy_terms, divergence_terms, entropy_terms
from leibler.network import Conditional, Network
from leibler.network.evidence import Evidence
from leibler.network.network import require_network


def entropy(p: Network, *, base: float = math.e, memory_limit: float | None = None) -> float:
    """The exact Shannon entropy of a network; differential for its continuous nodes.

    Args:
        p: The network. If it reaches an sd of 0, the entropy is `-inf`.
        base: The base of the logarithm. The default gives nats, and 2 gives bits.
        memory_limit: Bytes; by default half of what is available.
    """
    require_network(p)
    unit, budget = nats_per_unit(base), Budget(memory_limit)
    require_classical("estimate_entropy", p)
    require_defined(p, p.conditionals, budget)
    if reached_zeros(p, [family for family in p.conditionals if family.sd is not None], budget):
        return -math.inf
    return math.fsum(entropy_terms(p, budget)) / unit + 0.0


def cross_entropy(
    p: Network, q: Network, *, base: float = math.e, memory_limit: float | None = None
) -> float:
    """The exact expected value under P of -log Q.

    It is `inf` where P has mass and Q has probability zero. If P reaches an sd of 0 in Q, then Q has no
    density and the call is refused. The arguments are those of `kl_divergence`.
    """
    unit = nats_per_unit(base)
    aligned, budget = align(p, q, Budget(memory_limit))
    require_classical("estimate_kl", p, q)
    require_defined(p, p.conditionals, budget, "P")
    faults = reached_zeros(p, aligned.conditionals, budget)
    if any(p.sizes[fault.node] for fault in faults):
        return math.inf
    if faults:
        raise InputError(
            f"Q has no density, as {p.describe(*faults[0])} has an sd of 0; "
            "kl_divergence can compare two networks on their common support"
        )
    require_defined(p, aligned.conditionals, budget, "Q")
    return math.fsum(cross_entropy_terms(p, aligned, budget)) / unit + 0.0


def kl_divergence(
    p: Network, q: Network, *, base: float = math.e, memory_limit: float | None = None
) -> float:
    """The exact Kullback-Leibler divergence KL(P || Q).

    It is never negative, and `inf` exactly when P has mass where Q has none.

    Args:
        p: The reference network.
        q: A network on the same nodes. Its graph and its order of nodes, parents and states may differ.
        base: The base of the logarithm. The default gives nats, and 2 gives bits.
        memory_limit: Bytes; by default half of what is available.
    """
    unit = nats_per_unit(base)
    aligned, budget = align(p, q, Budget(memory_limit))
    require_classical("estimate_kl", p, q)
    require_defined(p, p.conditionals, budget, "P")
    return divergence(p, aligned, budget) / unit


def divergence(p: Network, q: Aligned, budget: Budget) -> float:
    """KL(P || Q) in nats, for a P that reaches nothing undefined."""
    jacobians, faults = support_terms(p, p.conditionals, q, budget)
    if faults:
        return math.inf
    return max(0.0, math.fsum(divergence_terms(p, p.conditionals, q, budget) + jacobians))


def support_terms(
    p: Network, ours: Sequence[Conditional], q: Aligned, budget: Budget
) -> tuple[Floats, list[Fault]]:
    """What exact relations add to each node's divergence, and every fault that makes the total infinite."""
    jacobians, faults = compare_constraints(p, ours, q.conditionals, budget)
    faults = (
        reached_zeros(p, [family for family in q.conditionals if family.sd is None], budget)
        + faults
    )
    if not faults:
        require_defined(p, q.conditionals, budget, "Q")
    return jacobians, faults


def require_classical(instead: str, *nets: Network) -> None:
    for net in nets:
        require_exact(net, range(len(net)), Evidence(), instead)


def nats_per_unit(base: float) -> float:
    if isinstance(base, str) or not 1 < base < math.inf:
        raise InputError(f"base must be a number above 1, such as 2 for bits, not {base!r}")
    return math.log(base)
