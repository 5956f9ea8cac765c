"""The UAI competition's format. It names nothing, so nodes and states are read as "0", "1", ...

A file has the word BAYES, each variable's number of states, each table's scope (the parents, then
the node), and then the tables. pyAgrum and pgmpy each order a table in a way of their own, so the
reader first works out who wrote the file.

Leibler keeps the names in a comment after the last table, where other programs do not look.
"""

import json
import re
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Floats
from leibler.core.errors import InputError, shorten
from leibler.formats.parsing.builder import Contents, NetworkBuilder
from leibler.formats.parsing.text import Text, numbers
from leibler.formats.parsing.writing import rows_text, table_nodes
from leibler.network import Network
from leibler.network.nodes.discrete import ROUNDED_ROW

_NAMES = "# names: "
"""How the comment of names starts."""
_AGRUM_SCOPE = re.compile(rb"[\d ]*\d   # \S")
"""A scope with the comment that aGrUM puts after it."""
_EXACT = 1e-6
"""How far from 1 the sum of a row may be, if its numbers were not rounded."""


class _Words:
    """The words of a file, to be taken in turn."""

    def __init__(self, text: str) -> None:
        lines = [line.split() for line in text.split("\n")]
        self.all = [word for line in lines for word in line]
        self.position = 0
        self._line_ends = list(accumulate(map(len, lines)))

    @property
    def line(self) -> int:
        """The line of the next word."""
        return min(bisect_right(self._line_ends, self.position) + 1, len(self._line_ends))

    def take(self, count: int) -> list[str]:
        start = self.position
        if start + count > len(self.all):
            raise InputError(f"line {len(self._line_ends)}: the file ends too early")
        self.position += count
        return self.all[start : self.position]

    def count(self) -> int:
        """Take a count, which cannot exceed the file's length."""
        return self.whole_number(below=len(self.all))

    def whole_number(self, below: int) -> int:
        line = self.line
        (word,) = self.take(1)
        if not (re.fullmatch("[0-9]{1,10}", word) and int(word) < below):
            raise InputError(
                f"line {line}: found {shorten(word, 30)!r}; expected a whole number below {below}"
            )
        return int(word)


class _Function(NamedTuple):
    """A table as the file lists it."""

    scope_line: int
    line: int
    name: str
    parents: list[str]
    values: Floats


def read(content: bytes) -> Contents:
    words = _Words(Text(content, comments=r"#[^\n]*").text)
    builder = NetworkBuilder(content)
    for name, states in _labels(content, _sizes(words)).items():
        with builder.at(words.line):
            builder.declare(name, states)
    functions = _functions(words, builder)
    by_agrum = _written_by_agrum(content, functions, builder)
    by_pgmpy = not by_agrum and _in_order_of_pgmpy(functions, builder)
    if by_pgmpy:
        builder.notes.append("the rows sum to 1 only if ordered as pgmpy writes, and were read so")
    for function in functions:
        name = function.name
        parents = function.parents
        with builder.at(function.line):
            if by_agrum:
                probs = builder.flat_as_agrum(name, parents, function.values)
            elif by_pgmpy:
                probs = function.values.reshape(builder.shape(name, parents), order="F")
            else:
                probs = builder.flat(name, parents, function.values)
            builder.add_table(name, parents, probs)
    return builder.contents()


def _sizes(words: _Words) -> list[int]:
    """Read the start of the file, up to each variable's number of states."""
    kind = words.take(1)[0].upper()
    if kind != "BAYES":
        what = "a Markov random field" if kind == "MARKOV" else repr(shorten(kind, 30))
        raise InputError(f"line 1: the file holds {what}; expected BAYES, a Bayesian network")
    sizes = [words.count() for _ in range(words.count())]
    if sum(sizes) > len(words.all):
        raise InputError(
            f"line {words.line}: the file is too short for variables with {sum(sizes)} states"
        )
    return sizes


def _functions(words: _Words, builder: NetworkBuilder) -> list[_Function]:
    """Read the rest of the file: all the scopes, and then all the tables."""
    names = list(builder.states)
    scopes = []
    for _ in range(words.count()):
        scope_line = words.line
        scope = [names[words.whole_number(below=len(names))] for _ in range(words.count())]
        scopes.append((scope_line, scope))
    functions = []
    for scope_line, scope in scopes:
        line = words.line
        with builder.at(line):
            if not scope:
                raise InputError("this function has no variables")
            *parents, name = scope
            values = numbers(words.take(words.count()), name)
            builder.flat(name, parents, values)  # A wrong count is named at its own table.
        functions.append(_Function(scope_line, line, name, parents, values))
    if words.position < len(words.all):
        raise InputError(f"line {words.line}: there is more text after the last table")
    return functions


def _written_by_agrum(content: bytes, functions: list[_Function], builder: NetworkBuilder) -> bool:
    """aGrUM varies the first parent fastest. It is known by the name that follows each scope."""
    if all(len(function.parents) < 2 for function in functions):
        return False  # Both orders are then the same.
    lines = content.splitlines()
    scopes = [lines[function.scope_line - 1] for function in functions]
    if all(map(_AGRUM_SCOPE.match, scopes)):
        return True
    if all(len(scope.partition(b"#")[2].split()) == 1 for scope in scopes):
        builder.notes.append(
            "a name follows each scope, much as in pyAgrum's files, but the tables were read in "
            "the standard order; if pyAgrum wrote them, save them from there as .bifxml"
        )
    return False


def _in_order_of_pgmpy(functions: list[_Function], builder: NetworkBuilder) -> bool:
    """pgmpy leaves no mark, but its rows sum to 1 only if the node's own states vary slowest."""
    sizes = [len(builder.states[function.name] or ()) for function in functions]
    pairs = list(zip(functions, sizes, strict=True))
    errors = [_worst_sum(function.values.reshape(-1, size)) for function, size in pairs]
    standard = max(errors, default=0.0)
    if not standard > _EXACT:
        return False
    transposed = max(_worst_sum(function.values.reshape(size, -1).T) for function, size in pairs)
    if transposed <= _EXACT:
        return True
    return transposed <= ROUNDED_ROW < standard


def _worst_sum(rows: Floats) -> float:
    """How far from 1 the sum of any of these rows is."""
    with np.errstate(over="ignore", invalid="ignore"):  # A row like that is refused later.
        return float(np.abs(rows.sum(1) - 1).max())


def _labels(content: bytes, sizes: list[int]) -> dict[str, list[str]]:
    """The names in Leibler's comment, or numbers if there is none."""
    _, found, comment = content.partition(_NAMES.encode() + b"{")
    last_line = content.rstrip().rpartition(b"\n")[2]
    cut_short = _NAMES.encode().startswith(last_line)
    if not (found or cut_short):
        return {str(node): list(map(str, range(size))) for node, size in enumerate(sizes)}
    try:
        saved = json.loads(b"{" + comment)
        labels = {name: list(map(str, states)) for name, states in saved.items()}
    except (ValueError, TypeError, RecursionError):
        labels = {}
    if list(map(len, labels.values())) != sizes:
        raise InputError(
            "the comment of names on the last line is cut short or does not fit the variables; "
            "copy the file again, or remove that line to read numbers for names"
        )
    return labels


def write(net: Network) -> str:
    nodes = table_nodes(net)
    lines = ["BAYES", str(len(nodes)), " ".join(map(str, net.sizes)), str(len(nodes))]
    lines += [" ".join(map(str, (len(family.scope), *family.scope))) for family in net.families]
    for node in nodes:
        lines += ["", str(node.probs.size), *rows_text(node.probs, " ")]
    names = json.dumps({node.name: list(map(str, node.states)) for node in nodes})
    return "\n".join([*lines, "", _NAMES + names, ""])
