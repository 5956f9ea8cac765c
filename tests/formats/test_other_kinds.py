from dataclasses import dataclass

import numpy as np
import pytest

import leibler as lb
from leibler.core.arrays import Floats
from leibler.network.nodes import ConditionalTable, Labelled


@dataclass(frozen=True, eq=False)
class Odds(Labelled):
    kind = "odds"
    odds: Floats
    levels: tuple[Floats, ...] = ()
    counts: Floats | None = None
    n_parameters = 1

    def conditional(self, family, parents):
        return ConditionalTable(family, self.odds / self.odds.sum())


NODE = Odds("a b", (), ("no", "yes"), np.array([3.0, 1.0]), (np.eye(2),), np.array([np.nan, 2]))


def test_a_plain_dataclass_comes_back_whole(tmp_path):
    path = tmp_path / "net.json"
    lb.write_network(lb.Network([NODE]), path)
    node = lb.read_network(path)["a b"]
    assert node == NODE
    assert node.states == ("no", "yes")
    assert node.levels[0].dtype == node.counts.dtype == float
    path.write_text(path.read_text().replace(',\n      "counts": [null, 2.0]', ""))
    assert lb.read_network(path)["a b"].counts is None


@pytest.mark.parametrize("ending", ["bif", "net", "dsc", "xdsl"])
def test_a_closed_form_is_written_as_its_table(tmp_path, ending):
    path = tmp_path / f"net.{ending}"
    lb.write_network(lb.Network([NODE]), path, rename=True)
    assert lb.read_network(path)["a_b"].probs.tolist() == [0.75, 0.25]
