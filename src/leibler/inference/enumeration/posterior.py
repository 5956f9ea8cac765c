"""The posterior probability of every completion, and the answers that follow from those.

A completion's weight is the product of the families that touch its component. With continuous
cells it is their integral: the product at the posterior mean, times the normal's volume.
"""

from collections.abc import Sequence

import numpy as np

from leibler.core.arrays import Floats, flat_index, log
from leibler.inference.enumeration.canonical import CanonicalForms, IllConditionedError
from leibler.inference.enumeration.gaps import Gaps
from leibler.inference.planner.questions import Cases, Question
from leibler.network import Conditional, LinearGaussian, Network
from leibler.network.evidence import Evidence

_LARGEST_IN_SDS = 1e10
"""A residual whose terms are larger than this keeps too few digits."""


class WeightedCompletions:
    """The completions of some rows under one network, in which each node has a plain density.

    Attributes:
        log_evidence: (rows,): the log probability of what each row observes.

    Raises:
        IllConditionedError: Continuous nodes depend on one another too closely for this method.
    """

    def __init__(self, gaps: Gaps, net: Network, evidence: Evidence) -> None:
        self._gaps = gaps
        self._net = net
        self._columns = gaps.zero_filled(evidence)
        self._normals = CanonicalForms(gaps.continuous_cells.repeat(gaps.completions))
        conditionals = [net.gaussians.get(node) or net.tables[node] for node in gaps.nodes]
        logs = self._log_weights(conditionals)

        # Normalise within each component. An impossible one keeps weights of 0.
        peaks = np.maximum(np.maximum.reduceat(logs, gaps.first), -np.finfo(float).max)
        self._weights = np.exp(logs - peaks.repeat(gaps.completions))
        sums = np.add.reduceat(self._weights, gaps.first)
        self._weights /= np.maximum(sums, 1).repeat(gaps.completions)
        of_components = np.bincount(gaps.row, peaks + log(sums), gaps.count)
        self.log_evidence = self._log_complete_families(conditionals) + of_components

    def _log_weights(self, conditionals: Sequence[Conditional]) -> Floats:
        """(completions,): the log of each one's joint density with the observed cells around it."""
        families = [
            self._gaps.completed(self._columns, each.scope, each.family.continuous_scope, lacking)
            for each, lacking in zip(conditionals, self._gaps.by_family, strict=True)
        ]
        gaussians = self._net.gaussians
        with np.errstate(all="ignore"):  # Solving checks that all is finite.
            for node, completed in zip(self._gaps.nodes, families, strict=True):
                if node in gaussians:
                    self._normals.add(gaussians[node], completed)
            logs = self._normals.solve()
        for conditional, completed in zip(conditionals, families, strict=True):
            cases = self._normals.filled(completed)
            if conditional.node in gaussians:
                _require_digits(gaussians[conditional.node], cases)
            logs[completed.completion] += conditional.log_prob(cases)
        return logs

    def _log_complete_families(self, conditionals: Sequence[Conditional]) -> Floats:
        """(rows,): the log product of the families that have no gap in each row."""
        total = np.zeros(self._gaps.count)
        rows = Evidence(self._gaps.count, self._columns)
        for conditional, lacking in zip(conditionals, self._gaps.by_family, strict=True):
            logs = conditional.log_prob(rows)
            logs[lacking.rows] = 0
            total += logs
        return total

    def keep_most_probable(self, nodes: set[int]) -> None:
        """Give each component's weight to one completion: that with these nodes' best states."""
        gaps = self._gaps
        count = len(self._weights)
        marginal = np.bincount(gaps.ignoring_all_but(nodes, self._columns), self._weights, count)
        is_best = marginal == np.maximum.reduceat(marginal, gaps.first).repeat(gaps.completions)
        first_best = np.minimum.reduceat(np.where(is_best, np.arange(count), count), gaps.first)
        self._weights = np.zeros(count)
        self._weights[first_best] = 1

    def cases(self, question: Question) -> Cases:
        """The answer to a question whose nodes share a family."""
        discrete, continuous = question
        lacking = self._gaps.lacking(discrete + continuous)
        completed = self._gaps.completed(self._columns, discrete, continuous, lacking)
        codes = [completed.values[node] for node in discrete] or [np.zeros_like(completed.row)]
        return Cases(
            row=completed.row,
            weight=self._weights[completed.completion],
            cell=flat_index(codes, self._net.shape(discrete)),
            mean=self._normals.means(completed),
            covariance=self._normals.covariances(completed),
        )


def _require_digits(gaussian: LinearGaussian, cases: Evidence) -> None:
    """Give up if the terms of a node's residual could be too large beside its sd."""
    if not cases.count:
        return
    parents = [np.abs(cases.known[parent]).max() for parent in gaussian.continuous]
    largest_mean = (np.abs(gaussian.coefficients) @ [1, *parents]).max()
    largest_value = np.abs(cases.known[gaussian.node]).max()
    if largest_value + largest_mean > _LARGEST_IN_SDS * gaussian.sd.min():
        raise IllConditionedError
