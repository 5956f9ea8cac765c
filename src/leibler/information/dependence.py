"""Mutual information between nodes (Cover and Thomas 2006, chapters 2 and 8).

Between discrete nodes it is the divergence of their joint table from the product of its margins.
Between jointly normal ones it is the logarithm of the factor by which knowing one side shrinks the
other's residual sd. For a mixture of normals it has no closed form.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from leibler.core.arguments import Names, conditions
from leibler.core.arrays import Floats, Scope
from leibler.core.errors import InputError, listing
from leibler.core.memory import Budget
from leibler.core.moments import Moments, norms
from leibler.graph.family import by_kind
from leibler.graph.walks import reachable
from leibler.inference.discrete.marginals import possible
from leibler.inference.gaussian.conditioning import connected_blocks
from leibler.inference.planner.questions import Answer, Question
from leibler.inference.sums import sum_in_parts
from leibler.information.measures import nats_per_unit
from leibler.information.terms import i_divergence
from leibler.network import Network
from leibler.network.evidence import Evidence
from leibler.queries.exact import ask, joint_moments
from leibler.queries.labels import Observed, encode_evidence

if TYPE_CHECKING:
    import pandas as pd

_CANDIDATES_AT_ONCE = 64
"""How many continuous nodes are regressed on in one call, which bounds its memory."""


def mutual_information(
    net: Network,
    x: Names,
    y: Names,
    given: Names = (),
    *,
    base: float = math.e,
    memory_limit: float | None = None,
) -> float:
    """The exact mutual information between x and y, averaged over the values of those in `given`.

    Either all are discrete, or x and y are continuous and `given` holds every discrete node that
    their distribution depends on. Other cases are mixtures with no closed form, and are refused.

    Args:
        net: The network.
        x: One name or several.
        y: One name or several.
        given: The nodes to condition on.
        base: The base of the logarithm. The default gives nats, and 2 gives bits.
        memory_limit: Bytes; by default half of what is available.

    Returns:
        The information. It is `inf` if x determines a continuous y.

    Example:
        >>> import leibler as lb
        >>> net = lb.Network([lb.Gaussian("x"), lb.Gaussian("y", ["x"], weights=[1])])
        >>> round(lb.mutual_information(net, "x", "y", base=2), 6)
        0.5
    """
    no_evidence = encode_evidence(net, None)
    unit = nats_per_unit(base)
    budget = Budget(memory_limit)
    first, second, others = map(net.dag.indices, (x, y, conditions(given)))
    first = tuple(node for node in first if node not in others)
    second = tuple(node for node in second if node not in others)
    if not (first and second) or net.dag.d_separated(*map(net.dag.names, (first, second, others))):
        return 0.0
    discrete, continuous = by_kind(tuple(dict.fromkeys(others + first + second)), net.sizes)
    _, (answer,) = ask(net, no_evidence, [Question(discrete, continuous)], budget, None)
    if not continuous:
        return _discrete_information(answer, first, second) / unit
    _require_normal(net, answer, others)

    def variables(nodes: Scope) -> list[int]:
        return [continuous.index(node) for node in nodes if node in continuous]

    root = answer.moments.root
    information = _normal_information(root, variables(first), variables(second), variables(others))
    return _average(net, answer, information, budget) / unit


def _require_normal(net: Network, answer: Answer, given: Scope) -> None:
    """Refuse a distribution that is still a mixture once these nodes are given."""
    mixed_over = [node for node in answer.scope if node not in given and net.sizes[node] > 1]
    if mixed_over:
        raise InputError(
            f"this mutual information mixes over {listing(net.dag.names(mixed_over))}, so it has "
            "no exact form; with continuous nodes, every discrete node involved must be in given"
        )


def _average(net: Network, answer: Answer, information: Floats, budget: Budget) -> float:
    """The mean over the answer's configurations. An infinite value counts however rare it is."""
    infinite = np.isinf(information)
    if infinite.any():
        (support,) = possible(net, [answer.scope], budget)
        if (infinite & support[..., None]).any():
            return math.inf
    return float((np.where(infinite, 0.0, information) * answer.weight).sum())


def information_ranking(
    net: Network,
    target: str,
    evidence: Observed = None,
    *,
    base: float = math.e,
    memory_limit: float | None = None,
) -> "pd.Series[float]":
    """How much observing each other node would tell about `target`, given the evidence.

    Args:
        net: The network.
        target: A node that is not observed.
        evidence: As for `marginals`.
        base: The base of the logarithm. The default gives nats, and 2 gives bits.
        memory_limit: Bytes; by default half of what is available.

    Returns:
        Each unobserved node's mutual information with the target, highest first. It is NaN where
        there is no exact form: between a discrete and a continuous node, and between continuous
        nodes whose distribution depends on an unobserved discrete one.

    Example:
        >>> import leibler as lb
        >>> rough = lb.Gaussian("rough", ["x"], weights=[1], sd=2)
        >>> fine = lb.Gaussian("fine", ["x"], weights=[1], sd=0.1)
        >>> list(lb.information_ranking(lb.Network([lb.Gaussian("x"), rough, fine]), "x").index)
        ['fine', 'rough']
    """
    import pandas as pd

    coded = encode_evidence(net, evidence)
    unit = nats_per_unit(base)
    budget = Budget(memory_limit)
    goal = net.dag.index(target)
    if goal in coded.known:
        raise InputError(f"the target {target!r} is already observed; leave it out of the evidence")
    candidates = tuple(node for node in range(len(net)) if node != goal and node not in coded.known)
    discrete, continuous = by_kind(candidates, net.sizes)
    if net.sizes[goal]:
        found = _discrete_candidates(net, goal, discrete, coded, budget, evidence)
    else:
        found = _continuous_candidates(net, goal, continuous, coded, budget, evidence)
    values = [found.get(node, math.nan) / unit for node in candidates]
    ranking = pd.Series(values, list(net.dag.names(candidates)), dtype=float, name="information")
    return ranking.sort_values(ascending=False, kind="stable")


def _discrete_candidates(
    net: Network, goal: int, candidates: Scope, coded: Evidence, budget: Budget, evidence: Observed
) -> dict[int, float]:
    """Each candidate's information about a discrete goal. `evidence` is for wording a refusal."""
    found: dict[int, float] = {}
    batches = list(budget.batches(candidates, lambda node: 8 * net.sizes[goal] * net.sizes[node]))
    for batch in batches or [[]]:  # With no candidate, the evidence must still be possible.
        _, answers = ask(net, coded, [Question((goal, node)) for node in batch], budget, evidence)
        found |= {
            node: _discrete_information(answer, (goal,), (node,))
            for node, answer in zip(batch, answers, strict=True)
        }
        del answers  # Before the next are found.
    return found


def _continuous_candidates(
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


def _discrete_information(answer: Answer, x: Scope, y: Scope) -> float:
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


def _normal_information(root: Floats, x: list[int], y: list[int], given: list[int]) -> Floats:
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
