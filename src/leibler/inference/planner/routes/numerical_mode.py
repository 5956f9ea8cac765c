"""The jointly most probable states of discrete nodes in parts that have no closed form.

Where they have few joint states, all are compared. Otherwise the best of some posterior draws is
improved one node at a time (Park and Darwiche 2004), which can end at a local maximum.
"""

import math
from collections.abc import Sequence

import numpy as np

from leibler.core.arrays import Floats, Ints, Scope, code_type
from leibler.inference.pattern import EvidencePattern
from leibler.inference.planner.questions import Question
from leibler.inference.planner.routes.numerical import NumericalRoute
from leibler.inference.sampling.integration import MOST_LISTED, Effort
from leibler.inference.sampling.parts import Part, parts_of_table
from leibler.inference.sampling.posterior import Proposal
from leibler.network.evidence import Evidence

_STARTS = 128
_MOST_STEPS = 100
_COMPARING = Effort(ample=2**10, most=2**10)
"""Candidates share their points, so few are needed to rank them."""


def with_best_states(route: NumericalRoute, table: Evidence, maximised: Sequence[int]) -> Evidence:
    """The table with these nodes filled in, in the parts that the exact engines are not given."""
    net = route.net
    columns = table.columns
    for node in maximised:
        absent = np.full(table.count, -1, code_type(net.sizes[node]))
        columns[node] = columns.get(node, absent).copy()
    for part, rows in parts_of_table(net.structure, table, [(n,) for n in maximised]).items():
        nodes = tuple([node for node in part.hidden if node in maximised])
        if not nodes or route.closed.cut.isdisjoint(part.nodes):
            continue
        shape = net.shape(nodes)
        if math.prod(shape) <= MOST_LISTED:
            (answer,) = route.integrate(part, table, rows, [Question(nodes)]).answers
            best = np.array(np.unravel_index(answer.value.argmax(axis=1), shape))
        elif part.numerical:
            best = np.transpose([_climb(route, part, table, row, nodes) for row in rows[:, None]])
        else:
            continue
        for node, codes in zip(nodes, best, strict=True):
            columns[node][rows] = codes
    return Evidence.of(table.count, columns)


def _climb(route: NumericalRoute, part: Part, table: Evidence, row: Ints, nodes: Scope) -> Ints:
    """(nodes,): states for one row that no change of a single one improves."""
    evidence = part.evidence(route.net.structure, table, row)
    proposal = Proposal(route.closed, part, EvidencePattern.of(evidence), nodes, route.budget)
    rng = np.random.default_rng(route.seed)
    uniforms = rng.random((len(proposal.normal) + len(proposal.discrete), _STARTS))
    drawn, _ = proposal.draw(proposal.given(evidence), uniforms, rng)
    candidates = np.unique([drawn.known[node] for node in nodes], axis=1)
    best = candidates[:, _log_joint(route, table.select(row), nodes, candidates).argmax()]
    for _ in range(_MOST_STEPS):
        candidates = _with_neighbours(best, route.net.shape(nodes))
        winner = _log_joint(route, table.select(row), nodes, candidates).argmax()
        if not winner:
            break
        best = candidates[:, winner]
    return np.asarray(best)


def _with_neighbours(states: Ints, shape: tuple[int, ...]) -> Ints:
    """(nodes, candidates): these states, and then all that differ from them in one node."""
    candidates = [states]
    for position, size in enumerate(shape):
        for change in range(1, size):
            candidates.append(states.copy())
            candidates[-1][position] = (states[position] + change) % size
    return np.transpose(candidates)


def _log_joint(route: NumericalRoute, row: Evidence, nodes: Scope, candidates: Ints) -> Floats:
    """(candidates,): the log probability of one row of evidence with each."""
    count = candidates.shape[1]
    states = dict(zip(nodes, candidates, strict=True))
    columns = {node: column.repeat(count) for node, column in row.columns.items()}
    logs = route.log_evidence(Evidence.of(count, columns | states), _COMPARING).value
    for node in row.soft.keys() & states.keys():
        logs += row.soft[node][states[node]]
    return logs
