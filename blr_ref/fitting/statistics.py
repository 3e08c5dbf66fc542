"""What the units and the default prior need to know of some rows. It pools without the rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base import tables
from .._base.types import Array
from .units import Units, recoding

_CANCELLED = 1e-11  # A variance that subtraction leaves at less of its terms is rounding.
_NEARLY_ALL = 0.8

Tally = dict[float, int] | None  # how many rows hold each value; None if there are over two


class Statistics(NamedTuple):
    """The arrays are of each coded column and, last, of y less its offset, in the data's units.

    The last entry has a meaning only where y is a real target.
    """

    weight: float  # negative for rows to take away
    rows: int
    mean: Array
    std: Array  # zero if constant
    widest: Array  # about the largest std that was ever pooled, which sizes the rounding errors
    tallies: tuple[Tally, ...]  # of the columns, and then of y or of each of its columns
    correlation: Array | None = None  # of the columns, if the prior needs it
    wild: tuple[int, ...] = ()  # the columns that owe nearly all their variance to one row

    @classmethod
    def of_units(cls, e: Units, weight: float, rows: int, tallies: tuple[Tally, ...]) -> Statistics:
        """Of the rows that these units were chosen for."""
        std = np.append(e.x_scale * ~e.constant, e.y_scale * (not e.y_constant))
        return cls(weight, rows, np.append(e.x_center, e.y_center), std, _rounded(std), tallies)

    @classmethod
    def of_rows(
        cls, e: Units, Z: Array, weights: Array, tallies: tuple[Tally, ...], correlated: bool
    ) -> Statistics:
        """Of the rows Z, standardised by e."""
        seen = cls.of_units(e, float(weights.sum()), len(Z), tallies)
        R = _correlation(Z, weights) if correlated else None
        return seen._replace(correlation=R, wild=_wild(Z, weights))

    def __neg__(self) -> Statistics:
        tallies = tuple(t and {value: -n for value, n in t.items()} for t in self.tallies)
        return self._replace(weight=-self.weight, rows=-self.rows, tallies=tallies)

    @classmethod
    def pooled(cls, parts: Sequence[Statistics]) -> Statistics:
        """The law of total variance. A std is NaN if more was taken away than was there."""
        weights, counts, means, stds, widests = map(np.array, [*zip(*parts, strict=True)][:5])
        shares, gaps = weights / weights.sum(), means - means[0]
        shift = shares @ gaps
        unit = np.maximum(stds, abs(gaps)).max(axis=0) + np.finfo(float).tiny  # against overflow
        within, between = stds / unit, (gaps - shift) / unit
        variance, size = (s @ (within**2 + between**2) for s in (shares, abs(shares)))
        rounding = 32 * np.finfo(float).eps * abs(shares) @ abs(means)
        if weights.min() < 0:
            variance[abs(variance) * unit <= size * (_CANCELLED * unit + rounding)] = 0.0
        std, mean = unit * np.sqrt(np.where(variance < 0, np.nan, variance)), means[0] + shift
        std[std <= rounding / 2] = 0.0
        mean[(std == 0) & (abs(mean) <= rounding + _CANCELLED * unit)] = 0.0
        R = None
        if all(part.correlation is not None for part in parts):
            scale = np.divide(unit, std, out=np.zeros(len(std)), where=std > 0)
            pairs = zip(parts, (within * scale)[:, :-1], (between * scale)[:, :-1], strict=True)
            terms = (p.correlation * np.outer(s, s) + np.outer(gap, gap) for p, s, gap in pairs)
            R = np.asarray(sum(share * term for share, term in zip(shares, terms, strict=True)))
        tallies = tuple(map(_added, zip(*(part.tallies for part in parts), strict=True)))
        widest = np.fmax(widests.max(axis=0), _rounded(std))
        wild = {
            j
            for part, terms in zip(parts, shares[:, None] * (within**2 + between**2), strict=True)
            for j in (range(len(mean) - 1) if part.rows == 1 else part.wild)
            if _NEARLY_ALL * variance[j] < terms[j] < 2 * variance[j]  # Beyond, it was taken away.
        }
        sizes = float(weights.sum()), int(counts.sum())
        return cls(*sizes, mean, std, widest, tallies, R, tuple(sorted(wild)))

    def recoded(self, old: Units, new: Units) -> Statistics:
        """Under other levels. An indicator that is 1 in a share p of rows has variance p(1 − p)."""
        if old.coding == new.coding:
            return self
        T = recoding(old, new)
        mean, is_reference = T @ np.append(self.mean[:-1], 1), T[:, -1] == 1
        std = np.where(is_reference, np.sqrt(abs(mean * (1 - mean))), T[:, :-1] @ self.std[:-1])
        widest = np.where(is_reference, std, T[:, :-1] @ self.widest[:-1])
        width = len(self.mean) - 1
        ones = T @ [*((t or {}).get(1.0, 0) for t in self.tallies[:width]), self.rows]
        is_level = np.isin(np.arange(len(T)), [j for js in new.indicators.values() for j in js])
        tallies = (
            tuple(
                {value: int(n) for value, n in ((0.0, self.rows - k), (1.0, k)) if n}
                if level
                else self.tallies[row.argmax()]
                for row, k, level in zip(T, ones, is_level, strict=True)
            )
            + self.tallies[width:]
        )
        if (R := self.correlation) is not None:
            M = T[:, :-1] * self.std[:-1] / np.where(std > 0, std, np.inf)[:, None]
            R = M @ R @ M.T
        pairs = (mean, self.mean), (std, self.std), (widest, self.widest)
        mean, std, widest = (np.append(columns, before[-1]) for columns, before in pairs)
        wild = tuple(np.flatnonzero(T[:, self.wild].sum(axis=1) > 0).tolist())
        return Statistics(self.weight, self.rows, mean, std, widest, tallies, R, wild)

    def units(self, like: Units, in_units_of_y: bool) -> Units:
        """The standardisation that `fit` would choose, with the names and levels of `like`."""
        flat = self.std == 0
        scale = np.where(flat, np.where(self.mean == 0, 1.0, abs(self.mean)), self.std)
        e = like._replace(x_center=self.mean[:-1], x_scale=scale[:-1], constant=flat[:-1])
        if not in_units_of_y:
            return e
        center, unit = float(self.mean[-1]), float(scale[-1])
        return e._replace(y_center=center, y_scale=unit, y_constant=bool(flat[-1]))

    @property
    def shares(self) -> Array:
        """For each column of two values, the share of the weight at the higher; otherwise NaN."""
        pairs = [sorted(t) if t and len(t) == 2 else [np.nan] * 2 for t in self.tallies]
        low, high = np.transpose(pairs[: len(self.mean) - 1])
        shares = np.clip((self.mean[:-1] - low) / (high - low), 1e-15, 1 - 1e-15)
        return np.where(self.std[:-1] > 0, shares, np.nan)

    def groups(self, e: Units) -> tuple[Array, Array]:
        """The groups of rows that the columns mark, the reference levels among them.

        Each has a share p of the weight and a direction c: on standardised columns z, its
        indicator is p + √(p(1 − p)) c·z.
        """
        shares, width = self.shares, len(self.mean) - 1
        found = [(1.0 * (np.arange(width) == j), shares[j]) for j in np.flatnonzero(shares > 0)]
        for columns in e.indicators.values():
            if len(columns) > 1 and 1e-12 < (p := 1 - self.mean[columns].sum()) < 1:
                stds = self.std[:-1] * np.isin(np.arange(width), columns)
                found.append((-stds / np.sqrt(p * (1 - p)), p))
        return np.reshape([c for c, _ in found], (-1, width)), np.array([p for _, p in found])


def tally(X: Array) -> tuple[Tally, ...]:
    """Of each column. The first rows rule most of them out."""
    if X.dtype.kind not in "biuf":  # A likelihood of the user's may take any y.
        return (None,)
    X = X.reshape(len(X), -1)
    few = np.flatnonzero(((head := np.sort(X[:64], axis=0))[1:] != head[:-1]).sum(axis=0) < 2)
    found: list[Tally] = [None] * X.shape[1]
    ends = (table := X[:, few]).min(axis=0), table.max(axis=0)
    counts = [np.count_nonzero(table == end, axis=0) for end in ends]
    for j, low, high, at_low, at_high in zip(few, *ends, *counts, strict=True):
        if at_low + at_high >= len(X):
            found[j] = {float(low): int(at_low), float(high): int(at_high)}
    return tuple(found)


def _correlation(Z: Array, weights: Array) -> Array:
    """Of standardised columns. A constant one has zeros."""
    if (weights == weights[0]).all():
        return Z.T @ Z / len(Z)
    roots = np.sqrt(weights / weights.sum())[:, None]
    return np.asarray(sum((A := Z[rows] * roots[rows]).T @ A for rows in tables.blocks(Z)))


def _wild(Z: Array, weights: Array) -> tuple[int, ...]:
    """Of standardised columns, whose weighted squares sum to the total weight."""
    most = _NEARLY_ALL * weights.sum()
    if max(Z.max(), -Z.min()) ** 2 * weights.max() < most:  # as is usual, and quick to see
        return ()
    return tuple(np.flatnonzero([(weights * z**2).max() > most for z in Z.T]).tolist())


def _added(tallies: Sequence[Tally]) -> Tally:
    total: Counter[float] = Counter()
    for each in tallies:
        if each is None:
            return None
        total.update(each)
    total = +total if len(total) > 2 else total  # which drops the values that are gone
    return dict(total) if len(total) <= 2 else None


@np.errstate(divide="ignore")
def _rounded(std: Array) -> Array:
    """Up to a power of ten, as an exact std would tell of rows that were forgotten."""
    return 10.0 ** np.ceil(np.log10(std))
