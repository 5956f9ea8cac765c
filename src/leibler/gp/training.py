"""From typed columns and labels to a fitted model: tuning, then dense or sparse EP for each pair of classes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from leibler.arguments import whole_number
from leibler.arrays import Bools, Floats, Ints
from leibler.errors import InputError
from leibler.gp.defaults import default_kernel
from leibler.gp.encoding import Columns, Encoding
from leibler.gp.evidence import Evidence, base_rate_offset, require_kernel, warn_if_unrelated, warn_unless_converged
from leibler.gp.examples import Examples
from leibler.gp.kernels import Kernel
from leibler.gp.latent import Latent
from leibler.gp.model import Model, class_pairs, couple, margins
from leibler.gp.sites import TOLERANCE, Outcome, Sites
from leibler.gp.sparse import Basis, SparsePosterior, sparse_ep
from leibler.gp.tuning import Problem, tune
from leibler.memory import Budget
from leibler.parts import Parts
from leibler.progress import Watch

_MOST_DENSE_ROWS, _CANDIDATES = 4000, 10_000
_TUNING_ROWS_DENSE, _TUNING_ROWS_SPARSE = 1500, 1000


@dataclass(frozen=True)
class Settings:
    """See `GPClassifier`."""

    kernel: Kernel = None
    optimizer: str | Callable[..., Any] | None = "fmin_l_bfgs_b"
    restarts: int = 0
    n_inducing: int | str | None = "auto"
    n_jobs: int | None = None
    warm: Kernel = None
    tuning_rows: int | None = field(default=None, kw_only=True)
    budget: Budget = field(default_factory=Budget)
    watch: Watch = field(default_factory=Watch)

    def __post_init__(self) -> None:
        if self.kernel is not None:
            require_kernel(self.kernel)
        if not (self.optimizer in (None, "fmin_l_bfgs_b") or callable(self.optimizer)):
            raise InputError(f"optimizer must be 'fmin_l_bfgs_b', None or a function, not {self.optimizer!r}")
        whole_number(self.restarts, "n_restarts_optimizer", 0)

    def inducing_points(self, counts: Ints) -> int | None:
        """How many to use for classes of these sizes, if any. The default keeps a sweep's cost about level."""
        if self.n_inducing != "auto":
            return None if self.n_inducing is None else whole_number(self.n_inducing, "n_inducing")  # type: ignore[arg-type]
        rows = int(np.sort(counts)[-2:].sum())
        return None if rows <= _MOST_DENSE_ROWS else min(max(math.isqrt(6 * 10**9 // rows), 256), 1000)


class Fitted(NamedTuple):
    model: Model
    evidence: float
    """The mean over the pairs of classes."""
    held_out: list[Floats]
    """For each pair, the margins of its own rows given all the others."""
    problem: Problem | None
    """For a dense fit, what gives the evidence at other hyperparameters."""

    def leave_one_out(self, columns: Columns, codes: Ints) -> Floats:
        """Each training row's probabilities. A pair of classes never saw the rows of other classes."""
        found = np.empty((len(codes), len(self.held_out)))
        for pair, classes in enumerate(class_pairs(self.model.classes)):
            others = np.flatnonzero(~(own := np.isin(codes, classes)))
            rows = self.model.encoding.matrix([column[others] for column in columns])
            found[own, pair], found[others, pair] = (
                self.held_out[pair],
                margins(*self.model.latents[pair].moments(rows)),
            )
        return couple(found, self.model.classes)


def train(sizes: Sequence[int], columns: Parts, classes: int, settings: Settings, rng: np.random.Generator) -> Fitted:
    """Each part is a list of typed columns, with the classes' codes last. Every class must occur."""
    default = settings.kernel is None
    encoding = Encoding.standardising(sizes, columns) if default else Encoding.unscaled(sizes)
    examples = Examples.encoded(columns, encoding, classes)
    counts, total = examples.counts, int(examples.counts.sum())
    if (inducing := settings.inducing_points(counts)) is None:  # Refuse before tuning.
        largest_pair = int(np.sort(counts)[-2:].sum())
        size = (classes - 1) * 2 * sum(count**2 for count in counts.tolist()) + 12 * largest_pair**2
        settings.budget.require(8 * size, f"dense EP on {total:,} rows", "set n_inducing='auto'")
    most = settings.tuning_rows or (_TUNING_ROWS_SPARSE if inducing else _TUNING_ROWS_DENSE if default else total)
    kernel, starts = _tuned_kernel(*examples.sample(most, rng), settings, rng)
    problem = None if inducing else Problem(kernel, _tasks(*examples.sample(total, rng)), default, settings.budget)

    latents, evidences, held_out = [], [], []
    for pair, (first, second) in enumerate(class_pairs(classes)):
        rate = counts[second] / (counts[first] + counts[second])
        offset = base_rate_offset(rate, kernel.k1.constant_value) if default else 0.0
        if problem is not None:
            rows, positive = problem.tasks[pair]
            start = starts[pair] if starts and total <= most else None
            result = Evidence(kernel, rows, positive, settings.budget, default)(None, start).checked()
            latent = Latent.from_sites(kernel, rows, offset, Sites(result.tau, result.nu))
            evidence, mean, variance = result.log_marginal_likelihood, result.cavity_mean, result.cavity_variance
        else:
            latent, outcome = _sparse_fit(kernel, examples.pair(first, second), offset, inducing or 1, settings, rng)
            evidence, (mean, variance, _) = outcome.log_evidence(), outcome.posterior.cavities
        latents.append(latent)
        evidences.append(evidence)
        held_out.append(margins(mean + offset, variance))
    return Fitted(Model(encoding, tuple(latents)), float(np.mean(evidences)), held_out, problem)


@np.errstate(divide="ignore")  # scikit-learn takes the log of a hyperparameter or bound of 0.
def _tuned_kernel(
    rows: Floats, codes: Ints, settings: Settings, rng: np.random.Generator
) -> tuple[Kernel, list[Sites]]:
    """The kernel, tuned by dense EP on these rows, and their sites at the optimum."""
    default = settings.kernel is None
    kernel, starts = default_kernel(rows) if default else clone(settings.kernel), []
    if settings.optimizer is not None and kernel.n_dims:
        warm = settings.warm.theta if settings.warm is not None and settings.warm.n_dims == kernel.n_dims else None
        problem = Problem(kernel, _tasks(rows, codes), default, settings.budget)
        custom = settings.optimizer if callable(settings.optimizer) else None
        best = tune(problem, warm, custom, settings.restarts, settings.n_jobs, rng, settings.watch)
        kernel, starts = kernel.clone_with_theta(best.theta), [Sites(each.tau, each.nu) for each in best.results]
    if not default:
        warn_if_unrelated(kernel, rows)
    return kernel, starts


def _tasks(rows: Floats, codes: Ints) -> list[tuple[Floats, Bools]]:
    pairs = class_pairs(int(codes.max()) + 1)
    return [(rows[own], codes[own] == b) for a, b in pairs for own in [(codes == a) | (codes == b)]]


def _sparse_fit(
    kernel: Kernel, examples: Examples, offset: float, size: int, settings: Settings, rng: np.random.Generator
) -> tuple[Latent, Outcome[SparsePosterior]]:
    total, budget = int(examples.counts.sum()), settings.budget
    size = min(size, total)
    budget.require(
        8 * size * (min(total, _CANDIDATES) + 8 * size), f"sparse EP on {size:,} inducing points", "use fewer"
    )
    basis = Basis.choose(kernel, examples.sample(max(_CANDIDATES, size), rng)[0], size, rng)
    whole, start = examples.on_basis(basis, offset, budget), None
    if total >= 3 * _CANDIDATES:  # A rough fit to some of the rows saves about half of the sweeps over all.
        pilot = examples.thinned(total // _CANDIDATES).on_basis(basis, offset, budget)
        start = sparse_ep(*pilot, None, 0.1, settings.watch).posterior.sites_for(*whole)
    # Among many rows, one site's last digits move nothing.
    outcome = sparse_ep(*whole, start, TOLERANCE if total <= _MOST_DENSE_ROWS else 1e-3, settings.watch)
    warn_unless_converged(*outcome[2:])
    return outcome.posterior.latent(basis, offset), outcome
