"""Files written by version 0.1.0. Every later version must open them: never change or drop one."""

import json
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import leibler as lb

SAVED = Path(__file__).parent / "saved"
ANSWERS = json.loads((SAVED / "answers.json").read_text("utf-8"))


def test_the_network():
    net = lb.read_network(SAVED / "network-v1.json")
    assert {node.kind for node in net.values()} == {"discrete", "gaussian", "gp"}
    assert net.dag.undecided == (("season", "rain"),)
    assert lb.log_likelihood(net, pd.DataFrame(ANSWERS["rows"])).tolist() == approx(
        ANSWERS["log_likelihood"], abs=1e-9
    )


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_the_classifiers(kind):
    classifier = lb.read_classifier(SAVED / f"classifier-{kind}-v1.gp")
    found = classifier.predict_proba(pd.DataFrame(ANSWERS["rows"])[["temp", "flow", "rain"]])
    assert found[:, 1].tolist() == approx(ANSWERS[kind], abs=1e-9)
