"""The highest of the bound's peaks in the hyperparameters of a linear model.

At one peak the prior holds θ small and the rest of y counts as noise, and at another θ is large and
the noise small. So climbing is not enough. With Gaussian noise the bound has a closed form, which
is scanned whole. Otherwise the search climbs from a first guess, and again from a far weaker prior;
or, for the default prior, from the δ that the sites of a first fit favour.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from ..._base.checks import DomainError
from ..._base.types import Array
from ...families.gaussian import LOG_2PI, GaussianFamily
from ...problems.prior import Prior
from ...rule.converge import stepped
from ...rule.iterate import Iterate, factorise
from ..sites.site import Site
from .hyperparameters import Hyperparameters, Run
from .marginals import Marginals
from .problem import Problem, Solution
from .shapes import best_strength
from .starts import linear_start

_FLAT = 1e-6  # nats: a smaller rise is none
_SCOUTING = 60  # steps for a run that only looks for another peak
_MANY = 5000  # rows


def highest_peak(problem: Problem, marginals: Marginals, run: Run) -> Solution:
    is_auto = bool(problem.priors) and not (problem.has_default_prior or problem.earlier)
    squares = np.sum([b.curvature(b.w, 1) for b in marginals.blocks], 0) if is_auto else None
    space = Hyperparameters(problem, squares)
    is_tall = problem.has_default_prior and problem.weights.sum() > 5 * problem.model.n_params
    if problem.likelihood.is_conjugate and not (problem.earlier or is_tall):
        return _scan(space, marginals, run)
    if problem.has_default_prior or problem.earlier:
        return _climb_from_sites(space, marginals, run)
    x, end, converged = space.climb(space.start, run, None)
    with suppress(DomainError):
        if start := _closer_fit(space, marginals, run, x, end):
            other, near, _ = space.climb(start[0], run, start[1], tolerance=1e-3)
            if near.bound > end.bound:
                x, end, converged = space.climb(other, run, near)
    return space.solution(x, end, converged, end.bound)


def _climb_from_sites(space: Hyperparameters, marginals: Marginals, run: Run) -> Solution:
    def rescanned(x: Array, site: Site) -> Array:
        if space.prior is None:
            return x
        log = best_strength(site, space.prior, x[-1], space.low[-1], space.high[-1])[0]
        return np.append(x[:-1], log)

    def site_of(now: Iterate) -> Site:
        site = Site.around(now.q.mean, 0.0, *marginals.moments(now.q, now.loss)[:2])
        return site + earlier.site if (earlier := space.problem.earlier) else site

    now = linear_start(problem := space.at(x := space.start), marginals)
    if marginals.n_rows > _MANY and not problem.learned and _is_nearly_gaussian(problem, now.q):
        # Each pass over the rows is dear, and the sites hardly move. So the start's tell δ, and
        # once q is close, one more whole step needs no pass to check it.
        x = rescanned(x, Site.of_posterior(now.q, problem.prior, 0.0))
        now, converged = run(space.at(x), now, 1e-4)
        now = replace(now, loss=space.at(x := rescanned(x, site_of(now))).loss)
        if converged and now.distance < 2e-4:
            stuck = space.at_limits(x)
            return space.ended(x, stepped(now, 1.0), True, now.bound + now.distance, stuck)
    now, _ = run(space.at(x), now, 1e-2)
    x, end, converged = space.climb(rescanned(x, site_of(now)), run, now)
    return space.solution(x, end, converged, end.bound)


def _is_nearly_gaussian(problem: Problem, q: GaussianFamily) -> bool:
    """Whether a typical output's variance, which is about d/Σ bend, is small."""
    return problem.model.has_coefficients and float(q.precision.flat[-1]) > 20 * q.mean.size


def _closer_fit(
    space: Hyperparameters, marginals: Marginals, run: Run, x: Array, now: Iterate
) -> tuple[Array, Iterate] | None:
    """A start under a weaker prior, if that lets the model fit clearly better."""
    problem, n = space.at(x)._replace(steps=_SCOUTING), len(space.problem.learned)
    problem = problem._replace(prior=space.at(np.minimum(x, space.start)).prior)
    losses, best = [marginals.value(now.q, now.loss)], now.bound
    for _ in range(3):
        problem = problem._replace(prior=Prior(problem.prior.mean, problem.prior.precision / 1e4))
        now, converged = run(problem, now, 1e-2)
        losses.append(marginals.value(now.q, now.loss))
        share = (problem.prior.curvature(now.q.mean.size, 1) * now.q.factorised.variances()).sum()
        if not converged or share < 0.01 and problem.family.curvature_ndim == 2:
            break  # The data determine every direction, so a weaker prior would change nothing.
        is_discrete = problem.likelihood.is_count or problem.likelihood.n_classes == 2
        if is_discrete and now.bound + losses[-1] < best:
            break  # Such a loss is at least 0, so the bound is at most −KL, which only falls.
    if not losses[-1] < losses[0] - 1:
        return None
    x = x.copy()
    if n and marginals.n_rows > now.q.mean.size:  # It calls for other dispersions.
        x[:n], now, _ = Hyperparameters(problem._replace(priors=())).climb(x[:n], run, now, 1e-2)
    if space.prior is not None:
        x[-1] = -np.log(np.average((now.q.mean - space.prior.mean) ** 2, 0, space.prior.shape))
    return np.clip(x, space.low, space.high), now


def _scan(space: Hyperparameters, marginals: Marginals, run: Run) -> Solution:
    """Gaussian noise: the best β for each δ, and the best of those."""
    problem, start, low, high = space.problem, space.start, space.low, space.high.copy()
    given = np.log(problem.likelihood.bend(np.zeros(1), np.zeros(1)))
    prior = space.prior
    # One SVD serves every δ, unless δ leaves out a direction that the others are tangled with.
    shared = prior is not None and (problem.has_default_prior or not prior.fixed.any())

    @cache
    def closed_form(log_prior: float) -> Callable[[Array, float], Array]:
        return _gaussian_bound(space.at(np.append(start[:-1], log_prior)), marginals)

    def best_noise(log_prior: float) -> tuple[float, float, bool]:
        anchor = start[-1] if shared else log_prior
        bound, shift = closed_form(anchor), log_prior - anchor
        density = float(prior.log_density(log_prior)) if prior else 0.0
        if not problem.learned:
            return given[0], bound(given, shift)[0] + density, False
        return highest(lambda x: bound(x, shift) + density + space.tilt * x, low[0], high[0], 0.25)

    while True:
        found, log_prior = [], start[-1]
        if prior is not None:
            profile = np.vectorize(lambda x: best_noise(x)[1], otypes=[float])
            log_prior, _, is_flat = highest(profile, low[-1], high[-1], 1.0)
            found.append((log_prior, is_flat))
        log_noise, bound, is_flat = best_noise(log_prior)
        found = [(log_noise, is_flat)] * len(problem.learned) + found
        best = space.at(x := np.array([log for log, _ in found]))
        names = tuple(
            name for name, (_, is_flat) in zip(space.names, found, strict=True) if is_flat
        )
        # With next to no noise, columns that repeat make q's precision singular to rounding.
        is_risky = bool(problem.learned) and bool(log_noise >= start[0] + 5)
        with suppress(*[DomainError] * is_risky):
            end, converged = run(best, None, 0.0)
            gap = abs(space.height(x, end) - bound)
            agrees = converged and gap < 1e-3 * np.sqrt(problem.weights.sum())
            if not is_risky or agrees or problem.steps and not converged:
                return space.ended(x, end.q, converged, end.bound, names)
        high[0] = log_noise - 3


def _gaussian_bound(problem: Problem, marginals: Marginals) -> Callable[[Array, float], Array]:
    """The best q's bound, given values of log β and the log of a factor on δ.

    Where the prior is N(0, I), let the design be U diag(s) Vᵀ, and z = Uᵀy. Then

        2 log evidence = n log(β/2π) − β‖y − Uz‖² − Σ βz²/(1 + βs²) − Σ log(1 + βs²)

    (Bishop 2006, eq. 3.86). The last sum is the log determinant of q's precision, of which a
    diagonal q has only the diagonal.
    """
    blocks, (mean, S) = marginals.blocks, problem.prior
    A = np.vstack([(b.design * np.sqrt(b.w)).T for b in blocks])
    y = np.concatenate([np.sqrt(b.w) * (b.y - b.offset) for b in blocks]) - A @ mean
    prior = factorise(S)
    U, s, V = np.linalg.svd(A @ prior.spread.T if S.ndim == 2 else A / np.sqrt(S), False)
    fixed = Prior(0 * mean, problem.priors[0].fixed if problem.priors else 0 * mean)
    moving = 1 - 2 * fixed.values(prior.color(V))  # 1 for a direction whose prior is δ's, or 0
    z, n = y @ U, sum(b.w.sum() for b in blocks)
    rest = ((y - U @ z) ** 2).sum() if len(y) > len(s) else 0.0
    gains, follows, lost = s**2, moving, 0.0
    if problem.family.curvature_ndim == 1:
        diagonal = problem.prior.curvature(mean.size, 1)
        gains, lost = (A**2).sum(axis=0) / diagonal, np.log(diagonal).sum() - prior.log_det()
        follows = 1 - fixed.curvature(mean.size, 1) / diagonal

    def bound(log_noise: Array, log_factor: float) -> Array:
        beta = np.exp(log_noise)
        shrunk = z**2 / (1 + np.outer(beta, s**2 * np.exp(-log_factor * moving)))
        log_det = np.log1p(np.outer(beta, gains * np.exp(-log_factor * follows))).sum(axis=1) + lost
        return (n * (log_noise - LOG_2PI) - beta * (rest + shrunk.sum(axis=1)) - log_det) / 2

    return bound


def highest(
    f: Callable[[Array], Array], low: float, high: float, stride: float
) -> tuple[float, float, bool]:
    """Where f is highest, its value, and whether that is no peak but an end of the range."""
    from scipy.optimize import minimize_scalar

    grid = np.linspace(low, high, max(int((high - low) / stride), 0) + 2)
    values = np.nan_to_num(f(grid), nan=-np.inf)
    edged = np.r_[-np.inf, values, -np.inf]
    tops = np.flatnonzero((values >= edged[:-2]) & (values >= edged[2:]))
    peaks = [(values.max(), grid[values.argmax()])]
    for i in tops[np.argsort(-values[tops])][:3]:
        around = grid[max(i - 1, 0)] - grid[i], grid[min(i + 1, len(grid) - 1)] - grid[i]
        best = minimize_scalar(
            lambda h, i=i: -f(grid[i : i + 1] + h)[0], bounds=around, options={"xatol": 1e-8}
        )
        peaks.append((-best.fun, grid[i] + best.x))
    value, x = max(peaks)
    if values[-1] < value - _FLAT:
        return x, value, bool(values[0] > value - _FLAT)
    first = np.argmax(values >= value - _FLAT)  # On a plateau, going further only loses digits.
    return grid[first], values[first], True
