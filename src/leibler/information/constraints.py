"""Comparing the linear constraints that nodes with an sd of 0 impose.

Such a node confines the network to a hyperplane: the node less its regression is 0. The supports
of P and Q agree where Q's constraints are an invertible linear combination T of P's, and the
divergence is then taken on that support (Rao 1973, section 8a.4). Q's density there is
1 / |det T| of what its other nodes give, which adds the Jacobian term log |det T|.

Constraints can be combined only within a cluster of adjacent nodes, so each is compared alone, in
every configuration of its discrete parents.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Bools, Floats, Scope, expand, first_index
from leibler.core.memory import Budget
from leibler.graph.walks import components
from leibler.inference.discrete.marginals import marginal_tables
from leibler.inference.gaussian.schedule import MixedScope
from leibler.inference.gaussian.sweep import prior_moments
from leibler.information.align import Aligned
from leibler.information.support import Fault
from leibler.network import LinearGaussian, Network

_TOLERANCE = 1e-12
"""Constraints agree if they differ by less than this share of the size of their terms."""


class _Cluster(NamedTuple):
    """Adjacent nodes that have an sd of 0 somewhere, on either side."""

    ours: list[LinearGaussian]
    theirs: list[LinearGaussian]
    discrete: Scope
    """Their discrete parents."""
    continuous: Scope
    """The nodes and their continuous parents."""

    @classmethod
    def of(cls, nodes: Sequence[int], ours: Aligned, theirs: Aligned) -> "_Cluster":
        both = [side.gaussians[node] for node in nodes for side in (ours, theirs)]
        discrete = {parent: None for each in both for parent in each.discrete}
        continuous = {node: None for each in both for node in (each.node, *each.continuous)}
        return cls(both[::2], both[1::2], tuple(discrete), tuple(continuous))


class _Constraints(NamedTuple):
    """One side's constraints in a cluster, with a leading axis for each discrete parent."""

    rows: Floats
    """(..., nodes, 1 + continuous): affine functions that are 0 on the support."""
    active: Bools
    """(..., nodes): where the node's sd is 0. Elsewhere its row is all 0."""


class Jacobian(NamedTuple):
    """A cluster's term, in each configuration of its discrete parents."""

    node: int
    scope: Scope
    log_determinant: Floats
    """(scope...)."""
    probability: Floats
    """(scope...): under P."""


def compare_constraints(
    p: Network, ours: Aligned, theirs: Aligned, budget: Budget
) -> tuple[Floats, list[Fault]]:
    """The Jacobian terms by node, as (nodes,), and the places where the supports differ."""
    jacobians, faults = jacobian_tables(p, ours, theirs, budget)
    terms = np.zeros(len(p))
    for jacobian in jacobians:
        terms[jacobian.node] = (jacobian.probability * jacobian.log_determinant).sum()
    return terms, faults


def jacobian_tables(
    p: Network, ours: Aligned, theirs: Aligned, budget: Budget
) -> tuple[list[Jacobian], list[Fault]]:
    """The terms of the clusters whose supports agree, and the places where the others differ."""
    jacobians: list[Jacobian] = []
    faults: list[Fault] = []
    clusters = _differing_clusters(p, ours, theirs)
    if not clusters:
        return jacobians, faults
    involved = sorted({node for cluster in clusters for node in cluster.continuous})
    magnitudes = _root_mean_squares(p, involved, budget)
    marginals = marginal_tables(p, [cluster.discrete for cluster in clusters], budget, logs=True)
    for cluster, log_marginal in zip(clusters, marginals, strict=True):
        log_determinant, differs = _compare(p, cluster, magnitudes, budget)
        counted = _reached_and_defined(cluster, log_marginal)
        differs &= counted[..., None]
        if differs.any():
            *position, row = first_index(differs)
            faults.append(Fault(cluster.ours[row].node, cluster.discrete, tuple(position)))
        else:
            node = cluster.ours[0].node
            terms = np.where(counted, log_determinant, 0.0)
            jacobians.append(Jacobian(node, cluster.discrete, terms, np.exp(log_marginal)))
    return jacobians, faults


def _differing_clusters(p: Network, ours: Aligned, theirs: Aligned) -> list[_Cluster]:
    """The clusters, less those whose constraints are identical on both sides."""
    gaussians = [*ours.gaussians.values(), *theirs.gaussians.values()]
    if not gaussians or np.concatenate([each.sd for each in gaussians], axis=None).all():
        return []
    constrained = {each.node for each in gaussians if not each.sd.all()}
    component = components(
        [node for node in (each.node, *each.continuous) if node in constrained]
        for each in gaussians
        if each.node in constrained
    )
    groups = defaultdict(list)
    for node in sorted(constrained, key=p.dag.depths.__getitem__):
        groups[component[node]].append(node)
    return [
        _Cluster.of(nodes, ours, theirs)
        for nodes in groups.values()
        if not all(_identical(p, _Cluster.of([node], ours, theirs)) for node in nodes)
    ]


def _identical(p: Network, cluster: _Cluster) -> bool:
    ours = _constraints(p, cluster, cluster.ours)
    theirs = _constraints(p, cluster, cluster.theirs)
    return np.array_equal(ours.rows, theirs.rows)


def _constraints(p: Network, cluster: _Cluster, side: list[LinearGaussian]) -> _Constraints:
    column = {node: position for position, node in enumerate(cluster.continuous, 1)}
    rows = np.zeros((*p.shape(cluster.discrete), len(side), 1 + len(column)))
    active = np.zeros(rows.shape[:-1], bool)
    for row, gaussian in enumerate(side):
        active[..., row] = expand(gaussian.sd, gaussian.discrete, cluster.discrete) == 0
        coefficients = expand(gaussian.coefficients, gaussian.discrete, cluster.discrete)
        regressors = [0, *map(column.__getitem__, gaussian.continuous)]
        rows[..., row, regressors] = -coefficients
        rows[..., row, column[gaussian.node]] = 1
    return _Constraints(rows * active[..., None], active)


def _compare(
    p: Network, cluster: _Cluster, magnitudes: dict[int, float], budget: Budget
) -> tuple[Floats, Bools]:
    """For each configuration, log |det T|, and the nodes at which the supports differ."""
    entries = (
        math.prod(p.shape(cluster.discrete)) * len(cluster.ours) * (1 + len(cluster.continuous))
    )
    name = p.nodes[cluster.continuous[0]]
    budget.require(64 * entries, f"comparing the exact relations around {name!r}")
    ours = _constraints(p, cluster, cluster.ours)
    theirs = _constraints(p, cluster, cluster.theirs)
    own_columns = [1 + cluster.continuous.index(each.node) for each in cluster.ours]
    combination = _combination(ours, theirs, own_columns)

    scale = np.array([1.0, *map(magnitudes.__getitem__, cluster.continuous)])
    left_over = np.abs(theirs.rows - combination @ ours.rows) @ scale
    size_of_terms = (np.abs(theirs.rows) + np.abs(combination) @ np.abs(ours.rows)) @ scale
    only_in_q = left_over > _TOLERANCE * size_of_terms
    p_has_more = ours.active.sum(-1) > theirs.active.sum(-1)
    only_in_p = ours.active & ~theirs.active & p_has_more[..., None]
    return _log_determinant(combination, theirs.active, ours.active), only_in_q | only_in_p


def _combination(ours: _Constraints, theirs: _Constraints, own_columns: list[int]) -> Floats:
    """T, as (..., nodes, nodes), from the columns of the nodes that P constrains.

    In those columns P's rows are triangular with a unit diagonal, so they can always be solved.
    """
    constrained = ours.active[..., None, :]
    padding = np.eye(len(own_columns)) * ~ours.active[..., None]
    triangle = ours.rows[..., own_columns] * constrained + padding
    targets = theirs.rows[..., own_columns] * constrained
    return np.asarray(np.linalg.solve(triangle.mT, targets.mT).mT)


def _log_determinant(matrix: Floats, rows: Bools, columns: Bools) -> Floats:
    """log |det| of these rows and columns of each matrix, whose other entries are 0."""
    # A 1 where the k-th unused row meets the k-th unused column leaves |det| as that of the rest.
    unused = ~rows[..., :, None] & ~columns[..., None, :]
    paired = np.cumsum(~rows, -1)[..., :, None] == np.cumsum(~columns, -1)[..., None, :]
    return np.asarray(np.linalg.slogdet(matrix + (unused & paired)).logabsdet)


def _reached_and_defined(cluster: _Cluster, log_marginal: Floats) -> Bools:
    """The configurations that P reaches and that Q has parameters for."""
    counted = np.asarray(log_marginal > -np.inf)
    for gaussian in cluster.theirs:
        if gaussian.undefined is not None:
            counted = counted & ~expand(gaussian.undefined, gaussian.discrete, cluster.discrete)
    return counted


def _root_mean_squares(p: Network, nodes: list[int], budget: Budget) -> dict[int, float]:
    """The size of each node under P, which differences between supports are relative to."""
    found = prior_moments(p, [MixedScope((), (node,)) for node in nodes], budget)
    return {
        node: float(np.hypot(moments.mean[0], moments.root[0, 0]))
        for node, moments in zip(nodes, found, strict=True)
    }
