"""A fitted model as plain JSON values, and back. Nothing in a record is ever run."""

from typing import Any

import numpy as np

from leibler.core.arrays import Floats
from leibler.core.errors import InputError
from leibler.core.files import damaged
from leibler.core.memory import Budget
from leibler.gp.encoding import Encoding
from leibler.gp.kernels.base import BaseRateKernel, Kernel
from leibler.gp.kernels.records import kernel_from, kernel_record
from leibler.gp.latent import LatentFunction
from leibler.gp.likelihoods import Likelihood, likelihood_from, likelihood_record
from leibler.gp.model import GPModel, class_pairs
from leibler.gp.solvers.sites import Sites

_LARGEST = 1e100
"""The squares of larger numbers could overflow."""
_IMPLIED_LIKELIHOOD = {"kind": "probit"}
"""That of a record which names none."""
_CHECKED_POINTS = 200
"""The most at which a saved posterior is tried."""


def model_record(model: GPModel) -> dict[str, Any]:
    """The saved form. A custom kernel or likelihood has none, and is refused."""
    likelihood = likelihood_record(model.likelihood)
    record = {
        "kernel": kernel_record(model.kernel),
        "centres": model.encoding.centres.tolist(),
        "factors": model.encoding.factors.tolist(),
        "latents": [_latent_record(latent) for latent in model.latents],
    }
    if likelihood != _IMPLIED_LIKELIHOOD:
        record["likelihood"] = likelihood
    return record


def _latent_record(latent: LatentFunction) -> dict[str, Any]:
    record = {"offset": float(latent.prior_mean), "points": latent.points.tolist()}
    if latent.sites:
        return record | {"tau": latent.sites.tau.tolist(), "nu": latent.sites.nu.tolist()}
    return record | {"weights": latent.weights.tolist(), "reduction": latent.reduction.tolist()}


def model_from(
    record: Any, sizes: tuple[int, ...], classes: int, base_rate: bool = False
) -> GPModel:
    """The model that `model_record` saved, checked.

    Args:
        record: The saved form.
        sizes: The number of states of each feature, with 0 for a number.
        classes: How many there are.
        base_rate: Whether the kernel was a `BaseRateKernel`.
    """
    with damaged("the GP model"), np.errstate(all="ignore", over="call", call=_refuse_overflow):
        kernel = kernel_from(record["kernel"])
        if base_rate:
            kernel = BaseRateKernel(kernel.k1, kernel.k2)
        likelihood = likelihood_from(record.get("likelihood", _IMPLIED_LIKELIHOOD))
        encoding = _encoding(record, sizes)
        if len(record["latents"]) != len(class_pairs(classes)) or classes < 2:
            raise InputError(f"{classes} classes need a latent function for each pair")
        latents = [_latent(each, kernel, likelihood, encoding.width) for each in record["latents"]]
        return GPModel(encoding, tuple(latents), likelihood)


def checked_array(record: dict[str, Any], name: str, *shape: int) -> Floats:
    """An entry of the record, which must be finite numbers of this shape."""
    array = np.array(record[name])
    if array.dtype.kind not in "if" or array.shape != shape or not np.isfinite(array).all():
        raise _damage(f"{name!r} must be finite numbers of shape {shape}")
    return array.astype(np.float64)


def _damage(cause: str) -> InputError:
    return InputError(f"the GP model is damaged: {cause}")


def _refuse_overflow(*_: object) -> None:
    raise _damage("its numbers are too large or too small to compute with")


def _encoding(record: dict[str, Any], sizes: tuple[int, ...]) -> Encoding:
    centres = checked_array(record, "centres", len(sizes))
    factors = checked_array(record, "factors", len(sizes))
    units = 1 / factors[factors != 0]
    if (units < 0).any() or np.abs(centres * factors).max() > _LARGEST:
        raise _damage("its centres and factors cannot standardise a feature")
    return Encoding(sizes, centres, factors)


def _latent(
    record: dict[str, Any], kernel: Kernel, likelihood: Likelihood, width: int
) -> LatentFunction:
    """From its sites if it was fitted densely, and otherwise from its weights."""
    count = len(record["points"])
    Budget().require(48 * count**2, f"a GP model on {count:,} points")
    points = checked_array(record, "points", count, width)
    prior_mean = float(checked_array(record, "offset"))
    if max(np.abs(points).max(), abs(prior_mean)) > _LARGEST:
        raise _damage("its points or offset are too large to compute with")
    if "tau" in record:
        tau = checked_array(record, "tau", count)
        if not 0 < tau.min() <= tau.max() <= likelihood.largest_precision:
            raise _damage("tau must be positive, and not far above 1")
        sites = Sites(tau, checked_array(record, "nu", count))
        latent = LatentFunction.from_sites(kernel, points, prior_mean, sites)
    else:
        reduction = np.asfortranarray(checked_array(record, "reduction", count, count))
        weights = checked_array(record, "weights", count)
        latent = LatentFunction(kernel, points, prior_mean, weights, reduction)
    _require_posterior(latent)
    return latent


def _require_posterior(latent: LatentFunction) -> None:
    """Refuse now what would fail at a prediction, or take away more variance than there is."""
    points = latent.points[:: len(latent.points) // _CHECKED_POINTS + 1]
    mean, reduced = latent.project(points)
    prior = latent.kernel.diag(points)
    variance = prior - (reduced**2).sum(0)
    finite = np.abs(np.concatenate([mean, latent.weights, prior])).max() < _LARGEST
    if not (finite and variance.min() >= -1e-3 * prior.max()):
        raise _damage("its numbers are not those of a posterior under its kernel")
