"""GeNIe's XDSL, with its tables, deterministic nodes, noisy-MAX gates and linear equations."""

import numpy as np

from leibler.core.arrays import Floats
from leibler.core.errors import InputError
from leibler.formats.parsing import xmltree
from leibler.formats.parsing.cpt import (
    Contents,
    Tables,
    discrete_nodes,
    identifier,
    not_a_network,
    rows_text,
)
from leibler.formats.parsing.linear import parse_linear
from leibler.formats.parsing.text import numbers
from leibler.formats.peers import depends_on_parent_order
from leibler.network import Network


def read(content: bytes) -> Contents:
    return from_tree(xmltree.parse(content), Tables(content))


def from_tree(root: xmltree.Element, tables: Tables) -> Contents:
    if root.tag != "smile":
        raise InputError(
            f"line {root.line}: found <{root.tag}>; expected XDSL, which starts with <smile>"
        )
    elements = root.one("nodes").children
    for element in elements:
        with tables.at(element.line):
            _declare(element, tables)
    by_agrum = _written_by_agrum(root)
    for element in elements:
        with tables.at(element.line):
            _read_node(element, tables, by_agrum)
    return tables.contents()


def _written_by_agrum(root: xmltree.Element) -> bool:
    """aGrUM varies the first parent fastest, where GeNIe varies the last."""
    marks = (genie for extensions in root.all("extensions") for genie in extensions.all("genie"))
    return any(genie.attributes.get("app", "").startswith("aGrUM") for genie in marks)


def _declare(element: xmltree.Element, tables: Tables) -> None:
    name = element.attributes.get("id", "")
    if "dynamic" in element.attributes:
        raise not_a_network(name, "temporal")
    if element.tag == "equation" and element.all("definition"):
        tables.declare(name, None)
    elif element.tag in ("cpt", "deterministic", "noisymax"):
        tables.declare(name, [state.attributes.get("id", "") for state in element.all("state")])
    else:
        raise not_a_network(name, element.tag)


def _read_node(element: xmltree.Element, tables: Tables, by_agrum: bool) -> None:
    name = element.attributes["id"]
    parents = [parent for each in element.all("parents") for parent in each.text.split()]
    if element.tag == "cpt":
        values = numbers(element.one("probabilities").text.split(), name)
        read_table = tables.flat_as_agrum if by_agrum else tables.flat
        tables.add(name, parents, read_table(name, parents, values))
    elif element.tag == "deterministic":
        tables.add(
            name,
            parents,
            tables.certain(name, parents, element.one("resultingstates").text.split()),
        )
    elif element.tag == "noisymax":
        tables.add(name, parents, _noisy_max(name, tables.shape(name, parents), element))
    else:
        _read_equation(name, parents, element.one("definition").text, tables)


def _read_equation(name: str, parents: list[str], equation: str, tables: Tables) -> None:
    """Read `name = formula`, in which the second argument of `Normal` is the sd."""
    shape = tables.shape(name, parents)
    left, _, right = equation.partition("=")
    if left.strip() != name:
        raise InputError(f"the equation of node {name!r} must start with '{name}='")
    regressors = [parent for parent in parents if tables.states[parent] is None]
    formula = parse_linear(right, name, regressors)
    table = np.broadcast_to(formula.coefficients(regressors), shape)
    tables.add(name, parents, table, np.asarray(formula.sd))


def _noisy_max(name: str, shape: tuple[int, ...], element: xmltree.Element) -> Floats:
    """Each parent, and last the leak, proposes a state, and the earliest wins.

    A parent's rows come in the order of its `strengths`, which list its states by position.
    """
    *sizes, states = shape
    strengths = numbers(
        [word for each in element.all("strengths") for word in each.text.split()], name
    )
    rows = numbers(element.one("parameters").text.split(), name)
    if (
        len(strengths) != sum(sizes)
        or len(rows) != (sum(sizes) + 1) * states
        or not rows.min() >= 0
    ):
        raise InputError(
            f"node {name!r} needs a strength and a row of probabilities for each parent state, and a leak"
        )
    tails = rows.reshape(-1, states)[:, ::-1].cumsum(1)[:, ::-1]
    at_least, start = tails[-1], 0
    for size in sizes:
        order = strengths[start : start + size]
        if sorted(order) != list(range(size)):
            raise InputError(
                f"the strengths of node {name!r} must list each state of each parent once"
            )
        at_least = at_least[..., None, :] * tails[start : start + size][np.argsort(order)]
        start += size
    return np.asarray(0.0 - np.diff(at_least, append=0.0))


def write(net: Network) -> str:
    nodes = discrete_nodes(net, "XDSL")
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<smile version="1.0" id="unknown">',
        "  <nodes>",
    ]
    for node in map(nodes.__getitem__, net.dag.order):  # GeNIe needs parents first.
        lines.append(f'    <cpt id="{identifier(node.name, "XDSL")}">')
        lines += [
            f'      <state id="{identifier(state, "XDSL", digit_first=True)}" />'
            for state in node.states
        ]
        lines += [f"      <parents>{' '.join(node.parents)}</parents>"] * bool(node.parents)
        lines += [
            f"      <probabilities>{' '.join(rows_text(node, ' '))}</probabilities>",
            "    </cpt>",
        ]
    lines.append("  </nodes>")
    # pyAgrum opens no file without this part, so it is left out of one that pyAgrum would misread.
    if not any(map(depends_on_parent_order, nodes)):
        lines.append(
            '  <extensions><genie version="1.0" app="Leibler" name="unknown" /></extensions>'
        )
    return "\n".join([*lines, "</smile>\n"])
