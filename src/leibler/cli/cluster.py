"""Running a command on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from leibler.cli.options import TableFile
from leibler.core.errors import InputError
from leibler.core.extras import optional
from leibler.core.files import naming, suffix

Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Run on this Dask cluster. DATA is then Parquet or plain CSV that its workers can "
        "read.",
    ),
]


@contextmanager
def opened(data: TableFile, scheduler: str | None) -> Iterator[Any]:
    """The path itself; or with a scheduler, a Dask DataFrame of a file, a folder or a pattern."""
    if scheduler is None:
        yield data
        return
    data.settings.refuse("a file that the workers of a cluster read", *vars(data.settings))
    try:
        client = optional("distributed").Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"there is no Dask scheduler at {scheduler!r}: {error}") from None
    with client:
        frames = optional("dask.dataframe")
        path = str(Path(data).absolute())
        with naming(data):
            if suffix(data) in (".csv", ".tsv"):
                options = {
                    "keep_default_na": False,
                    "na_values": ["", "NA", "NaN"],
                    "assume_missing": True,
                }
                frame = frames.read_csv(
                    path, sep="\t" if suffix(data) == ".tsv" else ",", **options
                )
            else:
                frame = frames.read_parquet(path)
        yield frame
