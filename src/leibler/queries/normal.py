"""A Gaussian network as a mean and a covariance, and back."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotrf

from leibler.core.errors import InputError, listing
from leibler.core.moments import regress
from leibler.graph import Dag
from leibler.graph.distance import HasDag, as_dag, require_same_nodes
from leibler.network import Gaussian, Network
from leibler.network.network import require_network
from leibler.queries.exact import joint
from leibler.queries.results import JointMoments


def to_normal(
    net: Network, *, memory_limit: float | None = None
) -> tuple["pd.Series[float]", pd.DataFrame]:
    """The mean and the covariance of a Gaussian network."""
    require_network(net)
    if discrete := [name for name, size in zip(net.nodes, net.sizes, strict=True) if size]:
        raise InputError(
            f"the network has the discrete nodes {listing(discrete)}; joint gives the others' moments"
        )
    moments = joint(net, net.nodes, memory_limit=memory_limit)
    assert isinstance(moments, JointMoments)
    return moments.mean, moments.covariance


def from_normal(
    mean: ArrayLike,
    covariance: ArrayLike,
    *,
    nodes: Iterable[str] | None = None,
    dag: Dag | HasDag | str | None = None,
) -> Network:
    """The Gaussian network with this mean and covariance. A numerically singular covariance is refused.

    Args:
        mean: A vector, or a Series.
        covariance: A matrix, or a frame.
        nodes: The names, if the arguments have no labels. By default they are the graph's, or x0, x1, ...
        dag: A graph to project onto. By default each node has all those before it as parents.
    """
    graph = None if dag is None else as_dag(dag)
    names, centre, matrix = _labelled(
        mean, covariance, graph.nodes if nodes is None and graph else nodes
    )
    root = _cholesky(matrix, names)
    if graph is None:
        weights = -solve_triangular(
            root / root.diagonal(), np.eye(len(names)), lower=True, unit_diagonal=True
        )
        rows = ((i, name, weights[i, :i]) for i, name in enumerate(names))
        return Network(
            Gaussian(name, names[:i], centre[i] - w @ centre[:i], w, root[i, i])
            for i, name, w in rows
        )
    require_same_nodes(names, graph.nodes, ("the covariance", "the graph"))
    place, members = {name: i for i, name in enumerate(names)}, []
    for name in graph.nodes:
        family = [place[node] for node in (*graph.parents(name), name)]
        table, sd = regress(centre[family], root[family])
        members.append(Gaussian(name, graph.parents(name), table[0], table[1:], sd))
    return Network(members)


def _labelled(
    mean: Any, covariance: Any, nodes: Iterable[str] | None
) -> tuple[tuple[str, ...], Any, Any]:
    if isinstance(mean, pd.Series) or isinstance(covariance, pd.DataFrame):
        labels = mean.index if isinstance(mean, pd.Series) else covariance.columns
        nodes = list(map(str, labels))
        if isinstance(covariance, pd.DataFrame):
            covariance = covariance.reindex(index=labels, columns=labels)
    centre, matrix = np.asarray(mean, dtype=float), np.asarray(covariance, dtype=float)
    names = tuple(f"x{i}" for i in range(centre.size)) if nodes is None else tuple(nodes)
    if (
        centre.shape != (len(names),)
        or matrix.shape != 2 * centre.shape
        or not np.isfinite(matrix + centre).all()
    ):
        raise InputError(
            f"{len(names)} nodes need a finite mean and covariance of that size, with the same labels; "
            f"found the shapes {centre.shape} and {matrix.shape}"
        )
    return names, centre, matrix


def _cholesky(matrix: Any, names: tuple[str, ...]) -> Any:
    spread = np.sqrt(np.abs(matrix.diagonal()))
    if (np.abs(matrix - matrix.T) > 1e-8 * np.outer(spread, spread)).any():
        raise InputError("the covariance is not symmetric")
    root, failed = dpotrf(matrix, lower=True)
    flat = (
        root.diagonal() <= 1e-6 * spread
    )  # Below this, rounding leaves a variance fewer than four digits.
    if failed or flat.any():
        culprit = names[failed - 1 if failed else flat.argmax()]
        raise InputError(
            f"the covariance is numerically singular, or not positive definite: {culprit!r} "
            "has no variance left given the nodes before it; drop it, or add some noise variance"
        )
    return root
