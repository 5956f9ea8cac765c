"""Checks on the arguments that many functions share."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from typing import Any, TypeVar, cast

import numpy as np

from leibler.core.errors import InputError, shorten, unknown

_Function = TypeVar("_Function", bound=Callable[..., Any])

Seed = int | np.random.Generator | None
Names = str | Iterable[str]
"""One name or several."""


def as_name(name: Any) -> Any:
    """A frame's column 0 becomes the node "0", so a whole number stands for that name."""
    return str(name) if isinstance(name, Integral) and not isinstance(name, bool) else name


def listed(names: Names) -> list[str]:
    """One name or several, as a list."""
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)


def conditions(given: Names) -> Names:
    """Names to condition on. Evidence is refused, as its values would be dropped."""
    if isinstance(given, Mapping):
        raise InputError(
            f"given is one name or a list of names, not {shorten(repr(given))}; "
            "values are not taken here"
        )
    return given


def require_options(options: Iterable[str], function: Callable[..., object]) -> None:
    """Refuse, before any work, an option that is to be passed on to a function that lacks it."""
    known = signature(function).parameters
    for name in options:
        if name not in known:
            raise unknown(f"{name}= is not an option of {function.__name__}", name, list(known)[1:])


def checked_by(check: Callable[..., None]) -> Callable[[_Function], _Function]:
    """A decorator that first shows each call's arguments to `check`, which may refuse them.

    Unlike the function, it sees keywords that do not exist, and which of the others were given.
    """

    def decorate(function: _Function) -> _Function:
        @wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            check(*arguments, **keywords)
            return function(*arguments, **keywords)

        return cast(_Function, checked)

    return decorate


def generator(seed: Seed) -> np.random.Generator:
    """The user's generator, or a new one from the seed."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(
            f"seed must be a whole number of 0 or more, or a NumPy generator, not {seed!r}"
        ) from None


def whole_number(value: float, name: str, least: int = 1) -> int:
    """The argument `name` as an integer, which must be `least` or more."""
    if not (isinstance(value, Real) and least <= value < np.inf and value == int(value)):
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}")
    return int(value)


def choice(value: str, name: str, options: Collection[str]) -> str:
    """One of the options, in any letter case."""
    if str(value).lower() not in options:
        raise unknown(f"{name} cannot be {value!r} here", value, options)
    return value.lower()
