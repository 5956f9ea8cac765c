"""Networks whose nodes hide their closed forms."""

from dataclasses import dataclass, fields

import leibler as lb


@dataclass(frozen=True, eq=False)
class OpaqueConditional(lb.Conditional):
    inner: lb.Conditional

    def log_prob(self, rows):
        return self.inner.log_prob(rows)

    def sample(self, rows, rng):
        return self.inner.sample(rows, rng)


class TransparentConditional(OpaqueConditional):
    def as_table(self):
        return self.inner.as_table()

    def as_linear_gaussian(self):
        return self.inner.as_linear_gaussian()


@dataclass(frozen=True, eq=False)
class Wrapped(lb.Node):
    n_parameters = 0
    inner: lb.Node
    wrapper: type

    def conditional(self, family, parents):
        inner = self.inner.conditional(family, parents)
        return self.wrapper(family, inner, undefined=inner.undefined)


@dataclass(frozen=True, eq=False)
class WrappedLabelled(Wrapped, lb.Labelled):
    pass


def wrapped(network, wrapper=OpaqueConditional):
    """The same distribution, in kinds of node that the package does not know."""
    nodes = []
    for node in network.members:
        kind = WrappedLabelled if network.states[node.name] else Wrapped
        shared = {each.name: getattr(node, each.name, None) for each in fields(kind)}
        nodes.append(kind(**shared | {"inner": node, "wrapper": wrapper}))
    return lb.Network(nodes)
