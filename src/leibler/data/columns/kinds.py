"""Deciding from its values whether a column is discrete or continuous."""

import re
import warnings
from collections import Counter
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leibler.core.arrays import Floats, Ints, code_type
from leibler.core.errors import InputError, LeiblerWarning, listing
from leibler.core.states import Levels, State, as_state, checked_states, tidy
from leibler.data.columns.identifiers import identifier_sign
from leibler.data.columns.source import Source, parse_numbers
from leibler.data.io.request import keyword

_FEW_VALUES, _ROWS_A_VALUE, MOST_STATES = 20, 5, 1000


def infer(source: Source, column: str, discrete: bool) -> tuple[Levels, NDArray[Any]]:
    """A column's states and codes; or `None` and its numbers, if it is continuous."""
    dtype = source.series(column).dtype
    declared = isinstance(dtype, pd.CategoricalDtype) and column not in source.undeclared
    if (
        dtype.kind in "iuf"
        and not discrete
        and not _looks_discrete(numbers := source.numbers(column))
    ):
        return None, _checked_numbers(column, numbers)
    codes, values = source.labels(column)
    if declared and values:
        return checked_states(column, map(as_state, values)), codes
    labels = list(map(as_state, values))
    if not discrete and dtype.kind not in "biuf":
        if dtype.kind in "mM" or not all(
            isinstance(value, State | np.generic | Decimal) for value in values
        ):
            raise InputError(
                f"the column {column!r} holds dates or other objects; drop it, or turn it into numbers"
            )
        if any(isinstance(value, str) for value in values):
            labels = _one_spelling_each(labels)
            _check_labels(source, column, codes, labels)
        elif not _looks_discrete(numbers := source.numbers(column)):
            return None, _checked_numbers(column, numbers)
    states = sorted(set(labels) - {""}, key=_sort_key)
    if not states:
        raise InputError(
            f"the column {column!r} has no values; drop it, or give its states to make it a hidden node"
        )
    positions = {state: position for position, state in enumerate(states)}
    recode = np.array([*(positions.get(label, -1) for label in labels), -1], code_type(len(states)))
    return checked_states(column, states), recode.take(codes)


def _one_spelling_each(labels: list[State]) -> list[State]:
    """Merge labels that look the same on a screen. One that has no twin stays as it is."""
    tidied = [tidy(label) if isinstance(label, str) else label for label in labels]
    spellings = Counter(tidied)
    return [
        clean if spellings[clean] > 1 else label
        for label, clean in zip(labels, tidied, strict=True)
    ]


def _sort_key(label: State) -> tuple[bool, Any]:
    return isinstance(label, str), label


def are_few(values: int, rows: int) -> bool:
    """Whether so many distinct values in so many rows recur as states do."""
    return values <= min(_FEW_VALUES, rows / _ROWS_A_VALUE)


def _looks_discrete(numbers: Floats) -> bool:
    """Whole numbers: only 0 and 1, or a few values that each recur."""
    if (numbers[:64] % 1 > 0).any():
        return False
    values = pd.unique(seen := numbers[~np.isnan(numbers)])
    few = are_few(len(values), len(seen))
    return bool((few and not (values % 1).any()) or (len(values) <= 2 and set(values) <= {0, 1}))


def _checked_numbers(column: str, numbers: Floats) -> Floats:
    if sign := identifier_sign(column, numbers):  # It may yet be an age or a year, so it stays.
        message = f"the column {column!r} {sign}, like an identifier; drop it, or list it under continuous"
        warnings.warn(message, LeiblerWarning, stacklevel=2)
    return numbers


def _check_labels(source: Source, column: str, codes: Ints, values: list[Any]) -> None:
    """Refuse text that is really numbers with stray words, or names of rows."""
    rows = np.count_nonzero(codes >= 0)
    parsed = parse_numbers([str(value).replace(",", ".") for value in values])
    numbers = parsed[numeric := np.isfinite(parsed)]
    if len(numbers) > len(values) / 2 and (
        len(numbers) > _FEW_VALUES
        or (len(numbers) > 3 and ((numbers % 1).any() or rows < _ROWS_A_VALUE * len(numbers)))
    ):
        if strays := [i for i in np.flatnonzero(~numeric) if values[i] != ""]:
            row = int(np.isin(codes, strays).argmax())
            gaps = (
                f"name their code with {keyword('missing', [values[codes[row]]])}"
                if source.path
                else "make them NaN"
            )
            raise InputError(
                f"the column {column!r} holds numbers, but also {listing(values[i] for i in strays)} (first in "
                f"{source.row(row)}); correct such cells, or list the column under discrete. If they are "
                f"missing, leave them empty or {gaps}"
            )
        if len(numbers) > _FEW_VALUES:
            padded = [value for value in values if re.fullmatch(r"0\d+", str(value))]
            kind = "with leading zeros" if padded else "as text"
            raise InputError(
                f"the column {column!r} holds numbers {kind}, such as {listing(padded or values, 3)}; write them "
                "in one way, or list the column under continuous, discrete or drop"
            )
    dates = all(
        re.match(r"(\d{4}([-/.]\d\d?){2}|(\d\d?[-/.]){2}\d{2,4})\b", str(value)) for value in values
    )
    if len(values) >= MOST_STATES or len(values) > max(_FEW_VALUES, 0 if dates else rows / 2):
        raise InputError(
            f"the column {column!r} has {len(values):,} different labels in {rows:,} rows ({listing(values, 3)}), like "
            "an identifier or a date; drop it, or list it under discrete"
        )
    spellings: dict[str, list[Any]] = {}
    for value in dict.fromkeys(values):
        spellings.setdefault(str(value).strip().casefold(), []).append(value)
    # Genotypes such as AA, Aa and aa differ in case on purpose.
    words = [group for folded, group in spellings.items() if not re.fullmatch(r"(.)\1", folded)]
    if alike := next((group for group in words if len(group) > 1), None):
        warnings.warn(
            f"the column {column!r} has the labels {listing(alike)}, which differ only in case and are "
            "kept apart; spell them alike, or list the column under discrete",
            LeiblerWarning,
            stacklevel=2,
        )
