"""Fitting the parameters of a given graph."""

import math
import warnings
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from leibler.core.arguments import Names, Seed, generator
from leibler.core.arrays import Floats
from leibler.core.errors import InputError, LeiblerWarning, listing, shorten
from leibler.core.memory import Budget
from leibler.core.parts import is_dask
from leibler.core.progress import Clock
from leibler.data import Data, load
from leibler.data.columns.typed import States, as_dataset, column_names, declared_states
from leibler.data.dataset import Dataset
from leibler.graph import Dag
from leibler.graph.distance import HasDag, as_dag
from leibler.learning.incomplete.em import fit_incomplete
from leibler.learning.models.parameters import blank_families, estimate, summarise
from leibler.network import Network


def fit(
    dag: Dag | HasDag | str,
    data: Data,
    prior: float = 1.0,
    *,
    gp_nodes: Names = (),
    weights: str | ArrayLike | None = None,
    states: States = None,
    discrete: Names = (),
    continuous: Names = (),
    seed: Seed = 0,
    time_limit: float | None = None,
    progress: bool | None = None,
    memory_limit: float | None = None,
) -> Network:
    """Fit a network on this graph. Missing cells are used through EM.

    Args:
        dag: A graph or a model string. A network gives its graph and, by default, its states.
        data: A frame, a Dask DataFrame or a path. Columns that are not nodes are ignored.
        prior: The sample size of a BDeu prior. Above 0, a Gaussian configuration with too few rows borrows
            from the others. 0 is maximum likelihood, which leaves such configurations undefined.
        gp_nodes: Discrete nodes to fit as GP classifiers, which may have continuous parents.
        weights: How many rows each row stands for: a column's name, or an array.
        states: A network, or a dict from nodes to their states. A node with states but no column is hidden.
        discrete: Columns to take as discrete, whatever they hold.
        continuous: Columns to take as continuous.
        seed: For the starting points of EM, and for its draws where exact steps are too large.
        time_limit: Seconds after which EM stops where it is, with a warning. It starts from the
            complete rows of each family.
        progress: Whether long runs show a bar; by default on a terminal or in a notebook.
        memory_limit: Bytes; by default half of what is available.
    """
    graph, budget, clock = as_dag(dag), Budget(memory_limit), Clock(progress, time_limit)
    check_prior(prior)
    states = dag if states is None and isinstance(dag, Network) else states
    if weights is not None and (gp_nodes or is_dask(data)):
        raise InputError(
            "weights cannot be used with gp_nodes or with a Dask DataFrame; repeat the rows instead"
        )
    if isinstance(weights, str):
        data = load(data, declared_states(states))
        weights = data.numbers(data.match([weights])[weights])
    outcomes = [name for name in graph.names(graph.indices(gp_nodes)) if graph.parents(name)]
    table = as_dataset(
        data,
        graph.nodes,
        discrete=column_names(discrete, outcomes),
        continuous=continuous,
        states=states,
    )
    check_outcomes(table, outcomes)
    if weights is not None and table.in_memory:
        table = table.with_weights(_checked_weights(weights, table.n_rows))
    # The other nodes are fitted as if the GP nodes had no parents.
    plain = (
        Dag(graph.nodes, [arc for arc in graph.arcs if arc[1] not in outcomes])
        if outcomes
        else graph
    )
    families, missing, rng = (
        blank_families(plain, table.sizes, budget),
        table.missing(),
        generator(seed),
    )
    _check_coverage(table, missing, isinstance(states, Network))
    if missing:
        fitted = fit_incomplete(plain, families, table, prior, rng, budget, clock)
    else:
        families = [
            families[node] for node in plain.order
        ]  # Relatives can share a pass over the rows.
        summaries = summarise(families, table.statistics(budget))
        fitted = estimate(families, summaries, prior)
    net = Network.from_conditionals(fitted, table.states, plain)
    if not outcomes:
        return net
    from leibler.learning.models.gp import fit_gp_node

    nodes = {
        name: fit_gp_node(table.select([*graph.parents(name), name]), prior, rng, budget, clock)
        for name in outcomes
    }
    return Network([nodes.get(name, node) for name, node in net.items()], undecided=graph.undecided)


def check_outcomes(table: Dataset, outcomes: list[str]) -> None:
    for name in outcomes:
        if (states := table.states[name]) is None:
            raise InputError(
                f"a GP node is a discrete outcome, but {name!r} is continuous; leave it out of gp_nodes"
            )
        if len(states) > 20 and (
            table.n_rows < 5 * len(states) or any(isinstance(each, float) for each in states)
        ):
            raise InputError(
                f"a GP node is a discrete outcome, but {name!r} has {len(states):,} values in {table.n_rows:,} rows; "
                "discretize it, or leave it out of gp_nodes"
            )


def check_prior(prior: float) -> None:
    if not (isinstance(prior, Real) and 0 <= prior < math.inf):
        raise InputError(f"prior must be a sample size of 0 or more, not {shorten(repr(prior))}")


def _checked_weights(weights: ArrayLike, count: int) -> Floats:
    try:
        values = np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(
            f"weights must be numbers or a column's name, not {shorten(repr(weights))}"
        ) from None
    if values.shape != (count,) or not (values.min() >= 0 and 0 < values.sum() < math.inf):
        raise InputError(
            f"weights must be {count} finite numbers of 0 or more, one for each row, and not all 0"
        )
    return values


def _check_coverage(table: Dataset, missing: dict[str, int], from_network: bool) -> None:
    seen = {name: table.n_rows - missing.get(name, 0) for name in table.states}
    if table.totals.weight < 2:
        seen = dict.fromkeys(seen, 1)
    if scarce := [name for name, count in seen.items() if count < 2 and table.states[name] is None]:
        raise InputError(
            f"the continuous column {listing(scarce)} needs two values or more (weights count as rows)"
        )
    if from_network and (hidden := [name for name, count in seen.items() if not count]):
        warnings.warn(
            f"the table has no values for {listing(hidden)}, so EM fits them as hidden",
            LeiblerWarning,
            3,
        )
