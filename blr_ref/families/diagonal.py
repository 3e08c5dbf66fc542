"""The Gaussian with a learned diagonal precision s (the report, §2.2). For each coordinate,

    T = (θ, θ²),    λ = (sm, −s/2),    μ = (m, m² + 1/s),    A = sm²/2 − log(s/2π)/2.

Flat vectors hold the d first components, then the d second ones.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.sizes import check_fisher
from .._base.types import Array
from .gaussian import LOG_2PI, GaussianFamily
from .precision import DiagonalPrecision


class DiagonalGaussian(GaussianFamily):
    """N(mean, diag(precision)⁻¹): the family of the adaptive optimisers.

    Parameters
    ----------
    mean : vector
    precision : number or vector

    Examples
    --------
    >>> q = DiagonalGaussian([3.0], precision=4.0)
    >>> q.natural_params, q.expectation_params
    (array([12., -2.]), array([3.  , 9.25]))
    """

    curvature_ndim = 1

    @property
    def natural_params(self) -> Array:
        m, s = self.mean, self.precision
        return np.concatenate([s * m, -s / 2])

    @property
    def expectation_params(self) -> Array:
        m, s = self.mean, self.precision
        return np.concatenate([m, m**2 + 1 / s])

    def with_natural_params(self, lam: ArrayLike) -> Self:
        first, second = checks.halves("lam", lam, self.mean.size)
        precision = DiagonalPrecision(-2 * second)
        return self.of(precision.solve(first), precision)

    def with_expectation_params(self, mu: ArrayLike) -> Self:
        m, second = checks.halves("mu", mu, self.mean.size)
        if (second <= m**2).any():
            raise checks.DomainError("mu must have E[θ²] > E[θ]² in every coordinate.")
        return self.of(m, DiagonalPrecision(1 / (second - m**2)))

    def sufficient_statistics(self, theta: ArrayLike) -> Array:
        theta = self._points(theta)
        return np.concatenate([theta, theta**2], axis=-1)

    def log_partition(self) -> float:
        m, s = self.mean, self.precision
        return float((s * m**2 - np.log(s) + LOG_2PI).sum()) / 2

    def fisher(self) -> Array:
        check_fisher(self.natural_params.size)
        m, v = self.mean, 1 / self.precision
        cross = np.diag(2 * m * v)
        return np.block([[np.diag(v), cross], [cross, np.diag(2 * v**2 + 4 * m**2 * v)]])

    def chain_rule(self, g: Array, G: Array) -> Array:
        """∇_μ E[ℓ], from the mean gradient g = ∂E[ℓ]/∂m and the mean curvature G = 2 ∂E[ℓ]/∂σ²."""
        # m = μ₁ and σ² = μ₂ − μ₁², so ∂/∂μ₁ = ∂/∂m − 2m ∂/∂σ² and ∂/∂μ₂ = ∂/∂σ².
        return np.concatenate([g - G * self.mean, G / 2])

    def undo_chain_rule(self, gradient: Array) -> tuple[Array, Array]:
        first, second = gradient.reshape(2, -1)
        return first + 2 * second * self.mean, 2 * second
