"""Random graphs and networks."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from leibler.core.arguments import Seed, generator, whole_number
from leibler.core.errors import InputError
from leibler.core.memory import Budget
from leibler.graph import Dag
from leibler.graph.distance import HasDag, as_dag
from leibler.network.network import Network
from leibler.network.nodes import Discrete, Gaussian, Node


def random_dag(
    nodes: int | Iterable[str],
    *,
    mean_parents: float = 1.5,
    max_parents: int = 4,
    seed: Seed = None,
) -> Dag:
    """A random graph, whose order of nodes says nothing about the arcs.

    Args:
        nodes: The names, or how many to make up.
        mean_parents: Each node draws a Poisson number of parents from those before it in a hidden order.
        max_parents: A cap on that number.
        seed: A seed or a NumPy generator.
    """
    names = (
        list(nodes)
        if isinstance(nodes, Iterable)
        else [f"x{i}" for i in range(whole_number(nodes, "nodes"))]
    )
    if not mean_parents >= 0:
        raise InputError(f"mean_parents must be 0 or more, not {mean_parents!r}")
    rng = generator(seed)
    order = [names[i] for i in rng.permutation(len(names))]
    counts = np.minimum(
        rng.poisson(mean_parents, len(names)), whole_number(max_parents, "max_parents", 0)
    )
    draws = (
        (i, rng.choice(i, min(count, i), replace=False)) for i, count in enumerate(counts) if i
    )
    return Dag(names, [(order[parent], order[i]) for i, parents in draws for parent in parents])


def random_network(
    dag: Dag | HasDag | str, *, states: int | Mapping[str, int] = 2, seed: Seed = None
) -> Network:
    """A network with random parameters: uniform rows of probabilities, and weights of size 0.5 to 1.5.

    Args:
        dag: The graph.
        states: The number of states, for all nodes or by name. A node with 0, or with no entry, is Gaussian.
        seed: A seed or a NumPy generator.
    """
    graph, rng = as_dag(dag), generator(seed)
    sizes = [0] * len(graph.nodes)
    for name, size in (
        states if isinstance(states, Mapping) else dict.fromkeys(graph.nodes, states)
    ).items():
        sizes[graph.index(name)] = whole_number(size, "states", 0)
    nodes: list[Node] = []
    for name, size, family in zip(graph.nodes, sizes, graph.parent_indices, strict=True):
        shape, parents = (
            tuple(sizes[parent] for parent in family if sizes[parent]),
            graph.names(family),
        )
        Budget().require(
            24 * math.prod(shape) * (size + len(family)),
            f"the table of {name!r}",
            "use fewer parents",
        )
        if size:
            nodes.append(
                Discrete(
                    name,
                    [f"s{i}" for i in range(size)],
                    rng.dirichlet(np.ones(size), shape),
                    parents,
                )
            )
        else:
            full = (*shape, len(family) - len(shape))
            weights = rng.uniform(0.5, 1.5, full) * rng.choice([-1, 1], full)
            nodes.append(
                Gaussian(
                    name, parents, rng.normal(size=shape), weights, rng.uniform(0.5, 1.5, shape)
                )
            )
    return Network(nodes)
