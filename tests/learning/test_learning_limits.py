"""Limits of time and memory, and wrong arguments. Time is a clock that ticks when it is read."""

import itertools
import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest

import leibler as lb
from leibler.core.progress import Clock
from leibler.learning.search.options import METHODS
from tests.generators import random_net, random_pair


def rows_of(discrete, continuous, count, missing=0.0):
    rng = np.random.default_rng(0)
    sizes = {f"d{i}": 3 for i in range(discrete)}
    truth = random_net(
        rng, sizes, [f"x{i}" for i in range(continuous)], density=2 / (discrete + continuous)
    )
    rows = lb.sample(truth, count, seed=0)
    return truth, rows.mask(rng.random(rows.shape) < missing)


@pytest.fixture
def clock(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr("leibler.core.progress.time.monotonic", ticks.__next__)
    return ticks


def peak(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_search_that_is_cut_short_keeps_what_it_found(method, missing, clock):
    truth, rows = rows_of(6, 14, 500, missing)
    dag = lb.learn_structure(rows, method, required=[("d0", "x0")], time_limit=60)
    assert next(clock) < 90
    assert ("d0", "x0") in dag.arcs
    assert len(set(map(frozenset, dag.arcs)) & set(map(frozenset, truth.dag.arcs))) >= 3
    assert method != "chow-liu" or max(map(len, dag.parent_indices)) == 1


def test_a_climb_uses_the_pairs_that_it_had_time_to_score(clock):
    assert lb.learn_structure(rows_of(0, 30, 500)[1], "hc", time_limit=20).arcs


def test_pc_keeps_a_hub_when_its_time_runs_out(clock):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(2000, 15))).add_prefix("x")
    rows = rows.add(hub := rng.normal(size=2000), axis=0).assign(hub=hub)
    dag = lb.learn_structure(rows, "pc", time_limit=120)
    assert len(dag.markov_blanket("hub")) == 15


def test_learning_from_a_wide_table_with_many_gaps_ends_with_a_network(clock, monkeypatch):
    monkeypatch.setattr("leibler.learning.incomplete.expectation._MOST_ENGINE_BYTES", 100)
    truth, rows = rows_of(20, 20, 400, 0.3)
    with pytest.warns(lb.LeiblerWarning, match="EM stopped early, after"):
        found = lb.learn(rows, "hc", time_limit=3000, memory_limit=3e6)
    assert next(clock) < 3050
    assert lb.hamming(found, truth) <= lb.hamming(lb.learn_structure(rows, "hc"), truth) + 3


def test_the_bootstrap_counts_the_samples_that_it_finished(clock):
    rows = rows_of(2, 3, 200)[1]
    with pytest.warns(lb.LeiblerWarning, match="of 200 bootstrap samples"):
        strength = lb.arc_strength(rows, time_limit=300)
    assert next(clock) < 330
    assert 1 < strength.replicates < 200
    assert strength.arcs.equals(lb.arc_strength(rows, strength.replicates).arcs)


def test_the_folds_share_a_time_limit(clock):
    rows = rows_of(2, 6, 200)[1]
    with pytest.warns(lb.LeiblerWarning, match="5 of 5 folds"):
        lb.cross_validate(rows, folds=5, time_limit=300)
    assert next(clock) < 330
    with pytest.warns(lb.LeiblerWarning, match="1 of 5 folds"):
        assert len(lb.cross_validate(rows, folds=5, time_limit=0).folds) == 1


def test_a_deadline_travels_to_another_process():
    limits = [pickle.loads(pickle.dumps(Clock(time_limit=limit))) for limit in (None, 0, 1e6)]
    assert [(watch.left is None, watch.expired) for watch in limits] == [
        (True, False),
        (False, True),
        (False, False),
    ]


def test_fits_and_scores_work_through_a_long_table_in_batches():
    truth, rows = rows_of(2, 4, 200_000)
    rows = rows.copy()
    for call in (lb.fit, lb.score):
        assert peak(lambda call=call: call(truth, rows, memory_limit=3e6)) < 3e6
    assert lb.score(truth, rows, memory_limit=3e6) == pytest.approx(
        lb.score(truth, rows), rel=1e-12
    )
    assert lb.kl_divergence(lb.fit(truth, rows), lb.fit(truth, rows, memory_limit=3e6)) < 1e-12


def test_em_in_batches_gives_the_same_fit_within_the_limit():
    truth, rows = rows_of(2, 3, 30_000, 0.1)
    expected, found = lb.fit(truth, rows), []
    assert peak(lambda: found.append(lb.fit(truth, rows, memory_limit=6e6))) < 6e6
    assert lb.kl_divergence(expected, found[0]) < 1e-10


@pytest.mark.parametrize("method", METHODS)
def test_a_search_among_many_states_keeps_to_its_memory(method):
    rng = np.random.default_rng(0)
    shared = rng.integers(25, size=5000)
    rows = pd.DataFrame(
        {name: pd.Categorical((shared + rng.integers(3, size=5000)) % 25) for name in "abcde"}
    )
    lb.learn_structure(rows, method)  # Compiling is not part of the work.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lb.LeiblerWarning)
        assert peak(lambda: lb.learn_structure(rows, method, memory_limit=1.2e7)) < 1.2e7


def test_a_search_says_where_memory_held_it_back():
    rows = pd.DataFrame({name: pd.Categorical(np.arange(3000) % 100) for name in "ab"})
    with pytest.warns(lb.LeiblerWarning, match="more parents for 'a', 'b'"):
        lb.learn_structure(rows, "hc", memory_limit=2e6)


NET = random_pair("mixed", 0)[0]
SEARCH = "method score required forbidden tiers max_parents prior alpha seed time_limit progress"
CALLS = {
    "prior weights seed time_limit progress": lambda rows, **options: lb.fit(NET, rows, **options),
    SEARCH: lb.learn,
    f"{SEARCH} replicates n_jobs": lb.arc_strength,
    f"{SEARCH} folds n_jobs": lb.cross_validate,
    "score prior": lambda rows, **options: lb.score(NET, rows, **options),
    "test given": lambda rows, **options: lb.independence_test(rows, "x0", "x1", **options),
    "method bins columns cuts": lb.discretize,
    "threshold": lambda rows, threshold: lb.arc_strength(rows, 1).averaged(threshold),
}


@pytest.mark.parametrize(("names", "call"), CALLS.items())
@pytest.mark.parametrize(
    "value", [NET.dag, [[None]], np.ones((2, 3)), "?", 1j], ids=lambda value: type(value).__name__
)
def test_arguments_of_the_wrong_type_are_refused(names, call, value):
    rows = lb.sample(NET, 30, seed=0)
    for name in names.split():
        with pytest.raises(lb.InputError):
            call(rows, **{name: value})


def test_a_network_is_no_prior_and_a_gaussian_node_no_outcome():
    with pytest.raises(lb.InputError, match="is continuous"):
        lb.fit(NET, lb.sample(NET, 30, seed=0), gp_nodes=["x0", "x1", "x2", "x3"])
    with pytest.raises(lb.InputError, match="prior must be a sample size"):
        lb.fit(NET, lb.sample(NET, 30, seed=0), prior=NET)
