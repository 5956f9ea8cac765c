"""Small networks and tables that the tests of learning share."""

import numpy as np
import pandas as pd

import leibler as lb
from tests.generators import coin, copy_of, net, normal

CHAIN = net(
    coin("a"),
    copy_of("a", "b", 0.8),
    copy_of("b", "c", 0.8),
    lb.Gaussian("x", ["c"], [0, 2]),
    normal("y", x=1),
)


def with_gaps(rows, share, seed=0):
    return rows.mask(np.random.default_rng(seed).random(rows.shape) < share)


def confounded(seed, effect, count=1500):
    rng = np.random.default_rng(seed)
    z = rng.lognormal(0, 0.7, count)
    x = rng.logistic(size=count) < z - 1.3
    return pd.DataFrame({"x": x, "y": rng.logistic(size=count) < z - 1.3 + effect * x, "z": z})


def experiment(count=3000):
    """x -> y -> z, where y is set in half of the rows, and x is missing in half."""
    rng = np.random.default_rng(0)
    was_set = rng.random(count) < 0.5
    x = rng.normal(size=count)
    y = np.where(was_set, rng.normal(6, 1, count), 2 * x + rng.normal(size=count))
    rows = pd.DataFrame({"x": x, "y": y, "z": y + rng.normal(size=count)})
    rows.loc[rng.random(count) < 0.5, "x"] = np.nan
    return rows, pd.DataFrame({"y": was_set})


def trial(count):
    """Two measurements and a group, which all act on an outcome."""
    group = lb.Discrete("group", ["a", "b"], [0.5, 0.5])
    x = lb.Gaussian("x")
    z = lb.Gaussian("z", ["x"], weights=[0.5])
    y = lb.Logistic("y", ["no", "yes"], ["x", "z", "group"], -0.5, [1.5, -1.0, 1.0])
    truth = lb.Network([group, x, z, y])
    return truth, lb.sample(truth, count, seed=0)
