"""What must agree before posteriors share their sites, and the units that they then share."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..._base import tables
from ..._base.levels import Level, find_coding, in_order
from ..._base.types import Array, Real
from ...problems.likelihoods import Likelihood
from ...problems.prior import Prior
from ..fitted import Fitted
from ..prior import MOST_IN_FULL
from ..reading import read_weights
from ..units import Units
from .site import Site, recoding, same_units
from .statistics import Statistics

Levels = dict[str, tuple[Level, ...]]


def can_move(p: Fitted) -> bool:
    """Whether its sites can be carried to other units."""
    return p.model.has_coefficients and p.model.n_params <= MOST_IN_FULL


def can_recode(p: Fitted) -> bool:
    """Whether its prior says what a new level's would be: one δ serves every slope."""
    if not can_move(p) or p.facts.prior_kind == "gaussian":
        return False
    return bool(np.ptp(p.prior.precision[: -p.n_outputs]) == 0)


def statistics(p: Fitted, like: Units) -> Statistics:
    return Statistics.of_units(p.units, p.facts.total_weight).recoded(p.units, like)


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


def prior_in(p: Fitted, new: Units) -> Prior:
    """A given Gaussian stays in the data's units. A precision belongs to the new ones."""
    old, prior, K = p.units, p.prior, p.n_outputs
    if p.facts.prior_kind == "gaussian" and not same_units(old, new):
        return Site.of_gaussian(prior).carried(old, new, K).normalised()[0]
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
    """The one prior that all parts had. Of learned δ, their geometric mean."""
    first, *others = priors = [prior_in(p, new) for p in parts]
    if parts[0].facts.learns_prior:
        return Prior(first.mean, geometric_mean(parts, (prior.precision for prior in priors)))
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


def geometric_mean(parts: Sequence[Fitted], values: Iterable[Real]) -> Array:
    weights = [p.facts.total_weight for p in parts]
    return np.exp(np.average(np.log(np.array([*values])), axis=0, weights=weights))
