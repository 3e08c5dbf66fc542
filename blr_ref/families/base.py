"""Minimal exponential families (the report, §2.1 and §5.1).

    q(θ) = h(θ) exp(⟨λ, T(θ)⟩ − A(λ)),    μ = E[T] = ∇A,    F = Cov[T] = ∇²A

λ, μ and T are flat vectors in minimal coordinates, so F is invertible.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks, display
from .._base.immutable import Immutable
from .._base.sizes import check_square
from .._base.types import Array, Seed

_MOST_GRID_ENTRIES = 50_000_000  # 400 MB


class ExponentialFamily(Immutable, ABC):
    """An immutable member q of a minimal exponential family.

    The density, entropy and KL divergence below hold for the base measure h = 1. A family with
    another h overrides `log_pdf`, `entropy` and `entropy_gradient`.
    """

    @property
    @abstractmethod
    def mean(self) -> Array:
        """E[θ], a vector."""

    @property
    @abstractmethod
    def natural_params(self) -> Array:
        """λ."""

    @property
    @abstractmethod
    def expectation_params(self) -> Array:
        """μ = E[T(θ)]."""

    @abstractmethod
    def with_natural_params(self, lam: ArrayLike) -> Self:
        """The member of this family at λ. Raises `DomainError` if there is none."""

    @abstractmethod
    def with_expectation_params(self, mu: ArrayLike) -> Self:
        """The member of this family at μ. Raises `DomainError` if there is none."""

    @abstractmethod
    def sufficient_statistics(self, theta: ArrayLike) -> Array:
        """T(θ), for one point or for each row of a stack."""

    @abstractmethod
    def log_partition(self) -> float:
        """A(λ)."""

    @abstractmethod
    def fisher(self) -> Array:
        """F = ∇²A."""

    @abstractmethod
    def sample(self, n: int, rng: Seed) -> Array:
        """Draw n points, one a row."""

    @abstractmethod
    def quadrature(self, n_points: int) -> tuple[Array, Array]:
        """Points θₖ, one a row, and weights wₖ with E[f] ≈ Σ wₖ f(θₖ); n_points an axis."""

    def log_pdf(self, theta: ArrayLike) -> Array:
        """log q(θ), for one point or for each row of a stack."""
        return self.sufficient_statistics(theta) @ self.natural_params - self.log_partition()

    def entropy(self) -> float:
        """H(q) = A − ⟨λ, μ⟩."""
        return self.log_partition() - float(self.natural_params @ self.expectation_params)

    def entropy_gradient(self) -> Array:
        """∇_μ H(q) = −λ."""
        return -self.natural_params

    def kl(self, other: Self) -> float:
        """KL(self ‖ other), the Bregman divergence of A."""
        if type(other) is not type(self) or other.mean.shape != self.mean.shape:
            raise ValueError(f"other must be a {type(self).__name__} of the same size as this one.")
        linear = (other.natural_params - self.natural_params) @ self.expectation_params
        return other.log_partition() - self.log_partition() - float(linear)

    def _repr_html_(self) -> str:
        return display.family(self)

    def _check_fisher_size(self) -> None:
        remedy = "Use natural_gradient, which never forms it, and at this size a DiagonalGaussian."
        check_square("the Fisher matrix", self.natural_params.size, remedy)


def _check_grid(n_points: int, dimension: int) -> int:
    """Refuse a product grid that is too large to hold, before building any of it."""
    n_points = checks.count("n_points", n_points)
    if dimension * np.log(n_points) + np.log(dimension) > np.log(_MOST_GRID_ENTRIES):
        raise ValueError(
            f"n_points={n_points} in {dimension} dimensions makes a grid of {n_points}^{dimension} "
            "points, too many to hold. Lower n_points, or sample (monte_carlo)."
        )
    return n_points


def _product_grid(axes: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Combine the quadrature rules of independent variables into one for them all."""
    points, weights = np.empty((1, 0)), np.ones(1)
    for nodes, masses in axes:
        nodes = nodes.reshape(len(masses), -1)
        points = np.hstack([points.repeat(len(masses), axis=0), np.tile(nodes, (len(weights), 1))])
        weights = np.outer(weights, masses).ravel()
    return points, weights
