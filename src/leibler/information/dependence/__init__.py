"""Mutual information: in closed form, over a mixture's components, or from samples."""
