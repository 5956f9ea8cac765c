"""Building and listing tables of probabilities, for every format that holds them."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Floats, first_index
from leibler.core.errors import InputError, TooLargeError, listing, shorten
from leibler.formats.parsing.limits import allowance, require_room
from leibler.graph.dag import checked_names
from leibler.network import Discrete, Gaussian, Network, Node


class Contents(NamedTuple):
    """What a reader found."""

    network: Network
    notes: Sequence[str] = ()
    """What it filled in or left out, which the user is told."""


class Tables:
    """The variables that a file declares, and their tables as the reader finds them."""

    def __init__(self, content: bytes) -> None:
        self.states: dict[str, Sequence[str] | None] = {}
        self._nodes: dict[str, Node] = {}
        self._lines: dict[str, int] = {}
        self._line = 0
        self._room = allowance(content)
        self.notes: list[str] = []

    @contextmanager
    def at(self, line: int) -> Iterator[None]:
        """Work on what starts at this line, and give the line to any error that has none."""
        self._line = line
        try:
            yield
        except (InputError, TooLargeError) as error:
            if not line or str(error).startswith("line "):
                raise
            raise type(error)(f"line {line}: {error}") from None

    def declare(self, name: str, states: Sequence[str] | None) -> None:
        """With no states, the node is continuous."""
        checked_names([name], "nodes")
        _require_decoded([name, *(states or ())])
        if name in self.states:
            raise InputError(f"node {name!r} is declared twice")
        if states is not None and (not states or len(set(states)) < len(states)):
            raise InputError(
                f"node {name!r} needs one or more distinct states, not [{listing(states)}]"
            )
        self.states[name], self._lines[name] = states, self._line

    def shape(self, name: str, parents: Sequence[str]) -> tuple[int, ...]:
        """The shape of a node's probabilities or coefficients. Call it before building them: it enforces the limits."""
        for node in (name, *parents):
            if node not in self.states:
                raise InputError(f"the table of {name!r} names {node!r}, which is not declared")
        sizes, own = (
            [len(states) for parent in parents if (states := self.states[parent])],
            self.states[name],
        )
        if own and len(sizes) < len(parents):
            raise InputError(f"the discrete node {name!r} has a continuous parent")
        shape = (*sizes, len(own) if own else 1 + len(parents) - len(sizes))
        require_room(name, shape, self._room)
        return shape

    def certain(self, name: str, parents: Sequence[str], outcomes: Sequence[str | None]) -> Floats:
        """The table of a deterministic node, from its state, if any, in each configuration."""
        shape = self.shape(name, parents)
        rows = math.prod(shape[:-1])
        index = {state: i for i, state in enumerate(self.states[name] or ())}
        if len(outcomes) != rows or not index.keys() >= set(outcomes) - {None}:
            raise InputError(f"node {name!r} needs one of {listing(index)} in each of {rows} rows")
        positions = np.array([-1 if state is None else index[state] for state in outcomes])
        table: Floats = np.equal.outer(positions, range(shape[-1])).astype(float)
        table[positions < 0] = np.nan
        return table.reshape(shape)

    def flat(
        self, name: str, parents: Sequence[str], values: Floats, child_first: bool = False
    ) -> Floats:
        """Shape a flat table, in which the last parent varies faster than the first."""
        shape = self.shape(name, parents)
        if values.size != math.prod(shape):
            raise InputError(
                f"node {name!r} has {values.size} probabilities; expected {math.prod(shape)}"
            )
        return (
            np.moveaxis(values.reshape(shape[-1], *shape[:-1]), 0, -1)
            if child_first
            else values.reshape(shape)
        )

    def flat_as_agrum(self, name: str, parents: Sequence[str], values: Floats) -> Floats:
        """Shape a flat table in which the node varies fastest, and then its first parent."""
        backwards = self.flat(name, parents[::-1], values)
        return np.moveaxis(backwards.T, 0, -1)

    def from_rows(
        self,
        name: str,
        parents: Sequence[str],
        positions: Sequence[int],
        values: Floats,
        default: Floats | None,
    ) -> Floats:
        """Place rows by their flat positions. Each must be given once, unless there is a default."""
        shape = self.shape(name, parents)
        given = np.bincount(np.array(positions, np.intp), minlength=math.prod(shape[:-1])).reshape(
            shape[:-1]
        )
        if len(positions) != given.size or not given.all():
            for rows, fault in (
                (given > 1, "two rows"),
                ((given == 0) & (default is None), "no row"),
            ):
                if rows.any():
                    states = (self.states[parent] or () for parent in parents)
                    labels = [each[i] for each, i in zip(states, first_index(rows), strict=True)]
                    raise InputError(f"node {name!r} has {fault} for ({', '.join(labels)})")
        table = np.empty(shape)
        if default is not None:
            table[...] = default
        table.reshape(-1, shape[-1])[positions] = values.reshape(-1, shape[-1])
        return table

    def add(
        self, name: str, parents: Sequence[str], table: Floats, sd: Floats | None = None
    ) -> None:
        if name in self._nodes:
            raise InputError(f"node {name!r} has two tables")
        self._room -= table.size
        self._lines[name] = self._line
        if sd is None:
            self._nodes[name] = Discrete(name, self.states[name] or (), table, parents)
        else:
            self._nodes[name] = Gaussian(name, parents, table[..., 0], table[..., 1:], sd)

    def note_findings(self, observed: Sequence[str]) -> None:
        """Tell of evidence that was saved with the network."""
        if observed:
            self.notes.append(
                f"the evidence that the file holds for {listing(observed)} is no part of the "
                "network, and was left out; give it to each query that needs it"
            )

    def contents(self) -> Contents:
        if missing := [name for name in self.states if name not in self._nodes]:
            with self.at(self._lines[missing[0]]):
                raise InputError(f"there is no table for {listing(missing)}")
        try:
            return Contents(Network(self._nodes[name] for name in self.states), self.notes)
        except InputError as error:
            lines = (
                line
                for name, line in self._lines.items()
                if str(error).startswith(f"node {name!r}")
            )
            with self.at(next(lines, 0)):
                raise


def _require_decoded(labels: list[str]) -> None:
    """Refuse a name with a byte that is not UTF-8. In a comment, such a byte is harmless."""
    try:
        "".join(labels).encode()
    except UnicodeEncodeError as error:
        label = next(label for label in labels if error.object[error.start] in label)
        shown = label.encode(errors="replace").decode()
        raise InputError(
            f"the name {shorten(shown)!r} is not UTF-8; save the file as UTF-8"
        ) from None


def not_a_network(name: str, kind: str) -> InputError:
    """The refusal of a node that a Bayesian network cannot have."""
    if kind.lower() in ("decision", "utility", "mau"):
        return InputError(
            f"{name!r} is a {kind.lower()} node, so this is an influence diagram, not a Bayesian network"
        )
    if kind == "temporal":
        return InputError(
            f"{name!r} is a temporal node, so this is a dynamic network; unroll it first"
        )
    return InputError(
        f"{name!r} is of the kind {shorten(kind)!r}, which is not read; turn it into a plain table first"
    )


def require_plain(net: Network, format: str, kinds: tuple[type, ...]) -> None:
    """Refuse other kinds of node, undefined rows, and states that differ only in type."""
    for node, family in zip(net.members, net.conditionals, strict=True):
        if type(node) not in kinds:
            raise cannot_hold(format, f"the {node.kind} node {node.name!r}")
        if family.undefined is not None:
            where = net.describe(family.node, family.discrete, first_index(family.undefined))
            raise cannot_hold(format, f"the undefined row of {where}")
        if len(set(map(str, net.states[node.name] or ()))) < net.sizes[family.node]:
            raise cannot_hold(format, f"the states of {node.name!r}, which are alike as text")


def discrete_nodes(net: Network, format: str) -> list[Discrete]:
    """The nodes, for a format that holds only complete tables of probabilities."""
    require_plain(net, format, (Discrete,))
    return [node for node in net.members if isinstance(node, Discrete)]


def identifier(label: object, format: str, digit_first: bool = False) -> str:
    if not re.fullmatch(r"\w+" if digit_first else r"[^\W\d]\w*", str(label)):
        raise cannot_name(format, label, "as it takes only letters, digits and underscores")
    return str(label)


def cannot_hold(format: str, what: str) -> InputError:
    return InputError(f"{format} cannot hold {what}; write a .json file instead")


def cannot_name(format: str, label: object, why: str) -> InputError:
    return InputError(
        f"{format} cannot hold the name {label!r}, {why}; pass rename=True, or write a .json file"
    )


def rows_text(node: Discrete, separator: str) -> list[str]:
    """Each row at full precision, with the last parent varying fastest."""
    return [
        separator.join(map(repr, row)) for row in node.probs.reshape(-1, len(node.states)).tolist()
    ]
