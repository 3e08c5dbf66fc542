"""What the three Gaussians N(m, S⁻¹) share: their density, entropy, KL divergence and samples.

Each stores m and S. Going through μ₂ = S⁻¹ + mmᵀ would lose every digit of S when m lies many
standard deviations from zero.
"""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._types import Array, Seed
from ._precision import DensePrecision, DiagonalPrecision, Precision
from .base import ExponentialFamily, _check_grid, _product_grid

LOG_2PI = float(np.log(2 * np.pi))


class GaussianFamily(ExponentialFamily):
    _curvature_ndim: ClassVar[int]  # How much of the Hessian it learns: none, diagonal or all.

    def __init__(self, mean: ArrayLike, *, precision: ArrayLike) -> None:
        self._mean = _checks.frozen(_checks.vector("mean", mean))
        self._precision = self._read_precision(_checks.array("precision", precision))

    def _read_precision(self, values: Array) -> Precision:
        d = self._mean.size
        if values.shape in ((), (d,)):
            return DiagonalPrecision(np.full(d, values))
        if values.shape == (d, d):
            return DensePrecision(_checks.symmetric("precision", values))
        raise ValueError(
            f"precision must be a number or have shape ({d},) or ({d}, {d}) to match the mean, "
            f"but has shape {values.shape}."
        )

    @classmethod
    def _of(cls, mean: Array, precision: Precision) -> Self:
        """Wrap parts that we computed ourselves."""
        if not np.isfinite(mean).all():
            raise _checks.DomainError("the mean is not finite.")
        q = cls.__new__(cls)
        q._mean, q._precision = _checks.frozen(mean), precision
        return q

    def _moved_to(self, mean: Array) -> Self:
        """The same precision, still factorised, about another mean."""
        return self._of(mean, self._precision)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.mean!r}, precision={self.precision!r})"

    @abstractmethod
    def _chain_rule(self, g: Array, G: Any) -> Array:
        """∇_μ E[ℓ] from g = ∇_m E[ℓ] and G = 2 ∇_Σ E[ℓ]."""

    @abstractmethod
    def _undo_chain_rule(self, gradient: Array) -> tuple[Array, Any]:
        """g and G from ∇_μ E[ℓ]."""

    def _zero_curvature(self) -> Any:
        """Room for as much of G as the family learns: None, a vector or a matrix."""
        return np.zeros([self.mean.size] * self._curvature_ndim) if self._curvature_ndim else None

    @property
    def mean(self) -> Array:
        """m."""
        return self._mean

    @property
    def precision(self) -> Array:
        """S, as a vector if the family keeps only its diagonal."""
        return self._precision.values

    @property
    def covariance(self) -> Array:
        """S⁻¹, always as a matrix."""
        return self._precision.inverse()

    @property
    def std(self) -> Array:
        """The standard deviation of each coordinate."""
        return np.sqrt(self._precision.variances())

    def log_pdf(self, theta: ArrayLike) -> Any:
        z = self._precision.whiten(self._points(theta) - self.mean)
        return (self._precision.log_det() - self.mean.size * LOG_2PI - (z**2).sum(axis=-1)) / 2

    def entropy(self) -> float:
        return (self.mean.size * (1 + LOG_2PI) - self._precision.log_det()) / 2

    def kl(self, other: "GaussianFamily") -> float:
        """KL(self ‖ other), for any two Gaussians of one dimension."""
        if not isinstance(other, GaussianFamily) or other.mean.shape != self.mean.shape:
            raise ValueError(f"other must be a Gaussian of dimension {self.mean.size}.")
        ours, theirs, d = self._precision, other._precision, self.mean.size
        if isinstance(theirs, DiagonalPrecision):
            trace = theirs.values @ ours.variances()
        else:
            trace = (theirs.whiten(ours.spread) ** 2).sum()
        z = theirs.whiten(self.mean - other.mean)
        return float((trace - d) + (ours.log_det() - theirs.log_det()) + z @ z) / 2

    def sample(self, n: int, rng: Seed) -> Array:
        noise = _checks.generator(rng).standard_normal((_checks.count("n", n, 0), self.mean.size))
        return self.mean + self._precision.color(noise)

    def quadrature(self, n_points: int) -> tuple[Array, Array]:
        """The Gauss–Hermite rule, exact for polynomials of degree below 2 · n_points."""
        from scipy.special import roots_hermitenorm

        nodes, weights = roots_hermitenorm(_check_grid(n_points, self.mean.size))
        noise, weights = _product_grid([(nodes, weights / weights.sum())] * self.mean.size)
        return self.mean + self._precision.color(noise), weights

    def _points(self, theta: ArrayLike) -> Array:
        return _checks.points("theta", theta, self.mean.size)
