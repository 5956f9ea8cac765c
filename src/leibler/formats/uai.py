"""The UAI competition's format. It names nothing, so nodes and states are read as "0", "1", ...

Leibler keeps the names in a comment after the last table, where other programs do not look.
"""

import json
import re
from bisect import bisect_right
from itertools import accumulate

from leibler.errors import InputError, shorten
from leibler.formats.cpt import Tables, discrete_nodes, rows_text
from leibler.formats.text import Text, numbers
from leibler.network import Network

_NAMES = "# names: "


class _Words:
    def __init__(self, text: str) -> None:
        lines = [line.split() for line in text.split("\n")]
        self.all, self._ends, self.position = (
            [word for line in lines for word in line],
            list(accumulate(map(len, lines))),
            0,
        )

    @property
    def line(self) -> int:
        return min(bisect_right(self._ends, self.position) + 1, len(self._ends))

    def take(self, count: int) -> list[str]:
        if self.position + count > len(self.all):
            raise InputError(f"line {len(self._ends)}: the file ends too early")
        self.position += count
        return self.all[self.position - count : self.position]

    def whole(self, below: int | None = None) -> int:
        """A count, which cannot exceed the file's length; or an index."""
        line, (word,), below = self.line, self.take(1), len(self.all) if below is None else below
        if not (re.fullmatch("[0-9]{1,10}", word) and int(word) < below):
            raise InputError(f"line {line}: found {shorten(word, 30)!r}; expected a whole number below {below}")
        return int(word)


def read(content: bytes) -> Network:
    words, tables = _Words(Text(content, r"#[^\n]*").text), Tables()
    if (kind := words.take(1)[0].upper()) != "BAYES":
        what = "a Markov random field" if kind == "MARKOV" else repr(shorten(kind, 30))
        raise InputError(f"line 1: the file holds {what}; expected BAYES, a Bayesian network")
    sizes = [words.whole() for _ in range(words.whole())]
    if sum(sizes) > len(words.all):
        raise InputError(f"line {words.line}: the file is too short for variables with {sum(sizes)} states")
    for name, states in _labels(content, sizes).items():
        with tables.at(words.line):
            tables.declare(name, states)
    names = list(tables.states)
    scopes = [[names[words.whole(len(names))] for _ in range(words.whole())] for _ in range(words.whole())]
    for scope in scopes:
        with tables.at(words.line):
            if not scope:
                raise InputError("this function has no variables")
            *parents, name = scope
            tables.add(name, parents, tables.flat(name, parents, numbers(words.take(words.whole()), name)))
    if words.position < len(words.all):
        raise InputError(f"line {words.line}: there is more text after the last table")
    return tables.network()


def _labels(content: bytes, sizes: list[int]) -> dict[str, list[str]]:
    _, found, comment = content.rpartition(b"\n" + _NAMES.encode() + b"{")
    if not found:
        return {str(node): list(map(str, range(size))) for node, size in enumerate(sizes)}
    try:
        labels = {name: list(map(str, states)) for name, states in json.loads(b"{" + comment).items()}
    except (ValueError, TypeError, RecursionError):
        labels = {}
    if list(map(len, labels.values())) != sizes:
        raise InputError("the comment of names on the last line does not fit the variables; remove it")
    return labels


def write(net: Network) -> str:
    nodes = discrete_nodes(net, "UAI")
    lines = ["BAYES", str(len(nodes)), " ".join(map(str, net.sizes)), str(len(nodes))]
    lines += [" ".join(map(str, (len(family.scope), *family.scope))) for family in net.families]
    for node in nodes:
        lines += ["", str(node.probs.size), *rows_text(node, " ")]
    names = json.dumps({node.name: list(map(str, node.states)) for node in nodes})
    return "\n".join([*lines, "", _NAMES + names, ""])
