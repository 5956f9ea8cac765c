import pytest

from leibler.core.memory import Budget, Overheads


@pytest.fixture(params=["as planned", "as if large"])
def limit(request):
    """A `memory_limit`. The second sends small networks down the paths that large ones take."""
    if request.param == "as planned":
        return None
    budget = Budget()
    budget.overheads = Overheads(join_tree_leaf=0, sweep_step=0)
    return budget
