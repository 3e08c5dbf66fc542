"""Add, subtract and pool sites, aiming at what `fit` would give on all the rows that then count.

    update: fit the new rows and the memory, with the prior  λ₀ + η_old − η_memory
    forget: λ = λ₀ + η_old − η_rows          merge: λ = λ₀ + Σₖ ηₖ

Under Gaussian noise all three are exact: see `squares`.
"""

from contextlib import suppress

import numpy as np

from ..._base.checks import DomainError
from ..._base.warnings import warn
from ..fitted import Fitted
from ..reading import Data, Rows
from . import pooling
from .cloud import moved, pseudo_labelled_rows
from .rebuild import from_sites, problem_of, refit, solve_in, wrap
from .site import Site
from .squares import is_exact, pseudo_rows, sums_of_squares
from .statistics import Statistics


def update(p: Fitted, data: Data, memory: Data | None) -> Fitted:
    p.require_variational("update")
    old = new = p.units
    if old.levels and pooling.can_recode(p):
        new = old.with_levels(pooling.levels_with(old, data[0], data[2]))
    if pooling.can_move(p) and p.facts.standardized:
        new, in_y = new.raw, p.likelihood.in_units_of_y
        added = Statistics.of_rows(p.read(data, new), in_y)
        new = Statistics.pooled([pooling.statistics(p, new), added]).units(new, in_y)
    rows, site = p.read(data, new), Site.of_posterior(p.solution)
    notes: list[str] = []
    weight, has_offset = p.facts.total_weight + rows.weights.sum(), rows.offset is not None
    if memory is not None:
        kept = _read_memory(p, memory)
    if is_exact(p):
        earlier = pseudo_rows(sums_of_squares(p, site, p.facts.total_weight, new), p, new)
        return refit([p], new, _joined(earlier, rows), has_offset)
    if memory is not None:
        site, notes = _less_memory(p, site, kept)
        rows = _joined(p.read(memory, new), rows)
    problem, cloud = problem_of([p], new, rows), pseudo_labelled_rows(p, site)
    if cloud is not None:
        site = site - Site.of_rows(problem_of([p], old, cloud), p.q, old.y_scale)
        rows = _joined(cloud._replace(X=moved(cloud.X, old, new)), rows)
        problem = problem_of([p], new, rows)
    whole = Site.of_gaussian(problem.prior) + site.carried(old, new, problem.n_outputs)
    try:
        prior, log_total = whole.normalised()
    except DomainError:
        raise DomainError(
            "the earlier rows' sites and the prior make no Gaussian in the pooled units. Pass more "
            "of those rows as memory, or fit all the rows again."
        ) from None
    found = solve_in(p, problem._replace(prior=prior), new)
    found = found._replace(history=found.history + log_total, prior=problem.prior)
    return wrap([p], new, problem, found, weight, has_offset, notes)


def forget(p: Fitted, data: Data) -> Fitted:
    p.require_variational("forget")
    if p.facts.is_weighted and data[2] is None:
        warn("the fit had weights, and these rows have none. Pass theirs, or sample_weight=1.")
    old = new = p.units
    rows, in_y = p.read(data, old), p.likelihood.in_units_of_y
    weight = p.facts.total_weight - rows.weights.sum()
    if weight <= 1e-9 * p.facts.total_weight:
        raise ValueError(
            f"these rows weigh {rows.weights.sum():g}, and all that were fitted "
            f"{p.facts.total_weight:g}, so none would be left. Forget fewer, or fit again."
        )
    if pooling.can_move(p) and p.facts.standardized:
        gone = Statistics.of_rows(p.read(data, old.raw), in_y)
        left = Statistics.pooled([pooling.statistics(p, old), gone._replace(weight=-gone.weight)])
        if np.isnan(left.std).any():
            name = [*map(repr, old.column_names), "y"][np.isnan(left.std).argmax()]
            raise _never_fitted(f"the variance of {name} would be negative")
        new = old.with_levels(pooling.levels_left(old, left)) if pooling.can_recode(p) else old
        new = left.recoded(old, new).units(new, in_y)
    before = Site.of_posterior(p.solution)
    site = before - Site.of_rows(problem_of([p], old, rows), p.q, old.y_scale)
    if is_exact(p):
        size = np.sqrt(
            abs(sums_of_squares(p, before, p.facts.total_weight, old).diagonal()) + 1e-12
        )
        if (
            np.linalg.eigvalsh(sums_of_squares(p, site, weight, old) / np.outer(size, size))[0]
            < -1e-7
        ):
            raise _never_fitted("a sum of squares would be negative")
        return refit([p], new, pseudo_rows(sums_of_squares(p, site, weight, new), p, new))
    try:
        return from_sites([p], new, [site], weight)
    except DomainError:
        raise DomainError(
            "without these rows q would be no Gaussian, as its precision would not be positive. "
            "They were never fitted, or their sites are too rough to take away so many. Fit the "
            "remaining rows again."
        ) from None


def _never_fitted(cause: str) -> ValueError:
    return ValueError(
        f"these rows were not all fitted: without them {cause}. Pass rows as they were fitted, "
        "with the same weights and offsets, and forget each only once."
    )


def _read_memory(p: Fitted, memory: Data) -> Rows:
    if not isinstance(memory, tuple) or not 2 <= len(memory) <= 4:
        raise TypeError("memory must be a tuple: (X, y), or (X, y, sample_weight, offset).")
    rows = p.read(memory, p.units)
    if rows.weights.sum() > p.facts.total_weight * (1 + 1e-9):
        raise ValueError(
            f"memory weighs {rows.weights.sum():g}, but the rows fitted only "
            f"{p.facts.total_weight:g}. It must hold rows that were fitted before."
        )
    return rows


def _less_memory(p: Fitted, site: Site, memory: Rows) -> tuple[Site, list[str]]:
    """Sites that are stale or sampled may take away more curvature than their rows once gave."""
    site = site - Site.of_rows(problem_of([p], p.units, memory), p.q, p.units.y_scale)
    with suppress(DomainError):
        (site + Site.of_gaussian(p.prior) * 0.5).normalised()
        return site, []
    note = "The memory took away more curvature than there was, so the rest was raised to zero."
    return site.flattened(p.q), [note]


def _joined(a: Rows, b: Rows) -> Rows:
    X, y, weights = map(np.concatenate, zip(a[:3], b[:3], strict=True))
    if (given := b.offset if a.offset is None else a.offset) is None:
        return Rows(X, y, weights, None)
    zeros = [np.zeros((len(r.X), *given.shape[1:])) for r in (a, b)]
    offsets = [z if r.offset is None else r.offset for r, z in zip((a, b), zeros, strict=True)]
    return Rows(X, y, weights, np.concatenate(offsets))
