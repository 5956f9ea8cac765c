"""Learning a graph, or a whole network, from a table."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any

from leibler.core.arguments import Names, Seed, choice, generator, require_options
from leibler.core.arrays import Scope
from leibler.core.errors import InputError, listing, shorten
from leibler.core.memory import Budget
from leibler.core.progress import Clock
from leibler.data import Data
from leibler.data.columns.typed import States, as_dataset, column_names
from leibler.data.dataset import Dataset
from leibler.graph.dag import Arc, Dag
from leibler.graph.orient import Orientation
from leibler.learning.fitting import check_prior, fit
from leibler.learning.incomplete.em import filled_at_random, seeds
from leibler.learning.incomplete.gibbs import redrawn, require_room_to_draw
from leibler.learning.models.registry import NodeModels
from leibler.learning.room import remainder
from leibler.learning.search.constraints import Constraints, constraints_for
from leibler.learning.search.redundancy import require_independent_where_complete
from leibler.learning.search.run import FIRST_STAGE, Search
from leibler.network import Network

METHODS = ("order", "hc", "tabu", "pc", "mmhc", "chow-liu")
_FIT_OPTIONS = ("gp_nodes", "prior", "seed", "progress", "memory_limit")
_MOST_BIC_COLUMNS = 250
"""BIC's chance arcs grow with the square of the columns. Beyond this they rival the real ones."""
_EM_ROUNDS = 5
_SEARCH_SHARE = 0.65
"""Of the time limit of `learn`, when the fit needs time too."""
_SETTLING = 0.6
"""Of a search's time limit, for the rounds of structural EM before the last."""


def learn_structure(
    data: Data,
    method: str | None = "order",
    score: str | None = None,
    *,
    gp_nodes: Names = (),
    required: Iterable[Arc] = (),
    forbidden: Iterable[Arc] = (),
    tiers: Iterable[str | Iterable[str]] = (),
    max_parents: int | None = None,
    prior: float = 1.0,
    test: str | None = None,
    alpha: float = 0.05,
    states: States = None,
    discrete: Names = (),
    continuous: Names = (),
    drop: Names = (),
    seed: Seed = 0,
    time_limit: float | None = None,
    progress: bool | None = None,
    memory_limit: float | None = None,
    _ranks: dict[str, int] | None = None,  # SHIM: make the order an argument of the search.
) -> Dag:
    """Learn a graph over a table's columns. The result does not depend on their order.

    Args:
        data: A frame, a Dask DataFrame or a path.
            `states`, `discrete`, `continuous` and `drop` type it, as in `read_table`.
            Missing cells are used through structural EM.
        method: `"order"` searches over node orders. The others are `"hc"` (hill climbing), `"tabu"`, `"pc"`,
            `"mmhc"` and `"chow-liu"`.
        score: See `score`. The default is BIC; above 250 columns EBIC; and for Chow-Liu the log likelihood.
        gp_nodes: Discrete outcomes that may take continuous parents, chosen by the EP evidence.
        required: `(parent, child)` pairs that the graph must have.
        forbidden: Pairs that it must not have.
        tiers: Lists of columns, earliest first. No arc points to an earlier tier.
        max_parents: The most parents of any node. PC has no such limit.
        prior: The prior sample size of the Bayesian scores.
        test: For PC and MMHC; see `independence_test`.
        alpha: The p-value above which those take two columns as independent.
        seed: A seed or a NumPy generator.
        time_limit: Seconds after which the best graph so far is returned.
        progress: Whether long runs show a bar; by default on a terminal or in a notebook.
        memory_limit: Bytes; by default half of what is available.
    """
    clock, budget, rng = Clock(progress, time_limit), Budget(memory_limit), generator(seed)
    method = choice("order" if method is None else method, "method", METHODS)
    check_prior(prior)
    if not (isinstance(alpha, Real) and 0 < alpha < 1):
        raise InputError(f"alpha must lie between 0 and 1, not {shorten(repr(alpha))}")
    if method == "pc" and (max_parents is not None or score is not None):
        raise InputError(
            "PC uses no score and cannot limit the parents; use 'mmhc' for a test with those"
        )
    if test is not None and method not in ("pc", "mmhc"):
        raise InputError(f"the method {method!r} uses no test; choose 'pc' or 'mmhc'")
    outcomes = column_names(gp_nodes)
    table = as_dataset(
        data,
        states=states,
        discrete=column_names(discrete, outcomes),
        continuous=continuous,
        drop=drop,
    )
    names, table = (
        table.names,
        table.select(sorted(table.names, key=_ranks.__getitem__ if _ranks else None)),
    )
    budget = remainder(budget, 48 * len(names) ** 2, f"a search over {len(names):,} columns")
    constraints = constraints_for(
        table.names, table.sizes, required, forbidden, tiers, max_parents, outcomes
    )
    models = NodeModels.of(None, outcomes)
    models.check(table)
    if outcomes and (method not in ("order", "hc", "tabu") or not table.in_memory):
        raise InputError("gp_nodes needs the method 'order', 'hc' or 'tabu', and a table in memory")

    if score is None:
        score = (
            "loglik"
            if method == "chow-liu"
            else "ebic"
            if len(names) > _MOST_BIC_COLUMNS
            else "bic"
        )
    search = Search(method, score, test, alpha, prior, constraints, models, rng)
    parents = (
        _structural_em(search, table, budget, clock)
        if table.missing()
        else search.run(table, budget, clock)
    )
    return labelled(parents, table.names, names, constraints)


def _structural_em(search: Search, table: Dataset, budget: Budget, clock: Clock) -> list[Scope]:
    """Search, redraw the missing cells under the graph found, and repeat (after Friedman, 1997)."""
    if empty := [name for name, count in table.missing().items() if count == table.n_rows]:
        raise InputError(f"the column {listing(empty)} has no values; drop it")
    require_room_to_draw(table, budget)
    searching = budget
    if table.in_memory:
        require_independent_where_complete(table, budget)
        searching = remainder(budget, table.nbytes, f"filling the gaps in {table.n_rows:,} rows")
    completed = table.completed(table.parts.map(filled_at_random, seeds(table, search.rng)))
    # Until the missing cells have settled, the search is quick and outcomes are ordinary nodes.
    quick = replace(
        search,
        method="hc",
        models=NodeModels(),
        constraints=search.constraints.among_kinds(table.sizes),
    )
    if search.score == "loglik":  # With no penalty, climbing would join every pair.
        quick = replace(quick, score="bic")
    settling = clock.share(_SETTLING)
    parents = quick.run(completed, searching, clock.share(FIRST_STAGE))
    for turn in settling.over(range(1, _EM_ROUNDS + 1), "Structural EM", _EM_ROUNDS):
        dag = labelled(parents, table.names, table.names, search.constraints)
        net = fit(dag, completed, memory_limit=searching.limit)
        draws = completed.parts.map(
            redrawn, table.parts, net, seeds(table, search.rng), settling.silent()
        )
        completed = table.completed(draws)
        if turn < _EM_ROUNDS and not settling.expired:
            method = search.method if turn == _EM_ROUNDS - 1 and search.method != "pc" else "hc"
            parents = replace(quick, method=method).run(completed, searching, settling, parents)
    return search.run(completed, searching, clock, parents)


def learn(
    data: Data, method: str | None = "order", score: str | None = None, **options: Any
) -> Network:
    """Learn a graph and fit its parameters.

    The options are those of `learn_structure`. `prior` serves both steps, and they share
    `time_limit`: where cells are missing, the last part of it is kept for EM.
    """
    require_options(options, learn_structure)
    clock = Clock(time_limit=options.pop("time_limit", None))
    table = as_dataset(data, **typing_options(options))
    shared = {name: options[name] for name in _FIT_OPTIONS if name in options}
    searching = clock.share(_SEARCH_SHARE) if table.missing() or options.get("gp_nodes") else clock
    dag = learn_structure(table, method, score, time_limit=searching.left, **options)
    return fit(dag, table, time_limit=clock.left, **shared)


def typing_options(options: dict[str, Any]) -> dict[str, Any]:
    """Take the options that type a table out of `options`. A GP node's column is discrete, whatever it holds."""
    if "gp_nodes" in options:  # It is read several times, which an iterator would not survive.
        options["gp_nodes"] = column_names(options["gp_nodes"])
    typing = {
        name: options.pop(name)
        for name in ("states", "discrete", "continuous", "drop")
        if name in options
    }
    return typing | {
        "discrete": column_names(typing.get("discrete", ()), options.get("gp_nodes", ()))
    }


def labelled(
    parents: list[Scope], searched: list[str], names: list[str], constraints: Constraints
) -> Dag:
    """The graph with its nodes in the order of `names`, and with the arcs whose direction is arbitrary marked."""
    arcs = [(parent, child) for child, family in enumerate(parents) for parent in family]
    loose = Orientation.of_class(
        parents, [arc for arc in arcs if constraints.excluded[arc[::-1]]]
    ).loose
    named = [(searched[parent], searched[child]) for parent, child in arcs]
    return Dag(
        names,
        named,
        undecided=[name for name, (a, b) in zip(named, arcs, strict=True) if b in loose[a]],
    )
