"""Laplace's Gaussian at a mode m, with Gauss–Newton curvature (MacKay 1992; Immer et al. 2021).

    S = S₀ + Σᵢ wᵢ JᵢᵀBᵢJᵢ,    log evidence ≈ log p(y | m) + log p(m) − ½ log det(S/2π)

Jᵢ = ∂fᵢ/∂θ and Bᵢ = ∂²ℓᵢ/∂f², both at m. This S is the Hessian for the model's tangent at m, so q
is a posterior for that tangent and must predict through it: see `predict.Linearised`.

What is learned climbs this evidence with m held, and m then follows. As in MacKay's method, that
leaves out how the curvature changes as the mode moves.
"""

from dataclasses import dataclass

import numpy as np

from ..._base.types import Array
from ...families.gaussian import GaussianFamily
from ...problems.likelihoods import Likelihood
from ...problems.loss import Loss
from ...rule.converge import converge
from ...rule.iterate import Iterate, as_gaussian
from ...rule.mode import AtMean, Descending, Mode
from ...rule.stopping import Limits
from .hyperparameters import Hyperparameters
from .problem import Problem, Record, Solution, examples_of, under
from .starts import near_mode, with_noise

# A Newton step of 10⁻⁵ standard deviations; or of 10⁻², if the loss can fall no further
_LIMITS = Limits(tolerance=1e-5**2 / 2, rounding=1e-2**2 / 2, steps=200, shortest=1.0)
_ITERATIONS = 50  # of L-BFGS in a step, under one curvature


def solve(problem: Problem, rng: np.random.Generator, record: Record) -> Solution:
    """Find a mode, and then move what is learned and the mode in turn until both are at rest."""
    model, limits = problem.model, _LIMITS._replace(steps=problem.steps or _LIMITS.steps)
    if model.has_kinks:  # At a kink a mode's gradient need not vanish, so stop when ℓ is level.
        limits = limits._replace(slack=-1e-4, rounding=np.inf)
    problem = problem._replace(likelihood=with_noise(problem, 1 if model.is_linear else 0.1))
    descending = Descending(_ITERATIONS, 1e-6 / np.sqrt(model.n_params))

    def run(problem: Problem, last: Iterate | None, nats: float) -> tuple[Iterate, bool]:
        risk, mean = problem.loss, problem.prior.mean
        if not last and not model.is_linear:
            mean = near_mode(problem, risk, rng, networks=4)
        q = last.q if last else problem.family(mean, precision=1.0)
        start = Mode(q, risk, AtMean(_gauss_newton))
        end, converged = converge(
            start,
            limits._replace(tolerance=max(nats, limits.tolerance)),
            descending,
            lambda now: record(_at(now).bound),
        )
        return _at(end), converged

    space = Hyperparameters(problem, expected=_expected_loss)
    if not space.names:
        end, converged = run(problem, None, 0.0)
        return space.solution(space.start, end, converged, end.bound)
    x, end, converged = space.climb(space.start, run, None, tolerance=1e-9)
    return space.solution(x, end, converged, end.bound)


def _at(mode: Mode) -> Iterate:
    """Laplace's Gaussian, with his estimate of the evidence in place of a bound."""
    found, m = Iterate(mode.laplace, mode.loss, mode.estimator), mode.q.mean
    prior, joint = mode.loss.prior, mode.bound
    found.bound = joint + float(as_gaussian(prior, m.size).log_pdf(prior.mean) - found.q.log_pdf(m))
    return found


def _expected_loss(now: Iterate, likelihood: Likelihood) -> float:
    """E_q[ℓ] to second order, ℓ(m) + tr(GΣ)/2. Its slope in a dispersion is the evidence's."""
    q, risk = now.q, under(now.loss, likelihood)
    spread = q.covariance if q.curvature_ndim == 2 else q.factorised.variances()
    return now.estimator.value(q, risk) + float((_gauss_newton(q, risk) * spread).sum()) / 2


def _gauss_newton(q: GaussianFamily, risk: Loss) -> Array:
    convex = under(risk, Convex(examples_of(risk).likelihood))
    return convex.data_term.curvature("gauss_newton", q.mean, q.curvature_ndim)


@dataclass
class Convex(Likelihood):
    """A likelihood whose B is 0 where it curves downward, as Student's t does at an outlier."""

    inner: Likelihood

    def value(self, f: Array, y: Array) -> Array:
        return self.inner.value(f, y)

    def slope(self, f: Array, y: Array) -> Array:
        return self.inner.slope(f, y)

    def bend(self, f: Array, y: Array) -> Array:
        if self.inner.has_bend:
            B = self.inner.bend(f, y)
        else:  # by differences of the slope, one output at a time
            nudges = 1e-5 * np.eye(f[0].size)
            columns = [self.slope(f + h, y) - self.slope(f - h, y) for h in nudges]
            B = np.stack(columns, axis=-1) / 2e-5 if f.ndim == 2 else columns[0] / 2e-5
        if np.ndim(B) < 3:
            return np.maximum(B, np.zeros(f.shape))
        values, V = np.linalg.eigh(B)
        return V * np.maximum(values, 0)[:, None] @ V.swapaxes(1, 2)
