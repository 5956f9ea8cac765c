"""What graphs and networks call to show themselves. Nothing heavy is loaded until they do."""

from contextlib import suppress
from typing import Any

from leibler.core.errors import LeiblerError

_MOST_NODES = 100
_MEMORY_LIMIT = 2**28


def notebook_picture(model: Any) -> str | None:
    """A small model as SVG, if the `plot` extra is there. Cheap marginals are shown too."""
    if len(model.nodes) > _MOST_NODES:
        return None
    for shown in (model, model.dag) if hasattr(model, "dag") else (model,):
        with suppress(LeiblerError):
            from leibler.report.networks import plot_network

            return plot_network(shown, memory_limit=_MEMORY_LIMIT)._repr_svg_()
    return None


def summary(net: Any) -> Any:
    """See `Network.summary`."""
    from leibler.report.summary import summarise

    return summarise(net)
