"""Where two networks put their mass: what makes a divergence infinite, and what an sd of 0 adds to it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Bools, Floats, Scope, expand, first_index, union
from leibler.core.memory import Budget
from leibler.graph.walks import components
from leibler.inference.discrete.marginals import marginal_tables, possible
from leibler.inference.gaussian.schedule import MixedScope
from leibler.inference.gaussian.sweep import prior_moments
from leibler.network import Conditional, Network

_TOLERANCE = 1e-12


class Fault(NamedTuple):
    """A node, and a configuration of discrete nodes that has probability above zero."""

    node: int
    scope: Scope
    position: tuple[int, ...]


def reached_zeros(p: Network, families: Sequence[Conditional], budget: Budget) -> list[Fault]:
    """The nodes where P reaches a probability or an sd of 0, ancestors first."""
    suspects = []
    for family in families:
        values = family.table if family.sd is None else family.sd
        if np.count_nonzero(values) < values.size and _zeros(p, family).any():
            suspects.append(family)
    suspects.sort(key=lambda family: p.dag.depths[family.node])
    masks = possible(p, [family.scope for family in suspects], budget)
    return [
        Fault(family.node, family.scope, first_index(reached))
        for family, mask in zip(suspects, masks, strict=True)
        if (reached := _zeros(p, family) & mask).any()
    ]


def _zeros(p: Network, family: Conditional) -> Bools:
    """A family's probabilities or sds of 0, less those that P's own table plainly rules out."""
    zeros: Bools = (family.table if family.sd is None else family.sd) == 0
    own = p.conditionals[family.node]
    if family.sd is None and own.discrete == family.discrete:
        zeros &= own.table > 0
    return zeros


def compare_constraints(
    p: Network, ours: Sequence[Conditional], theirs: Sequence[Conditional], budget: Budget
) -> tuple[Floats, list[Fault]]:
    """Compare the linear constraints that nodes with an sd of 0 impose.

    The supports agree where Q's constraints are an invertible mix T of P's. Q's density on the support is
    then 1 / |det T| of what its other nodes give, which adds log |det T| to the divergence. Returns that
    term for each node, and the places where the supports differ.
    """
    terms, faults = np.zeros(len(p)), []
    clusters = _clusters(p, ours, theirs)
    if not clusters:
        return terms, []
    pairs = [[(ours[node], theirs[node]) for node in nodes] for nodes in clusters]
    scopes = [
        tuple({v: None for pair in group for f in pair for v in f.discrete}) for group in pairs
    ]
    columns = [
        tuple({v: None for pair in group for f in pair for v in (f.node, *f.continuous)})
        for group in pairs
    ]
    magnitude = _magnitudes(p, sorted({node for nodes in columns for node in nodes}), budget)
    for group, scope, nodes, logs in zip(
        pairs, scopes, columns, marginal_tables(p, scopes, budget, True), strict=True
    ):
        work = f"comparing the exact relations around {p.nodes[nodes[0]]!r}"
        budget.require(64 * logs.size * len(group) * (1 + len(nodes)), work)
        sides = [
            _constraints([pair[side] for pair in group], scope, logs.shape, nodes)
            for side in (0, 1)
        ]
        own = [1 + nodes.index(a.node) for a, _ in group]
        scale = np.array([1.0, *map(magnitude.__getitem__, nodes)])
        known = logs > -np.inf
        for _, b in group:
            if b.undefined is not None:
                known = known & ~expand(b.undefined, b.discrete, scope)
        log_determinant, differs = _mix(*sides[0], *sides[1], own, scale)
        if (differs := differs & known[..., None]).any():
            *position, row = first_index(differs)
            faults.append(Fault(group[row][0].node, scope, tuple(position)))
        else:
            terms[group[0][0].node] = (np.exp(logs) * np.where(known, log_determinant, 0.0)).sum()
    return terms, faults


def _clusters(
    p: Network, ours: Sequence[Conditional], theirs: Sequence[Conditional]
) -> list[list[int]]:
    """Groups of adjacent nodes that have an sd of 0, less those groups that are the same on both sides."""
    sds = [family.sd for family in (*ours, *theirs) if family.sd is not None]
    if not sds or np.concatenate(sds, axis=None).all():
        return []
    exact = {f.node for f in (*ours, *theirs) if f.sd is not None and not f.sd.all()}
    label = components(
        [v for v in (f.node, *f.continuous) if v in exact]
        for f in (*ours, *theirs)
        if f.node in exact
    )
    clusters = defaultdict(list)
    for node in sorted(exact, key=p.dag.depths.__getitem__):
        clusters[label[node]].append(node)
    return [
        nodes
        for nodes in clusters.values()
        if not all(_same_constraint(ours[v], theirs[v]) for v in nodes)
    ]


def _same_constraint(a: Conditional, b: Conditional) -> bool:
    scope, nodes = union(a.discrete, b.discrete), union((a.node, *a.continuous), b.continuous)
    shape = np.broadcast_shapes(*(expand(f.table, f.discrete, scope).shape[:-1] for f in (a, b)))
    return np.array_equal(
        _constraints([a], scope, shape, nodes)[0], _constraints([b], scope, shape, nodes)[0]
    )


def _constraints(
    families: list[Conditional], scope: Scope, shape: tuple[int, ...], nodes: Scope
) -> tuple[Floats, Bools]:
    """For each configuration, rows over (1, *nodes) that vanish on the support, and which rows are in force."""
    column = {node: position for position, node in enumerate(nodes, 1)}
    rows = np.zeros((*shape, len(families), 1 + len(nodes)))
    active = np.zeros(rows.shape[:-1], bool)
    for row, family in enumerate(families):
        assert family.sd is not None
        active[..., row] = expand(family.sd, family.discrete, scope) == 0
        rows[..., row, [0, *map(column.__getitem__, family.continuous)]] = -expand(
            family.table, family.discrete, scope
        )
        rows[..., row, column[family.node]] = 1
    return rows * active[..., None], active


def _mix(
    ours: Floats, in_p: Bools, theirs: Floats, in_q: Bools, own: list[int], scale: Floats
) -> tuple[Floats, Bools]:
    """log |det T| for each configuration, and the rows of Q that are no mix of P's."""
    triangle = ours[..., own] * in_p[..., None, :] + np.eye(len(own)) * ~in_p[..., None]
    mixing = np.linalg.solve(triangle.mT, (theirs[..., own] * in_p[..., None, :]).mT).mT
    left_over = np.abs(theirs - mixing @ ours) @ scale
    differs = left_over > _TOLERANCE * ((np.abs(theirs) + np.abs(mixing) @ np.abs(ours)) @ scale)
    differs |= (in_p & ~in_q) & (in_p.sum(-1) > in_q.sum(-1))[..., None]
    # Pair off the rows and columns that are not in force, to take the determinant of the rest.
    idle = ~in_q[..., :, None] & ~in_p[..., None, :]
    idle &= np.cumsum(~in_q, -1)[..., :, None] == np.cumsum(~in_p, -1)[..., None, :]
    return np.linalg.slogdet(mixing + idle)[1], differs


def _magnitudes(p: Network, nodes: list[int], budget: Budget) -> dict[int, float]:
    """The root mean square of each node, which differences between supports are relative to."""
    moments = prior_moments(p, [MixedScope((), (node,)) for node in nodes], budget)
    return {
        node: float(np.hypot(mean[0], root[0, 0]))
        for node, (_, mean, root) in zip(nodes, moments, strict=True)
    }
