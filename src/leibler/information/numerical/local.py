"""Each node's term of an entropy or a divergence, in rows that are drawn from P.

Wherever it can be, the node's own value is integrated out given the rest of the row, which lowers
the variance (Rao-Blackwellisation: Casella and Robert 1996).
"""

from collections.abc import Sequence

import numpy as np

from leibler.core.arrays import Floats
from leibler.graph.walks import reachable
from leibler.inference.sampling.forward import log_densities
from leibler.network import Conditional, Evidence, LinearGaussian, Network
from leibler.network.nodes.gaussian import HALF_LOG_2PI


def below(p: Network, node: int, others: Sequence[int]) -> bool:
    """Whether any of `others` is a descendant of the node."""
    depths = p.dag.depths
    deeper = [other for other in others if depths[other] > depths[node]]
    return bool(deeper) and node in reachable(p.dag.parent_indices, deeper)


def expected_logs(p: Network, conditionals: Sequence[Conditional], drawn: Evidence) -> list[Floats]:
    """For conditionals of one node, (rows,) whose means are those of their log probabilities.

    All are treated alike, so equal conditionals give equal rows.
    """
    own = p.conditionals[conditionals[0].node]
    # P's conditional is the node's distribution given any nodes but its descendants.
    integrable = not any(below(p, own.node, each.family.parents) for each in conditionals)
    if integrable and own.family.size:
        return _over_states(own, conditionals, drawn)
    regressions = [each.as_linear_gaussian() for each in conditionals]
    normal = own.as_linear_gaussian()
    if integrable and normal is not None and all(regressions):
        mean = normal.mean(drawn)
        sd = drawn.gather(normal.sd, normal.discrete)
        return [_normal_log(each, mean, sd, drawn) for each in regressions if each]
    return [
        log_densities(p, [each], drawn)
        if regression is None
        else _normal_log(regression, drawn.known[own.node], np.zeros(1), drawn)
        for each, regression in zip(conditionals, regressions, strict=True)
    ]


def expected_value(p: Network, node: int, drawn: Evidence) -> Floats:
    """(rows,) whose mean is that of a continuous node."""
    normal = p.gaussians.get(node)
    return drawn.known[node] if normal is None else normal.mean(drawn)


def _over_states(
    own: Conditional, conditionals: Sequence[Conditional], drawn: Evidence
) -> list[Floats]:
    """Each conditional's log probabilities, averaged over the states with P's probabilities."""
    others = {node: column for node, column in drawn.known.items() if node != own.node}
    rows = Evidence(drawn.count, others)
    own_logs = own.probabilities(rows, logs=True)
    weights = np.exp(own_logs)
    found = []
    for each in conditionals:
        logs = own_logs if each is own else each.probabilities(rows, logs=True)
        found.append((weights * np.where(weights > 0, logs, 0.0)).sum(0))
    return found


def _normal_log(regression: LinearGaussian, mean: Floats, sd: Floats, drawn: Evidence) -> Floats:
    """The mean log density of a value that has this mean and sd in each row.

    An sd of 0 gives the constant alone, as in `terms`: on a common support, the constants cancel.
    """
    its_sd = drawn.gather(regression.sd, regression.discrete)
    unit = np.where(its_sd > 0, its_sd, 1.0)
    mean_square = ((mean - regression.mean(drawn)) / unit) ** 2 + (sd / unit) ** 2
    return np.where(its_sd > 0, -np.log(unit) - 0.5 * mean_square, 0.0) - HALF_LOG_2PI
