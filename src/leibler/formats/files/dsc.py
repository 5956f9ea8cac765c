"""Microsoft's DSC, which is BIF with other punctuation and with rows labelled by position."""

import itertools
import re

from leibler.formats.files import bif
from leibler.formats.parsing.cpt import Contents, Tables, discrete_nodes, identifier, rows_text
from leibler.formats.parsing.text import C_COMMENTS, Text
from leibler.network import Network

_AS_BIF = (
    (
        r"\A(\s*+)belief[ \t]++network[ \t]*+[^\s{]*+(\s*+\{[^{}]*+\})?",
        lambda m: "\n" * m[0].count("\n"),
    ),
    (r"(\A|\})([\s;]*+)node\b", r"\1\2variable"),
    (r"[:=]", " "),
    (r"(\)\s*+\{\s*+)(?=[\d.])", r"\1table "),
)


def read(content: bytes) -> Contents:
    source = Text(content, C_COMMENTS)
    for pattern, replacement in _AS_BIF:
        source.text = re.sub(pattern, replacement, source.text)
    return bif.parse(source, Tables(content), by_position=True)


def write(net: Network) -> str:
    nodes, lines = discrete_nodes(net, "DSC"), ['belief network "unknown"']
    for node in nodes:
        states = ", ".join(bif.quoted(str(state), "DSC") for state in node.states)
        lines += [
            f"node {identifier(node.name, 'DSC')} {{",
            f"  type : discrete [ {len(node.states)} ] = {{ {states} }};",
            "}",
        ]
    for node in nodes:
        given = f" | {', '.join(node.parents)}" if node.parents else ""
        lines.append(f"probability ( {node.name}{given} ) {{")
        positions = itertools.product(
            *([str(i) for i in range(size)] for size in node.probs.shape[:-1])
        )
        for position, row in zip(positions, rows_text(node, ", "), strict=True):
            lines.append(f"  ({', '.join(position)}) : {row};" if position else f"  {row};")
        lines.append("}")
    return "\n".join(lines) + "\n"
