"""What the three Gaussians N(m, S⁻¹) share: their density, entropy, KL divergence and samples.

Each stores m and S. Going through μ₂ = S⁻¹ + mmᵀ would lose every digit of S when m lies many
standard deviations from zero.
"""

from __future__ import annotations

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import roots_hermitenorm

from .._base import checks
from .._base.sizes import check_square
from .._base.types import Array, Seed
from .base import ExponentialFamily
from .grids import check_grid, product_grid
from .precision import DensePrecision, DiagonalPrecision, Precision

LOG_2PI = float(np.log(2 * np.pi))


class GaussianFamily(ExponentialFamily):
    curvature_ndim: ClassVar[int]  # How much of the Hessian it learns: none, diagonal or all.

    def __init__(self, mean: ArrayLike, *, precision: ArrayLike) -> None:
        self._mean = checks.frozen(checks.vector("mean", mean))
        self.factorised = self._read_precision(checks.array("precision", precision))

    def _read_precision(self, values: Array) -> Precision:
        d = self._mean.size
        if self.curvature_ndim == 1 and values.ndim > 1:
            raise ValueError(
                f"precision must be a number or a vector, but has shape {values.shape}. "
                "Pass its diagonal, or use Gaussian for a full matrix."
            )
        if values.shape in ((), (d,)):
            diagonal = DiagonalPrecision(np.full(d, values))
            if self.curvature_ndim < 2:
                return diagonal
            check_square("a Gaussian's precision", d)
            return DensePrecision(np.diag(diagonal.values))
        if values.shape == (d, d):
            return DensePrecision(checks.symmetric("precision", values))
        raise ValueError(
            f"precision must be a number or have shape ({d},) or ({d}, {d}) to match the mean, "
            f"but has shape {values.shape}."
        )

    @classmethod
    def of(cls, mean: Array, precision: Precision) -> Self:
        """Wrap parts that we computed ourselves."""
        if not np.isfinite(mean).all():
            raise checks.DomainError("the mean is not finite.")
        q = cls.__new__(cls)
        q._mean, q.factorised = checks.frozen(mean), precision
        return q

    def moved_to(self, mean: Array) -> Self:
        """The same precision, still factorised, about another mean."""
        return self.of(mean, self.factorised)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.mean!r}, precision={self.precision!r})"

    @abstractmethod
    def chain_rule(self, g: Array, G: Array) -> Array:
        """∇_μ E[ℓ] from g = ∇_m E[ℓ] and G = 2 ∇_Σ E[ℓ]."""

    @abstractmethod
    def undo_chain_rule(self, gradient: Array) -> tuple[Array, Array]:
        """g and G from ∇_μ E[ℓ]."""

    @property
    def mean(self) -> Array:
        """m."""
        return self._mean

    @property
    def precision(self) -> Array:
        """S, as a vector if the family keeps only its diagonal."""
        return self.factorised.values

    @property
    def covariance(self) -> Array:
        """S⁻¹, always as a matrix."""
        return self.factorised.inverse()

    @property
    def std(self) -> Array:
        """The standard deviation of each coordinate."""
        return np.sqrt(self.factorised.variances())

    def log_pdf(self, theta: ArrayLike) -> Array:
        z = self.factorised.whiten(self._points(theta) - self.mean)
        return (self.factorised.log_det() - self.mean.size * LOG_2PI - (z**2).sum(axis=-1)) / 2

    def entropy(self) -> float:
        return (self.mean.size * (1 + LOG_2PI) - self.factorised.log_det()) / 2

    def kl(self, other: GaussianFamily) -> float:
        """KL(self ‖ other), for any two Gaussians of one dimension."""
        if not isinstance(other, GaussianFamily) or other.mean.shape != self.mean.shape:
            raise ValueError(f"other must be a Gaussian of dimension {self.mean.size}.")
        ours, theirs, d = self.factorised, other.factorised, self.mean.size
        if isinstance(theirs, DiagonalPrecision):
            trace = theirs.values @ ours.variances()
        else:
            trace = (theirs.whiten(ours.spread) ** 2).sum()
        z = theirs.whiten(self.mean - other.mean)
        return float((trace - d) + (ours.log_det() - theirs.log_det()) + z @ z) / 2

    def sample(self, n: int, rng: Seed) -> Array:
        noise = checks.generator(rng).standard_normal((checks.count("n", n, 0), self.mean.size))
        return self.mean + self.factorised.color(noise)

    def quadrature(self, n_points: int) -> tuple[Array, Array]:
        """The Gauss–Hermite rule, exact for polynomials of degree below 2 · n_points."""
        nodes, weights = roots_hermitenorm(check_grid(n_points, self.mean.size))
        noise, weights = product_grid([(nodes, weights / weights.sum())] * self.mean.size)
        return self.mean + self.factorised.color(noise), weights

    def _points(self, theta: ArrayLike) -> Array:
        return checks.points("theta", theta, self.mean.size)
