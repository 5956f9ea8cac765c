"""Searches on incomplete rows find the graph that complete rows would."""

import numpy as np
import pytest

import leibler as lb
from tests.learning.samples import experiment, trial, with_gaps


@pytest.mark.parametrize("count", [2000, 10_000])
def test_gaps_invent_no_arcs_among_gaussian_nodes(count):
    truth = lb.random_network(lb.random_dag(20, seed=0), states=0, seed=0)
    rows = with_gaps(lb.sample(truth, count, seed=0), 0.3)
    assert lb.hamming(lb.learn_structure(rows), truth) <= 2


@pytest.mark.parametrize("n_discrete", [3, 8])
def test_gaps_invent_no_arcs_among_discrete_or_mixed_nodes(n_discrete):
    dag = lb.random_dag(8, max_parents=2, seed=1)
    states = dict.fromkeys(dag.names(dag.order[:n_discrete]), 3)
    truth = lb.random_network(dag, states=states, seed=1)
    rows = with_gaps(lb.sample(truth, 6000, seed=0), 0.3)
    assert lb.hamming(lb.learn_structure(rows), truth) <= 1


def test_a_column_that_is_mostly_missing_gets_no_further_arcs():
    dag = lb.Dag([f"x{i}" for i in range(20)], [("x0", "x1"), ("x2", "x3")])
    rows = lb.sample(lb.random_network(dag, states=0, seed=0), 2000, seed=0)
    from_complete_rows = lb.learn_structure(rows)
    rows.loc[300:, ["x1", "x4"]] = np.nan
    assert lb.hamming(lb.learn_structure(rows), from_complete_rows) == 0


def test_interventions_orient_arcs_in_spite_of_gaps():
    rows, was_set = experiment()
    dag = lb.learn_structure(rows, interventions=was_set)
    assert set(dag.arcs) == {("x", "y"), ("y", "z")}


def test_a_row_that_stands_for_many_is_drawn_many_times():
    truth = lb.random_network("[a][b|a][c|b][d][e]", seed=3)
    rows = with_gaps(lb.sample(truth, 5000, seed=0), 0.3)
    counted = rows.astype(object).value_counts(dropna=False).reset_index()
    assert lb.hamming(lb.learn_structure(counted, weights="count"), truth) == 0


def test_a_logit_finds_its_continuous_parents():
    truth, rows = trial(2000)
    rows["noise"] = np.random.default_rng(5).normal(size=len(rows))
    dag = lb.learn_structure(with_gaps(rows, 0.3), tiers=[["group", "noise", "x"], "z", "y"])
    assert set(dag.arcs) == set(truth.dag.arcs)


def test_whole_weights_equal_repeated_rows_in_spite_of_gaps():
    truth = lb.random_network("[a][b|a][x|a][y|x:b][z|y]", states={"a": 2, "b": 3}, seed=0)
    rows = with_gaps(lb.sample(truth, 300, seed=0), 0.15)
    weights = np.random.default_rng(0).integers(1, 4, 300)
    tiers = [["x", "y", "z"], ["b"]]
    weighted = lb.learn(rows, tiers=tiers, weights=weights)
    repeated = lb.learn(rows.loc[rows.index.repeat(weights)], tiers=tiers)
    assert (weighted.dag, weighted.models) == (repeated.dag, repeated.models)
    difference = lb.log_likelihood(weighted, rows) - lb.log_likelihood(repeated, rows)
    assert difference.abs().max() < 1e-6
