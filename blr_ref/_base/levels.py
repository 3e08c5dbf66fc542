"""From a table to a matrix. A column of L levels becomes L − 1 columns of zeros and ones.

The first level is the reference, and has no column: the intercept speaks for it. A boolean column
is its own such coding, and keeps its name.
"""

import datetime
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import checks, tables
from .tables import Column, Names, Table, listing
from .types import Array, Indices
from .warnings import warn

Level = str | int | float | bool
Levels = Mapping[str, tuple[Level, ...]]  # by the column's name, with the reference first
Kept = NDArray[np.bool_] | slice

_AMOUNT = re.compile(r"[\s$€£(+−-]*[.,]?\d[\d\s.,'’]*([eE][+-]?\d+)?[\s$€£%)-]*")
_DATE = re.compile(r"\s*\d{1,4}([-/.])(\d\d?|[A-Za-z]{3})\1(\d\d?|\d{4})([\sT].*)?")
_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
_AS_LEVELS = "If they are levels, make the column categorical, as with .astype('category')."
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


def find_coding(table: Table, kept: Kept = slice(None), unused: bool = False) -> Coding:
    """The levels in the rows that are kept, and if asked, a categorical's `unused` ones too."""
    names = table.names or default_names(table.shape[1])
    if isinstance(table.data, np.ndarray):
        return Coding(names, {})
    found = zip(names, (_levels(column, kept, unused) for column in table.data), strict=True)
    return Coding(names, {name: levels for name, levels in found if levels})


def model_inputs(X: ArrayLike, alone: bool = False) -> tuple[Array, Coding | None]:
    """X for a model: numbers in any shape, or a table, coded. The model has fixed the width.

    Rows that come `alone`, without those of the Risk, cannot tell which levels it had.
    """
    frame = tables.as_frame(X)
    if frame is None and not holds_labels(X):
        return checks.array("X", X), None
    table = tables.read_table(X)
    coding = find_coding(table, unused=True)
    if alone and not isinstance(table.data, np.ndarray):
        for name, column in zip(coding.names, table.data, strict=True):
            if name in coding.levels and column.categories is None:
                warn(
                    f"{column.name} is coded by the levels in these rows, "
                    f"{listing(coding.levels[name])}, which is wrong if the model was trained on "
                    "others. Make the column categorical before you split the table."
                )
    matrix = coding.matrix(table)
    is_vector = len(np.shape(X) if frame is None else frame.shape) == 1 and not coding.levels
    return matrix[:, 0] if is_vector and matrix.shape[1] == 1 else matrix, coding


def holds_labels(X: object) -> bool:
    """Whether an array or a list holds text, missing objects, or rows that have labels."""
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


def _levels(column: Column, kept: Kept, unused: bool) -> tuple[Level, ...]:
    """Empty for a column of amounts."""
    if column.values.dtype.kind not in "OUTMm":
        return ()
    values = column.complete().values
    if column.categories is not None:
        present = set(values[kept])
        levels = [as_level(level) for level in column.categories if unused or level in present]
    elif isinstance(values[0], _TIMES):
        raise _dates(column, 0)
    elif all(issubclass(kind, str) for kind in set(map(type, values))):
        levels = [*_check_text(column, kept)]
    else:
        return ()
    n, size = len(values[kept]), len(levels)
    is_id = size >= 10 and 0.9 * n < size <= n
    fault = (
        f"{column.name} has {size:,} levels in {n:,} rows ({listing(levels)}), as an id or free "
        "text has. Drop it, or group its rare levels."
    )
    if n * size > _MOST_ENTRIES:
        raise ValueError(fault)
    if is_id and column.categories is None:
        raise ValueError(f"{fault} {_AS_LEVELS}")
    if is_id:
        warn(fault)
    return tuple(levels)


def _check_text(column: Column, kept: Kept) -> Sequence[str]:
    """The sorted levels, unless the text is really dates or numbers."""
    values = column.values.tolist()
    counts = Counter(column.values[kept].tolist())
    if blank := [text for text in counts if not text.strip()]:
        raise ValueError(
            f"{column.name} has a missing value (blank text) at "
            f"{column.row(values.index(blank[0]))}. Drop such rows, or fill them in."
        )
    sample = Counter(dict(counts.most_common(1000)))
    dates, amounts = ([*filter(form.fullmatch, sample)] for form in (_DATE, _AMOUNT))
    if 2 * len(dates) > len(sample):
        raise _dates(column, values.index(dates[0]))
    if 2 * len(amounts) > len(sample):
        odd = next((text for text in counts if not tables.spells_a_number(text)), amounts[0])
        remedy = "Convert it to numbers, as with pandas.to_numeric."
        if not tables.spells_a_number(odd):
            remedy = "Correct that entry, or drop its row, and convert the column to numbers."
        if not tables.spells_a_number(odd) and _AMOUNT.fullmatch(odd):
            remedy = (
                "Say how the file writes numbers, as with pandas.read_csv(decimal=',') or "
                "thousands=',', and strip any spaces and units."
            )
        raise ValueError(
            f"{column.name} looks like numbers, but holds {column.at(values.index(odd))}. "
            f"{remedy} {_AS_LEVELS}"
        )
    spellings: dict[str, str] = {}
    for text in counts:
        look = unicodedata.normalize("NFC", " ".join(text.split()))
        if (other := spellings.setdefault(look, text)) != text:
            raise ValueError(
                f"{column.name} holds {other!r} and {column.at(values.index(text))}, which differ "
                "only in spaces or in how accents are stored. Make them one, as with .str.strip() "
                f"or .str.normalize('NFC'). {_AS_LEVELS}"
            )
    return sorted(map(str, counts))


def _dates(column: Column, row: int) -> ValueError:
    return ValueError(
        f"{column.name} holds dates or times, such as {column.at(row)}, and not real numbers. "
        "Turn them into an amount, such as days since the first, or into levels, such as the "
        "weekday, or drop the column."
    )


def _codes(column: Column, levels: tuple[Level, ...], kept: Kept) -> Indices:
    """Each row's place among the levels."""
    values, places = column.complete().values[kept], {level: k for k, level in enumerate(levels)}
    found = {value: places.get(as_level(value), -1) for value in set(values)}
    codes = np.fromiter(map(found.__getitem__, values), np.intp, len(values))
    if codes.min() < 0:
        row = np.argmin(codes)
        raise ValueError(
            f"{column.name} has the level {as_level(values[row])!r} at {column.row(row)}, which no "
            f"fitted row of positive weight had. Its levels are {listing(levels)}. Drop or recode "
            "such rows, or fit again with examples of that level."
        )
    return codes
