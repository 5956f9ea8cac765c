"""Fitting a model: tune the kernel on a sample, then run EP for each pair of classes."""

import operator
from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from leibler.core.arrays import Bools, Floats, Ints
from leibler.core.parts import Parts
from leibler.gp.encoding import Columns, Encoding
from leibler.gp.kernels.base import Kernel
from leibler.gp.kernels.checks import warn_if_unrelated
from leibler.gp.kernels.defaults import default_kernel, standardised_theta
from leibler.gp.latent import LatentFunction, LatentMarginals
from leibler.gp.marginal_likelihood import MarginalLikelihood, base_rate
from leibler.gp.model import GPModel, class_pairs
from leibler.gp.solvers.footprint import (
    SAMPLE_ROWS,
    Footprint,
    block_rows,
    candidate_count,
    coupling_row_bytes,
)
from leibler.gp.solvers.inducing import InducingBasis
from leibler.gp.solvers.iteration import TOLERANCE
from leibler.gp.solvers.sites import Sites, warn_unless_converged
from leibler.gp.solvers.sparse import sparse_ep
from leibler.gp.training.options import MOST_DENSE_ROWS, TrainingOptions, choose_sizes
from leibler.gp.training.rows import LabelledRows, TrainingRows
from leibler.gp.training.tuning import TuningProblem, tune

_PILOT_TOLERANCE = 0.1
"""For the rough fit that starts sparse EP on many rows."""
_LARGE_TOLERANCE = 1e-3
"""Among many rows, one site's last digits move nothing."""
_BLOCK_ROWS = 2**16
"""The rows whose leave-one-out probabilities are found at a time, if memory allows."""


class TrainingResult(NamedTuple):
    """A model, and what is known of its training rows."""

    model: GPModel
    evidence: float
    """The log marginal likelihood: the mean over the pairs of classes."""
    cavities: list[LatentMarginals]
    """For each pair, the latent value of each of its own rows given all the others."""
    positives: list[Bools] | None
    """For a dense fit, the labels of each latent function's points."""
    room: float
    """The bytes of the memory limit that are left for blocks of rows."""

    def leave_one_out(self, columns: Columns, codes: Ints) -> Floats:
        """Each training row's probabilities given all others, of shape (rows, classes).

        They come from EP's cavities (Vehtari and others, 2016). A pair of classes never saw the
        rows of other classes, so for those it predicts as usual.
        """
        classes = self.model.classes
        step = block_rows(_BLOCK_ROWS, coupling_row_bytes(classes), self.room / 2)
        earlier = np.zeros(classes, int)
        blocks = []
        for start in range(0, len(codes), step):
            block = slice(start, start + step)
            rows = self.model.encoding.matrix([column[block] for column in columns])
            marginals = self._held_out(rows, codes[block], earlier)
            blocks.append(self.model.probabilities_from(marginals))
            earlier += np.bincount(codes[block], minlength=classes)
        return np.concatenate(blocks)

    def _held_out(self, rows: Floats, codes: Ints, earlier: Ints) -> LatentMarginals:
        """(rows, pairs), for a block that follows `earlier` rows of each class."""
        mean = np.empty((len(rows), len(self.cavities)))
        variance = np.empty_like(mean)
        for pair, (first, second) in enumerate(class_pairs(self.model.classes)):
            own = (codes == first) | (codes == second)
            start = earlier[first] + earlier[second]
            span = slice(start, start + np.count_nonzero(own))
            mean[own, pair] = self.cavities[pair].mean[span]
            variance[own, pair] = self.cavities[pair].variance[span]
            predicted = self.model.latents[pair].marginals(rows[~own], self.room / 2)
            mean[~own, pair] = predicted.mean
            variance[~own, pair] = predicted.variance
        return LatentMarginals(mean, variance)


class _PairFit(NamedTuple):
    """One pair's share of a `TrainingResult`."""

    latent: LatentFunction
    evidence: float
    cavities: LatentMarginals
    positive: Bools | None = None


def train(
    sizes: Sequence[int],
    columns: Parts,
    classes: int,
    options: TrainingOptions,
    rng: np.random.Generator,
) -> TrainingResult:
    """Fit a latent function to each pair of classes, under one tuned kernel.

    Args:
        sizes: The number of states of each feature, with 0 for a number.
        columns: Each part is a list of typed features, with the classes' codes last.
        classes: How many there are. Every one must occur.
        options: What the user asked for.
        rng: For the rows that tune, the restarts and the inducing points.
    """
    default = options.kernel is None
    encoding = Encoding.standardising(sizes, columns) if default else Encoding.unscaled(sizes)
    counts = columns.reduce(operator.add, _class_counts, classes)
    footprint = Footprint(options.kernel, counts, encoding.width, columns.remote)
    inducing, tuning_rows, room = choose_sizes(footprint, options)
    rows = TrainingRows.encoded(columns, encoding, classes)
    kernel, tuned_sites = _tuned_kernel(rows.sample(tuning_rows, rng), encoding, options, rng)
    tuned_on_all = bool(tuned_sites) and tuning_rows == footprint.total

    fits = []
    for pair, (first, second) in enumerate(class_pairs(classes)):
        own = rows.pair(first, second)
        prior_mean = _prior_mean(kernel, own, encoding.width, options)
        if inducing is None:
            start = tuned_sites[pair] if tuned_on_all else None
            fits.append(_dense_fit(kernel, own.gathered(), prior_mean, start, options))
        else:
            basis = _inducing_basis(kernel, own, inducing, rng)
            fits.append(_sparse_fit(basis, own, prior_mean, room, options))
    return TrainingResult(
        model=GPModel(encoding, tuple(fit.latent for fit in fits), options.likelihood),
        evidence=float(np.mean([fit.evidence for fit in fits])),
        cavities=[fit.cavities for fit in fits],
        positives=[fit.positive for fit in fits if fit.positive is not None] or None,
        room=room,
    )


def _class_counts(columns: Columns, classes: int) -> Ints:
    return np.bincount(columns[-1], minlength=classes)


@np.errstate(divide="ignore")  # scikit-learn takes the log of a hyperparameter or bound of 0.
def _tuned_kernel(
    sample: LabelledRows, encoding: Encoding, options: TrainingOptions, rng: np.random.Generator
) -> tuple[Kernel, list[Sites]]:
    """The kernel, tuned by dense EP on the sample, and each pair's sites there if it was tuned."""
    default = options.kernel is None
    kernel = default_kernel(sample.rows) if default else clone(options.kernel)
    sites = []
    if options.optimizer is not None and kernel.n_dims:
        classes = int(sample.codes.max()) + 1
        problem = TuningProblem(
            kernel=kernel,
            likelihood=options.likelihood,
            pairs=[sample.pair(first, second) for first, second in class_pairs(classes)],
            has_prior=default,
            optimizer=options.optimizer if callable(options.optimizer) else None,
            budget=options.budget,
        )
        warm = _warm_theta(kernel, encoding, options)
        # Restarts draw from a copy, so that a frozen kernel later gets the same inducing points.
        best = tune(problem, warm, options.restarts, options.n_jobs, deepcopy(rng), options.clock)
        kernel = kernel.clone_with_theta(best.theta)
        sites = [Sites(result.tau, result.nu) for result in best.results]
    if not default:
        warn_if_unrelated(kernel, sample.rows)
    return kernel, sites


def _warm_theta(kernel: Kernel, encoding: Encoding, options: TrainingOptions) -> Floats | None:
    """The log hyperparameters that an earlier fit ended with, if tuning starts from them."""
    if options.warm_kernel is None:
        return None
    if options.kernel is None:
        return standardised_theta(options.warm_kernel, encoding, kernel.theta)
    return np.asarray(options.warm_kernel.theta)


def _prior_mean(kernel: Kernel, pair: TrainingRows, width: int, options: TrainingOptions) -> float:
    """0, or for the default kernel the mean that gives the pair's base rate."""
    rate = base_rate(kernel, pair.counts[1], pair.total)
    if rate is None:
        return 0.0
    variance = kernel.diag(np.zeros((1, width)))[0]
    return options.likelihood.prior_mean(rate, variance)


def _dense_fit(
    kernel: Kernel,
    pair: LabelledRows,
    prior_mean: float,
    start: Sites | None,
    options: TrainingOptions,
) -> _PairFit:
    """Dense EP on all rows of two classes."""
    positive = pair.codes == 1
    run_ep = MarginalLikelihood(kernel, options.likelihood, pair.rows, positive, options.budget)
    result = run_ep(start=start).checked()
    del run_ep  # Its distances make way for the latent function's matrix.
    latent = LatentFunction.from_sites(kernel, pair.rows, prior_mean, Sites(result.tau, result.nu))
    cavities = LatentMarginals(result.cavity_mean + prior_mean, result.cavity_variance)
    return _PairFit(latent, result.log_marginal_likelihood, cavities, positive)


def _inducing_basis(
    kernel: Kernel, pair: TrainingRows, most: int, rng: np.random.Generator
) -> InducingBasis:
    size = min(most, pair.total)
    candidates = pair.sample(candidate_count(size), rng).rows
    return InducingBasis.choose(kernel, candidates, size, rng)


def _sparse_fit(
    basis: InducingBasis,
    pair: TrainingRows,
    prior_mean: float,
    room: float,
    options: TrainingOptions,
) -> _PairFit:
    """Sparse EP on all rows of two classes."""
    blocks, terms = pair.on_basis(basis, options.likelihood, prior_mean, room)
    start = None
    if pair.total >= 3 * SAMPLE_ROWS:  # A rough fit to some rows saves about half of the sweeps.
        some = pair.thinned(pair.total // SAMPLE_ROWS)
        pilot = some.on_basis(basis, options.likelihood, prior_mean, room)
        rough = sparse_ep(*pilot, None, _PILOT_TOLERANCE, options.clock).posterior
        del some, pilot  # Their blocks make way for those of all rows.
        start = rough.sites_for(blocks, terms)
    tolerance = TOLERANCE if pair.total <= MOST_DENSE_ROWS else _LARGE_TOLERANCE
    run = sparse_ep(blocks, terms, start, tolerance, options.clock)
    warn_unless_converged(run.converged, run.residual, run.sweeps)
    cavities = run.posterior.cavities
    return _PairFit(
        latent=run.posterior.latent(basis, prior_mean),
        evidence=run.log_marginal_likelihood(),
        # A view of the variances would keep all three fields of the cavities in memory.
        cavities=LatentMarginals(cavities.mean + prior_mean, cavities.variance.copy()),
    )
