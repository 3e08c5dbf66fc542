"""Laplace's Gaussian at a mode m, with Gauss–Newton curvature (MacKay 1992; Immer et al. 2021).

    S = S₀ + Σᵢ wᵢ JᵢᵀBᵢJᵢ,    log evidence ≈ log p(y | m) + log p(m) − ½ log det(S/2π)

Jᵢ = ∂fᵢ/∂θ and Bᵢ = ∂²ℓᵢ/∂f², both at m. This S is the Hessian for the model's tangent at m, so q
is a posterior for that tangent and must predict through it: see `_predict.Linearised`.

What is learned climbs this evidence with m held, and m then follows. As in MacKay's method, that
leaves out how the curvature changes as the mode moves.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from .._base.checks import DomainError
from .._base.types import Array
from ..families.gaussian import GaussianFamily
from ..families.named import FAMILIES
from ..problems.curvature import blocks, sandwich
from ..problems.likelihoods import Likelihood
from ._problem import Problem, Solution
from ._starts import dispersion_limits, scattered, with_noise

_STEPS, _ITERATIONS = 200, 50  # A step is so many iterations of L-BFGS, under one curvature.
_TOLERANCE = 1e-5  # on the distance to the mode, in standard deviations
_ROUNDING = 1e-2  # the same, when the loss can fall no further
_ROUNDS, _FLAT = 200, 1e-4  # of learning; and the evidence's slope at which it ends
_DELTA = "prior_precision"


class _Point(NamedTuple):
    q: GaussianFamily
    evidence: float
    loss: float
    gap: float  # the length of Newton's step, in standard deviations


@np.errstate(all="ignore")  # A trial θ may overflow; its loss is then infinite.
def solve(problem: Problem, rng: np.random.Generator) -> Solution:
    """Find a mode, and then move what is learned and the mode in turn until both are at rest."""
    history: list[float] = []
    limits = _limits(problem)
    problem = problem._replace(
        likelihood=with_noise(problem, 1 if problem.model.is_linear else 0.1)
    )
    point, converged = _mode(problem, _start(problem, rng), history)
    is_flat, kept = not limits, len(history)
    with suppress(DomainError):  # With next to no noise, S is singular to rounding.
        for _ in range(_ROUNDS if limits else 0):
            new, is_flat = _learn(problem, point, limits)
            if is_flat:
                break
            point, converged = _mode(new, point.q.mean, history)
            problem, kept = new, len(history)
    found = problem.prior, problem.likelihood, _peakless(problem, limits)
    return Solution(point.q, np.array(history[:kept]), converged and is_flat, *found)


def _laplace(problem: Problem, m: Array) -> _Point:
    """The Gaussian at m, and its evidence."""
    model, prior, family = problem.model, problem.prior, FAMILIES[problem.family]
    loss, g = _loss(problem, m)
    if loss == np.inf:
        raise DomainError("the loss overflows.")
    B = (bends(problem.likelihood, _forward(problem, m)[0], problem.y).T * problem.weights).T
    S = prior.curvature(m.size, family.curvature_ndim)
    for rows in blocks(len(B), problem.n_outputs * m.size):
        S = S + sandwich(model.jacobian(m, problem.X[rows]), B[rows], S.ndim)
    q = family(m, precision=S)
    S0 = prior.precision
    log_det = np.linalg.slogdet(S0)[1] if prior.is_full else np.log(S0).sum()
    evidence = -loss + (log_det - q.factorised.log_det()) / 2
    return _Point(q, float(evidence), loss, float(np.sqrt(g @ q.factorised.solve(g))))


def _forward(problem: Problem, theta: Array) -> tuple[Array, object]:
    f, tape = problem.model.forward(theta, problem.X)
    return f if problem.offset is None else f + problem.offset, tape


def _loss(problem: Problem, theta: Array) -> tuple[float, Array]:
    """−log p(y | θ) + (θ − m₀)ᵀS₀(θ − m₀)/2, and its gradient."""
    (f, tape), likelihood, w = _forward(problem, theta), problem.likelihood, problem.weights
    value = (w @ likelihood.value(f, problem.y)).sum() + problem.prior.values(theta)
    g = problem.model.backward(theta, tape, (likelihood.slope(f, problem.y).T * w).T)
    g = g + problem.prior.gradient(theta)
    return (float(value), g) if np.isfinite(value + g.sum()) else (np.inf, 0 * theta)


def bends(likelihood: Likelihood, f: Array, y: Array) -> Array:
    """B for each row. Where a loss curves downward, as Student's t does at an outlier, it is 0."""
    if likelihood.has_bend:
        B = likelihood.bend(f, y)
    else:  # by differences of the slope, one output at a time
        nudges = 1e-5 * np.eye(f[0].size)
        columns = [likelihood.slope(f + h, y) - likelihood.slope(f - h, y) for h in nudges]
        B = np.stack(columns, axis=-1) / 2e-5 if f.ndim == 2 else columns[0] / 2e-5
    if np.ndim(B) < 3:
        return np.maximum(B, np.zeros(f.shape))
    values, V = np.linalg.eigh(B)
    return V * np.maximum(values, 0)[:, None] @ V.swapaxes(1, 2)


def _mode(problem: Problem, theta: Array, history: list[float]) -> tuple[_Point, bool]:
    """Descend in coordinates where the latest q is N(0, I), so that the first move is Newton's."""
    point = _laplace(problem, theta)
    for _ in range(problem.steps or _STEPS):
        q, before = point.q, point.loss
        root = q.factorised.spread if q.curvature_ndim == 2 else q.std
        point = _laplace(problem, _descend(problem, q.mean, root, _ITERATIONS))
        history.append(point.evidence)
        problem.tick()
        if point.gap < _TOLERANCE:
            return point, True
        if problem.model.has_kinks and before - point.loss < _ROUNDING**2:
            return point, True  # At a kink, a mode's gradient need not vanish.
        if not point.loss < before:
            return point, point.gap < _ROUNDING
    return point, False


def _descend(problem: Problem, start: Array, root: Array, iterations: int) -> Array:
    """L-BFGS over z, where θ = start + Rᵀz. A diagonal R is given as a vector."""
    from scipy.optimize import minimize

    times = np.matmul if root.ndim == 2 else np.multiply

    def loss(z: Array) -> tuple[float, Array]:
        value, g = _loss(problem, start + times(z, root))
        return value, times(root, g)

    options = {"maxiter": iterations, "ftol": 0.0, "gtol": _TOLERANCE / 10 / np.sqrt(start.size)}
    z = minimize(loss, 0 * start, jac=True, method="L-BFGS-B", options=options).x
    return start + times(z, root)


def _start(problem: Problem, rng: np.random.Generator) -> Array:
    """The prior's mean for a linear model, and otherwise the best of four short descents."""
    if problem.model.is_linear:
        return problem.prior.mean
    starts = scattered(problem, rng, networks=4)
    ends = [_descend(problem, start, np.ones(start.size), 300) for start in starts]
    return min(ends, key=lambda theta: _loss(problem, theta)[0])


def _limits(problem: Problem) -> dict[str, Array]:
    """The least and the most for all that is learned."""
    return dispersion_limits(problem) | (
        {} if problem.auto is None else {_DELTA: np.array([1e-30, 1e30])}
    )


def _value(problem: Problem, name: str) -> float:
    if name == _DELTA:
        return float(problem.prior.precision[problem.auto][0])
    return problem.likelihood.dispersion[name]


def _with(problem: Problem, name: str, value: float) -> Problem:
    if name == _DELTA and problem.auto is not None:
        precision = np.where(problem.auto, value, problem.prior.precision)
        return problem._replace(prior=problem.prior._replace(precision=precision))
    return problem._replace(likelihood=problem.likelihood.with_dispersion(**{name: value}))


def _learn(problem: Problem, point: _Point, limits: dict[str, Array]) -> tuple[Problem, bool]:
    """Newton's step in each logarithm, by at most a factor of 4; and whether none was needed."""
    new, is_flat, h = problem, True, 1e-3
    for name, (low, high) in limits.items():
        value = _value(problem, name)
        near = (_with(problem, name, value * np.exp(u)) for u in (-h, h))
        below, above = (_laplace(other, point.q.mean).evidence for other in near)
        slope, bend = (above - below) / (2 * h), (2 * point.evidence - above - below) / h**2
        if abs(slope) > _FLAT and value != (high if slope > 0 else low):
            # Half a step if there are several, as each is blind to the others' moves.
            move = slope / max(bend, abs(slope) / np.log(4)) / min(len(limits), 2)
            is_flat &= abs(move) < _FLAT
            new = _with(new, name, float(np.clip(value * np.exp(move), low, high)))
    return new, is_flat


def _peakless(problem: Problem, limits: dict[str, Array]) -> tuple[str, ...]:
    """What ended at a limit, or as a noise so small that the model fits y exactly."""
    names = [name for name, ends in limits.items() if _value(problem, name) in ends]
    for name in problem.learned:
        power = problem.likelihood.dispersion_powers.get(name)
        if power and _value(problem, name) ** (1 / power) < 1e-5 * np.std(problem.y):
            names.append(name)
    return tuple(dict.fromkeys(names))
