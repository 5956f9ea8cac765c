"""A graph as one line of text, in bnlearn's notation: `[A][B|A][C|A:B]`."""

import re
from collections.abc import Mapping, Sequence

from leibler.core.errors import InputError, listing, shorten

_FAMILY = re.compile(r"\s*\[(?P<node>[^\[\]|:]+)(?:\|(?P<parents>[^\[\]|]+))?\]\s*")
_RESERVED = re.compile(r"[\[\]|:]|^\s|\s$")


def parse_model_string(model: str) -> list[tuple[str, list[str]]]:
    """Each node with its parents."""
    if not isinstance(model, str):
        raise InputError(f"a model string is text such as '[A][B|A]', not {shorten(repr(model))}")
    families = []
    position = 0
    while position < len(model):
        family = _FAMILY.match(model, position)
        if family is None:
            raise InputError(
                f"the model string has {shorten(model[position:], 30)!r} at character "
                f"{position + 1}; expected [node] or [node|parent:parent]"
            )
        parents = family["parents"].split(":") if family["parents"] else []
        families.append((family["node"].strip(), [parent.strip() for parent in parents]))
        position = family.end()
    return families


def model_string(families: Mapping[str, Sequence[str]]) -> str:
    """The text for these nodes and their parents."""
    if awkward := [name for name in families if _RESERVED.search(name)]:
        raise InputError(
            f"a model string cannot hold the names {listing(awkward)}; use .nodes and .arcs"
        )
    return "".join(
        f"[{name}|{':'.join(parents)}]" if parents else f"[{name}]"
        for name, parents in families.items()
    )
