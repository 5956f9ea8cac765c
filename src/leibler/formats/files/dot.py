"""Graphviz's DOT, which holds the graph alone."""

import re

from leibler.formats.parsing.cpt import cannot_hold
from leibler.network import Network


def write(net: Network) -> str:
    lines, undecided = ["digraph {"], set(net.dag.undecided)
    for name, size in zip(net.nodes, net.sizes, strict=True):
        label = _quoted(
            name.replace("&", "&amp;")
        )  # Graphviz reads HTML entities even in plain labels.
        lines.append(f"  {_quoted(name)} [label={label}, shape={'box' if size else 'ellipse'}];")
    lines += [
        f"  {_quoted(a)} -> {_quoted(b)}{' [style=dashed]' * ((a, b) in undecided)};"
        for a, b in net.dag.arcs
    ]
    return "\n".join(lines) + "\n}\n"


def _quoted(name: str) -> str:
    if "\0" in name:
        raise cannot_hold("DOT", f"the name {name!r}")
    return '"' + re.sub(r'["\\]', r"\\\g<0>", name).replace("\n", r"\n") + '"'
