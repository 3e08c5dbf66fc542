"""The levels of pooled rows, and of those that are left."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from ..._base import tables, text
from ..._base.levels import Level, Seen, check_levels, columns_of, pooled, seen_in
from ..fitted import Fitted
from ..reading import Data, read_weights
from ..statistics import Statistics
from ..units import Units

Levels = dict[str, tuple[Level, ...]]


def with_new_levels(p: Fitted, data: Data) -> Units:
    """The raw units of the fitted rows and these, which are judged together."""
    e, found = p.units, p.units.seen
    table = tables.read_table(data[0], e.feature_names)
    kept, columns = read_weights(data[2], table.shape[0]) > 0, columns_of(table)
    rows = kept.sum() + (p.statistics.rows if p.statistics else np.inf)
    for name, column in zip(e.coding.names, columns.values(), strict=False):
        if name not in found:
            continue
        new = seen_in(column, kept) or _among(found[name].order, column.values[kept].tolist())
        if not set(new.levels) <= set(e.levels[name]):
            check_levels(column.name, [found[name], new], rows, kept.sum(), column.find)
            found[name] = pooled([found[name], new])
    return Units.of(e.feature_names, e.coding.names, found, e.classes)


def _among(order: tuple[Level, ...], numbers: list[Level]) -> Seen:
    """Plain numbers are levels only if the fitted categorical had them as categories."""
    present = set(numbers)
    return Seen(tuple(level for level in order if level in present))


def with_all_levels(parts: Sequence[Units]) -> Units:
    """The raw units of separate fits. Each was judged, but not its spellings beside the others'."""
    first, found = parts[0], {}
    for name in first.levels:
        seen = {f"part {k}": e.seen[name] for k, e in enumerate(parts, 1)}
        found[name] = pooled([*seen.values()])
        if all(len(each.levels) < len(found[name].levels) for each in seen.values()):
            orders, at = [each.order for each in seen.values()], partial(where, seen)
            text.check_spellings(f"column {name!r} of X", found[name].levels, orders, at)
    return Units.of(first.feature_names, first.coding.names, found, first.classes)


def where(parts: Mapping[str, Seen], level: Level) -> str:
    return next(f"{level!r} in {name}" for name, seen in parts.items() if level in seen.levels)


def levels_left(e: Units, left: Statistics) -> Levels:
    """The levels that some row still has. An indicator's mean is its level's share of the rows."""
    means, levels = iter(left.mean), {}
    for name in e.coding.names:
        shares = [next(means) for _ in range(len(e.levels.get(name, (0, 1))) - 1)]
        if name in e.levels:
            pairs = zip(e.levels[name], [1 - sum(shares), *shares], strict=True)
            levels[name] = tuple(level for level, share in pairs if share > 1e-12)
    return levels if e.with_levels(levels).column_names else e.levels
