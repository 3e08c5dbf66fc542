"""The conjugate family for a Gaussian's mean x and precision Λ: N(x | m, (κΛ)⁻¹) W(Λ | W, ν).

    T = (Λx,     xᵀΛx,           Λ,                 log det Λ)
    λ = (κm,     −κ/2,           −(W⁻¹ + κmmᵀ)/2,   (ν − d)/2)
    μ = (νWm,    d/κ + νmᵀWm,    νW,                Σᵢ ψ((ν − i)/2) + log det 2W),    i = 0 … d − 1
    A = (d/2) log(2π/κ) + (ν/2) log det 2W + log Γ_d(ν/2)

A point is x and then the lower triangle of Λ. As for the full Gaussian, flat vectors hold one
triangle, and an off-diagonal entry of λ counts twice.
"""

from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .._base import checks
from .._base.checks import DomainError
from .._base.sizes import check_fisher
from .._base.types import Array, Seed
from .base import ExponentialFamily
from .full import _pairs, _symmetric, flatten_quadratic, quadratic_matrix
from .gaussian import LOG_2PI
from .grids import check_grid, product_grid
from .positive import TINY, gamma_rule, normal_rule, solve_increasing, trigamma
from .precision import DensePrecision


class NormalWishart(ExponentialFamily):
    """A distribution over a Gaussian's mean and precision. With d = 1 it is the Normal-Gamma.

    Parameters
    ----------
    location : vector
        m.
    kappa : float
        κ > 0, the number of observations that m is worth.
    scale : number, vector or matrix
        W, positive definite, with E[Λ] = νW.
    dof : float
        ν > d − 1.

    Examples
    --------
    >>> q = NormalWishart([1.0], kappa=2.0, scale=0.5, dof=3.0)
    >>> q.natural_params, q.mean
    (array([ 2., -1., -2.,  1.]), array([1. , 1.5]))
    """

    def __init__(self, location: ArrayLike, *, kappa: float, scale: ArrayLike, dof: float) -> None:
        self._location = checks.frozen(checks.vector("location", location))
        self._kappa, self._dof = checks.number("kappa", kappa), checks.number("dof", dof)
        d, W = self._location.size, checks.array("scale", scale)
        if self._kappa <= 0:
            raise DomainError(f"kappa must be positive, not {kappa:.3g}.")
        if self._dof <= d - 1:
            raise DomainError(f"dof must exceed d − 1 = {d - 1}, but is {dof:.3g}.")
        if W.shape not in ((), (d,), (d, d)):
            raise ValueError(
                f"scale must be a number or have shape ({d},) or ({d}, {d}) to match the "
                f"location, but has shape {W.shape}."
            )
        W = checks.symmetric("scale", W) if W.ndim == 2 else W * np.eye(d)
        self._scale = DensePrecision(W, "scale")

    def __repr__(self) -> str:
        return (
            f"NormalWishart({self.location!r}, kappa={self.kappa!r}, scale={self.scale!r}, "
            f"dof={self.dof!r})"
        )

    @property
    def location(self) -> Array:
        """m."""
        return self._location

    @property
    def kappa(self) -> float:
        """κ."""
        return self._kappa

    @property
    def scale(self) -> Array:
        """W, always as a matrix."""
        return self._scale.values

    @property
    def dof(self) -> float:
        """ν."""
        return self._dof

    @property
    def mean(self) -> Array:
        return np.concatenate([self.location, triangle(self.dof * self.scale)])

    @property
    def natural_params(self) -> Array:
        m, kappa = self.location, self.kappa
        third = flatten_quadratic(-(self._scale.inverse() + kappa * np.outer(m, m)) / 2)
        return np.hstack([kappa * m, -kappa / 2, third, (self.dof - m.size) / 2])

    @property
    def expectation_params(self) -> Array:
        m, M = self.location, self.dof * self.scale
        log_det = _expected_log_det(self.dof, m.size) + self._scale.log_det()
        return np.hstack([M @ m, m.size / self.kappa + m @ M @ m, triangle(M), log_det])

    def with_natural_params(self, lam: ArrayLike) -> Self:
        d = self.location.size
        first, second, third, fourth = self._parts("lam", lam)
        if (kappa := -2 * second) <= 0:
            raise DomainError(f"kappa must be positive, not {kappa:.3g}.")
        m = first / kappa
        inverse = -2 * quadratic_matrix(third, d) - kappa * np.outer(m, m)
        scale = DensePrecision(inverse, "the inverse of scale").inverse()
        return type(self)(m, kappa=kappa, scale=scale, dof=2 * fourth + d)

    def with_expectation_params(self, mu: ArrayLike) -> Self:
        d = self.location.size
        first, second, third, fourth = self._parts("mu", mu)
        M = DensePrecision(_symmetric(third, d), "the E[Λ] in mu")
        m = M.solve(first)
        spread, gap = second - m @ first, fourth - M.log_det()
        if spread <= 0 or gap >= 0:
            raise DomainError("mu must have E[xᵀΛx] > mᵀE[Λ]m and E[log det Λ] < log det E[Λ].")
        excess = solve_increasing(
            lambda x: _expected_log_det(x + (d - 1), d) - d * np.log(x + (d - 1)), gap
        )
        dof = float(excess) + (d - 1)
        return type(self)(m, kappa=float(d / spread), scale=M.values / dof, dof=dof)

    def sufficient_statistics(self, theta: ArrayLike) -> Array:
        x, precision, root = self._unpack(theta)
        pulled = np.einsum("...ij,...j->...i", precision, x)
        log_det = 2 * np.log(np.einsum("...ii->...i", root)).sum(axis=-1, keepdims=True)
        square = (x * pulled).sum(axis=-1, keepdims=True)
        return np.concatenate([pulled, square, triangle(precision), log_det], axis=-1)

    def log_partition(self) -> float:
        d, half = self.location.size, self.dof / 2
        wishart = half * (self._scale.log_det() + d * np.log(2))
        wishart += scipy.special.multigammaln(half, d)
        return float(d * (LOG_2PI - np.log(self.kappa)) / 2 + wishart)

    def fisher(self) -> Array:
        """Cov[T] = Cov[E[T | Λ]] + E[Cov[T | Λ]]."""
        check_fisher(self.natural_params.size)
        m, W, nu, kappa = self.location, self.scale, self.dof, self.kappa
        d, (i, j, _) = m.size, _pairs(m.size)
        # The covariance of (Λ, log det Λ), in which E[T | Λ] is linear.
        wishart = np.empty((i.size + 1, i.size + 1))
        wishart[:-1, :-1] = W[np.ix_(i, i)] * W[np.ix_(j, j)] + W[np.ix_(i, j)] * W[np.ix_(j, i)]
        wishart[:-1, :-1] *= nu
        wishart[:-1, -1] = wishart[-1, :-1] = 2 * W[i, j]
        wishart[-1, -1] = trigamma(gamma_shapes(nu, d)).sum()
        times_m = np.zeros((d, i.size + 1))
        times_m[i, np.arange(i.size)], times_m[j, np.arange(i.size)] = m[j], m[i]
        linear = np.vstack([times_m, m @ times_m, np.eye(i.size + 1)])
        F = linear @ wishart @ linear.T
        # Given Λ, Λ(x − m) has covariance Λ/κ, and κ(x − m)ᵀΛ(x − m) is χ² with d degrees.
        lift = np.vstack([np.eye(d), 2 * m])
        F[: d + 1, : d + 1] += lift @ (nu * W / kappa) @ lift.T
        F[d, d] += 2 * d / kappa**2
        return F

    def sample(self, n: int, rng: Seed) -> Array:
        n, generator, d = checks.count("n", n, 0), checks.generator(rng), self.location.size
        gammas = np.maximum(generator.gamma(gamma_shapes(self.dof, d), size=(n, d)), TINY)
        return self._from_noise(gammas, generator.standard_normal((n, d * (d + 1) // 2)))

    def quadrature(self, n_points: int) -> tuple[Array, Array]:
        d, n_points = self.location.size, check_grid(n_points, self.mean.size)
        gammas = [gamma_rule(shape, n_points) for shape in gamma_shapes(self.dof, d)]
        noise, weights = product_grid(gammas + [normal_rule(n_points)] * (d * (d + 1) // 2))
        return self._from_noise(noise[:, :d], noise[:, d:]), weights

    def _from_noise(self, gammas: Array, normals: Array) -> Array:
        """Bartlett's construction: Λ = RRᵀ with R = chol(W) B, and x = m + R⁻ᵀε/√κ."""
        d = self.location.size
        B = np.sqrt(2 * gammas)[:, None] * np.eye(d)
        i, j = np.tril_indices(d, -1)
        B[:, i, j] = normals[:, d:]
        R = self._scale.root @ B
        offsets = np.linalg.solve(R.swapaxes(1, 2), normals[:, :d, None])[..., 0]
        x = self.location + offsets / np.sqrt(self.kappa)
        return np.hstack([x, triangle(R @ R.swapaxes(1, 2))])

    def _unpack(self, theta: ArrayLike) -> tuple[Array, Array, Array]:
        """x, Λ and the Cholesky factor of Λ, for one point or a stack."""
        d, theta = self.location.size, checks.points("theta", theta, self.mean.size)
        precision = _symmetric(theta[..., d:], d)
        try:
            return theta[..., :d], precision, np.linalg.cholesky(precision)
        except np.linalg.LinAlgError:
            raise DomainError(
                "theta must hold a positive definite Λ. If q made these points, its dof is so "
                "near d − 1 that some are singular to working precision; raise dof."
            ) from None

    def _parts(self, name: str, flat: ArrayLike) -> tuple[Array, float, Array, float]:
        d, flat = self.location.size, checks.vector(name, flat, self.mean.size + 2)
        return flat[:d], float(flat[d]), flat[d + 1 : -1], float(flat[-1])


def gamma_shapes(dof: float | Array, d: int) -> Array:
    """The shapes of the d Gamma variables in Bartlett's construction."""
    return (dof - np.arange(d)) / 2


def _expected_log_det(dof: float | Array, d: int) -> float:
    """E[log det Λ] at W = I."""
    return float(scipy.special.digamma(gamma_shapes(dof, d)).sum() + d * np.log(2))


def triangle(matrices: Array) -> Array:
    """The lower triangle of a matrix, or of each in a stack."""
    i, j, _ = _pairs(matrices.shape[-1])
    return matrices[..., i, j]
