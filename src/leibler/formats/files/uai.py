"""The UAI competition's format. It names nothing, so nodes and states are read as "0", "1", ...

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
from leibler.formats.parsing.cpt import Contents, Tables, discrete_nodes, rows_text
from leibler.formats.parsing.text import Text, numbers
from leibler.network import Network
from leibler.network.nodes.discrete import ROUNDED_ROW

_NAMES = "# names: "
_AGRUM_SCOPE = re.compile(rb"[\d ]*\d   # \S")
_EXACT = 1e-6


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
            raise InputError(
                f"line {line}: found {shorten(word, 30)!r}; expected a whole number below {below}"
            )
        return int(word)


class _Function(NamedTuple):
    scope_line: int
    line: int
    name: str
    parents: list[str]
    values: Floats


def read(content: bytes) -> Contents:
    words = _Words(Text(content, r"#[^\n]*").text)
    tables = Tables(content)
    if (kind := words.take(1)[0].upper()) != "BAYES":
        what = "a Markov random field" if kind == "MARKOV" else repr(shorten(kind, 30))
        raise InputError(f"line 1: the file holds {what}; expected BAYES, a Bayesian network")
    sizes = [words.whole() for _ in range(words.whole())]
    if sum(sizes) > len(words.all):
        raise InputError(
            f"line {words.line}: the file is too short for variables with {sum(sizes)} states"
        )
    for name, states in _labels(content, sizes).items():
        with tables.at(words.line):
            tables.declare(name, states)
    functions = _functions(words, tables)
    by_agrum = _written_by_agrum(content, functions, tables)
    by_pgmpy = not by_agrum and _in_order_of_pgmpy(functions, tables)
    if by_pgmpy:
        tables.notes.append("the rows sum to 1 only if ordered as pgmpy writes, and were read so")
    for _, line, name, parents, values in functions:
        with tables.at(line):
            if by_agrum:
                table = tables.flat_as_agrum(name, parents, values)
            elif by_pgmpy:
                table = values.reshape(tables.shape(name, parents), order="F")
            else:
                table = tables.flat(name, parents, values)
            tables.add(name, parents, table)
    return tables.contents()


def _functions(words: _Words, tables: Tables) -> list[_Function]:
    names = list(tables.states)
    scopes = []
    for _ in range(words.whole()):
        scope_line = words.line
        scopes.append((scope_line, [names[words.whole(len(names))] for _ in range(words.whole())]))
    functions = []
    for scope_line, scope in scopes:
        line = words.line
        with tables.at(line):
            if not scope:
                raise InputError("this function has no variables")
            *parents, name = scope
            values = numbers(words.take(words.whole()), name)
            tables.flat(name, parents, values)  # A wrong count is named at its own table.
        functions.append(_Function(scope_line, line, name, parents, values))
    if words.position < len(words.all):
        raise InputError(f"line {words.line}: there is more text after the last table")
    return functions


def _written_by_agrum(content: bytes, functions: list[_Function], tables: Tables) -> bool:
    """aGrUM varies the first parent fastest. It is known by the name that follows each scope."""
    if all(len(function.parents) < 2 for function in functions):
        return False  # Both orders are then the same.
    lines = content.splitlines()
    scopes = [lines[function.scope_line - 1] for function in functions]
    if all(map(_AGRUM_SCOPE.match, scopes)):
        return True
    if all(len(scope.partition(b"#")[2].split()) == 1 for scope in scopes):
        tables.notes.append(
            "a name follows each scope, much as in pyAgrum's files, but the tables were read in "
            "the standard order; if pyAgrum wrote them, save them from there as .bifxml"
        )
    return False


def _in_order_of_pgmpy(functions: list[_Function], tables: Tables) -> bool:
    """pgmpy leaves no mark, but its rows sum to 1 only if the node's own states vary slowest."""
    sizes = [len(tables.states[function.name] or ()) for function in functions]
    pairs = list(zip(functions, sizes, strict=True))
    standard = max(
        (_worst_sum(function.values.reshape(-1, size)) for function, size in pairs), default=0.0
    )
    if not standard > _EXACT:
        return False
    transposed = max(_worst_sum(function.values.reshape(size, -1).T) for function, size in pairs)
    return transposed <= _EXACT or transposed <= ROUNDED_ROW < standard


def _worst_sum(rows: Floats) -> float:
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
        labels = {
            name: list(map(str, states)) for name, states in json.loads(b"{" + comment).items()
        }
    except (ValueError, TypeError, RecursionError):
        labels = {}
    if list(map(len, labels.values())) != sizes:
        raise InputError(
            "the comment of names on the last line is cut short or does not fit the variables; "
            "copy the file again, or remove that line to read numbers for names"
        )
    return labels


def write(net: Network) -> str:
    nodes = discrete_nodes(net, "UAI")
    lines = ["BAYES", str(len(nodes)), " ".join(map(str, net.sizes)), str(len(nodes))]
    lines += [" ".join(map(str, (len(family.scope), *family.scope))) for family in net.conditionals]
    for node in nodes:
        lines += ["", str(node.probs.size), *rows_text(node, " ")]
    names = json.dumps({node.name: list(map(str, node.states)) for node in nodes})
    return "\n".join([*lines, "", _NAMES + names, ""])
