"""What must agree before posteriors share their sites, and the units that they then share."""

from collections.abc import Sequence

import numpy as np

from ...problems.likelihoods import Likelihood
from ...problems.prior import Prior
from ..fitted import Fitted
from ..priors.given import MOST_IN_FULL
from ..statistics import Statistics
from ..units import Units, recoding, same_units
from .site import Site


def can_move(p: Fitted) -> bool:
    """Whether its sites can be carried to other units."""
    return p.model.has_coefficients and p.model.n_params <= MOST_IN_FULL


def can_recode(p: Fitted) -> bool:
    """Whether its prior says what a new level's would be: one δ serves every slope."""
    if not can_move(p) or p.facts.prior_kind == "gaussian":
        return False
    return p.facts.prior_kind == "default" or bool(np.ptp(p.prior.precision[: -p.n_outputs]) == 0)


def units_for(p: Fitted, seen: Statistics | None, raw: Units, has_all_rows: bool = False) -> Units:
    """Those that `fit` would choose, unless sites tie the model to its first ones."""
    if not (can_move(p) or has_all_rows):
        return p.units
    if seen is None:
        return p.units if raw.coding == p.units.coding else raw
    standard = seen.units(raw, p.likelihood.in_units_of_y)
    return standard if p.facts.standardized else raw._replace(constant=standard.constant)


def prior_in(p: Fitted, new: Units) -> Prior:
    """A given Gaussian stays in the data's units. A precision belongs to the new ones."""
    old, prior, K = p.units, p.prior, p.n_outputs
    if p.facts.prior_kind == "gaussian" and not same_units(old, new):
        return Site.of_gaussian(prior).carried(old, new, K).normalised()[0]
    if p.facts.prior_kind == "default":  # It is learned anew, so this only has the size.
        size = p.model.n_params + K * (len(new.x_center) - len(old.x_center))
        return Prior(np.zeros(size), np.ones(size))
    if old.coding == new.coding:
        return prior
    slopes = prior.precision[:-K].reshape(-1, K)
    if can_recode(p):
        slopes = np.full((len(new.x_center), K), slopes[0, 0])
    else:
        slopes = recoding(old, new)[:, :-1] @ slopes  # the same columns, in another order
    return Prior(np.zeros(slopes.size + K), np.append(slopes, prior.precision[-K:]))


def likelihood_in(p: Fitted, new: Units) -> Likelihood:
    likelihood, unit = p.likelihood, p.units.y_scale / new.y_scale
    powers = likelihood.dispersion_powers
    held = {k: x * unit ** powers.get(k, 0) for k, x in likelihood.dispersion.items()}
    return likelihood.with_dispersion(**held)


def shared_prior(parts: Sequence[Fitted], new: Units) -> Prior:
    """The one prior that all parts had. One that is learned starts from the first part's."""
    first, *others = [prior_in(p, new) for p in parts]
    if parts[0].facts.learns_prior:
        return first
    for k, other in enumerate(others, 2):
        ndim, size = max(first.precision.ndim, other.precision.ndim), first.mean.size
        S, change = first.curvature(size, 1), first.curvature(size, ndim)
        change = change - other.curvature(size, ndim)
        scale = np.sqrt(np.outer(S, S)) if ndim == 2 else S
        if abs(change / scale).max() > 1e-7 or first.values(other.mean) > 1e-6:
            raise ValueError(
                f"parts 1 and {k} have different priors, and the result can have only one. "
                "Fit them with the same prior, prior_precision and wide_intercept."
            )
    return first
