"""scikit-learn's kernels, their gradients, and the default one."""
