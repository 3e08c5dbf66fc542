"""Independent categorical variables. For each, with K classes and a one-hot θ,

    T = (θ₁ … θ_{K−1}),    λₖ = log(pₖ/p_K),    μₖ = pₖ,    A = log(1 + Σ exp λₖ).

All K indicators would make F singular, since they sum to 1. Flat vectors hold one variable after
another. We store logits, which still tell classes apart after a probability has rounded to 0.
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


class Categorical(ExponentialFamily):
    """One choice among K classes, or n independent choices. Points are one-hot and flattened.

    Parameters
    ----------
    probs : vector of K, or (n, K) array
        Positive, and summing to 1 along the last axis.
    logits : the same shape
        log probs up to a constant, in place of `probs`.

    Examples
    --------
    >>> q = Categorical([0.5, 0.25, 0.25])
    >>> q.natural_params.round(4), q.expectation_params
    (array([0.6931, 0.    ]), array([0.5 , 0.25]))
    """

    def __init__(self, probs: ArrayLike | None = None, *, logits: ArrayLike | None = None) -> None:
        if (probs is None) == (logits is None):
            raise TypeError("give exactly one of probs and logits.")
        name = "logits" if probs is None else "probs"
        values = checks.array(name, logits if probs is None else probs)
        if values.ndim not in (1, 2) or values.shape[-1] < 2 or values.size == 0:
            raise ValueError(
                f"{name} must have shape (K,) or (n, K) with at least 2 classes, "
                f"but has shape {values.shape}."
            )
        self._logits = checks.frozen(values if probs is None else _log_of_probs(values))
        self._rows = self._logits.reshape(-1, values.shape[-1])
        self._log_probs = scipy.special.log_softmax(self._rows, axis=1)

    def __repr__(self) -> str:
        return f"Categorical(logits={self.logits!r})"

    @property
    def logits(self) -> Array:
        """log p, up to a constant for each variable."""
        return self._logits

    @property
    def probs(self) -> Array:
        """p, in the shape that it was given."""
        return self.mean.reshape(self._logits.shape)

    @property
    def mean(self) -> Array:
        return np.exp(self._log_probs).ravel()

    @property
    def natural_params(self) -> Array:
        return (self._rows[:, :-1] - self._rows[:, -1:]).ravel()

    @property
    def expectation_params(self) -> Array:
        return np.exp(self._log_probs[:, :-1]).ravel()

    def with_natural_params(self, lam: ArrayLike) -> Self:
        logits = np.zeros(self._logits.shape)
        logits[..., :-1] = self._unflatten("lam", lam)
        return type(self)(logits=logits)

    def with_expectation_params(self, mu: ArrayLike) -> Self:
        first = self._unflatten("mu", mu)
        probs = np.concatenate([first, 1 - first.sum(axis=-1, keepdims=True)], axis=-1)
        if probs.min() <= 0:
            raise DomainError("mu must be positive and sum to less than 1 for each variable.")
        return type(self)(probs)

    def sufficient_statistics(self, theta: ArrayLike) -> Array:
        one_hot = self._one_hot(theta)
        n, K = self._rows.shape
        return one_hot[..., :-1].reshape(*one_hot.shape[:-2], n * (K - 1))

    def log_partition(self) -> float:
        return -float(self._log_probs[:, -1].sum())

    def fisher(self) -> Array:
        check_fisher(self.natural_params.size)
        blocks = []
        for p in np.exp(self._log_probs):
            others = (1 - np.eye(len(p))) @ p  # 1 − p, without cancellation
            block = -np.outer(p, p)
            np.fill_diagonal(block, p * others)
            blocks.append(block[:-1, :-1])
        return scipy.linalg.block_diag(*blocks)

    # The general forms of these three subtract large numbers when the logits are large.

    def log_pdf(self, theta: ArrayLike) -> Array:
        return (self._one_hot(theta) * self._log_probs).sum(axis=(-2, -1))

    def entropy(self) -> float:
        return -float(self.mean @ self._log_probs.ravel())

    def kl(self, other: Self) -> float:
        checks.same_family(self, other)
        return float(self.mean @ (self._log_probs - other._log_probs).ravel())

    def sample(self, n: int, rng: Seed) -> Array:
        n = checks.count("n", n, 0)
        noise = checks.generator(rng).gumbel(size=(n, *self._rows.shape))
        winners = (self._log_probs + noise).argmax(axis=-1, keepdims=True)
        return (winners == np.arange(self._rows.shape[1])).reshape(n, self._rows.size).astype(float)

    def quadrature(self, n_points: int) -> tuple[Array, Array]:
        """Every state with its probability: exact, whatever n_points is."""
        one_hot = np.eye(self._rows.shape[1])
        return product_grid([(one_hot, p) for p in np.exp(self._log_probs)])

    def _unflatten(self, name: str, flat: ArrayLike) -> Array:
        size = self._rows.size - len(self._rows)
        return checks.vector(name, flat, size).reshape(*self._logits.shape[:-1], -1)

    def _one_hot(self, theta: ArrayLike) -> Array:
        theta = checks.points("theta", theta, self._rows.size)
        theta = theta.reshape(*theta.shape[:-1], *self._rows.shape)
        valid = np.isin(theta, (0, 1)).all(axis=-1) & (theta.sum(axis=-1) == 1)
        check_support(valid, "be one-hot for each variable")
        return theta


def _log_of_probs(probs: Array) -> Array:
    if probs.min() <= 0:
        raise DomainError(
            f"probs must be positive, but holds {probs.min():g}: an impossible class has no "
            "finite natural parameter. Drop the class, or pass a very negative logit."
        )
    return np.log(checks.probabilities("probs", probs))
