"""Labels of any kind become classes, in sorted order, and each row's place among them."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from . import checks, tables
from .levels import Kept
from .tables import listing
from .types import Array, Labels
from .warnings import warn


class Classifier(Protocol):
    """What reading labels needs to know of a likelihood."""

    name: str | None
    n_classes: int | None  # 0 if y is no label; None for any number


def code_labels(
    y: object, n_rows: int, kept: Kept, likelihood: Classifier, declared: ArrayLike | None = None
) -> tuple[Labels, Array]:
    """The classes, which the caller may have `declared`, and the place of each row that is kept."""
    if declared is None:
        return _find_classes(y, n_rows, kept, likelihood)
    classes = read_classes(declared, likelihood)
    return classes, places(y, n_rows, kept, classes)


def is_coded(y: object, n_rows: int, n_classes: int) -> bool:
    """Whether y holds plain numbers, which then stand for the classes as 0, 1, … or as ±1.

    A categorical's numbers are only names, unless they happen to be such codes.
    """
    values = tables.as_array("y", tables.unframed("y", y, n_rows))
    if values.dtype.kind in "biufc":
        return True
    if not all(isinstance(label, tables.NUMBERS) for label in values.flat):
        return False
    found = set(values.flat)
    return found <= set(range(n_classes)) or (n_classes == 2 and found <= {-1, 1})


def places(y: object, n_rows: int, kept: Kept, classes: Labels) -> Array:
    """Each row's place among classes that are already known."""
    [column] = tables.read_columns("y", y, n_rows)
    index = {label: k for k, label in enumerate(classes.tolist())}
    try:
        return np.array([index[label] for label in column.values[kept].tolist()], np.float64)
    except KeyError as error:
        raise ValueError(
            f"y holds the class {error.args[0]!r}, which is not among {listing(list(index))}. "
            "Drop such rows, or declare every class at the start, with classes=[...]."
        ) from None


def read_classes(declared: ArrayLike, likelihood: Classifier) -> Labels:
    """The classes that a caller declares, in sorted order."""
    if likelihood.n_classes == 0:
        raise ValueError(f"{likelihood.name or likelihood!r} has no classes. Leave them out.")
    labels, wanted = np.array(declared, dtype=object), likelihood.n_classes
    kinds = {isinstance(label, str) for label in labels.ravel()}
    classes = np.unique(labels.tolist()) if labels.ndim == 1 and len(kinds) == 1 else np.empty(0)
    if len(classes) < 2 or wanted not in (None, len(classes)):
        raise ValueError(
            f"classes must list {wanted or 'at least 2'} different labels, all text or all "
            f"numbers, for likelihood={likelihood.name or likelihood!r}, but is {declared!r}."
        )
    return checks.frozen(classes)


def _find_classes(
    y: object, n_rows: int, kept: Kept, likelihood: Classifier
) -> tuple[Labels, Array]:
    """The classes in sorted order, and each row's place among them."""
    [column] = tables.read_columns("y", y, n_rows)
    if column.values.dtype.kind in "fc":
        column.numbers()
    y = column.values[kept]
    try:
        classes = np.unique(y)
    except TypeError:
        kinds = sorted({type(label).__name__ for label in y})
        raise ValueError(
            f"y holds labels that cannot be sorted, of type {' and '.join(kinds)}. "
            "Make them all text or all numbers."
        ) from None
    codes, labels = np.searchsorted(classes, y), classes.tolist()
    if classes.dtype.kind in "OT" and (plain := np.array(labels)).shape == classes.shape:
        classes = plain  # Text and numbers get a dtype of their own, which needs no pickle.
    choice = f"likelihood={likelihood.name or likelihood!r}"
    if len(labels) == 1:
        which = "given" if len(y) == n_rows else "of positive weight"
        raise ValueError(
            f"y holds only one class, {labels[0]!r}, in the rows {which}. "
            "A classifier needs examples of at least two. If the others come later, name them "
            "all in classes=[...]."
        )
    if len(labels) > 2 and classes.dtype.kind == "f" and (classes % 1 != 0).any():
        raise ValueError(
            f"y looks continuous ({listing(labels)}), but {choice} needs classes. "
            "Use likelihood='squared', or pass the labels as text."
        )
    if likelihood.n_classes not in (None, len(labels)):
        raise ValueError(
            f"{choice} needs {'two' if likelihood.n_classes == 2 else likelihood.n_classes} "
            f"classes, but y holds {len(labels)}: {listing(labels)}. Use likelihood='softmax'."
        )
    if len(labels) >= 10 and 2 * len(labels) > len(y):
        fault = (
            f"y holds {len(labels):,} classes in {len(y):,} rows ({listing(labels)}), as an id or "
            "an amount does. Pass the column of classes, group the rare ones, or for amounts use "
            "likelihood='squared'."
        )
        if len(labels) > max(20, 0.9 * len(y)):
            raise ValueError(fault)
        warn(fault)
    return checks.frozen(classes), codes.astype(np.float64)
