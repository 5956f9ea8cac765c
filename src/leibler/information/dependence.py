"""Mutual information between nodes."""

import math
from typing import TYPE_CHECKING

import numpy as np

from leibler.core.arguments import Names, conditions
from leibler.core.arrays import Floats, Scope
from leibler.core.errors import InputError, listing
from leibler.core.memory import Budget
from leibler.core.moments import norms, regress
from leibler.graph.walks import reachable
from leibler.inference.discrete.marginals import possible
from leibler.inference.gaussian.conditioning import connected_blocks
from leibler.inference.planner.questions import Answer, Question
from leibler.information.measures import nats_per_unit
from leibler.information.terms import local_divergence, sum_in_parts
from leibler.network import Network
from leibler.network.evidence import Evidence
from leibler.queries.exact import ask, joint_moments
from leibler.queries.labels import Observed, encode_evidence

if TYPE_CHECKING:
    import pandas as pd


def mutual_information(
    net: Network,
    x: Names,
    y: Names,
    given: Names = (),
    *,
    base: float = math.e,
    memory_limit: float | None = None,
) -> float:
    """The exact mutual information between x and y, averaged over the values of the nodes in `given`.

    Each is one name or several. Either all are discrete, or x and y are continuous and `given` holds every
    discrete node that switches them. Other cases are mixtures with no closed form, and are refused.
    """
    nothing, unit, budget = encode_evidence(net, None), nats_per_unit(base), Budget(memory_limit)
    first, second, others = map(net.dag.indices, (x, y, conditions(given)))
    first, second = (tuple(node for node in side if node not in others) for side in (first, second))
    if not (first and second) or net.dag.d_separated(*map(net.dag.names, (first, second, others))):
        return 0.0
    nodes = tuple(dict.fromkeys(others + first + second))
    discrete, continuous = (
        tuple(v for v in nodes if bool(net.sizes[v]) == kind) for kind in (True, False)
    )
    (answer,) = ask(net, nothing, [Question(discrete, continuous)], budget, None)[1]
    if not continuous:
        return _discrete(answer, first, second) / unit
    if mixing := [node for node in answer.scope if node not in others and net.sizes[node] > 1]:
        raise InputError(
            f"this mutual information mixes over {listing(net.dag.names(mixing))}, so it has no exact form; "
            "with continuous nodes, every discrete node involved must be in given"
        )
    x_rows, y_rows, known = (
        [continuous.index(v) for v in side if v in continuous] for side in (first, second, others)
    )
    total = np.zeros(())
    for count, row in enumerate(y_rows):  # The chain rule.
        before = known + y_rows[:count]
        total = total + _gain(
            *(_residual(answer.moments.root, [*rows, row]) for rows in (before, before + x_rows))
        )
    infinite = np.isinf(total)
    if infinite.any() and (infinite & next(possible(net, [answer.scope], budget))[..., None]).any():
        return math.inf
    return float((np.where(infinite, 0.0, total) * answer.weight).sum()) / unit


def information_ranking(
    net: Network,
    target: str,
    evidence: Observed = None,
    *,
    base: float = math.e,
    memory_limit: float | None = None,
) -> "pd.Series[float]":
    """How much observing each other node would tell about `target`, given the evidence, highest first.

    The values are mutual informations. They are NaN where there is no exact form: between nodes of different
    kinds, and between continuous nodes that an unobserved discrete node switches.
    """
    import pandas as pd

    coded, unit, budget = encode_evidence(net, evidence), nats_per_unit(base), Budget(memory_limit)
    goal = net.dag.index(target)
    if goal in coded.known:
        raise InputError(f"the target {target!r} is already observed; leave it out of the evidence")
    candidates = [node for node in coded.free(tuple(range(len(net)))) if node != goal]
    values = dict.fromkeys(candidates, math.nan)
    alike = [node for node in candidates if bool(net.sizes[node]) == bool(net.sizes[goal])]
    if net.sizes[goal]:
        # With no candidate, the evidence must still be possible.
        for batch in list(
            budget.batches(alike, lambda node: 8 * net.sizes[goal] * net.sizes[node])
        ) or [[]]:
            answers = ask(net, coded, [Question((goal, node)) for node in batch], budget, evidence)[
                1
            ]
            values |= {
                node: _discrete(answer, (goal,), (node,))
                for node, answer in zip(batch, answers, strict=True)
            }
            del answers
    else:
        mixed = _switched(net, coded)
        exact = [node for node in alike if goal not in mixed and node not in mixed]
        root = (
            joint_moments(net, (goal, *exact), coded, budget, evidence)[2]
            if exact
            else np.zeros((1, 1))
        )
        gains = []
        for rows in np.array_split(
            root[1:], 1 + len(exact) // 64
        ):  # A few at a time, to save memory.
            pairs = np.stack(np.broadcast_arrays(rows, root[0]), axis=1)
            gains += _gain(norms(root[:1]), _residual(pairs, [0, 1])).tolist()
        values |= zip(exact, gains, strict=True)
    ranking = (
        pd.Series(
            list(values.values()), list(net.dag.names(values)), dtype=float, name="information"
        )
        / unit
    )
    return ranking.sort_values(ascending=False, kind="stable")


def _switched(net: Network, coded: Evidence) -> set[int]:
    """The nodes whose posterior an unobserved discrete node can switch, from above or through the evidence."""
    direct = {
        family.node
        for family in net.conditionals
        if any(net.sizes[v] > 1 for v in coded.free(family.discrete))
    }
    for block in connected_blocks(
        net.structure, reachable(net.dag.parent_indices, coded.known), coded.known
    ):
        if direct.intersection(block):
            direct.update(block)
    return reachable(
        [coded.free(children) for children in net.dag.child_indices], coded.free(tuple(direct))
    )


def _discrete(answer: Answer, first: Scope, second: Scope) -> float:
    table = answer.weight[..., 0]

    def without(nodes: set[int]) -> Floats:
        return np.asarray(
            table.sum(
                tuple(i for i, node in enumerate(answer.scope) if node in nodes), keepdims=True
            )
        )

    rest = without({*first, *second})
    second_given_rest = without({*first} - {*second}) / np.where(rest > 0, rest, 1.0)
    first_with_rest = without({*second} - {*first})
    total = sum_in_parts(_divergence_from_product, table, second_given_rest, first_with_rest)
    if {*first} & {*second}:
        # A node on both sides is a pair of equal copies, whose unequal cells hold the rest of the product.
        total += max(1 - sum_in_parts(np.multiply, second_given_rest, first_with_rest), 0.0)
    return total


def _divergence_from_product(joint: Floats, first: Floats, second: Floats) -> Floats:
    product = first * second
    terms = local_divergence(joint, product)
    lost = (joint > 0) & (product < np.finfo(float).smallest_normal)
    log_ratio = np.log(joint[lost]) - np.log(first[lost]) - np.log(second[lost])
    terms[lost] = np.maximum(joint[lost] * (log_ratio - 1) + product[lost], 0.0)
    return terms


def _residual(root: Floats, rows: list[int]) -> Floats:
    return regress(np.zeros(len(rows)), root[..., rows, :])[1]


def _gain(before: Floats, after: Floats) -> Floats:
    """What a fall in a residual sd is worth: nothing if it was 0 already, and `inf` if it falls to 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(before > after, np.log(before / after), 0.0)
