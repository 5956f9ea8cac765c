"""The order of a forward sweep's steps, chosen to keep few variables in the frontier.

A step either adds a node or reports the moments of one scope. The *frontier* is the nodes that
have been added and that a later step still needs. Time and memory grow with the product of its
discrete nodes' sizes, so a few orders are tried and the cheapest is kept.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from leibler.core.arrays import Scope
from leibler.core.memory import Budget
from leibler.graph.walks import postorder, reachable
from leibler.network.structure import Structure

_MOST_INITIAL_NODES = 40
"""A joint table of more discrete nodes than this is not worth considering."""
_HOPELESS = 2**50
"""A frontier with more configurations than this fits in no memory, so counting can stop."""

_Inputs = dict[int, Scope]
"""The nodes that each task needs. A task is a node to add, or `~i` to report scope `i`."""


class MixedScope(NamedTuple):
    """Continuous nodes whose moments are wanted in each configuration of some discrete ones."""

    discrete: Scope
    continuous: Scope


class SweepStep(NamedTuple):
    """One task, and what can be forgotten after it."""

    task: int
    """A node to add, or `~i`, which is negative, to report scope `i`."""
    finished: list[int]
    """The nodes that no later step needs."""


class _Extent(NamedTuple):
    """How large the frontier becomes. The constant 1 counts as a continuous variable."""

    most_configurations: int
    most_variables: int
    variables_added: int
    configurations_visited: int
    """Summed over all steps."""
    configurations_pooled: int
    """Summed over each time that a discrete node is summed out."""


class Schedule:
    """The steps of one pass over the network, and what they will cost (see `cover.Costed`).

    Attributes:
        initial: The discrete nodes that are in the frontier from the start, with their joint
            distribution from variable elimination. Any others are added from their own tables.
        steps: In order.
        variables: The most continuous variables in the frontier at once, with the constant 1.
        columns: Room for each variable's mean and its loadings on the sources of noise.
    """

    def __init__(
        self,
        structure: Structure,
        inputs: _Inputs,
        order: Iterable[int],
        initial: Scope,
        budget: Budget,
    ) -> None:
        self.initial = initial
        self.steps = _steps(_eager_order(structure, inputs, (*initial, *order)), inputs)
        extent = _extent(structure, initial, self.steps)
        self.variables = extent.most_variables
        self.columns = 2 + _noise_sources(extent)

        self.overhead = budget.overheads.sweep_step * len(self.steps)
        copies = 4 if extent.most_configurations > 1 else 2
        self.memory = 8 * copies * extent.most_configurations * self.variables * self.columns
        adding = 4 * extent.configurations_visited
        pooling = extent.configurations_pooled * self.variables * (4 + self.variables // 4)
        self.work = self.columns * (adding + pooling) if budget.allows(self.memory) else math.inf


def best_schedule(
    structure: Structure, scopes: Mapping[int, MixedScope], budget: Budget
) -> Schedule:
    """The cheapest of a few schedules that report these scopes, which are keyed by number."""
    tried = []
    for schedule in _candidates(structure, scopes, budget):
        tried.append(schedule)
        best = min(tried, key=lambda each: (each.overhead + each.work, each.memory))
        if best.work <= best.overhead:  # No other order could save much.
            break
    return best


def _candidates(
    structure: Structure, scopes: Mapping[int, MixedScope], budget: Budget
) -> Iterator[Schedule]:
    """Schedules to choose from, the quickest to make first."""
    dag = structure.dag
    sizes = structure.sizes
    inputs = {~i: scope.discrete + scope.continuous for i, scope in scopes.items()}
    reports = list(inputs)
    ancestors = reachable(dag.parent_indices, (node for scope in inputs.values() for node in scope))
    continuous = sorted((node for node in ancestors if not sizes[node]), key=dag.ranks.__getitem__)
    inputs |= {node: dag.parent_indices[node] for node in continuous}

    # Start with every discrete node that a continuous node or a scope depends on directly.
    direct = tuple({node: None for scope in inputs.values() for node in scope if sizes[node]})
    if len(direct) <= _MOST_INITIAL_NODES:
        yield Schedule(structure, inputs, continuous, direct, budget)
    if not direct:
        return

    # Or start with none, and add each discrete ancestor as late as possible.
    inputs |= {node: dag.parent_indices[node] for node in ancestors}
    by_depth = sorted(continuous, key=dag.depths.__getitem__)
    as_listed = sorted(continuous)
    for order in (continuous, by_depth, as_listed):
        yield Schedule(structure, inputs, postorder(inputs, order + reports), (), budget)


def _eager_order(structure: Structure, inputs: _Inputs, order: Iterable[int]) -> list[int]:
    """Follow `order`, but do a report or add a continuous node as soon as its inputs are there."""
    inputs_lacking = {task: len(scope) for task, scope in inputs.items()}
    users = defaultdict(list)
    # Reports are negative, so they are stacked last and done first.
    for task in sorted(inputs, reverse=True):
        if task < 0 or not structure.sizes[task]:
            for node in inputs[task]:
                users[node].append(task)
    done: dict[int, None] = {}
    for start in (*order, *inputs):
        ready = [start]
        while ready:
            task = ready.pop()
            if task in done:
                continue
            done[task] = None
            for user in users.get(task, ()):
                inputs_lacking[user] -= 1
                if not inputs_lacking[user]:
                    ready.append(user)
    return [task for task in done if task in inputs]


def _steps(tasks: list[int], inputs: _Inputs) -> list[SweepStep]:
    """Each task with the nodes that it is the last to need."""
    last_use = {node: task for task in tasks for node in inputs[task]}
    finished: dict[int, list[int]] = {task: [] for task in tasks}
    for node, task in last_use.items():
        finished[task].append(node)
    return [SweepStep(task, nodes) for task, nodes in finished.items()]


def _extent(structure: Structure, initial: Scope, steps: list[SweepStep]) -> _Extent:
    """Follow the size of the frontier through these steps."""
    sizes = structure.sizes
    configurations = most_configurations = visited = math.prod(structure.shape(initial))
    variables = most_variables = added = 1
    pooled = 0
    for task, finished in steps:
        if task >= 0 and sizes[task]:
            configurations *= sizes[task]
            most_configurations = max(most_configurations, configurations)
            if most_configurations > _HOPELESS:
                break
        elif task >= 0:
            variables += 1
            added += 1
            most_variables = max(most_variables, variables)
        visited += configurations
        for node in finished:
            if sizes[node]:
                pooled += configurations
                configurations //= sizes[node]
            else:
                variables -= 1
    return _Extent(most_configurations, most_variables, added, visited, pooled)


def _noise_sources(extent: _Extent) -> int:
    """How many sources of noise to make room for. Each continuous node brings one.

    A narrow frontier is rotated into fewer sources whenever its room is full. For a wide one that
    would cost more than carrying them all.
    """
    if extent.most_variables**2 < 10 * extent.variables_added:
        return min(extent.variables_added, 2 * extent.most_variables + 32)
    return extent.variables_added
