"""The Bayesian Interchange Format, in the dialects of JavaBayes, bnlearn, pgmpy and aGrUM."""

import itertools
import math
import re
from collections.abc import Container
from unicodedata import normalize

from leibler.core.errors import InputError, listing, unknown
from leibler.formats.parsing.cpt import (
    Contents,
    Tables,
    cannot_name,
    discrete_nodes,
    not_a_network,
    rows_text,
)
from leibler.formats.parsing.text import C_COMMENTS, Text, numbers
from leibler.network import Network

_BLOCK = re.compile(
    r"(?i:(network|variable|probability))\b([^{};]*+)\{((?:[^{}]++|\{[^{}]*+\})*+)\}[\s;]*+"
)
_TYPE = re.compile(r"\btype\s++discrete\s*+\[\s*+(\d{1,9})\s*+\]\s*+\{([^{}]*+)\}", re.I)
_KEYWORD = re.compile(r"\s*+(table|default|property)\b", re.I)
_BARE = re.compile(
    r"(?!(?:network|variable|probability|property|type|discrete|table|default)$)\w[\w.-]*", re.A
)


def read(content: bytes) -> Contents:
    return parse(Text(content, C_COMMENTS), Tables(content))


def parse(source: Text, tables: Tables, by_position: bool = False) -> Contents:
    """With `by_position`, rows are labelled by the numbers of their parents' states."""
    blocks = []
    position = len(source.text) - len(source.text.lstrip())
    while position < len(source.text):
        block = _BLOCK.match(source.text, position)
        if block is None:
            found = source.quote(source.text[position : position + 80])
            raise source.error(
                position, f"found {found}; expected a whole network, variable or probability block"
            )
        blocks.append(block)
        position = block.end()
    variables = [block for block in blocks if block[1].lower() == "variable"]
    for block in variables:
        with tables.at(source.line(block.start())):
            _read_variable(source, block, tables)
    tables.note_findings(
        [source.label(block[2]) for block in variables if _observed(source, block[3])]
    )
    for block in blocks:
        if block[1].lower() == "probability":
            with tables.at(source.line(block.start())):
                _read_probability(source, block, tables, by_position)
    return tables.contents()


def _read_variable(source: Text, block: re.Match[str], tables: Tables) -> None:
    name, declared = source.label(block[2]), _TYPE.search(block[3])
    if declared is None and (kind := re.search(r"\btype\s++(decision|utility)\b", block[3])):
        raise not_a_network(name, kind[1])
    if declared is None:
        raise InputError(f"variable {name!r} lacks 'type discrete [ n ] {{ states }}'")
    states = [source.label(token) for token in _split(declared[2], int(declared[1]))]
    if len(states) != int(declared[1]):
        raise InputError(
            f"variable {name!r} declares {declared[1]} states but lists {len(states)}: {listing(states)}"
        )
    tables.declare(name, states)


def _observed(source: Text, body: str) -> bool:
    """JavaBayes saves evidence as `property "observed yes";`."""
    properties = re.findall(r"\bproperty\s([^;]*+)", body) if "property" in body else ()
    return any(source.quote(text)[1:].startswith("observed ") for text in properties)


def _split(text: str, count: int) -> list[str]:
    """Split a list whose commas are optional, and whose unquoted items may hold blanks or commas."""
    if len(items := text.split(",")) == count and all(map(str.strip, items)):
        return items
    if len(items := text.strip().split(", ")) == count and all(items):
        return items
    return text.replace(",", " ").split()


def _family(source: Text, header: str, known: Container[str]) -> list[str]:
    header = header.strip()
    if not (header.startswith("(") and header.endswith(")") and header[1:-1].strip("|, \t\n")):
        raise InputError(
            f"found {source.quote(header)} after 'probability'; expected ( node | parents )"
        )
    pieces = [piece for piece in re.split("[|,]", header[1:-1]) if piece.strip()]
    return [
        source.label(word)
        for piece in pieces
        for word in ([piece] if piece.strip() in known else piece.split())
    ]


def _read_probability(
    source: Text, block: re.Match[str], tables: Tables, by_position: bool
) -> None:
    name, *parents = _family(source, block[2], tables.states)
    width = tables.shape(name, parents)[-1]
    indices = [
        {str(i) if by_position else state: i for i, state in enumerate(tables.states[parent] or ())}
        for parent in parents
    ]
    positions, values, whole = [], list[str](), {}
    end, statements = block.start(3), block[3].split(";")
    # Most files spell a row's label in the usual way, which one look-up then settles.
    few = math.prod(map(len, indices)) <= len(statements) and not any(
        "," in state for each in indices for state in each
    )
    usual = (
        {", ".join(labels): i for i, labels in enumerate(itertools.product(*indices))}
        if few
        else {}
    )
    for statement in statements:
        end += len(statement) + 1
        try:
            if (statement := statement.lstrip()).startswith("("):
                labels, _, row = statement[1:].rpartition(")")
                positions.append(
                    usual[labels]
                    if labels in usual
                    else _position(source, labels, name, parents, indices)
                )
                values += _row(row, name, width)
            elif keyword := _KEYWORD.match(statement):
                if (word := keyword[1].lower()) in whole:
                    raise InputError(f"node {name!r} has two '{word}' entries")
                if word != "property":
                    whole[word] = numbers(
                        _row(statement[len(word) :], name, width if word == "default" else 0), name
                    )
                elif re.search(r"\n\s*+(\(|table\b|default\b)", statement):
                    raise InputError(f"a property of node {name!r} lacks its closing ';'")
            elif statement:
                raise InputError(
                    f"found {source.quote(statement)} in the table of {name!r}; expected a row"
                )
        except InputError as error:
            raise source.error(end - len(statement) - 1, str(error)) from None
    if "table" not in whole:
        table = tables.from_rows(
            name, parents, positions, numbers(values, name), whole.get("default")
        )
    elif positions:
        raise InputError(f"node {name!r} has both a 'table' and labelled rows; keep one of them")
    else:
        table = tables.flat(name, parents, whole["table"], child_first=True)
    tables.add(name, parents, table)


def _row(text: str, name: str, width: int) -> list[str]:
    tokens = text.replace(",", " ").split()
    if width and len(tokens) != width:
        raise InputError(
            f"a row of node {name!r} has {len(tokens)} entries; expected {width} numbers and a ';'"
        )
    return tokens


def _position(
    source: Text, text: str, name: str, parents: list[str], indices: list[dict[str, int]]
) -> int:
    labels = _split(text, len(parents))
    if len(labels) != len(parents):
        raise InputError(
            f"the row {source.quote(text)} of node {name!r} needs one state for each of {listing(parents)}"
        )
    position = 0
    for token, parent, index in zip(labels, parents, indices, strict=True):
        label = source.label(token)
        if label not in index:  # An accent can be typed in two ways that look the same.
            label = {normalize("NFC", state): state for state in index}.get(
                normalize("NFC", label), label
            )
        if label not in index:
            raise unknown(
                f"a row of node {name!r} gives {parent!r} the unknown state {label!r}", label, index
            )
        position = position * len(index) + index[label]
    return position


def write(net: Network) -> str:
    nodes = discrete_nodes(net, "BIF")
    labels = {node.name: [_state(str(state)) for state in node.states] for node in nodes}
    lines = ["network unknown {", "}"]
    for node in nodes:
        states = f"  type discrete [ {len(node.states)} ] {{ {', '.join(labels[node.name])} }};"
        lines += [f"variable {_label(node.name)} {{", states, "}"]
    for node in nodes:
        given = f" | {', '.join(map(_label, node.parents))}" if node.parents else ""
        lines.append(f"probability ( {_label(node.name)}{given} ) {{")
        configurations = itertools.product(*(labels[parent] for parent in node.parents))
        for states_given, row in zip(configurations, rows_text(node, ", "), strict=True):
            start = f"({', '.join(states_given)})" if node.parents else "table"
            lines.append(f"  {start} {row};")
        lines.append("}")
    return "\n".join(lines) + "\n"


def _label(label: str) -> str:
    return label if _BARE.fullmatch(label) else quoted(label, "BIF")


def _state(state: str) -> str:
    """bnlearn takes quotes for a part of the state, so they are left off wherever they can be."""
    needs_quotes = not state or state != state.strip() or re.search(r'[,;(){}"\0\r\n]|/[/*]', state)
    return quoted(state, "BIF") if needs_quotes else state


def quoted(label: str, format: str) -> str:
    if re.search('["\r\n\0]', label):
        raise cannot_name(format, label, "with its quote or line break")
    return f'"{label}"'
