"""The routes that only large networks take, each against a naive answer."""

import numpy as np
from pytest import approx

from leibler.core.memory import Budget
from leibler.inference.discrete.contraction import matrix_product
from leibler.inference.gaussian.schedule import MixedScope
from leibler.inference.gaussian.sweep import Sweep
from tests import oracles
from tests.generators import switching_chain


def test_matrix_products_match_einsum():
    rng = np.random.default_rng(0)
    for _ in range(300):
        size = dict(zip("abcdefg", rng.integers(1, 7, 7), strict=True))
        first, second = ("".join(rng.permutation(list(size))[: rng.integers(7)]) for _ in range(2))
        axes = rng.permutation(sorted({*first, *second}))
        subscripts = f"{first},{second}->{''.join(axis for axis in axes if rng.random() < 0.6)}"
        left, right = (rng.random([size[axis] for axis in each]) for each in (first, second))
        expected = np.einsum(subscripts, left, right)
        np.testing.assert_allclose(
            matrix_product(subscripts, left, right), expected, rtol=1e-12, strict=True
        )


def test_one_sweep_runs_on_any_parameters(limit):
    networks = [switching_chain(6, weights, 0.8) for weights in [(0.5, -0.3), (1.2, 0.1)]]
    scope = MixedScope((), networks[0].dag.indices("x6"))
    sweep = Sweep(networks[0].structure, [scope], Budget(limit))
    for network in networks:
        (moments,) = sweep.run(network.conditionals)
        expected = oracles.marginal(network, list(oracles.worlds(network)), "x6")
        assert [moments.mean[0], moments.sd[0] ** 2] == approx(expected)
