"""A family's columns, for the models and scores that need rows and not just their statistics."""

from typing import NamedTuple

import pandas as pd

from leibler.core.errors import InputError
from leibler.data.dataset import Dataset
from leibler.data.weights import repeated_rows
from leibler.graph.family import Family


class FamilyFrame(NamedTuple):
    """A family's columns with their labels, as a user's own model or score gets them."""

    child: pd.Series
    parents: pd.DataFrame


def family_columns(dataset: Dataset, family: Family) -> Dataset:
    """The columns of the parents and then of the node, in the rows where it was not set."""
    names = dataset.names
    columns = dataset.select([names[column] for column in (*family.parents, family.node)])
    return columns.not_intervened_on(names[family.node])


def plain_rows(dataset: Dataset, user: str) -> Dataset:
    """The rows in memory, with no weights. `user` is what needs them so."""
    if not dataset.in_memory:
        raise InputError(f"{user} needs a table in memory, not a Dask DataFrame; use a sample")
    return repeated_rows(dataset, user)


def family_frame(dataset: Dataset, family: Family, user: str) -> FamilyFrame:
    """A copy of the rows in which the family has no missing cell."""
    columns = plain_rows(family_columns(dataset, family), user)
    frame = columns.complete_rows().to_frame().copy()
    child = frame.pop(columns.names[-1])
    return FamilyFrame(child, frame)
