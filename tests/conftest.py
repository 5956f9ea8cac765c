import pytest

from leibler.inference.discrete import contraction as contract
from leibler.inference.discrete import join_tree as plan
from leibler.inference.gaussian import schedule


@pytest.fixture(params=["as planned", "as if large"])
def _strategy(request, monkeypatch):
    """Send small networks down the paths that only large ones take."""
    if request.param == "as if large":
        monkeypatch.setattr(plan, "_LEAF_NS", 0)
        monkeypatch.setattr(schedule, "_STEP_NS", 0)
        monkeypatch.setattr(contract, "_SMALL", 0)
