"""Log scales: from the logarithms that the engines see, back to the user's units.

The formulas for a lognormal's moments are in Johnson, Kotz and Balakrishnan (1994, chapter 14).
They hold for each component of a mixture, and not for the mixture's pooled moments.
"""

import numpy as np

from leibler.core.arrays import Bools, Floats, distinct_rows, is_missing
from leibler.core.moments import Moments
from leibler.network import LinearGaussian, Network
from leibler.network.evidence import Evidence


def lognormal_mean(mean: Floats, variance: Floats) -> Floats:
    """The mean of a variable whose logarithm is normal with this mean and variance."""
    with np.errstate(over="ignore"):
        return np.asarray(np.exp(mean + variance / 2))


def mixture_moments(components: Moments, logged: Bools) -> tuple[Floats, Floats]:
    """The mean and covariance of a mixture of normals, once some variables are exponentiated.

    `components` has one leading axis, and `logged` is (variables,).
    """
    components = components.at(components.weight > 0)
    shares = components.weight / components.weight.sum()
    covariances = components.covariance
    means = components.mean.copy()
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    means[:, logged] = lognormal_mean(means[:, logged], variances[:, logged])
    both = np.outer(logged, logged)
    factors = np.where(logged, means, 1.0)
    with np.errstate(over="ignore", invalid="ignore"):
        covariances[:, both] = np.expm1(covariances[:, both])
        covariances *= factors[:, :, None] * factors[:, None, :]
        mean = shares @ means
        between = means - mean
        covariance = np.tensordot(shares, covariances, 1) + (shares * between.T) @ between
    return mean, np.where(np.isnan(covariance), np.inf, covariance)


def log_jacobian(net: Network, evidence: Evidence) -> Floats:
    """(rows,): what turns a log density of the logarithms into one of the values."""
    total = np.zeros(evidence.count)
    columns = evidence.columns
    for node in sorted(net.logged & columns.keys()):
        has_density = ~np.isnan(columns[node])
        if node in net.structure.point_masses:
            has_density &= ~_on_point_mass(net.gaussians[node], evidence)
        total -= np.where(has_density, columns[node], 0.0)
    return total


def _on_point_mass(gaussian: LinearGaussian, evidence: Evidence) -> Bools:
    """(rows,): whether an sd of 0 dictates the value. That is a probability, which has no units."""
    columns = evidence.columns
    family = [node for node in (gaussian.node, *gaussian.family.parents) if node in columns]
    examples, pattern = distinct_rows([is_missing(columns[n]) for n in family], evidence.count)
    matched = np.zeros(evidence.count, bool)
    for number in range(len(examples)):
        rows = np.flatnonzero(pattern == number)
        alike = Evidence.of(len(rows), {node: columns[node][rows] for node in family})
        if not alike.free((gaussian.node, *gaussian.continuous)):
            logs = gaussian.log_prob(alike)
            matched[rows] = (logs == np.inf).reshape(-1, len(rows)).any(0)
    return matched
