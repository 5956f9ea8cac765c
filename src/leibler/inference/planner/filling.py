"""The jointly most probable states of each row's discrete gaps."""

import math
from collections.abc import Sequence

import numpy as np

from leibler.core.arrays import Floats, Ints, code_type
from leibler.core.memory import Budget
from leibler.graph.walks import reachable
from leibler.inference.planner.questions import Question
from leibler.inference.planner.rows import answer_rows
from leibler.network import Network
from leibler.network.evidence import Evidence

_MOST_JOINT_STATES = 256
"""Summing a node out ties the gaps around it into one table, which is affordable up to this size."""


def nodes_to_fill(
    net: Network, evidence: Evidence, gappy: Sequence[int]
) -> tuple[list[int], list[int]]:
    """The discrete nodes whose states are to be chosen, and the absent ones to be summed out.

    An absent node that decides an exact relation is chosen, since the average of two such relations
    would satisfy neither.
    """
    ancestry = reachable(net.dag.parent_indices, [*evidence.columns, *gappy])
    chosen = [node for node in gappy if net.sizes[node]]
    summed = []
    for node in sorted(ancestry.difference(evidence.columns, gappy)):
        if _decides_exact_relation(net, node, ancestry):
            chosen.append(node)
        elif net.sizes[node]:
            summed.append(node)
    return chosen, summed


def fill_states(
    net: Network, evidence: Evidence, chosen: list[int], summed: list[int], budget: Budget
) -> tuple[Floats, dict[int, Ints]]:
    """A number for each row that is `-inf` if it is impossible, and the chosen nodes' columns."""
    columns = {node: np.full(evidence.count, -1, code_type(net.sizes[node])) for node in chosen}
    columns |= {node: evidence.partial[node].copy() for node in chosen if node in evidence.partial}

    crowded = np.zeros(evidence.count, bool)
    if summed:
        bits = sum(math.log2(net.sizes[node]) * (columns[node] < 0) for node in chosen)
        crowded |= bits > math.log2(_MOST_JOINT_STATES)

    logs = np.empty(evidence.count)
    for rows, nodes in (
        (np.flatnonzero(~crowded), chosen),
        (np.flatnonzero(crowded), chosen + summed),
    ):
        questions = [Question((node,)) for node in nodes]
        part = evidence.select(rows)
        for places, log_weights, answers in answer_rows(
            net, part, questions, budget, whole=False, choose=True
        ):
            answered = rows[places]
            logs[answered] = log_weights
            for node, cases in zip(chosen, answers, strict=False):
                best = cases.weight > 0
                columns[node][answered[cases.row[best]]] = cases.cell[best]
    # A node with a single state is never chosen for.
    return logs, {node: np.maximum(codes, 0) for node, codes in columns.items()}


def _decides_exact_relation(net: Network, node: int, among: set[int]) -> bool:
    children = (net.conditionals[child] for child in net.dag.child_indices[node] if child in among)
    return any(
        child.sd is not None and node in child.discrete and not child.sd.all() for child in children
    )
