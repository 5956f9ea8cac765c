"""The probit site update, and the loop that takes all sites to their fixed point together."""

import math
from collections.abc import Callable
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import erfcx, log_ndtr

from leibler.core.arrays import Floats

# A site's precision times the prior variance stays above this, so that it can be inverted.
FLOOR = 1e-16
# A residual that stops falling below this has met rounding, and counts as converged.
_STALL = 1e-5
TOLERANCE, MAX_SWEEPS = 1e-6, 200


class Sites(NamedTuple):
    """Site i is proportional to exp(-tau[i] f^2 / 2 + nu[i] f), with f measured from its prior mean."""

    tau: Floats
    nu: Floats


class Cavities(NamedTuple):
    """Each latent value's distribution without its own site."""

    mean: Floats
    variance: Floats
    alpha: Floats
    """The site's pull: the posterior mean is the cavity's plus `variance * alpha`."""


class Labels(NamedTuple):
    """What EP needs to know of each row besides the covariance."""

    sign: Floats
    prior_mean: Floats | float
    prior_variance: Floats

    def margins(self, cavities: Cavities) -> Floats:
        """The probit of each label's probability under its cavity."""
        return self.sign * (cavities.mean + self.prior_mean) / np.sqrt(1 + cavities.variance)

    def tilt(self, cavities: Cavities) -> tuple[Floats, Floats]:
        """The precision and pull of sites that match moments (Rasmussen and Williams, 3.58 and 3.59)."""
        margins = self.margins(cavities)
        hazard = math.sqrt(2 / math.pi) / erfcx(margins * -math.sqrt(0.5))
        shrinkage = np.minimum(hazard * (margins + hazard), 1.0)
        tau = np.maximum(
            shrinkage / (1 + cavities.variance * (1 - shrinkage)), FLOOR / (1 + self.prior_variance)
        )
        return tau, self.sign * hazard / np.sqrt(1 + cavities.variance)

    def floored(self, sites: Sites, floor: float = FLOOR) -> Sites:
        return Sites(np.maximum(sites.tau, floor / (1 + self.prior_variance)), sites.nu)

    def matched(self, mean: Floats, variance: Floats) -> Sites:
        """Each site as if it alone were added to this Gaussian."""
        tau, alpha = self.tilt(Cavities(mean, variance, mean))
        return Sites(tau, alpha + tau * (mean + variance * alpha))


class Posterior(Protocol):
    """The Gaussian that some sites give: one factorisation."""

    sites: Sites
    cavities: Cavities
    log_determinant: float
    """Of I + K diag(tau)."""
    rounding: float
    """The noise in this posterior's residual, if it was computed at low precision; otherwise 0."""

    @property
    def predict_cavities(self) -> Callable[[Sites], Cavities] | None:
        """Gives cavities without a new factorisation: exact in `nu`, and to first order in `tau`.

        `nu` is taken to go with this posterior's `tau`, so that the new `tau` moves no mean.
        """


Factorised = TypeVar("Factorised", bound=Posterior)


class Outcome(NamedTuple, Generic[Factorised]):
    labels: Labels
    posterior: Factorised
    converged: bool
    residual: float
    sweeps: int

    def log_evidence(self) -> float:
        """Rasmussen and Williams, 3.65, with the quadratic terms cancelled algebraically."""
        mean, variance, alpha = cavities = self.posterior.cavities
        gaussian = np.log1p(self.posterior.sites.tau * variance) - alpha * mean
        each = log_ndtr(self.labels.margins(cavities)) + 0.5 * gaussian
        return float(each.sum() - 0.5 * self.posterior.log_determinant)


def converge(
    factorise: Callable[[Sites, float], Factorised],
    labels: Labels,
    start: Sites | None,
    tol: float,
    max_sweeps: int,
) -> Outcome[Factorised]:
    """Update all sites at once until none would change by more than `tol`, relative to the largest.

    `factorise` also gets the residual of the sweep before, and may work at low precision while that is large.
    """
    sites, hint = (
        (labels.matched(0.0 * labels.sign, labels.prior_variance), 1.0)
        if start is None
        else (start, 0.0)
    )
    damping, lowest, idle = _Damping(), math.inf, 0
    for sweep in range(1, max_sweeps + 1):
        posterior = factorise(sites, hint if sweep < max_sweeps else 0.0)
        update = _Update(labels, posterior.sites, posterior.cavities)
        residual = update.residual
        lowest, idle = (residual, 0) if residual < 0.7 * lowest else (lowest, idle + 1)
        converged = not posterior.rounding and (
            residual <= tol or (idle >= 4 and residual < _STALL)
        )
        if converged or sweep == max_sweeps:
            break
        ahead = _look_ahead(
            labels, posterior, update, max(0.2 * tol, posterior.rounding, 0.01 * residual**2)
        )
        # Predicted cavities can mislead far from the fixed point. They are trusted less while nothing improves.
        if ahead.residual < 0.1 * min(residual, 1.0) * 0.7**idle or residual < 1e-3:
            update = ahead
        step = damping.step(posterior) if residual > 1e-3 or idle else 1.0
        moves = zip(posterior.sites, update.sites(update.tau), strict=True)
        sites = Sites(*((1 - step) * old + step * new for old, new in moves))
        hint = 0.0 if idle >= 3 else min(hint, residual)
    return Outcome(labels, posterior, converged, residual, sweep)


class _Damping:
    """Halves the step whenever the marginals take back half of their last move, as they do in a cycle.

    The step then recovers, but to a little less each time, so that no cycle lasts.
    """

    def __init__(self) -> None:
        self._step = self._ceiling = 1.0
        self._marginals: tuple[Floats, Floats] | None = None
        self._move: Floats | None = None

    def step(self, posterior: Posterior) -> float:
        mean, variance, alpha = posterior.cavities
        mean, variance = (
            mean + variance * alpha,
            variance / (1 + posterior.sites.tau * variance) + 1e-300,
        )
        if self._marginals is not None:
            old_mean, old_variance = self._marginals
            shift = (mean - old_mean) / np.sqrt(variance + old_variance)
            # The logarithm would magnify the rounding in a variance of 0.
            uncertain = np.minimum(variance, old_variance) > 1e-13 * variance.max()
            move = np.concatenate([shift * uncertain, np.log(variance / old_variance) * uncertain])
            last = self._move
            if last is not None and float((last * (move + 0.5 * last)).sum()) < 0:
                self._step, self._ceiling = max(self._step / 2, 0.02), self._ceiling * 0.9
            else:
                self._step = min(self._step * 1.3, self._ceiling)
            self._move = move
        self._marginals = mean, variance
        return self._step


class _Update:
    """What moment matching makes of some cavities, and how far that is from the sites that gave them."""

    def __init__(self, labels: Labels, sites: Sites, cavities: Cavities) -> None:
        self.tau, self.alpha = labels.tilt(cavities)
        self.mean = cavities.mean + cavities.variance * self.alpha
        # Measured in each marginal's own units, so that the residual does not depend on the kernel's scale.
        variance = cavities.variance / (1 + sites.tau * cavities.variance)
        spread = np.sqrt(variance)
        self.errors = np.concatenate(
            [
                _relative((self.tau - sites.tau) * variance, self.tau * variance),
                _relative((self.alpha - cavities.alpha) * spread, self.alpha * spread),
            ]
        )
        self.residual = float(np.abs(self.errors).max())

    def sites(self, tau: Floats) -> Sites:
        """The matched precisions, and the `nu` that gives the matched mean together with `tau`."""
        return Sites(self.tau, self.alpha + tau * self.mean)


def _relative(change: Floats, size: Floats) -> Floats:
    return change / min(max(float(np.abs(size).max()), 1e-150), 1.0)


def _look_ahead(
    labels: Labels, posterior: Posterior, update: _Update, goal: float, rounds: int = 12
) -> _Update:
    """Iterate on predicted cavities, with Anderson's acceleration, and return the best update found."""
    if posterior.predict_cavities is None:
        return update
    best, size = update, len(update.tau)
    images, errors = np.empty((2, rounds, 2 * size))
    for done in range(rounds):
        if best.residual <= goal or not update.residual < 100 * best.residual:
            break
        images[done], errors[done] = (
            np.concatenate(update.sites(posterior.sites.tau)),
            update.errors,
        )
        recent = slice(max(done - 5, 0), done + 1)
        gram = np.einsum("ik,jk->ij", errors[recent], errors[recent])
        gram.flat[:: len(gram) + 1] *= 1 + 1e-9
        shares = dposv(gram, np.ones(len(gram)))[1]
        mixed = np.einsum("i,ik->k", shares / shares.sum(), images[recent])
        sites = labels.floored(Sites(mixed[:size], mixed[size:]))
        update = _Update(labels, sites, posterior.predict_cavities(sites))
        if update.residual < best.residual:
            best = update
    return best
