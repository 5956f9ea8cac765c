"""Kinds of node that are written outside the package work from end to end."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import leibler as lb


@dataclass(frozen=True, eq=False)
class LaplaceConditional(lb.Conditional):
    slope: float
    scale: float

    def centre(self, rows):
        return self.slope * sum(rows.known[parent] for parent in self.family.parents)

    def log_prob(self, rows):
        return stats.laplace.logpdf(rows.known[self.node], self.centre(rows), self.scale)

    def sample(self, rows, rng):
        return rng.laplace(self.centre(rows), self.scale, rows.count)


@dataclass(frozen=True, eq=False)
class Laplace(lb.Node):
    """Continuous, with no closed form."""

    kind = "laplace"
    n_parameters = 2
    slope: float
    scale: float

    def conditional(self, family, parents):
        return LaplaceConditional(family, self.slope, self.scale)


@dataclass(frozen=True, eq=False)
class ThresholdConditional(lb.Conditional):
    def chance(self, rows):
        return stats.norm.cdf(rows.known[self.family.parents[0]])

    def log_prob(self, rows):
        return stats.bernoulli.logpmf(rows.known[self.node], self.chance(rows))

    def sample(self, rows, rng):
        return rng.binomial(1, self.chance(rows))


@dataclass(frozen=True, eq=False)
class Threshold(lb.Labelled):
    """Discrete, with a continuous parent."""

    kind = "threshold"
    n_parameters = 0

    def conditional(self, family, parents):
        return ThresholdConditional(family)


@dataclass(frozen=True, eq=False)
class Copy(lb.Labelled):
    """Discrete, with the form of a table: its parent's state, or with some chance any other."""

    kind = "copy"
    n_parameters = 1
    error: float

    def conditional(self, family, parents):
        same = np.eye(family.size)
        table = (1 - self.error) * same + self.error * (1 - same) / (family.size - 1)
        return lb.ConditionalTable(family, table)


def dose_response(scale=0.5):
    return lb.Network(
        [
            lb.Gaussian("dose"),
            Laplace("level", ("dose",), slope=2.0, scale=scale),
            Threshold("alarm", ("level",), states=("off", "on")),
        ]
    )


def test_rows_are_drawn_and_scored():
    net = dose_response()
    rows = lb.sample(net, 5000, seed=0)
    assert stats.kstest(rows["level"] - 2 * rows["dose"], stats.laplace(0, 0.5).cdf).pvalue > 0.01
    expected = (
        stats.norm.logpdf(rows["dose"])
        + stats.laplace.logpdf(rows["level"], 2 * rows["dose"], 0.5)
        + stats.norm.logcdf(np.where(rows["alarm"] == "on", 1, -1) * rows["level"])
    )
    assert lb.log_likelihood(net, rows).to_numpy() == approx(expected, abs=1e-6)
    chances = lb.predict_proba(net, rows, "alarm")["on"]
    assert chances.to_numpy() == approx(stats.norm.cdf(rows["level"]))


def test_divergence_is_estimated_in_any_order_of_nodes():
    reordered = lb.Network(dose_response(scale=1.0).members[::-1])
    value, stderr = lb.estimate_kl(dose_response(), reordered, seed=0)
    assert value == approx(math.log(2) + 0.5 - 1, abs=4 * stderr)


def test_queries_are_exact_where_they_can_be():
    net = dose_response()
    assert lb.marginals(net, targets="dose")["dose"].sd == approx(1)
    given = lb.marginals(net, {"dose": 0.0, "level": 1.0})
    assert given["alarm"]["on"] == approx(stats.norm.cdf(1))
    assert given.log_evidence == approx(stats.norm.logpdf(0) + stats.laplace.logpdf(1, 0, 0.5))
    alarm = lb.estimate_marginals(lb.intervene(net, {"level": 0.0}), seed=0)["alarm"]
    assert alarm["on"] == approx(0.5, abs=4 * alarm.stderr["on"])
    level = lb.estimate_marginals(net, {"dose": 1.0}, seed=0)["level"]
    assert level.mean == approx(2, abs=4 * level.stderr)


@pytest.mark.parametrize(
    "ask",
    [
        lambda net: lb.entropy(net, exact=True),
        lb.to_normal,
        lambda net: lb.marginals(net, {"level": 1.0}, "dose", exact=True),
        lambda net: lb.marginals(net, {"dose": 1.0}, "level", exact=True),
        lambda net: lb.predict(net, lb.sample(net, 5, seed=0), "dose", exact=True),
        lambda net: lb.write_network(net, "refused.net"),
    ],
)
def test_what_needs_a_closed_form_names_the_node(ask, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(lb.InputError, match="'level'"):
        ask(lb.Network(dose_response().members[:2]))


def test_they_are_saved_and_drawn(tmp_path):
    lb.write_network(dose_response(), tmp_path / "net.json")
    opened = lb.read_network(tmp_path / "net.json")
    assert opened == dose_response() != dose_response(scale=1.0)
    assert lb.sample(opened, 10, seed=0).equals(lb.sample(dose_response(), 10, seed=0))
    assert b"level" in lb.plot_network(opened, samples=1000).render("svg")


def test_a_kind_with_a_table_is_exact_everywhere(tmp_path):
    states = ("low", "high")
    cause = lb.Discrete("cause", states, [0.3, 0.7])
    net = lb.Network([cause, Copy("echo", ("cause",), states, error=0.1)])
    plain = lb.Network([cause, lb.Discrete("echo", states, [[0.9, 0.1], [0.1, 0.9]], ["cause"])])
    assert lb.entropy(net) == approx(lb.entropy(plain))
    assert lb.compare(net, plain).kl == approx(0)
    assert lb.marginals(net, {"echo": "low"})["cause"]["low"] == approx(0.27 / 0.34)
    lb.write_network(net, tmp_path / "net.bif")
    assert lb.read_network(tmp_path / "net.bif") == plain


def test_nodes_count_their_parameters():
    net = lb.random_network("[a][b|a][x][y|a:x]", states={"a": 3, "b": 4}, seed=0)
    assert [node.n_parameters for node in net.values()] == [2, 9, 2, 9]
