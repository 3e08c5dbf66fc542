"""Add, subtract and pool sites, aiming at what `fit` would give on all the rows that then count.

    update: fit the new rows and the memory, with the prior  λ₀ + η_old − η_memory
    forget: λ = λ₀ + η_old − η_rows          merge: λ = λ₀ + Σₖ ηₖ

Under Gaussian noise all three are exact: see `_squares`.
"""

from contextlib import suppress

import numpy as np

from .._base.checks import DomainError
from .._base.warnings import warn
from . import _parts
from ._inputs import Data, Encoding, Rows, read_rows
from ._rebuilding import from_sites, problem_of, refit, solve_in, wrap
from ._sites import Site, Statistics
from ._squares import is_exact, pseudo_rows, sums_of_squares
from ._stand_ins import moved, stand_ins
from .posterior import Posterior


def update(p: Posterior, data: Data, memory: Data | None) -> Posterior:
    old = new = p._encoding
    if old.levels and _parts.can_recode(p):
        new = old.with_levels(_parts.levels_with(old, data[0], data[2]))
    if _parts.can_move(p):
        new, in_y = new.raw, p._solution.likelihood.in_units_of_y
        if p._facts.standardized:
            added = Statistics.of_rows(_read(p, new, data), in_y)
            new = Statistics.pooled([_parts.statistics(p, new), added]).encoding(new, in_y)
    rows, site = _read(p, new, data), Site.of_posterior(p._solution)
    notes: list[str] = []
    weight, has_offset = p._facts.total_weight + rows.weights.sum(), rows.offset is not None
    if memory is not None:
        kept = _read_memory(p, memory)
    if is_exact(p):
        earlier = pseudo_rows(sums_of_squares(p, site, p._facts.total_weight, new), p, new)
        return refit([p], new, _joined(earlier, rows), has_offset)
    if memory is not None:
        site, notes = _less_memory(p, site, kept)
        rows = _joined(_read(p, new, memory), rows)
    problem, cloud = problem_of([p], new, rows), stand_ins(p, site)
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


def forget(p: Posterior, data: Data) -> Posterior:
    if p._facts.is_weighted and data[2] is None:
        warn("the fit had weights, and these rows have none. Pass theirs, or sample_weight=1.")
    old = new = p._encoding
    rows, in_y = _read(p, old, data), p._solution.likelihood.in_units_of_y
    weight = p._facts.total_weight - rows.weights.sum()
    if weight <= 1e-9 * p._facts.total_weight:
        raise ValueError(
            f"these rows weigh {rows.weights.sum():g}, and all that were fitted "
            f"{p._facts.total_weight:g}, so none would be left. Forget fewer, or fit again."
        )
    if _parts.can_move(p) and p._facts.standardized:
        gone = Statistics.of_rows(_read(p, old.raw, data), in_y)
        left = Statistics.pooled([_parts.statistics(p, old), gone._replace(weight=-gone.weight)])
        if np.isnan(left.std).any():
            name = [*map(repr, old.column_names), "y"][np.isnan(left.std).argmax()]
            raise _never_fitted(f"the variance of {name} would be negative")
        new = old.with_levels(_parts.levels_left(old, left)) if _parts.can_recode(p) else old
        new = left.recoded(old, new).encoding(new, in_y)
    before = Site.of_posterior(p._solution)
    site = before - Site.of_rows(problem_of([p], old, rows), p.q, old.y_scale)
    if is_exact(p):
        size = np.sqrt(
            abs(sums_of_squares(p, before, p._facts.total_weight, old).diagonal()) + 1e-12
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


def merge(first: Posterior, *others: Posterior) -> Posterior:
    """One posterior from fits to separate rows, with their prior counted once.

    For a linear model with Gaussian noise and a full q it equals the fit to all the rows. Otherwise
    it is approximate, and its summary says so. Columns and levels are matched by name.

    Examples
    --------
    >>> from blr_ref import fit
    >>> x, y = [1, 2, 3, 4, 5, 6, 7, 8], [1, 3, 2, 5, 4, 7, 6, 9]
    >>> a, b = fit(x[:4], y[:4], likelihood="squared"), fit(x[4:], y[4:], likelihood="squared")
    >>> round(merge(a, b).elbo, 4) == round(fit(x, y, likelihood="squared").elbo, 4)
    True
    """
    _parts.check_mergeable(parts := [first, *others])
    if not others:
        return first
    new, in_y = first._encoding, first._solution.likelihood.in_units_of_y
    if _parts.can_move(first):
        new = new.with_levels(_parts.all_levels([p._encoding.levels for p in parts]))
        if first._facts.standardized:
            new = Statistics.pooled([_parts.statistics(p, new) for p in parts]).encoding(new, in_y)
    sites = [Site.of_posterior(p._solution) for p in parts]
    weights = [p._facts.total_weight for p in parts]
    if is_exact(first):
        squares = [sums_of_squares(*each, new) for each in zip(parts, sites, weights, strict=True)]
        return refit(parts, new, pseudo_rows(np.sum(squares, axis=0), first, new))
    try:
        return from_sites(parts, new, sites, sum(weights))
    except DomainError:
        raise DomainError(
            "the parts' sites add up to no Gaussian, as the precision would not be positive. Give "
            "each part more rows, or use update."
        ) from None


def _never_fitted(cause: str) -> ValueError:
    return ValueError(
        f"these rows were not all fitted: without them {cause}. Pass rows as they were fitted, "
        "with the same weights and offsets, and forget each only once."
    )


def _read(p: Posterior, encoding: Encoding, data: Data) -> Rows:
    rows = read_rows(encoding, p._solution.likelihood, *data)
    if p._facts.has_offset and rows.offset is None:
        raise ValueError("the fit had an offset, and these rows have none. Pass theirs, or 0.")
    return rows


def _read_memory(p: Posterior, memory: Data) -> Rows:
    if not isinstance(memory, tuple) or not 2 <= len(memory) <= 4:
        raise TypeError("memory must be a tuple: (X, y), or (X, y, sample_weight, offset).")
    rows = _read(p, p._encoding, memory)
    if rows.weights.sum() > p._facts.total_weight * (1 + 1e-9):
        raise ValueError(
            f"memory weighs {rows.weights.sum():g}, but the rows fitted only "
            f"{p._facts.total_weight:g}. It must hold rows that were fitted before."
        )
    return rows


def _less_memory(p: Posterior, site: Site, memory: Rows) -> tuple[Site, list[str]]:
    """Sites that are stale or sampled may take away more curvature than their rows once gave."""
    site = site - Site.of_rows(problem_of([p], p._encoding, memory), p.q, p._encoding.y_scale)
    with suppress(DomainError):
        (site + Site.of_gaussian(p._solution.prior) * 0.5).normalised()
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
