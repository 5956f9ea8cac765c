"""The kinds of node. Each checks what it can alone; `Network` checks it against its parents."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from leibler.arrays import Floats
from leibler.errors import InputError, listing, shorten
from leibler.graph.dag import checked_names
from leibler.states import Levels, State, checked_states, state_position

if TYPE_CHECKING:
    from leibler.gp.model import Model


@dataclass(frozen=True, eq=False, init=False)
class _Node:
    kind: ClassVar[str]
    name: str
    parents: tuple[str, ...]

    def __init__(self, name: str, parents: Iterable[str], **parameters: object) -> None:
        (name,) = checked_names([name], "nodes")
        vars(self).update(parameters, name=name, parents=checked_names(parents, f"the parents of {name!r}"))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            _same(getattr(self, field.name), getattr(other, field.name)) for field in fields(self)
        )

    def __hash__(self) -> int:
        return hash((self.name, self.parents))


@dataclass(frozen=True, eq=False, init=False)
class _Labelled(_Node):
    states: tuple[State, ...]

    def index(self, value: object) -> int:
        """The position of the state that `value` stands for."""
        return state_position(value, self.states, f"node {self.name!r}")


@dataclass(frozen=True, eq=False, init=False)
class Discrete(_Labelled):
    """A node with a table of probabilities.

    Args:
        name: The node's name.
        states: Its labels: text, numbers or booleans. They keep their order and type.
        probs: One leading axis for each parent, then the node's own states. A row of NaN is undefined.
        parents: Names of discrete nodes.
    """

    kind: ClassVar[str] = "discrete"
    probs: Floats

    def __init__(self, name: str, states: Iterable[State], probs: ArrayLike, parents: Iterable[str] = ()) -> None:
        states = checked_states(name, states)
        super().__init__(name, parents, states=states, probs=_numbers(name, "probs", probs, states))


@dataclass(frozen=True, eq=False, init=False)
class Gaussian(_Node):
    """A node that is normal around a linear function of its continuous parents.

    Each array has one leading axis for each discrete parent; a scalar stands for all configurations.
    A configuration with NaN is undefined.

    Args:
        name: The node's name.
        parents: Names of discrete and continuous nodes, in any order.
        intercept: The mean when all continuous parents are 0.
        weights: The last axis follows the continuous parents.
        sd: The standard deviation around the mean. It may be 0.
    """

    kind: ClassVar[str] = "gaussian"
    intercept: Floats
    weights: Floats
    sd: Floats

    def __init__(
        self,
        name: str,
        parents: Iterable[str] = (),
        intercept: ArrayLike = 0.0,
        weights: ArrayLike = (),
        sd: ArrayLike = 1.0,
    ) -> None:
        parents = checked_names(parents, f"the parents of {name!r}")
        super().__init__(
            name,
            parents,
            intercept=_numbers(name, "intercept", intercept),
            weights=_numbers(name, "weights", weights, parents),
            sd=_numbers(name, "sd", sd),
        )
        if (self.sd < 0).any():
            raise InputError(f"node {name!r} has the negative sd {np.nanmin(self.sd)}; expected 0 or more")


@dataclass(frozen=True, eq=False, init=False)
class GPNode(_Labelled):
    """A discrete node whose probabilities are a GP classifier of its parents, which may be continuous.

    `fit(..., gp_nodes=[...])` makes one, and so does `from_classifier`. Neither holds a training row.

    Attributes:
        parent_states: The states of each parent as the model codes them, or `None` for a continuous one.
        model: The fitted classifier.
        mixing: A row for each of the model's classes, which shares its probability among the states.
    """

    kind: ClassVar[str] = "gp"
    parent_states: tuple[Levels, ...]
    model: "Model"
    mixing: Floats

    def __init__(
        self,
        name: str,
        states: Iterable[State],
        parents: Iterable[str],
        parent_states: Iterable[Levels],
        model: "Model",
        mixing: ArrayLike,
    ) -> None:
        if not hasattr(model, "latents"):
            raise InputError(f"node {name!r} has no fitted model; make it with GPNode.from_classifier")
        coded = tuple(levels and checked_states(name, levels) for levels in parent_states)
        mixing = _numbers(name, "mixing", mixing)
        super().__init__(
            name, parents, states=checked_states(name, states), parent_states=coded, model=model, mixing=mixing
        )
        inputs = len(coded) == len(self.parents) and tuple(len(each or ()) for each in coded) == model.encoding.sizes
        outputs = mixing.shape == (model.classes, len(self.states))
        if not (inputs and outputs and mixing.min() >= 0 and np.allclose(mixing.sum(1), 1)):
            raise InputError(f"node {name!r}: the model does not fit its parents and states")

    @classmethod
    def from_classifier(cls, name: str, classifier: Any) -> "GPNode":
        """The node of a `GPClassifier` that was fitted to a frame whose columns are the parents.

        The node holds no training row, so its probabilities are close to the classifier's, not equal.

        Args:
            name: The node's name.
            classifier: A fitted `GPClassifier`. Its classes become the states.
        """
        if not hasattr(classifier, "feature_states_"):
            raise InputError(f"node {name!r} needs a fitted GPClassifier, not {shorten(repr(classifier))}")
        features = classifier.feature_states_
        states = classifier.classes_.tolist()
        try:
            model = classifier._model_without_rows()
        except InputError as error:
            raise InputError(f"the GP node {name!r}: {error}") from None
        return cls(name, states, features, features.values(), model, np.eye(len(states)))


Labelled = Discrete | GPNode
Node = Discrete | Gaussian | GPNode


def configuration(parents: Sequence[Labelled], position: Sequence[int]) -> str:
    """Word one configuration of discrete parents, to follow a node's name in a message."""
    pairs = [f"{parent.name}={parent.states[i]!r}" for parent, i in zip(parents, position, strict=False)]
    return f" given {', '.join(pairs)}" if pairs else ""


def _numbers(name: str, what: str, values: Any, labels: Sequence[State] = ()) -> Floats:
    """A read-only array. The last axis of a pandas object is put in the order of `labels`."""
    if axes := list(getattr(values, "axes", ())):
        if set(axes[-1]) <= set(labels):
            values = values.reindex([label for label in labels if label in set(axes[-1])], axis=len(axes) - 1)
            axes.pop()
        if strange := [axis for axis in axes if list(axis) != list(range(len(axis)))]:
            raise InputError(
                f"node {name!r}: {what} has the labels {listing(strange[0])}, which cannot be matched here; "
                "put it in the order of the states and parents, and pass its .to_numpy()"
            )
    try:
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"node {name!r}: {what} must be numbers, in rows of equal length") from None
    if np.count_nonzero(np.isinf(array)):
        raise InputError(f"node {name!r}: {what} holds an infinite value; expected finite numbers")
    array.flags.writeable = False
    return array


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray):
        return np.array_equal(first, second, equal_nan=True)
    if hasattr(first, "latents"):
        from leibler.gp.records import model_record

        return first is second or model_record(first) == model_record(second)
    return repr(first) == repr(second)  # Unlike ==, this tells True from 1.
