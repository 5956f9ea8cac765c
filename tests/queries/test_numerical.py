"""Answers that have no closed form, against sums over a dense grid."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import leibler as lb
from leibler.inference.sampling.integration import Effort
from leibler.network.evidence import Evidence
from tests.generators import coin, copy_of, random_pair
from tests.opaque import wrapped

GRID = np.linspace(-12, 12, 241)
"""Of each continuous node, or its logarithm."""


@dataclass(frozen=True, eq=False)
class GumbelConditional(lb.Conditional):
    def log_prob(self, rows):
        return stats.gumbel_r.logpdf(rows.known[self.node], rows.known[self.continuous[0]], 0.7)

    def sample(self, rows, rng):
        return rng.gumbel(rows.known[self.continuous[0]], 0.7)


@dataclass(frozen=True, eq=False)
class Gumbel(lb.Node):
    kind = "gumbel"
    n_parameters = 1

    def conditional(self, family, parents):
        return GumbelConditional(family)


COHORT = lb.Network(
    [
        lb.Discrete("sex", ["f", "m"], [0.4, 0.6]),
        lb.Gaussian("age", ["sex"], intercept=[-0.5, 0.5], sd=[0.8, 1.1]),
        lb.Logistic("smoker", ["no", "yes"], ["sex", "age"], -0.5, [0.7, -1.5]),
        lb.LogNormal("dose", ["smoker", "age"], intercept=[0, 1], weights=[0.4], sd=[0.5, 0.3]),
        lb.Ordinal("pain", ["low", "mid", "high"], ["dose", "age"], [0, -2], [1.5, 0.5]),
        lb.Discrete("visit", ["no", "yes"], [[0.9, 0.1], [0.5, 0.5], [0, 1]], ["pain"]),
    ]
)
OUTSIDE = lb.Network(
    [
        lb.Gaussian("x"),
        Gumbel("peak", ("x",)),
        lb.Logistic("flood", ["no", "yes"], ["peak"], -1, [2.0]),
        lb.Discrete("alert", ["no", "yes"], [[0.9, 0.1], [0.2, 0.8]], ["flood"]),
    ]
)


class Grid:
    """Every node's joint density with the evidence, at each point of a grid."""

    def __init__(self, net, evidence):
        self.net = net
        axes = []
        self.cell = 1.0
        for name, states in net.states.items():
            logged = net.scales.get(name) == "log"
            if name not in evidence or isinstance(evidence[name], dict):
                axes.append(np.arange(len(states)) if states else GRID)
                self.cell *= 1 if states else GRID[1] - GRID[0]
            elif states:
                axes.append([states.index(evidence[name])])
            else:
                axes.append([np.log(evidence[name]) if logged else evidence[name]])
                self.cell /= evidence[name] if logged else 1
        self.columns = [axis.ravel() for axis in np.meshgrid(*axes, indexing="ij")]
        rows = Evidence(len(self.columns[0]), dict(enumerate(self.columns)))
        density = np.exp(sum(each.log_prob(rows) for each in net.conditionals))
        for name, value in evidence.items():
            if isinstance(value, dict):
                density *= np.array(list(value.values()))[self.values(name)]
        self.log_evidence = np.log(density.sum() * self.cell)
        self.weights = density / density.sum()

    def values(self, name):
        column = self.columns[self.net.nodes.index(name)]
        return np.exp(column) if self.net.scales.get(name) == "log" else column

    def table(self, *names):
        shape = [len(self.net.states[name]) for name in names]
        cells = np.ravel_multi_index([self.values(name) for name in names], shape)
        return np.bincount(cells, self.weights, np.prod(shape)).reshape(shape)

    def mean(self, name):
        return self.weights @ self.values(name)

    def sd(self, name):
        return np.sqrt(self.weights @ (self.values(name) - self.mean(name)) ** 2)

    def best(self, names):
        table = self.table(*names)
        codes = np.unravel_index(table.argmax(), table.shape)
        return {n: self.net.states[n][code] for n, code in zip(names, codes, strict=True)}

    def near_mean(self, name):
        return pytest.approx(self.mean(name), abs=0.005 * self.sd(name) + 1e-9)


CASES = [
    (COHORT, {}),
    (COHORT, {"visit": "yes"}),
    (COHORT, {"dose": 9.0}),
    (COHORT, {"pain": "high", "smoker": "no"}),
    (COHORT, {"age": 1.0, "visit": "no"}),
    (COHORT, {"dose": 0.7, "sex": {"f": 0.9, "m": 0.1}, "pain": {"low": 0, "mid": 1, "high": 3}}),
    (OUTSIDE, {}),
    (OUTSIDE, {"alert": "yes"}),
    (OUTSIDE, {"peak": 4.0}),
    (OUTSIDE, {"x": -1.0, "flood": "yes"}),
]


@pytest.mark.parametrize(("net", "evidence"), CASES)
def test_single_queries_agree_with_a_grid(net, evidence):
    grid = Grid(net, evidence)
    post = lb.marginals(net, evidence)
    assert post.log_evidence == pytest.approx(grid.log_evidence, abs=0.005)
    for name, states in net.states.items():
        if states:
            assert list(post[name].values()) == pytest.approx(grid.table(name), abs=0.002)
        else:
            assert post[name].mean == grid.near_mean(name)
            assert post[name].sd == pytest.approx(grid.sd(name), rel=0.02, abs=1e-9)

    discrete = [name for name, states in net.states.items() if states]
    table = grid.table(*discrete)
    assert lb.joint(net, discrete, evidence).to_numpy() == pytest.approx(table.ravel(), abs=0.002)
    first, second = net.scales
    product = grid.weights @ (grid.values(first) * grid.values(second))
    covariance = lb.joint(net, [first, second], evidence).covariance.loc[first, second]
    assert covariance == pytest.approx(product - grid.mean(first) * grid.mean(second), abs=0.02)

    best = lb.most_probable(net, evidence)
    states = grid.best(discrete)
    assert {name: best[name] for name in discrete} == states
    assert best.probability == pytest.approx(table.max(), abs=0.002)
    assert best[first] == Grid(net, evidence | states).near_mean(first)


def gappy(net, count, share=0.35):
    rows = lb.sample(net, count, seed=1)
    return rows.mask(np.random.default_rng(0).random(rows.shape) < share)


@pytest.mark.parametrize(
    ("net", "label", "amount"), [(COHORT, "smoker", "dose"), (OUTSIDE, "flood", "peak")]
)
def test_tables_agree_with_a_grid(net, label, amount):
    rows = gappy(net, 30 if net is COHORT else 8)
    logs = lb.log_likelihood(net, rows)
    probabilities = lb.predict_proba(net, rows, label)
    means = lb.predict(net, rows, amount)
    filled = lb.impute(net, rows)
    assert lb.predict(net, rows, label).tolist() == probabilities.idxmax(axis=1).tolist()
    for i in rows.index:
        seen = rows.loc[i].dropna().to_dict()
        grid = Grid(net, seen)
        assert logs[i] == pytest.approx(grid.log_evidence, abs=0.005)
        others = Grid(net, {name: seen[name] for name in seen if name != label})
        assert probabilities.loc[i].tolist() == pytest.approx(others.table(label), abs=0.002)
        others = Grid(net, {name: seen[name] for name in seen if name != amount})
        assert means[i] == others.near_mean(amount)
        states = grid.best([name for name, states in net.states.items() if states])
        assert filled.loc[i, list(states)].to_dict() == states
        assert filled[amount][i] == Grid(net, seen | states).near_mean(amount)


def test_only_numerical_answers_say_so():
    post = lb.marginals(COHORT, {"age": 1.0})
    assert (
        type(post.log_evidence) is type(post["smoker"]["yes"]) is type(post["dose"].mean) is float
    )
    post = lb.marginals(COHORT, {"age": 1.0, "sex": "f", "pain": "low"}, "visit")
    assert post["visit"]["yes"] == pytest.approx(0.1, abs=1e-12)
    assert post["visit"].stderr is None
    assert 0 < post.log_evidence.stderr < 0.005
    smoker = lb.marginals(COHORT)["smoker"]
    assert isinstance(smoker["yes"], lb.Numerical)
    assert "±" in repr(smoker)
    assert 0 < lb.joint(COHORT, ["sex", "smoker"]).attrs["stderr"] < 0.002

    complete = lb.sample(COHORT, 20, seed=0)
    for target in ("smoker", "pain"):
        exact = lb.predict_proba(COHORT, complete, target, exact=True)
        found = lb.predict_proba(COHORT, complete, target)
        assert found.to_numpy() == pytest.approx(exact.to_numpy(), abs=1e-12)
        assert not found.attrs
    rows = gappy(COHORT, 20)
    assert 0 < lb.predict_proba(COHORT, rows, "pain").attrs["stderr"] < 0.002
    assert 0 < lb.log_likelihood(COHORT, rows).attrs["stderr"] < 0.005
    assert set(lb.impute(COHORT, rows).attrs["stderr"]) == {"age", "dose"}


def test_exact_asks_for_a_refusal():
    rows = pd.DataFrame({"smoker": ["yes"], "age": [np.nan]})
    for query in (
        lambda: lb.marginals(COHORT, exact=True),
        lambda: lb.joint(COHORT, "smoker", exact=True),
        lambda: lb.most_probable(COHORT, exact=True),
        lambda: lb.predict(COHORT, rows, "age", exact=True),
        lambda: lb.predict_proba(COHORT, rows, "sex", exact=True),
        lambda: lb.impute(COHORT, rows, exact=True),
        lambda: lb.log_likelihood(COHORT, rows, exact=True),
    ):
        with pytest.raises(lb.InexactError, match="no exact answer"):
            query()


def test_a_row_is_answered_alike_alone_and_on_dask():
    dd = pytest.importorskip("dask.dataframe")
    rows = gappy(COHORT, 24)
    whole = lb.log_likelihood(COHORT, rows)
    assert lb.log_likelihood(COHORT, rows[5:6])[5] == pytest.approx(whole[5], abs=1e-12)
    assert not lb.log_likelihood(COHORT, rows, seed=1).equals(whole)
    parts = dd.from_pandas(rows, npartitions=3)
    assert lb.log_likelihood(COHORT, parts).compute().to_numpy() == pytest.approx(whole.to_numpy())
    found = lb.predict_proba(COHORT, parts, "pain").compute()
    assert found.to_numpy() == pytest.approx(lb.predict_proba(COHORT, rows, "pain").to_numpy())
    pd.testing.assert_frame_equal(lb.impute(COHORT, parts).compute(), lb.impute(COHORT, rows))


def test_much_evidence_does_not_collapse_the_weights():
    readings = [lb.Gaussian(f"y{i}", ["x"], weights=[1], sd=0.05) for i in range(40)]
    death = lb.Logistic("death", ["no", "yes"], ["x"], -5, [1.0])
    net = lb.Network([lb.Gaussian("x"), death, *readings])
    post = lb.marginals(net, {each.name: 6.0 for each in readings}, "death")
    assert post["death"]["yes"] == pytest.approx(expit(1), abs=2e-4)


@pytest.mark.parametrize("slope", [3, 30, 3000])
def test_a_steep_logit_is_integrated(slope):
    step = lb.Logistic("y", [0, 1], ["x"], 0, [slope])
    net = lb.Network([lb.Gaussian("z"), lb.Gaussian("x", ["z"], weights=[1]), step])
    z = np.linspace(-3, 3, 101)
    noise = stats.logistic.ppf((np.arange(20_000) + 0.5) / 20_000)
    expected = stats.norm.cdf(z[:, None] + noise / slope).mean(axis=1)
    found = lb.predict_proba(net, pd.DataFrame({"z": z}), "y")
    assert found[1].to_numpy() == pytest.approx(expected, abs=0.002)


def test_an_intervention_and_a_point_mass_feed_a_logit():
    done = lb.intervene(COHORT, {"age": 1.0, "sex": "m"})
    smoker = lb.marginals(done, targets="smoker", exact=True)["smoker"]
    assert smoker["yes"] == pytest.approx(expit(-0.5 + 0.7 - 1.5), abs=1e-12)
    assert lb.marginals(done)["smoker"].stderr is None
    rows = pd.DataFrame({"visit": ["yes", "no"]})
    given = lb.intervene(COHORT, {"age": 1.0, "dose": 2.0})
    expected = lb.predict_proba(COHORT, rows.assign(age=1.0, dose=2.0), "pain").to_numpy()
    found = lb.predict_proba(given, rows, "pain", exact=True)
    assert found.to_numpy() == pytest.approx(expected, abs=1e-12)

    twice = lb.Gaussian("twice", ["age"], weights=[2], sd=0)
    net = lb.Network([*COHORT.members, twice])
    post = lb.marginals(net, {"twice": 2.0, "sex": "m"})
    assert post["smoker"]["yes"] == pytest.approx(smoker["yes"], abs=0.002)


def test_an_impossible_row_is_still_found():
    rows = pd.DataFrame({"pain": ["low", "high"], "visit": ["no", "no"]})
    assert np.isinf(lb.log_likelihood(COHORT, rows)).tolist() == [False, True]
    with pytest.raises(lb.ImpossibleEvidenceError, match="row 1"):
        lb.predict(COHORT, rows, "age")
    with pytest.raises(lb.ImpossibleEvidenceError):
        lb.marginals(COHORT, rows.loc[1])


def test_missing_the_accuracy_warns(monkeypatch):
    monkeypatch.setattr(Effort, "for_rows", lambda count: Effort(2**14, 2**14))
    causes = [lb.Gaussian(f"x{i}") for i in range(8)]
    signs = [lb.Logistic(f"y{i}", [0, 1], [f"x{i}", "z"], -80, [20, 1]) for i in range(8)]
    net = lb.Network([lb.Gaussian("z"), *causes, *signs])
    rows = pd.DataFrame({sign.name: [1] for sign in signs})
    with pytest.warns(lb.LeiblerWarning, match="standard error is up to"):
        lb.log_likelihood(net, rows)


def test_too_many_joint_states_to_list_are_searched():
    intercepts = np.linspace(-2, 2.5, 11)
    items = [lb.Logistic(f"y{i}", [0, 1], ["x"], a, [1.0]) for i, a in enumerate(intercepts)]
    best = lb.most_probable(lb.Network([lb.Gaussian("x", sd=0.5), *items]))
    patterns = np.array(list(itertools.product([0, 1], repeat=11)))
    given_x = expit((2 * patterns - 1)[..., None] * (intercepts[:, None] + GRID)).prod(axis=1)
    table = given_x @ stats.norm.pdf(GRID, 0, 0.5) * (GRID[1] - GRID[0])
    assert [best[item.name] for item in items] == patterns[table.argmax()].tolist()
    assert best.probability == pytest.approx(table.max(), rel=0.005)


def test_the_best_states_of_a_long_chain_beside_a_logit_are_found():
    chain = [coin("a0", 0.45)] + [copy_of(f"a{i}", f"a{i + 1}", 0.7) for i in range(40)]
    x = lb.Gaussian("x", ["a40"], intercept=[-1, 1])
    net = lb.Network([*chain, x, lb.Logistic("y", [0, 1], ["x"], 0, [2.0])])
    best = lb.most_probable(net, {"y": 1})
    assert {best[node.name] for node in chain} == {"yes"}
    rows = pd.DataFrame({node.name: [None] for node in chain} | {"y": [1]})
    assert set(lb.impute(net, rows).iloc[0, :-1]) == {"yes"}


def test_a_lognormal_mixture_that_is_too_large_to_list_is_integrated():
    nodes = [lb.Gaussian("x0", sd=0)]
    for i in range(1, 41):
        nodes.append(lb.Discrete(f"d{i}", [0, 1], [0.5, 0.5]))
        kind = lb.LogNormal if i == 40 else lb.Gaussian
        nodes.append(kind(f"x{i}", [f"d{i}", f"x{i - 1}"], [0, 0.1], [1.0], 0.05))
    last = lb.marginals(lb.Network(nodes), targets="x40")["x40"]
    expected = ((1 + np.exp(0.1)) / 2 * np.exp(0.05**2 / 2)) ** 40
    assert last.mean == pytest.approx(expected, abs=0.005 * last.sd)
    assert isinstance(last.mean, lb.Numerical)


def test_a_gp_node_answers_for_the_table_that_it_was_fitted_to():
    rng = np.random.default_rng(0)
    x = rng.normal(size=120)
    rows = pd.DataFrame({"x": x, "y": rng.normal(size=120) < x**2 - 1})
    rows.loc[::20, "x"] = np.nan
    net = lb.fit("[x][y|x]", rows, gp_nodes=["y"])
    grid = Grid(net, {})
    assert lb.predict_proba(net, rows, "y").loc[0].tolist() == pytest.approx(
        grid.table("y"), abs=0.002
    )
    grid = Grid(net, {"y": rows["y"][0]})
    assert lb.log_likelihood(net, rows)[0] == pytest.approx(grid.log_evidence, abs=0.005)
    assert lb.impute(net, rows)["x"][0] == grid.near_mean("x")


def partly_opaque(net, seed):
    """The same distribution, in which some nodes hide their closed forms."""
    hides = np.random.default_rng(seed).random(len(net)) < 0.35
    pairs = zip(wrapped(net).members, net.members, hides, strict=True)
    return lb.Network([opaque if hidden else plain for opaque, plain, hidden in pairs])


@pytest.mark.parametrize(("kind", "seed"), [("discrete", 0), ("discrete", 1), ("mixed", 1)])
@pytest.mark.parametrize("tabulated", [False, True])
def test_hiding_a_closed_form_changes_no_answer(kind, seed, tabulated, monkeypatch):
    if not tabulated:
        monkeypatch.setattr("leibler.inference.fixing._MOST_CONFIGURATIONS", 0)
    net, _ = random_pair(kind, seed, zeros=True)
    opaque = partly_opaque(net, seed)
    rows = gappy(net, 10, share=0.3)
    expected = lb.log_likelihood(net, rows).to_numpy()
    assert lb.log_likelihood(opaque, rows).to_numpy() == pytest.approx(expected, abs=0.005)
    for name in [name for name, states in net.states.items() if states]:
        expected = lb.predict_proba(net, rows, name).to_numpy()
        assert lb.predict_proba(opaque, rows, name).to_numpy() == pytest.approx(expected, abs=0.002)


def test_an_outside_point_mass_is_not_taken_for_a_density():
    spike = lb.Gaussian("x", ["a"], sd=[1, 0])
    net = wrapped(lb.Network([coin("a"), spike]))
    with pytest.raises(lb.InputError, match="'x' has a point mass"):
        lb.marginals(net, {"x": 0})
    assert lb.marginals(net, {"x": 0, "a": "yes"}).log_evidence == pytest.approx(np.log(0.5))
    rows = pd.DataFrame({"x": [0, None], "a": "yes"})
    assert lb.log_likelihood(net, rows).tolist() == pytest.approx([np.log(0.5)] * 2)
