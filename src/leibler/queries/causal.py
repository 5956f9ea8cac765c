"""Interventions: the do-operator."""

import warnings

from leibler.core.errors import InputError, LeiblerWarning, listing
from leibler.inference.gaussian.absorb import clamp
from leibler.network import Network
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
