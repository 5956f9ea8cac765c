"""Labels that are one word, typed in several ways."""

import re
from collections.abc import Iterable, Mapping

from leibler.core.states import tidy

_FEWEST_LETTERS = 3


def _as_seen(label: str) -> str:
    """The label as it looks in a cell: also with single blanks, and none that has no width."""
    return tidy(re.sub("[ \u00a0\u202f]+", " ", re.sub("[\u200b\ufeff]", "", label)))


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each label, the commonest of those that differ from it only as lower, UPPER and Title
    case.
    """
    groups = _by_word(counts)
    usual: dict[str, str] = {}
    for word, labels in groups.items():
        if len(labels) > 1 and _case_is_no_code(word, labels, "yes" in groups):
            usual |= dict.fromkeys(labels, _as_seen(max(labels, key=counts.__getitem__)))
        else:
            usual |= {label: _as_seen(label) for label in labels}
    return usual


def declared_spellings(labels: Iterable[str], states: Iterable[str]) -> dict[str, str]:
    """For each label, the one state that it is a spelling of; or else the label itself."""
    groups = _by_word(states)
    declared = {}
    for label in labels:
        word = _as_seen(label).casefold()
        alike = groups.get(word, [])
        same = [state for state in alike if _as_seen(state) == _as_seen(label)]
        if not same and _case_is_no_code(word, [label], "yes" in groups):
            same = alike
        declared[label] = same[0] if len(same) == 1 else label
    return declared


def _by_word(labels: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for label in labels:
        groups.setdefault(_as_seen(label).casefold(), []).append(label)
    return groups


def _case_is_no_code(word: str, labels: list[str], has_yes: bool) -> bool:
    """Case tells apart short codes and mixed ones, such as the genotypes Aa and AaBb."""
    if sum(map(str.isalpha, word)) < _FEWEST_LETTERS and not (word == "no" and has_yes):
        return False
    return all(
        text in (text.lower(), text.upper(), text.title(), text.capitalize())
        for text in map(_as_seen, labels)
    )
