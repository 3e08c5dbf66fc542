"""From a table to a matrix. A column of L levels becomes L − 1 columns of zeros and ones.

The first level is the reference, and has no column: the intercept speaks for it. A boolean column
is its own such coding, and keeps its name.
"""

import datetime
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import checks, tables, text
from .tables import Column, Names, Table, listing
from .types import Array, Indices

Level = str | int | float | bool
Levels = Mapping[str, tuple[Level, ...]]  # by the column's name, with the reference first
Kept = NDArray[np.bool_] | slice

_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
_MOST_ENTRIES = 10**9  # 8 GB


class Coding(NamedTuple):
    """Which columns a table has, and the levels of those that hold no amounts."""

    names: Names  # x0, x1, … if the table has none
    levels: Levels

    @property
    def column_names(self) -> Names:
        coded = (
            [f"{name}[{level}]" for level in self.levels[name][1:]]
            if name in self.levels
            else [name]
            for name in self.names
        )
        return tuple(name for group in coded for name in group)

    def described(self) -> str:
        """A sentence for a message about X's width, if levels have changed it."""
        return f" With its levels coded, it has {listing(self.column_names, 30)}." * bool(
            self.levels
        )

    def read(self, X: Any, names: Names | None, kept: Kept = slice(None)) -> Array:
        """New rows, coded. Columns are matched by name if the fitted ones had `names`."""
        table = tables.read_table(X, names)
        if table.shape[1] != len(self.names):
            hint = " For a single example, pass [x], or X.iloc[[i]]." * (table.shape[1] == 1)
            raise ValueError(
                f"X must have the {len(self.names)} columns that were fitted, "
                f"but has shape {np.shape(X) or table.shape}.{hint}"
            )
        return self.matrix(table, kept)

    def matrix(self, table: Table, kept: Kept = slice(None)) -> Array:
        """The rows that are kept, as a fresh matrix."""
        if isinstance(table.data, np.ndarray):
            if not self.levels:
                copy = isinstance(kept, slice)  # A mask has made a copy already.
                return table.data[kept].astype(np.float64, order="C", copy=copy)
            columns = [Column(f"column {j} of X", values) for j, values in enumerate(table.data.T)]
        else:
            columns = table.data
        parts: list[Array | NDArray[np.bool_]] = []
        for name, column in zip(self.names, columns, strict=True):
            if name in self.levels:
                codes = _codes(column, self.levels[name], kept)
                parts += [codes == k for k in range(1, len(self.levels[name]))]
            else:
                parts.append(column.numbers("Convert it to numbers, or drop it.")[kept])
        if not parts:
            raise ValueError("every column of X has just one level. Add a column that varies.")
        result = np.empty((len(parts[0]), len(parts)))
        for start in range(0, len(result), 4096):  # Whole columns would be written with a stride.
            result[start : start + 4096].T[:] = [part[start : start + 4096] for part in parts]
        return result

    def per_parameter(self, name: str, values: ArrayLike, n_outputs: int = 1) -> ArrayLike:
        """Put values that are labelled by column in the order of a linear model's θ."""
        if (entries := tables.by_label(values)) is None:
            return values
        wanted = (*self.column_names, "intercept")
        if len(set(wanted)) < len(wanted):
            raise ValueError(
                f"{name} has labels, but two parameters share one. Rename X's column, such as one "
                "called 'intercept', or pass an array."
            )
        if faults := tables.mismatch(tuple(entries), wanted):
            raise ValueError(
                f"{name} is matched to X's columns and 'intercept' by its labels, but it {faults}. "
                "Label it so, or pass an array in the order of the parameters."
            )
        return np.repeat(checks.vector(name, [entries[label] for label in wanted]), n_outputs)


def default_names(width: int) -> Names:
    return tuple(f"x{j}" for j in range(width))


class Seen(NamedTuple):
    """The levels that some rows have in one column. It pools without the rows."""

    levels: tuple[Level, ...]
    order: tuple[Level, ...] = ()  # a categorical's levels, the unused too
    is_declared: bool = False  # whether levels of that order may differ only in case


def pooled(parts: Sequence[Seen]) -> Seen:
    """The levels of all parts: in the order of the first that knows them all, or else sorted."""
    levels = {level for part in parts for level in part.levels}
    orders = (part.order or part.levels for part in parts)
    order = next((order for order in orders if levels.issubset(order)), None) or in_order(levels)
    is_categorical = any(part.order for part in parts)
    return Seen(tuple(level for level in order if level in levels), order * is_categorical)


def check_levels(title: str, parts: Sequence[Seen], rows: float, held: int, at: text.Where) -> None:
    """Judge the pooled levels of so many `rows`, of which some are `held` in memory at once."""
    levels, order, _ = pooled(parts)
    size = len(levels)
    if not order:
        text.check_words(title, [str(level) for level in levels], at)
    fault = (
        f"{title} has {size:,} levels in {rows:,.0f} rows ({listing(levels)}), as an id or free "
        "text has. Drop it, or group its rare levels."
    )
    if held * size > _MOST_ENTRIES:
        raise ValueError(fault)
    if not order and size >= 10 and size > 0.9 * rows:
        raise ValueError(f"{fault} {text.AS_LEVELS}")
    text.check_spellings(title, levels, [part.order for part in parts if part.is_declared], at)


def columns_of(table: Table) -> dict[str, Column]:
    """By name. A matrix of finite numbers has none that need a closer look."""
    columns = () if isinstance(table.data, np.ndarray) else table.data
    return dict(zip(table.names or default_names(table.shape[1]), columns, strict=False))


def seen_in(column: Column, kept: Kept, unused: bool = False) -> Seen | None:
    """The levels in the rows kept, and if asked, the `unused` ones. None for amounts."""
    if column.values.dtype.kind not in "OUTMm":
        return None
    values = column.complete().values
    if column.categories is None:
        if isinstance(values[0], _TIMES):
            raise text.dates_error(column.name, column.at(0))
        if not all(issubclass(kind, str) for kind in set(map(type, values))):
            return None
    present = {*map(as_level, set(values[kept].tolist()))}
    check_not_blank(column, present)
    if column.categories is None:
        return Seen(in_order(present))
    order = [*map(as_level, column.categories.levels)]
    levels = tuple(level for level in order if unused or level in present)
    if not (unused or column.categories.is_ordered):
        # A fit keeps the order and trusts it later, so an unused misspelling must not stay in it.
        looks = {level: text.look(level).casefold() for level in order}
        counts = Counter(looks.values())
        order = [level for level in order if level in present or counts[looks[level]] == 1]
    return Seen(levels, tuple(order), column.categories.is_ordered)


def check_not_blank(column: Column, present: Iterable[object]) -> None:
    if blank := {x for x in present if isinstance(x, str) and text.look(x) in text.MISSING}:
        row = next(i for i, value in enumerate(column.values) if value in blank)
        raise ValueError(
            f"{column.name} has a missing value ({text.look(column.values[row]) or 'blank text'}) "
            f"at {column.row(row)}. Drop such rows, fill them in, or call them 'unknown'."
        )


def find_levels(table: Table, kept: Kept = slice(None), unused: bool = False) -> dict[str, Seen]:
    """Of each column of levels, where these rows are all that there are."""
    found = {}
    for name, column in columns_of(table).items():
        if seen := seen_in(column, kept, unused):
            n = len(column.values[kept])
            check_levels(column.name, [seen], n, n, column.find)
            found[name] = seen
    return found


def coding_of(table: Table, found: Mapping[str, Seen]) -> Coding:
    names = table.names or default_names(table.shape[1])
    return Coding(names, {name: seen.levels for name, seen in found.items()})


def find_coding(table: Table, kept: Kept = slice(None), unused: bool = False) -> Coding:
    return coding_of(table, find_levels(table, kept, unused))


def model_inputs(X: ArrayLike, alone: bool = False) -> tuple[Array, Coding | None]:
    """X for a model: numbers in any shape, or a table, coded. The model has fixed the width.

    Rows that come `alone`, without those of the Risk, cannot tell which levels it had.
    """
    if not is_table(X):
        return checks.array("X", X), None
    table = tables.read_table(X)
    for column in columns_of(table).values() if alone else ():
        is_fixed = column.categories and column.categories.is_fixed
        if not is_fixed and seen_in(column, slice(None)):
            raise ValueError(
                f"{column.name} holds levels, and a model cannot know which ones it was trained "
                "on. Make the column a pandas categorical or a polars Enum before you split the "
                "table, or use fit, whose posterior remembers the levels."
            )
    coding = find_coding(table, unused=True)
    matrix, frame = coding.matrix(table), tables.as_frame(X)
    is_vector = len(np.shape(X) if frame is None else frame.shape) == 1 and not coding.levels
    return matrix[:, 0] if is_vector and matrix.shape[1] == 1 else matrix, coding


def is_table(X: object) -> bool:
    """Whether X is a frame, or holds text, missing objects, or rows that have labels."""
    if tables.as_frame(X) is not None or isinstance(X, Mapping):
        return True
    if isinstance(X, list | tuple) and X and tables.by_label(X[0]) is not None:
        return True
    array = tables.as_array("X", X)
    return array.ndim in (1, 2) and array.dtype.kind in "OUT" and array.size > 0


def as_level(value: object) -> Level:
    """A level as JSON can hold it."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    return value if isinstance(value, str | int | float) else str(value)


def in_order(levels: Iterable[Level]) -> tuple[Level, ...]:
    """Sorted, with numbers before text."""
    return tuple(sorted(levels, key=lambda level: (isinstance(level, str), level)))


def _codes(column: Column, levels: tuple[Level, ...], kept: Kept) -> Indices:
    """Each row's place among the levels."""
    values, places = column.complete().values[kept], {level: k for k, level in enumerate(levels)}
    found = {value: places.get(as_level(value), -1) for value in set(values)}
    codes = np.fromiter(map(found.__getitem__, values), np.intp, len(values))
    if codes.min() < 0:
        row = np.arange(len(column.values))[kept][np.argmin(codes)]
        level = as_level(column.values[row])
        raise ValueError(
            f"{column.name} has the level {level!r} at {column.row(row)}, which no fitted row of "
            f"positive weight had. Its levels are {listing(levels)}."
            + (
                text.near_miss(level, levels)
                or " Drop or recode such rows, or fit again with examples of that level."
            )
        )
    return codes
