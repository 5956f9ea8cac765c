"""The figure that every picture returns, and its colours."""

import io
import re
import warnings
from typing import TYPE_CHECKING, Any

from leibler.core.errors import InputError, shorten
from leibler.core.extras import optional
from leibler.core.files import FilePath, naming, suffix, write_bytes

if TYPE_CHECKING:
    from matplotlib.figure import Figure
else:
    Figure = optional("matplotlib.figure").Figure

# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE, RED, GREEN, PURPLE, SKY, GREY, INK = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#A6D4F0",
    "#8A8F98",
    "#1F2328",
)
_MOST_PIXELS = 40e6


class Picture(Figure):
    """A matplotlib figure that shows itself in a notebook, and needs no pyplot."""

    def save(self, path: FilePath) -> None:
        """Write it as `.svg`, `.png` or `.pdf`."""
        if suffix(path) not in (".svg", ".png", ".pdf"):
            raise InputError(f"{path}: a picture is written as .svg, .png or .pdf")
        with naming(path):
            write_bytes(path, self.render(suffix(path)[1:]))

    def render(self, format: str) -> bytes:
        width, height = self.get_size_inches()
        buffer = io.BytesIO()
        with (
            optional("matplotlib").rc_context({"svg.fonttype": "none", "svg.hashsalt": "leibler"}),
            warnings.catch_warnings(),
        ):
            if format == "svg":  # The viewer's fonts draw that text.
                warnings.filterwarnings("ignore", "Glyph")
            options: dict[str, Any] = (
                {"metadata": dict.fromkeys(("Date", "Creator", "Type", "Format"))}
                if format == "svg"
                else {}
            )
            self.savefig(
                buffer,
                format=format,
                dpi=min(150, (_MOST_PIXELS / width / height) ** 0.5, 6e4 / max(width, height)),
                **options,
            )
        return buffer.getvalue()

    def _repr_svg_(self) -> str:
        return self.render("svg").decode()


def literal(label: object, most: int = 40) -> str:
    """A user's text, which matplotlib must not read as mathematics."""
    return shorten(re.sub(r"[\x00-\x1f\x7f\ufffe\uffff]", " ", str(label)), most).replace(
        "$", r"\$"
    )
