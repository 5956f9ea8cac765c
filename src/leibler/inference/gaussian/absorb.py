"""A network that has its evidence built in, so that a forward sweep gives posterior moments."""

import math
from collections import defaultdict

import numpy as np

from leibler.core.memory import Budget
from leibler.core.moments import regress
from leibler.graph.walks import reachable
from leibler.inference.gaussian.conditioning import Block, connected_blocks
from leibler.inference.planner.query import Query
from leibler.inference.planner.questions import Question
from leibler.network import Discrete, Gaussian, Labelled, Network
from leibler.network.evidence import Evidence


def absorbed(net: Network, evidence: Evidence, budget: Budget) -> Network:
    """The hidden ancestors of one row of evidence take their posterior, if that evidence is possible.

    Known nodes are left for the caller to clamp. A continuous ancestor with no child elsewhere is left as it is.
    """
    ancestry, rank = (
        reachable(net.dag.parent_indices, [*evidence.known, *evidence.soft]),
        net.dag.ranks.__getitem__,
    )
    ordered = evidence.free(tuple(sorted(ancestry, key=rank)))
    ties = [evidence.free(net.conditionals[node].scope) for node in ancestry if net.sizes[node]]
    questions = []
    for group in connected_blocks(net.structure, ancestry, evidence.known):
        ties.append(Block(net, group, evidence).switches)
        if border := [
            v
            for v in evidence.free(tuple(group))
            if not ancestry.issuperset(net.dag.child_indices[v])
        ]:
            questions.append(Question(ties[-1], tuple(border)))
    # Eliminating the last node first keeps each new parent before its child, which is the way that a sweep goes.
    buckets: defaultdict[int, set[int]] = defaultdict(set)
    for tie in filter(None, ties):
        buckets[max(tie, key=rank)].update(tie)
    for node in filter(net.sizes.__getitem__, reversed(ordered)):
        questions.append(Question(scope := tuple(sorted(buckets.pop(node), key=rank))))
        budget.require(8 * math.prod(net.shape(scope)), "absorbing the evidence")
        if len(scope) > 1:
            buckets[scope[-2]].update(scope[:-1])
    log_evidence, answers = Query(net, evidence, questions, budget).run(evidence)
    if log_evidence[0] == -np.inf:
        return net
    members = list(net.members)
    for question, (scope, (weight, mean, root)) in zip(questions, answers, strict=True):
        if not question.continuous:
            table, (*parents, name) = weight[..., 0], net.dag.names(scope)
            table = np.where(table.any(-1, keepdims=True), table, 1.0)
            members[scope[-1]] = Discrete(
                name, net.states[name] or (), table / table.sum(-1, keepdims=True), parents
            )
            continue
        for end, node in enumerate(question.continuous, 1):
            table, sd = regress(mean[..., 0, :end], root[..., 0, :end, :])
            *parents, name = net.dag.names(scope + question.continuous[:end])
            members[node] = Gaussian(name, parents, table[..., 0], table[..., 1:], sd)
    return Network(members)


def clamp(net: Network, coded: Evidence) -> Network:
    """Replace each known node by a constant."""
    if not coded.known:
        return net
    members = list(net.members)
    for index, (value,) in coded.known.items():
        node = members[index]
        if isinstance(node, Labelled):
            members[index] = Discrete(node.name, node.states, np.arange(len(node.states)) == value)
        else:
            members[index] = Gaussian(node.name, intercept=value, sd=0)
    return Network(
        members,
        undecided=[arc for arc in net.dag.undecided if net.dag.index(arc[1]) not in coded.known],
    )
