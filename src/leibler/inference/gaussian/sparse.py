"""Large all-Gaussian networks as one sparse triangular system: x = intercepts + B x + sd * noise."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from leibler.core.arrays import Floats
from leibler.core.memory import Budget
from leibler.network import Conditional, Network

_BLOCK_BYTES = 2**21


def suits(net: Network) -> bool:
    """Whether this beats the sweep, whose time is linear on long thin networks, and which loads no SciPy."""
    if len(net) < 200 or any(net.sizes):
        return False
    ranks = net.dag.ranks
    spans = (
        ranks[family.node] - ranks[parent]
        for family in net.conditionals
        for parent in family.continuous
    )
    return len(net) <= 5000 or sum(spans) > 200 * len(net)


def gap_moments(
    net: Network, ours: Sequence[Conditional], theirs: Sequence[Conditional], budget: Budget
) -> Floats:
    """For each node, the gap between two regressions: its mean, its sd, and its loading on the node's noise."""
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import splu

    ranks = np.array(net.dag.ranks)
    order, count = np.argsort(ranks), len(net)
    intercepts, weights = _coefficients(net.conditionals, ranks)
    (first, first_weights), (second, second_weights) = (
        _coefficients(ours, ranks),
        _coefficients(theirs, ranks),
    )
    sds = np.array([family.sd for family in net.conditionals])[order]
    gaps = first_weights - second_weights
    system = splu(
        (eye_array(count) - weights).T.tocsc(),
        "NATURAL",
        diag_pivot_thresh=0,
        relax=1,
        panel_size=1,
    )
    mean, spread, own = moments = np.empty((3, count))
    mean[:] = first - second + gaps @ system.solve(intercepts, "T")
    step = max(_BLOCK_BYTES // (8 * count), 1)
    budget.require(3 * 8 * count * min(step, count), "solving for the moments")
    for start in range(0, count, step):
        block = slice(start, start + step)
        loadings = system.solve(gaps[block].toarray().T).T
        loadings *= sds
        spread[block], own[block] = (
            np.sqrt(np.einsum("ij,ij->i", loadings, loadings)),
            loadings.diagonal(start),
        )
    return moments[:, ranks]


def _coefficients(families: Sequence[Conditional], ranks: Any) -> tuple[Floats, Any]:
    """The intercepts and the sparse matrix of weights, with the nodes in order of rank."""
    from scipy.sparse import csr_array

    counts = np.array([len(family.continuous) for family in families])
    values = np.concatenate([family.table for family in families])
    starts = np.cumsum(counts + 1) - counts - 1
    parents = np.fromiter(chain.from_iterable(family.continuous for family in families), np.intp)
    places = np.repeat(ranks, counts), ranks[parents]
    return values[starts][np.argsort(ranks)], csr_array(
        (np.delete(values, starts), places), (len(ranks),) * 2
    )
