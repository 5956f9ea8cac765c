"""The log likelihood of rows that a network did not see, some of whose cells may have been set."""

import numpy as np

from leibler.core.arrays import Floats
from leibler.data.dataset import Dataset
from leibler.network import Discrete, Gaussian, LogNormal, Network, Node
from leibler.queries.tables.rows import log_likelihood


def held_out_logs(net: Network, dataset: Dataset, memory_limit: float | None) -> Floats:
    """(rows,): the log probability of each row's observed cells, given those that were set.

    That is the truncated factorisation (Pearl 2009, section 3.2), summed over missing cells. A node
    that was set is replaced by one with no parents, whose own term is then taken off.
    """
    frame = dataset.without_logs().to_frame()
    names = sorted(dataset.totals.intervened | dataset.assigned)
    if not names:
        return np.asarray(log_likelihood(net, frame, memory_limit=memory_limit), np.float64)
    stand_ins = [_stand_in(dataset, name) for name in names]
    always = np.ones(dataset.n_rows, bool)
    marks = np.column_stack([dataset.interventions.get(name, always) for name in names])
    regimes, regime_of = np.unique(marks, axis=0, return_inverse=True)
    logs = np.empty(dataset.n_rows)
    for number, was_set in enumerate(regimes):
        is_here = regime_of.ravel() == number
        rows = frame[is_here]
        replaced = {node.name: node for node, each in zip(stand_ins, was_set, strict=True) if each}
        cut = Network([replaced.get(node.name, node) for node in net.members])
        logs[is_here] = log_likelihood(cut, rows, memory_limit=memory_limit)
        if replaced:
            logs[is_here] -= log_likelihood(Network(replaced.values()), rows[list(replaced)])
    return logs


def _stand_in(dataset: Dataset, name: str) -> Node:
    """A node with no parents, under which none of the column's values is far out."""
    states = dataset.states[name]
    if states is not None:
        return Discrete(name, states, np.full(len(states), 1 / len(states)))
    (column,) = dataset.select([name]).complete_rows().columns
    kind = LogNormal if name in dataset.logged else Gaussian
    if not len(column):
        return kind(name)
    return kind(name, intercept=column.mean(), sd=column.std() or 1.0)
