"""The best Gaussians for logistic regression, and annealed importance sampling from one.

Under a Gaussian q each logit xᵢᵀθ is Gaussian, so the Bayes objective needs only one-dimensional
quadrature, however many parameters there are. Risks here have one δ and unit weights.
"""

from functools import partial

import numpy as np
from scipy.optimize import minimize

from blr_ref import DiagonalGaussian, Gaussian, Risk
from blr_ref._base.importance import Importance, diagnose
from blr_ref._base.types import Array
from blr_ref.algorithms.inference.cvi import conjugate_computation_vi
from blr_ref.figures.hmc import leapfrog, velocity
from blr_ref.problems.likelihoods import Logistic

_LEAPS = 6  # leapfrog steps in one Hamiltonian move
_LARGEST_STEP = 0.3  # in q's standard deviations
_TARGET_ACCEPTANCE = 0.7


def _unpack(risk: Risk) -> tuple[Array, Array, float]:
    X, y = risk.examples.X, risk.examples.y
    return np.column_stack([X, np.ones(len(X))]), y, float(risk.prior_precision)


def best_full(risk: Risk) -> tuple[Gaussian, float]:
    """The rule's full Gaussian and its bound on log p(y). CVI runs the rule on the logits."""
    X, y, delta = _unpack(risk)
    fit = conjugate_computation_vi(
        X @ X.T / delta, lambda m, v: Logistic().expected(m, v, y), tolerance=1e-4
    )
    first, second = fit.sites
    S = delta * np.eye(X.shape[1]) - 2 * (X.T * second) @ X
    return Gaussian(np.linalg.solve(S, first @ X), precision=S), fit.log_evidence


def best_diagonal(risk: Risk, full: Gaussian) -> tuple[DiagonalGaussian, float]:
    """The rule's diagonal fixed point and its bound on log p(y).

    Correlated pixels force short steps on the diagonal rule, so L-BFGS minimises the same
    objective, in log s and the mean whitened by `full`. It has only one stationary point.
    """
    X, y, delta = _unpack(risk)
    d, squares, spread = X.shape[1], X**2, full.factorised.spread
    prior = DiagonalGaussian(np.zeros(d), precision=delta)

    def candidate(x: Array) -> DiagonalGaussian:
        return DiagonalGaussian(full.mean + x[:d] @ spread, precision=np.exp(x[d:]))

    def objective(x: Array) -> tuple[float, Array]:
        q = candidate(x)
        m, s = q.mean, q.precision
        value, slope, curvature = Logistic().expected(X @ m, squares @ (1 / s), y)
        g, h = slope @ X + delta * m, curvature @ squares + delta
        return value.sum() + q.kl(prior), np.r_[spread @ g, (1 - h / s) / 2]

    start = np.r_[np.zeros(d), np.log(np.diag(full.precision))]
    best = minimize(objective, start, jac=True, method="L-BFGS-B")
    if not best.success:
        raise RuntimeError(f"the diagonal Gaussian did not settle at δ={delta:g}: {best.message}")
    return candidate(best.x), -best.fun


def anneal(
    risk: Risk, full: Gaussian, chains: int, temperatures: int, rng: np.random.Generator
) -> Importance:
    """Carry draws from q to the posterior through q^(1 − β) p(y, θ)^β, gathering their weights.

    Each β takes one Hamiltonian move. Its step follows the chains' joint acceptance rate, which
    brings a bias of order 1/chains. `full` must come from `best_full`.
    """
    X, y, delta = _unpack(risk)
    # On these axes q is diagonal. It equals the prior on all but the last n, which drop out.
    s, axes = (part[..., -len(X) :] for part in np.linalg.eigh(full.precision))
    X, m, std = X @ axes, full.mean @ axes, s**-0.5

    def log_weight(z: Array) -> Array:
        theta = m + std * z
        prior_over_q = (np.log(delta / s) - delta * theta**2 + z**2).sum(axis=1) / 2
        return prior_over_q - Logistic().value(theta @ X.T, y).sum(axis=1)

    def force(beta: float, z: Array) -> Array:
        theta = m + std * z
        return -(1 - beta) * z - beta * std * (Logistic().slope(theta @ X.T, y) @ X + delta * theta)

    betas = np.linspace(0, 1, temperatures + 1) ** 2
    z = rng.normal(size=(chains, m.size))  # θ = m + std · z, so that under q it is standard normal
    weight, total, size = log_weight(z), np.zeros(chains), _LARGEST_STEP
    for beta, increase in zip(betas[1:], np.diff(betas), strict=True):
        total += increase * weight
        p, leap = rng.normal(size=z.shape), size * rng.uniform(0.5, 1.5, (chains, 1))
        last_p, moved = leapfrog(p, z, partial(force, beta), velocity, leap, _LEAPS)
        proposed = log_weight(moved)
        gain = beta * (proposed - weight) + (z**2 + p**2 - moved**2 - last_p**2).sum(axis=1) / 2
        accept = gain > -rng.exponential(size=chains)
        z[accept], weight[accept] = moved[accept], proposed[accept]
        size = min(_LARGEST_STEP, size * np.exp((accept.mean() - _TARGET_ACCEPTANCE) / 4))
    return diagnose(total)
