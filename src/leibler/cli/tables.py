"""The flags of every command that reads a table."""

import re
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from leibler.cli.output import note

_FLAGS = {
    "missing": (
        list[str],
        "CODE",
        "A code for a missing cell, in place of the usual ones. Repeat it for more.",
    ),
    "decimal": (str, "MARK", "The decimal mark in DATA: '.' or ','."),
    "separator": (str, "MARK", "What stands between its cells, such as ';' or 'tab'."),
    "encoding": (str, "NAME", "Its encoding, if not UTF-8, UTF-16 or Windows-1252."),
    "sheet": (str, "NAME", "The sheet of a workbook."),
    "skip_rows": (int, "N", "How many rows stand above the header."),
    "skip_footer": (int, "N", "How many last rows to leave out."),
}


def keywords_as_flags(message: str) -> str:
    """Spell a remedy such as read_table(..., decimal=',') as --decimal ','."""

    def flag(found: re.Match[str]) -> str:
        name, value = found.groups()
        value = _FLAGS[name][1] if value == "..." and name in _FLAGS else value.strip("[]") or "''"
        return f"--{name.replace('_', '-')} {value}"

    return re.sub(r"""read_table\(\.\.\., (\w+)=(\[?'.*?'\]?|\[?".*?"\]?|[^)]*)\)""", flag, message)


def _show(text: str) -> None:
    note(f"leibler: note: {keywords_as_flags(text)}")


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these flags. Its `data` becomes a `TableFile` that has them, and prints its notes."""

    @wraps(command)
    def with_flags(data: Path, **arguments: Any) -> None:
        from leibler.data.io.request import Settings, TableFile

        flags = {name: arguments.pop(name) for name in _FLAGS}
        flags["missing"] = tuple(flags["missing"]) if flags["missing"] else None
        if flags["separator"] in ("tab", r"\t"):
            flags["separator"] = "\t"
        command(data=TableFile(data, Settings(**flags), _show), **arguments)

    added = [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, Option(metavar=metavar, help=text)],
        )
        for name, (kind, metavar, text) in _FLAGS.items()
    ]
    own = signature(command)
    with_flags.__signature__ = own.replace(parameters=[*own.parameters.values(), *added])  # type: ignore[attr-defined]
    with_flags.__annotations__ = command.__annotations__ | {
        flag.name: flag.annotation for flag in added
    }
    return with_flags
