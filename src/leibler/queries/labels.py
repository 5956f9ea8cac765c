"""Turning a user's names and values into indices and codes."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leibler.core.arguments import Names
from leibler.core.arrays import Floats, Scope, code_type, log
from leibler.core.errors import ImpossibleEvidenceError, InputError, Remedy, listing, shorten
from leibler.network import Labelled, Network
from leibler.network.evidence import Evidence
from leibler.network.network import require_network

Observed = Mapping[str, Any] | None
"""Evidence as a user gives it."""


def encode_evidence(net: Network, evidence: Observed) -> Evidence:
    """Code a mapping from names to a state, a number, or the likelihood of each state.

    A node on the log scale gets its number's logarithm.
    """
    require_network(net)
    known: dict[int, NDArray[Any]] = {}
    soft = {}
    for name, value in as_dict(evidence).items():
        index = net.dag.index(name)
        node = net.members[index]
        if not isinstance(node, Labelled):
            number = _number(value, f"the value of {name!r}")
            if index in net.logged and number <= 0:
                raise not_positive(node.name, number)
            known[index] = np.log([number]) if index in net.logged else np.array([number])
        elif isinstance(value, Mapping):
            soft[index] = log(_likelihoods(node, value))
        else:
            known[index] = np.array([node.index(value)], code_type(len(node.states)))
    return Evidence(count=1, known=known, soft=soft)


def not_positive(name: str, value: float, place: str = "") -> InputError:
    """The error for a value that has no logarithm. `place` words its row."""
    where = f" in {place}" if place else ""
    return InputError(
        f"{name!r} is {value:g}{where}, but the network has it on the log scale, where values "
        "are above 0; correct the value, or fit the network with ",
        Remedy("scales", wording=f"scales={{{name!r}: 'linear'}}"),
    )


def given_numbers(net: Network, evidence: Observed) -> dict[int, float]:
    """By position, the values of continuous nodes in valid evidence, in the user's units."""
    given = {net.dag.index(name): value for name, value in as_dict(evidence).items()}
    return {node: float(value) for node, value in given.items() if not net.sizes[node]}


def as_dict(evidence: Observed) -> dict[str, Any]:
    """A mapping, or a row of a frame."""
    if evidence is not None and not hasattr(evidence, "items"):
        raise InputError(
            f"expected a dict such as {{'rain': 'yes'}}, not {shorten(repr(evidence))}"
        )
    return {} if evidence is None else dict(evidence.items())


def _number(value: Any, what: str) -> float:
    """A finite number. `what` names it in a refusal."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{what} must be a finite number, not {shorten(repr(value))}")
    return number


def _likelihoods(node: Labelled, given: Mapping[Any, Any]) -> Floats:
    """(states,): soft evidence, which must cover every state."""
    values = np.full(len(node.states), np.nan)
    for state, value in given.items():
        values[node.index(state)] = _number(value, f"the likelihood of {node.name}={state!r}")
    if not (values >= 0).all():
        raise InputError(
            f"soft evidence on {node.name!r} needs a likelihood of 0 or more "
            f"for {listing(node.states)}"
        )
    return values


def target_indices(net: Network, targets: Names | None) -> Scope:
    """The positions of one name or several; of every node for `None`."""
    return tuple(range(len(net))) if targets is None else net.dag.indices(targets)


def impossible(evidence: Observed) -> ImpossibleEvidenceError:
    """The error for evidence of probability zero."""
    pairs = ", ".join(f"{name}={value!r}" for name, value in as_dict(evidence).items())
    return ImpossibleEvidenceError(
        f"the evidence {shorten(pairs, 200)} has probability zero in this network, "
        "so it has no posterior"
    )
