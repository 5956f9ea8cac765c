"""A node's numbers as labelled frames. pandas is loaded only when one is asked for."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from leibler.core.arrays import Floats
from leibler.core.errors import InputError
from leibler.core.states import State
from leibler.network.nodes.base import Node
from leibler.network.nodes.parameters import discrete_among

if TYPE_CHECKING:
    import pandas as pd

Groups = Mapping[str, Sequence[State]]
"""The levels of an index, each by its name. The last varies fastest."""


def configurations_of(node: Node) -> Groups:
    """The states of each discrete parent."""
    return {parent.name: parent.states for parent in discrete_among(node.parent_nodes())}


def product_index(levels: Sequence[Sequence[Any]], names: Sequence[str]) -> "pd.Index[Any]":
    """An index of every combination, in which each level keeps its own order."""
    import pandas as pd

    if len(levels) == 1:
        index: pd.Index[Any] = pd.Index(list(levels[0]), name=names[0])
        return index
    if not levels:
        return pd.RangeIndex(1)
    codes = np.indices([len(level) for level in levels]).reshape(len(levels), -1)
    return pd.MultiIndex([list(level) for level in levels], list(codes), names=list(names))


def coefficient_frame(
    node: Node, groups: Groups, terms: Sequence[str], values: Floats
) -> "pd.DataFrame":
    """A row for each term in each group, from `values` of (groups..., terms)."""
    import pandas as pd

    index = product_index([*groups.values(), _distinct(terms)], [*groups, "term"])
    frame = pd.DataFrame({"coefficient": values.ravel()}, index)
    add_estimation(frame, "stderr", node, "stderr")
    return frame


def add_estimation(
    frame: "pd.DataFrame", column: str, node: Node, field: str, repeats: int = 1
) -> None:
    """Give the frame a column from the node's `Estimation`, if that has the field."""
    values = getattr(node.estimation, field, None)
    if values is None:
        return
    if np.size(values) * repeats != len(frame):
        raise InputError(f"the saved {field} of node {node.name!r} do not fit its parameters")
    frame[column] = np.repeat(values, repeats)


def _distinct(terms: Sequence[str]) -> list[str]:
    """A parent may be called "intercept"."""
    names: dict[str, None] = {}
    for term in terms:
        while term in names:
            term += "_"
        names[term] = None
    return list(names)
