"""The one door for data: arrays and lists by NumPy, frames and series by `frames`.

Rows count from 0 and pair by position. `levels` turns a table's columns into a matrix.
"""

import decimal
import numbers
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from .frames import Categories, check_distinct, index_of, read_series
from .frames import as_frame as as_frame
from .types import Array, Labels

Names = tuple[str, ...]

NUMBERS = (numbers.Real, decimal.Decimal, np.bool_)
LARGEST = 1e150  # Its square is still a float.


def listing(items: Sequence[object], most: int = 6) -> str:
    """The first few items, for a message."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(repr, items[:most])) + more


def by_label(data: Any) -> dict[str, object] | None:
    """The entries of a dict, a named tuple, or a series that has labels other than 0, 1, 2, …"""
    if isinstance(data, tuple) and hasattr(data, "_asdict"):
        data = data._asdict()
        if any(name.startswith("_") for name in data):  # pandas has lost a name with spaces.
            return None
    if isinstance(data, Mapping):
        return {str(label): value for label, value in data.items()}
    if (index := index_of(data)) is None or data.ndim != 1 or _counts_rows(index):
        return None
    if not index.is_unique:
        raise ValueError(f"a series repeats the label {index[index.duplicated()][0]!r}. Drop one.")
    return dict(zip(map(str, index), data, strict=True))


def check_pairing(**data: object) -> None:
    """Refuse indexes which show that rows at the same position are not the same example.

    An index 0, 1, 2, … may just be a fresh one, so it contradicts only a shuffle of itself.
    """
    indexes = [(name, i) for name, part in data.items() if (i := index_of(part)) is not None]
    for (first, ours), (name, theirs) in combinations(indexes, 2):
        if len(ours) != len(theirs) or ours.equals(theirs):
            continue
        ours, theirs = ours.to_flat_index(), theirs.to_flat_index()
        shared, by_position = ours.isin(theirs), f"{name}.to_numpy() to match them by position."
        if shared.all() and theirs.isin(ours).all():
            raise ValueError(
                f"{name} has the index of {first} in another order. Pass {name}.loc[{first}.index] "
                f"to match rows by label, or {by_position}"
            )
        if shared.any() and not (_counts_rows(ours) or _counts_rows(theirs)):
            row = np.argmax(ours.to_numpy(object) != theirs.to_numpy(object))
            raise ValueError(
                f"{first} and {name} hold different rows: row {row} has the index {ours[row]} in "
                f"{first}, but {theirs[row]} in {name}. Drop rows from one table before you split "
                f"it, or pass {by_position}"
            )


def _counts_rows(index: Any) -> bool:
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


class Column(NamedTuple):
    """One value for each row, with what a message needs to point at one."""

    name: str
    values: Labels
    labels: Any = None  # pandas' index
    categories: Categories | None = None

    def row(self, i: int | np.intp) -> str:
        label = i if self.labels is None else self.labels[i]
        return f"row {i}" if str(label) == str(i) else f"row {i} (index {label})"

    def at(self, i: int | np.intp) -> str:
        value = self.values[i]
        found = f"the text {str(value)!r}" if isinstance(value, str) else repr(value)
        return f"{found} at {self.row(i)}"

    def find(self, value: object) -> str:
        """The value, with the first row that holds it, if any does."""
        values = self.values.tolist()
        return self.at(values.index(value)) if value in values else repr(value)

    def complete(self) -> "Column":
        """Itself, if no value is missing."""
        values = self.values
        if values.dtype != object:
            missing = values != values
        else:
            missing = [] if set(map(type, values)) == {str} else [*map(_is_missing, values)]
        if (rows := np.flatnonzero(missing)).size:
            others = f" and {rows.size - 1} more" if rows.size > 1 else ""
            raise ValueError(
                f"{self.name} has a missing value (NaN) at {self.row(rows[0])}{others}. "
                "Drop such rows, or fill them in."
            )
        return self

    def numbers(self, remedy: str = "Convert it first.") -> Array:
        """The values as finite numbers. They may be the caller's own array."""
        values = self.complete().values
        if values.dtype.kind not in "biuf":
            mixed = values.dtype == object
            if wrong := [i for i, v in enumerate(values) if not (mixed and isinstance(v, NUMBERS))]:
                # One stray word makes a whole column text, so point at that word.
                row = next((i for i in wrong if not spells_a_number(values[i])), wrong[0])
                raise ValueError(
                    f"{self.name} must hold real numbers, but holds {self.at(row)}. {remedy}"
                )
        result = values.astype(np.float64, copy=False)
        if not is_bounded(result):
            row = int(np.argmax(np.abs(result) > LARGEST))
            raise ValueError(
                f"{self.name} must be finite and at most {LARGEST:g} in size, but holds "
                f"{result[row]:g} at {self.row(row)}. Drop the row, or replace it."
            )
        return result


def is_bounded(values: Array) -> bool:
    return bool(-LARGEST <= float(values.min()) and float(values.max()) <= LARGEST)


def spells_a_number(value: object) -> bool:
    try:
        float(str(value))
    except ValueError:
        return False
    return True


def _is_missing(value: object) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA is neither equal nor unequal to itself.
        return True
    except ValueError:  # An array is no missing value, whatever else is wrong with it.
        return False


def _from_series(name: str, series: Any) -> Column:
    values, categories = read_series(name, series)
    return Column(name, values, index_of(series.to_native()), categories)


def as_array(name: str, values: Any) -> Labels:
    """NumPy's reading, but masked entries become None, and numbers beside text stay numbers."""
    if values is None:
        raise ValueError(f"{name} must be an array, a list or a data frame, not None.")
    if issparse(values):
        raise TypeError(f"{name} is sparse, but this works on dense data. Pass {name}.toarray().")
    if np.ma.is_masked(values):
        return np.where(values.mask, np.array(None), values.data)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must be rectangular, but its rows differ in length.") from None
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        return np.asarray(values, dtype=object)
    return array


def read_columns(name: str, data: object, n_rows: int, width: int | None = 1) -> list[Column]:
    """The columns of y, weights or offsets, with none missing. A `width` of None takes any."""
    if isinstance(data, Column):
        return [data]
    if (frame := as_frame(data)) is None:
        shape = (array := as_array(name, data)).shape
        parts = [Column(name, part) for part in (array.T if array.ndim == 2 else [array])]
    else:
        shape = frame.shape
        series = frame.iter_columns() if len(shape) == 2 else [frame]
        parts = [_from_series(name, one) for one in series]
    if len(shape) > 2 or shape[:1] != (n_rows,) or len(parts) != (width or len(parts) or 1):
        raise ValueError(
            f"{name} must hold {'one value' if width in (1, None) else f'{width} values'} for each "
            f"of the {n_rows} rows of X, but has shape {shape}."
        )
    names = [name] if len(parts) == 1 else [f"column {j} of {name}" for j in range(len(parts))]
    return [part._replace(name=n).complete() for n, part in zip(names, parts, strict=True)]


def count_rows(name: str, data: object) -> int | None:
    """None for a single value."""
    frame = as_frame(data)
    return next(iter((as_array(name, data) if frame is None else frame).shape), None)


def stacked(parts: Sequence[Labels]) -> Labels:
    """A fresh vector from one column, or a matrix from several."""
    return np.array(parts[0]) if len(parts) == 1 else np.column_stack(parts)


def read_numbers(name: str, data: object, n_rows: int, width: int | None = 1) -> Array:
    """Finite numbers for each row. A single number stands for all."""
    if np.isscalar(data):
        data = np.full((n_rows, width or 1), data)
    return stacked([column.numbers() for column in read_columns(name, data, n_rows, width)])


def unframed(name: str, data: Any, n_rows: int) -> Any:
    """A frame or a series as an array, with none missing. Other data is left as it is."""
    if (frame := as_frame(data)) is None:
        return data
    columns = read_columns(name, data, n_rows, None)
    return stacked([column.values for column in columns]).reshape(frame.shape)


class Table(NamedTuple):
    """X as it was given: a matrix of finite numbers, or else columns that are yet to be checked."""

    data: Array | list[Column]
    names: Names | None
    shape: tuple[int, ...]


def read_table(X: Any, wanted: Names | None = None) -> Table:
    """A vector is one column. If X has names, they must be those `wanted`, and take that order."""
    frame, given = as_frame(X), None
    if frame is not None and len(frame.shape) == 2:
        given = [(s.name, s) for s in frame.iter_columns()]
    elif frame is not None and wanted and _is_a_row(X, wanted):
        X, frame = by_label(X) or dict(enumerate(X)), None
    elif frame is not None:
        if isinstance(frame.name, str) and frame.name:
            given = [(frame.name, frame)]
        else:
            _check_shape(shape := (len(frame), 1))
            return Table([_from_series("column 0 of X", frame)], None, shape)
    if given is not None:
        _check_shape(shape := (len(frame), len(given)))
        names = _check_names([name for name, _ in given], wanted)
        series = {str(name): one for name, one in given}
        return Table([_from_series(f"column {n!r} of X", series[n]) for n in names], names, shape)
    is_row = isinstance(X, Mapping) or hasattr(X, "_asdict")
    X, labels = _align_rows([X] if is_row else X, wanted)
    array = as_array("X", X)
    if array.dtype.names or (is_row and array.ndim == 3):
        raise TypeError("X holds named columns, but is no data frame. Pass pandas.DataFrame(X).")
    array = array[:, None] if array.ndim == 1 else array
    _check_shape(array.shape)
    if array.dtype.kind in "biuf" and all(is_bounded(array[b]) for b in blocks(array)):
        return Table(array, labels, array.shape)
    titles = map(repr, labels or range(array.shape[1]))
    columns = [Column(f"column {t} of X", c) for t, c in zip(titles, array.T, strict=True)]
    return Table(columns, labels, array.shape)


def blocks(table: Labels) -> list[slice]:
    """Runs of rows that fit in the processor's cache, so that a second pass over one is cheap."""
    step = max(1, 2**15 // table.shape[1])
    return [slice(start, start + step) for start in range(0, len(table), step)]


def _is_a_row(series: object, wanted: Names) -> bool:
    index = index_of(series)
    if index is None or (len(wanted) == 1 and len(index) > 1):
        return False
    return not set(wanted).isdisjoint(map(str, index))


def _align_rows(X: Any, wanted: Names | None) -> tuple[Any, Names | None]:
    """Put the entries of rows that are labelled, as series and dicts are, in one order."""
    if not isinstance(X, list | tuple) or set(map(type, X)) <= {list, tuple, float, np.ndarray}:
        return X, None
    rows, names = [], None
    for row in X:
        if (entries := by_label(row)) is not None:
            names = wanted = _check_names(tuple(entries), wanted)
            row = [entries[name] for name in names]
        rows.append(row)
    return rows, names


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or 0 in shape:
        raise ValueError(
            "X must have a row for each example and a column for each feature, and at least one "
            f"of each, but has shape {shape}."
        )


def _check_names(labels: Sequence[object], wanted: Names | None) -> Names:
    """A label of any type goes by its text."""
    check_distinct(names := tuple(map(str, labels)))
    if wanted is not None and (faults := mismatch(names, wanted)):
        remedies = ["Add what it lacks."] if set(wanted) - set(names) else []
        if extra := [label for label in labels if str(label) not in wanted]:
            remedies.append(f"Drop the columns [{listing(extra, 30)}].")
        raise ValueError(
            f"X must have the columns that were fitted, but it {faults}. {' '.join(remedies)}"
        )
    return wanted or names


def mismatch(names: Sequence[str], wanted: Sequence[str]) -> str:
    """How two sets of names differ, in words; empty if they do not."""
    differing = set(names) ^ set(wanted)
    return " and ".join(
        f"{verb} {listing(culprits)}"
        for verb, among in (("lacks", wanted), ("has the extra", names))
        if (culprits := [name for name in among if name in differing])
    )
