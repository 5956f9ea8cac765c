"""A network as a table with a row for each node, which is what `Network.summary` gives."""

import math
from typing import Any

import pandas as pd

from leibler.core.errors import TooLargeError, UndefinedError
from leibler.network import Labelled, Network, Node
from leibler.queries.marginals import marginals
from leibler.queries.sampled import estimate_marginals


def summarise(net: Network) -> pd.DataFrame:
    """See `Network.summary`."""
    frame = pd.DataFrame(map(_describe, net.members), pd.Index(net.nodes, name="node"))
    continuous = list(net.scales)
    if continuous:
        implied = _implied_moments(net, continuous)
        for moment in ("mean", "sd"):
            frame[moment] = pd.Series(
                {name: getattr(each, moment) for name, each in implied.items()}, dtype=float
            )
            frame[f"data_{moment}"] = [_of_data(node, moment) for node in net.members]
    if frame["rows"].isna().all():
        return frame.drop(columns=["typed", "rows", "data_mean", "data_sd"], errors="ignore")
    return frame


def _describe(node: Node) -> dict[str, Any]:
    kind = "continuous"
    if isinstance(node, Labelled):
        kind = "ordered" if node.ordered else "discrete"
    return {
        "kind": kind,
        "model": node.model_or_kind,
        "scale": ("log" if node.log_scale else "linear") if kind == "continuous" else "",
        "parents": ", ".join(node.parents),
        "parameters": node.n_parameters,
        "typed": node.estimation.typed if node.estimation else "",
        "rows": _of_data(node, "rows"),
    }


def _of_data(node: Node, field: str) -> float:
    """What the node remembers of its column, or NaN."""
    value = getattr(node.estimation, field, None)
    return math.nan if value is None else value


def _implied_moments(net: Network, names: list[str]) -> dict[str, Any]:
    """The marginal of each of these nodes; none, if they rest on undefined parameters."""
    try:
        try:
            return marginals(net, targets=names)
        except TooLargeError:
            return estimate_marginals(net, targets=names, seed=0)
    except UndefinedError:
        return {}
