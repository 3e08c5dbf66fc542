"""Pool the sites of separate fits: λ = λ₀ + Σₖ ηₖ."""

from collections.abc import Sequence

import numpy as np

from ..._base import checks
from ..._base.tables import listing
from ..fitted import Fitted
from ..posterior import Posterior
from ..statistics import Statistics
from ..units import same_units
from .levels import with_all_levels
from .pooling import can_move, can_recode, units_for
from .rebuild import Pool, beside_sites, refit
from .squares import is_exact, pseudo_rows, sums_of_squares
from .staleness import Part


def merge(first: Posterior, *others: Posterior) -> Posterior:
    """One posterior from fits to separate rows, with their prior counted once.

    For a linear model with Gaussian noise it equals the fit to all the rows. Otherwise it comes
    within half a standard deviation of that, or refuses. Columns and levels are matched by name.

    Parameters
    ----------
    first, *others : Posterior
        Fits of one linear model, with no row in common.

    Examples
    --------
    >>> from blr_ref import fit
    >>> x, y = [1, 2, 3, 4, 5, 6, 7, 8], [1, 3, 2, 5, 4, 7, 6, 9]
    >>> a, b = fit(x[:4], y[:4], likelihood="squared"), fit(x[4:], y[4:], likelihood="squared")
    >>> round(merge(a, b).elbo, 4) == round(fit(x, y, likelihood="squared").elbo, 4)
    True
    """
    for p in first, *others:
        checks.instance("each part", p, Posterior, "a Posterior, as in merge(a, b) or merge(*fits)")
    _check_mergeable(parts := [p.fitted for p in (first, *others)])
    return Posterior(_merged(parts)) if others else first


def _merged(parts: Sequence[Fitted]) -> Fitted:
    first = parts[0]
    raw, seen = first.units.raw, None
    if can_move(first):
        raw = with_all_levels([p.units for p in parts])
    known = [p.statistics.recoded(p.units, raw) for p in parts if p.statistics]
    if len(known) == len(parts):
        seen = Statistics.pooled(known)
    new = units_for(first, seen, raw)
    pool = Pool(parts, new, seen, sum(p.facts.total_weight for p in parts))
    if not all(map(is_exact, parts)):
        return beside_sites(pool, [*map(Part.of, parts)], None, "merge")
    squares = [sums_of_squares(p, p.site, p.facts.total_weight, new) for p in parts]
    return refit(pool, pseudo_rows(np.sum(squares, axis=0), first, new))


def _check_mergeable(parts: Sequence[Fitted]) -> None:
    for p in parts:
        is_tuned = p.facts.prior_kind == "gaussian" and p.prior.mean.any()
        if not (p.model.is_linear or p.model.has_coefficients or is_tuned):
            raise ValueError(
                f"separate fits of {p.model!r} give their parameters different meanings, so they "
                "cannot be merged. Refit on all the rows, or fit each from one earlier fit, with "
                "prior=base.q and standardize=False."
            )
        p.require_variational("merge", "Use update with every fitted row as memory")
    if len({(p.bound, p.q.mean.tobytes(), p.units.x_center.tobytes()) for p in parts}) < len(parts):
        raise ValueError("a posterior is given twice, which counts its rows twice. Give it once.")
    first, *others = map(_traits, parts)
    for k, traits in enumerate(others, 2):
        for name in (name for name in first if first[name] != traits[name]):
            remedy = _SAME_CLASSES if name == "classes" else "Fit them alike"
            raise ValueError(
                f"parts 1 and {k} differ in their {name}: {first[name]} against {traits[name]}. "
                f"{remedy}."
            )
    for p in parts[1:]:
        ours, theirs = parts[0].units, p.units
        if ours.levels != theirs.levels and not (can_recode(p) and can_recode(parts[0])):
            names = [name for name in ours.levels if ours.levels[name] != theirs.levels[name]]
            raise ValueError(
                f"the parts have different levels in {listing(names)}, and their prior does not "
                "cover a missing one. Give prior_precision one number, or code the levels yourself."
            )
        if not (can_move(p) or same_units(ours, theirs)):
            raise ValueError(
                f"the parts have different units, and {p.model!r} cannot be carried to others. "
                "Fit each with standardize=False, on columns in one order."
            )


def _traits(p: Fitted) -> dict[str, object]:
    e, facts = p.units, p.facts
    given = {k: float(f"{x:.9g}") for k, x in p.dispersion.items() if k not in facts.learned}
    return {
        "likelihood": p.likelihood.name or type(p.likelihood).__name__,
        "columns": sorted(e.feature_names) if e.feature_names else len(e.coding.names),
        "categorical columns": sorted(e.levels),
        "classes": None if e.classes is None else e.classes.tolist(),
        "model": "linear" if p.model.has_coefficients else (type(p.model), p.model.n_params),
        "layers": p.model.has_coefficients or [getattr(p.model, k, 0) for k in _LAYERS],
        "family": type(p.q).__name__,
        "standardize": facts.standardized,
        "kind of prior": facts.prior_kind,
        "given dispersions": given,
    }


_LAYERS = "sizes", "activation"
_SAME_CLASSES = "Fit each with the same classes=[...], and a y of the same type and spelling"
