import math
import tracemalloc

import numpy as np
import pytest
from pytest import approx

import leibler as lb
from leibler.core.memory import cgroup_limit


def chain(nodes, states, seed=0, backwards=False):
    names = [f"x{i}" for i in range(nodes)]
    arcs = [
        (names[i + 1], names[i]) if backwards else (names[i], names[i + 1])
        for i in range(nodes - 1)
    ]
    return lb.random_network(lb.Dag(names, arcs), states=states, seed=seed)


P, Q = chain(4, 400), chain(4, 400, seed=1, backwards=True)
ROWS = lb.sample(P, 300, seed=0).mask(np.random.default_rng(0).random((300, 4)) < 0.2)
CALLS = {
    "entropy": lambda **limit: lb.entropy(P, **limit),
    "cross_entropy": lambda **limit: lb.cross_entropy(P, Q, **limit),
    "kl_divergence": lambda **limit: lb.kl_divergence(P, Q, **limit),
    "compare": lambda **limit: lb.compare(P, Q, **limit).parameters,
    "project": lambda **limit: lb.project(P, Q.dag, **limit)["x0"].probs[0],
    "mutual_information": lambda **limit: lb.mutual_information(P, "x0", "x2", **limit),
    "information_ranking": lambda **limit: lb.information_ranking(P, "x0", **limit).to_numpy(),
    "joint": lambda **limit: lb.joint(P, ["x0", "x3"], **limit).iloc[7],
    "most_probable": lambda **limit: lb.most_probable(P, **limit).log_probability,
    "log_likelihood": lambda **limit: lb.log_likelihood(P, ROWS, **limit).to_numpy(),
    "predict_proba": lambda **limit: lb.predict_proba(P, ROWS, "x1", **limit).iloc[:, 0].to_numpy(),
    "impute": lambda **limit: lb.impute(P, ROWS, **limit)["x1"].tolist(),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_limit_holds_and_changes_no_answer(name):
    expected, answered = CALLS[name](), []
    for limit in (4e6, 8e6, 16e6):
        tracemalloc.start()
        try:
            answered.append(CALLS[name](memory_limit=limit))
        except lb.TooLargeError:
            assert limit < 16e6
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        assert peak < limit
    assert all(each == approx(expected) for each in answered)


def test_a_long_table_is_answered_in_parts():
    network = chain(6, 8)
    rows = lb.sample(network, 30_000, seed=0).mask(
        np.random.default_rng(0).random((30_000, 6)) < 0.1
    )
    expected = lb.log_likelihood(network, rows)
    np.testing.assert_allclose(lb.log_likelihood(network, rows, memory_limit=4e6), expected)


def test_the_ends_of_a_chain_take_two_matrix_products():
    network = chain(4, 1000)
    first, *links = (node.probs for node in network.members)
    found = lb.joint(network, ["x0", "x3"], memory_limit=6e7).to_numpy()
    np.testing.assert_allclose(found, (first[:, None] * np.linalg.multi_dot(links)).ravel())


@pytest.mark.parametrize(
    ("group", "kind", "root", "limits", "expected"),
    [
        ("0::/", "cgroup2", "/", {"": "1000"}, 1000),
        ("0::/", "cgroup2", "/", {"": "max"}, math.inf),
        (
            "0::/slurm/job/step",
            "cgroup2",
            "/",
            {"slurm": "9000", "slurm/job": "1000", "slurm/job/step": "max"},
            1000,
        ),
        ("0::/job", "cgroup2", "/", {"other": "5", "job": "1000"}, 1000),
        (
            "5:cpu:/a\n4:memory:/job/step\n0::/",
            "cgroup",
            "/",
            {"a": "5", "job": "1000", "job/step": "9000"},
            1000,
        ),
        ("4:memory:/docker/abc", "cgroup", "/docker/abc", {"": "1000"}, 1000),
        (
            "4:memory,cpu:/docker/abc/inner",
            "cgroup",
            "/docker/abc",
            {"": "9000", "inner": "1000"},
            1000,
        ),
    ],
)
def test_the_tightest_control_group_sets_the_limit(tmp_path, group, kind, root, limits, expected):
    mount = tmp_path / "groups"
    for folder, limit in limits.items():
        (mount / folder).mkdir(parents=True, exist_ok=True)
        (
            mount / folder / ("memory.max" if kind == "cgroup2" else "memory.limit_in_bytes")
        ).write_text(f"{limit}\n")
    (tmp_path / "cgroup").write_text(f"{group}\n")
    mounts = "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
    mounts += f"30 20 0:26 {root} {mount} rw shared:4 - {kind} cgroup rw\n"
    (tmp_path / "mountinfo").write_text(mounts)
    assert cgroup_limit(tmp_path) == expected


def test_a_system_without_control_groups_has_no_limit(tmp_path):
    assert cgroup_limit(tmp_path) == math.inf
