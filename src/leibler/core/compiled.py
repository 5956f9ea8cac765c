"""Compiling loops with numba.

Each NumPy function or builtin that a loop calls is compiled with it, so the loops call few.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from leibler.core.progress import interactive

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Serial and free of the GIL, since numba's own thread pools abort under fork. Cached if a folder is writable."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(_Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:
        return cast(_Function, numba.njit(**options)(function))


class _Notice(event.Listener):  # type: ignore[misc]
    """Tells a waiting user, once, why the first search is slow."""

    given = False

    def on_start(self, started: Any) -> None:
        if (
            not self.given
            and started.data["dispatcher"].py_func.__module__.startswith("leibler.")
            and interactive()
        ):
            self.given = True
            print(
                "Leibler is compiling its search, which takes a few seconds after installing.",
                file=sys.stderr,
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
