"""Posterior moments by the forward sweep, which enumerates no switches."""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from leibler.core.arrays import Floats, Scope
from leibler.core.errors import TooLargeError, UndefinedError
from leibler.core.memory import Budget
from leibler.graph.walks import reachable
from leibler.inference.discrete.marginals import require_defined
from leibler.inference.gaussian.absorb import absorbed, clamp
from leibler.inference.gaussian.schedule import MixedScope
from leibler.inference.gaussian.sweep import prior_moments
from leibler.inference.planner.query import Query
from leibler.network import Network
from leibler.network.evidence import Evidence

Found = dict[Scope, tuple[Floats, Floats]]
_CHEAP_CONFIGURATIONS, _BYTES_EACH = 4096, 4000
"""Up to this many, enumerating the switches costs less than absorbing the evidence; and about what each one needs."""


def downstream_moments(net: Network, coded: Evidence, groups: list[Scope], budget: Budget) -> Found:
    """The mean and a root of the covariance of those groups of hidden continuous nodes that a sweep answers best."""
    if not groups:
        return {}
    informed = reachable(net.dag.parent_indices, [*coded.known, *coded.soft]) - coded.known.keys()
    unswept = coded.free(tuple(family.node for family in net.conditionals if family.predictor))
    affected = reachable(
        [coded.free(children) for children in net.dag.child_indices], [*informed, *unswept]
    )
    # With no hidden ancestor that the evidence bears on, seeing is the same as doing.
    found = _swept(net, coded, [group for group in groups if affected.isdisjoint(group)], budget)
    rest = [group for group in groups if group not in found and informed.isdisjoint(group)]
    if rest and any(net.sizes) and not unswept:
        switches = _switches(net, coded)
        counts = {
            group: math.prod(net.shape(set().union(*(switches[node] for node in group))))
            for group in rest
        }
        if dear := [group for group in rest if counts[group] > _CHEAP_CONFIGURATIONS]:
            tighter = Budget(min(budget.limit, _BYTES_EACH * max(counts.values())))
            tighter.overheads = budget.overheads
            with suppress(TooLargeError):
                found |= _swept(absorbed(net, coded, tighter), coded, dear, tighter)
    return found


def _switches(net: Network, coded: Evidence) -> dict[int, set[int]]:
    """For each continuous node, the hidden discrete ones that its mixture runs over; or 64 of them."""
    found: dict[int, set[int]] = {}
    for family in (net.conditionals[node] for node in net.dag.order if not net.sizes[node]):
        above = set(coded.free(family.discrete)).union(
            *(found[node] for node in coded.free(family.continuous))
        )
        found[family.node] = set(islice(above, 64))
    return found


def _swept(net: Network, coded: Evidence, groups: list[Scope], budget: Budget) -> Found:
    if not groups:
        return {}
    clamped = clamp(net, replace(coded, soft={}))
    relevant = reachable(clamped.dag.parent_indices, [node for group in groups for node in group])
    try:
        require_defined(clamped, [clamped.conditionals[node] for node in relevant], budget)
    except UndefinedError:
        if Query(net, coded, [], budget).run(coded)[0][0] > -math.inf:
            raise
        return {}  # The evidence is impossible, which the caller goes on to report.
    found = prior_moments(clamped, [MixedScope((), group) for group in groups], budget)
    return {
        group: (moments.mean, moments.root) for group, moments in zip(groups, found, strict=True)
    }
