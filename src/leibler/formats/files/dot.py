"""Graphviz's DOT, which holds the graph alone."""

import re

from leibler.formats.parsing.writing import cannot_hold
from leibler.network import Network


def write(net: Network) -> str:
    lines = ["digraph {"]
    for name, size in zip(net.nodes, net.sizes, strict=True):
        # Graphviz reads HTML entities even in plain labels.
        label = _quoted(name.replace("&", "&amp;"))
        shape = "box" if size else "ellipse"
        lines.append(f"  {_quoted(name)} [label={label}, shape={shape}];")
    undecided = set(net.dag.undecided)
    for parent, child in net.dag.arcs:
        style = " [style=dashed]" if (parent, child) in undecided else ""
        lines.append(f"  {_quoted(parent)} -> {_quoted(child)}{style};")
    return "\n".join(lines) + "\n}\n"


def _quoted(name: str) -> str:
    if "\0" in name:
        raise cannot_hold("DOT", f"the name {name!r}")
    escaped = re.sub(r'["\\]', r"\\\g<0>", name).replace("\n", r"\n")
    return f'"{escaped}"'
