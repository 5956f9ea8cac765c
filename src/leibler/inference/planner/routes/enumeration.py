"""Rows with scattered gaps, answered by listing their completions. See `inference.enumeration`.

An elimination that many rows share must treat every node that any of them lacks as hidden, and one
for each row spends its time in the interpreter. Enumeration pays only for each row's own gaps.
"""

from collections.abc import Callable, Iterator

from leibler.core.arrays import Ints
from leibler.inference.enumeration.canonical import IllConditionedError
from leibler.inference.enumeration.gaps import Gaps
from leibler.inference.enumeration.posterior import WeightedCompletions
from leibler.inference.planner.plan import Route, RowsPlan
from leibler.inference.planner.questions import Chunk, asked_nodes
from leibler.inference.planner.task import RowsTask
from leibler.network import Network
from leibler.network.evidence import Evidence

NODE_NS = 200_000
"""The interpreter's time for each node."""
CELL_NS = 100
"""The time for each cell, whether it is missing or not."""


class EnumerationPlan(RowsPlan):
    """A plan that lists the completions of these rows, all in one chunk.

    Args:
        task: What is asked.
        rows: The rows' positions.
        gaps: Their missing cells.
        listing_cost: The sum of `gaps.costs`.
        fallback: Plans the rows in another way, for a network on which this one loses digits.
    """

    routes = (Route.ENUMERATION,)

    def __init__(
        self,
        task: RowsTask,
        rows: Ints,
        gaps: Gaps,
        listing_cost: float,
        fallback: Callable[[Evidence, Ints], Iterator[RowsPlan]],
    ) -> None:
        self.rows = rows
        self.own_bytes = rows.nbytes + gaps.nbytes
        self._task = task
        self._gaps = gaps
        self._fallback = fallback
        self.overhead = NODE_NS * len(gaps.nodes)
        self.work = listing_cost + CELL_NS * len(rows) * len(gaps.nodes)
        self.memory = listing_cost

    def run(self, net: Network, evidence: Evidence) -> Iterator[Chunk]:
        completions = self._weighted(net, evidence)
        if completions is None:
            for plan in self._fallback(evidence, self.rows):
                yield from plan.run(net, evidence)
            return
        questions = self._task.questions
        if self._task.most_probable:
            completions.keep_most_probable(set(asked_nodes(questions)))
        yield Chunk(self.rows, completions.log_evidence, map(completions.cases, questions))

    def _weighted(self, net: Network, evidence: Evidence) -> WeightedCompletions | None:
        try:
            return WeightedCompletions(self._gaps, net, evidence.select(self.rows))
        except IllConditionedError:
            return None
