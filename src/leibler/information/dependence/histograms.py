"""Mutual information from weighted rows, where at most two of the nodes are continuous.

Each continuous node is cut into bins of equal width in its normal scores, which leaves the
information unchanged in the limit. The loss from binning falls with the square of the width, so two
widths extrapolate to none (Richardson 1911). The bias from counting is taken off
(Grassberger 2003).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Floats, Ints, distinct_rows
from leibler.core.numerical import NATS_ERROR, Numerical
from leibler.information.dependence.sides import Sides
from leibler.network import Evidence

_WIDTHS = 0.5 ** np.arange(1, 11)
"""Of a bin, in normal scores."""
_MOST_SCORE = 4.5
_MOST_BIAS = 0.01
"""Bins are halved no further once the bias from counting, in nats, passes this."""
_UNCORRECTED = 0.1
"""About this share of that bias may be left, since rare cells go unseen."""


class _Binned(NamedTuple):
    """The information between the bins."""

    information: float
    bias: float
    """What was taken off."""
    stderr: float


class Histograms:
    """Rows with weights, from which many informations can be found.

    Args:
        sizes: Each node's number of states, or 0 if it is continuous.
        drawn: The rows.
        weights: (rows,), above 0.
    """

    def __init__(self, sizes: Sequence[int], drawn: Evidence, weights: Floats) -> None:
        self._sizes = sizes
        self._drawn = drawn
        self._weights = weights / weights.sum()
        self._scores: dict[int, Floats] = {}

    def information(self, sides: Sides) -> Numerical:
        """In nats. Its error includes what binning and counting may have left."""
        coarse = self._binned(sides, _WIDTHS[0])
        value = coarse.information
        change = 0.0
        fine = coarse
        for width in _WIDTHS[1:] if not all(self._sizes[node] for node in sides.nodes) else ():
            fine = self._binned(sides, width)
            extrapolated = fine.information + (fine.information - coarse.information) / 3
            change = abs(extrapolated - value)
            value = extrapolated
            coarse = fine
            if change <= NATS_ERROR or fine.bias > _MOST_BIAS:
                break
        # Each halving cuts the error at least fourfold, which leaves a third of the last change.
        stderr = math.hypot(fine.stderr, change / 3, _UNCORRECTED * fine.bias)
        return Numerical(max(value, 0.0), stderr)

    def _binned(self, sides: Sides, width: float) -> _Binned:
        codes = {node: self._codes(node, width) for node in sides.nodes}
        examples, cells = distinct_rows(list(codes.values()), self._drawn.count)
        weights = np.bincount(cells, self._weights)
        squares = np.bincount(cells, self._weights**2)
        log_ratios = np.zeros(len(examples))
        bias = 0.0
        for sign, nodes in sides.margins():
            _, merged = distinct_rows([codes[node][examples] for node in nodes], len(examples))
            margin = np.bincount(merged, weights)
            log_ratios += sign * np.log(margin[merged])
            effective_counts = margin**2 / np.bincount(merged, squares)
            bias += sign * float(margin @ _excess_of_log(effective_counts))
        mean = float(weights @ log_ratios)
        return _Binned(mean - bias, bias, math.sqrt(squares @ (log_ratios - mean) ** 2))

    def _codes(self, node: int, width: float) -> Ints:
        if self._sizes[node]:
            return self._drawn.known[node]
        if node not in self._scores:
            self._scores[node] = self._normal_scores(self._drawn.known[node])
        return np.floor(self._scores[node] / width).astype(np.intp)

    def _normal_scores(self, column: Floats) -> Floats:
        """The normal quantile of each value's middle rank. Equal values have equal scores."""
        from scipy.special import ndtri

        _, ranks = np.unique(column, return_inverse=True)
        shares = np.bincount(ranks, self._weights)
        middles = (shares.cumsum() - shares / 2).clip(0, 1)
        return np.asarray(ndtri(middles).clip(-_MOST_SCORE, _MOST_SCORE)[ranks])


def _excess_of_log(counts: Floats) -> Floats:
    """How far the logarithm of each count is above Grassberger's estimate of its log mean."""
    from scipy.special import digamma

    counts = counts.round()
    signs = np.where(counts % 2, -1.0, 1.0)
    estimate = digamma(counts) + signs * (digamma((counts + 1) / 2) - digamma(counts / 2)) / 2
    return np.asarray(np.log(counts) - estimate)
