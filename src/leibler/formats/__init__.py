"""Reading and writing network files, with one module for each format."""

import re
import warnings
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

from leibler.core.errors import InputError, LeiblerWarning, shorten
from leibler.core.files import FilePath, naming, read_bytes, suffix, write_bytes
from leibler.formats.foreign import other_format, other_program
from leibler.formats.parsing.cpt import Contents
from leibler.formats.peers import awkward_names, troubles
from leibler.formats.renaming import plain_names, renamed
from leibler.network import Network
from leibler.network.network import require_network

_MODULES = {
    "json": "native",
    **{ending: ending for ending in ("bif", "xmlbif", "xdsl", "dsc", "uai", "dne", "dot")},
    "xml": "xmlbif",
    "bifxml": "xmlbif",
    "net": "hugin",
    "oobn": "hugin",
    "dnet": "dne",
    "gv": "dot",
    **dict.fromkeys(("rds", "rda", "rdata"), "bnfit"),
}


def read_network(path: FilePath, *, format: str | None = None) -> Network:
    """Read a network from a file, compressed or not.

    Args:
        path: The file. Its ending gives the format.
        format: An ending such as `"bif"`, for a file that is named otherwise.

    Returns:
        The network. A warning tells of whatever the reader filled in or left out.

    Example:
        >>> import leibler as lb
        >>> lb.write_network(lb.Network([lb.Gaussian("height")]), "height.json")
        >>> lb.read_network("height.json").nodes
        ('height',)
    """
    with naming(path):
        contents = _read(read_bytes(path), path, format)
    _tell(path, contents.notes)
    return contents.network


def _read(content: bytes, path: FilePath, format: str | None) -> Contents:
    tried = ""
    try:
        module = _module(path, format, "read")
        if _name(module) == "bif" and content[:1000].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(
            b"<"
        ):
            module = _module(path, "xmlbif", "read")
        tried = _name(module)
        contents: Contents = module.read(content)
    except InputError as error:
        if tried and not content.strip():
            raise InputError("the file is empty") from None
        cause = other_program(content, suffix(path)) or other_format(content, tried)
        if cause is None:
            raise
        line = re.match(r"line \d+: ", str(error))
        raise InputError(f"{line[0] if line else ''}{cause}") from None
    return contents


def write_network(
    net: Network, path: FilePath, *, format: str | None = None, rename: bool = False
) -> dict[str, str] | None:
    """Write a network at full precision. A failure leaves an existing file as it was.

    A warning tells of whatever bnlearn, pgmpy or pyAgrum would not read back from the file.

    Args:
        net: The network. What the format cannot hold is refused; `.json` holds everything.
        path: The file. Its ending gives the format, and a further `.gz` compresses it.
        format: An ending such as `"bif"`, for a file that is named otherwise.
        rename: Whether to give plain names to the nodes and states that the format, or one of
            those programs, cannot take.

    Returns:
        With `rename`, the new name for each one that was changed.

    Example:
        >>> import leibler as lb
        >>> net = lb.Network([lb.Discrete("age", ["18-25", ">25"], [0.2, 0.8])])
        >>> lb.write_network(net, "age.bif", rename=True)
        {'18-25': 'x18_25', '>25': 'gt_25'}
    """
    require_network(net)
    if not isinstance(rename, bool):
        raise InputError(f"rename must be True or False, not {shorten(repr(rename))}")
    with naming(path):
        module = _module(path, format, "write")
        names = plain_names(net, awkward_names(net, _name(module))) if rename else {}
        if names:
            net = renamed(net, names)
        write_bytes(path, module.write(net).encode(), model=True)
    _tell(path, troubles(net, _name(module)))
    return names if rename else None


def _tell(path: FilePath, notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(f"{path}: {note}", LeiblerWarning, stacklevel=3)


def _name(module: ModuleType) -> str:
    return module.__name__.rpartition(".")[2]


def require_writable(path: FilePath) -> None:
    """Refuse a bad ending before the work that would be written."""
    with naming(path):
        _module(path, None, "write")


def _module(path: FilePath, format: str | None, action: str) -> ModuleType:
    ending = (format or suffix(path)).lower().lstrip(".")
    if ending not in _MODULES:
        known = ", ".join(f".{name}" for name in _MODULES)
        raise InputError(
            f"the ending {'.' + ending!r} names no network format; expected one of {known}"
        )
    module = import_module(f"{__name__}.files.{_MODULES[ending]}")
    if not hasattr(module, action):
        raise InputError(f"Leibler cannot {action} .{ending} files; use .json, .bif or .net")
    return module
