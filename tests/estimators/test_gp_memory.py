"""`memory_limit` holds on measured peaks, at the smallest accepted limit and at a roomier one."""

import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import kernels as sk

import leibler as lb
from leibler.gp import expectation_propagation
from tests.gp.helpers import KERNELS, assert_within_limit, problem


def graded(count, classes):
    rows, _ = problem(count)
    return rows, pd.qcut(
        rows[:, 0] + np.random.default_rng(1).normal(size=count), classes, labels=False
    )


@pytest.mark.parametrize("kernel", KERNELS[:5] + KERNELS[15:], ids=str)
def test_ep(kernel):
    data = problem(300, 1 if "Sine" in str(kernel) else 3)
    assert_within_limit(lambda limit: expectation_propagation(kernel, *data, memory_limit=limit))


@pytest.mark.parametrize(
    ("count", "classes", "settings"),
    [
        (300, 2, {"n_inducing": None}),
        (300, 6, {"n_inducing": None, "kernel": 1.0 * sk.RBF()}),
        (300, 3, {"n_inducing": None, "kernel": sk.RationalQuadratic() + sk.DotProduct()}),
        (1500, 2, {}),
        (2000, 4, {"n_inducing": 20, "optimizer": None}),
        (30_000, 2, {"n_inducing": 20, "optimizer": None}),
    ],
)
def test_fitting(count, classes, settings):
    data = graded(count, classes)
    lb.GPClassifier().fit(*graded(20, 2))  # Imports are not the fit's memory.
    assert_within_limit(lambda limit: lb.GPClassifier(memory_limit=limit, **settings).fit(*data))


@pytest.mark.parametrize("limit", [1e5, 8e6])
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    ("method", "count"),
    [
        ("predict_proba", 3000),
        ("information_gain", 900),
        ("latent_mean_and_variance", 3000),
        ("latent_posterior", 300),
    ],
)
def test_predictions(method, count, classes, limit):
    fitted = lb.GPClassifier(optimizer=None).fit(*graded(200, classes))
    rows, _ = problem(count)
    assert_within_limit(
        lambda limit: getattr(fitted.set_params(memory_limit=limit), method)(rows), limit
    )
