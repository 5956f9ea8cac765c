"""Moments in an all-Gaussian network, by sparse triangular solves.

With the nodes in topological order, x = c + B x + S e, where B is strictly lower triangular, S
holds the sds and e is standard normal noise (Shachter and Kenley 1989). So x = (I - B)^-1 (c + S e)
and a linear function d x has the loadings d (I - B)^-1 S on the noise: one solve for each function.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from leibler.core.arrays import Floats, Ints
from leibler.core.memory import Budget
from leibler.network import LinearGaussian, Network

_BLOCK_BYTES = 2**21
"""The loadings that are solved for at a time. This many stay in the processor's cache."""


class MeanDifferences(NamedTuple):
    """For each node, the moments of the difference between two regressions' fitted values."""

    mean: Floats
    """(nodes,)."""
    sd: Floats
    """(nodes,)."""
    own_loading: Floats
    """(nodes,): its loading on the node's own noise."""


class _Regressions(NamedTuple):
    """A regression for each node, in topological order."""

    intercepts: Floats
    weights: Any
    """A sparse matrix of (nodes, regressors)."""


def mean_differences(
    net: Network, first: Sequence[LinearGaussian], second: Sequence[LinearGaussian], budget: Budget
) -> MeanDifferences:
    """Under `net`, the moments of `first`'s fitted values less `second`'s. All are by position."""
    ranks = np.array(net.dag.ranks)
    count = len(net)
    gaussians = list(net.gaussians.values())
    own = _regressions(gaussians, ranks)
    noise_sds = np.array([each.sd for each in gaussians])[np.argsort(ranks)]
    difference = _difference(_regressions(first, ranks), _regressions(second, ranks))
    transposed_system = _transposed_system(own.weights)

    node_means = transposed_system.solve(own.intercepts, "T")
    mean = difference.intercepts + difference.weights @ node_means
    sd = np.empty(count)
    own_loading = np.empty(count)
    step = max(_BLOCK_BYTES // (8 * count), 1)
    budget.require(3 * 8 * count * min(step, count), "solving for the moments")
    for start in range(0, count, step):
        block = slice(start, start + step)
        loadings = transposed_system.solve(difference.weights[block].toarray().T).T
        loadings *= noise_sds
        sd[block] = np.sqrt(np.einsum("ij,ij->i", loadings, loadings))
        own_loading[block] = loadings.diagonal(start)
    return MeanDifferences(mean[ranks], sd[ranks], own_loading[ranks])


def _regressions(gaussians: Sequence[LinearGaussian], ranks: Ints) -> _Regressions:
    """Gather the coefficients of nodes that are listed by position."""
    from scipy.sparse import csr_array  # Small networks never pay for loading SciPy.

    parents = [each.family.continuous for each in gaussians]
    counts = np.array(list(map(len, parents)))
    coefficients = np.concatenate([each.coefficients for each in gaussians])
    intercept_positions = np.cumsum(counts + 1) - (counts + 1)
    intercepts = coefficients[intercept_positions]
    weights = np.delete(coefficients, intercept_positions)
    rows = np.repeat(ranks, counts)
    columns = ranks[np.fromiter(chain.from_iterable(parents), np.intp)]
    matrix = csr_array((weights, (rows, columns)), shape=(len(ranks), len(ranks)))
    return _Regressions(intercepts[np.argsort(ranks)], matrix)


def _difference(first: _Regressions, second: _Regressions) -> _Regressions:
    return _Regressions(first.intercepts - second.intercepts, first.weights - second.weights)


def _transposed_system(weights: Any) -> Any:
    """A solver for (I - B)'. That is triangular already, so nothing is reordered or pivoted."""
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import splu

    matrix = (eye_array(weights.shape[0]) - weights).T.tocsc()
    return splu(matrix, "NATURAL", diag_pivot_thresh=0, relax=1, panel_size=1)
