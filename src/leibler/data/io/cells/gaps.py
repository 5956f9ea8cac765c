"""The codes that stand for a missing cell."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leibler.core.errors import InputError, listing
from leibler.data.io.layout.grid import Cells, Grid
from leibler.data.io.request import Note, keyword

_SPREADSHEET_ERRORS = frozenset(
    {
        "#N/A",
        "#DIV/0!",
        "#VALUE!",
        "#REF!",
        "#NAME?",
        "#NUM!",
        "#NULL!",
        "#SPILL!",
        "#CALC!",
        "#ERROR!",
    }
    | {"#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOMBRE!", "#N/D", "#¡DIV/0!", "#¡VALOR!"}
)
_NO_NUMBERS = _SPREADSHEET_ERRORS | {"", "NA", "NaN", "nan"}
"""What programs write where they have no number. Nobody doubts these."""
_AMONG_LABELS = _NO_NUMBERS | {"?", ".", "null", "NULL", "Null", "<NA>", "\\N"}
_DOES_NOT_APPLY = frozenset({"N/A", "n/a", "N/a", "n.a.", "N.A."})
AMONG_NUMBERS = (
    _AMONG_LABELS | _DOES_NOT_APPLY | {"na", "NAN", "..", "missing", "Missing", "MISSING"}
)
_SUSPECTS = AMONG_NUMBERS | {"-", "--", "\N{EN DASH}", "\N{EM DASH}", "-99", "-999", "-9999"}


def codes_among_numbers(missing: Collection[str] | None) -> frozenset[str]:
    """The codes that are gaps in a column that otherwise holds numbers, or true and false."""
    return AMONG_NUMBERS if missing is None else _NO_NUMBERS.union(missing)


def codes_among_labels(
    name: str, labels: list[str], grid: Grid, missing: Collection[str] | None
) -> set[str]:
    """Those of a column's distinct `labels` that are gaps."""
    if missing is not None:
        return {
            label
            for label in labels
            if not label or label in missing or label in _SPREADSHEET_ERRORS
        }
    codes = {
        label
        for label in labels
        if label in _AMONG_LABELS and not (label and grid.is_literal(label))
    }
    others = [label for label in labels if label not in codes]
    if "NA" in codes and _are_like_na(others):
        if grid.is_quoted(others[0]) and not grid.is_quoted("NA"):
            return codes  # R quotes its labels, and not its gaps.
        raise InputError(
            f"the column {name!r} has 'NA' beside {listing(others, 3)}, so it could be a label "
            f"or a missing cell; "
            f"use ",
            keyword("missing", []),
            " to keep it, or ",
            keyword("missing", ["NA"]),
        )
    return codes


def _are_like_na(labels: list[str]) -> bool:
    """Whether these are codes in capitals, as for countries or continents."""
    if set(labels) <= {"YES", "NO"}:
        return False
    return all(re.fullmatch("[A-Z]{2,5}", label) for label in labels) and any(
        len(label) == 2 for label in labels
    )


def blanked(cells: Cells, codes: Collection[str]) -> Cells:
    """The cells with nulls in place of these codes."""
    gaps = pc.is_in(cells.text, pa.array(codes, pa.string()))
    if not pc.any(gaps).as_py():
        return cells
    stored = (
        None
        if cells.stored is None
        else np.where(gaps.to_numpy(zero_copy_only=False), np.nan, cells.stored)
    )
    return Cells(pc.if_else(gaps, None, cells.text), stored)


def gap_notes(
    name: str, codes: Iterable[str], missing: Collection[str] | None, labels: Collection[str] = ()
) -> list[Note]:
    """Say which codes were read as missing, beside these `labels`. An empty cell needs no word."""
    expected = {"NaN", "nan", "#N/A", *(missing or ())}
    # Beside labels such as EMEA and APAC, NA may be North America.
    if not labels or not all(len(label) > 1 and label.isupper() for label in labels):
        expected.add("NA")
    return [
        Note(f"read {code!r} as missing", code not in expected, name)
        for code in sorted(codes)
        if code
    ]


def suspect_notes(name: str, labels: Iterable[str], grid: Grid) -> list[Note]:
    """Say which labels were kept that often stand for a gap."""
    return [
        Note(
            f"kept {label!r} as a label; if it means missing, use ",
            doubtful=True,
            column=name,
            remedy=keyword("missing", [label]),
        )
        for label in labels
        if label in _SUSPECTS and not grid.is_literal(label)
    ]
