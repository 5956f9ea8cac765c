"""Gaussian-process classification as a scikit-learn estimator."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from numbers import Real
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from leibler.core.arguments import Seed, generator, whole_number
from leibler.core.arrays import Bools, Floats, is_missing
from leibler.core.errors import InputError, listing, shorten
from leibler.core.memory import Budget
from leibler.core.parts import Parts, is_dask
from leibler.core.progress import Clock
from leibler.core.states import Levels
from leibler.data import Data, Source
from leibler.data.columns.typed import as_dataset
from leibler.estimators.base import Classifier
from leibler.estimators.pairing import LABEL, with_labels
from leibler.gp.encoding import Columns
from leibler.gp.evidence import Evidence
from leibler.gp.kernels.defaults import in_own_units
from leibler.gp.kernels.gradients import Kernel
from leibler.gp.model import GPModel
from leibler.gp.pooling import ROWS_PER_POINT, without_rows
from leibler.gp.solvers.footprint import block_row_bytes, prediction_bytes
from leibler.gp.training import TrainingOptions, TrainingResult, train
from leibler.network import Network
from leibler.queries.normal import from_normal


class LatentPosterior(NamedTuple):
    """The joint normal posterior of the latent function at some rows."""

    mean: Floats
    covariance: Floats

    def sample(self, n: int, *, seed: Seed = None) -> Floats:
        """Draws of the latent values, one in each row."""
        variances, axes = np.linalg.eigh(self.covariance)
        noise = generator(seed).standard_normal((whole_number(n, "n"), len(self.mean)))
        return np.asarray(self.mean + noise @ (axes * np.sqrt(np.maximum(variances, 0))).T)

    def to_network(self, noise_variance: float = 0.0) -> Network:
        """A Gaussian network with nodes f0, f1, ... for the latent values plus independent noise.

        Close rows make the posterior numerically singular, which is refused; a larger variance mends that.
        """
        if not (isinstance(noise_variance, Real) and 0 <= noise_variance < math.inf):
            raise InputError(f"noise_variance must be 0 or more, not {noise_variance!r}")
        noisy = self.covariance + noise_variance * np.eye(len(self.mean))
        return from_normal(self.mean, noisy, nodes=[f"f{i}" for i in range(len(self.mean))])


class GPClassifier(Classifier):
    """A Gaussian-process classifier with a probit link, fitted by expectation propagation.

    In a frame, text and categorical columns become indicators. X and y may be a Dask DataFrame and Series, of
    which a sparse fit gathers only samples.

    Args:
        kernel: A scikit-learn kernel, applied to the features as they are. With none, the features are
            standardised, each gets a length scale, and far from the data predictions return to the base rate.
        optimizer: `"fmin_l_bfgs_b"` tunes the free hyperparameters, `None` keeps them, and a function is
            called as scikit-learn would.
        n_restarts_optimizer: Further searches from random starting points.
        n_inducing: The number of inducing points for sparse EP. `"auto"` uses them above 4,000 rows, or
            where dense EP would pass the memory limit, and `None` never does.
        warm_start: Whether a further `fit` starts from the last one's hyperparameters, or with
            `optimizer=None` keeps them.
        random_state: For restarts, inducing points, and the rows that tune a large fit.
        n_jobs: Processes for the restarts, as in joblib.
        progress: Whether long fits show a bar; by default on a terminal or in a notebook.
        memory_limit: Bytes; by default half of what is available.

    Attributes:
        kernel_: The tuned kernel, in the features' own units. With `optimizer=None`, it gives
            this model again.
        log_marginal_likelihood_value_: Its EP evidence; with more than two classes, the mean over their pairs.
        loo_proba_: Each training row's class probabilities given all the other rows' labels.
        feature_states_: The labels of each text feature, and `None` for each number.
        n_inducing_: The number of inducing points used, or `None` for dense EP.
    """

    def __init__(
        self,
        kernel: Kernel = None,
        *,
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
        self.optimizer = optimizer
        self.n_restarts_optimizer = n_restarts_optimizer
        self.n_inducing = n_inducing
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress
        self.memory_limit = memory_limit

    def _fit(self, X: Data, y: ArrayLike) -> None:
        if is_dask(X):
            self._fit_partitioned(X, y)
            return
        source, codes = self._training_data(X, y)
        states = feature_states(source)
        columns = feature_columns(source, states)
        fitted = self._train(states, Parts([[*columns, codes]]))
        self._codes = codes
        self._row_count = len(codes)
        self.loo_proba_ = fitted.leave_one_out(columns, codes)

    def _fit_partitioned(self, X: Data, y: Any) -> None:
        frame = with_labels(X, y)
        names = list(map(str, X.columns))
        numeric = [
            name for name, dtype in zip(names, X.dtypes, strict=True) if dtype.kind in "biuf"
        ]
        table = as_dataset(frame, discrete=[LABEL], continuous=numeric)
        if missing := table.missing():
            raise InputError(
                f"{listing(missing)} has missing cells (NaN); impute them, or drop those rows"
            )
        *features, (_, classes) = table.states.items()
        if len(classes or ()) < 2:
            raise InputError("y has only one class; a classifier needs two or more")
        self.classes_ = np.array(classes)
        self.feature_names_in_ = np.array(names, dtype=object)
        self.n_features_in_ = len(names)
        self.__dict__.pop("loo_proba_", None)
        self._row_count = table.n_rows
        self._train(dict(features), table.parts.map(attrgetter("columns")))

    def _train(self, states: dict[str, Levels], columns: Parts) -> TrainingResult:
        seed = self.random_state
        rng = generator(
            check_random_state(seed).randint(2**31)
            if isinstance(seed, np.random.RandomState)
            else seed
        )
        sizes = [len(levels or ()) for levels in states.values()]
        fitted = train(sizes, columns, len(self.classes_), self._settings(states), rng)
        self._adopt(fitted.model, states, fitted.evidence, fitted.positives)
        return fitted

    def _settings(self, states: dict[str, Levels]) -> TrainingOptions:
        settings = TrainingOptions(
            kernel=self.kernel,
            optimizer=self.optimizer,
            restarts=self.n_restarts_optimizer,
            n_inducing=self.n_inducing,
            n_jobs=self.n_jobs,
            budget=Budget(self.memory_limit),
            clock=Clock(self.progress),
        )
        if not self.warm_start:
            return settings
        same_kernel = hasattr(self, "kernel_") and self._given_kernel == self.kernel
        if same_kernel and (
            self.kernel is not None or list(states.values()) == list(self.feature_states_.values())
        ):
            if self.optimizer is None:
                return replace(settings, kernel=self.kernel_)
            return replace(settings, warm=self.kernel_)
        if self.optimizer is None and self.kernel is None:
            raise InputError(
                "warm_start=True with optimizer=None keeps the last fit's kernel, but there is none for these "
                "features and labels (a clone has no fit); to freeze a tuned model, use "
                "GPClassifier(tuned.kernel_, optimizer=None)"
            )
        return settings

    def _adopt(
        self,
        model: GPModel,
        states: dict[str, Levels],
        evidence: float,
        positives: list[Bools] | None,
    ) -> None:
        self._model = model
        self._columns = list(states)
        self._positives = positives
        self._given_kernel = deepcopy(self.kernel)
        self.feature_states_ = states
        self.kernel_ = in_own_units(model.kernel, model.encoding)
        self.log_marginal_likelihood_value_ = evidence
        self.n_inducing_ = (
            None if model.latents[0].sites else max(len(each.points) for each in model.latents)
        )

    def _model_without_rows(self) -> GPModel:
        """For a GP node. A sparse model's file does not tell how many rows it had."""
        points = sum(len(latent.points) for latent in self._model.latents) // (
            self._model.classes - 1
        )
        count = getattr(self, "_row_count", ROWS_PER_POINT * points if self.n_inducing_ else points)
        return without_rows(self._model, count, Budget(self.memory_limit))

    def _room(self, rows: Floats, outputs: int) -> float:
        """The bytes left for blocks of rows, beside the rows and `outputs` numbers for each."""
        budget = Budget(self.memory_limit)
        points = max(len(latent.points) for latent in self._model.latents)
        needed = prediction_bytes(
            self._model.kernel, points, len(rows), rows.shape[1], outputs, len(self.classes_)
        )
        budget.require(needed, f"predicting {len(rows):,} rows", "pass fewer at a time")
        if self.memory_limit is None and len(rows) < 1000:  # Asking what is free would take longer.
            return math.inf
        return budget.limit - needed

    def _rows(self, X: Data) -> Floats:
        source = self._features(X)
        rows = self._model.encoding.matrix(feature_columns(source, self.feature_states_))
        if max(rows.max(), -rows.min()) > 1e100:  # Squared distances would overflow.
            raise InputError(
                f"{source.row(int(np.abs(rows).max(1).argmax()))} has a value too large to compute with"
            )
        return rows

    def predict_proba(self, X: Data) -> Floats:
        """The probability of each class, in the order of `classes_`. A Dask DataFrame gives a lazy one."""
        if is_dask(X):
            check_is_fitted(self)
            meta = pd.DataFrame(columns=self.classes_, dtype=float)
            return X.map_partitions(self._labelled_probabilities, meta=meta)  # type: ignore[no-any-return]
        rows = self._rows(X)
        return self._model.probabilities(rows, self._room(rows, len(self.classes_)))

    def _labelled_probabilities(self, frame: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(
            self.predict_proba(frame) if len(frame) else None, frame.index, self.classes_, float
        )

    def latent_mean_and_variance(self, X: Data) -> tuple[Floats, Floats]:
        """The posterior mean and variance of the latent function, which is high for the later class.

        With more than two classes each has a column for every pair of them, in the order (0, 1), (0, 2), ...
        """
        rows = self._rows(X)
        mean, variance = self._model.moments(rows, self._room(rows, 2 * len(self._model.latents)))
        return (mean[:, 0], variance[:, 0]) if len(self.classes_) == 2 else (mean, variance)

    def latent_posterior(self, X: Data, *, pair: int = 0) -> LatentPosterior:
        """The joint posterior at these rows of the latent function, or of that of one `pair` of classes."""
        rows = self._rows(X)
        if whole_number(pair, "pair", 0) >= len(self._model.latents):
            raise InputError(f"pair must be below {len(self._model.latents)}, not {pair}")
        latent = self._model.latents[pair]
        needed = len(rows) * block_row_bytes(
            latent.kernel, len(rows) + len(latent.points), rows.shape[1]
        )
        Budget(self.memory_limit).require(
            needed, f"a joint posterior at {len(rows):,} rows", "use fewer rows"
        )
        return LatentPosterior(*latent.joint(rows))

    def information_gain(self, X: Data) -> Floats:
        """The nats that each row's label is expected to tell about the latent function. Label the highest next.

        With more than two classes it is a mean over their pairs, weighted by the chance that the row is of that pair.
        """
        rows = self._rows(X)
        return self._model.information_gain(rows, self._room(rows, 1))

    @property
    def feature_relevance_(self) -> "pd.Series[float]":
        """Each feature's share of the change in predictions when one feature at a time is shuffled."""
        check_is_fitted(self)
        return pd.Series(
            self._model.relevance(Budget(self.memory_limit).limit / 2),
            self._columns,
            name="relevance",
        )

    def mislabelled(self, threshold: float = 0.1) -> pd.DataFrame:
        """The training rows, by position, whose label has less than this probability given all the others."""
        check_is_fitted(self)
        if not hasattr(self, "loo_proba_"):
            raise InputError(
                "this model keeps nothing of its rows, as it was fitted on Dask, or saved as sparse"
            )
        if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise InputError(f"threshold must be a probability, not {threshold!r}")
        own = self.loo_proba_[np.arange(len(self._codes)), self._codes]
        rows = np.argsort(own, kind="stable")[: np.count_nonzero(own < threshold)]
        labels, likeliest = (
            self.classes_[self._codes[rows]],
            self.classes_[self.loo_proba_[rows].argmax(1)],
        )
        return pd.DataFrame(
            {"label": labels, "probability": own[rows], "likeliest": likeliest},
            pd.Index(rows, name="row"),
        )

    @np.errstate(divide="ignore")  # scikit-learn takes the log of a hyperparameter of 0.
    def log_marginal_likelihood(
        self, theta: ArrayLike | None = None, eval_gradient: bool = False
    ) -> Any:
        """The EP evidence at log hyperparameters `theta`, and if asked its gradient. It needs a dense fit."""
        check_is_fitted(self)
        if theta is None and not eval_gradient:
            return self.log_marginal_likelihood_value_
        if self._positives is None:
            raise InputError(
                "the evidence at other hyperparameters needs a dense fit; set n_inducing=None"
            )
        try:
            point = self.kernel_.theta if theta is None else np.asarray(theta, dtype=float)
        except (TypeError, ValueError):
            raise InputError(
                f"theta must be a list of numbers, not {shorten(repr(theta))}"
            ) from None
        if point.shape != self.kernel_.theta.shape:
            raise InputError(f"theta has shape {point.shape}; expected {self.kernel_.theta.shape}")
        if not (point < 700).all():
            raise InputError(
                f"theta must be the logarithms of finite hyperparameters, not {listing(point.tolist())}"
            )
        results = []
        for latent, positive in zip(self._model.latents, self._positives, strict=True):
            rows = self._model.encoding.unstretched(latent.points)
            evidence = Evidence(self.kernel_, rows, positive, Budget(self.memory_limit))
            results.append(evidence(point).checked())
        value = float(np.mean([result.log_marginal_likelihood for result in results]))
        return (
            (value, np.mean([result.gradient for result in results], axis=0))
            if eval_gradient
            else value
        )


def feature_states(source: Source) -> dict[str, Levels]:
    """Every number is a numeric feature; only text and categoricals have states."""
    labelled = [
        name
        for name, dtype in source.frame.dtypes.items()
        if dtype.kind not in "biuf"
        and not (
            pd.api.types.is_object_dtype(dtype)
            and pd.api.types.is_numeric_dtype(source.frame[name].infer_objects())
        )
    ]
    found = (
        as_dataset(Source(source.frame[labelled], source.undeclared, source.path)).states
        if labelled
        else {}
    )
    return {name: found.get(name) for name in source.frame.columns}


def feature_columns(source: Source, states: dict[str, Levels]) -> Columns:
    """Numbers and codes, none of them missing. A label that training never saw gets the code -1."""
    plain = not any(states.values()) and all(dtype.kind == "f" for dtype in source.frame.dtypes)
    if plain and np.isfinite(values := source.frame.to_numpy(np.float64, na_value=np.nan)).all():
        return list(values.T)  # pandas takes far longer to hand out columns one by one.
    columns = []
    for name, levels in states.items():
        columns.append(
            source.numbers(name) if levels is None else source.codes(name, levels, strict=False)
        )
        if (gaps := is_missing(columns[-1] if levels is None else source.labels(name)[0])).any():
            raise InputError(
                f"{source.row(int(gaps.argmax()))}, column {name!r} is missing (NaN); impute it, or drop the row"
            )
    return columns
