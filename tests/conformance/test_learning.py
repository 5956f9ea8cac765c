import pytest
from pytest import approx

import leibler as lb
from tests.conformance import reference

TABLES = (
    "learning.test",
    "gaussian.test",
    "clgaussian.test",
    "asia",
    "coronary",
    "marks",
    "lizards",
    "alarm",
)


@pytest.mark.parametrize("name", TABLES)
def test_scores(name):
    expected, table = reference.answers("learning")[name], reference.table(name)
    for prior, scores in ((1, expected["scores"]), (10, expected.get("scores_iss10", {}))):
        scores = {score: value for score, value in scores.items() if score not in ("bdj", "fnml")}
        found = {score: lb.score(expected["model"], table, score, prior=prior) for score in scores}
        assert found == approx(scores, abs=1e-8, rel=1e-13)


@pytest.mark.parametrize("name", TABLES)
def test_independence_tests(name):
    table = reference.table(name)
    for case in reference.answers("learning")[name]["ci_tests"]:
        if "error" not in case and case["test"] not in ("mi-sh", "mi-g-sh"):
            found = lb.independence_test(table, case["x"], case["y"], case["z"], test=case["test"])
            assert found[:3] == approx(
                (case["statistic"], case["df"], case["p"]), abs=1e-8, rel=0
            ), case


@pytest.mark.parametrize("name", ["gaussian.test", "clgaussian.test"])
def test_fits(name):
    for model in reference.answers("information")[name]["models"].values():
        expected = reference.fitted(model["nodes"])
        found = lb.fit(expected.dag, reference.FOLDER / "tables" / f"{name}.csv.gz", prior=0)
        for node, theirs in expected.tables.items():
            assert found.tables[node].probs == approx(theirs.probs, abs=1e-9)
        for node, theirs in expected.gaussians.items():
            assert found.gaussians[node].coefficients == approx(theirs.coefficients, abs=1e-9)
            assert found.gaussians[node].sd == approx(theirs.sd, abs=1e-11)


@pytest.mark.parametrize("name", TABLES)
def test_searches_do_as_well_as_bnlearn(name):
    expected, table = reference.answers("learning")[name], reference.table(name)
    assert (
        lb.score(lb.learn_structure(table), table)
        >= max(expected[m]["score"] for m in ("hc", "tabu")) - 1e-6
    )
    if name != "clgaussian.test":
        tree = lb.Pdag(table.columns, edges=expected["chow.liu"]["returned"]["undirected"])
        assert lb.hamming(lb.learn_structure(table, "chow-liu"), tree) == 0
