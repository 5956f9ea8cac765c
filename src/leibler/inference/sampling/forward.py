"""Forward sampling, with observed nodes held at their values."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leibler.core.arrays import Floats, Ints
from leibler.core.errors import InputError
from leibler.inference.discrete.marginals import undefined_error
from leibler.network import Conditional, Network
from leibler.network.evidence import Evidence

_BLOCK_BYTES = 2**27


def forward(
    net: Network, nodes: Iterable[int], count: int, rng: np.random.Generator, held: Evidence
) -> Evidence:
    """Draw these nodes, which include their own ancestors, `count` times."""
    columns: dict[int, NDArray[Any]] = {
        node: np.repeat(value, count) for node, value in held.known.items()
    }
    drawn = Evidence(count, columns)
    for node in sorted(nodes, key=net.dag.ranks.__getitem__):
        if node not in columns:
            columns[node] = net.conditionals[node].sample(drawn, rng)
    return drawn


def row_bytes(net: Network) -> int:
    return 32 + sum(2 if size else 8 for size in net.sizes)


def blocks(net: Network, total: int) -> Iterator[int]:
    """Numbers of rows that add up to `total`, each small enough to hold."""
    step = min(max(_BLOCK_BYTES // row_bytes(net), 1000), 100_000)
    return (min(step, total - start) for start in range(0, total, step))


def log_densities(net: Network, families: Iterable[Conditional], drawn: Evidence) -> Floats:
    """The sum of these families' log probabilities in each complete row."""
    total = np.zeros(drawn.count)
    for family in families:
        if family.sd is not None and not drawn.gather(family.sd, family.discrete).all():
            raise InputError(
                f"node {net.nodes[family.node]!r} has an sd of 0, so it has no density to weigh samples by; "
                "use the exact function"
            )
        total += family.log_prob(drawn)
    return total


def likelihood_weights(net: Network, held: Evidence, drawn: Evidence) -> tuple[Floats, Ints]:
    """Each sample's log likelihood, and apart from it the number of point masses that it matches."""
    total = np.zeros(drawn.count)
    matches = np.zeros(drawn.count, int)
    for node in held.known:
        logs = net.conditionals[node].log_prob(drawn)
        if (sd := net.conditionals[node].sd) is not None and not sd.all():
            _require_matchable(net, net.conditionals[node], held, drawn)
            matches += logs == np.inf
            logs = np.where(logs == np.inf, 0.0, logs)
        total += logs
    for node, likelihoods in held.soft.items():
        total += likelihoods[drawn.known[node]]
    return total, matches


def _require_matchable(net: Network, family: Conditional, held: Evidence, drawn: Evidence) -> None:
    """Refuse an exact function of a number that is drawn, since no draw would ever match it."""
    for position, parent in enumerate(family.continuous, 1):
        exact = (family.sd == 0) & (family.table[..., position] != 0)
        if parent not in held.known and drawn.gather(exact, family.discrete).any():
            raise InputError(
                f"node {net.nodes[family.node]!r} has an sd of 0 and the unobserved parent "
                f"{net.nodes[parent]!r}, so it has no density to weigh samples by; use marginals"
            )


def require_drawn_defined(
    net: Network, families: Iterable[Conditional], drawn: Evidence, whose: str = ""
) -> None:
    """Refuse a sample that met an undefined configuration."""
    for family in sorted(families, key=lambda family: net.dag.ranks[family.node]):
        if (
            family.undefined is not None
            and (met := drawn.gather(family.undefined, family.discrete)).any()
        ):
            position = [drawn.known[node][met.argmax()] for node in family.discrete]
            raise undefined_error(net, family, position, whose)
