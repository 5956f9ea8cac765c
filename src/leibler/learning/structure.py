"""Learning a graph, or a whole network, from a table."""

from collections.abc import Iterable
from typing import Any

from leibler.arguments import Names, Seed, choice, generator, require_options
from leibler.arrays import Scope
from leibler.errors import InputError, listing
from leibler.graph.dag import Arc, Dag
from leibler.graph.orient import Orientation
from leibler.learning.completion import redrawn
from leibler.learning.constraints import Constraints, constraints_for
from leibler.learning.em import filled_at_random, seeds
from leibler.learning.fitting import check_outcomes, check_prior, fit
from leibler.learning.greedy import climb
from leibler.learning.independence import Tester
from leibler.learning.partitioned import statistics_of
from leibler.learning.redundancy import constant_columns, require_independent, require_independent_where_complete
from leibler.learning.scores import Scorer
from leibler.learning.skeleton import max_min_skeleton, pc
from leibler.learning.trees import best_tree
from leibler.memory import Budget
from leibler.network import Network
from leibler.progress import Watch
from leibler.tables import Data
from leibler.tables.partitioned import AnyTable, typed_anywhere
from leibler.tables.table import Table
from leibler.tables.typed import States, column_names

METHODS = ("order", "hc", "tabu", "pc", "mmhc", "chow-liu")
_FIT_OPTIONS = ("gp_nodes", "prior", "seed", "progress", "memory_limit")
_EM_ROUNDS, _TABU_PATIENCE = 5, 40
_FIRST_STAGE = 0.75
"""The share of a time limit that goes to the first of two stages."""
_MOST_BIC_COLUMNS = 250
"""The arcs that BIC admits by chance grow with the square of the columns. Beyond this they rival the real ones."""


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
    watch, budget, rng = Watch(progress, time_limit), Budget(memory_limit), generator(seed)
    method = choice(method or "order", "method", METHODS)
    check_prior(prior)
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha!r}")
    if method == "pc" and (max_parents is not None or score is not None):
        raise InputError("PC uses no score and cannot limit the parents; use 'mmhc' for a test with those")
    if test is not None and method not in ("pc", "mmhc"):
        raise InputError(f"the method {method!r} uses no test; choose 'pc' or 'mmhc'")
    outcomes = column_names(gp_nodes)
    table = typed_anywhere(
        data, states=states, discrete=column_names(discrete, outcomes), continuous=continuous, drop=drop
    )
    names, table = table.names, table.select(sorted(table.names, key=table.ranks.__getitem__ if table.ranks else None))
    budget.require(40 * len(names) ** 2, f"a search over {len(names):,} columns", "drop some columns")
    constraints = constraints_for(table.names, table.sizes, required, forbidden, tiers, max_parents, outcomes)
    check_outcomes(table, outcomes)
    if outcomes and (method not in ("order", "hc", "tabu") or not isinstance(table, Table)):
        raise InputError("gp_nodes needs the method 'order', 'hc' or 'tabu', and a table in memory")

    def search(complete: AnyTable, method: str, final: bool) -> Dag:
        statistics = statistics_of(complete, budget)
        require_independent(statistics)
        varying = ~constant_columns(statistics)
        within = constraints.within(varying[:, None] & varying)
        if method in ("pc", "mmhc"):
            tester = Tester(statistics, test)
            if method == "pc":
                return labelled(pc(tester.weakest, within, alpha, watch), table.names, names, constraints)
            within = within.within(max_min_skeleton(tester, within, alpha, watch.share(_FIRST_STAGE)))
        usual = "loglik" if method == "chow-liu" else "ebic" if len(names) > _MOST_BIC_COLUMNS else "bic"
        scorer = Scorer(statistics, score or usual, prior)
        if outcomes and final:
            from leibler.learning.outcomes import OutcomeScorer, settle_outcomes

            nodes = [table.names.index(name) for name in outcomes]
            scorer = OutcomeScorer(statistics, scorer.name, prior, nodes, int(rng.integers(2**62)), watch)
            within = settle_outcomes(scorer, within, watch)
        elif outcomes:  # Until the missing cells have settled, the outcomes are ordinary nodes.
            within = within.among_kinds(table.sizes)
        if method == "order":
            from leibler.learning.orders import search_orders

            parents = search_orders(scorer, within, rng, watch)
        elif method == "chow-liu":
            parents = best_tree(scorer, within, watch)
        else:
            parents = climb(scorer, within, watch, _TABU_PATIENCE if method == "tabu" else 0)
        return labelled(parents, table.names, names, constraints)

    if not (missing := table.missing()):
        return search(table, method, True)
    if empty := [name for name, count in missing.items() if count == table.count]:
        raise InputError(f"the column {listing(empty)} has no values; drop it")
    if isinstance(table, Table):
        require_independent_where_complete(table, budget)
    completed = table.completed(table.parts.map(filled_at_random, seeds(table, rng)))
    dag = search(completed, "hc", False)
    for turn in watch.over(range(1, _EM_ROUNDS + 1), "Structural EM", _EM_ROUNDS):
        net = fit(Dag(table.names, dag.arcs), completed, memory_limit=memory_limit)
        completed = table.completed(completed.parts.map(redrawn, table.parts, net, seeds(table, rng)))
        last = turn == _EM_ROUNDS
        found = search(completed, method if last or (turn == _EM_ROUNDS - 1 and method != "pc") else "hc", last)
        dag = dag if watch.expired else found
    return dag


def learn(data: Data, method: str | None = "order", score: str | None = None, **options: Any) -> Network:
    """Learn a graph and fit its parameters. The options are those of `learn_structure`; `prior` serves both."""
    require_options(options, learn_structure)
    table = typed_anywhere(data, **typing_options(options))
    shared = {name: options[name] for name in _FIT_OPTIONS if name in options}
    watch = Watch(time_limit=options.get("time_limit"))
    if watch.left is not None and table.missing():
        options["time_limit"] = watch.share(_FIRST_STAGE).left  # The rest is for EM.
    return fit(learn_structure(table, method, score, **options), table, time_limit=watch.left, **shared)


def typing_options(options: dict[str, Any]) -> dict[str, Any]:
    """Take the options that type a table out of `options`. A GP node's column is discrete, whatever it holds."""
    if "gp_nodes" in options:  # It is read several times, which an iterator would not survive.
        options["gp_nodes"] = column_names(options["gp_nodes"])
    typing = {name: options.pop(name) for name in ("states", "discrete", "continuous", "drop") if name in options}
    return typing | {"discrete": column_names(typing.get("discrete", ()), options.get("gp_nodes", ()))}


def labelled(parents: list[Scope], searched: list[str], names: list[str], constraints: Constraints) -> Dag:
    """The graph with its nodes in the order of `names`, and with the arcs whose direction is arbitrary marked."""
    arcs = [(parent, child) for child, family in enumerate(parents) for parent in family]
    loose = Orientation.of_class(parents, [arc for arc in arcs if constraints.excluded[arc[::-1]]]).loose
    named = [(searched[parent], searched[child]) for parent, child in arcs]
    return Dag(names, named, undecided=[name for name, (a, b) in zip(named, arcs, strict=True) if b in loose[a]])
