"""The models and scales that are chosen by default, and what a fitted node remembers."""

import math

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit

import leibler as lb

GRAPH = "[age][sex][grade|age][death|age:sex][income|sex:grade][spent|income]"


def cohort(count=1500, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.normal(0, 10, count)
    sex = rng.integers(2, size=count)
    grade = rng.binomial(4, expit(age / 10))
    income = np.exp(0.4 * sex + 0.3 * grade + rng.normal(0, 0.8, count))
    return pd.DataFrame(
        {
            "age": age,
            "sex": np.array(["f", "m"])[sex],
            "grade": grade,
            "death": rng.random(count) < expit(age / 8 + sex - 1),
            "income": income,
            "spent": income**0.7 * np.exp(rng.normal(0, 0.3, count)),
        }
    )


ROWS = cohort()
MODELS = {
    "age": "separate",
    "sex": "table",
    "grade": "ordinal",
    "death": "logistic",
    "income": "additive",
    "spent": "separate",
}
SCALES = {"age": "linear", "income": "log", "spent": "log"}


@pytest.fixture(scope="module")
def net():
    return lb.fit(GRAPH, ROWS)


def test_each_family_takes_the_model_and_scale_that_made_it(net):
    assert net.models == MODELS
    assert net.scales == SCALES
    assert type(net["income"]) is lb.LogAdditive
    assert type(net["spent"]) is lb.LogNormal
    assert net["spent"].weights[0] == approx(0.7, abs=0.03)
    assert (lb.sample(net, 1000, seed=0)["spent"] > 0).all()


def test_gaps_weights_and_dask_give_the_same_choices(net):
    gaps = ROWS.mask(np.random.default_rng(1).random(ROWS.shape) < 0.05)
    graph = "[sex][grade][income|sex:grade][spent|income]"
    complete = lb.fit(graph, ROWS)
    for other in (lb.fit(graph, gaps), lb.fit(graph, dd.from_pandas(ROWS, 2))):
        assert other.models == complete.models
        assert other.scales == complete.scales
    weights = np.arange(len(ROWS)) % 3
    weighted = lb.fit(graph, ROWS, weights=weights)
    repeated = lb.fit(graph, ROWS.loc[ROWS.index.repeat(weights)])
    for name in ("income", "spent"):
        pd.testing.assert_frame_equal(weighted.table(name), repeated.table(name))
        assert weighted[name].estimation.sd == approx(repeated[name].estimation.sd)


@pytest.mark.parametrize("options", [{"models": "classical"}, {"prior": 0}])
def test_classical_is_tables_and_separate_regressions(options):
    fitted = lb.fit("[sex][grade][income|sex:grade]", ROWS, **options)
    assert [type(node) for node in fitted.members] == [lb.Discrete, lb.Discrete, lb.Gaussian]
    with pytest.raises(lb.InputError, match=r"'grade'.*models='auto'"):
        lb.fit(GRAPH, ROWS, **options)


def test_a_name_serves_every_node_that_it_suits_and_a_dict_only_its_own():
    assert lb.fit(GRAPH, ROWS, models="separate").models == MODELS | {"income": "separate"}
    assert lb.fit(GRAPH, ROWS, models={"grade": "logistic"}).models == MODELS | {
        "grade": "logistic"
    }
    with pytest.raises(lb.InputError, match="did you mean 'classical'"):
        lb.fit(GRAPH, ROWS, models="clasical")


def test_unordered_columns_stay_a_table_where_a_logit_would_do_better():
    rng = np.random.default_rng(0)
    causes = pd.DataFrame(rng.random((1000, 4)) < 0.5, columns=list("abcd"))
    rows = causes.assign(y=rng.random(1000) < expit(2 * causes.sum(axis=1) - 4), x=ROWS["age"])
    assert lb.fit("[a][b][c][d][x][y|a:b:c:d]", rows).models["y"] == "table"
    assert lb.learn(rows, "hc").models["y"] == "table"


def test_a_model_that_is_too_large_is_not_chosen():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(3, size=(300, 40))).add_prefix("v")
    rows["y"] = rows.sum(axis=1) + rng.normal(size=300)
    fitted = lb.fit(lb.Dag(rows.columns, [(name, "y") for name in rows.columns[:-1]]), rows)
    assert fitted.models["y"] == "additive"


def test_a_network_brings_its_models_and_scales():
    graph = "[sex][grade][income|sex:grade][spent|income]"
    given = lb.fit(graph, ROWS, models={"income": "separate"}, scales={"spent": "linear"})
    again = lb.fit(given, cohort(seed=1))
    assert again.models == given.models
    assert again.scales == given.scales == {"income": "log", "spent": "linear"}
    assert lb.learn(ROWS[list(given.nodes)], "hc", states=given).scales == given.scales
    assert lb.fit(given, ROWS, models="classical").scales["income"] == "linear"
    assert lb.score(given, ROWS) == lb.score(graph, ROWS, models=given.models, scales=given.scales)


def test_scores_are_in_the_users_units():
    logs = np.log(ROWS["income"])
    expected = stats.lognorm.logpdf(ROWS["income"], logs.std(), scale=math.exp(logs.mean())).sum()
    assert lb.score("[income]", ROWS, "loglik", models="auto") == approx(expected)
    linear = stats.norm.logpdf(ROWS["income"], ROWS["income"].mean(), ROWS["income"].std()).sum()
    assert lb.score("[income]", ROWS, "loglik") == approx(linear)
    held_out = lb.cross_validate(ROWS, "[income]", folds=3).value
    assert held_out == approx(expected / len(ROWS), abs=0.01)


def test_a_value_of_zero_on_the_log_scale_is_refused_by_name(net):
    rows = ROWS.assign(spent=ROWS["spent"].mask(ROWS.index == 900, 0.0))
    with pytest.raises(lb.InputError, match=r"'spent'.*value 0;.*scales={'spent': 'linear'}"):
        lb.fit(net, rows)
    assert lb.fit(net, rows, scales={"spent": "linear"}).scales["income"] == "log"
    assert lb.fit(net.dag, rows).scales["spent"] == "linear"
    with pytest.raises(lb.InputError, match="'sex', which is not a continuous column"):
        lb.fit(net, ROWS, scales={"sex": "log"})


def test_counts_that_go_below_five_stay_linear():
    counts = np.ceil(10 * ROWS["income"])
    rows = pd.DataFrame({"few": counts, "many": counts + 4})
    assert lb.fit("[few][many]", rows).scales == {"few": "linear", "many": "log"}


@pytest.mark.parametrize("seed", range(3))
def test_a_skewed_mixture_of_normals_stays_linear(seed):
    truth = lb.Network(
        [
            lb.Discrete("d", list("abc"), [0.7, 0.2, 0.1]),
            lb.Gaussian("x", ["d"], intercept=[10, 20, 60], sd=[2, 4, 12]),
            lb.Gaussian("y", ["x"], intercept=5, weights=[1], sd=1),
        ]
    )
    rows = lb.sample(truth, 3000, seed=seed)
    assert lb.fit("[x]", rows).scales["x"] == "log"
    learned = lb.learn(rows)
    assert learned.scales == truth.scales
    assert lb.kl_divergence(truth, learned) < 0.01


def test_an_exact_ratio_and_an_exact_logarithm_are_still_learned():
    rows = ROWS[["income", "spent"]]
    for extra in (rows["spent"] / rows["income"], np.log(rows["income"])):
        learned = lb.learn(rows.assign(extra=extra), "hc")
        assert np.isfinite(lb.log_likelihood(learned, rows.assign(extra=extra))).all()


def test_a_discrete_node_takes_continuous_parents_only_where_the_user_puts_them_first():
    rows = ROWS[["age", "sex", "death"]]
    assert lb.learn_structure(rows).parents("age")
    assert "age" in lb.learn_structure(rows, tiers=["age", "death"]).parents("death")
    by_path = lb.learn_structure(rows, required=[("age", "sex"), ("sex", "death")])
    assert "age" in by_path.parents("death")
    assert not lb.learn_structure(rows, tiers=["age", "death"], models="classical").children("age")


def test_a_fitted_node_remembers_its_rows(net):
    fitted = lb.fit("[age][sex][grade|sex][income|sex:age]", ROWS, models="classical")
    assert fitted["grade"].estimation.counts.tolist() == ROWS.groupby("sex").size().tolist()
    expected = []
    for _, group in ROWS.groupby("sex"):
        line = stats.linregress(group["age"], group["income"])
        expected += [line.intercept_stderr, line.stderr]
    assert fitted.table("income")["stderr"].tolist() == approx(expected)
    for estimation in (fitted["income"].estimation, net["income"].estimation):
        assert estimation.rows == len(ROWS)
        assert estimation.mean == approx(ROWS["income"].mean())
        assert estimation.sd == approx(ROWS["income"].std())
    assert net["grade"].ordered
    assert net["grade"].estimation.typed == "few whole numbers"


@pytest.mark.parametrize("structure", ["naive", "tan", "learn", GRAPH])
def test_the_classifier_takes_models_scales_and_ordered_features(structure):
    features = ROWS.drop(columns="death")
    plain = lb.NetworkClassifier(structure).fit(features, ROWS["death"])
    assert plain.network_["grade"].ordered
    assert np.isfinite(plain.predict_proba(features[:5].assign(income=0.0))).all()
    logged = lb.NetworkClassifier(structure, scales="auto").fit(features, ROWS["death"])
    assert logged.network_.scales == SCALES
    assert logged.score(features, ROWS["death"]) > 0.68
