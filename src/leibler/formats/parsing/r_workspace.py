"""R workspaces with objects that the rdata library stops at, such as a fitted `glm`.

The codes are those of "Serialization Formats" in the manual R Internals.
"""

from importlib import import_module
from typing import Any

HEADERS = (b"RDX2\nX\n", b"RDX3\nX\n")
"""How a workspace starts, as R saves it by default."""
_NULL = 254
_MARKERS = (250, 252)
"""The base namespace, and the value of an argument that was never evaluated. Neither has data."""


def parse_workspace(content: bytes, sequences: dict[bytes, Any]) -> Any:
    """The parsed workspace, with NULL in place of each marker. No network holds one."""
    parser: Any = import_module("rdata.parser._xdr").ParserXDR(
        memoryview(content)[len(HEADERS[0]) :],
        expand_altrep=True,
        altrep_constructor_dict=sequences,
    )
    parse_object = parser.parse_R_object

    def parse_past_markers(
        references: Any = None, repeats: Any = None, info_int: int | None = None
    ) -> Any:
        start = parser.file.tell()
        # Inside byte code, only the type 0 is sure to be followed by a whole object.
        starts_object = info_int is None or info_int == 0
        if starts_object and parser.parse_int() in _MARKERS:
            parser.file.seek(start)
            parser.file.write(_NULL.to_bytes(4, "big"))
        parser.file.seek(start)
        return parse_object(references, repeats, info_int)

    parser.parse_R_object = parse_past_markers
    return parser.parse_all()
