"""Boxes and arrows, laid out by Graphviz and drawn by matplotlib. All lengths are in points."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from leibler.core.arrays import Floats
from leibler.core.errors import TooLargeError
from leibler.core.extras import optional
from leibler.graph.dag import Arc
from leibler.report.figure import GREY, INK, SKY, Picture, literal

MAX_NODES = 2000
MAX_ARCS = 5000
_MANY_ARCS = 300
"""Above this, Graphviz's search for fewer crossings is cut short."""
_POINTS_AN_INCH = 72
_FONT = 9.0
_LINE_HEIGHT = 13.0
_PADDING = 6.0
_MARGIN = 10.0
_LEGEND_HEIGHT = 34.0
_LEGEND_SAMPLE = 45
"""The width that an entry of the legend takes besides its text."""


class Line(NamedTuple):
    """A line inside a box: a label, a value, and the share of the width to fill behind them."""

    label: object
    value: str
    bar: float = 0.0


class Box(NamedTuple):
    """A node in a picture. A marked one has a heavy border."""

    name: str
    lines: Sequence[Line] = ()
    fill: Any = "white"
    rounded: bool = False
    marked: bool = False


class Style(NamedTuple):
    """How an arrow is drawn. `dashes` is one of matplotlib's line styles."""

    colour: str = GREY
    width: float = 1.0
    dashes: str = "-"
    directed: bool = True


class _Size(NamedTuple):
    width: float
    height: float


class _Layout(NamedTuple):
    size: _Size
    centres: dict[str, Floats]
    paths: list[Floats]
    """For each arrow, its tip and then the points of its Bezier curve: (points, 2)."""


def draw(
    boxes: Sequence[Box], arrows: dict[Arc, Style], legend: dict[str, Style] | None = None
) -> Picture:
    """A picture of these boxes and the arrows between them."""
    if len(boxes) > MAX_NODES or len(arrows) > MAX_ARCS:
        raise TooLargeError(f"a picture takes at most {MAX_NODES:,} nodes and {MAX_ARCS:,} arcs")
    sizes = {box.name: _box_size(box) for box in boxes}
    layout = _lay_out(sizes, list(arrows))
    picture = _blank_picture(layout.size, legend or {})
    (axes,) = picture.axes
    for points, style in zip(layout.paths, arrows.values(), strict=True):
        _draw_arrow(axes, points, style)
    for box in boxes:
        _draw_box(axes, box, layout.centres[box.name], sizes[box.name])
    if legend:
        _draw_legend(picture, legend)
    return picture


def _text_width(text: object) -> float:
    """An estimate, since the viewer of an SVG file chooses the font."""
    return 0.6 * _FONT * sum(map(_letter_width, literal(text)))


def _letter_width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 2.0
    return 1.25 if letter.isupper() or letter in "mw" else 1.0


def _box_size(box: Box) -> _Size:
    title = 1.1 * _text_width(box.name)  # It is bold.
    lines = [
        _text_width(f"{literal(line.label)}  ") + _text_width(line.value) for line in box.lines
    ]
    return _Size(
        width=2 * _PADDING + max(title, *lines, 20),
        height=_PADDING + _LINE_HEIGHT * (1 + len(lines)),
    )


def _lay_out(sizes: dict[str, _Size], arcs: Sequence[Arc]) -> _Layout:
    """Graphviz sees numbered boxes only, so it never interprets a user's text."""
    graph = optional("pygraphviz").AGraph(directed=True, strict=False, nodesep=0.2, ranksep=0.4)
    if len(arcs) > _MANY_ARCS:
        graph.graph_attr.update(nslimit=2, mclimit=0.3)
    ids = {name: f"n{i}" for i, name in enumerate(sizes)}
    for name, size in sizes.items():
        graph.add_node(
            ids[name],
            shape="box",
            label="",
            fixedsize=True,
            width=size.width / _POINTS_AN_INCH,
            height=size.height / _POINTS_AN_INCH,
        )
    for parent, child in arcs:
        graph.add_edge(ids[parent], ids[child], arrowsize=0.7)
    graph.layout("dot")
    edges = [graph.get_edge(ids[parent], ids[child]) for parent, child in arcs]
    return _Layout(
        size=_Size(*_points(graph.graph_attr["bb"])[0, 2:]),
        centres={name: _points(graph.get_node(ids[name]).attr["pos"])[0] for name in sizes},
        paths=[_points(edge.attr["pos"]) for edge in edges],
    )


def _points(text: str) -> Floats:
    """Graphviz's list of points, in which "e," marks an arrow's tip and long lines are folded."""
    points = text.replace("\\\n", "").removeprefix("e,").split()
    return np.array([point.split(",") for point in points], dtype=float)


def _blank_picture(size: _Size, legend: dict[str, Style]) -> Picture:
    """A figure with one set of axes in points, and with room for the legend below."""
    legend_width = sum(_text_width(label) + _LEGEND_SAMPLE for label in legend)
    side = max(legend_width - size.width, 0) / 2 + _MARGIN
    left = -side
    right = size.width + side
    bottom = -_MARGIN - (_LEGEND_HEIGHT if legend else 0)
    top = size.height + _MARGIN
    picture = Picture(figsize=((right - left) / _POINTS_AN_INCH, (top - bottom) / _POINTS_AN_INCH))
    picture.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top)).set_axis_off()
    return picture


def _draw_arrow(axes: Any, points: Floats, style: Style) -> None:
    patches = optional("matplotlib.patches")
    path = optional("matplotlib.path").Path
    tip = points[0]
    curve = points[1:]
    if not style.directed:
        curve[-1] = tip
    shaft = path(curve, [path.MOVETO] + [path.CURVE4] * (len(curve) - 1))
    axes.add_artist(
        patches.PathPatch(shaft, fill=False, ec=style.colour, lw=style.width, ls=style.dashes)
    )
    if style.directed:
        base = curve[-1]
        across = (tip - base)[::-1] * [1, -1] * (0.3 + 0.08 * style.width)
        axes.add_artist(patches.Polygon([tip, base + across, base - across], fc=style.colour, lw=0))


def _draw_box(axes: Any, box: Box, centre: Floats, size: _Size) -> None:
    patches = optional("matplotlib.patches")
    x, y = centre
    left = x - size.width / 2
    frame = patches.FancyBboxPatch(
        (left, y - size.height / 2),
        size.width,
        size.height,
        f"round,pad=0,rounding_size={8 if box.rounded else 1.5}",
        fc=box.fill,
        ec=INK,
        lw=2 if box.marked else 0.7,
    )
    axes.add_artist(frame)
    font = {"size": _FONT, "va": "center", "color": INK}
    level = y + size.height / 2 - _PADDING / 2 - _LINE_HEIGHT / 2
    axes.text(x, level, literal(box.name), ha="center", weight="bold", **font)
    for line in box.lines:
        level -= _LINE_HEIGHT
        if line.bar:
            length = (size.width - 6) * line.bar
            axes.add_artist(patches.Rectangle((left + 3, level - 5), length, 11, fc=SKY, lw=0))
        axes.text(left + _PADDING, level, literal(line.label), ha="left", **font)
        axes.text(left + size.width - _PADDING, level, line.value, ha="right", **font)


def _draw_legend(picture: Picture, legend: dict[str, Style]) -> None:
    line = optional("matplotlib.lines").Line2D
    samples = [line([], [], color=s.colour, lw=s.width, ls=s.dashes) for s in legend.values()]
    picture.legend(
        samples, list(legend), loc="lower center", ncols=len(legend), frameon=False, fontsize=_FONT
    )
