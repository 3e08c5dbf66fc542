"""Reading arrays, lists and data frames, without importing pandas. Rows count from 0."""

import decimal
import numbers
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.types import Array, Labels

Names = tuple[str, ...]

_NUMBERS = (numbers.Real, decimal.Decimal, np.bool_)
_LARGEST = 1e150  # Its square is still a float.
_ENCODE = "Convert it to numbers, encode it (as with pandas.get_dummies), or drop it."


def listing(items: Sequence[object]) -> str:
    """The first few items, for a message."""
    more = f" and {len(items) - 6} more" if len(items) > 6 else ""
    return ", ".join(map(repr, items[:6])) + more


def read_table(X: Any, wanted: Names | None = None) -> tuple[Array, Names | None]:
    """A fresh matrix of finite numbers, and its columns' names. A vector is one column.

    If X has names, its columns must be those `wanted`, and are put in that order.
    """
    if hasattr(X, "toarray"):
        raise TypeError("X is sparse, but the fit works on dense data. Pass X.toarray().")
    if hasattr(X, "to_frame") and isinstance(getattr(X, "name", None), str):
        X = X.to_frame()
    if not hasattr(X, "columns"):
        X = _as_array("X", X)
        X = X[:, None] if X.ndim == 1 else X
    if len(X.shape) != 2 or 0 in X.shape:
        raise ValueError(
            "X must have a row for each example and a column for each feature, and at least one "
            f"of each, but has shape {X.shape}."
        )
    if isinstance(X, np.ndarray):
        if X.dtype.kind in "biuf":
            table = X.astype(np.float64, order="C")
            if -_LARGEST <= table.min() and table.max() <= _LARGEST:
                return table, None
        names, columns = None, {str(j): column for j, column in enumerate(X.T)}
    else:
        names = tuple(map(str, X.columns))
        _check_names(names, wanted)
        by_name = dict(zip(names, X.columns, strict=True))
        names = wanted or names
        columns = {repr(name): X[by_name[name]] for name in names}
    table = np.empty(X.shape)
    for j, (label, column) in enumerate(columns.items()):
        name = f"column {label} of X"
        if str(column.dtype) == "category":
            raise ValueError(f"{name} is categorical, so its values are not amounts. {_ENCODE}")
        table[:, j] = read_numbers(name, column, len(table), _ENCODE)
    return table, names


def read_column(name: str, values: Any, n_rows: int) -> Labels:
    """One value of any type for each row, with none missing."""
    column = _as_array(name, values)
    if column.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} must hold one value for each of the {n_rows} rows of X, "
            f"but has shape {column.shape}."
        )
    column = column.reshape(n_rows)
    missing = [*map(_is_missing, column)] if column.dtype == object else column != column
    if (rows := np.flatnonzero(missing)).size:
        others = f" and {rows.size - 1} more" if rows.size > 1 else ""
        raise ValueError(
            f"{name} has a missing value (NaN) at row {_row(values, rows[0])}{others}. "
            "Drop such rows, or fill them in."
        )
    return column


def read_numbers(name: str, values: Any, n_rows: int, remedy: str = "Convert it first.") -> Array:
    """One finite number for each row, as a fresh vector."""
    column = read_column(name, values, n_rows)
    if column.dtype.kind not in "biuf":
        wrong = [
            i for i, v in enumerate(column) if column.dtype != object or not isinstance(v, _NUMBERS)
        ]
        if wrong:
            # One stray word makes pandas read a whole column as text, so point at that word.
            row = next((i for i in wrong if not _spells_a_number(column[i])), wrong[0])
            value = column[row]
            found = f"the text {str(value)!r}" if isinstance(value, str) else repr(value)
            raise ValueError(
                f"{name} must hold real numbers, but holds {found} at row {_row(values, row)}. "
                f"{remedy}"
            )
    result = column.astype(np.float64)
    if (rows := np.flatnonzero(np.abs(result) > _LARGEST)).size:
        raise ValueError(
            f"{name} must be finite and at most {_LARGEST:g} in size, but holds "
            f"{result[rows[0]]:g} at row {_row(values, rows[0])}. Drop the row, or replace it."
        )
    return result


def _as_array(name: str, values: Any) -> Labels:
    if values is None:
        raise ValueError(f"{name} must be an array, a list or a data frame, not None.")
    if np.ma.is_masked(values):
        return np.where(values.mask, np.array(None), values.data)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must be rectangular, but its rows differ in length.") from None
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        return np.asarray(values, dtype=object)  # NumPy turns numbers and NaN beside text to text.
    return array


def _check_names(names: Names, wanted: Names | None) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"X has several columns named {listing(repeated)}. Rename or drop them.")
    if wanted is not None and (differing := set(names) ^ set(wanted)):
        faults = [
            f"{verb} {listing(culprits)}"
            for verb, among in (("lacks", wanted), ("has the extra", names))
            if (culprits := [name for name in among if name in differing])
        ]
        raise ValueError(
            f"X must have the columns that were fitted, but it {' and '.join(faults)}. "
            "Pass X[list(posterior.feature_names)], after adding any that are missing."
        )


def _is_missing(value: object) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA is neither equal nor unequal to itself.
        return True


def _spells_a_number(value: object) -> bool:
    try:
        float(str(value))
    except ValueError:
        return False
    return True


def _row(values: Any, position: Any) -> str:
    """A row's position, and its label if pandas knows it by another."""
    label = values.index[position] if hasattr(values, "iloc") else position
    return f"{position}" if str(label) == str(position) else f"{position} (index {label})"
