"""The levels of pooled rows, and of those that are left."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..._base import tables
from ..._base.levels import Level, find_coding, in_order
from ..reading import read_weights
from ..statistics import Statistics
from ..units import Units

Levels = dict[str, tuple[Level, ...]]


def all_levels(parts: Sequence[Levels]) -> Levels:
    """Each column's levels in any part: in the order of a part that has them all, or sorted."""

    def union(lists: list[tuple[Level, ...]]) -> tuple[Level, ...]:
        known = tuple(dict.fromkeys(level for levels in lists for level in levels))
        if whole := [levels for levels in lists if len(levels) == len(known)]:
            return whole[0]
        return in_order(known)

    return {name: union([part.get(name, ()) for part in parts]) for name in parts[0]}


def levels_with(e: Units, X: object, sample_weight: ArrayLike | None) -> Levels:
    """The fitted levels and those of new rows. A categorical column gives their order."""
    table = tables.read_table(X, e.feature_names)
    if isinstance(table.data, np.ndarray) or len(table.data) != len(e.coding.names):
        return e.levels
    kept, levels = read_weights(sample_weight, table.shape[0]) > 0, {}
    for name, column in zip(e.coding.names, table.data, strict=True):
        if name in e.levels:
            one = tables.Table([column], (name,), (table.shape[0], 1))
            found = all_levels([{name: e.levels[name]}, dict(find_coding(one, kept).levels)])[name]
            order = tuple(level for level in column.categories or () if level in found)
            is_new = len(order) == len(found) > len(e.levels[name])
            levels[name] = tuple(found[found.index(x)] for x in order) if is_new else found
    return levels


def levels_left(e: Units, left: Statistics) -> Levels:
    """The levels that some row still has. An indicator's mean is its level's share of the rows."""
    means, levels = iter(left.mean), {}
    for name in e.coding.names:
        shares = [next(means) for _ in range(len(e.levels.get(name, (0, 1))) - 1)]
        if name in e.levels:
            pairs = zip(e.levels[name], [1 - sum(shares), *shares], strict=True)
            levels[name] = tuple(level for level, share in pairs if share > 1e-12)
    return levels if e.with_levels(levels).column_names else e.levels
