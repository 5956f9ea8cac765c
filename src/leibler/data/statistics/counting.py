"""The loops that dominate discrete structure learning."""

import math
from typing import Any

import numpy as np

from leibler.core.compiled import compiled


@compiled
def mark_states(codes: Any, start: int, indicators: Any, totals: Any) -> None:
    """Set one column's indicators, which begin at `start`, and count them."""
    for row in range(len(codes)):
        state = np.uint32(start + codes[row])
        indicators[row, state] = 1
        totals[state] += 1


@compiled
def sum_by_cell(
    cells: Any,
    words: Any,
    totals: Any,
    rows: Any,
    waiting: Any,
    pending: Any,
    pending_bytes: Any,
    sums: Any,
) -> None:
    """Add up the rows of indicators that fall in each cell. The last four arrays come filled with zeros.

    `words` holds eight indicators in each entry, so that one addition serves them all. Rows wait in their
    cell until there are eight; `waiting[cell, 8]` counts them. Their sums stay `pending`, as bytes, until
    one might overflow. The commonest cell is skipped, since it is what the others leave of `totals`.
    """
    count, width = words.shape
    head = count if count < 256 else 256
    common = cells[0]
    for i in range(head):
        sums[cells[i], 0] += 1
        if sums[cells[i], 0] > sums[common, 0]:
            common = cells[i]
    for i in range(head):
        sums[cells[i], 0] = 0
    kept = 0
    for i in range(count):
        rows[np.uint32(kept)] = i
        kept += cells[i] != common
    for i in range(kept):
        cell = cells[rows[i]]
        seen = waiting[cell, 8]
        waiting[cell, seen & 7], waiting[cell, 8] = rows[i], seen + 1
        if seen & 7 < 7:
            continue
        a, b, c, d = waiting[cell, 0], waiting[cell, 1], waiting[cell, 2], waiting[cell, 3]
        e, f, g, h = waiting[cell, 4], waiting[cell, 5], waiting[cell, 6], waiting[cell, 7]
        for j in range(width):
            half = words[a, j] + words[b, j] + words[c, j] + words[d, j]
            pending[cell, j] += half + words[e, j] + words[f, j] + words[g, j] + words[h, j]
        if seen == 247:
            for j in range(8 * width):
                sums[cell, j] += pending_bytes[cell, j]
            for j in range(width):
                pending[cell, j] = 0
            waiting[cell, 8] = 0
    for cell in range(len(sums)):
        for i in range(waiting[cell, 8] & 7):
            for j in range(width):
                pending[cell, j] += words[waiting[cell, i], j]
        for j in range(8 * width):
            sums[cell, j] += pending_bytes[cell, j]
            totals[j] -= sums[cell, j]
    for j in range(8 * width):
        sums[common, j] = totals[j]


@compiled
def contingency(
    counts: Any, starts: Any, others: Any, pearson: bool, adjusted: bool, found: Any
) -> None:
    """Add the statistic and degrees of freedom of each test to the two rows of `found`.

    Axes of `counts`: conditions before x, x, conditions after x, and the states that `starts` divides.
    If `adjusted`, only the states that occur in a configuration count towards its degrees of freedom.
    """
    before, states, after, _ = counts.shape
    by_x = np.empty(states, np.float64)
    for configuration in range(before * after):
        a, b = configuration // after, configuration % after
        total, seen_x = 0.0, 0
        for x in range(states):
            by_x[x] = 0
            for y in range(starts[others[0]], starts[others[0] + 1]):
                by_x[x] += counts[a, x, b, y]
            total += by_x[x]
            seen_x += by_x[x] > 0 or not adjusted
        for test in range(len(others)):
            seen_y = 0
            for y in range(starts[others[test]], starts[others[test] + 1]):
                by_y = 0
                for x in range(states):
                    by_y += counts[a, x, b, y]
                seen_y += by_y > 0 or not adjusted
                for x in range(states if by_y else 0):
                    observed, expected = counts[a, x, b, y], by_x[x] * by_y / total
                    if pearson and expected > 0:
                        found[0, test] += (observed - expected) ** 2 / expected
                    elif observed > 0:
                        found[0, test] += 2 * observed * math.log(observed / expected)
            found[1, test] += max(seen_x - 1, 0) * max(seen_y - 1, 0)
