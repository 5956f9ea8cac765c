"""Each node's share of an entropy or a divergence, wherever that share is finite.

Configurations that make the total infinite count for nothing here; `support` finds them.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from leibler.core.arrays import Floats, Scope, expand, union
from leibler.core.errors import InputError
from leibler.core.memory import Budget
from leibler.inference.discrete.marginals import marginal_tables
from leibler.inference.gaussian import sparse as linear
from leibler.inference.gaussian.schedule import MixedScope
from leibler.inference.gaussian.sweep import Sweep
from leibler.information.align import Aligned
from leibler.network import Conditional, Network

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
_Term = Callable[[Floats, Floats, Floats], Floats]
_ENTRIES_AT_ONCE = 2**14


def entropy_terms(p: Network, budget: Budget) -> Floats:
    """The entropy of each node given its parents."""
    weights = marginal_tables(p, [family.scope for family in p.conditionals], budget)
    values = [family.table if family.sd is None else family.sd for family in p.conditionals]
    logs = _sums(lambda weight, value: weight * _log(value), zip(weights, values, strict=True))
    return np.where(p.sizes, -logs, logs + _HALF_LOG_2PI + 0.5)


def cross_entropy_terms(p: Network, q: Aligned, budget: Budget) -> Floats:
    """The expected value under P of each node's negative log probability in Q."""
    terms = np.zeros(len(p))
    discrete = [family for family in q.conditionals if family.sd is None]
    terms[[family.node for family in discrete]] = -_expected_logs(
        discrete, marginal_tables(p, [family.scope for family in discrete], budget)
    )

    def gaussian(sd_p: Floats, sd_q: Floats, misfit: Floats) -> Floats:
        return _HALF_LOG_2PI + _log(sd_q) + 0.5 * ((sd_p / _or_one(sd_q)) ** 2 + misfit)

    return terms + _gaussian_terms(p, p.conditionals, q.conditionals, gaussian, budget)


def divergence_terms(p: Network, ours: Sequence[Conditional], q: Aligned, budget: Budget) -> Floats:
    """The expected log ratio under P between each of `ours`, which are P's conditionals, and Q's."""

    def gaussian(sd_p: Floats, sd_q: Floats, misfit: Floats) -> Floats:
        # log(sd_q / sd_p) + (sd_p^2 / sd_q^2 - 1) / 2, in a form that keeps its digits near 0.
        scale = _or_one(sd_q)
        spread = 0.5 * ((sd_p - sd_q) / scale) ** 2 + local_divergence(sd_q, sd_p) / scale
        only_q = _log(sd_q) + 0.5 * misfit
        return np.where(
            sd_q > 0,
            np.where(sd_p > 0, spread + 0.5 * misfit, only_q),
            -_log(sd_p) - 0.5 * (sd_p > 0),
        )

    return _discrete_terms(p, ours, q, budget) + _gaussian_terms(
        p, ours, q.conditionals, gaussian, budget
    )


def _discrete_terms(p: Network, ours: Sequence[Conditional], q: Aligned, budget: Budget) -> Floats:
    local: dict[int, Scope] = {}
    apart = []
    for a, b in zip(ours, q.conditionals, strict=True):
        if a.sd is None:
            # Where P's rows still hold given Q's parents, the term is a sum of divergences between rows.
            parents = union(a.discrete, b.discrete)
            nested = len(parents) == max(len(a.discrete), len(b.discrete))
            if nested and all(
                p.dag.depths[node] <= p.dag.depths[a.node] for node in parents[len(a.discrete) :]
            ):
                local[a.node] = parents
            else:
                apart.append(a.node)
    singly = [ours[node] for node in apart] + [q.conditionals[node] for node in apart]
    largest = max(
        (max(ours[node].table.size, q.conditionals[node].table.size) for node in local), default=0
    )
    budget = budget.less(8 * largest, "comparing the largest table")
    marginals = marginal_tables(p, [*local.values(), *(family.scope for family in singly)], budget)
    terms = np.zeros(len(p))

    def weighted_rows() -> Iterator[tuple[Floats, ...]]:
        for (node, parents), weight in zip(local.items(), marginals, strict=False):
            a, b, shape = ours[node], q.conditionals[node], (*weight.shape, p.sizes[node])
            if node in q.surplus:
                terms[node] = (weight * expand(q.surplus[node], b.discrete, parents)).sum()
            first = _spread(a.table, a.discrete, parents, shape)
            second = _spread(b.table, b.discrete, parents, shape)
            yield weight[..., None].repeat(shape[-1], -1), first, second

    divergences = _sums(lambda weight, a, b: weight * local_divergence(a, b), weighted_rows())
    terms[list(local)] += divergences
    logs = _expected_logs(singly, marginals)
    terms[apart] = logs[: len(apart)] - logs[len(apart) :]
    return terms


def _gaussian_terms(
    p: Network,
    ours: Sequence[Conditional],
    theirs: Sequence[Conditional],
    term: _Term,
    budget: Budget,
) -> Floats:
    """Average `term` over P: a function of the two sds, and of how much Q's mean adds to its residual."""
    terms = np.zeros(len(p))
    pairs = [(a, b) for a, b in zip(ours, theirs, strict=True) if a.sd is not None]
    if not pairs:
        return terms
    with np.errstate(over="ignore", invalid="ignore"):
        if linear.suits(p):
            sd_p, sd_q = (np.array([family.sd for family in side]) for side in (ours, theirs))
            gap, spread, own = linear.gap_moments(p, ours, theirs, budget) / _or_one(sd_q)
            # Conditionals other than P's own come with the same parents as Q's, and a residual that is orthogonal.
            crossed = own * sd_p / _or_one(sd_q) if ours is p.conditionals else 0.0
            terms = term(sd_p, sd_q, gap**2 + spread**2 + 2 * crossed)
        else:
            for batch in budget.batches(pairs, lambda pair: _probe_bytes(p, pair)):
                terms[[a.node for a, _ in batch]] = _swept_terms(p, batch, term, budget)
    if not np.isfinite(terms).all():
        node = p.nodes[np.argmin(np.isfinite(terms))]
        raise InputError(
            f"the term of node {node!r} is beyond the range of floating point; check its scale"
        )
    return terms


def _probe_bytes(p: Network, pair: tuple[Conditional, Conditional]) -> int:
    """Room for a node's two forms, the copy that scales them, and its misfit."""
    a, b = pair
    return (
        32
        * math.prod(p.shape(union(a.discrete, b.discrete)))
        * (2 + len(a.continuous) + len(b.continuous))
    )


def _swept_terms(
    p: Network, pairs: list[tuple[Conditional, Conditional]], term: _Term, budget: Budget
) -> Floats:
    sizes = [_probe_bytes(p, pair) for pair in pairs]
    largest = pairs[sizes.index(max(sizes))][0]
    budget = budget.less(sum(sizes), f"comparing node {p.nodes[largest.node]!r}")
    probes = [_misfit_probe(p, a, b) for a, b in pairs]

    scopes = [scope for scope, _ in probes]
    found = Sweep(p.structure, scopes, budget, 2).run(p.conditionals, [each for _, each in probes])

    def configurations() -> Iterator[tuple[Floats, ...]]:
        for (a, b), probe, (weight, mean, root) in zip(pairs, scopes, found, strict=True):
            assert a.sd is not None
            assert b.sd is not None
            sd_p = _spread(a.sd, a.discrete, probe.discrete, weight.shape)
            sd_q = _spread(b.sd, b.discrete, probe.discrete, weight.shape)
            yield weight, sd_p, sd_q, mean[..., 0], root[..., 0, 0], root[..., 1, 0]

    def weighted(
        weight: Floats, sd_p: Floats, sd_q: Floats, gap: Floats, spread: Floats, own: Floats
    ) -> Floats:
        misfit = gap**2 + spread * (spread + 2 * own)
        return np.where(weight > 0, weight * term(sd_p, sd_q, misfit), 0.0)

    return _sums(weighted, configurations())


def _misfit_probe(p: Network, a: Conditional, b: Conditional) -> tuple[MixedScope, Floats]:
    """Q's residual as two forms, in units of Q's sd: the gap between the means, and P's own residual.

    Subtracting the coefficients first leaves nothing to cancel later. P's residual is independent of the
    gap unless Q regresses on a descendant, and is left at 0 where that cannot be.
    """
    assert b.sd is not None
    discrete, continuous = union(a.discrete, b.discrete), union(a.continuous, b.continuous)
    ours, shape = 1 + len(a.continuous), p.shape(discrete)
    if len(continuous) >= ours:
        continuous += (a.node,)
    forms = np.zeros((*shape, 2, 1 + len(continuous)))
    first, second = expand(a.table, a.discrete, discrete), expand(b.table, b.discrete, discrete)
    if a.continuous == b.continuous:
        forms[..., 0, :] = first - second
    else:
        forms[..., 0, :ours] = first
        forms[..., 0, [0, *(1 + continuous.index(node) for node in b.continuous)]] -= second
    if len(continuous) >= ours:
        forms[..., 1, :ours] = -first
        forms[..., 1, -1] = 1
    elif not np.count_nonzero(forms[..., 1:]):  # Equal weights: the parents' moments do not matter.
        continuous, forms = (), forms[..., :1]
    sd = expand(b.sd, b.discrete, discrete)
    return MixedScope(discrete, continuous), forms / (sd + (sd == 0))[..., None, None]


def _expected_logs(families: Sequence[Conditional], marginals: Iterable[Floats]) -> Floats:
    tables = (family.table for family in families)
    return _sums(lambda weight, table: weight * _log(table), zip(marginals, tables, strict=True))


def _sums(term: Callable[..., Floats], groups: Iterable[tuple[Floats, ...]]) -> Floats:
    """For each group of tables of one shape, the sum of `term` over their entries.

    Small tables are joined, which is faster, and large ones are cut up, which takes less memory.
    """
    sums: list[float] = []
    waiting: list[tuple[Floats, ...]] = []
    entries = 0
    for tables in groups:
        size = tables[0].size
        if entries + size > _ENTRIES_AT_ONCE:
            sums += _joined_sums(term, waiting)
            waiting = []
            entries = 0
        if size > _ENTRIES_AT_ONCE:
            sums.append(sum_in_parts(term, *tables))
        else:
            waiting.append(tables)
            entries += size
        del tables  # Before the next are made.
    return np.array(sums + _joined_sums(term, waiting))


def _joined_sums(term: Callable[..., Floats], groups: list[tuple[Floats, ...]]) -> list[float]:
    if not groups:
        return []
    starts = np.cumsum([0, *(tables[0].size for tables in groups[:-1])])
    columns = (np.concatenate(column, axis=None) for column in zip(*groups, strict=True))
    return list(np.add.reduceat(term(*columns), starts))


def sum_in_parts(term: Callable[..., Floats], *tables: Floats) -> float:
    """The sum of `term` over tables that broadcast together, a few entries at a time."""
    parts = np.nditer(tables, ["external_loop", "buffered"], buffersize=_ENTRIES_AT_ONCE)
    return float(np.sum([term(*part).sum() for part in parts]))


def _spread(table: Floats, scope: Scope, target: Scope, shape: tuple[int, ...]) -> Floats:
    table = expand(table, scope, target)
    return table if table.shape == shape else np.broadcast_to(table, shape)


def _or_one(values: Floats) -> Floats:
    return np.where(values > 0, values, 1.0)


def _log(values: Floats) -> Floats:
    return np.log(_or_one(values))


def local_divergence(a: Floats, b: Floats) -> Floats:
    """a log(a / b) - a + b: never negative, and exact to the last digits when a and b are close."""
    terms = a * (_log(a) - _log(b)) + (b - a)
    close = np.abs(b - a) < 0.5 * a
    a = a[close]
    change = (b[close] - a) / a
    series = change**2 * (1 / 2 - change * (1 / 3 - change * (1 / 4 - change / 5)))
    terms[close] = a * np.where(np.abs(change) < 1e-3, series, change - np.log1p(change))
    return terms
