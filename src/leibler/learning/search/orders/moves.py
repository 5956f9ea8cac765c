"""Compiled local search over node orders, by insertion moves (Alonso-Barba and others, 2011).

Given an order, each node holds its best known parent set among the nodes before it. A move takes
one node out of the order and puts it back elsewhere. The other nodes keep their order, and *place*
p is the gap just before the p-th of them, so the node stays where it is if it takes the place that
equals its position.

A move changes only the parents of the node, and of the nodes that it passes: going earlier it may
become their parent, and going later it ceases to be. So one walk along the node's own parent sets,
and one along the sets that name it as a parent, give the graph's score at every place. After a move
that gains, the members of each family that changed join a queue, to be moved in their turn. Higher
scores are better, although such a run to a local optimum is called a *descent*.

The *pool* of parent sets scored so far is in three arrays (see `links`): `sets` has a record for
each set, `entries` has one for each member of a set, and `heads` starts each node's two lists.
*Work* is a rough count of the records visited, weighted by their cost.
"""

from typing import Any, NamedTuple

import numpy as np

from leibler.core.compiled import compiled, compiled_step
from leibler.learning.search.orders.links import NONE

_TIE = 1e-6
"""Scores this close are equal."""
_MOST_MOVES = 200
"""For each node, in one descent."""

_PLACE = np.dtype(
    [
        ("score", np.float64),  # Of the graph with the moving node here, up to a constant.
        ("own_set", np.int32),  # The node's best parent set here; `NONE` if none fits.
        ("passed_set", np.int32),  # The new set, once passed, of the node after this gap.
    ]
)
"""`passed_set` is `NONE` if that node keeps its set, or cannot be passed."""
_QUEUE_SLOT = np.dtype([("node", np.int32), ("is_waiting", np.int32)])
_COUNTERS = np.dtype([(name, np.int64) for name in ("queued", "served", "work", "random")])


class Ordering(NamedTuple):
    """An order of the nodes, with its best graph. Each is an `int32` array with one item a node."""

    order: Any
    """The node at each position."""
    position: Any
    """The position of each node."""
    chosen: Any
    """The index of each node's parent set."""

    def copy(self) -> "Ordering":
        return Ordering(self.order.copy(), self.position.copy(), self.chosen.copy())


class Workspace(NamedTuple):
    """Arrays that every descent reuses."""

    places: Any
    """A `_PLACE` for each place of the node that is moving."""
    queue: Any
    """Its field `node` is a ring of the nodes that wait. `is_waiting` is indexed by node."""
    counters: Any
    """One record: nodes queued and served so far, work done, and the random generator's state."""

    @classmethod
    def for_nodes(cls, count: int) -> "Workspace":
        return cls(np.zeros(count, _PLACE), np.zeros(count, _QUEUE_SLOT), np.zeros(1, _COUNTERS))


@compiled
def descend(
    sets: Any,
    entries: Any,
    heads: Any,
    order: Any,
    position: Any,
    chosen: Any,
    places: Any,
    queue: Any,
    counters: Any,
    starters: Any,
    random_moves: int,
    seed: int,
) -> int:
    """Move nodes to their best places until none gains. Returns the steps of work that it took.

    The arrays are the fields of `Links`, of an `Ordering`, which is changed, and of a `Workspace`.
    The `starters` move first, and the first `random_moves` of them go to random places.
    """
    count = len(order)
    counter = counters[0]
    counter.queued = counter.served = counter.work = 0
    counter.random = seed
    for node in range(count):
        queue[node].is_waiting = False

    for turn in range(len(starters) + _MOST_MOVES * count):
        if turn < len(starters):
            node = starters[turn]
        elif counter.served < counter.queued:
            node = queue[counter.served % count].node
            queue[node].is_waiting = False
            counter.served += 1
        else:
            break
        here = position[node]
        _find_own_sets(sets, entries, heads[node].first_set, position, here, places, counter)
        last = _find_passed_sets(sets, entries, heads, position, chosen, node, places, counter)
        if turn < random_moves:
            target = _random_place(places, here, last, counter)
            wake = True
        else:
            _score_places(sets, order, chosen, here, last, places)
            # Only a gain wakes others, or moves between tied places would keep the queue full.
            target, wake = _best_place(places, here, last, counter)
            # A better set may have joined the pool since the node last moved.
            wake |= sets[places[here].own_set].score > sets[chosen[node]].score + _TIE
        _move(sets, entries, order, position, chosen, places, queue, counter, here, target, wake)
    return counter.work  # type: ignore[no-any-return]


@compiled_step
def _find_own_sets(
    sets: Any, entries: Any, first_set: int, position: Any, here: int, places: Any, counter: Any
) -> None:
    """Start each place afresh, with the moving node's best set among the nodes before it."""
    work = len(places) // 4
    for place in range(len(places)):
        places[place].own_set = NONE
        places[place].passed_set = NONE

    candidate = first_set
    while candidate != NONE:
        earliest = 0  # The first place that follows all its members.
        for entry in range(sets[candidate].start, sets[candidate].stop):
            at = position[entries[entry].parent]
            # Places skip the moving node, so a position after `here` is one too high.
            place_after = at + 1 if at < here else at
            if place_after > earliest:
                earliest = place_after
        rival = places[earliest].own_set
        if rival == NONE or sets[candidate].score > sets[rival].score + _TIE:
            places[earliest].own_set = candidate
        candidate = sets[candidate].next
        work += 4
    counter.work += work

    best = NONE  # A set serves at every later place too.
    for place in range(len(places)):
        new = places[place].own_set
        if new != NONE and (best == NONE or sets[new].score > sets[best].score + _TIE):
            best = new
        places[place].own_set = best


@compiled_step
def _find_passed_sets(
    sets: Any,
    entries: Any,
    heads: Any,
    position: Any,
    chosen: Any,
    node: int,
    places: Any,
    counter: Any,
) -> int:
    """Find the new parents of each node that `node` could pass. Returns the last place in reach.

    The node cannot pass a child that has no parent set without it.
    """
    here = position[node]
    last = len(places) - 1
    work = 0
    entry = heads[node].first_entry
    while entry != NONE:
        with_node = entries[entry].set
        child = sets[with_node].child
        at = position[child]
        work += 1
        if at < here:  # An earlier node could take this set, once it is passed.
            work += 1
            rival = places[at].passed_set
            if rival == NONE:
                rival = chosen[child]
            is_better = sets[with_node].score > sets[rival].score + _TIE
            if is_better and _all_before(sets[with_node], entries, position, at, node, True):
                places[at].passed_set = with_node
        elif with_node == chosen[child]:  # A child would need its best set without the node.
            best = _best_without(sets, entries, heads[child].first_set, position, node, counter)
            places[at - 1].passed_set = best  # The gap before it, with the node taken out.
            if best == NONE and at - 1 < last:
                last = at - 1
        entry = entries[entry].next
    counter.work += work
    return last


@compiled_step
def _best_without(
    sets: Any, entries: Any, first_set: int, position: Any, node: int, counter: Any
) -> int:
    """A child's best set among the nodes before it, once `node` has moved past it; or `NONE`."""
    at = position[sets[first_set].child]
    best = NONE
    to_beat = -np.inf
    work = 0
    candidate = first_set
    while candidate != NONE:
        record = sets[candidate]
        is_better = best == NONE or record.score > to_beat
        if is_better and _all_before(record, entries, position, at, node, False):
            best = candidate
            to_beat = record.score + _TIE
        candidate = record.next
        work += 1
    counter.work += work
    return best


@compiled_step
def _all_before(
    parent_set: Any, entries: Any, position: Any, at: int, node: int, node_precedes: bool
) -> bool:
    """Whether all members of a set come before the position `at`, once `node` has moved."""
    for entry in range(parent_set.start, parent_set.stop):
        parent = entries[entry].parent
        precedes = node_precedes if parent == node else position[parent] < at
        if not precedes:
            return False
    return True


@compiled_step
def _score_places(sets: Any, order: Any, chosen: Any, here: int, last: int, places: Any) -> None:
    """Score each place: the moving node's own family, and the changes to those that it passes."""
    others = 0.0  # The score of the other families, less what it is at place 0.
    for place in range(last + 1):
        own_set = places[place].own_set
        places[place].score = -np.inf if own_set == NONE else others + sets[own_set].score
        passed_set = places[place].passed_set
        if place == last or passed_set == NONE:
            continue
        if place < here:  # One place later, this node is no longer passed.
            others -= sets[passed_set].score - sets[chosen[order[place]]].score
        else:
            others += sets[passed_set].score - sets[chosen[order[place + 1]]].score


@compiled_step
def _best_place(places: Any, here: int, last: int, counter: Any) -> tuple[int, bool]:
    """One of the best places, at random, and whether it is better than `here`."""
    target = here
    best = places[here].score
    ties = 1
    for place in range(last + 1):
        if place == here or places[place].own_set == NONE:
            continue
        if places[place].score > best + _TIE:
            best = places[place].score
            ties = 0
        if places[place].score >= best - _TIE:
            ties += 1
            if _one_chance_in(ties, counter):
                target = place
    return target, best > places[here].score + _TIE


@compiled_step
def _random_place(places: Any, here: int, last: int, counter: Any) -> int:
    """One of the places at which the graph changes, going out from `here`; or else `here`."""
    target = here
    choices = 0
    for place in range(last + 1):
        if place == here or places[place].own_set == NONE:
            continue
        nearer = place - 1 if place > here else place + 1
        passed_set = places[nearer if place > here else place].passed_set
        if places[place].own_set != places[nearer].own_set or passed_set != NONE:
            choices += 1
            if _one_chance_in(choices, counter):
                target = place
    return target


@compiled_step
def _one_chance_in(count: int, counter: Any) -> bool:
    """A draw for reservoir sampling, from 30 bits of Knuth's linear congruential generator."""
    counter.random = (counter.random * 6364136223846793005 + 1442695040888963407) & (2**62 - 1)
    return (counter.random >> 32) * count < 2**30  # type: ignore[no-any-return]


@compiled_step
def _move(
    sets: Any,
    entries: Any,
    order: Any,
    position: Any,
    chosen: Any,
    places: Any,
    queue: Any,
    counter: Any,
    here: int,
    target: int,
    wake: bool,
) -> None:
    """Move the node from `here` to `target`. If `wake`, queue the families that change."""
    moving = order[here]
    step = 1 if target > here else -1
    for at in range(here, target + step, step):
        if at == target:
            node = moving
            new_set = places[target].own_set
        else:
            node = order[at + step]
            new_set = places[at if step > 0 else at - 1].passed_set
        order[at] = node
        position[node] = at
        if new_set == NONE or new_set == chosen[node]:
            continue
        if wake:
            _queue_family(sets[chosen[node]], entries, queue, counter)
            _queue_family(sets[new_set], entries, queue, counter)
        chosen[node] = new_set


@compiled_step
def _queue_family(parent_set: Any, entries: Any, queue: Any, counter: Any) -> None:
    """Queue the parents and then their child, but for those that wait already."""
    for entry in range(parent_set.start, parent_set.stop + 1):
        node = entries[entry].parent if entry < parent_set.stop else parent_set.child
        if not queue[node].is_waiting:
            queue[node].is_waiting = True
            queue[counter.queued % len(queue)].node = node
            counter.queued += 1
