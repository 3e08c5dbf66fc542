"""∇_μ E[ℓ] from gradients alone, for the continuous families (lessons 20 and 21).

Move each point with the parameters, keeping its quantile: ∂E[ℓ] = E[∇ℓ · ∂θ]. Where the cumulative
distribution P has no inverse in closed form, ∂θ = −∂P/q(θ) (Figurnov, Mohamed & Mnih 2018). The
chain rule then leads to μ. No score function or `fisher` is used.

Each function takes points, their weights and ∇ℓ at each, and is linear in the weights.
"""

from collections.abc import Callable

import numpy as np
import scipy

from .._base.types import Array
from ..families.dirichlet import Beta, Dirichlet
from ..families.full import flatten_quadratic, quadratic_matrix
from ..families.gamma import Gamma
from ..families.gaussian import GaussianFamily
from ..families.normal_wishart import NormalWishart, gamma_shapes
from ..families.positive import TINY, trigamma


def stein_curvature(q: GaussianFamily, thetas: Array, weights: Array, gradients: Array) -> Array:
    """For a Gaussian's curvature, Stein's identity: G = S E[(θ − m) ∇ℓᵀ], symmetrised."""
    scores = weights[:, None] * q.factorised.times(thetas - q.mean)
    if q.curvature_ndim == 1:
        return (scores * gradients).sum(axis=0)
    return symmetrise(scores.T @ gradients)


def for_gamma(q: Gamma, thetas: Array, weights: Array, gradients: Array) -> Array:
    # In terms of a and the mean m: θ = mz/a with z ~ Gamma(a, 1), μ = (ψ(a) − log a + log m, m).
    a, m, by_log_theta = q.shape, q.mean, gradients * thetas
    by_a = weights @ (by_log_theta * (_gamma_velocity(a, thetas * q.rate) - 1 / a))
    first = by_a / (trigamma(a) - 1 / a)
    return np.concatenate([first, (weights @ by_log_theta - first) / m])


def for_dirichlet(q: Dirichlet, thetas: Array, weights: Array, gradients: Array) -> Array:
    # θₖ ~ Beta(αₖ, Σ others). As it grows, the other classes shrink in proportion.
    alpha, others = q.concentration, 1 - np.eye(q.concentration.size)
    rest = thetas @ others
    slopes = gradients - (gradients * thetas) @ others / rest
    by_alpha = weights @ (slopes * _beta_velocity(alpha, alpha @ others, thetas, rest))
    return _from_concentration(alpha, by_alpha)


def for_beta(q: Beta, thetas: Array, weights: Array, gradients: Array) -> Array:
    by_a = weights @ (gradients * _beta_velocity(q.a, q.b, thetas, 1 - thetas))
    by_b = weights @ (-gradients * _beta_velocity(q.b, q.a, 1 - thetas, thetas))
    return _from_concentration(np.array([q.a, q.b]), np.array([by_a, by_b])).ravel()


def for_normal_wishart(q: NormalWishart, thetas: Array, weights: Array, gradients: Array) -> Array:
    # In terms of m, κ, ν and M = E[Λ]: μ = (Mm, d/κ + mᵀMm, M, c(ν) + log det M).
    m, nu, d, L = q.location, q.dof, q.location.size, q._scale.root
    (x, precision, R), g, inverse = q._unpack(thetas), gradients[:, :d], q._scale.inverse() / nu
    # x − m shrinks as Λ grows, so ∇ₓℓ has a share in the total derivative G with respect to Λ.
    share = np.linalg.solve(precision, g[:, :, None]) * (x - m)[:, None, :]
    G = quadratic_matrix(gradients[:, d:], d) - symmetrise(share) / 2
    stretch = np.tensordot(weights, precision @ G, 1)
    # ν moves only the diagonal of Bartlett's B = L⁻¹R, where Bᵢᵢ²/2 ~ Gamma((ν − i)/2, 1).
    B = np.einsum("nii->ni", R) / np.diag(L)
    velocity = B * _gamma_velocity(gamma_shapes(nu, d), B**2 / 2) / 4
    by_nu = 2 * weights @ (np.einsum("ji,nji->ni", L, G @ R) * velocity).sum(axis=1)

    fourth = (by_nu - np.trace(stretch) / nu) / (trigamma(gamma_shapes(nu, d)).sum() / 2 - d / nu)
    second = q.kappa * weights @ (g * (x - m)).sum(axis=1) / (2 * d)
    first = inverse @ (weights @ g) - 2 * second * m
    third = symmetrise(inverse @ stretch - np.outer(first + second * m, m)) - fourth * inverse
    return np.hstack([first, second, flatten_quadratic(third), fourth])


def symmetrise(matrices: Array) -> Array:
    return (matrices + matrices.swapaxes(-1, -2)) / 2


def _from_concentration(alpha: Array, by_alpha: Array) -> Array:
    """∇_μ from ∇_α. As dμₖ = ψ′(αₖ) dαₖ − ψ′(Σα) Σ dα, one shared term couples the classes."""
    own = trigamma(alpha)
    shared = (by_alpha / own).sum(axis=0) / (
        1 / trigamma(alpha.sum(axis=0)) - (1 / own).sum(axis=0)
    )
    return (by_alpha + shared) / own


def _gamma_velocity(a: Array, z: Array) -> Array:
    """∂ log z/∂a at a fixed quantile of Gamma(a, 1)."""
    special = scipy.special
    log_density = a * np.log(z) - z - special.gammaln(a)  # of log z
    return _velocity(lambda a: (special.gammainc(a, z), special.gammaincc(a, z)), a, log_density)


def _beta_velocity(a: Array, b: Array, theta: Array, rest: Array) -> Array:
    """∂θ/∂a at a fixed quantile of Beta(a, b), where rest = 1 − θ."""
    special = scipy.special
    log_density = (a - 1) * np.log(theta) + (b - 1) * np.log(rest) - special.betaln(a, b)

    def tails(a: Array) -> tuple[Array, Array]:
        # The smaller of θ and 1 − θ holds more digits.
        mirrored = rest < theta
        arguments = np.where(mirrored, b, a), np.where(mirrored, a, b), np.minimum(theta, rest)
        near, far = special.betainc(*arguments), special.betaincc(*arguments)
        return np.where(mirrored, far, near), np.where(mirrored, near, far)

    return _velocity(tails, a, log_density)


def _velocity(tails: Callable[[Array], tuple[Array, Array]], a: Array, log_density: Array) -> Array:
    """−(∂P/∂a)/density, where tails(a) = (P, 1 − P).

    SciPy has no ∂P/∂a, so we take fourth-order differences of the smaller tail's logarithm.
    """
    lower, h = np.less(*tails(a)), 1e-3 * np.minimum(a, np.sqrt(a))
    f = {k: np.log(np.maximum(np.where(lower, *tails(a + k * h)), TINY)) for k in range(-2, 3)}
    slope = (8 * (f[1] - f[-1]) - (f[2] - f[-2])) / (12 * h)
    return np.where(lower, -slope, slope) * np.exp(f[0] - log_density)
