"""Finding the table in a grid of cells: its header, and the rows and columns that are not data."""

import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leibler.errors import InputError, listing
from leibler.tables.cells import FORMULA


def header_row(rows: Sequence[Sequence[str]]) -> int:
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


def named_columns(grid: list[Any]) -> dict[str, Any]:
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
