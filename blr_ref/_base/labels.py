"""Labels of any kind become classes, and each row's place among them.

Classes are sorted, unless y is an ordered categorical. `classes=[...]` says only which there are.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from . import checks, tables, text
from .levels import Kept, check_not_blank
from .tables import Column, listing
from .types import Array, Labels


class Classifier(Protocol):
    """What reading labels needs to know of a likelihood."""

    name: str | None
    n_classes: int | None  # 0 if y is no label; None for any number


def code_labels(
    y: object, n_rows: int, kept: Kept, likelihood: Classifier, declared: ArrayLike | None = None
) -> tuple[Labels, Array]:
    """The classes, which the caller may have `declared`, and the place of each row that is kept."""
    [column] = tables.read_columns("y", y, n_rows)
    if declared is None:
        classes = _find_classes(column, kept, likelihood)
    else:
        classes = _read_classes(declared, likelihood)
    if order := order_of(column):
        if unknown := [label for label in classes.tolist() if label not in order]:
            raise ValueError(
                f"classes holds {listing(unknown)}, which has no place in the order of y, "
                f"{listing(order)}. Add it to y's categories."
            )
        classes = classes[np.argsort([order.index(label) for label in classes.tolist()])]
    return checks.frozen(classes), places(column, n_rows, kept, classes)


def order_of(y: Column) -> tuple[Any, ...]:
    """The categories, if their order was declared."""
    return tuple(y.categories.levels) if y.categories and y.categories.is_ordered else ()


def is_coded(y: object, n_rows: int, n_classes: int) -> bool:
    """Whether y holds plain numbers, which then stand for the classes as 0, 1, … or as ±1.

    A categorical's numbers are only names, unless they happen to be such codes, in their order.
    """
    values = tables.as_array("y", tables.unframed("y", y, n_rows))
    if values.dtype.kind in "biufc":
        return True
    if not all(isinstance(label, tables.NUMBERS) for label in values.flat):
        return False
    order = order_of(tables.read_columns("y", y, n_rows, None)[0])
    if list(order) != sorted(order):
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
        remedy = " Drop such rows, or declare every class at the start, with classes=[...]."
        raise ValueError(
            f"y holds the class {error.args[0]!r}, which is not among {listing(list(index))}."
            + (text.near_miss(error.args[0], index) or remedy)
        ) from None


def _read_classes(declared: ArrayLike, likelihood: Classifier) -> Labels:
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
    return classes


def _find_classes(column: Column, kept: Kept, likelihood: Classifier) -> Labels:
    """The classes in sorted order."""
    if column.values.dtype.kind in "fc":
        column.numbers()
    y = column.values[kept]
    try:
        classes, counts = np.unique(y, return_counts=True)
    except TypeError:
        kinds = sorted({type(label).__name__ for label in y})
        raise ValueError(
            f"y holds labels that cannot be sorted, of type {' and '.join(kinds)}. "
            "Make them all text or all numbers."
        ) from None
    labels = classes.tolist()
    if classes.dtype.kind in "OT" and (plain := np.array(labels)).shape == classes.shape:
        classes, labels = plain, plain.tolist()  # A dtype of their own needs no pickle.
    choice = f"likelihood={likelihood.name or likelihood!r}"
    if classes.dtype.kind in "US":
        check_not_blank(column, labels)
        text.check_spellings("y", labels, [order_of(column)], column.find)
    if len(labels) == 1:
        which = "given" if len(y) == len(column.values) else "of positive weight"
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
        remedy = "Use"
        if (counts == 1).sum() == 1:
            lone = column.find(labels[counts.argmin()])
            remedy = f"One occurs only once, {lone}. Correct it if it is mistyped, or else use"
        raise ValueError(
            f"{choice} needs {'two' if likelihood.n_classes == 2 else likelihood.n_classes} "
            f"classes, but y holds {len(labels)}: {listing(labels)}. {remedy} likelihood='softmax'."
        )
    if len(labels) > max(20, len(y) / 2) and column.categories is None:
        raise ValueError(
            f"y holds {len(labels):,} classes in {len(y):,} rows ({listing(labels)}), as an id or "
            "an amount does. Pass the column of classes, group the rare ones, or for amounts use "
            "likelihood='squared'. If they are classes, make y categorical."
        )
    return classes
