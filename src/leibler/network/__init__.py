"""Immutable nodes and networks, validated once on construction."""

from leibler.graph.family import Family
from leibler.network.evidence import Evidence
from leibler.network.network import Network
from leibler.network.nodes import (
    Conditional,
    ConditionalTable,
    Discrete,
    Gaussian,
    GPNode,
    Labelled,
    LinearGaussian,
    Node,
)
from leibler.network.structure import Structure

__all__ = [
    "Conditional",
    "ConditionalTable",
    "Discrete",
    "Evidence",
    "Family",
    "GPNode",
    "Gaussian",
    "Labelled",
    "LinearGaussian",
    "Network",
    "Node",
    "Structure",
]
