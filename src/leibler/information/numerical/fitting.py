"""Projection by maximum likelihood on rows drawn from P, where moments have no closed form.

A family gets a table or a regression for each configuration, as in the exact projection. A discrete
node with continuous parents gets a logistic regression. So does any whose configurations are too
many for the rows, and a continuous one then gets an additive regression.

Each parameter that is fitted to n rows adds about 1 / 2n nats to the divergence (Akaike 1974).
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Floats, Ints, Scope, flat_index
from leibler.core.errors import TooLargeError
from leibler.core.memory import Budget
from leibler.core.moments import Moments, Regression
from leibler.inference.discrete.marginals import possible
from leibler.inference.sampling.forward import row_bytes
from leibler.information.moment_matching import as_node, exact_nodes
from leibler.information.numerical.averages import AIM, draw
from leibler.information.numerical.logit import fit_logit
from leibler.information.numerical.outline import Outlined
from leibler.network import (
    Additive,
    ConditionalTable,
    Evidence,
    Family,
    LinearGaussian,
    LogAdditive,
    Logistic,
    Network,
    Node,
)

_FEWEST_ROWS = 100_000
_MOST_ROWS = 1_000_000
_MOST_BYTES = 2**28
"""Of the rows that are held at once."""
_MOST_PARAMETERS = 20_000
"""A family with more, in all its configurations, is fitted as an additive one."""
_ROWS_FOR_A_TERM = 5
"""A configuration with fewer rows for each parameter takes the pooled regression."""


class Fitted(NamedTuple):
    """A node that was fitted to rows."""

    node: Node
    excess: float
    """What the finite number of rows is expected to add to its cross-entropy, in nats."""


def sampled_nodes(
    p: Outlined, families: list[Family], budget: Budget, rng: np.random.Generator
) -> tuple[dict[int, Node], float]:
    """By position, the projection's nodes; and what sampling is expected to add to its KL."""
    nodes = {family.node: p.net.members[family.node] for family in families if _is_own(p, family)}
    closed = [family for family in families if family.node not in nodes and _is_closed(p, family)]
    with suppress(TooLargeError):  # The answer is numerical in any case, so these are fitted too.
        nodes |= exact_nodes(p.outline, closed, budget)
    others = [family for family in families if family.node not in nodes]
    if not others:
        return nodes, 0.0
    drawn = enough_rows(p.net, others, budget, rng)
    fits = {family.node: fitted(p, family, drawn, budget) for family in others}
    nodes |= {node: fit.node for node, fit in fits.items()}
    return nodes, sum(fit.excess for fit in fits.values())


def _is_own(p: Outlined, family: Family) -> bool:
    """Whether P's own node serves. One with undefined configurations does if nothing else can."""
    own = p.net.conditionals[family.node]
    if set(family.parents) != set(own.family.parents):
        return False
    return own.undefined is None or family.node in p.net.structure.inexact


def _is_closed(p: Outlined, family: Family) -> bool:
    logistic = family.size and family.continuous
    return not logistic and p.closed.issuperset((family.node, *family.parents))


def enough_rows(
    p: Network, families: Iterable[Family], budget: Budget, rng: np.random.Generator
) -> Evidence:
    """Rows from P, enough to fit all these families if they can be held."""
    parameters = sum(_parameters(p, family) for family in families)
    held = min(_MOST_BYTES, budget.limit / 2) // row_bytes(p)
    count = int(min(max(parameters / (2 * AIM), _FEWEST_ROWS), _MOST_ROWS, max(held, 1000)))
    budget.require(count * row_bytes(p), f"a sample of {count:,} rows")
    return draw(p, count, rng)


def fitted(p: Outlined, family: Family, drawn: Evidence, budget: Budget) -> Fitted:
    """The family's node, by maximum likelihood."""
    if _is_additive(p.net, family):
        return _logistic(p.net, family, drawn) if family.size else _additive(p.net, family, drawn)
    return _table(p, family, drawn, budget) if family.size else _separate(p.net, family, drawn)


def _is_additive(p: Network, family: Family) -> bool:
    if family.size and family.continuous:
        return True
    return _separate_parameters(p, family) > _MOST_PARAMETERS


def _separate_parameters(p: Network, family: Family) -> int:
    each = family.size - 1 if family.size else 2 + len(family.continuous)
    return math.prod(p.shape(family.discrete)) * each


def _parameters(p: Network, family: Family) -> int:
    if not _is_additive(p, family):
        return _separate_parameters(p, family)
    terms = 1 + len(family.continuous) + sum(size - 1 for size in p.shape(family.discrete))
    return terms * (family.size - 1) if family.size else terms + 1


def _cells(p: Network, scope: Scope, drawn: Evidence) -> Ints:
    """Each row's configuration of these discrete nodes."""
    if not scope:
        return np.zeros(drawn.count, np.intp)
    return flat_index([drawn.known[node] for node in scope], p.shape(scope))


def _table(p: Outlined, family: Family, drawn: Evidence, budget: Budget) -> Fitted:
    """Relative frequencies. What P allows stays possible, whether or not it was drawn."""
    shape = p.net.shape(family.scope)
    counts = np.bincount(_cells(p.net, family.scope, drawn), minlength=math.prod(shape))
    counts = counts.reshape(shape)
    (support,) = possible(p.outline, [family.scope], budget)
    parents = tuple(range(len(family.discrete)))
    pooled = counts.sum(parents) + support.any(parents)
    unreached = ~support.any(-1, keepdims=True)
    # One more row in each configuration, which is shared among the states as all rows are.
    probs = counts + (support | unreached) * pooled / pooled.sum()
    probs /= probs.sum(-1, keepdims=True)
    parameters = np.count_nonzero(counts) - np.count_nonzero(counts.sum(-1))
    node = as_node(p.net, ConditionalTable(family, probs))
    return Fitted(node, float(parameters) / (2 * drawn.count))


def _separate(p: Network, family: Family, drawn: Evidence) -> Fitted:
    """Least squares in each configuration that has enough rows, and over all rows in the rest."""
    from leibler.data.statistics.moments import rows_by_cell

    shape = p.shape(family.discrete)
    n_cells = math.prod(shape)
    columns = np.array([drawn.known[node] for node in family.continuous_scope])
    pooled = _least_squares(columns)
    coefficients = np.tile(pooled.coefficients, (n_cells, 1))
    sd = np.full(n_cells, pooled.sd)
    in_cell = 1 + len(columns)
    parameters = 0
    for cell, rows in rows_by_cell(_cells(p, family.discrete, drawn), n_cells):
        parameters += in_cell
        if len(rows) >= _ROWS_FOR_A_TERM * in_cell:
            coefficients[cell], sd[cell] = _least_squares(columns[:, rows])
    form = LinearGaussian(family, coefficients.reshape(*shape, -1), sd.reshape(shape))
    return Fitted(as_node(p, form), parameters / (2 * drawn.count))


def _least_squares(columns: Floats) -> Regression:
    """Of the last of (variables, rows) on the others."""
    mean = columns.mean(1)
    root = (columns - mean[:, None]) / math.sqrt(columns.shape[1])
    return Moments(np.ones(()), mean, root).compact().regression()


def _terms(p: Network, family: Family, drawn: Evidence) -> Floats:
    """(terms, rows), in the order of `network.nodes.terms`."""
    terms = [np.empty((0, drawn.count))]
    for parent in family.parents:
        column = drawn.known[parent]
        later_states = np.arange(1, p.sizes[parent])[:, None]
        terms.append(column == later_states if p.sizes[parent] else column[None])
    return np.concatenate(terms)


def _for_additive(p: Network, family: Family, drawn: Evidence) -> Evidence:
    """No more of the rows than an additive fit needs, since each costs so much more there."""
    return drawn.select(slice(max(_FEWEST_ROWS, math.ceil(_parameters(p, family) / (2 * AIM)))))


def _additive(p: Network, family: Family, drawn: Evidence) -> Fitted:
    drawn = _for_additive(p, family, drawn)
    columns = np.vstack([_terms(p, family, drawn), drawn.known[family.node]])
    coefficients, sd = _least_squares(columns)
    kind = LogAdditive if family.node in p.logged else Additive
    parents = p.dag.names(family.parents)
    least_sd = np.finfo(float).eps * max(np.abs(columns[-1]).max(), 1.0)  # It has no sd of 0.
    spread = max(float(sd), float(least_sd))
    node = kind(p.nodes[family.node], parents, coefficients[0], coefficients[1:], spread)
    return Fitted(node, _parameters(p, family) / (2 * drawn.count))


def _logistic(p: Network, family: Family, drawn: Evidence) -> Fitted:
    drawn = _for_additive(p, family, drawn)
    intercept, weights = fit_logit(_terms(p, family, drawn), drawn.known[family.node], family.size)
    name = p.nodes[family.node]
    node = Logistic(name, p.states[name] or (), p.dag.names(family.parents), intercept, weights)
    return Fitted(node, _parameters(p, family) / (2 * drawn.count))
