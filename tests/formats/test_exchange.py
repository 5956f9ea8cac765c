"""Other programs' formats and objects."""

import random
import sys
import warnings
from contextlib import suppress

import networkx
import numpy as np
import pytest
from pytest import approx

import leibler as lb
from tests.formats.helpers import read, round_trip
from tests.generators import coin, copy_of, net, random_net, random_pair

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import pyagrum

WRITTEN = ("json", "bif", "xml", "net", "xdsl", "dsc", "uai")
ABOUT_PEERS = pytest.mark.filterwarnings("ignore::leibler.LeiblerWarning")
PLAIN = random_net(
    np.random.default_rng(0), {"a": 2, "b": 3, "c": 4, "d": 2}, [], zeros=True, density=0.9
)
AWKWARD = [
    "温度",
    "M. Work",
    "(0,1]",
    "0 to 35",
    "a<b&c",
    "=1+1",
    'say "hi"',
    "it's",
    "back\\",
    "// x",
    "%",
    "{;}",
    "1",
    "table",
]
AWKWARD += [" pad ", "two\nlines", "a|b", "#", "", "node", "é_1", "e5", "NA"]

DNE = """// ~->[DNET-1]->~
bnet demo { comment = "a \\"quoted\\" \\
  } text"; visual V1 { font = font {size= 9;}; };
node title { kind = CONSTANT; };
node a { kind = NATURE; states = (no, yes); parents = (); probs = (0.5); };
node b { kind = NATURE; chance = DETERMIN; states = (no, yes); parents = (a);
  functable = (no,   // no
               yes); };
node c { states = (no, yes); parents = (b); probs = ((0.9, 0.1),   // no;
    (0.1, 0.9));  // yes ;
};
};
"""
XDSL = """<smile><nodes>
<cpt id="a"><state id="x"/><state id="y"/><state id="z"/>\
<probabilities>.2 .3 .5</probabilities></cpt>
<deterministic id="b"><state id="on"/><state id="off"/><parents>a</parents>
<resultingstates>on on off</resultingstates></deterministic>
<noisymax id="c"><state id="high"/><state id="low"/><state id="none"/><parents>a b</parents>
<strengths>2 0 1 0 1</strengths>\
<parameters>.5 .5 0  0 .4 .6  0 0 1  .2 0 .8  0 0 1  0 .1 .9</parameters></noisymax>
</nodes></smile>"""


@ABOUT_PEERS
@pytest.mark.parametrize("ending", WRITTEN)
def test_round_trips_are_exact(tmp_path, ending):
    for seed in range(10):
        network = random_pair(
            "mixed" if ending in ("json", "net") else "discrete", seed, zeros=True
        )[0]
        assert round_trip(tmp_path, network, f"net.{ending}.gz") == network


@ABOUT_PEERS
@pytest.mark.parametrize("ending", WRITTEN)
def test_awkward_names_survive_or_are_refused_by_name(tmp_path, ending):
    kept = 0
    for label in AWKWARD:
        for name, state in ((label or "a", "s"), ("a", label)):
            network = net(
                lb.Discrete(name, [state, "other"], [0.25, 0.75]), copy_of(name, "child", 0.9)
            )
            try:
                lb.write_network(network, tmp_path / f"net.{ending}")
            except lb.InputError as error:
                assert repr(label) in str(error)  # noqa: PT017
            else:
                assert lb.read_network(tmp_path / f"net.{ending}") == network
                kept += 1
    assert kept >= {"json": 46, "uai": 46, "bif": 42, "xml": 42}.get(ending, 12)


def test_netica(tmp_path):
    assert read(tmp_path, DNE, "net.dne") == net(
        coin("a"),
        copy_of("a", "b", 1),
        lb.Discrete("c", ["no", "yes"], [[0.9, 0.1], [0.1, 0.9]], ["b"]),
    )


def test_noisy_max_and_deterministic_nodes(tmp_path):
    network = read(tmp_path, XDSL, "net.xdsl")
    assert network["b"].probs.tolist() == [[1, 0], [1, 0], [0, 1]]
    assert network["c"].probs[:, 1] == approx(
        np.array([[0, 0.46, 0.54], [0, 0.1, 0.9], [0.5, 0.5, 0]])
    )
    assert network["c"].probs[1, 0] == approx([0.2, 0.08, 0.72])


def test_uai_tables_follow_their_functions(tmp_path):
    network = read(tmp_path, "BAYES 2 2 3 2 2 1 0 1 1 6 1 0 .5 .5 0 1 3 .2 .3 .5", "net.uai")
    assert (network["0"].parents, network["0"].probs[1].tolist(), network["1"].states) == (
        ("1",),
        [0.5, 0.5],
        ("0", "1", "2"),
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.net", 'net {}\ndecision d { states = ("a"); }', "line 2: 'd' .* influence diagram"),
        ("a.oobn", "class c {\ntemporal T_a : a {} }", "line 2: 'T_a' .* dynamic network"),
        ("a.net", 'node a { states = ("x"); }\npotential (a) {}', "line 2: node 'a' has no data"),
        (
            "a.net",
            "continuous node a {}\npotential (a) { data = normal(2 * b, 1); }",
            "line 2: .*not linear",
        ),
        ("a.net", "a {" * 1000, "nested more than 64"),
        ("a.dne", DNE.replace("CONSTANT", "UTILITY"), "line 4: 'title' .* influence diagram"),
        ("a.dne", DNE.replace("0.9))", "0.5))"), "line 9: node 'c' given b='yes' .* sum to 0.6"),
        ("a.xdsl", XDSL.replace('id="b"', 'id="b" dynamic="plate"'), "line 3: .*dynamic network"),
        (
            "a.xdsl",
            XDSL.replace("deterministic", "equation"),
            "line 3: 'b' is of the kind 'equation'",
        ),
        ("a.uai", "MARKOV 1 2 1 1 0 2 1 1", "Markov random field"),
        ("a.uai", "BAYES\n999999999", "line 2: .*whole number below"),
        (
            "a.xml",
            '<!DOCTYPE x [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><BIF>&b;</BIF>',
            "entity 'a' is not accepted",
        ),
        (
            "a.xml",
            '<!DOCTYPE x SYSTEM "absent.dtd"><BIF>&outside;</BIF>',
            "entity 'outside' is not accepted",
        ),
        ("a.xml", "<a>" * 1000, "nested more than 64"),
        ("a.rds", "X\n\0\0", "no R file"),
        ("a.dot", "digraph {}", "cannot read .dot"),
    ],
    ids=lambda text: text[:16],
)
def test_refusals(tmp_path, name, text, message):
    with pytest.raises(lb.InputError, match=f"{name}: .*{message}"):
        read(tmp_path, text, name)


@ABOUT_PEERS
@pytest.mark.parametrize("ending", [*WRITTEN, "dne"])
def test_fuzzed_files_give_a_network_or_a_refusal(tmp_path, ending):
    path, rng = tmp_path / f"net.{ending}", random.Random(0)
    if ending not in ("dne", "xdsl"):
        lb.write_network(
            random_net(
                np.random.default_rng(1),
                {"a": 2, "b": 2},
                ["x", "y"] * (ending in ("net", "json")),
                density=1,
            ),
            path,
        )
    clean = {"dne": DNE, "xdsl": XDSL}.get(ending) or path.read_text()
    pieces = [
        *'{}()[];,|"\\<>=-*%#\n \0é',
        "",
        "",
        "nan",
        "1e999",
        "1e308",
        "-1",
        "0",
        "99999999999",
        "null",
        "[]",
        "{}",
        "a",
        "//",
        "/*",
    ]
    opened = 0
    for _ in range(600):
        text = clean
        for _ in range(rng.randint(1, 3)):
            at, other = rng.randrange(len(text) + 1), rng.randrange(len(clean))
            insert = (
                rng.choice(pieces)
                if rng.random() < 0.7
                else clean[other : other + rng.randrange(60)]
            )
            text = text[:at] + insert + text[at + rng.choice([0, 1, 1, 3, 20]) :]
        with suppress(lb.LeiblerError):
            opened += isinstance(read(tmp_path, text, path.name), lb.Network)
    assert 0 < opened < 600


@pytest.mark.filterwarnings("ignore")
def test_objects_convert_both_ways():
    gaussian = random_pair("gaussian", 0)[0]
    assert lb.from_pgmpy(lb.to_pgmpy(PLAIN)) == PLAIN == lb.from_pyagrum(lb.to_pyagrum(PLAIN))
    assert lb.from_pgmpy(lb.to_pgmpy(gaussian)) == gaussian
    assert lb.to_pgmpy(gaussian).to_joint_gaussian()[1].trace() == approx(
        np.trace(lb.to_normal(gaussian)[1])
    )
    last = PLAIN.nodes[PLAIN.dag.order[-1]]
    assert pyagrum.getPosterior(lb.to_pyagrum(PLAIN), target=last).toarray() == approx(
        list(lb.marginals(PLAIN)[last].values())
    )
    assert lb.from_networkx(lb.to_networkx(PLAIN)) == PLAIN.dag
    with pytest.raises(lb.InputError, match="DiGraph"):
        lb.from_networkx(networkx.path_graph(3))


def test_graphviz_reads_our_dot(tmp_path):
    import pygraphviz

    names = [name for name in AWKWARD if name]
    lb.write_network(
        net(coin("hub"), *(copy_of("hub", name, 0.5) for name in names)), tmp_path / "net.dot"
    )
    graph = pygraphviz.AGraph(str(tmp_path / "net.dot"))
    assert (graph.number_of_nodes(), graph.out_degree("hub")) == (len(names) + 1, len(names))


def test_a_missing_extra_names_its_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(lb.MissingExtraError, match=r'pip install "\.\[r\]"'):
        read(tmp_path, "", "net.rds")
