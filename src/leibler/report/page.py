"""A comparison as one self-contained HTML page."""

import math
from importlib.resources import files

from leibler.core.extras import optional
from leibler.core.files import FilePath, naming, write_bytes
from leibler.information.comparison import Comparison, compare
from leibler.network import Network
from leibler.report.diagram import MAX_ARCS, MAX_NODES
from leibler.report.networks import overlay

_PIXELS_AN_INCH = 96


def write_report(
    p: Network,
    q: Network,
    path: FilePath,
    *,
    names: tuple[str, str] = ("the reference", "the model"),
    base: float = math.e,
    memory_limit: float | None = None,
) -> Comparison:
    """Write `compare(p, q)` as a page that needs no other file and runs no script.

    Args:
        p: The reference network.
        q: A network on the same nodes.
        path: The HTML file.
        names: What the page calls P and Q.
        base: The base of the logarithm. The default gives nats, and 2 gives bits.
        memory_limit: Bytes; by default half of what is available.

    Returns:
        The comparison.

    Example:
        >>> import leibler as lb
        >>> p = lb.random_network("[a][b|a]", seed=0)
        >>> lb.write_report(p, lb.project(p, "[a][b]"), "report.html").missing
        (('a', 'b'),)
    """
    found = compare(p, q, base=base, memory_limit=memory_limit)
    picture = ""
    width = 0.0
    if len(p) <= MAX_NODES and len(p.dag.arcs) + len(found.extra) <= MAX_ARCS:
        figure = overlay(p, found)
        svg = figure.render("svg").decode()
        picture = svg[svg.index("<svg") :]
        width = _PIXELS_AN_INCH * figure.get_figwidth()
    environment = optional("jinja2").Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["number"] = _number
    page = environment.from_string((files(__package__) / "page.html").read_text("utf-8")).render(
        found=found,
        names=names,
        sizes=[(len(net), len(net.dag.arcs)) for net in (p, q)],
        nodes=found.nodes.reset_index().to_dict("records"),
        arcs=found.arcs.to_dict("records"),
        finite=math.isfinite(found.kl),
        picture=picture,
        width=round(width),
    )
    with naming(path):
        write_bytes(path, page.encode())
    return found


def _number(value: float) -> str:
    if math.isnan(value):
        return ""
    if value == math.inf:
        return "∞"
    if value < 1e-13:
        return "0"
    return f"{value:,.0f}" if value >= 1e3 else f"{value:#.3g}".rstrip(".")
