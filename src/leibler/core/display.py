"""How a graph or a network shows itself.

A picture and a summary need queries, which lie far above graphs and networks. So the package's top
level hands these functions down to this module, and no import runs upward.
"""

from collections.abc import Callable
from typing import Any, ClassVar


class Displayed:
    """Something that a notebook shows as a picture."""

    draw: ClassVar[Callable[[Any], str | None]]
    """Gives the picture as SVG, or `None` where there is none."""
    summarise: ClassVar[Callable[[Any], Any]]
    """Gives a network's frame of nodes."""

    def _repr_svg_(self) -> str | None:
        return Displayed.draw(self)
