"""Independent Gamma variables. For each, with shape a and rate b,

    T = (log θ, θ),    λ = (a − 1, −b),    μ = (ψ(a) − log b, a/b),    A = log Γ(a) − a log b.

Flat vectors hold the d first components, then the d second ones. Taking λ₁ = a would make the base
measure 1/θ, and the entropy's gradient would no longer be −λ.
"""

from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .._base import checks
from .._base.sizes import check_fisher
from .._base.types import Array, Seed
from .base import ExponentialFamily
from .grids import check_grid, product_grid
from .positive import TINY, check_support, gamma_rule, positive_vectors, solve_increasing, trigamma


class Gamma(ExponentialFamily):
    """Independent positive variables: the conjugate prior of a Poisson rate or of a precision.

    Parameters
    ----------
    shape, rate : number or vector
        Positive. The rate is the reciprocal of NumPy's and SciPy's scale.

    Examples
    --------
    >>> q = Gamma(3.0, 2.0)
    >>> q.natural_params, q.mean
    (array([ 2., -2.]), array([1.5]))
    """

    def __init__(self, shape: ArrayLike, rate: ArrayLike) -> None:
        self._shape, self._rate = positive_vectors(shape=shape, rate=rate)

    def __repr__(self) -> str:
        return f"Gamma({self.shape!r}, {self.rate!r})"

    @property
    def shape(self) -> Array:
        """a."""
        return self._shape

    @property
    def rate(self) -> Array:
        """b."""
        return self._rate

    @property
    def mean(self) -> Array:
        return self.shape / self.rate

    @property
    def natural_params(self) -> Array:
        return np.concatenate([self.shape - 1, -self.rate])

    @property
    def expectation_params(self) -> Array:
        return np.concatenate([scipy.special.digamma(self.shape) - np.log(self.rate), self.mean])

    def with_natural_params(self, lam: ArrayLike) -> Self:
        first, second = checks.halves("lam", lam, self.mean.size)
        return type(self)(first + 1, -second)

    def with_expectation_params(self, mu: ArrayLike) -> Self:
        mean_log, mean = checks.halves("mu", mu, self.mean.size)
        if mean.min() <= 0 or (mean_log >= np.log(mean)).any():
            raise checks.DomainError("mu must have E[θ] > 0 and E[log θ] < log E[θ].")
        a = solve_increasing(
            lambda a: scipy.special.digamma(a) - np.log(a), mean_log - np.log(mean)
        )
        return type(self)(a, a / mean)

    def sufficient_statistics(self, theta: ArrayLike) -> Array:
        theta = checks.points("theta", theta, self.shape.size)
        check_support(theta > 0, "be positive")
        return np.concatenate([np.log(theta), theta], axis=-1)

    def log_partition(self) -> float:
        return float((scipy.special.gammaln(self.shape) - self.shape * np.log(self.rate)).sum())

    def fisher(self) -> Array:
        check_fisher(self.natural_params.size)
        a, b = self.shape, self.rate
        cross = np.diag(1 / b)
        return np.block([[np.diag(trigamma(a)), cross], [cross, np.diag(a / b**2)]])

    def sample(self, n: int, rng: Seed) -> Array:
        size = (checks.count("n", n, 0), self.shape.size)
        return np.maximum(checks.generator(rng).gamma(self.shape, 1 / self.rate, size), TINY)

    def quadrature(self, n_points: int) -> tuple[Array, Array]:
        n_points = check_grid(n_points, self.shape.size)
        points, weights = product_grid([gamma_rule(a, n_points) for a in self.shape])
        return points / self.rate, weights
