"""The text of a network file, with comments and quoted strings taken out of the way of its grammar."""

import re
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Floats
from leibler.core.errors import InputError, shorten

C_COMMENTS = r"//(?<!://)[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
MAX_DEPTH = 64
_MARK = "\0"
_PLACEHOLDER = re.compile(f"{_MARK}(\\d+){_MARK}")
_ESCAPE = re.compile(r"\\(?:x([0-9A-Fa-f]{2})|u([0-9A-Fa-f]{4})|\n\t*+|(.))")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_STATEMENT = re.compile(r"\s*+([^{};]*+)([{};]|\Z)")


class Block(NamedTuple):
    """`words { name = value; ... }`, perhaps with further blocks inside."""

    header: str
    line: int
    values: dict[str, str]
    blocks: list["Block"]


class Text:
    """In `text`, comments are blank and each quoted string is a placeholder. Lines keep their numbers."""

    def __init__(self, content: bytes, comments: str, escapes: bool = False) -> None:
        # Older programs write comments in the system's code page. Only names must be UTF-8.
        text = (
            content.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").replace("\r", "\n")
        )
        if _MARK in text:
            raise InputError("the file holds NUL bytes; save it as UTF-8 text")
        self._strings: dict[str, int] = {}
        string = r'"(?:[^"\\]++|\\(?s:.))*+(?:"|\\?\Z)' if escapes else r'"[^"\n]*+"'
        plain = not any(
            mark in text for mark in '"/%#'
        )  # Far quicker than the pattern finds the same.
        self.text = text if plain else re.sub(f"{string}|{comments}", self._mask, text)
        self._by_number = [
            _ESCAPE.sub(_unescaped, each) if escapes else each for each in self._strings
        ]
        self._position, self._line = 0, 1

    def _mask(self, found: re.Match[str]) -> str:
        breaks = "\n" * found[0].count("\n")
        if found[0].startswith('"'):
            return f"{_MARK}{self._strings.setdefault(found[0][1:-1], len(self._strings))}{_MARK}{breaks}"
        return breaks or " "

    def label(self, token: str) -> str:
        """The name that a token stands for."""
        if _MARK not in (token := token.strip()):
            return token
        if not (found := _PLACEHOLDER.fullmatch(token)):
            raise InputError(
                f"found {self.quote(token)}, of which only a part is in quotes; quote a name whole"
            )
        return self._by_number[int(found[1])]

    def items(self, text: str) -> list[str]:
        """The labels in a list, however it is nested or separated."""
        return [self.label(token) for token in tokens(text.replace(2 * _MARK, f"{_MARK} {_MARK}"))]

    def quote(self, text: str) -> str:
        """The start of some text, for a message."""
        text = _PLACEHOLDER.sub(lambda found: self._by_number[int(found[1])], text.strip())
        return repr(shorten(text.replace(_MARK, "").partition("\n")[0], 40))

    def line(self, position: int) -> int:
        """Counts on from the last position asked for, so that a pass over the file stays linear."""
        self._line += self.text.count("\n", self._position, position) - self.text.count(
            "\n", position, self._position
        )
        self._position = position
        return self._line

    def error(self, position: int, problem: str) -> InputError:
        return InputError(f"line {self.line(position)}: {problem}")

    def blocks(self) -> list[Block]:
        """Parse the whole text as nested blocks."""
        open_ = [Block("", 1, {}, [])]
        for statement in _STATEMENT.finditer(self.text):
            (text, end), start = statement.groups(), statement.start(1)
            name, equals, value = text.partition("=")
            if end == "{":
                open_[-1].blocks.append(Block(" ".join(text.split()), self.line(start), {}, []))
                open_.append(open_[-1].blocks[-1])
                if len(open_) > MAX_DEPTH:
                    raise self.error(start, f"blocks are nested more than {MAX_DEPTH} deep")
            elif text and (end != ";" or not equals or len(name.split()) != 1 or _assigns(value)):
                raise self.error(start, f"found {self.quote(text)}; expected 'name = value;'")
            elif text and open_[-1].values.setdefault(name.strip(), value) is not value:
                raise self.error(start, f"{self.quote(name)} is given twice")
            elif end == "}" and len(open_) == 1:
                raise self.error(start, "this '}' closes no block")
            elif end == "}":
                open_.pop()
        if len(open_) > 1:
            raise InputError(
                f"line {open_[-1].line}: the block {self.quote(open_[-1].header)} is never closed"
            )
        return open_[0].blocks


def _unescaped(escape: re.Match[str]) -> str:
    """As in C. A backslash at the end of a line joins it to the next."""
    if code := escape[1] or escape[2]:
        return chr(int(code, 16))
    return _CONTROLS.get(escape[3], escape[3] or "")


def _assigns(value: str) -> bool:
    """Whether a value runs on into the next statement. In brackets, `=` is part of a formula."""
    if "=" not in value:
        return False
    depth = 0
    for mark in re.findall("[()=]", value):
        depth += (mark == "(") - (mark == ")")
        if mark == "=" and depth <= 0:
            return True
    return False


def tokens(text: str) -> list[str]:
    return text.replace("(", " ").replace(")", " ").replace(",", " ").split()


def numbers(tokens: list[str], node: str) -> Floats:
    """Parse the numbers of a node's table."""
    try:
        return np.fromiter(map(float, tokens), np.float64, len(tokens))
    except ValueError as error:
        found = shorten(re.sub(r"\\x00\d+\\x00", '"..."', str(error).partition(": ")[2]), 40)
        raise InputError(f"node {node!r} has {found} where a number is expected") from None
