"""What the pattern of cells that were set says about the columns."""

import operator
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from leibler.core.arrays import Bools, Floats
from leibler.data.dataset import Dataset
from leibler.data.partition import Partition


def with_assigned(dataset: Dataset) -> Dataset:
    """The dataset, in which a column that was set in every row is `assigned` and has no marks.

    No row shows how such a column arises by itself, so its node describes how it was assigned.
    """
    names = sorted(dataset.totals.intervened)
    if not names:
        return dataset
    counts = dataset.parts.reduce(operator.add, _set_together, names).diagonal()
    assigned = {name for name, count in zip(names, counts, strict=True) if count == dataset.n_rows}
    if not assigned:
        return dataset
    unmarked = dataset.with_interventions(dataset.parts.map(_other_marks, assigned))
    return replace(unmarked, assigned=dataset.assigned | assigned)


def set_apart(dataset: Dataset) -> Bools:
    """(columns, columns): whether some row has just one of the two set.

    An arc between such columns has one direction in all graphs that are equivalent under the
    interventions (Hauser and Bühlmann, 2012, theorem 10).
    """
    apart = np.zeros((len(dataset.states), len(dataset.states)), bool)
    marked = [i for i, name in enumerate(dataset.states) if name in dataset.totals.intervened]
    if not marked:
        return apart
    names = dataset.names
    together = dataset.parts.reduce(operator.add, _set_together, [names[i] for i in marked])
    only_first = together.diagonal()[:, None] > together
    apart[marked] = True
    apart[np.ix_(marked, marked)] = only_first
    return np.asarray(apart | apart.T)


def _set_together(partition: Partition, names: list[str]) -> Floats:
    """(names, names): the number of rows in which both were set."""
    never = np.zeros(partition.n_rows, bool)
    marks = np.array([partition.interventions.get(name, never) for name in names], float)
    return np.asarray(marks @ marks.T)


def _other_marks(partition: Partition, names: Collection[str]) -> dict[str, Bools]:
    return {name: cells for name, cells in partition.interventions.items() if name not in names}
