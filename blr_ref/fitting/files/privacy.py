"""A file holds sums over the rows. Where a sum has one term, it is that row."""

from collections.abc import Iterator

import numpy as np

from ..._base.tables import listing
from ..._base.types import Array
from ...families.gaussian import GaussianFamily
from ...rule.iterate import factorise
from ..fitted import Fitted
from ..sites.site import Site

_GRAIN = 0.25  # standard deviations


def refuse_lone_rows(p: Fitted) -> None:
    if found := [*_lone(p)]:
        raise ValueError(
            f"the file would give a row away, as only one row has {listing(found)}. Group rare "
            "levels or drop such rows, and fit again. If the file may reveal them, pass "
            "allow_lone_rows=True."
        )
    if p.statistics and p.statistics.rows <= 2:
        raise ValueError(
            "the file would give its rows away, as the means and spreads of so few are the rows. "
            "Fit more of them. If the file may reveal them, pass allow_lone_rows=True."
        )


def _lone(p: Fitted) -> Iterator[str]:
    """The levels, classes and other values that set one row apart from all the rest."""
    if (seen := p.statistics) is None:
        return
    units, width = p.units, len(p.units.x_center)
    for name, columns in units.indicators.items():
        counts = [(seen.tallies[j] or {}).get(1.0, 0) for j in columns]
        pairs = zip(units.levels[name], [seen.rows - sum(counts), *counts], strict=True)
        yield from (f"{name}[{level}]" for level, count in pairs if count == 1)
    coded = {j for columns in units.indicators.values() for j in columns}
    for j, tally in enumerate(seen.tallies):
        for value, count in tally.items() if tally and j not in coded else ():
            # Forgetting part of a row's weight counts as forgetting the row.
            if j < width and count <= 1 and seen.std[j] > 0:
                yield f"{units.column_names[j]} = {value:g}"
            elif j >= width and count == 1 and units.classes is None:
                yield f"y = {value:g}"
            elif j >= width and count == 1 and (value > 0 or p.n_outputs == 1):
                k = j - width if p.n_outputs > 1 else int(value > 0)
                yield f"the class {np.asarray(units.classes)[k]}"


def blurred_pull(anchors: Site, q: GaussianFamily) -> Array:
    """The anchors' slope at the mean, to a grain of q's spread.

    It tells how the mean has moved. After an update by one row, its exact value would be that row.
    """
    S = factorise(q.precision)
    in_stds = np.round(S.whiten(S.solve(anchors.slope(q.mean))) / _GRAIN) * _GRAIN
    return S.times(S.color(in_stds))
