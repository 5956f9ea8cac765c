"""Gaussian-process classification as a scikit-learn estimator."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from numbers import Real
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from leibler.core.arguments import generator, whole_number
from leibler.core.arrays import Bools, Floats
from leibler.core.errors import InputError, Remedy, listing, shorten
from leibler.core.memory import Budget
from leibler.core.parts import Parts, is_dask
from leibler.core.progress import Clock
from leibler.core.states import Levels
from leibler.data import Data
from leibler.data.columns.typed import as_dataset
from leibler.estimators.base import Classifier
from leibler.estimators.features import feature_columns, feature_states
from leibler.estimators.latent_posterior import LatentPosterior
from leibler.estimators.pairing import LABEL, with_labels
from leibler.gp.kernels.base import Kernel
from leibler.gp.kernels.defaults import in_own_units
from leibler.gp.likelihoods import Likelihood, as_likelihood
from leibler.gp.marginal_likelihood import MarginalLikelihood
from leibler.gp.model import GPModel
from leibler.gp.pooling import ROWS_PER_POINT, without_rows
from leibler.gp.solvers.footprint import block_row_bytes, prediction_bytes
from leibler.gp.training import TrainingOptions, TrainingResult, train

_LARGEST_FEATURE = 1e100
"""Beyond this, squared distances could overflow."""
_LARGEST_THETA = 700
"""Beyond this, a hyperparameter overflows."""
_FEW_ROWS = 1000
"""Predicting fewer is quicker than asking the system how much memory is free."""


class GPClassifier(Classifier):
    """A Gaussian-process classifier, fitted by expectation propagation (EP).

    In a frame, text and categorical columns become indicators. X and y may be a Dask DataFrame and
    Series, of which a sparse fit gathers only samples.

    Args:
        kernel: A scikit-learn kernel, applied to the features as they are. With none, the features
            are standardised, each gets a length scale, and far from the data predictions return to
            the base rate.
        likelihood: `"probit"`, or a `gp.Likelihood` of your own.
        optimizer: `"fmin_l_bfgs_b"` tunes the free hyperparameters, `None` keeps them, and a
            function is called as scikit-learn would.
        n_restarts_optimizer: Further searches from random starting points.
        n_inducing: The number of inducing points for sparse EP. `"auto"` uses them above 4,000
            rows, or where dense EP would pass the memory limit, and `None` never does.
        warm_start: Whether a further `fit` starts from the last one's hyperparameters, or with
            `optimizer=None` keeps them.
        random_state: For restarts, inducing points, and the rows that tune a large fit.
        n_jobs: Processes for the restarts, as in joblib.
        progress: Whether long fits show a bar; by default on a terminal or in a notebook.
        memory_limit: Bytes; by default half of what is available.

    Attributes:
        kernel_: The tuned kernel, in the features' own units. With `optimizer=None`, it gives
            this model again.
        log_marginal_likelihood_value_: Its EP evidence; with more than two classes, the mean over
            their pairs.
        loo_proba_: Each training row's class probabilities given all the other rows' labels.
        feature_states_: The labels of each text feature, and `None` for each number.
        n_inducing_: The number of inducing points used, or `None` for dense EP.

    Example:
        >>> import leibler as lb
        >>> classifier = lb.GPClassifier().fit([[0], [1], [4], [5]], list("aabb"))
        >>> classifier.predict([[0.5], [4.5]]).tolist()
        ['a', 'b']
    """

    def __init__(
        self,
        kernel: Kernel = None,
        *,
        likelihood: str | Likelihood = "probit",
        optimizer: str | Callable[..., Any] | None = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        n_inducing: int | str | None = "auto",
        warm_start: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool | None = None,
        memory_limit: float | None = None,
    ) -> None:
        self.kernel = kernel
        self.likelihood = likelihood
        self.optimizer = optimizer
        self.n_restarts_optimizer = n_restarts_optimizer
        self.n_inducing = n_inducing
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress
        self.memory_limit = memory_limit

    def predict_proba(self, X: Data) -> Floats:
        """The probability of each class.

        Args:
            X: Rows with the features of the fit.

        Returns:
            A column for each of `classes_`. A Dask DataFrame gives a lazy one.
        """
        if is_dask(X):
            check_is_fitted(self)
            meta = pd.DataFrame(columns=self.classes_, dtype=float)
            lazy: Floats = X.map_partitions(self._labelled_probabilities, meta=meta)
            return lazy
        rows = self._rows(X)
        return self._model.probabilities(rows, self._room(rows, len(self.classes_)))

    def latent_mean_and_variance(self, X: Data) -> tuple[Floats, Floats]:
        """The posterior of the latent function, which is high for the later class.

        Args:
            X: Rows with the features of the fit.

        Returns:
            Its mean and its variance at each row. With more than two classes each has a column for
            every pair of them, in the order (0, 1), (0, 2), ...
        """
        rows = self._rows(X)
        room = self._room(rows, 2 * len(self._model.latents))
        mean, variance = self._model.marginals(rows, room)
        if len(self.classes_) == 2:
            return mean[:, 0], variance[:, 0]
        return mean, variance

    def latent_posterior(self, X: Data, *, pair: int = 0) -> LatentPosterior:
        """The joint posterior of the latent function.

        Args:
            X: Rows with the features of the fit.
            pair: Which pair of classes, in the order (0, 1), (0, 2), ...

        Returns:
            Its mean and covariance at these rows.
        """
        rows = self._rows(X)
        if whole_number(pair, "pair", 0) >= len(self._model.latents):
            raise InputError(f"pair must be below {len(self._model.latents)}, not {pair}")
        latent = self._model.latents[pair]
        per_row = block_row_bytes(latent.kernel, len(rows) + len(latent.points), rows.shape[1])
        work = f"a joint posterior at {len(rows):,} rows"
        Budget(self.memory_limit).require(len(rows) * per_row, work, "use fewer rows")
        return LatentPosterior(*latent.joint(rows))

    def information_gain(self, X: Data) -> Floats:
        """What each row's label is expected to tell about the latent function.

        Args:
            X: Rows that could be labelled. Label the highest next.

        Returns:
            Nats. With more than two classes it is a mean over their pairs, weighted by the chance
            that the row is of that pair.
        """
        rows = self._rows(X)
        return self._model.information_gain(rows, self._room(rows, 1))

    @property
    def feature_relevance_(self) -> "pd.Series[float]":
        """Each feature's share of the change in predictions when one at a time is shuffled."""
        check_is_fitted(self)
        shares = self._model.relevance(Budget(self.memory_limit).limit / 2)
        return pd.Series(shares, self._columns, name="relevance")

    def mislabelled(self, threshold: float = 0.1) -> pd.DataFrame:
        """The training rows whose label is improbable given all the others.

        Args:
            threshold: The probability below which a row is listed.

        Returns:
            By position, least probable first: the label, its probability, and the likeliest class.
        """
        check_is_fitted(self)
        if not hasattr(self, "loo_proba_"):
            raise InputError(
                "this model keeps nothing of its rows, as it was fitted on Dask, or saved as sparse"
            )
        if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise InputError(f"threshold must be a probability, not {threshold!r}")
        own = self.loo_proba_[np.arange(len(self._codes)), self._codes]
        rows = np.argsort(own, kind="stable")[: np.count_nonzero(own < threshold)]
        columns = {
            "label": self.classes_[self._codes[rows]],
            "probability": own[rows],
            "likeliest": self.classes_[self.loo_proba_[rows].argmax(1)],
        }
        return pd.DataFrame(columns, pd.Index(rows, name="row"))

    @np.errstate(divide="ignore")  # scikit-learn takes the log of a hyperparameter of 0.
    def log_marginal_likelihood(
        self, theta: ArrayLike | None = None, eval_gradient: bool = False
    ) -> Any:
        """The EP evidence. At other hyperparameters, or with its gradient, it needs a dense fit.

        Args:
            theta: Log hyperparameters; by default `kernel_.theta`.
            eval_gradient: Whether to give the gradient too.

        Returns:
            The value, or the value and its gradient.
        """
        check_is_fitted(self)
        if theta is None and not eval_gradient:
            return self.log_marginal_likelihood_value_
        if self._positives is None:
            raise InputError(
                "the evidence at other hyperparameters needs a dense fit; set ",
                Remedy("n_inducing", None),
            )
        point = _checked_theta(theta, self.kernel_)
        model = self._model
        results = []
        for latent, positive in zip(model.latents, self._positives, strict=True):
            rows = model.encoding.in_own_units(latent.points)
            budget = Budget(self.memory_limit)
            run_ep = MarginalLikelihood(self.kernel_, model.likelihood, rows, positive, budget)
            results.append(run_ep(point).checked())
        value = float(np.mean([result.log_marginal_likelihood for result in results]))
        if eval_gradient:
            return value, np.mean([result.gradient for result in results], axis=0)
        return value

    def _fit(self, X: Data, y: ArrayLike) -> None:
        if is_dask(X):
            self._fit_partitioned(X, y)
            return
        source, codes = self._training_data(X, y)
        states = feature_states(source)
        columns = feature_columns(source, states)
        result = self._train(states, Parts([[*columns, codes]]))
        self._codes = codes
        self._row_count = len(codes)
        self.loo_proba_ = result.leave_one_out(columns, codes)

    def _fit_partitioned(self, X: Data, y: Any) -> None:
        """On Dask, where the rows stay. So there are no leave-one-out probabilities."""
        frame = with_labels(X, y)
        names = list(map(str, X.columns))
        dtypes = zip(names, X.dtypes, strict=True)
        numeric = [name for name, dtype in dtypes if dtype.kind in "biuf"]
        table = as_dataset(frame, discrete=[LABEL], continuous=numeric)
        if missing := table.missing():
            raise InputError(
                f"{listing(missing)} has missing cells (NaN); impute them, or drop those rows"
            )
        states = dict(table.states)
        classes = states.pop(LABEL)
        if len(classes or ()) < 2:
            raise InputError("y has only one class; a classifier needs two or more")
        self.classes_ = np.array(classes)
        self.feature_names_in_ = np.array(names, dtype=object)
        self.n_features_in_ = len(names)
        self.__dict__.pop("loo_proba_", None)
        self._row_count = table.n_rows
        self._train(states, table.parts.map(attrgetter("columns")))

    def _train(self, states: dict[str, Levels], columns: Parts) -> TrainingResult:
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        rng = generator(seed)
        sizes = [len(levels or ()) for levels in states.values()]
        result = train(sizes, columns, len(self.classes_), self._options(states), rng)
        self._adopt(result.model, states, result.evidence, result.positives)
        return result

    def _options(self, states: dict[str, Levels]) -> TrainingOptions:
        """The arguments, checked, and for a warm start with the last fit's kernel."""
        options = TrainingOptions(
            kernel=self.kernel,
            likelihood=deepcopy(as_likelihood(self.likelihood)),  # The user's may change later.
            optimizer=self.optimizer,
            restarts=self.n_restarts_optimizer,
            n_inducing=self.n_inducing,
            n_jobs=self.n_jobs,
            budget=Budget(self.memory_limit),
            clock=Clock(self.progress),
        )
        if not self.warm_start:
            return options
        if self._last_kernel_suits(states):
            if self.optimizer is None:
                return replace(options, kernel=self.kernel_)
            return replace(options, warm_kernel=self.kernel_)
        if self.optimizer is None and self.kernel is None:
            raise InputError(
                "warm_start=True with optimizer=None keeps the last fit's kernel, but there is "
                "none for these features and labels (a clone has no fit); to freeze a tuned "
                "model, use GPClassifier(tuned.kernel_, optimizer=None)"
            )
        return options

    def _last_kernel_suits(self, states: dict[str, Levels]) -> bool:
        """Whether there was a fit with this `kernel`, and for the default with like features."""
        if not (hasattr(self, "kernel_") and self._given_kernel == self.kernel):
            return False
        same_features = list(states.values()) == list(self.feature_states_.values())
        return self.kernel is not None or same_features

    def _adopt(
        self,
        model: GPModel,
        states: dict[str, Levels],
        evidence: float,
        positives: list[Bools] | None,
    ) -> None:
        """Set the fitted attributes, from a fit or from a file."""
        self._model = model
        self._columns = list(states)
        self._positives = positives
        self._given_kernel = deepcopy(self.kernel)
        self.feature_states_ = states
        self.kernel_ = in_own_units(model.kernel, model.encoding)
        self.log_marginal_likelihood_value_ = evidence
        self.n_inducing_ = None if model.latents[0].sites else self._most_points()

    def _most_points(self) -> int:
        return max(len(latent.points) for latent in self._model.latents)

    def _model_without_rows(self) -> GPModel:
        """For a GP node. A sparse model's file does not tell how many rows it had."""
        model = self._model
        # Each row is in a pair with every other class.
        points = sum(len(latent.points) for latent in model.latents) // (model.classes - 1)
        assumed = ROWS_PER_POINT * points if self.n_inducing_ else points
        return without_rows(model, getattr(self, "_row_count", assumed), Budget(self.memory_limit))

    def _rows(self, X: Data) -> Floats:
        """The encoded matrix."""
        source = self._features(X)
        rows = self._model.encoding.matrix(feature_columns(source, self.feature_states_))
        if max(rows.max(), -rows.min()) > _LARGEST_FEATURE:
            worst = int(np.abs(rows).max(1).argmax())
            raise InputError(f"{source.row(worst)} has a value too large to compute with")
        return rows

    def _room(self, rows: Floats, outputs: int) -> float:
        """The bytes left for blocks of rows, beside the rows and `outputs` numbers for each."""
        budget = Budget(self.memory_limit)
        count, width = rows.shape
        needed = prediction_bytes(
            self._model.kernel, self._most_points(), count, width, outputs, len(self.classes_)
        )
        budget.require(needed, f"predicting {count:,} rows", "pass fewer at a time")
        if self.memory_limit is None and count < _FEW_ROWS:
            return math.inf
        return budget.limit - needed

    def _labelled_probabilities(self, frame: pd.DataFrame) -> pd.DataFrame:
        probs = self.predict_proba(frame) if len(frame) else None
        return pd.DataFrame(probs, frame.index, self.classes_, float)


def _checked_theta(theta: ArrayLike | None, kernel: Kernel) -> Floats:
    """Log hyperparameters for this kernel; by default its own."""
    try:
        point = np.asarray(kernel.theta if theta is None else theta, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"theta must be a list of numbers, not {shorten(repr(theta))}") from None
    if point.shape != kernel.theta.shape:
        raise InputError(f"theta has shape {point.shape}; expected {kernel.theta.shape}")
    if not (point < _LARGEST_THETA).all():
        raise InputError(
            f"theta must be the logarithms of finite hyperparameters, not {listing(point.tolist())}"
        )
    return point
