"""Logistic, ordinal, additive and lognormal nodes: their distributions, tables and files."""

import json
import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import softmax

import leibler as lb
from leibler.network import Estimation

SEX = lb.Discrete("sex", ["f", "m"], [0.5, 0.5])
SCHOOL = lb.Discrete("school", [8, 12, 18], [0.3, 0.4, 0.3])
AGE = lb.Gaussian("age", intercept=40, sd=10)
JOB = lb.Logistic(
    "job", ["none", "shop", "desk"], ["sex", "school"], [0.5, -1], [[1, 0], [0.2, 1], [0, 3]]
)
PAIN = lb.Ordinal(
    "pain", ["none", "mild", "severe"], ["school", "age"], [1, -1], [-0.2, 0.05], ["school"]
)
WAGE = lb.Additive(
    "wage", ["age", "sex", "school"], 1, [0.1, 2, 0.5], 3, [1, 2, 1], by_value=["school"]
)
RENT = lb.LogNormal("rent", ["sex"], intercept=[6, 7], sd=0.5)
DEBT = lb.LogAdditive("debt", ["rent", "sex"], baseline=1, slopes=[0.5, 0.2])
TOWN = lb.Network([SEX, SCHOOL, AGE, JOB, PAIN, WAGE, RENT, DEBT])


def test_the_likelihood_is_that_of_the_formulas():
    rows = lb.sample(TOWN, 200, seed=0)
    male = (rows["sex"] == "m").to_numpy()
    years = rows["school"].to_numpy(float)
    jobs = [0 * years, 0.5 + male + 0.2 * (years == 12), -1 + (years == 12) + 3 * (years == 18)]
    step = -0.2 * years + 0.05 * rows["age"]
    pains = [0 * years, 1 + step, 2 * step]
    wage = 1 + 0.1 * rows["age"] + 2 * male + years / 2
    each = np.arange(200)
    expected = (
        np.log(0.5 * np.where(years == 12, 0.4, 0.3))
        + stats.norm.logpdf(rows["age"], 40, 10)
        + np.log(softmax(jobs, axis=0)[rows["job"].cat.codes, each])
        + np.log(softmax(pains, axis=0)[rows["pain"].cat.codes, each])
        + stats.norm.logpdf(rows["wage"], wage, 3 + 3 * male)
        + stats.lognorm.logpdf(rows["rent"], 0.5, scale=np.exp(6 + male))
        + stats.lognorm.logpdf(rows["debt"], 1, scale=np.exp(1 + 0.2 * male) * rows["rent"] ** 0.5)
    )
    assert lb.log_likelihood(TOWN, rows).to_numpy() == approx(expected)


def test_closed_forms_are_a_table_and_a_regression(tmp_path):
    net = lb.Network([SEX, SCHOOL, AGE, JOB, WAGE])
    assert net["job"].probs[1, 2] == approx(softmax([0, 1.5, 2]))
    assert net["wage"].intercept.tolist() == [[5, 7, 10], [7, 9, 12]]
    assert net["wage"].sd[:, 0] == approx([3, 6])
    assert isinstance(net["wage"], lb.Gaussian)
    lb.write_network(net, tmp_path / "town.net")
    assert lb.kl_divergence(net, lb.read_network(tmp_path / "town.net")) < 1e-20


@pytest.mark.parametrize("nodes", [[SEX, RENT], [SCHOOL, AGE, PAIN]])
def test_other_formats_refuse_what_they_would_change(nodes, tmp_path):
    with pytest.raises(lb.InputError, match=f"{nodes[-1].kind} node '{nodes[-1].name}'"):
        lb.write_network(lb.Network(nodes), tmp_path / "town.net")


def test_a_lognormal_is_no_gaussian():
    assert not isinstance(RENT, lb.Gaussian)
    assert not isinstance(DEBT, lb.Gaussian)
    assert TOWN.scales == {"age": "linear", "wage": "linear", "rent": "log", "debt": "log"}


def test_many_discrete_parents_are_never_listed():
    causes = [lb.Discrete(f"c{i}", [0, 1], [0.5, 0.5]) for i in range(60)]
    names = [cause.name for cause in causes]
    total = lb.Additive("total", names, slopes=np.ones(60), baseline_sd=0.1)
    net = lb.Network([*causes, total, lb.Logistic("sign", [0, 1], names, -3, np.full(60, 0.1))])
    rows = lb.sample(net, 100, seed=0)
    assert rows["total"].to_numpy() == approx(rows[names].astype(int).sum(axis=1), abs=0.5)
    assert np.isfinite(lb.log_likelihood(net, rows)).all()


def test_tables_are_labelled():
    assert TOWN.table("job").loc[("desk", "school=18"), "odds_ratio"] == approx(np.exp(3))
    assert TOWN.table("pain").loc["age", "coefficient"] == 0.05
    assert list(TOWN.table("debt").index) == ["intercept", "log(rent)", "sex=m"]
    assert TOWN.table("rent").loc[("m", "intercept"), "coefficient"] == 7
    assert TOWN.table("school")[12].item() == 0.4
    assert "school=18" in str(TOWN["job"])
    assert str(JOB) == "job given sex, school: logistic"


def test_the_summary_has_implied_moments():
    summary = TOWN.summary()
    assert summary["model"].to_dict() == TOWN.models
    assert summary["parameters"].tolist() == [1, 2, 2, 8, 4, 6, 4, 4]
    assert summary.loc["rent", "mean"] == approx((np.exp(6.125) + np.exp(7.125)) / 2)
    assert summary.loc["pain", "kind"] == "ordered"


def test_files_hold_them_whole_in_version_2(tmp_path):
    remembered = Estimation(rows=10.0, typed="text", counts=np.array(10.0))
    age = AGE.with_estimation(Estimation(9.0, stderr=np.array([np.nan]), mean=40.5, sd=9.0))
    net = lb.Network({**TOWN, "sex": SEX.with_estimation(remembered), "age": age})
    lb.write_network(net, tmp_path / "town.json")
    saved = json.loads((tmp_path / "town.json").read_bytes(), parse_constant=pytest.fail)
    assert saved["version"] == 2
    for opened in (lb.read_network(tmp_path / "town.json"), pickle.loads(pickle.dumps(net))):
        assert opened == net
        assert all(opened.table(name).equals(net.table(name)) for name in net)
        assert opened.summary().equals(net.summary())
    lb.write_network(lb.Network([SEX, AGE]), tmp_path / "plain.json")
    assert json.loads((tmp_path / "plain.json").read_bytes())["version"] == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lb.Logistic("y", [0, 1], ["school"], weights=[1]), "expected 2, one for each"),
        (lambda: lb.Logistic("y", [0, 1, 2], ["age"], weights=[1, 2]), "a column for each state"),
        (lambda: lb.Ordinal("y", [0, 1], ["age"], weights=[np.nan]), "NaN"),
        (lambda: lb.Ordinal("y", [0, 1], ["age"], 0, [1], ["sex"]), "no such parent"),
        (lambda: lb.Additive("y", ["age"], slopes=[1], baseline_sd=0), "above 0"),
        (lambda: lb.Additive("y", ["age"], slopes=[1], sd_ratios=[2]), "ratio must be 1"),
    ],
)
def test_wrong_parameters_are_named(make, message):
    with pytest.raises(lb.InputError, match=message):
        lb.Network([SCHOOL, AGE, make()])
