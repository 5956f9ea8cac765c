"""The one network type, and the integer-coded view of it that algorithms work on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from leibler.arrays import Bools, Floats, Ints, Scope, first_index
from leibler.errors import InputError, shorten
from leibler.graph.dag import Arc, Dag, notebook_picture
from leibler.network.nodes import Discrete, Gaussian, GPNode, Labelled, Node, configuration
from leibler.states import Levels, match_states

_EXACT_ROW = 1e-12
ROUNDED_ROW = 0.01 + 1e-12
"""How far from 1 a row of rounded probabilities may sum."""
_ROUNDED_ZERO = 1e-5
"""How far below 0 rounding may leave a probability that was found as 1 minus the others."""
_N = TypeVar("_N", Discrete, Gaussian)


class Predictor(NamedTuple):
    """A GP node's model, and for each of its inputs the node and how to code that node's states."""

    model: Any
    inputs: Scope
    codes: tuple[Ints | None, ...]

    def __call__(self, known: Mapping[int, Any]) -> Floats:
        """The probabilities of the model's classes in each row."""
        columns = [
            known[node] if code is None else code[known[node]]
            for node, code in zip(self.inputs, self.codes, strict=True)
        ]
        return np.asarray(self.model.probabilities(self.model.encoding.matrix(columns)))


class Family(NamedTuple):
    """A node and its parents by index. Every array has one leading axis for each discrete parent."""

    node: int
    discrete: Scope
    continuous: Scope
    table: Floats
    """Probabilities; or for a Gaussian node the intercept, then the weights."""
    sd: Floats | None = None
    undefined: Bools | None = None
    """The configurations, if any, where `table` and `sd` hold harmless stand-ins."""
    predictor: Predictor | None = None
    """For a GP node. Its `table` then takes the model's classes to its states."""

    @property
    def scope(self) -> Scope:
        """The discrete variables that the parameters depend on."""
        return (*self.discrete, self.node) if self.sd is None else self.discrete


class Network(Mapping[str, Node]):
    """A discrete, Gaussian or mixed Bayesian network: a read-only mapping from names to nodes.

    Args:
        nodes: The nodes, in any order. Rows of probabilities within 0.01 of summing to 1 are renormalised,
            and a probability from -1e-5 to 0 is taken for 0.
        undecided: The arcs whose direction is arbitrary; see `Dag`.
    """

    def __init__(self, nodes: Iterable[Node], *, undecided: Iterable[Arc] = ()) -> None:
        given = list(nodes.values() if isinstance(nodes, Mapping) else nodes)
        for node in given:
            if not isinstance(node, Node):
                raise InputError(f"a network is made of nodes such as Discrete, not {shorten(repr(node))}")
        if not given:
            raise InputError("a network needs at least one node")
        arcs = ((parent, node.name) for node in given for parent in node.parents)
        self._dag = Dag([node.name for node in given], arcs, undecided=undecided)
        resolved = [_resolve(given, index, parents) for index, parents in enumerate(self._dag.parent_indices)]
        self.members: tuple[Node, ...] = tuple(node for node, _ in resolved)
        self.families: tuple[Family, ...] = tuple(family for _, family in resolved)
        self.sizes = tuple(len(node.states) if isinstance(node, Labelled) else 0 for node in given)

    @property
    def nodes(self) -> tuple[str, ...]:
        """The names, in the order given."""
        return self._dag.nodes

    @property
    def dag(self) -> Dag:
        """The graph."""
        return self._dag

    @cached_property
    def states(self) -> Mapping[str, Levels]:
        """The states of each discrete node, and `None` for each continuous one."""
        return {node.name: node.states if isinstance(node, Labelled) else None for node in self.members}

    @classmethod
    def from_families(cls, families: Iterable[Family], states: Mapping[str, Levels], dag: Dag) -> "Network":
        """The network on `dag` with these parameters, whose indices follow the order of `states`."""
        names, nodes = list(states), dict[str, Node]()
        for index, _, _, table, sd, *_ in families:
            name = names[index]
            if sd is None:
                nodes[name] = Discrete(name, states[name] or (), table, dag.parents(name))
            else:
                nodes[name] = Gaussian(name, dag.parents(name), table[..., 0], table[..., 1:], sd)
        return cls([nodes[name] for name in names], undecided=dag.undecided)

    def shape(self, scope: Iterable[int]) -> tuple[int, ...]:
        """The shape of a table over these discrete nodes."""
        return tuple([self.sizes[node] for node in scope])

    def describe(self, node: int, scope: Scope, position: Sequence[int]) -> str:
        """Word a node and one configuration of the discrete nodes in `scope`."""
        return f"node {self.nodes[node]!r}{configuration(_discrete(self.members, scope), position)}"

    def __getitem__(self, name: str) -> Node:
        return self.members[self._dag.index(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.nodes)

    def __len__(self) -> int:
        return len(self.members)

    def _repr_svg_(self) -> str | None:
        return notebook_picture(self) or notebook_picture(self._dag)

    def __repr__(self) -> str:
        discrete = sum(map(bool, self.sizes))
        arcs = sum(map(len, self._dag.parent_indices))
        return f"<Network of {discrete} discrete and {len(self) - discrete} Gaussian nodes, {arcs} arcs>"


def require_network(value: object, role: str = "the network") -> None:
    """Refuse anything but a `Network`."""
    if not isinstance(value, Network):
        raise InputError(f"{role} must be a Network, not {shorten(repr(value))}; read_network opens one from a file")


def _discrete(nodes: Sequence[Node], indices: Scope) -> list[Labelled]:
    return [node for index in indices if isinstance(node := nodes[index], Labelled)]


def _resolve(nodes: Sequence[Node], index: int, parents: Scope) -> tuple[Node, Family]:
    """Check a node against its parents, and give its arrays their full shape."""
    node = nodes[index]
    discrete = tuple([parent for parent in parents if isinstance(nodes[parent], Labelled)])
    continuous = tuple([parent for parent in parents if parent not in discrete])
    switches = _discrete(nodes, discrete)
    if isinstance(node, Gaussian):
        node = _with_full_shape(node, switches, len(continuous))
        table, sd = np.concatenate([node.intercept[..., None], node.weights], axis=-1), node.sd
        undefined = np.isnan(table.sum(-1) + sd)
        if not np.count_nonzero(undefined):
            return node, Family(index, discrete, continuous, table, sd)
        table, sd = np.where(undefined[..., None], 0.0, table), np.where(undefined, 1.0, sd)
        return node, Family(index, discrete, continuous, table, sd, undefined)
    if isinstance(node, GPNode):
        codes = tuple(
            _codes(node, nodes[parent], levels) for parent, levels in zip(parents, node.parent_states, strict=True)
        )
        return node, Family(index, discrete, continuous, node.mixing, predictor=Predictor(node.model, parents, codes))
    if continuous:
        raise InputError(
            f"the discrete node {node.name!r} has the continuous parent {nodes[continuous[0]].name!r}; "
            "only a GP node can have one: see gp_nodes= in fit"
        )
    node = _with_normalised_rows(node, switches)
    undefined = np.isnan(node.probs[..., 0])
    if not np.count_nonzero(undefined):
        return node, Family(index, discrete, (), node.probs)
    table = np.where(undefined[..., None], 1 / len(node.states), node.probs)
    return node, Family(index, discrete, (), table, None, undefined)


def _codes(node: GPNode, parent: Node, levels: Levels) -> Ints | None:
    if isinstance(parent, Gaussian) != (levels is None):
        raise InputError(f"the model of node {node.name!r} takes {parent.name!r} as another kind of variable")
    return None if isinstance(parent, Gaussian) else np.array(match_states(parent.states, levels or ()))


def _shaped(node: Node, what: str, array: Floats, switches: list[Labelled], *last: tuple[str, int]) -> Floats:
    axes = [(repr(parent.name), len(parent.states)) for parent in switches] + list(last)
    shape = tuple(size for _, size in axes)
    if array.shape == shape:
        return array
    if array.ndim == 0 or (what == "weights" and array.shape == shape[-1:]):
        return np.broadcast_to(array, shape)
    meaning = f"an axis for each of: {', '.join(name for name, _ in axes)}" if axes else "a single number"
    raise InputError(f"node {node.name!r}: {what} has shape {array.shape}; expected {shape}, {meaning}")


def _replaced(node: _N, **arrays: Floats) -> _N:
    if all(getattr(node, name) is array for name, array in arrays.items()):
        return node
    node = copy(node)
    vars(node).update(arrays)
    return node


def _with_full_shape(node: Gaussian, switches: list[Labelled], regressors: int) -> Gaussian:
    if not regressors and node.weights.any():
        raise InputError(f"node {node.name!r} has weights but no continuous parents; name them in parents")
    return _replaced(
        node,
        intercept=_shaped(node, "intercept", node.intercept, switches),
        weights=_shaped(node, "weights", node.weights, switches, ("its continuous parents", regressors)),
        sd=_shaped(node, "sd", node.sd, switches),
    )


def _with_normalised_rows(node: Discrete, switches: list[Labelled]) -> Discrete:
    probs = _shaped(node, "probs", node.probs, switches, ("its own states", len(node.states)))
    positive = probs.min() >= 0
    if not positive:
        probs = np.where((probs < 0) & (probs >= -_ROUNDED_ZERO), 0.0, probs)
    totals = probs.sum(-1)
    error = np.abs(totals - 1)
    worst = error.max()
    if worst <= _EXACT_ROW and positive:
        return _replaced(node, probs=probs)
    if not (worst <= ROUNDED_ROW and positive):
        _check_rows(node.name, probs, switches)
    probs = probs / np.where(error > _EXACT_ROW, totals, 1.0)[..., None]
    probs.flags.writeable = False
    return _replaced(node, probs=probs)


def _check_rows(name: str, probs: Floats, switches: list[Labelled]) -> None:
    totals = probs.sum(-1)
    faults = (
        ((probs < 0).any(-1), "has a negative probability"),
        (np.isnan(totals) & ~np.isnan(probs).all(-1), "has NaN among numbers; an undefined row is all NaN"),
        (np.abs(totals - 1) > ROUNDED_ROW, "has probabilities that sum to {total:.6g}; expected 1, within 0.01"),
    )
    for rows, fault in faults:
        if rows.any():
            row = first_index(rows)
            raise InputError(f"node {name!r}{configuration(switches, row)} {fault.format(total=totals[row])}")
