"""First values for missing cells, from which EM and Gibbs sampling start."""

import numpy as np

from leibler.core.arguments import Seed, generator
from leibler.core.arrays import Ints, Scope, is_missing
from leibler.core.errors import InputError
from leibler.core.parts import Parts
from leibler.data.dataset import Dataset
from leibler.data.partition import Partition
from leibler.graph import Dag


def seeds(dataset: Dataset, rng: np.random.Generator) -> Parts:
    """One for each partition, so that one that is lost and remade comes out the same."""
    return Parts(rng.integers(2**62, size=len(dataset.parts.items)).tolist())


def completed_at_random(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    """The dataset, with each of its partitions `filled_at_random`."""
    return dataset.completed(dataset.parts.map(filled_at_random, seeds(dataset, rng)))


def filled_at_random(partition: Partition, seed: Seed) -> Partition:
    """Fill each missing cell with an observed one of its column, or any state if there is none."""
    rng = generator(seed)
    columns = []
    for column, size in zip(partition.columns, partition.sizes, strict=True):
        missing = is_missing(column)
        donors = np.arange(max(size, 1)) if missing.all() else column[~missing]
        filled = column.copy()
        filled[missing] = rng.choice(donors, np.count_nonzero(missing))
        columns.append(filled)
    return partition.with_columns(columns)


def with_clusters(filled: Dataset, hidden: int, dag: Dag, rng: np.random.Generator) -> Dataset:
    """Give a hidden node values that cluster the rows by its Markov blanket.

    Values that are wholly random would make its states alike, and EM would keep them so.
    """
    name = dag.nodes[hidden]
    if not filled.in_memory:
        raise InputError(f"the hidden node {name!r} cannot be fitted on Dask; use a local sample")
    blanket = dag.indices(dag.markov_blanket(name))
    columns = list(filled.columns)
    columns[hidden] = _nearest_centre(filled, blanket, filled.sizes[hidden], rng)
    return filled.completed(filled.parts.map(Partition.with_columns, columns))


def _nearest_centre(
    dataset: Dataset, nodes: Scope, n_centres: int, rng: np.random.Generator
) -> Ints:
    """For each row, which of a few random rows is nearest to it in these columns."""
    distances = rng.random((n_centres, dataset.n_rows))  # The noise breaks ties.
    centres = rng.integers(dataset.n_rows, size=n_centres)
    sizes = dataset.sizes
    for node in nodes:
        column = dataset.columns[node]
        differences = column - column[centres, None]
        if sizes[node]:
            distances += differences != 0
        else:
            distances += np.abs(differences) / (column.std() or 1.0)
    return np.asarray(distances.argmin(0), np.int16)
