"""A product of families is a family: q(θ) = Π qₖ(θₖ), the mean-field approximation.

θ, T, λ and μ are the factors' laid end to end. A, H and KL add up, and F is block diagonal.
"""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .._base import checks
from .._base.sizes import check_fisher
from .._base.types import Array, Seed
from .base import ExponentialFamily
from .grids import product_grid


class Product(ExponentialFamily):
    """Independent blocks of parameters, each with a family of its own.

    Parameters
    ----------
    *factors : exponential families

    Examples
    --------
    >>> from blr_ref import Gamma, Gaussian
    >>> q = Product(Gaussian([1.0], precision=4.0), Gamma(3.0, 2.0))
    >>> q.natural_params, q.mean
    (array([ 4., -2.,  2., -2.]), array([1. , 1.5]))
    """

    def __init__(self, *factors: ExponentialFamily) -> None:
        if not factors:
            raise ValueError("a Product needs at least one factor.")
        for k, q in enumerate(factors):
            checks.instance(f"factor {k}", q, ExponentialFamily, "an exponential family")
        self._factors = factors

    def __repr__(self) -> str:
        return f"Product({', '.join(map(repr, self.factors))})"

    @property
    def factors(self) -> tuple[Any, ...]:
        """The factors, in order."""
        return self._factors

    @property
    def mean(self) -> Array:
        return np.concatenate([q.mean for q in self.factors])

    @property
    def natural_params(self) -> Array:
        return np.concatenate([q.natural_params for q in self.factors])

    @property
    def expectation_params(self) -> Array:
        return np.concatenate([q.expectation_params for q in self.factors])

    def with_natural_params(self, lam: ArrayLike) -> Self:
        return self._rebuild("with_natural_params", "lam", lam)

    def with_expectation_params(self, mu: ArrayLike) -> Self:
        return self._rebuild("with_expectation_params", "mu", mu)

    def sufficient_statistics(self, theta: ArrayLike) -> Array:
        return np.concatenate([q.sufficient_statistics(x) for q, x in self._blocks(theta)], axis=-1)

    def log_partition(self) -> float:
        return sum(q.log_partition() for q in self.factors)

    def fisher(self) -> Array:
        check_fisher(self.natural_params.size)
        return scipy.linalg.block_diag(*(q.fisher() for q in self.factors))

    # A factor may have a base measure of its own, so each is asked for these four.

    def log_pdf(self, theta: ArrayLike) -> Array:
        return np.sum([q.log_pdf(x) for q, x in self._blocks(theta)], axis=0)

    def entropy(self) -> float:
        return sum(q.entropy() for q in self.factors)

    def entropy_gradient(self) -> Array:
        return np.concatenate([q.entropy_gradient() for q in self.factors])

    def kl(self, other: Self) -> float:
        if not isinstance(other, Product) or len(other.factors) != len(self.factors):
            raise ValueError(f"other must be a Product of {len(self.factors)} matching factors.")
        return sum(q.kl(p) for q, p in zip(self.factors, other.factors, strict=True))

    def sample(self, n: int, rng: Seed) -> Array:
        generator = checks.generator(rng)  # One seed for each factor would couple them.
        return np.hstack([q.sample(n, generator) for q in self.factors])

    def quadrature(self, n_points: int) -> tuple[Array, Array]:
        return product_grid([q.quadrature(n_points) for q in self.factors])

    def _blocks(self, theta: ArrayLike) -> Iterable[tuple[Any, Array]]:
        ends = np.cumsum([q.mean.size for q in self.factors])
        theta = checks.points("theta", theta, int(ends[-1]))
        return zip(self.factors, np.split(theta, ends[:-1], axis=-1), strict=True)

    def _rebuild(self, method: str, name: str, flat: ArrayLike) -> Self:
        ends = np.cumsum([q.natural_params.size for q in self.factors])
        parts = np.split(checks.vector(name, flat, int(ends[-1])), ends[:-1])
        factors = []
        for k, (q, part) in enumerate(zip(self.factors, parts, strict=True)):
            try:
                factors.append(getattr(q, method)(part))
            except checks.DomainError as error:
                raise checks.DomainError(f"in factor {k} ({type(q).__name__}), {error}") from None
        return type(self)(*factors)
