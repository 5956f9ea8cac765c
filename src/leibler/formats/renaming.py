"""Plain names in place of those that a format, or a program that reads it, cannot take."""

import re
import unicodedata
from collections.abc import Mapping

from leibler.core.states import Levels
from leibler.graph import Dag
from leibler.network import Network
from leibler.network.nodes import ConditionalTable, LinearGaussian

# Signs that tell states apart, as in <5 and >=5, are spelled out.
_SIGNS = {
    "<=": "le",
    ">=": "ge",
    "≤": "le",
    "≥": "ge",
    "<": "lt",
    ">": "gt",
    "+": "plus",
    "%": "pct",
}
_SIGN = re.compile("|".join(map(re.escape, _SIGNS)))
_KEYWORD = re.compile(
    "network|variable|probability|property|type|discrete|table|default|net|node|potential|data"
)
"""The reserved words of BIF and NET."""


def plain_names(net: Network, awkward: set[str]) -> dict[str, str]:
    """A new name for each awkward one, unlike every other name in any letter case."""
    labels = {*net.nodes, *(str(state) for states in net.states.values() for state in states or ())}
    taken = {label.lower() for label in labels - awkward}
    repeats: dict[str, int] = {}
    names = {}
    for label in sorted(awkward):
        stem = _plain(label)
        name = stem
        while name.lower() in taken:
            repeats[stem.lower()] = repeats.get(stem.lower(), 1) + 1
            name = f"{stem}_{repeats[stem.lower()]}"
        taken.add(name.lower())
        if name != label:
            names[label] = name
    return names


def _plain(label: str) -> str:
    """ASCII letters, digits and underscores, starting with a letter."""
    text = _SIGN.sub(lambda sign: f"_{_SIGNS[sign[0]]}_", label)
    text = re.sub(r"(?<!\w)-(?=[\d.]|inf)", "_minus_", text, flags=re.IGNORECASE)
    text = "".join(map(_in_ascii, unicodedata.normalize("NFKD", text)))
    text = re.sub("[^A-Za-z0-9]+", "_", text).strip("_")
    # Some readers find their keywords even inside a name.
    text = _KEYWORD.sub(lambda word: word[0].capitalize(), text)
    return text if text[:1].isalpha() else f"x{text}"


def _in_ascii(character: str) -> str:
    """Accents are dropped, and a letter of another script becomes its code point."""
    if unicodedata.combining(character):
        return ""
    if character.isalnum() and not character.isascii():
        return f"u{ord(character):04x}"
    return character


def renamed(net: Network, names: Mapping[str, str]) -> Network:
    """The same network, with these names replaced wherever a node or a state has one.

    Each node must have a closed form, as in every format that limits names.
    """
    states: dict[str, Levels] = {}
    for name, levels in net.states.items():
        new_levels = levels and tuple(names.get(str(state), state) for state in levels)
        states[names.get(name, name)] = new_levels
    arcs = [
        (names.get(parent, parent), names.get(node.name, node.name))
        for node in net.members
        for parent in node.parents
    ]
    closed_forms: list[ConditionalTable | LinearGaussian]
    closed_forms = [*net.tables.values(), *net.gaussians.values()]
    return Network.from_conditionals(closed_forms, states, Dag(list(states), arcs))
