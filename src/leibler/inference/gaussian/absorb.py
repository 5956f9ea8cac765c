"""Building one row of evidence into a network, so that its prior moments are the posterior ones.

*Clamping* replaces each known node by a constant, as an intervention does. That is right for a
node whose hidden ancestors the evidence says nothing about. For any other, the evidence must first
be *absorbed* (Shachter, 1989): its hidden ancestors take their joint posterior, written by the
chain rule as new families. This adds no method of conditioning: those come from one elimination.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from leibler.core.arrays import Floats, Scope
from leibler.core.memory import Budget
from leibler.core.moments import Moments
from leibler.graph import Dag
from leibler.graph.family import Family
from leibler.graph.walks import reachable
from leibler.inference.gaussian.conditioning import GaussianBlock, connected_blocks
from leibler.inference.pattern import EvidencePattern
from leibler.inference.planner.questions import Answer, Question
from leibler.network import Conditional, ConditionalTable, LinearGaussian
from leibler.network.evidence import Evidence
from leibler.network.structure import Structure


def absorbing_questions(
    structure: Structure, pattern: EvidencePattern, budget: Budget
) -> list[Question]:
    """The posteriors from which the hidden ancestors of the evidence get their new families.

    A continuous ancestor needs none unless it has a child outside the ancestry.
    """
    dag = structure.dag
    ancestry = reachable(dag.parent_indices, pattern.nodes)
    discrete = [
        node for node in sorted(ancestry, key=dag.ranks.__getitem__) if structure.sizes[node]
    ]
    factor_scopes = [pattern.free(structure.families[node].scope) for node in discrete]
    questions = []
    for nodes in connected_blocks(structure, ancestry, pattern.known):
        block = GaussianBlock(structure, nodes, pattern)
        factor_scopes.append(block.discrete)
        hidden = pattern.free(tuple(nodes))
        border = [node for node in hidden if not ancestry.issuperset(dag.child_indices[node])]
        if border:
            questions.append(Question(block.discrete, tuple(border)))
    for clique in _cliques(dag, pattern.free(tuple(discrete)), factor_scopes):
        budget.require(8 * math.prod(structure.shape(clique)), "absorbing the evidence")
        questions.append(Question(clique))
    return questions


def _cliques(dag: Dag, nodes: Scope, factor_scopes: Sequence[Scope]) -> Iterator[Scope]:
    """Each node after its new parents, which are its neighbours when it is eliminated.

    The last node is eliminated first, so that a new parent still comes before its child.
    """
    rank = dag.ranks.__getitem__
    buckets: defaultdict[int, set[int]] = defaultdict(set)
    for scope in filter(None, factor_scopes):
        buckets[max(scope, key=rank)].update(scope)
    for node in reversed(nodes):
        clique = tuple(sorted(buckets.pop(node), key=rank))
        yield clique
        parents = clique[:-1]
        if parents:
            buckets[parents[-1]].update(parents)


def new_families(
    structure: Structure, pattern: EvidencePattern, questions: Sequence[Question]
) -> dict[int, Family]:
    """The families of the clamped nodes, and of those that take the answers to these questions."""
    parents: dict[int, Scope] = dict.fromkeys(pattern.known, ())
    for discrete, continuous in questions:
        if not continuous:
            parents[discrete[-1]] = discrete[:-1]
        for position, node in enumerate(continuous):
            parents[node] = discrete + continuous[:position]
    return {node: Family.of(node, each, structure.sizes) for node, each in parents.items()}


def with_families(structure: Structure, changed: Mapping[int, Family]) -> Structure:
    """The structure in which these nodes have other parents, and are defined closed forms."""
    if not changed:
        return structure
    families = tuple(changed.get(family.node, family) for family in structure.families)
    names = structure.dag.nodes
    arcs = [(names[parent], names[family.node]) for family in families for parent in family.parents]
    return replace(
        structure,
        dag=Dag(names, arcs),
        families=families,
        inexact=structure.inexact.difference(changed),
        undefined=structure.undefined.difference(changed),
    )


def clamped(families: Sequence[Family], evidence: Evidence) -> Iterator[Conditional]:
    """A constant for each known node."""
    for node, column in evidence.known.items():
        family = families[node]
        if family.size:
            yield ConditionalTable(family, 1.0 * (np.arange(family.size) == column[0]))
        else:
            yield LinearGaussian(family, coefficients=column[:1], sd=np.zeros(()))


def absorbed(
    families: Sequence[Family], questions: Sequence[Question], answers: Sequence[Answer]
) -> Iterator[Conditional]:
    """The new conditionals, from the answers to `absorbing_questions`."""
    for question, answer in zip(questions, answers, strict=True):
        weight = answer.weight[..., 0]
        if not question.continuous:
            yield ConditionalTable(families[question.discrete[-1]], _given_the_others(weight))
            continue
        moments = Moments(weight, answer.moments.mean[..., 0, :], answer.moments.root[..., 0, :, :])
        for count, node in enumerate(question.continuous, 1):
            regression = moments.of(slice(count)).regression()
            yield LinearGaussian(families[node], regression.coefficients, regression.sd)


def _given_the_others(joint: Floats) -> Floats:
    """The distribution of the last axis given the others; uniform where those are impossible."""
    joint = np.where(joint.any(-1, keepdims=True), joint, 1.0)
    return np.asarray(joint / joint.sum(-1, keepdims=True))
