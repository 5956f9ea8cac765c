"""Forward sampling (Henrion 1988) and likelihood weighting (Shachter and Peot 1990).

Nodes are drawn in topological order, many rows at a time, with the observed ones held at their
values. A row's weight is then the likelihood of those values. Of a node, this needs only `sample`
and `log_prob`, so it works for every kind.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from leibler.core.arrays import Floats, Ints
from leibler.core.errors import InputError
from leibler.inference.exactness import undefined_error
from leibler.network import Conditional, LinearGaussian, Network
from leibler.network.evidence import Evidence

_BLOCK_BYTES = 2**27
"""The size of the samples that an estimate holds at a time."""
_FEWEST_ROWS = 1000
"""In a block, so that the calls for each node are repaid."""
_MOST_ROWS = 100_000
"""In a block, so that a column stays in the processor's cache."""


def forward(
    net: Network, nodes: Iterable[int], count: int, rng: np.random.Generator, held: Evidence
) -> Evidence:
    """Draw `count` rows of these nodes, which include their ancestors. `held` is one row."""
    columns = {node: np.repeat(value, count) for node, value in held.known.items()}
    drawn = Evidence(count, columns)
    for node in sorted(nodes, key=net.dag.ranks.__getitem__):
        if node not in columns:
            columns[node] = net.conditionals[node].sample(drawn, rng)
    return drawn


def row_bytes(net: Network) -> int:
    """About how much a row of samples takes, with the working arrays for one node."""
    return 32 + sum(2 if size else 8 for size in net.sizes)


def blocks(net: Network, total: int) -> Iterator[int]:
    """Numbers of rows that add up to `total`, each small enough to hold."""
    step = min(max(_BLOCK_BYTES // row_bytes(net), _FEWEST_ROWS), _MOST_ROWS)
    return (min(step, total - start) for start in range(0, total, step))


def log_densities(net: Network, conditionals: Iterable[Conditional], drawn: Evidence) -> Floats:
    """The sum of these log probabilities in each complete row. A point mass is refused."""
    total = np.zeros(drawn.count)
    for conditional in conditionals:
        gaussian = conditional.as_linear_gaussian()
        if gaussian is not None and not drawn.gather(gaussian.sd, gaussian.discrete).all():
            raise no_density(net, conditional.node, "an sd of 0", "use the exact function")
        logs = conditional.log_prob(drawn)
        if gaussian is None and not conditional.family.size and logs.max() == np.inf:
            raise no_density(net, conditional.node, "a point mass", "give it some noise")
        total += logs
    return total


def likelihood_weights(net: Network, held: Evidence, drawn: Evidence) -> tuple[Floats, Ints]:
    """Each row's log likelihood, and apart from it the number of point masses that it matches.

    A match has an infinite density, so rows with more matches outweigh all others.
    """
    total = np.zeros(drawn.count)
    matches = np.zeros(drawn.count, int)
    for node in held.known:
        logs = net.conditionals[node].log_prob(drawn)
        if node in net.structure.point_masses:
            _require_matchable(net, net.gaussians[node], held, drawn)
        if not net.sizes[node] and logs.max() == np.inf:
            matched = logs == np.inf
            matches += matched
            logs = np.where(matched, 0.0, logs)
        total += logs
    for node, likelihoods in held.soft.items():
        total += likelihoods[drawn.known[node]]
    return total, matches


def _require_matchable(
    net: Network, gaussian: LinearGaussian, held: Evidence, drawn: Evidence
) -> None:
    """Refuse an exact function of a number that is drawn, since no draw would ever match it."""
    for position, parent in enumerate(gaussian.continuous, 1):
        exact = (gaussian.sd == 0) & (gaussian.coefficients[..., position] != 0)
        if parent not in held.known and drawn.gather(exact, gaussian.discrete).any():
            cause = f"an sd of 0 and the unobserved parent {net.nodes[parent]!r}"
            raise no_density(net, gaussian.node, cause, "use marginals")


def no_density(net: Network, node: int, cause: str, remedy: str) -> InputError:
    """The error for a node by which samples cannot be weighted."""
    return InputError(
        f"node {net.nodes[node]!r} has {cause}, so it has no density to weigh samples by; {remedy}"
    )


def require_drawn_defined(
    net: Network, conditionals: Iterable[Conditional], drawn: Evidence, whose: str = ""
) -> None:
    """Refuse a sample that met an undefined configuration. `whose` names the network."""
    for conditional in sorted(conditionals, key=lambda each: net.dag.ranks[each.node]):
        if conditional.undefined is None:
            continue
        met = drawn.gather(conditional.undefined, conditional.discrete)
        if met.any():
            position = [drawn.known[parent][met.argmax()] for parent in conditional.discrete]
            raise undefined_error(net, conditional, position, whose)
