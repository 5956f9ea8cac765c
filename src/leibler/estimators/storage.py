"""Saving a classifier as gzipped JSON, with no pickle. The format is described in docs/formats.md."""

import json
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from leibler.errors import InputError
from leibler.estimators.gp_classifier import GPClassifier
from leibler.files import FilePath, damaged, naming, read_bytes, read_document, write_bytes
from leibler.gp.model import class_pairs
from leibler.gp.records import kernel_from, kernel_record, model_from, model_record
from leibler.gp.tuning import Problem
from leibler.memory import Budget
from leibler.states import checked_states, plain

FORMAT, VERSION = "leibler-classifier", 1


def write_classifier(classifier: GPClassifier, path: FilePath) -> None:
    """Save a fitted `GPClassifier`. The file holds its training rows, or for a sparse fit its inducing rows."""
    if not isinstance(classifier, GPClassifier):
        raise InputError(
            f"only a GPClassifier can be saved this way, not a {type(classifier).__name__}; "
            "for a NetworkClassifier, pass its network_ to write_network"
        )
    check_is_fitted(classifier)
    with naming(path):
        settings = {name: _setting(name, value) for name, value in classifier.get_params(deep=False).items()}
        document = {
            "format": FORMAT,
            "version": VERSION,
            "settings": settings,
            "classes": checked_states("the label", classifier.classes_.tolist()),
            "features": classifier.feature_states_,
            "named": hasattr(classifier, "feature_names_in_"),
            "evidence": classifier.log_marginal_likelihood_value_,
            "model": model_record(classifier._model),
        }
        if classifier.n_inducing_ is None and hasattr(classifier, "loo_proba_"):
            document["rows"] = {"labels": classifier._codes.tolist(), "leave_one_out": classifier.loo_proba_.tolist()}
        write_bytes(path, json.dumps(document, ensure_ascii=False).encode(), compress=True, model=True)


def read_classifier(path: FilePath) -> GPClassifier:
    """Open what `write_classifier` saved. It gives the same predictions."""
    with naming(path), damaged("the classifier"):
        return _restore(read_document(read_bytes(path), FORMAT, VERSION))


def _setting(name: str, value: Any) -> Any:
    """A function or a generator among the settings matters only to a further fit, and falls back to the default."""
    if name == "kernel" and value is not None:
        return kernel_record(value)
    value = plain(value)
    return value if isinstance(value, str | int | float | None) else GPClassifier().get_params()[name]


def _restore(document: dict[str, Any]) -> GPClassifier:
    kernel = document["settings"]["kernel"]
    classifier = GPClassifier(**document["settings"] | {"kernel": kernel and kernel_from(kernel)})
    states = {name: levels and checked_states(name, levels) for name, levels in document["features"].items()}
    classes = checked_states("the label", document["classes"])
    model = model_from(document["model"], tuple(len(levels or ()) for levels in states.values()), len(classes))
    classifier._adopt(model, states, float(document["evidence"]))
    classifier.classes_, classifier.n_features_in_, classifier._problem = np.array(classes), len(states), None
    if document["named"]:
        classifier.feature_names_in_ = np.array(list(states), dtype=object)
    if "rows" in document:
        classifier._codes = codes = np.array(document["rows"]["labels"], dtype=int)
        classifier.loo_proba_ = np.array(document["rows"]["leave_one_out"], dtype=float).reshape(
            len(codes), len(classes)
        )
        pairs = zip(model.latents, class_pairs(len(classes)), strict=True)
        tasks = [(latent.points, codes[np.isin(codes, pair)] == pair[1]) for latent, pair in pairs]
        classifier._problem = Problem(model.kernel, tasks, kernel is None, Budget())
    return classifier
