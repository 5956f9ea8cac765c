import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.utils.estimator_checks import parametrize_with_checks

import leibler as lb
from tests.learning.samples import CHAIN, confounded, with_gaps


@pytest.mark.parametrize("structure", ["naive", "tan", "learn"])
def test_the_classifier_takes_frames_with_text_gaps_and_new_labels(structure):
    rows = lb.sample(CHAIN, 10_000, seed=0).astype({"a": str})
    labels = rows.pop("c")
    fitted = lb.NetworkClassifier(structure).fit(with_gaps(rows, 0.05).assign(twice=1.0), labels)
    new = rows[:50].assign(a="unheard of", twice=2.0)
    best = lb.project(CHAIN, "[c][a|c][b|c][x|c][y|c]") if structure == "naive" else CHAIN
    expected = lb.predict_proba(best, rows[:50].drop(columns="a"), "c").to_numpy()
    with pytest.warns(lb.LeiblerWarning, match="none of its labels"):
        found = fitted.predict_proba(new)
    assert np.abs(found - expected).mean() < 0.02
    assert math.isclose(found.sum(), 50)


@parametrize_with_checks([lb.NetworkClassifier()])
def test_the_classifier_follows_the_protocol(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classifier", [lb.GPClassifier(), lb.NetworkClassifier("[y][x|y]")])
def test_classifiers_know_a_label_in_another_case_and_warn_of_a_whole_new_column(classifier):
    table = confounded(0, 2, 100)
    features = table[["x"]].map({True: "Yes", False: "No"}.get)
    expected = classifier.fit(features, table.y).predict_proba(features)
    assert classifier.predict_proba(features.map(str.lower)) == approx(expected)
    with pytest.warns(lb.LeiblerWarning, match="none of its labels"):
        classifier.predict_proba(features.map({"Yes": "oui", "No": "non"}.get))


def test_an_ordinal_class_keeps_the_order_of_its_categories():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"age": rng.normal(size=200)})
    level = rows["age"] + rng.logistic(size=200)
    rows["grade"] = pd.cut(level, [-np.inf, -1, 1, np.inf], labels=["low", "mid", "high"])
    graph = "[age][grade|age]"
    models = {"grade": "ordinal"}
    classifier = lb.NetworkClassifier(graph, models=models).fit(rows[["age"]], rows["grade"])
    expected = lb.predict_proba(lb.fit(graph, rows, models=models), rows, "grade")

    assert list(classifier.classes_) == ["high", "low", "mid"]
    found = classifier.predict_proba(rows[["age"]])
    assert found == pytest.approx(expected[classifier.classes_].to_numpy())
    with pytest.raises(lb.InputError, match="pass y as an ordered categorical"):
        classifier.fit(rows[["age"]], rows["grade"].astype(str))
