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
