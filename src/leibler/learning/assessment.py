"""Scoring a graph on a user's table."""

from leibler.core.arguments import Names
from leibler.core.errors import InputError, listing
from leibler.core.memory import Budget
from leibler.data import Data
from leibler.data.columns.typed import States, as_dataset
from leibler.graph import Dag
from leibler.graph.distance import HasDag, as_dag
from leibler.learning.fitting import check_prior
from leibler.learning.models.parameters import blank_families
from leibler.learning.scores.scorer import Scorer
from leibler.network import Network


def score(
    dag: Dag | HasDag | str,
    data: Data,
    score: str = "bic",
    *,
    prior: float = 1.0,
    states: States = None,
    discrete: Names = (),
    continuous: Names = (),
    memory_limit: float | None = None,
) -> float:
    """A graph's score on complete data, in nats. Higher is better.

    Args:
        dag: A graph, a model string or a network.
        data: A frame or a path. `states`, `discrete` and `continuous` type it, as in `fit`.
        score: `"loglik"`, `"aic"`, `"bic"`, or `"ebic"`, which is BIC less log(columns) for each
            arc (bnlearn's charges twice that); for discrete data also `"bdeu"`, `"bds"`, `"k2"`
            and `"qnml"`; for continuous data also `"bge"`. As in bnlearn, BGe's prior here expects
            a spread of about 1 in the columns' own units. A search standardises them first, so do
            the same to compare graphs as it does.
        prior: The prior sample size of BDeu and BDs, and of BGe's mean.
    """
    graph, budget = as_dag(dag), Budget(memory_limit)
    check_prior(prior)
    states = dag if states is None and isinstance(dag, Network) else states
    table = as_dataset(data, graph.nodes, states=states, discrete=discrete, continuous=continuous)
    if missing := table.missing():
        raise InputError(
            f"a score needs complete rows, and {listing(missing)} has missing cells; use impute first, "
            "or compare fitted networks by log_likelihood"
        )
    families = blank_families(graph, table.sizes, budget)
    scorer = Scorer(table.statistics(budget), score, prior, raw_prior=True)
    return scorer.graph([families[node] for node in graph.order])
