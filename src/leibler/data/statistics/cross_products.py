"""Sums of squares and cross products, from which a search scores all changes to a regression.

This is not `Moments`, which holds a square root of the full covariance of a few variables and is
what fits use. To try each of p columns as one more parent, a search needs only their products with
the k members of the family, and their own squares. That is k * p numbers in place of p * p, from
one matrix product in place of a QR decomposition for each candidate. Plain sums keep fewer digits,
so the variables are standardised, and they serve only to compare graphs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Floats, Ints
from leibler.core.memory import Budget
from leibler.data.statistics.moments import rows_by_cell

_CACHED_PRODUCTS = 2**18
"""Rows are taken in runs that have about this many products, so that they stay in the cache."""
_TINY = 1e-300


class CrossProducts(NamedTuple):
    """In each cell, centred sums of products of some leading variables with all the variables.

    The leading variables come first among all.
    """

    weight: Floats
    """(cells,)."""
    mean: Floats
    """(cells, variables)."""
    products: Floats
    """(cells, leading, variables)."""
    squares: Floats
    """(cells, variables): each variable's centred sum of squares."""

    def select(self, leading: Sequence[int], others: Sequence[int]) -> "CrossProducts":
        """Some of the variables, by position. The new leading ones must be leading here."""
        variables = [*leading, *others]
        return CrossProducts(
            self.weight,
            self.mean.take(variables, 1),
            self.products.take(leading, 1).take(variables, 2),
            self.squares.take(variables, 1),
        )

    def merged(self, other: "CrossProducts") -> "CrossProducts":
        """The sums of two sets of rows together (Chan, Golub and LeVeque, 1979)."""
        n_leading = self.products.shape[1]
        weight = self.weight + other.weight
        share = (other.weight / np.maximum(weight, _TINY))[:, None]
        difference = other.mean - self.mean
        weighted = self.weight[:, None] * share * difference
        between = difference[:, :n_leading, None] * weighted[:, None]
        return CrossProducts(
            weight=weight,
            mean=self.mean + share * difference,
            products=self.products + other.products + between,
            squares=self.squares + other.squares + difference * weighted,
        )


def products_by_cell(
    values: Floats, n_leading: int, cells: Ints, n_cells: int, weights: Floats | None
) -> CrossProducts:
    """The sums for `values`, (variables, rows), where `cells` gives the cell of each row."""
    weight = np.zeros(n_cells)
    mean = np.zeros((n_cells, len(values)))
    squares = np.zeros((n_cells, len(values)))
    products = np.zeros((n_cells, n_leading, len(values)))
    for cell, rows in rows_by_cell(cells, n_cells):
        centred = values.take(rows, 1)
        if weights is None:
            weight[cell] = len(rows)
            mean[cell] = centred.mean(1)
        else:
            weight[cell] = weights[rows].sum()
            mean[cell] = centred @ weights[rows] / max(weight[cell], _TINY)
        centred -= mean[cell, :, None]
        if weights is not None:
            centred *= np.sqrt(weights[rows])
        products[cell] = centred[:n_leading] @ centred.T
        squares[cell] = np.einsum("ij,ij->i", centred, centred)
    return CrossProducts(weight, mean, products, squares)


def products_by_entry(
    values: Sequence[Floats],
    centres: Floats,
    cells: Ints,
    states: Ints,
    n_states: int,
    weights: Floats | None,
    budget: Budget,
) -> CrossProducts:
    """The sums in each *entry*: a cell together with one state of any discrete column.

    A row belongs to one entry for each discrete column, so the sums are the product of a sparse
    matrix of memberships with the rows' own products.

    Args:
        values: For each variable, (rows,). All of them are leading.
        centres: (cells, variables): the points around which the products are summed.
        cells: (rows,): the cell of each row.
        states: (rows, discrete columns): each row's states, numbered from 0 to `n_states`.
        n_states: How many states the discrete columns have in all.
        weights: (rows,), if there are any.
        budget: It limits how many rows are taken at once.
    """
    from scipy.sparse import csc_array

    # A first variable that is always 1 gives the weights and the sums along with the products.
    first, second = np.tril_indices(1 + len(values))
    sums = np.zeros((len(centres) * n_states, len(first)))
    step = _rows_at_once(len(first), len(centres), states.shape[1], budget)
    for start in range(0, len(cells), step):
        rows = slice(start, start + step)
        terms = np.ones((len(cells[rows]), 1 + len(values)))
        terms[:, 1:] = np.array([each[rows] for each in values]).T - centres.take(cells[rows], 0)
        products = terms.take(first, 1) * terms.take(second, 1)
        if weights is not None:
            products *= weights[rows, None]
        entries = states[rows] + n_states * cells[rows, None].astype(np.int32)
        ends = np.arange(0, entries.size + 1, entries.shape[1], dtype=np.int32)
        shape = (len(sums), len(entries))
        sums += csc_array((np.ones(entries.size), entries.ravel(), ends), shape) @ products
    symmetric = np.empty((len(sums), 1 + len(values), 1 + len(values)))
    symmetric[:, first, second] = sums
    symmetric[:, second, first] = sums
    return _centred(symmetric, centres.repeat(n_states, 0))


def _rows_at_once(n_products: int, n_cells: int, n_discrete: int, budget: Budget) -> int:
    step = max(_CACHED_PRODUCTS // n_products, n_cells)
    row_bytes = 24 * (n_products + n_discrete)
    if budget.allows(4 * step * row_bytes):
        return step
    return max(int(budget.limit / 4 / row_bytes), 1)


def _centred(sums: Floats, centres: Floats) -> CrossProducts:
    """From sums of products of a constant 1 and the variables less their `centres`."""
    shift = sums[:, 0, 1:] / np.maximum(sums[:, 0, :1], _TINY)
    products = sums[:, 1:, 1:] - shift[:, :, None] * sums[:, :1, 1:]
    squares = np.maximum(np.einsum("cii->ci", products), 0)
    return CrossProducts(sums[:, 0, 0], centres + shift, products, squares)


class StepwiseResiduals(NamedTuple):
    """A regression and its neighbours, along the last axis.

    First comes the regression itself, then one without each regressor, then one with each of the
    other variables added.
    """

    sum_of_squares: Floats
    """(cells, regressions): of the residuals."""
    n_regressors: Floats
    """(regressions,)."""
    log_determinant: Floats
    """(cells, regressions): of the regressors' products. Empty unless `bayesian` was asked."""


def stepwise_residuals(
    sums: CrossProducts, ridge: Floats, bayesian: bool = False
) -> StepwiseResiduals:
    """Regress the last leading variable on the other leading ones, and try each single change.

    These are the updates of stepwise regression (Efroymson, 1960; Goodnight, 1979). One inverse
    serves every candidate, where `Moments.regression` would take a decomposition for each.

    Args:
        sums: The regressors and the response are leading, and the candidates are the others.
        ridge: It is added to each variable's squares, which keeps collinear regressors harmless.
        bayesian: The ridge is a prior's, so the response keeps its share of it too.
    """
    k = sums.products.shape[1] - 1  # The number of regressors, and the position of the response.
    squares = sums.squares + ridge
    gram = sums.products[:, :k, :k].copy()
    np.einsum("cii->ci", gram)[...] = squares[:, :k]
    inverse = np.linalg.inv(gram)
    inverse_diagonal = np.einsum("cii->ci", inverse)

    # Regress the response, and after it each candidate, on the regressors.
    crossed = sums.products[:, :k, k:]
    slopes = inverse @ crossed
    unexplained = squares[:, k:] - (slopes * crossed).sum(1)
    unexplained = np.maximum(unexplained, np.broadcast_to(ridge, squares.shape)[:, k:])
    partial_squares = unexplained[:, 1:]
    explained_products = (slopes[:, None, :, 0] @ crossed[..., 1:])[:, 0]
    partial_products = sums.products[:, k, k + 1 :] - explained_products

    current = unexplained[:, :1] if bayesian else np.maximum(unexplained[:, :1] - ridge, 0)
    dropping = current + slopes[..., 0] ** 2 / inverse_diagonal
    adding = current - partial_products**2 / partial_squares
    residuals = np.concatenate([current, dropping, adding], axis=1)
    n_regressors = np.full(residuals.shape[1], k + 1.0)
    n_regressors[0] = k
    n_regressors[1 : k + 1] = k - 1
    if not bayesian:
        return StepwiseResiduals(residuals, n_regressors, np.empty(0))
    ratios = np.concatenate([np.ones((len(gram), 1)), inverse_diagonal, partial_squares], axis=1)
    log_determinant = np.linalg.slogdet(gram).logabsdet[:, None] + np.log(ratios)
    return StepwiseResiduals(np.maximum(residuals, _TINY), n_regressors, log_determinant)
