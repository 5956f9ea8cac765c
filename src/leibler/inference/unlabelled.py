"""A network as the engines see it."""

from collections.abc import Sequence
from typing import NamedTuple

from leibler.network import Conditional
from leibler.network.structure import Structure


class Unlabelled(NamedTuple):
    """A structure with parameters. Unlike a `Network`, it has no states to name, and no checks."""

    structure: Structure
    conditionals: Sequence[Conditional]
