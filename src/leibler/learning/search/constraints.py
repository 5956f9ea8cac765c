"""What the user knows of the graph, as matrices indexed by parent and then child."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from leibler.core.arguments import whole_number
from leibler.core.arrays import Bools, Scope
from leibler.core.errors import InputError, listing
from leibler.graph.dag import Arc, Dag, checked_list


class Constraints(NamedTuple):
    allowed: Bools
    required: Bools
    max_parents: int
    excluded: Bools
    """The arcs that the user ruled out, rather than the kinds of the columns."""

    def least_parents(self) -> list[Scope]:
        return [tuple(np.flatnonzero(column).tolist()) for column in self.required.T]

    def within(self, arcs: Bools) -> "Constraints":
        return self._replace(allowed=(self.allowed & arcs) | self.required)

    def among_kinds(self, sizes: Sequence[int]) -> "Constraints":
        """Without any arc from a continuous node to a discrete one."""
        discrete = np.array(sizes, bool)
        usual = discrete[:, None] | ~discrete
        return self._replace(allowed=self.allowed & usual, required=self.required & usual)


def constraints_for(
    names: Sequence[str],
    sizes: Sequence[int],
    required: Iterable[Arc] = (),
    forbidden: Iterable[Arc] = (),
    tiers: Iterable[str | Iterable[str]] = (),
    max_parents: int | None = None,
    gp_nodes: Iterable[str] = (),
) -> Constraints:
    """Check that the constraints can all hold."""
    limit = len(names) if max_parents is None else whole_number(max_parents, "max_parents", 0)
    required = checked_list(required, "required")
    forbidden = checked_list(forbidden, "forbidden")
    try:
        least = Dag(names, required)
    except InputError as error:
        raise InputError(f"the required arcs are impossible: {error}") from None
    tier = np.full(len(names), np.nan)
    for position, members in enumerate(checked_list(tiers, "tiers")):
        for node in least.indices(members):
            if not np.isnan(tier[node]):
                raise InputError(f"{names[node]!r} is in two tiers")
            tier[node] = position
    banned, needed = np.zeros((2, len(names), len(names)), bool)
    for matrix, arcs in ((banned, forbidden), (needed, least.arcs)):
        for arc in arcs:
            matrix[least.arc_indices(arc)] = True
    discrete = np.array(sizes, bool)
    backward, mismatched = tier[:, None] > tier, ~discrete[:, None] & discrete
    mismatched[:, list(least.indices(gp_nodes))] = False
    reasons = {
        "is also forbidden": banned,
        "points to an earlier tier": backward,
        "gives a discrete node a continuous parent, which only a GP node can have": mismatched,
    }
    for reason, matrix in reasons.items():
        if clashes := least.named_pairs(np.argwhere(matrix & needed).tolist()):
            raise InputError(f"the required arc {listing(clashes)} {reason}")
    if crowded := [name for name, count in zip(names, needed.sum(0), strict=True) if count > limit]:
        raise InputError(
            f"{listing(crowded)} has more required parents than max_parents, which is {limit}"
        )
    excluded = banned | backward | needed.T
    return Constraints(
        ~(excluded | mismatched | np.eye(len(names), dtype=bool)), needed, limit, excluded
    )
