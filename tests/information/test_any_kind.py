"""Measures of networks whose nodes have no closed form, or get one from outside the package."""

import math

import numpy as np
import pytest
from pytest import approx

import leibler as lb
from tests.generators import KINDS, coin, net, normal, random_pair
from tests.opaque import (
    TransparentConditional,
    wrapped,
)


@pytest.mark.parametrize("kind", KINDS)
def test_estimates_need_no_closed_form(kind):
    for seed in range(10):
        p, q = random_pair(kind, seed, zeros=seed % 2)
        for first, second in ((p, q), (q, p)):
            expected = lb.estimate_kl(first, second, samples=200, seed=0)
            found = lb.estimate_kl(wrapped(first), wrapped(second), samples=200, seed=0)
            assert found == approx(expected)
        name = p.nodes[0]
        evidence = {name: lb.sample(p, 1, seed=0)[name][0]}
        expected = lb.estimate_marginals(p, evidence, samples=20_000, seed=0)
        found = lb.estimate_marginals(wrapped(p), evidence, samples=20_000, seed=0)
        assert found.log_evidence == approx(expected.log_evidence)


@pytest.mark.parametrize("kind", KINDS)
def test_a_closed_form_of_any_kind_is_exact(kind):
    for seed in range(5):
        p, q = random_pair(kind, seed, zeros=seed % 2)
        ours = wrapped(p, TransparentConditional)
        theirs = wrapped(q, TransparentConditional)
        assert lb.entropy(ours) == approx(lb.entropy(p))
        assert lb.cross_entropy(ours, theirs) == approx(lb.cross_entropy(p, q))
        assert lb.kl_divergence(ours, theirs) == approx(lb.kl_divergence(p, q))
        assert lb.compare(ours, theirs).structure == approx(lb.compare(p, q).structure)


def test_states_that_one_side_lacks():
    def with_child(states, probs):
        return net(lb.Discrete("a", states, probs), lb.Gaussian("x", ["a"]))

    two = with_child(["no", "yes"], [0.5, 0.5])
    three = with_child(["?", "yes", "no"], [0.5, 0.25, 0.25])
    assert lb.estimate_kl(two, wrapped(three), samples=100).value == approx(math.log(2))
    assert lb.estimate_kl(three, wrapped(two), samples=100, seed=0).value == math.inf


def test_an_undefined_configuration_is_named_in_the_states_of_p():
    p = net(coin("a"), lb.Gaussian("x", ["a"]))
    q = net(lb.Discrete("a", ["yes", "no"], 0.5), lb.Gaussian("x", ["a"], [np.nan, 0]))
    with pytest.raises(lb.UndefinedError, match="'x' given a='yes' is undefined in Q"):
        lb.estimate_kl(p, wrapped(q), samples=100, seed=0)


def test_a_point_mass_of_any_kind_outweighs_a_density():
    spiked = wrapped(net(coin("a"), lb.Gaussian("x", ["a"], sd=[1, 0])))
    assert lb.estimate_marginals(spiked, {"x": 0}, samples=1000, seed=0)["a"]["yes"] == 1
    with pytest.raises(lb.InputError, match="'x' has a point mass"):
        lb.estimate_entropy(spiked, samples=100, seed=0)


@pytest.mark.parametrize("node", [coin("odd"), normal("odd")])
def test_exact_measures_refuse_other_nodes_by_name(node):
    plain = net(node)
    opaque = wrapped(plain)
    for call in (
        lambda: lb.entropy(opaque, exact=True),
        lambda: lb.kl_divergence(plain, opaque, exact=True),
        lambda: lb.cross_entropy(opaque, plain, exact=True),
        lambda: lb.compare(plain, opaque, exact=True),
        lambda: lb.project(opaque, plain, exact=True),
    ):
        with pytest.raises(lb.InexactError, match="'odd'"):
            call()
