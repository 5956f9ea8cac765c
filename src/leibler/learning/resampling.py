"""The bootstrap and cross-validation, in parallel through joblib."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from leibler.arguments import Seed, generator, require_options, whole_number
from leibler.arrays import Floats, Ints
from leibler.errors import InputError
from leibler.graph.dag import Arc, Dag
from leibler.graph.distance import HasDag, as_dag
from leibler.graph.orient import Orientation
from leibler.learning.fitting import fit
from leibler.learning.structure import learn, learn_structure, typing_options
from leibler.network import Network
from leibler.parts import in_parallel
from leibler.progress import Watch
from leibler.queries.rows import log_likelihood
from leibler.tables import Data
from leibler.tables.table import Table
from leibler.tables.typed import typed


@dataclass(frozen=True, eq=False)
class ArcStrength:
    """How often each pair of nodes was joined over bootstrap samples."""

    arcs: pd.DataFrame
    """A row for each pair that was ever joined, strongest first: `parent`, `child`, `strength` (the share of
    samples) and `direction` (the share of those that point this way, an open direction counting as half)."""
    threshold: float
    """The strength that best separates real arcs from noise (Scutari and Nagarajan, 2013)."""
    nodes: tuple[str, ...] = field(repr=False)
    _seen: frozenset[Arc] = field(repr=False)

    @property
    def dag(self) -> Dag:
        """The averaged graph, at `threshold`."""
        return self.averaged(self.threshold)

    def averaged(self, threshold: float) -> Dag:
        """The arcs stronger than `threshold`, in their commoner direction. One that closes a cycle is turned."""
        strong = self.arcs[self.arcs["strength"] > threshold].sort_values("direction", ascending=False, kind="stable")
        place, graph = Dag(self.nodes), Orientation(len(self.nodes), ())
        doubtful = []
        for parent, child, direction in zip(strong["parent"], strong["child"], strong["direction"], strict=True):
            for arc in ((parent, child), (child, parent)):
                if arc in self._seen and not graph.closes_cycle(*place.arc_indices(arc)):
                    graph.direct(*place.arc_indices(arc))
                    doubtful += [arc] * (direction < 0.75 or arc[0] != parent)
                    break
        return Dag(self.nodes, place.named_pairs(graph.arcs()), undecided=doubtful)


class CrossValidation(NamedTuple):
    """The log likelihood of held-out rows, for each row. Higher is better."""

    value: float
    stderr: float
    folds: Floats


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
        n_jobs: Processes, as in joblib, or the workers of a running Dask client. The result does not depend on it.
        options: Those of `learn_structure`. A `time_limit` holds for each sample.
    """
    require_options(options, learn_structure)
    table, count = typed(data, **typing_options(options)), whole_number(replicates, "replicates")
    options = {
        name: list(value) if name in ("required", "forbidden", "tiers") else value for name, value in options.items()
    }
    tasks = [(child, options | {"method": method}) for child in generator(seed).spawn(count)]
    votes: Counter[Arc] = Counter()
    for dag in Watch(progress).over(in_parallel(_replicate, table, tasks, n_jobs), "Bootstrap", count):
        votes.update(2 * dag.arcs + tuple(arc[::-1] for arc in dag.undecided))
        votes.subtract(dag.undecided)
    rows = [
        (*arc, total / (2 * count), forward / total)
        for arc, forward in votes.items()
        if (forward, arc[::-1]) > (votes[arc[::-1]], arc) and (total := forward + votes[arc[::-1]])
    ]
    rows.sort(key=lambda row: (-row[2], row[:2]))
    # The step function closest in L1 to the strengths' distribution leaves out just those up to one half.
    threshold = max((row[2] for row in rows if row[2] <= 0.5), default=0.0)
    frame = pd.DataFrame(rows, columns=["parent", "child", "strength", "direction"])
    return ArcStrength(frame, threshold, tuple(table.names), frozenset(votes))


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
        options: Those of `fit` or of `learn`.
    """
    if "weights" in options:
        raise InputError("cross-validation holds out single rows, so it takes no weights; repeat the rows instead")
    require_options(options, learn_structure if dag is None else fit)
    if isinstance(dag, Network):
        options.setdefault("states", dag)
    graph, rng = None if dag is None else as_dag(dag), generator(seed)
    table = typed(data, graph.nodes if graph else None, **typing_options(options))
    if whole_number(folds, "folds", 2) > table.count:
        raise InputError(f"{folds} folds need at least as many rows, and the table has {table.count}")
    parts = np.array_split(rng.permutation(table.count), folds)
    tasks = [
        (np.sort(part), graph, options | {"seed": child}) for part, child in zip(parts, rng.spawn(folds), strict=True)
    ]
    scores = list(Watch(progress).over(in_parallel(_fold, table, tasks, n_jobs), "Cross-validation", folds))
    rows = np.concatenate(scores)
    stderr = float(rows.std(ddof=1)) / math.sqrt(len(rows)) if np.isfinite(rows).all() else math.inf
    return CrossValidation(float(rows.mean()), stderr, np.array([each.mean() for each in scores]))


def _replicate(table: Table, rng: np.random.Generator, options: dict[str, Any]) -> Dag:
    rows = np.sort(rng.integers(table.count, size=table.count))
    # Ties between directions are broken by rank, so each sample gets its own, or one direction would always win.
    sample = replace(table.rows(rows), ranks=dict(zip(table.names, rng.permutation(len(table.names)), strict=True)))
    return learn_structure(sample, seed=rng, progress=False, **options)


def _fold(table: Table, held: Ints, graph: Dag | None, options: dict[str, Any]) -> Floats:
    rest = table.rows(np.delete(np.arange(table.count), held))
    net = learn(rest, progress=False, **options) if graph is None else fit(graph, rest, progress=False, **options)
    return np.asarray(log_likelihood(net, table.rows(held).to_frame()), np.float64)
