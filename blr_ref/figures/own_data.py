"""A user's own examples of two classes, made ready for `sag` and `moons`."""

from typing import NamedTuple

import numpy as np

from blr_ref._base import tables
from blr_ref._base.labels import order_of
from blr_ref._base.levels import find_coding
from blr_ref._base.types import Array, Indices
from blr_ref.figures.errors import FigureError
from blr_ref.figures.summaries import Numbers


class Examples(NamedTuple):
    """X with its levels coded, y as 0 and 1, and the names that the user gave them."""

    X: Array
    y: Array
    features: list[str] | None
    classes: list[str]


def read(X: object, y: object) -> Examples:
    """Take arrays or frames, with any two labels. They are sorted, unless y has an order."""
    tables.check_pairing(X=X, y=y)
    table = tables.read_table(X)
    coding = find_coding(table)
    [column] = tables.read_columns("y", y, table.shape[0])
    labels = column.values.tolist()
    classes = sorted(set(labels), key=lambda label: (isinstance(label, str), label))
    if order := order_of(column):
        classes.sort(key=order.index)
    if len(classes) != 2:
        raise FigureError(
            f"y must hold two classes, but holds {len(classes)}: {tables.listing(classes)}. "
            "Pass the rows of two classes, or set one against the rest, as with y == label."
        )
    for label in classes:
        if labels.count(label) < 2:
            raise FigureError(
                f"y has only one row of the class {label!r}, and one must be held out. Add rows."
            )
    matrix = coding.matrix(table)
    if not np.ptp(matrix, axis=0).any():
        raise FigureError("no column of X varies, so nothing tells the classes apart. Add one.")
    codes = np.array([label == classes[1] for label in labels], dtype=float)
    features = list(coding.column_names) if table.names or coding.levels else None
    return Examples(matrix, codes, features, [str(label) for label in classes])


def split(y: Array, test_share: float, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Return rows to train on and rows to test on. Each side gets its share of both classes."""
    held_out = np.zeros(len(y), dtype=bool)
    for label in (0, 1):
        rows = rng.permutation(np.flatnonzero(y == label))
        held_out[rows[: np.clip(round(test_share * len(rows)), 1, len(rows) - 1)]] = True
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)


def standardized(X: Array, like: Array) -> Array:
    """Centre and scale X by the columns of `like`. One that is constant there becomes zero."""
    return (X - like.mean(axis=0)) / np.where(np.ptp(like, axis=0) > 0, like.std(axis=0), np.inf)


def refuse_idle(settings: Numbers, defaults: Numbers, own: Examples | None, *built_in: str) -> None:
    """Refuse a change that could have no effect. `built_in` names what describes our own data."""
    for name in built_in if own else ("test_share",):
        if settings[name] != defaults[name]:
            when = "with" if own else "without"
            raise FigureError(f"{name} has no effect {when} data=(X, y). Leave it out.")
