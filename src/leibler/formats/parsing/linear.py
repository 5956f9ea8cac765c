"""Linear formulas with normal noise, as in `2 * A - B / 4 + Normal(1, 0.5)`. Nothing is run."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from leibler.core.errors import InputError, shorten
from leibler.formats.parsing.text import MAX_DEPTH

_TOKEN = re.compile(r"((?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?)|([^\W\d]\w*+)|(\S)")
"""A number, a name, or any other sign."""


@dataclass
class Formula:
    """An intercept, a weight for each parent that is named, and normal noise."""

    intercept: float = 0.0
    weights: dict[str, float] = field(default_factory=dict)
    sd: float = 0.0

    @property
    def constant(self) -> bool:
        """Whether it is just a number."""
        return not self.weights and not self.sd

    def add(self, other: "Formula", factor: float) -> "Formula":
        """Add a multiple of another formula, whose noise is independent of this one's."""
        self.intercept += factor * other.intercept
        for parent, weight in other.weights.items():
            self.weights[parent] = self.weights.get(parent, 0.0) + factor * weight
        self.sd = math.hypot(self.sd, factor * other.sd)
        return self

    def coefficients(self, parents: Sequence[str]) -> list[float]:
        """The intercept, then the weights in this order."""
        return [self.intercept, *(self.weights.get(parent, 0.0) for parent in parents)]


def parse_linear(text: str, node: str, parents: Sequence[str]) -> Formula:
    """The formula of a node in these continuous parents."""
    parser = _Parser(text, parents)
    try:
        formula = parser.sum(depth=0)
        parser.expect("")
        if not all(map(math.isfinite, (formula.intercept, formula.sd, *formula.weights.values()))):
            raise InputError("a number in it is too large")
    except InputError as cause:
        raise InputError(
            f"the formula {shorten(text.strip(), 60)!r} of node {node!r} is not linear in its "
            f"continuous parents, with normal noise: {cause}. Discretize the node and save again"
        ) from None
    return formula


class _Parser:
    """Recursive descent: a sum of products of factors. The empty token marks the end."""

    def __init__(self, text: str, parents: Sequence[str]) -> None:
        self._parents = set(parents)
        self._tokens = _TOKEN.finditer(text)
        self._next = next(self._tokens, None)

    def _peek(self) -> str:
        return self._next[0] if self._next else ""

    def _take(self) -> str:
        token = self._peek()
        self._next = next(self._tokens, None)
        return token

    def expect(self, token: str) -> None:
        if self._peek() != token:
            raise self._unexpected()
        self._take()

    def _unexpected(self) -> InputError:
        if self._next is None:
            return InputError("it ends too early")
        return InputError(f"it has {shorten(self._peek(), 30)!r}")

    def sum(self, depth: int) -> Formula:
        """Products joined by + and -, inside `depth` brackets and signs."""
        total = self._product(depth)
        while self._peek() in ("+", "-"):
            sign = -1.0 if self._take() == "-" else 1.0
            total.add(self._product(depth), sign)
        return total

    def _product(self, depth: int) -> Formula:
        """Factors joined by * and /, of which at most one is not a number."""
        # Numbers are gathered apart, so that a long product passes over the weights only once.
        formula = self._factor(depth)
        scale = 1.0
        while self._peek() in ("*", "/"):
            divides = self._take() == "/"
            factor = self._factor(depth)
            if divides and factor.constant and factor.intercept:
                scale /= factor.intercept
            elif divides:
                raise InputError("it divides by a variable or by 0")
            elif factor.constant:
                scale *= factor.intercept
            elif formula.constant:
                scale *= formula.intercept
                formula = factor
            else:
                raise InputError("it multiplies two variables")
        return formula if scale == 1 else Formula().add(formula, scale)

    def _factor(self, depth: int) -> Formula:
        """A number, a parent, a signed factor, a normal variable, or a sum in brackets."""
        if depth > MAX_DEPTH:
            raise InputError(f"it is nested more than {MAX_DEPTH} deep")
        token = self._peek()
        if self._next and self._next[1]:
            return Formula(intercept=float(self._take()))
        if token in self._parents:
            return Formula(weights={self._take(): 1.0})
        if token in ("+", "-"):
            sign = -1.0 if self._take() == "-" else 1.0
            return Formula().add(self._factor(depth + 1), sign)
        if token.lower() == "normal":
            self._take()
            return self._normal(depth + 1)
        self.expect("(")
        inner = self.sum(depth + 1)
        self.expect(")")
        return inner

    def _normal(self, depth: int) -> Formula:
        """The `(mean, sd)` that follows `Normal`."""
        self.expect("(")
        mean = self.sum(depth)
        self.expect(",")
        sd = self.sum(depth)
        self.expect(")")
        if not sd.constant or sd.intercept < 0:
            raise InputError("its standard deviation is negative or not a fixed number")
        return mean.add(Formula(sd=sd.intercept), 1.0)
