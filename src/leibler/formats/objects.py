"""Converting to and from the objects of pgmpy, pyAgrum and networkx."""

from typing import Any

import numpy as np

from leibler.core.errors import InputError
from leibler.core.extras import optional
from leibler.formats.parsing.cpt import discrete_nodes, require_plain
from leibler.formats.parsing.limits import MAX_ENTRIES, require_room
from leibler.graph import Dag
from leibler.graph.distance import HasDag, as_dag
from leibler.network import Discrete, Gaussian, Network, Node
from leibler.network.network import require_network


def to_pgmpy(net: Network) -> Any:
    """A `DiscreteBayesianNetwork` or a `LinearGaussianBayesianNetwork`. pgmpy has no mixed kind."""
    require_network(net)
    models = optional("pgmpy.models")
    if any(net.sizes):
        model, make = (
            models.DiscreteBayesianNetwork(),
            optional("pgmpy.factors.discrete").TabularCPD,
        )
        tables = [
            make(
                node.name,
                len(node.states),
                node.probs.reshape(-1, len(node.states)).T,
                list(node.parents),
                list(node.probs.shape[:-1]),
                {name: list(net.states[name] or ()) for name in (node.name, *node.parents)},
            )
            for node in discrete_nodes(net, "A discrete pgmpy model")
        ]
    else:
        require_plain(net, "pgmpy", (Gaussian,))
        model, make = (
            models.LinearGaussianBayesianNetwork(),
            optional("pgmpy.factors.continuous").LinearGaussianCPD,
        )
        pairs = zip(net.members, net.conditionals, strict=True)
        tables = [
            make(node.name, family.table.copy(), np.asarray(family.sd).item(), list(node.parents))
            for node, family in pairs
        ]
    model.add_nodes_from(net.nodes)
    model.add_edges_from(net.dag.arcs)
    model.add_cpds(*tables)
    return model


def from_pgmpy(model: Any) -> Network:
    """The network of a discrete or a linear Gaussian pgmpy model."""
    _require(model, "get_cpds", "a pgmpy Bayesian network")
    tables = {table.variable: table for table in model.get_cpds()}
    nodes: list[Node] = []
    for name in model.nodes():
        table: Any = tables.get(name)
        if hasattr(table, "beta"):
            nodes.append(
                Gaussian(
                    str(name), map(str, table.evidence), table.beta[0], table.beta[1:], table.std
                )
            )
        elif hasattr(table, "state_names"):
            probs, parents = np.moveaxis(np.asarray(table.values), 0, -1), table.variables[1:]
            for axis, parent in enumerate(
                parents
            ):  # A table may list a parent's states in an order of its own.
                listed, own = (
                    table.state_names[parent],
                    getattr(tables.get(parent), "state_names", {}).get(parent, ()),
                )
                if set(listed) != set(own):
                    raise InputError(
                        f"the table of {name!r} and that of {parent!r} disagree on the states of {parent!r}"
                    )
                probs = probs.take([listed.index(state) for state in own], axis)
            nodes.append(Discrete(str(name), table.state_names[name], probs, map(str, parents)))
        else:
            raise InputError(
                f"node {name!r} has no tabular or linear Gaussian CPD; fit the model first"
            )
        if set(nodes[-1].parents) != set(map(str, model.predecessors(name))):
            raise InputError(
                f"the CPD of node {name!r} and the model's graph disagree on its parents"
            )
    return Network(nodes)


def to_pyagrum(net: Network) -> Any:
    """A `BayesNet` with the same discrete nodes, whose states become text."""
    require_network(net)
    agrum, nodes = optional("pyagrum"), discrete_nodes(net, "pyAgrum")
    model = agrum.BayesNet()
    for node in nodes:
        model.add(agrum.LabelizedVariable(node.name, "", list(map(str, node.states))))
    for node in nodes:
        for parent in reversed(
            node.parents
        ):  # Its tables vary fastest in the node, then in the first arc added.
            model.addArc(parent, node.name)
        model.cpt(node.name).fillWith(node.probs.ravel().tolist())
    return model


def from_pyagrum(model: Any) -> Network:
    """The network of a pyAgrum `BayesNet`."""
    _require(model, "completeInstantiation", "a pyAgrum BayesNet")
    nodes = []
    for index in sorted(model.nodes()):
        variable = model.variable(index)
        table = model.cpt(index)
        parents = table.names[:0:-1]
        nodes.append(Discrete(variable.name(), variable.labels(), _listed(table), parents))
    return Network(nodes)


def _listed(table: Any) -> Any:
    """The numbers of a pyAgrum table. A gate such as OR stores none, so it is copied first."""
    variables = table.variablesSequence()
    require_room(
        variables[0].name(), [variable.domainSize() for variable in variables], MAX_ENTRIES
    )
    full = type(table)()
    for variable in variables:
        full.add(variable)
    return full.fillWith(table).toarray()


def to_networkx(graph: Dag | HasDag) -> Any:
    """A `DiGraph` with the same nodes and arcs."""
    dag, result = as_dag(graph), optional("networkx").DiGraph()
    result.add_nodes_from(dag.nodes)
    result.add_edges_from(dag.arcs)
    return result


def from_networkx(graph: Any) -> Dag:
    """The `Dag` of a directed graph, whose nodes become text."""
    _require(graph, "predecessors", "a networkx DiGraph")
    return Dag(
        map(str, graph.nodes),
        [(str(parent), str(node)) for node in graph for parent in graph.predecessors(node)],
    )


def _require(value: Any, attribute: str, expected: str) -> None:
    if not hasattr(value, attribute):
        raise InputError(f"expected {expected}, not a {type(value).__name__}")
