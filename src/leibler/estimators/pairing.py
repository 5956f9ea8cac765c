"""Pairing the rows of a Dask DataFrame with their labels by position, as scikit-learn does."""

from typing import Any

import pandas as pd

from leibler.core.errors import InputError
from leibler.core.extras import optional
from leibler.core.parts import is_dask

LABEL = "(label)"
"""The name of the column that holds y."""
_ADVICE = "rows are paired by position, so take X and y from one Dask DataFrame"


def with_labels(X: Any, y: Any) -> Any:
    """X with y as its last column, `LABEL`. Dask's `assign` would match them by index."""
    if is_dask(y) and y.ndim == 2 and y.shape[1] == 1:
        y = y[y.columns[0]] if hasattr(y, "columns") else y[:, 0]
    if not (hasattr(X, "columns") and is_dask(y) and y.ndim == 1):
        raise InputError(
            "on Dask, X must be a Dask DataFrame and y a Dask Series with the same partitions"
        )
    if X.npartitions != y.npartitions:
        raise InputError(f"X has {X.npartitions} partitions and y has {y.npartitions}; {_ADVICE}")
    # Optimised apart, a wide X and a narrow y from the same files can get unlike partitions.
    partitions = zip(
        X.to_delayed(optimize_graph=False), y.to_delayed(optimize_graph=False), strict=True
    )
    join = optional("dask").delayed(_joined)
    joined = [join(rows, labels, number) for number, (rows, labels) in enumerate(partitions)]
    outline = _joined(X._meta, y._meta, 0)
    return optional("dask.dataframe").from_delayed(joined, meta=outline, verify_meta=False)


def _joined(rows: pd.DataFrame, labels: Any, number: int) -> pd.DataFrame:
    """One partition with its labels."""
    if len(rows) != len(labels):
        raise InputError(
            f"partition {number} has {len(rows):,} rows in X and {len(labels):,} in y; {_ADVICE}"
        )
    column = pd.Series(labels)
    if column.dtype == "category":  # The classes are those that occur.
        column = pd.Series(column.to_numpy())
    return rows.assign(**{LABEL: column.array})


def gathered(X: Any, y: Any) -> tuple[pd.DataFrame, "pd.Series[Any]"]:
    """The rows and their labels, in memory."""
    frame = with_labels(X, y).compute()
    labels = frame.pop(LABEL)
    return frame, labels
