"""The rule for softmax regression and for networks, whose expectations need samples.

    S ← (1 − ρ)S + ρ E_q[G],    m ← m − ρ S⁻¹ E_q[∇ℓ],    G the Gauss–Newton matrix

The noise behind the samples is held fixed, so that the iteration can come to rest and two bounds
can be compared. Rest on one sample proves little, so twice as much fresh noise is then drawn.
The fit has converged if a whole step would still barely move q, in nats for each parameter.
Otherwise it goes on with the larger sample.

For a linear model G is the Hessian, and the fixed point maximises the evidence bound. For a
network it is that of variational Gauss–Newton, near one mode of many.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._checks import DomainError
from .._types import Array
from ..expectations import _block_size, _Blocks, delta
from ..families._gaussian import LOG_2PI, GaussianFamily
from ..families.diagonal import DiagonalGaussian
from ..families.full import Gaussian
from ..gradients import natural_gradient
from ..risk import Risk
from ..rule import step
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


class _Draws(NamedTuple):
    noise: Array  # one draw a row
    weights: Array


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
    state, draws = _start(problem, rng), _draw(problem, effort.samples, rng)
    bound = _bound(problem, state, _misfit(problem, state.q, draws))
    history: list[float] = []
    rho, change, since, converged = 0.5, np.zeros(d), 0, False
    with np.errstate(all="ignore"):  # What overflows is refused by its bound, or as a DomainError.
        try:
            while len(history) < (problem.steps or _STEPS):
                proposal = _propose(problem, state, draws)
                if _at_rest(history[since:], proposal.distance, effort.tolerance, d):
                    draws = _draw(problem, min(2 * len(draws.noise), most), rng)
                    proposal, since = _propose(problem, state, draws), len(history)
                    if converged := proposal.distance < effort.tolerance:
                        break
                    bound = _bound(problem, state, _misfit(problem, state.q, draws))
                    rho = max(rho, 0.25)
                # A precision that turns back has overshot.
                rho = rho / 2 if change @ proposal.change < 0 else min(1.25 * rho, 0.8)
                state, bound, rho = _back_off(problem, state, proposal, draws, bound, rho)
                if effort is _LINEAR:
                    state, bound = _dilate(problem, state, draws, bound)
                change[:] = proposal.change
                history.append(bound)
        except DomainError:
            pass  # Floating point allows no further step: q stands, and has not converged.
        # q has adapted to its own samples, which flatter its bound.
        draws = _draw(problem, min(max(2 * len(draws.noise), 2048), most), rng)
        history[-1:] = [_bound(problem, state, _misfit(problem, state.q, draws))]
    return Solution(state.q, np.array(history), converged, state.prior, state.noise)


def _at_rest(bounds: list[float], distance: float, tolerance: float, d: int) -> bool:
    """Whether these samples have no more to teach: q has settled, or its bound has stalled."""
    slight = tolerance * d / 20
    if len(bounds) >= 3 and distance < tolerance / 4 and np.ptp(bounds[-3:]) < slight:
        return True
    return len(bounds) > 8 and max(bounds[-8:]) < bounds[-9] + slight


def _propose(problem: Problem, state: _State, draws: _Draws) -> _Proposal:
    """Estimate the natural gradient, and see where a step of ρ = 1 would lead.

    Centred on the mean, λ₁ = Sm is zero, and rounding in it cannot swamp a small step.
    """
    q, d = state.q, state.q.mean.size
    centred = _at(q, np.zeros(d))
    # Correlations that a diagonal q cannot hold still show its mean the way.
    widen = problem.family == "diagonal" and d <= _effort(problem).most_dense
    wide = Gaussian(centred.mean, precision=q.precision) if widen else centred
    risk, blocks = _averaged(problem, q, draws, state.prior, state.noise)
    gradient = natural_gradient(wide, risk, expectation=lambda _: blocks, curvature="gauss_newton")
    g, target = gradient[:d], step(wide, gradient, 1.0)
    newton = target.mean
    if widen:
        gradient = centred._chain_rule(g, _diagonal(target))
        target = step(centred, gradient, 1.0)
    distance = centred.kl(_at(target, centred.mean)) - float(g @ newton) / 2
    return _Proposal(gradient, newton, np.log(_diagonal(target) / _diagonal(q)), distance / d)


def _back_off(
    problem: Problem, state: _State, proposal: _Proposal, draws: _Draws, bound: float, rho: float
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
    problem: Problem, state: _State, proposal: _Proposal, draws: _Draws, rho: float
) -> tuple[_State, float]:
    """One step of the rule, and of the precisions that are learned."""
    mean = state.q.mean
    stepped = step(_at(state.q, np.zeros(mean.size)), proposal.gradient, rho)
    move = stepped.mean if problem.family == "full" else rho * proposal.newton

    def score(move: Array) -> tuple[float, float, Array]:
        q = _at(stepped, mean + move)
        misfit = _misfit(problem, q, draws)
        return _bound(problem, state._replace(q=q), misfit), misfit, move

    # Momentum carries the mean along the long valleys of networks and of separable classes.
    bound, misfit, move = max(
        score(move), score(move + _MOMENTUM * state.move), score(move / 4), key=lambda s: s[0]
    )
    state = state._replace(q=_at(stepped, mean + move), move=move)
    if problem.prior_precision is None or problem.noise_precision is None:
        state = _learn_precisions(problem, state, misfit, rho)
        bound = _bound(problem, state, _misfit(problem, state.q, draws))
    return state, bound


def _dilate(problem: Problem, state: _State, draws: _Draws, bound: float) -> tuple[_State, float]:
    """Stretch q away from the origin, if that clearly raises the bound.

    Separable classes confine θ to a cone. Up it the mean and the spread each wait for the other
    to grow, so the rule alone would creep. The prior's share of the precision is left as it is.
    """
    q, c = state.q, 1.25
    prior = np.diag(state.prior) if problem.family == "full" else state.prior
    q = type(q)(c * q.mean, precision=prior + (q.precision - prior) / c**2)
    new = state._replace(q=q)
    new_bound = _bound(problem, new, _misfit(problem, q, draws))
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
    risk = _risk(problem, prior, noise)
    if len(model.sizes) > 2:
        mean = _near_mode(risk, model.init(rng, hidden_biases=True))
        if problem.noise_precision is None:
            noise = w.sum() / max(w @ (model(mean, problem.X) - y) ** 2, w.sum() / noise)
            risk = _risk(problem, prior, noise)
    precision = prior + risk._data_curvature("gauss_newton", mean, 1)
    if len(model.sizes) > 2:  # A unit that is idle at the mode has no curvature there, only nearby.
        precision = 10 * (precision + precision.mean())
    family = Gaussian if problem.family == "full" else DiagonalGaussian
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


def _draw(problem: Problem, n: int, rng: np.random.Generator) -> _Draws:
    """Standard normal noise in mirrored pairs, with exactly unit covariance if there is enough."""
    from scipy.special import gammaincinv

    linear, n = _effort(problem) is _LINEAR, max(n // 2, 1)
    d = problem.model.sizes[-1] - 1 if linear else problem.model.n_params
    half, weights = rng.standard_normal((n, d)), np.ones(n)
    if linear:
        # Where classes barely overlap, the loss comes from the tails. So take evenly spread
        # radii of a wider Gaussian, and weigh them by the ratio of the two densities.
        variance = 1 + 3 / np.sqrt(d)
        squares = 2 * variance * gammaincinv(d / 2, (np.arange(n) + 0.5) / n)
        half *= np.sqrt(squares / (half**2).sum(axis=1))[:, None]
        weights = np.exp(-(squares - squares[0]) * (1 - 1 / variance) / 2)
    weights /= weights.sum()
    if n >= 2 * d:
        values, vectors = np.linalg.eigh(half.T * weights @ half)
        half = half @ (vectors / np.sqrt(values) @ vectors.T)
    else:
        half /= np.sqrt(weights @ half**2)
    return _Draws(np.concatenate([half, -half]), np.tile(weights / 2, 2))


def _averaged(
    problem: Problem, q: GaussianFamily, draws: _Draws, prior: Array | float, noise: float
) -> tuple[Risk, _Blocks]:
    """A risk, and weighted points at which its data term and derivatives average as under q."""
    if _effort(problem) is _LINEAR:
        return _BlurredSoftmax(problem, prior, q, draws), delta(q)
    size = _block_size(q)
    parts = (slice(start, start + size) for start in range(0, len(draws.noise), size))
    blocks = ((q.mean + q._precision.color(draws.noise[k]), draws.weights[k]) for k in parts)
    return _risk(problem, prior, noise), blocks


def _misfit(problem: Problem, q: GaussianFamily, draws: _Draws) -> float:
    """E_q[Σ wℓ], at a noise precision of 1."""
    risk, blocks = _averaged(problem, q, draws, 0.0, 1.0)
    misfit = sum(w @ risk._data_values(points) for points, w in blocks)
    return float(misfit) if np.isfinite(misfit) else np.inf


def _bound(problem: Problem, state: _State, misfit: float) -> float:
    """E_q[log p(y | θ)] − KL(q ‖ prior)."""
    prior = DiagonalGaussian(np.zeros(state.prior.size), precision=state.prior)
    bound = -state.noise * misfit - state.q.kl(prior)
    if problem.likelihood == "squared":
        bound += problem.weights.sum() * (np.log(state.noise) - LOG_2PI) / 2
    return float(bound)


def _effort(problem: Problem) -> _Effort:
    return _NETWORK if len(problem.model.sizes) > 2 else _LINEAR


def _at(q: GaussianFamily, mean: Array) -> GaussianFamily:
    return q._of(mean, q._precision)


def _diagonal(q: GaussianFamily) -> Array:
    return q.precision if q.precision.ndim == 1 else np.diag(q.precision)


def _risk(problem: Problem, prior: Array | float, noise: float) -> Risk:
    model, X, y, weights, likelihood = problem[:5]
    return Risk(model, X, y, likelihood=likelihood, prior_precision=prior, weight=noise * weights)


class _BlurredSoftmax(Risk):
    """A linear softmax's risk averaged over q's spread, so that its delta method gives E_q.

    A row needs only its K − 1 logits less the last, which are Gaussian. Sampling those is far less
    noisy than sampling θ, and the inputs are touched once:

        E[∇ℓ] = Σ w x ⊗ (E[p] − y),    E[∇²ℓ] = Σ w xxᵀ ⊗ E[diag(p) − ppᵀ]
    """

    def __init__(
        self, problem: Problem, prior: Array | float, q: GaussianFamily, draws: _Draws
    ) -> None:
        model, X, y, weights = problem[:4]
        super().__init__(model, X, y, likelihood="softmax", prior_precision=prior, weight=weights)
        self._q, self._draws = q, draws

    def _softmax(self, theta: Array) -> Iterator[tuple[Array, Array, Array, Array, Array]]:
        """Blocks of X, Y and w, with the losses by (row, draw) and p by (row, class, draw)."""
        (X, Y, w), K, noise = self._data, self.model.sizes[-1], self._draws.noise
        n, less_last = X.shape[1], np.eye(K)[:-1] - np.eye(K)[-1]
        dense = self._q.precision.ndim == 2
        spread = (self._q.covariance if dense else self._q.std**2).reshape(n, -1)
        size = max(32, 2**16 // (K * max(len(noise), n * K)))
        for rows in (slice(start, start + size) for start in range(0, len(X), size)):
            x = X[rows]
            if dense:
                C = np.einsum("ikal,ia->ikl", (x @ spread).reshape(-1, K, n, K), x)
            else:
                C = (x**2 @ spread)[:, None] * np.eye(K)
            try:
                root = np.linalg.cholesky(less_last @ C @ less_last.T)
            except np.linalg.LinAlgError:
                raise DomainError("the logits' covariance is lost in rounding.") from None
            F = np.repeat((x @ theta.reshape(n, K))[:, :, None], len(noise), axis=2)
            F[:, :-1] += root @ noise.T
            F -= F.max(axis=1, keepdims=True)
            odds = np.exp(F)
            total = odds.sum(axis=1)
            yield x, Y[rows], w[rows], np.log(total) - F[Y[rows] == 1], odds / total[:, None]

    def _data_values(self, thetas: Array) -> Array:
        (theta,) = thetas
        each = sum(w.T @ losses for _, _, w, losses, _ in self._softmax(theta))
        return each @ self._draws.weights

    def _data_average(self, thetas: Array, weights: Array, curvature: str, G: Any) -> Array:
        (theta,), v, K = thetas, self._draws.weights, self.model.sizes[-1]
        g = np.zeros(theta.size)
        for X, Y, w, _, p in self._softmax(theta):
            g += (X.T @ (w * (p @ v - Y))).ravel()
            # p(1 − p) is summed from the other classes, as 1 − p would round to zero.
            pairs = (p * v) @ p.swapaxes(1, 2) * (1 - np.eye(K))
            bends = w[:, :, None] * (pairs.sum(axis=2, keepdims=True) * np.eye(K) - pairs)
            if G.ndim == 1:
                G += ((X**2).T @ np.einsum("ikk->ik", bends)).ravel()
                continue
            for k in range(K):
                G[k::K] += X.T @ (X[:, :, None] * bends[:, None, k]).reshape(len(X), -1)
        return g
