"""How good a prediction is: of classes, from probabilities, and of amounts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from .._base import checks, labels, tables
from .._base.types import Array
from ..problems.likelihoods import as_likelihood

HIGHER_IS_BETTER = ("accuracy", "r2")


def scores(
    prediction: Any,
    y: Any,
    *,
    classes: ArrayLike | None = None,
    std: ArrayLike | None = None,
    bins: int = 10,
    task: str | None = None,
) -> dict[str, float]:
    """Score predictions against what was observed.

    Parameters
    ----------
    prediction : array, or (mean, low, high)
        What `predict` returns: the second class's probability, a row of probabilities for each
        example, or expected targets, perhaps with their intervals.
    y : array
        Labels of any kind, soft labels, or real targets.
    classes : list, optional
        The labels in the order of the probabilities, such as ``risk.classes``. By default they
        are read from y as `Risk` reads them.
    std : number or array, optional
        The standard deviation of a Gaussian prediction of real targets, noise included.
    bins : int
        For the calibration error: so many intervals of probability, of equal width.
    task : "classification" or "regression", optional
        By default, classification if the prediction could be probabilities and y labels. Name it
        for soft labels of two classes, and for counts that take only two values.

    Returns
    -------
    dict
        For classes: "log_loss" in nats, where a probability counts as at least 2⁻⁵², as in
        scikit-learn; "accuracy"; "brier", the squared error of the second class's probability,
        or with more classes the sum over all; and "ece", the expected calibration error, which
        is the mean gap in `plot.reliability`.
        For amounts: "rmse", "mae" and "r2". Intervals add their "coverage" and "width". `std`
        adds "log_loss"; "crps", the Brier score integrated over all thresholds; and "ece", the
        mean gap between a quantile's level and the share of targets below it.

    Examples
    --------
    >>> {k: round(x, 3) for k, x in scores([0.2, 0.9, 0.4], ["no", "yes", "yes"]).items()}
    {'log_loss': 0.415, 'accuracy': 0.667, 'brier': 0.137, 'ece': 0.3}
    >>> scores([1.0, 5.0], [2.0, 4.0])
    {'rmse': 1.0, 'mae': 1.0, 'r2': 0.0}
    """
    is_triple = isinstance(prediction, tuple) and len(prediction) == 3 and np.ndim(prediction) > 1
    mean, *ends = prediction if is_triple else [prediction]
    tables.check_pairing(prediction=mean, y=y)
    p, bins = _rows("prediction", mean), checks.count("bins", bins)
    if task is None:
        is_labels = classes is not None or (std is None and _looks_like_labels(p, y))
        if not is_labels and std is None and not ends:
            _refuse_ambiguous(p, _rows("y", y))
    else:
        is_labels = checks.choice("task", task, ("classification", "regression")) != "regression"
    if is_labels and std is not None:
        raise ValueError("std is for real targets, and these are classes. Leave it out.")
    if is_labels:
        return class_scores(*read_classes(p, y, classes), bins)
    y, *ends = (_rows("y", y), *(_rows("prediction", end) for end in ends))
    if y.shape != p.shape:
        raise ValueError(f"y must have the prediction's shape {p.shape}, but has {y.shape}.")
    found = amount_scores(p, y)
    if ends:
        low, high = ends
        found |= {"coverage": np.mean((low <= y) & (y <= high)), "width": np.mean(high - low)}
    if std is not None:
        std = _rows("std", np.full(p.shape, std) if np.ndim(std) == 0 else std)
        if std.shape != p.shape or std.min() <= 0:
            raise ValueError(f"std must be positive: one number, or an array of shape {p.shape}.")
        z, levels = (y - p) / std, (np.arange(bins) + 0.5) / bins
        crps = std * (z * (2 * ndtr(z) - 1) + (2**0.5 * np.exp(-z * z / 2) - 1) / np.pi**0.5)
        found["log_loss"] = np.mean(z * z + np.log(2 * np.pi * std**2)) / 2
        found["crps"] = crps.mean()
        found["ece"] = abs((ndtr(z).reshape(-1, 1) <= levels).mean(axis=0) - levels).mean()
    return {name: float(value) for name, value in found.items()}


def class_scores(P: Array, Y: Array, bins: int = 10) -> dict[str, float]:
    """From the predicted and the observed probabilities, each with a column for every class."""
    counts, stated, observed = calibration(P, Y, bins)
    return {
        "log_loss": float(-(Y * np.log(np.maximum(P, 2.0**-52))).sum(axis=1).mean()),
        "accuracy": float(Y[np.arange(len(P)), P.argmax(axis=1)].mean()),
        "brier": float(((P - Y) ** 2).sum(axis=1).mean() / (2 if P.shape[1] == 2 else 1)),
        "ece": float(counts @ abs(stated - observed) / len(P)),
    }


def amount_scores(mean: Array, y: Array) -> dict[str, float]:
    error, spread = ((y - mean) ** 2).mean(axis=0), y.var(axis=0)
    r2 = np.where(spread > 0, 1 - error / np.where(spread > 0, spread, 1), error == 0)
    mae = float(abs(y - mean).mean())
    return {"rmse": float(np.sqrt(error.mean())), "mae": mae, "r2": float(r2.mean())}


def calibration(P: Array, Y: Array, bins: int) -> tuple[Array, Array, Array]:
    """Each occupied bin's count, mean probability, and share that came true.

    The event is the second of two classes, or among more the most probable.
    """
    event = np.arange(len(P)), 1 if P.shape[1] == 2 else P.argmax(axis=1)
    place = np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], P[event])
    counts, p, y = (np.bincount(place, x)[np.unique(place)] for x in (None, P[event], Y[event]))
    return counts.astype(float), p / counts, y / counts


def read_classes(probabilities: ArrayLike, y: Any, classes: Any) -> tuple[Array, Array]:
    """The probabilities and the labels, each as a matrix with a column for every class."""
    P = _distributions("the prediction", _rows("the prediction", probabilities))
    (n, K), values = P.shape, tables.as_array("y", tables.unframed("y", y, len(P)))
    if values.shape[:1] != (n,):
        raise ValueError(f"y must have an entry for each of {n} rows, not shape {values.shape}.")
    if classes is not None and np.shape(classes) != (K,):
        raise ValueError(f"classes must list the {K} labels that are predicted, not {classes!r}.")
    if values.dtype.kind in "biuf":
        numbers = _rows("y", values)
        named = classes is not None and np.isin(numbers, classes).all()
        if numbers.ndim == 2 or ((numbers % 1).any() and not named):
            if (Y := _distributions("y", numbers)).shape != P.shape:
                raise ValueError(f"y's soft labels are of {Y.shape[1]} classes, and not of {K}.")
            return P, Y
    if classes is None and labels.is_coded(y, n, K):
        codes = (np.arange(K), np.array([-1, 1]))[: 1 + (K == 2)]
        classes = next((each for each in codes if np.isin(values, each).all()), None)
    if classes is None:
        classes, _ = labels.code_labels(y, n, slice(None), as_likelihood("softmax"))
    if len(classes) != K:
        raise ValueError(
            f"y holds {len(classes)} classes, but {K} are predicted. Name them in the order of "
            "the probabilities, as with classes=risk.classes."
        )
    return P, 1.0 * (labels.places(y, n, slice(None), np.asarray(classes))[:, None] == np.arange(K))


def _distributions(name: str, p: Array) -> Array:
    if p.min() < 0 or p.max() > 1 + 1e-12:
        raise ValueError(
            f"{name} must hold probabilities, not logits, but runs from {p.min():g} to {p.max():g}."
        )
    return np.column_stack([1 - p, p]) if p.ndim == 1 else checks.probabilities(name, p)


def _rows(name: str, values: object) -> Array:
    rows = checks.array(name, values)
    if rows.ndim not in (1, 2) or not rows.size:
        raise ValueError(f"{name} must have a row for each example, but has shape {rows.shape}.")
    return rows[:, 0] if rows.shape[1:] == (1,) else rows


def _refuse_ambiguous(p: Array, y: Array) -> None:
    if np.isin(y, (0, 1)).all() or np.isin(y, (-1, 1)).all():
        raise ValueError(
            "y looks like labels, but the prediction is not probabilities. Turn logits into "
            'probabilities with expit or softmax, or for real targets pass task="regression".'
        )
    if p.ndim == 1 and all(0 <= x.min() and x.max() <= 1 for x in (p, y)):
        raise ValueError(
            "y and the prediction lie between 0 and 1. For soft labels pass "
            'task="classification", and for real targets task="regression".'
        )


def _looks_like_labels(p: Array, y: Any) -> bool:
    if (values := tables.as_array("y", tables.unframed("y", y, len(p)))).dtype.kind not in "iuf":
        return True
    values = _rows("y", values)
    if p.ndim == 2:
        return values.ndim == 1 or all(
            x.min() >= 0 and np.allclose(x.sum(1), 1) for x in (p, values)
        )
    return 0 <= p.min() and p.max() <= 1 and len(np.unique(values)) <= 2 and not (values % 1).any()
