"""Reading Stata's files, and naming those of the other statistics programs."""

import io
import struct

import pandas as pd

from leibler.core.errors import InputError, listing
from leibler.data.io.request import Note

_OTHER_PROGRAMS = {
    ".sav": ("an SPSS", "pandas.read_spss"),
    ".zsav": ("an SPSS", "pandas.read_spss"),
    ".por": ("an SPSS", "pyreadstat.read_por"),
    ".sas7bdat": ("a SAS", "pandas.read_sas"),
    ".xpt": ("a SAS", "pandas.read_sas"),
    ".rds": ("an R", "rdata.read_rds"),
    ".rda": ("an R", "rdata.read_rda"),
    ".rdata": ("an R", "rdata.read_rda"),
    ".feather": ("a Feather", "pandas.read_feather"),
    ".json": ("a JSON", "pandas.read_json"),
    ".jsonl": ("a JSON", "pandas.read_json"),
}


def refuse_other_programs(content: bytes, ending: str) -> None:
    if content.startswith((b"$FL2", b"$FL3")):
        ending = ".sav"
    if ending in _OTHER_PROGRAMS:
        kind, reader = _OTHER_PROGRAMS[ending]
        raise InputError(
            f"this is {kind} file, which is not read as a table; save it as CSV, or read it with "
            f"{reader} "
            "and pass the frame"
        )


def read_stata(content: bytes, notes: list[Note]) -> pd.DataFrame:
    """Columns whose every value has a label become categoricals, in the order of their codes."""
    try:
        frame = pd.read_stata(io.BytesIO(content), order_categoricals=False)
        partly = [name for name, column in frame.items() if _is_partly_labelled(column)]
        numbers = (
            pd.read_stata(io.BytesIO(content), convert_categoricals=False) if partly else frame
        )
    except (ValueError, LookupError, struct.error, StopIteration) as error:
        raise InputError(f"cannot read this as a Stata file: {error}") from None
    for name in partly:  # Such as ages, with "refused" for 99.
        is_label = (
            frame[name].map(lambda value: isinstance(value, str)).astype(bool) & frame[name].notna()
        )
        pairs = sorted(set(zip(numbers[name][is_label], frame[name][is_label], strict=True)))
        labels = listing(f"{number:g}: {label}" for number, label in pairs)
        notes.append(
            Note(
                f"kept the numbers, as only some have labels ({labels})",
                doubtful=True,
                column=str(name),
            )
        )
        frame[name] = numbers[name]
    return frame


def _is_partly_labelled(column: "pd.Series[float]") -> bool:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return False
    return not all(isinstance(label, str) for label in column.cat.categories)
