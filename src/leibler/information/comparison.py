"""Where a divergence comes from."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from leibler.core.arrays import Floats, union
from leibler.core.memory import Budget
from leibler.core.states import State
from leibler.graph.dag import Arc
from leibler.graph.distance import shd
from leibler.inference.discrete.marginals import reached_undefined, require_defined
from leibler.information.align import Aligned, align
from leibler.information.measures import divergence, nats_per_unit, require_classical, support_terms
from leibler.information.projection import projected_families, projections
from leibler.information.support import Fault
from leibler.information.terms import divergence_terms
from leibler.network import Conditional, Network


class Cause(NamedTuple):
    """A place where P has mass and Q has none."""

    node: str
    configuration: dict[str, State]
    """States of its discrete parents, and of the node itself if it is discrete."""

    def __str__(self) -> str:
        states = ", ".join(f"{name}={state!r}" for name, state in self.configuration.items())
        return f"node {self.node!r}{f' at {states}' if states else ''}"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """KL(P || Q), split into the cost of Q's graph and the cost of its parameters."""

    kl: float
    structure: float
    """The divergence from P to the best network on Q's graph."""
    parameters: float
    """What Q's numbers add to that."""
    shd: int
    """The structural Hamming distance between the equivalence classes."""
    nodes: pd.DataFrame
    """By node, worst first. `parameters` sums to the total. `missing_information` is what the node's missing
    parents would tell about it beyond its parents in Q; these do not sum to `structure`."""
    arcs: pd.DataFrame
    """Each arc that differs: `parent`, `child`, `difference`, and for a missing one its own `information`."""
    missing: tuple[Arc, ...]
    """P's arcs between nodes that Q does not join."""
    extra: tuple[Arc, ...]
    """Q's arcs between nodes that P does not join."""
    reversed: tuple[Arc, ...]
    """P's arcs that Q has the other way."""
    infinite_at: tuple[Cause, ...]
    """If the divergence is infinite, why."""
    unit: str

    def summary(self) -> str:
        """The totals in a few lines."""
        lines = [
            f"KL(P || Q) = {self.kl:.6g} {self.unit}",
            f"Of that, structure {self.structure:.6g} and parameters {self.parameters:.6g}",
            f"SHD {self.shd}: {len(self.missing)} missing, {len(self.extra)} extra, {len(self.reversed)} reversed",
            *(f"P has mass where Q has none: {cause}" for cause in self.infinite_at[:5]),
        ]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"{self.summary()}\n{self.nodes.head(10).to_string(float_format='{:.4g}'.format)}"


def compare(
    p: Network, q: Network, *, base: float = math.e, memory_limit: float | None = None
) -> Comparison:
    """Split KL(P || Q) between Q's graph and its parameters, and say where to look. See `kl_divergence`."""
    unit = nats_per_unit(base)
    aligned, budget = align(p, q, Budget(memory_limit))
    require_classical("estimate_kl", p, q)
    require_defined(p, p.conditionals, budget)
    structure, parameters = _split(p, q, aligned, budget)
    structure /= unit
    parameters /= unit
    kl = structure + math.fsum(parameters)
    faults: list[Fault] = []
    if kl == math.inf:  # Exact relations can make both parts infinite where the whole is not.
        kl = divergence(p, aligned, budget) / unit
        faults = support_terms(p, p.conditionals, aligned, budget)[1]

    ours, theirs = set(p.dag.arcs), set(q.dag.arcs)
    missing = tuple(arc for arc in p.dag.arcs if arc not in theirs and arc[::-1] not in theirs)
    extra = tuple(arc for arc in q.dag.arcs if arc not in ours and arc[::-1] not in ours)
    turned = tuple(arc for arc in p.dag.arcs if arc[::-1] in theirs)
    by_node, by_arc = (values / unit for values in _missing_information(p, q, missing, budget))
    differences = {"missing": missing, "extra": extra, "reversed": turned}
    arcs = pd.DataFrame(
        [(*arc, kind) for kind, group in differences.items() for arc in group],
        columns=["parent", "child", "difference"],
    )
    arcs["information"] = pd.Series(by_arc)
    nodes = pd.DataFrame(
        {"parameters": parameters, "missing_information": by_node}, pd.Index(p.nodes, name="node")
    )
    for kind, group in differences.items():
        parents: dict[str, list[str]] = {name: [] for name in p.nodes}
        for parent, child in group:
            parents[child].append(parent)
        nodes[f"{kind}_parents"] = [", ".join(names) for names in parents.values()]
    return Comparison(
        kl,
        structure,
        math.fsum(parameters),
        shd(p, q),
        nodes.iloc[np.argsort(-(parameters + by_node), kind="stable")],
        arcs.sort_values("information", ascending=False, kind="stable", ignore_index=True),
        missing,
        extra,
        turned,
        tuple(_cause(p, fault) for fault in faults),
        {2: "bits", math.e: "nats"}.get(base, f"units of base {base}"),
    )


def _split(p: Network, q: Network, aligned: Aligned, budget: Budget) -> tuple[float, Floats]:
    """In nats: the cost of Q's graph, and that of each node's parameters."""
    best, budget = projected_families(p, q.dag, budget)
    parameters = _parameter_costs(p, best, aligned, budget)
    return divergence(p, Aligned(best, {}), budget), parameters


def _parameter_costs(p: Network, best: list[Conditional], q: Aligned, budget: Budget) -> Floats:
    faults = support_terms(p, best, q, budget)[1]
    costs = np.maximum(divergence_terms(p, best, q, budget), 0.0)
    if faults:
        costs[[fault.node for fault in faults]] = np.inf
        costs[[family.node for family, _ in reached_undefined(p, q.conditionals, budget)]] = np.inf
    return costs


def _missing_information(
    p: Network, q: Network, missing: tuple[Arc, ...], budget: Budget
) -> tuple[Floats, Floats]:
    """The fall in each node's entropy from adding all its missing parents, and from adding each alone."""
    singly = [(child, (parent,)) for parent, child in map(p.dag.arc_indices, missing)]
    together: dict[int, tuple[int, ...]] = {}
    for child, parent in singly:
        together[child] = together.get(child, ()) + parent
    additions = list(
        dict.fromkeys([*((child, ()) for child in together), *together.items(), *singly])
    )
    wanted = [
        (child, union(p.dag.indices(q.dag.parents(p.nodes[child])), more))
        for child, more in additions
    ]
    entropy = {additions[place]: each.entropy for place, each in projections(p, wanted, budget)}

    def gain(child: int, more: tuple[int, ...]) -> float:
        before, after = entropy.get((child, ()), 0.0), entropy.get((child, more), 0.0)
        return before - after if before > after else 0.0

    by_node = [gain(node, together.get(node, ())) for node in range(len(p))]
    return np.array(by_node), np.array([gain(*addition) for addition in singly])


def _cause(p: Network, fault: Fault) -> Cause:
    pairs = zip(p.dag.names(fault.scope), fault.position, strict=True)
    return Cause(
        p.nodes[fault.node], {name: (p.states[name] or ())[state] for name, state in pairs}
    )
