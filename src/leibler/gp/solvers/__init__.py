"""Taking EP to its fixed point, densely or on inducing points."""
