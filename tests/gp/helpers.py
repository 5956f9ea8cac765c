"""Rows, kernels and checks that the tests of GP models share."""

import re
import tracemalloc

import numpy as np
import pytest
from sklearn.gaussian_process import kernels as sk

import leibler as lb

LINE = np.r_[np.linspace(-3, -0.5, 20), np.linspace(0.5, 3, 20)][:, None]
SIDE = LINE[:, 0] > 0


def problem(count, features=3, seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, features))
    return rows, np.sin(2 * rows[:, 0]) + rows[:, -1] + 0.5 * rng.normal(size=count) > 0


class Squashed(sk.RBF):
    """A user's kernel, whose parent class has a fast path that would be wrong for it."""

    def __call__(self, X, Y=None, eval_gradient=False):
        return super().__call__(np.tanh(X), None if Y is None else np.tanh(Y), eval_gradient)


KERNELS = [
    sk.RBF(1.5),
    2.0 * sk.RBF([1.0, 2.0, 0.5]),
    *(
        sk.Matern(scale, nu=nu)
        for nu in (0.5, 0.8, 1.5, 2.5, 3.2, np.inf)
        for scale in (1.3, [1.0, 2.0, 0.5])
    ),
    sk.RationalQuadratic(1.2, 0.7),
    sk.RationalQuadratic(1.2, 0.7, alpha_bounds="fixed"),
    sk.DotProduct(0.5) ** 2 + sk.WhiteKernel(0.3),
    sk.ConstantKernel(2.0, "fixed") * sk.DotProduct(0, "fixed") + 1.5,
    (sk.RBF(2.0) * sk.Matern([1.0, 2.0, 3.0])) ** 0.5,
    3.0 * Squashed([1.0, 0.5, 2.0]) + sk.WhiteKernel(0.1),
    sk.ConstantKernel(2.0),
    sk.RBF(1.0, "fixed"),
    2.0 * sk.ExpSineSquared(0.8, 3.0),
]


def altered(record):
    """Copies of a JSON value, each with one number replaced. Of a list, only the first is tried."""
    if isinstance(record, dict):
        for key, value in record.items():
            yield from ({**record, key: each} for each in altered(value))
    elif isinstance(record, list) and record:
        yield from ([each, *record[1:]] for each in altered(record[0]))
    elif isinstance(record, int | float):
        yield from (0, -1, 7, 1e308, 1e-320, np.nan, None, "x", [])


def assert_within_limit(work, limit=1e5):
    """Raise the limit to what each refusal asks for, until the work is done."""
    for _ in range(5):
        tracemalloc.start()
        try:
            work(limit)
            assert tracemalloc.get_traced_memory()[1] <= limit
            return
        except lb.TooLargeError as error:
            size, unit = re.search(r"at least ([\d.e+]+) (\w+)", str(error)).groups()
            limit = 1.01 * float(size) * {"kB": 1e3, "MB": 1e6}[unit]
        finally:
            tracemalloc.stop()
    pytest.fail("every limit was refused")
