"""A family's columns, for the models and scores that need rows and not just their statistics."""

from typing import NamedTuple

import pandas as pd

from leibler.core.errors import InputError
from leibler.data.dataset import Dataset, Table
from leibler.graph.family import Family


class FamilyFrame(NamedTuple):
    """A family's columns with their labels, as a user's own model or score gets them."""

    child: pd.Series
    parents: pd.DataFrame


def family_columns(dataset: Dataset, family: Family) -> Dataset:
    """The columns of the parents, and then that of the node."""
    names = dataset.names
    return dataset.select([names[column] for column in (*family.parents, family.node)])


def plain_rows(dataset: Dataset, user: str) -> Table:
    """The dataset, if it is in memory and has no weights. `user` is what needs it so."""
    if not isinstance(dataset, Table):
        raise InputError(f"{user} needs a table in memory, not a Dask DataFrame; use a sample")
    if dataset.weights is not None:
        raise InputError(f"weights cannot be used with {user}; repeat the rows instead")
    return dataset


def family_frame(dataset: Dataset, family: Family, user: str) -> FamilyFrame:
    """A copy of the rows in which the family has no missing cell."""
    table = plain_rows(family_columns(dataset, family), user)
    frame = table.complete_rows().to_frame()
    child = frame.pop(table.names[-1])
    return FamilyFrame(child, frame)
