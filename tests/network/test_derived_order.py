"""A network that is made from another keeps the order of its states."""

import pandas as pd
import pytest

import leibler as lb

GRADES = ["low", "mid", "high"]
ROWS = pd.DataFrame(
    {
        "sex": ["f", "m"] * 6,
        "grade": pd.Categorical(GRADES * 4, GRADES, ordered=True),
    }
)


@pytest.mark.parametrize("model", ["table", "ordinal"])
@pytest.mark.parametrize(
    "derive",
    [
        lambda net: lb.intervene(net, {"grade": "mid", "sex": "f"}),
        lambda net: lb.project(net, "[sex][grade]"),
        lambda net: lb.project(net, "[grade][sex|grade]"),
    ],
)
def test_order_outlives_interventions_projections_and_saving(model, derive, tmp_path):
    net = lb.fit("[sex][grade|sex]", ROWS, models={"grade": model})
    lb.write_network(derive(net), tmp_path / "derived.json")
    derived = lb.read_network(tmp_path / "derived.json")

    assert lb.sample(derived, 5, seed=0)["grade"].dtype == ROWS["grade"].dtype
    assert derived.summary()["kind"].to_dict() == {"sex": "discrete", "grade": "ordered"}
    assert "rows" not in str(derived["grade"])
    assert lb.fit("[sex][grade]", ROWS.astype(str), states=derived)["grade"].ordered
