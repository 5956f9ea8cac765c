import math

import pytest
from pytest import approx

import leibler as lb
from tests import oracles
from tests.conformance import reference


def test_posteriors():
    for name, cases in reference.answers("posteriors").items():
        for case in cases:
            posterior = lb.marginals(reference.network(name), case["evidence"])
            assert math.exp(posterior.log_evidence) == approx(case["p_evidence"], rel=1e-10)
            for node, expected in case["marginals"].items():
                assert dict(posterior[node]) == approx(expected, abs=1e-10, rel=0)


def test_graph_distances():
    for table in reference.answers("learning").values():
        truth = lb.Dag.from_string(table["model"])
        assert set(truth.cpdag().arcs) == set(map(tuple, table["model_cpdag"]["directed"]))
        for case in table["distances"]:
            learned = lb.Dag.from_string(case["learned"])
            found = (
                lb.shd(learned, truth),
                lb.shd(learned, truth, cpdag=False),
                lb.hamming(learned, truth),
            )
            assert found == (case["shd"], case["shd_dag"], case["hamming"])
            # bnlearn 5.1 departs from SID's definition on 9 of these 40 pairs.
            for pair in ((truth, learned), (learned, truth)):
                assert lb.sid(*pair) == oracles.sid(*pair)


@pytest.mark.parametrize("name", reference.NETWORKS)
def test_comparisons_add_up(name):
    found = lb.compare(
        reference.network(name), reference.network(name, "learned"), memory_limit=2e9
    )
    assert found.kl == approx(
        reference.answers("information")["discrete"][name]["KL_independent"], abs=1e-9
    )
    assert min(found.structure, found.parameters) >= 0
