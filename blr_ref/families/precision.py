"""A positive definite precision S = LLᵀ, diagonal or dense. Stacks of vectors are rows."""

import functools

import numpy as np
from scipy.linalg import blas, lapack

from .._base.checks import DomainError, frozen
from .._base.immutable import Immutable
from .._base.sizes import check_square
from .._base.types import Array


class DiagonalPrecision(Immutable):
    def __init__(self, values: Array) -> None:
        if not values.min() > 0:
            raise DomainError(
                f"the precision is not positive (entry {values.argmin()} is {values.min():.3g})."
            )
        if values.max() == np.inf:
            raise DomainError("the precision is not finite.")
        self.values = frozen(values)

    def times(self, x: Array) -> Array:
        return self.values * x

    def solve(self, x: Array) -> Array:
        return x / self.values

    def whiten(self, x: Array) -> Array:
        """Lᵀx, which turns θ − m into standard normal noise."""
        return x * np.sqrt(self.values)

    def color(self, noise: Array) -> Array:
        """L⁻ᵀε, which turns standard normal noise into θ − m."""
        return noise * self._std

    def log_det(self) -> float:
        return float(np.log(self.values).sum())

    def variances(self) -> Array:
        return 1 / self.values

    def inverse(self) -> Array:
        remedy = "Read q.std, which is all the spread that a DiagonalGaussian has."
        check_square("the covariance", self.values.size, remedy)
        return np.diag(self.variances())

    @property
    def spread(self) -> Array:
        """L⁻¹, whose rows are one standard deviation along each whitened axis."""
        return np.diag(self._std)

    @functools.cached_property
    def _std(self) -> Array:
        return 1.0 / np.sqrt(self.values)


class DensePrecision(Immutable):
    """The same operations, by Cholesky factorisation."""

    def __init__(self, values: Array, name: str = "the precision") -> None:
        if not np.isfinite(values).all():
            raise DomainError(f"{name} is not finite.")
        self.root, failed = lapack.dpotrf(values, lower=True)
        if failed:
            smallest = np.linalg.eigvalsh(values)[0]
            raise DomainError(
                f"{name} is not positive definite (smallest eigenvalue {smallest:.3g})."
            )
        self.values = frozen(values)

    def times(self, x: Array) -> Array:
        return x @ self.values

    def solve(self, x: Array) -> Array:
        return lapack.dpotrs(self.root, x.T, lower=True)[0].T

    def whiten(self, x: Array) -> Array:
        return x @ self.root

    def color(self, noise: Array) -> Array:
        rows = blas.dtrsm(1.0, self.root, np.atleast_2d(noise), side=1, lower=True)
        return np.ascontiguousarray(rows).reshape(noise.shape)

    def log_det(self) -> float:
        return 2 * float(np.log(np.diag(self.root)).sum())

    def variances(self) -> Array:
        return (self.spread**2).sum(axis=0)

    def inverse(self) -> Array:
        return self.spread.T @ self.spread

    @functools.cached_property
    def spread(self) -> Array:
        return frozen(self.color(np.eye(len(self.values))))


Precision = DiagonalPrecision | DensePrecision
