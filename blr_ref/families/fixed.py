"""The Gaussian whose precision S is fixed (the report, §2.1 and §3.1).

T = θ,    λ = Sm,    μ = m,    A = mᵀSm/2,    F = S⁻¹,    h = N(θ | 0, S⁻¹)
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.types import Array
from .gaussian import GaussianFamily


class FixedGaussian(GaussianFamily):
    """N(mean, precision⁻¹), of which only the mean is learned: the family of gradient descent.

    Parameters
    ----------
    mean : vector
    precision : number, vector or matrix

    Examples
    --------
    >>> FixedGaussian([1.0, 2.0], precision=4.0).natural_params
    array([4., 8.])
    """

    curvature_ndim = 0

    @property
    def natural_params(self) -> Array:
        return self.factorised.times(self.mean)

    @property
    def expectation_params(self) -> Array:
        return self.mean

    def with_natural_params(self, lam: ArrayLike) -> Self:
        lam = checks.vector("lam", lam, self.mean.size)
        return self.moved_to(self.factorised.solve(lam))

    def with_expectation_params(self, mu: ArrayLike) -> Self:
        return self.moved_to(checks.vector("mu", mu, self.mean.size))

    def sufficient_statistics(self, theta: ArrayLike) -> Array:
        return self._points(theta)

    def log_partition(self) -> float:
        return float(self.mean @ self.natural_params) / 2

    def fisher(self) -> Array:
        return self.covariance

    def entropy_gradient(self) -> Array:
        """Zero, and not −λ: h is not constant here, and moving the mean changes no entropy."""
        return np.zeros(self.mean.size)

    def chain_rule(self, g: Array, G: Array) -> Array:
        return g

    def undo_chain_rule(self, gradient: Array) -> tuple[Array, Array]:
        return gradient, np.zeros(())
