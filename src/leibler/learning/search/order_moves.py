"""Compiled moves in the space of node orders, over a pool of parent sets whose scores are known.

`sets` has a row for each parent set, and `entries` one for each of its members. Both are chained into lists:
the sets of each node, and the entries that name each node. `state` holds the order, each node's position in
it, and each node's best set among those that the order permits.
"""

from typing import Any

import numpy as np

from leibler.core.compiled import compiled

OWNER, FIRST, END, NEXT_SET = range(4)
MEMBER, SET, NEXT_ENTRY = range(3)
SETS_OF, ENTRIES_OF = range(2)
ORDER, POSITION, CHOSEN = range(3)
_TIE = 1e-6


@compiled
def link(
    sets: Any, entries: Any, heads: Any, first: int, owner: int, parents: Any, toggles: Any
) -> None:
    """Append, for each toggle, the set that differs from `parents` in it. A toggle of -1 changes nothing."""
    entry = sets[first - 1, END] if first else 0
    for offset in range(len(toggles)):
        new, toggle = first + offset, toggles[offset]
        sets[new, OWNER], sets[new, FIRST], sets[new, NEXT_SET] = (
            owner,
            entry,
            heads[SETS_OF, owner],
        )
        heads[SETS_OF, owner] = new
        for i in range(len(parents) + 1):
            member = parents[i] if i < len(parents) else toggle
            if i < len(parents) and member == toggle:
                toggle = -1
            elif member >= 0:
                entries[entry, MEMBER], entries[entry, SET] = member, new
                entries[entry, NEXT_ENTRY], heads[ENTRIES_OF, member] = (
                    heads[ENTRIES_OF, member],
                    entry,
                )
                entry += 1
        sets[new, END] = entry


@compiled
def descend(
    sets: Any,
    entries: Any,
    heads: Any,
    scores: Any,
    state: Any,
    awake: Any,
    kicks: int,
    seed: int,
    scratch: Any,
    gains: Any,
) -> int:
    """Move the first `kicks` of the `awake` nodes at random. Then move nodes to their best places until none gains.

    The other awake nodes may have better sets than they hold. A node wakes when a family near it changes.
    The last two arrays are working space. Returns a measure of the work done.
    """
    order, position, chosen = state[ORDER], state[POSITION], state[CHOSEN]
    count = len(order)
    # By position in the order without the moving node: its own best set, and that of the node which it passes.
    own, passed, queue, queued = scratch[0], scratch[1], scratch[2], scratch[3]
    head = tail = work = 0
    for node in range(count):
        queued[node] = 0
    for turn in range(-len(awake), 200 * count):
        if turn >= 0 and head == tail:
            break
        if turn < 0:
            node = awake[turn + len(awake)]
        else:
            node = queue[head % count]
            head += 1
            queued[node] = 0
        kicked = turn + len(awake) < kicks
        here = position[node]
        work += count // 4

        for place in range(count):
            own[place] = passed[place] = -1
        each = heads[SETS_OF, node]
        while each >= 0:
            place = 0
            for entry in range(sets[each, FIRST], sets[each, END]):
                at = position[entries[entry, MEMBER]]
                if at + (at < here) > place:
                    place = at + (at < here)
            if own[place] < 0 or scores[each] > scores[own[place]] + _TIE:
                own[place] = each
            each = sets[each, NEXT_SET]
            work += 4
        for place in range(1, count):
            if own[place - 1] >= 0 and (
                own[place] < 0 or scores[own[place]] <= scores[own[place - 1]] + _TIE
            ):
                own[place] = own[place - 1]

        last = count - 1  # The node cannot pass a child that has no set without it.
        entry = heads[ENTRIES_OF, node]
        while entry >= 0:
            named = entries[entry, SET]
            entry = entries[entry, NEXT_ENTRY]
            work += 1
            other = sets[named, OWNER]
            at = position[other]
            if at > here and named != chosen[other]:
                continue
            place = at - (at > here)
            each = named if at < here else heads[SETS_OF, other]
            while each >= 0:
                work += 1
                rival = passed[place] if passed[place] >= 0 or at > here else chosen[other]
                if rival < 0 or scores[each] > scores[rival] + _TIE:
                    fits = True
                    for i in range(sets[each, FIRST], sets[each, END]):
                        member = entries[i, MEMBER]
                        fits &= at < here if member == node else position[member] < at
                    if fits:
                        passed[place] = each
                each = -1 if at < here else sets[each, NEXT_SET]
            if at > here and passed[place] < 0 and place < last:
                last = place

        total = 0.0
        for place in range(last + 1):
            gains[place] = total + scores[own[place]] if own[place] >= 0 else -np.inf
            if place < last and passed[place] >= 0:
                change = scores[passed[place]] - scores[chosen[order[place + (place >= here)]]]
                total += change if place >= here else -change
        # Choose evenly among the best places; or for a kick, among the stretches where the graph differs.
        target, ties, best = here, 1, gains[here]
        for place in range(last + 1):
            if place == here or own[place] < 0:
                continue
            if kicked:
                turning = place > here and (own[place] != own[place - 1] or passed[place - 1] >= 0)
                if not (
                    turning
                    or (place < here and (own[place] != own[place + 1] or passed[place] >= 0))
                ):
                    continue
                ties += target != here
            elif gains[place] > best + _TIE:
                ties, best = 1, gains[place]
            elif gains[place] >= best - _TIE:
                ties += 1
            else:
                continue
            seed = (seed * 6364136223846793005 + 1442695040888963407) & (2**62 - 1)
            if (seed >> 32) * ties < 2**30:
                target = place

        stirring = (
            kicked or best > gains[here] + _TIE or scores[own[here]] > scores[chosen[node]] + _TIE
        )
        step = 1 if target > here else -1
        for place in range(here, target + step, step):
            other = node if place == target else order[place + step]
            fresh = own[target] if place == target else passed[place - (step < 0)]
            order[place], position[other] = other, place
            if fresh < 0 or fresh == chosen[other]:
                continue
            for side in range(2):
                each = fresh if side else chosen[other]
                for entry in range(sets[each, FIRST], sets[each, END] + 1 if stirring else 0):
                    member = entries[entry, MEMBER] if entry < sets[each, END] else other
                    if not queued[member]:
                        queue[tail % count], queued[member] = member, 1
                        tail += 1
            chosen[other] = fresh
    return work
