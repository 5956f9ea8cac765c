"""Errors, arrays, states, memory, progress and Gaussian moments: what every package may use."""
