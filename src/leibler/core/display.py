"""How a graph or a network shows itself in a notebook.

Drawing needs queries, which lie far above graphs. So the package's top level hands the drawing
function down to this module, and no import runs upward.
"""

from collections.abc import Callable
from typing import Any, ClassVar


class Pictured:
    """Something that a notebook shows as a picture."""

    draw: ClassVar[Callable[[Any], str | None]]
    """Gives the picture as SVG, or `None` where there is none."""

    def _repr_svg_(self) -> str | None:
        return Pictured.draw(self)
