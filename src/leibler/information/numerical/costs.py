"""The parts of a divergence, where some node has no closed form. See `comparison`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Floats
from leibler.core.numerical import Numerical
from leibler.inference.discrete.marginals import reached_undefined
from leibler.information.moment_matching import families_on
from leibler.information.numerical.averages import Average, average
from leibler.information.numerical.fitting import enough_rows, fitted, sampled_nodes
from leibler.information.numerical.local import below, expected_logs
from leibler.information.numerical.outline import Outlined
from leibler.information.numerical.totals import Pair, sampled_divergence
from leibler.information.support import Fault
from leibler.network import Evidence, Family, Network


class Costs(NamedTuple):
    """A divergence and its parts, in nats."""

    kl: float
    structure: float
    parameters: float
    by_node: Floats
    """(nodes,): the shares of `parameters`."""
    faults: list[Fault]
    stderrs: Floats | None = None
    """(nodes,): of `by_node`, if it is numerical."""


def sampled_costs(pair: Pair, q: Network, rng: np.random.Generator) -> Costs:
    """KL(P || Q), with parts that are never negative and that add up to it."""
    p = pair.p
    kl = sampled_divergence(pair, rng)
    families = [_without_idle_parents(p.net, family) for family in families_on(p.net, q.dag)]
    nodes, excess = sampled_nodes(p, families, pair.budget, rng)
    projection = Network(nodes[node] for node in range(len(p.net)))
    best = Pair.of(p, Outlined.of(projection), pair.budget)
    to_best = sampled_divergence(best, rng)
    faults = pair.compare_supports()[1] if kl == math.inf else []
    gains = _gains(pair, best, faults, rng)

    # Where Q's node is the better, as a GP node may be, it is the best that is known on that graph.
    structure = max(to_best + np.minimum(gains.means, 0.0).sum(), 0.0)
    by_node = np.maximum(gains.means, 0.0)
    total = structure + by_node.sum()
    if kl < math.inf and 0 < total < math.inf:  # They differ by the errors of sampling alone.
        structure *= kl / total
        by_node *= kl / total
    elif not total:
        structure = kl
    return Costs(
        kl=kl,
        structure=Numerical(structure, math.hypot(to_best.stderr, excess)),
        parameters=Numerical(math.fsum(by_node), math.hypot(gains.total.stderr, excess)),
        by_node=by_node,
        faults=faults,
        stderrs=gains.stderrs,
    )


def _without_idle_parents(p: Network, family: Family) -> Family:
    """P's own family, if this one only adds parents that then say nothing more about the node."""
    own = p.families[family.node]
    if set(own.parents) <= set(family.parents) and not below(p, family.node, family.parents):
        return own
    return family


def _gains(pair: Pair, best: Pair, faults: list[Fault], rng: np.random.Generator) -> Average:
    """For each node, the mean of log B - log Q, where B is the projection."""
    p = pair.p.net
    undefined = reached_undefined(pair.p.outline, pair.q.conditionals, pair.budget)
    infinite = {fault.node for fault in faults} | {each.node for each, _ in undefined}

    def log_ratios(drawn: Evidence) -> Floats:
        terms = np.zeros((len(p), drawn.count))
        for node in set(range(len(p))) - infinite:
            both = [best.q.conditionals[node], pair.q.conditionals[node]]
            log_best, log_q = expected_logs(p, both, drawn)
            terms[node] = log_best - log_q
        return terms

    gains = average(p, log_ratios, rng)
    gains.means[list(infinite)] = np.inf
    return gains


def sampled_gains(
    pair: Pair, nested: Sequence[tuple[Family, Family]], rng: np.random.Generator
) -> list[float]:
    """For each family and a larger one, the fall in the entropy of the node's projection."""
    if not nested:
        return []
    p = pair.p
    drawn = enough_rows(p.net, (), pair.budget, rng)  # The fewest, as the excess is taken off.
    gains: dict[tuple[Family, Family], float] = {}
    for smaller in dict.fromkeys(smaller for smaller, _ in nested):
        before = _log_probabilities(pair, smaller, drawn)
        for larger in dict.fromkeys(larger for each, larger in nested if each == smaller):
            with np.errstate(invalid="ignore"):  # Both may be point masses.
                differences = np.nan_to_num(
                    _log_probabilities(pair, larger, drawn) - before, posinf=np.inf
                )
                stderr = np.nan_to_num(differences.std()) / math.sqrt(drawn.count)
            gains[smaller, larger] = Numerical(max(differences.mean(), 0.0), stderr)
    return [gains[each] for each in nested]


def _log_probabilities(pair: Pair, family: Family, drawn: Evidence) -> Floats:
    """Each row's log probability in the family's projection, less what fitting to it has gained."""
    p = pair.p.net
    if set(family.parents) == set(p.families[family.node].parents):
        return p.conditionals[family.node].log_prob(drawn)
    node, excess = fitted(pair.p, family, drawn, pair.budget)
    parents = [p.members[parent] for parent in family.parents]
    return node.checked(parents).conditional(family, parents).log_prob(drawn) - excess
