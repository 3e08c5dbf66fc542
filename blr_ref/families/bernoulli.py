"""Independent binary variables. For each, T = θ and, with p the probability of a 1,

    on {0, 1}:      λ = logit p,      μ = p,         A = log(1 + exp λ),    F = p(1 − p)
    on {−1, +1}:    λ = logit(p)/2,   μ = tanh λ,    A = log(2 cosh λ),     F = 1 − μ²

We store logits, which keep their digits long after p has rounded to 1.
"""

from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .._base import checks
from .._base.checks import DomainError
from .._base.sizes import check_fisher
from .._base.types import Array, Seed
from .base import ExponentialFamily
from .grids import product_grid
from .positive import check_support


class Bernoulli(ExponentialFamily):
    """A vector of independent coins.

    Parameters
    ----------
    probs : vector
        The probability that each is 1, strictly between 0 and 1.
    logits : vector
        log(p/(1 − p)), in place of `probs`.
    signed : bool
        Whether the other value is −1, as for binary weights, rather than 0.

    Examples
    --------
    >>> q = Bernoulli(logits=[2.0], signed=True)
    >>> q.natural_params, q.mean.round(4), q.probs.round(4)
    (array([1.]), array([0.7616]), array([0.8808]))
    """

    def __init__(
        self,
        probs: ArrayLike | None = None,
        *,
        logits: ArrayLike | None = None,
        signed: bool = False,
    ) -> None:
        if (probs is None) == (logits is None):
            raise TypeError("give exactly one of probs and logits.")
        checks.instance("signed", signed, bool | np.bool_, "True or False")
        if probs is not None:
            p = checks.vector("probs", probs)
            if (outside := p[(p <= 0) | (p >= 1)]).size:
                raise DomainError(
                    f"probs must lie strictly between 0 and 1, but holds {outside[0]:g}. "
                    "For a coin that is all but certain, pass a large logit."
                )
            logits = scipy.special.logit(p)
        self._logits = checks.frozen(checks.vector("logits", logits))
        self._low, self._gap = (-1.0, 2.0) if signed else (0.0, 1.0)  # The values: low, low + gap.

    def __repr__(self) -> str:
        return f"Bernoulli(logits={self.logits!r}, signed={self.signed})"

    @property
    def logits(self) -> Array:
        """log(p/(1 − p))."""
        return self._logits

    @property
    def probs(self) -> Array:
        """p, the probability of a 1."""
        return scipy.special.expit(self.logits)

    @property
    def signed(self) -> bool:
        """Whether the values are ±1."""
        return self._low < 0

    @property
    def mean(self) -> Array:
        return np.tanh(self.natural_params) if self.signed else self.probs

    @property
    def natural_params(self) -> Array:
        return self.logits / self._gap

    @property
    def expectation_params(self) -> Array:
        return self.mean

    def with_natural_params(self, lam: ArrayLike) -> Self:
        lam = checks.vector("lam", lam, self.logits.size)
        return type(self)(logits=self._gap * lam, signed=self.signed)

    def with_expectation_params(self, mu: ArrayLike) -> Self:
        mu = checks.vector("mu", mu, self.logits.size)
        if mu.min() <= self._low or mu.max() >= 1:
            raise DomainError(f"mu must lie strictly between {self._low:g} and 1.")
        return type(self)(logits=np.log(mu - self._low) - np.log1p(-mu), signed=self.signed)

    def sufficient_statistics(self, theta: ArrayLike) -> Array:
        theta = checks.points("theta", theta, self.logits.size)
        check_support(np.isin(theta, (self._low, 1)), f"hold only {self._low:g} and 1")
        return theta

    def log_partition(self) -> float:
        lam = self.natural_params
        return float(np.logaddexp(self._low * lam, lam).sum())

    def fisher(self) -> Array:
        check_fisher(self.natural_params.size)
        return np.diag(self._gap**2 * np.exp(self._log_probs.sum(axis=0)))

    # The general forms of these three subtract large numbers when the logits are large.

    def log_pdf(self, theta: ArrayLike) -> Array:
        low, high = self._log_probs
        return np.where(self.sufficient_statistics(theta) == 1, high, low).sum(axis=-1)

    def entropy(self) -> float:
        log_p = self._log_probs
        return -float((np.exp(log_p) * log_p).sum())

    def kl(self, other: Self) -> float:
        checks.same_family(self, other)
        if other.signed != self.signed:
            raise ValueError(f"other must take the same two values: pass signed={self.signed}.")
        log_p = self._log_probs
        return float((np.exp(log_p) * (log_p - other._log_probs)).sum())

    def sample(self, n: int, rng: Seed) -> Array:
        uniform = checks.generator(rng).random((checks.count("n", n, 0), self.logits.size))
        return np.where(uniform < self.probs, 1.0, self._low)

    def quadrature(self, n_points: int) -> tuple[Array, Array]:
        """Every state with its probability: exact, whatever n_points is."""
        values = np.array([self._low, 1.0])
        return product_grid([(values, p) for p in np.exp(self._log_probs).T])

    @property
    def _log_probs(self) -> Array:
        """Two rows: log(1 − p) and log p."""
        return -np.logaddexp(0, [self.logits, -self.logits])
