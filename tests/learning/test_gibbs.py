"""Gibbs sampling of missing cells, against posteriors that are known."""

from dataclasses import dataclass

import numpy as np
from pytest import approx
from scipy.stats import norm

import leibler as lb
from leibler.core.progress import Clock
from leibler.data.dataset import Dataset
from leibler.learning.incomplete.gibbs import redrawn
from tests.generators import coin, net, normal

N_ROWS = 4000


def draws_of_first(network, start, observed, sweeps=1):
    """The first node is missing in every row, and its chains begin at `start`."""
    others = [np.full(N_ROWS, value) for value in observed]
    gap = np.nan if isinstance(start, float) else -1
    original = Dataset.of(dict(network.states), [np.full(N_ROWS, gap), *others])
    filled = Dataset.of(dict(network.states), [np.full(N_ROWS, start), *others])
    rng = np.random.default_rng(0)
    return redrawn(filled, original, network, rng, Clock(), sweeps).columns[0]


def test_a_point_mass_outweighs_any_density():
    """The second child favours the other state by 5,000 nats."""
    network = net(
        coin("d"), lb.Gaussian("x", ["d"], 0, sd=[1, 0]), lb.Gaussian("y", ["d"], [0, 100])
    )
    assert (draws_of_first(network, 0, [0.0, 0.0]) == 1).all()


def test_any_density_outweighs_what_is_impossible():
    network = net(coin("d"), lb.Gaussian("x", ["d"], 0, sd=[0, 1]))
    assert (draws_of_first(network, 0, [1e4]) == 1).all()


def test_states_that_are_equally_impossible_keep_their_odds():
    network = net(coin("d", 0.8), lb.Gaussian("x", ["d"], 0, sd=0))
    assert draws_of_first(network, 0, [1.0]).mean() == approx(0.8, abs=0.02)


class ProbitConditional(lb.Conditional):
    def log_prob(self, rows):
        return norm.logcdf((2 * rows.known[self.node] - 1) * rows.known[self.continuous[0]])

    def sample(self, rows, rng):
        return (rng.normal(size=rows.count) < rows.known[self.continuous[0]]).astype(int)


@dataclass(frozen=True, eq=False)
class Probit(lb.Labelled):
    n_parameters = 0

    def conditional(self, family, parents):
        return ProbitConditional(family)


def test_a_child_with_no_closed_form_informs_its_parent():
    """Given a success, the parent is skew-normal."""
    network = net(normal("x"), Probit("y", ("x",), (0, 1)))
    drawn = draws_of_first(network, 0.0, [1], sweeps=20)
    assert drawn.mean() == approx(1 / np.sqrt(np.pi), abs=0.04)
    assert drawn.var() == approx(1 - 1 / np.pi, abs=0.05)
