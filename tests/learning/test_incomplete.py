"""Fits to incomplete rows, against the truth and against exact EM."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import leibler as lb


def with_gaps(rows, share, seed=0):
    return rows.mask(np.random.default_rng(seed).random(rows.shape) < share)


@pytest.fixture(params=["exact", "sampled"])
def steps(request, monkeypatch):
    """Run a test under each kind of expectation step."""
    if request.param == "sampled":
        monkeypatch.setattr(
            "leibler.learning.incomplete.em._EM._exact_steps", lambda _, reached, *__: reached
        )


def experiment(count=3000):
    """x -> y -> z, where y is set in half of the rows, and x is missing in half."""
    rng = np.random.default_rng(0)
    was_set = rng.random(count) < 0.5
    x = rng.normal(size=count)
    y = np.where(was_set, rng.normal(6, 1, count), 2 * x + rng.normal(size=count))
    rows = pd.DataFrame({"x": x, "y": y, "z": y + rng.normal(size=count)})
    rows.loc[rng.random(count) < 0.5, "x"] = np.nan
    return rows, pd.DataFrame({"y": was_set})


def test_a_set_number_says_nothing_of_its_missing_parent(steps):
    rows, was_set = experiment()
    net = lb.fit("[x][y|x][z|y]", rows, interventions=was_set)
    assert (net["x"].intercept, net["x"].sd) == approx((0, 1), abs=0.06)
    assert (net["y"].weights[0], net["y"].sd) == approx((2, 1), abs=0.08)


def test_a_set_state_says_nothing_of_its_missing_parent(steps):
    rows, was_set = experiment(30_000)
    signs = (rows > 0).astype("boolean").mask(rows.isna())
    net = lb.fit("[x][y|x][z|y]", signs, interventions=was_set)
    assert net["x"].probs[1] == approx(0.5, abs=0.012)
    assert net["y"].probs[:, 1] == approx([0.148, 0.852], abs=0.02)


def test_a_set_cell_needs_a_value():
    rows, was_set = experiment(50)
    with pytest.raises(lb.LeiblerError, match="'x' as set"):
        lb.fit("[x][y|x][z|y]", rows, interventions=was_set.assign(x=True))


def test_weights_stand_for_repeated_rows(steps):
    rows, _ = experiment(600)
    weights = np.where(rows.y > 2, 1, 4)
    weighted = lb.fit("[x][y|x][z|y]", rows, weights=weights)
    repeated = lb.fit("[x][y|x][z|y]", rows.loc[rows.index.repeat(weights)])
    assert lb.kl_divergence(weighted, repeated) < 0.002
