"""Learn the likelihood's dispersions and the prior's precision δ, by raising the evidence bound.

At the best q, the bound's slope in a hyperparameter is its partial derivative. So hold q, move the
hyperparameters, and let q follow: this is variational EM. In logarithms, a dispersion takes
Newton's step on E_q[ℓ], and δ takes MacKay's (1992),

    δ ← γ/(m − m₀)ᵀP(m − m₀),    γ = rank P − δ tr(PΣ),

for a prior of precision δP, where γ counts the parameters that the data determine. The default
prior's half-Cauchy counts as one more parameter: it adds 1/(1 + δ) above the line and below it.
"""

from collections import deque
from collections.abc import Callable
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..._base.checks import DomainError
from ..._base.types import Array
from ...families.gaussian import GaussianFamily
from ...problems.likelihoods import Likelihood
from ...problems.loss import Loss
from ...rule.acceleration import mixing
from ...rule.iterate import Iterate
from ..sites.site import Site
from .problem import Problem, Solution, examples_of, under

_NUDGE, _LONGEST, _ROUNDS = 1e-3, 2.0, 200  # The first two are of a logarithm.

# `converge` on a problem, from the last q, and no closer than so many nats
Run = Callable[[Problem, Iterate | None, float], tuple[Iterate, bool]]
Expected = Callable[[Iterate, Likelihood], float]  # E_q[ℓ] under another likelihood


def expected_loss(now: Iterate, likelihood: Likelihood) -> float:
    return now.estimator.value(now.q, under(now.loss, likelihood))


class Move(NamedTuple):
    step: Array
    slopes: Array  # of the bound; zero where a limit holds a hyperparameter back

    @property
    def gain(self) -> float:
        """The nats that it promises."""
        return float(self.slopes @ self.step) / 2


class Hyperparameters:
    """A point x holds the logarithms of the learned dispersions, and then that of δ."""

    def __init__(
        self, problem: Problem, squares: Array | None = None, expected: Expected = expected_loss
    ) -> None:
        """`squares` are those of a linear model's columns, summed, which tell δ's scale."""
        self.problem, self.of_rows, self.names = problem, expected, problem.learned
        self.prior = problem.priors[0] if problem.priors else None
        likelihood, units, limits = problem.likelihood, np.zeros(1), []
        if likelihood.in_units_of_y and len(problem.y):
            # Outliers, or a mean far from 0, give y several sizes.
            y = problem.y if problem.offset is None else problem.y - problem.offset
            sizes = np.array([np.median(abs(y - np.median(y))), abs(y - y.mean()).max()])
            units = np.log(np.append(sizes[sizes > 1e-14 * abs(y).max()], abs(y).max() or 1.0))
            units = np.append(units, [0.0] * bool(problem.earlier))  # The new rows may be few.
        start = [np.log(likelihood.dispersion[name]) for name in self.names]
        self.tilt = np.zeros(len(start))
        if problem.has_default_prior and problem.is_wide:
            # So many columns can fit y with no noise at all. A flat prior on the noise's scale,
            # and not on its logarithm, keeps the peak away from 0 (Chung et al. 2013).
            powers = map(likelihood.dispersion_powers.get, self.names)
            self.tilt = np.array([1 / power if power else 0.0 for power in powers])
        for name in self.names:
            shifts = likelihood.dispersion_powers.get(name, 0) * units
            limits.append(np.log(likelihood.dispersion_bounds[name]) + np.sort(shifts)[[0, -1]])
        if self.prior is not None and self.prior.limits:
            start.append(np.log(self.prior.start))
            limits.append(np.log(self.prior.limits))
        elif self.prior is not None and problem.earlier:
            start.append(np.log(self.prior.strength(problem.prior.precision)))
            limits.append(np.array([min(start[-1], 0) - 25, max(start[-1], 25)]))
        elif self.prior is not None:
            logs = np.log([problem.weights.sum()])
            if squares is not None and (squares := squares[self.prior.shape > 0]).any():
                logs = np.log(squares[squares > 0]) - 2 * units[0]
            start.append(logs.max() - np.log(problem.weights.sum()))  # outputs of y's own size
            limits.append(np.array([logs.min() - 50, logs.max() + 25]))
        self.names += ("prior_precision",) * bool(self.prior)
        self.low, self.high = np.reshape(limits, (-1, 2)).T
        self.start = np.clip(start, self.low, self.high)

    def at(self, x: Array) -> Problem:
        prior = self.prior.at(np.exp(x[-1])) if self.prior else self.problem.prior
        return self.problem._replace(likelihood=with_logs(self.problem, x), prior=prior)

    def of(self, risk: Loss) -> Array:
        """The reverse of `at`."""
        values = [examples_of(risk).likelihood.dispersion[name] for name in self.problem.learned]
        if self.prior is None:
            return np.log(values)
        whole = Site(0.0, self.prior.mean, risk.prior.precision)
        whole = whole - self.problem.earlier.site if self.problem.earlier else whole
        return np.log([*values, max(self.prior.strength(whole.precision), np.exp(self.low[-1]))])

    def log_density(self, x: Array) -> float:
        """Of the prior on x itself."""
        tilted = self.tilt @ x[: len(self.tilt)]
        return float(tilted + (self.prior.log_density(x[-1]) if self.prior else 0.0))

    def height(self, x: Array, now: Iterate) -> float:
        """What is climbed."""
        return now.bound + self.at(x).folded()[1] + self.log_density(x)

    def expected(self, now: Iterate, likelihood: Likelihood) -> float:
        """E_q[ℓ] of all rows, earlier ones too."""
        earlier = self.problem.earlier
        return self.of_rows(now, likelihood) - (
            earlier.log_likelihood(likelihood) if earlier else 0
        )

    def move(self, x: Array, now: Iterate) -> Move:
        return self.newton(x, now.q, *differences(self.at(x), now, self.expected))

    def newton(self, x: Array, q: GaussianFamily, gradient: Array, hessian: Array) -> Move:
        """The step from x, given the derivatives of E_q[ℓ] in the dispersions."""
        n, step, slopes = len(gradient), np.zeros(len(x)), np.zeros(len(x))
        gradient = gradient - self.tilt
        at_low, at_high = x < self.low + 1e-9, x > self.high - 1e-9
        free = np.flatnonzero(np.where(gradient > 0, ~at_low[:n], ~at_high[:n]))
        values, vectors = np.linalg.eigh(hessian[np.ix_(free, free)])
        slopes[free] = -gradient[free]
        along = slopes[free] @ vectors
        step[free] = vectors @ (along / np.maximum(abs(values), abs(along) / _LONGEST + 1e-12))
        if self.prior is not None:
            gamma, size = self._gamma_and_size(x, q)
            if self.prior.limits:
                gamma, size = gamma + expit(-x[-1]), size + expit(x[-1])
            if not (at_high if gamma > size else at_low)[-1]:
                ratio = np.clip(gamma / max(size, 1e-300), np.exp(-_LONGEST), np.exp(_LONGEST))
                step[-1], slopes[-1] = np.log(ratio), (gamma - size) / 2
        return Move(step, slopes)

    def _gamma_and_size(self, x: Array, q: GaussianFamily) -> tuple[float, float]:
        assert self.prior is not None
        away = q.mean - self.prior.mean
        penalty = Site(0.0, 0 * away, np.exp(x[-1]) * self.prior.shape)
        return self.prior.rank - penalty.spread(q), -2 * penalty.log(away)

    def climb(
        self, x: Array, run: Run, now: Iterate | None, tolerance: float = 1e-13
    ) -> tuple[Array, Iterate, bool]:
        """Move x, and run the rule, in turn. Anderson's mixing hastens the way.

        q need only be far nearer to its rest than x is.
        """
        now, _ = run(self.at(x), now, 1e-4)
        recent: deque[tuple[Array, Move]] = deque(maxlen=len(x) + 1)
        past: list[tuple[float, float]] = []
        for _ in range(_ROUNDS):
            try:
                past.append(((move := self.move(x, now)).gain, here := self.height(x, now)))
                # Rounding errors may hold the gain up, while the bound goes nowhere.
                is_stalled = len(past) > 4 and past[-5][0] <= min(gain for gain, _ in past[-4:])
                if move.gain < tolerance or is_stalled and abs(here - past[-5][1]) < 1e-5:
                    break
                recent.append((x, move))
                for target in _extrapolations(recent):
                    found = run(
                        self.at(new := np.clip(target, self.low, self.high)),
                        now,
                        1e-4 * min(move.gain, 1),
                    )
                    if self.height(new, found[0]) > here - 1e-12 * abs(here):
                        break
            except DomainError:  # With next to no noise, q's precision is singular to rounding.
                break
            x, now = new, found[0]
        else:
            return x, now, False
        return (x, *run(self.at(x), now, tolerance / 1e4))

    def at_limits(self, x: Array) -> tuple[str, ...]:
        is_there = (x < self.low + 1e-9) | (x > self.high - 1e-9)
        return tuple(compress(self.names, is_there))

    def solution(self, x: Array, now: Iterate, converged: bool, bound: float) -> Solution:
        """What found no peak is still rising steeply, or would do as well further on."""
        problem, n, total = self.at(x), len(self.problem.learned), self.problem.weights.sum()
        is_stuck = np.isin(self.names, self.at_limits(x))
        if converged or not problem.steps:
            is_stuck |= abs(self.move(x, now).slopes) > 0.5 + 0.01 * total
        here = self.expected(now, problem.likelihood) if n else 0.0
        for i in range(n):
            for end in np.clip(x[i] + np.array([-_LONGEST, _LONGEST]), self.low[i], self.high[i]):
                there = with_logs(problem, np.where(np.arange(len(x)) == i, end, x))
                is_stuck[i] |= self.expected(now, there) < here + 1e-3 and not self.tilt[i]
        if self.prior is not None:  # q narrows with δ, so it cannot be held.
            is_stuck[-1] |= self._gamma_and_size(x, now.q)[0] < 0.1
        return self.ended(x, now.q, converged, bound, tuple(compress(self.names, is_stuck)))

    def ended(
        self, x: Array, q: GaussianFamily, converged: bool, bound: float, stuck: tuple[str, ...]
    ) -> Solution:
        problem = self.at(x)
        choice = (self.prior.name, float(np.exp(x[-1]))) if self.prior else None
        bounds = np.array([bound + problem.folded()[1]])
        return Solution(q, bounds, converged, problem.prior, problem.likelihood, stuck, choice)


def with_logs(problem: Problem, x: Array) -> Likelihood:
    values = np.exp(x).tolist()
    return problem.likelihood.with_dispersion(**dict(zip(problem.learned, values, strict=False)))


def differences(problem: Problem, now: Iterate, expected: Expected) -> tuple[Array, Array]:
    """The gradient and Hessian of E_q[ℓ] in the logarithms of the learned dispersions."""
    x = np.log([problem.likelihood.dispersion[name] for name in problem.learned])
    return central(lambda h: expected(now, with_logs(problem, x + h)), np.full(len(x), _NUDGE))


def central(f: Callable[[Array], float], nudges: Array) -> tuple[Array, Array]:
    """The gradient and Hessian of f at 0, by central differences."""
    here, moves = f(0 * nudges) if len(nudges) else 0.0, np.diag(nudges)

    def along(h: Array) -> tuple[float, float]:
        down, up = f(-h), f(h)
        return (up - down) / 2, up - 2 * here + down

    gradient, diagonal = np.reshape([along(h) for h in moves], (-1, 2)).T
    hessian = np.diag(diagonal)
    for i, j in combinations(range(len(nudges)), 2):
        mixed = along(moves[i] + moves[j])[1] - diagonal[i] - diagonal[j]
        hessian[i, j] = hessian[j, i] = mixed / 2
    if not np.isfinite(hessian).all():
        raise DomainError("the expected loss overflows.")
    return gradient / nudges, hessian / np.outer(nudges, nudges)


def _extrapolations(recent: deque[tuple[Array, Move]]) -> list[Array]:
    """Where to try next: a leap, if there is a past to judge by, and then the plain move."""
    x, move = recent[-1]
    if len(recent) == 1:
        return [x + move.step]
    xs, steps = np.array([x for x, _ in recent]), np.array([move.step for _, move in recent])
    leap = mixing(steps) @ (xs + steps) - x
    if not leap @ move.slopes > 0:  # The moves are not shrinking, so there is far to go.
        leap = move.step + 2 * (x - xs[-2])
    return [x + leap / max(1, abs(leap).max() / _LONGEST), x + move.step]
