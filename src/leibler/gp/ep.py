"""One run of expectation propagation, with its input checked."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from leibler.core.arguments import whole_number
from leibler.core.arrays import Bools, Floats, first_index
from leibler.core.errors import InputError, listing
from leibler.core.memory import Budget
from leibler.gp.evidence import EPResult, Evidence
from leibler.gp.kernels.checks import warn_if_unrelated
from leibler.gp.kernels.gradients import Kernel
from leibler.gp.solvers.sites import MAX_SWEEPS, TOLERANCE


def expectation_propagation(
    kernel: Kernel,
    X: ArrayLike,
    y: ArrayLike,
    *,
    tol: float = TOLERANCE,
    max_sweeps: int = MAX_SWEEPS,
    memory_limit: float | None = None,
) -> EPResult:
    """The EP sites, log marginal likelihood and gradient of a zero-mean GP with a probit likelihood.

    If EP does not converge, it warns, and the result's `converged` is false.

    Args:
        kernel: A scikit-learn kernel, used as it is. A default classifier's `kernel_` brings
            that classifier's prior mean, from which the sites and cavities are then measured.
        X: One row of features for each label.
        y: Booleans, where true is the positive class; or 0 and 1; or -1 and 1.
        tol: Stop when no site would change by more than this, relative to the largest.
        max_sweeps: The most factorisations to spend.
        memory_limit: Bytes; by default half of what is available.
    """
    if not (isinstance(tol, Real) and tol > 0):
        raise InputError(f"tol must be a number above 0, not {tol!r}")
    max_sweeps = whole_number(max_sweeps, "max_sweeps")
    rows = feature_matrix(X)
    result = Evidence(kernel, rows, _positives(y, len(rows)), Budget(memory_limit))(
        None, None, tol, max_sweeps
    )
    warn_if_unrelated(kernel, rows)
    return result.checked()


def feature_matrix(X: ArrayLike) -> Floats:
    """Finite numbers in rows and columns."""
    try:
        rows = np.asarray(X, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"X must hold numbers only: {error}") from None
    if rows.ndim != 2 or not rows.size:
        raise InputError(
            f"X has shape {rows.shape}; expected (rows, features), as from x.reshape(-1, 1)"
        )
    if not (finite := np.isfinite(rows)).all():
        row, column = first_index(~finite)
        found = "NaN" if np.isnan(rows[row, column]) else "infinity"
        raise InputError(f"X has {found} in row {row}, column {column}; impute it or drop the row")
    return rows


def _positives(y: ArrayLike, count: int) -> Bools:
    labels = np.asarray(y)
    if labels.shape != (count,):
        raise InputError(
            f"y has shape {labels.shape}; expected one label for each of the {count} rows"
        )
    found = dict.fromkeys(labels.tolist()).keys()
    if not (found <= {0, 1} or found <= {-1, 1}):
        raise InputError(f"y holds {listing(found)}; expected booleans, such as labels == 'yes'")
    return np.asarray(labels == 1)
