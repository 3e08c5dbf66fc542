"""The means and spreads of separate rows, pooled into the units that `fit` would choose."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._base.types import Array
from ..reading import Rows
from ..units import Units, standardize_columns
from .site import recoding

_CANCELLED = 1e-11  # A variance that subtraction leaves at less of its terms is rounding.


class Statistics(NamedTuple):
    """Of each coded column and, last, of y less its offset: all that standardising needs."""

    weight: float  # negative for rows to take away
    mean: Array
    std: Array  # zero if constant

    @classmethod
    def of_units(cls, e: Units, weight: float) -> Statistics:
        """Of the rows that these units were chosen for."""
        std = np.append(e.x_scale * ~e.constant, e.y_scale * (not e.y_constant))
        return cls(weight, np.append(e.x_center, e.y_center), std)

    @classmethod
    def of_rows(cls, rows: Rows, in_units_of_y: bool) -> Statistics:
        """Of rows in the data's units, as `units.raw` reads them."""
        y = rows.y - (0.0 if rows.offset is None else rows.offset) if in_units_of_y else 0.0
        table = np.column_stack([rows.X, np.broadcast_to(y, len(rows.X))])
        mean, scale, constant = standardize_columns(table, rows.weights)
        return cls(float(rows.weights.sum()), mean, scale * ~constant)

    @classmethod
    def pooled(cls, parts: Sequence[Statistics]) -> Statistics:
        """The law of total variance. A std is NaN if more was taken away than was there."""
        weights, means, stds = map(np.array, zip(*parts, strict=True))
        shares, gaps = weights / weights.sum(), means - means[0]
        shift = shares @ gaps
        unit = np.maximum(stds, abs(gaps)).max(axis=0) + np.finfo(float).tiny  # against overflow
        squares = (stds / unit) ** 2 + ((gaps - shift) / unit) ** 2
        variance, size = shares @ squares, abs(shares) @ squares
        rounding = 32 * np.finfo(float).eps * abs(shares) @ abs(means)
        if weights.min() < 0:
            variance[abs(variance) * unit <= size * (_CANCELLED * unit + rounding)] = 0.0
        std, mean = unit * np.sqrt(np.where(variance < 0, np.nan, variance)), means[0] + shift
        std[std <= rounding / 2] = 0.0
        mean[(std == 0) & (abs(mean) <= rounding + _CANCELLED * unit)] = 0.0
        return cls(float(weights.sum()), mean, std)

    def recoded(self, old: Units, new: Units) -> Statistics:
        """Under other levels. An indicator that is 1 in a share p of rows has variance p(1 − p)."""
        if old.coding == new.coding:
            return self
        T = recoding(old, new)
        mean, is_reference = T @ np.append(self.mean[:-1], 1), T[:, -1] == 1
        std = np.where(is_reference, np.sqrt(abs(mean * (1 - mean))), T[:, :-1] @ self.std[:-1])
        return Statistics(self.weight, np.append(mean, self.mean[-1]), np.append(std, self.std[-1]))

    def units(self, like: Units, in_units_of_y: bool) -> Units:
        """The standardisation that `fit` would choose, with the names and levels of `like`."""
        flat = self.std == 0
        scale = np.where(flat, np.where(self.mean == 0, 1.0, abs(self.mean)), self.std)
        e = like._replace(x_center=self.mean[:-1], x_scale=scale[:-1], constant=flat[:-1])
        if not in_units_of_y:
            return e
        center, unit = float(self.mean[-1]), float(scale[-1])
        return e._replace(y_center=center, y_scale=unit, y_constant=bool(flat[-1]))
