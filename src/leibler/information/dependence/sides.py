"""The nodes of a conditional mutual information."""

from typing import NamedTuple

from leibler.core.arrays import Scope, union


class Sides(NamedTuple):
    """I(x; y | given). No node of `given` is in x or y."""

    x: Scope
    y: Scope
    given: Scope = ()

    @property
    def nodes(self) -> Scope:
        """All of them, once each."""
        return union(union(self.given, self.x), self.y)

    def margins(self) -> list[tuple[int, Scope]]:
        """Sets of nodes, whose mean log densities with these signs add up to the information."""
        return [
            (1, self.nodes),
            (1, self.given),
            (-1, union(self.given, self.x)),
            (-1, union(self.given, self.y)),
        ]
