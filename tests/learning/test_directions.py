import itertools

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit
from scipy.stats import norm

import leibler as lb
from leibler.graph.orient import Orientation

RNG = np.random.default_rng
LINE = [("c", "b"), ("b", "a"), ("a", "d")]


def experiment(kind, targets, count=3000, constant=False):
    """Rows from `LINE`, in equal shares with no node set and with each target set."""
    rng = RNG(1)
    target = rng.choice(["", *targets], count)
    columns = {}
    value = np.zeros(count)
    for name in "cbad":
        if kind == "gaussian":
            value = 0.8 * value + rng.normal(size=count)
            forced = np.full(count, 2.0) if constant else rng.normal(size=count)
        else:
            value = rng.random(count) < 0.25 + 0.55 * value
            forced = np.ones(count, bool) if constant else rng.random(count) < 0.5
        columns[name] = value = np.where(target == name, forced, value)
    return pd.DataFrame(columns), pd.DataFrame({name: target == name for name in targets}), target


@pytest.mark.parametrize("kind", ["gaussian", "discrete"])
@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("method", ["order", "hc", "tabu", "pc", "mmhc", "chow-liu"])
def test_a_search_recovers_the_directions_that_interventions_settle(kind, constant, method):
    rows, marks, _ = experiment(kind, "b", constant=constant)
    dag = lb.learn_structure(rows, method, interventions=marks)
    assert (set(dag.arcs), dag.undecided) == (set(LINE), ())


def test_an_intervention_leaves_open_what_lies_upstream():
    rows, _, target = experiment("gaussian", "d")
    rows["target"] = target
    averaged = lb.arc_strength(rows, 10, interventions="target").dag
    for dag in (lb.learn(rows, interventions="target").dag, averaged):
        assert set(dag.arcs) - set(dag.undecided) == {("a", "d")}
        assert len(dag.undecided) == 2


def test_a_family_ignores_the_rows_in_which_its_node_was_set():
    rows, marks, _ = experiment("gaussian", "b", 300)
    free = rows[~marks["b"]]
    net = lb.fit("[c][b|c][a|b]", rows, interventions=marks)
    assert net["b"].weights == approx(lb.fit("[c][b|c]", free)["b"].weights)
    assert net["a"].weights == approx(lb.fit("[b][a|b]", rows)["a"].weights)
    family = lb.score("[c][b|c]", free) - lb.score("[c]", free)
    assert lb.score("[c][b|c]", rows, interventions=marks) == approx(lb.score("[c]", rows) + family)
    found = lb.independence_test(rows, "c", "b", interventions=marks)
    assert found == lb.independence_test(free, "c", "b")


def test_held_out_rows_are_scored_given_what_was_set():
    rows, marks, _ = experiment("gaussian", "b", constant=True)
    logs = norm.logpdf(rows.c) + norm.logpdf(rows.a - 0.8 * rows.b)
    logs += np.where(marks.b, 0, norm.logpdf(rows.b - 0.8 * rows.c))
    found = lb.cross_validate(rows, "[c][b|c][a|b]", folds=3, interventions=marks)
    assert found.value == approx(logs.mean(), abs=0.01)


def test_what_was_set_in_every_row_has_no_cause():
    rows, _, _ = experiment("gaussian", "")
    marks = {"c": np.ones(len(rows), bool)}
    net = lb.learn(rows, interventions=marks)
    assert (set(net.dag.arcs), net.dag.undecided) == (set(LINE), ())
    assert float(net["c"].sd) == approx(1, abs=0.05)
    expected = lb.score(net, rows) - lb.score("[c]", rows)
    assert lb.score(net, rows, interventions=marks) == approx(expected)


@pytest.mark.parametrize("seed", range(25))
def test_decided_arcs_are_those_of_all_equivalent_graphs(seed):
    rng = RNG(seed)
    arcs = [arc for arc in itertools.combinations(range(5), 2) if rng.random() < 0.55]
    target = int(rng.integers(5))

    def colliders(graph):
        pairs = itertools.permutations(graph, 2)
        return {
            (a, b, c) for (a, c), (b, d) in pairs if c == d and (min(a, b), max(a, b)) not in arcs
        }

    shared = set(arcs)
    for rank in itertools.permutations(range(5)):
        graph = {(a, b) if rank[a] < rank[b] else (b, a) for a, b in arcs}
        same_cut = {arc for arc in graph if arc[1] == target} == {
            arc for arc in arcs if arc[1] == target
        }
        if same_cut and colliders(graph) == colliders(arcs):
            shared &= graph
    parents = [[a for a, b in arcs if b == node] for node in range(5)]
    assert (
        set(Orientation.of_class(parents, [arc for arc in arcs if target in arc]).arcs()) == shared
    )


def effects_of_age(count=1500):
    rng = RNG(0)
    age = rng.normal(size=count)
    effects = {name: rng.random(count) < expit(0.45 * age) for name in ("death", "retired")}
    return pd.DataFrame({"age": age, **effects})


def test_a_collider_that_only_the_kinds_made_decides_nothing():
    rows = effects_of_age()
    net = lb.learn(rows)
    for dag in (net.dag, lb.arc_strength(rows, 20).dag):
        assert set(dag.arcs) == set(dag.undecided) == {("death", "age"), ("retired", "age")}
    with pytest.warns(lb.LeiblerWarning, match="direction"):
        lb.intervene(net, {"age": 1})


def test_a_collider_of_discrete_causes_that_the_data_show_is_decided():
    rng = RNG(0)
    rows = pd.DataFrame({name: rng.random(1000) < 0.5 for name in ("diet", "drug")})
    rows["weight"] = 1.5 * rows["diet"] + 1.5 * rows["drug"] + rng.normal(size=1000)
    for dag in (lb.learn_structure(rows), lb.arc_strength(rows, 10).dag):
        assert (set(dag.arcs), dag.undecided) == ({("diet", "weight"), ("drug", "weight")}, ())


def test_an_averaged_graph_that_loses_half_a_collider_leaves_the_other_half_open():
    rng = RNG(1)
    rows = pd.DataFrame(rng.normal(size=(500, 3)), columns=list("abc"))
    rows["c"] += 2 * rows["a"] + 0.17 * rows["b"]
    strength = lb.arc_strength(rows, 40)
    strongest = strength.averaged(0.999)
    assert len(strongest.arcs) == 1
    assert strongest.undecided == strongest.arcs


@pytest.mark.parametrize("method", ["hc", "tabu", "mmhc"])
def test_a_climb_stays_at_a_start_that_it_cannot_better(method):
    rows, _, _ = experiment("gaussian", "")
    for line in (LINE, [arc[::-1] for arc in LINE]):
        found = lb.learn_structure(rows, method, start=lb.Dag(list("abcd"), line))
        assert set(found.arcs) == set(found.undecided) == set(line)


@pytest.mark.parametrize("method", ["order", "hc", "tabu"])
def test_a_start_gives_way_to_the_data_and_to_constraints(method):
    rows, _, _ = experiment("gaussian", "")
    start = "[b][a|b][d|a][c|d]"  # Its last arc is false, and closes a cycle with the required one.
    assert set(lb.learn_structure(rows, method, start=start, required=LINE[:1]).arcs) == set(LINE)
    found = lb.learn_structure(rows, method, start="[c][b|c][a|b][d|a:c]")
    assert lb.hamming(found, lb.Dag(list("abcd"), LINE)) == 0


def test_a_start_that_cannot_be_used_is_refused():
    rows, _, _ = experiment("gaussian", "", 50)
    with pytest.raises(lb.LeiblerError, match="does not search from a graph"):
        lb.learn(rows, "pc", start="[a][b|a]")
    with pytest.raises(lb.LeiblerError, match="'e', which is not a column"):
        lb.learn(rows, start="[a][e|a]")


@pytest.mark.parametrize("is_cause", [False, True])
def test_a_chain_that_only_the_kinds_made_decides_nothing(is_cause):
    rng = RNG(0)
    smoker = rng.random(3000) < 0.5
    age = rng.normal(size=3000)
    death = rng.random(3000) < expit(0.6 * smoker + (0.5 * age if is_cause else 0))
    rows = pd.DataFrame(
        {"smoker": smoker, "death": death, "age": age if is_cause else age + 2 * death}
    )
    dag = lb.learn_structure(rows, required=[("smoker", "death")])
    assert set(dag.arcs) == {("smoker", "death"), ("death", "age")}
    assert dag.undecided == ((("death", "age"),) if is_cause else ())


@pytest.mark.parametrize("share", [0.5, 1])
@pytest.mark.parametrize("method", ["order", "hc", "pc"])
def test_interventions_show_a_continuous_cause_of_a_discrete_node(share, method):
    rng = RNG(0)
    was_set = rng.random(1000) < share
    dose = rng.normal(size=1000) + was_set
    rows = pd.DataFrame({"dose": dose, "cured": rng.random(1000) < expit(dose)})
    dag = lb.learn(rows, method, interventions={"dose": was_set}).dag
    assert (dag.arcs, dag.undecided) == ((("dose", "cured"),), ())


def test_a_start_keeps_a_continuous_parent_and_does_not_decide_it():
    dag = lb.learn(effects_of_age()[["age", "death"]], "hc", start="[age][death|age]").dag
    assert set(dag.undecided) == set(dag.arcs) == {("age", "death")}


def test_held_out_interventions_on_the_log_scale_are_in_the_users_units():
    rows, marks, _ = experiment("gaussian", "b", 600)
    options = {"dag": "[c][b|c][a|b]", "folds": 2, "interventions": marks}
    logged = lb.cross_validate(rows.assign(b=np.exp(rows.b)), scales={"b": "log"}, **options)
    jacobian = rows.b.where(~marks.b, 0).mean()
    assert logged.value == approx(lb.cross_validate(rows, **options).value - jacobian)
