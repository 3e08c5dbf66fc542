"""A Gaussian whose precision is low rank plus diagonal, S = UUᵀ + diag(s), with U of d × r.

These are no exponential family: a sum of two such precisions has a higher rank. With the thin SVD
U/√s = Q diag(a) Rᵀ, the precision is √s (I + Q diag(a²) Qᵀ) √s. Any power of the bracket changes
only the r directions in Q, so nothing needs a d × d matrix. The power −1 is Woodbury's identity.
"""

import numpy as np

from .._base import checks
from .._base.immutable import Immutable
from .._base.types import Array, Seed


class LowRankGaussian(Immutable):
    """N(m, S⁻¹), given by its `mean` m, and the `factor` U and `diagonal` s of S."""

    def __init__(self, mean: Array, factor: Array, diagonal: Array) -> None:
        if not (np.isfinite(mean).all() and np.isfinite(diagonal).all()):
            raise checks.DomainError("the update overflowed. Lower rho, or standardise the data.")
        if not (1e-12 * (factor**2).sum(axis=1) < diagonal).all():  # Woodbury would cancel to noise
            raise checks.DomainError(
                "the diagonal part of the precision has all but vanished beside its low-rank part. "
                "Give the loss a larger prior_precision, standardise the data, or lower rho."
            )
        self.mean, self.factor, self.diagonal = map(checks.frozen, (mean, factor, diagonal))
        self._root = np.sqrt(diagonal)
        self._Q, self._a, _ = np.linalg.svd(factor / self._root[:, None], full_matrices=False)

    def __repr__(self) -> str:
        return f"LowRankGaussian({self.mean!r}, rank={self.factor.shape[1]})"

    @property
    def std(self) -> Array:
        """The standard deviation of each coordinate."""
        return np.sqrt(1 + self._Q**2 @ (1 / (1 + self._a**2) - 1)) / self._root

    def sample(self, n: int, rng: Seed) -> Array:
        """Draw n points, one a row."""
        noise = checks.generator(rng).standard_normal((checks.count("n", n, 0), self.mean.size))
        return self.mean + self._power(-1 / 2, noise) / self._root

    def solve(self, g: Array) -> Array:
        """S⁻¹g, for a vector or for each row of a matrix."""
        return self._power(-1, checks.points("g", g, self.mean.size) / self._root) / self._root

    def _power(self, p: float, x: Array) -> Array:
        """(I + Q diag(a²) Qᵀ)ᵖ x."""
        return x + (x @ self._Q * ((1 + self._a**2) ** p - 1)) @ self._Q.T
