"""A fitted model as plain JSON values, and back. Nothing in a record is ever run."""

from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels as sk

from leibler.arrays import Floats
from leibler.errors import InputError, listing
from leibler.files import damaged
from leibler.gp.encoding import Encoding
from leibler.gp.kernels import LEAVES, Kernel
from leibler.gp.latent import Latent
from leibler.gp.model import Model, class_pairs
from leibler.gp.sites import Sites
from leibler.memory import Budget

_KERNELS = {kind.__name__: kind for kind in (*LEAVES, sk.Sum, sk.Product, sk.Exponentiation)}
_DEEPEST = 100


def kernel_record(kernel: Kernel) -> dict[str, Any]:
    if type(kernel) not in _KERNELS.values():
        raise InputError(
            f"the custom kernel {type(kernel).__name__!r} cannot be stored, as loading it would mean running its "
            f"code; only {listing(_KERNELS, 10)} can"
        )

    def plain(value: Any) -> Any:
        if isinstance(value, sk.Kernel):
            return kernel_record(value)
        return value if isinstance(value, str) else np.where(np.isinf(value), np.array(None), value).tolist()

    return {"kind": type(kernel).__name__} | {k: plain(v) for k, v in kernel.get_params(deep=False).items()}


def kernel_from(record: dict[str, Any], depth: int = 0) -> Kernel:
    if record["kind"] not in _KERNELS or depth > _DEEPEST:
        raise InputError(f"the kernel {record['kind']!r} is unknown, or nested more than {_DEEPEST} deep")

    def restored(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return kernel_from(value, depth + 1)
        if value == "fixed":
            return value
        numbers = np.nan_to_num(np.array(value, float), nan=np.inf, posinf=np.inf).tolist()
        return tuple(numbers) if key.endswith("_bounds") else numbers

    return _KERNELS[record["kind"]](**{key: restored(key, value) for key, value in record.items() if key != "kind"})


def model_record(model: Model) -> dict[str, Any]:
    latents = []
    for latent in model.latents:
        arrays = latent.sites._asdict() if latent.sites else {"weights": latent.weights, "reduction": latent.reduction}
        lists = {name: array.tolist() for name, array in {"points": latent.points, **arrays}.items()}
        latents.append({"offset": float(latent.offset), **lists})
    _, centres, factors = model.encoding
    return {
        "kernel": kernel_record(model.kernel),
        "centres": centres.tolist(),
        "factors": factors.tolist(),
        "latents": latents,
    }


def model_from(record: Any, sizes: tuple[int, ...], classes: int) -> Model:
    """`sizes` are the numbers of states of the features, with 0 for a number."""
    with damaged("the GP model"):
        kernel = kernel_from(record["kernel"])
        encoding = Encoding(sizes, *(_array(record, name, len(sizes)) for name in ("centres", "factors")))
        if len(record["latents"]) != len(class_pairs(classes)) or classes < 2:
            raise InputError(f"{classes} classes need a latent function for each pair")
        return Model(encoding, tuple(_latent(each, kernel, encoding.spans()[-1].stop) for each in record["latents"]))


def _latent(record: dict[str, Any], kernel: Kernel, width: int) -> Latent:
    count = len(record["points"])
    Budget().require(48 * count**2, f"a GP model on {count:,} points")
    points, offset = _array(record, "points", count, width), float(_array(record, "offset"))
    if "tau" in record:
        if not (tau := _array(record, "tau", count)).min() > 0:
            raise InputError("the GP model is damaged: tau must be positive")
        return Latent.from_sites(kernel, points, offset, Sites(tau, _array(record, "nu", count)))
    reduction = np.asfortranarray(_array(record, "reduction", count, count))
    latent = Latent(kernel, points, offset, _array(record, "weights", count), reduction)
    latent.moments(points[:1])  # A kernel that does not fit the points fails here, not at the first prediction.
    return latent


def _array(record: dict[str, Any], name: str, *shape: int) -> Floats:
    array = np.array(record[name], dtype=np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"the GP model is damaged: {name!r} must be finite numbers of shape {shape}")
    return array
