"""Inference: plan an elimination, then run it; integrate what has no closed form."""
