"""A fitted model as plain JSON values, and back. Nothing in a record is ever run."""

from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels as sk

from leibler.core.arrays import Floats
from leibler.core.errors import InputError, listing
from leibler.core.files import damaged
from leibler.core.memory import Budget
from leibler.gp.encoding import Encoding
from leibler.gp.kernels.checks import require_kernel
from leibler.gp.kernels.gradients import LEAVES, BaseRateKernel, Kernel
from leibler.gp.latent import Latent
from leibler.gp.model import GPModel, class_pairs
from leibler.gp.solvers.sites import Sites

_KERNELS = {kind.__name__: kind for kind in (*LEAVES, sk.Sum, sk.Product, sk.Exponentiation)}
_DEEPEST = 100
_LARGEST = 1e100
_LARGEST_TAU = 10
"""A probit site's precision is below 1 once EP has converged."""


def kernel_record(kernel: Kernel) -> dict[str, Any]:
    """A `BaseRateKernel` is stored as the product that it is: each latent has its prior mean."""
    kind = sk.Product if type(kernel) is BaseRateKernel else type(kernel)
    if kind not in _KERNELS.values():
        raise InputError(
            f"the custom kernel {type(kernel).__name__!r} cannot be stored, as loading it would mean running its "
            f"code; only {listing(_KERNELS, 10)} can"
        )

    def plain(value: Any) -> Any:
        if isinstance(value, sk.Kernel):
            return kernel_record(value)
        return (
            value
            if isinstance(value, str)
            else np.where(np.isinf(value), np.array(None), value).tolist()
        )

    return {"kind": kind.__name__} | {k: plain(v) for k, v in kernel.get_params(deep=False).items()}


def kernel_from(record: dict[str, Any], depth: int = 0) -> Kernel:
    if record["kind"] not in _KERNELS or depth > _DEEPEST:
        raise InputError(
            f"the kernel {record['kind']!r} is unknown, or nested more than {_DEEPEST} deep"
        )

    def restored(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return kernel_from(value, depth + 1)
        if value == "fixed":
            return value
        if value is None and key not in ("nu", "length_scale"):
            raise InputError(f"the kernel is damaged: {key!r} has no value")
        numbers = np.nan_to_num(np.array(value, float), nan=np.inf, posinf=np.inf).tolist()
        return tuple(numbers) if key.endswith("_bounds") else numbers

    arguments = {key: restored(key, value) for key, value in record.items() if key != "kind"}
    kernel = _KERNELS[record["kind"]](**arguments)
    if absent := kernel.get_params(deep=False).keys() - arguments.keys():
        raise InputError(f"the kernel is damaged: {record['kind']} lacks {listing(sorted(absent))}")
    if not depth:
        require_kernel(kernel)
    return kernel


def model_record(model: GPModel) -> dict[str, Any]:
    latents = []
    for latent in model.latents:
        arrays = (
            latent.sites._asdict()
            if latent.sites
            else {"weights": latent.weights, "reduction": latent.reduction}
        )
        lists = {
            name: array.tolist() for name, array in {"points": latent.points, **arrays}.items()
        }
        latents.append({"offset": float(latent.offset), **lists})
    _, centres, factors = model.encoding
    return {
        "kernel": kernel_record(model.kernel),
        "centres": centres.tolist(),
        "factors": factors.tolist(),
        "latents": latents,
    }


def model_from(
    record: Any, sizes: tuple[int, ...], classes: int, base_rate: bool = False
) -> GPModel:
    """`sizes` are the numbers of states of the features, with 0 for a number."""
    with damaged("the GP model"), np.errstate(all="ignore", over="call", call=_refuse_overflow):
        kernel = kernel_from(record["kernel"])
        if base_rate:
            kernel = BaseRateKernel(kernel.k1, kernel.k2)
        encoding = Encoding(
            sizes, *(checked_array(record, name, len(sizes)) for name in ("centres", "factors"))
        )
        units = 1 / encoding.factors[encoding.factors != 0]
        if (units < 0).any() or np.abs(encoding.centres * encoding.factors).max() > _LARGEST:
            raise InputError(
                "the GP model is damaged: its centres and factors cannot standardise a feature"
            )
        if len(record["latents"]) != len(class_pairs(classes)) or classes < 2:
            raise InputError(f"{classes} classes need a latent function for each pair")
        return GPModel(
            encoding,
            tuple(_latent(each, kernel, encoding.spans()[-1].stop) for each in record["latents"]),
        )


def _refuse_overflow(*_: object) -> None:
    raise InputError(
        "the GP model is damaged: its numbers are too large or too small to compute with"
    )


def _latent(record: dict[str, Any], kernel: Kernel, width: int) -> Latent:
    count = len(record["points"])
    Budget().require(48 * count**2, f"a GP model on {count:,} points")
    points, offset = (
        checked_array(record, "points", count, width),
        float(checked_array(record, "offset")),
    )
    if max(np.abs(points).max(), abs(offset)) > _LARGEST:
        raise InputError(
            "the GP model is damaged: its points or offset are too large to compute with"
        )
    if "tau" in record:
        tau = checked_array(record, "tau", count)
        if not 0 < tau.min() <= tau.max() <= _LARGEST_TAU:
            raise InputError("the GP model is damaged: tau must be positive, and not far above 1")
        latent = Latent.from_sites(
            kernel, points, offset, Sites(tau, checked_array(record, "nu", count))
        )
    else:
        reduction = np.asfortranarray(checked_array(record, "reduction", count, count))
        latent = Latent(kernel, points, offset, checked_array(record, "weights", count), reduction)
    _require_posterior(latent)
    return latent


def _require_posterior(latent: Latent) -> None:
    """Refuse now what would fail at a prediction, or take away more variance than there is."""
    points = latent.points[:: len(latent.points) // 200 + 1]
    mean, reduced = latent.project(points)
    prior = latent.kernel.diag(points)
    variance = prior - (reduced**2).sum(0)
    finite = np.abs(np.concatenate([mean, latent.weights, prior])).max() < _LARGEST
    if not (finite and variance.min() >= -1e-3 * prior.max()):
        raise InputError(
            "the GP model is damaged: its numbers are not those of a posterior under its kernel"
        )


def checked_array(record: dict[str, Any], name: str, *shape: int) -> Floats:
    array = np.array(record[name])
    if array.dtype.kind not in "if" or array.shape != shape or not np.isfinite(array).all():
        raise InputError(
            f"the GP model is damaged: {name!r} must be finite numbers of shape {shape}"
        )
    return array.astype(np.float64)
