"""The rule for softmax regression and nonlinear models, whose averages need draws.

For a linear softmax or a small model G is the Hessian, and the fixed point maximises the evidence
bound. For a network or a large model G is the Gauss–Newton matrix, near one mode of many. Draws are
dear, so hyperparameters do not wait for q to rest, and move with each step.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._base.twins import speed_up
from ..._base.types import Array
from ...families.diagonal import DiagonalGaussian
from ...families.gaussian import GaussianFamily
from ...problems.likelihoods import Softmax
from ...problems.loss import Loss, finite
from ...rule.acceleration import with_momentum
from ...rule.converge import converge
from ...rule.estimators import FixedDraws, Moments
from ...rule.iterate import Iterate, factorise
from ...rule.mode import AtMean
from ...rule.stopping import Limits
from .hyperparameters import Hyperparameters
from .problem import Problem, Record, Solution, examples_of
from .softmax import LogitDraws
from .starts import near_mode, with_noise

_STEPS = 500
# Under a wide prior a network's spare units drift without end, waking only in rare draws, so no
# sample finds q at rest. Unless `steps` is given, stop after the work of so many largest steps.
_LARGE_STEPS = 32
_MOST_NOISE = 2**24  # numbers held at once


class ParameterDraws(FixedDraws):
    """Draws of θ, on a compiled twin if there is one. To that, a noise level is a weight."""

    def value(self, q: GaussianFamily, loss: Loss) -> float:
        weighted, constant = _weighted(loss)
        return super().value(q, weighted) + constant

    def moments(self, q: GaussianFamily, loss: Loss) -> Moments:
        return super().moments(q, _weighted(loss)[0])


def _weighted(loss: Loss) -> tuple[Loss, float]:
    examples = examples_of(loss)
    likelihood, weight, constant = examples.likelihood.as_weighted()
    weighted = speed_up(replace(examples, likelihood=likelihood, w=weight * examples.w))
    return Loss.of(weighted), constant * examples.n_outputs * float(examples.w.sum())


def draws_for(problem: Problem, rng: np.random.Generator, n: int | None = None) -> FixedDraws:
    """The estimator that suits the problem, with n draws or as many as it should start from."""
    d, is_network = problem.model.n_params, problem.model.has_hidden_units
    by_logits = _is_linear_softmax(problem)
    by_stein = not (by_logits or (is_network or d > 50) and problem.likelihood.has_bend)
    first, most, dense = (128, 2**13, 2000) if _has_hessian(problem) else (32, 2**11, 500)
    most = min(most, _MOST_NOISE // d)
    n = min(n or max(first, 4 * d * by_stein), most)
    if by_logits:
        return LogitDraws(problem.n_outputs - 1, n, most, rng, dense_up_to=dense)
    curvature = "reparameterization" if by_stein else "gauss_newton"
    return ParameterDraws(d, n, most, rng, curvature=curvature, dense_up_to=dense)


def _is_linear_softmax(problem: Problem) -> bool:
    return problem.model.has_coefficients and type(problem.likelihood) is Softmax


def _has_hessian(problem: Problem) -> bool:
    is_small = problem.model.n_params <= 50 or not problem.likelihood.has_bend
    return _is_linear_softmax(problem) or is_small and not problem.model.has_hidden_units


@dataclass(eq=False)
class _Learning(Iterate):
    """An iterate that is at rest only if the hyperparameters are too."""

    space: Hyperparameters

    @cached_property
    def distance(self) -> float:
        return super().distance + self.space.move(self.space.of(self.loss), self).gain


def solve(problem: Problem, rng: np.random.Generator, record: Record) -> Solution:
    """Run the rule until fresh draws agree that q is at rest, or the steps run out."""
    space = Hyperparameters(problem._replace(likelihood=with_noise(problem, 0.1)))
    draws, d = draws_for(problem, rng), problem.model.n_params
    x, q = _start(space, isinstance(draws, LogitDraws), rng)
    limits = Limits(
        tolerance=(1e-3 if _has_hessian(problem) else 1e-2) * d,
        steps=problem.steps or _STEPS,
        slack=0.02 * d,
        budget=np.inf if problem.steps else _LARGE_STEPS * draws.most_draws,
        longest=0.8,
        shortest=2.0**-20,
        regrowth=1.25,
    )

    def adjust(recent: Sequence[Iterate], q: GaussianFamily, rho: float) -> Iterate:
        new = with_momentum(recent, q, rho)
        if space.names and new.bound > recent[-1].bound - limits.slack:
            new = _learn(space, new, rho)
        return _dilated(new, limits.slack) if isinstance(draws, LogitDraws) else new

    start = _Learning(q, space.at(x).loss, draws, space)
    end, converged = converge(start, limits, adjust, lambda now: record(now.bound))
    # q has adapted to its own draws, which flatter its bound.
    fresh = replace(end, estimator=draws_for(problem, rng, max(2 * end.estimator.n_draws, 2048)))
    return space.solution(space.of(end.loss), end, converged, fresh.bound)


def _learn(space: Hyperparameters, now: Iterate, rho: float) -> Iterate:
    """A share ρ of the hyperparameters' move. S holds δ, and follows it."""
    x, q = space.of(now.loss), now.q
    risk = space.at(np.clip(x + rho * space.move(x, now).step, space.low, space.high)).loss
    before, after = (
        loss.prior.curvature(q.mean.size, q.curvature_ndim) for loss in (now.loss, risk)
    )
    return replace(now, q=q.of(q.mean, factorise(q.precision + (after - before))), loss=risk)


def _dilated(now: Iterate, margin: float) -> Iterate:
    """Stretch q away from the origin, if that clearly raises the bound.

    Separable classes confine θ to a cone. Up it the mean and the spread each wait for the other
    to grow, so the rule alone would creep. The prior's share of the precision is left as it is.
    """
    q, c = now.q, 1.25
    S0 = now.loss.prior.curvature(q.mean.size, q.curvature_ndim)
    new = now.at(q.of(c * q.mean, factorise(S0 + (q.precision - S0) / c**2)))
    return new if new.bound > now.bound + margin else now


def _start(
    space: Hyperparameters, is_convex: bool, rng: np.random.Generator
) -> tuple[Array, GaussianFamily]:
    """A narrow q: at the prior's mean for a softmax, and otherwise near a mode."""
    x, problem, n = space.start, space.at(space.start), len(space.problem.learned)
    if problem.start is not None:
        return x, problem.start
    prior = (risk := problem.loss).prior
    mean = prior.mean if is_convex else near_mode(problem, risk, rng, networks=1)
    kind = "gauss_newton" if problem.likelihood.has_bend else "empirical_fisher"
    at_mean = AtMean(lambda q, loss: abs(loss.data_term.curvature(kind, q.mean, 1)))
    point = DiagonalGaussian(mean, precision=1.0)
    # The noise rises to that of the mode's errors, but no further than y's whole spread.
    whole = space.of(problem._replace(likelihood=with_noise(problem, 1.0)).loss)
    low, high = np.sort([x, whole], axis=0)
    for _ in range(5 if n else 0):
        x = np.clip(x + space.move(x, Iterate(point, space.at(x).loss, at_mean)).step, low, high)
    precision: Array = prior.curvature(mean.size, 1) + at_mean.curvature(point, space.at(x).loss)
    if problem.model.has_hidden_units:  # A unit idle at the mode has curvature only nearby.
        precision = precision + precision.mean()
    precision = finite("curvature", precision if is_convex else 10 * precision)
    return x, problem.family(mean, precision=precision)
