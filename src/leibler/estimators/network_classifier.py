"""A Bayesian network as a scikit-learn classifier."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from leibler.core.arguments import Names, choice
from leibler.core.arrays import Floats
from leibler.core.memory import Budget
from leibler.core.progress import Clock
from leibler.data import Data
from leibler.data.columns.typed import as_dataset
from leibler.data.dataset import Dataset
from leibler.estimators.base import Classifier
from leibler.graph import Dag
from leibler.graph.distance import as_dag
from leibler.learning.fitting import fit
from leibler.learning.incomplete.em import filled_at_random
from leibler.learning.scores.scorer import Scorer
from leibler.learning.search.constraints import constraints_for, labelled
from leibler.learning.search.redundancy import constant_columns, dependent_columns
from leibler.learning.search.trees import best_tree
from leibler.learning.structure import learn_structure
from leibler.network import Gaussian, Network
from leibler.queries.rows import predict_proba


class NetworkClassifier(Classifier):
    """Classifies by the exact posterior of the class in a network over it and the features.

    Missing features are summed out, as are labels that training never saw. Features that are constant, or
    exact linear functions of others, are left out. After fitting, `network_` is the network.

    The class's node takes the name of `y`, or `"class"`.

    Args:
        structure: `"naive"` for naive Bayes, `"tan"` to add the best tree among the features, `"learn"` for
            `learn_structure`, or a `Dag` or model string over the features and the class.
        prior: The sample size of the parameters' prior.
        discrete: Features to take as discrete, whatever they hold.
        continuous: Features to take as continuous.
        random_state: A seed for the search and for EM.
    """

    def __init__(
        self,
        structure: str | Dag = "tan",
        *,
        prior: float = 1.0,
        discrete: Names = (),
        continuous: Names = (),
        random_state: int | None = 0,
    ) -> None:
        self.structure = structure
        self.prior = prior
        self.discrete = discrete
        self.continuous = continuous
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, X: Data, y: ArrayLike) -> None:
        target = str(getattr(y, "name", None) or "class")
        source, codes = self._training_data(X, y)
        features = as_dataset(source, discrete=self.discrete, continuous=self.continuous)
        while target in features.states:
            target += "_"
        table = Dataset.of(
            {target: tuple(self.classes_.tolist()), **features.states}, [codes, *features.columns]
        )
        named = isinstance(self.structure, str) and not self.structure.startswith("[")
        dag = self._graph(table) if named else as_dag(self.structure)
        net = fit(dag, table, self.prior, seed=self.random_state)
        columns = dict(zip(table.names, table.columns, strict=True))
        # An sd of 0 would make a slightly different new row impossible.
        self.network_ = Network(
            [
                Gaussian(
                    n.name,
                    n.parents,
                    n.intercept,
                    n.weights,
                    np.maximum(n.sd, 1e-6 * np.nanstd(columns[n.name])),
                )
                if isinstance(n, Gaussian)
                else n
                for n in net.members
            ],
            undecided=dag.undecided,
        )
        self.target_ = target

    def _graph(self, table: Dataset) -> Dag:
        structure = choice(str(self.structure), "structure", ("naive", "tan", "learn"))
        filled = table.completed(table.parts.map(filled_at_random, self.random_state))
        statistics = filled.statistics(Budget())
        useless = constant_columns(statistics)
        useless[[column for column, _ in dependent_columns(statistics)]] = True
        names = [name for name, skipped in zip(table.names, useless, strict=True) if not skipped]
        if structure == "learn":
            return learn_structure(table.select(names), seed=self.random_state)
        if structure == "naive":
            return Dag(names, [(names[0], name) for name in names[1:]])
        filled = filled.select(names)
        constraints = constraints_for(names, filled.sizes, tiers=[names[0], names[1:]])
        tree = best_tree(Scorer(filled.statistics(Budget()), "loglik"), constraints, Clock(), hub=0)
        return labelled(tree, names, names, constraints)

    def predict_proba(self, X: Data) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        source, net = self._features(X), self.network_
        columns = {
            name: source.numbers(name)
            if levels is None
            else source.codes(name, levels, strict=False)
            for name, levels in net.states.items()
            if name != self.target_
        }
        columns[self.target_] = np.full(len(source.frame), -1, np.int8)
        rows = Dataset.of(
            {name: net.states[name] for name in columns}, list(columns.values())
        ).to_frame()
        return predict_proba(net, rows, self.target_).to_numpy(copy=True)
