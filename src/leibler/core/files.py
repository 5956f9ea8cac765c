"""Bounded reads and atomic writes, gzipped or not."""

import gzip
import json
import lzma
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

from leibler.core.errors import InputError, TooLargeError, listing, shorten

FilePath = str | os.PathLike[str]

_MIB = 2**20
MAX_MODEL_BYTES = 256 * _MIB
"""The largest model file, unpacked. The largest public networks take a few megabytes."""


def suffix(path: FilePath) -> str:
    """The ending that names a file's format, in lower case and without `.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong with it."""
    try:
        yield
    except (InputError, TooLargeError) as error:
        raise error.at(path) from None
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 10].decode(errors="replace")
        raise InputError(
            f"{path}: the text near {near!r} is not UTF-8; save the file as UTF-8"
        ) from None
    except UnicodeError as error:
        raise InputError(f"{path}: a name cannot be written as UTF-8: {error}") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def damaged(what: str) -> Iterator[None]:
    """Refuse a JSON record whose values are not those that the code inside expects."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{what} is damaged: {type(error).__name__}: {error}") from None


def unpacker(start: bytes) -> Callable[[Any], Any] | None:
    """What opens a stream that begins with these bytes, if it is compressed. R uses all three."""
    marks = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]1AY&SY": "bz2", rb"\xfd7zXZ": "lzma"}
    for mark, module in marks.items():
        if re.match(mark, start):
            opener: Callable[[Any], Any] = import_module(module).open
            return opener
    return None


def read_bytes(path: FilePath, most: int = MAX_MODEL_BYTES) -> bytes:
    """A file's content, unpacked if it is compressed. More than `most` bytes are refused."""
    too_large = TooLargeError(f"the file holds more than {most // _MIB} MiB, the most that is read")
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size  # A pipe's is 0.
        if opener := unpacker(file.peek(10)):
            stream = opener(file)
            blocks = iter(lambda: stream.read(_MIB), b"")
            content = b"".join(islice(blocks, most // _MIB + 1))
        elif size > most:
            raise too_large
        else:
            content = file.read(size or most + 1)
    if len(content) > most:
        raise too_large
    return content


def read_document(content: bytes, format: str, version: int) -> dict[str, Any]:
    """The JSON object of one of Leibler's own formats, in this version or an earlier one."""
    document = _parse_json(content, format)
    found = document.get("format") if isinstance(document, dict) else None
    if found != format:
        raise InputError(f'this JSON is not a {format} file: its "format" is {found!r}')
    found = document.get("version")
    if not isinstance(found, int | float):
        raise InputError(f'"version" must be a number without quotes, not {shorten(repr(found))}')
    if found not in range(1, version + 1):
        raise InputError(
            f"the file has format version {found!r}, and this release reads up to version "
            f"{version}; a newer file needs a newer Leibler"
        )
    return dict(document)


def _parse_json(content: bytes, format: str) -> Any:
    try:
        return json.loads(content, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        near = error.doc[error.pos : error.pos + 20].partition("\n")[0]
        message = f"line {error.lineno}: not valid JSON: {error.msg} (found {near!r})"
        raise InputError(message) from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply to be a model") from None
    except UnicodeError:
        raise InputError(f"expected a {format} file, which is JSON in UTF-8") from None
    except ValueError as error:
        raise InputError(str(error)) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entry = dict(pairs)
    if len(entry) < len(pairs):
        raise InputError(f"an object repeats one of its keys: {listing(key for key, _ in pairs)}")
    return entry


def write_bytes(
    path: FilePath, content: bytes, *, compress: bool = False, model: bool = False
) -> None:
    """Replace a file in one step, gzipped if it ends in `.gz`. A failure leaves it as it was."""
    if model and len(content) > MAX_MODEL_BYTES:
        raise TooLargeError(
            f"the model takes more than {MAX_MODEL_BYTES // _MIB} MiB, so it could not be read back"
        )
    if compress or os.fspath(path).lower().endswith(".gz"):
        content = gzip.compress(content, compresslevel=6, mtime=0)
    if Path(path).exists() and not Path(path).is_file():  # A pipe or a device must not be replaced.
        Path(path).write_bytes(content)
        return
    target = Path(path).resolve()  # Write through a link, not over it.
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
