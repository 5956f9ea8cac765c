"""An sd of 0 outweighs any density, and adds nothing to a log probability."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import leibler as lb
from leibler.core.memory import Budget
from leibler.inference.planner.plan import Route
from leibler.inference.planner.questions import Question
from leibler.inference.planner.rows import answer_rows
from leibler.inference.planner.task import RowsTask
from leibler.queries.marginals import marginals_by
from leibler.queries.tables.edges import encode_rows
from tests import oracles
from tests.generators import coin, copy_of, net, normal, random_pair

LOG_PEAK = -0.5 * math.log(2 * math.pi)
PLANS = net(
    lb.Discrete("plan", ["free", "paid"], 0.5),
    lb.Discrete("active", ["no", "yes"], [[0.5, 0.5], [0, 1]], ["plan"]),
    lb.Gaussian("change", ["active"], sd=[0, 1]),
)


def spiked(seed):
    """A random network where some regressions are exact, and some of those are exactly 0."""
    rng, nodes = np.random.default_rng(seed), []
    for node in random_pair("mixed", seed, zeros=seed % 3)[0].members:
        if isinstance(node, lb.Gaussian):
            exact = rng.random(node.sd.shape) < 0.45
            free = ~(exact & (rng.random(node.sd.shape) < 0.7))
            weights = node.weights * free[..., None]
            node = lb.Gaussian(
                node.name, node.parents, node.intercept * free, weights, node.sd * ~exact
            )
        nodes.append(node)
    return lb.Network(nodes)


def gappy(network, count, seed):
    table = lb.sample(network, count, seed=seed)
    rates = [0.7 if network.states[name] else 0.3 for name in table]
    return table.mask(np.random.default_rng(seed).random(table.shape) < rates)


def test_a_point_mass_that_is_ruled_out_takes_nothing_from_the_evidence():
    evidence = {"plan": "paid", "change": 0}
    expected = approx(math.log(0.5) + LOG_PEAK)
    assert lb.marginals(PLANS, evidence).log_evidence == expected
    assert lb.most_probable(PLANS, evidence).log_evidence == expected
    assert lb.joint(PLANS, "active", evidence).attrs["log_evidence"] == expected
    assert lb.estimate_marginals(PLANS, evidence, samples=500, seed=0).log_evidence == expected
    rows = pd.DataFrame({"plan": ["paid", "free"], "change": 0.0})
    assert lb.log_likelihood(PLANS, rows).tolist() == [expected, approx(math.log(0.25))]


@pytest.mark.parametrize("far", [25, 1e4])
def test_a_point_mass_outweighs_any_density(far):
    network = net(coin("d"), lb.Gaussian("x", ["d"], sd=[0, 1]), lb.Gaussian("y", ["d"], [0, far]))
    evidence = {"x": 0, "y": far}
    for posterior in (
        lb.marginals(network, evidence),
        lb.estimate_marginals(network, evidence, seed=0),
    ):
        assert posterior["d"]["no"] == approx(1)
        assert posterior["d"]["yes"] == 0
        assert posterior.log_evidence == approx(math.log(0.5) + LOG_PEAK - far**2 / 2, abs=0.02)
    assert lb.most_probable(network, evidence)["d"] == "no"


def test_rival_point_masses_are_counted():
    spikes = [
        lb.Gaussian("x", ["a"], sd=[0, 1]),
        *(lb.Gaussian(name, ["b"], sd=[1, 0]) for name in "yz"),
    ]
    network = net(coin("a", 1e-300), copy_of("a", "b", 1), *spikes)
    evidence = dict.fromkeys("xyz", 0)
    assert lb.marginals(network, evidence)["a"]["yes"] == 1
    assert lb.marginals(network, evidence).log_evidence == approx(math.log(1e-300) + LOG_PEAK)
    assert lb.most_probable(network, evidence)["a"] == "yes"
    assert lb.marginals(network, {"x": 0, "y": 0}).log_evidence == approx(LOG_PEAK)


@pytest.mark.parametrize(("route", "first_seed"), [(Route.ABSORBED_SWEEP, 0), (None, 4096)])
def test_queries_match_enumeration(route, first_seed, limit):
    for seed in range(first_seed, first_seed + 25):
        network = spiked(seed)
        evidence = gappy(network, 1, seed).iloc[0].dropna().to_dict()
        worlds, log_evidence = oracles.posterior(network, evidence)
        posterior = marginals_by(route, network, evidence, None, Budget(limit))
        assert posterior.log_evidence == approx(log_evidence, abs=1e-6)
        for name, each in posterior.items():
            found = list(each.values()) if network.states[name] else [each.mean, each.sd**2]
            assert found == approx(oracles.marginal(network, worlds, name), abs=1e-6)
        assert lb.most_probable(network, evidence, memory_limit=limit).probability == approx(
            max(each[1] for each in worlds)
        )
        for states, value in lb.joint(network, ["d2", "d0"], evidence, memory_limit=limit).items():
            assert value == approx(
                sum(each[1] for each in worlds if (each[0]["d2"], each[0]["d0"]) == states)
            )


def test_rows_and_expected_counts_match_enumeration():
    for seed in range(15):
        network = spiked(seed)
        table = gappy(network, 6, seed)
        evidence = encode_rows(network, table)[1]
        question = Question((network.dag.index("d1"),))
        ((_, _, (cases,)),) = answer_rows(network, evidence, RowsTask([question]), Budget())
        logs, filled = lb.log_likelihood(network, table), lb.impute(network, table)
        for i, row in table.iterrows():
            worlds, log_evidence = oracles.posterior(network, row.dropna().to_dict())
            assert logs[i] == approx(log_evidence, abs=1e-6)
            assert filled.loc[i].to_dict() == approx(oracles.filling(network, row), abs=1e-6)
            if pd.isna(row["d1"]):
                own = cases.row == i
                counts = np.bincount(cases.cell[own], cases.weight[own], len(network.states["d1"]))
                assert counts == approx(oracles.marginal(network, worlds, "d1"))


def test_likelihood_weighting_matches_enumeration():
    for seed in range(10):
        network = spiked(seed)
        evidence = lb.sample(network, 1, seed=seed).iloc[0][["x0", "x1", "x2", "x3"]].to_dict()
        worlds, log_evidence = oracles.posterior(network, evidence)
        guess = lb.estimate_marginals(network, evidence, "d1", samples=40_000, seed=0)
        assert guess.log_evidence == approx(log_evidence, abs=5 * guess.log_evidence_stderr + 1e-6)
        assert list(guess["d1"].values()) == approx(
            oracles.marginal(network, worlds, "d1"), abs=0.05
        )


def test_likelihood_weighting_refuses_an_exact_function_of_what_it_draws():
    network = net(coin("d"), normal("x"), lb.Gaussian("y", ["d", "x"], 0, [2], [0, 1]))
    with pytest.raises(lb.InputError, match="unobserved parent 'x'"):
        lb.estimate_marginals(network, {"y": 1}, seed=0)
