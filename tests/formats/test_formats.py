import gzip
import json
import math
import os

import pytest

import leibler as lb
from leibler.core import files
from tests.formats.helpers import BIF, GARDEN, read, round_trip
from tests.generators import KINDS, net, normal, random_pair


@pytest.mark.parametrize("name", ["net.json", "NET.JSON.GZ"])
@pytest.mark.parametrize("kind", KINDS)
def test_json_is_lossless(tmp_path, kind, name):
    network = random_pair(kind, 1, zeros=True)[0]
    assert round_trip(tmp_path, network, name) == network


def test_json_keeps_types_of_states_and_undefined_rows(tmp_path):
    network = net(
        lb.Discrete('温度 "NaN"', [True, 1, "1", 2.5], [1, 0, 0, 0]),
        lb.Gaussian("x", ['温度 "NaN"'], sd=[0, 1, math.nan, 1e-300]),
    )
    assert round_trip(tmp_path, network, "net.json") == network
    json.loads((tmp_path / "net.json").read_bytes(), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    "text",
    [
        BIF,
        "\ufeff" + BIF.replace("\n", "\r\n"),
        BIF.replace("\n", "\r"),
        BIF.replace("(no)", "default").replace("network", "NETWORK"),
        BIF.replace(
            "(yes) 0.3, 0.7;\n  (no) 0.9, 0.1;", "table .9 .3 1e-1 .7; // the child is slowest"
        ),
        BIF.replace("wet grass", '"wet grass"')
        .replace(" |", "")
        .replace("dry, 0 to 35", '"dry" /* } */ "0 to 35"'),
        BIF.replace("{ type", '{ property "a; {b"; type').replace(
            "  (yes)", "property x = (1, 2); (yes)"
        ),
    ],
)
def test_bif_dialects(tmp_path, text):
    assert read(tmp_path, text) == GARDEN


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  (no) 0.9, 0.1;\n", "", r"line 5: node 'wet grass' has no row for \(no\)"),
        ("(no)", "(yes)", r"two rows for \(yes\)"),
        ("(no)", "(noo)", "line 7: .*unknown state 'noo'; did you mean 'no'"),
        ("0.3, 0.7;", "0.3;", "line 6: .*1 entries; expected 2"),
        ("0.3, 0.7;", "0.3, x;", "'x' where a number is expected"),
        ("0.3, 0.7;", "0.3, 0.3;", "given rain='yes' has probabilities that sum to 0.6"),
        ("| rain", "| snow", "'snow', which is not declared"),
        ("[ 2 ] { no", "[ 3 ] { no", "line 2: .*declares 3 states but lists 2"),
        ("probability ( rain ) { table 0.8, 0.2; }", "", "no table for 'rain'"),
        ("0.1;\n}", "0.1;", "line 5: found 'probability"),
    ],
)
def test_broken_bif_names_file_line_and_cause(tmp_path, old, new, message):
    with pytest.raises(lb.InputError, match=f"net.bif: .*{message}"):
        read(tmp_path, BIF.replace(old, new))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{\n,", "line 2: not valid JSON"),
        ("[" * 100_000, "nested too deeply|not valid JSON"),
        ("[]", "not a leibler-network file"),
        ('{"format": "leibler-network", "version": 99}', "version 99"),
        ('{"format": "leibler-network", "version": "1"}', "a number without quotes"),
        (
            '{"format": "leibler-network", "version": 1, '
            '"nodes": [{"kind": "gaussian", "name": "x"}]}',
            "lacks",
        ),
        (
            '{"format": "leibler-network", "version": 1, '
            '"nodes": [{"kind": "gaussian", "mean": 1}]}',
            "key 'mean'",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_broken_json_is_refused(tmp_path, text, message):
    with pytest.raises(lb.InputError, match=message):
        read(tmp_path, text, "net.json")


def test_unreadable_files_are_refused(tmp_path):
    with pytest.raises(lb.InputError, match=r"absent\.bif: No such file"):
        lb.read_network(tmp_path / "absent.bif")
    with pytest.raises(lb.InputError, match="ended before"):
        read(tmp_path, gzip.compress(BIF.encode())[:-9])
    with pytest.raises(lb.InputError, match="not UTF-8"):
        read(tmp_path, BIF.replace("dry", "séché").encode("latin-1"))
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(bytes(2**23)))
    with pytest.raises(lb.TooLargeError, match="more than 1 MiB"):
        files.read_bytes(tmp_path / "bomb.gz", 2**20)


def test_a_default_row_cannot_claim_a_huge_table(tmp_path):
    names = [f"v{i}" for i in range(40)]
    text = "".join(f"variable {name} {{ type discrete [2] {{a, b}}; }}" for name in names)
    with pytest.raises(lb.TooLargeError, match="'v0' has 39 parents"):
        read(tmp_path, text + f"probability ({' '.join(names)}) {{ default 1 0; }}")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "net.bif"
    path.write_text("old")
    with pytest.raises(lb.InputError, match="BIF cannot hold the gaussian node 'x'"):
        lb.write_network(net(normal("x")), path)
    monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
    with pytest.raises(lb.InputError, match=r"net\.bif"):
        lb.write_network(GARDEN, path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("net.bif", "old")]


@pytest.mark.parametrize(
    ("states", "expected"),
    [('5" pipe, 6" pipe', None), ("c,", None), ('"5 pipe", b', ("5 pipe", "b"))],
)
def test_bif_states_are_read_whole_or_refused(tmp_path, states, expected):
    path = tmp_path / "a.bif"
    path.write_text(
        f"variable a {{ property url = http://example.org; type discrete [2] {{ {states} }}; }}\n"
        "probability (a) { table 0.5, 0.5; }"
    )
    if expected:
        assert lb.read_network(path)["a"].states == expected
    else:
        with pytest.raises(lb.InputError):
            lb.read_network(path)
