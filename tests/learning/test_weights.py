import numpy as np
import pandas as pd
import pytest
from pytest import approx

import leibler as lb
from leibler.learning.resampling import units
from leibler.learning.search.options import METHODS
from tests.generators import random_pair
from tests.learning.samples import CHAIN

RNG = np.random.default_rng


def weighted_and_repeated(seed=0, count=300):
    """A table with a column of weights, and the rows that it stands for."""
    rows = lb.sample(CHAIN, count, seed=seed)
    weights = RNG(seed).integers(0, 4, count)
    return rows.assign(w=weights), rows.loc[rows.index.repeat(weights)]


def kish(weights):
    return weights * weights.sum() / (weights**2).sum()


@pytest.mark.parametrize("method", METHODS)
def test_every_search_takes_weights_as_repeated_rows(method):
    weighted, repeated = weighted_and_repeated()
    found = lb.learn(weighted, method, weights="w")
    expected = lb.learn(repeated, method)
    assert (found.dag, found.dag.undecided) == (expected.dag, expected.dag.undecided)
    assert lb.kl_divergence(expected, found) < 1e-9


def test_scores_tests_and_resampling_take_weights_as_repeated_rows():
    weighted, repeated = weighted_and_repeated()
    assert lb.score(CHAIN, weighted, weights="w") == approx(lb.score(CHAIN, repeated))
    for columns in (["a", "b", "c"], ["a", "b", "x"], ["x", "y", "c"]):
        found = lb.independence_test(weighted, *columns, weights="w")
        assert found == approx(lb.independence_test(repeated, *columns))
    assert lb.arc_strength(weighted, 5, weights="w").arcs.equals(lb.arc_strength(repeated, 5).arcs)
    found = lb.cross_validate(weighted, CHAIN, folds=3, weights="w")
    expected = lb.cross_validate(repeated, CHAIN, folds=3)
    assert np.hstack(found) == approx(np.hstack(expected))


@pytest.mark.parametrize("most_listed", [0, 10**6])
def test_a_table_of_counts_is_resampled_as_its_people_are(most_listed, monkeypatch):
    monkeypatch.setattr(units, "_MOST_LISTED", most_listed)
    table = pd.DataFrame({"a": list("nnyy"), "b": list("nyny"), "n": [4000, 1000, 1000, 4000]})
    assert lb.arc_strength(table, 10, weights="n").arcs["strength"].tolist() == [1]
    logs = np.log(table["n"] / 10_000).repeat(table["n"])
    found = lb.cross_validate(table, "[a][b|a]", weights="n")
    assert found.value == approx(logs.mean(), abs=2e-3)
    assert found.stderr == approx(logs.sem(), rel=0.02)


@pytest.mark.parametrize("kind", ["frame", "file", "polars", "dask"])
def test_columns_are_typed_as_the_repeated_rows_are(kind, tmp_path):
    table = pd.DataFrame({"grade": [1, 2, 3, 4, 7.5], "pet": ["cat", "dog", "cat", "dog", "eel"]})
    data = table = table.assign(n=[30, 20, 10, 40, 0])
    if kind == "file":
        table.to_csv(data := tmp_path / "counts.csv", index=False)
    elif kind == "polars":
        data = pytest.importorskip("polars").from_pandas(table)
    elif kind == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=3)
    assert lb.learn(data, weights="n").states == {"grade": (1, 2, 3, 4), "pet": ("cat", "dog")}


def test_a_series_is_matched_by_its_row_labels():
    weighted, _ = weighted_and_repeated()
    rows = weighted.sample(200, random_state=0)
    expected = lb.score(CHAIN, rows, weights="w")
    for weights in (weighted["w"], rows["w"].sort_index(), rows["w"].tolist()):
        assert lb.score(CHAIN, rows, weights=weights) == expected
    for weights in (weighted["w"], rows["w"]):
        with pytest.raises(lb.LeiblerError, match=r"row labels.*to_numpy"):
            lb.score(CHAIN, rows.reset_index(drop=True), weights=weights)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, -1, 1, 1]}, "row 1 has -1"),
        ({"weights": [1, 1, None, 1]}, "row 2 has none"),
        ({"survey_weights": [1, 1, np.inf, 1]}, "row 2.*finite"),
        ({"weights": [0, 0, 0, 0]}, "all 0"),
        ({"weights": [1, 2]}, "4 values"),
        ({"weights": 2}, "4 values"),
        ({"weights": "count"}, "'count', which is not a column"),
        ({"weights": [1] * 4, "survey_weights": [1] * 4}, "either"),
        ({"groups": ["p", "q", None, "q"]}, "no value for row 2"),
        ({"groups": [1, 1, 1, 1]}, "one group"),
        ({"interventions": {"c": [True] * 4}}, "'c', which is not a column"),
        ({"interventions": {"a": [0, 1, 2, 0]}}, "row 2 has 2"),
        ({"interventions": ["a"]}, "boolean frame"),
    ],
)
def test_what_cannot_describe_the_rows_is_refused(options, message):
    with pytest.raises(lb.LeiblerError, match=message):
        lb.arc_strength(pd.DataFrame({"a": list("nnyy"), "b": list("nyny")}), 2, **options)


def test_survey_weights_add_no_certainty():
    rows = lb.sample(CHAIN, 300, seed=0)
    weights = RNG(0).lognormal(8, 1, 300)
    expected = lb.score(CHAIN, rows, weights=kish(weights))
    assert lb.score(CHAIN, rows, survey_weights=weights) == approx(expected)
    found = lb.independence_test(rows, "a", "b", survey_weights=weights)
    assert found.pvalue == approx(
        lb.independence_test(rows, "a", "b", weights=kish(weights)).pvalue
    )
    equal = np.full(300, 5000)
    assert lb.arc_strength(rows, 5, survey_weights=equal).arcs.equals(lb.arc_strength(rows, 5).arcs)
    found = lb.cross_validate(rows, CHAIN, folds=3, survey_weights=equal)
    assert np.hstack(found) == approx(np.hstack(lb.cross_validate(rows, CHAIN, folds=3)))


def test_groups_stay_whole():
    rows = lb.sample(random_pair("gaussian", 0)[0], 60, seed=0)
    dag = lb.Dag(rows.columns)
    copies = rows.assign(person=rows.index).loc[rows.index.repeat(5)]
    found = lb.cross_validate(copies, dag, groups="person", prior=0)
    expected = lb.cross_validate(rows, dag, prior=0)
    assert found[:2] == approx(expected[:2], rel=0.03)
    assert found.stderr > 2 * lb.cross_validate(copies, dag, prior=0).stderr
    sites = pd.DataFrame({"a": list("ny" * 100), "b": list("ny" * 50 + "yn" * 50)})
    strength = lb.arc_strength(sites, 40, groups=np.repeat([0, 1], 100))
    assert strength.arcs["strength"].item() == approx(0.5, abs=0.2)  # One site was drawn twice.


@pytest.mark.parametrize("method", ["quantile", "interval", "hartemink"])
def test_cuts_are_those_of_the_repeated_rows(method):
    weighted, repeated = weighted_and_repeated()
    cut = lb.discretize(weighted, method, weights="w")
    assert cut.attrs["cuts"] == lb.discretize(repeated, method).attrs["cuts"]
    assert cut["w"].equals(weighted["w"])


@pytest.mark.parametrize("structure", ["tan", "learn"])
def test_the_classifier_takes_weights_as_repeated_rows(structure):
    weighted, repeated = weighted_and_repeated()
    features = ["a", "b", "x", "y"]
    found = lb.NetworkClassifier(structure).fit(weighted[features], weighted["c"], weighted["w"])
    expected = lb.NetworkClassifier(structure).fit(repeated[features], repeated["c"])
    assert found.predict_proba(weighted[features]) == approx(
        expected.predict_proba(weighted[features])
    )


def test_a_gp_node_takes_whole_weights_only():
    weighted, repeated = weighted_and_repeated(count=60)
    found = lb.fit("[x][c|x]", weighted, gp_nodes="c", weights="w")
    expected = lb.fit("[x][c|x]", repeated, gp_nodes="c")
    rows = weighted[["x", "c"]]
    assert lb.log_likelihood(found, rows).values == approx(lb.log_likelihood(expected, rows).values)
    with pytest.raises(lb.LeiblerError, match="whole numbers; round them"):
        lb.fit("[x][c|x]", weighted, gp_nodes="c", weights=weighted["w"] / 2)


def test_dask_takes_weights_and_interventions_by_name():
    weighted, _ = weighted_and_repeated()
    rows = weighted.assign(forced=RNG(1).random(300) < 0.3)
    lazy = pytest.importorskip("dask.dataframe").from_pandas(rows, npartitions=2)
    options = {"survey_weights": "w", "interventions": {"x": "forced"}}
    assert lb.score(CHAIN, lazy, **options) == approx(lb.score(CHAIN, rows, **options))
    with pytest.raises(lb.LeiblerError, match="among its columns"):
        lb.fit(CHAIN, lazy, weights=rows["w"])


def test_models_and_scales_are_chosen_as_for_the_repeated_rows():
    rng = RNG(0)
    grade = rng.integers(1, 6, 200)
    wage = np.exp(0.3 * grade + rng.normal(size=200))
    rows = pd.DataFrame({"grade": grade, "wage": wage, "owns": rng.logistic(np.log(wage)) > 1})
    weights = rng.integers(0, 4, 200)
    tiers = ["grade", "wage", "owns"]
    found = lb.learn(rows, tiers=tiers, weights=weights)
    expected = lb.learn(rows.loc[rows.index.repeat(weights)], tiers=tiers)
    assert (found.scales["wage"], found.models["owns"]) == ("log", "logistic")
    pd.testing.assert_frame_equal(found.summary(), expected.summary())
    for name in tiers:
        pd.testing.assert_frame_equal(found.table(name), expected.table(name), rtol=1e-4)
