"""The choice of local models, and models that are written outside the package."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import leibler as lb
from leibler.core.memory import Budget
from leibler.data.columns.typed import as_dataset
from leibler.learning.models.registry import NodeModels
from leibler.learning.scores.scorer import Scorer
from tests.learning.samples import CHAIN, confounded


@dataclass(frozen=True, eq=False)
class HeavyTailedConditional(lb.Conditional):
    coefficients: np.ndarray
    scale: float

    def centre(self, rows):
        columns = [rows.known[parent] for parent in self.family.parents]
        return self.coefficients @ np.array([np.ones(rows.count), *columns])

    def log_prob(self, rows):
        return stats.laplace.logpdf(rows.known[self.node], self.centre(rows), self.scale)

    def sample(self, rows, rng):
        return rng.laplace(self.centre(rows), self.scale)


@dataclass(frozen=True, eq=False)
class HeavyTailed(lb.Node):
    kind = "heavy-tailed"
    coefficients: np.ndarray
    scale: float

    @property
    def n_parameters(self):
        return len(self.coefficients) + 1

    def conditional(self, family, parents):
        return HeavyTailedConditional(family, self.coefficients, self.scale)


class LaplaceRegression(lb.LocalModel):
    def accepts(self, family):
        return super().accepts(family) and not family.discrete

    def fit_node(self, child, parents, prior):
        design = np.column_stack([np.ones(len(child)), parents])
        coefficients = np.linalg.lstsq(design, child)[0]
        scale = float(np.abs(child - design @ coefficients).mean())
        return HeavyTailed(child.name, tuple(parents), coefficients, scale)


class Coin(lb.LocalModel):
    """A discrete node that ignores its parents."""

    discrete = True

    def fit_node(self, child, parents, prior):
        return lb.Discrete(child.name, child.cat.categories, [0.5, 0.5])


LAPLACE = {"y": LaplaceRegression()}
GRAPH = "[x][other][group][y|x]"


def rows_of(noise, count=600):
    rng = np.random.default_rng(0)
    x = rng.normal(size=count)
    columns = {
        "x": x,
        "other": rng.normal(size=count),
        "group": rng.choice(["a", "b"], count),
        "y": 1 + 2 * x + getattr(rng, noise)(size=count),
    }
    return pd.DataFrame(columns)


def test_an_outside_model_is_fitted_and_scored():
    rows = rows_of("laplace")
    net = lb.fit(GRAPH, rows, models=LAPLACE)
    assert net["y"].coefficients == approx([1, 2], abs=0.15)
    assert net["x"] == lb.fit(GRAPH, rows)["x"]

    rest = lb.score("[x][other][group]", rows, "bic")
    residuals = rows["y"] - np.polyval(net["y"].coefficients[::-1], rows["x"])
    own = stats.laplace.logpdf(residuals, scale=net["y"].scale).sum() - 1.5 * math.log(600)
    assert lb.score(GRAPH, rows, models=LAPLACE) == approx(rest + own)
    assert lb.score(GRAPH, rows, "ebic", models=LAPLACE) == approx(rest + own - math.log(4))


def test_with_gaps_it_is_fitted_to_the_complete_rows_of_its_family():
    rows = rows_of("laplace")
    rows.loc[::7, "x"] = None
    rows.loc[::5, ["other", "group"]] = None
    net = lb.fit(GRAPH, rows, models=LAPLACE)
    complete = rows[["x", "y"]].dropna()
    assert net["y"] == lb.fit("[x][y|x]", complete, models=LAPLACE)["y"]
    assert net["other"].intercept == approx(rows["other"].mean(), abs=1e-3)


@pytest.mark.parametrize("method", ["order", "hc", "tabu", "mmhc", "pc", "chow-liu"])
@pytest.mark.parametrize("gaps", [False, True])
def test_it_is_learned(method, gaps):
    rows = rows_of("laplace", 300)
    if gaps:
        rows.loc[::9, "other"] = None
    net = lb.learn(rows, method, models=LAPLACE, tiers=[["x", "other", "group"], "y"])
    assert isinstance(net["y"], HeavyTailed)
    assert net["y"].parents == ("x",)


@pytest.mark.parametrize(("noise", "kind"), [("laplace", HeavyTailed), ("normal", lb.Gaussian)])
def test_of_several_models_the_best_is_taken(noise, kind):
    rows = rows_of(noise)
    both = {"y": ["separate", LaplaceRegression()]}
    assert isinstance(lb.fit(GRAPH, rows, models=both)["y"], kind)
    each = [lb.score(GRAPH, rows, models={"y": model}) for model in both["y"]]
    assert lb.score(GRAPH, rows, models=both) == max(each)


@pytest.mark.parametrize("parents", [(), (0,), (2,), (0, 2)])
def test_a_neighbourhood_takes_the_best_model_that_accepts_each_family(parents):
    statistics = as_dataset(rows_of("laplace")).statistics(Budget())
    models = NodeModels.of({"y": [LaplaceRegression(), "separate"]})
    scorer = Scorer(statistics, "ebic", models=models)
    score, gains, _ = scorer.neighbourhood(3, parents)
    expected = [scorer.family(3, tuple({other} ^ set(parents))) for other in range(3)]
    assert score == approx(scorer.family(3, parents))
    assert score + gains[:3] == approx(expected)


def test_the_built_in_models_go_by_name():
    rows = lb.sample(CHAIN, 200, seed=0)
    assert lb.fit(CHAIN, rows, models={"b": "table", "y": "Separate"}) == lb.fit(CHAIN, rows)
    assert lb.fit(CHAIN, rows, models={"a": ["gp", "table"]}) == lb.fit(CHAIN, rows)
    rows = confounded(0, 0, 60)
    graph = "[z][x|z]"
    assert lb.fit(graph, rows, models={"x": "gp"}) == lb.fit(graph, rows, gp_nodes="x")
    by_name = lb.score(graph, rows, models={"x": "gp"}, scales="linear")
    assert by_name == lb.score(graph, rows, gp_nodes="x")


def test_a_gp_node_that_does_not_fit_in_memory_has_no_score():
    with pytest.raises(lb.TooLargeError, match=r"'x'.*memory_limit"):
        lb.score("[z][x|z]", confounded(0, 0, 1000), gp_nodes="x", memory_limit=5e5)


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        ("[y]", {"models": {"y": "seperate"}}, "model of 'y'.*did you mean 'separate'"),
        ("[y]", {"models": {"z": "table"}}, "'z'"),
        ("[y]", {"models": ["table"]}, "a dict from nodes"),
        ("[y]", {"models": {"y": []}}, "one or more"),
        ("[y]", {"models": {"y": LaplaceRegression}}, r"pass LaplaceRegression\(\)"),
        ("[y]", {"models": {"y": lb.LocalModel()}}, "fit_node"),
        ("[y]", {"models": {"y": "table"}}, "'y' has 50 values"),
        ("[y]", {"models": LAPLACE, "gp_nodes": "y"}, "another model"),
        ("[y]", {"models": LAPLACE, "weights": np.ones(50) / 2}, "'LaplaceRegression'.*whole"),
        ("[y]", {"models": {"y": "table"}, "states": {"y": None}}, "for a discrete node"),
        ("[group][y|group]", {"models": LAPLACE}, "does not accept 'y'.*'group'"),
        ("[x][group|x]", {"models": {"group": Coin()}}, r"with the parents \['x'\]"),
    ],
)
def test_refusals_name_the_model(graph, options, message):
    with pytest.raises(lb.InputError, match=message):
        lb.fit(graph, rows_of("normal", 50), **options)


def test_a_bayesian_score_cannot_rate_an_outside_model():
    with pytest.raises(lb.InputError, match="'bge' cannot take the model 'LaplaceRegression'"):
        lb.score("[x][y|x]", rows_of("normal"), "bge", models=LAPLACE)
