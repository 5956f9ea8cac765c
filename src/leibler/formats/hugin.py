"""Hugin's NET language, with continuous nodes, and a single class."""

import math
import re
from itertools import pairwise

import numpy as np

from leibler.errors import InputError
from leibler.formats.cpt import Tables, cannot_hold, identifier, not_a_network, require_plain, rows_text
from leibler.formats.text import Block, Text, numbers, tokens
from leibler.network import Discrete, Gaussian, Network

_POTENTIAL = re.compile(r"potential ?\(([^|()]*)\|?([^|()]*)\)")
_NORMAL = re.compile(r"normal\s*+\(([^(),]*+),([^(),]*+)\)")
_TERM = re.compile(r"([+-]?)((?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?)?(\*?)([^\W\d]\w*+)?")


def read(content: bytes) -> Network:
    source, tables = Text(content, r"%[^\n]*", escapes=True), Tables()
    blocks = source.blocks()
    if len(blocks) == 1 and blocks[0].header.startswith("class "):
        blocks = blocks[0].blocks
    for block in blocks:
        if block.header != "net" and not block.header.startswith("potential"):
            with tables.at(block.line):
                _declare(source, block, tables)
    for block in blocks:
        if block.header.startswith("potential"):
            with tables.at(block.line):
                _read_potential(source, block, tables)
    return tables.network()


def _declare(source: Text, block: Block, tables: Tables) -> None:
    *kind, name = source.items(block.header.partition(":")[0]) or [""]
    if kind == ["continuous", "node"]:
        tables.declare(name, None)
    elif kind in (["node"], ["discrete", "node"]):
        states = source.items(block.values.get("states", ""))
        if not any(states):  # Numbered and interval nodes may leave their labels empty.
            values = tokens(block.values.get("state_values", ""))
            states = values if len(values) == len(states) else list(map(" - ".join, pairwise(values)))
        tables.declare(name, states)
    elif kind:
        raise not_a_network(name, kind[-1])
    else:
        raise InputError(f"found {source.quote(block.header)}; expected net, node or potential")


def _read_potential(source: Text, block: Block, tables: Tables) -> None:
    header = _POTENTIAL.fullmatch(block.header)
    if header is None or len(header[1].split()) != 1:
        raise InputError(f"found {source.quote(block.header)}; expected potential ( node | parents )")
    name, parents = source.label(header[1]), source.items(header[2])
    shape = tables.shape(name, parents)
    if (data := block.values.get("data")) is None:
        raise InputError(f"node {name!r} has no data; in Hugin, generate its table and save again")
    if tables.states[name] is not None:
        tables.add(name, parents, tables.flat(name, parents, numbers(tokens(data), name)))
        return
    entries = _NORMAL.findall(data)
    if len(entries) != math.prod(shape[:-1]) or tokens(_NORMAL.sub("", data)):
        raise InputError(f"node {name!r} needs {math.prod(shape[:-1])} entries of the form normal ( mean, variance )")
    columns = {parent: i for i, parent in enumerate((None, *(p for p in parents if tables.states[p] is None)))}
    table = np.array([_linear(mean, columns, name) for mean, _ in entries]).reshape(shape)
    variance = numbers([each for _, each in entries], name).reshape(shape[:-1])
    if (variance < 0).any():
        raise InputError(f"node {name!r} has a negative variance")
    tables.add(name, parents, table, np.sqrt(variance))


def _linear(expression: str, columns: dict[str | None, int], name: str) -> list[float]:
    text = "".join(expression.split()).replace("+-", "-")
    coefficients, position = [0.0] * len(columns), 0
    while position < len(text) or not text:
        term = _TERM.match(text, position)
        assert term is not None
        sign, number, times, parent = term.groups()
        if (
            not (number or parent)
            or bool(times) != bool(number and parent)
            or (position and not sign)
            or parent not in columns
        ):
            raise InputError(
                f"the mean {expression.strip()[:60]!r} of node {name!r} is not linear in its continuous parents"
            )
        coefficients[columns[parent]] += float(sign + (number or "1"))
        position = term.end()
    return coefficients


def write(net: Network) -> str:
    require_plain(net, "NET", (Discrete, Gaussian))
    lines = ["net", "{", "}"]
    for node in net.members:
        name = identifier(node.name, "NET")
        if isinstance(node, Discrete):
            lines += [f"node {name}", "{", f"  states = ( {' '.join(map(_quoted, node.states))} );", "}"]
        else:
            lines += [f"continuous node {name}", "{", "}"]
    for node, family in zip(net.members, net.families, strict=True):
        if isinstance(node, Discrete):
            entries = [f"({row})" for row in rows_text(node, " ")]
        else:
            assert family.sd is not None
            rows = zip(family.table.reshape(family.sd.size, -1).tolist(), family.sd.ravel().tolist(), strict=True)
            entries = [_normal(node.name, row, net.dag.names(family.continuous), sd) for row, sd in rows]
        for size in reversed(net.shape(family.discrete)):
            entries = ["(" + "\n    ".join(entries[i : i + size]) + ")" for i in range(0, len(entries), size)]
        given = f" | {' '.join(node.parents)}" if node.parents else ""
        lines += [f"potential ( {node.name}{given} )", "{", f"  data = {entries[0]};", "}"]
    return "\n".join(lines) + "\n"


def _quoted(state: object) -> str:
    if (not state and isinstance(state, str)) or re.search("[\r\n\0]", str(state)):
        raise cannot_hold("NET", f"the state {state!r}")
    return '"' + re.sub(r'["\\]', r"\\\g<0>", str(state)) + '"'


def _normal(name: str, row: list[float], parents: tuple[str, ...], sd: float) -> str:
    if math.sqrt(sd * sd) != sd:
        raise cannot_hold("NET", f"the sd {sd} of node {name!r} as a variance")
    terms = (
        f" {'-' if weight < 0 else '+'} {abs(weight)!r} * {parent}"
        for weight, parent in zip(row[1:], parents, strict=True)
    )
    return f"normal ( {row[0]!r}{''.join(terms)}, {sd * sd!r} )"
