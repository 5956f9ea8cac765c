"""From typed columns and labels to a fitted model: tuning, then dense or sparse EP for each pair of classes."""

import math
import operator
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import clone

from leibler.core.arguments import whole_number
from leibler.core.arrays import Bools, Floats, Ints
from leibler.core.errors import InputError, shorten
from leibler.core.memory import Budget
from leibler.core.parts import Parts
from leibler.core.progress import Clock
from leibler.gp.encoding import Columns, Encoding
from leibler.gp.evidence import Evidence, base_rate_offset, prior_rate, warn_unless_converged
from leibler.gp.examples import Examples
from leibler.gp.kernels.checks import require_kernel, warn_if_unrelated
from leibler.gp.kernels.defaults import default_kernel, standardised_theta
from leibler.gp.kernels.gradients import Kernel
from leibler.gp.latent import Latent
from leibler.gp.model import GPModel, class_pairs, couple, margins
from leibler.gp.solvers.footprint import (
    SAMPLE_ROWS,
    Footprint,
    block_rows,
    candidate_count,
    coupling_row_bytes,
)
from leibler.gp.solvers.sites import TOLERANCE, Sites
from leibler.gp.solvers.sparse import Basis, sparse_ep
from leibler.gp.tuning import Problem, tune

_MOST_DENSE_ROWS = 4000
_TUNING_ROWS_DENSE = 1500
_TUNING_ROWS_SPARSE = 1000
_FEWEST_TUNING_ROWS = 200
_FEWEST_INDUCING = 50


@dataclass(frozen=True)
class TrainingOptions:
    """See `GPClassifier`."""

    kernel: Kernel = None
    optimizer: str | Callable[..., Any] | None = "fmin_l_bfgs_b"
    restarts: int = 0
    n_inducing: int | str | None = "auto"
    n_jobs: int | None = None
    warm: Kernel = None
    """A tuned kernel, in the features' own units, to start from."""
    tuning_rows: int | None = field(default=None, kw_only=True)
    budget: Budget = field(default_factory=Budget)
    clock: Clock = field(default_factory=Clock)

    def __post_init__(self) -> None:
        if self.kernel is not None:
            require_kernel(self.kernel, tuned=self.optimizer is not None)
        named = isinstance(self.optimizer, str) and self.optimizer == "fmin_l_bfgs_b"
        if not (named or self.optimizer is None or callable(self.optimizer)):
            raise InputError(
                f"optimizer must be 'fmin_l_bfgs_b', None or a function, not {self.optimizer!r}"
            )
        whole_number(self.restarts, "n_restarts_optimizer", 0)
        if not (
            self.n_inducing is None
            or (isinstance(self.n_inducing, str) and self.n_inducing == "auto")
        ):
            if isinstance(self.n_inducing, bool) or not isinstance(self.n_inducing, Real):
                given = shorten(repr(self.n_inducing))
                raise InputError(
                    f"n_inducing must be 'auto', None or how many points to choose, not {given}"
                )
            whole_number(self.n_inducing, "n_inducing")
        if not (self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0)):
            raise InputError(
                f"n_jobs must be None or a whole number other than 0, not {self.n_jobs!r}"
            )


class TrainingResult(NamedTuple):
    model: GPModel
    evidence: float
    """The mean over the pairs of classes."""
    held_out: list[Floats]
    """For each pair, the margins of its own rows given all the others."""
    positives: list[Bools] | None
    """For a dense fit, the labels of each latent function's points."""
    room: float
    """The bytes of the memory limit that are left for blocks of rows."""

    def leave_one_out(self, columns: Columns, codes: Ints) -> Floats:
        """Each training row's probabilities. A pair of classes never saw the rows of other classes."""
        classes = self.model.classes
        found = np.empty((len(codes), len(self.held_out)))
        for pair, members in enumerate(class_pairs(classes)):
            own = np.isin(codes, members)
            others = self.model.encoding.matrix([column[~own] for column in columns])
            found[own, pair] = self.held_out[pair]
            found[~own, pair] = margins(*self.model.latents[pair].moments(others, self.room))
        step = block_rows(2**16, coupling_row_bytes(classes), self.room)
        return np.concatenate(
            [couple(found[start : start + step], classes) for start in range(0, len(found), step)]
        )


def train(
    sizes: Sequence[int],
    columns: Parts,
    classes: int,
    settings: TrainingOptions,
    rng: np.random.Generator,
) -> TrainingResult:
    """Each part is a list of typed columns, with the classes' codes last. Every class must occur."""
    default = settings.kernel is None
    encoding = Encoding.standardising(sizes, columns) if default else Encoding.unscaled(sizes)
    width = encoding.spans()[-1].stop
    counts = columns.reduce(operator.add, _class_counts, classes)
    plan = _plan(Footprint(settings.kernel, counts, width, columns.remote), settings)
    examples = Examples.encoded(columns, encoding, classes)
    total = int(counts.sum())
    kernel, starts = _tuned_kernel(*examples.sample(plan.tuning_rows, rng), encoding, settings, rng)

    latents, evidences, held_out, positives = [], [], [], []
    for pair, (first, second) in enumerate(class_pairs(classes)):
        own = examples.pair(first, second)
        rate = prior_rate(kernel, counts[second], counts[first] + counts[second])
        offset = (
            0.0 if rate == 0.5 else base_rate_offset(rate, kernel.diag(np.zeros((1, width)))[0])
        )
        if plan.inducing is None:
            rows, codes = own.sample(total, rng)
            positives.append(codes == 1)
            start = starts[pair] if starts and total <= plan.tuning_rows else None
            result = Evidence(kernel, rows, positives[-1], settings.budget)(None, start).checked()
            latent = Latent.from_sites(kernel, rows, offset, Sites(result.tau, result.nu))
            evidence = result.log_marginal_likelihood
            held_out.append(margins(result.cavity_mean + offset, result.cavity_variance))
        else:
            latent, evidence, left_out = _sparse_fit(kernel, own, offset, plan, settings.clock, rng)
            held_out.append(left_out)
        latents.append(latent)
        evidences.append(evidence)
    return TrainingResult(
        GPModel(encoding, tuple(latents)),
        float(np.mean(evidences)),
        held_out,
        positives or None,
        plan.room,
    )


def _class_counts(columns: Columns, classes: int) -> Ints:
    return np.bincount(columns[-1], minlength=classes)


class _Plan(NamedTuple):
    inducing: int | None
    tuning_rows: int
    room: float
    """The bytes left for blocks of rows."""


def _plan(footprint: Footprint, settings: TrainingOptions) -> _Plan:
    """The sizes to work with. What the user left open is made to fit, and the rest is refused."""
    budget = settings.budget
    total = footprint.total
    if settings.n_inducing == "auto":
        inducing = _usual_inducing(footprint, budget)
    else:
        inducing = settings.n_inducing and min(int(settings.n_inducing), footprint.pair)  # type: ignore[assignment]
    if inducing is None:
        needed = footprint.dense()
        budget.require(needed, f"dense EP on {total:,} rows", "set n_inducing='auto'")
        tuning_rows = _TUNING_ROWS_DENSE if settings.kernel is None else total
    else:
        needed = footprint.sparse(inducing)
        budget.require(
            needed, f"sparse EP on {total:,} rows and {inducing:,} inducing points", "use fewer"
        )
        tuning_rows = _TUNING_ROWS_SPARSE
    tuning_rows = min(settings.tuning_rows or tuning_rows, total)
    if settings.optimizer is not None:
        searches = (
            min(effective_n_jobs(settings.n_jobs), settings.restarts) if settings.restarts else 1
        )
        while tuning_rows > _FEWEST_TUNING_ROWS and not budget.allows(
            searches * footprint.tuning(tuning_rows)
        ):
            tuning_rows = tuning_rows * 9 // 10
        budget.require(searches * footprint.tuning(tuning_rows), f"tuning on {tuning_rows:,} rows")
    held = needed if inducing else footprint.dense_model()
    return _Plan(inducing, tuning_rows, budget.limit - held)


def _usual_inducing(footprint: Footprint, budget: Budget) -> int | None:
    """None where dense EP is affordable; otherwise a number that keeps a sweep's cost level."""
    if footprint.pair <= _MOST_DENSE_ROWS and budget.allows(footprint.dense()):
        return None
    inducing = min(max(math.isqrt(6 * 10**9 // footprint.pair), 256), 1000, footprint.pair)
    while inducing > _FEWEST_INDUCING and not budget.allows(footprint.sparse(inducing)):
        inducing = inducing * 9 // 10
    return inducing


@np.errstate(divide="ignore")  # scikit-learn takes the log of a hyperparameter or bound of 0.
def _tuned_kernel(
    rows: Floats,
    codes: Ints,
    encoding: Encoding,
    settings: TrainingOptions,
    rng: np.random.Generator,
) -> tuple[Kernel, list[Sites]]:
    """The kernel, tuned by dense EP on these rows, and their sites at the optimum."""
    default = settings.kernel is None
    kernel, starts = default_kernel(rows) if default else clone(settings.kernel), []
    if settings.optimizer is not None and kernel.n_dims:
        warm = None
        if settings.warm is not None:
            warm = (
                standardised_theta(settings.warm, encoding, kernel.theta)
                if default
                else settings.warm.theta
            )
        problem = Problem(kernel, _tasks(rows, codes), default, settings.budget)
        custom = settings.optimizer if callable(settings.optimizer) else None
        # Restarts draw from a copy, so that a frozen kernel later gets the same inducing points.
        best = tune(
            problem, warm, custom, settings.restarts, settings.n_jobs, deepcopy(rng), settings.clock
        )
        kernel, starts = (
            kernel.clone_with_theta(best.theta),
            [Sites(each.tau, each.nu) for each in best.results],
        )
    if not default:
        warn_if_unrelated(kernel, rows)
    return kernel, starts


def _tasks(rows: Floats, codes: Ints) -> list[tuple[Floats, Bools]]:
    pairs = class_pairs(int(codes.max()) + 1)
    return [(rows[own], codes[own] == b) for a, b in pairs for own in [(codes == a) | (codes == b)]]


def _sparse_fit(
    kernel: Kernel,
    examples: Examples,
    offset: float,
    plan: _Plan,
    clock: Clock,
    rng: np.random.Generator,
) -> tuple[Latent, float, Floats]:
    """The latent function, the evidence, and each row's margin given the others."""
    total = int(examples.counts.sum())
    size = min(plan.inducing or total, total)
    basis = Basis.choose(kernel, examples.sample(candidate_count(size), rng)[0], size, rng)
    whole = examples.on_basis(basis, offset, plan.room)
    start = None
    if (
        total >= 3 * SAMPLE_ROWS
    ):  # A rough fit to some of the rows saves about half of the sweeps over all.
        pilot = examples.thinned(total // SAMPLE_ROWS).on_basis(basis, offset, plan.room)
        rough = sparse_ep(*pilot, None, 0.1, clock).posterior
        del pilot  # Its blocks make way for those of all rows.
        start = rough.sites_for(*whole)
    # Among many rows, one site's last digits move nothing.
    outcome = sparse_ep(*whole, start, TOLERANCE if total <= _MOST_DENSE_ROWS else 1e-3, clock)
    warn_unless_converged(*outcome[2:])
    mean, variance, _ = outcome.posterior.cavities
    return (
        outcome.posterior.latent(basis, offset),
        outcome.log_evidence(),
        margins(mean + offset, variance),
    )
