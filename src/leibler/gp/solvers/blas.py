"""Keeping BLAS threads out of each other's way.

NumPy and SciPy each bring an OpenBLAS with its own threads, which fight when calls alternate. So
this package multiplies matrices through SciPy alone, and small problems run on one thread.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from scipy.linalg.blas import dgemm
from threadpoolctl import ThreadpoolController

from leibler.core.arrays import Floats

_SMALL = 350
"""Below this order of matrix, more threads cost more than they save."""
_controller = cache(ThreadpoolController)
_limiting = threading.Lock()


def inner_products(left: Floats, right: Floats, scale: float = 1.0) -> Floats:
    """`scale * left @ right.T`."""
    products: Floats = dgemm(scale, right.T, left.T, trans_a=True).T
    return products


@contextmanager
def threads_for(order: int) -> Iterator[None]:
    """Use one thread for small matrices.

    The setting is the process's, and threadpoolctl lets only the thread that changed it change it
    back. So one thread at a time sets and restores it, and the others leave it alone.
    """
    if order >= _SMALL or not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limiting.release()
