"""Whether the data show a collider, or a search had no other way to join its nodes.

With no knowledge of their order, a discrete node comes before a continuous one. Two discrete
effects of a continuous cause then meet in it, as two causes would. A test tells the cases apart:
knowing a common effect makes its causes dependent, and knowing a common cause or a mediator does
the opposite. Ramsey (2016) likewise finds colliders by comparing p-values.
"""

from leibler.core.arrays import Scope
from leibler.core.errors import TooLargeError
from leibler.core.memory import Budget
from leibler.core.progress import Clock
from leibler.data.dataset import Dataset
from leibler.graph.walks import postorder
from leibler.learning.independence.interventions import rows_to_test
from leibler.learning.independence.likelihood_ratio import LikelihoodRatio

_DROP = 0.01
"""Knowing a collider must shrink the p-value of its parents' independence by this factor."""


class ColliderTest:
    """Tests the colliders of one graph, whose nodes are the columns of `dataset`."""

    def __init__(
        self, parents: list[Scope], dataset: Dataset, budget: Budget, clock: Clock
    ) -> None:
        self._parents = parents
        self._dataset = dataset
        self._budget = budget
        self._clock = clock
        order = postorder(parents, range(len(parents)))
        self._position = {node: position for position, node in enumerate(order)}

    def __call__(self, a: int, b: int, collider: int) -> bool:
        """Whether the data show it. Past a limit of time or memory, they are taken not to."""
        if self._clock.expired:
            return False
        separating = self._parents[max(a, b, key=self._position.__getitem__)]
        all_names = self._dataset.names
        names = [all_names[node] for node in (a, b, collider, *separating)]
        rows = rows_to_test(self._dataset.select(names), names[:3])
        if not rows.n_rows:
            return False
        tester = LikelihoodRatio().tester(rows.statistics(self._budget), searching=False)
        others = tuple(range(3, len(names)))
        try:
            knowing = tester.test(0, [1], (2, *others)).pvalue[0]
            return bool(knowing < _DROP and knowing < _DROP * tester.test(0, [1], others).pvalue[0])
        except TooLargeError:
            return False
