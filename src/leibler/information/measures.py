"""Exact entropy, cross-entropy and Kullback-Leibler divergence.

Each first decides from the supports whether the answer is infinite or undefined, and only then
adds up the nodes' `terms`.
"""

import math

from leibler.core.arrays import Floats
from leibler.core.errors import InexactError, InputError, Remedy
from leibler.core.memory import Budget
from leibler.inference.discrete.marginals import require_defined
from leibler.inference.exactness import require_closed_forms
from leibler.information.align import Aligned, align
from leibler.information.constraints import compare_constraints
from leibler.information.support import Fault, reached_zeros
from leibler.information.terms import cross_entropy_terms, divergence_terms, entropy_terms
from leibler.network import Network
from leibler.network.network import require_network


def entropy(p: Network, *, base: float = math.e, memory_limit: float | None = None) -> float:
    """The exact Shannon entropy of a network; differential for its continuous nodes.

    Args:
        p: The network.
        base: The base of the logarithm. The default gives nats, and 2 gives bits.
        memory_limit: Bytes; by default half of what is available.

    Returns:
        The entropy. It is `-inf` if the network reaches an sd of 0.

    Example:
        >>> import leibler as lb
        >>> coin = lb.Network([lb.Discrete("side", ["heads", "tails"], [0.5, 0.5])])
        >>> lb.entropy(coin, base=2)
        1.0
    """
    require_network(p)
    unit = nats_per_unit(base)
    budget = Budget(memory_limit)
    require_measurable("estimate_entropy", p)
    require_defined(p, p.conditionals, budget)
    if reached_zeros(p, p.gaussians.values(), budget):
        return -math.inf
    return _total(entropy_terms(p, budget)) / unit


def cross_entropy(
    p: Network, q: Network, *, base: float = math.e, memory_limit: float | None = None
) -> float:
    """The exact expected value under P of -log Q.

    If P reaches an sd of 0 in Q, then Q has no density and the call is refused.

    Args:
        p: The reference network.
        q: A network on the same nodes. Its graph and its order of nodes, parents and states may
            differ.
        base: The base of the logarithm. The default gives nats, and 2 gives bits.
        memory_limit: Bytes; by default half of what is available.

    Returns:
        The cross-entropy. It is `inf` if P has mass where Q has probability zero.

    Example:
        >>> import leibler as lb
        >>> fair = lb.Network([lb.Discrete("side", ["heads", "tails"], [0.5, 0.5])])
        >>> bent = lb.Network([lb.Discrete("side", ["heads", "tails"], [0.8, 0.2])])
        >>> round(lb.cross_entropy(fair, bent), 4)
        0.9163
    """
    unit = nats_per_unit(base)
    aligned, budget = align(p, q, Budget(memory_limit))
    require_measurable("estimate_kl", p, q)
    require_defined(p, p.conditionals, budget, "P")
    if reached_zeros(p, aligned.tables.values(), budget):
        return math.inf
    point_masses = reached_zeros(p, aligned.gaussians.values(), budget)
    if point_masses:
        first = point_masses[0]
        place = p.describe(first.node, first.scope, first.position)
        raise InputError(
            f"Q has no density, as {place} has an sd of 0; "
            "kl_divergence can compare two networks on their common support"
        )
    require_defined(p, aligned.conditionals, budget, "Q")
    return _total(cross_entropy_terms(p, aligned, budget)) / unit


def kl_divergence(
    p: Network, q: Network, *, base: float = math.e, memory_limit: float | None = None
) -> float:
    """The exact Kullback-Leibler divergence KL(P || Q).

    Args:
        p: The reference network.
        q: A network on the same nodes. Its graph and its order of nodes, parents and states may
            differ.
        base: The base of the logarithm. The default gives nats, and 2 gives bits.
        memory_limit: Bytes; by default half of what is available.

    Returns:
        The divergence. It is never negative, and `inf` exactly when P has mass where Q has none.

    Example:
        >>> import leibler as lb
        >>> p = lb.Network([lb.Gaussian("x", intercept=0, sd=1)])
        >>> q = lb.Network([lb.Gaussian("x", intercept=2, sd=1)])
        >>> lb.kl_divergence(p, q)
        2.0
    """
    unit = nats_per_unit(base)
    aligned, budget = align(p, q, Budget(memory_limit))
    require_measurable("estimate_kl", p, q)
    require_defined(p, p.conditionals, budget, "P")
    return divergence(p, aligned, budget) / unit


def divergence(p: Network, q: Aligned, budget: Budget) -> float:
    """KL(P || Q) in nats, for a P that reaches nothing undefined."""
    ours = Aligned.own(p)
    jacobians, faults = compare_supports(p, ours, q, budget)
    if faults:
        return math.inf
    return max(0.0, _total(divergence_terms(p, ours, q, budget) + jacobians))


def compare_supports(
    p: Network, ours: Aligned, q: Aligned, budget: Budget
) -> tuple[Floats, list[Fault]]:
    """What sds of 0 add to each node's divergence, and every fault that makes the total infinite.

    With no fault, an undefined configuration of Q that P reaches is refused.
    """
    jacobians, other_constraints = compare_constraints(p, ours, q, budget)
    faults = reached_zeros(p, q.tables.values(), budget) + other_constraints
    if not faults:
        require_defined(p, q.conditionals, budget, "Q")
    return jacobians, faults


def require_measurable(instead: str, *nets: Network) -> None:
    """Refuse a node that is neither a table nor a linear Gaussian. `instead` is what to use."""
    for net in nets:
        inexact = sorted(net.structure.inexact)
        require_closed_forms(net.structure, inexact, (), instead)
        if inexact:  # A query can tabulate a node that has no parent, but the measures do not.
            raise InexactError(
                f"there is no exact answer: node {net.nodes[inexact[0]]!r} has no closed form; ",
                Remedy("samples", wording=f"use {instead}"),
            )


def nats_per_unit(base: float) -> float:
    """What to divide nats by, for logarithms in this base."""
    if isinstance(base, str) or not 1 < base < math.inf:
        raise InputError(f"base must be a number above 1, such as 2 for bits, not {base!r}")
    return math.log(base)


def _total(terms: Floats) -> float:
    return math.fsum(terms) + 0.0  # Adding 0 turns -0.0 into 0.0.
