"""Naming the program behind a file that could not be read."""

import re
from typing import NamedTuple

from leibler.formats.registry import FORMATS, Format

_EXPORT = "export the network from it as .net, .xdsl, .bif or XMLBIF 0.3"


class _Program(NamedTuple):
    """A program whose own format is not read."""

    name: str
    endings: tuple[str, ...]
    mark: bytes | None = None
    """A pattern near the start of its files."""
    advice: str = _EXPORT


_PROGRAMS = (
    _Program(
        "UnBBayes",
        (".ubf",),
        rb"unbbayes\.sourceforge\.net/xml"
        rb"|<(?:\w{1,20}:)?XMLBIF\b|<(?:\w{1,20}:)?STATICPROPERTY\b",
        "its XML is not XMLBIF 0.3, so open it there and save it as .net",
    ),
    _Program("OpenMarkov", (".pgmx",), rb"<ProbModelXML\b"),
    _Program(
        "AgenaRisk",
        (".cmp", ".cmpx", ".ast"),
        rb"uk\.co\.agena|<riskObjects?\b"
        rb'|\A[^{]{0,9}\{\s*+"model"\s*+:\s*+\{(?s:.*)"(?:networks|dataSets)"',
    ),
    _Program("Netica", (".neta",), advice="open it there and save it as .dne"),
    _Program("Hugin", (".hkb",), advice="open it there and save it as .net"),
    _Program("GeNIe", (".dsl",), advice="open it there and save it as .xdsl"),
    _Program(
        "pyAgrum", (".jgum", ".bgum", ".o3prm"), advice="load it there and save it as .bifxml"
    ),
    _Program("BayesiaLab", (".xbl",)),
    _Program("Bayes Server", (".bayes",)),
    _Program("MSBNx", (".xbn",), rb"<ANALYSISNOTEBOOK\b", "open it there and save it as .dsc"),
)

_START = 2**16
"""How many bytes are searched for a mark."""


def other_program(content: bytes, ending: str) -> str | None:
    """What to tell the user, if the file is in a program's own format, which is not read."""
    for program in _PROGRAMS:
        if ending in program.endings or _has_mark(content, program.mark):
            return (
                f"this file is in {program.name}'s own format, which Leibler does not read; "
                f"{program.advice}"
            )
    return None


def other_format(content: bytes, tried: Format | None) -> str | None:
    """What to tell the user, if the file seems to be in another format than the one `tried`."""
    marked = [format for format in FORMATS if _has_mark(content, format.mark)]
    if not marked or tried in marked:
        return None
    if tried and tried.name == "XMLBIF" and any(format.name == "XDSL" for format in marked):
        return None  # That reader takes both.
    return f"the content is that of a .{marked[0].endings[0]} file; give the file that ending"


def _has_mark(content: bytes, mark: bytes | None) -> bool:
    return mark is not None and re.search(mark, content[:_START]) is not None
