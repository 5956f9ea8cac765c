"""Maximising the evidence, with EP converged at every step."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from leibler.core.arrays import Bools, Floats, Ints
from leibler.core.memory import Budget
from leibler.core.parts import in_parallel
from leibler.core.progress import Clock
from leibler.gp.evidence import EPResult, Evidence
from leibler.gp.kernels.defaults import log_prior
from leibler.gp.kernels.gradients import Kernel
from leibler.gp.solvers.blas import threads_for
from leibler.gp.solvers.dense import InvalidKernelError
from leibler.gp.solvers.sites import MAX_SWEEPS, Sites

# The evidence is stationary in the sites, so its error is near the square of this.
_STEP_TOLERANCE = 1e-3
_MAX_EVALUATIONS = 500
_SMALLEST_GAIN = 5e-3
"""In nats. A step that gains less than this, shared among the hyperparameters, ends the search."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Binary tasks that share a kernel. The default model adds a prior on its hyperparameters."""

    kernel: Kernel
    tasks: Sequence[tuple[Floats, Bools]]
    default: bool
    budget: Budget

    def evidences(self) -> list[Evidence]:
        return [Evidence(self.kernel, *task, self.budget) for task in self.tasks]


class Point(NamedTuple):
    theta: Floats
    value: float
    gradient: Floats
    results: list[EPResult]

    @property
    def evidence(self) -> float:
        return sum(result.log_marginal_likelihood for result in self.results)


class _TimeUpError(Exception):
    """Ends a search from inside the optimiser."""


class _Search:
    """The objective for an optimiser. It remembers the best point, and starts EP from the last sites."""

    def __init__(self, problem: Problem, theta: Floats, clock: Clock) -> None:
        self._evidences = problem.evidences()
        self._origin = problem.kernel.theta if problem.default else None
        self._clock = clock
        self._ticks = clock.unlimited().over(count(), "Tuning")
        self._before = self._last = self.best = self._point(theta, [None] * len(self._evidences))

    def _point(self, theta: Floats, starts: Sequence[Sites | None]) -> Point:
        next(self._ticks)
        value, gradient = (
            (0.0, np.zeros(len(theta))) if self._origin is None else log_prior(theta, self._origin)
        )
        results = []
        for evidence, start in zip(self._evidences, starts, strict=True):
            result = evidence(theta, start, _STEP_TOLERANCE, MAX_SWEEPS if start is None else 25)
            if start is not None and not result.converged:
                result = evidence(theta, None, _STEP_TOLERANCE)
            value += result.log_marginal_likelihood if result.converged else -math.inf
            gradient += result.gradient
            results.append(result)
        return Point(theta.copy(), value, gradient, results)

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        """The value to minimise, and its gradient."""
        if self._clock.expired:
            raise _TimeUpError
        try:
            point = (
                self.best
                if np.array_equal(theta, self.best.theta)
                else self._point(theta, self._guesses(theta))
            )
        except InvalidKernelError:
            point = None
        if point is None or not np.isfinite(point.value + point.gradient.sum()):
            # No value that has not converged reaches the optimiser: it sees a slope back to the best point.
            away = theta - self.best.theta
            return 1 + float(away @ away) - self.best.value, 2 * away
        if point is not self._last:
            self._before, self._last = self._last, point
        if point.value > self.best.value:
            self.best = point
        return -point.value, -point.gradient

    def _guesses(self, theta: Floats) -> list[Sites]:
        """The last sites, carried on along their path if this step continues the last."""
        step, earlier = theta - self._last.theta, self._last.theta - self._before.theta
        along, length = float(step @ earlier), float(earlier @ earlier)
        ahead = (
            along / length
            if along**2 > 0.8 * (step @ step) * length and abs(along) <= 2 * length
            else 0.0
        )
        guesses = []
        for before, last in zip(self._before.results, self._last.results, strict=True):
            tau = last.tau * np.clip(last.tau / before.tau, 0.2, 5) ** ahead
            old, new = (
                each.nu / np.sqrt(each.tau) for each in (before, last)
            )  # In units of the site's own sd.
            guesses.append(Sites(tau, np.sqrt(tau) * (new + ahead * (new - old))))
        return guesses

    def climb(self, bounds: Floats, groups: Ints) -> None:
        """Run L-BFGS-B from the best point, moving the hyperparameters of each group together."""
        origin, size = self.best.theta, int(groups.max()) + 1
        steepness = float(np.linalg.norm(np.bincount(groups, self.best.gradient)))
        if not (np.isfinite(self.best.value) and steepness > 1e-12):
            return

        def objective(shift: Floats) -> tuple[float, Floats]:
            # Its first step is as long as the gradient, so that is scaled to 1.
            theta = origin + shift[groups]
            inside = np.clip(theta, *bounds.T)
            value, gradient = self(inside)
            free = np.abs(theta - inside) < 1e-9
            return value / steepness, np.bincount(groups, gradient * free) / steepness

        room = bounds - origin[:, None]
        limits = [(room[groups == g, 0].min(), room[groups == g, 1].max()) for g in range(size)]
        gain = (
            _SMALLEST_GAIN
            / (size if self._origin is None else 1)
            / max(abs(self.best.value), steepness)
        )
        options = {
            "gtol": min(5e-3 / steepness, 0.01),
            "ftol": gain,
            "maxfun": _MAX_EVALUATIONS,
            "maxcor": 30,
        }
        minimize(
            objective, np.zeros(size), jac=True, method="L-BFGS-B", bounds=limits, options=options
        )


def _groups(kernel: Kernel) -> Ints:
    sizes = [each.n_elements for each in kernel.hyperparameters if not each.fixed]
    return np.repeat(np.arange(len(sizes)), sizes)


def _maximise(
    problem: Problem, theta: Floats, warm: bool, optimizer: Callable[..., Any] | None, clock: Clock
) -> Point:
    """The elements of a vector, such as one length scale per feature, first move together.

    So the result is no worse than with one length scale, and the slow search over all starts close to its end.
    """
    bounds, groups = problem.kernel.bounds, _groups(problem.kernel)
    search = _Search(problem, np.clip(theta, *bounds.T), clock)

    def objective(theta: Floats, eval_gradient: bool = True) -> Any:
        return search(theta) if eval_gradient else search(theta)[0]

    with suppress(_TimeUpError):
        if optimizer is not None:
            search(
                np.asarray(optimizer(objective, search.best.theta, bounds=bounds)[0], dtype=float)
            )
            return search.best
        if not warm and groups[-1] + 1 < len(theta):
            search.climb(bounds, groups)
        search.climb(bounds, np.arange(len(theta)))
    return search.best


@np.errstate(divide="ignore")  # It may run in another process.
def _restart(problem: Problem, theta: Floats, optimizer: Callable[..., Any] | None) -> Point | None:
    try:
        return _maximise(problem, theta, False, optimizer, Clock())
    except InvalidKernelError:
        return None


def tune(
    problem: Problem,
    warm: Floats | None,
    optimizer: Callable[..., Any] | None,
    restarts: int,
    n_jobs: int | None,
    rng: np.random.Generator,
    clock: Clock,
) -> Point:
    """The best hyperparameters found within the kernel's bounds, from its own or from `warm` ones.

    A restart moves each hyperparameter by a random factor, and wins only if its evidence is no lower.
    """
    theta, groups = problem.kernel.theta, _groups(problem.kernel)
    with threads_for(
        max(len(rows) for rows, _ in problem.tasks)
    ):  # Once, rather than at every step.
        first = _maximise(
            problem, theta if warm is None else warm, warm is not None, optimizer, clock
        )
    if not restarts:
        return first
    starts = [
        theta + 1.5 * rng.normal(size=len(theta))[groups] + 0.5 * rng.normal(size=len(theta))
        for _ in range(restarts)
    ]
    runs = in_parallel(_restart, problem, [(start, optimizer) for start in starts], n_jobs)
    rivals = [
        run
        for run in clock.over(runs, "Restarts", restarts)
        if run and run.evidence > first.evidence + 1e-3
    ]
    return max([first, *rivals], key=lambda point: point.value)
