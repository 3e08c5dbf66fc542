"""The Gaussian with a learned precision matrix S (the report, §2.1 and §4).

    T = (θ, θᵢθⱼ),    λ = (Sm, −Sᵢᵢ/2 or −Sᵢⱼ),    μ = (m, S⁻¹ + mmᵀ),
    A = mᵀSm/2 − log det(S/2π)/2

Flat vectors hold the pairs i ≥ j, row by row. All d² products would make F singular, and as
θᵢθⱼ stands for θⱼθᵢ too, an off-diagonal entry of λ counts twice.
"""

import functools
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.sizes import check_fisher
from .._base.types import Array, Indices
from .gaussian import LOG_2PI, GaussianFamily
from .precision import DensePrecision


class Gaussian(GaussianFamily):
    """N(mean, precision⁻¹) with a full precision matrix: the family of Newton's method.

    Parameters
    ----------
    mean : vector
    precision : number, vector or matrix

    Examples
    --------
    >>> Gaussian([1.0, 0.0], precision=[[2.0, 1.0], [1.0, 4.0]]).natural_params
    array([ 2.,  1., -1., -1., -2.])
    """

    curvature_ndim = 2

    @property
    def natural_params(self) -> Array:
        m, S = self.mean, self.precision
        return np.concatenate([S @ m, flatten_quadratic(-S / 2)])

    @property
    def expectation_params(self) -> Array:
        m, (i, j, _) = self.mean, _pairs(self.mean.size)
        return np.concatenate([m, self.covariance[i, j] + m[i] * m[j]])

    def with_natural_params(self, lam: ArrayLike) -> Self:
        d, (first, second) = self.mean.size, self._parts("lam", lam)
        precision = DensePrecision(-2 * quadratic_matrix(second, d))
        return self.of(precision.solve(first), precision)

    def with_expectation_params(self, mu: ArrayLike) -> Self:
        m, second = self._parts("mu", mu)
        try:
            covariance = DensePrecision(_symmetric(second, m.size) - np.outer(m, m))
        except checks.DomainError:
            raise checks.DomainError("mu must make E[θθᵀ] − mmᵀ positive definite.") from None
        return self.of(m, DensePrecision(covariance.inverse()))

    def sufficient_statistics(self, theta: ArrayLike) -> Array:
        theta, (i, j, _) = self._points(theta), _pairs(self.mean.size)
        return np.concatenate([theta, theta[..., i] * theta[..., j]], axis=-1)

    def log_partition(self) -> float:
        m, S = self.mean, self.precision
        return float(m @ S @ m - self.factorised.log_det() + m.size * LOG_2PI) / 2

    def fisher(self) -> Array:
        """Cov[T], by Isserlis' theorem."""
        check_fisher(self.natural_params.size)
        m, C, (i, j, _) = self.mean, self.covariance, _pairs(self.mean.size)
        cross = C[:, i] * m[j] + C[:, j] * m[i]  # Cov(θ, θᵢθⱼ)
        centred = C[np.ix_(i, i)] * C[np.ix_(j, j)] + C[np.ix_(i, j)] * C[np.ix_(j, i)]
        second = centred + m[i, None] * cross[j] + m[j, None] * cross[i]
        return np.block([[C, cross], [cross.T, second]])

    def chain_rule(self, g: Array, G: Array) -> Array:
        # m = μ₁ and Σ = μ₂ − μ₁μ₁ᵀ, so ∇_μ₁ = ∇_m − 2 ∇_Σ m and ∇_μ₂ = ∇_Σ.
        return np.concatenate([g - G.dot(self.mean), flatten_quadratic(G / 2)])

    def undo_chain_rule(self, gradient: Array) -> tuple[Array, Array]:
        d = self.mean.size
        G = 2 * quadratic_matrix(gradient[d:], d)
        return gradient[:d] + G @ self.mean, G

    def _parts(self, name: str, flat: ArrayLike) -> tuple[Array, Array]:
        d = self.mean.size
        flat = checks.vector(name, flat, d + d * (d + 1) // 2)
        return flat[:d].copy(), flat[d:]


@functools.lru_cache(maxsize=8)
def _pairs(d: int) -> tuple[Indices, Indices, Array]:
    """The pairs i ≥ j, and how often each occurs in a symmetric matrix."""
    i, j = np.tril_indices(d)
    return i, j, np.where(i == j, 1.0, 2.0)


def flatten_quadratic(matrix: Array) -> Array:
    """The coefficient of each θᵢθⱼ in θᵀMθ, for a symmetric M."""
    i, j, multiplicity = _pairs(len(matrix))
    return matrix.take(i * len(matrix) + j) * multiplicity


def quadratic_matrix(coefficients: Array, d: int) -> Array:
    """The symmetric M with these `flatten_quadratic`, or one for each of a stack."""
    _, _, multiplicity = _pairs(d)
    return _symmetric(coefficients / multiplicity, d)


def _symmetric(triangle: Array, d: int) -> Array:
    """The symmetric matrix with this lower triangle, or one for each of a stack."""
    (i, j, _), matrix = _pairs(d), np.empty((*triangle.shape[:-1], d, d))
    matrix[..., i, j] = matrix[..., j, i] = triangle
    return matrix
