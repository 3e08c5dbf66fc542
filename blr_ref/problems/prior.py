"""A Gaussian prior as a regulariser: R(θ) = (θ − m₀)ᵀ S₀ (θ − m₀)/2."""

from typing import NamedTuple

import numpy as np

from .._base.types import Array, Derivatives


class Prior(NamedTuple):
    mean: Array  # m₀: a number or a vector
    precision: Array  # S₀: a number, a vector or a matrix

    def values(self, thetas: Array) -> Array:
        return ((thetas - self.mean) * self.gradient(thetas)).sum(axis=-1) / 2

    def gradient(self, theta: Array) -> Array:
        """S₀(θ − m₀), for one θ or for each of a stack."""
        S = self.precision
        return (theta - self.mean) @ S if S.ndim == 2 else S * (theta - self.mean)

    def curvature(self, size: int, ndim: int) -> Array:
        """S₀ as a matrix, as its diagonal, or not at all."""
        if ndim == self.precision.ndim == 2:
            return self.precision
        if ndim == 0:
            return np.zeros(())
        diagonal = np.full(size, self.precision.diagonal() if self.is_full else self.precision)
        return np.diag(diagonal) if ndim == 2 else diagonal

    def at(self, theta: Array, ndim: int) -> Derivatives:
        """Both derivatives. At q's mean they are also their expectations under q."""
        return Derivatives(self.gradient(theta), self.curvature(theta.size, ndim))

    @property
    def is_full(self) -> bool:
        return self.precision.ndim == 2
