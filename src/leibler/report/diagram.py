"""Boxes and arrows, laid out by Graphviz and drawn by matplotlib. All lengths are in points."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from leibler.core.errors import TooLargeError
from leibler.core.extras import optional
from leibler.graph.dag import Arc
from leibler.report.figure import GREY, INK, SKY, Picture, literal

MAX_NODES, MAX_ARCS = 2000, 5000
_FONT, _LINE, _PAD, _MARGIN, _KEY = 9.0, 13.0, 6.0, 10.0, 34.0


class Line(NamedTuple):
    """A line inside a box: a label, a value, and the share of the width to fill behind them."""

    label: object
    value: str
    bar: float = 0.0


class Box(NamedTuple):
    name: str
    lines: Sequence[Line] = ()
    fill: Any = "white"
    rounded: bool = False
    marked: bool = False


class Style(NamedTuple):
    colour: str = GREY
    width: float = 1.0
    dashes: str = "-"
    directed: bool = True


def _width(text: object) -> float:
    wide = (
        2.0
        if unicodedata.east_asian_width(c) in "WF"
        else 1.25
        if c.isupper() or c in "mw"
        else 1.0
        for c in literal(text)
    )
    return 0.6 * _FONT * sum(wide)


def _layout(
    sizes: dict[str, tuple[float, float]], arcs: Sequence[Arc]
) -> tuple[Any, dict[str, Any], list[Any]]:
    """The extent, each box's centre, and each arrow's tip followed by its Bezier points. Graphviz sees no names."""
    graph = optional("pygraphviz").AGraph(directed=True, strict=False, nodesep=0.2, ranksep=0.4)
    if len(arcs) > 300:  # Bound the search for fewer crossings.
        graph.graph_attr.update(nslimit=2, mclimit=0.3)
    ids = {name: f"n{i}" for i, name in enumerate(sizes)}
    for name, (width, height) in sizes.items():
        graph.add_node(
            ids[name], shape="box", label="", fixedsize=True, width=width / 72, height=height / 72
        )
    for parent, child in arcs:
        graph.add_edge(ids[parent], ids[child], arrowsize=0.7)
    graph.layout("dot")

    def points(text: str) -> Any:
        return np.array(
            [point.split(",") for point in text.replace("\\\n", "").removeprefix("e,").split()],
            dtype=float,
        )

    centres = {name: points(graph.get_node(ids[name]).attr["pos"])[0] for name in sizes}
    paths = [points(graph.get_edge(ids[parent], ids[child]).attr["pos"]) for parent, child in arcs]
    return points(graph.graph_attr["bb"])[0, 2:], centres, paths


def draw(
    boxes: Sequence[Box], arrows: dict[Arc, Style], key: dict[str, Style] | None = None
) -> Picture:
    if len(boxes) > MAX_NODES or len(arrows) > MAX_ARCS:
        raise TooLargeError(f"a picture takes at most {MAX_NODES:,} nodes and {MAX_ARCS:,} arcs")
    patches, path = optional("matplotlib.patches"), optional("matplotlib.path").Path
    sizes = {
        box.name: (
            2 * _PAD
            + max(
                1.1 * _width(box.name),
                *(_width(f"{literal(e.label)}  ") + _width(e.value) for e in box.lines),
                20,
            ),
            _PAD + _LINE * (1 + len(box.lines)),
        )
        for box in boxes
    }
    (width, height), centres, paths = _layout(sizes, list(arrows))
    spare = max(sum(_width(label) + 45 for label in key or ()) - width, 0) / 2 + _MARGIN
    left, bottom, right, top = -spare, -_MARGIN - _KEY * bool(key), width + spare, height + _MARGIN
    picture = Picture(figsize=((right - left) / 72, (top - bottom) / 72))
    axes = picture.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()
    for points, style in zip(paths, arrows.values(), strict=True):
        tip, curve = points[0], points[1:]
        if not style.directed:
            curve[-1] = tip
        codes = [path.MOVETO] + [path.CURVE4] * (len(curve) - 1)
        axes.add_artist(
            patches.PathPatch(
                path(curve, codes), fill=False, ec=style.colour, lw=style.width, ls=style.dashes
            )
        )
        across = (tip - curve[-1])[::-1] * [1, -1] * (0.3 + 0.08 * style.width)
        if style.directed:
            axes.add_artist(
                patches.Polygon(
                    [tip, curve[-1] + across, curve[-1] - across], fc=style.colour, lw=0
                )
            )
    text: dict[str, Any] = {"size": _FONT, "va": "center", "color": INK}
    for box in boxes:
        (wide, high), (x, y) = sizes[box.name], centres[box.name]
        corner, shape = (
            (x - wide / 2, y - high / 2),
            f"round,pad=0,rounding_size={8 if box.rounded else 1.5}",
        )
        axes.add_artist(
            patches.FancyBboxPatch(
                corner, wide, high, shape, fc=box.fill, ec=INK, lw=2 if box.marked else 0.7
            )
        )
        level = y + high / 2 - _PAD / 2 - _LINE / 2
        axes.text(x, level, literal(box.name), ha="center", weight="bold", **text)
        for line in box.lines:
            level -= _LINE
            if line.bar:
                axes.add_artist(
                    patches.Rectangle(
                        (corner[0] + 3, level - 5), (wide - 6) * line.bar, 11, fc=SKY, lw=0
                    )
                )
            axes.text(corner[0] + _PAD, level, literal(line.label), ha="left", **text)
            axes.text(corner[0] + wide - _PAD, level, line.value, ha="right", **text)
    if key:
        line2d = optional("matplotlib.lines").Line2D
        handles = [
            line2d([], [], color=style.colour, lw=style.width, ls=style.dashes)
            for style in key.values()
        ]
        picture.legend(
            handles, list(key), loc="lower center", ncols=len(key), frameon=False, fontsize=_FONT
        )
    return picture
