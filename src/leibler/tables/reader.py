"""Reading CSV, TSV, Parquet and spreadsheet files as people save them."""

import csv
import io
import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa

from leibler.errors import InputError, listing, shorten
from leibler.files import FilePath, naming, read_bytes, suffix
from leibler.states import Levels
from leibler.tables.cells import type_cells
from leibler.tables.grid import header_row, named_columns
from leibler.tables.parquet import read_parquet

MAX_TABLE_BYTES = 4 * 2**30
_HEAD_ROWS, _HEAD_BYTES = 60, 2**20


def read_file(path: FilePath, states: Mapping[str, Levels], verbatim: bool) -> tuple[pd.DataFrame, set[str]]:
    """The frame, and the columns of text in it."""
    with naming(path):
        content, ending = read_bytes(path, MAX_TABLE_BYTES), suffix(path)
        try:
            if ending in (".parquet", ".pq"):
                return read_parquet(content)
            grid, separator = (_sheet(content), "") if ending in (".xlsx", ".xlsm", ".xls", ".ods") else _text(content)
        except (pa.ArrowException, csv.Error) as error:
            raise InputError(f"cannot read this as a table: {shorten(str(error), 200)}") from None
        columns = type_cells(named_columns(grid), separator, states, verbatim)
    frame = pd.DataFrame(columns, copy=False)
    return frame, {name for name, column in columns.items() if isinstance(column, pd.Categorical)}


def _sheet(content: bytes) -> list[Any]:
    """The cells of the one sheet that has any, as text, from the header down."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {
            name: rows
            for name in book.sheet_names
            if (rows := book.get_sheet_by_name(name, load_merged_cells=False).to_python())
        }
    except CalamineError as error:
        raise InputError(f"cannot read this as a spreadsheet: {error}") from None
    if len(sheets) > 1:
        raise InputError(f"the sheets {listing(sheets)} all hold data; read one with pandas.read_excel(sheet_name=...)")
    texts = [
        [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
        for sheet in sheets.values()
        for row in sheet
    ]
    # The heading is a chunk of its own, since if_else garbles sliced text in older versions of Arrow.
    columns = zip(*texts[header_row(texts[:_HEAD_ROWS]) :], strict=True)
    return [pa.chunked_array([[name], cells], pa.string()) for name, *cells in columns]


def _text(content: bytes) -> tuple[list[Any], str]:
    """The cells of a delimited file, from the header down, and its separator."""
    from pyarrow import csv as arrow_csv

    content = content.removeprefix(b"\xef\xbb\xbf")
    lines = [line.decode() for line in content[:_HEAD_BYTES].splitlines(keepends=True)[:_HEAD_ROWS]]
    if "\0" in "".join(lines):
        raise InputError("the file holds NUL bytes; save it as UTF-8 text")
    declared = re.fullmatch(r"sep=(.)\s*", lines[0]) if lines else None  # Excel's own way to say it.
    separator = declared[1] if declared else _separator(lines)
    reader = csv.reader(lines, delimiter=separator)
    rows, ends = list[list[str]](), [0]
    for row in islice(reader, _HEAD_ROWS):
        rows.append([] if declared and not rows else row)
        ends.append(reader.line_num)
    first = header_row(rows)
    header, below = rows[first], [row for row in rows[first + 1 :] if any(row)]
    if below and {len(row) for row in below[:-1] or below} == {len(header) + 1}:
        if not any(row[-1].strip() for row in below):  # Each row ends in a separator.
            header = [*header, ""]
        elif len(below) > 1:  # R's write.table has no heading for row names.
            header = ["", *header]
    ragged = []

    def skip(row: Any) -> str:
        if row.text.strip(f"{separator} \t") and not row.text.startswith("#"):
            ragged.append(row)
            return "error"
        return "skip"

    names = list(map(str, range(len(header))))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[len("".join(lines[: ends[first + 1]]).encode()) :]),
            arrow_csv.ReadOptions(column_names=names, block_size=2**22),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in content, invalid_row_handler=skip),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if ragged:
            raise InputError(
                f"the row {shorten(ragged[0].text)!r} has {ragged[0].actual_columns} cells, and the header has "
                f"{len(header)}; quote any cell that holds {separator!r}, and remove notes below the table"
            ) from None
        if not below:
            raise InputError("the file has a header but no rows") from None
        raise
    last = table.columns[-1][-1].as_py().strip() if len(table) else ""
    if "\n" in last and not content.rstrip().endswith(b'"'):
        raise InputError(f"the quote that opens {shorten(last)!r} is never closed")
    return [
        pa.chunked_array([[name], *cells.chunks]) for name, cells in zip(header, table.columns, strict=True)
    ], separator


def _separator(lines: list[str]) -> str:
    sample = "".join(line[:2000].rstrip("\r\n") + "\n" for line in lines[:30] if line.strip())
    if not re.search("[;\t|]", sample):  # The sniffer is slow to load, and would split labels at their blanks.
        if "," in sample:
            return ","
        blanks = {len(row) for row in csv.reader(sample.splitlines()[1:], delimiter=" ")}  # As R's write.table has.
        return " " if len(blanks) == 1 and min(blanks) > 2 else ","
    from clevercsv import Detector

    dialect = Detector().detect(sample, list(",;\t|"))
    return (dialect and dialect.delimiter) or ","
