"""Nodes on the log scale are given and answered in the user's units."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import leibler as lb

SHARES = np.array([0.7, 0.3])
CENTRES = np.array([0.0, 2.0])
SDS = np.array([0.3, 0.8])
MEAN = SHARES @ np.exp(CENTRES + SDS**2 / 2)
NET = lb.Network(
    [
        lb.Discrete("group", ["a", "b"], SHARES),
        lb.LogNormal("income", ["group"], intercept=CENTRES, sd=SDS),
        lb.Gaussian("spend", ["income"], weights=[2.0]),
    ]
)


def density(income):
    return SHARES @ stats.lognorm.pdf(income, SDS, scale=np.exp(CENTRES))


def test_moments_come_from_the_components():
    second = SHARES @ np.exp(2 * CENTRES + 2 * SDS**2)
    income = lb.marginals(NET)["income"]
    assert (income.mean, income.sd) == pytest.approx((MEAN, np.sqrt(second - MEAN**2)))
    product = 2 * SHARES @ ((CENTRES + SDS**2) * np.exp(CENTRES + SDS**2 / 2))
    covariance = lb.joint(NET, ["income", "spend"]).covariance
    assert covariance.loc["income", "spend"] == pytest.approx(product - MEAN * 2 * SHARES @ CENTRES)
    assert lb.most_probable(NET)["income"] == pytest.approx(np.exp(0.3**2 / 2))
    assert lb.estimate_marginals(NET, seed=0)["income"].mean == pytest.approx(MEAN, rel=0.02)
    assert lb.sample(NET, 50_000, seed=0)["income"].mean() == pytest.approx(MEAN, rel=0.03)


def test_evidence_has_the_density_of_its_own_units():
    evidence = {"income": 3.0}
    expected = pytest.approx(np.log(density(3.0)), abs=1e-9)
    post = lb.marginals(NET, evidence)
    assert post["income"].mean == 3.0
    assert post["spend"].mean == pytest.approx(2 * np.log(3))
    assert post.log_evidence == expected
    assert lb.joint(NET, "group", evidence).attrs["log_evidence"] == expected
    assert lb.joint(NET, ["income", "spend"], evidence).log_evidence == expected
    assert lb.most_probable(NET, evidence).log_evidence == expected
    assert lb.log_likelihood(NET, pd.DataFrame([evidence]))[0] == expected
    guess = lb.estimate_marginals(NET, evidence, seed=0)
    assert guess.log_evidence == pytest.approx(post.log_evidence, abs=0.02)


@pytest.mark.parametrize("count", [12, 600])
def test_rows_agree_with_single_queries(count):
    rows = lb.sample(NET, count, seed=0)
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.4)
    predicted = lb.predict(NET, rows, "income")
    filled = lb.impute(NET, rows)
    for i in range(12):
        evidence = rows.loc[i].drop("income").dropna()
        assert predicted[i] == pytest.approx(lb.marginals(NET, evidence)["income"].mean)
        best = lb.most_probable(NET, rows.loc[i].dropna())
        assert filled["income"][i] == pytest.approx(best["income"])
    seen = rows["income"].notna()
    assert filled["income"][seen].equals(rows["income"][seen])


def test_an_intervention_stays_on_the_log_scale_and_has_no_density():
    done = lb.intervene(NET, {"income": 5.0})
    assert done.scales["income"] == "log"
    post = lb.marginals(done)
    assert (post["income"].mean, post["spend"].mean) == pytest.approx((5.0, 2 * np.log(5)))
    assert lb.log_likelihood(done, pd.DataFrame({"income": [5.0, None]})).tolist() == [0, 0]


def test_what_has_no_logarithm_is_refused_by_name():
    with pytest.raises(lb.InputError, match=r"'income' is 0, .*scales="):
        lb.marginals(NET, {"income": 0})
    with pytest.raises(lb.InputError, match=r"'income' is -2 in row 1, .*scales="):
        lb.log_likelihood(NET, pd.DataFrame({"income": [1.0, -2.0]}))
    with pytest.raises(lb.InputError, match="'income' on the log scale"):
        lb.to_normal(lb.Network([lb.LogNormal("income")]))


def test_an_ordered_node_gives_an_ordered_categorical():
    pain = lb.Ordinal("pain", ["none", "mild", "severe"], intercept=[0, 0])
    net = lb.Network([pain, NET["group"]])
    rows = lb.sample(net, 5, seed=0)
    assert lb.predict(net, rows, "pain").cat.ordered
    assert lb.impute(net, rows).dtypes.equals(rows.dtypes)
    assert rows["pain"].cat.ordered
    assert not rows["group"].cat.ordered
