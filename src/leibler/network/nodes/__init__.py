"""The kinds of node, one to a file. `base` says what a new kind must provide."""

from leibler.network.nodes.base import Conditional, Labelled, Node
from leibler.network.nodes.discrete import ConditionalTable, Discrete
from leibler.network.nodes.gaussian import Gaussian, LinearGaussian
from leibler.network.nodes.gp import GPNode

__all__ = [
    "Conditional",
    "ConditionalTable",
    "Discrete",
    "GPNode",
    "Gaussian",
    "Labelled",
    "LinearGaussian",
    "Node",
]
