"""bnlearn's fitted networks in R's .rds and .rda files. They are parsed as data; no R code runs."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from leibler.core.arrays import Floats
from leibler.core.errors import InputError, LeiblerError, listing, shorten
from leibler.core.extras import optional
from leibler.core.files import damaged, unpacker
from leibler.formats.parsing.builder import Contents, NetworkBuilder, states_disagree
from leibler.formats.parsing.r_workspace import HEADERS, parse_workspace

_SHORT_SEQUENCE = 256
"""An R sequence up to this long is always expanded."""
_LONG_SEQUENCES_IN_ALL = 2_000_000
"""The most numbers that longer ones may expand to."""


def read(content: bytes) -> Contents:
    fitted = _parse(content)
    builder = NetworkBuilder(content)
    for name, node in fitted.items():
        with damaged(f"node {str(name)!r}"):
            builder.declare(str(name), _levels(node["prob"], 0) if "prob" in node else None)
    for name, node in fitted.items():
        with damaged(f"node {str(name)!r}"):
            _read_node(str(name), node, builder)
    return builder.contents()


def _parse(content: bytes) -> Any:
    """The file's bn.fit object, as a dict from each node's name to its fields."""
    rdata = optional("rdata")
    if unpacker(content):
        raise InputError("the file is compressed twice; unpack it once")
    try:
        # It warns of each R class that it has no Python type for.
        with warnings.catch_warnings(action="ignore"):
            parsed = _r_objects(content, rdata)
            found = replace(parsed, object=_the_network(parsed.object))
            return rdata.conversion.convert(found, default_encoding="utf-8")
    except LeiblerError:
        raise
    except Exception as error:  # The library raises whatever a damaged file happens to cause.
        raise InputError(
            f"this is no R file with a bn.fit object that can be read "
            f"({shorten(repr(error), 120)}); in R, save the network alone with saveRDS"
        ) from None


def _r_objects(content: bytes, rdata: Any) -> Any:
    """Everything in the file, parsed but not converted."""
    try:
        return rdata.parser.parse_data(content, altrep_constructor_dict=_bounded_sequences(rdata))
    except ValueError:  # A type of object that the library does not know.
        if not content.startswith(HEADERS):
            raise
    return parse_workspace(content, _bounded_sequences(rdata))


def _bounded_sequences(rdata: Any) -> dict[bytes, Any]:
    """R stores `1:1e9` in three numbers. Past a limit, which no network reaches, it is empty."""
    room = _LONG_SEQUENCES_IN_ALL
    constructors = dict(rdata.parser.DEFAULT_ALTREP_MAP)

    def bounded(expand: Any, state: Any) -> Any:
        nonlocal room
        length, *start_and_step = state.value
        if length > max(room, _SHORT_SEQUENCE):
            length = 0
        room -= length
        return expand(replace(state, value=[length, *start_and_step]))

    for kind in (b"compact_intseq", b"compact_realseq"):
        constructors[kind] = partial(bounded, constructors[kind])
    return constructors


def _the_network(saved: Any) -> Any:
    """The one bn.fit among the R objects. Only it is converted, since not every object can be."""
    if _is_fitted(saved):
        return saved
    networks = {name: value for name, value in _members(saved).items() if _is_fitted(value)}
    if len(networks) == 1:
        return next(iter(networks.values()))
    if networks:
        raise InputError(
            f"the file holds the bn.fit objects {listing(networks)}; save one with saveRDS"
        )
    raise InputError(
        "the file holds no bn.fit object; in R, save the result of bn.fit() with saveRDS"
    )


def _is_fitted(value: Any) -> bool:
    """Judged by the fields, since the class may be missing."""
    nodes = [_members(node).keys() for node in _members(value).values()]
    return bool(nodes) and all(
        "parents" in node and node & {"prob", "coefficients"} for node in nodes
    )


def _members(value: Any) -> dict[str, Any]:
    """The named parts of an R list or pairlist, such as a workspace; none for any other object."""
    members = {}
    if value.info.type.name == "VEC" and value.attributes is not None:
        names = _members(value.attributes).get("names")
        if names is not None:
            members = dict(zip(map(_text, names.value), value.value, strict=False))
    while value.info.type.name == "LIST" and value.tag is not None:
        symbol = value.tag.referenced_object or value.tag
        members[_text(symbol.value)] = value.value[0]
        value = value.value[1]
    return members


def _text(characters: Any) -> str:
    return bytes(characters.value or b"").decode(errors="backslashreplace")


def _read_node(name: str, node: Any, builder: NetworkBuilder) -> None:
    parents = [str(parent) for parent in node["parents"]]
    shape = builder.shape(name, parents)
    if "prob" in node:
        probs, levels = _probabilities(name, node["prob"], parents)
        builder.add_table(name, parents, _aligned(name, parents, probs, levels, builder))
        return
    regressors = builder.continuous_among(parents)
    table, levels = _regressions(node, regressors, mixed=len(regressors) < len(parents))
    table = _aligned(name, parents, table, levels, builder)
    builder.add_regression(name, parents, table[..., :-1].reshape(shape), sd=table[..., -1])


def _aligned(
    name: str,
    parents: list[str],
    table: Floats,
    levels: dict[str, list[str]],
    builder: NetworkBuilder,
) -> Floats:
    """The table with its axes in the order of the parents, and each in that of its states.

    `levels` has the parent and the states of each axis but the last, as the file orders them.
    """
    discrete = [parent for parent in parents if builder.states[parent] is not None]
    table = np.where(np.isnan(table), np.nan, table)  # R's NA is a NaN that signals in arithmetic.
    axes = list(levels)
    table = table.transpose(*[axes.index(parent) for parent in discrete], -1)
    for axis, parent in enumerate(discrete):
        states = builder.states[parent] or ()
        if sorted(levels[parent]) != sorted(states):
            raise states_disagree(name, parent)
        position_of = {level: position for position, level in enumerate(levels[parent])}
        table = table.take([position_of[state] for state in states], axis)
    return table


def _probabilities(name: str, prob: Any, parents: list[str]) -> tuple[Floats, dict[str, list[str]]]:
    """The table with the node's own states last, and the parent and levels of each other axis."""
    axes = [str(axis) for axis in prob.dims[1:]]
    if len(axes) != len(parents):
        raise InputError(
            f"node {name!r} has the parents [{listing(parents)}], but its table has "
            f"{len(axes)} axes for parents; in R, build the network again with bn.fit or custom.fit"
        )
    if sorted(axes) != sorted(parents):  # Unnamed axes follow the parents.
        axes = parents
    levels = {parent: _levels(prob, axis) for axis, parent in enumerate(axes, start=1)}
    return np.moveaxis(np.asarray(prob, dtype=float), 0, -1), levels


def _regressions(
    node: Any, regressors: list[str], mixed: bool
) -> tuple[Floats, dict[str, list[str]]]:
    """The table with coefficients and sd last, and the parent and levels of each other axis."""
    levels = {}
    if mixed:
        levels = {str(parent): list(map(str, each)) for parent, each in node["dlevels"].items()}
    sd = np.asarray(node["sd"], float).ravel()
    table = np.vstack([_coefficients(node["coefficients"], regressors), sd])
    # Configurations are numbered with the first discrete parent varying fastest.
    table = table.reshape(-1, *map(len, levels.values()), order="F")
    return np.moveaxis(table, 0, -1), levels


def _levels(table: Any, axis: int) -> list[str]:
    """The labels along one axis of an R array."""
    return [str(level) for level in table.coords[table.dims[axis]].values]


def _coefficients(given: Any, regressors: list[str]) -> Any:
    """A row for the intercept and for each regressor, and a column for each configuration."""
    values = np.asarray(given, dtype=float).reshape(1 + len(regressors), -1)
    if not hasattr(given, "coords") or given.dims[0] not in given.coords:
        return values
    labels = _levels(given, 0)
    if set(labels[1:]) != set(regressors):
        return values
    return values[[0, *map(labels.index, regressors)]]
