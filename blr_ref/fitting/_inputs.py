"""From the data that people bring to the arrays that a solver needs.

Columns are centred and scaled, z = (x − center)/scale, so that one prior suits them whatever their
units. Means and variances are weighted, so that a weight of 3 equals three copies of a row.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base import checks
from .._base.types import Array, Labels
from ..problems.likelihoods import LIKELIHOODS
from ._tables import Names, listing, read_column, read_numbers, read_table

CLASSIFIERS = ("logistic", "smoothed_hinge", "softmax")

_ROUNDING = 32 * np.finfo(np.float64).eps  # A column that varies by less of its size is constant.


class Encoding(NamedTuple):
    """What was done to the data, so that new rows can be treated alike."""

    feature_names: Names | None
    classes: Labels | None
    x_center: Array
    x_scale: Array
    y_center: float
    y_scale: float
    constant: NDArray[np.bool_]  # which columns did not vary

    def transform(self, X: Any) -> Array:
        """Check and standardise new rows. Columns are matched by name if both sides have names."""
        table, _ = read_table(X, self.feature_names)
        if table.shape[1] != len(self.x_center):
            hint = " For a single example, pass [x], or X.iloc[[i]]." if np.ndim(X) == 1 else ""
            raise ValueError(
                f"X must have the {len(self.x_center)} columns that were fitted, "
                f"but has shape {np.shape(X)}.{hint}"
            )
        table -= self.x_center
        with np.errstate(over="ignore"):  # Prediction refuses an output that is not finite.
            table /= self.x_scale
        return table


def prepare(
    X: Any, y: Any, sample_weight: Any, likelihood: str, standardize: bool
) -> tuple[Encoding, Array, Array, Array]:
    """Check the data, and return its encoding with X, y and the weights of the rows that count."""
    checks.choice("likelihood", likelihood, LIKELIHOODS)
    checks.instance("standardize", standardize, bool | np.bool_, "True or False")
    _check_order(X, "y", y)
    _check_order(X, "sample_weight", sample_weight)
    X, names = read_table(X)
    y = _read_targets(y, len(X), likelihood)
    weights = read_weights(sample_weight, len(X))
    if not (kept := weights > 0).all():
        X, y, weights = X[kept], y[kept], weights[kept]

    classes, y_center, y_scale = None, 0.0, 1.0
    if likelihood in CLASSIFIERS:
        classes, y = _code_labels(y, likelihood, "" if kept.all() else " of positive weight")
    elif likelihood == "squared" and standardize:
        y_center, y_scale = (part.item() for part in _standardize(y[:, None], weights))
    constant, d = _is_constant(X.min(axis=0), X.max(axis=0)), X.shape[1]
    center, scale = _standardize(X, weights) if standardize else (np.zeros(d), np.ones(d))
    return Encoding(names, classes, center, scale, y_center, y_scale, constant), X, y, weights


def _check_order(X: Any, name: str, column: Any) -> None:
    """Rows pair by position, so the same pandas index in another order is a mistake."""
    ours, theirs = getattr(X, "index", None), getattr(column, "index", None)
    if not (hasattr(ours, "equals") and hasattr(theirs, "equals")):
        return
    ours, theirs = X.index, column.index
    if not ours.equals(theirs) and len(ours) == len(theirs) and ours.isin(theirs).all():
        raise ValueError(
            f"{name} has the index of X in another order. Pass {name}.loc[X.index] to match rows "
            f"by label, or {name}.to_numpy() to match them by position."
        )


def _is_constant(low: Array, high: Array) -> NDArray[np.bool_]:
    return high - low <= _ROUNDING * np.maximum(-low, high)


def _standardize(table: Array, weights: Array) -> tuple[Array, Array]:
    """Standardise the columns in place, and return their centres and scales.

    A constant column becomes zero. Its size serves as its scale, which keeps units out of it.
    """
    low, high, shares = table.min(axis=0), table.max(axis=0), weights / weights.sum()
    constant = _is_constant(low, high)
    span = np.where(constant, np.where(high == 0, 1.0, np.abs(high)), high - low)
    table -= low
    table /= span  # On [0, 1], no square overflows and no large offset swamps the spread.
    table[:, constant] = 0.0
    mean = shares @ table
    table -= mean
    spread = np.where(constant, 1.0, np.sqrt(np.einsum("i,ij,ij->j", shares, table, table)))
    table /= spread
    return low + span * mean, span * spread


def read_weights(sample_weight: Any, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = read_numbers("sample_weight", sample_weight, n_rows)
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight must not be negative, but holds {weights.min():g} at row "
            f"{weights.argmin()}. A weight says how many times a row counts."
        )
    if weights.max() == 0:
        raise ValueError("sample_weight is zero for every row. Give some row a positive weight.")
    return weights


def _read_targets(y: Any, n_rows: int, likelihood: str) -> Labels:
    if likelihood in CLASSIFIERS:
        labels = read_column("y", y, n_rows)
        if labels.dtype.kind in "fc":
            read_numbers("y", y, n_rows)
        return labels
    y = read_numbers("y", y, n_rows, "For classes, use likelihood='logistic' or 'softmax'.")
    if likelihood == "poisson" and (rows := np.flatnonzero((y < 0) | (y % 1 != 0))).size:
        raise ValueError(
            f"y must hold counts 0, 1, 2, … for likelihood='poisson', but holds {y[rows[0]]} at "
            f"row {rows[0]}. For other amounts, use likelihood='squared'."
        )
    return y


def _code_labels(y: Labels, likelihood: str, which: str) -> tuple[Labels, Array]:
    """The classes in sorted order, and each row's place among them."""
    try:
        classes, codes = np.unique(y, return_inverse=True)
    except TypeError:
        kinds = sorted({type(label).__name__ for label in y})
        raise ValueError(
            f"y holds labels that cannot be sorted, of type {' and '.join(kinds)}. "
            "Make them all text or all numbers."
        ) from None
    labels = classes.tolist()
    if classes.dtype.kind in "OT" and (plain := np.array(labels)).shape == classes.shape:
        classes = plain  # Text and numbers get a dtype of their own, which needs no pickle.
    if len(labels) == 1:
        raise ValueError(
            f"y holds only one class, {labels[0]!r}, in the rows{which or ' given'}. "
            "A classifier needs examples of at least two."
        )
    if len(labels) > 2 and classes.dtype.kind == "f" and (classes % 1 != 0).any():
        raise ValueError(
            f"y looks continuous ({listing(labels)}), but likelihood={likelihood!r} needs "
            "classes. Use likelihood='squared', or pass the labels as text."
        )
    if len(labels) > 2 and likelihood != "softmax":
        raise ValueError(
            f"likelihood={likelihood!r} needs two classes, but y holds {len(labels)}: "
            f"{listing(labels)}. Use likelihood='softmax'."
        )
    return checks.frozen(classes), codes.astype(np.float64)
