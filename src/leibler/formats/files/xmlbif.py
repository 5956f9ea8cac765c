"""XMLBIF. In version 0.3 a node's own states vary fastest in its table, and in 0.2 slowest."""

from leibler.core.errors import InputError
from leibler.formats.files import xdsl
from leibler.formats.parsing import xmltree
from leibler.formats.parsing.cpt import Contents, Tables, discrete_nodes, not_a_network, rows_text
from leibler.formats.parsing.text import numbers
from leibler.network import Network


def read(content: bytes) -> Contents:
    root = xmltree.parse(content)
    tables = Tables(content)
    if root.tag == "smile":
        return xdsl.from_tree(root, tables)
    if root.tag != "bif":
        raise InputError(
            f"line {root.line}: found <{root.tag}>; expected XMLBIF, which starts with <BIF>"
        )
    network = root.one("network")
    for element in network.children:
        with tables.at(element.line):
            if element.tag == "variable":
                name = element.one("name").text
                kinds = [
                    element.attributes.get("type", "nature"),
                    *(each.text for each in element.all("type")),
                ]
                if odd := [
                    kind for kind in kinds if kind.lower() not in ("nature", "discrete", "chance")
                ]:
                    raise not_a_network(name, odd[0])
                tables.declare(name, [each.text for each in element.all("outcome", "value")])
            elif element.tag not in ("name", "property", "definition", "probability"):
                raise InputError(f"found <{element.tag}>, which is not part of XMLBIF 0.2 or 0.3")
    for element in network.all("definition", "probability"):
        with tables.at(element.line):
            name, parents = element.one("for").text, [each.text for each in element.all("given")]
            if odd := [each.tag for each in element.all("entry", "default")]:
                raise InputError(f"node {name!r} uses <{odd[0]}>; only a full <TABLE> is read")
            values = numbers(element.one("table").text.split(), name)
            tables.add(
                name,
                parents,
                tables.flat(name, parents, values, child_first=element.tag == "probability"),
            )
    tables.note_findings(
        [each.one("name").text for each in network.all("variable") if _observed(each)]
    )
    return tables.contents()


def _observed(variable: xmltree.Element) -> bool:
    """JavaBayes saves evidence as the property `observed yes`."""
    return any(each.text.startswith("observed ") for each in variable.all("property"))


def write(net: Network) -> str:
    nodes = discrete_nodes(net, "XMLBIF")
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<BIF VERSION="0.3">',
        "<NETWORK>",
        "<NAME>unknown</NAME>",
    ]
    for node in nodes:
        outcomes = (f"  <OUTCOME>{xmltree.text(state)}</OUTCOME>" for state in node.states)
        lines += [
            '<VARIABLE TYPE="nature">',
            f"  <NAME>{xmltree.text(node.name)}</NAME>",
            *outcomes,
            "</VARIABLE>",
        ]
    for node in nodes:
        lines += ["<DEFINITION>", f"  <FOR>{xmltree.text(node.name)}</FOR>"]
        lines += [f"  <GIVEN>{xmltree.text(parent)}</GIVEN>" for parent in node.parents]
        lines += [f"  <TABLE>{' '.join(rows_text(node, ' '))}</TABLE>", "</DEFINITION>"]
    return "\n".join([*lines, "</NETWORK>", "</BIF>\n"])
