"""Pictures of networks. Each returns a matplotlib figure with a `save(path)` method."""

import math
from numbers import Real
from typing import TYPE_CHECKING, Any

from leibler.core.errors import InputError
from leibler.core.extras import optional
from leibler.graph import Dag, Pdag
from leibler.graph.distance import as_dag
from leibler.network import Network
from leibler.queries.exact import marginals
from leibler.queries.labels import Observed, as_dict
from leibler.queries.results import MeanAndSd
from leibler.queries.sampled import estimate_marginals
from leibler.report.diagram import Box, Line, Style, draw
from leibler.report.figure import BLUE, GREEN, GREY, INK, PURPLE, RED, Picture

if TYPE_CHECKING:
    from leibler.information.comparison import Comparison
    from leibler.learning.strength import ArcStrength

_MOST_STATES = 6
DIFFERENCES = {
    "in both": Style(),
    "missing from Q": Style(RED, 1.8, "--"),
    "only in Q": Style(BLUE, 1.8, ":"),
    "reversed in Q": Style(GREEN, 1.8, "-."),
}


def plot_network(
    net: Network | Dag | Pdag | str,
    evidence: Observed = None,
    *,
    samples: int | None = None,
    memory_limit: float | None = None,
) -> Picture:
    """A network with each node's marginal given the evidence; or a `Dag`, a `Pdag` or a model string as it is.

    Continuous nodes are rounded, observed ones have a heavy border, and arcs of open direction are dashed.
    With `samples`, the marginals are estimated, from a fixed seed.
    """
    if isinstance(net, Pdag):
        links = dict.fromkeys(net.arcs, Style()) | dict.fromkeys(net.edges, Style(directed=False))
        return draw([Box(name) for name in net.nodes], links)
    if not isinstance(net, Network):
        dag = as_dag(net)
        boxes = [Box(name) for name in dag.nodes]
    else:
        dag = net.dag
        posterior = (
            marginals(net, evidence, memory_limit=memory_limit)
            if samples is None
            else estimate_marginals(net, evidence, samples=samples, seed=0)
        )
        boxes = [
            Box(
                name,
                _lines(each),
                rounded=isinstance(each, MeanAndSd),
                marked=name in as_dict(evidence),
            )
            for name, each in posterior.items()
        ]
    undecided = dict.fromkeys(dag.undecided, Style(dashes="--"))
    return draw(
        boxes,
        dict.fromkeys(dag.arcs, Style()) | undecided,
        {"direction left open": Style(dashes="--")} if undecided else None,
    )


def _lines(marginal: Any) -> list[Line]:
    if isinstance(marginal, MeanAndSd):
        return [Line("mean", f"{marginal.mean:.4g}"), Line("sd", f"{marginal.sd:.3g}")]
    pairs = list(marginal.items())
    if len(pairs) > _MOST_STATES:
        pairs.sort(key=lambda pair: -pair[1])
        rest = pairs[_MOST_STATES - 1 :]
        pairs[_MOST_STATES - 1 :] = [(f"{len(rest)} others", sum(value for _, value in rest))]
    return [Line(state, percent(value), value) for state, value in pairs]


def percent(share: float) -> str:
    """Never rounds the unlikely to the impossible."""
    return (
        "<0.1%"
        if 0 < share < 0.0005
        else ">99.9%"
        if 0.9995 <= share < 1 - 1e-12
        else f"{share:.1%}"
    )


def plot_comparison(p: Network, q: Network, *, memory_limit: float | None = None) -> Picture:
    """Two networks overlaid, with differing arcs marked and nodes shaded by the cost of Q's parameters."""
    from leibler.information.comparison import compare

    return overlay(p, compare(p, q, memory_limit=memory_limit))


def overlay(p: Network, found: "Comparison") -> Picture:
    costs, shades = found.nodes["parameters"].to_dict(), optional("matplotlib").colormaps["Oranges"]
    worst = max([cost for cost in costs.values() if cost < math.inf] + [1e-9])
    boxes = [
        Box(
            name,
            [Line("cost", f"{round(cost, 12):.2g}")],
            PURPLE if cost == math.inf else shades(0.6 * cost / worst),
            not size,
        )
        for name, size in zip(p.nodes, p.sizes, strict=True)
        for cost in [costs[name]]
    ]
    groups = zip(
        (p.dag.arcs, found.missing, found.extra, found.reversed), DIFFERENCES.values(), strict=True
    )
    return draw(boxes, {arc: style for arcs, style in groups for arc in arcs}, DIFFERENCES)


def plot_strength(strength: "ArcStrength", *, least: float = 0.2) -> Picture:
    """Bootstrap arcs, thicker when stronger. Those below the threshold are dotted, and those below `least` left out."""
    if not hasattr(strength, "threshold"):
        raise InputError(
            f"plot_strength needs the result of arc_strength, not a {type(strength).__name__}"
        )
    if not (isinstance(least, Real) and 0 <= least <= 1):
        raise InputError(f"least must be a share from 0 to 1, not {least!r}")
    dag = strength.dag
    turned, undecided, arrows = {arc[::-1] for arc in dag.arcs}, set(dag.undecided), {}
    key = {
        "in every sample": Style(INK, 3),
        "direction unclear": Style(INK, 2, "--"),
        "below the threshold": Style(GREY, 1, ":"),
    }
    for parent, child, share in zip(
        *(strength.arcs[name] for name in ("parent", "child", "strength")), strict=True
    ):
        arc = (child, parent) if (parent, child) in turned else (parent, child)
        if share > strength.threshold:
            arrows[arc] = Style(INK, 3 * share**2, "--" if arc in undecided else "-")
        elif share >= least:
            arrows[arc] = Style(GREY, 0.5 + 1.5 * share, ":")
    return draw([Box(name) for name in dag.nodes], arrows, key)
