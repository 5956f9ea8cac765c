"""Gaussian-process classification by expectation propagation (EP)."""

from leibler.gp.ep import expectation_propagation
from leibler.gp.likelihoods import Likelihood, TiltedMoments
from leibler.gp.marginal_likelihood import EPResult

__all__ = ["EPResult", "Likelihood", "TiltedMoments", "expectation_propagation"]
