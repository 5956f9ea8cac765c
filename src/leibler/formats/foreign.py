"""Naming the program behind a file that could not be read."""

import re
from typing import NamedTuple

_EXPORT = "export the network from it as .net, .xdsl, .bif or XMLBIF 0.3"


class _Program(NamedTuple):
    name: str
    endings: tuple[str, ...]
    mark: bytes | None = None
    """A pattern near the start of its files."""
    remedy: str = _EXPORT


_PROGRAMS = (
    _Program(
        "UnBBayes",
        (".ubf",),
        rb"unbbayes\.sourceforge\.net/xml|<(?:\w{1,20}:)?XMLBIF\b|<(?:\w{1,20}:)?STATICPROPERTY\b",
        "its XML is not XMLBIF 0.3, so open it there and save it as .net",
    ),
    _Program("OpenMarkov", (".pgmx",), rb"<ProbModelXML\b"),
    _Program(
        "AgenaRisk",
        (".cmp", ".cmpx", ".ast"),
        rb'uk\.co\.agena|<riskObjects?\b|\A[^{]{0,9}\{\s*+"model"\s*+:\s*+\{(?s:.*)"(?:networks|dataSets)"',
    ),
    _Program("Netica", (".neta",), remedy="open it there and save it as .dne"),
    _Program("Hugin", (".hkb",), remedy="open it there and save it as .net"),
    _Program("GeNIe", (".dsl",), remedy="open it there and save it as .xdsl"),
    _Program(
        "pyAgrum", (".jgum", ".bgum", ".o3prm"), remedy="load it there and save it as .bifxml"
    ),
    _Program("BayesiaLab", (".xbl",)),
    _Program("Bayes Server", (".bayes",)),
    _Program("MSBNx", (".xbn",), rb"<ANALYSISNOTEBOOK\b", "open it there and save it as .dsc"),
)

# For a file of ours under another format's ending: each one's module, ending and mark.
_FORMATS = (
    ("native", "json", rb'"format"\s*+:\s*+"leibler-network"'),
    ("xdsl", "xdsl", rb"<smile\b"),
    ("xmlbif", "xmlbif", rb"<BIF\b"),
    ("dne", "dne", rb"(?m)^bnet\s"),
    ("dsc", "dsc", rb"(?m)^belief network\b"),
    ("bif", "bif", rb"(?m)^variable\s"),
    ("hugin", "net", rb"(?m)^net\s*+\{"),
    ("uai", "uai", rb"\ABAYES\s"),
)
_START = 2**16


def other_program(content: bytes, ending: str) -> str | None:
    """What to tell the user, if the file is in a program's own format, which is not read."""
    for program in _PROGRAMS:
        if ending in program.endings or (
            program.mark and re.search(program.mark, content[:_START])
        ):
            return f"this file is in {program.name}'s own format, which Leibler does not read; {program.remedy}"
    return None


def other_format(content: bytes, tried: str) -> str | None:
    """What to tell the user, if the file seems to be in another format than the module `tried`."""
    endings = {
        module: ending for module, ending, mark in _FORMATS if re.search(mark, content[:_START])
    }
    if not endings or tried in endings or (tried == "xmlbif" and "xdsl" in endings):
        return None
    return (
        f"the content is that of a .{next(iter(endings.values()))} file; give the file that ending"
    )
