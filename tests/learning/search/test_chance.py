"""The default search finds the arcs that are there, and hardly any by chance."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import leibler as lb


def noise(columns, discrete, seed, rows=200):
    cells = np.random.default_rng(seed).normal(size=(rows, columns))
    return pd.DataFrame(cells > 0 if discrete else cells).add_prefix("x")


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize(
    ("columns", "rows"), [(20, 200), (50, 200), (250, 200), (251, 200), (250, 40)]
)
def test_noise_gives_about_no_arcs_at_any_width(columns, rows, discrete):
    tables = [noise(columns, discrete, seed, rows) for seed in range(3)]
    assert sum(len(lb.learn_structure(table).arcs) for table in tables) <= 2


@pytest.mark.parametrize("method", ["hc", "tabu", "mmhc"])
def test_other_searches_have_that_default(method):
    table = noise(50, False, 0)
    assert len(lb.learn_structure(table, method).arcs) <= 1
    assert len(lb.learn_structure(table, method, "bic").arcs) > 10


@pytest.mark.parametrize(
    ("columns", "rows", "charge"), [(20, 100, math.log(171 / 10)), (5, 100, 0), (5, 400, 0)]
)
def test_sparse_bic_tops_an_arc_up_to_the_log_of_the_pairs(columns, rows, charge):
    table = noise(columns, False, 0, rows)
    dag = lb.Dag(list(table), [("x0", "x1"), ("x1", "x2")])
    assert lb.score(dag, table, "sparse-bic") == approx(lb.score(dag, table) - 2 * charge)


def test_sparse_bic_takes_a_single_column():
    table = noise(1, False, 0)
    assert lb.score("[x0]", table, "sparse-bic") == approx(lb.score("[x0]", table))


def erdos_renyi(nodes, arcs, seed):
    rng = np.random.default_rng(seed)
    names = [f"x{i:03}" for i in rng.permutation(nodes)]
    pairs = np.transpose(np.triu_indices(nodes, 1))
    chosen = pairs[rng.choice(len(pairs), arcs, replace=False)]
    return lb.Dag(names, [(names[parent], names[child]) for parent, child in chosen])


def test_a_hundred_gaussian_nodes_are_recovered():
    """These strong weights leave a local optimum that only the reversal of an arc gets out of."""
    dag = erdos_renyi(100, 190, seed=1)
    rows = lb.sample(lb.random_network(dag, states=0, seed=1), 1000, seed=1)
    assert lb.shd(lb.learn_structure(rows), dag) < 5


@pytest.mark.parametrize("seed", range(4))
def test_reversals_keep_to_the_constraints(seed):
    dag = erdos_renyi(12, 30, seed)
    rows = lb.sample(lb.random_network(dag, states=0, seed=seed), 500, seed=seed)
    required = [(child, parent) for parent, child in dag.arcs[:2]]
    forbidden = dag.arcs[2:8]
    found = lb.learn_structure(rows, required=required, forbidden=forbidden, max_parents=2)
    assert set(required) <= set(found.arcs)
    assert not set(forbidden) & set(found.arcs)
    assert max(map(len, found.parent_indices)) == 2
