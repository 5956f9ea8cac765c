"""Splitting what a row leaves hidden into parts that are independent given what it observes.

Only the ancestors of the evidence and of the questions matter. Among them, two hidden nodes are in
one part if they share a family. A row with scattered gaps has several small parts, and the rows of
a table share few distinct ones, however many patterns of gaps they have.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leibler.core.arrays import Ints, Scope, distinct_rows, is_missing
from leibler.graph.walks import components, reachable
from leibler.inference.exactness import lacks_closed_form
from leibler.network.evidence import Evidence
from leibler.network.structure import Structure


class Part(NamedTuple):
    """Some hidden nodes, with the observed ones that have a parent among them."""

    hidden: Scope
    observed: Scope
    numerical: bool
    """Whether one of them has no closed form, given the evidence."""

    @property
    def nodes(self) -> Scope:
        return self.hidden + self.observed

    def evidence(self, structure: Structure, table: Evidence, rows: Ints) -> Evidence:
        """All that bears on the part, in some of the rows that have it."""
        parents = (parent for node in self.nodes for parent in structure.families[node].parents)
        columns = table.columns
        seen = sorted({*self.observed, *parents}.difference(self.hidden))
        soft = {node: logs for node, logs in table.soft.items() if node in self.hidden}
        return Evidence(len(rows), {node: columns[node][rows] for node in seen}, soft=soft)


def parts_of_row(
    structure: Structure, known: Collection[int], asked: Sequence[Scope]
) -> list[Part]:
    """The parts of a row that observes the `known` nodes. Each group in `asked` is kept in one."""
    starts = [*known, *(node for group in asked for node in group)]
    needed = sorted(reachable(structure.dag.parent_indices, starts))
    hidden = set(needed).difference(known)
    members = {}
    for node in needed:
        parents = structure.families[node].parents
        if node in hidden or not hidden.isdisjoint(parents):
            members[node] = [each for each in (node, *parents) if each in hidden]
    groups = ([node for node in group if node in hidden] for group in asked)
    label = components([*members.values(), *groups])
    families = defaultdict(list)
    for node, free in members.items():
        families[label[free[0]]].append(node)
    return [
        Part(
            hidden=tuple([node for node in nodes if node in hidden]),
            observed=tuple([node for node in nodes if node not in hidden]),
            numerical=any(lacks_closed_form(structure, node, known) for node in nodes),
        )
        for nodes in families.values()
    ]


def parts_of_table(
    structure: Structure, evidence: Evidence, asked: Iterable[Scope] = ()
) -> dict[Part, Ints]:
    """Each distinct part, and the positions of the rows that have it."""
    groups = [*asked, *((node,) for node in evidence.soft)]
    gaps = {node: is_missing(column) for node, column in evidence.partial.items()}
    found = defaultdict(list)
    for rows in alike_rows(list(gaps.values()), evidence.count):
        known = {*evidence.known, *(node for node, gap in gaps.items() if not gap[rows[0]])}
        for part in parts_of_row(structure, known, groups):
            found[part].append(rows)
    return {part: np.concatenate(rows) for part, rows in found.items()}


def alike_rows(columns: Sequence[NDArray[Any]], count: int) -> list[Ints]:
    """The positions of the rows, in groups that are equal in these columns."""
    if not count:
        return []
    _, group = distinct_rows(columns, count)
    return np.split(np.argsort(group, kind="stable"), np.bincount(group).cumsum()[:-1])
