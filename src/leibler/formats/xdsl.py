"""GeNIe's XDSL, with its tables, deterministic nodes and noisy-MAX gates."""

import numpy as np

from leibler.arrays import Floats
from leibler.errors import InputError
from leibler.formats import xmltree
from leibler.formats.cpt import Tables, discrete_nodes, identifier, not_a_network, rows_text
from leibler.formats.text import numbers
from leibler.network import Network


def read(content: bytes) -> Network:
    return from_tree(xmltree.parse(content))


def from_tree(root: xmltree.Element) -> Network:
    if root.tag != "smile":
        raise InputError(f"line {root.line}: found <{root.tag}>; expected XDSL, which starts with <smile>")
    tables, elements = Tables(), root.one("nodes").children
    for element in elements:
        with tables.at(element.line):
            name = element.attributes.get("id", "")
            if "dynamic" in element.attributes:
                raise not_a_network(name, "temporal")
            if element.tag not in ("cpt", "deterministic", "noisymax"):
                raise not_a_network(name, element.tag)
            tables.declare(name, [state.attributes.get("id", "") for state in element.all("state")])
    for element in elements:
        with tables.at(element.line):
            name = element.attributes["id"]
            parents = [parent for each in element.all("parents") for parent in each.text.split()]
            if element.tag == "cpt":
                table = tables.flat(name, parents, numbers(element.one("probabilities").text.split(), name))
            elif element.tag == "deterministic":
                table = tables.certain(name, parents, element.one("resultingstates").text.split())
            else:
                table = _noisy_max(name, tables.shape(name, parents), element)
            tables.add(name, parents, table)
    return tables.network()


def _noisy_max(name: str, shape: tuple[int, ...], element: xmltree.Element) -> Floats:
    """Each parent, and last the leak, proposes a state, and the earliest wins.

    A parent's rows come in the order of its `strengths`, which list its states by position.
    """
    *sizes, states = shape
    strengths = numbers([word for each in element.all("strengths") for word in each.text.split()], name)
    rows = numbers(element.one("parameters").text.split(), name)
    if len(strengths) != sum(sizes) or len(rows) != (sum(sizes) + 1) * states or not rows.min() >= 0:
        raise InputError(f"node {name!r} needs a strength and a row of probabilities for each parent state, and a leak")
    tails = rows.reshape(-1, states)[:, ::-1].cumsum(1)[:, ::-1]
    at_least, start = tails[-1], 0
    for size in sizes:
        order = strengths[start : start + size]
        if sorted(order) != list(range(size)):
            raise InputError(f"the strengths of node {name!r} must list each state of each parent once")
        at_least = at_least[..., None, :] * tails[start : start + size][np.argsort(order)]
        start += size
    return np.asarray(0.0 - np.diff(at_least, append=0.0))


def write(net: Network) -> str:
    nodes = discrete_nodes(net, "XDSL")
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<smile version="1.0" id="unknown">', "  <nodes>"]
    for node in map(nodes.__getitem__, net.dag.order):  # GeNIe needs parents first.
        lines.append(f'    <cpt id="{identifier(node.name, "XDSL")}">')
        lines += [f'      <state id="{identifier(state, "XDSL", digit_first=True)}" />' for state in node.states]
        lines += [f"      <parents>{' '.join(node.parents)}</parents>"] * bool(node.parents)
        lines += [f"      <probabilities>{' '.join(rows_text(node, ' '))}</probabilities>", "    </cpt>"]
    return "\n".join([*lines, "  </nodes>", "</smile>\n"])
