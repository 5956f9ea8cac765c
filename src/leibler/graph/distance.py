"""Distances between graphs. Each takes a `Dag`, or a network for its graph."""

from typing import Protocol

from leibler.core.errors import InputError, listing, shorten
from leibler.graph.dag import Arc, Dag
from leibler.graph.pdag import Pdag
from leibler.graph.walks import open_walks, reachable


class HasDag(Protocol):
    @property
    def dag(self) -> Dag: ...


def as_dag(graph: Dag | HasDag | str) -> Dag:
    """A graph itself, a network's graph, or that of a model string."""
    dag = Dag.from_string(graph) if isinstance(graph, str) else getattr(graph, "dag", graph)
    if not isinstance(dag, Dag):
        raise InputError(f"expected a Dag, a Network or a model string, not {shorten(repr(graph))}")
    return dag


def require_same_nodes(
    first: tuple[str, ...], second: tuple[str, ...], names: tuple[str, str]
) -> None:
    """Refuse two different sets of nodes, and list the difference."""
    if first == second or not (odd := set(first) ^ set(second)):
        return
    sides = zip(
        names, ([node for node in nodes if node in odd] for nodes in (first, second)), strict=True
    )
    difference = "; ".join(f"only {name} has {listing(nodes)}" for name, nodes in sides if nodes)
    raise InputError(f"{names[0]} and {names[1]} must have the same nodes: {difference}")


def shd(a: Dag | Pdag | HasDag, b: Dag | Pdag | HasDag, *, cpdag: bool = True) -> int:
    """The structural Hamming distance: the pairs of nodes that two equivalence classes join differently.

    With `cpdag=False` it compares the graphs themselves, so that any reversed arc counts.
    """
    first, second = _links(a, b, cpdag)
    return sum(first.get(pair) != second.get(pair) for pair in first.keys() | second.keys())


def hamming(a: Dag | Pdag | HasDag, b: Dag | Pdag | HasDag) -> int:
    """The pairs of nodes that only one of the graphs joins, whatever the direction."""
    first, second = _links(a, b, cpdag=False)
    return len(first.keys() ^ second.keys())


def sid(truth: Dag | HasDag, estimate: Dag | HasDag) -> int:
    """The structural intervention distance of Peters and Bühlmann (2015).

    It counts the ordered pairs (x, y) for which adjusting for x's parents in `estimate` gives the wrong
    effect of x on y, if `truth` is the causal graph.
    """
    true, guess = as_dag(truth), as_dag(estimate)
    require_same_nodes(true.nodes, guess.nodes, ("the truth", "the estimate"))
    total = 0
    for cause, name in enumerate(true.nodes):
        adjusted = set(map(true.index, guess.parents(name)))
        effects = reachable(true.child_indices, [cause])
        walks = open_walks(true.parent_indices, true.child_indices, {cause}, adjusted)
        confounded = {node for node, causal in walks if not causal} - adjusted
        total += len(confounded | reachable(true.child_indices, adjusted & effects))
    return total


def _links(
    a: Dag | Pdag | HasDag, b: Dag | Pdag | HasDag, cpdag: bool
) -> list[dict[frozenset[str], Arc | str]]:
    graphs = [graph if isinstance(graph, Pdag) else as_dag(graph) for graph in (a, b)]
    require_same_nodes(graphs[0].nodes, graphs[1].nodes, ("the first graph", "the second"))
    graphs = [graph.cpdag() if cpdag and isinstance(graph, Dag) else graph for graph in graphs]
    return [
        {frozenset(arc): arc for arc in graph.arcs}
        | {frozenset(edge): "" for edge in getattr(graph, "edges", ())}
        for graph in graphs
    ]
