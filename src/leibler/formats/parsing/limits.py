"""How much a network file may ask for. A short rule, such as a default row, can fill any table."""

import math
from collections.abc import Sequence

from leibler.core.errors import TooLargeError

MAX_ENTRIES = 50_000_000
"""The most numbers in all of a file's tables. The largest public networks have about a million."""
MAX_IMPLIED = 10_000_000
"""The most numbers beyond one for each byte of the file, which it cannot have listed."""
MAX_PARENTS = 48
"""The most discrete parents. Each is an axis of an array, and NumPy allows 64."""


def allowance(content: bytes) -> int:
    """The most numbers that this file's tables may hold."""
    return min(MAX_ENTRIES, MAX_IMPLIED + len(content))


def require_room(name: str, shape: Sequence[int], room: int) -> None:
    """Refuse a table of this shape if it has too many axes, or more numbers than `room`."""
    parents = len(shape) - 1
    if parents > MAX_PARENTS or math.prod(shape) > room:
        raise TooLargeError(
            f"node {name!r} has {parents} parents with states, and a table that passes the limits: "
            f"{MAX_PARENTS} such parents, and {MAX_ENTRIES:,} numbers in all, of which about "
            f"{MAX_IMPLIED:,} may be implied and not listed. Give the node fewer parents"
        )
