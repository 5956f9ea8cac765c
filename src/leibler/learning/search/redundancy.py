"""Columns that a search must leave alone or refuse: constants, copies and exact sums."""

from collections.abc import Iterator

import numpy as np

from leibler.core.arrays import Bools
from leibler.core.errors import InputError, listing
from leibler.core.memory import Budget
from leibler.data.dataset import Dataset
from leibler.data.statistics import Statistics

_CONVINCING_ROWS = 30
_EXACT = 1e-11
"""A share of variance left unexplained that counts as none."""


def constant_columns(statistics: Statistics) -> Bools:
    constant = statistics.units.sd == 0
    counts = statistics.counts([(column,) for column in statistics.discrete])
    constant[list(statistics.discrete)] = [np.count_nonzero(each) < 2 for each in counts]
    return np.asarray(constant)


def dependent_columns(statistics: Statistics) -> Iterator[tuple[int, list[int]]]:
    """Each continuous column that is a linear function of earlier ones, and those."""
    columns = np.flatnonzero(statistics.units.sd)
    if len(columns) < 2 or statistics.count < 3:
        return
    correlations = statistics.products[np.ix_(columns, columns)] / statistics.count
    if (
        len(columns) >= statistics.count - 1
    ):  # With so few rows every column is a sum of others; only copies count.
        for later, earlier in np.argwhere(np.tril(1 - correlations**2 < _EXACT, -1)):
            yield int(columns[later]), [int(columns[earlier])]
        return
    root, basis = np.zeros_like(correlations), list[int]()
    for i in range(len(columns)):
        left = correlations[i:, i] - root[i:, :i] @ root[i, :i]
        if left[0] > _EXACT:
            root[i:, i] = left / np.sqrt(left[0])
            basis.append(i)
        else:
            weights = np.linalg.solve(root[np.ix_(basis, basis)].T, root[i, basis])
            yield int(columns[i]), columns[basis][np.abs(weights) > 1e-7].tolist()


def require_independent(statistics: Statistics) -> None:
    for column, others in dependent_columns(statistics):
        raise InputError(
            f"the column {statistics.names[column]!r} is an exact linear function of "
            f"{listing(statistics.names[other] for other in others)}, so no score can compare graphs; drop one of them"
        )


def require_independent_where_complete(table: Dataset, budget: Budget) -> None:
    """Filling in missing cells hides an exact sum, which the complete rows still show."""
    numbers = table.select(name for name, levels in table.states.items() if levels is None)
    if len(numbers.columns) > 1:
        complete = numbers.complete_rows()
        if complete.n_rows >= len(numbers.columns) + _CONVINCING_ROWS:
            require_independent(complete.statistics(budget))
