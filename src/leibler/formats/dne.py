"""Netica's DNE, for networks whose nodes all have tables."""

import math
from itertools import pairwise

import numpy as np

from leibler.arrays import Floats
from leibler.errors import InputError
from leibler.formats.cpt import Tables, not_a_network
from leibler.formats.text import Block, Text, numbers, tokens
from leibler.network import Network

# Netica ends a table with a semicolon after its last comment, so that one is left standing unless numbers follow.
_COMMENTS = r"//[^\n]*+(?=\s*+[\d(.)])|//[^\n]*[^\n; \t]|//|/\*(?s:.*?)(?:\*/|\Z)"


def read(content: bytes) -> Network:
    source, tables = Text(content, _COMMENTS, escapes=True), Tables()
    nets = source.blocks()
    if len(nets) != 1 or not nets[0].header.startswith("bnet"):
        raise InputError("line 1: expected one block 'bnet name { ... }'")
    nodes = {}
    for block in nets[0].blocks:
        with tables.at(block.line):
            if block.header.startswith("define "):
                raise InputError(f"{source.quote(block.header)} defines a class of nodes, which is not read")
            name, kind = source.label(block.header[5:]), block.values.get("kind", "NATURE").strip()
            if not block.header.startswith("node ") or kind in ("CONSTANT", "ASSUME"):  # Those are titles.
                continue
            if kind != "NATURE" or "delays" in block.values:
                raise not_a_network(name, "temporal" if kind == "NATURE" else kind)
            tables.declare(name, _states(source, block))
            nodes[name] = block
    for name, block in nodes.items():
        with tables.at(block.line):
            parents = source.items(block.values.get("parents", ""))
            tables.add(name, parents, _table(source, block, name, parents, tables))
    return tables.network()


def _states(source: Text, block: Block) -> list[str]:
    levels = tokens(block.values.get("levels", ""))
    if block.values.get("discrete", "").strip() == "FALSE":
        levels = [f"{low} to {high}" for low, high in pairwise(levels)]
    named = block.values.get("states") or block.values.get("statetitles")
    return source.items(named) if named else levels


def _table(source: Text, block: Block, name: str, parents: list[str], tables: Tables) -> Floats:
    *sizes, states = tables.shape(name, parents)
    if "probs" in block.values:
        values = numbers(tokens(block.values["probs"]), name)
        if len(values) == math.prod(sizes) * (states - 1):  # Old files leave out each row's last number.
            rows = values.reshape(math.prod(sizes), -1)
            values = np.column_stack([rows, np.maximum(1 - rows.sum(1), 0)]).ravel()
        return tables.flat(name, parents, values)
    if "functable" not in block.values:
        raise InputError(f"node {name!r} has no table; in Netica, turn its equation into one and save again")
    by_number = {f"#{i}": state for i, state in enumerate(tables.states[name] or ())}
    return tables.certain(
        name, parents, [by_number.get(each, each) for each in source.items(block.values["functable"])]
    )
