"""Leibler's own JSON format, which holds every network exactly. It is described in docs/formats.md."""

import json
import math
from dataclasses import fields
from typing import Any

import numpy as np

from leibler.core.errors import InputError, listing, shorten
from leibler.core.files import read_document
from leibler.formats.parsing.cpt import Contents
from leibler.formats.parsing.limits import MAX_AXES, MAX_IMPLIED, require_room
from leibler.network import Discrete, Gaussian, Network, Node
from leibler.network.nodes.base import KINDS

FORMAT, VERSION = "leibler-network", 1
_OPTIONAL = {"parents", "weights", "undecided"}


def read(content: bytes) -> Contents:
    document = read_document(content, FORMAT, VERSION)
    _require_keys(document, {"format", "version", "nodes", "undecided"}, "the network")
    nodes, undecided = document["nodes"], document.get("undecided", [])
    if not (isinstance(nodes, list) and isinstance(undecided, list)):
        raise InputError('"nodes" and "undecided" must be lists')
    members = [_node(entry) for entry in nodes]
    _require_room(members, MAX_IMPLIED + len(content))
    return Contents(Network(members, undecided=undecided))


def _require_room(nodes: list[Node], room: int) -> None:
    """One number may stand for every configuration, so a small file can ask for a huge table."""
    sizes = {node.name: len(node.states) for node in nodes if not isinstance(node, Gaussian)}
    for node in nodes:
        configurations = [sizes[parent] for parent in node.parents if parent in sizes]
        if isinstance(node, Gaussian):
            listed = node.intercept.size + node.weights.size + node.sd.size
            shape = [*configurations, 2 + len(node.parents) - len(configurations)]
        elif isinstance(node, Discrete) and node.probs.ndim == 0:
            listed = 1
            shape = [*configurations, len(node.states)]
        else:
            continue
        if math.prod(shape) > listed or len(shape) > MAX_AXES:
            require_room(node.name, shape, room)
            room -= math.prod(shape)


def write(net: Network) -> str:
    nodes = ",\n".join(_node_text(node) for node in net.members)
    undecided = f'  "undecided": {_value_text(net.dag.undecided)},\n' if net.dag.undecided else ""
    return f'{{\n  "format": "{FORMAT}",\n  "version": {VERSION},\n{undecided}  "nodes": [\n{nodes}\n  ]\n}}\n'


def _require_keys(entry: dict[str, Any], keys: set[str], what: str) -> None:
    if unknown := entry.keys() - keys:
        raise InputError(
            f"{what} has the unknown key {listing(sorted(unknown))}; expected {listing(sorted(keys))}"
        )
    if missing := keys - entry.keys() - _OPTIONAL:
        raise InputError(f"{what} lacks {listing(sorted(missing))}")


def _node(entry: Any) -> Node:
    kind = KINDS.get(str(entry.get("kind"))) if isinstance(entry, dict) else None
    if kind is None:
        found = (
            {key: entry.get(key) for key in ("name", "kind")} if isinstance(entry, dict) else entry
        )
        raise InputError(
            f'each node needs a "kind", one of {listing(KINDS)}; found {shorten(repr(found))}'
        )
    _require_keys(
        entry, {"kind", *(field.name for field in fields(kind))}, f"node {entry.get('name')!r}"
    )
    return kind.from_record({key: value for key, value in entry.items() if key != "kind"})


def _node_text(node: Node) -> str:
    entry = {"name": node.name, "kind": node.kind} | node.to_record()
    lines = ",\n".join(f'      "{key}": {_value_text(value)}' for key, value in entry.items())
    return f"    {{\n{lines}\n    }}"


def _value_text(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return json.dumps(value, ensure_ascii=False)
    text = json.dumps(value.tolist()).replace("NaN", "null")
    if value.ndim < 2 or not value.size:
        return text
    rows = text[1:-1].replace("], ", "],\n        ")
    return f"[\n        {rows}\n      ]"
