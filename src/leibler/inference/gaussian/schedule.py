"""Planning a forward sweep for moments: the order of steps that keeps the fewest variables alive."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from leibler.core.arrays import Floats, Scope
from leibler.core.memory import Budget
from leibler.graph.walks import postorder, reachable
from leibler.network import Network

_STEP_NS = 25_000


class Probe(NamedTuple):
    """Linear forms of continuous nodes, whose coefficients may depend on discrete ones."""

    discrete: Scope
    continuous: Scope
    forms: Floats
    """Axes: the discrete nodes, the forms, then the constant and the continuous nodes."""


class Step(NamedTuple):
    task: int
    """A node to add, or `~i` to measure probe `i`."""
    released: list[int]
    """The nodes that no later step needs."""


class Sweep:
    """Steps that add nodes and measure probes, and what they will cost.

    The discrete nodes in `given` are alive from the start, with their joint distribution from the
    elimination engine. The rest are added from their own tables, as late as possible.
    """

    def __init__(
        self,
        net: Network,
        inputs: dict[int, Scope],
        demand: Iterable[int],
        given: Scope,
        budget: Budget,
    ) -> None:
        self.given = given
        tasks = _eager_order(net, inputs, demand, given)
        last_use = {node: task for task in tasks for node in inputs[task]}
        released: dict[int, list[int]] = {task: [] for task in tasks}
        for node, task in last_use.items():
            released[task].append(node)
        self.steps = [Step(task, released[task]) for task in tasks]

        sizes = net.sizes
        peak = total = configurations = math.prod(net.shape(given))
        alive = width = added = 1  # The constant 1 is carried as a continuous variable.
        merged = 0
        for task, done in self.steps:
            if task >= 0 and sizes[task]:
                configurations *= sizes[task]
                if (peak := max(peak, configurations)) > 2**50:
                    break
            elif task >= 0:
                alive += 1
                added += 1
                width = max(width, alive)
            total += configurations
            for node in done:
                if sizes[node]:
                    merged += configurations
                    configurations //= sizes[node]
                else:
                    alive -= 1
        self.width = width
        # With few live variables, their sources of noise are folded together now and then. With many, that
        # would cost more than carrying every source.
        self.columns = 2 + (min(added, 2 * width + 32) if width**2 < 10 * added else added)
        self.overhead = _STEP_NS * len(tasks)
        self.memory = 8 * (4 if peak > 1 else 2) * peak * width * self.columns
        work = self.columns * (4 * total + merged * width * (4 + width // 4))
        self.work = work if budget.allows(self.memory) else math.inf


def plan_sweep(net: Network, probes: dict[int, Probe], budget: Budget) -> Sweep:
    """The cheapest of a few ways to measure these probes."""
    inputs = {~i: probe.discrete + probe.continuous for i, probe in probes.items()}
    parents = net.dag.parent_indices
    nodes = reachable(parents, (node for scope in inputs.values() for node in scope))
    ordered = sorted(nodes, key=net.dag.ranks.__getitem__)
    continuous = [node for node in ordered if not net.sizes[node]]
    inputs |= {node: parents[node] for node in continuous}
    switches = tuple({node: None for scope in inputs.values() for node in scope if net.sizes[node]})
    best = Sweep(net, inputs, continuous, switches, budget) if len(switches) <= 40 else None
    if best is not None and (best.work <= best.overhead or not switches):
        return best
    asked = [~i for i in probes]
    inputs |= {node: parents[node] for node in nodes}
    for demand in (
        continuous,
        sorted(continuous, key=net.dag.depths.__getitem__),
        sorted(continuous),
    ):
        sweep = Sweep(net, inputs, postorder(inputs, demand + asked), (), budget)
        if best is None or (sweep.overhead + sweep.work, sweep.memory) < (
            best.overhead + best.work,
            best.memory,
        ):
            best = sweep
        if best.work <= best.overhead:
            break
    assert best is not None
    return best


def _eager_order(
    net: Network, inputs: dict[int, Scope], demand: Iterable[int], given: Sequence[int]
) -> list[int]:
    """Follow `demand`, but run any probe or continuous node at once when its last input arrives."""
    waiting = {task: len(scope) for task, scope in inputs.items()}
    users = defaultdict(list)
    for task, scope in sorted(
        inputs.items(), reverse=True
    ):  # Probes come last, and so are popped first.
        if task < 0 or not net.sizes[task]:
            for node in scope:
                users[node].append(task)
    done: dict[int, None] = {}
    for start in (*given, *demand, *inputs):
        ready = [start]
        while ready:
            if (task := ready.pop()) not in done:
                done[task] = None
                for user in users.get(task, ()):
                    waiting[user] -= 1
                    if not waiting[user]:
                        ready.append(user)
    return [task for task in done if task in inputs]
