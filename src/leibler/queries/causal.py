"""Interventions: the do-operator."""

import warnings

import numpy as np

from leibler.core.errors import InputError, LeiblerWarning, listing
from leibler.network import Discrete, Gaussian, Labelled, Network
from leibler.network.evidence import Evidence
from leibler.queries.labels import Observed, encode_evidence


def intervene(net: Network, values: Observed) -> Network:
    """The network in which these nodes are set to these values, and no longer listen to their parents.

    This reads the arcs as causes. It warns if the result rests on an arc whose direction the data left open.
    """
    coded = encode_evidence(net, values)
    if coded.soft:
        raise InputError(
            f"an intervention on {listing(net.dag.names(coded.soft))} needs one state, not a dict"
        )
    undecided = net.dag.undecided
    # Equivalent graphs in which the intervened nodes have the same parents give the same result.
    if doubtful := [
        arc for arc in undecided if not coded.known.keys().isdisjoint(net.dag.indices(arc))
    ]:
        warnings.warn(
            f"the data left the direction of {listing(f'{a} -> {b}' for a, b in doubtful)} open, and this "
            "intervention's effects depend on it; if you know it, learn with required= or tiers=",
            LeiblerWarning,
            stacklevel=2,
        )
    return clamp(net, coded)


def clamp(net: Network, coded: Evidence) -> Network:
    """Replace each known node by a constant."""
    if not coded.known:
        return net
    members = list(net.members)
    for index, (value,) in coded.known.items():
        node = members[index]
        if isinstance(node, Labelled):
            members[index] = Discrete(node.name, node.states, np.arange(len(node.states)) == value)
        else:
            members[index] = Gaussian(node.name, intercept=value, sd=0)
    return Network(
        members,
        undecided=[arc for arc in net.dag.undecided if net.dag.index(arc[1]) not in coded.known],
    )
