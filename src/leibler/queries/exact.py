"""Exact posteriors for one set of evidence."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leibler.core.arguments import Names
from leibler.core.arrays import Floats, Ints, Scope
from leibler.core.errors import InputError, listing
from leibler.core.memory import Budget
from leibler.inference.lognormal import log_jacobian, mixture_moments
from leibler.inference.pattern import EvidencePattern
from leibler.inference.planner.plan import Route
from leibler.inference.planner.query import QueryPlan
from leibler.inference.planner.questions import Answer, Question
from leibler.inference.planner.routes.most_probable import MostProbablePlan
from leibler.network import Labelled, Network
from leibler.network.evidence import Evidence
from leibler.queries.labels import (
    Observed,
    encode_evidence,
    given_numbers,
    impossible,
    target_indices,
)
from leibler.queries.results import Configuration, JointMoments, MeanAndSd, Posterior, Probabilities

if TYPE_CHECKING:
    import pandas as pd


def marginals(
    net: Network,
    evidence: Observed = None,
    targets: Names | None = None,
    *,
    memory_limit: float | None = None,
) -> Posterior:
    """The exact posterior of each target: `post["wet"]["yes"]`, `post["flow"].mean` and `.sd`.

    Args:
        net: The network.
        evidence: A state or a number for each observed node. A dict with a likelihood for each of a
            node's states is soft evidence. Impossible evidence raises `ImpossibleEvidenceError`.
        targets: One name or several; by default every node.
        memory_limit: Bytes; by default half of what is available.

    Returns:
        A `Posterior`, which also has the evidence's log probability as `.log_evidence`.

    Example:
        >>> import leibler as lb
        >>> rain = lb.Discrete("rain", ["no", "yes"], [0.8, 0.2])
        >>> net = lb.Network([rain, lb.Gaussian("flow", ["rain"], intercept=[1, 5])])
        >>> lb.marginals(net, {"flow": 3})["rain"]
        {'no': 0.8, 'yes': 0.2}
    """
    return marginals_by(None, net, evidence, targets, Budget(memory_limit))


def marginals_by(
    route: Route | None, net: Network, evidence: Observed, targets: Names | None, budget: Budget
) -> Posterior:
    """What `marginals` gives, by a route that is forced, or else by the cheapest."""
    coded = encode_evidence(net, evidence)
    return _posterior(net, coded, target_indices(net, targets), budget, evidence, route)


def _posterior(
    net: Network,
    coded: Evidence,
    nodes: Scope,
    budget: Budget,
    evidence: Observed,
    route: Route | None = None,
) -> Posterior:
    hidden = coded.free(nodes)
    linear = [node for node in hidden if node not in net.logged]
    questions = [Question.about(net.structure, node) for node in linear]
    log_evidence, answers = ask(net, coded, questions, budget, evidence, route)
    answer_for = dict(zip(linear, answers, strict=True))
    if logged := [node for node in hidden if node in net.logged]:
        _, answers = ask(net, coded, [Question((), (node,)) for node in logged], budget, evidence)
        answer_for |= zip(logged, answers, strict=True)
    posterior = Posterior()
    posterior.log_evidence = log_evidence + float(log_jacobian(net, coded)[0])
    numbers = given_numbers(net, evidence)
    for node in nodes:
        member = net.members[node]
        if node in coded.known:
            posterior[member.name] = _certain(net, node, numbers.get(node, coded.known[node][0]))
        elif isinstance(member, Labelled):
            probabilities = answer_for[node].weight[:, 0].tolist()
            posterior[member.name] = Probabilities(member.states, probabilities)
        elif node in net.logged:
            components = answer_for[node].broadcast().reshaped(-1)
            mean, variance = mixture_moments(components, np.ones(1, bool))
            posterior[member.name] = MeanAndSd(mean.item(), math.sqrt(variance.item()))
        else:
            moments = answer_for[node].pooled()
            posterior[member.name] = MeanAndSd(float(moments.mean[0]), float(moments.sd[0]))
    return posterior


def _certain(net: Network, node: int, value: float) -> Probabilities | MeanAndSd:
    """The posterior of a node that is observed to have this code or number."""
    member = net.members[node]
    if not isinstance(member, Labelled):
        return MeanAndSd(float(value), 0.0)
    probabilities = [0.0] * len(member.states)
    probabilities[int(value)] = 1.0
    return Probabilities(member.states, probabilities)


def joint(
    net: Network, targets: Names, evidence: Observed = None, *, memory_limit: float | None = None
) -> "pd.Series[float] | JointMoments":
    """The exact joint posterior of some nodes.

    Args:
        net: The network.
        targets: One name or several: all discrete, or all continuous.
        evidence: As in `marginals`.
        memory_limit: Bytes; by default half of what is available.

    Returns:
        For discrete targets, a Series with a level of its index for each, and with the evidence's
        log probability in `.attrs["log_evidence"]`. For continuous ones, their `JointMoments`.

    Example:
        >>> import leibler as lb
        >>> net = lb.Network([lb.Gaussian("x"), lb.Gaussian("y", ["x"], weights=[2])])
        >>> lb.joint(net, ["x", "y"]).covariance.round(6).to_numpy().tolist()
        [[1.0, 2.0], [2.0, 5.0]]
    """
    import pandas as pd

    coded = encode_evidence(net, evidence)
    budget = Budget(memory_limit)
    nodes = target_indices(net, targets)
    names = list(net.dag.names(nodes))
    states = [net.states[name] or () for name in names]
    if not nodes or any(states) != all(states):
        raise InputError(
            f"the targets [{listing(names)}] must be all discrete or all continuous; "
            "give the discrete ones as evidence to see the others in each configuration"
        )
    if not any(states):
        hidden = coded.free(nodes)
        logged = np.array([node in net.logged for node in hidden], bool)
        route = Route.ELIMINATION if logged.any() else None
        log_evidence, (answer,) = ask(net, coded, [Question((), nodes)], budget, evidence, route)
        log_evidence += float(log_jacobian(net, coded)[0])
        numbers = given_numbers(net, evidence)
        mean = np.array([numbers.get(node, 0.0) for node in nodes])
        matrix = np.zeros((len(nodes), len(nodes)))
        places = np.flatnonzero([node in hidden for node in nodes])
        components = answer.broadcast().reshaped(-1)
        mean[places], matrix[np.ix_(places, places)] = mixture_moments(components, logged)
        covariance = pd.DataFrame(matrix, names, names)
        return JointMoments(pd.Series(mean, names, name="mean"), covariance, log_evidence)

    log_evidence, (answer,) = ask(net, coded.loosened(nodes), [Question(nodes)], budget, evidence)
    if len(names) > 1:
        index: pd.Index = pd.MultiIndex.from_product(states, names=names)
    else:
        index = pd.Index(states[0], name=names[0])
    table = pd.Series(answer.weight.ravel(), index, name="probability")
    table.attrs["log_evidence"] = log_evidence + float(log_jacobian(net, coded)[0])
    return table


def most_probable(
    net: Network, evidence: Observed = None, *, memory_limit: float | None = None
) -> Configuration:
    """The most probable joint states of all nodes, given the evidence.

    Unobserved continuous nodes are integrated out to choose the states, and then take their means
    given those.

    Args:
        net: The network.
        evidence: As in `marginals`.
        memory_limit: Bytes; by default half of what is available.

    Returns:
        A `Configuration`: a dict with a state or a number for every node, and a `.probability`.

    Example:
        >>> import leibler as lb
        >>> rain = lb.Discrete("rain", ["no", "yes"], [0.8, 0.2])
        >>> net = lb.Network([rain, lb.Gaussian("flow", ["rain"], intercept=[1, 5])])
        >>> lb.most_probable(net, {"flow": 4})
        {'rain': 'yes', 'flow': 4.0}
    """
    coded = encode_evidence(net, evidence)
    budget = Budget(memory_limit)
    discrete = tuple(node for node, size in enumerate(net.sizes) if size)
    continuous = tuple(node for node, size in enumerate(net.sizes) if not size)
    best = Configuration()
    best.log_evidence, _ = ask(net, coded, [], budget, evidence)
    plan = MostProbablePlan(net.structure, EvidencePattern.of(coded), coded.free(discrete), budget)
    (log_joint,), codes = plan.run(net, coded)
    best.log_probability = min(float(log_joint) - best.log_evidence, 0.0)
    best.probability = math.exp(best.log_probability)
    best.log_evidence += float(log_jacobian(net, coded)[0])

    only_state: dict[int, Ints] = dict.fromkeys(discrete, np.zeros(1, int))
    chosen = replace(coded, known={**only_state, **coded.known, **codes}, soft={})
    means = _posterior(net, chosen, continuous, budget, evidence) if continuous else {}
    for node, member in enumerate(net.members):
        if isinstance(member, Labelled):
            best[member.name] = member.states[chosen.known[node][0]]
        else:
            best[member.name] = means[member.name].mean
    return best


def ask(
    net: Network,
    coded: Evidence,
    questions: Sequence[Question],
    budget: Budget,
    evidence: Observed,
    route: Route | None = Route.ELIMINATION,
) -> tuple[float, list[Answer]]:
    """The log probability of one row of evidence, and the answers.

    Impossible evidence is refused, in the user's words, which are `evidence`. The default route
    keeps a mixture's components apart; `None` lets the planner choose.
    """
    plan = QueryPlan(net.structure, EvidencePattern.of(coded), questions, budget, route)
    log_evidence, answers = plan.run(net, coded)
    if log_evidence == -math.inf:
        raise impossible(evidence)
    return log_evidence, answers


class ContinuousPosterior(NamedTuple):
    """The result of `joint_moments`."""

    log_evidence: float
    mean: Floats
    """(nodes,)."""
    root: Floats
    """(nodes, sources of noise): of the covariance."""


def joint_moments(
    net: Network, nodes: Scope, coded: Evidence, budget: Budget, evidence: Observed
) -> ContinuousPosterior:
    """The posterior moments of continuous nodes, of which some may be observed."""
    log_evidence, (answer,) = ask(net, coded, [Question((), nodes)], budget, evidence, route=None)
    moments = answer.pooled()
    hidden = [position for position, node in enumerate(nodes) if node not in coded.known]
    mean = np.array([coded.known[node][0] if node in coded.known else 0.0 for node in nodes])
    mean[hidden] = moments.mean
    root = np.zeros((len(nodes), moments.root.shape[1]))
    root[hidden] = moments.root
    return ContinuousPosterior(log_evidence, mean, root)
