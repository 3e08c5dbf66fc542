"""What must agree before posteriors share their sites, and the units that they then share."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks, tables
from .._base.levels import Level, find_coding, in_order
from .._base.tables import listing
from .._base.types import Array, Real
from ..problems.likelihoods import Likelihood
from ..problems.prior import Prior
from ._inputs import Encoding, read_weights
from ._prior import MOST_IN_FULL, has_coefficients
from ._sites import Site, Statistics, recoding, same_units
from .posterior import Posterior

Levels = dict[str, tuple[Level, ...]]


def outputs(p: Posterior) -> int:
    row = np.zeros(1 if p._facts.is_vector else (1, len(p._encoding.x_center)))
    return p.model.forward(p.q.mean, row)[0].size


def family(p: Posterior) -> str:
    return "full" if p.q.curvature_ndim == 2 else "diagonal"


def can_move(p: Posterior) -> bool:
    """Whether its sites can be carried to other units. A file of format 1 lacks the row count."""
    is_small = has_coefficients(p.model) and p.model.n_params <= MOST_IN_FULL
    return is_small and not np.isnan(p._facts.total_weight)


def can_recode(p: Posterior) -> bool:
    """Whether its prior says what a new level's would be: one δ serves every slope."""
    if not can_move(p) or p._facts.prior_kind == "gaussian":
        return False
    return bool(np.ptp(p.prior_precision[: -outputs(p)]) == 0)


def statistics(p: Posterior, like: Encoding) -> Statistics:
    return Statistics.of_encoding(p._encoding, p._facts.total_weight).recoded(p._encoding, like)


def all_levels(parts: Sequence[Levels]) -> Levels:
    """Each column's levels in any part: in the order of a part that has them all, or sorted."""

    def union(lists: list[tuple[Level, ...]]) -> tuple[Level, ...]:
        known = tuple(dict.fromkeys(level for levels in lists for level in levels))
        if whole := [levels for levels in lists if len(levels) == len(known)]:
            return whole[0]
        return in_order(known)

    return {name: union([part.get(name, ()) for part in parts]) for name in parts[0]}


def levels_with(e: Encoding, X: object, sample_weight: ArrayLike | None) -> Levels:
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


def levels_left(e: Encoding, left: Statistics) -> Levels:
    """The levels that some row still has. An indicator's mean is its level's share of the rows."""
    means, levels = iter(left.mean), {}
    for name in e.coding.names:
        shares = [next(means) for _ in range(len(e.levels.get(name, (0, 1))) - 1)]
        if name in e.levels:
            pairs = zip(e.levels[name], [1 - sum(shares), *shares], strict=True)
            levels[name] = tuple(level for level, share in pairs if share > 1e-12)
    return levels if e.with_levels(levels).column_names else e.levels


def prior_in(p: Posterior, new: Encoding) -> Prior:
    """A given Gaussian stays in the data's units. A precision belongs to the new ones."""
    old, prior, K = p._encoding, p._solution.prior, outputs(p)
    if p._facts.prior_kind == "gaussian" and not same_units(old, new):
        return Site.of_gaussian(prior).carried(old, new, K).normalised()[0]
    if old.coding == new.coding:
        return prior
    slopes = prior.precision[:-K].reshape(-1, K)
    if can_recode(p):
        slopes = np.full((len(new.x_center), K), slopes[0, 0])
    else:
        slopes = recoding(old, new)[:, :-1] @ slopes  # the same columns, in another order
    return Prior(np.zeros(slopes.size + K), np.append(slopes, prior.precision[-K:]))


def likelihood_in(p: Posterior, new: Encoding) -> Likelihood:
    likelihood, unit = p._solution.likelihood, p._encoding.y_scale / new.y_scale
    powers = likelihood.dispersion_powers
    held = {k: x * unit ** powers.get(k, 0) for k, x in likelihood.dispersion.items()}
    return likelihood.with_dispersion(**held)


def check_mergeable(parts: Sequence[Posterior]) -> None:
    for p in parts:
        checks.instance("each part", p, Posterior, "a Posterior, as in merge(a, b) or merge(*fits)")
        p._require_variational("merge")
        if np.isnan(p._facts.total_weight):
            raise ValueError("a file of format 1 lacks the row count that merge needs. Fit again.")
        is_tuned = p._facts.prior_kind == "gaussian" and p._solution.prior.mean.any()
        if not (p.model.is_linear or has_coefficients(p.model) or is_tuned):
            raise ValueError(
                f"separate fits of {p.model!r} give their parameters different meanings, so they "
                "cannot be merged. Use update, or fit each with prior=base.q and standardize=False."
            )
    if len({id(p) for p in parts}) < len(parts):
        raise ValueError("a posterior is given twice, which counts its rows twice. Give it once.")
    first, *others = map(_traits, parts)
    for k, traits in enumerate(others, 2):
        for name in (name for name in first if first[name] != traits[name]):
            remedy = "Fit each with classes=[...]" if name == "classes" else "Fit them alike"
            raise ValueError(
                f"parts 1 and {k} differ in their {name}: {first[name]} against {traits[name]}. "
                f"{remedy}."
            )
    for p in parts[1:]:
        ours, theirs = parts[0]._encoding, p._encoding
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


def _traits(p: Posterior) -> dict[str, object]:
    e, facts = p._encoding, p._facts
    given = {k: float(f"{x:.9g}") for k, x in p.dispersion.items() if k not in facts.learned}
    return {
        "likelihood": p._solution.likelihood.name or type(p._solution.likelihood).__name__,
        "columns": sorted(e.feature_names) if e.feature_names else len(e.coding.names),
        "categorical columns": sorted(e.levels),
        "classes": None if e.classes is None else e.classes.tolist(),
        "model": "linear" if has_coefficients(p.model) else (type(p.model), p.model.n_params),
        "layers": has_coefficients(p.model) or [getattr(p.model, k, 0) for k in _LAYERS],
        "family": family(p),
        "standardize": facts.standardized,
        "kind of prior": facts.prior_kind,
        "given dispersions": given,
    }


_LAYERS = "sizes", "activation"


def shared_prior(parts: Sequence[Posterior], new: Encoding) -> Prior:
    """The one prior that all parts had. Of learned δ, their geometric mean."""
    first, *others = priors = [prior_in(p, new) for p in parts]
    if parts[0]._facts.prior_kind.startswith("auto"):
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


def geometric_mean(parts: Sequence[Posterior], values: Iterable[Real]) -> Array:
    weights = [p._facts.total_weight for p in parts]
    return np.exp(np.average(np.log(np.array([*values])), axis=0, weights=weights))
