"""Answers for a coded table, in which equal rows are answered once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leibler.core.arrays import Bools, Floats, Ints, distinct_rows
from leibler.core.errors import ImpossibleEvidenceError
from leibler.core.memory import Budget
from leibler.data import Source
from leibler.inference.lognormal import lognormal_mean
from leibler.inference.planner.imputation import ImputedNodes, impute_states
from leibler.inference.planner.plan import Route
from leibler.inference.planner.questions import Cases, Question
from leibler.inference.planner.rows import answer_rows
from leibler.inference.planner.task import RowsTask
from leibler.network import Network
from leibler.network.evidence import Evidence

FEWER_ROWS = "pass fewer rows at a time"
_INDEX_BYTES = 48
"""For each row, the indices that find equal ones."""


def beside_copies(budget: Budget, evidence: Evidence, result_bytes: int) -> Budget:
    """What is left beside a copy of the rows, the indices that find equal ones, and the results."""
    held = evidence.nbytes + _INDEX_BYTES * evidence.count + result_bytes
    return budget.less(held, f"answering for {evidence.count:,} rows", FEWER_ROWS)


class DistinctRows:
    """One example of each distinct row of a table.

    Attributes:
        evidence: The examples.
        example_of: For each row of the table, the position of its example.
    """

    def __init__(self, source: Source, evidence: Evidence) -> None:
        self._source = source
        examples, self.example_of = distinct_rows(list(evidence.columns.values()), evidence.count)
        self.evidence = evidence.select(examples)

    def best_states(
        self, net: Network, nodes: ImputedNodes, budget: Budget, route: Route | None
    ) -> dict[int, Ints]:
        """Whole columns of codes, with each row's gaps in their jointly most probable states."""
        logs, columns = impute_states(net, self.evidence, nodes, budget, route)
        self._require_possible(logs, np.arange(self.evidence.count))
        return {node: codes[self.example_of] for node, codes in columns.items()}

    def posteriors(
        self,
        net: Network,
        nodes: list[int],
        budget: Budget,
        *,
        decide: bool,
        route: Route | None = None,
    ) -> list[NDArray[Any]]:
        """For each node, its posterior in each example that lacks it.

        That is (examples, states) of probabilities; or with `decide`, (examples,) of the most
        probable states, or of the means in the user's units.
        """
        count = self.evidence.count
        sizes = net.shape(nodes)
        results = [
            np.zeros(count, np.int32 if size else float) if decide else np.zeros((count, size))
            for size in sizes
        ]
        questions = [Question.about(net.structure, node) for node in nodes]
        task = RowsTask(questions, needs_evidence=False)
        for chunk in answer_rows(net, self.evidence, task, budget, route):
            rows = chunk.rows
            self._require_possible(chunk.log_evidence, rows)
            for result, node, cases in zip(results, nodes, chunk.cases, strict=True):
                if size := net.sizes[node]:
                    lacking, probabilities = _probabilities(cases, size, len(rows))
                    result[rows[lacking]] = probabilities.argmax(1) if decide else probabilities
                else:
                    means = cases.mean[:, 0]
                    if node in net.logged:
                        means = lognormal_mean(means, cases.covariance[:, 0, 0])
                    weighted = cases.weight * means
                    result[rows] = np.bincount(cases.row, weighted, len(rows))
        return results

    def _require_possible(self, logs: Floats, examples: Ints) -> None:
        """Refuse if one of these examples has probability zero, and name its first copy."""
        impossible = examples[logs == -np.inf]
        if len(impossible):
            first = int(np.argmax(np.isin(self.example_of, impossible)))
            raise ImpossibleEvidenceError(
                f"{self._source.row(first)} has probability zero in this network, so it has no "
                "posterior; log_likelihood gives -inf for every such row"
            )


def _probabilities(cases: Cases, states: int, rows: int) -> tuple[Bools, Floats]:
    """Which rows have cases, and for those, (rows, states) of one node's probabilities."""
    lacking = np.bincount(cases.row, minlength=rows) > 0
    place_among_lacking = lacking.cumsum() - 1
    entry = place_among_lacking[cases.row] * states + cases.cell
    sums = np.bincount(entry, cases.weight, np.count_nonzero(lacking) * states)
    return lacking, np.asarray(sums, float).reshape(-1, states)
