"""The immutable fitted classifier, which `GPClassifier` and the GP node both wrap.

There is one latent function for each pair of classes, and all share the kernel.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import log_ndtr, ndtr

from leibler.core.arrays import Floats
from leibler.gp.encoding import Encoding
from leibler.gp.kernels.gradients import Kernel
from leibler.gp.latent import Latent
from leibler.gp.solvers.footprint import block_rows, coupling_row_bytes

_COUPLED_ENTRIES = 2**21


def class_pairs(classes: int) -> list[tuple[int, int]]:
    """In each pair the later class is the positive one."""
    return list(combinations(range(classes), 2))


@dataclass(frozen=True, eq=False)
class GPModel:
    encoding: Encoding
    latents: tuple[Latent, ...]

    @property
    def kernel(self) -> Kernel:
        return self.latents[0].kernel

    @property
    def classes(self) -> int:
        return (1 + math.isqrt(1 + 8 * len(self.latents))) // 2

    def _by_block(
        self, work: Callable[[Floats, Floats], Floats], rows: Floats, room: float
    ) -> Floats:
        """`work(mean, variance)`, which have a column for each pair, in blocks of `room` bytes."""
        step = block_rows(
            _COUPLED_ENTRIES // self.classes**2 + 1, coupling_row_bytes(self.classes), room / 2
        )
        results = []
        for start in range(0, max(len(rows), 1), step):
            results.append(work(*self.moments(rows[start : start + step], room / 2)))
        return np.concatenate(results)

    def moments(self, rows: Floats, room: float = math.inf) -> Floats:
        """Axes: mean or variance, the rows, and the pairs."""
        moments = np.empty((2, len(rows), len(self.latents)))
        for pair, latent in enumerate(self.latents):
            moments[..., pair] = latent.moments(rows, room)
        return moments

    def probabilities(self, rows: Floats, room: float = math.inf) -> Floats:
        return self._by_block(self._probabilities, rows, room)

    def _probabilities(self, mean: Floats, variance: Floats) -> Floats:
        return couple(margins(mean, variance), self.classes)

    def information_gain(self, rows: Floats, room: float = math.inf) -> Floats:
        """What each row's label would tell about each latent function, weighted by the chance that it bears on it."""
        return self._by_block(self._information_gain, rows, room)

    def _information_gain(self, mean: Floats, variance: Floats) -> Floats:
        chances = self._probabilities(mean, variance)[:, class_pairs(self.classes)].sum(-1)
        return np.asarray(
            (chances * _label_information(mean, variance)).sum(1) / (self.classes - 1)
        )

    def relevance(self, room: float = math.inf) -> Floats:
        """Each column's share of the change in probabilities when one column at a time is shuffled."""
        points = np.concatenate([latent.points for latent in self.latents])
        rng = np.random.default_rng(0)
        rows, others = (points[rng.permutation(len(points))[:400]] for _ in range(2))
        before, changes = self.probabilities(rows, room), []
        for span in self.encoding.spans():
            shuffled = rows.copy()
            shuffled[:, span] = others[:, span]
            changes.append(np.abs(self.probabilities(shuffled, room) - before).sum())
        return np.asarray(np.array(changes) / (sum(changes) or 1.0))


def margins(mean: Floats, variance: Floats) -> Floats:
    """The probit of the positive class's probability."""
    return mean / np.sqrt(1 + variance)


def couple(margins: Floats, classes: int) -> Floats:
    """The class probabilities that agree best with each pair's (Wu, Lin and Weng, 2004, second method)."""
    if classes == 2:
        return np.asarray(ndtr(margins * [-1, 1]))
    first, second = np.array(class_pairs(classes)).T
    wins = np.zeros((len(margins), classes, classes))
    clipped = np.clip(margins, -6, 6)  # Certainty in several pairs could leave the system singular.
    wins[:, second, first], wins[:, first, second] = ndtr(clipped), ndtr(-clipped)
    system = 1 - wins * wins.mT
    system[:, range(classes), range(classes)] += (wins**2).sum(1)
    shares = np.maximum(np.linalg.solve(system, np.ones(classes)), 1e-12)
    return np.asarray(shares / shares.sum(1, keepdims=True))


def _label_entropy(margin: Floats) -> Floats:
    return np.asarray(-ndtr(margin) * log_ndtr(margin) - ndtr(-margin) * log_ndtr(-margin))


def _label_information(mean: Floats, variance: Floats) -> Floats:
    """The label's entropy less its expected entropy given the latent value (Houlsby and others, 2011).

    That entropy is close to exp(-f^2 / 2). Moving this factor into the normal keeps the quadrature accurate
    at any variance.
    """
    margin, expected = margins(mean, variance), np.zeros_like(mean)
    for node, weight in zip(*np.polynomial.hermite_e.hermegauss(32), strict=True):
        value = np.clip(
            (mean + node * np.sqrt(variance * (1 + variance))) / (1 + variance), -30, 30
        )
        expected += weight * _label_entropy(value) * np.exp((value**2 - margin**2) / 2)
    return np.maximum(
        _label_entropy(margin) - expected / np.sqrt(2 * math.pi * (1 + variance)), 0.0
    )
