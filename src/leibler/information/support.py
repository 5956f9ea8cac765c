"""Where P has mass and another network has none, which makes a divergence infinite."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Bools, Floats, Scope, first_index
from leibler.core.errors import InputError
from leibler.core.memory import Budget
from leibler.inference.discrete.marginals import possible
from leibler.information.align import ClosedForm
from leibler.network import ConditionalTable, LinearGaussian, Network


class Fault(NamedTuple):
    """A node, and a configuration of discrete nodes to which P gives some probability."""

    node: int
    scope: Scope
    position: tuple[int, ...]
    """The code of each node in `scope`."""


def reached_zeros(p: Network, forms: Iterable[ClosedForm], budget: Budget) -> list[Fault]:
    """Where P reaches a probability or an sd of 0 in these conditionals, ancestors first."""
    suspects = [form for form in forms if _has_zeros(form) and _zeros(p, form).any()]
    suspects.sort(key=lambda form: p.dag.depths[form.node])
    supports = possible(p, [form.scope for form in suspects], budget)
    faults = []
    for form, support in zip(suspects, supports, strict=True):
        reached = _zeros(p, form) & support
        if reached.any():
            faults.append(Fault(form.node, form.scope, first_index(reached)))
    return faults


def require_density(p: Network, gaussians: Iterable[LinearGaussian], budget: Budget) -> None:
    """Refuse if P reaches an sd of 0 in these conditionals of Q."""
    for fault in reached_zeros(p, gaussians, budget):
        place = p.describe(fault.node, fault.scope, fault.position)
        raise InputError(
            f"Q has no density, as {place} has an sd of 0; "
            "kl_divergence can compare two networks on their common support"
        )


def _probs_or_sds(form: ClosedForm) -> Floats:
    return form.probs if isinstance(form, ConditionalTable) else form.sd


def _has_zeros(form: ClosedForm) -> bool:
    values = _probs_or_sds(form)
    return bool(np.count_nonzero(values) < values.size)


def _zeros(p: Network, form: ClosedForm) -> Bools:
    """Its probabilities or sds of 0, less those that P's own table plainly rules out."""
    zeros: Bools = _probs_or_sds(form) == 0
    own = p.tables.get(form.node)
    if own is not None and own.discrete == form.discrete:
        zeros &= own.probs > 0
    return zeros
