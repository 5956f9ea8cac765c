"""The jointly most probable states of discrete nodes in parts that have no closed form.

Where they have few joint states, all are compared. Otherwise only those that the integrals depend
on are searched, since elimination finds the best states of the rest given theirs. If they too are
many, the best of some posterior draws is improved one node at a time (Park and Darwiche 2004),
which can end at a local maximum.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leibler.core.arrays import Floats, Ints, Scope, code_type
from leibler.inference.pattern import EvidencePattern
from leibler.inference.planner.questions import Question
from leibler.inference.planner.routes.most_probable import MostProbablePlan
from leibler.inference.planner.routes.numerical import NumericalRoute
from leibler.inference.sampling.integration import MOST_LISTED, Effort
from leibler.inference.sampling.parts import Part, parts_of_table
from leibler.inference.sampling.posterior import Proposal
from leibler.network.evidence import Evidence

_STARTS = 128
"""The most candidates that a search starts from."""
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
            searches = (_Search(route, part, table.select(row), nodes) for row in rows[:, None])
            best = np.transpose([search.best_states() for search in searches])
        else:
            continue
        for node, codes in zip(nodes, best, strict=True):
            columns[node][rows] = codes
    return Evidence.of(table.count, columns)


class _Search:
    """A search for the best states of some `nodes` of a part, in one row."""

    def __init__(self, route: NumericalRoute, part: Part, row: Evidence, nodes: Scope) -> None:
        self._route = route
        self._part = part
        self._row = replace(Evidence.of(1, row.columns), soft=row.soft)
        self._nodes = nodes
        self._searched = _coupled_nodes(route, part, nodes)

    def best_states(self) -> Ints:
        """(nodes,)."""
        shape = self._route.net.shape(self._searched)
        if math.prod(shape) <= _STARTS:
            candidates: Ints = np.indices(shape).reshape(len(shape), math.prod(shape))
        else:
            candidates = self._climb(shape)[:, None]
        logs, completed = self._completed(candidates)
        return np.array([completed.known[node][logs.argmax()] for node in self._nodes])

    def _climb(self, shape: tuple[int, ...]) -> Ints:
        """(searched nodes,): states that no change of a single one improves."""
        route = self._route
        evidence = self._part.evidence(route.net.structure, self._row, np.arange(1))
        pattern = EvidencePattern.of(evidence)
        proposal = Proposal(route.closed, self._part, pattern, self._searched, route.budget)
        rng = np.random.default_rng(route.seed)
        uniforms = rng.random((len(proposal.normal) + len(proposal.discrete), _STARTS))
        drawn, _ = proposal.draw(proposal.given(evidence), uniforms, rng)
        candidates = np.unique([drawn.known[node] for node in self._searched], axis=1)
        best: Ints = candidates[:, self._completed(candidates)[0].argmax()]
        for _step in range(_MOST_STEPS):
            candidates = _with_neighbours(best, shape)
            winner = self._completed(candidates)[0].argmax()
            if not winner:
                break
            best = candidates[:, winner]
        return best

    def _completed(self, candidates: Ints) -> tuple[Floats, Evidence]:
        """The row with each candidate and the other nodes' best states, and its log probability."""
        route = self._route
        count = candidates.shape[1]
        known = {node: column.repeat(count) for node, column in self._row.known.items()}
        known |= zip(self._searched, candidates, strict=True)
        soft = {node: logs for node, logs in self._row.soft.items() if node not in known}
        given = Evidence(count, known, soft=soft)
        net = route.closed.net
        rest = given.free(self._nodes)
        plan = MostProbablePlan(net.structure, EvidencePattern.of(given), rest, route.budget)
        logs = np.empty(count)
        states = {node: np.zeros(count, int) for node in rest}
        step = max(int(route.budget.limit / 2 / (1 + plan.memory)), 1)
        for start in range(0, count, step):
            some = slice(start, start + step)
            logs[some], best = plan.run(net, given.select(some))
            for node, codes in best.items():
                states[node][some] = codes
        for node in self._row.soft.keys() & known.keys():
            logs += self._row.soft[node][known[node]]
        completed = Evidence(count, known | states)
        return logs + route.log_ratio(completed, _COMPARING).value, completed


def _coupled_nodes(route: NumericalRoute, part: Part, nodes: Scope) -> Scope:
    """Those of a part's discrete `nodes` that its integrals can depend on."""
    net = route.net
    if any(net.sizes[node] and node not in nodes for node in part.hidden):
        return nodes  # A node that is summed out can pass on any other's influence.
    integrated = [node for node in part.nodes if node in route.closed.cut or not net.sizes[node]]
    coupled = {member for node in integrated for member in net.families[node].scope}
    return tuple([node for node in nodes if node in coupled])


def _with_neighbours(states: Ints, shape: tuple[int, ...]) -> Ints:
    """(nodes, candidates): these states, and then all that differ from them in one node."""
    candidates = [states]
    for position, size in enumerate(shape):
        for change in range(1, size):
            candidates.append(states.copy())
            candidates[-1][position] = (states[position] + change) % size
    return np.transpose(candidates)
