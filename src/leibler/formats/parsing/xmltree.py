"""XML as a tree with line numbers. No entity is ever declared, so none is fetched or expanded."""

import re
from typing import NamedTuple
from xml.parsers import expat
from xml.sax.saxutils import escape

from leibler.core.errors import InputError
from leibler.formats.parsing.cpt import cannot_name
from leibler.formats.parsing.text import MAX_DEPTH


class Element(NamedTuple):
    """Names of tags and attributes are in lower case, without their namespace."""

    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Element"]
    parts: list[str]

    @property
    def text(self) -> str:
        return "".join(self.parts).strip(" \t\r\n")

    def all(self, *tags: str) -> list["Element"]:
        return [child for child in self.children if child.tag in tags]

    def one(self, tag: str) -> "Element":
        if len(found := self.all(tag)) != 1:
            raise InputError(
                f"line {self.line}: <{self.tag}> has {len(found)} <{tag}> elements; expected one"
            )
        return found[0]


def parse(content: bytes) -> Element:
    parser, open_ = expat.ParserCreate(), [Element("", {}, 1, [], [])]

    def start(tag: str, attributes: dict[str, str]) -> None:
        plain = {name.lower(): value for name, value in attributes.items()}
        open_[-1].children.append(
            Element(tag.rpartition(":")[2].lower(), plain, parser.CurrentLineNumber, [], [])
        )
        open_.append(open_[-1].children[-1])
        if len(open_) > MAX_DEPTH:
            raise InputError(
                f"line {parser.CurrentLineNumber}: elements are nested more than {MAX_DEPTH} deep"
            )

    def refuse_entity(name: str, *_: object) -> None:
        raise InputError(
            f"line {parser.CurrentLineNumber}: the XML entity {name!r} is not accepted; spell it out"
        )

    parser.buffer_text, parser.specified_attributes = True, True
    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: open_.pop()
    parser.CharacterDataHandler = lambda text: open_[-1].parts.append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        # Early JavaBayes wrote its declaration in capitals, which XML forbids.
        parser.Parse(re.sub(rb"\A<\?XML[^>]*>", b"", content.lstrip()), True)
    except expat.ExpatError as error:
        problem = expat.ErrorString(error.code)
        if problem == expat.errors.XML_ERROR_INVALID_TOKEN:
            problem += "; in a name, < must be &lt; and & must be &amp;, and the text must be in the declared encoding"
        raise InputError(f"line {error.lineno}: not valid XML: {problem}") from None
    except InputError:
        raise
    except (LookupError, ValueError) as error:
        raise InputError(f"line 1: the XML's encoding cannot be read: {error}") from None
    return open_[0].children[0]


def text(label: object) -> str:
    """A name as the content of an element."""
    if re.search(r"[\x00-\x1f\ufffe\uffff]|^ | $", str(label)):
        raise cannot_name("XML", label, "with its control characters or outer blanks")
    return escape(str(label))
