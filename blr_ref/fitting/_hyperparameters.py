"""The dispersions and the prior precision δ with the highest evidence bound.

The bound can have several peaks: at one the prior holds θ small and the rest of y counts as noise,
and at another θ is large and the noise small. So walking uphill is not enough. With Gaussian noise
the bound has a closed form, which is scanned whole. Otherwise the search walks uphill from a first
guess, and again from each peak along a ladder of ever weaker priors.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from .._base.checks import DomainError
from .._base.types import Array
from ..families.gaussian import LOG_2PI, GaussianFamily
from ..families.precision import DensePrecision, DiagonalPrecision
from ..problems.prior import Prior
from ._objective import Objective, Point
from ._problem import Problem

_FLAT = 1e-6  # nats: a smaller rise is none
_SCOUTING = 60  # steps for a run that only looks for another peak


class Run(NamedTuple):
    objective: Objective
    point: Point
    converged: bool


class Settle(Protocol):
    def __call__(self, objective: Objective, q: GaussianFamily | None, steps: int = ...) -> Run: ...


def search(problem: Problem, objective: Objective, settle: Settle) -> tuple[Run, tuple[str, ...]]:
    """Return the best run, and the names of what found no peak."""
    if not problem.learned and problem.auto is None:
        return settle(objective, None), ()
    space = _Space(problem, objective, settle)
    run, stuck = space.scan() if problem.likelihood.is_conjugate else space.explore()
    return run, tuple(name for name, is_stuck in zip(space.names, stuck, strict=True) if is_stuck)


class _Space:
    """Its points x hold the logarithms of the learned dispersions, and then that of δ."""

    def __init__(self, problem: Problem, objective: Objective, settle: Settle) -> None:
        self.problem, self.objective, self.settle = problem, objective, settle
        self.names, likelihood, units = problem.learned, problem.likelihood, np.zeros(1)
        if likelihood.in_units_of_y:  # Outliers, or a mean far from 0, give y several sizes.
            y = problem.y if problem.offset is None else problem.y - problem.offset
            sizes = np.array([np.median(abs(y - np.median(y))), abs(y - y.mean()).max()])
            sizes = np.append(sizes[sizes > 1e-14 * abs(y).max()], abs(y).max() or 1.0)
            units = np.log(sizes)
        start, limits = [np.log(likelihood.dispersion[name]) for name in self.names], []
        for name in self.names:
            shifts = likelihood.dispersion_powers.get(name, 0) * units
            limits.append(np.log(likelihood.dispersion_bounds[name]) + np.sort(shifts)[[0, -1]])
        if problem.auto is not None:
            squares = np.sum([b.curvature(b.w, 1) for b in objective.blocks], 0)[problem.auto]
            logs = np.log(squares[squares > 0] if squares.any() else np.ones(1)) - 2 * units[0]
            self.names += ("prior_precision",)
            start.append(logs.max() - np.log(problem.weights.sum()))  # outputs of y's own size
            limits.append(np.array([logs.min() - 50, logs.max() + 25]))
        self.low, self.high = np.transpose(limits)
        self.start = np.clip(start, self.low, self.high)

    def at(self, x: Array) -> Objective:
        likelihood, prior = self.problem.likelihood, self.problem.prior
        if learned := self.problem.learned:
            values = np.exp(x).tolist()
            likelihood = likelihood.with_dispersion(**dict(zip(learned, values, strict=False)))
        if (auto := self.problem.auto) is not None:
            prior = prior._replace(precision=np.where(auto, np.exp(x[-1]), prior.precision))
        return replace(self.objective, likelihood=likelihood, prior=prior)

    def scan(self) -> tuple[Run, list[bool]]:
        """Gaussian noise: the best β for each δ, and the best of those."""
        problem, high = self.problem, self.high.copy()
        given = np.log(problem.likelihood.bend(np.zeros(1), np.zeros(1)))
        shared = problem.auto is not None and problem.auto.all()  # Then one SVD serves every δ.

        @cache
        def closed_form(log_prior: float) -> Callable[[Array, float], Array]:
            return _gaussian_bound(self.at(np.append(self.start[:-1], log_prior)), problem.family)

        def best_noise(log_prior: float) -> tuple[float, float, bool]:
            anchor = self.start[-1] if shared else log_prior
            bound, shift = closed_form(anchor), log_prior - anchor
            if not problem.learned:
                return given[0], bound(given, shift)[0], False
            return highest(lambda logs: bound(logs, shift), self.low[0], high[0], 0.25)

        while True:
            found, log_prior = [], self.start[-1]
            if problem.auto is not None:
                profile = np.vectorize(lambda x: best_noise(x)[1], otypes=[float])
                log_prior, _, is_flat = highest(profile, self.low[-1], high[-1], 1.0)
                found.append((log_prior, is_flat))
            log_noise, bound, is_flat = best_noise(log_prior)
            found = [(log_noise, is_flat)] * len(problem.learned) + found
            objective, stuck = self.at(np.array([x for x, _ in found])), [s for _, s in found]
            if not problem.learned or log_noise < self.start[0] + 5:
                return self.settle(objective, None), stuck
            # With next to no noise, columns that repeat make q's precision singular to rounding.
            with suppress(DomainError):
                run = self.settle(objective, None)
                if abs(run.point.bound - bound) < 1e-3 * np.sqrt(problem.weights.sum()):
                    return run, stuck
                if problem.steps and not run.converged:
                    return run, stuck
            high[0] = log_noise - 3

    def explore(self) -> tuple[Run, list[bool]]:
        """Any other likelihood: the highest of the peaks that several starts lead to."""
        peaks = [self._ascend(self.start, self.settle(self.at(self.start), None))]
        for x, q in self._other_starts(*peaks[0]):
            with suppress(DomainError):
                peaks.append(self._ascend(x, self.settle(self.at(x), q)))
        x, run = max(peaks, key=lambda peak: peak[1].point.bound)
        # If rounding stopped the walk, the bound is still rising.
        steep = abs(self._slopes(x, run.point.q)) > 0.1 + 1e-3 * self.problem.weights.sum()
        stuck = (steep & (run.converged or not self.problem.steps)).tolist()
        for i in range(len(x)):  # A peak is higher than both ends of its range.
            for end in self.low[i], self.high[i]:
                there = np.where(np.arange(len(x)) == i, end, x)
                if i == len(self.problem.learned):  # q narrows with δ, so cannot be held.
                    share = np.exp(x[i]) * run.point.q.factorised.variances()[self.problem.auto]
                    stuck[i] |= bool(abs(end - x[i]) < 1e-3 or share.min() > 1 - 1e-3)
                else:
                    stuck[i] |= self._misfits([there], run.point.q)[0] < run.point.misfit + 1e-3
        return run, stuck

    def _other_starts(self, x: Array, run: Run) -> list[tuple[Array, GaussianFamily]]:
        """Weaken the prior by degrees: a learned δ tenfold at a time, any other more quickly."""
        starts, (objective, point, _) = [], run
        bounds, first, rung = [np.inf, point.bound], point, x
        with suppress(DomainError):
            for _ in range(16):
                prior = objective.prior
                if self.problem.auto is None:
                    objective = replace(objective, prior=Prior(prior.mean, prior.precision / 1e4))
                elif (rung := np.append(rung[:-1], rung[-1] - np.log(10)))[-1] > self.low[-1]:
                    objective = self.at(rung)
                _, new, converged = self.settle(objective, point.q, _SCOUTING)
                if self.problem.auto is not None and new.bound > bounds[-1] < bounds[-2]:
                    starts.append((rung, new.q))  # It has crossed a valley.
                bounds.append(new.bound)
                point = new
                if not converged or self._is_weak_enough(objective, point, bounds[1:]):
                    break
        # A much closer fit calls for other dispersions, under which it may be worth its price.
        is_closer = point.misfit < first.misfit - 1
        if self.problem.learned and is_closer and objective.rows > point.q.mean.size:
            from scipy.optimize import minimize

            limits = list(zip(self.low, self.high, strict=True))
            S = point.q.precision  # It narrows to a point, as the noise may be far smaller.
            q = type(point.q)(point.q.mean, precision=1e12 * (np.diag(S) if S.ndim == 2 else S))
            total = self.problem.weights.sum()
            x = minimize(lambda x: self._misfits([x], q)[0] / total, x, bounds=limits).x
            if (auto := self.problem.auto) is not None:
                x[-1] = -np.log(np.mean((q.mean - objective.prior.mean)[auto] ** 2))
            starts.append((np.clip(x, self.low, self.high), q))
        return starts

    def _is_weak_enough(self, objective: Objective, point: Point, bounds: list[float]) -> bool:
        if (auto := self.problem.auto) is None:
            return len(bounds) > 3
        # A discrete y has a misfit of at least 0, so the bound is at most −KL, which only falls.
        is_discrete = objective.likelihood.is_count or objective.likelihood.n_classes == 2
        left = (objective.prior.precision * point.q.factorised.variances())[auto].sum()
        is_resolved = self.problem.family == "full" and left < 0.01  # in every direction
        return is_resolved or is_discrete and point.bound + point.misfit < max(bounds)

    def _ascend(self, x: Array, run: Run) -> tuple[Array, Run]:
        """Walk uphill, in a box that moves along so that each run starts near its answer."""
        from scipy.optimize import minimize

        def downhill(trial: Array) -> tuple[float, Array]:
            nonlocal x, run
            new = run if (trial == x).all() else self.settle(self.at(trial), run.point.q)
            if new.point.bound > run.point.bound - 1e-12 * abs(run.point.bound):
                x, run = trial.copy(), new
            return -new.point.bound / size, -self._slopes(trial, new.point.q) / size

        for _ in range(40):
            box = np.clip([x - 2, x + 2], self.low, self.high)
            size = max(1.0, abs(self._slopes(x, run.point.q)).max())  # so the first stride is 1
            options = {"gtol": 1e-5 / size, "ftol": 1e-14, "maxls": 8, "maxfun": 60}
            with suppress(DomainError):
                minimize(downhill, x, jac=True, method="L-BFGS-B", bounds=box.T, options=options)
            if not ((abs(box - x) < 1e-3) & (box > self.low) & (box < self.high)).any():
                return x, run
        return x, run._replace(converged=False)

    def _slopes(self, x: Array, q: GaussianFamily) -> Array:
        """At the best q, the bound's slope in a hyperparameter is its partial derivative."""
        nudges = 1e-4 * np.eye(len(x))[: len(self.problem.learned)]
        down, up = self._misfits([*(x - nudges), *(x + nudges)], q).reshape(2, -1)
        if (auto := self.problem.auto) is None:
            return (down - up) / 2e-4
        squares = ((q.mean - self.problem.prior.mean) ** 2 + q.factorised.variances())[auto]
        return np.append((down - up) / 2e-4, (1 - np.exp(x[-1]) * squares).sum() / 2)

    def _misfits(self, xs: list[Array], q: GaussianFamily) -> Array:
        """Σ w E[ℓ] under one q, for each x."""
        likelihoods, total = [self.at(x).likelihood for x in xs], np.zeros(len(xs))
        for block in self.objective.blocks if xs else ():
            m, v = block.marginals(q)
            total += [block.w @ each.expected(m, v, block.y)[0] for each in likelihoods]
        return total


def _gaussian_bound(objective: Objective, family: str) -> Callable[[Array, float], Array]:
    """The best q's bound, given values of log β and the log of a factor on the prior's precision.

    Where the prior is N(0, I), let the design be U diag(s) Vᵀ, and z = Uᵀy. Then

        2 log evidence = n log(β/2π) − β‖y − Uz‖² − Σ βz²/(1 + βs²) − Σ log(1 + βs²)

    (Bishop 2006, eq. 3.86). The last sum is the log determinant of q's precision, of which a
    diagonal q has only the diagonal.
    """
    blocks, (mean, S) = objective.blocks, objective.prior
    A = np.vstack([(b.design * np.sqrt(b.w)).T for b in blocks])
    y = np.concatenate([np.sqrt(b.w) * (b.y - b.offset) for b in blocks]) - A @ mean
    prior = DensePrecision(S) if S.ndim == 2 else DiagonalPrecision(S)
    U, s, _ = np.linalg.svd(A @ prior.spread.T if S.ndim == 2 else A / np.sqrt(S), False)
    z, n = y @ U, sum(b.w.sum() for b in blocks)
    rest = ((y - U @ z) ** 2).sum() if len(y) > len(s) else 0.0
    gains, lost = s**2, 0.0
    if family == "diagonal":
        diagonal = objective.prior.curvature(mean.size, 1)
        gains, lost = (A**2).sum(axis=0) / diagonal, np.log(diagonal).sum() - prior.log_det()

    def bound(log_noise: Array, log_factor: float) -> Array:
        ratio = np.exp(log_noise - log_factor)[:, None]
        squares = np.exp(log_noise) * (rest + (z**2 / (1 + ratio * s**2)).sum(axis=1))
        return (n * (log_noise - LOG_2PI) - squares - np.log1p(ratio * gains).sum(1) - lost) / 2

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
