"""Posteriors for one set of evidence."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leibler.core.arguments import Names, Seed
from leibler.core.arrays import Floats, Ints, Scope
from leibler.core.errors import InputError, listing
from leibler.core.memory import Budget
from leibler.inference.lognormal import log_jacobian, mixture_moments
from leibler.inference.pattern import EvidencePattern
from leibler.inference.planner.plan import Route
from leibler.inference.planner.questions import Answer, Question
from leibler.inference.planner.routes.most_probable import MostProbablePlan
from leibler.network import Labelled, Network
from leibler.network.evidence import Evidence
from leibler.queries.labels import (
    Observed,
    encode_evidence,
    given_numbers,
    target_indices,
)
from leibler.queries.query import Query, QueryOptions, ask, number
from leibler.queries.results import Configuration, JointMoments, MeanAndSd, Posterior, Probabilities

if TYPE_CHECKING:
    import pandas as pd

    from leibler.inference.sampling.integration import Integral


def marginals(
    net: Network,
    evidence: Observed = None,
    targets: Names | None = None,
    *,
    exact: bool = False,
    seed: Seed = 0,
    memory_limit: float | None = None,
) -> Posterior:
    """The posterior of each target: `post["wet"]["yes"]`, `post["flow"].mean` and `.sd`.

    Args:
        net: The network.
        evidence: A state or a number for each observed node. A dict with a likelihood for each of a
            node's states is soft evidence. Impossible evidence raises `ImpossibleEvidenceError`.
        targets: One name or several; by default every node.
        exact: Whether to raise `InexactError` if an answer has no closed form. By default it is
            found numerically, and its numbers are `Numerical`: floats that have a `.stderr`.
        seed: A seed or a NumPy generator, for numerical answers.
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
    return marginals_by(None, net, evidence, targets, Budget(memory_limit), exact, seed)


def marginals_by(
    route: Route | None,
    net: Network,
    evidence: Observed,
    targets: Names | None,
    budget: Budget,
    exact: bool = False,
    seed: Seed = 0,
) -> Posterior:
    """What `marginals` gives, by a route that is forced, or else by the cheapest."""
    coded = encode_evidence(net, evidence)
    nodes = target_indices(net, targets)
    query = Query(net, coded, nodes, QueryOptions(budget, exact, seed), evidence)
    return _posterior(query, nodes, route)


def _posterior(query: Query, nodes: Scope, route: Route | None = None) -> Posterior:
    net = query.net
    question = {node: Question.about(net.structure, node) for node in query.coded.free(nodes)}
    closed = [node for node in question if node not in query.inexact]
    linear = [question[node] for node in closed if node not in net.logged]
    posterior = Posterior()
    posterior.log_evidence, answers = query.exactly(linear, route)
    posterior.log_evidence_stderr = getattr(posterior.log_evidence, "stderr", None)
    exact = dict(zip(linear, answers, strict=True))
    exact |= query.listed([question[node] for node in closed if node in net.logged])
    numerical = query.integrated([each for each in question.values() if each not in exact])
    query.warn_if_inaccurate()

    numbers = given_numbers(net, query.evidence)
    for node in nodes:
        if node not in question:
            found = _certain(net, node, numbers.get(node, query.coded.known[node][0]))
        elif question[node] in exact:
            found = _exact_marginal(net, node, exact[question[node]])
        else:
            found = _numerical_marginal(net, node, numerical[question[node]])
        posterior[net.nodes[node]] = found
    return posterior


def _exact_marginal(net: Network, node: int, answer: Answer) -> Probabilities | MeanAndSd:
    member = net.members[node]
    if isinstance(member, Labelled):
        return Probabilities(member.states, answer.weight[:, 0].tolist())
    if node in net.logged:
        mean, variance = mixture_moments(answer.broadcast().reshaped(-1), np.ones(1, bool))
        return MeanAndSd(mean.item(), math.sqrt(variance.item()))
    moments = answer.pooled()
    return MeanAndSd(float(moments.mean[0]), float(moments.sd[0]))


def _numerical_marginal(net: Network, node: int, answer: "Integral") -> Probabilities | MeanAndSd:
    member = net.members[node]
    values = answer.value.ravel().tolist()
    errors = answer.stderr.ravel().tolist()
    if isinstance(member, Labelled):
        numbers = list(map(number, values, errors))
        return Probabilities(member.states, numbers, errors if any(errors) else None)
    mean, variance = values
    mean_error, variance_error = errors
    sd = math.sqrt(variance)
    sd_error = variance_error / (2 * sd) if sd else 0.0
    return MeanAndSd(number(mean, mean_error), number(sd, sd_error), mean_error)


def _certain(net: Network, node: int, value: float) -> Probabilities | MeanAndSd:
    """The posterior of a node that is observed to have this code or number."""
    member = net.members[node]
    if not isinstance(member, Labelled):
        return MeanAndSd(float(value), 0.0)
    probabilities = [0.0] * len(member.states)
    probabilities[int(value)] = 1.0
    return Probabilities(member.states, probabilities)


def joint(
    net: Network,
    targets: Names,
    evidence: Observed = None,
    *,
    exact: bool = False,
    seed: Seed = 0,
    memory_limit: float | None = None,
) -> "pd.Series[float] | JointMoments":
    """The joint posterior of some nodes.

    Args:
        net: The network.
        targets: One name or several: all discrete, or all continuous.
        evidence: As in `marginals`.
        exact: As in `marginals`.
        seed: As in `marginals`.
        memory_limit: Bytes; by default half of what is available.

    Returns:
        For discrete targets, a Series with a level of its index for each, and with the evidence's
        log probability in `.attrs["log_evidence"]`. For continuous ones, their `JointMoments`.
        If the answer is numerical, each Series or frame has `.attrs["stderr"]`, which is its
        largest standard error.

    Example:
        >>> import leibler as lb
        >>> net = lb.Network([lb.Gaussian("x"), lb.Gaussian("y", ["x"], weights=[2])])
        >>> lb.joint(net, ["x", "y"]).covariance.round(6).to_numpy().tolist()
        [[1.0, 2.0], [2.0, 5.0]]
    """
    coded = encode_evidence(net, evidence)
    budget = Budget(memory_limit)
    nodes = target_indices(net, targets)
    sizes = net.shape(nodes)
    if not nodes or any(sizes) != all(sizes):
        raise InputError(
            f"the targets [{listing(net.dag.names(nodes))}] must be all discrete or all "
            "continuous; give the discrete ones as evidence to see the others in each configuration"
        )
    query = Query(net, coded, nodes, QueryOptions(budget, exact, seed), evidence)
    found = _joint_table(query, nodes) if any(sizes) else _joint_continuous(query, nodes)
    query.warn_if_inaccurate()
    return found


def _joint_table(query: Query, nodes: Scope) -> "pd.Series[float]":
    import pandas as pd

    net = query.net
    known = query.coded.known
    question = Question(query.coded.free(nodes))
    stderr = 0.0
    if query.inexact.isdisjoint(nodes):
        log_evidence, (answer,) = query.exactly([question])
        probabilities = answer.weight
    else:
        log_evidence, _ = query.exactly([])
        probabilities, errors = query.integrated([question])[question]
        stderr = float(errors.max())
    if len(question.discrete) < len(nodes):
        whole = np.zeros(net.shape(nodes))
        agreeing = tuple([known[node][0] if node in known else slice(None) for node in nodes])
        whole[agreeing] = probabilities.reshape(net.shape(question.discrete))
        probabilities = whole

    names = list(net.dag.names(nodes))
    states = [net.states[name] or () for name in names]
    if len(names) > 1:
        index: pd.Index = pd.MultiIndex.from_product(states, names=names)
    else:
        index = pd.Index(states[0], name=names[0])
    table = pd.Series(probabilities.ravel(), index, name="probability")
    table.attrs["log_evidence"] = log_evidence
    if stderr:
        table.attrs["stderr"] = stderr
    return table


def _joint_continuous(query: Query, nodes: Scope) -> JointMoments:
    import pandas as pd

    net = query.net
    hidden = query.coded.free(nodes)
    question = Question((), hidden)
    logged = np.array([node in net.logged for node in hidden], bool)
    has_closed_form = query.inexact.isdisjoint(hidden)
    # Only a lognormal needs the mixture's components.
    pooled = [question] if has_closed_form and not logged.any() else []
    log_evidence, answers = query.exactly(pooled, route=None)
    if has_closed_form and logged.any():
        answers = list(query.listed([question]).values())

    numbers = given_numbers(net, query.evidence)
    mean = np.array([numbers.get(node, 0.0) for node in nodes])
    covariance = np.zeros((len(nodes), len(nodes)))
    places = np.flatnonzero([node not in numbers for node in nodes])
    stderr = None
    if answers:
        components = answers[0].broadcast().reshaped(-1)
        mean[places], covariance[np.ix_(places, places)] = mixture_moments(components, logged)
    else:
        value, stderr = query.integrated([question])[question]
        mean[places] = value[0]
        covariance[np.ix_(places, places)] = value[1:]

    names = list(net.dag.names(nodes))
    found = JointMoments(
        pd.Series(mean, names, name="mean"), pd.DataFrame(covariance, names, names), log_evidence
    )
    if stderr is not None:
        found.mean.attrs["stderr"] = float(stderr[0].max())
        found.covariance.attrs["stderr"] = float(stderr[1:].max())
    return found


def most_probable(
    net: Network,
    evidence: Observed = None,
    *,
    exact: bool = False,
    seed: Seed = 0,
    memory_limit: float | None = None,
) -> Configuration:
    """The most probable joint states of all nodes, given the evidence.

    Unobserved continuous nodes are integrated out to choose the states, and then take their means
    given those.

    Args:
        net: The network.
        evidence: As in `marginals`.
        exact: As in `marginals`.
        seed: As in `marginals`.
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
    options = QueryOptions(Budget(memory_limit), exact, seed)
    discrete = tuple(node for node, size in enumerate(net.sizes) if size)
    continuous = tuple(node for node, size in enumerate(net.sizes) if not size)
    query = Query(net, coded, discrete, options, evidence)
    best = Configuration()
    best.log_evidence, _ = query.exactly([])
    log_joint, chosen = _best_states(query, discrete)
    query.warn_if_inaccurate()
    stderr = sum(getattr(each, "stderr", 0.0) for each in (log_joint, best.log_evidence))
    best.log_probability = number(min(log_joint - best.log_evidence, 0.0), stderr)
    probability = math.exp(best.log_probability)
    best.probability = number(probability, probability * stderr)

    means: dict[str, MeanAndSd] = {}
    if continuous:
        means = _posterior(Query(net, chosen, continuous, options, evidence), continuous)
    for node, member in enumerate(net.members):
        if isinstance(member, Labelled):
            best[member.name] = member.states[chosen.known[node][0]]
        else:
            best[member.name] = means[member.name].mean
    return best


def _best_states(query: Query, discrete: Scope) -> tuple[float, Evidence]:
    """The log density of the evidence with the best states, and the evidence with those."""
    given = query.coded
    log_joint = float(log_jacobian(query.net, given)[0])
    stderr = 0.0
    if query.cut:
        from leibler.inference.planner.routes.numerical_mode import with_best_states

        known = with_best_states(query.numerical, given, given.free(discrete)).known
        log_joint += sum(logs[known[node][0]] for node, logs in given.soft.items() if node in known)
        soft = {node: logs for node, logs in given.soft.items() if node not in known}
        given = Evidence(1, known, soft=soft)
        (log_ratio,), (stderr,) = query.numerical.log_ratio(given)
        log_joint += log_ratio
    net = query.closed_net
    pattern = EvidencePattern.of(given)
    plan = MostProbablePlan(net.structure, pattern, given.free(discrete), query.options.budget)
    (log_closed,), codes = plan.run(net, given)
    only_state: dict[int, Ints] = dict.fromkeys(discrete, np.zeros(1, int))
    chosen = Evidence(1, {**only_state, **given.known, **codes})
    return number(log_joint + log_closed, stderr), chosen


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
