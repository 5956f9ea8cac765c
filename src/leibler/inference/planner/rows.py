"""Answers for many rows: which share one elimination, and which have their gaps listed."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import cache

import numpy as np

from leibler.core.arrays import Floats, Ints, Scope, distinct_rows, expand, is_missing
from leibler.core.errors import InexactError, TooLargeError
from leibler.core.memory import Budget
from leibler.graph.walks import reachable
from leibler.inference.planner.enumeration import Holes, suits
from leibler.inference.planner.query import Choice, Query
from leibler.inference.planner.questions import Answer, Cases, Question
from leibler.network import Network
from leibler.network.evidence import Evidence

_CHUNK_BYTES, _SUMMED_ROWS, _NODE_NS = 2**26, 2**17, 20_000
_LISTING_NODE_NS, _LISTING_CELL_NS, _TRIAL_ROWS = 200_000, 100, 200
_CELL_BYTES = 32

Chunk = tuple[Ints, Floats, Iterator[Cases]]
"""The positions of some rows, their log probabilities, and each question's cases among them."""


class _Group:
    """One elimination for some rows, and its cost for each. The fewer the rows, the more nodes they all observe."""

    def __init__(self, plan: Callable[[Evidence], Query], evidence: Evidence, rows: Ints) -> None:
        self.rows = rows
        self.evidence = (
            Evidence.of(len(rows), evidence.select(rows).columns) if evidence.partial else evidence
        )
        self.work, self.overhead = math.inf, 0.0
        try:
            self.query = plan(self.evidence)
            parts = self.query.parts
            self.query.budget.require(
                self.query.case_bytes, "listing the ways to fill a row's gaps"
            )
        except (TooLargeError, InexactError):
            if not self.evidence.partial:
                raise
            return
        passes = 3 if len(self.query.questions) > 1 else 1  # Many questions need a way back too.
        self.work = passes * sum(part.work for part in parts) / len(rows)
        self.overhead = (
            _NODE_NS * len(self.query.net) + sum(part.overhead for part in parts)
        ) / len(rows)
        self.bytes = 64 + sum(part.memory for part in parts) + self.query.case_bytes

    @property
    def cost(self) -> float:
        return self.work + self.overhead

    def chunks(self, room: float) -> Iterator[Chunk]:
        step = int(min(max(room // self.bytes, 1), 2**16))
        for span in (slice(start, start + step) for start in range(0, len(self.rows), step)):
            yield self.rows[span], *self._answer(self.evidence.select(span))

    def _answer(self, chunk: Evidence) -> tuple[Floats, Iterator[Cases]]:
        if isinstance(self.query, Choice):
            logs, states = self.query.choose(chunk)
            return logs, (
                _certain(states.get(question.discrete[0])) for question in self.query.questions
            )
        logs, answers = self.query.run(chunk)
        pairs = zip(self.query.questions, answers, strict=True)
        return logs, (_cases(self.query.net, chunk, *pair) for pair in pairs)


def answer_rows(
    net: Network,
    evidence: Evidence,
    questions: Sequence[Question],
    budget: Budget,
    whole: bool = True,
    choose: bool = False,
) -> Iterator[Chunk]:
    """Answer for many rows, a chunk at a time. The nodes of each question must share a family.

    With `choose`, each question is one discrete node, and all the weight goes to their jointly most
    probable states. A row's log probability then tells only whether it is possible.
    """
    if not evidence.count:
        return
    # Looking a table up can take a copy of it.
    budget = budget.less(
        max(family.table.nbytes for family in net.conditionals), "looking up the largest table"
    )
    # Groups of rows take copies of their cells, and are sorted by their gaps.
    copies = (2 * evidence.nbytes if evidence.partial else 0) + 64 * evidence.count
    slabs = 1 if budget.allows(4 * copies) else math.ceil(4 * copies / max(budget.limit, 1))
    step = math.ceil(evidence.count / slabs)
    rest = budget.less(copies * step / evidence.count, "a row's cells")
    for start in range(0, evidence.count, step):
        slab = evidence.select(slice(start, start + step))
        for rows, logs, cases in _answer_slab(net, slab, questions, rest, whole, choose):
            yield start + rows, logs, cases


def _answer_slab(
    net: Network,
    evidence: Evidence,
    questions: Sequence[Question],
    budget: Budget,
    whole: bool,
    choose: bool,
) -> Iterator[Chunk]:
    plan = Choice if choose else Query

    def group(rows: Ints) -> _Group:
        return _Group(lambda some: plan(net, some, questions, budget, whole), evidence, rows)

    rows: Ints = np.arange(evidence.count)
    if not questions and len(evidence.known) == len(net) and suits(net, range(len(net))):
        for span in (
            slice(start, start + _SUMMED_ROWS) for start in range(0, len(rows), _SUMMED_ROWS)
        ):
            total, chunk = np.zeros(len(rows[span])), evidence.select(span)
            with np.errstate(over="ignore"):
                for family in net.conditionals:
                    total += family.log_prob(chunk)
            yield rows[span], total, iter(())
        return
    best, room = (
        group(rows),
        min(_CHUNK_BYTES, budget.limit / 2),
    )  # The caller still has the last chunk.
    if not evidence.partial or best.cost < len(net) * (
        _LISTING_NODE_NS / len(rows) + 2 * _LISTING_CELL_NS
    ):
        yield from best.chunks(room)
        return

    pattern = distinct_rows(
        [is_missing(column) for column in evidence.partial.values()], len(rows)
    )[1]
    common = np.bincount(pattern) >= max(len(rows) // 16, 256)
    for each in np.flatnonzero(common):
        yield from group(np.flatnonzero(pattern == each)).chunks(room)
    rows = rows[~common[pattern]]
    asked = [node for question in questions for node in question.discrete + question.continuous]
    nodes = sorted(
        reachable(net.dag.parent_indices, [*evidence.columns, *asked]),
        key=net.dag.ranks.__getitem__,
    )
    if len(rows) and suits(net, nodes):
        share = min(
            room, budget.limit / 4
        )  # A part may pass its share by one row, which may be as large.
        limit = min(_best_group(group, rows, best).cost - _LISTING_CELL_NS * len(nodes), share)
        rows = yield from _listed(
            net, tuple(nodes), evidence, rows, questions, choose, limit, share
        )
    if len(rows):
        for part in _groups(group, rows[np.argsort(pattern[rows], kind="stable")], best):
            yield from part.chunks(room)


def _listed(
    net: Network,
    nodes: Scope,
    evidence: Evidence,
    rows: Ints,
    questions: Sequence[Question],
    choose: bool,
    limit: float,
    room: float,
) -> Generator[Chunk, None, Ints]:
    """Answer the rows whose gaps cost less than `limit` to list, and return the others."""
    trial = evidence.select(rows[:: len(rows) // _TRIAL_ROWS + 1])
    if np.mean(Holes(net, nodes, trial).costs(questions) < limit) < 0.25:
        return rows
    left = []
    for slab in np.array_split(
        rows, min(int(_CELL_BYTES * len(rows) * len(nodes) / room) + 1, len(rows))
    ):
        costs = (holes := Holes(net, nodes, evidence.select(slab))).costs(questions)
        cheap = costs < limit
        left.append(slab[~cheap])
        for part in np.split(
            slab[cheap], np.flatnonzero(np.diff(costs[cheap].cumsum() // room)) + 1
        ):
            if len(part):
                own = holes if len(part) == len(slab) else Holes(net, nodes, evidence.select(part))
                found = own.answer(questions, choose)
                if found is None:
                    left.append(part)
                else:
                    yield part, *found
    return np.concatenate(left)


def _best_group(group: Callable[[Ints], _Group], rows: Ints, everything: _Group) -> _Group:
    """The cheapest for each row among trials of several sizes, and the plan for the whole table."""
    if (
        everything.cost < _NODE_NS * len(everything.evidence.columns) / 20
    ):  # A small group's overhead is more.
        return everything
    trial = cache(lambda size: group(rows[(len(rows) - size) // 2 :][:size]))
    size = min(len(rows), 16)
    while size > 1 and trial(size // 4 or 1).cost <= trial(size).cost:
        size = size // 4 or 1
    while size < len(rows) and trial(larger := min(4 * size, len(rows))).cost <= trial(size).cost:
        size = (
            larger if trial(larger).evidence.known else len(rows)
        )  # More rows would only share the overhead.
    return min(trial(size), everything, key=lambda each: each.cost)


def _groups(group: Callable[[Ints], _Group], rows: Ints, everything: _Group) -> Iterator[_Group]:
    """Runs of the best size. One whose arithmetic costs far more than the trial's is halved."""
    best = _best_group(group, rows, everything)
    pending = np.array_split(rows, -(-len(rows) // len(best.rows)))[::-1]
    while pending:
        planned = best if len(part := pending.pop()) == len(rows) == len(best.rows) else group(part)
        if len(part) > 1 and planned.work > 4 * (best.cost + planned.overhead):
            pending += np.array_split(part, 2)[::-1]
        else:
            yield planned


def _certain(states: Ints | None) -> Cases:
    """One case for each row; none for a node that there was no need to choose."""
    cell = np.empty(0, int) if states is None else states
    count = len(cell)
    return Cases(
        np.arange(count), np.ones(count), cell, np.empty((count, 0)), np.empty((count, 0, 0))
    )


def _cases(net: Network, evidence: Evidence, question: Question, answer: Answer) -> Cases:
    (discrete, continuous), shape = question, net.shape(question.discrete)
    lacking = np.zeros(evidence.count, bool)
    for node in evidence.free(discrete + continuous):
        lacking |= is_missing(evidence.partial[node]) if node in evidence.partial else True
    cells = evidence.gather(np.arange(math.prod(shape)).reshape(shape), discrete)
    weight, cells = np.broadcast_arrays(
        answer.weight, expand(cells, evidence.free(discrete), answer.scope), lacking
    )[:2]
    kept = np.nonzero(lacking & (weight > 0))
    row, hidden = kept[-1], np.array([node not in evidence.known for node in continuous], bool)
    mean, covariance = (
        np.empty((len(row), len(hidden))),
        np.zeros((len(row), len(hidden), len(hidden))),
    )
    for position in np.flatnonzero(~hidden):
        mean[:, position] = evidence.known[continuous[position]][row]
    if hidden.any():
        mean[:, hidden] = np.broadcast_to(
            answer.moments.mean, weight.shape + answer.moments.mean.shape[-1:]
        )[kept]
        matrices = answer.moments.root @ answer.moments.root.mT
        first, second = np.ix_(hidden, hidden)
        covariance[:, first, second] = np.broadcast_to(
            matrices, weight.shape + matrices.shape[-2:]
        )[kept]
    return Cases(row, weight[kept], cells[kept], mean, covariance)
