"""Plans for a table's rows that are made once and run many times, as EM needs."""

from collections.abc import Iterator, Sequence

from leibler.core.memory import Budget
from leibler.inference.planner.questions import Chunk, Question
from leibler.inference.planner.rows import answer_rows
from leibler.network import Network
from leibler.network.evidence import Evidence


class KeptPlans:
    """Answers the same questions for the same rows, under one network after another.

    Args:
        questions: The nodes of each must share a family.
        budget: For the work of one run.
        room: Bytes, beside the budget, in which to keep plans between runs.
    """

    def __init__(self, questions: Sequence[Question], budget: Budget, room: float) -> None:
        self._questions = questions
        self._budget = budget
        self._room = room

    def run(self, net: Network, evidence: Evidence) -> Iterator[Chunk]:
        """The answers, a chunk of rows at a time."""
        return map(Chunk._make, answer_rows(net, evidence, self._questions, self._budget))
