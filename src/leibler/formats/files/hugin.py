"""Hugin's NET language, with continuous nodes, and a single class."""

import math
import re
from itertools import pairwise

import numpy as np

from leibler.core.arrays import Floats
from leibler.core.errors import InputError
from leibler.formats.parsing.cpt import (
    Contents,
    Tables,
    cannot_hold,
    cannot_name,
    identifier,
    not_a_network,
    require_plain,
    rows_text,
)
from leibler.formats.parsing.linear import parse_linear
from leibler.formats.parsing.text import Block, Text, numbers, tokens
from leibler.network import Discrete, Gaussian, Network
from leibler.network.nodes.discrete import ROUNDED_ROW

_POTENTIAL = re.compile(r"potential ?\(([^|()]*)\|?([^|()]*)\)")
_NORMAL = re.compile(r"normal\s*+\(([^(),]*+),([^(),]*+)\)")


def read(content: bytes) -> Contents:
    source = Text(content, r"%[^\n]*", escapes=True)
    tables = Tables(content)
    blocks = source.blocks()
    if len(blocks) == 1 and blocks[0].header.startswith("class "):
        blocks = blocks[0].blocks
    by_agrum = any(
        "aGrUM" in source.quote(block.values["software"])
        for block in blocks
        if "software" in block.values
    )
    for block in blocks:
        if block.header != "net" and not block.header.startswith("potential"):
            with tables.at(block.line):
                _declare(source, block, tables, by_agrum)
    for block in blocks:
        if block.header.startswith("potential"):
            with tables.at(block.line):
                _read_potential(source, block, tables)
    return tables.contents()


def _declare(source: Text, block: Block, tables: Tables, by_agrum: bool) -> None:
    *kind, name = source.items(block.header.partition(":")[0]) or [""]
    if kind == ["continuous", "node"]:
        tables.declare(name, None)
    elif kind in (["node"], ["discrete", "node"]):
        listed = block.values.get("states", "")
        # aGrUM quotes no state, so a bracket or a comma may be a part of one, as in (0,1].
        states = (
            list(map(source.label, listed.strip()[1:-1].split()))
            if by_agrum
            else source.items(listed)
        )
        if not any(states):  # Numbered and interval nodes may leave their labels empty.
            values = tokens(block.values.get("state_values", ""))
            states = (
                values if len(values) == len(states) else list(map(" - ".join, pairwise(values)))
            )
        tables.declare(name, states)
    elif kind:
        raise not_a_network(name, kind[-1])
    else:
        raise InputError(f"found {source.quote(block.header)}; expected net, node or potential")


def _read_potential(source: Text, block: Block, tables: Tables) -> None:
    header = _POTENTIAL.fullmatch(block.header)
    if header is None or len(header[1].split()) != 1:
        raise InputError(
            f"found {source.quote(block.header)}; expected potential ( node | parents )"
        )
    name, parents = source.label(header[1]), source.items(header[2])
    shape = tables.shape(name, parents)
    if (data := block.values.get("data")) is None:
        raise InputError(f"node {name!r} has no data; in Hugin, generate its table and save again")
    if tables.states[name] is not None:
        table = tables.flat(name, parents, numbers(tokens(data), name))
        tables.add(name, parents, _normalised(table))
        return
    entries = _NORMAL.findall(data)
    if len(entries) != math.prod(shape[:-1]) or tokens(_NORMAL.sub("", data)):
        raise InputError(
            f"node {name!r} needs {math.prod(shape[:-1])} entries of the form normal ( mean, variance )"
        )
    regressors = [parent for parent in parents if tables.states[parent] is None]
    means = [parse_linear(mean, name, regressors) for mean, _ in entries]
    table = np.array([mean.coefficients(regressors) for mean in means]).reshape(shape)
    variance = numbers([each for _, each in entries], name).reshape(shape[:-1])
    if (variance < 0).any():
        raise InputError(f"node {name!r} has a negative variance")
    tables.add(name, parents, table, np.sqrt(variance))


def _normalised(table: Floats) -> Floats:
    """Hugin takes a row for weights, such as counts or percentages, and divides it by its sum."""
    with np.errstate(over="ignore", invalid="ignore"):  # A row like that is refused later.
        totals = table.sum(-1, keepdims=True)
    error = np.abs(totals - 1)
    if error.max() <= ROUNDED_ROW:
        return table
    weights = (error > ROUNDED_ROW) & (totals > 0) & np.isfinite(totals)
    return table / np.where(weights, totals, 1.0)


def write(net: Network) -> str:
    require_plain(net, "NET", (Discrete, Gaussian))
    lines = ["net", "{", "}"]
    for node in net.members:
        name = identifier(node.name, "NET")
        if isinstance(node, Discrete):
            lines += [
                f"node {name}",
                "{",
                f"  states = ( {' '.join(map(_quoted, node.states))} );",
                "}",
            ]
        else:
            lines += [f"continuous node {name}", "{", "}"]
    for node, family in zip(net.members, net.conditionals, strict=True):
        if isinstance(node, Discrete):
            entries = [f"({row})" for row in rows_text(node, " ")]
        else:
            assert family.sd is not None
            rows = zip(
                family.table.reshape(family.sd.size, -1).tolist(),
                family.sd.ravel().tolist(),
                strict=True,
            )
            entries = [
                _normal(node.name, row, net.dag.names(family.continuous), sd) for row, sd in rows
            ]
        for size in reversed(net.shape(family.discrete)):
            entries = [
                "(" + "\n    ".join(entries[i : i + size]) + ")"
                for i in range(0, len(entries), size)
            ]
        given = f" | {' '.join(node.parents)}" if node.parents else ""
        lines += [f"potential ( {node.name}{given} )", "{", f"  data = {entries[0]};", "}"]
    return "\n".join(lines) + "\n"


def _quoted(state: object) -> str:
    if (not state and isinstance(state, str)) or re.search("[\r\n\0]", str(state)):
        raise cannot_name("NET", state, "which is empty or has a line break")
    return '"' + re.sub(r'["\\]', r"\\\g<0>", str(state)) + '"'


def _normal(name: str, row: list[float], parents: tuple[str, ...], sd: float) -> str:
    if math.sqrt(sd * sd) != sd:
        raise cannot_hold("NET", f"the sd {sd} of node {name!r} as a variance")
    terms = (
        f" {'-' if weight < 0 else '+'} {abs(weight)!r} * {parent}"
        for weight, parent in zip(row[1:], parents, strict=True)
    )
    return f"normal ( {row[0]!r}{''.join(terms)}, {sd * sd!r} )"
