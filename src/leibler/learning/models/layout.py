"""Where the columns lie in the statistics from which a neighbourhood is scored."""

import numpy as np

from leibler.core.arrays import Floats, Ints
from leibler.data.statistics import Statistics


class ColumnLayout:
    """The columns by kind, as arrays, and the axis that has every state of every discrete one."""

    def __init__(self, statistics: Statistics) -> None:
        self.discrete: Ints = np.array(statistics.discrete, int)
        """The positions of the discrete columns."""
        self.continuous: Ints = np.array(statistics.continuous, int)
        """The positions of the continuous columns."""
        self.sizes: Floats = np.array(statistics.sizes, float)[self.discrete]
        """Each discrete column's number of states."""
        self.starts: Ints = statistics.starts[self.discrete]
        """Where its states begin on the axis."""
        self.states = int(statistics.starts[-1])
        """The length of the axis."""

    def by_column(self, terms: Floats) -> Floats:
        """From a term for each configuration and state, flattened, each discrete column's sum."""
        return np.add.reduceat(terms.reshape(-1, self.states).sum(0), self.starts)
