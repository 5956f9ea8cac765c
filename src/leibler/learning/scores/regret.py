"""What the qNML score charges for a table of counts."""

import math
from functools import lru_cache

import numpy as np

from leibler.core.arrays import Floats


def regret(count: int, states: Floats) -> Floats:
    return np.array([_one_regret(count, round(each)) for each in states.tolist()])


@lru_cache(4096)
def _one_regret(count: int, states: int) -> float:
    """The log normaliser of the multinomial NML code."""
    if (
        count > 1000 and 1 < states**2 <= count
    ):  # Szpankowski's expansion is accurate here, and is what bnlearn uses.
        ratio = states * math.exp(math.lgamma(states / 2) - math.lgamma(states / 2 - 0.5)) / 3
        leading = (
            (states - 1) / 2 * math.log(count / 2)
            + 0.5 * math.log(math.pi)
            - math.lgamma(states / 2)
        )
        return (
            leading
            + ratio * math.sqrt(2 / count)
            + ((3 + states * (states - 2) * (2 * states + 1)) / 36 - ratio**2) / count
        )
    # The series of Mononen and Myllymäki (2008). Its terms peak near sqrt(count * states), then vanish quickly.
    k = np.arange(
        min(count, 20 * math.isqrt(count) + 2 * math.isqrt(count * states)) if states > 1 else 0
    )
    logs = np.cumsum(np.log((1 - k / count) * (states - 1 + k) / (k + 1)))
    return float(np.logaddexp.reduce(logs, initial=0.0))
