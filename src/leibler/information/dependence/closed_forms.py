"""Mutual information in closed form (Cover and Thomas 2006, chapters 2 and 8).

Between discrete nodes it is the divergence of their joint table from the product of its margins.
Between jointly normal ones it is the logarithm of the factor by which knowing one side shrinks the
other's residual sd. For a mixture of normals it has no closed form.
"""

import math

import numpy as np

from leibler.core.arrays import Bools, Floats, Scope
from leibler.core.memory import Budget
from leibler.core.moments import Moments, norms
from leibler.graph.family import by_kind
from leibler.graph.walks import reachable
from leibler.inference.discrete.marginals import possible
from leibler.inference.gaussian.conditioning import connected_blocks
from leibler.inference.planner.questions import Answer, Question
from leibler.inference.sums import sum_in_parts
from leibler.information.dependence.sides import Sides
from leibler.information.terms import i_divergence
from leibler.network import Network
from leibler.network.evidence import Evidence
from leibler.queries.exact import ask, joint_moments
from leibler.queries.labels import Observed

_CANDIDATES_AT_ONCE = 64
"""How many continuous nodes are regressed on in one call, which bounds its memory."""


def normal_information(
    net: Network, answer: Answer, sides: Sides, coded: Evidence, budget: Budget
) -> float:
    """Between the continuous nodes of x and y, averaged over all the answer's configurations."""
    _, continuous = by_kind(sides.nodes, net.sizes)

    def variables(nodes: Scope) -> list[int]:
        return [continuous.index(node) for node in nodes if node in continuous]

    information = _by_configuration(answer.moments.root, *map(variables, sides))
    infinite = np.isinf(information)
    if infinite.any() and (infinite & _support(net, answer, coded, budget)).any():
        return math.inf
    return float((np.where(infinite, 0.0, information) * answer.weight).sum())


def _support(net: Network, answer: Answer, coded: Evidence, budget: Budget) -> Bools:
    """The answer's possible configurations. With no evidence, each counts however rare it is."""
    if coded.known or coded.soft:
        return answer.weight > 0
    (support,) = possible(net, [answer.scope], budget)
    return support[..., None]


def discrete_candidates(
    net: Network, goal: int, candidates: Scope, coded: Evidence, budget: Budget, evidence: Observed
) -> dict[int, float]:
    """Each candidate's information about a discrete goal. `evidence` is for wording a refusal."""
    found: dict[int, float] = {}
    batches = list(budget.batches(candidates, lambda node: 8 * net.sizes[goal] * net.sizes[node]))
    for batch in batches or [[]]:  # With no candidate, the evidence must still be possible.
        _, answers = ask(net, coded, [Question((goal, node)) for node in batch], budget, evidence)
        found |= {
            node: discrete_information(answer, (goal,), (node,))
            for node, answer in zip(batch, answers, strict=True)
        }
        del answers  # Before the next are found.
    return found


def continuous_candidates(
    net: Network, goal: int, candidates: Scope, coded: Evidence, budget: Budget, evidence: Observed
) -> dict[int, float]:
    """The information about a continuous goal of each candidate that is jointly normal with it."""
    mixtures = _mixtures(net, coded)
    normal = [node for node in candidates if node not in mixtures]
    if goal in mixtures or not normal:
        return {}
    root = joint_moments(net, (goal, *normal), coded, budget, evidence).root
    goal_loadings = root[0]
    gains = []
    for loadings in np.array_split(root[1:], 1 + len(normal) // _CANDIDATES_AT_ONCE):
        pairs = np.stack(np.broadcast_arrays(loadings, goal_loadings), axis=1)
        gains += _gain(norms(goal_loadings), _residual_sd(pairs, [0], 1)).tolist()
    return dict(zip(normal, gains, strict=True))


def _mixtures(net: Network, coded: Evidence) -> set[int]:
    """The nodes that depend on a hidden discrete node, as descendants or through the evidence."""
    direct = {
        family.node
        for family in net.families
        if any(net.sizes[parent] > 1 for parent in coded.free(family.discrete))
    }
    ancestry = reachable(net.dag.parent_indices, coded.known)
    for block in connected_blocks(net.structure, ancestry, coded.known):
        if direct.intersection(block):
            direct.update(block)
    hidden_children = [coded.free(children) for children in net.dag.child_indices]
    return reachable(hidden_children, coded.free(tuple(direct)))


def discrete_information(answer: Answer, x: Scope, y: Scope) -> float:
    """I(x; y | z), where z is the rest of the answer's scope."""
    joint = answer.weight[..., 0]

    def summed_over(nodes: set[int]) -> Floats:
        axes = tuple(axis for axis, node in enumerate(answer.scope) if node in nodes)
        return np.asarray(joint.sum(axes, keepdims=True))

    z = summed_over({*x, *y})
    y_given_z = summed_over({*x} - {*y}) / np.where(z > 0, z, 1.0)
    x_and_z = summed_over({*y} - {*x})
    total = sum_in_parts(_divergence_from_product, joint, y_given_z, x_and_z)
    if {*x} & {*y}:
        # A node on both sides stands for two equal copies. The table lacks the cells where they
        # differ, in which the joint is 0 and the I-divergence is the rest of the product.
        total += max(1 - sum_in_parts(np.multiply, y_given_z, x_and_z), 0.0)
    return total


def _divergence_from_product(joint: Floats, first: Floats, second: Floats) -> Floats:
    """The I-divergence of `joint` from `first * second`, even where that product underflows."""
    product = first * second
    terms = i_divergence(joint, product)
    lost = (joint > 0) & (product < np.finfo(float).smallest_normal)
    log_ratio = np.log(joint[lost]) - np.log(first[lost]) - np.log(second[lost])
    terms[lost] = np.maximum(joint[lost] * (log_ratio - 1) + product[lost], 0.0)
    return terms


def _by_configuration(root: Floats, x: list[int], y: list[int], given: list[int]) -> Floats:
    """I(x; y | given) in each configuration, by the chain rule over y. All are rows of `root`."""
    total = np.zeros(())
    for count, response in enumerate(y):
        known = given + y[:count]
        without_x = _residual_sd(root, known, response)
        with_x = _residual_sd(root, known + x, response)
        total = total + _gain(without_x, with_x)
    return total


def _residual_sd(root: Floats, regressors: list[int], response: int) -> Floats:
    """Of one variable's regression on others, from (..., variables, sources of noise)."""
    loadings = root[..., [*regressors, response], :]
    centred = Moments(np.ones(()), np.zeros(1 + len(regressors)), loadings)
    return centred.regression().sd


def _gain(before: Floats, after: Floats) -> Floats:
    """What a fall in a residual sd is worth: 0 if it was 0 already, and `inf` if it falls to 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(before > after, np.log(before / after), 0.0)
