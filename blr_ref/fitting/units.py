"""How a table is coded and standardised, so that new rows can be treated alike.

Columns are centred and scaled, z = (x − center)/scale, so that one prior suits them whatever their
units. Means and variances are weighted, so that a weight of 3 equals three copies of a row.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base import tables
from .._base.levels import Coding, Kept, Level, Seen, default_names
from .._base.tables import Names
from .._base.types import Array, Labels

_ROUNDING = 32 * np.finfo(np.float64).eps  # A column that varies by less of its size is constant.


class Units(NamedTuple):
    """What was done to the data."""

    feature_names: Names | None  # of X as it was given; the arrays below describe coded columns
    classes: Labels | None
    x_center: Array
    x_scale: Array
    y_center: float
    y_scale: float
    constant: NDArray[np.bool_]  # which columns did not vary
    levels: dict[str, tuple[Level, ...]] = {}  # noqa: RUF012 (by column, the reference first)
    y_constant: bool = False  # whether a standardised y did not vary
    orders: dict[str, tuple[Level, ...]] = {}  # noqa: RUF012 (a categorical's levels, unused too)

    @classmethod
    def of(
        cls, names: Names | None, columns: Names, found: Mapping[str, Seen], classes: Labels | None
    ) -> "Units":
        """The data's own. The `columns` have names even if X has none."""
        levels = {name: found[name].levels for name in columns if name in found}
        orders = {name: found[name].order for name in levels if found[name].order}
        d = len(Coding(columns, levels).column_names)
        scaling = np.zeros(d), np.ones(d), 0.0, 1.0, np.zeros(d, bool)
        return cls(names, classes, *scaling, levels, orders=orders)

    @property
    def seen(self) -> dict[str, Seen]:
        return {name: Seen(x, self.orders.get(name, ()), True) for name, x in self.levels.items()}

    @property
    def coding(self) -> Coding:
        width = len(self.x_center) - sum(len(levels) - 2 for levels in self.levels.values())
        return Coding(self.feature_names or default_names(width), self.levels)

    @property
    def column_names(self) -> Names:
        """A name for each coded column."""
        return self.coding.column_names

    @property
    def indicators(self) -> dict[str, list[int]]:
        """For each column of levels, the coded columns of all but the reference."""
        found, start = {}, 0
        for name in self.coding.names if self.levels else ():
            end = start + len(self.levels.get(name, (0, 1))) - 1
            found[name], start = [*range(start, end)], end
        return {name: found[name] for name in self.levels}

    @property
    def raw(self) -> "Units":
        """The same columns, levels and classes, in the data's own units."""
        return self.with_levels(self.levels)

    @property
    def is_raw(self) -> bool:
        shifts, scales = (self.x_center, self.y_center), (self.x_scale, self.y_scale)
        return not np.hstack(shifts).any() and bool((np.hstack(scales) == 1).all())

    def with_levels(self, levels: dict[str, tuple[Level, ...]]) -> "Units":
        """`raw`, with other levels."""
        found = {name: seen._replace(levels=levels[name]) for name, seen in self.seen.items()}
        return Units.of(self.feature_names, self.coding.names, found, self.classes)

    def transform(self, X: Any, kept: Kept = slice(None)) -> Array:
        """Check and standardise new rows. Columns are matched by name if both sides have names."""
        Z = self.coding.read(X, self.feature_names, kept)
        Z -= self.x_center
        with np.errstate(over="ignore"):  # Prediction refuses an output that is not finite.
            Z /= self.x_scale
        return Z

    def read_offset(
        self, offset: ArrayLike | None, X: object, n_outputs: int | None = None
    ) -> Array | None:
        """The offsets of new rows, in standardised units."""
        if offset is None:
            return None
        table = tables.read_table(X, self.feature_names)
        tables.check_pairing(X=X, offset=offset)
        width = 1 if self.classes is None and n_outputs is None else n_outputs
        return tables.read_numbers("offset", offset, table.shape[0], width) / self.y_scale


def _range(table: Array) -> tuple[Array, Array]:
    """Each column's least and greatest. Comparing whole blocks is quicker than short rows."""
    blocks = tables.blocks(table)
    low, high = table[blocks[0]].copy(), table[blocks[0]].copy()
    for rows in blocks[1:]:
        n = len(block := table[rows])
        np.minimum(low[:n], block, out=low[:n])
        np.maximum(high[:n], block, out=high[:n])
    return low.min(axis=0), high.max(axis=0)


def _is_flat(low: Array, high: Array) -> NDArray[np.bool_]:
    return high - low <= _ROUNDING * np.maximum(-low, high)


def standardize_columns(table: Array, weights: Array) -> tuple[Array, Array, NDArray[np.bool_]]:
    """Standardise the columns in place. Return their centres and scales, and which are constant.

    A constant column becomes zero. Its size serves as its scale, which keeps units out of it.
    """
    (low, high), shares = _range(table), weights / weights.sum()
    constant = _is_flat(low, high)
    span = np.where(constant, np.where(high == 0, 1.0, np.abs(high)), high - low)
    rough = np.where(constant, low, shares @ table)
    mean, square = np.zeros((2, len(span)))
    for rows in tables.blocks(table):
        block = table[rows]
        block -= rough
        block /= span  # Within ±1, no square overflows and no large offset swamps the spread.
        mean += shares[rows] @ block
        square += shares[rows] @ block**2
    mean[constant] = 0.0
    spread = np.sqrt(np.where(constant, 1.0, square - mean**2))
    factor = np.where(constant, 0.0, 1 / spread)
    for rows in tables.blocks(table):
        block = table[rows]
        block -= mean
        block *= factor
    return rough + span * mean, span * spread, constant


def same_units(a: Units, b: Units) -> bool:
    first, second = (np.hstack([e.x_center, e.x_scale, e.y_center, e.y_scale]) for e in (a, b))
    return a.coding == b.coding and np.array_equal(first, second)


def recoding(old: Units, new: Units) -> Array:
    """T, where rows coded as x by `old` are coded as T (x, 1) by `new`. Names are matched."""
    basis, columns = iter(np.eye(len(old.x_center) + 1)), {}
    one = np.append(np.zeros(len(old.x_center)), 1.0)
    for name in old.coding.names:
        if name not in old.levels:
            columns[name] = [next(basis)]
            continue
        reference, *others = old.levels[name]
        known = {level: next(basis) for level in others}
        known[reference] = one - sum(known.values())
        columns[name] = [known.get(level, 0 * one) for level in new.levels[name][1:]]
    return np.array([row for name in new.coding.names for row in columns[name]])
