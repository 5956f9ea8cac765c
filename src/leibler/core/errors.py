"""The errors and warnings that Leibler raises, and helpers that word them."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple, Self


class Remedy(NamedTuple):
    """An option that would put things right, as a part of a message.

    Each interface spells it in its own way: `decimal=','` in Python is `--decimal ','` in a shell.
    """

    option: str
    """The keyword."""
    value: object = ...
    """What to set it to, if that is known."""
    wording: str = ""
    """How Python's message puts it, if not as `option=value`."""

    def __str__(self) -> str:
        return self.wording or f"{self.option}={'...' if self.value is ... else repr(self.value)}"


Wording = str | Remedy
"""A part of a message."""


class Worded(Exception):
    """A message in parts, of text or remedies: `InputError("...; pass ", Remedy("sheet"))`."""

    @property
    def remedies(self) -> list[Remedy]:
        """The options that the message suggests."""
        return [part for part in self.args if isinstance(part, Remedy)]

    def at(self, place: object) -> Self:
        """The same message, with the place where it arose in front."""
        return type(self)(f"{place}: ", *self.args)

    def __str__(self) -> str:
        return "".join(map(str, self.args))


class LeiblerError(Worded):
    """The base of every refusal. Its `remedies` are the options to change, as data."""


class InputError(LeiblerError, ValueError):
    """The input is at fault. The message says where, and what was expected."""


class UnknownNameError(InputError, KeyError):
    """A node, state or column that does not exist."""


class UndefinedError(InputError):
    """The answer depends on a configuration whose parameters are undefined."""


class ImpossibleEvidenceError(InputError):
    """The evidence has probability zero, so there is no posterior."""


class InexactError(InputError):
    """The answer depends on a node with no closed form, such as a GP node of unobserved parents."""


class TooLargeError(LeiblerError):
    """The work would pass the memory limit. Raised before anything is allocated."""


class MissingExtraError(LeiblerError, ImportError):
    """An optional dependency is not installed."""


class LeiblerWarning(Worded, UserWarning):
    """A result that is correct, but probably not what was meant."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items and count the rest."""
    everything = list(items)
    shown = ", ".join(shorten(repr(item)) for item in everything[:most])
    return shown if len(everything) <= most else f"{shown} and {len(everything) - most} more"


def shorten(text: str, most: int = 80) -> str:
    """Cut text that is too long for a message."""
    return text if len(text) <= most else text[: most - 3] + "..."


def unknown(problem: str, wanted: object, known: Iterable[object]) -> UnknownNameError:
    """The error for a name that is not among `known`, with the nearest ones."""
    by_text = {str(name).casefold(): name for name in known}
    near = get_close_matches(shorten(str(wanted)).casefold(), by_text)
    if near and isinstance(wanted, str):
        return UnknownNameError(
            f"{problem}; did you mean {listing(by_text[text] for text in near)}?"
        )
    return UnknownNameError(f"{problem}; expected one of {listing(by_text.values())}")
