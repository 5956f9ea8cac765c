"""The linear predictor of a node whose parents add up: a logistic, ordinal or additive one.

Each parent gives some terms, and the terms follow the order of the parents:

- a continuous parent gives one: its value, or its logarithm if it is lognormal;
- a discrete parent gives an indicator for each state but its first;
- a discrete parent that enters by value gives one: `state_values`.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leibler.core.arrays import Floats, expand
from leibler.core.errors import InputError, listing
from leibler.core.states import State
from leibler.graph.family import Family
from leibler.network.evidence import Evidence
from leibler.network.nodes.base import Labelled, Node

_MOST_LISTED = 2**21
"""A predictor whose table would hold more numbers than this is never listed."""
_MOST_AXES = 30


def state_values(states: Sequence[State]) -> Floats:
    """The number by which each ordered state enters: itself if all are numbers, else its rank."""
    if all(isinstance(state, int | float) for state in states):
        values = np.array(states, dtype=np.float64)
        if (np.diff(values) > 0).all():
            return values
    return np.arange(len(states), dtype=np.float64)


def coding(states: Sequence[State], by_value: bool) -> Floats:
    """A discrete parent's terms in each of its states: (states, terms)."""
    return state_values(states)[:, None] if by_value else np.eye(len(states))[:, 1:]


def term_names(parents: Sequence[Node], by_value: Collection[str]) -> list[str]:
    """The name of each term, such as `age`, `log(income)` and `smoker=yes`."""
    names = []
    for parent in parents:
        if isinstance(parent, Labelled) and parent.name not in by_value:
            names += [f"{parent.name}={state}" for state in parent.states[1:]]
        else:
            names.append(f"log({parent.name})" if parent.log_scale else parent.name)
    return names


def checked_by_value(name: str, by_value: Iterable[str], parents: Sequence[str]) -> tuple[str, ...]:
    """The parents that enter by value, in the order of `parents`."""
    chosen = {by_value} if isinstance(by_value, str) else set(by_value)
    if strays := chosen.difference(parents):
        raise InputError(
            f"node {name!r} has {listing(sorted(strays))} in by_value, but no such parent"
        )
    return tuple(parent for parent in parents if parent in chosen)


def require_terms(node: Node, what: str, found: int, names: Sequence[str]) -> None:
    """Refuse an array whose first axis is not one for each term."""
    if found != len(names):
        raise InputError(
            f"node {node.name!r}: {what} has {found} rows; expected {len(names)}, one for each of "
            f"the terms [{listing(names)}]"
        )


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """Some outputs, each an intercept plus an effect of each parent."""

    family: Family
    intercept: Floats
    """(outputs,)."""
    effects: tuple[Floats, ...]
    """For each discrete parent, (states, outputs)."""
    slopes: Floats
    """(continuous parents, outputs)."""

    @classmethod
    def of(
        cls,
        family: Family,
        parents: Sequence[Node],
        by_value: Collection[str],
        intercept: Floats,
        weights: Floats,
    ) -> Self:
        """From `weights` of (terms, outputs)."""
        effects = []
        continuous = []
        start = 0
        for parent in parents:
            if isinstance(parent, Labelled):
                terms = coding(parent.states, parent.name in by_value)
                effects.append(terms @ weights[start : start + terms.shape[1]])
                start += terms.shape[1]
            else:
                continuous.append(start)
                start += 1
        return cls(family, intercept, tuple(effects), weights[continuous])

    def at(self, rows: Evidence) -> Floats:
        """(outputs, rows), where every parent is known."""
        total = np.repeat(self.intercept[:, None], rows.count, axis=1)
        for parent, effects in zip(self.family.discrete, self.effects, strict=True):
            total += effects.T.take(rows.known[parent], axis=1)
        for parent, slopes in zip(self.family.continuous, self.slopes, strict=True):
            total += slopes[:, None] * rows.known[parent]
        return total

    @property
    def listable(self) -> bool:
        """Whether `by_configuration` is of a size to hold."""
        numbers = math.prod(map(len, self.effects)) * (len(self.intercept) + len(self.slopes))
        return numbers <= _MOST_LISTED and len(self.effects) < _MOST_AXES

    def by_configuration(self) -> Floats:
        """(discrete parents..., outputs), with every continuous parent at 0."""
        discrete = self.family.discrete
        total = expand(self.intercept, (), discrete)
        for parent, effects in zip(discrete, self.effects, strict=True):
            total = total + expand(effects, (parent,), discrete)
        return total
