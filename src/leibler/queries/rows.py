"""Exact answers for every row of a table."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leibler.core.arrays import Ints, is_missing
from leibler.core.errors import InputError
from leibler.core.memory import Budget
from leibler.data import Data, Source, typed_column
from leibler.inference.lognormal import log_jacobian
from leibler.inference.planner.imputation import nodes_to_impute
from leibler.inference.planner.plan import Route
from leibler.inference.planner.rows import answer_rows
from leibler.inference.planner.task import RowsTask
from leibler.network import Labelled, Network
from leibler.network.evidence import Evidence
from leibler.queries.distinct import FEWER_ROWS, DistinctRows, beside_copies
from leibler.queries.tables import by_partition, coded_columns, encode_rows


@by_partition
def predict_proba(
    net: Network,
    data: Data,
    target: str,
    *,
    unknown: str = "error",
    memory_limit: float | None = None,
) -> pd.DataFrame:
    """The posterior of a discrete node in each row.

    Args:
        net: The network.
        data: A frame, a path, or a Dask DataFrame, which gives a lazy result.
            Missing cells and absent columns are summed out. A row of probability zero
            raises `ImpossibleEvidenceError`.
        target: The node. Its own column, if there is one, is not used.
        unknown: What a label that is not among its node's states does. `"error"` refuses the table,
            and `"missing"` takes that cell as missing.
        memory_limit: Bytes; by default half of what is available.

    Returns:
        A frame with the table's index, and a column for each state.

    Example:
        >>> import leibler as lb, pandas as pd
        >>> rain = lb.Discrete("rain", ["no", "yes"], [0.8, 0.2])
        >>> net = lb.Network([rain, lb.Gaussian("flow", ["rain"], intercept=[1, 5])])
        >>> rows = pd.DataFrame({"flow": [3.0, 5.0]})
        >>> lb.predict_proba(net, rows, "rain")["yes"].round(3).tolist()
        [0.2, 0.999]
    """
    source, evidence = encode_rows(net, data, unknown, skip=target)
    node = net[target]
    if not isinstance(node, Labelled):
        raise InputError(
            f"node {target!r} is continuous, so it has no probabilities; predict gives its mean"
        )
    result_bytes = 2 * 8 * len(node.states) * evidence.count
    budget = beside_copies(Budget(memory_limit), evidence, result_bytes)
    rows = DistinctRows(source, evidence)
    (values,) = rows.posteriors(net, [net.dag.index(target)], budget, decide=False)
    return pd.DataFrame(values[rows.example_of], source.frame.index, list(node.states), copy=False)


@by_partition
def predict(
    net: Network,
    data: Data,
    target: str,
    *,
    unknown: str = "error",
    memory_limit: float | None = None,
) -> "pd.Series[Any]":
    """The most probable state of a node in each row, or its posterior mean.

    Args:
        net: The network.
        data: As in `predict_proba`.
        target: The node. Its own column, if there is one, is not used.
        unknown: As in `predict_proba`.
        memory_limit: Bytes; by default half of what is available.

    Returns:
        A Series with the table's index.

    Example:
        >>> import leibler as lb, pandas as pd
        >>> rain = lb.Discrete("rain", ["no", "yes"], [0.8, 0.2])
        >>> net = lb.Network([rain, lb.Gaussian("flow", ["rain"], intercept=[1, 5])])
        >>> lb.predict(net, pd.DataFrame({"flow": [3.0, 5.0]}), "rain").tolist()
        ['no', 'yes']
    """
    source, evidence = encode_rows(net, data, unknown, skip=target)
    budget = beside_copies(Budget(memory_limit), evidence, 8 * evidence.count)
    rows = DistinctRows(source, evidence)
    (values,) = rows.posteriors(net, [net.dag.index(target)], budget, decide=True)
    name = net[target].name
    column = typed_column(values[rows.example_of], net.states[name])
    return pd.Series(column, source.frame.index, name=name)


@by_partition
def impute(
    net: Network, data: Data, *, unknown: str = "error", memory_limit: float | None = None
) -> pd.DataFrame:
    """The table with each missing cell of a node filled in, so that every row is a possible one.

    A row's discrete gaps take their jointly most probable states, and its continuous gaps their
    means given those.

    Args:
        net: The network.
        data: As in `predict_proba`.
        unknown: As in `predict_proba`.
        memory_limit: Bytes; by default half of what is available.

    Returns:
        A copy of the table, in which labels have become categoricals. A column of numbers or
        booleans stays one, if its node's states are whole numbers.

    Example:
        >>> import leibler as lb, pandas as pd
        >>> rain = lb.Discrete("rain", ["no", "yes"], [0.8, 0.2])
        >>> net = lb.Network([rain, lb.Gaussian("flow", ["rain"], intercept=[1, 5])])
        >>> rows = pd.DataFrame({"rain": [None, "no"], "flow": [4.5, None]})
        >>> lb.impute(net, rows).to_numpy().tolist()
        [['yes', 4.5], ['no', 1.0]]
    """
    return impute_by(None, net, data, unknown, Budget(memory_limit))


def impute_by(
    route: Route | None, net: Network, data: Data, unknown: str, budget: Budget
) -> pd.DataFrame:
    """What `impute` gives, by a route that is forced, or else by the cheapest."""
    source, evidence = encode_rows(net, data, unknown)
    budget = beside_copies(budget, evidence, 2 * evidence.nbytes)
    columns = coded_columns(net, source, unknown)
    incomplete = evidence.free(tuple(columns))

    discrete = nodes_to_impute(net.structure, evidence, incomplete)
    states: dict[int, Ints] = {}
    if discrete.maximised:
        states = DistinctRows(source, evidence).best_states(net, discrete, budget, route)
    columns |= {node: states[node] for node in incomplete if node in states}

    continuous = [node for node in incomplete if not net.sizes[node]]
    if continuous or not states:  # With nothing to fill, this still refuses an impossible row.
        evidence = Evidence.of(evidence.count, evidence.columns | states)
        budget = beside_copies(budget, evidence, 8 * len(continuous) * evidence.count)
        rows = DistinctRows(source, evidence)
        means = rows.posteriors(net, continuous, budget, decide=True, route=route)
        for node, mean in zip(continuous, means, strict=True):
            columns[node] = np.where(
                is_missing(columns[node]), mean[rows.example_of], columns[node]
            )
    return _with_columns(net, source, columns)


def _with_columns(net: Network, source: Source, columns: dict[int, NDArray[Any]]) -> pd.DataFrame:
    """A copy of the user's table, with these codes and numbers in the nodes' columns."""
    frame = source.frame.copy()
    headings = source.match(net.nodes)
    for node, values in columns.items():
        name = net.nodes[node]
        heading = headings[name]
        states = net.states[name]
        whole_numbers = states and all(isinstance(state, int) for state in states)
        if whole_numbers and frame[heading].dtype.kind in "biuf":
            frame[heading] = np.array(states).take(values)
        else:
            frame[heading] = typed_column(values, states)
    return frame


@by_partition
def log_likelihood(
    net: Network, data: Data, *, unknown: str = "error", memory_limit: float | None = None
) -> "pd.Series[float]":
    """The log probability, or log density, of what each row observes.

    Args:
        net: The network.
        data: As in `predict_proba`, but an impossible row gets `-inf`.
        unknown: As in `predict_proba`.
        memory_limit: Bytes; by default half of what is available.

    Returns:
        A Series with the table's index, in nats.

    Example:
        >>> import leibler as lb, pandas as pd
        >>> net = lb.Network([lb.Discrete("rain", ["no", "yes"], [0.8, 0.2])])
        >>> lb.log_likelihood(net, pd.DataFrame({"rain": ["no", "yes"]})).round(3).tolist()
        [-0.223, -1.609]
    """
    source, evidence = encode_rows(net, data, unknown)
    budget = Budget(memory_limit).less(16 * evidence.count, "the result", FEWER_ROWS)
    example_of: Ints | slice = slice(None)
    if len(evidence.known) < len(net):  # Complete rows are quicker to answer than to compare.
        budget = beside_copies(budget, evidence, 0)
        rows = DistinctRows(source, evidence)
        evidence = rows.evidence
        example_of = rows.example_of
    values = np.empty(evidence.count)
    for chunk in answer_rows(net, evidence, RowsTask(), budget):
        values[chunk.rows] = chunk.log_evidence
    if net.logged:
        values += log_jacobian(net, evidence)
    return pd.Series(values[example_of], source.frame.index, name="log_likelihood")
