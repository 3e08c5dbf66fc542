"""Minimal exponential families (the report, §2.1 and §5.1).

    q(θ) = h(θ) exp(⟨λ, T(θ)⟩ − A(λ)),    μ = E[T] = ∇A,    F = Cov[T] = ∇²A

λ, μ and T are flat vectors in minimal coordinates, so F is invertible.
"""

from abc import ABC, abstractmethod
from typing import Self

from numpy.typing import ArrayLike

from .._base import checks, display
from .._base.immutable import Immutable
from .._base.types import Array, Seed


class ExponentialFamily(Immutable, ABC):
    """An immutable member q of a minimal exponential family.

    The density, entropy and KL divergence below hold for the base measure h = 1. A family with
    another h overrides `log_pdf`, `entropy` and `entropy_gradient`.

    Examples
    --------
    >>> from blr_ref import Gaussian
    >>> q = Gaussian([0.0], precision=1.0)
    >>> q.with_natural_params([2.0, -1.0]).mean, q.expectation_params
    (array([1.]), array([0., 1.]))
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

    def quadrature(self, n_points: int) -> tuple[Array, Array]:
        """Points θₖ, one a row, and weights wₖ with E[f] ≈ Σ wₖ f(θₖ); n_points an axis."""
        raise NotImplementedError("q has no quadrature. Pass expectation=monte_carlo(...).")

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
        checks.same_family(self, other)
        linear = (other.natural_params - self.natural_params) @ self.expectation_params
        return other.log_partition() - self.log_partition() - float(linear)

    def _repr_html_(self) -> str:
        return display.family(self)
