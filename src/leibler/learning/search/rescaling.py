"""Searching for a graph and for its columns' scales in turns, since each depends on the other."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leibler.core.memory import Budget
from leibler.core.progress import Clock
from leibler.data.dataset import Dataset
from leibler.graph import Dag
from leibler.learning.models.base import Fitting
from leibler.learning.scales import best_logs, settled
from leibler.learning.search.greedy import HillClimbing
from leibler.learning.search.options import SearchOptions
from leibler.learning.search.redundancy import dependent_columns

QUICK_SHARE = 0.2
"""Of a time limit, for a search that serves only to choose scales."""

FindGraph = Callable[[Dataset, SearchOptions, np.random.Generator, Budget, Clock], Dag]
"""One search, on fixed scales."""


class ScaledGraph(NamedTuple):
    """A graph, and the dataset on the scales that are best given it."""

    dag: Dag
    dataset: Dataset


def search_with_scales(find: FindGraph, options: SearchOptions, fitting: Fitting) -> ScaledGraph:
    """At most a quick search and two of the user's, and only one where no column looks skewed."""
    dataset = fitting.dataset

    def search(logs: frozenset[str], options: SearchOptions, clock: Clock) -> Dag:
        return find(settled(dataset, logs), options, fitting.rng, fitting.budget, clock)

    def choose(dag: Dag) -> frozenset[str]:
        return _without_exact_sums(best_logs(dag, fitting, options.models), fitting)

    if not dataset.loggable:
        return ScaledGraph(search(frozenset(), options, fitting.clock), dataset)
    logs = choose(Dag(dataset.names, []))
    if logs and not dataset.missing() and options != quick_options(options):
        quick = replace(quick_options(options), only_for_scales=True)
        logs = choose(search(logs, quick, fitting.clock.share(QUICK_SHARE)))
    dag = search(logs, options, fitting.clock)
    better = choose(dag)
    if better != logs and not (fitting.clock.expired or options.models.costly):
        again = search(better, options, fitting.clock)
        if not fitting.clock.expired:
            dag = again
            better = choose(dag)
    return ScaledGraph(dag, settled(dataset, better))


def quick_options(options: SearchOptions) -> SearchOptions:
    """For a graph that serves only to choose scales: hill climbing, with no costly model."""
    models = options.models
    if models.costly:
        cheap = {name: each for name, each in models.named.items() if name not in models.costly}
        models = replace(models, named=cheap, others="auto")
    is_climbing = isinstance(options.method, HillClimbing)
    return replace(options, method=options.method if is_climbing else HillClimbing(), models=models)


def _without_exact_sums(logs: frozenset[str], fitting: Fitting) -> frozenset[str]:
    """Keep one column of each exact product linear, such as a ratio of two others.

    On the log scale it would be an exact sum, whose likelihood is infinite.
    """
    if not logs:
        return logs
    dataset = fitting.dataset
    names = sorted(name for name, states in dataset.states.items() if states is None)
    rows = dataset.select(names).complete_rows()
    while logs and rows.n_rows:
        sums = dependent_columns(rows.with_logs(logs).statistics(fitting.budget))
        members = [[names[each] for each in (column, *terms)] for column, terms in sums]
        culprits = {max(logged) for each in members if (logged := logs.intersection(each))}
        if not culprits:
            break
        logs -= culprits
    return logs
