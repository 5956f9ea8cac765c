import itertools
import math

import numpy as np
import pytest
from pytest import approx

import leibler as lb
from leibler.core.memory import Budget
from leibler.data.columns.typed import as_dataset
from leibler.learning.scores.scorer import Scorer
from tests.generators import KINDS, net, normal, random_pair
from tests.learning.samples import CHAIN

SCORES = {
    "discrete": ("bic", "bdeu", "bds", "k2", "qnml"),
    "gaussian": ("aic", "bge"),
    "mixed": ("bic", "ebic", "loglik"),
}


@pytest.mark.parametrize(
    ("kind", "score"), [(kind, score) for kind in KINDS for score in SCORES[kind]]
)
def test_neighbourhoods_match_families_scored_alone(kind, score):
    data = as_dataset(lb.sample(random_pair(kind, 1)[0], 1500, seed=1)).statistics(Budget())
    scorer = Scorer(data, score, 2.0)
    for node, size in enumerate(data.sizes):
        others = [v for v in range(len(data.sizes)) if v != node and (data.sizes[v] or not size)]
        for parents in (tuple(others[:count]) for count in range(4)):
            found, gains, _ = scorer.neighbourhood(node, parents)
            expected = [scorer.family(node, tuple({other} ^ set(parents))) for other in others]
            assert found == approx(scorer.family(node, parents), abs=1e-6)
            assert found + gains[others] == approx(expected, abs=1e-6)


@pytest.mark.parametrize("method", ["order", "hc", "mmhc", "chow-liu"])
def test_a_search_by_bge_ignores_units_and_origins(method):
    rows = lb.sample(random_pair("gaussian", 1)[0], 400, seed=0)
    expected = lb.learn_structure(rows, method, "bge")
    assert 0 < len(expected.arcs) < 12
    for moved in (rows * 1e-3, rows * 1e4 + 1e7, rows * 10.0 ** np.arange(-9, 9, 3)):
        assert lb.learn_structure(moved, method, "bge") == expected


def test_a_search_maximises_the_bge_of_standardised_columns():
    rows = lb.sample(net(normal("a"), normal("b"), normal("c", a=1, b=0.3)), 200, seed=0) * 1e-3
    standard = rows / rows.std(ddof=0)
    orders = itertools.permutations("abc")
    graphs = (
        lb.Dag(list("abc"), itertools.compress(itertools.combinations(order, 2), kept))
        for order, kept in itertools.product(orders, itertools.product([0, 1], repeat=3))
    )
    best = max(lb.score(graph, standard, "bge") for graph in graphs)
    assert lb.score(lb.learn_structure(rows, score="bge"), standard, "bge") == approx(best)


def test_ebic_charges_the_log_of_the_columns_for_each_arc():
    rows = lb.sample(CHAIN, 100, seed=0)
    assert lb.score(CHAIN, rows, "bic-cg") - lb.score(CHAIN, rows, "ebic-cg") == approx(
        4 * math.log(5)
    )


@pytest.mark.parametrize(
    ("kind", "score"), [(kind, score) for kind in KINDS for score in SCORES[kind]]
)
def test_whole_weights_score_as_repeated_rows_and_fractions_are_taken(kind, score):
    dataset = as_dataset(lb.sample(random_pair(kind, 1)[0], 300, seed=1))
    weights = np.random.default_rng(0).integers(1, 4, 300)
    repeated = dataset.rows(np.arange(300).repeat(weights))
    # Each row twice, with weights that are fractions of its own.
    split = dataset.rows(np.tile(np.arange(300), 2)).with_weights(
        np.r_[0.25 * weights, 0.75 * weights]
    )
    uneven = dataset.with_weights(0.731 * weights)
    expected, found, fractional = (
        Scorer(each.statistics(Budget()), score) for each in (repeated, split, uneven)
    )
    for node in range(len(dataset.sizes)):
        assert found.family(node, ()) == approx(expected.family(node, ()))
        assert found.neighbourhood(node, ()).gains == approx(
            expected.neighbourhood(node, ()).gains, abs=1e-6
        )
        assert fractional.neighbourhood(node, ()).score == approx(fractional.family(node, ()))


@pytest.mark.parametrize("node", range(5))
def test_a_family_is_scored_on_the_rows_in_which_its_node_was_not_set(node):
    dataset = as_dataset(lb.sample(CHAIN, 300, seed=0))
    was_set = np.arange(300) % 3 == 0
    intervened = dataset.with_interventions({dataset.names[node]: was_set})
    found = Scorer(intervened.statistics(Budget()))
    expected = Scorer(dataset.rows(np.flatnonzero(~was_set)).statistics(Budget()))
    assert found.neighbourhood(node, ()).gains == approx(expected.neighbourhood(node, ()).gains)
    family = [CHAIN.families[node]]
    assert found.graph(family) == approx(expected.graph(family))
