"""Slow, obvious answers: enumeration of networks, and sequential EP."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np
from scipy.stats import norm

import leibler as lb


def worlds(net):
    """Each discrete configuration, with its probability and the others' mean and covariance."""
    discrete = sorted(name for name in net if isinstance(net[name], lb.Discrete))
    continuous = continuous_names(net)
    for states in itertools.product(*(sorted(net[name].states) for name in discrete)):
        world = dict(zip(discrete, states, strict=True))

        def row(node, world=world):
            return tuple(
                net[parent].states.index(world[parent])
                for parent in node.parents
                if parent in world
            )

        weight = math.prod(
            net[name].probs[row(net[name])][net[name].states.index(world[name])] for name in world
        )
        slopes, (intercepts, sds) = np.eye(len(continuous)), np.zeros((2, len(continuous)))
        for i, node in enumerate(map(net.get, continuous)):
            slopes[i, [continuous.index(p) for p in node.parents if p not in world]] -= (
                node.weights[row(node)]
            )
            intercepts[i], sds[i] = node.intercept[row(node)], node.sd[row(node)]
        spread = np.linalg.inv(slopes)
        yield world, weight, spread @ intercepts, spread * sds**2 @ spread.T


def continuous_names(net):
    return sorted(name for name in net if isinstance(net[name], lb.Gaussian))


def cross_entropy(p, q):
    total = 0.0
    for (_, weight, mean, cov), (_, other, other_mean, other_cov) in zip(
        worlds(p), worlds(q), strict=True
    ):
        if weight > 0 and other == 0:
            return math.inf
        if weight > 0:
            second = cov + np.outer(mean - other_mean, mean - other_mean)
            gaussian = np.linalg.slogdet(2 * np.pi * other_cov)[1] + np.trace(
                np.linalg.solve(other_cov, second)
            )
            total += weight * (0.5 * gaussian - math.log(other))
    return total


def kl(p, q):
    return cross_entropy(p, q) - cross_entropy(p, p)


def sequential_ep(cov, positive, sweeps=40):
    """Rasmussen and Williams, algorithm 3.5. Returns tau, nu and the evidence."""
    sign = np.where(positive, 1.0, -1.0)
    tau, nu, posterior = np.zeros(len(sign)), np.zeros(len(sign)), cov.copy()

    def cavity():
        variance = 1 / (1 / posterior.diagonal() - tau)
        return variance * (posterior @ nu / posterior.diagonal() - nu), variance

    for _, i in np.ndindex(sweeps, len(sign)):
        mean, variance = (each[i] for each in cavity())
        z = sign[i] * mean / math.sqrt(1 + variance)
        ratio = math.exp(-z * z / 2) / math.sqrt(math.pi / 2) / math.erfc(-z / math.sqrt(2))
        tilted_mean = mean + sign[i] * variance * ratio / math.sqrt(1 + variance)
        tilted_variance = variance - variance**2 * ratio * (z + ratio) / (1 + variance)
        change = 1 / tilted_variance - 1 / variance - tau[i]
        tau[i], nu[i] = tau[i] + change, tilted_mean / tilted_variance - mean / variance
        posterior -= np.outer(posterior[i], posterior[i]) * change / (1 + change * posterior[i, i])
    mean, variance = cavity()
    noisy, targets = cov + np.diag(1 / tau), nu / tau
    evidence = norm.logcdf(sign * mean / np.sqrt(1 + variance)) - norm.logpdf(
        mean, targets, np.sqrt(variance + 1 / tau)
    )
    gaussian = np.linalg.slogdet(2 * np.pi * noisy)[1] + targets @ np.linalg.solve(noisy, targets)
    return tau, nu, evidence.sum() - 0.5 * gaussian


def posterior(net, evidence):
    """The worlds that fit the evidence, with posterior weights and moments; and the log evidence.

    Only the worlds that explain the most observations by point masses are kept.
    """
    names, found = continuous_names(net), defaultdict(list)
    seen = [name for name in net.dag.names(net.dag.order) if name in names and name in evidence]
    for world, weight, mean, cov in worlds(net):
        for name, value in evidence.items():
            if name in world:
                weight *= value[world[name]] if isinstance(value, dict) else value == world[name]
        matches = 0
        for name in seen if weight > 0 else ():
            i = names.index(name)
            gap, variance = evidence[name] - mean[i], cov[i, i]
            if variance < 1e-12:
                matches += 1
                weight *= abs(gap) < 1e-9
            else:
                weight *= math.exp(-0.5 * gap**2 / variance) / math.sqrt(2 * math.pi * variance)
                mean, cov = (
                    mean + cov[i] * gap / variance,
                    cov - np.outer(cov[i], cov[i]) / variance,
                )
        if weight > 0:
            found[matches].append((world, weight, mean, cov))
    if not found:
        return [], -math.inf
    kept = found[max(found)]
    total = sum(each[1] for each in kept)
    return [(world, weight / total, *rest) for world, weight, *rest in kept], math.log(total)


def marginal(net, found, name):
    """From those worlds, a discrete node's probabilities or else a mean and a variance."""
    if isinstance(net[name], lb.Discrete):
        return [
            sum(weight for world, weight, *_ in found if world[name] == state)
            for state in net[name].states
        ]
    i = continuous_names(net).index(name)
    centre = sum(weight * mean[i] for _, weight, mean, _ in found)
    return [
        centre,
        sum(weight * (cov[i, i] + (mean[i] - centre) ** 2) for _, weight, mean, cov in found),
    ]


def filling(net, row):
    """A row completed with the jointly most probable states, and the means given those."""
    evidence = row.dropna().to_dict()
    gaps = [name for name in row.index if name not in evidence and net.states[name]]
    weights = Counter()
    for world, weight, *_ in posterior(net, evidence)[0]:
        weights[tuple(world[name] for name in gaps)] += weight
    evidence |= zip(gaps, max(weights, key=weights.get), strict=True)
    found = posterior(net, evidence)[0]
    return {
        name: evidence[name] if name in evidence else marginal(net, found, name)[0]
        for name in row.index
    }


def sid(truth, estimate):
    """Count the effects in a random linear model that the estimate's parents adjust wrongly."""
    net = lb.random_network(truth, states=0, seed=0)
    names, cov, wrong = continuous_names(net), next(worlds(net))[3], 0
    direct = np.zeros_like(cov)
    for i, node in enumerate(map(net.get, names)):
        direct[i, list(map(names.index, node.parents))] = node.weights
    effects = np.linalg.inv(np.eye(len(names)) - direct)
    for x, name in enumerate(names):
        adjusted = [x, *map(names.index, estimate.parents(name))]
        slopes = np.linalg.solve(cov[np.ix_(adjusted, adjusted)], cov[adjusted])[0]
        wrong += np.count_nonzero(np.abs(slopes - effects[:, x]) > 1e-9)
    return wrong
