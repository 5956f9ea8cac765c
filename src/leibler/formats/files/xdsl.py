"""GeNIe's XDSL, with its tables, deterministic nodes, noisy-MAX gates and linear equations."""

import numpy as np

from leibler.core.arrays import Floats
from leibler.core.errors import InputError
from leibler.formats.parsing import xmltree
from leibler.formats.parsing.builder import Contents, NetworkBuilder, not_a_network
from leibler.formats.parsing.linear import parse_linear
from leibler.formats.parsing.text import numbers
from leibler.formats.parsing.writing import identifier, rows_text, table_nodes
from leibler.formats.peers import depends_on_parent_order
from leibler.network import Network


def read(content: bytes) -> Contents:
    return from_tree(xmltree.parse(content), NetworkBuilder(content))


def from_tree(root: xmltree.Element, builder: NetworkBuilder) -> Contents:
    """Read a file that is already parsed as XML."""
    if root.tag != "smile":
        raise InputError(
            f"line {root.line}: found <{root.tag}>; expected XDSL, which starts with <smile>"
        )
    elements = root.one("nodes").children
    for element in elements:
        with builder.at(element.line):
            _declare(element, builder)
    by_agrum = _written_by_agrum(root)
    for element in elements:
        with builder.at(element.line):
            _read_node(element, builder, by_agrum)
    return builder.contents()


def _written_by_agrum(root: xmltree.Element) -> bool:
    """aGrUM varies the first parent fastest, where GeNIe varies the last."""
    marks = (genie for extensions in root.all("extensions") for genie in extensions.all("genie"))
    return any(genie.attributes.get("app", "").startswith("aGrUM") for genie in marks)


def _declare(element: xmltree.Element, builder: NetworkBuilder) -> None:
    name = element.attributes.get("id", "")
    if "dynamic" in element.attributes:
        raise not_a_network(name, "temporal")
    if element.tag == "equation" and element.all("definition"):
        builder.declare(name, None)
    elif element.tag in ("cpt", "deterministic", "noisymax"):
        builder.declare(name, [state.attributes.get("id", "") for state in element.all("state")])
    else:
        raise not_a_network(name, element.tag)


def _read_node(element: xmltree.Element, builder: NetworkBuilder, by_agrum: bool) -> None:
    name = element.attributes["id"]
    parents = _words(element, "parents")
    if element.tag == "cpt":
        values = numbers(element.one("probabilities").text.split(), name)
        shaped = builder.flat_as_agrum if by_agrum else builder.flat
        builder.add_table(name, parents, shaped(name, parents, values))
    elif element.tag == "deterministic":
        outcomes = element.one("resultingstates").text.split()
        builder.add_table(name, parents, builder.deterministic(name, parents, outcomes))
    elif element.tag == "noisymax":
        builder.add_table(name, parents, _noisy_max(name, builder.shape(name, parents), element))
    else:
        _read_equation(name, parents, element.one("definition").text, builder)


def _words(element: xmltree.Element, tag: str) -> list[str]:
    """The words in a child that may be left out."""
    return [word for child in element.all(tag) for word in child.text.split()]


def _read_equation(name: str, parents: list[str], equation: str, builder: NetworkBuilder) -> None:
    """Read `name = formula`, in which the second argument of `Normal` is the sd."""
    shape = builder.shape(name, parents)
    left, _, right = equation.partition("=")
    if left.strip() != name:
        raise InputError(f"the equation of node {name!r} must start with '{name}='")
    regressors = builder.continuous_among(parents)
    formula = parse_linear(right, name, regressors)
    coefficients = np.broadcast_to(formula.coefficients(regressors), shape)
    builder.add_regression(name, parents, coefficients, np.asarray(formula.sd))


def _noisy_max(name: str, shape: tuple[int, ...], element: xmltree.Element) -> Floats:
    """The table of a noisy-MAX gate (Henrion, 1989; Diez, 1993).

    Each parent, and last the leak, proposes a state, and the earliest wins. So the probability of
    a state or any later one is the product of those probabilities for each proposal. A parent's
    rows come in the order of its `strengths`, which list its states by position.
    """
    *sizes, states = shape
    strengths = numbers(_words(element, "strengths"), name)
    rows = numbers(element.one("parameters").text.split(), name)
    are_complete = len(strengths) == sum(sizes) and len(rows) == (sum(sizes) + 1) * states
    if not (are_complete and rows.min() >= 0):
        raise InputError(
            f"node {name!r} needs a strength and a row of probabilities for each parent state, "
            "and a leak"
        )
    tails = rows.reshape(-1, states)[:, ::-1].cumsum(1)[:, ::-1]
    at_least = tails[-1]  # The leak's. Each parent then adds an axis.
    start = 0
    for size in sizes:
        order = strengths[start : start + size]
        if sorted(order) != list(range(size)):
            raise InputError(
                f"the strengths of node {name!r} must list each state of each parent once"
            )
        tails_by_state = tails[start : start + size][np.argsort(order)]
        at_least = at_least[..., None, :] * tails_by_state
        start += size
    return np.asarray(0.0 - np.diff(at_least, append=0.0))  # Negation would leave -0.0.


def write(net: Network) -> str:
    nodes = table_nodes(net)
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<smile version="1.0" id="unknown">',
        "  <nodes>",
    ]
    for position in net.dag.order:  # GeNIe needs parents first.
        node = nodes[position]
        lines.append(f'    <cpt id="{identifier(node.name, "XDSL")}">')
        for state in node.states:
            lines.append(f'      <state id="{identifier(state, "XDSL", digit_first=True)}" />')
        if node.parents:
            lines.append(f"      <parents>{' '.join(node.parents)}</parents>")
        lines.append(f"      <probabilities>{' '.join(rows_text(node.probs, ' '))}</probabilities>")
        lines.append("    </cpt>")
    lines.append("  </nodes>")
    # pyAgrum opens no file without this part, so it is left out of one that pyAgrum would misread.
    if not depends_on_parent_order(net):
        lines.append(
            '  <extensions><genie version="1.0" app="Leibler" name="unknown" /></extensions>'
        )
    return "\n".join([*lines, "</smile>\n"])
