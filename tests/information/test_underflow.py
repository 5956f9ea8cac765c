"""Probabilities whose products are too small for a float."""

import math

import numpy as np
import pytest
from pytest import approx

import leibler as lb
from tests.generators import coin, copy_of, net, normal, random_pair

TINY = 1e-200
RARE_PAIR = net(coin("a", TINY), coin("b", TINY))


def test_the_parts_of_a_comparison_are_finite():
    found = lb.compare(RARE_PAIR, net(coin("a"), copy_of("a", "b", 0.5)))
    assert [found.kl, found.structure, found.parameters] == approx([math.log(4), 0, math.log(4)])


def test_a_projection_keeps_tiny_probabilities():
    assert lb.project(RARE_PAIR, "[a][b|a]")["b"].probs[:, 1] == approx(
        [TINY, TINY], rel=1e-12, abs=0
    )


def test_what_is_possible_stays_possible_in_a_projection():
    network = net(coin("a", TINY), lb.Discrete("b", [0, 1], [[1, 0], [1, TINY]], ["a"]))
    assert lb.kl_divergence(network, lb.project(network, "[a][b]")) == approx(0)


def test_a_rare_configuration_keeps_its_own_regression():
    x = lb.Gaussian("x", ["a", "b"], [[0, 1], [2, 3]], sd=[[1, 1], [1, 5]])
    network = net(*RARE_PAIR.members, x, normal("y", sd=12, x=1))
    y = lb.project(network, "[a][b][x|a:b][y|a:b]")["y"]
    assert [y.intercept[1, 1], y.sd[1, 1]] == approx([3, 13])


@pytest.mark.parametrize("kind", ["discrete", "mixed"])
def test_the_parts_sum_to_the_divergence(kind, limit):
    for seed in range(12):
        p, q = random_pair(kind, seed, zeros=True)
        p = lb.Network(
            lb.Discrete(node.name, node.states, np.maximum(node.probs, TINY), node.parents)
            if size
            else node
            for node, size in zip(p.members, p.sizes, strict=True)
        )
        found = lb.compare(p, q, memory_limit=limit)
        assert found.structure + found.parameters == approx(
            lb.kl_divergence(p, q, memory_limit=limit)
        )


def test_mutual_information_of_a_rare_event():
    network = net(coin("a", TINY), copy_of("a", "b", 1))
    expected = approx(TINY * (1 - math.log(TINY)), rel=1e-12, abs=0)
    assert lb.mutual_information(network, "a", "b") == expected
    assert lb.information_ranking(network, "a")["b"] == expected


def test_a_rare_exact_relation_makes_mutual_information_infinite():
    y = lb.Gaussian("y", ["a", "b", "x"], 0, [1], [[1, 1], [1, 0]])
    assert (
        lb.mutual_information(net(*RARE_PAIR.members, normal("x"), y), "x", "y", ["a", "b"])
        == math.inf
    )
