"""Seeded random networks with the awkward corners: zeros, shuffled orders, one-state nodes."""

import numpy as np

import leibler as lb

KINDS = {"discrete": (6, 0), "gaussian": (0, 6), "mixed": (4, 4)}


def random_pair(kind, seed, zeros=False):
    """Two networks on the same nodes, with unrelated graphs and orders of everything."""
    rng = np.random.default_rng(seed)
    discrete, continuous = KINDS[kind]
    sizes = {f"d{i}": int(rng.choice([1, 2, 2, 2, 3, 3])) for i in range(discrete)}
    names = [f"x{i}" for i in range(continuous)]
    return random_net(rng, sizes, names, zeros), random_net(rng, sizes, names)


def random_net(rng, sizes, continuous, zeros=False, density=0.45):
    order = [str(name) for names in (list(sizes), continuous) for name in rng.permutation(names)]
    nodes = []
    for position, name in enumerate(order):
        parents = [order[i] for i in rng.permutation(position) if rng.random() < density]
        shape = tuple(sizes[parent] for parent in parents if parent in sizes)
        if name in sizes:
            probs = rng.dirichlet(np.ones(sizes[name]), shape)
            if zeros:
                probs[(rng.random(probs.shape) < 0.4) & (probs < probs.max(-1, keepdims=True))] = 0
            states = [f"s{i}" for i in rng.permutation(sizes[name])]
            nodes.append(lb.Discrete(name, states, probs / probs.sum(-1, keepdims=True), parents))
        else:
            weights = rng.normal(size=(*shape, len(parents) - len(shape)))
            nodes.append(
                lb.Gaussian(
                    name, parents, rng.normal(size=shape), weights, rng.uniform(0.5, 2, shape)
                )
            )
    return lb.Network([nodes[i] for i in rng.permutation(len(nodes))])


def coin(name, heads=0.5):
    return lb.Discrete(name, ["no", "yes"], [1 - heads, heads])


def copy_of(parent, name, keep):
    return lb.Discrete(name, ["no", "yes"], [[keep, 1 - keep], [1 - keep, keep]], [parent])


def normal(name, mean=0.0, sd=1.0, **weights):
    return lb.Gaussian(name, list(weights), mean, list(weights.values()), sd)


def net(*nodes):
    return lb.Network(nodes)


def switching_chain(steps, weights=(0.5, -0.3), sticky=None):
    """Each step has a switch of its own; with `sticky`, the switches form a Markov chain."""
    nodes = [normal("x0")]
    for i in range(1, steps + 1):
        nodes.append(
            copy_of(f"s{i - 1}", f"s{i}", sticky) if sticky and i > 1 else coin(f"s{i}", 0.3)
        )
        nodes.append(
            lb.Gaussian(f"x{i}", [f"s{i}", f"x{i - 1}"], [0, 1], np.c_[list(weights)], [1, 2])
        )
    return lb.Network(nodes)


def grid(side):
    """Too wide for exact work once `side` passes about 30."""
    nodes = []
    for row, column in np.ndindex(side, side):
        parents = [f"{r},{c}" for r, c in ((row - 1, column), (row, column - 1)) if min(r, c) >= 0]
        probs = np.random.default_rng([row, column]).dirichlet([1, 1], (2,) * len(parents))
        nodes.append(lb.Discrete(f"{row},{column}", [0, 1], probs, parents))
    return lb.Network(nodes)
