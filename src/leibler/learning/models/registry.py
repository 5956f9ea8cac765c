"""The built-in local models by name, and which models each node may take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from leibler.core.arguments import Names, choice
from leibler.core.errors import InputError, Remedy, listing, shorten, unknown
from leibler.core.memory import Budget
from leibler.data.columns.typed import column_names
from leibler.data.dataset import Dataset
from leibler.graph import Dag
from leibler.graph.family import Family
from leibler.learning.models.base import LocalModel
from leibler.learning.models.gp import GPLocalModel
from leibler.learning.models.regression.additive import AdditiveModel
from leibler.learning.models.regression.logistic import LogisticModel, OrdinalModel
from leibler.learning.models.separate import SeparateModel
from leibler.learning.models.sufficient import SufficientModel, fitting_bytes
from leibler.learning.models.table import TableModel

_TABLE = TableModel()
_SEPARATE = SeparateModel()
_GP = GPLocalModel()
_LOGISTIC = LogisticModel()
_ORDINAL = OrdinalModel()
_ADDITIVE = AdditiveModel()

MODELS: dict[str, LocalModel] = {
    model.name: model for model in (_TABLE, _LOGISTIC, _ORDINAL, _GP, _SEPARATE, _ADDITIVE)
}

Candidates = tuple[LocalModel, ...]
"""The models that a node may take. Of those that accept a family, the best scoring is used."""
ModelChoice = str | LocalModel | Sequence[str | LocalModel]
"""What a user gives for one node: a model or its name, or a list of candidates."""


class ModelledFamily(NamedTuple):
    """A family, and those of its node's candidates that accept it."""

    family: Family
    models: Candidates


@dataclass(frozen=True)
class NodeModels:
    """The candidate models of each node: those that the user named, or else the classical one."""

    named: Mapping[str, Candidates] = field(default_factory=dict)

    @classmethod
    def of(cls, models: "Models", gp_nodes: Names = ()) -> "NodeModels":
        """From the keywords `models` and `gp_nodes`."""
        given = models.named if isinstance(models, NodeModels) else models
        if not isinstance(given, Mapping | None):
            raise InputError(
                f"models must be a dict from nodes to their models, not {shorten(repr(models))}"
            )
        named = {str(name): _candidates(str(name), each) for name, each in (given or {}).items()}
        for name in column_names(gp_nodes):
            if named.setdefault(name, (_GP,)) != (_GP,):
                raise InputError(f"{name!r} is in gp_nodes, but models gives it another model")
        return cls(named)

    @property
    def discrete(self) -> list[str]:
        """The nodes whose models make their columns discrete."""
        return [name for name, models in self.named.items() if models[0].discrete]

    @property
    def continuous(self) -> list[str]:
        """The nodes whose models make their columns continuous."""
        return [name for name, models in self.named.items() if not models[0].discrete]

    @property
    def with_continuous_parents(self) -> list[str]:
        """The discrete nodes that may have continuous parents."""
        return [
            name
            for name in self.discrete
            if any(model.continuous_parents for model in self.named[name])
        ]

    @property
    def costly(self) -> list[str]:
        """The nodes that have a costly model."""
        return [name for name, models in self.named.items() if any(m.costly for m in models)]

    def on(self, dag: Dag) -> "NodeModels":
        """Those for this graph, in which a node with no parents may not need its model."""
        named = {}
        for name in dag.names(dag.indices(self.named)):
            models = self.named[name]
            if not dag.parents(name):
                models = tuple(model for model in models if not model.needs_parents)
            if models:
                named[name] = models
        return NodeModels(named)

    def check(self, dataset: Dataset) -> None:
        """Refuse a named column that does not exist, or does not suit its models."""
        for name, models in self.named.items():
            if name not in dataset.states:
                raise unknown(f"models names {name!r}, which is not a column", name, dataset.names)
            for model in models:
                model.check(name, dataset)

    def by_position(self, names: Sequence[str], sizes: Sequence[int]) -> list[Candidates]:
        """The candidates of each of these columns, which have these numbers of states."""
        return [
            self.named.get(name) or (classical_model(size),)
            for name, size in zip(names, sizes, strict=True)
        ]

    def families(self, dag: Dag, sizes: Sequence[int], budget: Budget) -> list[ModelledFamily]:
        """Each node's family. One that no model accepts, or that is too large, is refused."""
        found = []
        needed = 0
        for node, candidates in enumerate(self.by_position(dag.nodes, sizes)):
            family = Family.of(node, dag.parent_indices[node], sizes)
            models = tuple([model for model in candidates if model.accepts(family)])
            if not models:
                raise self._refusal(family, dag)
            if any(isinstance(model, SufficientModel) for model in models):
                needed += fitting_bytes(node, family.parents, sizes)
                work = f"fitting node {dag.nodes[node]!r}, with {len(family.parents)} parents,"
                budget.require(needed, work, "use fewer parents")
            found.append(ModelledFamily(family, models))
        return found

    def _refusal(self, family: Family, dag: Dag) -> InputError:
        """The error for a family that none of its node's models accepts."""
        name = dag.nodes[family.node]
        if name in self.named:
            models = listing(model.name for model in self.named[name])
            return InputError(
                f"the model {models} does not accept {name!r} with the parents "
                f"[{listing(dag.parents(name))}]; choose another model, or other parents"
            )
        parent = dag.nodes[family.continuous[0]]
        return InputError(
            f"the discrete node {name!r} has the continuous parent {parent!r}; fit it with ",
            Remedy("gp_nodes", [name]),
            ", reverse the arc, or discretize the parent",
        )


Models = Mapping[str, ModelChoice] | NodeModels | None
"""The type of the keyword `models`."""


def classical_model(size: int) -> SufficientModel:
    """The model of a node with this many states, if the user names none."""
    return _TABLE if size else _SEPARATE


def _candidates(name: str, given: ModelChoice) -> Candidates:
    """The models that the user gave for one node."""
    several = given if isinstance(given, list | tuple) else [given]
    models = tuple(_as_model(name, each) for each in several)
    if len({model.discrete for model in models}) != 1:
        raise InputError(
            f"the models of {name!r} must be one or more, all for a discrete node or all for a "
            "continuous one"
        )
    return models


def _as_model(name: str, given: object) -> LocalModel:
    if isinstance(given, LocalModel):
        if type(given).__hash__ is None:  # Families are put in batches by their model.
            raise InputError(
                f"the model {given.name!r} must be hashable; make a dataclass with frozen=True"
            )
        return given
    if isinstance(given, type) and issubclass(given, LocalModel):
        raise InputError(f"models takes an instance, not a class; pass {given.__name__}()")
    return MODELS[choice(str(given), f"the model of {name!r}", MODELS)]
