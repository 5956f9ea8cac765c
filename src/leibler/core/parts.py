"""Data in parts: one part here, or many on Dask's workers. Dask does all the scheduling."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

from leibler.core.extras import optional

_Result = TypeVar("_Result")
_FAN_IN = 16


def is_dask(data: object) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "npartitions")


class Parts:
    """Values, or Dask's delayed values. In each method, an argument that is also `Parts` is taken part by part."""

    def __init__(self, items: Sequence[Any], remote: bool = False) -> None:
        self.items, self.remote = items, remote

    def _calls(self, work: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any]:
        if (
            self.remote
        ):  # Each shared argument is one entry in the graph, which a worker fetches once.
            delayed = optional("dask").delayed
            shared = (
                each if isinstance(each, Parts) else delayed(each, traverse=False)
                for each in arguments
            )
            work, arguments = delayed(_apply), (delayed(work), *shared)
        columns = [
            each.items if isinstance(each, Parts) else [each] * len(self.items)
            for each in arguments
        ]
        return [work(*each) for each in zip(self.items, *columns, strict=True)]

    def map(self, work: Callable[..., Any], *arguments: Any) -> "Parts":
        """The results stay where they are made. Dask spills them to disk, and remakes those that are lost."""
        calls = self._calls(work, arguments)
        return Parts(optional("dask").persist(*calls) if self.remote else calls, self.remote)

    def collect(self, work: Callable[..., _Result], *arguments: Any) -> list[_Result]:
        calls = self._calls(work, arguments)
        return list(optional("dask").compute(*calls)) if self.remote else calls

    def reduce(
        self,
        merge: Callable[[_Result, _Result], _Result],
        work: Callable[..., _Result],
        *arguments: Any,
    ) -> _Result:
        """Merge the results in a tree, so that only one comes back."""
        calls = self._calls(work, arguments)
        while self.remote and len(calls) > 1:
            fold = optional("dask").delayed(reduce)
            calls = [
                fold(merge, calls[start : start + _FAN_IN])
                for start in range(0, len(calls), _FAN_IN)
            ]
        result: _Result = calls[0].compute() if self.remote else calls[0]
        return result


def _apply(part: Any, work: Callable[..., Any], *arguments: Any) -> Any:
    return work(part, *arguments)


def in_parallel(
    work: Callable[..., _Result],
    shared: object,
    tasks: Iterable[tuple[Any, ...]],
    n_jobs: int | None,
) -> Iterator[_Result]:
    """`work(shared, *task)` for each task, in order, through joblib.

    With more than one job and a Dask client running, the tasks go there, and `shared` goes once to every worker.
    """
    from joblib import Parallel, delayed, parallel_config
    from joblib.parallel import get_active_backend

    chosen = type(get_active_backend()[0]).__name__ == "DaskDistributedBackend"
    on_dask = chosen if n_jobs is None else n_jobs != 1 and _has_client()
    wrapped = _Shared(shared, os.urandom(16))
    with parallel_config("dask", scatter=[wrapped]) if on_dask else nullcontext():
        parallel = Parallel(n_jobs, return_as="generator", batch_size=1 if on_dask else "auto")
    yield from parallel(delayed(_on_shared)(work, wrapped, *task) for task in tasks)


@dataclass(frozen=True, eq=False)
class _Shared:
    value: object
    salt: bytes
    """Dask names data by its content. Sent twice under one name, the second copy is lost when the first is freed."""


def _on_shared(work: Callable[..., _Result], shared: _Shared, *task: Any) -> _Result:
    return work(shared.value, *task)


def _has_client() -> bool:
    try:
        return "distributed" in sys.modules and bool(sys.modules["distributed"].default_client())
    except ValueError:
        return False
