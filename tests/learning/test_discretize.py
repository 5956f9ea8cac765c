import numpy as np
import pandas as pd
import pytest
from pytest import approx

import leibler as lb
from tests.learning.samples import confounded


@pytest.mark.parametrize("method", ["quantile", "interval", "hartemink"])
def test_discretize_keeps_its_cuts(method):
    x = np.random.default_rng(0).uniform(0, 10, 2000)
    cut = lb.discretize(pd.DataFrame({"x": x, "low": x < 2}), method, 2)
    assert cut.attrs["cuts"]["x"] == approx([2 if method == "hartemink" else 5], abs=0.25)
    new = lb.discretize(pd.DataFrame({"x": [-99, None, 99]}), cuts=cut.attrs["cuts"])
    assert new["x"].dtype == cut["x"].dtype
    assert new["x"].cat.codes.tolist() == [0, -1, 1]


def test_intervals_are_true_and_keep_ties_at_the_top_apart():
    rows = pd.DataFrame({0: np.r_[[100.0] * 18, np.arange(12)], 1: np.arange(100010.0, 100040)})
    cut = lb.discretize(rows, bins=2, columns=[0, 1])
    assert cut["0"].value_counts().to_dict() == {"(11, inf)": 18, "(-inf, 11]": 12}
    assert cut["1"].value_counts().to_dict() == {"(-inf, 100024]": 15, "(100024, inf)": 15}


def test_intervals_beside_a_column_of_many_labels_need_little_memory():
    table = confounded(0, 0).assign(code=pd.Categorical(range(1500), range(30_000)))
    assert len(lb.discretize(table, "hartemink", memory_limit=1e7).attrs["cuts"]["z"]) == 2
