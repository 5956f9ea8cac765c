"""Exact posteriors for one set of evidence."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from leibler.core.arguments import Names
from leibler.core.arrays import Floats, Scope
from leibler.core.errors import InputError, listing
from leibler.core.memory import Budget
from leibler.core.moments import norms
from leibler.inference.planner.downstream import downstream_moments
from leibler.inference.planner.query import Choice, Query
from leibler.inference.planner.questions import Answer, Question
from leibler.network import Labelled, Network
from leibler.network.evidence import Evidence
from leibler.queries.labels import Observed, as_dict, encode_evidence, impossible, target_indices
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
    """
    coded, budget = encode_evidence(net, evidence), Budget(memory_limit)
    nodes = target_indices(net, targets)
    hidden = coded.free(nodes)
    moments = downstream_moments(
        net, coded, [(node,) for node in hidden if not net.sizes[node]], budget
    )
    asked = [node for node in hidden if (node,) not in moments]
    questions = [Question.about(net.structure, node) for node in asked]
    posterior = Posterior()
    posterior.log_evidence, answers = ask(net, coded, questions, budget, evidence)
    found = dict(zip(asked, answers, strict=True))
    for node in nodes:
        member, value = net.members[node], coded.known.get(node)
        if isinstance(member, Labelled):
            weights = (
                found[node].weight[:, 0]
                if value is None
                else 1.0 * (np.arange(net.sizes[node]) == value)
            )
            posterior[member.name] = Probabilities(member.states, weights.tolist())
        elif value is not None:
            posterior[member.name] = MeanAndSd(float(value[0]), 0.0)
        else:
            mean, root = moments.get((node,)) or pooled(found[node])
            posterior[member.name] = MeanAndSd(float(mean[0]), float(norms(root)[0]))
    return posterior


def joint(
    net: Network, targets: Names, evidence: Observed = None, *, memory_limit: float | None = None
) -> "pd.Series[float] | JointMoments":
    """The exact joint posterior of some nodes. The other arguments are those of `marginals`.

    For discrete targets it is a Series with a level of its index for each, and with the evidence's log
    probability in `.attrs["log_evidence"]`. For continuous ones it has their `.mean` and `.covariance`.
    """
    import pandas as pd

    coded, budget = encode_evidence(net, evidence), Budget(memory_limit)
    nodes = target_indices(net, targets)
    names = list(net.dag.names(nodes))
    states = [member.states for name in names if isinstance(member := net[name], Labelled)]
    if not nodes or 0 < len(states) < len(nodes):
        raise InputError(
            f"the targets [{listing(names)}] must be all discrete or all continuous; "
            "give the discrete ones as evidence to see the others in each configuration"
        )
    if states:
        log_evidence, (answer,) = ask(
            net, coded.loosened(nodes), [Question(nodes)], budget, evidence
        )
        index = (
            pd.MultiIndex.from_product(states, names=names)
            if len(names) > 1
            else pd.Index(states[0], name=names[0])
        )
        table = pd.Series(answer.weight.ravel(), index, name="probability")
        table.attrs["log_evidence"] = log_evidence
        return table
    log_evidence, mean, root = joint_moments(net, nodes, coded, budget, evidence)
    return JointMoments(
        pd.Series(mean, names, name="mean"), pd.DataFrame(root @ root.T, names, names), log_evidence
    )


def most_probable(
    net: Network, evidence: Observed = None, *, memory_limit: float | None = None
) -> Configuration:
    """The most probable joint states of all nodes, given the evidence. The arguments are those of `marginals`.

    Unobserved continuous nodes are integrated out to choose the states, and then take their means given those.
    """
    coded, budget = encode_evidence(net, evidence), Budget(memory_limit)
    best = Configuration()
    questions = [
        Question((node,)) for node, size in enumerate(net.sizes) if size and node not in coded.known
    ]
    best.log_evidence = ask(net, coded, [], budget, evidence)[0]
    log_weight, codes = Choice(net, coded, questions, budget).choose(coded)
    best.log_probability = min(float(log_weight[0]) - best.log_evidence, 0.0)
    best.probability = math.exp(best.log_probability)
    states = {
        node: int(value[0]) for node, value in {**coded.known, **codes}.items() if net.sizes[node]
    }
    chosen = {
        m.name: m.states[states.get(i, 0)]
        for i, m in enumerate(net.members)
        if isinstance(m, Labelled)
    }
    rest = [name for name in net if name not in chosen]
    means = (
        marginals(net, as_dict(evidence) | chosen, rest, memory_limit=memory_limit) if rest else {}
    )
    best.update((name, chosen[name] if name in chosen else means[name].mean) for name in net)
    return best


def ask(
    net: Network, coded: Evidence, questions: Sequence[Question], budget: Budget, evidence: Observed
) -> tuple[float, list[Answer]]:
    """The log probability of one row of evidence, which must be possible, and the answers."""
    log_evidence, answers = Query(net, coded, questions, budget).run(coded)
    if log_evidence[0] == -np.inf:
        raise impossible(evidence)
    return float(log_evidence[0]), answers


def joint_moments(
    net: Network, nodes: Scope, coded: Evidence, budget: Budget, evidence: Observed
) -> tuple[float, Floats, Floats]:
    """The log evidence, and the posterior mean and a root of the covariance of continuous nodes."""
    free = coded.free(nodes)
    swept = downstream_moments(net, coded, [free], budget) if free and any(net.sizes) else {}
    log_evidence, answers = ask(
        net, coded, [] if swept else [Question((), nodes)], budget, evidence
    )
    hidden = [position for position, node in enumerate(nodes) if node not in coded.known]
    mean = np.array([coded.known[node][0] if node in coded.known else 0.0 for node in nodes])
    mean[hidden], loadings = (
        (swept.get(free) or pooled(answers[0])) if hidden else (np.zeros(0), np.zeros((0, 0)))
    )
    root = np.zeros((len(nodes), loadings.shape[1]))
    root[hidden] = loadings
    return log_evidence, mean, root


def pooled(answer: Answer) -> tuple[Floats, Floats]:
    """One row's mean and a root of its covariance, with the switches summed out."""
    moments = answer.pooled()
    return moments.mean, moments.root
