import math

import numpy as np
import pytest
from pytest import approx
from scipy.stats import chisquare

import leibler as lb
from tests.generators import KINDS, coin, copy_of, grid, net, random_pair


@pytest.mark.parametrize("count", [500, 200_000])
@pytest.mark.parametrize("states", [1, 3, 200])
def test_samples_follow_the_table_and_never_meet_a_zero(count, states):
    rng = np.random.default_rng(states)
    probs = rng.dirichlet(np.full(states + 2, 5.0), 2)
    probs[0, 0] = probs[0, -1] = probs[1, 1] = 0
    network = net(
        coin("a"), lb.Discrete("b", range(states + 2), probs / probs.sum(1, keepdims=True), ["a"])
    )
    rows = lb.sample(network, count, seed=0)
    counts = rows.groupby(["a", "b"], observed=False).size().to_numpy()
    expected = count / 2 * network["b"].probs.ravel()
    assert not counts[expected == 0].any()
    assert chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-3
    assert rows.equals(lb.sample(network, count, seed=0))


@pytest.mark.parametrize("kind", KINDS)
def test_estimates_cover_the_exact_values_at_their_stated_rate(kind):
    p, q = random_pair(kind, 3)
    varying = [name for name in p.dag.names(p.dag.order) if len(p.states[name] or "ab") > 1]
    target, seen = varying[0], varying[-1]
    evidence = {seen: lb.sample(p, 1, seed=0)[seen][0]}
    exact, entropy, kl, covered = (
        lb.marginals(p, evidence),
        lb.entropy(p),
        lb.kl_divergence(p, q),
        [],
    )
    for seed in range(200):
        guess = lb.estimate_marginals(p, evidence, target, samples=4000, seed=seed)
        each = guess[target]
        marginal = (
            (each.mean - exact[target].mean, each.stderr)
            if kind == "gaussian"
            else (each["s0"] - exact[target]["s0"], each.stderr["s0"])
        )
        first, second = (
            lb.estimate_entropy(p, samples=2000, seed=seed),
            lb.estimate_kl(p, q, samples=2000, seed=seed),
        )
        evidence_error = guess.log_evidence - exact.log_evidence, guess.log_evidence_stderr
        errors = [
            marginal,
            evidence_error,
            (first.value - entropy, first.stderr),
            (second.value - kl, second.stderr),
        ]
        covered.append([abs(error) <= 1.96 * stderr for error, stderr in errors])
    assert np.mean(covered, axis=0) == approx(0.95, abs=0.045)


def test_blocks_of_samples_are_pooled():
    network = net(coin("a", 0.3), copy_of("a", "b", 0.8), lb.Gaussian("x", ["a"], [1e9, 1e9 + 2]))
    evidence = {"b": {"no": 1, "yes": 3}}
    exact, guess = (
        lb.marginals(network, evidence),
        lb.estimate_marginals(network, evidence, samples=250_000, seed=0),
    )
    assert guess["x"].mean == approx(exact["x"].mean, abs=4 * guess["x"].stderr)
    assert guess["x"].sd == approx(exact["x"].sd, rel=0.01)
    assert guess.effective_sample_size == approx(250_000 * 1.76**2 / 4.04, rel=0.01)


def test_estimates_answer_where_exact_work_is_refused():
    wide = grid(25)
    with pytest.raises(lb.TooLargeError, match="estimate_marginals"):
        lb.marginals(wide, targets="24,24", memory_limit=1e7)
    assert lb.estimate_kl(wide, wide, samples=100) == (0, 0)
    assert lb.estimate_kl(net(coin("a")), net(coin("a", 1)), samples=100, seed=0).value == math.inf


def test_a_small_effective_sample_brings_a_warning():
    with pytest.warns(lb.LeiblerWarning, match="effective sample size"):
        lb.estimate_marginals(
            net(lb.Gaussian("x"), lb.Gaussian("y", ["x"], 0, 1, 0.01)),
            {"y": 3},
            samples=5000,
            seed=0,
        )
