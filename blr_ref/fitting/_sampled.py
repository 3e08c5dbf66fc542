"""The rule for softmax regression and nonlinear models, whose expectations need samples.

    S ← (1 − ρ)S + ρ E_q[G],    m ← m − ρ S⁻¹ E_q[∇ℓ]

The estimates and the step are here. `_control` chooses ρ and the number of samples.

For a linear softmax or a small model G is the Hessian, and the fixed point maximises the evidence
bound. For a network or a large model G is the Gauss–Newton matrix, near one mode of many.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from .._base.types import Array
from ..families.diagonal import DiagonalGaussian
from ..families.full import Gaussian
from ..families.gaussian import GaussianFamily
from ..families.named import FAMILIES
from ..problems.loss import finite
from ..problems.prior import Prior
from ..rule.steps import step
from ._control import Limits, settle
from ._draws import Draws, Misfit
from ._problem import Problem, Solution
from ._starts import dispersion_limits, scattered, with_noise

_STEPS = 500
# Under a wide prior a network's spare units drift without end, waking only in rare samples, so no
# sample finds q at rest. Unless `steps` is given, stop after the work of so many largest steps.
_LARGE_STEPS = 32
_MOMENTUM = 0.7
_MOST_NOISE = 2**24  # numbers held at once


class _Effort(NamedTuple):
    samples: int  # at first
    most_samples: int
    tolerance: float  # nats for each parameter; an error of ε standard deviations costs ε²/2
    most_dense: int  # the most parameters for which a diagonal family forms all of G


_HESSIAN = _Effort(128, 2**13, 1e-3, 2000)
_GAUSS_NEWTON = _Effort(32, 2**11, 1e-2, 500)


class _State(NamedTuple):
    q: GaussianFamily
    prior: Prior
    misfit: Misfit
    move: Array  # the mean's last

    def bound(self, draws: Draws) -> float:
        """E_q[log p(y | θ)] − KL(q ‖ prior)."""
        family = Gaussian if self.prior.is_full else DiagonalGaussian
        prior = family(self.prior.mean, precision=self.prior.precision)
        return -self.misfit.expected(self.q, draws) - self.q.kl(prior)


class _Proposal(NamedTuple):
    gradient: Array  # ∇_μ E[ℓ], in coordinates centred on q's mean
    newton: Array  # −E[G]⁻¹ E[∇ℓ]
    change: Array  # of the precision's diagonal in a whole step, as a logarithm
    distance: float  # how far a whole step would go, in nats


@np.errstate(all="ignore")  # What overflows is refused by its bound, or as a DomainError.
def solve(problem: Problem, rng: np.random.Generator) -> Solution:
    """Run the rule until fresh samples agree that q is at rest, or the steps run out."""
    state, d = _start(problem, rng), problem.model.n_params
    effort, draw = _effort(state.misfit), state.misfit.draw
    most = min(effort.most_samples, _MOST_NOISE // d)
    limits = Limits(
        tolerance=effort.tolerance * d,
        longest=0.8,
        regrowth=1.25,
        enlargement=2,
        most_draws=most,
        steps=problem.steps or _STEPS,
        budget=np.inf if problem.steps else _LARGE_STEPS * effort.most_samples,
    )
    draws = draw(min(max(effort.samples, 4 * d * state.misfit.by_stein), most), rng)
    rule = _Rule(problem, state.misfit, limits.tolerance)
    state, draws, history, verdict = settle(rule, state, draws, 0.5, limits, rng, problem.tick)
    state, at_bounds = _peakless(problem, state, draws)
    # q has adapted to its own samples, which flatter its bound.
    history[-1:] = [state.bound(draw(min(max(2 * len(draws.noise), 2048), most), rng))]
    converged, likelihood = verdict is not None, state.misfit.likelihood
    return Solution(state.q, np.array(history), converged, state.prior, likelihood, at_bounds)


@dataclass
class _Rule:
    """What `settle` asks of a solver."""

    problem: Problem
    misfit: Misfit
    tolerance: float

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        return self.misfit.draw(n, rng)

    def begin(self, state: _State, draws: Draws) -> tuple[_State, float]:
        return state, state.bound(draws)

    def propose(self, state: _State, draws: Draws) -> _Proposal:
        return _propose(state, draws)

    def settled(self, proposal: _Proposal, bounds: list[float], draws: Draws) -> bool:
        level = len(bounds) >= 3 and float(np.ptp(bounds[-3:])) < self.tolerance / 20
        return level and proposal.distance < self.tolerance / 4

    def advance(
        self, state: _State, proposal: _Proposal, draws: Draws, bound: float, rho: float
    ) -> tuple[_State, float] | None:
        new, new_bound = _advance(self.problem, state, proposal, draws, rho)
        # Sampled Gauss–Newton curvature is not quite the bound's own, so a small loss is no fault.
        if not new_bound > bound - 0.02 * state.q.mean.size:
            return None
        return _dilate(new, draws, new_bound) if new.misfit.by_logits else (new, new_bound)


def _propose(state: _State, draws: Draws) -> _Proposal:
    """Estimate the natural gradient, and see where a step of ρ = 1 would lead.

    Centred on the mean, λ₁ = Sm is zero, and rounding in it cannot swamp a small step.
    """
    (q, prior, misfit, _), d = state, state.q.mean.size
    centred = q.moved_to(np.zeros(d))
    # Correlations that a diagonal q cannot hold still show its mean the way.
    widen = q.curvature_ndim == 1 and d <= _effort(misfit).most_dense
    wide = Gaussian(centred.mean, precision=q.precision) if widen else centred
    g, G = misfit.derivatives(q, draws, wide.curvature_ndim)
    g0, G0 = prior.at(q.mean, wide.curvature_ndim)
    g, G = finite("gradient", g + g0), finite("curvature", G + G0)
    if not misfit.by_logits:  # The loss may curve downward, and no Gaussian does.
        G = _at_least(G, wide.precision / 4 if misfit.by_stein else G0, wide.precision)
    gradient = wide.chain_rule(g, G)
    target = step(wide, gradient, 1.0)
    newton = target.mean
    if widen:
        gradient = centred.chain_rule(g, _diagonal(target))
        target = step(centred, gradient, 1.0)
    distance = centred.kl(target.moved_to(centred.mean)) - float(g @ newton) / 2
    return _Proposal(gradient, newton, np.log(_diagonal(target) / _diagonal(q)), distance)


def _at_least(G: Array, floor: Array, S: Array) -> Array:
    """Raise G to the floor in each direction where it is below, with S as the measure of angles."""
    if G.ndim == 1:
        return np.maximum(G, floor)
    shortfalls, V = eigh(floor - G, S, subset_by_value=(0, np.inf))
    return G + (S @ V * shortfalls) @ (S @ V).T


def _advance(
    problem: Problem, state: _State, proposal: _Proposal, draws: Draws, rho: float
) -> tuple[_State, float]:
    """One step of the rule, and of the dispersions and δ if they are learned."""
    mean = state.q.mean
    stepped = step(state.q.moved_to(np.zeros(mean.size)), proposal.gradient, rho)
    move = stepped.mean if problem.family == "full" else rho * proposal.newton
    # Momentum carries the mean along the long valleys of networks and of separable classes.
    moves = move, move + _MOMENTUM * state.move, move / 4
    states = (state._replace(q=stepped.moved_to(mean + move), move=move) for move in moves)
    state, bound = max(((s, s.bound(draws)) for s in states), key=lambda pair: pair[1])
    if not problem.learned and problem.auto is None:
        return state, bound
    misfit = _learn_dispersions(state.misfit, state.q, draws, dispersion_limits(problem), rho)
    state = _learn_prior(problem, state._replace(misfit=misfit), rho)
    return state, state.bound(draws)


def _dilate(state: _State, draws: Draws, bound: float) -> tuple[_State, float]:
    """Stretch q away from the origin, if that clearly raises the bound.

    Separable classes confine θ to a cone. Up it the mean and the spread each wait for the other
    to grow, so the rule alone would creep. The prior's share of the precision is left as it is.
    """
    q, c = state.q, 1.25
    S0 = state.prior.curvature(q.mean.size, q.curvature_ndim)
    new = state._replace(q=type(q)(c * q.mean, precision=S0 + (q.precision - S0) / c**2))
    new_bound = new.bound(draws)
    return (new, new_bound) if new_bound > bound + 0.02 * q.mean.size else (state, bound)


def _learn_dispersions(
    misfit: Misfit, q: GaussianFamily, draws: Draws, limits: dict[str, Array], rho: float
) -> Misfit:
    """A Newton step in the logarithm of each, by differences, and at most a factor of 4."""
    for name, (low, high) in limits.items():
        value, h = misfit.likelihood.dispersion[name], 0.01
        near = (misfit.with_dispersion(**{name: value * np.exp(u)}) for u in (-h, 0, h))
        below, here, above = (other.expected(q, draws) for other in near)
        slope, bend = (above - below) / (2 * h), (above - 2 * here + below) / h**2
        if abs(slope) > 0 and np.isfinite(bend):
            value *= np.exp(-rho * slope / max(bend, abs(slope) / np.log(4)))
            misfit = misfit.with_dispersion(**{name: float(np.clip(value, low, high))})
    return misfit


def _learn_prior(problem: Problem, state: _State, rho: float) -> _State:
    """Move δ towards δ E‖θ − m₀‖² = d, in MacKay's quicker form δ‖m − m₀‖² = d − δ tr Σ."""
    if (auto := problem.auto) is None:
        return state
    q, (m0, old) = state.q, state.prior
    ratio = _determined(state, auto) / (auto * old @ (q.mean - m0) ** 2)
    new = np.where(auto, old * np.clip(np.nan_to_num(ratio, nan=4), 0.25, 4.0) ** rho, old)
    shift = Prior(m0, new - old).curvature(m0.size, q.curvature_ndim)  # S holds δ, and follows it.
    return state._replace(q=type(q)(q.mean, precision=q.precision + shift), prior=Prior(m0, new))


def _determined(state: _State, auto: NDArray[np.bool_]) -> float:
    """How many of these parameters the data determine."""
    return float(auto @ (1 - state.prior.precision * state.q.std**2))


def _peakless(problem: Problem, state: _State, draws: Draws) -> tuple[_State, tuple[str, ...]]:
    """Name what found no peak. A dispersion that is still creeping to a limit is put there."""
    empty = problem.auto is not None and _determined(state, problem.auto) < 0.1
    names = ["prior_precision"] if empty else []
    for name, limits in dispersion_limits(problem).items():
        limit = limits[abs(np.log(limits / state.misfit.likelihood.dispersion[name])).argmin()]
        there = state._replace(misfit=state.misfit.with_dispersion(**{name: float(limit)}))
        if there.bound(draws) >= state.bound(draws):
            state, names = there, [*names, name]
    return state, tuple(names)


def _start(problem: Problem, rng: np.random.Generator) -> _State:
    """A narrow q: at the prior's mean for a softmax, whose loss is convex, or else near a mode."""
    prior, d = problem.prior, problem.model.n_params
    little, whole = with_noise(problem, 0.1), with_noise(problem, 1.0)
    limits = {k: np.sort([little.dispersion[k], whole.dispersion[k]]) for k in problem.learned}
    misfit, mean = Misfit(problem, little), prior.mean
    if not misfit.by_logits:  # The highest of a few modes
        starts = scattered(problem, rng, networks=int(misfit.is_network))
        mean = min((_near_mode(misfit, prior, s) for s in starts), key=lambda pair: pair[0])[1]
    point = DiagonalGaussian(mean, precision=1.0), Draws(np.zeros((1, d)), np.ones(1))
    for _ in range(5):
        misfit = _learn_dispersions(misfit, *point, limits, 1.0)
    kind = "gauss_newton" if problem.likelihood.has_bend else "empirical_fisher"
    precision: Array = prior.curvature(d, 1) + abs(misfit.examples.curvature(kind, mean, 1))
    if misfit.is_network:  # A unit idle at the mode has no curvature there, only nearby.
        precision = precision + precision.mean()
    precision = finite("curvature", precision if misfit.by_logits else 10 * precision)
    return _State(FAMILIES[problem.family](mean, precision=precision), prior, misfit, np.zeros(d))


def _near_mode(misfit: Misfit, prior: Prior, theta: Array) -> tuple[float, Array]:
    from scipy.optimize import minimize

    def loss(theta: Array) -> tuple[float, Array]:
        value = float(misfit.examples.values(theta[None])[0] + prior.values(theta))
        gradient = misfit.examples.gradient(theta) + prior.gradient(theta)
        return (value, gradient) if np.isfinite(value + gradient.sum()) else (np.inf, 0 * theta)

    while loss(theta)[0] == np.inf and theta.any():
        theta = theta / 16
    best = minimize(loss, theta, jac=True, method="L-BFGS-B", options={"maxiter": 300})
    return best.fun, best.x


def _effort(misfit: Misfit) -> _Effort:
    return (
        _HESSIAN if misfit.by_logits or misfit.by_stein and not misfit.is_network else _GAUSS_NEWTON
    )


def _diagonal(q: GaussianFamily) -> Array:
    return q.precision if q.precision.ndim == 1 else np.diag(q.precision)
