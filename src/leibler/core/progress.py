"""Progress and time limits for long runs."""

import math
import sys
import time
from collections.abc import Iterable, Iterator
from numbers import Real
from typing import TypeVar

import numpy as np

from leibler.core.errors import InputError, Remedy, shorten

_Item = TypeVar("_Item")


def interactive() -> bool:
    """Whether someone is watching, on a terminal or in a notebook."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Clock:
    """Shows a bar once a loop has run for a second, and ends loops when the time is up.

    With `progress=None` the bar shows on a terminal or in a notebook only.
    """

    def __init__(self, progress: bool | None = False, time_limit: float | None = None) -> None:
        if time_limit is not None and not (isinstance(time_limit, Real) and time_limit >= 0):
            raise InputError(
                Remedy("time_limit", wording="time_limit"),
                f" must be a number of seconds, not {shorten(repr(time_limit))}",
            )
        if not (progress is None or isinstance(progress, Real | np.bool_)):
            raise InputError(f"progress must be True, False or None, not {shorten(repr(progress))}")
        self._shown = interactive() if progress is None else progress
        self._deadline = math.inf if time_limit is None else time.monotonic() + time_limit

    def __getstate__(self) -> tuple[float]:
        """Another process or machine shares our time of day, but not our monotonic clock."""
        return (time.time() + self._deadline - time.monotonic(),)

    def __setstate__(self, state: tuple[float]) -> None:
        self._shown = False
        self._deadline = time.monotonic() + state[0] - time.time()

    @property
    def expired(self) -> bool:
        return time.monotonic() >= self._deadline

    @property
    def left(self) -> float | None:
        """The seconds that remain, if there is a limit."""
        return None if self._deadline == math.inf else max(self._deadline - time.monotonic(), 0.0)

    def share(self, part: float) -> "Clock":
        """For a first stage, which must leave some of the time to the next."""
        return Clock(self._shown, None if (left := self.left) is None else part * left)

    def silent(self) -> "Clock":
        """The same limit with no bar, for a loop inside another."""
        return Clock(False, self.left)

    def unlimited(self) -> "Clock":
        """For work that has no useful result until it ends."""
        return Clock(self._shown)

    def over(self, items: Iterable[_Item], label: str, total: int | None = None) -> Iterator[_Item]:
        """The items, until the time is up. `total` is how many to expect, if that is known."""
        if self._shown:
            from tqdm import tqdm

            items = tqdm(iter(items), label, total, leave=False, delay=1, unit=" steps")
        for item in items:
            if self.expired:
                return
            yield item
