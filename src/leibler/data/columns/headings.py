"""Matching a table's headings to the names of nodes."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from leibler.core.errors import InputError, listing
from leibler.core.states import tidy

_SIMILAR = 0.75  # One slip in four letters.


def match_headings(headings: Collection[str], nodes: Iterable[str]) -> dict[str, str]:
    """The heading of each node that has one. Letter case and blanks around a name do not count."""
    names = list(nodes)
    found = {name: name for name in names if name in headings}
    if len(found) == len(names):
        return found
    unused: dict[str, list[str]] = {}
    for heading in headings:
        if heading not in found:
            unused.setdefault(_folded(heading), []).append(heading)
    for name in names:
        if name not in found and (alike := unused.pop(_folded(name), None)):
            if len(alike) > 1:
                raise InputError(
                    f"the columns {listing(alike)} could each be {name!r}; rename the one that is"
                )
            found[name] = alike[0]
    return found


def refuse_near_misses(unused: Iterable[str], absent: Iterable[str]) -> None:
    """Refuse a heading that was probably meant for a node with no column.

    Ignoring it would silently change the answer. So could using it: "flow (l/s)" may be in other
    units than the node "flow".
    """
    headings = {_folded(heading): heading for heading in unused}
    for name in absent:
        wanted = _folded(name)
        near = [
            each for each in headings if _extends(each, wanted) or each == _without_unit(wanted)
        ]
        if near := near or get_close_matches(wanted, headings, 1, _SIMILAR):
            raise InputError(
                f"the column {headings[near[0]]!r} matches no node, but is close to {name!r}, "
                "which has no column; rename it or drop it"
            )


def _folded(name: str) -> str:
    return tidy(name).casefold()


def _extends(heading: str, name: str) -> bool:
    """Whether the heading is the name and then further words, such as a unit."""
    return heading.startswith(name) and not heading[len(name) :][:1].isalnum()


def _without_unit(name: str) -> str:
    return re.split(r"[(\[]", name, maxsplit=1)[0].rstrip() or name
