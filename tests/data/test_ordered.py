"""Which columns are ordered, and that they stay so."""

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pytest

import leibler as lb
from leibler.data.columns.typed import as_dataset

LEVELS = ["low", "middle", "high"]
ROWS = pd.DataFrame(
    {
        "grade": pd.Categorical(LEVELS * 10, LEVELS, ordered=True),
        "visits": [0, 1, 2, 3, 7] * 6,
        "flag": [0, 1] * 15,
        "region": pd.Categorical([1, 2, 3] * 10),
        "word": LEVELS * 10,
        "size": ["10", "9", "100"] * 10,
    }
)


@pytest.mark.parametrize("convert", [lambda rows: rows, pa.table, lambda x: dd.from_pandas(x, 2)])
def test_ordered_categoricals_and_whole_numbers_are_ordered(convert):
    dataset = as_dataset(convert(ROWS), ordered="size")
    assert dataset.ordered == {"grade", "visits", "size"}
    assert dataset.states["grade"] == tuple(LEVELS)
    assert dataset.states["size"] == ("9", "10", "100")
    assert dataset.select(["grade", "flag"]).ordered == {"grade"}


def test_text_gets_its_order_from_states():
    with pytest.raises(lb.InputError, match=r"'word'.*low to high under states"):
        lb.fit("[word]", ROWS, ordered="word")
    node = lb.fit("[word]", ROWS, ordered="word", states={"word": LEVELS})["word"]
    assert node.ordered
    assert node.states == tuple(LEVELS)
    with pytest.raises(lb.InputError, match="both ordered and continuous"):
        lb.fit("[visits]", ROWS, ordered="visits", continuous="visits")


def test_the_order_survives_files_samples_and_gaps(tmp_path):
    def ordered(frame):
        return {name for name in frame if frame[name].cat.ordered}

    net = lb.fit("[grade][visits|grade][region]", ROWS)
    drawn = lb.sample(net, 100, seed=0)
    lb.write_table(drawn, tmp_path / "rows.parquet")
    assert ordered(drawn) == ordered(lb.read_table(tmp_path / "rows.parquet"))
    assert ordered(drawn) == {"grade", "visits"}
    assert as_dataset(drawn.astype({"grade": str}), states=net).ordered == {"grade", "visits"}
    drawn.loc[0, "grade"] = None
    assert lb.impute(net, drawn)["grade"].cat.ordered


def test_value_labels_in_stata_have_no_order(tmp_path):
    ROWS[["grade"]].to_stata(tmp_path / "rows.dta", write_index=False)
    grade = lb.read_table(tmp_path / "rows.dta")["grade"]
    assert not grade.cat.ordered
    assert lb.read_table(tmp_path / "rows.dta", ordered="grade")["grade"].equals(ROWS["grade"])
