import gzip

import numpy as np
import pandas as pd
import pytest

import leibler as lb

CLEAN = "pain,dose,ill,size\nNone,1.5,TRUE,1200\nMild,NA,FALSE,80\n,2.25,TRUE,3\nNone,-0.125,FALSE,41\n"
EXPECTED = pd.DataFrame(
    {
        "pain": pd.Categorical(["None", "Mild", None, "None"]),
        "dose": [1.5, np.nan, 2.25, -0.125],
        "ill": pd.Categorical([True, False, True, False]),
        "size": [1200.0, 80, 3, 41],
    }
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
NUMBERED = "".join(f'"{i or ""}",{line}\n' for i, line in enumerate(CLEAN.splitlines()))


def read(tmp_path, text, name="rows.csv", **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return lb.read_table(tmp_path / name, **options)


SAVED = {
    "clean": CLEAN,
    "gzipped": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS,
    "dots for thousands": SEMICOLONS.replace("1200", "1.200"),
    "commas for thousands": CLEAN.replace("1200", '"1,200"'),
    "declared separator": "sep=;\n" + SEMICOLONS,
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "a title": "Trial data, spring\n\n" + CLEAN,
    "a padded title": "Trial data;;;\n;;;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\nMild", "\n\n,,,\nMild") + ",,,\n\n",
    "padded cells": CLEAN.replace(",", " , "),
    "a trailing separator": CLEAN.replace("\n", ",\n"),
    "letter case": CLEAN.replace("TRUE", "true", 1).replace("FALSE", "False"),
    "write.csv": NUMBERED,
    "write.table": NUMBERED[3:],
    "a repeated header": CLEAN.replace("\nMild", "\npain,dose,ill,size\nMild"),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(tmp_path, way):
    pd.testing.assert_frame_equal(read(tmp_path, SAVED[way]), EXPECTED)


def test_parquet_and_excel(tmp_path):
    EXPECTED.astype({"ill": bool}).set_axis([5, 3, 9, 1]).to_parquet(tmp_path / "rows.parquet")
    with pd.ExcelWriter(tmp_path / "rows.xlsx") as book:
        EXPECTED.to_excel(book, startrow=2, startcol=1, index=False)
        book.sheets["Sheet1"]["A1"] = "Trial data"
    for name in ("rows.parquet", "rows.xlsx"):
        pd.testing.assert_frame_equal(lb.read_table(tmp_path / name), EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        (CLEAN + "Total,3.625,,1324\n", "looks like a summary"),
        ("a,a\n1,2\n", "two columns are named 'a'"),
        (CLEAN + "Mild,1\n", "'Mild,1' has 2 cells, and the header has 4"),
        ('a,b\n"1,234",x\n"2,500",y\n', "'1,234', whose comma could mark decimals or thousands"),
        ("1.5,2\n2.5,3\n", "add a header"),
        ("a\n" + "".join(f"{i}.5\n" for i in range(9)) + "n/a\n", "'a' holds numbers, but also 'n/a'.*data row 10"),
        ("id\n" + "".join(f"P{i}\n" for i in range(30)), "'id' has 30 different labels"),
        ("a\ncafé\n".encode("latin-1"), "not UTF-8"),
    ],
)
def test_ambiguous_files_name_the_cause(tmp_path, text, message):
    with pytest.raises(lb.InputError, match=message):
        read(tmp_path, text)


def test_whole_numbers_are_discrete_when_few_recur(tmp_path):
    text = "flag,grade,age\n" + "".join(f"{i % 2},{i % 4},{i % 5}\n" for i in range(20))
    assert list(map(str, read(tmp_path, text).dtypes)) == ["category", "category", "float64"]
    overridden = read(tmp_path, text, discrete="age", continuous=["grade"], drop="flag")
    assert list(map(str, overridden.dtypes)) == ["float64", "category"]


def test_a_network_decides_what_cells_mean(tmp_path):
    table = read(tmp_path, "Region,code\nNA,01\nEU,1\n,1\n", states={"region": ["EU", "NA", "AS"], "code": ["1", "01"]})
    assert table["region"].cat.codes.tolist() == [1, 0, -1]
    assert table["code"].cat.codes.tolist() == [1, 0, 0]


def test_doubtful_columns_bring_a_warning(tmp_path):
    with pytest.warns(lb.LeiblerWarning, match="'yes', 'Yes'"):
        read(tmp_path, "a\nyes\nYes\nno\n")
    with pytest.warns(lb.LeiblerWarning, match="'id' counts the rows"):
        read(tmp_path, "id\n" + "\n".join(map(str, range(30))))


@pytest.mark.parametrize("name", ["rows.csv", "rows.tsv.gz", "rows.parquet"])
def test_written_tables_read_back_and_hold_no_formulas(tmp_path, name):
    frame = EXPECTED.assign(
        **{"=head": pd.Categorical(["=1+1", "'=x", "-1+2", "-"]), "ill": EXPECTED["ill"].astype(bool)}
    )
    lb.write_table(frame, tmp_path / name)
    pd.testing.assert_frame_equal(lb.read_table(tmp_path / name), frame.astype({"ill": "category"}))
    if name == "rows.csv":
        assert pd.read_csv(tmp_path / name)["'=head"].tolist() == ["'=1+1", "''=x", "'-1+2", "-"]


@pytest.mark.parametrize(
    "text",
    [CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1), "# exported by the lab, room 2, March, 2026\n" + CLEAN],
    ids=["rows end in a separator", "a comment as wide as the table"],
)
def test_stray_separators_shift_nothing(tmp_path, text):
    pd.testing.assert_frame_equal(read(tmp_path, text), read(tmp_path, CLEAN))


def test_an_unclosed_quote_is_named(tmp_path):
    with pytest.raises(lb.InputError, match="never closed"):
        read(tmp_path, "a,b\n" + "1,x\n" * 100 + '2,"y\n' + "3,z\n" * 100)
    assert read(tmp_path, 'a,b\n1,x\n0,"y\nz"\n')["b"].tolist() == ["x", "y\nz"]


def test_rows_whose_labels_equal_the_headings_are_kept(tmp_path):
    assert len(read(tmp_path, "a,b\n" + "a,b\nx,y\na,y\nx,b\n" * 25)) == 100


def test_discrete_labels_that_are_equal_as_numbers_stay_apart(tmp_path):
    frame = read(tmp_path, "part,n\n1.1,1\n1.10,2\n1.2,2\n", discrete=["part", "n"])
    assert frame.to_dict("list") == {"part": ["1.1", "1.10", "1.2"], "n": [1, 2, 2]}


def test_blanks_separate_cells_as_r_writes_them(tmp_path):
    (path := tmp_path / "rows.txt").write_text('"dose" "arm"\n"1" 0.5 "new drug"\n"2" 1.5 "placebo"\n')
    assert lb.read_table(path).to_dict("list") == {"dose": [0.5, 1.5], "arm": ["new drug", "placebo"]}
    path.write_text("home city\nNew York\nSan Jose\n")
    assert lb.read_table(path).to_dict("list") == {"home city": ["New York", "San Jose"]}
