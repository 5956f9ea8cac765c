"""The strength of arcs over bootstrap samples, and the graph that they average to."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real

import pandas as pd

from leibler.core.errors import InputError, shorten
from leibler.graph.dag import Arc, Dag
from leibler.graph.orient import Orientation
from leibler.learning.models.sufficient import fitting_bytes
from leibler.learning.search.constraints import Constraints

_DECIDED = 0.75
"""An arc is undecided unless this share of the samples that have it agree on its direction."""


@dataclass(frozen=True, eq=False)
class ArcStrength:
    """How often each pair of nodes was joined over bootstrap samples."""

    arcs: pd.DataFrame
    """A row for each pair that was ever joined, strongest first: `parent`, `child`, `strength`
    (the share of samples) and `direction` (the share of those that point this way, an open
    direction counting as half)."""
    threshold: float
    """The strength that best separates real arcs from noise (Scutari and Nagarajan, 2013)."""
    replicates: int
    """The number of samples. It is less than was asked for if the time ran out."""
    nodes: tuple[str, ...] = field(repr=False)
    _seen: frozenset[Arc] = field(repr=False)
    _constraints: Constraints = field(repr=False)
    _sizes: Sequence[int] = field(repr=False)
    _family_bytes: float = field(repr=False)

    @property
    def dag(self) -> Dag:
        """The averaged graph, at `threshold`."""
        return self.averaged(self.threshold)

    def averaged(self, threshold: float) -> Dag:
        """The arcs stronger than `threshold`, as a graph that can be fitted.

        The best supported arcs go in first, in their commoner direction. One that would close a
        cycle, pass `max_parents` or make a table too large to fit is turned, if some sample and
        the constraints allow that, and else left out. Required arcs are always there.

        Args:
            threshold: A strength, from 0 to 1.
        """
        if not isinstance(threshold, Real) or math.isnan(threshold):
            raise InputError(
                f"threshold must be a strength from 0 to 1, not {shorten(repr(threshold))}"
            )
        place = Dag(self.nodes)
        graph = Orientation(len(self.nodes), ())
        for node, parents in enumerate(self._constraints.least_parents()):
            for required in parents:
                graph.direct(required, node)
        strong = self.arcs[self.arcs["strength"] > threshold]
        strong = strong.assign(support=strong["strength"] * strong["direction"])
        strong = strong.sort_values("support", ascending=False, kind="stable")
        undecided = []
        for parent, child, direction in zip(
            strong["parent"], strong["child"], strong["direction"], strict=True
        ):
            for arc in ((parent, child), (child, parent)):
                if arc in self._seen and self._admits(graph, *place.arc_indices(arc)):
                    graph.direct(*place.arc_indices(arc))
                    if direction < _DECIDED or arc[0] != parent:
                        undecided.append(arc)
                    break
        return Dag(self.nodes, place.named_pairs(graph.arcs()), undecided=undecided)

    def _admits(self, graph: Orientation, parent: int, child: int) -> bool:
        parents = (*graph.parents[child], parent)
        return (
            bool(self._constraints.allowed[parent, child])
            and len(parents) <= self._constraints.max_parents
            and fitting_bytes(child, parents, self._sizes) <= self._family_bytes
            and not graph.closes_cycle(parent, child)
        )


def strength_of(
    graphs: Sequence[Dag], constraints: Constraints, sizes: Sequence[int], memory_limit: float
) -> ArcStrength:
    """Count the arcs of graphs whose nodes are in the order of `constraints` and `sizes`."""
    halves: Counter[Arc] = Counter()  # A decided arc has two votes, an open one a vote each way.
    for dag in graphs:
        halves.update(2 * dag.arcs)
        halves.subtract(dag.undecided)
        halves.update((child, parent) for parent, child in dag.undecided)
    place = graphs[0]

    def claim(arc: Arc) -> tuple[bool, int, Arc]:
        """A pair is listed in a direction that is allowed; then the commoner; then by name."""
        return bool(constraints.allowed[place.arc_indices(arc)]), halves[arc], arc[::-1]

    rows = []
    for arc, forward in halves.items():
        if claim(arc) > claim(arc[::-1]):
            total = forward + halves[arc[::-1]]
            rows.append((*arc, total / (2 * len(graphs)), forward / total))
    rows.sort(key=lambda row: (-row[2], row[:2]))
    # The step function closest in L1 to the strengths' distribution leaves out those up to a half.
    threshold = max((row[2] for row in rows if row[2] <= 0.5), default=0.0)
    frame = pd.DataFrame(rows, columns=["parent", "child", "strength", "direction"])
    family_bytes = min(memory_limit / len(sizes), 2**28)
    return ArcStrength(
        frame,
        threshold,
        len(graphs),
        place.nodes,
        frozenset(halves),
        constraints,
        sizes,
        family_bytes,
    )
