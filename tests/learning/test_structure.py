import itertools

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import kstest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import leibler as lb
from leibler.core.memory import Budget
from leibler.core.progress import Clock
from leibler.data.columns.typed import as_dataset
from leibler.learning.independence.tester import Tester as Independence
from leibler.learning.scores.scorer import Scorer
from leibler.learning.search.constraints import constraints_for
from leibler.learning.search.skeleton import pc
from leibler.learning.search.trees import _arborescence
from leibler.learning.structure import METHODS
from tests.generators import KINDS, coin, copy_of, net, normal, random_pair
from tests.learning.test_fit import holed

CHAIN = net(
    coin("a"),
    copy_of("a", "b", 0.8),
    copy_of("b", "c", 0.8),
    lb.Gaussian("x", ["c"], [0, 2]),
    normal("y", x=1),
)


def statistics(kind, seed, count=1500):
    return as_dataset(lb.sample(random_pair(kind, seed)[0], count, seed=seed)).statistics(Budget())


@pytest.mark.parametrize(
    ("kind", "test"), [("discrete", "g2"), ("discrete", "chi2-adf"), ("mixed", "lr")]
)
def test_batched_tests_match_single_ones(kind, test):
    data = statistics(kind, 2)
    for x, y, z, *given in itertools.islice(itertools.permutations(range(6), 5), 0, None, 37):
        single = [
            Independence(data, test, searching=False)(other, [x], tuple(given)) for other in (y, z)
        ]
        assert np.array(Independence(data, test)(x, [y, z], tuple(given))) == approx(
            np.hstack(single), abs=1e-8, rel=0
        )


@pytest.mark.parametrize("seed", range(30))
def test_pc_with_an_oracle_finds_the_true_class(seed):
    dag = lb.random_dag(9, mean_parents=2, seed=seed)

    def oracle(x, neighbours, level):
        for given in itertools.combinations(neighbours, level):
            others = [y for y in neighbours if y not in given]
            yield [
                (y, dag.d_separated(dag.nodes[x], dag.nodes[y], dag.names(given)), given)
                for y in others
            ]

    parents = pc(oracle, constraints_for(dag.nodes, [2] * 9), 0.05, Clock())
    assert (
        lb.shd(
            lb.Dag(
                dag.nodes,
                dag.named_pairs((p, c) for c, family in enumerate(parents) for p in family),
            ),
            dag,
        )
        == 0
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_the_default_search_finds_the_best_graph_of_all(kind, seed):
    data = statistics(kind, seed, 600)
    scorer, count, best = Scorer(data), len(data.sizes), {frozenset(): 0.0}

    def top(node, before):
        usable = [v for v in before if data.sizes[v] or not data.sizes[node]]
        subsets = (
            s for k in range(len(usable) + 1) for s in itertools.combinations(sorted(usable), k)
        )
        return max(scorer.neighbourhood(node, parents).score for parents in subsets) + scorer.units(
            node
        )

    for nodes in (
        frozenset(s) for k in range(count) for s in itertools.combinations(range(count), k + 1)
    ):
        best[nodes] = max(best[nodes - {last}] + top(last, nodes - {last}) for last in nodes)
    rows = data.dataset.to_frame()
    assert lb.score(lb.learn_structure(rows), rows) == approx(
        best[frozenset(range(count))], abs=1e-4
    )


@pytest.mark.parametrize("seed", range(20))
def test_the_heaviest_tree(seed):
    rng = np.random.default_rng(seed)
    gains = np.where(rng.random((6, 6)) < 0.3, -np.inf, rng.random((6, 6)))
    gains[:, 5] = 0

    def weight(parents):
        hops = np.array([*parents, 5])
        return (
            gains[range(5), parents].sum() if (hops[hops[hops[hops[hops]]]] == 5).all() else -np.inf
        )

    assert weight(_arborescence(gains.copy())) == approx(
        max(map(weight, itertools.product(range(6), repeat=5)))
    )


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_a_chain_and_obeys_constraints(method):
    rows = lb.sample(CHAIN, 2000, seed=0).assign(same="k", level=2.5)
    dag = lb.learn_structure(rows, method)
    assert set(map(frozenset, dag.arcs)) >= set(map(frozenset, CHAIN.dag.arcs))
    assert (
        len(dag.arcs) == 4 or method == "hc"
    )  # Climbing stalls after y -> x, and then needs c -> y.
    assert dag == lb.learn_structure(
        rows.iloc[:, ::-1].assign(x=rows["x"] * 1e-6, y=rows["y"] * 1e6), method
    )
    assert set(dag.undecided) == set(dag.arcs)
    assert lb.hamming(lb.learn(holed(rows, 0.15), method), dag) <= 1

    bound = lb.learn_structure(
        rows, method, required=[("a", "y")], forbidden=[("c", "x")], tiers=["c", ["a", "b"]]
    )
    assert {("a", "y"), ("c", "b")} <= set(bound.arcs) - set(bound.undecided)
    assert ("c", "x") not in bound.arcs
    if method != "pc":
        wide = lb.sample(random_pair("gaussian", 0)[0], 500, seed=0)
        assert max(map(len, lb.learn_structure(wide, method, max_parents=1).parent_indices)) == 1


def test_tabu_escapes_where_climbing_stalls():
    rows = lb.sample(
        lb.random_network(lb.random_dag(25, mean_parents=2, seed=0), states=0, seed=0), 500, seed=0
    )
    climbed, tabu, default = (
        lb.score(lb.learn_structure(rows, method), rows) for method in ("hc", "tabu", "order")
    )
    assert climbed < tabu < default


def test_independent_columns_give_the_empty_graph():
    assert (
        lb.learn_structure(
            pd.DataFrame(np.random.default_rng(0).integers(0, 15, (25_000, 30)))
        ).arcs
        == ()
    )


def test_a_time_limit_returns_a_graph():
    for method in METHODS:
        assert (
            lb.learn_structure(lb.sample(CHAIN, 100, seed=0), method, time_limit=0).nodes
            == CHAIN.nodes
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": [("a", "b"), ("b", "a")]}, "cycle"),
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, r"\('a', 'b'\) is also forbidden"),
        ({"required": [("a", "b")], "tiers": ["b", "a"]}, "earlier tier"),
        ({"required": [("x", "a")]}, "continuous parent"),
        ({"required": [("a", "c"), ("b", "c")], "max_parents": 1}, "'c' has more required"),
        ({"tiers": [["a"], ["a"]]}, "two tiers"),
        ({"forbidden": [("a", "q")]}, "no node 'q'"),
        ({"method": "tabuu"}, "did you mean 'tabu'"),
        ({"score": "bdeu"}, "continuous columns 'x', 'y'"),
        ({"method": "pc", "max_parents": 2}, "cannot limit"),
    ],
)
def test_contradictions_are_refused_by_name(options, message):
    with pytest.raises(lb.InputError, match=message):
        lb.learn_structure(lb.sample(CHAIN, 50, seed=0), **options)


def test_exact_sums_are_named():
    rows = lb.sample(CHAIN, 50, seed=0)
    with pytest.raises(lb.InputError, match="'z' is an exact linear function of 'x', 'y'"):
        lb.learn(rows.assign(z=rows["x"] - 2 * rows["y"], w=np.sin(rows["x"])))


def test_the_bootstrap_and_cross_validation_repeat_at_any_number_of_jobs():
    rows = lb.sample(CHAIN, 400, seed=0)
    strength = lb.arc_strength(rows, 30)
    assert strength.arcs.equals(lb.arc_strength(rows, 30, n_jobs=2).arcs)
    assert lb.hamming(strength.dag, CHAIN) == 0
    assert strength.arcs["direction"][:4].max() < 0.7
    fixed = lb.cross_validate(rows, CHAIN.dag)
    assert fixed.value == approx(-lb.entropy(CHAIN), abs=3 * fixed.stderr)
    assert (
        lb.cross_validate(rows, method="hc", folds=3).value
        == lb.cross_validate(rows, method="hc", folds=3, n_jobs=2).value
    )


def test_an_exact_sum_is_named_despite_missing_cells():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"]).eval("s = a + b")
    with pytest.raises(lb.InputError, match="exact linear function"):
        lb.learn(rows.mask(rng.random(rows.shape) < 0.05))


def test_a_measurement_is_no_gp_node():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["x", "z"])
    with pytest.raises(lb.InputError, match="'x' has 50 values"):
        lb.learn(rows, gp_nodes=iter(["x"]))
    with pytest.raises(lb.InputError, match="'x' has 50 values"):
        lb.fit("[z][x|z]", rows, gp_nodes="x")


def test_a_wide_table_of_noise_gets_hardly_any_arcs():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 260)))
    assert len(lb.learn_structure(noise, "hc").arcs) < 10
    assert len(lb.learn_structure(noise, "hc", "bic").arcs) > 200


def confounded(seed, effect, count=1500):
    rng = np.random.default_rng(seed)
    z = rng.lognormal(0, 0.7, count)
    x = rng.logistic(size=count) < z - 1.3
    return pd.DataFrame({"x": x, "y": rng.logistic(size=count) < z - 1.3 + effect * x, "z": z})


def test_two_discrete_columns_given_a_continuous_one_are_tested_by_logistic_regression():
    table = confounded(0, 0.4).assign(
        group=lambda t: t.index % 2, x=lambda t: t.x + 2 * (t.index % 5 == 0)
    )
    expected = 0
    for _, part in table.groupby("group"):
        for sign, design in (
            (2, pd.get_dummies(part[["x", "z"]], columns=["x"])),
            (-2, part[["z"]]),
        ):
            chances = (
                LogisticRegression(C=1e12, tol=1e-12, max_iter=999)
                .fit(design, part.y)
                .predict_proba(design)
            )
            expected -= sign * log_loss(part.y, chances, normalize=False)
    for pair in ("xy", "yx"):
        assert lb.independence_test(table, *pair, ["z", "group"])[:2] == (
            approx(expected, abs=1e-4),
            6,
        )
    null, real = (
        np.array([lb.independence_test(confounded(i, e), "x", "y", "z").pvalue for i in range(60)])
        for e in (0, 0.7)
    )
    assert kstest(null, "uniform").pvalue > 0.05
    assert real.max() < 0.01


def test_a_logistic_test_survives_perfect_separation_and_many_states():
    table = confounded(0, 0).assign(y=lambda t: pd.cut(t.z, [0, 1, 2, 99]), x=lambda t: t.index % 4)
    assert lb.independence_test(table, "x", "y", "z").statistic == approx(0, abs=0.05)


def test_a_function_of_a_discrete_column_gets_that_parent_alone():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({name: rng.integers(3, size=5000) for name in "abc"}).assign(
            x=rng.normal(size=5000)
        )
        assert lb.learn_structure(table.assign(f=table.a * 1.37 + 0.1)).parents("f") == ("a",)


def test_the_search_and_em_share_one_time_limit(monkeypatch):
    limits, table = [], confounded(0, 0)
    table.loc[0, "z"] = np.nan
    monkeypatch.setattr("leibler.core.progress.time.monotonic", itertools.count().__next__)
    monkeypatch.setattr(
        "leibler.learning.fitting.Clock", lambda _, limit: limits.append(limit) or Clock()
    )
    lb.learn(table, time_limit=1000)
    assert 0 < limits[-1] < 990


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: lb.learn(t, max_parent=1), "did you mean 'max_parents'"),
        (lambda t: lb.arc_strength(t, weights="z"), "weights= is not an option"),
        (lambda t: lb.cross_validate(t, "[x][y]", method="hc"), "method= is not an option of fit"),
        (lambda t: lb.independence_test(t, "x", "z", {"y": True}), "values are not taken"),
        (
            lambda t: lb.mutual_information(lb.learn(t), "x", "z", {"y": True}),
            "values are not taken",
        ),
        (
            lambda t: lb.learn(t.assign(day=[f"2020-01-{1 + i % 30:02}" for i in t.index])),
            "'day' .* a date",
        ),
    ],
)
def test_slips_are_named(call, message):
    with pytest.raises(lb.InputError, match=message):
        call(confounded(0, 0))


@pytest.mark.parametrize("test", ["cor", "fisher-z", "mi-g"])
@pytest.mark.parametrize("level", range(4))
def test_a_batch_of_conditions_finds_the_highest_p_value_of_single_tests(test, level):
    table = lb.sample(random_pair("gaussian", level)[0], 60, seed=0)
    names, tester = list(table), Independence(as_dataset(table).statistics(Budget()), test)
    (found,) = tester.weakest(0, others := list(range(1, len(names))), level)
    for y, pvalue, given in found:
        sets = itertools.combinations([v for v in others if v != y], level)
        single = {
            s: lb.independence_test(table, names[0], names[y], [names[v] for v in s], test=test)[2]
            for s in sets
        }
        assert [pvalue, single[given]] == approx([max(single.values())] * 2)


def test_a_mixed_test_with_far_more_configurations_than_rows_allocates_nothing():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: pd.Categorical(rng.integers(50, size=300)) for name in "abcdefgh"})
    table = table.assign(x=rng.normal(size=300), y=rng.normal(size=300))
    assert Independence(as_dataset(table).statistics(Budget()), "lr")(
        8, [0, 9], tuple(range(1, 8))
    ).pvalue == approx(1)
    for other in "ay":
        with pytest.raises(lb.TooLargeError, match="a test given 7 columns"):
            lb.independence_test(table, "x", other, list("bcdefgh"))


@pytest.mark.parametrize("outlier", [1e3, 1e5, 999_999, 1e7])
def test_an_outlier_that_is_predicted_right_leaves_a_logistic_test_as_it_was(outlier):
    table = confounded(0, 0, 200)
    table.loc[0] = True, True, outlier
    found, expected = (
        lb.independence_test(rows, "x", "y", "z").statistic for rows in (table, table[1:])
    )
    assert found == approx(expected, abs=0.01)


def test_mmhc_stops_testing_in_time_to_climb(monkeypatch):
    rng, clock = np.random.default_rng(0), itertools.count()
    table = pd.DataFrame(rng.normal(size=(20_000, 1)) + rng.normal(size=(20_000, 30)))
    monkeypatch.setattr("leibler.core.progress.time.monotonic", clock.__next__)
    assert lb.learn_structure(table, "mmhc", time_limit=400).arcs
    assert next(clock) < 420


@pytest.mark.parametrize("name", ["age", "years"])
def test_an_averaged_arc_leaves_the_discrete_node_whatever_the_names(name):
    rows = lb.sample(net(coin("death"), lb.Gaussian(name, ["death"], [0, 2])), 200, seed=0)
    strength = lb.arc_strength(rows, 10)
    assert strength.arcs.to_numpy().tolist() == [["death", name, 1.0, 0.5]]
    assert lb.fit(strength.dag, rows).dag.undecided == (("death", name),)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(4))
def test_found_and_averaged_graphs_obey_the_constraints_and_can_be_fitted(method, seed):
    rng = np.random.default_rng(seed)
    rows = lb.sample(random_pair("mixed", seed)[0], 120, seed=seed)
    rows.columns = names = rng.permutation(list("abcdefgh")).tolist()
    numbers = rng.permutation(rows.select_dtypes(float).columns).tolist()
    required = {(numbers[0], numbers[1])}
    forbidden = {arc for arc in itertools.permutations(names, 2) if rng.random() < 0.3} - required
    most = None if method == "pc" else 2
    options = {"method": method, "required": required, "forbidden": forbidden, "max_parents": most}
    strength = lb.arc_strength(rows, 8, **options)
    for dag in (
        lb.learn_structure(rows, **options),
        strength.dag,
        strength.averaged(0),
        strength.averaged(1),
    ):
        assert required <= set(lb.fit(dag, rows).dag.arcs)
        assert forbidden.isdisjoint(dag.arcs)
        assert max(map(len, dag.parent_indices)) <= (most or 8)


def test_pc_gives_up_another_arc_rather_than_a_required_one():
    rows = lb.sample(net(normal("a"), normal("b", a=1), normal("c", a=1, b=1)), 500, seed=0)
    dag = lb.learn_structure(rows, "pc", required=[("c", "a")], forbidden=[("b", "a"), ("c", "b")])
    assert ("c", "a") in dag.arcs


def test_an_average_of_many_weak_arcs_stays_small_enough_to_fit():
    noise = pd.DataFrame(np.random.default_rng(0).integers(6, size=(60, 16))).add_prefix("v")
    strength = lb.arc_strength(noise, 40, method="chow-liu", memory_limit=2e7)
    assert len(lb.fit(strength.averaged(0), noise, memory_limit=2e7).dag.arcs) > 16
