"""Pictures of a fitted classifier. Each returns a matplotlib figure with a `save(path)` method."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from leibler.core.arguments import listed, whole_number
from leibler.core.arrays import Ints
from leibler.core.errors import InputError, listing, unknown
from leibler.core.extras import optional
from leibler.core.parts import is_dask
from leibler.core.states import match_states
from leibler.data import Data, load
from leibler.report.figure import BLUE, GREEN, GREY, PURPLE, RED, Picture, literal

_GRID, _MOST_POINTS, _MOST_BARS = 120, 2000, 25
_MOST_BINS = 10_000


def _colours(count: int) -> list[Any]:
    return (
        [BLUE, RED, GREEN, PURPLE][:count]
        if count <= 4
        else list(optional("matplotlib").colormaps["turbo"](np.linspace(0.05, 0.95, count)))
    )


def _axes(width: float, height: float) -> tuple[Picture, Any]:
    picture = Picture(figsize=(width, height), layout="constrained")
    axes = picture.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return picture, axes


def _require_classifier(classifier: Any, function: str) -> None:
    if not (hasattr(classifier, "predict_proba") and hasattr(classifier, "classes_")):
        raise InputError(
            f"{function} needs a fitted classifier with predict_proba, such as a GPClassifier or, for a "
            f"network, a NetworkClassifier; this {type(classifier).__name__} is not one"
        )


def _in_memory(values: Any) -> Any:
    return values.compute() if is_dask(values) else values


def _labels(y: ArrayLike, classes: list[Any], count: int) -> Ints:
    """Each label's position among the classes."""
    y = _in_memory(y)
    if np.shape(y) != (count,):
        raise InputError(
            f"y has shape {np.shape(y)}; expected one label for each of the {count} rows"
        )
    labels = np.asarray(y, dtype=object)
    if (codes := np.array(match_states(labels, classes))).min() < 0:
        raise unknown(
            f"y has the label {labels[codes.argmin()]!r}, which is no class",
            labels[codes.argmin()],
            classes,
        )
    return codes


def plot_surface(
    classifier: Any,
    X: Data,
    y: ArrayLike | None = None,
    *,
    features: Sequence[str | int] | None = None,
) -> Picture:
    """The class probabilities over two numeric features, with the others held at their median or commonest value.

    Args:
        classifier: Any fitted classifier with `predict_proba`.
        X: Rows that give the ranges, and are drawn as points.
        y: Their labels, to colour the points.
        features: Two names or positions; by default the two most relevant.
    """
    _require_classifier(classifier, "plot_surface")
    X = _in_memory(X)
    named = hasattr(X, "columns")
    if (not named and np.ndim(X) != 2) or not len(X):
        raise InputError(f"X has shape {np.shape(X)}; expected rows of two features or more")
    frame = load(X).frame if named else pd.DataFrame(np.asarray(X)).add_prefix("x")
    chosen = _two_features(classifier, frame, features)
    ranges = [(frame[name].min(), frame[name].max()) for name in chosen]
    grids = np.meshgrid(
        *(
            np.linspace(low - pad, high + pad, _GRID)
            for low, high in ranges
            for pad in [0.08 * (high - low) or 1]
        )
    )
    typical = {
        name: each.median() if each.dtype.kind in "iuf" else each.mode()[0]
        for name, each in frame.items()
    }
    rows = pd.DataFrame(
        typical | {name: grid.ravel() for name, grid in zip(chosen, grids, strict=True)}
    )
    chances = classifier.predict_proba(rows if named else rows.to_numpy()).reshape(_GRID, _GRID, -1)

    picture, axes = _axes(6.4, 4.8)
    colours, classes, tones = (
        _colours(chances.shape[-1]),
        classifier.classes_.tolist(),
        optional("matplotlib.colors"),
    )
    extent = grids[0].min(), grids[0].max(), grids[1].min(), grids[1].max()
    if len(classes) == 2:
        scale = tones.LinearSegmentedColormap.from_list("", [colours[0], "white", colours[1]])
        filled = axes.contourf(
            *grids, chances[..., 1], np.linspace(0, 1, 11), cmap=scale, alpha=0.55
        )
        picture.colorbar(filled, label=f"Probability of {literal(classes[1])}")
    else:
        sureness = (chances.max(-1, keepdims=True) - 1 / len(classes)) / (1 - 1 / len(classes))
        image = 1 - 0.55 * sureness * (1 - tones.to_rgba_array(colours)[chances.argmax(-1), :3])
        axes.imshow(image, origin="lower", extent=extent, aspect="auto")
    shown = slice(None, None, -(-len(frame) // _MOST_POINTS))
    points, labels = (
        frame[chosen].to_numpy(float)[shown],
        None if y is None else _labels(y, classes, len(frame))[shown],
    )
    groups = (
        [(slice(None), GREY)]
        if labels is None
        else [(labels == i, colour) for i, colour in enumerate(colours)]
    )
    handles = [
        axes.scatter(*points[members].T, s=14, color=colour, ec="white", lw=0.4)
        for members, colour in groups
    ]
    if labels is not None:
        picture.legend(
            handles,
            list(map(literal, classes)),
            loc="outside upper center",
            ncols=min(len(classes), 6),
            frameon=False,
        )
    axes.set(xlabel=literal(chosen[0]), ylabel=literal(chosen[1]), xlim=extent[:2], ylim=extent[2:])
    return picture


def _two_features(
    classifier: Any, frame: pd.DataFrame, features: Sequence[str | int] | None
) -> list[str]:
    numeric = [name for name in frame.columns if frame[name].dtype.kind in "iuf"]
    if features is None:
        relevance = dict(
            zip(frame.columns, getattr(classifier, "feature_relevance_", ()), strict=False)
        )
        best = sorted(numeric, key=lambda name: -relevance.get(name, 0))[:2]
        features = [name for name in numeric if name in best]
    by_position = dict(enumerate(frame.columns)) | dict(enumerate(frame.columns, -frame.shape[1]))
    chosen = [by_position.get(each, str(each)) for each in listed(features)]  # type: ignore[arg-type,call-overload]
    for name in chosen:
        if name not in numeric:
            raise unknown(f"there is no numeric feature {name!r}", name, numeric)
    if len(chosen) != 2 or chosen[0] == chosen[1]:
        raise InputError(f"a surface needs two numeric features, not [{listing(chosen)}]")
    return chosen


def plot_calibration(classifier: Any, X: Data, y: ArrayLike, *, bins: int = 10) -> Picture:
    """How often each class occurs against its predicted probability, on held-out rows, with 95% intervals."""
    _require_classifier(classifier, "plot_calibration")
    bins = whole_number(bins, "bins")
    if bins > _MOST_BINS:
        raise InputError(f"bins must be at most {_MOST_BINS:,}, not {bins:,}")
    chances = np.asarray(classifier.predict_proba(X))
    classes = classifier.classes_.tolist()
    labels = _labels(y, classes, len(chances))
    picture, axes = _axes(5.2, 5.2)
    axes.plot([0, 1], [0, 1], ls="--", color=GREY, lw=1)
    shown, handles = range(len(classes) == 2, len(classes)), []
    for i in shown:
        cells = np.minimum(chances[:, i] * bins, bins - 1).astype(int)
        count, predicted, seen = (
            np.bincount(cells, each)[np.unique(cells)]
            for each in (None, chances[:, i], labels == i)
        )
        centre = (seen + 1.92) / (count + 3.84)  # Wilson's interval.
        half = 1.96 * np.sqrt(seen * (count - seen) / count + 0.96) / (count + 3.84)
        axes.vlines(
            predicted / count,
            centre - half,
            centre + half,
            color=_colours(len(classes))[i],
            alpha=0.35,
        )
        handles += axes.plot(
            predicted / count, seen / count, "o-", color=_colours(len(classes))[i], ms=4
        )
    axes.legend(handles, [literal(classes[i]) for i in shown], frameon=False)
    axes.set(xlabel="Predicted probability", ylabel="Observed frequency", aspect="equal")
    return picture


def plot_relevance(classifier: Any) -> Picture:
    """The 25 highest of a `GPClassifier`'s `feature_relevance_`."""
    if not hasattr(classifier, "feature_relevance_"):
        raise InputError(
            "plot_relevance needs a fitted GPClassifier; of a pipeline, pass its last step"
        )
    relevance = classifier.feature_relevance_.nlargest(_MOST_BARS)[::-1]
    picture, axes = _axes(6.4, 0.9 + 0.24 * len(relevance))
    axes.barh(
        range(len(relevance)), relevance, color=BLUE, tick_label=list(map(literal, relevance.index))
    )
    axes.set(xlabel="Relevance (shares that sum to 1)", ymargin=0.02)
    return picture
