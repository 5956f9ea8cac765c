"""The bootstrap and cross-validation, in parallel through joblib."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

import numpy as np
from joblib import effective_n_jobs

from leibler.core.arguments import Seed, generator, require_options, whole_number
from leibler.core.arrays import Floats, Ints
from leibler.core.errors import InputError, LeiblerWarning, shorten
from leibler.core.memory import Budget
from leibler.core.parts import in_parallel
from leibler.core.progress import Clock
from leibler.data import Data
from leibler.data.columns.typed import as_dataset
from leibler.data.dataset import Dataset
from leibler.graph.dag import Dag, checked_list
from leibler.graph.distance import HasDag, as_dag
from leibler.learning.fitting import fit
from leibler.learning.search.constraints import constraints_for
from leibler.learning.strength import ArcStrength, strength_of
from leibler.learning.structure import learn, learn_structure, typing_options
from leibler.network import Network
from leibler.queries.rows import log_likelihood

_Result = TypeVar("_Result")
_LISTS = ("required", "forbidden", "tiers")
_LEARNING_SHARE = 0.8
"""Of a fold's time. The rest is for scoring the rows that it held out."""


class CrossValidation(NamedTuple):
    """The log likelihood of held-out rows, for each row. Higher is better."""

    value: float
    stderr: float
    folds: Floats


class _Replicate(NamedTuple):
    dag: Dag
    finished: bool


class _Fold(NamedTuple):
    log_likelihoods: Floats
    finished: bool


def arc_strength(
    data: Data,
    replicates: int = 200,
    *,
    method: str = "hc",
    n_jobs: int | None = None,
    seed: Seed = 0,
    progress: bool | None = None,
    **options: Any,
) -> ArcStrength:
    """Learn a graph on each of many bootstrap samples, and count the arcs.

    Args:
        data: A frame or a path. It is typed once, before resampling.
        replicates: The number of samples.
        method: Hill climbing is the default here for its speed.
        n_jobs: Processes, as in joblib, or the workers of a running Dask client. The result does
            not depend on it.
        options: Those of `learn_structure`. `time_limit` and `memory_limit` hold for the whole
            call. When the time is up, the samples that were finished are counted, with a warning.
    """
    require_options(options, learn_structure)
    clock = Clock(progress, options.pop("time_limit", None))
    budget = Budget(options.get("memory_limit"))
    table = as_dataset(data, in_memory=True, **typing_options(options))
    count = whole_number(replicates, "replicates")
    options = _job_options(options, table, _workers(n_jobs, count)) | {"method": method}
    knowledge = {
        name: options[name] for name in (*_LISTS, "max_parents", "gp_nodes") if name in options
    }
    constraints = constraints_for(table.names, table.sizes, **knowledge)

    tasks = [(child, options) for child in generator(seed).spawn(count)]
    found = _in_time(_replicate, table, tasks, n_jobs, clock, "Bootstrap")
    # A search that was cut short lacks arcs, so it counts only if there is nothing better.
    graphs = [each.dag for each in found if each.finished]
    if len(graphs) < count:
        problem = f"time_limit was reached with {len(graphs)} of {count} bootstrap samples finished"
        basis = "those" if graphs else "unfinished searches"
        warnings.warn(f"{problem}, so the strengths rest on {basis}", LeiblerWarning, stacklevel=2)
    return strength_of(
        graphs or [each.dag for each in found], constraints, table.sizes, budget.limit
    )


def cross_validate(
    data: Data,
    dag: Dag | HasDag | str | None = None,
    *,
    folds: int = 10,
    n_jobs: int | None = None,
    seed: Seed = 0,
    progress: bool | None = None,
    **options: Any,
) -> CrossValidation:
    """The mean log likelihood of rows under networks that did not see them.

    Args:
        data: A frame or a path. It is typed once, before splitting.
        dag: A graph to `fit` on each fold. By default each fold goes through `learn`.
        options: Those of `fit` or of `learn`. The folds share `time_limit` and `memory_limit`.
            Folds that cannot start in time are left out, with a warning.
    """
    if "weights" in options:
        raise InputError(
            "cross-validation holds out single rows, so it takes no weights; repeat the rows instead"
        )
    require_options(options, learn_structure if dag is None else fit)
    clock = Clock(progress, options.pop("time_limit", None))
    if isinstance(dag, Network):
        options.setdefault("states", dag)
    graph = None if dag is None else as_dag(dag)
    table = as_dataset(
        data, graph.nodes if graph else None, in_memory=True, **typing_options(options)
    )
    folds = whole_number(folds, "folds", 2)
    if folds > table.n_rows:
        raise InputError(
            f"{folds} folds need at least as many rows, and the table has {table.n_rows}"
        )
    workers = _workers(n_jobs, folds)
    options = _job_options(options, table, workers)

    rng = generator(seed)
    parts = np.array_split(rng.permutation(table.n_rows), folds)
    tasks = []
    for number, (part, child) in enumerate(zip(parts, rng.spawn(folds), strict=True)):
        turns_left = math.ceil(folds / workers) - number // workers
        tasks.append(
            (np.sort(part), graph, options | {"seed": child}, _LEARNING_SHARE / turns_left)
        )
    found = _in_time(_fold, table, tasks, n_jobs, clock, "Cross-validation")
    if (finished := sum(each.finished for each in found)) < folds:
        problem = f"time_limit was reached: the result rests on {len(found)} of {folds} folds"
        warnings.warn(
            f"{problem}, and {len(found) - finished} of those stopped early",
            LeiblerWarning,
            stacklevel=2,
        )
    scores = [each.log_likelihoods for each in found]
    rows = np.concatenate(scores)
    measurable = len(rows) > 1 and np.isfinite(rows).all()
    stderr = float(rows.std(ddof=1)) / math.sqrt(len(rows)) if measurable else math.inf
    return CrossValidation(float(rows.mean()), stderr, np.array([each.mean() for each in scores]))


def _workers(n_jobs: int | None, tasks: int) -> int:
    """How many tasks run at once."""
    if not (n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)):
        raise InputError(
            f"n_jobs must be a number of processes, or -1 for all cores, not {shorten(repr(n_jobs))}"
        )
    return min(int(effective_n_jobs(n_jobs)), tasks)


def _job_options(options: dict[str, Any], table: Dataset, workers: int) -> dict[str, Any]:
    """The options for one resample: its share of the memory, less its copy of the rows."""
    options = options | {
        name: checked_list(options[name], name) for name in _LISTS if name in options
    }
    if options.get("memory_limit") is None:
        return options
    budget = Budget(options["memory_limit"])
    copy = table.nbytes + 24 * table.n_rows
    budget.require(
        2 * workers * copy, f"resampling {table.n_rows:,} rows", "use fewer jobs or rows"
    )
    return options | {"memory_limit": budget.limit / workers - copy}


def _in_time(
    work: Callable[..., _Result],
    table: Dataset,
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    clock: Clock,
    label: str,
) -> list[_Result]:
    """`work(table, clock, *task)` for the first task, and for those that can start in time."""

    def offered() -> Iterator[tuple[Any, ...]]:
        for number, task in enumerate(tasks):
            if number and clock.expired:
                return
            yield work, number == 0, clock.silent(), *task

    results = clock.unlimited().over(
        in_parallel(_unless_late, table, offered(), n_jobs), label, len(tasks)
    )
    return [result for result in results if result is not None]


def _unless_late(
    table: Dataset, work: Callable[..., Any], first: bool, clock: Clock, *task: Any
) -> Any:
    """A task may have waited in a queue since it was offered."""
    return work(table, clock, *task) if first or not clock.expired else None


def _replicate(
    table: Dataset, clock: Clock, rng: np.random.Generator, options: dict[str, Any]
) -> _Replicate:
    rows = np.sort(rng.integers(table.n_rows, size=table.n_rows))
    # Ties between directions go by rank. Each sample gets its own, or one would always win.
    ranks = dict(zip(table.names, rng.permutation(len(table.names)), strict=True))
    sample = table.rows(rows)
    dag = learn_structure(
        sample, _ranks=ranks, seed=rng, progress=False, time_limit=clock.left, **options
    )
    return _Replicate(dag, not clock.expired)


def _fold(
    table: Dataset,
    clock: Clock,
    held: Ints,
    graph: Dag | None,
    options: dict[str, Any],
    share: float,
) -> _Fold:
    clock = clock.share(share)
    rest = table.rows(np.delete(np.arange(table.n_rows), held))
    options = options | {"progress": False, "time_limit": clock.left}
    net = learn(rest, **options) if graph is None else fit(graph, rest, **options)
    finished = not clock.expired
    logs = log_likelihood(
        net, table.rows(held).to_frame(), memory_limit=options.get("memory_limit")
    )
    return _Fold(np.asarray(logs, np.float64), finished)
