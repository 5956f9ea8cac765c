"""From counts and moments to a node's parameters."""

import math
from collections.abc import Sequence

import numpy as np

from leibler.core.arrays import Bools, Floats, Scope
from leibler.core.errors import InputError
from leibler.core.memory import Budget
from leibler.core.moments import Moments, norms
from leibler.data.statistics import Statistics
from leibler.graph import Dag
from leibler.graph.family import by_kind
from leibler.network import ConditionalTable, Family, LinearGaussian

Summary = Floats | Moments
"""What the data says of one family: its counts, or its moments by configuration."""


def fitting_bytes(node: int, parents: Scope, sizes: Sequence[int]) -> int:
    """The memory for one family's statistics and parameters, with their working copies."""
    discrete, continuous = by_kind(parents, sizes)
    return 40 * math.prod(sizes[v] for v in discrete) * (sizes[node] or (len(continuous) + 2) ** 2)


def blank_families(dag: Dag, sizes: Sequence[int], budget: Budget) -> list[Family]:
    """The graph's families with no parameters yet, checked for kind and size."""
    families, needed = (
        [Family.of(node, parents, sizes) for node, parents in enumerate(dag.parent_indices)],
        0,
    )
    for node, _, parents, _, continuous in families:
        if sizes[node] and continuous:
            raise InputError(
                f"the discrete node {dag.nodes[node]!r} has the continuous parent {dag.nodes[continuous[0]]!r}; "
                f"fit it with gp_nodes=[{dag.nodes[node]!r}], reverse the arc, or discretize the parent"
            )
        needed += fitting_bytes(node, parents, sizes)
        budget.require(
            needed,
            f"fitting node {dag.nodes[node]!r}, with {len(parents)} parents,",
            "use fewer parents",
        )
    return families


def variables(family: Family) -> tuple[Scope, Scope]:
    """The discrete and the continuous nodes that a family's summary is over."""
    return family.scope, family.continuous_scope


def summarise(families: Sequence[Family], statistics: Statistics) -> list[Summary]:
    counts = iter(statistics.counts([family.scope for family in families if family.size]))
    spreads = iter(
        statistics.moments([variables(family) for family in families if not family.size])
    )
    return [next(counts) if family.size else next(spreads) for family in families]


def estimate(
    families: Sequence[Family],
    summaries: Sequence[Summary],
    prior: float,
    tied: Sequence[Bools | bool] = (),
) -> list[ConditionalTable | LinearGaussian]:
    """With a `prior` of 0, a configuration that the data says too little about is left undefined.

    Otherwise an sd of 0 is raised by the prior, and so is a small one in the `tied` configurations.
    """
    fitted, fits = [], solved(summaries)
    for i, (family, summary) in enumerate(zip(families, summaries, strict=True)):
        if isinstance(summary, Moments):
            table, sd = _mended(summary, *fits[i], prior, bool(tied) and tied[i])
            fitted.append(LinearGaussian(family, table, sd))
        else:
            counts = summary + prior / summary.size
            with np.errstate(invalid="ignore"):
                fitted.append(ConditionalTable(family, counts / counts.sum(-1, keepdims=True)))
    return fitted


def solved(summaries: Sequence[Summary]) -> dict[int, tuple[Floats, Floats, Floats]]:
    """By position, the least squares of each that holds moments. All those of one width take one call."""
    found, spreads = {}, {i: each for i, each in enumerate(summaries) if isinstance(each, Moments)}
    for width in {spread.mean.shape[-1] for spread in spreads.values()}:
        alike = {i: spread for i, spread in spreads.items() if spread.mean.shape[-1] == width}
        weights = np.concatenate([spread.weight.ravel() for spread in alike.values()])
        means = np.concatenate([spread.mean.reshape(-1, width) for spread in alike.values()])
        roots = np.concatenate([spread.root.reshape(-1, width, width) for spread in alike.values()])
        (table, sd, freedom), end = _least_squares(Moments(weights, means, roots)), 0
        for i, (weight, _, _) in alike.items():
            own, shape = slice(end, end := end + weight.size), weight.shape
            found[i] = (
                table[own].reshape(*shape, -1),
                sd[own].reshape(shape),
                freedom[own].reshape(shape),
            )
    return found


def exact_fits(summary: Summary) -> Bools | bool:
    """The configurations that have rows, and whose regression passes through them all."""
    return isinstance(summary, Moments) and (summary.weight > 0) & (_least_squares(summary)[1] == 0)


def _least_squares(moments: Moments, spent: Floats | float = 1.0) -> tuple[Floats, Floats, Floats]:
    """Coefficients, the residual standard error, and its degrees of freedom. `spent` of those went on means."""
    table, sd = moments.regression()
    freedom = moments.weight - spent - (moments.mean.shape[-1] - 1)
    return table, sd * np.sqrt(moments.weight / np.where(freedom > 0, freedom, np.inf)), freedom


def _mended(
    spread: Moments, table: Floats, sd: Floats, freedom: Floats, prior: float, tied: Bools | bool
) -> tuple[Floats, Floats]:
    """Least squares, with something else in the configurations that have too few rows or no residual."""
    weight = spread.weight
    scarce = freedom < 1 - 1e-9
    if not prior:
        return np.where(scarce[..., None], np.nan, table), np.where(scarce, np.nan, sd)
    if not (scarce | (tied := tied | (sd == 0))).any():
        return table, sd
    # Borrow from the regression with an intercept for each configuration and common weights.
    flat = spread.reshaped(-1)
    overall = flat.pooled().compact()
    centred = flat._replace(mean=np.zeros_like(flat.mean))
    common, common_sd, left = _least_squares(
        centred.pooled().compact(), int(np.count_nonzero(weight))
    )
    if left < 1 or (common_sd == 0 and left < 5):  # An exact fit to so few rows may be an accident.
        common = np.zeros_like(common)
        common_sd = norms(overall.root[-1]) * np.sqrt(
            overall.weight / np.maximum(overall.weight - 1, 1)
        )
    means = np.where(weight[..., None] > 0, spread.mean, overall.mean)
    borrowed = np.broadcast_to(common, table.shape).copy()
    borrowed[..., 0] = means[..., -1] - means[..., :-1] @ common[1:]
    # A configuration with no rows could lie anywhere that the others do.
    unseen_sd = max(norms(overall.root[-1] - common[1:] @ overall.root[:-1]), common_sd)
    sd = np.maximum(sd, tied * common_sd * np.sqrt(prior / (prior + np.maximum(freedom, 0))))
    return np.where(scarce[..., None], borrowed, table), np.where(
        weight > 0, np.where(scarce, common_sd, sd), unseen_sd
    )
