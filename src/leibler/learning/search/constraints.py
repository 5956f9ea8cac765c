"""What the user knows of the graph, as matrices indexed by parent and then child."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from leibler.core.arguments import whole_number
from leibler.core.arrays import Bools, Scope
from leibler.core.errors import InputError, Remedy, listing
from leibler.data.dataset import Dataset
from leibler.graph.dag import Arc, Dag, checked_list
from leibler.graph.family import Family
from leibler.graph.orient import Orientation
from leibler.learning.models.registry import NodeModels

Tiers = Iterable[str | Iterable[str]]
"""Groups of nodes, earliest first."""


class Constraints(NamedTuple):
    """The graphs that a search may return. Each matrix is (nodes, nodes)."""

    allowed: Bools
    required: Bools
    max_parents: int
    excluded: Bools
    """The arcs that the user ruled out, rather than the kinds of the columns."""

    @property
    def optional(self) -> Bools:
        """The arcs that a search may add or remove."""
        return self.allowed & ~self.required

    def least_parents(self) -> list[Scope]:
        """The required parents of each node."""
        return [tuple(np.flatnonzero(column).tolist()) for column in self.required.T]

    def within(self, arcs: Bools) -> "Constraints":
        """With only these arcs allowed, and the required ones."""
        return self._replace(allowed=(self.allowed & arcs) | self.required)

    def among_kinds(self, sizes: Sequence[int]) -> "Constraints":
        """Without any arc from a continuous node to a discrete one."""
        usual = ~_continuous_to_discrete(sizes)
        return self._replace(allowed=self.allowed & usual, required=self.required & usual)


class AcceptedFamilies:
    """Asks a node's local models whether it may have some parents."""

    def __init__(self, models: NodeModels, dataset: Dataset) -> None:
        self.sizes = dataset.sizes
        self._named = {
            node: models.named[name]
            for node, name in enumerate(dataset.names)
            if name in models.named
        }

    def include(self, node: int, parents: Iterable[int]) -> bool:
        """A node with no named model is bound only by the `Constraints`."""
        if node not in self._named:
            return True
        family = Family.of(node, tuple(sorted(parents)), self.sizes)
        return any(model.accepts(family) for model in self._named[node])

    def single_arcs(self) -> Bools:
        """By parent and then child: whether the child may have that parent alone."""
        count = len(self.sizes)
        accepted = np.ones((count, count), bool)
        for child in self._named:
            accepted[:, child] = [self.include(child, [parent]) for parent in range(count)]
        return accepted


def constraints_for(
    names: Sequence[str],
    sizes: Sequence[int],
    required: Iterable[Arc] = (),
    forbidden: Iterable[Arc] = (),
    tiers: Tiers = (),
    max_parents: int | None = None,
    with_continuous_parents: Iterable[str] = (),
) -> Constraints:
    """The user's constraints, checked so that they can all hold.

    `sizes` are the nodes' numbers of states, or 0 where continuous. `with_continuous_parents` names
    the discrete nodes whose local models take those.
    """
    limit = len(names) if max_parents is None else whole_number(max_parents, "max_parents", 0)
    least = _least_graph(names, checked_list(required, "required"))
    backward = _arcs_to_earlier_tiers(least, tiers)
    is_forbidden = _arc_matrix(least, checked_list(forbidden, "forbidden"))
    is_required = _arc_matrix(least, least.arcs)
    unmodelled = _continuous_to_discrete(sizes)
    unmodelled[:, list(least.indices(with_continuous_parents))] = False

    obstacles = {
        "is also forbidden": is_forbidden,
        "points to an earlier tier": backward,
        "gives a discrete node a continuous parent, which only a GP node can have": unmodelled,
    }
    for reason, arcs in obstacles.items():
        if clashes := least.named_pairs(np.argwhere(arcs & is_required).tolist()):
            raise InputError(f"the required arc {listing(clashes)} {reason}")
    if crowded := [names[node] for node in np.flatnonzero(is_required.sum(0) > limit).tolist()]:
        raise InputError(
            f"{listing(crowded)} has more required parents than ",
            Remedy("max_parents", wording="max_parents"),
            f", which is {limit}",
        )
    excluded = is_forbidden | backward | is_required.T
    allowed = ~(excluded | unmodelled | np.eye(len(names), dtype=bool))
    return Constraints(allowed, is_required, limit, excluded)


def labelled(
    parents: list[Scope], searched: list[str], names: list[str], constraints: Constraints
) -> Dag:
    """A search's result as a graph, in which arcs whose direction is arbitrary are `undecided`.

    `parents` and `constraints` follow the order of `searched`, and the graph that of `names`.
    """
    arcs = [(parent, child) for child, family in enumerate(parents) for parent in family]
    compelled = [(parent, child) for parent, child in arcs if constraints.excluded[child, parent]]
    undirected = Orientation.of_class(parents, compelled).undirected
    undecided = [(parent, child) for parent, child in arcs if child in undirected[parent]]

    def named(pairs: list[tuple[int, int]]) -> list[Arc]:
        return [(searched[parent], searched[child]) for parent, child in pairs]

    return Dag(names, named(arcs), undecided=named(undecided))


def _least_graph(names: Sequence[str], required: Iterable[Arc]) -> Dag:
    try:
        return Dag(names, required)
    except InputError as error:
        raise InputError("the required arcs are impossible: ", *error.args) from None


def _arc_matrix(dag: Dag, arcs: Iterable[Arc]) -> Bools:
    matrix = np.zeros((len(dag.nodes), len(dag.nodes)), bool)
    for arc in arcs:
        matrix[dag.arc_indices(arc)] = True
    return matrix


def _arcs_to_earlier_tiers(dag: Dag, tiers: Tiers) -> Bools:
    tier = np.full(len(dag.nodes), np.nan)  # A node in no tier is neither before nor after another.
    for position, members in enumerate(checked_list(tiers, "tiers")):
        for node in dag.indices(members):
            if not np.isnan(tier[node]):
                raise InputError(f"{dag.nodes[node]!r} is in two tiers")
            tier[node] = position
    return np.asarray(tier[:, None] > tier)


def _continuous_to_discrete(sizes: Sequence[int]) -> Bools:
    is_discrete = np.array(sizes, bool)
    return np.asarray(~is_discrete[:, None] & is_discrete)
