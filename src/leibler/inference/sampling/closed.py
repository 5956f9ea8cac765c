"""The closed-form part of a network, and how the whole differs from it.

A node that has no closed form is *cut*: a stand-in with no parents takes its place. The exact
engines work on the result. The whole network's density is that one's, times each cut node's ratio
to its stand-in, so any stand-in gives the right answer, and a close one gives it sooner.
"""

from collections.abc import Collection

import numpy as np

from leibler.core.arrays import Floats
from leibler.graph.walks import reachable
from leibler.inference.sampling.forward import forward
from leibler.network import Discrete, Gaussian, Labelled, Network, Node
from leibler.network.evidence import Evidence
from leibler.network.nodes import LogNormal

_PILOT_ROWS = 500
"""The sample that the stand-ins are fitted to."""
_WIDENING = 2.0
"""A continuous stand-in has this many times the sample's sd, to cover heavier tails."""


class ClosedForm:
    """A network, and the same with some nodes cut.

    Attributes:
        whole: The network.
        cut: The nodes that have stand-ins.
        net: The network with those.
    """

    def __init__(self, whole: Network, cut: Collection[int]) -> None:
        self.whole = whole
        self.cut = frozenset(cut)
        self._stand_ins = _stand_ins(whole, self.cut)
        self.net = self.keeping(())

    def keeping(self, kept: Collection[int]) -> Network:
        """The network with stand-ins for all the cut nodes but these."""
        if self.cut.issubset(kept):
            return self.whole
        members = list(self.whole.members)
        for node in self.cut.difference(kept):
            members[node] = self._stand_ins[node]
        return Network(members)

    def log_ratio(self, node: int, rows: Evidence) -> Floats:
        """(rows,): a cut node's log probability less its stand-in's. Its family must be known."""
        logs = self.whole.conditionals[node].log_prob(rows)
        return np.asarray(logs - self.net.conditionals[node].log_prob(rows))


def _stand_ins(net: Network, cut: frozenset[int]) -> dict[int, Node]:
    """For each cut node, a node with no parents and roughly the same marginal distribution."""
    # The stand-in of a discrete leaf is never drawn from, so it can be uniform.
    fitted = [node for node in cut if net.dag.child_indices[node] or not net.sizes[node]]
    ancestors = reachable(net.dag.parent_indices, fitted)
    pilot = forward(net, ancestors, _PILOT_ROWS, np.random.default_rng(0), Evidence())
    stand_ins: dict[int, Node] = {}
    for node in cut:
        member = net.members[node]
        values = pilot.known.get(node, np.empty(0, int))
        if isinstance(member, Labelled):
            size = len(member.states)
            counts = np.bincount(values, minlength=size) + 0.1 * _PILOT_ROWS / size
            stand_ins[node] = Discrete(member.name, member.states, counts / counts.sum())
        else:
            kind = LogNormal if node in net.logged else Gaussian
            sd = _WIDENING * values.std() or 1.0
            stand_ins[node] = kind(member.name, intercept=values.mean(), sd=sd)
    return stand_ins
