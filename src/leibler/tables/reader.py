"""Reading CSV, TSV, Parquet and spreadsheet files as people save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leibler.errors import InputError, listing, shorten
from leibler.files import FilePath, naming, read_bytes, suffix
from leibler.states import Levels
from leibler.tables.cells import FORMULA, type_cells
from leibler.tables.frames import from_native

MAX_TABLE_BYTES = 4 * 2**30
_HEAD_ROWS, _HEAD_BYTES = 60, 2**20


def read_file(path: FilePath, states: Mapping[str, Levels], verbatim: bool) -> tuple[pd.DataFrame, set[str]]:
    """The frame, and the columns of text in it."""
    with naming(path):
        content, ending = read_bytes(path, MAX_TABLE_BYTES), suffix(path)
        try:
            if ending in (".parquet", ".pq"):
                return _parquet(content)
            grid, separator = (_sheet(content), "") if ending in (".xlsx", ".xlsm", ".xls", ".ods") else _text(content)
        except (pa.ArrowException, csv.Error) as error:
            raise InputError(f"cannot read this as a table: {shorten(str(error), 200)}") from None
        columns = type_cells(_named(grid), separator, states, verbatim)
    frame = pd.DataFrame(columns, copy=False)
    return frame, {name for name, column in columns.items() if isinstance(column, pd.Categorical)}


def _parquet(content: bytes) -> tuple[pd.DataFrame, set[str]]:
    from pyarrow.parquet import ParquetFile

    table = ParquetFile(pa.BufferReader(content)).read()
    return from_native(table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")]))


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
    columns = zip(*texts[_header_row(texts[:_HEAD_ROWS]) :], strict=True)
    return [pa.chunked_array([[name], cells], pa.string()) for name, *cells in columns]


def _text(content: bytes) -> tuple[list[Any], str]:
    """The cells of a delimited file, from the header down, and its separator."""
    from clevercsv import Detector
    from pyarrow import csv as arrow_csv

    content = content.removeprefix(b"\xef\xbb\xbf")
    lines = [line.decode() for line in content[:_HEAD_BYTES].splitlines(keepends=True)[:_HEAD_ROWS]]
    if "\0" in "".join(lines):
        raise InputError("the file holds NUL bytes; save it as UTF-8 text")
    declared = re.fullmatch(r"sep=(.)\s*", lines[0]) if lines else None  # Excel's own way to say it.
    sample = "".join(line[:2000].rstrip("\r\n") + "\n" for line in lines[:30] if line.strip())
    dialect = Detector().detect(sample, list(",;\t|")) if not declared and re.search("[;\t|]", sample) else None
    separator = declared[1] if declared else (dialect and dialect.delimiter) or ","
    reader = csv.reader(lines, delimiter=separator)
    rows, ends = list[list[str]](), [0]
    for row in islice(reader, _HEAD_ROWS):
        rows.append([] if declared and not rows else row)
        ends.append(reader.line_num)
    first = _header_row(rows)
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


def _header_row(rows: Sequence[Sequence[str]]) -> int:
    """The first row that is about as full as the table below it. Titles and notes above it are not."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise InputError("the file is empty")
    width = Counter(len(row) for row, count in zip(rows[::-1], filled[::-1], strict=True) if count).most_common(1)[0][0]
    fullest = max(count for row, count in zip(rows, filled, strict=True) if len(row) == width)
    for position, (row, count) in enumerate(zip(rows, filled, strict=True)):
        if count and row[0].startswith("# ") and _looks_like_header(rows[position + 1 :]):
            continue  # A comment that happens to hold separators. NumPy starts its header so, too.
        if count >= fullest or (count == fullest - 1 and (count > 1 or not row or not row[0].strip()) and count):
            return position
    raise AssertionError


def _looks_like_header(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first of these rows holds only words that do not recur below."""
    columns = list(zip(*(row for row in rows if any(row)), strict=False))
    return bool(columns) and all(re.match(r"\s*[^\d\s.+-]", top) and top not in rest for top, *rest in columns)


def _trimmed(column: Any) -> Any:
    """Most text is printable ASCII without blanks, which is far quicker to see than to trim."""
    plain = (np.frombuffer(chunk.buffers()[2] or b"", np.int8).min(initial=127) > 32 for chunk in column.chunks)
    pairs = zip(column.chunks, plain, strict=True)
    return pa.chunked_array([chunk if clean else pc.utf8_trim_whitespace(chunk) for chunk, clean in pairs], pa.string())


def _named(grid: list[Any]) -> dict[str, Any]:
    """Columns by their headings, without row names, empty rows, empty columns and repeats of the header."""
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        grid = list(pool.map(_trimmed, grid))
    headings = [re.sub(f"^'(?='*{FORMULA})", "", column[0].as_py()) for column in grid]
    unnamed = [i for i, name in enumerate(headings) if not name and pc.any(pc.not_equal(grid[i], "")).as_py()]
    if strays := unnamed[1:] or [i for i in unnamed if any(headings[:i]) or not any(headings)]:
        raise InputError(f"column {strays[0] + 1} has values but no heading; give it one")
    columns = {name: column[1:] for name, column in zip(headings, grid, strict=True) if name}
    if len(columns) < sum(map(bool, headings)):
        raise InputError(f"two columns are named {Counter(filter(None, headings)).most_common(1)[0][0]!r}")
    numeric = all(re.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?", name) for name in columns)
    if numeric and re.search("[.,]", "".join(columns)):
        raise InputError(f"the first row holds the numbers {listing(columns)}; add a header row that names the columns")
    empty, repeated = (np.ones(len(grid[0]) - 1, bool) for _ in range(2))
    for name, column in columns.items():
        for rows, text in ((empty, ""), (repeated, name)):
            if rows.any():
                rows &= pc.equal(column, text).to_numpy(zero_copy_only=False)
    for position in unnamed:  # A row that has a name is a row, though all its cells are missing.
        empty &= pc.equal(grid[position][1:], "").to_numpy(zero_copy_only=False)
    if len(full := np.flatnonzero(~empty)) > 2:
        first = grid[0 if unnamed else headings.index(next(iter(columns)))][1:]
        label = first[full[-1]].as_py()
        if re.fullmatch(r"(grand )?totals?:?|sum:?", label, re.I) and pc.sum(pc.equal(first, label)).as_py() == 1:
            raise InputError(f"the last row is labelled {label!r}, so it looks like a summary of the others; remove it")
    if repeated.any() and all(pc.sum(pc.equal(c, name)).as_py() > repeated.sum() for name, c in columns.items()):
        repeated[:] = False  # The headings are ordinary labels of their columns.
    dropped = empty | (repeated & (len(columns) > 1))
    return {name: column.filter(~dropped) for name, column in columns.items()} if dropped.any() else columns
