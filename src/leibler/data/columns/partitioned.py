"""A Dask DataFrame as typed columns that stay on the workers, with the same states in every partition."""

import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import pandas as pd

from leibler.core.arguments import Names
from leibler.core.errors import InputError
from leibler.core.parts import Parts, is_dask
from leibler.core.states import Levels
from leibler.data.columns.kinds import MOST_STATES, infer
from leibler.data.columns.source import Source
from leibler.data.columns.typed import (
    States,
    column_kinds,
    column_places,
    declared_states,
    encoded,
    typed,
)
from leibler.data.dataset import Heading, Table
from leibler.data.io.opening import load
from leibler.data.io.parquet import saved_states

Counts = dict[str, Counter[Any]]


@dataclass(frozen=True, eq=False)
class Partitioned(Heading):
    """Stands in for a `Table` wherever sums over the rows are enough."""

    parts: Parts
    count: int
    gaps: Mapping[str, int]
    weights: None = None
    ranks: None = None

    def missing(self) -> dict[str, int]:
        return {name: count for name, count in self.gaps.items() if name in self.states}

    def select(self, names: Iterable[str]) -> "Partitioned":
        states = {name: self.states[name] for name in names}
        return (
            self
            if list(states) == self.names
            else replace(self, states=states, parts=self.parts.map(Table.select, list(states)))
        )

    def completed(self, parts: Parts) -> "Partitioned":
        return replace(self, parts=parts, gaps={})


AnyTable = Table | Partitioned


def typed_anywhere(
    data: Any,
    nodes: Sequence[str] | None = None,
    *,
    discrete: Names = (),
    continuous: Names = (),
    drop: Names = (),
    states: States = None,
) -> AnyTable:
    """As `typed`, which see, but a Dask DataFrame is not gathered."""
    if isinstance(data, Partitioned):
        return data if nodes is None else data.select(nodes)
    if not is_dask(data):
        return typed(
            data, nodes, discrete=discrete, continuous=continuous, drop=drop, states=states
        )
    outline, given, parts = (
        load(data._meta),
        declared_states(states),
        Parts(data.to_delayed(), remote=True),
    )
    kinds = column_kinds(outline, discrete, continuous, drop)
    places = column_places(outline, nodes, given, kinds)
    open_ = [
        column
        for name, column in places.items()
        if name not in given and kinds.get(column) != "continuous"
    ]
    counts = parts.reduce(_merged, _value_counts, open_) if open_ else {}
    levels = {
        name: _levels(outline, column, counts[column], kinds.get(column) == "discrete")
        if column in counts
        else given.get(name)
        for name in (places if nodes is None else nodes)
        for column in [places.get(name, name)]
    }
    parts = parts.map(_encoded, places, levels)
    gaps = parts.reduce(operator.add, _gaps)
    if not (count := gaps.pop(None, 0)):
        raise InputError("the table has no rows")
    return Partitioned(levels, parts, count, gaps)


def _value_counts(frame: pd.DataFrame, columns: list[str]) -> Counts:
    """Enough of each column's values to type it. A categorical counts its list of categories once."""
    source = load(frame)
    counts: Counts = {}
    for column in columns:
        series = source.frame[column]
        if isinstance(series.dtype, pd.CategoricalDtype):
            counts[column] = Counter([tuple(series.dtype.categories.tolist())])
            continue
        many = series.dtype.kind == "f" and series[: 4 * MOST_STATES].nunique() > MOST_STATES
        found = series[: 4 * MOST_STATES if many else None].value_counts()
        counts[column] = Counter(found[found > 0].iloc[: MOST_STATES + 1].to_dict())
    return counts


def _merged(first: Counts, second: Counts) -> Counts:
    merged = {}
    for column, counts in first.items():
        both = counts + second[column]
        of_categories = isinstance(next(iter(both), None), tuple)
        merged[column] = both if of_categories else Counter(dict(both.most_common(MOST_STATES + 1)))
    return merged


def _levels(outline: Source, column: str, counts: Counter[Any], discrete: bool) -> Levels:
    """Type a column by the usual rules, on a stand-in whose values recur as often as those rules can tell."""
    dtype = outline.frame[column].dtype
    if isinstance(dtype, pd.CategoricalDtype):
        if "__UNKNOWN_CATEGORIES__" in dtype.categories:
            return _categories(outline, column, [each for each in counts if each])
        return infer(outline, column, discrete)[0]
    if discrete and len(counts) > MOST_STATES:
        raise InputError(
            f"the column {column!r} has more than {MOST_STATES:,} values; give its states"
        )
    values = pd.Series(list(counts)).repeat(
        [min(count, 2 * MOST_STATES) for count in counts.values()]
    )
    return infer(
        Source(values.sample(frac=1, random_state=0, ignore_index=True).to_frame(column)),
        column,
        discrete,
    )[0]


def _categories(outline: Source, column: str, lists: list[tuple[Any, ...]]) -> Levels:
    """The states of a categorical column, from the different lists of categories in its partitions."""
    values = list(dict.fromkeys(chain.from_iterable(lists)))
    if states := saved_states(outline.frame.attrs, column, values):
        return states
    # Only partitions that agree have declared an order.
    stand_in = pd.Series(values, dtype=pd.CategoricalDtype(values) if len(lists) == 1 else object)
    return infer(Source(stand_in.to_frame(column)), column, discrete=True)[0]


def _encoded(frame: pd.DataFrame, places: dict[str, str], levels: dict[str, Levels]) -> Table:
    source = load(frame)
    return Table(
        levels, [encoded(source, places.get(name), states) for name, states in levels.items()]
    )


def _gaps(table: Table) -> Counter[Any]:
    return Counter[Any](table.missing()) + Counter({None: table.count})
