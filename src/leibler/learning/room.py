"""Sharing a memory limit between what a job keeps and what it needs for the moment."""

from collections import OrderedDict
from typing import Generic, TypeVar

from leibler.core.memory import Budget

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_KEPT_SHARE = 0.8


class _Remainder(Budget):
    def __init__(self, whole: Budget, kept: float) -> None:
        super().__init__(whole.limit - kept)
        self._whole = whole
        self._kept = kept

    def require(self, needed: float, work: str, remedy: str = "") -> None:
        # The message then gives the user's own limit.
        self._whole.require(needed + self._kept, work, remedy)


def remainder(budget: Budget, kept: float, work: str) -> Budget:
    """What is left beside the bytes that `work` keeps. It is refused if that is too little."""
    budget.require(kept / _KEPT_SHARE, work, "use fewer rows or columns")
    return _Remainder(budget, kept)


class Cache(Generic[_Key, _Value]):
    """Results that can be made again. The oldest go when they pass a number of bytes."""

    def __init__(self, most_bytes: float) -> None:
        self._room = most_bytes
        self._entries: OrderedDict[_Key, tuple[_Value, int]] = OrderedDict()

    def get(self, key: _Key) -> _Value | None:
        entry = self._entries.get(key)
        return None if entry is None else entry[0]

    def keep(self, key: _Key, value: _Value, size: int) -> _Value:
        """Returns `value`, whose arrays take `size` bytes."""
        size += 600  # The key, and Python's own records.
        self._entries[key] = value, size
        self._room -= size
        while self._room < 0:
            self._room += self._entries.popitem(last=False)[1][1]
        return value
