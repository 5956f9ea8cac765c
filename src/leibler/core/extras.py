"""Optional dependencies."""

from importlib import import_module
from typing import Any

from leibler.core.errors import MissingExtraError

_EXTRAS = {
    "matplotlib": "plot",
    "pygraphviz": "plot",
    "jinja2": "plot",
    "rdata": "r",
    "dask": "dask",
    "distributed": "dask",
}


def optional(module: str) -> Any:
    """Import a module, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        extra = _EXTRAS.get(package)
        command = (
            f'pip install ".[{extra}]" in Leibler\'s folder' if extra else f"pip install {package}"
        )
        raise MissingExtraError(
            f"this needs {error.name}, which is not installed; run {command}"
        ) from None
