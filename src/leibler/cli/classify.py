"""The commands under `leibler gp`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
from typer import Argument, Option

import leibler as lb
from leibler.cli import options
from leibler.cli.cluster import Scheduler, opened
from leibler.cli.output import describe_columns, emit, emit_rows, table, with_predictions
from leibler.cli.tables import reads_table
from leibler.core.errors import Worded

if TYPE_CHECKING:
    from leibler.data import Source


@reads_table
def fit(
    data: options.DataFile,
    target: Annotated[str, Option(metavar="COLUMN", help="The column of labels.")],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    drop: options.Drop = None,
    discrete: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Take these numbers as labels.")
    ] = None,
    inducing: Annotated[
        int | None, Option(help="Inducing points for sparse EP; by default chosen by size.")
    ] = None,
    restarts: Annotated[int, Option(help="Further searches from random starting points.")] = 0,
    seed: options.Seed = 0,
    scheduler: Scheduler = None,
    memory_limit: options.MemoryLimit = None,
    as_json: options.Json = False,
) -> None:
    """Fit a classifier to a table.

    Example: leibler gp fit train.csv --target label -o model.gp
    """
    options.check_output(output, data)
    inducing_points = "auto" if inducing is None else inducing
    classifier = lb.GPClassifier(
        n_inducing=inducing_points, n_restarts_optimizer=restarts, random_state=seed
    )
    classifier.set_params(memory_limit=memory_limit, n_jobs=-1 if scheduler else None)
    with opened(data, scheduler) as frame:
        fitter = _fit_on_cluster if scheduler else _fit_here
        record, quality = fitter(classifier, frame, target, discrete or [], drop or [])
    lb.write_classifier(classifier, output)
    quality = {"log_evidence": classifier.log_marginal_likelihood_value_, **quality}
    relevance = classifier.feature_relevance_.sort_values(ascending=False)
    record |= quality
    record |= {
        "output": str(output),
        "n_inducing": classifier.n_inducing_,
        "relevance": relevance.to_dict(),
        "notes": data.notes,
    }
    measures = [(name.replace("_", " "), value) for name, value in quality.items()]
    emit(
        as_json,
        record,
        table(("measure", "value"), measures),
        table(("feature", "relevance"), relevance.head(10).round(3).items()),
        f"Wrote {output}",
    )


class _FitReport(NamedTuple):
    """What a fit has to say."""

    columns: dict[str, Any]
    """How the columns were typed."""
    quality: dict[str, float]
    """The leave-one-out measures, which a cluster does not give."""


def _fit_here(
    classifier: Any, data: Any, target: str, discrete: list[str], drop: list[str]
) -> _FitReport:
    """Fit to a table that is read into memory."""
    from sklearn.metrics import log_loss

    from leibler.data import load
    from leibler.data.columns.typed import as_dataset, column_kinds
    from leibler.estimators.features import feature_states

    source = load(data, dict.fromkeys([target, *discrete], ()), drop=drop)
    column_kinds(source, [target, *discrete], (), drop)  # Refuses names that are not columns.
    labels = as_dataset(source, [target], discrete=target).to_frame()[target]
    kept = [name for name in source.frame.columns if name not in drop]
    features = source.with_columns([name for name in kept if name != target])
    features = features.with_labels([name for name in discrete if name != target])
    missing = {name: int(source.frame[name].isna().sum()) for name in kept}
    states = feature_states(features) | {target: tuple(labels.cat.categories)}
    columns = describe_columns(states, missing, len(labels))

    held_out = classifier.fit(features, labels).loo_proba_
    right = classifier.classes_[held_out.argmax(1)] == labels.to_numpy()
    quality = {
        "leave_one_out_accuracy": float(right.mean()),
        "leave_one_out_log_loss": log_loss(labels, held_out),
    }
    return _FitReport(columns, quality)


def _fit_on_cluster(
    classifier: Any, data: Any, target: str, discrete: list[str], drop: list[str]
) -> _FitReport:
    """Fit to a Dask DataFrame, whose rows stay on the workers."""
    from leibler.data import load
    from leibler.data.columns.typed import column_kinds

    column_kinds(load(data._meta), [target, *discrete], (), drop)
    categorical = {name: "category" for name in discrete if name != target}
    classifier.fit(data.drop(columns=[target, *drop]).astype(categorical), data[target])
    states = classifier.feature_states_ | {target: tuple(classifier.classes_.tolist())}
    return _FitReport(describe_columns(states, {}, len(data)), {})


@reads_table
def predict(
    model: Annotated[Path, Argument(help="A file from 'gp fit' or write_classifier.")],
    data: options.DataFile,
    output: options.TableOutput = None,
    as_json: options.Json = False,
) -> None:
    """Add a prediction and each class's probability to every row of a table.

    Example: leibler gp predict model.gp new.csv -o scored.csv
    """
    import pandas as pd

    from leibler.data import load
    from leibler.data.io.layout.grid import ROW_NAMES

    options.check_output(output, model, data)
    classifier = lb.read_classifier(model)
    if hasattr(classifier, "feature_names_in_"):
        states = classifier.feature_states_
        source = load(data, states, only=states, every_row=True, verbatim=True)
        features = source.with_columns(list(states))
    else:  # It was fitted to an array, so the columns count by position.
        source = load(data, every_row=True, verbatim=True)
        features = replace(source, frame=source.frame.drop(columns=ROW_NAMES, errors="ignore"))
    empty = features.frame.isna().all(axis=1).to_numpy()
    if empty.any():
        text = f"Gave no prediction for the rows that have no features ({empty.sum():,} in all)."
        data.take([Worded(text)])
    index = source.frame.index
    chances = _probabilities(classifier, features, empty)
    probabilities = pd.DataFrame(chances, index, classifier.classes_)
    predicted = pd.Series(classifier.classes_[chances.argmax(1)], index)
    if empty.any():
        predicted = predicted.convert_dtypes().mask(empty)
    scored = with_predictions(source.frame, "label", predicted, dict(probabilities.items()))
    emit_rows(scored, output, as_json, notes=data.notes)


def _probabilities(classifier: Any, features: "Source", empty: Any) -> Any:
    """Each class's probability in each row, or NaN in the `empty` rows."""
    # Another row stands in for those, so that a refusal still counts the rows as the file does.
    rows = np.where(empty, empty.argmin(), np.arange(len(empty))) if empty.any() else slice(None)
    features = replace(features, frame=features.frame.iloc[rows])
    is_named = hasattr(classifier, "feature_names_in_")
    probabilities = classifier.predict_proba(features if is_named else features.frame.to_numpy())
    return np.where(empty[:, None], np.nan, probabilities)


COMMANDS = (fit, predict)
