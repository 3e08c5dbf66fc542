"""The rule for softmax regression and for networks, whose expectations need samples.

    S ← (1 − ρ)S + ρ E_q[G],    m ← m − ρ S⁻¹ E_q[∇ℓ],    G the Gauss–Newton matrix

The noise behind the samples is held fixed, so that the iteration can come to rest and two bounds
can be compared. Rest on one sample proves little, so twice as much fresh noise is then drawn.
The fit has converged if a whole step would still barely move q, in nats for each parameter.
Otherwise it goes on with the larger sample.

For a linear model G is the Hessian, and the fixed point maximises the evidence bound. For a
network it is that of variational Gauss–Newton, near one mode of many.
"""

from typing import NamedTuple

import numpy as np

from .._base.checks import DomainError
from .._base.types import Array
from ..families.diagonal import DiagonalGaussian
from ..families.full import Gaussian
from ..families.gaussian import LOG_2PI, GaussianFamily
from ..families.named import FAMILIES
from ..problems.risk import Risk
from ..rule.gradients import natural_gradient
from ..rule.steps import step
from ._draws import Draws, averaged, draw, expected_misfit, risk_of
from ._problem import Problem, Solution

_STEPS = 500
_SHORTEST = 2.0**-20  # the least ρ worth trying
_MOMENTUM = 0.7
_MOST_NOISE = 2**24  # numbers held at once


class _Effort(NamedTuple):
    samples: int  # at first
    most_samples: int
    tolerance: float  # nats for each parameter; an error of ε standard deviations costs ε²/2
    most_dense: int  # the most parameters for which a diagonal family forms all of G


_LINEAR = _Effort(128, 2**13, 1e-3, 2000)
_NETWORK = _Effort(32, 2**11, 1e-2, 500)


class _State(NamedTuple):
    q: GaussianFamily
    prior: Array  # δ
    noise: float  # β
    move: Array  # the mean's last


class _Proposal(NamedTuple):
    gradient: Array  # ∇_μ E[ℓ], in coordinates centred on q's mean
    newton: Array  # −E[G]⁻¹ E[∇ℓ]
    change: Array  # of the precision's diagonal in a whole step, as a logarithm
    distance: float  # how far a whole step would go, in nats for each parameter


def solve(problem: Problem, rng: np.random.Generator) -> Solution:
    """Run the rule until fresh samples agree that q is at rest, or the steps run out."""
    effort, d = _effort(problem), problem.model.n_params
    most = min(effort.most_samples, _MOST_NOISE // d)
    state, draws = _start(problem, rng), draw(problem, effort.samples, rng)
    bound = _bound(problem, state, expected_misfit(problem, state.q, draws))
    history: list[float] = []
    rho, change, since, converged = 0.5, np.zeros(d), 0, False
    with np.errstate(all="ignore"):  # What overflows is refused by its bound, or as a DomainError.
        try:
            while len(history) < (problem.steps or _STEPS):
                proposal = _propose(problem, state, draws)
                if _at_rest(history[since:], proposal.distance, effort.tolerance, d):
                    draws = draw(problem, min(2 * len(draws.noise), most), rng)
                    proposal, since = _propose(problem, state, draws), len(history)
                    if converged := proposal.distance < effort.tolerance:
                        break
                    bound = _bound(problem, state, expected_misfit(problem, state.q, draws))
                    rho = max(rho, 0.25)
                # A precision that turns back has overshot.
                rho = rho / 2 if change @ proposal.change < 0 else min(1.25 * rho, 0.8)
                state, bound, rho = _back_off(problem, state, proposal, draws, bound, rho)
                if problem.is_linear:
                    state, bound = _dilate(problem, state, draws, bound)
                change[:] = proposal.change
                history.append(bound)
        except DomainError:
            pass  # Floating point allows no further step: q stands, and has not converged.
        # q has adapted to its own samples, which flatter its bound.
        draws = draw(problem, min(max(2 * len(draws.noise), 2048), most), rng)
        history[-1:] = [_bound(problem, state, expected_misfit(problem, state.q, draws))]
    return Solution(state.q, np.array(history), converged, state.prior, state.noise)


def _at_rest(bounds: list[float], distance: float, tolerance: float, d: int) -> bool:
    """Whether these samples have no more to teach: q has settled, or its bound has stalled."""
    slight = tolerance * d / 20
    if len(bounds) >= 3 and distance < tolerance / 4 and np.ptp(bounds[-3:]) < slight:
        return True
    return len(bounds) > 8 and max(bounds[-8:]) < bounds[-9] + slight


def _propose(problem: Problem, state: _State, draws: Draws) -> _Proposal:
    """Estimate the natural gradient, and see where a step of ρ = 1 would lead.

    Centred on the mean, λ₁ = Sm is zero, and rounding in it cannot swamp a small step.
    """
    q, d = state.q, state.q.mean.size
    centred = q.moved_to(np.zeros(d))
    # Correlations that a diagonal q cannot hold still show its mean the way.
    widen = problem.family == "diagonal" and d <= _effort(problem).most_dense
    wide = Gaussian(centred.mean, precision=q.precision) if widen else centred
    risk, blocks = averaged(problem, q, draws, state.prior, state.noise)
    gradient = natural_gradient(wide, risk, expectation=lambda _: blocks, curvature="gauss_newton")
    g, target = gradient[:d], step(wide, gradient, 1.0)
    newton = target.mean
    if widen:
        gradient = centred.chain_rule(g, _diagonal(target))
        target = step(centred, gradient, 1.0)
    distance = centred.kl(target.moved_to(centred.mean)) - float(g @ newton) / 2
    return _Proposal(gradient, newton, np.log(_diagonal(target) / _diagonal(q)), distance / d)


def _back_off(
    problem: Problem, state: _State, proposal: _Proposal, draws: Draws, bound: float, rho: float
) -> tuple[_State, float, float]:
    """Take the step, halving ρ while it leaves the family or costs much of the bound."""
    # Sampled Gauss–Newton curvature is not quite the bound's own, so a small loss is no fault.
    floor, rho = bound - 0.02 * state.q.mean.size, max(rho, _SHORTEST)
    while rho >= _SHORTEST:
        try:
            new, new_bound = _advance(problem, state, proposal, draws, rho)
            if new_bound > floor:
                return new, new_bound, rho
        except DomainError:
            pass
        rho /= 2
    raise DomainError("no step is short enough.")


def _advance(
    problem: Problem, state: _State, proposal: _Proposal, draws: Draws, rho: float
) -> tuple[_State, float]:
    """One step of the rule, and of the precisions that are learned."""
    mean = state.q.mean
    stepped = step(state.q.moved_to(np.zeros(mean.size)), proposal.gradient, rho)
    move = stepped.mean if problem.family == "full" else rho * proposal.newton

    def score(move: Array) -> tuple[float, float, Array]:
        q = stepped.moved_to(mean + move)
        misfit = expected_misfit(problem, q, draws)
        return _bound(problem, state._replace(q=q), misfit), misfit, move

    # Momentum carries the mean along the long valleys of networks and of separable classes.
    bound, misfit, move = max(
        score(move), score(move + _MOMENTUM * state.move), score(move / 4), key=lambda s: s[0]
    )
    state = state._replace(q=stepped.moved_to(mean + move), move=move)
    if problem.prior_precision is None or problem.noise_precision is None:
        state = _learn_precisions(problem, state, misfit, rho)
        bound = _bound(problem, state, expected_misfit(problem, state.q, draws))
    return state, bound


def _dilate(problem: Problem, state: _State, draws: Draws, bound: float) -> tuple[_State, float]:
    """Stretch q away from the origin, if that clearly raises the bound.

    Separable classes confine θ to a cone. Up it the mean and the spread each wait for the other
    to grow, so the rule alone would creep. The prior's share of the precision is left as it is.
    """
    q, c = state.q, 1.25
    prior = np.diag(state.prior) if problem.family == "full" else state.prior
    q = type(q)(c * q.mean, precision=prior + (q.precision - prior) / c**2)
    new = state._replace(q=q)
    new_bound = _bound(problem, new, expected_misfit(problem, q, draws))
    return (new, new_bound) if new_bound > bound + 0.02 * q.mean.size else (state, bound)


def _learn_precisions(problem: Problem, state: _State, misfit: float, rho: float) -> _State:
    """Move δ and β towards where the bound is stationary: δ E‖θ‖² = d and β E[Σ w r²] = Σ w."""
    q, prior, noise = state.q, state.prior, state.noise

    def towards(old: float, new: float) -> float:
        return float(old * np.clip(new / old, 0.25, 4.0) ** rho)

    if problem.noise_precision is None:
        noise = towards(noise, problem.weights.sum() / np.float64(2 * misfit))
    if problem.prior_precision is None:
        # MacKay's form of that condition, δ‖m‖² = d − δ tr Σ, gets there in far fewer steps.
        determined = q.mean.size - prior @ q.std**2
        prior = np.full(q.mean.size, towards(prior[0], float(determined / (q.mean @ q.mean))))
        shift = prior - state.prior  # δ is a term of q's precision, which follows it at once.
        shift = np.diag(shift) if problem.family == "full" else shift
        q = type(q)(q.mean, precision=q.precision + shift)
    return _State(q, prior, noise, state.move)


def _start(problem: Problem, rng: np.random.Generator) -> _State:
    """A narrow q: at zero for a linear model, whose loss is convex, and otherwise near a mode."""
    model, y, w, d = problem.model, problem.y, problem.weights, problem.model.n_params
    prior = np.ones(d) if problem.prior_precision is None else problem.prior_precision
    noise = problem.noise_precision
    mean: Array = np.zeros(d)
    if noise is None:  # Expect little noise, or a network may settle for calling everything noise.
        noise = 100 / (np.average((y - np.average(y, weights=w)) ** 2, weights=w) or 1.0)
    risk = risk_of(problem, prior, noise)
    if not problem.is_linear:
        mean = _near_mode(risk, model.init(rng, hidden_biases=True))
        if problem.noise_precision is None:
            noise = w.sum() / max(w @ (model(mean, problem.X) - y) ** 2, w.sum() / noise)
            risk = risk_of(problem, prior, noise)
    precision = prior + risk.data_term.curvature("gauss_newton", mean, 1)
    if not problem.is_linear:  # A unit idle at the mode has no curvature there, only nearby.
        precision = 10 * (precision + precision.mean())
    family = FAMILIES[problem.family]
    return _State(family(mean, precision=precision), prior, float(noise), np.zeros(d))


def _near_mode(risk: Risk, theta: Array) -> Array:
    from scipy.optimize import minimize

    def value_and_gradient(theta: Array) -> tuple[float, Array]:
        try:
            return risk.value(theta), risk.gradient(theta)
        except DomainError:
            return np.inf, np.zeros(theta.size)

    while value_and_gradient(theta)[0] == np.inf and theta.any():
        theta = theta / 16
    options = {"maxiter": 300}
    return minimize(value_and_gradient, theta, jac=True, method="L-BFGS-B", options=options).x


def _bound(problem: Problem, state: _State, misfit: float) -> float:
    """E_q[log p(y | θ)] − KL(q ‖ prior)."""
    prior = DiagonalGaussian(np.zeros(state.prior.size), precision=state.prior)
    bound = -state.noise * misfit - state.q.kl(prior)
    if problem.likelihood == "squared":
        bound += problem.weights.sum() * (np.log(state.noise) - LOG_2PI) / 2
    return float(bound)


def _effort(problem: Problem) -> _Effort:
    return _LINEAR if problem.is_linear else _NETWORK


def _diagonal(q: GaussianFamily) -> Array:
    return q.precision if q.precision.ndim == 1 else np.diag(q.precision)
