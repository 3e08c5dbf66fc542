"""Add and subtract sites, aiming at what `fit` would give on all the rows that then count.

    update: fit the new rows and the memory, beside the sites  η_old − η_memory
    forget: fit no rows, beside the sites  η_old − η_rows

Under Gaussian noise both are exact: see `squares`. Otherwise `staleness` estimates the error.
"""

import numpy as np

from ..fitted import Fitted
from ..reading import Data, Rows, is_empty, statistics_of
from ..statistics import Statistics
from ..units import Units
from . import pooling
from .expansion import Sites, expand
from .levels import levels_left, with_new_levels
from .rebuild import Pool, beside_sites, refit
from .squares import is_exact, pseudo_rows, sums_of_squares
from .staleness import Part

_SHRINKAGE = 1e5  # of a std, beyond which subtraction leaves its square too few digits


def update(p: Fitted, data: Data, memory: Data | None) -> Fitted:
    if memory is None and is_empty(data):
        return p
    raw = p.units.raw
    if raw.levels and pooling.can_recode(p):
        raw = with_new_levels(p, data)
    added = p.read(data, raw)
    weight, is_weighted = p.facts.total_weight + added.weights.sum(), (added.weights != 1).any()
    seen = _pooled(p, raw, _statistics(p, added))
    kept = None if memory is None else _read_memory(p, memory)
    is_whole = kept is not None and _is_every_row(p, kept)
    new = pooling.units_for(p, seen, raw, is_whole)
    pool = Pool([p], new, seen, weight, added.offset is not None, bool(is_weighted))
    rows = p.read(data, new)
    if memory is not None and (is_whole or not is_exact(p)):
        rows = _joined(p.read(memory, new), rows)
    if is_whole:
        return refit(pool, rows, are_real=True)
    p.require_variational("update", "Pass every fitted row as memory")
    if is_exact(p):
        earlier = pseudo_rows(sums_of_squares(p, p.site, p.facts.total_weight, new), p, new)
        return refit(pool, _joined(earlier, rows))
    part = Part.of(p)
    if memory is not None and kept is not None:
        left = _pooled(p, p.units.raw, -_statistics(p, kept))
        part = Part(p, _without(p, memory), left, part.weight - kept.weights.sum())
    return beside_sites(pool, [part], rows, "update")


def forget(p: Fitted, data: Data) -> Fitted:
    p.require_variational("forget", "Fit the remaining rows again")
    raw = p.units.raw
    gone = p.read(data, raw)
    weight = p.facts.total_weight - gone.weights.sum()
    if weight <= 1e-9 * p.facts.total_weight:
        raise ValueError(
            f"these rows weigh {gone.weights.sum():g}, and all that were fitted "
            f"{p.facts.total_weight:g}, so none would be left. Forget fewer, or fit again."
        )
    left = as_fitted = _pooled(p, raw, -_statistics(p, gone))
    if left is not None:
        _check_left(left, raw, p.likelihood.in_units_of_y)
        if pooling.can_recode(p) and (p.facts.standardized or p.facts.prior_kind == "default"):
            raw = raw.with_levels(levels_left(raw, left))
            left = left.recoded(p.units, raw)
    pool = Pool([p], new := pooling.units_for(p, left, raw), left, weight)
    part = Part(p, _without(p, data), as_fitted, weight)
    if not is_exact(p):
        return beside_sites(pool, [part], None, "forget")
    site = part.sites.parameters.site
    before = sums_of_squares(p, p.site, p.facts.total_weight, p.units)
    size = np.sqrt(abs(before.diagonal()) + 1e-12)
    after = sums_of_squares(p, site, weight, p.units) / np.outer(size, size)
    if np.linalg.eigvalsh(after)[0] < -1e-7:
        raise _never_fitted("a sum of squares would be negative")
    return refit(pool, pseudo_rows(sums_of_squares(p, site, weight, new), p, new))


def _statistics(p: Fitted, rows: Rows) -> Statistics:
    correlated = p.statistics is not None and p.statistics.correlation is not None
    return statistics_of(rows, p.likelihood, correlated)


def _pooled(p: Fitted, raw: Units, other: Statistics) -> Statistics | None:
    return p.statistics and Statistics.pooled([p.statistics.recoded(p.units, raw), other])


def _without(p: Fitted, data: Data) -> Sites:
    """The sites of the other rows."""
    problem = p.problem(p.read(data))._replace(learned=p.facts.learned)
    sites = expand(problem, p.q, p.units.y_scale)
    if not p.all_sites.is_dense:
        sites = Sites(sites.parameters.diagonal(p.q.mean), sites.dispersions)
    return p.all_sites - sites


def _check_left(left: Statistics, raw: Units, has_y: bool) -> None:
    names = [*map(repr, raw.column_names), *["y"] * has_y]
    std, widest = left.std[: len(names)], left.widest[: len(names)]
    if np.isnan(std).any():
        raise _never_fitted(f"the variance of {names[np.isnan(std).argmax()]} would be negative")
    # A column that had only two values is known to be constant once one of them is gone.
    is_known = [tally is not None for tally in left.tallies[: len(names)]]
    if (is_lost := (widest > _SHRINKAGE * std) & ~(is_known & (std == 0))).any():
        raise ValueError(
            f"without these rows {names[is_lost.argmax()]} has next to none of its spread, and "
            "what the other rows said of it was lost in rounding beside them. Fit the remaining "
            "rows again."
        )


def _never_fitted(cause: str) -> ValueError:
    return ValueError(
        f"these rows were not all fitted: without them {cause}. Pass rows as they were fitted, "
        "with the same weights and offsets, and forget each only once."
    )


def _read_memory(p: Fitted, memory: Data) -> Rows:
    if not isinstance(memory, tuple) or not 2 <= len(memory) <= 4:
        raise TypeError("memory must be a tuple: (X, y), or (X, y, sample_weight, offset).")
    rows = p.read(memory, p.units.raw)
    if rows.weights.sum() > p.facts.total_weight * (1 + 1e-9):
        raise ValueError(
            f"memory weighs {rows.weights.sum():g}, but the rows fitted only "
            f"{p.facts.total_weight:g}. It must hold rows that were fitted before."
        )
    return rows


def _is_every_row(p: Fitted, memory: Rows) -> bool:
    if not memory.weights.sum() > p.facts.total_weight * (1 - 1e-9):
        return False
    if (fitted := p.statistics) is not None:
        gaps = abs(statistics_of(memory, p.likelihood).mean - fitted.mean)
        if (gaps > 1e-6 * fitted.widest + 1e-12 * abs(fitted.mean)).any():
            raise ValueError(
                "memory weighs as much as all the rows fitted, but its means are not theirs. It "
                "must hold rows that were fitted before."
            )
    return True


def _joined(a: Rows, b: Rows) -> Rows:
    X, y, weights = map(np.concatenate, zip(a[:3], b[:3], strict=True))
    if (given := b.offset if a.offset is None else a.offset) is None:
        return Rows(X, y, weights, None)
    zeros = [np.zeros((len(r.X), *given.shape[1:])) for r in (a, b)]
    offsets = [z if r.offset is None else r.offset for r, z in zip((a, b), zeros, strict=True)]
    return Rows(X, y, weights, np.concatenate(offsets))
