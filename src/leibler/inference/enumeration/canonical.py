"""The continuous cells of every completion, as normals in canonical form.

Each Gaussian family adds a term to a precision matrix and to a potential vector (Koller and
Friedman 2009, section 14.2). The matrix has a row only for each missing cell, where a Gaussian
block has one for every node that any row lacks. That is why this second way to condition stays.
But a precision squares the condition number, so it gives up where digits would be lost.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Floats, Ints
from leibler.inference.enumeration.gaps import Completed
from leibler.network import LinearGaussian
from leibler.network.evidence import Evidence

_WORST_CONDITION = 1e6
"""The largest variance inflation factor at which an inverse keeps enough digits."""


class IllConditionedError(ArithmeticError):
    """The canonical form would lose too many digits. The planner then takes another route."""


class _Pairs(NamedTuple):
    """An entry for each case, and each ordered pair of its missing continuous nodes."""

    case: Ints
    first: Ints
    second: Ints
    entry: Ints
    """Where that pair lies in the flattened matrices."""


class CanonicalForms:
    """A vector and a matrix for each completion, flattened and laid end to end.

    Args:
        sizes: (completions,): the number of continuous cells of each, in ascending order.
    """

    def __init__(self, sizes: Ints) -> None:
        self._sizes = sizes
        self._vector_start = np.concatenate([[0], sizes.cumsum()])
        self._matrix_start = np.concatenate([[0], (sizes**2).cumsum()])
        # The forms are of the distance from `_mean`, which is a first guess until `solve`.
        self._mean = np.zeros(self._vector_start[-1])
        self._potential = np.zeros(self._vector_start[-1])
        self._matrix = np.zeros(self._matrix_start[-1])  # A precision, which `solve` inverts.

    def filled(self, completed: Completed) -> Evidence:
        """The cases, with each missing number set to its mean, in place."""
        for node, position in zip(completed.continuous, completed.position.T, strict=True):
            missing = np.flatnonzero(position >= 0)
            entries = self._vector_start[completed.completion[missing]] + position[missing]
            completed.values[node][missing] = self._mean[entries]
        return Evidence(len(completed.row), completed.values)

    def _pairs(self, completed: Completed) -> _Pairs:
        position = completed.position
        missing = position >= 0
        case, first = np.nonzero(missing)
        of_first, second = np.nonzero(missing[case])
        case = case[of_first]
        first = first[of_first]
        completion = completed.completion[case]
        row_start = self._matrix_start[completion] + self._sizes[completion] * position[case, first]
        return _Pairs(case, first, second, row_start + position[case, second])

    def add(self, gaussian: LinearGaussian, completed: Completed) -> None:
        """Multiply in one family's density. Its parents' families must have been added.

        A missing node's first guess is its regression, so that large means do not cancel.
        """
        if not len(completed.row):
            return
        cases = self.filled(completed)
        start = self._vector_start[completed.completion]
        own_position = completed.position[:, -1]
        missing = own_position >= 0
        predicted = np.broadcast_to(gaussian.mean(cases), missing.shape)
        self._mean[start[missing] + own_position[missing]] = predicted[missing]
        residual = np.where(missing, 0.0, cases.known[gaussian.node] - predicted)
        residual /= cases.gather(gaussian.sd, gaussian.discrete)

        gradient = cases.gather(_residual_gradient(gaussian), gaussian.discrete)
        gradient = np.broadcast_to(gradient, completed.position.shape)
        pairs = self._pairs(completed)
        products = gradient[pairs.case, pairs.first] * gradient[pairs.case, pairs.second]
        self._matrix[pairs.entry] += products
        diagonal = pairs.first == pairs.second
        case = pairs.case[diagonal]
        member = pairs.first[diagonal]
        entries = start[case] + completed.position[case, member]
        self._potential[entries] -= gradient[case, member] * residual[case]

    def solve(self) -> Floats:
        """Find the means and covariances. Returns the log of each form's integral over its peak."""
        log_volumes = np.zeros(len(self._sizes))
        size_changes = np.flatnonzero(np.diff(self._sizes, prepend=0)).tolist()
        for start, end in pairwise([*size_changes, len(self._sizes)]):
            size = self._sizes[start]
            matrices = self._matrix[self._matrix_start[start] : self._matrix_start[end]]
            matrices = matrices.reshape(-1, size, size)
            covariances, log_determinants = _inverted(matrices)
            matrices[:] = covariances
            log_volumes[start:end] = 0.5 * (size * math.log(2 * math.pi) - log_determinants)
            span = slice(self._vector_start[start], self._vector_start[end])
            potentials = self._potential[span].reshape(-1, size)
            self._mean[span] += np.einsum("cij,cj->ci", covariances, potentials).ravel()
        if not np.isfinite(self._mean).all():
            raise IllConditionedError
        return log_volumes

    def means(self, completed: Completed) -> Floats:
        """(cases, continuous nodes), once solved."""
        values = self.filled(completed).known
        by_node = np.array([values[node] for node in completed.continuous])
        return by_node.reshape(completed.position.T.shape).T

    def covariances(self, completed: Completed) -> Floats:
        """(cases, continuous nodes, continuous nodes), once solved."""
        covariances = np.zeros((*completed.position.shape, len(completed.continuous)))
        pairs = self._pairs(completed)
        covariances[pairs.case, pairs.first, pairs.second] = self._matrix[pairs.entry]
        return covariances


def _residual_gradient(gaussian: LinearGaussian) -> Floats:
    """How the standardised residual changes with each continuous parent, then with the node."""
    slopes = gaussian.coefficients[..., 1:]
    own = np.ones_like(gaussian.coefficients[..., :1])
    return np.asarray(np.concatenate([-slopes, own], axis=-1) / gaussian.sd[..., None])


def _inverted(precisions: Floats) -> tuple[Floats, Floats]:
    """The inverses and log determinants of a stack of matrices."""
    scalar = precisions.shape[-1] == 1  # Far quicker without LAPACK.
    log_determinants = np.log(precisions.ravel()) if scalar else np.linalg.slogdet(precisions)[1]
    if not np.isfinite(log_determinants).all():
        raise IllConditionedError
    covariances = 1 / precisions if scalar else np.linalg.inv(precisions)
    inflation = np.einsum("cii,cii->ci", precisions, covariances)
    if not np.abs(inflation).max() < _WORST_CONDITION:  # Written so that NaN fails too.
        raise IllConditionedError
    return np.asarray(covariances, float), log_determinants
