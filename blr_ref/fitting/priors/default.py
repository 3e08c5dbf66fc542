"""The default prior: a free intercept, and two shapes for the slopes' precision δP (lesson 51).

On standardised columns with the correlation matrix R,

    ridge:    P = I,  so θᵀPθ is the sum of the squared slopes;
    g-prior:  P = R,  so θᵀPθ is the variance of the output over the rows (Zellner 1986).

The ridge pools what close columns share. The g-prior does not care how the columns are combined,
so it suits a year and its square. The evidence chooses the shape and δ.

A column with two values marks a group of rows. Standardising divides its indicator by
s = √(p(1 − p)), where p is the group's share, which would allow a rare group a huge effect. So each
group's effect gets the prior that it would have if the group were half of the rows. Where y is
real, a wide prior does less harm than a narrow one, and the correction goes only half way.
"""

import numpy as np

from ..._base.types import Array
from ...problems.likelihoods import Likelihood
from ...problems.model import Model
from ..solve.problem import Problem, is_dense
from ..statistics import Statistics
from ..units import Units
from .given import auto_prior, intercepts
from .learned import LearnedPrior

# Where columns are close, a ridge is sure that their difference has next to no effect. The g-prior
# is never so sure, so it wins unless the evidence for the ridge is strong (Kass & Raftery 1995).
_ODDS = 20.0
_REPEATED = 1e-13  # R's eigenvalues are no more than rounding below this.
# Rows without an event bound the intercept on one side only, and a free one would run off. A prior
# of this precision leaves them about the half event that Jeffreys' prior does.
_ONE_SIDED = 0.07


def with_priors(problem: Problem, kind: str, seen: Statistics | None, units: Units) -> Problem:
    """The problem, with the candidates that a prior of this kind is to be learned from."""
    if kind == "default":
        assert seen is not None
        return problem._replace(priors=default_priors(problem, seen, units))
    if kind in ("auto", "auto_slopes"):
        return problem._replace(priors=(auto_prior(kind, problem.prior, problem.model),))
    return problem


def default_priors(problem: Problem, seen: Statistics, units: Units) -> tuple[LearnedPrior, ...]:
    """For rows with these statistics, over the model's parameters in these units."""
    model, likelihood, outputs = problem.model, problem.likelihood, problem.n_outputs
    is_free, size = intercepts(model), model.n_params
    # A likelihood or a model of the user's may have outputs or parameters of any size.
    has_scale = bool(likelihood.name) and (model.has_coefficients or model.has_hidden_units)
    is_link = has_scale and not likelihood.in_units_of_y
    weakest = 3e-3 if is_link or model.has_hidden_units else 1e-10 if has_scale else 1e-20
    wide = 1e-12 if not has_scale else 1e-4 if outputs == 1 else 1e-2
    if is_link and outputs == 1 and _is_one_sided(problem, seen):
        wide = _ONE_SIDED
    width = len(units.x_center)
    limits = weakest, strongest(model, likelihood, width, seen.weight)
    rank = int((~is_free).sum())
    if not model.has_coefficients:
        return (
            LearnedPrior("ridge", np.zeros(size), wide * is_free, 1.0 * ~is_free, rank, limits),
        )

    # The standardised slopes are `scales` times the model's, and the intercept is `mean_row`·θ.
    standard = seen.units(units, likelihood.in_units_of_y)
    scales = np.append(standard.x_scale / units.x_scale, 0.0)
    mean_row = np.append((standard.x_center - units.x_center) / units.x_scale, 1.0)
    scales, mean_row = (x * units.y_scale / standard.y_scale for x in (scales, mean_row))
    mean = np.where(is_free, (standard.y_center - units.y_center) / units.y_scale, 0.0)

    R = seen.correlation if is_dense(model, problem.family) else None

    def candidate(name: str, P: Array) -> LearnedPrior:
        P = np.pad(P, (0, 1))
        if R is None or P.ndim == 1 and not mean_row[:-1].any():
            # Without a matrix, the intercept must have room to make up for any slopes.
            room = 1 + ((mean_row[:-1] / scales[:-1]) ** 2).sum()
            F, P = wide * mean_row[-1] ** 2 / room * is_free, np.repeat(P * scales**2, outputs)
        else:
            P = (P if P.ndim == 2 else np.diag(P)) * np.outer(scales, scales)
            F, P = (np.kron(M, np.eye(outputs)) for M in (wide * np.outer(mean_row, mean_row), P))
        return LearnedPrior(name, mean, F, P, rank, limits)

    power = 0.5 if likelihood.in_units_of_y else 1.0
    ridge = candidate("ridge", _ridge(seen, power))
    if R is None or width == 1 or 2 * width > seen.weight:
        return (ridge,)  # With so few rows, R says little of where new ones will lie.
    g_prior = candidate("g-prior", _g_prior(R, *seen.groups(units), power))
    log_odds = np.log(_ODDS) * max(outputs - 1, 1)  # for each set of slopes
    return ridge, g_prior._replace(log_odds=log_odds)


def _is_one_sided(problem: Problem, seen: Statistics) -> bool:
    """Whether the rows hold only one class, or a column of counts holds only zeros."""
    of_y = seen.tallies[len(seen.mean) - 1 :]
    values = [{value for value, n in each.items() if n} for each in of_y if each]
    has_classes = problem.likelihood.n_classes == 2
    found = any(len(each) == 1 if has_classes else each == {0} for each in values)
    if found and problem.learned:
        raise ValueError(
            f"y is 0 in every row, so its {problem.learned[0]} cannot be learned. Use "
            f"likelihood='poisson', or give dispersion={{{problem.learned[0]!r}: ...}}."
        )
    return found


def strongest(model: Model, likelihood: Likelihood, columns: int, rows: float) -> float:
    """The cap on δ. Without one, many idle slopes would pull a lone strong one to zero with them.

    Once there are under two rows for each column, no slope can stand alone, and the cap lifts.
    """
    cap = max(3.0, 4 * columns * model.has_coefficients * min(1.0, 2 * columns / rows) ** 5)
    has_scale = likelihood.name and (model.has_coefficients or model.has_hidden_units)
    if has_scale and likelihood.n_classes == 2:  # The cap is in logits. Other links are steeper.
        cap *= float(2 * likelihood.slope(np.zeros(1), np.ones(1))[0]) ** 2
    return cap


def _rarity(shares: Array) -> Array:
    """1/(2s)², which is 1 for a group of half the rows."""
    return 1 / (4 * shares * (1 - shares))


def _ridge(seen: Statistics, power: float) -> Array:
    """An indicator's own coefficient is θ/s."""
    shares = seen.shares
    return np.where(np.isnan(shares), 1.0, _rarity(shares) ** power)


def _g_prior(R: Array, directions: Array, shares: Array, power: float) -> Array:
    """A group's mean output differs from the other rows' by cᵀRθ/s, where c is its direction."""
    contrasts = directions @ R * np.sqrt(np.maximum(_rarity(shares) ** power - 1, 0))[:, None]
    unseen = repeats(R)  # Where columns repeat, the ridge stands in.
    return R + contrasts.T @ contrasts + unseen @ unseen.T


def repeats(R: Array) -> Array:
    """The combinations of standardised columns that R cannot tell from zero, one a column."""
    values, axes = np.linalg.eigh(R)
    return np.asarray(axes[:, values < _REPEATED])
