"""Scored parent sets, laid out as linked lists that compiled code can walk.

There is a record for each parent set, and an *entry* for each member of each set. A node heads two
lists: its own parent sets, and the entries that name it as a parent. Links are indices, the newest
record comes first, and `NONE` ends a list. An index that is never `NONE` is unsigned, which spares
compiled code a check at each use.
"""

from typing import Any, NamedTuple

import numpy as np

from leibler.core.compiled import compiled

NONE = -1
"""In place of the index of a node, a set or an entry."""

PARENT_SET = np.dtype(
    [
        ("score", np.float64),
        ("child", np.uint32),
        ("start", np.int32),  # Its members are in `entries[start:stop]`.
        ("stop", np.int32),
        ("next", np.int32),  # Another set of the same child.
    ]
)
ENTRY = np.dtype(
    [
        ("parent", np.uint32),
        ("set", np.uint32),  # The set that it belongs to.
        ("next", np.int32),  # Another entry that names the same parent.
    ]
)
HEAD = np.dtype([("first_set", np.int32), ("first_entry", np.int32)])


class Links(NamedTuple):
    """Arrays of `PARENT_SET` and of `ENTRY`, with room to spare, and a `HEAD` for each node."""

    sets: Any
    entries: Any
    heads: Any


@compiled
def link_sets(
    sets: Any, entries: Any, heads: Any, first: int, child: int, parents: Any, toggles: Any
) -> None:
    """Write new parent sets of `child`, from the index `first` on. Their scores are left alone.

    Each is `parents` with one of `toggles` added or removed. A toggle of `NONE` changes nothing.
    """
    entry = sets[first - 1].stop if first else 0
    for offset in range(len(toggles)):
        new = first + offset
        sets[new].child = child
        sets[new].start = entry
        sets[new].next = heads[child].first_set
        heads[child].first_set = new
        toggle = toggles[offset]
        for i in range(len(parents) + 1):
            if i < len(parents) and parents[i] == toggle:
                toggle = NONE  # It is removed here, so it must not be added at the end.
                continue
            parent = parents[i] if i < len(parents) else toggle
            if parent != NONE:
                entries[entry].parent = parent
                entries[entry].set = new
                entries[entry].next = heads[parent].first_entry
                heads[parent].first_entry = entry
                entry += 1
        sets[new].stop = entry
