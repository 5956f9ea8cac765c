"""Sharing work between questions: one plan for many of them, where that is the cheapest."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from leibler.core.errors import Remedy
from leibler.core.memory import Budget

USE_SAMPLING = Remedy(
    "samples",
    wording="use estimate_marginals, estimate_entropy or estimate_kl, which sample instead",
)


class Costed(Protocol):
    @property
    def overhead(self) -> float:
        """Nanoseconds, roughly, spent in the interpreter."""

    @property
    def work(self) -> float:
        """Nanoseconds, roughly, spent on arithmetic; infinite if the plan cannot run."""

    @property
    def memory(self) -> float:
        """Bytes needed."""


Plan = TypeVar("Plan", bound=Costed)


def cover(
    questions: Sequence[int],
    plan: Callable[[Sequence[int]], Plan],
    budget: Budget,
    name: Callable[[int], str],
) -> list[Plan]:
    """Plans that answer all `questions` between them, which come with related ones next to each other.

    One plan for everything shares the most. But a question needs only its own ancestors, so a half is
    often far easier than the whole. A group is halved for as long as that pays, or until it fits in memory.
    """

    def cost(*plans: Plan) -> float:
        return sum(each.overhead + each.work for each in plans)

    def settle(group: Sequence[int], whole: Plan) -> list[Plan]:
        if len(group) == 1:
            budget.require(whole.memory, f"an exact answer for {name(group[0])}", USE_SAMPLING)
            return [whole]
        if whole.work <= whole.overhead and budget.allows(whole.memory):
            return [whole]
        middle = len(group) // 2
        halves = [(half, plan(half)) for half in (group[middle:], group[:middle])]
        # Look past halves that gain nothing only if trying every question alone costs less than the work.
        promising = (
            cost(halves[0][1], halves[1][1]) < cost(whole)
            or whole.work > len(group) * whole.overhead
        )
        if not promising and budget.allows(whole.memory):
            return [whole]
        parts = [part for half, planned in halves for part in settle(half, planned)]
        return [whole] if cost(whole) <= cost(*parts) and budget.allows(whole.memory) else parts

    return settle(questions, plan(questions)) if questions else []
