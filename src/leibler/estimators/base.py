"""What the classifiers share: scikit-learn's checks, with frames of mixed columns allowed."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_array,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from leibler.core.arrays import Floats, Ints, code_type
from leibler.core.errors import InputError
from leibler.core.parts import is_dask
from leibler.data import Data, Source, load
from leibler.estimators.pairing import LABEL, gathered, with_labels


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    classes_: NDArray[Any]

    def fit(self, X: Data, y: ArrayLike) -> Self:
        """Learn from the rows of X and their labels. If that fails, the classifier stays as it was."""
        before = dict(vars(self))
        try:
            self._fit(X, y)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _fit(self, X: Data, y: ArrayLike) -> None:
        raise NotImplementedError

    def predict_proba(self, X: Data) -> Floats:
        raise NotImplementedError

    def predict(self, X: Data) -> NDArray[Any]:
        """The most probable class."""
        chances: Any = self.predict_proba(X)
        best: NDArray[Any] = (
            chances.idxmax(axis=1) if is_dask(chances) else self.classes_[chances.argmax(1)]
        )
        return best

    def score(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows whose label is predicted. Rows and labels are paired by position."""
        if not (is_dask(X) and is_dask(y) and hasattr(X, "columns")):
            return float(super().score(X, y, sample_weight))
        check_is_fitted(self)
        hits = with_labels(X, y).map_partitions(self._hits, meta=(None, bool))
        if sample_weight is None:
            return float(hits.mean().compute())
        return float(np.average(hits.compute(), weights=np.asarray(sample_weight)))

    def _hits(self, frame: pd.DataFrame) -> "pd.Series[Any]":
        if frame.empty:
            return pd.Series(np.zeros(0, bool))
        if frame[LABEL].isna().any():
            raise InputError("y has missing labels (NaN); drop those rows")
        return pd.Series(self.predict(frame.drop(columns=LABEL)) == frame[LABEL].to_numpy())

    def _training_data(self, X: Data, y: ArrayLike) -> tuple[Source, Ints]:
        """The features, and each label's position in `classes_`."""
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if is_dask(X) and is_dask(y) and hasattr(X, "columns"):
            X, y = gathered(X, y)
        source = self._features(X, reset=True)
        if isinstance(
            y, pd.Series | pd.api.extensions.ExtensionArray
        ):  # Nullable labels would turn into floats.
            y = pd.Series(y, dtype=object).infer_objects()
            y = y.astype(str).where(y.notna()) if isinstance(y.dtype, pd.IntervalDtype) else y
        labels = column_or_1d(y, warn=True)
        if len(labels) != len(source.frame):
            raise InputError(
                f"X has {len(source.frame):,} rows and y has {len(labels):,} labels; expected one for each"
            )
        if (absent := pd.isna(labels)).any():
            raise InputError(
                f"the label of {source.row(int(absent.argmax()))} is missing (NaN); drop such rows"
            )
        assert_all_finite(labels, input_name="y")
        try:
            check_classification_targets(labels)
        except ValueError as error:
            raise InputError(str(error)) from None
        codes, self.classes_ = pd.factorize(labels, sort=True)
        if len(self.classes_) < 2:
            raise InputError(
                f"y has only one class, {self.classes_.tolist()[0]!r}; a classifier needs two or more"
            )
        return source, codes.astype(code_type(len(self.classes_)))

    def _features(self, X: Data, reset: bool = False) -> Source:
        """A frame with the names that the columns had in training. Only a frame may hold text."""
        if not reset:
            check_is_fitted(self, "_columns")
        if is_dask(X):
            X = X.compute()
        if isinstance(X, pd.DataFrame | Source) or hasattr(X, "__arrow_c_stream__"):
            source = load(X)
            validate_data(
                self,
                X if isinstance(X, pd.DataFrame) else source.frame,
                reset=reset,
                skip_check_array=True,
            )
            check_array(
                np.empty((len(source.frame), source.frame.shape[1]), bool)
            )  # Refuses an empty frame.
        else:
            rows = validate_data(self, X, reset=reset, ensure_all_finite=False)
            source = Source(
                pd.DataFrame(rows, columns=[f"x{i}" for i in range(rows.shape[1])], copy=False)
            )
        if reset:
            self._columns = list(source.frame.columns)
        undeclared = {
            new
            for new, old in zip(self._columns, source.frame, strict=True)
            if old in source.undeclared
        }
        return Source(source.frame.set_axis(self._columns, axis=1), undeclared, source.path)
