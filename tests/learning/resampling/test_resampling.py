import itertools

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import leibler as lb
from leibler.learning.search.options import METHODS
from tests.generators import coin, net, random_pair
from tests.learning.samples import CHAIN


def test_the_bootstrap_and_cross_validation_repeat_at_any_number_of_jobs():
    rows = lb.sample(CHAIN, 400, seed=0)
    strength = lb.arc_strength(rows, 30)
    assert strength.arcs.equals(lb.arc_strength(rows, 30, n_jobs=2).arcs)
    assert lb.hamming(strength.dag, CHAIN) == 0
    assert strength.arcs["direction"][:4].max() < 0.7
    fixed = lb.cross_validate(rows, CHAIN.dag)
    assert fixed.value == approx(-lb.entropy(CHAIN), abs=3 * fixed.stderr)
    assert (
        lb.cross_validate(rows, method="hc", folds=3).value
        == lb.cross_validate(rows, method="hc", folds=3, n_jobs=2).value
    )


@pytest.mark.parametrize("name", ["age", "years"])
def test_an_averaged_arc_leaves_the_discrete_node_whatever_the_names(name):
    rows = lb.sample(net(coin("death"), lb.Gaussian(name, ["death"], [0, 2])), 200, seed=0)
    strength = lb.arc_strength(rows, 10)
    assert strength.arcs.to_numpy().tolist() == [["death", name, 1.0, 0.5]]
    assert lb.fit(strength.dag, rows).dag.undecided == (("death", name),)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(4))
def test_found_and_averaged_graphs_obey_the_constraints_and_can_be_fitted(method, seed):
    rng = np.random.default_rng(seed)
    rows = lb.sample(random_pair("mixed", seed)[0], 120, seed=seed)
    rows.columns = names = rng.permutation(list("abcdefgh")).tolist()
    numbers = rng.permutation(rows.select_dtypes(float).columns).tolist()
    required = {(numbers[0], numbers[1])}
    forbidden = {arc for arc in itertools.permutations(names, 2) if rng.random() < 0.3} - required
    most = None if method == "pc" else 2
    options = {"method": method, "required": required, "forbidden": forbidden, "max_parents": most}
    strength = lb.arc_strength(rows, 8, **options)
    for dag in (
        lb.learn_structure(rows, **options),
        strength.dag,
        strength.averaged(0),
        strength.averaged(1),
    ):
        assert required <= set(lb.fit(dag, rows).dag.arcs)
        assert forbidden.isdisjoint(dag.arcs)
        assert max(map(len, dag.parent_indices)) <= (most or 8)


def test_an_average_of_many_weak_arcs_stays_small_enough_to_fit():
    noise = pd.DataFrame(np.random.default_rng(0).integers(6, size=(60, 16))).add_prefix("v")
    strength = lb.arc_strength(noise, 40, method="chow-liu", models="classical", memory_limit=2e7)
    assert (
        len(lb.fit(strength.averaged(0), noise, models="classical", memory_limit=2e7).dag.arcs) > 16
    )


@pytest.mark.parametrize("models", ["auto", "classical"])
def test_the_factors_of_a_product_are_not_joined(models):
    rows = pd.DataFrame(
        np.random.default_rng(0).integers(5, size=(5000, 9)), columns=[*"abcdefghi"]
    )
    strength = lb.arc_strength(rows.assign(p=rows["a"] * rows["b"]), 5, models=models)
    assert (strength.dag.arcs, strength.dag.undecided) == ((("a", "p"), ("b", "p")), ())


def test_a_correlation_that_chance_gives_among_many_pairs_does_not_look_sure():
    noise = np.random.default_rng(0).normal(size=(5000, 10))
    rows = pd.DataFrame(np.linalg.qr(noise - noise.mean(0))[0])
    rows[1] += 3.15 / 5000**0.5 * rows[0]  # One table in fourteen has such a pair.
    assert lb.arc_strength(rows, 100, method="hc", score="bic").dag.arcs
    assert not lb.arc_strength(rows, 100, method="hc").dag.arcs
