"""Checks on the arguments that many functions share."""

from collections.abc import Collection, Iterable
from numbers import Real

import numpy as np

from leibler.errors import InputError, unknown

Seed = int | np.random.Generator | None
Names = str | Iterable[str]
"""One name or several."""


def generator(seed: Seed) -> np.random.Generator:
    """The user's generator, or a new one from the seed."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number of 0 or more, or a NumPy generator, not {seed!r}") from None


def whole_number(value: float, name: str, least: int = 1) -> int:
    if not (isinstance(value, Real) and least <= value < np.inf and value == int(value)):
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}")
    return int(value)


def choice(value: str, name: str, options: Collection[str]) -> str:
    """One of the options, in any letter case."""
    if str(value).lower() not in options:
        raise unknown(f"{name} cannot be {value!r} here", value, options)
    return value.lower()
