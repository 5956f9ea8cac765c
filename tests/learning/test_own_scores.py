"""Scores that are written outside the package."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import xlogy
from scipy.stats import norm

import leibler as lb
from tests.generators import random_pair
from tests.learning.samples import CHAIN, with_gaps

SEARCHES = ["order", "hc", "tabu", "mmhc", "chow-liu"]


class CountsBIC(lb.Score):
    def of_counts(self, counts):
        totals = counts.sum(1)
        likelihood = xlogy(counts, counts).sum() - xlogy(totals, totals).sum()
        return likelihood - 0.5 * math.log(counts.sum()) * (counts.size - len(counts))


class RegressionBIC(lb.Score):
    takes = "continuous"

    def of_columns(self, child, parents):
        design = np.column_stack([np.ones(len(child)), parents])
        residuals = child - design @ np.linalg.lstsq(design, child)[0]
        sd = math.sqrt((residuals**2).sum() / (len(child) - design.shape[1]))
        penalty = 0.5 * math.log(len(child)) * (design.shape[1] + 1)
        return norm.logpdf(residuals, scale=sd).sum() - penalty


@pytest.mark.parametrize(
    ("kind", "own"), [("discrete", CountsBIC()), ("gaussian", RegressionBIC())]
)
@pytest.mark.parametrize("method", SEARCHES)
def test_a_copy_of_bic_gives_the_same_graph_and_score(kind, own, method):
    rows = lb.sample(random_pair(kind, 1)[0], 600, seed=0)
    dag = lb.learn_structure(rows, method, own)
    assert dag.arcs
    assert dag == lb.learn_structure(rows, method, "bic")
    assert lb.score(dag, rows, own) == approx(lb.score(dag, rows), abs=1e-8)


def test_it_works_with_gaps_and_in_resampling():
    rows = lb.sample(CHAIN, 400, seed=0)[["a", "b", "c"]]
    gappy = with_gaps(rows, 0.05)
    assert lb.learn(gappy, score=CountsBIC()) == lb.learn(gappy)
    own, built_in = (
        lb.cross_validate(rows, score=score, folds=2).value for score in (CountsBIC(), "bic")
    )
    assert own == built_in


def test_each_family_of_a_mixed_table_goes_to_its_method():
    seen = []

    class Recording(lb.Score):
        def of_counts(self, counts):
            seen.append(counts.shape)
            return 1

        def of_columns(self, child, parents):
            seen.append((child.name, {name: parents[name].dtype == "category" for name in parents}))
            child.iloc[:] = 0.0
            return 10

    rows = lb.sample(CHAIN, 50, seed=0)
    before = rows.copy()
    assert lb.score(CHAIN, rows, Recording()) == approx(23)
    assert seen == [(1, 2), (2, 2), (2, 2), ("x", {"c": True}), ("y", {"x": False})]
    pd.testing.assert_frame_equal(rows, before)


def test_minus_infinity_rules_a_family_out():
    class NoParentsOfY(RegressionBIC):
        def of_columns(self, child, parents):
            if child.name == "y" and len(parents.columns):
                return -math.inf
            return super().of_columns(child, parents)

    rows = lb.sample(CHAIN, 200, seed=0)[["x", "y"]]
    assert lb.learn_structure(rows, score=NoParentsOfY()).arcs == (("y", "x"),)


class Undefined(lb.Score):
    def of_columns(self, child, parents):
        return math.nan


@pytest.mark.parametrize(
    ("own", "message"),
    [
        (CountsBIC(), "'CountsBIC' cannot score the family of 'x'.*of_columns"),
        (RegressionBIC(), "'RegressionBIC' cannot take the discrete columns 'a'"),
        (Undefined(), "'Undefined' gave nan for a family of 'a'"),
        (CountsBIC, r"pass CountsBIC\(\)"),
    ],
)
def test_a_score_that_does_not_suit_is_refused_by_name(own, message):
    with pytest.raises(lb.InputError, match=message):
        lb.score(CHAIN, lb.sample(CHAIN, 50, seed=0), own)
