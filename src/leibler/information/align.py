"""Restating one network's nodes in another's indices and states."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leibler.core.arrays import Floats
from leibler.core.errors import InputError, listing
from leibler.core.memory import Budget
from leibler.core.states import State, match_states
from leibler.graph.distance import require_same_nodes
from leibler.network import Conditional, ConditionalTable, Family, Labelled, LinearGaussian, Network
from leibler.network.network import require_network


class Aligned(NamedTuple):
    """Q's families in P's terms, in P's order of nodes."""

    conditionals: list[Conditional]
    surplus: dict[int, Floats]
    """For a node with states that P lacks, the probability that each row gives to those."""


def align(p: Network, q: Network, budget: Budget) -> tuple[Aligned, Budget]:
    """Match nodes by name and states by label. Also returns what the new tables leave of the budget.

    A state that Q lacks gets probability zero, and the rows of its children are undefined there.
    """
    require_network(p, "P")
    require_network(q, "Q")
    require_same_nodes(p.nodes, q.nodes, ("P", "Q"))
    positions = _state_positions(p, q)
    families = list(q.conditionals)
    surplus: dict[int, Floats] = {}
    if p.nodes != q.nodes:
        index = [p.dag.index(name) for name in q.nodes].__getitem__
        for each in q.conditionals:
            family = Family.of(index(each.node), tuple(map(index, each.family.parents)), p.sizes)
            families[family.node] = replace(each, family=family)
    if not positions:
        return Aligned(families, surplus), budget
    sizes = [
        _new_bytes(p, family)
        for family in families
        if not positions.keys().isdisjoint(family.scope)
    ]
    budget.require(sum(sizes) + 2 * max(sizes), "putting Q's states in P's order")
    for node, family in enumerate(families):
        for axis, parent in enumerate(family.discrete):
            if parent in positions:
                family = _with_parent_states(family, axis, positions[parent])
        if node in positions:
            kept = np.array(positions[node])
            surplus[node] = np.delete(family.table, kept[kept >= 0], axis=-1).sum(-1)
            family = replace(
                family,
                **{
                    "mixing" if family.predictor else "probs": family.table[..., kept] * (kept >= 0)
                },
            )
        families[node] = family
    return Aligned(families, surplus), budget.less(sum(sizes), "putting Q's states in P's order")


def _new_bytes(p: Network, family: Conditional) -> int:
    if family.predictor:
        return family.table.nbytes
    return (
        8
        * math.prod(p.shape(family.scope))
        * (1 if family.sd is None else 2 + len(family.continuous))
    )


def _state_positions(p: Network, q: Network) -> dict[int, list[int]]:
    """Where the states differ, the position in Q of each of P's, or -1."""
    positions, faults = {}, []
    for index, (ours, theirs) in enumerate(
        zip(p.members, map(q.__getitem__, p.nodes), strict=True)
    ):
        if bool(p.sizes[index]) != isinstance(theirs, Labelled):
            faults.append(f"{ours.name!r} is {ours.kind} in P and {theirs.kind} in Q")
        elif isinstance(ours, Labelled) and isinstance(theirs, Labelled):
            if repr(ours.states) == repr(theirs.states):
                continue
            positions[index] = _pair_states(ours.states, theirs.states)
            if max(positions[index]) < 0:
                faults.append(
                    f"{ours.name!r} has the states {listing(ours.states)} in P and {listing(theirs.states)} in Q"
                )
    if faults:
        more = f"; and {len(faults) - 8} more" if len(faults) > 8 else ""
        raise InputError(f"P and Q cannot be compared: {'; '.join(faults[:8])}{more}")
    return positions


def _pair_states(ours: tuple[State, ...], theirs: tuple[State, ...]) -> list[int]:
    """Only mutual matches count, so that "1" and "01" cannot both claim one state."""
    back = match_states(theirs, ours)
    return [j if j >= 0 and back[j] == i else -1 for i, j in enumerate(match_states(ours, theirs))]


def _with_parent_states(family: Conditional, axis: int, positions: list[int]) -> Conditional:
    if family.predictor:
        inputs = zip(family.family.parents, family.codes, strict=True)
        codes = (
            code[positions] if code is not None and node == family.discrete[axis] else code
            for node, code in inputs
        )
        return replace(family, codes=tuple(codes))
    table = family.table.take(positions, axis)
    undefined = np.zeros(table.shape[:-1], bool)
    np.moveaxis(undefined, axis, 0)[np.less(positions, 0)] = True
    if family.undefined is not None:
        undefined |= family.undefined.take(positions, axis)
    sd = None if family.sd is None else np.where(undefined, 1.0, family.sd.take(positions, axis))
    if sd is None:
        table[undefined] = 1 / table.shape[-1]
    marks = undefined if undefined.any() else None
    if sd is None:
        return ConditionalTable(family.family, table, undefined=marks)
    return LinearGaussian(family.family, table, sd, undefined=marks)
