"""Reasons to distrust a fit that has converged, each with its cause and a remedy.

A check speaks only if chance would rarely explain what it sees, and if that is large enough to
matter. Together they read X at most once. benchmarks/calibration.py measures how often they speak.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc, ndtri, stdtrit

from ..._base.tables import listing
from ..._base.types import Array
from ..._base.warnings import warn
from ..fitted import Fitted
from ..priors.default import repeats
from ..solve.problem import Problem, Solution
from ..statistics import Statistics
from ..units import Units

_CHANCE = 0.002  # that one test fails although the model and its prior are right
_PULL = 0.5  # standard deviations: such a bias leaves a 90% interval 86%
_SPREAD = 1.2  # times the model's variance: this leaves it 87%


def announce(fitted: Fitted) -> Fitted:
    for message in fitted.facts.warnings:
        warn(message)
    return fitted


def warnings_of(
    problem: Problem,
    solution: Solution,
    units: Units,
    seen: Statistics | None,
    sample_weight: ArrayLike | None = None,
) -> list[str]:
    """The warnings that this fit deserves. The caller's `sample_weight` tells the rows' numbers."""
    _refuse_miswritten(problem, solution)
    if found := [*_unlearned(problem, solution)]:
        return found  # The other checks would measure against a level that is wrong.
    for j, i in _wild_values(problem, solution, seen):
        row = (
            i
            if sample_weight is None or np.isscalar(sample_weight)
            else np.flatnonzero(sample_weight)[i]
        )
        found.append(
            f"column {units.column_names[j]!r} of X has a value at row {row} so far from the rest "
            "that this one row decides its coefficient. Correct the value or drop the row; if it "
            "is right, transform the column."
        )
    return found or [*_overruled(problem, solution, units), *_residuals(problem, solution)]


def warnings_without_rows(problem: Problem, solution: Solution, units: Units) -> list[str]:
    """Those that need no residuals, for when the rows are gone or elsewhere."""
    return [*_unlearned(problem, solution)] or [*_overruled(problem, solution, units)]


def _setting(name: str) -> str:
    return name if name == "noise_precision" else f"dispersion={{{name!r}: ...}}"


def _unlearned(problem: Problem, solution: Solution) -> Iterator[str]:
    """A hyperparameter that the data does not fix."""
    noise, size = problem.learned_noise, problem.model.n_params
    rows = min(len(problem.X), problem.weights.sum())
    is_judged = not (problem.earlier or problem.model.has_hidden_units)
    if noise and is_judged and rows <= (2 if problem.has_default_prior else size):
        count = f"{rows:.0f} row{'s' * int(rows > 1)}"
        count = count if rows == len(problem.X) else f"rows of total weight {rows:.3g}"
        if problem.has_default_prior:
            more = "more rows" if len(problem.X) <= 2 else "a sample_weight that averages 1"
            raise ValueError(
                f"the noise level cannot be learned from {count} (n_samples = {rows:.3g}). Pass "
                f"{more}, or give {_setting(noise[0])}."
            )
        yield (
            f"the noise level cannot be learned from {count}, as {size} parameters can fit them "
            f"exactly. It and every interval may be far off. Give {_setting(noise[0])}, or use "
            "fewer columns."
        )
        return
    for name in solution.at_bounds:
        if name in noise:
            likelihood = solution.likelihood
            scale = likelihood.dispersion[name] ** (1 / likelihood.dispersion_powers[name])
            if not problem.model.is_linear and len(problem.y) and scale > 0.01 * problem.y.std():
                continue  # Sampling can make a peak look like none.
            yield (
                f"the model fits y, or most of it, exactly, so the {name} shown is the limit of "
                f"the search and no estimate. Check that no column gives y away, or give "
                f"{_setting(name)}."
            )
        elif name == "prior_precision":
            # At the upper limit the data shows no effect, which is an answer.
            shared = problem.priors[0].shape
            if not problem.has_default_prior and (solution.determined * shared).max() > 0.5:
                yield (
                    "prior_precision='auto' found no peak: the evidence still rises as the prior "
                    "widens. Give prior_precision a number."
                )
        # A shape's upper limit is a simpler likelihood, such as the Poisson: also an answer.
        elif solution.likelihood.dispersion[name] ** 2 < np.prod(
            solution.likelihood.dispersion_bounds[name]
        ):
            yield (
                f"y has heavier tails than this likelihood allows, so the {name} shown is the "
                f"limit of the search and no estimate. Transform y, or give {_setting(name)}."
            )


def _overruled(problem: Problem, solution: Solution, units: Units) -> Iterator[str]:
    """A mean that a given prior both finds implausible and holds back.

    Were θ drawn from the prior, m − m₀ would have the covariance S₀⁻¹ − Σ. The prior pulls with
    the force g = S₀(m − m₀), which moves the mean by Σg, or √(gᵀΣg) standard deviations.
    """
    if problem.has_default_prior or problem.model.has_hidden_units:
        return  # The one follows the data, and the other's weights mean nothing one by one.
    q, prior, K = solution.q, solution.prior, problem.n_outputs
    away, force, determined = q.mean - prior.mean, prior.gradient(q.mean), solution.determined
    variances = np.linalg.inv(prior.precision).diagonal() if prior.is_full else 1 / prior.precision
    surprise = abs(away) / np.sqrt(np.maximum(variances - q.std**2, variances / 100))
    is_linear = problem.model.has_coefficients
    is_intercept = np.arange(away.size) >= away.size - K * is_linear

    def pull(group: NDArray[np.bool_], chance: float) -> float:
        suspects = group & (surprise > -ndtri(chance / 2 / max(group.sum(), 1)))
        if chdtrc(max(determined[group].sum(), 1), (force * away)[group].sum()) < chance:
            suspects = group  # None need stand out if all are too large.
        g = force * suspects
        squared = g @ q.factorised.solve(g)
        return np.sqrt(squared) if squared > 1e-3 * (g @ away) else 0.0  # or three digits stand

    # Rare events are the commonest conflict, so the intercept gets most of the false alarms.
    if (by := pull(is_intercept, 3 * _CHANCE)) > _PULL:
        yield (
            f"the prior overrules the data: it moves the intercept by {by:.1f} standard "
            "deviations, as happens with rare events or a y far from 0. Use the default prior, or "
            "wide_intercept=True."
        )
    if (by := pull(~is_intercept, _CHANCE)) > _PULL:
        worst = int(np.argmax(surprise * ~is_intercept))
        name = repr(units.column_names[worst // K]) if is_linear else f"parameter {worst}"
        yield (
            f"the prior overrules the data: it holds the coefficients back by {by:.1f} standard "
            f"deviations, above all that of {name}. Unless you trust it that far, leave it "
            "out, so that the default is used."
        )


def _wild_values(
    problem: Problem, solution: Solution, seen: Statistics | None
) -> Iterator[tuple[int, int]]:
    """The column and row of a value that no tail explains, and that holds most of the curvature.

    Even in a power law's tail, the gaps between the sorted logarithms, each times its rank, are
    exponential with one mean (Hill 1975). So the first is compared with the next k.
    """
    likelihood, X = solution.likelihood, problem.X
    if not (seen and problem.model.has_coefficients and likelihood.has_bend):
        return
    for j in seen.wild:
        x = X.reshape(len(X), -1)[:, j]
        away = abs(x - np.median(x))
        if seen.tallies[j] or (k := min(int(np.count_nonzero(away)) // 4, 20)) < 4:
            continue
        gaps = -np.diff(np.log(np.sort(away)[::-1][: k + 2])) * np.arange(1, k + 2)
        f = problem.model.forward(solution.q.mean, X)[0]
        f = f if problem.offset is None else f + problem.offset
        bends = likelihood.bend(f, problem.y).reshape(len(X), -1).max(axis=1).clip(0)
        curvatures, i = problem.weights * bends * away**2, int(away.argmax())
        if (
            gaps[1:].sum() < _CHANCE ** (1 / k) * gaps.sum()
            and 2 * curvatures[i] > curvatures.sum()
        ):
            yield j, i


def _residuals(problem: Problem, solution: Solution) -> Iterator[str]:
    """Residuals that the likelihood cannot have produced."""
    likelihood, q, model = solution.likelihood, solution.q, problem.model
    if likelihood.n_classes != 0 or problem.n_outputs > 1 or not likelihood.is_probability:
        return
    if likelihood.dispersion and not likelihood.is_conjugate:
        return  # It has a spread and tails of its own.
    thetas = q.mean[None] if model.is_linear or problem.method == "laplace" else q.sample(16, 0)
    f: Array = model.outputs(thetas, problem.X).mean(axis=0)
    f = f if problem.offset is None else f + problem.offset
    # A fit uses up a share γ/n of its residuals, but a diagonal q or a network's overstates γ.
    used = solution.determined.sum() / problem.weights.sum()
    if problem.learned:
        yield from _outliers(abs(problem.y - f), problem.weights, used)
    elif used < 0.9 and likelihood.has_bend:
        yield from _overdispersed(problem, f, used * (q.precision.ndim == 2 and len(thetas) == 1))


def _refuse_miswritten(problem: Problem, solution: Solution) -> None:
    """A user's likelihood whose derivatives are not those of its value."""
    likelihood, rows = solution.likelihood, slice(None, None, 1 + len(problem.X) // 200)
    if likelihood.name or problem.n_outputs > 1:
        return
    f, y = problem.model.forward(solution.q.mean, problem.X[rows])[0], problem.y[rows]
    f = f if problem.offset is None else f + problem.offset[rows]
    pairs = [("slope", likelihood.value), ("bend", likelihood.slope)][: 1 + likelihood.has_bend]
    for name, integral in pairs:
        claimed, h = getattr(likelihood, name)(f, y), 1e-6 * (1 + abs(f))
        found = (integral(f + h, y) - integral(f - h, y)) / (2 * h)
        if np.mean(abs(claimed - found) > 1e-3 * (abs(found) + abs(found).mean()) + 1e-7) > 0.1:
            of = "value" if name == "slope" else "slope"
            raise ValueError(
                f"{type(likelihood).__name__}.{name} is not the derivative of its "
                f"{of}, so the posterior would be wrong. check_loss tests a correction."
            )


def refuse_lost_effect(problem: Problem, solution: Solution, seen: Statistics, e: Units) -> None:
    """Columns so close that they were fitted as copies, although y follows their difference."""
    if len(problem.priors) < 2 or seen.correlation is None:
        return
    if not (axes := repeats(seen.correlation)).size:
        return
    X, w = problem.X.reshape(len(problem.X), -1), problem.weights
    gaps = X @ (axes * (e.x_scale / seen.units(e, False).x_scale)[:, None])
    gaps -= w @ gaps / w.sum()
    f = problem.model.forward(solution.q.mean, problem.X)[0]
    f = f if problem.offset is None else f + problem.offset
    slopes = solution.likelihood.slope(f, problem.y).reshape(len(X), -1)
    # A score test of each difference that is more than rounding
    score, variance = (w * gaps.T) @ slopes, (w * gaps.T**2) @ slopes**2
    is_lost = (score**2 > 4.0**2 * variance).any(axis=1) & (gaps.std(axis=0) > 1e-10)
    if is_lost.any():
        names = np.array(e.column_names)[abs(axes[:, is_lost]).max(axis=1) > 0.01].tolist()
        raise ValueError(
            f"y depends on a difference between the columns {listing(names)} of X, which is too "
            "small a part of them for floating point. Put the difference in place of one of them, "
            "or centre a column before taking its powers."
        )


def _overdispersed(problem: Problem, f: Array, used: float) -> Iterator[str]:
    """A true likelihood has E[slope²] = E[bend]; for a Poisson, E[(y − rate)²] = rate.

    The variance of slope² is 2 bend² for Gaussian noise, and at most bend more for counts. The sum
    is referred to the scaled χ² with the same two moments.
    """
    likelihood, y, w = problem.likelihood, problem.y, problem.weights
    slope, bend = likelihood.slope(f, y), likelihood.bend(f, y)
    # A weight under 1 already allows its row more spread.
    seen, due = (w * np.minimum(w, 1)) @ slope**2, (1 - used) * (w @ bend)
    if not seen > _SPREAD * due > 0:
        return
    variance = (1 - used) * (w @ (2 * bend**2 + (0 if likelihood.is_conjugate else bend)))
    ratio, dof = seen / due, 2 * due**2 / variance
    if chdtrc(dof, dof * ratio) > _CHANCE / 2:
        return
    remedy = f"Divide sample_weight (1 for each row by default) by {ratio:.3g}"
    if likelihood.is_conjugate:
        remedy = "Leave out noise_precision, so that it is learned"
    elif y.ndim == 1 and y.min() >= 0 and not (y % 1).any():
        remedy = "For counts, use likelihood='negative_binomial'"
    yield (
        f"y is overdispersed: its variance about the fit is {ratio:.3g} times what this likelihood "
        f"allows, so the intervals are too narrow. {remedy}."
    )


def _outliers(errors: Array, w: Array, used: float) -> Iterator[str]:
    """A few errors, far beyond the scale of the rest, that inflate the learned noise level."""
    if used > 0.5:
        return
    errors, n = errors * np.sqrt(np.minimum(w / w.max(), 1)), len(errors)
    # Four errors in five give a scale that outliers spare, at about half the efficiency.
    scale = np.quantile(errors[:: 1 + n // 50_000], 0.8) / ndtri(0.9)
    limit = max(-stdtrit(n * (1 - used) / 2, _CHANCE / 4 / n), 5.0)
    if errors.max() > limit * scale and errors @ errors > 2 * n * scale**2:
        yield (
            f"y has outliers: {(errors > limit * scale).sum()} of {n} rows lie over {limit:.0f} "
            "times as far from the fit as is usual. They sway it and widen every interval. Check "
            "those rows, or use likelihood='student_t'."
        )
