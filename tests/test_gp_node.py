import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import ndtr

import leibler as lb

GRAPH = "[age][pressure|age][smoker][height][stroke|age:pressure:smoker][stay|stroke]"


def risk(age, pressure, smoker):
    """Both low and high pressure are dangerous."""
    return ndtr(((pressure - 125) / 15) ** 2 * 0.8 + (age - 60) / 15 + 0.8 * smoker - 1.8)


def patients(count, seed=0):
    rng = np.random.default_rng(seed)
    age, smoker = rng.normal(60, 10, count), rng.random(count) < 0.3
    pressure = 95 + 0.5 * age + rng.normal(0, 14, count)
    stroke = rng.random(count) < risk(age, pressure, smoker)
    columns = {"age": age, "pressure": pressure, "smoker": smoker, "height": rng.normal(170, 8, count)}
    return pd.DataFrame(
        columns | {"stroke": np.where(stroke, "yes", "no"), "stay": rng.normal(2 + 3 * stroke, 1 + stroke)}
    )


@pytest.fixture(scope="module")
def learned():
    return lb.learn(patients(1200), gp_nodes=["stroke"])


def test_it_finds_the_true_parents_and_child(learned):
    assert isinstance(learned["stroke"], lb.GPNode)
    assert (set(learned["stroke"].parents), learned.dag.children("stroke")) == (
        {"age", "pressure", "smoker"},
        ("stay",),
    )


@pytest.mark.filterwarnings("ignore:the data left")
def test_interventions_come_close_to_the_truth(learned):
    many, causal = patients(100_000, 1), lb.fit(GRAPH, patients(1200), gp_nodes="stroke")
    for pressure in (100, 125, 150):
        found = lb.estimate_marginals(
            lb.intervene(causal, {"pressure": pressure}), targets="stroke", samples=4000, seed=0
        )
        assert found["stroke"]["yes"] == approx(risk(many["age"], pressure, many["smoker"]).mean(), abs=0.05)
    assert lb.marginals(lb.intervene(learned, {"stroke": "yes"}))["stay"].mean == approx(5, abs=0.3)


def test_held_out_likelihood_beats_the_classical_network_and_discretising(learned):
    train, test = patients(1200), patients(4000, 1)
    ours = lb.log_likelihood(learned, test).mean()
    assert ours > lb.log_likelihood(lb.learn(train), test).mean() + 0.02
    # Discretising changes the other columns' densities, so it is compared on the outcome alone.
    causes, truth = ["age", "pressure", "smoker", "stroke"], (np.arange(4000), 1 * (test["stroke"] == "yes"))
    cut = lb.discretize(train[causes], bins=5)
    binned = lb.predict_proba(lb.learn(cut), lb.discretize(test[causes], cuts=cut.attrs["cuts"]), "stroke")
    smooth = lb.predict_proba(learned, test[causes], "stroke")
    assert np.log(smooth.to_numpy()[truth]).mean() > np.log(binned.to_numpy()[truth]).mean() + 0.02


def test_exact_answers_where_it_is_pruned_or_its_parents_are_seen(learned):
    assert lb.marginals(learned, {"age": 70}, "pressure")["pressure"].mean == approx(130, abs=1.5)
    seen = {"age": 70, "pressure": 150, "smoker": False}
    for evidence in (seen, seen | {"stay": 3.0}):
        exact, guess = lb.marginals(learned, evidence), lb.estimate_marginals(learned, evidence, samples=5000, seed=0)
        assert guess["stroke"]["yes"] == approx(exact["stroke"]["yes"], abs=4 * guess["stroke"].stderr["yes"])
        assert guess["stay"].mean == approx(exact["stay"].mean, abs=4 * guess["stay"].stderr + 1e-9)
    assert lb.most_probable(learned, seen)["stroke"] == "yes"
    rows = patients(40).assign(stay=np.nan)
    rows.loc[::3, ["pressure", "stroke"]] = None
    assert lb.log_likelihood(learned, rows)[3] == approx(
        lb.marginals(learned, rows.loc[3].dropna().to_dict(), []).log_evidence
    )


def test_refusals_name_the_node_and_the_way_out(learned, tmp_path):
    for call, remedy in (
        (lambda: lb.marginals(learned, {"stroke": "yes"}, "age"), "estimate_marginals"),
        (lambda: lb.marginals(learned, targets="stay"), "estimate_marginals"),
        (lambda: lb.entropy(learned), "estimate_entropy"),
        (lambda: lb.kl_divergence(learned, learned), "estimate_kl"),
        (lambda: lb.compare(learned, learned), "estimate_kl"),
        (lambda: lb.fit(GRAPH, patients(50)), r"gp_nodes=\['stroke'\]"),
        (lambda: lb.write_network(learned, tmp_path / "net.net"), "json"),
    ):
        with pytest.raises(lb.InputError, match=f"'stroke'.*{remedy}"):
            call()


def test_it_is_saved_and_estimated(learned, tmp_path):
    lb.write_network(learned, tmp_path / "net.json")
    loaded = lb.read_network(tmp_path / "net.json")
    assert loaded == learned
    smoker = lb.Discrete("smoker", [True, False], learned["smoker"].probs[::-1])
    shuffled = lb.Network([smoker, *(node for node in loaded.members[::-1] if node.name != "smoker")])
    assert lb.estimate_kl(learned, shuffled, samples=500, seed=0) == approx((0, 0), abs=1e-9)
    assert lb.estimate_kl(learned, lb.learn(patients(1200)), samples=3000, seed=0).value > 0.02
    value, stderr = lb.estimate_entropy(learned, samples=3000, seed=0)
    assert value == approx(-lb.log_likelihood(learned, lb.sample(learned, 3000, seed=1)).mean(), abs=6 * stderr)


def test_many_rows_gaps_and_unseen_states():
    rows = patients(4500)
    rows.loc[::20, "age"] = None
    fitted = lb.fit(GRAPH, rows, gp_nodes=["stroke"], states={"stroke": ["no", "unsure", "yes"]})
    assert fitted["stroke"].model.latents[0].sites is None
    assert 0 < lb.marginals(fitted, {"age": 60, "pressure": 125, "smoker": False})["stroke"]["unsure"] < 1e-3


def test_a_classifier_becomes_a_node():
    rows = patients(150)
    classifier = lb.GPClassifier().fit(rows[["pressure"]], rows["stroke"])
    network = lb.Network(
        [lb.Gaussian("pressure", intercept=125, sd=15), lb.GPNode.from_classifier("stroke", classifier)]
    )
    assert lb.predict_proba(network, rows, "stroke").to_numpy() == approx(
        classifier.predict_proba(rows[["pressure"]]), abs=1e-3
    )
