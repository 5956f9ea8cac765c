import itertools
from contextlib import suppress

import numpy as np
import pytest

import leibler as lb
from tests import oracles


def colliders(dag):
    pairs = (
        (frozenset(two), node)
        for node in dag.nodes
        for two in itertools.combinations(dag.parents(node), 2)
    )
    return {(two, node) for two, node in pairs if two not in map(frozenset, dag.arcs)}


def equivalent_dags(dag):
    for flips in itertools.product([1, -1], repeat=len(dag.arcs)):
        with suppress(lb.InputError):
            other = lb.Dag(
                dag.nodes, [arc[::flip] for arc, flip in zip(dag.arcs, flips, strict=True)]
            )
            if colliders(other) == colliders(dag):
                yield other


def covariance(dag):
    return lb.to_normal(lb.random_network(dag, states=0, seed=0))[1]


@pytest.mark.parametrize("seed", range(25))
def test_the_cpdag_holds_what_equivalent_dags_share(seed):
    dag = lb.random_dag(6, mean_parents=2, seed=seed)
    members, cpdag = list(equivalent_dags(dag)), dag.cpdag()
    assert set(cpdag.arcs) == set.intersection(*(set(each.arcs) for each in members))
    assert {each.cpdag() for each in members} == {cpdag}
    assert cpdag.to_dag() in members
    assert len(cpdag.to_dag().undecided) == len(cpdag.edges)
    assert lb.shd(members[-1], dag) == lb.hamming(cpdag, dag) == 0


@pytest.mark.parametrize("seed", range(8))
def test_separation_and_sid_match_linear_algebra(seed):
    dag, other = lb.random_dag(6, seed=seed), lb.random_dag(6, seed=seed + 99)
    cov = covariance(dag)
    for x, y in itertools.permutations(dag.nodes, 2):
        given = [name for name in other.parents(x) if name != y]
        slope = np.linalg.solve(cov.loc[[x, *given], [x, *given]], cov.loc[[x, *given], y])[0]
        assert dag.d_separated(x, y, given) == (abs(slope) < 1e-9)
    assert lb.sid(dag, other) == oracles.sid(dag, other)


def test_neighbourhoods():
    dag = lb.Dag.from_string("[A][B][C|A:B][D|C][E]")
    assert (dag.markov_blanket("A"), dag.ancestors("D"), dag.descendants("A")) == (
        ("B", "C"),
        ("A", "B", "C"),
        ("C", "D"),
    )
    assert dag.moral_graph().edges == (("A", "B"), ("A", "C"), ("B", "C"), ("C", "D"))


def test_a_square_has_no_extension():
    with pytest.raises(lb.InputError, match="no DAG"):
        lb.Pdag(list("abcd"), edges=[("a", "b"), ("b", "c"), ("c", "d"), ("d", "a")]).to_dag()
