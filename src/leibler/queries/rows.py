"""Exact answers for every row of a table."""

from collections.abc import Callable
from functools import partial, wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leibler.core.arguments import choice
from leibler.core.arrays import Floats, Ints, distinct_rows, is_missing
from leibler.core.errors import ImpossibleEvidenceError, InputError
from leibler.core.memory import Budget
from leibler.core.parts import is_dask
from leibler.data import Data, Source, load, typed_column
from leibler.inference.planner.filling import fill_states, nodes_to_fill
from leibler.inference.planner.questions import Question
from leibler.inference.planner.rows import answer_rows
from leibler.network import Labelled, Network
from leibler.network.evidence import Evidence
from leibler.network.network import require_network

_P = ParamSpec("_P")
_Result = TypeVar("_Result")
_FEWER_ROWS = "pass fewer rows at a time"


def _by_partition(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """Let a function of a network and a table take a Dask DataFrame, and give a lazy result."""

    @wraps(function)
    def dispatch(*arguments: _P.args, **options: _P.kwargs) -> Any:
        named = signature(function).bind(*arguments, **options).arguments
        if not is_dask(data := named.pop("data")):
            return function(*arguments, **options)
        call = partial(_on_partition, dispatch, named)
        return data.map_partitions(call, meta=call(data._meta))

    return dispatch


def _on_partition(
    function: Callable[..., Any], options: dict[str, Any], frame: pd.DataFrame
) -> Any:
    return function(data=frame, **options)


@_by_partition
def predict_proba(
    net: Network,
    data: Data,
    target: str,
    *,
    unknown: str = "error",
    memory_limit: float | None = None,
) -> pd.DataFrame:
    """The posterior of a discrete node in each row, with a column for each state.

    Args:
        net: The network.
        data: A frame, a path, or a Dask DataFrame, which gives a lazy result.
            Missing cells and absent columns are summed out. A row of probability zero
            raises `ImpossibleEvidenceError`.
        target: The node. Its own column, if there is one, is not used.
        unknown: What a label that is not among its node's states does. `"error"` refuses the table,
            and `"missing"` takes that cell as missing.
        memory_limit: Bytes; by default half of what is available.
    """
    source, evidence = encode_rows(net, data, unknown, skip=target)
    if not isinstance(node := net[target], Labelled):
        raise InputError(
            f"node {target!r} is continuous, so it has no probabilities; predict gives its mean"
        )
    (values,), copies = _posteriors(
        net, source, evidence, [net.dag.index(target)], Budget(memory_limit), False
    )
    return pd.DataFrame(values[copies], source.frame.index, list(node.states), copy=False)


@_by_partition
def predict(
    net: Network,
    data: Data,
    target: str,
    *,
    unknown: str = "error",
    memory_limit: float | None = None,
) -> "pd.Series[Any]":
    """The most probable state of a node in each row, or its posterior mean. See `predict_proba`."""
    source, evidence = encode_rows(net, data, unknown, skip=target)
    (values,), copies = _posteriors(
        net, source, evidence, [net.dag.index(target)], Budget(memory_limit), True
    )
    name = net[target].name
    return pd.Series(typed_column(values[copies], net.states[name]), source.frame.index, name=name)


@_by_partition
def impute(
    net: Network, data: Data, *, unknown: str = "error", memory_limit: float | None = None
) -> pd.DataFrame:
    """The table with each missing cell of a node filled in, so that every row is a possible one.

    A row's discrete gaps take their jointly most probable states, and its continuous gaps their
    means given those. Labels become categoricals. A column of numbers or booleans stays one, if its
    node's states are whole numbers. The arguments are those of `predict_proba`.
    """
    source, evidence = encode_rows(net, data, unknown)
    budget = _beside_copies(Budget(memory_limit), evidence, 2 * evidence.nbytes)
    columns = _coded(net, source, unknown)
    gappy = [node for node in columns if node not in evidence.known]
    filled = _best_states(net, source, evidence, gappy, budget)
    columns |= {node: filled[node] for node in gappy if node in filled}
    continuous = [node for node in gappy if not net.sizes[node]]
    if continuous or not filled:  # With nothing to fill, this still refuses an impossible row.
        evidence = Evidence.of(evidence.count, evidence.columns | filled)
        means, copies = _posteriors(net, source, evidence, continuous, budget, True)
        for node, values in zip(continuous, means, strict=True):
            columns[node] = np.where(is_missing(columns[node]), values[copies], columns[node])
    frame, places = source.frame.copy(), source.match(net.nodes)
    for node, values in columns.items():
        column, states = places[net.nodes[node]], net.states[net.nodes[node]]
        numeric = (
            states
            and frame[column].dtype.kind in "biuf"
            and all(isinstance(state, int) for state in states)
        )
        frame[column] = np.array(states).take(values) if numeric else typed_column(values, states)
    return frame


@_by_partition
def log_likelihood(
    net: Network, data: Data, *, unknown: str = "error", memory_limit: float | None = None
) -> "pd.Series[float]":
    """The log probability, or log density, of what each row observes. An impossible row gets `-inf`."""
    source, evidence = encode_rows(net, data, unknown)
    budget = Budget(memory_limit).less(16 * evidence.count, "the result", _FEWER_ROWS)
    distinct = evidence
    copies: Ints | slice = slice(None)
    if len(evidence.known) < len(net):
        budget = _beside_copies(budget, evidence, 0)
        distinct, copies = _distinct(evidence)
    values = np.empty(distinct.count)
    for rows, log_evidence, _ in answer_rows(net, distinct, [], budget):
        values[rows] = log_evidence
    return pd.Series(values[copies], source.frame.index, name="log_likelihood")


def encode_rows(
    net: Network, data: Data, unknown: str = "error", skip: str | None = None
) -> tuple[Source, Evidence]:
    """A table, and what it says of the network's nodes, leaving out the node `skip`."""
    require_network(net)
    if skip is not None:
        skip = net[skip].name
    source = load(data, net.states, only=net.nodes, every_row=True)
    return source, Evidence.of(len(source.frame), _coded(net, source, unknown, skip))


def _coded(
    net: Network, source: Source, unknown: str, skip: str | None = None
) -> dict[int, NDArray[Any]]:
    strict = choice(unknown, "unknown", ("error", "missing")) == "error"
    return {
        net.dag.index(name): column
        for name, column in source.encode(net.states, skip, strict).items()
    }


def _beside_copies(budget: Budget, evidence: Evidence, results: int) -> Budget:
    """What is left beside a copy of the rows, the indices that find equal ones, and the results."""
    held = evidence.nbytes + 48 * evidence.count + results
    return budget.less(held, f"answering for {evidence.count:,} rows", _FEWER_ROWS)


def _distinct(evidence: Evidence) -> tuple[Evidence, Ints]:
    examples, copies = distinct_rows(list(evidence.columns.values()), evidence.count)
    return evidence.select(examples), copies


def _best_states(
    net: Network, source: Source, evidence: Evidence, gappy: list[int], budget: Budget
) -> dict[int, Ints]:
    """Complete columns of codes, with each row's gaps in their jointly most probable states."""
    chosen, summed = nodes_to_fill(net, evidence, gappy)
    if not chosen:
        return {}
    distinct, copies = _distinct(evidence)
    logs, columns = fill_states(net, distinct, chosen, summed, budget)
    _require_possible(source, logs, np.arange(distinct.count), copies)
    return {node: codes[copies] for node, codes in columns.items()}


def _require_possible(source: Source, logs: Floats, rows: Ints, copies: Ints) -> None:
    """Refuse if one of these distinct rows has probability zero, and name its first copy."""
    if (logs == -np.inf).any():
        first = int(np.argmax(np.isin(copies, rows[logs == -np.inf])))
        raise ImpossibleEvidenceError(
            f"{source.row(first)} has probability zero in this network, so it has no posterior; "
            "log_likelihood gives -inf for every such row"
        )


def _posteriors(
    net: Network, source: Source, evidence: Evidence, nodes: list[int], budget: Budget, decide: bool
) -> tuple[list[NDArray[Any]], Ints]:
    """For each node, its probabilities, state or mean in each distinct row that lacks it; and each row's copy."""
    width = sum(1 if decide else 2 * net.sizes[node] for node in nodes)
    budget = _beside_copies(budget, evidence, 8 * width * evidence.count)
    distinct, copies = _distinct(evidence)
    questions = [Question.about(net.structure, node) for node in nodes]
    sizes, count = net.shape(nodes), distinct.count
    results = [
        np.zeros(count, np.int32 if size else float) if decide else np.zeros((count, size))
        for size in sizes
    ]
    for rows, log_evidence, answers in answer_rows(net, distinct, questions, budget, whole=False):
        _require_possible(source, log_evidence, rows, copies)
        for result, size, (row, weight, cell, mean, _) in zip(results, sizes, answers, strict=True):
            if size:
                lacking = np.bincount(row, minlength=len(rows)) > 0
                place = (lacking.cumsum() - 1)[row] * size + cell
                chances = np.bincount(place, weight, np.count_nonzero(lacking) * size).reshape(
                    -1, size
                )
                result[rows[lacking]] = chances.argmax(1) if decide else chances
            else:
                result[rows] = np.bincount(row, weight * mean[:, 0], len(rows))
    return results, copies
