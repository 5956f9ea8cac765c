"""Measures with no closed form, against dense grids and against closed forms in disguise."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit, rel_entr
from scipy.stats import lognorm, norm

import leibler as lb
from leibler.network import Evidence
from tests.generators import KINDS, coin, net, normal, random_pair
from tests.opaque import wrapped

NATS = 0.005
AXIS = np.linspace(-9, 9, 601)
STEP = AXIS[1] - AXIS[0]
STATES = ["no", "yes"]


def chain(slope=2.0, shift=1.0):
    """x, a logistic d given x, and y given both; with the masses on a grid of (x, d, y)."""
    network = net(
        normal("x"),
        lb.Logistic("d", STATES, ["x"], -0.5, [slope]),
        lb.Additive("y", ["d", "x"], 0, [shift, 0.5], 0.8),
    )
    x, d, y = np.ix_(AXIS, [0, 1], AXIS)
    masses = norm.pdf(x) * expit((2 * d - 1) * (slope * x - 0.5))
    return network, masses * norm.pdf(y, shift * d + 0.5 * x, 0.8) * STEP**2


def information(masses, x, y, given=()):
    def margin(*kept):
        return masses.sum(tuple(set(range(masses.ndim)) - {*kept, *given}), keepdims=True)

    return rel_entr(margin(x, y), margin(x) * (margin(y) / margin())).sum()


def assert_close(found, expected):
    assert isinstance(found, lb.Numerical)
    assert found.stderr <= NATS
    assert found == approx(expected, abs=NATS)


def test_totals_match_a_dense_grid():
    p, in_p = chain()
    q, in_q = chain(slope=0.5, shift=0.3)
    assert_close(lb.entropy(p), -(in_p * np.log(in_p / STEP**2)).sum())
    assert_close(lb.cross_entropy(p, q), -(in_p * np.log(in_q / STEP**2)).sum())
    assert_close(lb.kl_divergence(p, q), rel_entr(in_p, in_q).sum())
    assert lb.kl_divergence(p, q) == lb.kl_divergence(p, q) != lb.kl_divergence(p, q, seed=1)
    bits = lb.kl_divergence(p, q, base=2)
    assert bits.stderr == approx(lb.kl_divergence(p, q).stderr / math.log(2))
    assert lb.kl_divergence(p, p) == 0
    assert lb.kl_divergence(p, lb.Network(reversed(p.members))) == approx(0, abs=1e-15)


@pytest.mark.filterwarnings("ignore:.*budget of samples")
@pytest.mark.parametrize("kind", KINDS)
def test_closed_forms_in_disguise(kind, monkeypatch):
    monkeypatch.setattr("leibler.information.numerical.averages._MOST_ROWS", 20_000)
    for seed in range(4):
        p, q = random_pair(kind, seed, zeros=seed % 2)
        for measure, first, second in [
            (lb.kl_divergence, p, q),
            (lb.kl_divergence, q, p),
            (lb.cross_entropy, p, q),
        ]:
            for ours in (first, wrapped(first)):
                found = measure(ours, wrapped(second))
                assert found == approx(measure(first, second), abs=4 * found.stderr + 1e-12)


def test_a_rare_impossible_state_is_found_from_the_supports():
    def with_child(risk):
        child = lb.Discrete("c", STATES, [[0.5, 0.5], [1 - risk, risk]], ["d"])
        return net(normal("x"), lb.Logistic("d", STATES, ["x"], -30, [1]), child)

    assert lb.kl_divergence(with_child(0.5), with_child(0)) == math.inf
    assert lb.cross_entropy(with_child(0.5), with_child(0)) == math.inf
    assert lb.kl_divergence(with_child(0), with_child(0.5)) == approx(0, abs=1e-9)
    found = lb.compare(with_child(0.5), with_child(0))
    assert (found.kl, found.structure, found.parameters) == (math.inf, 0, math.inf)
    assert found.infinite_at == (("c", {"d": "yes", "c": "yes"}),)
    undefined = lb.Discrete("c", STATES, [[0.5, 0.5], [np.nan, np.nan]], ["d"])
    with pytest.raises(lb.UndefinedError, match="'c' given d='yes' is undefined in Q"):
        lb.kl_divergence(with_child(0.5), net(*with_child(0).members[:2], undefined))


def test_states_of_a_logistic_node_are_matched_by_label():
    p = net(normal("x"), lb.Logistic("d", STATES, ["x"], 1, [2]))
    flipped = net(normal("x"), lb.Logistic("d", STATES[::-1], ["x"], -1, [-2]))
    wider = net(normal("x"), lb.Logistic("d", [*STATES, "?"], ["x"], [1, -40], [[2, 0]]))
    assert lb.kl_divergence(p, flipped) == approx(0, abs=1e-12)
    assert lb.kl_divergence(p, wider) == approx(0, abs=1e-12)
    assert lb.kl_divergence(wider, p) == math.inf


def test_an_exact_relation_above_a_logistic_node():
    d = lb.Logistic("d", STATES, ["x"], 0, [1])
    p = net(normal("x"), normal("y", sd=0, x=2), d)
    assert lb.entropy(p) == -math.inf
    assert lb.kl_divergence(p, net(normal("y", sd=2), normal("x", sd=0, y=0.5), d)) == approx(
        0, abs=1e-12
    )
    assert lb.kl_divergence(p, net(normal("x"), normal("y", sd=0, x=3), d)) == math.inf
    assert lb.information_ranking(p, "x", {"d": "yes"})["y"] == math.inf


def test_a_gp_node_never_gives_a_state_that_it_has_no_class_for():
    logistic = net(*chain()[0].members[:2])
    rows = lb.sample(logistic, 80, seed=0)
    classifier = lb.GPClassifier().fit(rows[["x"]], rows["d"].astype(str))
    node = lb.GPNode.from_classifier("d", classifier)
    p = net(normal("x"), node)
    grid = Evidence(len(AXIS), {0: AXIS})
    in_p, in_q = (each.conditionals[1].probabilities(grid) for each in (p, logistic))
    expected = (norm.pdf(AXIS) * rel_entr(in_p, in_q)).sum() * STEP
    assert_close(lb.kl_divergence(p, logistic), expected)
    assert_close(lb.compare(p, logistic).parameters, expected)

    three = [*STATES, "?"]
    unseen = net(normal("x"), lb.GPNode("d", three, ["x"], [None], node.model, np.eye(2, 3)))
    rare = net(normal("x"), lb.Logistic("d", three, ["x"], [0, -40], [[2, 0]]))
    assert lb.kl_divergence(unseen, p) == 0
    assert lb.kl_divergence(rare, unseen) == math.inf


def test_a_logistic_projection_recovers_a_logistic_node():
    weights = [[1, -1], [0.5, 0], [0, -1]]
    d = lb.Logistic("d", ["a", "b", "c"], ["x", "s"], [-3, 2], weights)
    s = lb.Discrete("s", ["u", "v", "w"], [0.5, 0.3, 0.2])
    p = net(normal("x", 3), s, normal("twice", sd=0, x=2), normal("fixed", 5, 0), d)
    best = lb.project(p, "[x][s][twice|x][fixed][d|twice:s:fixed:x]")
    assert lb.kl_divergence(p, best) < 0.0005


def test_missing_the_accuracy_warns():
    p, _ = chain()
    with pytest.warns(lb.LeiblerWarning, match="budget of samples"):
        assert lb.kl_divergence(p, chain(shift=30)[0]).stderr > NATS


def test_log_scales():
    p = net(lb.LogNormal("x", intercept=3, sd=0.5))
    q = net(lb.LogNormal("x", intercept=2, sd=1))
    entropy = lognorm(0.5, scale=math.exp(3)).entropy()
    divergence = lb.kl_divergence(net(normal("x", 3, 0.5)), net(normal("x", 2, 1)))
    assert lb.entropy(p) == approx(entropy)
    assert lb.kl_divergence(p, q) == divergence
    assert lb.cross_entropy(p, q) == approx(entropy + divergence)
    assert lb.estimate_entropy(p, seed=0).value == approx(entropy, abs=0.015)
    assert lb.project(p, "[x]") == p
    for measure in (lb.kl_divergence, lb.cross_entropy, lb.compare, lb.estimate_kl):
        with pytest.raises(lb.InputError, match=r"only P has 'x' on the log scale.*states=p"):
            measure(p, net(normal("x")))

    linear, masses = chain()
    logged = net(*linear.members[:2], lb.LogAdditive("y", ["d", "x"], 0, [1, 0.5], 0.8))
    assert_close(lb.entropy(logged), (masses * (AXIS - np.log(masses / STEP**2))).sum())
    assert lb.project(logged, "[x][d][y|d]").scales == logged.scales


def discriminant():
    """Normal classes with one sd, so that the log odds of d are exactly 2x - 2."""
    return net(coin("d"), lb.Gaussian("x", ["d"], [0, 2]))


def test_projection_on_a_continuous_parent_is_a_logistic_regression():
    p = discriminant()
    best = lb.project(p, "[x][d|x]")
    assert float(best["x"].sd) == approx(math.sqrt(2), rel=1e-12)
    assert [*best["d"].intercept, *best["d"].weights[0]] == approx([-2, 2], abs=0.04)
    with pytest.raises(lb.InexactError, match="'d' takes the continuous parent 'x'"):
        lb.project(p, "[x][d|x]", exact=True)


def test_projection_of_a_logistic_node_matches_moments():
    p, masses = chain()
    assert lb.project(p, p) == p
    best = lb.project(p, "[d][x|d][y|x:d]")
    joint = masses.sum(2)
    assert best["d"].probs == approx(joint.sum(0), abs=0.005)
    assert best["x"].intercept == approx(AXIS @ joint / joint.sum(0), abs=0.015)


def test_the_parts_of_a_numerical_comparison(tmp_path):
    p, masses = chain()
    same_graph = lb.compare(p, chain(slope=0.5, shift=0.3)[0])
    assert (same_graph.structure, same_graph.nodes["parameters"]["x"]) == (0, 0)

    q = net(normal("x"), coin("d"), p["y"])
    found = lb.write_report(p, q, tmp_path / "report.html")
    assert "It is numerical" in (tmp_path / "report.html").read_text("utf-8")
    assert found.kl == lb.kl_divergence(p, q) == approx(found.structure + found.parameters)
    assert found.nodes["parameters"].sum() == approx(found.parameters)
    assert_close(found.structure, information(masses, 0, 1))
    assert_close(found.parameters, rel_entr(masses.sum((0, 2)), 0.5).sum())
    assert found.arcs["information"][0] == approx(information(masses, 0, 1), abs=NATS)
    assert 0 < found.arcs.attrs["stderr"]["information"]["x", "d"] < NATS
    assert 0 < found.nodes.attrs["stderr"]["parameters"]["d"] < NATS


def test_a_parent_that_adds_nothing_costs_no_structure():
    p = net(normal("x"), coin("d"))
    found = lb.compare(p, net(normal("x"), lb.Logistic("d", STATES, ["x"], 0, [1])))
    assert found.structure == 0
    assert found.parameters == approx(found.kl)


def mixture():
    """With the masses on a grid of (x, d, y)."""
    y = lb.Gaussian("y", ["d", "x"], [0, 1], [[0], [1]], [1, 0.4])
    network = net(coin("d", 0.3), lb.Gaussian("x", ["d"], [-1, 1]), y)
    x, d, y = np.ix_(AXIS, [0, 1], AXIS)
    masses = (0.7 - 0.4 * d) * norm.pdf(x, 2 * d - 1) * norm.pdf(y, d + d * x, 1 - 0.6 * d)
    return network, masses * STEP**2 + 1e-300


@pytest.mark.parametrize("example", [chain, mixture])
def test_mutual_information_matches_a_dense_grid(example):
    p, masses = example()
    for x, y, given in [(0, 1, ()), (0, 2, ()), (1, 2, ()), (1, 2, (0,)), (0, 1, (2,))]:
        names = ["xdy"[each] for each in given]
        found = lb.mutual_information(p, "xdy"[x], "xdy"[y], names)
        assert_close(found, information(masses, x, y, given))
    ranking = lb.information_ranking(p, "y")
    expected = {"x": information(masses, 0, 2), "d": information(masses, 1, 2)}
    assert ranking.to_dict() == approx(expected, abs=NATS)
    assert 0 < max(ranking.attrs["stderr"].values()) < NATS

    given_y = masses[:, :, 350] / masses[:, :, 350].sum()
    ranking = lb.information_ranking(p, "d", {"y": AXIS[350]})
    assert ranking["x"] == approx(information(given_y, 0, 1), abs=NATS)


@pytest.mark.parametrize("sd", [3, 0.5, 0.05])
def test_histograms_resolve_a_strong_dependence(sd):
    p = net(normal("x"), normal("y", sd=sd, x=1))
    assert_close(lb.mutual_information(wrapped(p), "x", "y"), lb.mutual_information(p, "x", "y"))


def test_nested_sampling_with_several_continuous_nodes():
    p = net(normal("h"), normal("z", h=1), normal("x", h=0.5, z=1), normal("y", h=0.5, x=0.3))
    found = lb.mutual_information(wrapped(p), "x", "y", "z")
    assert_close(found, lb.mutual_information(p, "x", "y", "z"))


def test_a_point_mass_reveals_its_state():
    p = net(coin("d", 0.3), lb.Gaussian("x", ["d"], sd=[0, 1]))
    assert_close(lb.mutual_information(p, "d", "x"), lb.entropy(net(p["d"])))


def test_a_mixture_of_too_many_components_to_list():
    switches = [coin(f"s{i}") for i in range(40)]
    names = [each.name for each in switches]
    p = net(*switches, lb.Additive("y", names, 0, [2] + [0] * 39))
    expected = lb.mutual_information(discriminant(), "d", "x")
    assert_close(lb.mutual_information(p, "s0", "y"), expected)
    assert_close(lb.entropy(p), 40 * math.log(2) + norm.entropy())
