"""Tables that arrive as frames, arrays or Parquet files, and their columns matched to nodes."""

import unicodedata
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import leibler as lb
from leibler.data import load

RIVER = lb.read_network("examples/river.json")


def states_of(data, **options):
    return dict(lb.learn(data, "hc", max_parents=0, **options).states)


STATES = {
    "many": tuple(range(40)),
    "shuffled": (2, 1, 0, 7),
    "halves": (1.5, 0.5, 2),
    "text": ("low", "high", "unused"),
    "digits": ("1", "01", "2"),
    "flags": (True, False),
    "mixed": (1, "many", 0),
    "size": None,
}


def categorical_rows():
    rng = np.random.default_rng(0)
    columns = {"size": rng.normal(size=120)}
    for name, states in STATES.items():
        if states:
            codes = rng.integers(0, max(len(states) - 1, 2), 120)
            kind = object if name == "mixed" else None
            columns[name] = pd.Categorical.from_codes(codes, pd.Index(states, dtype=kind))
    return pd.DataFrame(columns)


@pytest.mark.parametrize(
    "reader", [str, lb.read_table, dd.read_parquet], ids=["path", "read_table", "dask"]
)
def test_parquet_keeps_kinds_order_and_unused_states(tmp_path, reader):
    rows = categorical_rows()
    lb.write_table(rows, tmp_path / "rows.parquet")
    data = reader(str(tmp_path / "rows.parquet"))
    assert states_of(data) == STATES
    graph = lb.Dag(list(rows), [("shuffled", "many"), ("mixed", "size")])
    assert lb.kl_divergence(lb.fit(graph, rows), lb.fit(graph, data)) < 1e-20


def test_parquet_keeps_missing_states_and_plain_columns(tmp_path):
    rows = pd.DataFrame(
        {
            "grade": pd.Categorical([2, None, 0], [2, 0, 1]),
            "flag": pd.Categorical([None, True, True]),
        }
    )
    lb.write_table(rows, tmp_path / "rows.parquet")
    pd.testing.assert_frame_equal(lb.read_table(tmp_path / "rows.parquet"), rows)
    assert not rows.attrs
    lb.write_table(pl.DataFrame({"text": ["b", "a"]}), tmp_path / "text.parquet")
    assert states_of(tmp_path / "text.parquet") == {"text": ("a", "b")}


def test_categories_that_pandas_wrote_stay_discrete(tmp_path):
    categorical_rows()[["many"]].to_parquet(tmp_path / "rows.parquet")
    assert states_of(tmp_path / "rows.parquet")["many"] is not None


def test_saved_states_that_no_longer_cover_a_column_are_not_used(tmp_path):
    lb.write_table(pd.DataFrame({"grade": pd.Categorical([2, 1])}), tmp_path / "rows.parquet")
    edited = pd.read_parquet(tmp_path / "rows.parquet").assign(grade=pd.Categorical([5, 1]))
    edited.to_parquet(tmp_path / "rows.parquet")
    assert states_of(tmp_path / "rows.parquet") == {"grade": (1, 5)}


def test_what_parquet_cannot_hold_is_named(tmp_path):
    with pytest.raises(lb.InputError, match="cannot write this as Parquet"):
        lb.write_table(pd.DataFrame({"a": [1, "x"]}), tmp_path / "rows.parquet")


def test_dask_categories_are_discrete_however_many():
    rows = pd.DataFrame({"code": np.arange(120)[::-1] % 40})
    lazy = dd.from_pandas(rows, npartitions=7).astype("category")
    assert states_of(lazy) == states_of(rows.astype("category")) == {"code": tuple(range(40))}


PRICES = [Decimal(text) for text in ("0.10", "1.15", "2.675", "19.99", "1234567.891")]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_decimals_are_numbers(library):
    rows = library({"price": [*PRICES, None] * 2, "grade": [Decimal(1), Decimal(2)] * 6})
    net = lb.fit("[price][grade]", rows)
    assert net.states == {"price": None, "grade": (1, 2)}
    assert lb.impute(net, rows)["price"][:5].tolist() == list(map(float, PRICES))


@pytest.mark.parametrize(
    ("dtype", "large"), [(pl.Int64, 2**53), (pl.UInt64, 2**63), (pl.Int128, 2**100)]
)
def test_large_integers_stay_apart(dtype, large):
    rows = pl.DataFrame({"code": pl.Series([large, large + 1, None] * 10, dtype=dtype)})
    assert states_of(rows) == {"code": (large, large + 1)}


def test_a_null_in_a_dictionary_is_missing():
    first = pa.DictionaryArray.from_arrays([0, 1, 2, None], ["z", None, "a"])
    second = pa.DictionaryArray.from_arrays([0, 1], ["a", "m"])
    column = load(pa.table({"x": pa.chunked_array([first, second])})).frame["x"]
    assert column.cat.categories.tolist() == ["z", "a", "m"]
    assert column.cat.codes.tolist() == [0, -1, 1, -1, 1, 2]


def test_arrays_are_tables():
    values = np.random.default_rng(0).normal(size=(50, 2)).cumsum(axis=1)
    expected = lb.learn(pd.DataFrame(values))
    assert lb.learn(values) == lb.learn(values.astype(object)) == expected
    assert lb.learn(np.rec.fromarrays(values.T, names="0,1")) == expected
    with pytest.raises(lb.InputError, match=r"shape \(50,\)"):
        lb.learn(values[:, 0])


def test_labels_that_look_the_same_are_one_state():
    composed, decomposed = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))
    rows = pd.DataFrame({"place": [composed, decomposed, "bar", "bar "] * 5})
    net = lb.fit("[place]", rows)
    assert net.states == {"place": ("bar", composed)}
    assert lb.log_likelihood(net, rows).tolist() == pytest.approx([np.log(0.5)] * 20)


RNG = np.random.default_rng(0)
IDENTIFIERS = {
    "rising with holes": ("n", np.sort(RNG.choice(10**4, 100, replace=False))),
    "shuffled": ("n", RNG.permutation(100) + 5000),
    "long and random": ("n", RNG.choice(9 * 10**7, 100, replace=False) + 10**7),
    "in runs": ("n", np.repeat(np.arange(1001, 1041), 3)),
    "in uneven, unsorted runs": (
        "n",
        np.repeat(RNG.choice(10**4, 40, replace=False), RNG.integers(1, 6, 40)),
    ),
    "by name": ("PatientID", RNG.integers(0, 60, 200)),
}


@pytest.mark.parametrize("way", IDENTIFIERS)
def test_an_identifier_is_named_and_kept(way):
    name, values = IDENTIFIERS[way]
    rows = pd.DataFrame({name: values})
    with pytest.warns(lb.LeiblerWarning, match=f"'{name}'.*identifier"):
        assert states_of(rows) == {name: None}
    assert states_of(rows, continuous=name) == {name: None}


def test_whole_measurements_bring_no_warning():
    rows = pd.DataFrame({"age": RNG.integers(18, 90, 60), "paid": RNG.lognormal(10, 1, 60).round()})
    assert states_of(rows) == {"age": None, "paid": None}


@pytest.mark.parametrize(
    "heading", ["flow (m3/s)", "Flow [m3/s]", "flow_m3_per_s", "flow, m3/s", "flow..m3.s."]
)
def test_a_column_with_a_unit_is_not_ignored(heading):
    with pytest.raises(lb.InputError, match="close to 'flow'"):
        lb.predict_proba(RIVER, pd.DataFrame({"season": ["wet"], heading: [9.0]}), "rain")


def test_other_columns_are_ignored():
    rows = pd.DataFrame(
        {"flow": [9.0], "flow (l/s)": [9000.0], "predicted_temp": [1.0], "rain (mm)": [2.0]}
    )
    assert lb.predict_proba(RIVER, rows, "rain").equals(
        lb.predict_proba(RIVER, rows[["flow"]], "rain")
    )


def test_two_columns_for_one_node_are_refused():
    with pytest.raises(lb.InputError, match="'Flow', 'FLOW' could each be 'flow'"):
        lb.predict_proba(RIVER, pd.DataFrame({"Flow": [9.0], "FLOW": [1.0]}), "rain")


def test_whole_numbers_name_the_columns_that_had_them():
    rows = lb.sample(RIVER, 300, seed=0)[["rain", "alert", "flow"]].set_axis([0, 1, 2], axis=1)
    net = lb.learn(rows, tiers=[0, [1, 2]], required=[(0, 1)], forbidden=[(1, 2)])
    assert lb.predict_proba(net, rows, 1).equals(lb.predict_proba(net, rows.to_numpy(), "1"))
    assert lb.predict(net, rows, np.int64(2)).equals(lb.predict(net, rows, "2"))
    assert lb.marginals(net, {0: "yes"}, 1) == lb.marginals(net, {"0": "yes"}, "1")
    assert lb.joint(net, [0, 1]).equals(lb.joint(net, ["0", "1"]))
    assert lb.most_probable(net, {0: "yes"}) == lb.most_probable(net, {"0": "yes"})
    assert lb.intervene(net, {0: "yes"}) == lb.intervene(net, {"0": "yes"})
    assert lb.mutual_information(net, 0, 1) == lb.mutual_information(net, "0", "1")
    assert lb.information_ranking(net, 0).equals(lb.information_ranking(net, "0"))
    assert lb.independence_test(rows, 0, 1, 2) == lb.independence_test(rows, "0", "1", "2")
    assert lb.fit(net, rows, states={0: ["yes", "no"]})[0].states == ("yes", "no")


def test_unknown_labels_can_count_as_missing():
    rows = lb.sample(RIVER, 30, seed=0).astype({"season": object})
    gappy = rows.assign(season=rows["season"].mask(rows.index == 3))
    rows.loc[3, "season"] = "monsoon"
    with pytest.raises(lb.InputError, match=r"row 3, column 'season': 'monsoon'"):
        lb.predict(RIVER, rows, "rain")
    for answer, *target in [
        (lb.predict, "rain"),
        (lb.predict_proba, "rain"),
        (lb.impute,),
        (lb.log_likelihood,),
    ]:
        assert answer(RIVER, rows, *target, unknown="missing").equals(answer(RIVER, gappy, *target))


def test_genotypes_stay_apart_without_a_warning():
    assert states_of(pd.DataFrame({"gene": ["AA", "Aa", "aa"] * 5})) == {"gene": ("AA", "Aa", "aa")}


def test_a_file_gets_one_prediction_for_each_row(tmp_path):
    (tmp_path / "rows.csv").write_text("season,alert\nwet,yes\n,\ndry,no\n")
    assert len(lb.predict(RIVER, tmp_path / "rows.csv", "rain")) == 3


@pytest.mark.parametrize("wrong", [{"states": pd.DataFrame({"a": [1, 2]})}, {"memory_limit": [1]}])
def test_arguments_of_the_wrong_type_are_named(wrong):
    with pytest.raises(lb.InputError, match=next(iter(wrong))):
        lb.learn(pd.DataFrame({"a": [0, 1]}), **wrong)
