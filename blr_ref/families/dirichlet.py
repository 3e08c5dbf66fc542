"""The Dirichlet distribution over K probabilities, and its case K = 2, the Beta.

    T = log θ,    λ = α − 1,    μ = ψ(α) − ψ(Σα),    A = Σ log Γ(αₖ) − log Γ(Σα)

The θₖ sum to 1 but their logarithms obey no linear constraint, so all K are minimal. Taking λ = α
would make the base measure 1/Πθₖ, and the entropy's gradient would no longer be −λ.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, gammaln, logsumexp

from .._base import checks
from .._base.checks import DomainError
from .._base.sizes import check_fisher
from .._base.types import Array, Seed
from .base import ExponentialFamily
from .grids import check_grid, product_grid
from .positive import TINY, beta_rule, check_support, positive_vectors, solve_increasing, trigamma


class _OfConcentrations(ExponentialFamily):
    """What both share. The first axis of α runs over the classes, and any second over variables."""

    _alpha: Array

    @property
    def natural_params(self) -> Array:
        return self._alpha.ravel() - 1

    @property
    def expectation_params(self) -> Array:
        return (digamma(self._alpha) - digamma(self._alpha.sum(axis=0))).ravel()

    def log_partition(self) -> float:
        return float(gammaln(self._alpha).sum() - gammaln(self._alpha.sum(axis=0)).sum())


class Dirichlet(_OfConcentrations):
    """A distribution over K probabilities: the conjugate prior of a `Categorical`.

    Points have K entries. As in SciPy, the density is that of the first K − 1.

    Parameters
    ----------
    concentration : vector
        α, positive.

    Examples
    --------
    >>> q = Dirichlet([1.0, 3.0, 4.0])
    >>> q.natural_params, q.mean
    (array([0., 2., 3.]), array([0.125, 0.375, 0.5  ]))
    """

    def __init__(self, concentration: ArrayLike) -> None:
        (self._alpha,) = positive_vectors(concentration=concentration)
        if self._alpha.size < 2:
            raise ValueError("concentration must have an entry for each of at least 2 classes.")

    def __repr__(self) -> str:
        return f"Dirichlet({self.concentration!r})"

    @property
    def concentration(self) -> Array:
        """α."""
        return self._alpha

    @property
    def mean(self) -> Array:
        return self._alpha / self._alpha.sum()

    def with_natural_params(self, lam: ArrayLike) -> Self:
        return type(self)(checks.vector("lam", lam, self._alpha.size) + 1)

    def with_expectation_params(self, mu: ArrayLike) -> Self:
        return type(self)(_concentration_at(checks.vector("mu", mu, self._alpha.size)))

    def sufficient_statistics(self, theta: ArrayLike) -> Array:
        theta = checks.points("theta", theta, self._alpha.size)
        check_support(theta > 0, "be positive")
        return np.log(checks.probabilities("theta", theta))

    def fisher(self) -> Array:
        check_fisher(self.natural_params.size)
        return np.diag(trigamma(self._alpha)) - trigamma(self._alpha.sum())

    def sample(self, n: int, rng: Seed) -> Array:
        draws = checks.generator(rng).dirichlet(self._alpha, checks.count("n", n, 0))
        return np.maximum(draws, TINY)

    def quadrature(self, n_points: int) -> tuple[Array, Array]:
        """Break a stick: class k takes a Beta(αₖ, Σⱼ₌ₖ₊₁ αⱼ) share of what is left."""
        alpha, breaks = self._alpha, self._alpha.size - 1
        n_points = check_grid(n_points, breaks)
        rules = [beta_rule(alpha[k], alpha[k + 1 :].sum(), n_points) for k in range(breaks)]
        pairs, weights = product_grid(rules)
        points = np.ones((len(weights), alpha.size))
        points[:, :-1] = pairs[:, ::2]
        points[:, 1:] *= np.cumprod(pairs[:, 1::2], axis=1)
        return np.maximum(points, TINY), weights


class Beta(_OfConcentrations):
    """Independent variables in (0, 1): the conjugate prior of a `Bernoulli`.

    T = (log θ, log(1 − θ)); flat vectors hold the d first components, then the d second ones.
    Floating point cannot hold a θ within 1e-16 of 1, where a share of about 1e-16ᵇ of the mass
    lies. For b well below 1, use `Dirichlet([a, b])`, whose points hold 1 − θ too.

    Parameters
    ----------
    a, b : number or vector
        Positive.

    Examples
    --------
    >>> q = Beta(3.0, 1.0)
    >>> q.natural_params, q.mean
    (array([2., 0.]), array([0.75]))
    """

    def __init__(self, a: ArrayLike, b: ArrayLike) -> None:
        self._alpha = checks.frozen(np.array(positive_vectors(a=a, b=b)))

    def __repr__(self) -> str:
        return f"Beta({self.a!r}, {self.b!r})"

    @property
    def a(self) -> Array:
        """The concentration of θ."""
        return self._alpha[0]

    @property
    def b(self) -> Array:
        """The concentration of 1 − θ."""
        return self._alpha[1]

    @property
    def mean(self) -> Array:
        return self.a / (self.a + self.b)

    def with_natural_params(self, lam: ArrayLike) -> Self:
        return type(self)(*checks.halves("lam", lam, self.a.size) + 1)

    def with_expectation_params(self, mu: ArrayLike) -> Self:
        return type(self)(*_concentration_at(checks.halves("mu", mu, self.a.size)))

    def sufficient_statistics(self, theta: ArrayLike) -> Array:
        theta = checks.points("theta", theta, self.a.size)
        check_support((theta > 0) & (theta < 1), "lie strictly between 0 and 1")
        return np.concatenate([np.log(theta), np.log1p(-theta)], axis=-1)

    def fisher(self) -> Array:
        check_fisher(self.natural_params.size)
        shared = np.diag(trigamma(self.a + self.b))
        return np.diag(trigamma(self._alpha.ravel())) - np.tile(shared, (2, 2))

    def sample(self, n: int, rng: Seed) -> Array:
        size = (checks.count("n", n, 0), self.a.size)
        return _inside(checks.generator(rng).beta(self.a, self.b, size))

    def quadrature(self, n_points: int) -> tuple[Array, Array]:
        n_points = check_grid(n_points, self.a.size)
        pairs, weights = product_grid([beta_rule(a, b, n_points) for a, b in self._alpha.T])
        return _inside(pairs[:, ::2]), weights


def _inside(theta: Array) -> Array:
    """Round a point that fell on 0 or 1 inwards instead, to where its statistics are finite."""
    return np.clip(theta, TINY, np.nextafter(1.0, 0.0))


def _concentration_at(mu: Array) -> Array:
    """Given the total t, α = ψ⁻¹(μ + ψ(t)). Find the t that those α add up to."""
    if (logsumexp(mu, axis=0) >= 0).any():
        raise DomainError("mu must have Σ exp E[log θₖ] < 1, by Jensen's inequality.")

    def alpha(total: Array) -> Array:
        return _inverse_digamma(mu + digamma(total))

    return alpha(solve_increasing(lambda t: t - alpha(t).sum(axis=0), np.zeros(mu.shape[1:])))


def _inverse_digamma(y: Array) -> Array:
    """Newton's method, from ψ(x) ≈ log(x − ½) for large x and −1/x − γ for small."""
    x = np.where(y > -2.22, np.exp(y) + 0.5, -1 / (np.minimum(y, -2.22) + np.euler_gamma))
    for _ in range(6):
        x -= (digamma(x) - y) / trigamma(x)
    return x
