import inspect
import itertools

import numpy as np
import pandas as pd
import pytest

import leibler as lb
from leibler.core.progress import Clock
from leibler.learning.search.options import METHODS
from tests.learning.samples import CHAIN, confounded


def test_independent_columns_give_the_empty_graph():
    assert (
        lb.learn_structure(
            pd.DataFrame(np.random.default_rng(0).integers(0, 15, (25_000, 30)))
        ).arcs
        == ()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": [("a", "b"), ("b", "a")]}, "cycle"),
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, r"\('a', 'b'\) is also forbidden"),
        ({"required": [("a", "b")], "tiers": ["b", "a"]}, "earlier tier"),
        ({"required": [("x", "a")], "models": "classical"}, "continuous parent"),
        ({"required": [("a", "c"), ("b", "c")], "max_parents": 1}, "'c' has more required"),
        ({"tiers": [["a"], ["a"]]}, "two tiers"),
        ({"forbidden": [("a", "q")]}, "no node 'q'"),
        ({"method": "tabuu"}, "did you mean 'tabu'"),
        ({"score": "bdeu"}, "continuous columns 'x', 'y'"),
        ({"method": "pc", "max_parents": 2}, "cannot limit"),
    ],
)
def test_contradictions_are_refused_by_name(options, message):
    with pytest.raises(lb.InputError, match=message):
        lb.learn_structure(lb.sample(CHAIN, 50, seed=0), **options)


def test_exact_sums_are_named():
    rows = lb.sample(CHAIN, 50, seed=0)
    with pytest.raises(lb.InputError, match="'z' is an exact linear function of 'x', 'y'"):
        lb.learn(rows.assign(z=rows["x"] - 2 * rows["y"], w=np.sin(rows["x"])))


def test_an_exact_sum_is_named_despite_missing_cells():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"]).eval("s = a + b")
    with pytest.raises(lb.InputError, match="exact linear function"):
        lb.learn(rows.mask(rng.random(rows.shape) < 0.05))


def test_a_measurement_is_no_gp_node():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["x", "z"])
    with pytest.raises(lb.InputError, match="'x' has 50 values"):
        lb.learn(rows, gp_nodes=iter(["x"]))
    with pytest.raises(lb.InputError, match="'x' has 50 values"):
        lb.fit("[z][x|z]", rows, gp_nodes="x")


def test_a_wide_table_of_noise_gets_hardly_any_arcs():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 260)))
    assert len(lb.learn_structure(noise, "hc").arcs) < 10
    assert len(lb.learn_structure(noise, "hc", "bic").arcs) > 200


def test_a_function_of_a_discrete_column_gets_that_parent_alone():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({name: rng.integers(3, size=5000) for name in "abc"}).assign(
            x=rng.normal(size=5000)
        )
        assert lb.learn_structure(table.assign(f=table.a * 1.37 + 0.1)).parents("f") == ("a",)


def test_the_search_and_em_share_one_time_limit(monkeypatch):
    limits, table = [], confounded(0, 0)
    table.loc[0, "z"] = np.nan
    monkeypatch.setattr("leibler.core.progress.time.monotonic", itertools.count().__next__)
    monkeypatch.setattr(
        "leibler.learning.structure.Clock",
        lambda _, limit: limits.append(limit) or Clock(False, limit),
    )
    lb.learn(table, time_limit=1000)
    assert 0 < limits[-1] < 990


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: lb.learn(t, max_parent=1), "did you mean 'max_parents'"),
        (lambda t: lb.arc_strength(t, folds=3), "folds= is not an option"),
        (lambda t: lb.cross_validate(t, "[x][y]", method="hc"), "method= is not an option of fit"),
        (lambda t: lb.independence_test(t, "x", "z", {"y": True}), "values are not taken"),
        (
            lambda t: lb.mutual_information(lb.learn(t), "x", "z", {"y": True}),
            "values are not taken",
        ),
        (
            lambda t: lb.learn(t.assign(day=[f"2020-01-{1 + i % 30:02}" for i in t.index])),
            "'day' .* a date",
        ),
    ],
)
def test_slips_are_named(call, message):
    with pytest.raises(lb.InputError, match=message):
        call(confounded(0, 0))


@pytest.mark.parametrize("function", [lb.learn, lb.arc_strength, lb.cross_validate])
def test_every_search_option_is_spelled_out_with_the_same_default(function):
    spelled = inspect.signature(function).parameters
    for name, parameter in inspect.signature(lb.learn_structure).parameters.items():
        assert spelled[name].default == parameter.default


class Root(lb.LocalModel):
    """A normal node that takes no parents."""

    def accepts(self, family):
        return super().accepts(family) and not family.parents

    def fit_node(self, child, parents, prior):
        return lb.Gaussian(child.name, intercept=child.mean(), sd=child.std())


@pytest.mark.parametrize("method", METHODS)
def test_a_node_takes_only_the_parents_that_its_model_accepts(method):
    rows = lb.sample(CHAIN, 300, seed=0)
    options = {"method": method, "models": {"y": Root()}}
    for dag in (lb.learn(rows, **options).dag, lb.arc_strength(rows, 2, **options).averaged(0)):
        assert dag.parents("y") == ()
        assert "y" in dag.parents("x")
    assert np.isfinite(lb.cross_validate(rows, folds=2, **options).value)


def test_a_costly_model_is_refused_by_a_method_that_cannot_settle_it():
    class Slow(Root):
        costly = True

    with pytest.raises(lb.InputError, match="costly model of 'y' needs the method 'order', 'hc'"):
        lb.learn(lb.sample(CHAIN, 50, seed=0), "pc", models={"y": Slow()})
